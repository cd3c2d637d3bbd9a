/* The inner loops of the float32 matrix product C = A B.
 *
 * A is read where it lies. B is packed into panels of `tile_columns` columns, each stored row by
 * row, the last one padded with zeros:
 *
 *     panel 0: b[0][0..15] b[1][0..15] ...   panel 1: b[0][16..31] b[1][16..31] ...
 *
 * Where a tile spans two panels, a last panel that is left over may be paired. Its rows are then
 * interleaved two by two, which doubles the width of its tile; spans must start and end between
 * pairs:
 *
 *     b[0][0] b[1][0] b[0][1] b[1][1] ...   b[2][0] b[3][0] b[2][1] b[3][1] ...
 *
 * Every element of C is summed in the order of B's rows, whatever tile it falls in: in parts of
 * FR_GEMM_PART_DEPTH rows, or in a paired panel as the even and the odd rows. */
#ifndef FR_KERNELS_GEMM_H
#define FR_KERNELS_GEMM_H

#include "kernels/activation.h"

#define FR_GEMM_MOST_TILE_ROWS 8

/* A running sum's error grows with the root of its length, so each part starts from zero. Parts
 * half as deep would cost a model 2% of its speed (Zen 5). */
#define FR_GEMM_PART_DEPTH 512

/* A stretch of the sum that is contiguous in each row of A. A plain product has one; a convolution
 * has one for each tap or row of taps. */
typedef struct fr_gemm_span {
    size_t a_offset; /* from the start of a row of A */
    size_t b_row;
    size_t depth;
} fr_gemm_span;

/* Memory that will be needed soon: a run for each panel of the strip. For every
 * FR_GEMM_PREFETCH_DEPTH rows of a panel, the kernel fetches a row's worth and moves on a step. */
typedef struct fr_gemm_prefetch {
    uintptr_t start;
    size_t stride_bytes, step_bytes;
} fr_gemm_prefetch;

#define FR_GEMM_PREFETCH_DEPTH 4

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
    bool ends_paired;
    size_t section_depth; /* for the coarse kernels, whose spans are whole sections */
    float *c;
    bool accumulates;
    const float *bias, *residual; /* either may be NULL */
    fr_bounds bounds;
    fr_gemm_prefetch prefetch;
} fr_gemm_strip;

typedef struct fr_gemm_kernels {
    size_t lanes; /* of a vector */
    size_t tile_rows, tile_columns;
    size_t tile_panels; /* a strip is quickest across a multiple of this many panels */
    size_t wide_tile_rows, wide_tile_columns; /* a second shape, for a last tile */

    /* Packs `depth` rows of one panel from `b`, which needs no alignment. */
    void (*pack)(float *panel, const void *b, size_t depth, size_t columns, size_t depth_stride,
                 size_t column_stride);

    /* Pairs the rows of a packed panel in place. NULL where tiles have no use for that. */
    void (*pair)(float *panel, size_t depth);

    /* By the number of rows less one. */
    void (*strip[FR_GEMM_MOST_TILE_ROWS])(const fr_gemm_strip *strip);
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
