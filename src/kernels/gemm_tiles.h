/* The tiles of gemm.h's strips, for float32 and for the integers of coarse.h. */
#ifndef FR_KERNELS_GEMM_TILES_H
#define FR_KERNELS_GEMM_TILES_H

#include <string.h>

#include "kernels/gemm.h"
#include "kernels/simd/simd.h"

#define TILE_COLUMNS (GEMM_TILE_VECTORS * VF32_LANES)

#define MOST_SUMS ((size_t)VECTOR_REGISTERS * 3 / 4)
#define WIDE_TILE_ROWS FR_MIN(MOST_SUMS / (GEMM_TILE_VECTORS + 1), GEMM_TILE_ROWS)

/* Short tiles span more panels, to keep enough independent sums in flight. */
#define AMPLE_SUMS FR_MIN(MOST_SUMS, 16)
#define PANELS_FOR(rows)                                                                           \
    FR_MAX(FR_MIN(AMPLE_SUMS / GEMM_TILE_VECTORS / (rows), 4), GEMM_TILE_PANELS)

/* With 16 registers and more unrolling, GCC 12 spills sums of the tallest tile, costing 5 to 10%.
 */
#if VECTOR_REGISTERS > 16
#define UNROLL_DEPTH FR_UNROLL
#else
#define UNROLL_DEPTH FR_UNROLL_TWICE
#endif

/* `rows` and `vectors` are constants, so the sums stay in registers. */
typedef struct tile {
    bool is_coarse;
    size_t rows, vectors;
    size_t column;
    size_t last_lanes; /* the columns that its last vector has, or more if it is whole */
} tile;

/* A mask register makes it needless to ask whether the last vector is whole. */
FR_INLINE bool is_masked(tile t, size_t vector) {
    return HAS_MASK_REGISTERS && vector + 1 == t.vectors;
}

FR_INLINE vf32 load_part(tile t, size_t vector, const float *row) {
    const float *source = row + t.column + vector * VF32_LANES;
    if (is_masked(t, vector))
        return vf32_load_n(source, t.last_lanes);
    return vector + 1 < t.vectors ? vf32_load(source) : vf32_load_upto(source, t.last_lanes);
}

FR_INLINE void store_part(tile t, size_t vector, float *row, vf32 x) {
    float *target = row + vector * VF32_LANES;
    if (is_masked(t, vector))
        vf32_store_n(target, x, t.last_lanes);
    else
        vf32_store_upto(target, x, vector + 1 < t.vectors ? VF32_LANES : t.last_lanes);
}

FR_INLINE void start_sums(const fr_gemm_strip *strip, tile t, vf32 *sums) {
    if (strip->accumulates) {
        FR_UNROLL
        for (size_t i = 0; i < t.rows * t.vectors; i++)
            sums[i] = load_part(t, i % t.vectors, strip->c + strip->c_offsets[i / t.vectors]);
        return;
    }
    FR_UNROLL
    for (size_t v = 0; v < t.vectors; v++) {
        const vf32 bias = strip->bias ? load_part(t, v, strip->bias) : vf32_splat(0.0F);
        FR_UNROLL
        for (size_t row = 0; row < t.rows; row++)
            sums[row * t.vectors + v] = bias;
    }
}

/* The registers hold the sums of the present part, and `totals` those of the parts before it. */
typedef struct parts {
    size_t rows_left;
    const float *totals;
    float *room; /* for them */
} parts;

static const float no_totals[MOST_SUMS * VF32_LANES];

/* What C holds already counts as a part. */
FR_INLINE parts start_parts(const fr_gemm_strip *strip, float *room) {
    return (parts){strip->accumulates ? 0 : FR_GEMM_PART_DEPTH, no_totals, room};
}

/* How many of the next `depth` rows to add now. Starts a new part if the present one is full. */
FR_INLINE size_t take_rows(tile t, parts *p, vf32 *sums, size_t depth) {
    if (!p->rows_left) {
        FR_UNROLL
        for (size_t i = 0; i < t.rows * t.vectors; i++) {
            vf32_store(p->room + i * VF32_LANES,
                       vf32_add(sums[i], vf32_load(p->totals + i * VF32_LANES)));
            sums[i] = vf32_splat(0.0F);
        }
        *p = (parts){FR_GEMM_PART_DEPTH, p->room, p->room};
    }
    const size_t count = FR_MIN(depth, p->rows_left);
    p->rows_left -= count;
    return count;
}

FR_INLINE void join_parts(tile t, const parts *p, vf32 *sums) {
    if (p->totals == no_totals)
        return;
    FR_UNROLL
    for (size_t i = 0; i < t.rows * t.vectors; i++)
        sums[i] = vf32_add(sums[i], vf32_load(p->totals + i * VF32_LANES));
}

FR_INLINE const float *vector_of(const float *b, size_t v, size_t panel_stride) {
    return b + v / GEMM_TILE_VECTORS * panel_stride + v % GEMM_TILE_VECTORS * VF32_LANES;
}

FR_INLINE uintptr_t first_prefetch(const fr_gemm_strip *strip, tile t) {
    return strip->prefetch.start + t.column / TILE_COLUMNS * strip->prefetch.stride_bytes;
}

/* A row for each panel of the tile. */
FR_INLINE void prefetch_rows(tile t, uintptr_t address, size_t stride_bytes) {
    FR_UNROLL
    for (size_t v = 0; v < t.vectors; v += GEMM_TILE_VECTORS, address += stride_bytes) {
        FR_UNROLL
        for (size_t offset = 0; offset < TILE_COLUMNS * sizeof(float); offset += FR_ALIGNMENT)
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            __builtin_prefetch((const void *)(address + offset), 0, 2);
    }
}

FR_INLINE void add_pair_products(tile t, vi32 *sums, const float *const *a, size_t k,
                                 const float *b, size_t panel_stride) {
    vpair weights[MOST_SUMS];
    FR_UNROLL
    for (size_t v = 0; v < t.vectors; v++)
        weights[v] = vpair_of(vi32_load(vector_of(b, v, panel_stride)));
    FR_UNROLL
    for (size_t row = 0; row < t.rows; row++) {
        int32_t word;
        memcpy(&word, &a[row][k], sizeof word);
        const vpair x = vpair_of(vi32_splat(word));
        FR_UNROLL
        for (size_t v = 0; v < t.vectors; v += 2) {
            vi32 *sum = &sums[row * t.vectors + v];
            if (v + 1 < t.vectors)
                vpair_dot_add_two(x, weights + v, sum);
            else // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it takes rows * vectors for
                 // 0
                *sum = vpair_dot_add(x, weights[v], *sum);
        }
    }
}

/* The integer sums take the registers, so the float ones wait in `totals`, in memory. */
FR_INLINE uintptr_t add_section(const fr_gemm_strip *strip, tile t, float *totals,
                                const float *const *a, size_t k, const float *b,
                                uintptr_t prefetch) {
    const size_t panel_stride = strip->panel_stride, prefetch_step = strip->prefetch.step_bytes;
    const size_t end = k + strip->section_depth;
    vi32 sums[MOST_SUMS];
    FR_UNROLL
    for (size_t i = 0; i < t.rows * t.vectors; i++)
        sums[i] = vi32_splat(0);
    const float *pairs = b + TILE_COLUMNS;
    size_t at = k + 1;
    for (; GEMM_UNROLLS_DEPTH && at + FR_GEMM_PREFETCH_DEPTH <= end; prefetch += prefetch_step) {
        prefetch_rows(t, prefetch, strip->prefetch.stride_bytes);
        FR_UNROLL
        for (size_t i = 0; i < FR_GEMM_PREFETCH_DEPTH; i++, at++, pairs += TILE_COLUMNS)
            add_pair_products(t, sums, a, at, pairs, panel_stride);
    }
    FR_NO_UNROLL
    for (; at < end; at++, pairs += TILE_COLUMNS)
        add_pair_products(t, sums, a, at, pairs, panel_stride);
    FR_UNROLL
    for (size_t i = 0; i < t.rows * t.vectors; i++) {
        const vf32 scaled = vf32_mul(vi32_to_f32(sums[i]), vf32_splat(a[i / t.vectors][k]));
        float *total = totals + i * VF32_LANES;
        vf32_store(total, vf32_muladd(scaled, vf32_load(vector_of(b, i % t.vectors, panel_stride)),
                                      vf32_load(total)));
    }
    return prefetch;
}

FR_INLINE void add_sections(const fr_gemm_strip *strip, tile t, vf32 *sums, const float *const *a,
                            const float *panel) {
    float totals[MOST_SUMS * VF32_LANES];
    uintptr_t prefetch = first_prefetch(strip, t);
    FR_UNROLL
    for (size_t i = 0; i < t.rows * t.vectors; i++)
        vf32_store(totals + i * VF32_LANES, sums[i]);
    for (const fr_gemm_span *span = strip->spans; span < strip->spans + strip->span_count; span++)
        for (size_t k = 0; k < span->depth; k += strip->section_depth)
            prefetch = add_section(strip, t, totals, a, span->a_offset + k,
                                   panel + (span->b_row + k) * TILE_COLUMNS, prefetch);
    FR_UNROLL
    for (size_t i = 0; i < t.rows * t.vectors; i++)
        sums[i] = vf32_load(totals + i * VF32_LANES);
}

FR_INLINE void add_products(tile t, vf32 *sums, const float *const *a, size_t k, const float *b,
                            size_t panel_stride) {
    vf32 weights[MOST_SUMS];
    FR_UNROLL
    for (size_t v = 0; v < t.vectors; v++)
        weights[v] = vf32_load(vector_of(b, v, panel_stride));
    FR_UNROLL
    for (size_t row = 0; row < t.rows; row++) {
        const vf32 x = vf32_splat(a[row][k]);
        FR_UNROLL
        for (size_t v = 0; v < t.vectors; v++)
            sums[row * t.vectors + v] = vf32_accumulate(x, weights[v], sums[row * t.vectors + v]);
    }
}

FR_INLINE void finish_sums(const fr_gemm_strip *strip, tile t, vf32 *sums) {
    if (strip->residual) {
        FR_UNROLL
        for (size_t i = 0; i < t.rows * t.vectors; i++)
            sums[i] =
                vf32_add(sums[i], load_part(t, i % t.vectors,
                                            strip->residual + strip->c_offsets[i / t.vectors]));
    }
    if (strip->bounds.low > -INFINITY || strip->bounds.high < INFINITY) {
        const vf32 low = vf32_splat(strip->bounds.low), high = vf32_splat(strip->bounds.high);
        FR_UNROLL
        for (size_t i = 0; i < t.rows * t.vectors; i++)
            sums[i] = vf32_clamp(sums[i], low, high);
    }
    float *const c = strip->c + t.column;
    FR_UNROLL
    for (size_t row = 0; row < t.rows; row++) {
        float *const c_row = c + strip->c_offsets[row];
        FR_UNROLL
        for (size_t v = 0; v < t.vectors; v++)
            store_part(t, v, c_row, sums[row * t.vectors + v]);
    }
}

FR_INLINE void add_spans(const fr_gemm_strip *strip, tile t, vf32 *sums, const float *const *a,
                         const float *panel) {
    const size_t panel_stride = strip->panel_stride, prefetch_step = strip->prefetch.step_bytes;
    uintptr_t prefetch = first_prefetch(strip, t);
    float room[MOST_SUMS * VF32_LANES];
    parts p = start_parts(strip, room);
    for (const fr_gemm_span *span = strip->spans; span < strip->spans + strip->span_count; span++) {
        const float *b = panel + span->b_row * TILE_COLUMNS;
        for (size_t k = span->a_offset, span_end = k + span->depth; k < span_end;) {
            const size_t count = take_rows(t, &p, sums, span_end - k), end = k + count;
            for (size_t steps = count / FR_GEMM_PREFETCH_DEPTH; GEMM_UNROLLS_DEPTH && steps;
                 steps--) {
                prefetch_rows(t, prefetch, strip->prefetch.stride_bytes);
                prefetch += prefetch_step;
                UNROLL_DEPTH
                for (size_t i = 0; i < FR_GEMM_PREFETCH_DEPTH; i++, k++, b += TILE_COLUMNS)
                    add_products(t, sums, a, k, b, panel_stride);
            }
            for (; k < end; k++, b += TILE_COLUMNS)
                add_products(t, sums, a, k, b, panel_stride);
        }
    }
    join_parts(t, &p, sums);
}

FR_INLINE void multiply_tile(const fr_gemm_strip *strip, tile t) {
    vf32 sums[MOST_SUMS];
    start_sums(strip, t, sums);
    const float *a[GEMM_TILE_ROWS];
    FR_UNROLL
    for (size_t row = 0; row < t.rows; row++)
        a[row] = strip->a[row];
    const float *panel =
        strip->b + t.column / TILE_COLUMNS * strip->panel_stride + t.column % TILE_COLUMNS;
    if (t.is_coarse)
        add_sections(strip, t, sums, a, panel);
    else
        add_spans(strip, t, sums, a, panel);
    finish_sums(strip, t, sums);
}

/* Whether a tile of one vector more than a panel would take the `left` columns, in place of a last
 * tile too narrow to be quick. */
FR_INLINE bool suits_wide_tile(size_t rows, size_t left) {
    const bool exists = rows == WIDE_TILE_ROWS || (GEMM_TILE_PANELS == 2 && PANELS_FOR(rows) == 2);
    return exists && left > TILE_COLUMNS && left <= TILE_COLUMNS + VF32_LANES;
}

/* With mask registers, one copy of a tile serves whether or not its last vector is whole. */
FR_INLINE size_t least_columns(size_t vectors) {
    return HAS_MASK_REGISTERS ? (vectors - 1) * VF32_LANES + 1 : vectors * VF32_LANES;
}

FR_INLINE tile leading_tile(bool is_coarse, size_t rows, size_t vectors, size_t column,
                            size_t columns) {
    return (tile){is_coarse, rows, vectors, column,
                  HAS_MASK_REGISTERS ? columns - column - (vectors - 1) * VF32_LANES : VF32_LANES};
}

FR_INLINE void multiply_strip(const fr_gemm_strip *strip, size_t rows, size_t columns,
                              bool is_coarse) {
    const size_t vectors = PANELS_FOR(rows) * GEMM_TILE_VECTORS;
    size_t column = 0;
    for (; vectors > GEMM_TILE_VECTORS && column + least_columns(vectors) <= columns &&
           !suits_wide_tile(rows, columns - column - TILE_COLUMNS);
         column += vectors * VF32_LANES)
        multiply_tile(strip, leading_tile(is_coarse, rows, vectors, column, columns));
    for (; column + least_columns(GEMM_TILE_VECTORS) <= columns; column += TILE_COLUMNS) {
        if (suits_wide_tile(rows, columns - column)) {
            multiply_tile(strip, (tile){is_coarse, rows, GEMM_TILE_VECTORS + 1, column,
                                        columns - column - TILE_COLUMNS});
            return;
        }
        multiply_tile(strip, leading_tile(is_coarse, rows, GEMM_TILE_VECTORS, column, columns));
    }
    const size_t lead = TILE_COLUMNS - VF32_LANES;
    if (!HAS_MASK_REGISTERS && column + lead < columns) {
        multiply_tile(strip,
                      (tile){is_coarse, rows, GEMM_TILE_VECTORS, column, columns - column - lead});
        return;
    }
    if (GEMM_TILE_VECTORS > 2 && column + 2 * VF32_LANES <= columns) {
        multiply_tile(strip, (tile){is_coarse, rows, 2, column, VF32_LANES});
        column += 2 * VF32_LANES;
    }
    for (; column < columns; column += VF32_LANES)
        multiply_tile(strip, (tile){is_coarse, rows, 1, column, columns - column});
}

#if GEMM_TILE_ROWS == 3
#define EACH_HEIGHT(X) X(1) X(2) X(3)
#elif GEMM_TILE_ROWS == 6
#define EACH_HEIGHT(X) X(1) X(2) X(3) X(4) X(5) X(6)
#elif GEMM_TILE_ROWS == 8
#define EACH_HEIGHT(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8)
#endif

#endif
