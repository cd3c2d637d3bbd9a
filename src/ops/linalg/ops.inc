FR_OP(det)
