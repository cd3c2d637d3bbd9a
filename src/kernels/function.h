/* Real functions of float32 other than those of activation.h. The numbers are bounds on the error
 * in ULP, which the tests check. */
#ifndef FR_KERNELS_FUNCTION_H
#define FR_KERNELS_FUNCTION_H

#include "base/common.h"

typedef enum fr_function_kind {
    FR_FUNCTION_LOG,              /* 2 */
    FR_FUNCTION_SIN,              /* 3 */
    FR_FUNCTION_COS,              /* 3 */
    FR_FUNCTION_TAN,              /* 5 */
    FR_FUNCTION_ASIN,             /* 3 */
    FR_FUNCTION_ACOS,             /* 2 */
    FR_FUNCTION_ATAN,             /* 3 */
    FR_FUNCTION_SINH,             /* 5 */
    FR_FUNCTION_COSH,             /* 4 */
    FR_FUNCTION_ASINH,            /* 3 */
    FR_FUNCTION_ACOSH,            /* 3 */
    FR_FUNCTION_ATANH,            /* 3 */
    FR_FUNCTION_SOFTPLUS,         /* 3, but 0 for results below about 1e-38 */
    FR_FUNCTION_SOFTSIGN,         /* 2 */
    FR_FUNCTION_MISH,             /* 6, but 0 for results below about 1e-36 */
    FR_FUNCTION_SELU,             /* 4: beta (x < 0 ? alpha (e^x - 1) : x) */
    FR_FUNCTION_CELU,             /* 4: x < 0 ? alpha (e^(x / alpha) - 1) : x, for alpha > 0 */
    FR_FUNCTION_THRESHOLDED_RELU, /* x > alpha ? x : 0 */
    FR_FUNCTION_SHRINK,           /* |x| > alpha ? x moved towards 0 by beta : 0 */
    FR_FUNCTION_KIND_COUNT
} fr_function_kind;

typedef struct fr_function {
    fr_function_kind kind;
    float alpha, beta;
} fr_function;

typedef struct fr_function_kernels {
    /* `y` may be `x`. */
    void (*apply)(const fr_function *function, float *y, const float *x, size_t count);
} fr_function_kernels;

#endif
