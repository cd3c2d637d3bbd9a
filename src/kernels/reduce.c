#include "kernels/reduce.h"

#include <math.h>

#include "kernels/simd/math.h"

FR_INLINE vf32 identity(fr_fold fold) {
    return vf32_splat(fold == FR_FOLD_MAX       ? -INFINITY
                      : fold == FR_FOLD_MIN     ? INFINITY
                      : fold == FR_FOLD_PRODUCT ? 1.0F
                                                : 0.0F);
}

FR_INLINE vf32 term(fr_fold fold, vf32 x) {
    return fold == FR_FOLD_SUM_ABS ? vf32_abs(x) : fold == FR_FOLD_SUM_SQUARE ? vf32_mul(x, x) : x;
}

FR_INLINE vf32 join(fr_fold fold, vf32 a, vf32 b) {
    switch (fold) {
    case FR_FOLD_PRODUCT: return vf32_mul(a, b);
    case FR_FOLD_MAX: return vf32_select(vf32_is_nan(b), b, vf32_max(b, a));
    case FR_FOLD_MIN: return vf32_select(vf32_is_nan(b), b, vf32_min(b, a));
    default: return vf32_add(a, b);
    }
}

FR_INLINE float join_lanes(fr_fold fold, vf32 x) {
    if (fold == FR_FOLD_MAX || fold == FR_FOLD_MIN) {
        const float nan_or_zero = vf32_sum_lanes(vf32_select(vf32_is_nan(x), x, vf32_splat(0.0F)));
        const float best = fold == FR_FOLD_MAX ? vf32_max_lanes(x) : -vf32_max_lanes(vf32_neg(x));
        return best - nan_or_zero;
    }
    if (fold != FR_FOLD_PRODUCT)
        return vf32_sum_lanes(x);
    float lanes[VF32_LANES], product = 1.0F;
    vf32_store(lanes, x);
    for (size_t i = 0; i < VF32_LANES; i++)
        product *= lanes[i];
    return product;
}

/* Four vectors, `stride` apart, joined as a tree: the chain through the total is a quarter as long,
 * which serves both speed and accuracy. */
FR_INLINE vf32 join_four(fr_fold fold, const float *x, size_t stride) {
    vf32 terms[4];
    FR_UNROLL
    for (size_t i = 0; i < 4; i++)
        terms[i] = term(fold, vf32_load(x + i * stride));
    return join(fold, join(fold, terms[0], terms[1]), join(fold, terms[2], terms[3]));
}

FR_INLINE vf32 join_eight(fr_fold fold, const float *x, size_t stride) {
    return join(fold, join_four(fold, x, stride), join_four(fold, x + 4 * stride, stride));
}

FR_INLINE void fold_rows(fr_fold fold, float *y, const float *x, size_t length, size_t count) {
    for (size_t row = 0; row < count; row++, x += length) {
        vf32 total = identity(fold);
        size_t i = 0;
        for (; i + 8 * VF32_LANES <= length; i += 8 * VF32_LANES)
            total = join(fold, total, join_eight(fold, x + i, VF32_LANES));
        for (; i + VF32_LANES <= length; i += VF32_LANES)
            total = join(fold, total, term(fold, vf32_load(x + i)));
        if (i < length) {
            const vf32 rest = term(fold, vf32_load_n(x + i, length - i));
            total = join(fold, total, vf32_select(vmask_first(length - i), rest, identity(fold)));
        }
        y[row] = join_lanes(fold, total);
    }
}

/* Whole vectors of columns stream through the rows, eight at a time, with their totals in `y`. The
 * last few columns keep theirs in a register. */
FR_INLINE void fold_columns(fr_fold fold, float *y, const float *x, size_t length, size_t stride,
                            size_t count) {
    const size_t whole = count / VF32_LANES * VF32_LANES;
    for (size_t i = 0; i < whole; i += VF32_LANES)
        vf32_store(y + i, term(fold, vf32_load(x + i)));
    size_t row = 1;
    for (; row + 8 <= length; row += 8)
        for (size_t i = 0; i < whole; i += VF32_LANES)
            vf32_store(y + i, join(fold, vf32_load(y + i),
                                   join_eight(fold, x + row * stride + i, stride)));
    for (; row < length; row++)
        for (size_t i = 0; i < whole; i += VF32_LANES)
            vf32_store(y + i,
                       join(fold, vf32_load(y + i), term(fold, vf32_load(x + row * stride + i))));
    if (whole == count)
        return;
    vf32 total = identity(fold);
    for (row = 0; row < length; row++)
        total = join(fold, total, term(fold, vf32_load_n(x + row * stride + whole, count - whole)));
    vf32_store_n(y + whole, total, count - whole);
}

/* These two start with the largest elements in `y`. One that is not finite is the answer already.
 */
static void log_sum_exp_rows(float *y, const float *x, size_t length, size_t count) {
    for (size_t row = 0; row < count; row++, x += length) {
        if (!isfinite(y[row]))
            continue;
        vf32 sum = vf32_splat(0.0F);
        for (size_t i = 0; i < length; i += VF32_LANES) {
            const vf32 shifted = vf32_sub(vf32_load_upto(x + i, length - i), vf32_splat(y[row]));
            const vmask inside = vmask_first(FR_MIN(length - i, VF32_LANES));
            sum = vf32_select(inside, vf32_add(sum, vf32_exp_nonpositive(shifted)), sum);
        }
        y[row] += logf(vf32_sum_lanes(sum));
    }
}

static void log_sum_exp_columns(float *y, const float *x, size_t length, size_t stride,
                                size_t count) {
    for (size_t column = 0; column < count; column += VF32_LANES) {
        const size_t width = FR_MIN(count - column, VF32_LANES);
        const vf32 top = vf32_load_upto(y + column, width);
        vf32 sum = vf32_splat(0.0F);
        for (size_t row = 0; row < length; row++) {
            const vf32 shifted = vf32_sub(vf32_load_upto(x + row * stride + column, width), top);
            sum = vf32_add(sum, vf32_exp_nonpositive(shifted));
        }
        float sums[VF32_LANES];
        vf32_store(sums, sum);
        for (size_t i = 0; i < width; i++)
            if (isfinite(y[column + i]))
                y[column + i] += logf(sums[i]);
    }
}

static void FR_KERNEL(reduce_rows_f32)(fr_fold fold, float *y, const float *x, size_t length,
                                       size_t count) {
    switch (fold) {
    case FR_FOLD_SUM: fold_rows(FR_FOLD_SUM, y, x, length, count); break;
    case FR_FOLD_SUM_ABS: fold_rows(FR_FOLD_SUM_ABS, y, x, length, count); break;
    case FR_FOLD_SUM_SQUARE: fold_rows(FR_FOLD_SUM_SQUARE, y, x, length, count); break;
    case FR_FOLD_PRODUCT: fold_rows(FR_FOLD_PRODUCT, y, x, length, count); break;
    case FR_FOLD_MIN: fold_rows(FR_FOLD_MIN, y, x, length, count); break;
    case FR_FOLD_MAX:
    case FR_FOLD_LOG_SUM_EXP: fold_rows(FR_FOLD_MAX, y, x, length, count); break;
    }
    if (fold == FR_FOLD_LOG_SUM_EXP)
        log_sum_exp_rows(y, x, length, count);
}

static void FR_KERNEL(reduce_columns_f32)(fr_fold fold, float *y, const float *x, size_t length,
                                          size_t row_stride, size_t count) {
    switch (fold) {
    case FR_FOLD_SUM: fold_columns(FR_FOLD_SUM, y, x, length, row_stride, count); break;
    case FR_FOLD_SUM_ABS: fold_columns(FR_FOLD_SUM_ABS, y, x, length, row_stride, count); break;
    case FR_FOLD_SUM_SQUARE:
        fold_columns(FR_FOLD_SUM_SQUARE, y, x, length, row_stride, count);
        break;
    case FR_FOLD_PRODUCT: fold_columns(FR_FOLD_PRODUCT, y, x, length, row_stride, count); break;
    case FR_FOLD_MIN: fold_columns(FR_FOLD_MIN, y, x, length, row_stride, count); break;
    case FR_FOLD_MAX:
    case FR_FOLD_LOG_SUM_EXP: fold_columns(FR_FOLD_MAX, y, x, length, row_stride, count); break;
    }
    if (fold == FR_FOLD_LOG_SUM_EXP)
        log_sum_exp_columns(y, x, length, row_stride, count);
}

static void FR_KERNEL(reduce_divide_f32)(float *y, size_t count, float divisor) {
    for (size_t i = 0; i < count; i += VF32_LANES)
        vf32_store_upto(y + i, vf32_div(vf32_load_upto(y + i, count - i), vf32_splat(divisor)),
                        count - i);
}

static void FR_KERNEL(reduce_dots_f32)(float *y, const float *a, const float *b, size_t length,
                                       size_t count) {
    for (size_t row = 0; row < count; row++, a += length) {
        const vf32 zero = vf32_splat(0.0F);
        vf32 sums[4] = {zero, zero, zero, zero};
        size_t i = 0;
        for (; i + 4 * VF32_LANES <= length; i += 4 * VF32_LANES) {
            FR_UNROLL
            for (size_t j = 0; j < 4; j++)
                sums[j] = vf32_muladd(vf32_load(a + i + j * VF32_LANES),
                                      vf32_load(b + i + j * VF32_LANES), sums[j]);
        }
        for (; i < length; i += VF32_LANES)
            sums[0] = vf32_muladd(vf32_load_upto(a + i, length - i),
                                  vf32_load_upto(b + i, length - i), sums[0]);
        y[row] = vf32_sum_lanes(vf32_add(vf32_add(sums[0], sums[1]), vf32_add(sums[2], sums[3])));
    }
}

static size_t FR_KERNEL(reduce_find_f32)(const float *x, size_t length, float bound,
                                         bool downwards) {
    const float sign = downwards ? -1.0F : 1.0F, limit = sign * bound;
    size_t i = 0;
    while (i + VF32_LANES <= length &&
           vmask_all(vf32_less(vf32_mul(vf32_load(x + i), vf32_splat(sign)), vf32_splat(limit))))
        i += VF32_LANES;
    while (i < length && x[i] * sign < limit)
        i++;
    return i;
}

static void FR_KERNEL(reduce_mark_f32)(int64_t *positions, const float *x, const float *best,
                                       size_t count, int64_t position) {
    for (size_t i = 0; i < count; i++) {
        const int64_t mask = -(int64_t)((x[i] == best[i]) | (isnan(x[i]) != 0));
        positions[i] = (position & mask) | (positions[i] & ~mask);
    }
}

const fr_reduce_kernels FR_KERNEL(fr_reduce_kernels) = {
    .row_piece = 64 * (8 * VF32_LANES), /* 64 additions to the total */
    .rows = FR_KERNEL(reduce_rows_f32),
    .columns = FR_KERNEL(reduce_columns_f32),
    .divide = FR_KERNEL(reduce_divide_f32),
    .dots = FR_KERNEL(reduce_dots_f32),
    .find = FR_KERNEL(reduce_find_f32),
    .mark = FR_KERNEL(reduce_mark_f32),
};
