#include "kernels/quantize.h"

#include "kernels/simd/simd.h"

FR_INLINE vf32 parameter(const float *values, bool varies, size_t at, size_t left) {
    return varies ? vf32_load_upto(values + at, left) : vf32_splat(*values);
}

FR_INLINE void to_bytes(uint8_t *y, const float *x, size_t at, size_t left, fr_scaling s,
                        fr_bounds bounds) {
    const vf32 quotient =
        vf32_div(vf32_load_upto(x + at, left), parameter(s.scales, s.varies, at, left));
    const vf32 q = vf32_quantize(quotient, parameter(s.zero_points, s.varies, at, left),
                                 vf32_splat(bounds.low), vf32_splat(bounds.high));
    vi32_store_u8_upto(y + at, vi32_nearest(q), left);
}

static void FR_KERNEL(quantize_to_bytes)(uint8_t *y, bool is_signed, const float *x, size_t count,
                                         fr_scaling scaling) {
    const fr_bounds bounds = fr_byte_bounds(is_signed);
    size_t i = 0;
    for (; i + VF32_LANES <= count; i += VF32_LANES)
        to_bytes(y, x, i, VF32_LANES, scaling, bounds);
    if (i < count)
        to_bytes(y, x, i, count - i, scaling, bounds);
}

FR_INLINE void restore(float *y, vf32 q, size_t at, size_t left, fr_scaling s) {
    const vf32 centred = vf32_sub(q, parameter(s.zero_points, s.varies, at, left));
    vf32_store_upto(y + at, vf32_mul(centred, parameter(s.scales, s.varies, at, left)), left);
}

FR_INLINE vf32 load_bytes(const uint8_t *x, vi32 flip, size_t left) {
    return vi32_to_f32(vi32_sub(vi32_xor(vi32_load_u8_upto(x, left), flip), flip));
}

static void FR_KERNEL(quantize_from_bytes)(float *y, const uint8_t *x, bool is_signed, size_t count,
                                           fr_scaling scaling) {
    const vi32 flip = vi32_splat(is_signed ? FR_SIGN_FLIP : 0);
    size_t i = 0;
    for (; i + VF32_LANES <= count; i += VF32_LANES)
        restore(y, load_bytes(x + i, flip, VF32_LANES), i, VF32_LANES, scaling);
    if (i < count)
        restore(y, load_bytes(x + i, flip, count - i), i, count - i, scaling);
}

static void FR_KERNEL(quantize_divide)(float *x, size_t count, fr_scaling s) {
    for (size_t i = 0; i < count; i += VF32_LANES) {
        const vf32 scale = parameter(s.scales, s.varies, i, count - i);
        vf32_store_upto(x + i, vf32_div(vf32_load_upto(x + i, count - i), scale), count - i);
    }
}

static void FR_KERNEL(quantize_saturate)(float *x, size_t count, fr_scaling s, fr_bounds bounds) {
    for (size_t i = 0; i < count; i += VF32_LANES) {
        const vf32 q = vf32_quantize(vf32_load_upto(x + i, count - i),
                                     parameter(s.zero_points, s.varies, i, count - i),
                                     vf32_splat(bounds.low), vf32_splat(bounds.high));
        vf32_store_upto(x + i, q, count - i);
    }
}

static void FR_KERNEL(quantize_restore)(float *x, size_t count, fr_scaling scaling) {
    for (size_t i = 0; i < count; i += VF32_LANES)
        restore(x, vf32_load_upto(x + i, count - i), i, count - i, scaling);
}

static void FR_KERNEL(quantize_extend_range)(fr_bounds *range, const float *x, size_t count) {
    const vf32 zero = vf32_splat(0.0F);
    vf32 low[2] = {vf32_splat(range->low), zero}, high[2] = {vf32_splat(range->high), zero};
    size_t i = 0;
    for (; i + 2 * VF32_LANES <= count; i += 2 * VF32_LANES) {
        FR_UNROLL
        for (size_t half = 0; half < 2; half++) {
            low[half] = vf32_min(vf32_load(x + i + half * VF32_LANES), low[half]);
            high[half] = vf32_max(vf32_load(x + i + half * VF32_LANES), high[half]);
        }
    }
    for (; i < count; i += VF32_LANES) {
        low[0] = vf32_min(vf32_load_upto(x + i, count - i), low[0]);
        high[0] = vf32_max(vf32_load_upto(x + i, count - i), high[0]);
    }
    range->low = -vf32_max_lanes(vf32_neg(vf32_min(low[0], low[1])));
    range->high = vf32_max_lanes(vf32_max(high[0], high[1]));
}

const fr_quantize_kernels FR_KERNEL(fr_quantize_kernels) = {
    .to_bytes = FR_KERNEL(quantize_to_bytes),
    .from_bytes = FR_KERNEL(quantize_from_bytes),
    .divide = FR_KERNEL(quantize_divide),
    .saturate = FR_KERNEL(quantize_saturate),
    .restore = FR_KERNEL(quantize_restore),
    .extend_range = FR_KERNEL(quantize_extend_range),
};
