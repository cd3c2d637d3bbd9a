FR_OP(if)
