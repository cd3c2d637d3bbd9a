/* The inner loops of products of 8-bit integers. Nothing saturates: sums are exact, modulo 2^32.
 *
 * A step multiplies a 32-bit word of each row of A: four bytes where the processor can multiply
 * those, and otherwise two that were widened to 16 bits. B is in signed bytes, in panels of
 * `tile_columns` columns. A panel has the total of each column, and then its rows in groups of the
 * same size, with zeros as padding:
 *
 *     total[0..15]   b[0..3][0] b[0..3][1] ... b[0..3][15]   b[4..7][0] ...
 *
 * A's zero point comes off the sums as a multiple of those totals, and B's as multiples of the sums
 * of A's rows. */
#ifndef FR_KERNELS_INTEGER_GEMM_H
#define FR_KERNELS_INTEGER_GEMM_H

#include "kernels/quantize.h"

/* The rows that are best multiplied in one call: a multiple of every tile's. */
#define FR_SUM_ROWS ((size_t)24)

/* Where the bytes of a row of A lie, from its start: `count` stretches of `length`. */
typedef struct fr_byte_spans {
    const size_t *offsets;
    size_t count, length;
    uint8_t flip; /* FR_SIGN_FLIP if they are signed, else 0 */
} fr_byte_spans;

/* Some rows of A, as words, times some panels of B. */
typedef struct fr_word_product {
    size_t rows, columns, words;
    const void *a;        /* its rows are `words` apart */
    int32_t a_zero_point; /* as that of unsigned bytes */
    const int8_t *panels;
    uintptr_t prefetch; /* FR_SUM_ROWS rows fetch as much from here as they read of B */
} fr_word_product;

typedef enum fr_sum_form {
    FR_SUMS_INT32,   /* sum + bias */
    FR_SUMS_FLOAT32, /* clamp(that * scale * row_scale + float_bias + residual) */
    FR_SUMS_UINT8,   /* the same, rounded, plus zero_point */
    FR_SUMS_INT8
} fr_sum_form;

/* A second rounding of a result in bytes, with other bytes of its type added:
 * clamp(round(result * own_factor + addend * factor)), where each is less its zero point. */
typedef struct fr_byte_residual {
    const uint8_t *data; /* laid out like C */
    float own_factor, factor, zero_point;
    fr_bounds bounds;
} fr_byte_residual;

/* How sums become results. The arrays have an element for each column, and all but the scales may
 * be NULL. */
typedef struct fr_finish {
    fr_sum_form form;
    const int32_t *b_zero_points; /* as packed */
    const int32_t *bias;
    size_t bias_row_stride;
    const float *scales, *float_bias;
    size_t float_bias_row_stride;
    const float *residual; /* laid out like C */
    fr_bounds bounds;      /* for bytes, whole numbers that fit once the zero point is added */
    int32_t zero_point;
    fr_byte_residual byte_residual;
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
    size_t word_depth;
    bool reads_plain_bytes; /* unsigned bytes are words as they lie */

    /* The bytes that a panel has for each of its columns. */
    size_t (*column_bytes)(size_t words);

    /* Packs one panel. `flip` is FR_SIGN_FLIP if the bytes are unsigned. */
    void (*pack)(int8_t *panel, const uint8_t *b, size_t depth, size_t columns, size_t depth_stride,
                 size_t column_stride, uint8_t flip);

    /* Makes rows of words out of the rows of A that start at the offsets. */
    void (*stage)(void *rows, size_t words, const uint8_t *a, const size_t *offsets, size_t count,
                  const fr_byte_spans *spans);

    /* The sum of such a row, as unsigned bytes. */
    int32_t (*sum)(const void *row, size_t depth);

    /* Writes whole panels' worth of each row of sums. */
    void (*multiply)(int32_t *sums, size_t stride, const fr_word_product *product);

    /* The sums of one pixel's flipped bytes times their weights. */
    void (*depthwise)(int32_t *sums, const uint8_t *x, const fr_byte_taps *taps);

    /* `c` is the whole product. */
    void (*finish)(void *c, size_t c_stride, const fr_sum_block *block, const fr_finish *finish);
} fr_integer_gemm_kernels;

#endif
