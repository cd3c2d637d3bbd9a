/* Resampling along one axis, by tables of source positions and weights. */
#ifndef FR_KERNELS_RESAMPLE_H
#define FR_KERNELS_RESAMPLE_H

#include "base/common.h"

/* Output o is the sum over the taps t of weights[t * count + o] times the source at
 * positions[t * count + o]. A tap of weight zero adds nothing, even if its source is not finite. */
typedef struct fr_taps {
    size_t count, tap_count;
    const int32_t *positions;
    const void *weights; /* of the type that the kernel computes in */
} fr_taps;

typedef struct fr_filter_kernels {
    /* Output `index` alone, where each position holds `width` adjacent elements. */
    void (*blend)(void *y, const void *x, const fr_taps *taps, size_t index, size_t width);

    /* All outputs, where each position holds one element. */
    void (*gather)(void *y, const void *x, const fr_taps *taps);

    /* y += x */
    void (*accumulate)(void *y, const void *x, size_t count);
} fr_filter_kernels;

typedef struct fr_resample_kernels {
    fr_filter_kernels f32, f64;

    /* Block i of `y` is block positions[i] of `x`. */
    void (*pick)(void *y, const void *x, const int32_t *positions, size_t count,
                 size_t block_bytes);

    /* Copies each of `count` 4-byte elements `times` times over. */
    void (*repeat_32)(void *y, const void *x, size_t count, size_t times);
} fr_resample_kernels;

#endif
