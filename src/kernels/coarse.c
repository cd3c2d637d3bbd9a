#include "kernels/coarse.h"

#include <math.h>

#include "kernels/gemm_tiles.h"

/* The root of 2^31 is 46340.95, and rounding a section lengthens it by at most 8. */
#define MOST_NORM 46300.0F
#define MOST_ELEMENT 32766.0F

/* What one integer step stands for. Where the squares have underflowed, the norm is bounded from
 * the largest element; far below that, the step's inverse would overflow and the section counts as
 * 0. */
FR_INLINE vf32 step_for(vf32 largest, vf32 sum_of_squares) {
    const vf32 bound = vf32_min(largest, vf32_splat(1e-15F));
    const vf32 norm = vf32_max(vf32_mul(bound, vf32_splat(sqrtf(FR_COARSE_MOST_DEPTH))),
                               vf32_sqrt(sum_of_squares));
    const vf32 step = vf32_max(vf32_mul(largest, vf32_splat(1 / MOST_ELEMENT)),
                               vf32_mul(norm, vf32_splat(1 / MOST_NORM)));
    return vf32_max(vf32_splat(1e-36F), step);
}

FR_INLINE vi32 pair_up(vf32 first, vf32 second, vf32 inverse_step) {
    return vi32_add(vi32_and(vi32_nearest(vf32_mul(first, inverse_step)), vi32_splat(0xffff)),
                    vi32_mul(vi32_nearest(vf32_mul(second, inverse_step)), vi32_splat(0x10000)));
}

/* Elements from `index` on, with zeros from `length` on. */
FR_INLINE vf32 load_within(const float *x, size_t index, size_t length) {
    return index < length ? vf32_load_upto(x + index, length - index) : vf32_splat(0);
}

FR_INLINE bool encode_section(float *words, const float *x, size_t length, size_t half) {
    vf32 largest[2] = {vf32_splat(0), vf32_splat(0)}, squares[2] = {largest[0], largest[0]};
    for (size_t i = 0; i < length; i += 2 * VF32_LANES) {
        FR_UNROLL
        for (size_t j = 0; j < 2; j++) {
            const vf32 v = load_within(x, i + j * VF32_LANES, length);
            largest[j] = vf32_max(largest[j], vf32_abs(v));
            squares[j] = vf32_muladd(v, v, squares[j]);
        }
    }
    const float sum = vf32_sum_lanes(vf32_add(squares[0], squares[1]));
    if (!isfinite(sum))
        return false;
    const vf32 step =
        step_for(vf32_splat(vf32_max_lanes(vf32_max(largest[0], largest[1]))), vf32_splat(sum));
    const vf32 inverse_step = vf32_div(vf32_splat(1), step);
    words[0] = vf32_max_lanes(step);
    for (size_t i = 0; i < half; i += VF32_LANES)
        vi32_store_upto(
            (int32_t *)words + 1 + i,
            pair_up(load_within(x, i, length), load_within(x, half + i, length), inverse_step),
            half - i);
    return true;
}

static bool FR_KERNEL(coarse_encode_rows)(float *words, const float *rows, size_t row_count,
                                          fr_sections sections) {
    const size_t length = 2 * sections.half;
    for (const float *row = rows; row < rows + row_count * sections.depth; row += sections.depth)
        for (size_t k = 0; k < sections.depth; k += length, words += sections.half + 1)
            if (!encode_section(words, row + k, FR_MIN(length, sections.depth - k), sections.half))
                return false;
    return true;
}

/* A vector's worth of a panel's columns. */
static bool encode_columns(float *words, const float *x, size_t length, size_t half) {
    const vf32 zero = vf32_splat(0);
    vf32 largest = zero, squares = zero;
    for (size_t k = 0; k < length; k++) {
        const vf32 v = vf32_load(x + k * TILE_COLUMNS);
        largest = vf32_max(largest, vf32_abs(v));
        squares = vf32_muladd(v, v, squares);
    }
    if (!isfinite(vf32_sum_lanes(squares)))
        return false;
    const vf32 step = step_for(largest, squares), inverse_step = vf32_div(vf32_splat(1), step);
    vf32_store(words, step);
    for (size_t k = 0; k < half; k++)
        vi32_store((int32_t *)words + (k + 1) * TILE_COLUMNS,
                   pair_up(k < length ? vf32_load(x + k * TILE_COLUMNS) : zero,
                           half + k < length ? vf32_load(x + (half + k) * TILE_COLUMNS) : zero,
                           inverse_step));
    return true;
}

static bool FR_KERNEL(coarse_encode_panel)(float *words, const float *panel, fr_sections sections) {
    const size_t length = 2 * sections.half;
    for (size_t k = 0; k < sections.depth; k += length, words += (sections.half + 1) * TILE_COLUMNS)
        for (size_t column = 0; column < TILE_COLUMNS; column += VF32_LANES)
            if (!encode_columns(words + column, panel + k * TILE_COLUMNS + column,
                                FR_MIN(length, sections.depth - k), sections.half))
                return false;
    return true;
}

#define STRIP(rows) FR_KERNEL(gemm_i16_##rows##_rows)
#define DEFINE_STRIP(rows)                                                                         \
    static void STRIP(rows)(const fr_gemm_strip *strip) {                                          \
        multiply_strip(strip, rows, strip->columns, true);                                         \
    }
#define LIST_STRIP(rows) STRIP(rows),

EACH_HEIGHT(DEFINE_STRIP)

const fr_coarse_kernels FR_KERNEL(fr_coarse_kernels) = {
    .encode_rows = FR_KERNEL(coarse_encode_rows),
    .encode_panel = FR_KERNEL(coarse_encode_panel),
    .strip = {EACH_HEIGHT(LIST_STRIP)},
};
