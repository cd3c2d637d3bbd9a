#include "kernels/resample.h"

#include <string.h>

#include "kernels/simd/simd.h"

/* Taps whose sources and weights stay in registers while a row is swept. */
#define TAP_GROUP 4

FR_INLINE vf32 add_tap(vf32 sum, vf32 source, vf32 weight) {
    const vf32 zero = vf32_splat(0.0F);
    return vf32_muladd(vf32_select(vf32_equal(weight, zero), zero, source), weight, sum);
}

typedef struct tap_group {
    size_t count;
    const float *sources[TAP_GROUP];
    float weights[TAP_GROUP];
} tap_group;

FR_INLINE void blend_lanes(float *y, const tap_group *group, size_t count, size_t i, size_t lanes,
                           bool accumulates) {
    vf32 sum = accumulates ? vf32_load_upto(y + i, lanes) : vf32_splat(0.0F);
    FR_UNROLL
    for (size_t t = 0; t < count; t++)
        sum = vf32_muladd(vf32_load_upto(group->sources[t] + i, lanes),
                          vf32_splat(group->weights[t]), sum);
    vf32_store_upto(y + i, sum, lanes);
}

FR_INLINE void blend_group(float *y, tap_group group, size_t count, size_t width,
                           bool accumulates) {
    size_t i = 0;
    for (; i + VF32_LANES <= width; i += VF32_LANES)
        blend_lanes(y, &group, count, i, VF32_LANES, accumulates);
    if (i < width)
        blend_lanes(y, &group, count, i, width - i, accumulates);
}

static void FR_KERNEL(resample_blend_f32)(void *y, const void *x, const fr_taps *taps, size_t index,
                                          size_t width) {
    const size_t end = taps->count * taps->tap_count;
    const float *weights = taps->weights;
    for (size_t entry = index; entry < end;) {
        const bool accumulates = entry != index;
        tap_group group = {.sources = {x, x, x, x}};
        for (; entry < end && group.count < TAP_GROUP; entry += taps->count) {
            group.sources[group.count] = (const float *)x + (size_t)taps->positions[entry] * width;
            group.weights[group.count] = weights[entry];
            group.count += weights[entry] != 0;
        }
        switch (group.count) {
        case 0: blend_group(y, group, 0, width, accumulates); break;
        case 1: blend_group(y, group, 1, width, accumulates); break;
        case 2: blend_group(y, group, 2, width, accumulates); break;
        case 3: blend_group(y, group, 3, width, accumulates); break;
        default: blend_group(y, group, TAP_GROUP, width, accumulates);
        }
    }
}

static void FR_KERNEL(resample_gather_f32)(void *y, const void *x, const fr_taps *taps) {
    const size_t count = taps->count, end = count * taps->tap_count;
    const int32_t *positions = taps->positions;
    const float *weights = taps->weights;
    size_t o = 0;
    for (; o + VF32_LANES <= count; o += VF32_LANES) {
        vf32 sum = vf32_splat(0.0F);
        for (size_t entry = o; entry < end; entry += count)
            sum = add_tap(sum, vf32_gather(x, positions + entry), vf32_load(weights + entry));
        vf32_store((float *)y + o, sum);
    }
    for (; o < count; o++) {
        vf32 sum = vf32_splat(0.0F);
        for (size_t entry = o; entry < end; entry += count)
            sum = add_tap(sum, vf32_splat(((const float *)x)[positions[entry]]),
                          vf32_splat(weights[entry]));
        float lanes[VF32_LANES];
        vf32_store(lanes, sum);
        ((float *)y)[o] = lanes[0];
    }
}

static void FR_KERNEL(resample_accumulate_f32)(void *y, const void *x, size_t count) {
    float *sums = y;
    for (size_t i = 0; i < count; i++)
        sums[i] += ((const float *)x)[i];
}

static void FR_KERNEL(resample_accumulate_f64)(void *y, const void *x, size_t count) {
    double *sums = y;
    for (size_t i = 0; i < count; i++)
        sums[i] += ((const double *)x)[i];
}

static void FR_KERNEL(resample_blend_f64)(void *y, const void *x, const fr_taps *taps, size_t index,
                                          size_t width) {
    double *restrict sums = y;
    memset(sums, 0, width * sizeof *sums);
    for (size_t entry = index; entry < taps->count * taps->tap_count; entry += taps->count) {
        const double *source = (const double *)x + (size_t)taps->positions[entry] * width;
        const double weight = ((const double *)taps->weights)[entry];
        if (weight == 0)
            continue;
        for (size_t i = 0; i < width; i++)
            sums[i] += weight * source[i];
    }
}

static void FR_KERNEL(resample_gather_f64)(void *y, const void *x, const fr_taps *taps) {
    const double *weights = taps->weights, *source = x;
    for (size_t o = 0; o < taps->count; o++) {
        double sum = 0;
        for (size_t entry = o; entry < taps->count * taps->tap_count; entry += taps->count)
            sum += weights[entry] == 0 ? 0 : weights[entry] * source[taps->positions[entry]];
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
    .f32 = {FR_KERNEL(resample_blend_f32), FR_KERNEL(resample_gather_f32),
            FR_KERNEL(resample_accumulate_f32)},
    .f64 = {FR_KERNEL(resample_blend_f64), FR_KERNEL(resample_gather_f64),
            FR_KERNEL(resample_accumulate_f64)},
    .pick = FR_KERNEL(resample_pick),
    .repeat_32 = FR_KERNEL(resample_repeat_32),
};
