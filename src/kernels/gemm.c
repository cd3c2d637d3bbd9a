#include "kernels/gemm.h"

#include <string.h>

#include "kernels/simd/simd.h"

#define TILE_COLUMNS (GEMM_TILE_VECTORS * VF32_LANES)

#define MOST_SUMS ((size_t)VECTOR_REGISTERS * 3 / 4)
#define WIDE_TILE_ROWS (MOST_SUMS / (GEMM_TILE_VECTORS + 1))

/* Short tiles span several panels, to keep enough independent sums in flight. */
#define AMPLE_SUMS FR_MIN(MOST_SUMS, 16)
#define PANELS_FOR(rows) FR_MIN(AMPLE_SUMS / GEMM_TILE_VECTORS / (rows), 4)

/* With 16 registers and more unrolling, GCC 12 spills sums of the tallest tile, costing 5 to 10%.
 */
#if VECTOR_REGISTERS > 16
#define UNROLL_DEPTH FR_UNROLL
#else
#define UNROLL_DEPTH FR_UNROLL_TWICE
#endif

/* ---- Packing ---- */

static const char *element_at(const void *b, size_t index) {
    return (const char *)b + index * sizeof(float);
}

/* Elements from `index` on, of which there are `end - start` or, if that is negative, none. */
FR_INLINE vf32 load_elements(const void *b, size_t index, size_t start, size_t end) {
    if (start + VF32_LANES <= end)
        return vf32_load_bytes(element_at(b, index));
    return start < end ? vf32_load_bytes_n(element_at(b, index), end - start) : vf32_splat(0.0F);
}

FR_INLINE void pack_rows(float *panel, const void *b, size_t depth, size_t columns,
                         size_t depth_stride) {
    for (size_t k = 0; k < depth; k++, panel += TILE_COLUMNS) {
        FR_UNROLL
        for (size_t column = 0; column < TILE_COLUMNS; column += VF32_LANES)
            vf32_store(panel + column,
                       load_elements(b, k * depth_stride + column, column, columns));
    }
}

/* At most a vector's length of rows. */
FR_INLINE void pack_columns(float *panel, const void *b, size_t depth, size_t columns,
                            size_t column_stride) {
    for (size_t column = 0; column < TILE_COLUMNS; column += VF32_LANES) {
        vf32 block[VF32_LANES];
        FR_UNROLL
        for (size_t i = 0; i < VF32_LANES; i++)
            block[i] = column + i < columns
                           ? load_elements(b, (column + i) * column_stride, 0, depth)
                           : vf32_splat(0.0F);
        vf32_transpose(block);
        FR_UNROLL
        for (size_t i = 0; i < VF32_LANES; i++)
            if (i < depth)
                vf32_store(panel + i * TILE_COLUMNS + column, block[i]);
    }
}

static void FR_KERNEL(gemm_pack_f32)(float *panel, const void *b, size_t depth, size_t columns,
                                     size_t depth_stride, size_t column_stride) {
    if (column_stride == 1) {
        if (columns == TILE_COLUMNS)
            pack_rows(panel, b, depth, TILE_COLUMNS, depth_stride);
        else
            pack_rows(panel, b, depth, columns, depth_stride);
        return;
    }
    size_t k = 0;
    if (depth_stride == 1) {
        for (; columns == TILE_COLUMNS && k + VF32_LANES <= depth; k += VF32_LANES)
            pack_columns(panel + k * TILE_COLUMNS, element_at(b, k), VF32_LANES, TILE_COLUMNS,
                         column_stride);
        /* The last row or two are quicker to copy than to transpose. */
        for (; k + 2 < depth; k += VF32_LANES)
            pack_columns(panel + k * TILE_COLUMNS, element_at(b, k), depth - k, columns,
                         column_stride);
    }
    for (; k < depth; k++) {
        float *row = panel + k * TILE_COLUMNS;
        memset(row, 0, TILE_COLUMNS * sizeof *row);
        for (size_t column = 0; column < columns; column++)
            memcpy(&row[column], element_at(b, k * depth_stride + column * column_stride),
                   sizeof *row);
    }
}

/* ---- Tiles: `rows` and `vectors` are constants, so the sums stay in registers ---- */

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

FR_INLINE const float *vector_of(const float *b, size_t v, size_t panel_stride) {
    return b + v / GEMM_TILE_VECTORS * panel_stride + v % GEMM_TILE_VECTORS * VF32_LANES;
}

/* As many cache lines as a row of a panel has. */
FR_INLINE void prefetch_row(uintptr_t address) {
    FR_UNROLL
    for (size_t offset = 0; offset < TILE_COLUMNS * sizeof(float); offset += FR_ALIGNMENT)
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        __builtin_prefetch((const void *)(address + offset), 0, 2);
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
        for (size_t v = 0; v < t.vectors; v++)
            // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it takes rows * vectors for 0
            sums[row * t.vectors + v] = vpair_dot_add(x, weights[v], sums[row * t.vectors + v]);
    }
}

/* The integer sums take the registers, so the float ones wait in `totals`, in memory. */
FR_INLINE void add_section(fr_gemm_strip *strip, tile t, float *totals, const float *const *a,
                           size_t k, const float *b) {
    const size_t panel_stride = strip->panel_stride, prefetch_step = strip->prefetch_step_bytes;
    const size_t end = k + strip->section_depth;
    uintptr_t prefetch = strip->prefetch;
    vi32 sums[MOST_SUMS];
    FR_UNROLL
    for (size_t i = 0; i < t.rows * t.vectors; i++)
        sums[i] = vi32_splat(0);
    const float *pairs = b + TILE_COLUMNS;
    size_t at = k + 1;
    for (; GEMM_UNROLLS_DEPTH && at + FR_GEMM_PREFETCH_DEPTH <= end; prefetch += prefetch_step) {
        prefetch_row(prefetch);
        FR_UNROLL
        for (size_t i = 0; i < FR_GEMM_PREFETCH_DEPTH; i++, at++, pairs += TILE_COLUMNS)
            add_pair_products(t, sums, a, at, pairs, panel_stride);
    }
    FR_NO_UNROLL
    for (; at < end; at++, pairs += TILE_COLUMNS)
        add_pair_products(t, sums, a, at, pairs, panel_stride);
    strip->prefetch = prefetch;
    FR_UNROLL
    for (size_t i = 0; i < t.rows * t.vectors; i++) {
        const vf32 scaled = vf32_mul(vi32_to_f32(sums[i]), vf32_splat(a[i / t.vectors][k]));
        float *total = totals + i * VF32_LANES;
        vf32_store(total, vf32_muladd(scaled, vf32_load(vector_of(b, i % t.vectors, panel_stride)),
                                      vf32_load(total)));
    }
}

FR_INLINE void add_sections(fr_gemm_strip *strip, tile t, vf32 *sums, const float *const *a,
                            const float *panel) {
    float totals[MOST_SUMS * VF32_LANES];
    FR_UNROLL
    for (size_t i = 0; i < t.rows * t.vectors; i++)
        vf32_store(totals + i * VF32_LANES, sums[i]);
    for (const fr_gemm_span *span = strip->spans; span < strip->spans + strip->span_count; span++)
        for (size_t k = 0; k < span->depth; k += strip->section_depth)
            add_section(strip, t, totals, a, span->a_offset + k,
                        panel + (span->b_row + k) * TILE_COLUMNS);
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
            sums[row * t.vectors + v] = vf32_muladd(x, weights[v], sums[row * t.vectors + v]);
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
    const vf32 low = vf32_splat(strip->bounds.low), high = vf32_splat(strip->bounds.high);
    float *const c = strip->c + t.column;
    FR_UNROLL
    for (size_t row = 0; row < t.rows; row++) {
        float *const c_row = c + strip->c_offsets[row];
        FR_UNROLL
        for (size_t v = 0; v < t.vectors; v++)
            store_part(t, v, c_row, vf32_clamp(sums[row * t.vectors + v], low, high));
    }
}

FR_INLINE void add_spans(fr_gemm_strip *strip, tile t, vf32 *sums, const float *const *a,
                         const float *panel) {
    const size_t panel_stride = strip->panel_stride, prefetch_step = strip->prefetch_step_bytes;
    uintptr_t prefetch = strip->prefetch;
    for (const fr_gemm_span *span = strip->spans; span < strip->spans + strip->span_count; span++) {
        const float *b = panel + span->b_row * TILE_COLUMNS;
        size_t k = span->a_offset;
        for (size_t steps = span->depth / FR_GEMM_PREFETCH_DEPTH; GEMM_UNROLLS_DEPTH && steps;
             steps--) {
            prefetch_row(prefetch);
            prefetch += prefetch_step;
            UNROLL_DEPTH
            for (size_t i = 0; i < FR_GEMM_PREFETCH_DEPTH; i++, k++, b += TILE_COLUMNS)
                add_products(t, sums, a, k, b, panel_stride);
        }
        for (; k < span->a_offset + span->depth; k++, b += TILE_COLUMNS)
            add_products(t, sums, a, k, b, panel_stride);
    }
    strip->prefetch = prefetch;
}

FR_INLINE void multiply_tile(fr_gemm_strip *strip, tile t) {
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

FR_INLINE void multiply_strip(fr_gemm_strip *strip, size_t rows, bool is_coarse) {
    const size_t columns = strip->columns, panels = PANELS_FOR(rows);
    size_t column = 0;
    for (; panels > 1 && column + panels * TILE_COLUMNS <= columns; column += panels * TILE_COLUMNS)
        multiply_tile(strip,
                      (tile){is_coarse, rows, panels * GEMM_TILE_VECTORS, column, VF32_LANES});
    /* With mask registers, one copy of the tile serves for whole panels and for a short last one.
     */
    const size_t lead = TILE_COLUMNS - VF32_LANES;
    const size_t least = HAS_MASK_REGISTERS ? lead + 1 : TILE_COLUMNS;
    for (; column + least <= columns; column += TILE_COLUMNS) {
        /* One vector more than a panel, in place of a last tile too narrow to be quick. */
        const size_t left = columns - column;
        if (rows == WIDE_TILE_ROWS && left > TILE_COLUMNS && left <= TILE_COLUMNS + VF32_LANES) {
            multiply_tile(
                strip, (tile){is_coarse, rows, GEMM_TILE_VECTORS + 1, column, left - TILE_COLUMNS});
            return;
        }
        multiply_tile(strip, (tile){is_coarse, rows, GEMM_TILE_VECTORS, column,
                                    HAS_MASK_REGISTERS ? left - lead : VF32_LANES});
    }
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

#define EXACT(rows) FR_KERNEL(gemm_f32_##rows##_rows)
#define COARSE(rows) FR_KERNEL(gemm_i16_##rows##_rows)
#define DEFINE_STRIPS(rows)                                                                        \
    static void EXACT(rows)(fr_gemm_strip * strip) {                                               \
        multiply_strip(strip, rows, false);                                                        \
    }                                                                                              \
    static void COARSE(rows)(fr_gemm_strip * strip) {                                              \
        multiply_strip(strip, rows, true);                                                         \
    }
#define LIST_STRIPS(rows)                                                                          \
    .strip[(rows) - 1] = EXACT(rows), .coarse_strip[(rows) - 1] = COARSE(rows),

EACH_HEIGHT(DEFINE_STRIPS)

const fr_gemm_kernels FR_KERNEL(fr_gemm_kernels) = {.tile_rows = GEMM_TILE_ROWS,
                                                    .tile_columns = TILE_COLUMNS,
                                                    .wide_tile_rows = WIDE_TILE_ROWS,
                                                    .wide_tile_columns = TILE_COLUMNS + VF32_LANES,
                                                    .pack = FR_KERNEL(gemm_pack_f32),
                                                    EACH_HEIGHT(LIST_STRIPS)};
