/* The inner loops of products of 8-bit integers. Both operands are widened to 16 bits before they
 * are multiplied, so nothing saturates: sums are exact, modulo 2^32.
 *
 * Rows of A are widened beforehand, less their zero point. B stays in signed bytes, in panels of
 * `tile_columns` columns, with its rows in pairs and zeros as padding:
 *
 *     b[0][0] b[1][0] b[0][1] b[1][1] ... b[1][15]   b[2][0] b[3][0] ...
 *
 * B's zero points are taken off the sums afterwards, as multiples of the sums of A's rows. */
#ifndef FR_KERNELS_INTEGER_GEMM_H
#define FR_KERNELS_INTEGER_GEMM_H

#include "kernels/quantize.h"

/* Where the bytes of a row of A lie, from its start: `count` stretches of `length`. */
typedef struct fr_byte_spans {
    const size_t *offsets;
    size_t count, length;
    uint8_t flip; /* FR_SIGN_FLIP if they are signed, else 0 */
} fr_byte_spans;

typedef enum fr_sum_form {
    FR_SUMS_INT32,
    FR_SUMS_FLOAT32, /* sum * scale * row_scale + float_bias */
    FR_SUMS_UINT8,   /* saturate(round(sum * scale * row_scale) + zero_point) */
    FR_SUMS_INT8
} fr_sum_form;

/* How sums become results. The arrays have an element for each column. */
typedef struct fr_finish {
    fr_sum_form form;
    const int32_t *b_zero_points; /* as packed; NULL if all are zero */
    const int32_t *bias;          /* may be NULL */
    size_t bias_row_stride;
    const float *scales;
    const float *float_bias; /* may be NULL */
    size_t float_bias_row_stride;
    float zero_point;
} fr_finish;

/* Sums at rows [row, row + rows) and columns [column, column + columns) of the product. */
typedef struct fr_sum_block {
    const int32_t *sums;
    size_t stride; /* whole vectors can be read from each row */
    size_t row, rows, column, columns;
    const int32_t *row_sums; /* of the block's rows of A, if B has zero points */
    const float *row_scales; /* of all rows; may be NULL */
} fr_sum_block;

/* Depthwise convolution of bytes, with the channels last. */
typedef struct fr_byte_taps {
    fr_byte_spans spans;     /* one for each tap, as long as there are channels */
    const uint16_t *weights; /* [tap][channel][2]: the weight less its zero point, then a zero */
    size_t stride;           /* the channels, rounded up to whole panels, of weights and sums */
} fr_byte_taps;

typedef struct fr_integer_gemm_kernels {
    size_t tile_rows, tile_columns;

    /* Packs one panel. `flip` is FR_SIGN_FLIP if the bytes are unsigned. */
    void (*pack)(int8_t *panel, const uint8_t *b, size_t depth, size_t columns, size_t depth_stride,
                 size_t column_stride, uint8_t flip);

    void (*widen)(int16_t *row, const uint8_t *a, const fr_byte_spans *spans, int32_t zero_point);
    int32_t (*sum)(const int16_t *row, size_t depth);

    /* `depth` is even and is A's stride. Writes whole panels' worth of each row of sums. */
    void (*multiply)(int32_t *sums, size_t stride, const int16_t *a, size_t rows, size_t depth,
                     const int8_t *panels, size_t columns);

    /* The sums of one pixel's flipped bytes times their weights. */
    void (*depthwise)(int32_t *sums, const uint8_t *x, const fr_byte_taps *taps);

    /* `c` is the whole product. */
    void (*finish)(void *c, size_t c_stride, const fr_sum_block *block, const fr_finish *finish);
} fr_integer_gemm_kernels;

#endif
