#include "kernels/attention.h"

#include <math.h>

#include "kernels/simd/math.h"

/* Rows of B that stay in L1 while each row of A passes over them. */
#define DEPTH_BLOCK 32

/* Enough independent sums to hide the latency of a multiply-add. */
#define WIDE_VECTORS 8

/* Exponentials in flight: each takes three registers. */
#define EXP_VECTORS 4

/* A decoder's cache comes from main memory, and is read in bursts between which the processor would
 * stop fetching it. */
FR_INLINE size_t lead_bytes(size_t row_stride) {
    return DEPTH_BLOCK * row_stride * sizeof(float);
}

/* The dot products of `a` with a vector's worth of rows, one in each lane. */
FR_INLINE vf32 dot_rows(const float *a, const float *const *b, size_t depth, size_t lead) {
    vf32 sums[VF32_LANES];
    FR_UNROLL
    for (size_t i = 0; i < VF32_LANES; i++)
        sums[i] = vf32_splat(0.0F);
    size_t k = 0;
    for (; k + VF32_LANES <= depth; k += VF32_LANES) {
        FR_UNROLL
        for (size_t i = 0; i < VF32_LANES; i++) {
            prefetch_past(b[i] + k, lead);
            sums[i] = vf32_muladd(vf32_load(a + k), vf32_load(b[i] + k), sums[i]);
        }
    }
    if (k < depth) {
        const vf32 rest = vf32_load_n(a + k, depth - k);
        FR_UNROLL
        for (size_t i = 0; i < VF32_LANES; i++)
            sums[i] = vf32_muladd(rest, vf32_load_n(b[i] + k, depth - k), sums[i]);
    }
    vf32_transpose(sums);
    FR_UNROLL
    for (size_t i = 1; i < VF32_LANES; i++)
        sums[0] = vf32_add(sums[0], sums[i]);
    return sums[0];
}

static void FR_KERNEL(attention_dots_f32)(const fr_thin_product *product) {
    const fr_thin_product p = *product;
    for (size_t column = 0; column < p.columns; column += VF32_LANES) {
        const float *b[VF32_LANES];
        FR_UNROLL
        for (size_t i = 0; i < VF32_LANES; i++)
            b[i] = p.b + FR_MIN(column + i, p.columns - 1) * p.b_stride;
        for (size_t row = 0; row < p.rows; row++)
            vf32_store_upto(p.c + row * p.c_stride + column,
                            dot_rows(p.a + row * p.a_stride, b, p.depth, lead_bytes(p.b_stride)),
                            p.columns - column);
    }
}

/* `vectors` is a constant; each has `lanes` columns. */
FR_INLINE void accumulate_tile(float *c, const float *a, const float *b, size_t b_stride,
                               size_t depth, size_t vectors, size_t lanes) {
    vf32 sums[WIDE_VECTORS];
    FR_UNROLL
    for (size_t v = 0; v < vectors; v++)
        sums[v] = vf32_load_upto(c + v * VF32_LANES, lanes);
    for (size_t k = 0; k < depth; k++) {
        FR_UNROLL
        for (size_t v = 0; v < vectors; v++) {
            const float *source = b + k * b_stride + v * VF32_LANES;
            if (v * VF32_LANES * sizeof *b % FR_ALIGNMENT == 0)
                prefetch_past(source, lead_bytes(b_stride));
            sums[v] = vf32_muladd(vf32_splat(a[k]), vf32_load_upto(source, lanes), sums[v]);
        }
    }
    FR_UNROLL
    for (size_t v = 0; v < vectors; v++)
        vf32_store_upto(c + v * VF32_LANES, sums[v], lanes);
}

static void FR_KERNEL(attention_accumulate_f32)(const fr_thin_product *product) {
    const fr_thin_product p = *product;
    const size_t wide = WIDE_VECTORS * VF32_LANES;
    for (size_t k = 0; k < p.depth; k += DEPTH_BLOCK) {
        const size_t depth = FR_MIN(DEPTH_BLOCK, p.depth - k);
        for (size_t row = 0; row < p.rows; row++) {
            const float *a = p.a + row * p.a_stride + k, *b = p.b + k * p.b_stride;
            float *c = p.c + row * p.c_stride;
            size_t i = 0;
            for (; i + wide <= p.columns; i += wide)
                accumulate_tile(c + i, a, b + i, p.b_stride, depth, WIDE_VECTORS, VF32_LANES);
            for (; i + wide / 2 <= p.columns; i += wide / 2)
                accumulate_tile(c + i, a, b + i, p.b_stride, depth, WIDE_VECTORS / 2, VF32_LANES);
            for (; i + wide / 4 <= p.columns; i += wide / 4)
                accumulate_tile(c + i, a, b + i, p.b_stride, depth, WIDE_VECTORS / 4, VF32_LANES);
            for (; i < p.columns; i += VF32_LANES)
                accumulate_tile(c + i, a, b + i, p.b_stride, depth, 1, p.columns - i);
        }
    }
}

/* exp(x) for x <= 0, as 2^n 2^f, to within 3e-7 where the result matters; 0 below about 1e-38.
 * One exponential is a chain too long for the CPU to overlap with enough others, so each step here
 * covers all the vectors. */
FR_INLINE void exponentiate(vf32 *x, size_t vectors) {
    static const float p[] = POWER_OF_TWO_TERMS;
    vf32 shifted[EXP_VECTORS], fraction[EXP_VECTORS];
    FR_UNROLL
    for (size_t v = 0; v < vectors; v++) {
        const vf32 bounded = vf32_max(vf32_splat(-88.0F), x[v]);
        shifted[v] = shifted_log2(bounded);
        fraction[v] = vf32_muladd(bounded, vf32_splat(1.442695041F),
                                  vf32_sub(vf32_splat(EXPONENT_MAGIC), shifted[v]));
        x[v] = vf32_splat(p[FR_COUNT_OF(p) - 1]);
    }
    FR_UNROLL
    for (size_t i = 0; i < (FR_COUNT_OF(p) - 1) * vectors; i++)
        x[i % vectors] = vf32_muladd(x[i % vectors], fraction[i % vectors],
                                     vf32_splat(p[FR_COUNT_OF(p) - 2 - i / vectors]));
    FR_UNROLL
    for (size_t v = 0; v < vectors; v++)
        x[v] = vf32_mul(x[v], vf32_shift_into_exponent(shifted[v]));
}

/* Lanes past the end hold minus infinity. */
FR_INLINE vf32 load_scores(const float *scores, size_t count) {
    return count >= VF32_LANES
               ? vf32_load(scores)
               : vf32_select(vmask_first(count), vf32_load_n(scores, count), vf32_splat(-INFINITY));
}

/* Ignores NaN. */
FR_INLINE float raised_top(const float *scores, size_t count, float top) {
    vf32 even = vf32_splat(top), odd = even;
    size_t i = 0;
    for (; i + 2 * VF32_LANES <= count; i += 2 * VF32_LANES) {
        even = vf32_max(vf32_load(scores + i), even);
        odd = vf32_max(vf32_load(scores + i + VF32_LANES), odd);
    }
    for (; i < count; i += VF32_LANES)
        even = vf32_max(load_scores(scores + i, count - i), even);
    return vf32_max_lanes(vf32_max(even, odd));
}

FR_INLINE float weigh_row(float *scores, size_t count, float top) {
    const vf32 shift = vf32_splat(top == -INFINITY ? 0 : top);
    vf32 x[EXP_VECTORS], sum = vf32_splat(0.0F);
    size_t i = 0;
    for (; i + EXP_VECTORS * VF32_LANES <= count; i += EXP_VECTORS * VF32_LANES) {
        FR_UNROLL
        for (size_t v = 0; v < EXP_VECTORS; v++)
            x[v] = vf32_sub(vf32_load(scores + i + v * VF32_LANES), shift);
        exponentiate(x, EXP_VECTORS);
        FR_UNROLL
        for (size_t v = 0; v < EXP_VECTORS; v++) {
            vf32_store(scores + i + v * VF32_LANES, x[v]);
            sum = vf32_add(sum, x[v]);
        }
    }
    for (; i < count; i += VF32_LANES) {
        x[0] = vf32_sub(load_scores(scores + i, count - i), shift);
        exponentiate(x, 1);
        vf32_store_upto(scores + i, x[0], count - i);
        sum = vf32_add(sum, x[0]);
    }
    return vf32_sum_lanes(sum);
}

static void FR_KERNEL(attention_weigh_f32)(float *scores, size_t stride, size_t rows, size_t count,
                                           float *tops, float *sums) {
    for (size_t row = 0; row < rows; row++)
        tops[row] = raised_top(scores + row * stride, count, tops[row]);
    for (size_t row = 0; row < rows; row++)
        sums[row] = weigh_row(scores + row * stride, count, tops[row]);
}

static void FR_KERNEL(attention_scale_f32)(float *y, const float *x, size_t count, float factor) {
    size_t i = 0;
    for (; i + VF32_LANES <= count; i += VF32_LANES)
        vf32_store(y + i, vf32_mul(vf32_load(x + i), vf32_splat(factor)));
    if (i < count)
        vf32_store_n(y + i, vf32_mul(vf32_load_n(x + i, count - i), vf32_splat(factor)), count - i);
}

static void FR_KERNEL(attention_soft_cap_f32)(float *x, size_t count, float cap) {
    const vf32 limit = vf32_splat(cap);
    for (size_t i = 0; i < count; i += VF32_LANES) {
        const vf32 unit = vf32_tanh(vf32_div(vf32_load_upto(x + i, count - i), limit));
        vf32_store_upto(x + i, vf32_mul(unit, limit), count - i);
    }
}

static void FR_KERNEL(attention_add_f32)(float *x, const float *bias, size_t step, size_t count) {
    size_t i = 0;
    for (; step && i + VF32_LANES <= count; i += VF32_LANES)
        vf32_store(x + i, vf32_add(vf32_load(x + i), vf32_load(bias + i)));
    for (; i < count; i += VF32_LANES) {
        const vf32 term = step ? vf32_load_n(bias + i, count - i) : vf32_splat(*bias);
        vf32_store_upto(x + i, vf32_add(vf32_load_upto(x + i, count - i), term), count - i);
    }
}

static void FR_KERNEL(attention_fill_f32)(float *restrict x, const uint8_t *restrict flags,
                                          size_t step, size_t count, bool when, float fill) {
    if (step) {
        for (size_t i = 0; i < count; i++)
            x[i] = (flags[i] != 0) == when ? fill : x[i];
    } else if ((*flags != 0) == when) {
        for (size_t i = 0; i < count; i++)
            x[i] = fill;
    }
}

/* Pair i is at i * step and `gap` after it. */
FR_INLINE void rotate_pairs(float *restrict y, const float *restrict x, const float *cosines,
                            const float *sines, size_t count, size_t step, size_t gap) {
    for (size_t i = 0; i < count; i++) {
        const float real = x[i * step], imaginary = x[i * step + gap];
        y[i * step] = real * cosines[i] - imaginary * sines[i];
        y[i * step + gap] = real * sines[i] + imaginary * cosines[i];
    }
}

static void FR_KERNEL(attention_rotate_f32)(float *y, const float *x, const float *cosines,
                                            const float *sines, size_t count, bool interleaved) {
    if (interleaved)
        rotate_pairs(y, x, cosines, sines, count, 2, 1);
    else
        rotate_pairs(y, x, cosines, sines, count, 1, count);
}

static void FR_KERNEL(attention_rotate_halves_f32)(float *restrict y, const float *x,
                                                   const float *cosines, const float *sines,
                                                   size_t count) {
    for (size_t i = 0, j = count; i < count; i++, j++) {
        y[i] = x[i] * cosines[i] - x[j] * sines[i];
        y[j] = x[j] * cosines[j] + x[i] * sines[j];
    }
}

static void FR_KERNEL(attention_update_state_f32)(float *state, size_t rows, size_t columns,
                                                  const float *decays, const float *key,
                                                  const float *value) {
    for (size_t j = 0; j < columns; j += VF32_LANES) {
        const vf32 v = vf32_load_upto(value + j, columns - j);
        for (size_t i = 0; i < rows; i++) {
            float *s = state + i * columns + j;
            const vf32 kept = vf32_mul(vf32_load_upto(s, columns - j), vf32_splat(decays[i]));
            vf32_store_upto(s, vf32_muladd(vf32_splat(key[i]), v, kept), columns - j);
        }
    }
}

const fr_attention_kernels FR_KERNEL(fr_attention_kernels) = {
    .dots = FR_KERNEL(attention_dots_f32),
    .accumulate = FR_KERNEL(attention_accumulate_f32),
    .weigh = FR_KERNEL(attention_weigh_f32),
    .scale = FR_KERNEL(attention_scale_f32),
    .soft_cap = FR_KERNEL(attention_soft_cap_f32),
    .add = FR_KERNEL(attention_add_f32),
    .fill = FR_KERNEL(attention_fill_f32),
    .rotate = FR_KERNEL(attention_rotate_f32),
    .rotate_halves = FR_KERNEL(attention_rotate_halves_f32),
    .update_state = FR_KERNEL(attention_update_state_f32),
};
