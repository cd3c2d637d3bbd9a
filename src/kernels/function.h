/* Real functions of float32 other than the activations. Each states its bound in ULP. */
#ifndef FR_KERNELS_FUNCTION_H
#define FR_KERNELS_FUNCTION_H

#include "base/common.h"

typedef enum fr_function_kind {
    FR_FUNCTION_LOG,
    FR_FUNCTION_SIN,
    FR_FUNCTION_COS,
    FR_FUNCTION_TAN,
    FR_FUNCTION_ASIN,
    FR_FUNCTION_ACOS,
    FR_FUNCTION_ATAN,
    FR_FUNCTION_SINH,
    FR_FUNCTION_COSH,
    FR_FUNCTION_ASINH,
    FR_FUNCTION_ACOSH,
    FR_FUNCTION_ATANH
} fr_function_kind;

#endif
