#include "kernels/pooling.h"

#include <math.h>

#include "kernels/simd/simd.h"

#define WIDE_VECTORS 4

typedef struct window {
    const float *x;
    const size_t *pixels;
    size_t count, channels;
    bool averages;
    float divisor;
} window;

/* `lanes` is the width of each vector, short only in the last one of a pixel. */
FR_INLINE void pool_vectors(float *y, window w, size_t channel, size_t vectors, size_t lanes) {
    vf32 results[WIDE_VECTORS];
    for (size_t v = 0; v < vectors; v++)
        results[v] = vf32_splat(w.averages ? 0.0F : -INFINITY);
    for (size_t i = 0; i < w.count; i++) {
        const float *pixel = w.x + w.pixels[i] * w.channels + channel;
        FR_UNROLL
        for (size_t v = 0; v < vectors; v++) {
            const vf32 x = vf32_load_upto(pixel + v * VF32_LANES, lanes);
            results[v] = w.averages ? vf32_add(results[v], x) : vf32_max(x, results[v]);
        }
    }
    for (size_t v = 0; v < vectors; v++)
        vf32_store_upto(y + channel + v * VF32_LANES,
                        w.averages ? vf32_div(results[v], vf32_splat(w.divisor)) : results[v],
                        lanes);
}

FR_INLINE void pool_pixel(float *y, window w) {
    size_t channel = 0;
    for (; channel + WIDE_VECTORS * VF32_LANES <= w.channels; channel += WIDE_VECTORS * VF32_LANES)
        pool_vectors(y, w, channel, WIDE_VECTORS, VF32_LANES);
    for (; channel < w.channels; channel += VF32_LANES)
        pool_vectors(y, w, channel, 1, w.channels - channel);
}

static void FR_KERNEL(pool_largest_f32)(float *y, const float *x, const size_t *pixels,
                                        size_t count, size_t channels) {
    pool_pixel(y, (window){x, pixels, count, channels, false, 1});
}

static void FR_KERNEL(pool_average_f32)(float *y, const float *x, const size_t *pixels,
                                        size_t count, size_t channels, float divisor) {
    pool_pixel(y, (window){x, pixels, count, channels, true, divisor});
}

const fr_pooling_kernels FR_KERNEL(fr_pooling_kernels) = {FR_KERNEL(pool_largest_f32),
                                                          FR_KERNEL(pool_average_f32)};
