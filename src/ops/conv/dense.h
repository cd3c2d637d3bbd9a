/* What the direct and the transposed convolution share, as products whose rows are pixels. */
#ifndef FR_OPS_CONV_DENSE_H
#define FR_OPS_CONV_DENSE_H

#include "ops/conv/conv.h"

/* Lacks the rows, the spans and the activation. */
fr_product fr_conv_product(const fr_convolution *conv, const fr_image *x);

/* The grid of all output pixels, each one step further into the input. */
void fr_conv_pixel_grid(const fr_convolution *conv, const fr_image *x, fr_row_grid *grid);

/* Adds a tap, as part of the last span if it follows on from it in both operands. Returns the new
 * count. */
size_t fr_conv_add_span(fr_gemm_span *spans, size_t count, fr_gemm_span tap);

void fr_conv_kernel_shape(const fr_window *window, int64_t *kernel);

#endif
