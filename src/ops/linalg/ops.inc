FR_OP(det)
FR_OP(matmul)
FR_OP(gemm)
FR_OP(einsum)
