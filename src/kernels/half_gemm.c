#include "kernels/half_gemm.h"

#include "kernels/gemm_tiles.h"

/* In each panel. The processor alone fetches them 8% more slowly (Zen 5). */
#define PREFETCH_BYTES 1024

FR_INLINE vf32 load_half(const uint16_t *source, bool is_brain) {
    return is_brain ? vf32_load_bf16(source) : vf32_load_f16(source);
}

FR_INLINE void add_half_products(const fr_gemm_strip *strip, tile t, vf32 *sums, size_t k,
                                 const uint16_t *b, size_t panel_stride, bool is_brain) {
    FR_UNROLL
    for (size_t v = 0; v < t.vectors; v += GEMM_TILE_VECTORS)
        prefetch_past(b + v / GEMM_TILE_VECTORS * panel_stride, PREFETCH_BYTES);
    FR_UNROLL
    for (size_t v = 0; v < t.vectors; v++) {
        const vf32 weights =
            load_half(b + v / GEMM_TILE_VECTORS * panel_stride + v % GEMM_TILE_VECTORS * VF32_LANES,
                      is_brain);
        FR_UNROLL
        for (size_t row = 0; row < t.rows; row++)
            sums[row * t.vectors + v] =
                vf32_muladd(vf32_splat(strip->a[row][k]), weights, sums[row * t.vectors + v]);
    }
}

FR_INLINE void multiply_half_tile(const fr_gemm_strip *strip, tile t, bool is_brain) {
    const size_t panel_stride = strip->panel_stride;
    const uint16_t *panel = (const uint16_t *)strip->b + t.column / TILE_COLUMNS * panel_stride +
                            t.column % TILE_COLUMNS;
    vf32 sums[MOST_SUMS];
    float room[MOST_SUMS * VF32_LANES];
    parts p = start_parts(strip, room);
    start_sums(strip, t, sums);
    for (const fr_gemm_span *span = strip->spans; span < strip->spans + strip->span_count; span++) {
        const uint16_t *b = panel + span->b_row * TILE_COLUMNS;
        for (size_t k = span->a_offset, span_end = k + span->depth; k < span_end;) {
            const size_t end = k + take_rows(t, &p, sums, span_end - k);
            FR_NO_UNROLL
            for (; k < end; k++, b += TILE_COLUMNS)
                add_half_products(strip, t, sums, k, b, panel_stride, is_brain);
        }
    }
    join_parts(t, &p, sums);
    finish_sums(strip, t, sums);
}

FR_INLINE void multiply_halves(const fr_gemm_strip *strip, size_t rows, bool is_brain) {
    const size_t vectors = PANELS_FOR(rows) * GEMM_TILE_VECTORS, columns = strip->columns;
    size_t column = 0;
    for (; column + vectors * VF32_LANES <= columns; column += vectors * VF32_LANES)
        multiply_half_tile(strip, (tile){false, rows, vectors, column, VF32_LANES}, is_brain);
    for (; vectors > GEMM_TILE_VECTORS && column + TILE_COLUMNS <= columns; column += TILE_COLUMNS)
        multiply_half_tile(strip, (tile){false, rows, GEMM_TILE_VECTORS, column, VF32_LANES},
                           is_brain);
    for (; column < columns; column += VF32_LANES)
        multiply_half_tile(strip, (tile){false, rows, 1, column, columns - column}, is_brain);
}

#define STRIP(type, rows) FR_KERNEL(gemm_##type##_##rows##_rows)
#define DEFINE_STRIPS(rows)                                                                        \
    static void STRIP(f16, rows)(const fr_gemm_strip *strip) {                                     \
        multiply_halves(strip, rows, false);                                                       \
    }                                                                                              \
    static void STRIP(bf16, rows)(const fr_gemm_strip *strip) {                                    \
        multiply_halves(strip, rows, true);                                                        \
    }

DEFINE_STRIPS(1)
DEFINE_STRIPS(2)
DEFINE_STRIPS(3)

static void FR_KERNEL(gemm_widen_halves)(float *wide, const uint16_t *rows, size_t row_count,
                                         bool is_brain) {
    for (size_t i = 0; i < row_count * TILE_COLUMNS; i += TILE_COLUMNS) {
        FR_UNROLL
        for (size_t column = 0; column < TILE_COLUMNS; column += VF32_LANES)
            vf32_store(wide + i + column, load_half(rows + i + column, is_brain));
    }
}

const fr_half_gemm_kernels FR_KERNEL(fr_half_gemm_kernels) = {
    .strip = {{STRIP(f16, 1), STRIP(f16, 2), STRIP(f16, 3)},
              {STRIP(bf16, 1), STRIP(bf16, 2), STRIP(bf16, 3)}},
#if defined(__F16C__) || defined(__aarch64__)
    .converts_f16 = true,
#endif
    .widen = FR_KERNEL(gemm_widen_halves),
};
