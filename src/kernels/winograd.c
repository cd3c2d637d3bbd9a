#include "kernels/winograd.h"

#include "kernels/simd/simd.h"

/* c x + y */
FR_INLINE vf32 scaled_plus(float c, vf32 x, vf32 y) {
    return vf32_muladd(vf32_splat(c), x, y);
}

FR_INLINE vf32 load_bias(const fr_winograd_tile *tile, size_t channel, size_t lanes) {
    return tile->bias ? vf32_load_upto(tile->bias + channel, lanes) : vf32_splat(0);
}

/* Returns `trouble`, with NaN where the result was not finite. */
FR_INLINE vf32 store_result(const fr_winograd_tile *tile, size_t at, size_t lanes, vf32 y,
                            vf32 trouble) {
    trouble = vf32_muladd(y, vf32_splat(0), trouble);
    if (tile->residual)
        y = vf32_add(y, vf32_load_upto(tile->residual + at, lanes));
    y = vf32_clamp(y, vf32_splat(tile->bounds.low), vf32_splat(tile->bounds.high));
    vf32_store_upto(tile->y + at, y, lanes);
    return trouble;
}

/* ---- Squares ----
 *
 * The polynomials are evaluated at 0, +-A, +-B and infinity. With A = 1/B = sqrt(1/2), no
 * coefficient is far from 1, and rounding errors are several times smaller than with 1 and 2. */

#define A 0.70710678118654752F
#define B 1.41421356237309505F
#define PATCH FR_WINOGRAD_PATCH
#define TILE FR_WINOGRAD_TILE

FR_INLINE void transform_input_line(vf32 d[PATCH]) {
    const vf32 even_a = scaled_plus(-2, d[2], d[4]), odd_a = scaled_plus(-2, d[1], d[3]);
    const vf32 even_b = scaled_plus(-0.5F, d[2], d[4]), odd_b = scaled_plus(-0.5F, d[1], d[3]);
    d[0] = scaled_plus(-2.5F, d[2], vf32_add(d[0], d[4]));
    d[5] = scaled_plus(-2.5F, d[3], vf32_add(d[1], d[5]));
    d[1] = scaled_plus(A, odd_a, even_a);
    d[2] = scaled_plus(-A, odd_a, even_a);
    d[3] = scaled_plus(B, odd_b, even_b);
    d[4] = scaled_plus(-B, odd_b, even_b);
}

FR_INLINE void transform_input(float *points, size_t point_stride, const float *const *pixels,
                               size_t channel, size_t lanes) {
    vf32 half_done[PATCH][PATCH], line[PATCH];
    for (size_t column = 0; column < PATCH; column++) {
        FR_UNROLL
        for (size_t row = 0; row < PATCH; row++)
            line[row] = vf32_load_upto(pixels[row * PATCH + column] + channel, lanes);
        transform_input_line(line);
        FR_UNROLL
        for (size_t row = 0; row < PATCH; row++)
            half_done[row][column] = line[row];
    }
    for (size_t row = 0; row < PATCH; row++) {
        FR_UNROLL
        for (size_t column = 0; column < PATCH; column++)
            line[column] = half_done[row][column];
        transform_input_line(line);
        FR_UNROLL
        for (size_t column = 0; column < PATCH; column++, points += point_stride)
            vf32_store_upto(points + channel, line[column], lanes);
    }
}

static void FR_KERNEL(winograd_input_f32)(float *points, size_t point_stride,
                                          const float *const *pixels, size_t channels) {
    size_t channel = 0;
    for (; channel + VF32_LANES <= channels; channel += VF32_LANES)
        transform_input(points, point_stride, pixels, channel, VF32_LANES);
    if (channel < channels)
        transform_input(points, point_stride, pixels, channel, channels - channel);
}

/* The filter is evaluated as it is; the divisors of the interpolation, which are 1, -1.5 and 6 for
 * 0, A and B, are applied to the output. */
FR_INLINE void store_filter_line(float *points, size_t point_stride, const vf32 g[3]) {
    const vf32 even_a = scaled_plus(0.5F, g[2], g[0]), even_b = scaled_plus(2, g[2], g[0]);
    vf32_store(points, g[0]);
    vf32_store(points + point_stride, scaled_plus(A, g[1], even_a));
    vf32_store(points + 2 * point_stride, scaled_plus(-A, g[1], even_a));
    vf32_store(points + 3 * point_stride, scaled_plus(B, g[1], even_b));
    vf32_store(points + 4 * point_stride, scaled_plus(-B, g[1], even_b));
    vf32_store(points + 5 * point_stride, g[2]);
}

static void FR_KERNEL(winograd_filter_f32)(const fr_winograd_filter *filter, size_t row) {
    static const float positions[PATCH] = {0, A, -A, B, -B, 0},
                       squares[PATCH] = {0, 0.5F, 0.5F, 2, 2, 0};
    const float position = positions[row], square = squares[row];
    const size_t tap_stride = filter->tap_stride, point_stride = filter->point_stride;
    float *const points = filter->points;
    const bool is_end = position == 0;
    const float *first = filter->taps + (row == PATCH - 1 ? 6 * tap_stride : 0);
    for (size_t i = 0, count = filter->count; i < count; i += VF32_LANES) {
        vf32 g[3];
        FR_UNROLL
        for (size_t column = 0; column < 3; column++) {
            const float *tap = first + column * tap_stride + i;
            g[column] = vf32_load(tap);
            if (!is_end)
                g[column] =
                    scaled_plus(position, vf32_load(tap + 3 * tap_stride),
                                scaled_plus(square, vf32_load(tap + 6 * tap_stride), g[column]));
        }
        store_filter_line(points + i, point_stride, g);
    }
}

FR_INLINE void transform_output_line(vf32 m[PATCH]) {
    const float at_a = -1 / 1.5F, at_b = 1 / 6.0F;
    const vf32 sum_a = vf32_add(m[1], m[2]), difference_a = vf32_sub(m[1], m[2]);
    const vf32 sum_b = vf32_add(m[3], m[4]), difference_b = vf32_sub(m[3], m[4]);
    m[0] = scaled_plus(at_a, sum_a, scaled_plus(at_b, sum_b, m[0]));
    m[1] = scaled_plus(at_a * A, difference_a, vf32_mul(vf32_splat(at_b * B), difference_b));
    m[2] = scaled_plus(at_a / 2, sum_a, vf32_mul(vf32_splat(at_b * 2), sum_b));
    m[3] = scaled_plus(at_a * A / 2, difference_a, scaled_plus(at_b * B * 2, difference_b, m[5]));
}

/* Returns zeros, or NaN where a result was not finite. */
FR_INLINE vf32 transform_output(const fr_winograd_tile *tile, size_t channel, size_t lanes) {
    vf32 half_done[TILE][PATCH], line[PATCH];
    for (size_t column = 0; column < PATCH; column++) {
        FR_UNROLL
        for (size_t row = 0; row < PATCH; row++)
            line[row] = vf32_load_upto(
                tile->points + (row * PATCH + column) * tile->point_stride + channel, lanes);
        transform_output_line(line);
        FR_UNROLL
        for (size_t row = 0; row < TILE; row++)
            half_done[row][column] = line[row];
    }
    const vf32 bias = load_bias(tile, channel, lanes);
    vf32 trouble = vf32_splat(0);
    for (size_t row = 0; row < tile->height; row++) {
        FR_UNROLL
        for (size_t column = 0; column < PATCH; column++)
            line[column] = half_done[row][column];
        transform_output_line(line);
        FR_UNROLL
        for (size_t column = 0; column < TILE; column++) {
            if (column >= tile->width)
                break;
            const size_t at = row * tile->row_stride + column * tile->pixel_stride + channel;
            trouble = store_result(tile, at, lanes, vf32_add(line[column], bias), trouble);
        }
    }
    return trouble;
}

static bool FR_KERNEL(winograd_output_f32)(const fr_winograd_tile *given) {
    const fr_winograd_tile copy = *given, *tile = &copy; /* which the stores cannot alias */
    vf32 trouble = vf32_splat(0);
    size_t channel = 0;
    for (; channel + VF32_LANES <= tile->channels; channel += VF32_LANES)
        trouble = vf32_add(trouble, transform_output(tile, channel, VF32_LANES));
    if (channel < tile->channels)
        trouble = vf32_add(trouble, transform_output(tile, channel, tile->channels - channel));
    return vf32_sum_lanes(trouble) == 0;
}

/* ---- Lines ----
 *
 * The points are 0, three pairs of opposite sign, and infinity. Again the divisors of the
 * interpolation are applied to the output. */

#define LINE FR_WINOGRAD_LINE_POINTS
#define MOST_TAPS FR_WINOGRAD_MOST_LINE_TAPS
#define PAIRS 3

/* The other two pairs are the roots of x^4 + middle x^2 + last. */
static const struct {
    float point, middle, last, divisor;
} pairs[PAIRS] = {{1, -4.25F, 1, -4.5F}, {2, -1.25F, 0.25F, 90}, {0.5F, -5, 4, 1.40625F}};

FR_INLINE void transform_line_input(float *points, size_t point_stride, const float *const *pixels,
                                    size_t channel, size_t lanes) {
    vf32 d[LINE], at[LINE];
    FR_UNROLL
    for (size_t i = 0; i < LINE; i++)
        d[i] = vf32_load_upto(pixels[i] + channel, lanes);
    at[0] = scaled_plus(5.25F, vf32_sub(d[4], d[2]), vf32_sub(d[0], d[6]));
    at[7] = scaled_plus(5.25F, vf32_sub(d[3], d[5]), vf32_sub(d[7], d[1]));
    FR_UNROLL
    for (size_t i = 0; i < PAIRS; i++) {
        const float middle = pairs[i].middle, last = pairs[i].last;
        const vf32 even = scaled_plus(last, d[2], scaled_plus(middle, d[4], d[6]));
        const vf32 odd = scaled_plus(last, d[1], scaled_plus(middle, d[3], d[5]));
        at[2 * i + 1] = scaled_plus(pairs[i].point, odd, even);
        at[2 * i + 2] = scaled_plus(-pairs[i].point, odd, even);
    }
    FR_UNROLL
    for (size_t i = 0; i < LINE; i++)
        vf32_store_upto(points + i * point_stride + channel, at[i], lanes);
}

static void FR_KERNEL(winograd_line_input_f32)(float *points, size_t point_stride,
                                               const float *const *pixels, size_t channels) {
    size_t channel = 0;
    for (; channel + VF32_LANES <= channels; channel += VF32_LANES)
        transform_line_input(points, point_stride, pixels, channel, VF32_LANES);
    if (channel < channels)
        transform_line_input(points, point_stride, pixels, channel, channels - channel);
}

static void FR_KERNEL(winograd_line_filter_f32)(const fr_winograd_filter *filter, size_t taps,
                                                size_t given) {
    const fr_winograd_filter f = *filter;
    for (size_t at = 0; at < f.count; at += VF32_LANES) {
        vf32 g[MOST_TAPS];
        FR_UNROLL
        for (size_t tap = 0; tap < MOST_TAPS; tap++)
            g[tap] = tap < given ? vf32_load(f.taps + tap * f.tap_stride + at) : vf32_splat(0);
        float *points = f.points + at;
        vf32_store(points, g[0]);
        FR_UNROLL
        for (size_t i = 0; i < PAIRS; i++) {
            const float point = pairs[i].point, square = point * point;
            const vf32 even = scaled_plus(square, scaled_plus(square, g[4], g[2]), g[0]);
            const vf32 odd = scaled_plus(square, g[3], g[1]);
            vf32_store(points + (2 * i + 1) * f.point_stride, scaled_plus(point, odd, even));
            vf32_store(points + (2 * i + 2) * f.point_stride, scaled_plus(-point, odd, even));
        }
        vf32_store(points + 7 * f.point_stride, taps == 3 ? g[2] : taps == 4 ? g[3] : g[4]);
    }
}

FR_INLINE vf32 transform_line_output(const fr_winograd_tile *tile, size_t full_width,
                                     size_t channel, size_t lanes) {
    vf32 m[LINE], parts[PAIRS][2], trouble = vf32_splat(0);
    float factors[PAIRS];
    FR_UNROLL
    for (size_t i = 0; i < LINE; i++)
        m[i] = vf32_load_upto(tile->points + i * tile->point_stride + channel, lanes);
    FR_UNROLL
    for (size_t i = 0; i < PAIRS; i++) {
        parts[i][0] = vf32_add(m[2 * i + 1], m[2 * i + 2]);
        parts[i][1] = vf32_sub(m[2 * i + 1], m[2 * i + 2]);
        factors[i] = 1 / pairs[i].divisor;
    }
    const vf32 bias = load_bias(tile, channel, lanes);
    FR_UNROLL
    for (size_t pixel = 0; pixel < LINE - 2; pixel++) {
        if (pixel >= tile->width)
            break;
        vf32 y = pixel == 0 ? vf32_add(m[0], bias) : bias;
        if (pixel + 1 == full_width)
            y = vf32_add(y, m[7]);
        FR_UNROLL
        for (size_t i = 0; i < PAIRS; i++) {
            y = scaled_plus(factors[i], parts[i][pixel % 2], y);
            factors[i] *= pairs[i].point;
        }
        trouble = store_result(tile, pixel * tile->pixel_stride + channel, lanes, y, trouble);
    }
    return trouble;
}

static bool FR_KERNEL(winograd_line_output_f32)(const fr_winograd_tile *given, size_t full_width) {
    const fr_winograd_tile tile = *given;
    vf32 trouble = vf32_splat(0);
    size_t channel = 0;
    for (; channel + VF32_LANES <= tile.channels; channel += VF32_LANES)
        trouble = vf32_add(trouble, transform_line_output(&tile, full_width, channel, VF32_LANES));
    if (channel < tile.channels)
        trouble = vf32_add(
            trouble, transform_line_output(&tile, full_width, channel, tile.channels - channel));
    return vf32_sum_lanes(trouble) == 0;
}

const fr_winograd_kernels FR_KERNEL(fr_winograd_kernels) = {
    .square_input = FR_KERNEL(winograd_input_f32),
    .square_filter = FR_KERNEL(winograd_filter_f32),
    .square_output = FR_KERNEL(winograd_output_f32),
    .line_input = FR_KERNEL(winograd_line_input_f32),
    .line_filter = FR_KERNEL(winograd_line_filter_f32),
    .line_output = FR_KERNEL(winograd_line_output_f32),
};
