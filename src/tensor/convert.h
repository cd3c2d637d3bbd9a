/* Conversion between numeric element types. */
#ifndef FR_TENSOR_CONVERT_H
#define FR_TENSOR_CONVERT_H

#include "tensor/dtype.h"

/* Converts as ONNX's Cast does by default, between any types but strings and complex numbers. Both
 * arrays are aligned, and do not overlap. */
void fr_convert(void *target, fr_dtype to, const void *source, fr_dtype from, size_t count);

#endif
