/* Softmax, or its logarithm, on float32. `y` may be `x`. */
#ifndef FR_KERNELS_SOFTMAX_H
#define FR_KERNELS_SOFTMAX_H

#include "base/common.h"

typedef struct fr_softmax_kernels {
    void (*row)(float *y, const float *x, size_t length, bool is_log);

    /* Down each of `count` adjacent columns of `length` rows. */
    void (*columns)(float *y, const float *x, size_t length, size_t row_stride, size_t count,
                    bool is_log);

    /* The parts of `row`. The largest element, ignoring NaN; and y = exp(x - top), returning the
     * sum, for a `top` that is at least the largest. */
    float (*largest)(const float *x, size_t length);
    float (*exp_sum)(float *y, const float *x, size_t length, float top);
} fr_softmax_kernels;

#endif
