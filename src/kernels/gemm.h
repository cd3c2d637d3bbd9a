/* The inner loops of the float32 matrix product C = A B.
 *
 * A is read where it lies. B is packed into panels of `tile_columns` columns, each stored row by
 * row, the last one padded with zeros:
 *
 *     panel 0: b[0][0..15] b[1][0..15] ...   panel 1: b[0][16..31] b[1][16..31] ...
 *
 * Every element of C is one running sum in the order of B's rows, whatever tile it falls in. */
#ifndef FR_KERNELS_GEMM_H
#define FR_KERNELS_GEMM_H

#include "kernels/activation.h"

#define FR_GEMM_MOST_TILE_ROWS 8

/* A stretch of the sum that is contiguous in each row of A. A plain product has one; a convolution
 * has one for each tap or row of taps. */
typedef struct fr_gemm_span {
    size_t a_offset; /* from the start of a row of A */
    size_t b_row;
    size_t depth;
} fr_gemm_span;

/* A few rows of C, across any number of panels:
 * c = clamp((accumulates ? c : bias) + a b + residual). */
typedef struct fr_gemm_strip {
    size_t rows, columns;
    const float *a[FR_GEMM_MOST_TILE_ROWS];
    size_t c_offsets[FR_GEMM_MOST_TILE_ROWS]; /* of each row, in c and in residual */
    const fr_gemm_span *spans;
    size_t span_count;
    const float *b;
    size_t panel_stride;
    size_t section_depth; /* for the coarse kernels, whose spans are whole sections */
    float *c;
    bool accumulates;
    const float *bias, *residual; /* either may be NULL */
    fr_bounds bounds;
    /* Memory that will be needed soon. The kernel prefetches it as it goes, moving on by
     * `prefetch_step_bytes` for every FR_GEMM_PREFETCH_DEPTH rows of a panel. */
    uintptr_t prefetch;
    size_t prefetch_step_bytes;
} fr_gemm_strip;

#define FR_GEMM_PREFETCH_DEPTH 4

typedef struct fr_gemm_kernels {
    size_t tile_rows, tile_columns;
    size_t wide_tile_rows, wide_tile_columns; /* a second shape, for a last tile */

    /* Packs `depth` rows of one panel from `b`, which needs no alignment. */
    void (*pack)(float *panel, const void *b, size_t depth, size_t columns, size_t depth_stride,
                 size_t column_stride);

    /* By the number of rows less one. */
    void (*strip[FR_GEMM_MOST_TILE_ROWS])(fr_gemm_strip *strip);
    void (*coarse_strip[FR_GEMM_MOST_TILE_ROWS])(fr_gemm_strip *strip); /* see coarse.h */
} fr_gemm_kernels;

/* Some rows cut into strips of even height, because a very short strip is slow. */
typedef struct fr_strips {
    size_t count, least_height, taller_count;
} fr_strips;

static inline fr_strips fr_strips_of(const fr_gemm_kernels *gemm, size_t rows, size_t columns) {
    const bool is_wide = columns > gemm->tile_columns && columns <= gemm->wide_tile_columns;
    const size_t count =
        FR_MAX(fr_ceil_div(rows, is_wide ? gemm->wide_tile_rows : gemm->tile_rows), 1);
    return (fr_strips){count, rows / count, rows % count};
}

static inline size_t fr_strip_height(fr_strips strips, size_t index) {
    return strips.least_height + (index < strips.taller_count);
}

#endif
