/* Products of narrow_weights.h's panels with rows that are rounded to 8 bits, in groups.
 *
 * A group has 16 or 32 elements, within one block of the weights. It is stored as words of four
 * signed bytes, in the order in which the weights come out of theirs, and then two more words:
 *
 *     x[0, 2, 4, 6]   x[1, 3, 5, 7]   x[8, 10, 12, 14] ...   scale   -sum     (4-bit weights) */
#ifndef FR_KERNELS_BLOCK_GEMM_H
#define FR_KERNELS_BLOCK_GEMM_H

#include "kernels/narrow_weights.h"

#define FR_BLOCK_GEMM_MOST_GROUP ((size_t)32)

static inline size_t fr_group_words(size_t group_size) {
    return group_size / 4 + 2;
}

/* Some rows of groups times one panel. */
typedef struct fr_block_product {
    size_t rows, columns;
    const float *a;
    size_t group_count, group_size; /* of a row */
    fr_narrow_panel b;              /* its zero points are not floats */
    const float *bias;              /* may be NULL */
    float *c;
    size_t c_stride;
} fr_block_product;

typedef struct fr_block_gemm_kernels {
    int most_bits; /* of the weights; 4 is the least */

    /* A group with a number that is not finite gives NaN in every product. */
    void (*round_groups)(float *words, const float *x, size_t count, size_t group_size, int bits);

    void (*multiply)(const fr_block_product *product);
} fr_block_gemm_kernels;

#endif
