#include "kernels/gemm.h"

#include <string.h>

#include "kernels/simd/simd.h"

#define TILE_COLUMNS (GEMM_TILE_VECTORS * VF32_LANES)

/* Short tiles span several panels, to keep enough independent sums in flight. */
#define MOST_SUMS ((size_t)GEMM_TILE_ROWS * GEMM_TILE_VECTORS)
#define WIDE_TILE_ROWS (MOST_SUMS / (GEMM_TILE_VECTORS + 1))
#define PANELS_FOR(rows) FR_MIN(GEMM_TILE_ROWS / (rows), 4)

/* ---- Packing ---- */

static const char *element_at(const void *b, size_t index) {
    return (const char *)b + index * sizeof(float);
}

static void pack_rows(float *panel, const void *b, size_t depth, size_t depth_stride) {
    for (size_t k = 0; k < depth; k++, panel += TILE_COLUMNS) {
        FR_UNROLL
        for (size_t column = 0; column < TILE_COLUMNS; column += VF32_LANES)
            vf32_store(panel + column, vf32_load_bytes(element_at(b, k * depth_stride + column)));
    }
}

/* `depth` is a multiple of the vector length. */
static void pack_columns(float *panel, const void *b, size_t depth, size_t column_stride) {
    for (size_t k = 0; k < depth; k += VF32_LANES) {
        for (size_t column = 0; column < TILE_COLUMNS; column += VF32_LANES) {
            vf32 block[VF32_LANES];
            FR_UNROLL
            for (size_t i = 0; i < VF32_LANES; i++)
                block[i] = vf32_load_bytes(element_at(b, (column + i) * column_stride + k));
            vf32_transpose(block);
            FR_UNROLL
            for (size_t i = 0; i < VF32_LANES; i++)
                vf32_store(panel + (k + i) * TILE_COLUMNS + column, block[i]);
        }
    }
}

static void FR_KERNEL(gemm_pack_f32)(float *panel, const void *b, size_t depth, size_t columns,
                                     size_t depth_stride, size_t column_stride) {
    size_t k = 0;
    if (columns == TILE_COLUMNS && column_stride == 1) {
        k = depth;
        pack_rows(panel, b, k, depth_stride);
    } else if (columns == TILE_COLUMNS && depth_stride == 1) {
        k = depth - depth % VF32_LANES;
        pack_columns(panel, b, k, column_stride);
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
    size_t rows, vectors;
    size_t column;
    size_t last_lanes; /* the columns that its last vector has */
} tile;

FR_INLINE vf32 load_part(tile t, size_t vector, const float *row) {
    const float *source = row + t.column + vector * VF32_LANES;
    return vector + 1 < t.vectors ? vf32_load(source) : vf32_load_upto(source, t.last_lanes);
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

FR_INLINE void add_products(tile t, vf32 *sums, const float *const *a, size_t k, const float *b,
                            size_t panel_stride) {
    vf32 weights[MOST_SUMS];
    FR_UNROLL
    for (size_t v = 0; v < t.vectors; v++)
        weights[v] = vf32_load(b + v / GEMM_TILE_VECTORS * panel_stride +
                               v % GEMM_TILE_VECTORS * VF32_LANES);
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
            vf32_store_upto(c_row + v * VF32_LANES,
                            vf32_clamp(sums[row * t.vectors + v], low, high),
                            v + 1 < t.vectors ? VF32_LANES : t.last_lanes);
    }
}

FR_INLINE void multiply_tile(fr_gemm_strip *strip, tile t) {
    vf32 sums[MOST_SUMS];
    start_sums(strip, t, sums);
    const float *a[GEMM_TILE_ROWS];
    FR_UNROLL
    for (size_t row = 0; row < t.rows; row++)
        a[row] = strip->a[row];
    const size_t panel_stride = strip->panel_stride, prefetch_step = strip->prefetch_step_bytes;
    const float *const panel =
        strip->b + t.column / TILE_COLUMNS * panel_stride + t.column % TILE_COLUMNS;
    uintptr_t prefetch = strip->prefetch;

    for (const fr_gemm_span *span = strip->spans; span < strip->spans + strip->span_count; span++) {
        const float *b = panel + span->b_row * TILE_COLUMNS;
        size_t k = span->a_offset;
        for (size_t steps = span->depth / FR_GEMM_PREFETCH_DEPTH; steps; steps--) {
            __builtin_prefetch((const void *)prefetch, 0, 2); // NOLINT(performance-no-int-to-ptr)
            prefetch += prefetch_step;
            /* Unrolled further, GCC 12 spills sums of the tallest tile, at a cost of 5 to 10%. */
            FR_UNROLL_TWICE
            for (size_t i = 0; i < FR_GEMM_PREFETCH_DEPTH; i++, k++, b += TILE_COLUMNS)
                add_products(t, sums, a, k, b, panel_stride);
        }
        for (; k < span->a_offset + span->depth; k++, b += TILE_COLUMNS)
            add_products(t, sums, a, k, b, panel_stride);
    }
    strip->prefetch = prefetch;
    finish_sums(strip, t, sums);
}

FR_INLINE void multiply_strip(fr_gemm_strip *strip, size_t rows) {
    const size_t columns = strip->columns, panels = PANELS_FOR(rows);
    size_t column = 0;
    for (; panels > 1 && column + panels * TILE_COLUMNS <= columns; column += panels * TILE_COLUMNS)
        multiply_tile(strip, (tile){rows, panels * GEMM_TILE_VECTORS, column, VF32_LANES});
    for (; column + TILE_COLUMNS <= columns; column += TILE_COLUMNS) {
        /* One vector more than a panel, in place of a last tile too narrow to be quick. */
        const size_t excess = columns - column - TILE_COLUMNS;
        if (rows == WIDE_TILE_ROWS && excess && excess <= VF32_LANES) {
            multiply_tile(strip, (tile){rows, GEMM_TILE_VECTORS + 1, column, excess});
            return;
        }
        multiply_tile(strip, (tile){rows, GEMM_TILE_VECTORS, column, VF32_LANES});
    }
    const size_t lead = TILE_COLUMNS - VF32_LANES;
    if (column + lead < columns) {
        multiply_tile(strip, (tile){rows, GEMM_TILE_VECTORS, column, columns - column - lead});
        return;
    }
    for (; column < columns; column += VF32_LANES)
        multiply_tile(strip, (tile){rows, 1, column, columns - column});
}

#define DEFINE_STRIP(rows)                                                                         \
    static void FR_KERNEL(gemm_f32_##rows##_rows)(fr_gemm_strip * strip) {                         \
        multiply_strip(strip, rows);                                                               \
    }

DEFINE_STRIP(1)
DEFINE_STRIP(2)
DEFINE_STRIP(3)
#if GEMM_TILE_ROWS == 6
DEFINE_STRIP(4)
DEFINE_STRIP(5)
DEFINE_STRIP(6)
#endif

const fr_gemm_kernels FR_KERNEL(fr_gemm_kernels) = {
    .tile_rows = GEMM_TILE_ROWS,
    .tile_columns = TILE_COLUMNS,
    .wide_tile_rows = WIDE_TILE_ROWS,
    .wide_tile_columns = TILE_COLUMNS + VF32_LANES,
    .pack = FR_KERNEL(gemm_pack_f32),
    .strip = {FR_KERNEL(gemm_f32_1_rows), FR_KERNEL(gemm_f32_2_rows), FR_KERNEL(gemm_f32_3_rows),
#if GEMM_TILE_ROWS == 6
              FR_KERNEL(gemm_f32_4_rows), FR_KERNEL(gemm_f32_5_rows), FR_KERNEL(gemm_f32_6_rows)
#endif
    },
};
