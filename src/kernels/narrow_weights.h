/* Products with weights of 2, 4 or 8 bits, which are quantised in blocks along the depth.
 *
 * A word is 32 bits of one column, with its earliest weight in the lowest bits. Words, scales and
 * zero points are each packed into panels as gemm.h describes, as if they were floats; zero points
 * that are whole numbers take a byte each. */
#ifndef FR_KERNELS_NARROW_WEIGHTS_H
#define FR_KERNELS_NARROW_WEIGHTS_H

#include "base/common.h"

#define FR_NARROW_LEAST_BLOCK 16

typedef struct fr_narrow_panel {
    const float *words, *scales;
    const float *zero_points; /* with neither of these two, the middle of the range */
    const uint8_t *byte_zero_points;
    int bits;
    size_t block_size;     /* a multiple of the least */
    const int32_t *blocks; /* if not NULL, the block of each row; for `widen` only */
} fr_narrow_panel;

typedef struct fr_narrow_weights_kernels {
    /* Makes a float32 panel of rows [first, first + depth). */
    void (*widen)(float *wide, const fr_narrow_panel *panel, size_t first, size_t depth);

    /* Rescales whole blocks of A, in place, for multiply_row. */
    void (*prepare_row)(float *a, size_t count, int bits);

    /* One prepared row of A times a panel. `a_sums` has the sum of each block of the row as it was
     * before. `bias` may be NULL. */
    void (*multiply_row)(float *c, size_t columns, const float *a, const float *a_sums,
                         size_t block_count, const fr_narrow_panel *panel, const float *bias);
} fr_narrow_weights_kernels;

#endif
