#include "kernels/pooling.h"

#include <math.h>
#include <string.h>

#include "kernels/simd/simd.h"

#define MOST_VECTORS 4

/* `lanes` is the width of each vector, short only in the last one of a pixel. */
FR_INLINE void pool_vectors(const fr_pooling_run *run, bool averages, size_t channel,
                            size_t vectors, size_t lanes) {
    vf32 results[MOST_VECTORS];
    for (size_t v = 0; v < vectors; v++)
        results[v] = vf32_splat(averages ? 0.0F : -INFINITY);
    for (size_t i = 0; i < run->pixel_count; i++) {
        const float *pixel = (const float *)run->x + run->pixels[i] * run->channels + channel;
        FR_UNROLL
        for (size_t v = 0; v < vectors; v++) {
            const vf32 x = vf32_load_upto(pixel + v * VF32_LANES, lanes);
            results[v] = averages ? vf32_add(results[v], x) : vf32_max(x, results[v]);
        }
    }
    for (size_t v = 0; v < vectors; v++)
        vf32_store_upto((float *)run->y + channel + v * VF32_LANES,
                        averages ? vf32_div(results[v], vf32_splat(run->divisor)) : results[v],
                        lanes);
}

FR_INLINE void advance(fr_pooling_run *run, size_t element_bytes) {
    run->length--;
    run->y = (char *)run->y + run->channels * element_bytes;
    run->x = (const char *)run->x + run->step * run->channels * element_bytes;
}

FR_INLINE void pool(fr_pooling_run run, bool averages) {
    for (; run.length; advance(&run, sizeof(float))) {
        size_t channel = 0;
        for (; channel + MOST_VECTORS * VF32_LANES <= run.channels;
             channel += MOST_VECTORS * VF32_LANES)
            pool_vectors(&run, averages, channel, MOST_VECTORS, VF32_LANES);
        if (channel + 2 * VF32_LANES <= run.channels) {
            pool_vectors(&run, averages, channel, 2, VF32_LANES);
            channel += 2 * VF32_LANES;
        }
        for (; channel < run.channels; channel += VF32_LANES)
            pool_vectors(&run, averages, channel, 1, run.channels - channel);
    }
}

static void FR_KERNEL(pool_largest_f32)(const fr_pooling_run *run) {
    pool(*run, false);
}

static void FR_KERNEL(pool_average_f32)(const fr_pooling_run *run) {
    pool(*run, true);
}

FR_INLINE void raise_bytes(uint8_t *restrict y, const uint8_t *restrict x, size_t count,
                           bool is_signed) {
    for (size_t i = 0; i < count; i++)
        y[i] = is_signed ? (uint8_t)FR_MAX((int8_t)y[i], (int8_t)x[i]) : FR_MAX(y[i], x[i]);
}

FR_INLINE void largest_bytes(fr_pooling_run run, bool is_signed) {
    for (; run.length; advance(&run, 1)) {
        memset(run.y, is_signed ? INT8_MIN : 0, run.channels);
        for (size_t i = 0; i < run.pixel_count; i++)
            raise_bytes(run.y, (const uint8_t *)run.x + run.pixels[i] * run.channels, run.channels,
                        is_signed);
    }
}

static void FR_KERNEL(pool_largest_8_bits)(const fr_pooling_run *run, bool is_signed) {
    if (is_signed)
        largest_bytes(*run, true);
    else
        largest_bytes(*run, false);
}

FR_INLINE void largest_along(float *y, const float *x, size_t count, size_t step, size_t taps,
                             size_t tap_step) {
    int32_t places[VF32_LANES];
    for (size_t lane = 0; lane < VF32_LANES; lane++)
        places[lane] = (int32_t)(FR_MIN(lane, count - 1) * step);
    for (size_t next = 0; next < count; next += VF32_LANES) {
        /* A last vector overlaps the one before it, in place of being short. */
        const size_t i = FR_MIN(next, count - FR_MIN(count, VF32_LANES));
        vf32 largest = vf32_splat(-INFINITY);
        for (size_t tap = 0; tap < taps; tap++) {
            const float *source = x + i * step + tap * tap_step;
            largest = vf32_max(
                step == 1 ? vf32_load_upto(source, count) : vf32_gather(source, places), largest);
        }
        vf32_store_upto(y + i, largest, count);
    }
}

/* The usual windows get loops of their own, with nothing left to count inside. */
static void FR_KERNEL(pool_largest_along_f32)(float *y, const float *x, size_t count, size_t step,
                                              size_t taps, size_t tap_step) {
    const bool is_long = count >= VF32_LANES;
    if (is_long && step == 1 && taps == 2)
        largest_along(y, x, count, 1, 2, tap_step);
    else if (is_long && step == 1 && taps == 3)
        largest_along(y, x, count, 1, 3, tap_step);
    else if (is_long && step == 2 && taps == 2 && tap_step == 1)
        largest_along(y, x, count, 2, 2, 1);
    else if (is_long && step == 2 && taps == 3 && tap_step == 1)
        largest_along(y, x, count, 2, 3, 1);
    else
        largest_along(y, x, count, step, taps, tap_step);
}

const fr_pooling_kernels FR_KERNEL(fr_pooling_kernels) = {
    FR_KERNEL(pool_largest_f32), FR_KERNEL(pool_average_f32), FR_KERNEL(pool_largest_8_bits),
    FR_KERNEL(pool_largest_along_f32)};
