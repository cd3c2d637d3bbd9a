/* FR_GROUP(name) stands for name.h, which defines the struct fr_name_kernels, and name.c, which
 * fills it in once per instruction set. */
FR_GROUP(activation)
FR_GROUP(convert)
FR_GROUP(elementwise)
FR_GROUP(gates)
FR_GROUP(gemm)
FR_GROUP(normalize)
FR_GROUP(reduce)
FR_GROUP(resample)
FR_GROUP(softmax)
FR_GROUP(transpose)
FR_GROUP(depthwise)
FR_GROUP(pooling)
