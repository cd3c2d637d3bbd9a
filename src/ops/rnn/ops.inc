FR_OP(gru)
FR_OP(lstm)
FR_OP(rnn)
