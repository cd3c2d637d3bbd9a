#include "kernels/softmax.h"

#include <math.h>

#include "kernels/simd/math.h"

static float FR_KERNEL(softmax_largest_f32)(const float *x, size_t length) {
    const vf32 lowest = vf32_splat(-INFINITY);
    vf32 top[4] = {lowest, lowest, lowest, lowest};
    for (; length >= 4 * VF32_LANES; length -= 4 * VF32_LANES, x += 4 * VF32_LANES) {
        FR_UNROLL
        for (size_t i = 0; i < 4; i++)
            top[i] = vf32_max(vf32_load(x + i * VF32_LANES), top[i]);
    }
    for (; length >= VF32_LANES; length -= VF32_LANES, x += VF32_LANES)
        top[0] = vf32_max(vf32_load(x), top[0]);
    if (length)
        top[1] = vf32_max(vf32_select(vmask_first(length), vf32_load_n(x, length), lowest), top[1]);
    return vf32_max_lanes(vf32_max(vf32_max(top[0], top[1]), vf32_max(top[2], top[3])));
}

/* Stores the exponentials if `y` is not NULL. */
FR_INLINE float exp_sum(float *y, const float *x, size_t length, float top) {
    const vf32 zero = vf32_splat(0.0F), shift = vf32_splat(top);
    vf32 sum = zero;
    size_t i = 0;
    for (; i + VF32_LANES <= length; i += VF32_LANES) {
        const vf32 e = vf32_exp_nonpositive(vf32_sub(vf32_load(x + i), shift));
        if (y)
            vf32_store(y + i, e);
        sum = vf32_add(sum, e);
    }
    if (i < length) {
        const vf32 e = vf32_exp_nonpositive(vf32_sub(vf32_load_n(x + i, length - i), shift));
        if (y)
            vf32_store_n(y + i, e, length - i);
        sum = vf32_add(sum, vf32_select(vmask_first(length - i), e, zero));
    }
    return vf32_sum_lanes(sum);
}

static float FR_KERNEL(softmax_exp_sum_f32)(float *y, const float *x, size_t length, float top) {
    return exp_sum(y, x, length, top);
}

static void FR_KERNEL(softmax_row_f32)(float *y, const float *x, size_t length, bool is_log) {
    const float top = FR_KERNEL(softmax_largest_f32)(x, length);
    const float sum = FR_KERNEL(softmax_exp_sum_f32)(is_log ? NULL : y, x, length, top);
    const vf32 shift = vf32_splat(top), norm = vf32_splat(is_log ? logf(sum) : 1.0F / sum);
    for (size_t i = 0; i < length; i += VF32_LANES) {
        const vf32 result = is_log
                                ? vf32_sub(vf32_sub(vf32_load_upto(x + i, length - i), shift), norm)
                                : vf32_mul(vf32_load_upto(y + i, length - i), norm);
        vf32_store_upto(y + i, result, length - i);
    }
}

static vf32 log_of_lanes(vf32 x) {
    float lanes[VF32_LANES];
    vf32_store(lanes, x);
    for (size_t i = 0; i < VF32_LANES; i++)
        lanes[i] = logf(lanes[i]);
    return vf32_load(lanes);
}

static void FR_KERNEL(softmax_columns_f32)(float *y, const float *x, size_t length,
                                           size_t row_stride, size_t count, bool is_log) {
    for (size_t column = 0; column < count; column += VF32_LANES) {
        const size_t width = count - column, end = column + length * row_stride;
        vf32 top = vf32_splat(-INFINITY), sum = vf32_splat(0.0F);
        for (size_t i = column; i < end; i += row_stride)
            top = vf32_max(vf32_load_upto(x + i, width), top);
        for (size_t i = column; i < end; i += row_stride) {
            const vf32 shifted = vf32_sub(vf32_load_upto(x + i, width), top);
            const vf32 e = vf32_exp_nonpositive(shifted);
            vf32_store_upto(y + i, is_log ? shifted : e, width);
            sum = vf32_add(sum, e);
        }
        const vf32 norm = is_log ? log_of_lanes(sum) : vf32_div(vf32_splat(1.0F), sum);
        for (size_t i = column; i < end; i += row_stride) {
            const vf32 kept = vf32_load_upto(y + i, width);
            vf32_store_upto(y + i, is_log ? vf32_sub(kept, norm) : vf32_mul(kept, norm), width);
        }
    }
}

const fr_softmax_kernels FR_KERNEL(fr_softmax_kernels) = {
    .row = FR_KERNEL(softmax_row_f32),
    .columns = FR_KERNEL(softmax_columns_f32),
    .largest = FR_KERNEL(softmax_largest_f32),
    .exp_sum = FR_KERNEL(softmax_exp_sum_f32),
};
