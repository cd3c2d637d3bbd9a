FR_OP(softmax)
FR_OP(log_softmax)
