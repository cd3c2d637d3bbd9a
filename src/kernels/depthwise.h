/* Depthwise convolution of a few neighbouring output pixels, over all their channels. */
#ifndef FR_KERNELS_DEPTHWISE_H
#define FR_KERNELS_DEPTHWISE_H

#include "kernels/activation.h"

/* Enough independent sums to fill two FMA pipes, leaving registers for a row of weights. */
#define FR_DEPTHWISE_PIXELS ((size_t)8)
#define FR_DEPTHWISE_MOST_WIDTH 7
#define FR_DEPTHWISE_MOST_STRIDE 2

/* The input pixels that one row of taps meets. */
static inline size_t fr_depthwise_line_length(size_t width, size_t stride) {
    return (FR_DEPTHWISE_PIXELS - 1) * stride + width;
}

typedef struct fr_depthwise_block {
    const float *const *pixels; /* `line_count` full lines, even if `pixel_count` is short */
    size_t line_count;
    const float *weights; /* packed as for gemm.h, with taps as rows and channels as columns */
    size_t panel_stride;
    const float *bias;
    float *y;
    size_t pixel_count, channels;
    fr_bounds bounds;
} fr_depthwise_block;

typedef void (*fr_depthwise_kernel)(const fr_depthwise_block *block);

typedef struct fr_depthwise_kernels {
    /* By width and stride, each less one; NULL for uncommon shapes. */
    fr_depthwise_kernel by_shape[FR_DEPTHWISE_MOST_WIDTH][FR_DEPTHWISE_MOST_STRIDE];
} fr_depthwise_kernels;

#endif
