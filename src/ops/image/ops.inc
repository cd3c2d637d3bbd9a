FR_OP(resize)
FR_OP(resize_10)
FR_OP(upsample)
FR_OP(upsample_1)
