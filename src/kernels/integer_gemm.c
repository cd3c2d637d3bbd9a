#include "kernels/integer_gemm.h"

#include <string.h>

#include "kernels/simd/simd.h"

#define TILE_COLUMNS (GEMM_TILE_VECTORS * VF32_LANES)

/* ---- Operands ---- */

FR_INLINE void interleave(int8_t *restrict pairs, const uint8_t *first, const uint8_t *second,
                          size_t columns, size_t column_stride, uint8_t flip) {
    for (size_t column = 0; column < columns; column++) {
        pairs[2 * column] = (int8_t)(first[column * column_stride] ^ flip);
        pairs[2 * column + 1] = (int8_t)(second[column * column_stride] ^ flip);
    }
}

static void FR_KERNEL(integer_gemm_pack)(int8_t *panel, const uint8_t *b, size_t depth,
                                         size_t columns, size_t depth_stride, size_t column_stride,
                                         uint8_t flip) {
    if (columns < TILE_COLUMNS)
        memset(panel, 0, fr_round_up(depth, 2) * TILE_COLUMNS);
    for (size_t k = 0; k < depth; k += 2, panel += 2 * TILE_COLUMNS) {
        /* An odd last row is paired with itself, and meets a zero in A. */
        const uint8_t *first = b + k * depth_stride;
        const uint8_t *second = k + 1 < depth ? first + depth_stride : first;
        if (columns == TILE_COLUMNS && column_stride == 1)
            interleave(panel, first, second, TILE_COLUMNS, 1, flip);
        else
            interleave(panel, first, second, columns, column_stride, flip);
    }
}

static void FR_KERNEL(integer_gemm_widen)(int16_t *restrict row, const uint8_t *restrict a,
                                          const fr_byte_spans *spans, int32_t zero_point) {
    const size_t length = spans->length;
    const uint8_t flip = spans->flip;
    const int16_t centre = (int16_t)(zero_point + flip);
    for (size_t span = 0; span < spans->count; span++, row += length) {
        const uint8_t *source = a + spans->offsets[span];
        for (size_t i = 0; i < length; i++)
            row[i] = (int16_t)((uint8_t)(source[i] ^ flip) - centre);
    }
}

static int32_t FR_KERNEL(integer_gemm_sum)(const int16_t *row, size_t depth) {
    uint32_t sum = 0;
    for (size_t k = 0; k < depth; k++)
        sum += (uint32_t)row[k];
    return (int32_t)sum;
}

/* ---- Products ---- */

FR_INLINE void multiply_tile(int32_t *c, size_t stride, const int16_t *a, size_t rows, size_t depth,
                             const int8_t *b) {
    vi32 sums[GEMM_TILE_ROWS][GEMM_TILE_VECTORS];
    FR_UNROLL
    for (size_t i = 0; i < rows * GEMM_TILE_VECTORS; i++)
        sums[i / GEMM_TILE_VECTORS][i % GEMM_TILE_VECTORS] = vi32_splat(0);
    for (const int16_t *end = a + depth; a < end; a += 2, b += 2 * TILE_COLUMNS) {
        vpair weights[GEMM_TILE_VECTORS];
        FR_UNROLL
        for (size_t v = 0; v < GEMM_TILE_VECTORS; v++)
            weights[v] = vpair_load_i8(b + 2 * v * VF32_LANES);
        FR_UNROLL
        for (size_t row = 0; row < rows; row++) {
            const vpair x = vpair_splat(a + row * depth);
            FR_UNROLL
            for (size_t v = 0; v < GEMM_TILE_VECTORS; v++)
                sums[row][v] = vpair_dot_add(x, weights[v], sums[row][v]);
        }
    }
    FR_UNROLL
    for (size_t row = 0; row < rows; row++) {
        FR_UNROLL
        for (size_t v = 0; v < GEMM_TILE_VECTORS; v++)
            vi32_store(c + row * stride + v * VF32_LANES, sums[row][v]);
    }
}

static void FR_KERNEL(integer_gemm_multiply)(int32_t *sums, size_t stride, const int16_t *a,
                                             size_t rows, size_t depth, const int8_t *panels,
                                             size_t columns) {
    for (size_t column = 0; column < columns; column += TILE_COLUMNS) {
        const int8_t *b = panels + column * depth;
        int32_t *c = sums + column;
        size_t row = 0;
        for (; row + GEMM_TILE_ROWS <= rows; row += GEMM_TILE_ROWS)
            multiply_tile(c + row * stride, stride, a + row * depth, GEMM_TILE_ROWS, depth, b);
        for (; row + 2 <= rows; row += 2)
            multiply_tile(c + row * stride, stride, a + row * depth, 2, depth, b);
        if (row < rows)
            multiply_tile(c + row * stride, stride, a + row * depth, 1, depth, b);
    }
}

#define DEPTHWISE_VECTORS ((size_t)4)

FR_INLINE void depthwise_vectors(int32_t *c, const uint8_t *x, const fr_byte_taps *taps,
                                 size_t channel, size_t vectors, size_t lanes) {
    const vi32 flip = vi32_splat(taps->spans.flip);
    const uint16_t *weights = taps->weights + 2 * channel;
    vi32 sums[DEPTHWISE_VECTORS];
    FR_UNROLL
    for (size_t v = 0; v < vectors; v++)
        sums[v] = vi32_splat(0);
    for (size_t tap = 0; tap < taps->spans.count; tap++, weights += 2 * taps->stride) {
        const uint8_t *pixel = x + taps->spans.offsets[tap] + channel;
        FR_UNROLL
        for (size_t v = 0; v < vectors; v++) {
            const vi32 bytes = vi32_xor(vi32_load_u8_upto(pixel + v * VF32_LANES, lanes), flip);
            sums[v] = vpair_dot_add(vpair_of(bytes),
                                    vpair_of(vi32_load(weights + 2 * v * VF32_LANES)), sums[v]);
        }
    }
    FR_UNROLL
    for (size_t v = 0; v < vectors; v++)
        vi32_store(c + channel + v * VF32_LANES, sums[v]);
}

static void FR_KERNEL(integer_gemm_depthwise)(int32_t *sums, const uint8_t *x,
                                              const fr_byte_taps *taps) {
    const size_t channels = taps->spans.length, step = DEPTHWISE_VECTORS * VF32_LANES;
    size_t channel = 0;
    for (; channel + step <= channels; channel += step)
        depthwise_vectors(sums, x, taps, channel, DEPTHWISE_VECTORS, VF32_LANES);
    for (; channel + VF32_LANES <= channels; channel += VF32_LANES)
        depthwise_vectors(sums, x, taps, channel, 1, VF32_LANES);
    if (channel < channels)
        depthwise_vectors(sums, x, taps, channel, 1, channels - channel);
}

/* ---- Results ---- */

/* One row of a block, with every array starting at the block's first column. */
typedef struct finishing_row {
    void *c;
    const int32_t *sums, *b_zero_points, *bias;
    const float *scales, *float_bias;
    vi32 row_sum;
    vf32 row_scale, zero_point, low, high;
} finishing_row;

FR_INLINE void finish_vector(const finishing_row *r, fr_sum_form form, size_t at, size_t left) {
    vi32 sum = vi32_load(r->sums + at);
    if (r->b_zero_points)
        sum = vi32_sub(sum, vi32_mul(r->row_sum, vi32_load_upto(r->b_zero_points + at, left)));
    if (r->bias)
        sum = vi32_add(sum, vi32_load_upto(r->bias + at, left));
    if (form == FR_SUMS_INT32) {
        vi32_store_upto((int32_t *)r->c + at, sum, left);
        return;
    }
    const vf32 scale = vf32_mul(vf32_load_upto(r->scales + at, left), r->row_scale);
    vf32 y = vf32_mul(vi32_to_f32(sum), scale);
    if (form == FR_SUMS_FLOAT32) {
        y = r->float_bias ? vf32_add(y, vf32_load_upto(r->float_bias + at, left)) : y;
        vf32_store_upto((float *)r->c + at, y, left);
        return;
    }
    y = vf32_quantize(y, r->zero_point, r->low, r->high);
    vi32_store_u8_upto((uint8_t *)r->c + at, vi32_nearest(y), left);
}

FR_INLINE void finish_block(char *c, size_t c_stride, const fr_sum_block block, const fr_finish f,
                            fr_sum_form form) {
    const size_t column = block.column, size = form == FR_SUMS_UINT8 ? 1 : sizeof(int32_t);
    const fr_bounds bounds = fr_byte_bounds(f.form == FR_SUMS_INT8);
    for (size_t i = 0, row = block.row; i < block.rows; i++, row++) {
        const finishing_row r = {
            .c = c + (row * c_stride + column) * size,
            .sums = block.sums + i * block.stride,
            .b_zero_points = f.b_zero_points ? f.b_zero_points + column : NULL,
            .bias = f.bias ? f.bias + row * f.bias_row_stride + column : NULL,
            .scales = form == FR_SUMS_INT32 ? NULL : f.scales + column,
            .float_bias =
                f.float_bias ? f.float_bias + row * f.float_bias_row_stride + column : NULL,
            .row_sum = vi32_splat(f.b_zero_points ? block.row_sums[i] : 0),
            .row_scale = vf32_splat(block.row_scales ? block.row_scales[row] : 1.0F),
            .zero_point = vf32_splat(f.zero_point),
            .low = vf32_splat(bounds.low),
            .high = vf32_splat(bounds.high)};
        size_t at = 0;
        for (; at + VF32_LANES <= block.columns; at += VF32_LANES)
            finish_vector(&r, form, at, VF32_LANES);
        if (at < block.columns)
            finish_vector(&r, form, at, block.columns - at);
    }
}

/* The usual way to bytes, two vectors of columns at a time with their parameters in registers. */
static void requantize_columns(uint8_t *c, size_t c_stride, const fr_sum_block block,
                               const fr_finish *finish) {
    const uint8_t flip = finish->form == FR_SUMS_INT8 ? FR_SIGN_FLIP : 0;
    const float centre = finish->zero_point + (float)flip;
    const vf32 low = vf32_splat(-centre), high = vf32_splat(UINT8_MAX - centre);
    const vi32 zero_point = vi32_splat((int32_t)centre);
    vi32 bias[2], bytes[2];
    vf32 scales[2];
    for (size_t v = 0, at = block.column; v < 2; v++, at += VF32_LANES) {
        bias[v] = finish->bias ? vi32_load(finish->bias + at) : vi32_splat(0);
        scales[v] = vf32_load(finish->scales + at);
    }
    for (size_t i = 0; i < block.rows; i++) {
        FR_UNROLL
        for (size_t v = 0; v < 2; v++) {
            const vi32 sum = vi32_load(block.sums + i * block.stride + v * VF32_LANES);
            const vf32 y = vf32_mul(vi32_to_f32(vi32_add(sum, bias[v])), scales[v]);
            bytes[v] = vi32_add(vi32_nearest(vf32_min(vf32_max(y, low), high)), zero_point);
        }
        vi32_store_u8_twice(c + (block.row + i) * c_stride + block.column, bytes[0], bytes[1],
                            flip);
    }
}

static void finish_bytes(void *c, size_t c_stride, fr_sum_block block, const fr_finish *finish) {
    const bool is_usual = !finish->b_zero_points && !finish->bias_row_stride && !block.row_scales;
    for (const size_t step = 2 * VF32_LANES; is_usual && block.columns >= step;) {
        requantize_columns(c, c_stride, block, finish);
        block.sums += step;
        block.column += step;
        block.columns -= step;
    }
    if (block.columns)
        finish_block(c, c_stride, block, *finish, FR_SUMS_UINT8);
}

static void FR_KERNEL(integer_gemm_finish)(void *c, size_t c_stride, const fr_sum_block *block,
                                           const fr_finish *finish) {
    if (finish->form == FR_SUMS_INT32)
        finish_block(c, c_stride, *block, *finish, FR_SUMS_INT32);
    else if (finish->form == FR_SUMS_FLOAT32)
        finish_block(c, c_stride, *block, *finish, FR_SUMS_FLOAT32);
    else
        finish_bytes(c, c_stride, *block, finish);
}

const fr_integer_gemm_kernels FR_KERNEL(fr_integer_gemm_kernels) = {
    .tile_rows = GEMM_TILE_ROWS,
    .tile_columns = TILE_COLUMNS,
    .pack = FR_KERNEL(integer_gemm_pack),
    .widen = FR_KERNEL(integer_gemm_widen),
    .sum = FR_KERNEL(integer_gemm_sum),
    .multiply = FR_KERNEL(integer_gemm_multiply),
    .depthwise = FR_KERNEL(integer_gemm_depthwise),
    .finish = FR_KERNEL(integer_gemm_finish),
};
