#include "kernels/normalize.h"

#include <math.h>

#include "kernels/simd/simd.h"

FR_INLINE float sum_of_four(const vf32 sums[4]) {
    return vf32_sum_lanes(vf32_add(vf32_add(sums[0], sums[1]), vf32_add(sums[2], sums[3])));
}

static fr_deviations FR_KERNEL(normalize_deviations_f32)(const float *x, size_t length,
                                                         float center) {
    const vf32 zero = vf32_splat(0.0F), shift = vf32_splat(center);
    vf32 sums[4] = {zero, zero, zero, zero}, squares[4] = {zero, zero, zero, zero};
    for (; length >= 4 * VF32_LANES; length -= 4 * VF32_LANES, x += 4 * VF32_LANES) {
        FR_UNROLL
        for (size_t i = 0; i < 4; i++) {
            const vf32 deviation = vf32_sub(vf32_load(x + i * VF32_LANES), shift);
            sums[i] = vf32_add(sums[i], deviation);
            squares[i] = vf32_muladd(deviation, deviation, squares[i]);
        }
    }
    for (size_t i = 0; i < length; i += VF32_LANES) {
        const size_t width = FR_MIN(length - i, VF32_LANES);
        const vf32 deviation =
            vf32_select(vmask_first(width), vf32_sub(vf32_load_n(x + i, width), shift), zero);
        sums[0] = vf32_add(sums[0], deviation);
        squares[0] = vf32_muladd(deviation, deviation, squares[0]);
    }
    return (fr_deviations){sum_of_four(sums), sum_of_four(squares)};
}

typedef struct vector_rescaling {
    vf32 center, factor, offset;
    const float *scale, *bias;
} vector_rescaling;

FR_INLINE void rescale_vector(float *y, const float *x, size_t i, size_t width,
                              const vector_rescaling *r) {
    vf32 value =
        vf32_muladd(vf32_sub(vf32_load_upto(x + i, width), r->center), r->factor, r->offset);
    if (r->scale && r->bias)
        value = vf32_muladd(value, vf32_load_upto(r->scale + i, width),
                            vf32_load_upto(r->bias + i, width));
    else if (r->scale)
        value = vf32_mul(value, vf32_load_upto(r->scale + i, width));
    vf32_store_upto(y + i, value, width);
}

static void FR_KERNEL(normalize_rescale_f32)(float *y, const float *x, size_t length,
                                             const fr_rescaling *rescaling, const float *scale,
                                             const float *bias) {
    /* What the center loses in rounding goes into the offset. */
    const float center = (float)rescaling->center;
    const double lost =
        center == rescaling->center ? 0 : (center - rescaling->center) * rescaling->factor;
    const vector_rescaling r = {vf32_splat(center), vf32_splat((float)rescaling->factor),
                                vf32_splat((float)(rescaling->offset + lost)), scale, bias};
    size_t i = 0;
    for (; i + VF32_LANES <= length; i += VF32_LANES)
        rescale_vector(y, x, i, VF32_LANES, &r);
    if (i < length)
        rescale_vector(y, x, i, length - i, &r);
}

static void FR_KERNEL(normalize_damp_f32)(float *y, const float *x, size_t length, float bias,
                                          float alpha, float beta) {
    if (beta != 0.75F) {
        for (size_t i = 0; i < length; i++)
            y[i] = x[i] / powf(bias + alpha * y[i], beta);
        return;
    }
    for (size_t i = 0; i < length; i += VF32_LANES) {
        const vf32 root = vf32_sqrt(
            vf32_muladd(vf32_load_upto(y + i, length - i), vf32_splat(alpha), vf32_splat(bias)));
        const vf32 power = vf32_mul(root, vf32_sqrt(root));
        vf32_store_upto(y + i, vf32_div(vf32_load_upto(x + i, length - i), power), length - i);
    }
}

const fr_normalize_kernels FR_KERNEL(fr_normalize_kernels) = {
    .deviations = FR_KERNEL(normalize_deviations_f32),
    .rescale = FR_KERNEL(normalize_rescale_f32),
    .damp = FR_KERNEL(normalize_damp_f32),
};
