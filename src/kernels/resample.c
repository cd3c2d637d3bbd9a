#include "kernels/resample.h"

#include <string.h>

#include "kernels/simd/simd.h"

/* Taps whose sources and weights stay in registers while a row is swept. */
#define TAP_GROUP 4

FR_INLINE void blend_group(float *y, const float *x, const fr_taps *taps, size_t entry,
                           size_t width, size_t group, bool accumulates) {
    const float *sources[TAP_GROUP];
    vf32 weights[TAP_GROUP];
    FR_UNROLL
    for (size_t t = 0; t < group; t++, entry += taps->count) {
        sources[t] = x + (size_t)taps->positions[entry] * width;
        weights[t] = vf32_splat(((const float *)taps->weights)[entry]);
    }
    for (size_t i = 0; i < width; i += VF32_LANES) {
        vf32 sum = accumulates ? vf32_load_upto(y + i, width - i) : vf32_splat(0.0F);
        FR_UNROLL
        for (size_t t = 0; t < group; t++)
            sum = vf32_muladd(vf32_load_upto(sources[t] + i, width - i), weights[t], sum);
        vf32_store_upto(y + i, sum, width - i);
    }
}

static void FR_KERNEL(resample_blend_f32)(void *y, const void *x, const fr_taps *taps, size_t index,
                                          size_t width) {
    if (taps->tap_count == 2) {
        blend_group(y, x, taps, index, width, 2, false);
        return;
    }
    size_t t = 0;
    for (; t + TAP_GROUP <= taps->tap_count; t += TAP_GROUP)
        blend_group(y, x, taps, t * taps->count + index, width, TAP_GROUP, t > 0);
    for (; t < taps->tap_count; t++)
        blend_group(y, x, taps, t * taps->count + index, width, 1, t > 0);
}

static void FR_KERNEL(resample_gather_f32)(void *y, const void *x, const fr_taps *taps) {
    const size_t count = taps->count, end = count * taps->tap_count;
    const int32_t *positions = taps->positions;
    const float *weights = taps->weights;
    size_t o = 0;
    for (; o + VF32_LANES <= count; o += VF32_LANES) {
        vf32 sum = vf32_splat(0.0F);
        for (size_t entry = o; entry < end; entry += count)
            sum = vf32_muladd(vf32_gather(x, positions + entry), vf32_load(weights + entry), sum);
        vf32_store((float *)y + o, sum);
    }
    for (; o < count; o++) {
        vf32 sum = vf32_splat(0.0F);
        for (size_t entry = o; entry < end; entry += count)
            sum = vf32_muladd(vf32_splat(((const float *)x)[positions[entry]]),
                              vf32_splat(weights[entry]), sum);
        float lanes[VF32_LANES];
        vf32_store(lanes, sum);
        ((float *)y)[o] = lanes[0];
    }
}

static void FR_KERNEL(resample_blend_f64)(void *y, const void *x, const fr_taps *taps, size_t index,
                                          size_t width) {
    double *restrict sums = y;
    memset(sums, 0, width * sizeof *sums);
    for (size_t entry = index; entry < taps->count * taps->tap_count; entry += taps->count) {
        const double *source = (const double *)x + (size_t)taps->positions[entry] * width;
        const double weight = ((const double *)taps->weights)[entry];
        for (size_t i = 0; i < width; i++)
            sums[i] += weight * source[i];
    }
}

static void FR_KERNEL(resample_gather_f64)(void *y, const void *x, const fr_taps *taps) {
    const double *weights = taps->weights, *source = x;
    for (size_t o = 0; o < taps->count; o++) {
        double sum = 0;
        for (size_t entry = o; entry < taps->count * taps->tap_count; entry += taps->count)
            sum += weights[entry] * source[taps->positions[entry]];
        ((double *)y)[o] = sum;
    }
}

FR_INLINE void pick_blocks(char *y, const char *x, const int32_t *positions, size_t count,
                           size_t block_bytes) {
    for (size_t i = 0; i < count; i++)
        memcpy(y + i * block_bytes, x + (size_t)positions[i] * block_bytes, block_bytes);
}

static void FR_KERNEL(resample_pick)(void *y, const void *x, const int32_t *positions, size_t count,
                                     size_t block_bytes) {
    switch (block_bytes) {
    case 1: pick_blocks(y, x, positions, count, 1); break;
    case 2: pick_blocks(y, x, positions, count, 2); break;
    case 3: pick_blocks(y, x, positions, count, 3); break;
    case 4: pick_blocks(y, x, positions, count, 4); break;
    case 8: pick_blocks(y, x, positions, count, 8); break;
    case 12: pick_blocks(y, x, positions, count, 12); break;
    default: pick_blocks(y, x, positions, count, block_bytes);
    }
}

FR_INLINE void repeat_elements(uint32_t *restrict y, const uint32_t *restrict x, size_t count,
                               size_t times) {
    for (size_t i = 0; i < count; i++)
        for (size_t copy = 0; copy < times; copy++)
            y[i * times + copy] = x[i];
}

static void FR_KERNEL(resample_repeat_32)(void *y, const void *x, size_t count, size_t times) {
    switch (times) {
    case 2: repeat_elements(y, x, count, 2); break;
    case 4: repeat_elements(y, x, count, 4); break;
    default: repeat_elements(y, x, count, times);
    }
}

const fr_resample_kernels FR_KERNEL(fr_resample_kernels) = {
    .f32 = {FR_KERNEL(resample_blend_f32), FR_KERNEL(resample_gather_f32)},
    .f64 = {FR_KERNEL(resample_blend_f64), FR_KERNEL(resample_gather_f64)},
    .pick = FR_KERNEL(resample_pick),
    .repeat_32 = FR_KERNEL(resample_repeat_32),
};
