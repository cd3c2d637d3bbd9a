/* Operands for products in 16-bit integers, which are about as exact as TF32.
 *
 * The depth is cut into sections. Each section of a row of A, or of a column of B, is scaled to an
 * L2 norm just under 2^15.5 and rounded; by Cauchy-Schwarz their product then fits 32 bits. A
 * section of 2h elements becomes h + 1 words, which take the place of floats in gemm.h's layouts:
 *
 *     scale, (x[0], x[h]), (x[1], x[h + 1]), ...
 */
#ifndef FR_KERNELS_COARSE_H
#define FR_KERNELS_COARSE_H

#include "kernels/gemm.h"

/* The error grows with the root of a section's length, and each section costs a tile some 20
 * cycles. */
#define FR_COARSE_MOST_DEPTH 256

typedef struct fr_sections {
    size_t depth;       /* in elements, of all sections */
    size_t count, half; /* the last one is padded with zeros */
} fr_sections;

static inline fr_sections fr_sections_of(size_t depth) {
    const size_t count = fr_ceil_div(depth, FR_COARSE_MOST_DEPTH);
    return (fr_sections){depth, count, fr_ceil_div(depth, 2 * count)};
}

static inline size_t fr_sections_words(fr_sections sections) {
    return sections.count * (sections.half + 1);
}

typedef struct fr_coarse_kernels {
    /* Both are false if a number is not finite, or too large to square. */
    bool (*encode_rows)(float *words, const float *rows, size_t row_count, fr_sections sections);
    bool (*encode_panel)(float *words, const float *panel, fr_sections sections);

    /* Like gemm.h's, on spans that are whole sections. */
    void (*strip[FR_GEMM_MOST_TILE_ROWS])(const fr_gemm_strip *strip);
} fr_coarse_kernels;

#endif
