/* Depthwise convolution in one or two dimensions, a row of output at a time. */
#ifndef FR_OPS_CONV_DEPTHWISE_H
#define FR_OPS_CONV_DEPTHWISE_H

#include "kernels/depthwise.h"
#include "ops/conv/conv.h"

typedef struct fr_depthwise {
    const fr_kernels *kernels;
    const fr_convolution *conv;
    size_t channels;
    fr_window_axis down, across;
    const float *zeros;
    fr_depthwise_kernel kernel;
    size_t lines_per_row; /* of the table, for each row of taps: 1, or one for every tap */
    size_t line_length;
    int64_t line_step; /* in pixels */
    size_t blocks_per_row;
    char *tables; /* by thread */
    size_t table_stride;
} fr_depthwise;

fr_status fr_depthwise_init(fr_call *call, const fr_convolution *conv, fr_depthwise *job);

/* Some blocks of FR_DEPTHWISE_PIXELS in one row of output. */
typedef struct fr_depthwise_row {
    const float *x; /* holds row i of the image at i modulo `held_rows` */
    size_t held_rows;
    float *y; /* the row's start */
    size_t position, first_block, end_block;
} fr_depthwise_row;

void fr_depthwise_convolve(const fr_depthwise *job, const fr_depthwise_row *row, size_t thread);

#endif
