#include "kernels/depthwise.h"

#include "kernels/simd/simd.h"

#define PIXELS FR_DEPTHWISE_PIXELS
#define PANEL_COLUMNS (GEMM_TILE_VECTORS * VF32_LANES)

FR_INLINE const float *weights_of(const fr_depthwise_block *block, size_t channel) {
    return block->weights + channel / PANEL_COLUMNS * block->panel_stride + channel % PANEL_COLUMNS;
}

/* Loads each pixel of a line once, and adds it to every sum whose window covers it. */
FR_INLINE void add_line(vf32 *sums, const float *const *line, const float *weights, size_t channel,
                        size_t lanes, size_t width, size_t stride) {
    vf32 taps[FR_DEPTHWISE_MOST_WIDTH];
    FR_UNROLL
    for (size_t tap = 0; tap < width; tap++)
        taps[tap] = vf32_load(weights + tap * PANEL_COLUMNS);
    FR_UNROLL
    for (size_t i = 0; i < (PIXELS - 1) * stride + width; i++) {
        const vf32 x = vf32_load_upto(line[i] + channel, lanes);
        FR_UNROLL
        for (size_t tap = 0; tap < width; tap++)
            if (tap <= i && (i - tap) % stride == 0 && (i - tap) / stride < PIXELS)
                sums[(i - tap) / stride] = vf32_muladd(x, taps[tap], sums[(i - tap) / stride]);
    }
}

/* The channels that do not fill a vector, where partial vectors take much code. */
static void convolve_remainder(const fr_depthwise_block *block, size_t channel, size_t width,
                               size_t stride) {
    const size_t count = block->channels - channel,
                 length = fr_depthwise_line_length(width, stride);
    vf32 sums[PIXELS];
    for (size_t pixel = 0; pixel < PIXELS; pixel++)
        sums[pixel] = vf32_load_n(block->bias + channel, count);
    const float *weights = weights_of(block, channel);
    for (size_t line = 0; line < block->line_count; line++) {
        for (size_t tap = 0; tap < width; tap++, weights += PANEL_COLUMNS) {
            const float *const *pixels = block->pixels + line * length + tap;
            FR_UNROLL
            for (size_t pixel = 0; pixel < PIXELS; pixel++)
                sums[pixel] = vf32_muladd(vf32_load_n(pixels[pixel * stride] + channel, count),
                                          vf32_load(weights), sums[pixel]);
        }
    }
    const vf32 low = vf32_splat(block->bounds.low), high = vf32_splat(block->bounds.high);
    for (size_t pixel = 0; pixel < block->pixel_count; pixel++)
        vf32_store_n(block->y + pixel * block->channels + channel,
                     vf32_clamp(sums[pixel], low, high), count);
}

FR_INLINE void convolve_vector(const fr_depthwise_block *block, size_t channels, size_t pixel_count,
                               size_t channel, size_t lanes, size_t width, size_t stride) {
    const size_t length = fr_depthwise_line_length(width, stride);
    vf32 sums[PIXELS];
    FR_UNROLL
    for (size_t pixel = 0; pixel < PIXELS; pixel++)
        sums[pixel] = vf32_load_upto(block->bias + channel, lanes);
    const float *weights = weights_of(block, channel);
    for (size_t line = 0; line < block->line_count; line++, weights += width * PANEL_COLUMNS)
        add_line(sums, block->pixels + line * length, weights, channel, lanes, width, stride);

    const vf32 low = vf32_splat(block->bounds.low), high = vf32_splat(block->bounds.high);
    float *y = block->y + channel;
    FR_UNROLL
    for (size_t pixel = 0; pixel < PIXELS; pixel++)
        if (pixel < pixel_count)
            vf32_store_upto(y + pixel * channels, vf32_clamp(sums[pixel], low, high), lanes);
}

FR_INLINE void convolve(const fr_depthwise_block *block, size_t width, size_t stride) {
    const size_t channels = block->channels, pixel_count = block->pixel_count;
    const size_t rest = channels % VF32_LANES, end = channels - rest;
    for (size_t channel = 0; channel < end; channel += VF32_LANES)
        convolve_vector(block, channels, pixel_count, channel, VF32_LANES, width, stride);
    if (rest && HAS_MASK_REGISTERS)
        convolve_vector(block, channels, pixel_count, end, rest, width, stride);
    else if (rest)
        convolve_remainder(block, end, width, stride);
}

#define NAME(width, stride) FR_KERNEL(depthwise_f32_width##width##_stride##stride)
#define DEFINE(width, stride)                                                                      \
    static void NAME(width, stride)(const fr_depthwise_block *block) {                             \
        convolve(block, width, stride);                                                            \
    }

DEFINE(1, 1)
DEFINE(3, 1)
DEFINE(3, 2)
DEFINE(5, 1)
DEFINE(5, 2)
DEFINE(7, 1)

const fr_depthwise_kernels FR_KERNEL(fr_depthwise_kernels) = {{
    [0] = {NAME(1, 1)},
    [2] = {NAME(3, 1), NAME(3, 2)},
    [4] = {NAME(5, 1), NAME(5, 2)},
    [6] = {NAME(7, 1)},
}};
