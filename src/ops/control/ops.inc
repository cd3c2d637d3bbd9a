FR_OP(if)
FR_OP(loop)
FR_OP(scan)
FR_OP(sequence_map)
