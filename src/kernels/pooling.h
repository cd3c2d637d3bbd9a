/* Pooling of a run of output pixels, mostly in images whose channels are last. */
#ifndef FR_KERNELS_POOLING_H
#define FR_KERNELS_POOLING_H

#include "base/common.h"

typedef struct fr_pooling_run {
    void *y;
    const void *x;
    size_t length, channels;
    const size_t *pixels; /* those under the first window */
    size_t pixel_count;
    size_t step; /* in pixels, from one window to the next */
    float divisor;
} fr_pooling_run;

typedef struct fr_pooling_kernels {
    void (*largest)(const fr_pooling_run *run); /* ignores NaN */
    void (*average)(const fr_pooling_run *run);
    void (*largest_byte)(const fr_pooling_run *run, bool is_signed); /* the others are on float32 */

    /* For images whose channels are first: y[i] is the largest x[i * step + tap * tap_step]. */
    void (*largest_along)(float *y, const float *x, size_t count, size_t step, size_t taps,
                          size_t tap_step);
} fr_pooling_kernels;

#endif
