/* Transcendental functions on vectors. All keep NaN and are right at the infinities. The
 * coefficients are minimax fits in relative error; the tests check the bounds stated here. */
#ifndef FR_KERNELS_SIMD_MATH_H
#define FR_KERNELS_SIMD_MATH_H

#include <float.h>
#include <math.h>

#include "kernels/simd/simd.h"

/* Adding this to a small number rounds it to an integer n and leaves n + 127, the exponent field of
 * 2^n, in the low bits. */
#define EXPONENT_MAGIC (12582912.0F + 127.0F)

FR_INLINE vf32 vf32_polynomial(vf32 x, const float *coefficients, size_t count) {
    vf32 sum = vf32_splat(coefficients[count - 1]);
    FR_UNROLL
    for (size_t i = 2; i <= count; i++)
        sum = vf32_muladd(sum, x, vf32_splat(coefficients[count - i]));
    return sum;
}

/* exp(x - n ln 2). The first part of ln 2 is short enough for its product with n to be exact. */
FR_INLINE vf32 exp_of_remainder(vf32 x, vf32 n) {
    static const float p[] = {
        1.0F,           1.0F, 4.999999404e-1F, 1.666652113e-1F, 4.166838899e-2F, 8.368736133e-3F,
        1.381455921e-3F};
    const vf32 coarse = vf32_muladd(n, vf32_splat(-0.693145751953125F), x);
    return vf32_polynomial(vf32_muladd(n, vf32_splat(-1.428606820e-6F), coarse), p, FR_COUNT_OF(p));
}

FR_INLINE vf32 shifted_log2(vf32 x) {
    return vf32_muladd(x, vf32_splat(1.442695041F), vf32_splat(EXPONENT_MAGIC));
}

/* Within 2 ULP. Scales by 2^n in two steps, so that it overflows and underflows where it should. */
FR_INLINE vf32 vf32_exp(vf32 x) {
    const vf32 magic = vf32_splat(EXPONENT_MAGIC);
    x = vf32_clamp(x, vf32_splat(-105.0F), vf32_splat(89.0F));
    const vf32 shifted = shifted_log2(x), n = vf32_sub(shifted, magic);
    const vf32 first_half = vf32_muladd(n, vf32_splat(0.5F), magic);
    const vf32 second_half = vf32_sub(shifted, vf32_sub(first_half, magic));
    return vf32_mul(vf32_mul(exp_of_remainder(x, n), vf32_shift_into_exponent(first_half)),
                    vf32_shift_into_exponent(second_half));
}

/* A cheaper exp for x <= 0: as exact, but it gives 0 for results below about 1e-38. */
FR_INLINE vf32 vf32_exp_nonpositive(vf32 x) {
    x = vf32_max(vf32_splat(-88.0F), x); /* n is -127 there, whose exponent field spells zero */
    const vf32 shifted = shifted_log2(x), n = vf32_sub(shifted, vf32_splat(EXPONENT_MAGIC));
    return vf32_mul(exp_of_remainder(x, n), vf32_shift_into_exponent(shifted));
}

/* x P(x^2) / Q(x^2), for an odd function that is 1 from `limit` on. */
FR_INLINE vf32 saturating_rational(vf32 x, float limit, const float *p, const float *q,
                                   size_t count) {
    const vf32 square = vf32_mul(x, x);
    const vf32 ratio =
        vf32_div(vf32_mul(x, vf32_polynomial(square, p, count)), vf32_polynomial(square, q, count));
    return vf32_clamp(vf32_select(vf32_less(square, vf32_splat(limit * limit)), ratio, x),
                      vf32_splat(-1.0F), vf32_splat(1.0F));
}

/* Within 8 ULP. */
FR_INLINE vf32 vf32_tanh(vf32 x) {
    static const float p[] = {1.0F, 1.338102669e-1F, 3.495589597e-3F, 2.060910447e-5F,
                              1.335468891e-8F};
    static const float q[] = {1.0F, 4.671434164e-1F, 2.587698773e-2F, 3.285637067e-4F,
                              7.776570214e-7F};
    return saturating_rational(x, 9.0F, p, q, FR_COUNT_OF(p));
}

/* Within 8 ULP. */
FR_INLINE vf32 vf32_erf(vf32 x) {
    static const float p[] = {1.128379107F,    1.904069781e-1F, 5.274879560e-2F,
                              3.765640082e-3F, 2.848834265e-4F, 2.050085868e-6F};
    static const float q[] = {
        1.0F, 5.020765066e-1F, 1.141093299e-1F, 1.496926323e-2F, 1.162541448e-3F, 3.809173722e-5F};
    return saturating_rational(x, 3.92F, p, q, FR_COUNT_OF(p));
}

/* Within 4 ULP, but 0 for results below about 1e-38. */
FR_INLINE vf32 vf32_sigmoid(vf32 x) {
    const vf32 one = vf32_splat(1.0F), e = vf32_exp_nonpositive(vf32_neg(vf32_abs(x)));
    return vf32_div(vf32_select(vf32_less(x, vf32_splat(0.0F)), e, one), vf32_add(one, e));
}

/* 2^f for f within a half of 0, to within 3e-7. */
#define POWER_OF_TWO_TERMS                                                                         \
    {1.0F, 6.931470037e-1F, 2.402224243e-1F, 5.550733581e-2F, 9.671512991e-3F, 1.326472731e-3F}

/* x + x^2 P(x), and x + x^3 P(x^2): adding the exact first term last keeps the error small. */
FR_INLINE vf32 vf32_series(vf32 x, const float *p, size_t count) {
    return vf32_muladd(vf32_mul(x, x), vf32_polynomial(x, p, count), x);
}

FR_INLINE vf32 vf32_odd_series(vf32 x, const float *p, size_t count) {
    const vf32 square = vf32_mul(x, x);
    return vf32_muladd(vf32_mul(x, square), vf32_polynomial(square, p, count), x);
}

/* e^x - 1, without the cancellation near 0. */
FR_INLINE vf32 vf32_expm1(vf32 x) {
    static const float p[] = {5.000000596e-1F, 1.666666865e-1F, 4.166495800e-2F,
                              8.332853206e-3F, 1.401084126e-3F, 2.008615847e-4F};
    const vf32 floored = vf32_max(vf32_splat(-20.0F), x); /* keeps clear of slow subnormals */
    return vf32_select(vf32_less(vf32_abs(x), vf32_splat(0.5F)), vf32_series(x, p, FR_COUNT_OF(p)),
                       vf32_sub(vf32_exp(floored), vf32_splat(1.0F)));
}

/* Within 2 ULP. */
FR_INLINE vf32 vf32_log(vf32 x) {
    static const float p[] = {-4.999999106e-1F, 3.333394825e-1F, -2.500178516e-1F, 1.996215731e-1F,
                              -1.657003015e-1F, 1.491676271e-1F, -1.430986822e-1F, 8.740537614e-2F};
    const vf32 zero = vf32_splat(0.0F), one = vf32_splat(1.0F);
    const vmask is_subnormal = vf32_less(x, vf32_splat(FLT_MIN));
    const vf32 normal = vf32_mul(x, vf32_select(is_subnormal, vf32_splat(0x1p23F), one));
    vf32 n;
    const vf32 m = vf32_split_exponent(normal, vf32_splat((float)M_SQRT1_2), &n);
    n = vf32_sub(n, vf32_select(is_subnormal, vf32_splat(23.0F), zero));
    vf32 y = vf32_series(vf32_sub(m, one), p, FR_COUNT_OF(p));
    y = vf32_muladd(n, vf32_splat(0.693145751953125F),
                    vf32_muladd(n, vf32_splat(1.428606820e-6F), y));
    y = vf32_select(vf32_equal(x, zero), vf32_splat(-INFINITY), y);
    y = vf32_select(vf32_less(x, zero), vf32_splat(NAN), y);
    return vf32_select(vf32_less(x, vf32_splat(INFINITY)), y, x);
}

/* log(1 + x) for x > -1, corrected to first order for what the sum loses. */
FR_INLINE vf32 vf32_log1p(vf32 x) {
    const vf32 one = vf32_splat(1.0F), sum = vf32_add(x, one);
    const vf32 lost = vf32_div(vf32_sub(x, vf32_sub(sum, one)), sum);
    return vf32_add(vf32_log(sum), vf32_select(vf32_is_nan(lost), one, lost));
}

/* log(1 + e^x). Within 3 ULP, but 0 for results below about 1e-38. */
FR_INLINE vf32 vf32_softplus(vf32 x) {
    static const float p[] = {-4.999993145e-1F, 3.333047628e-1F,  -2.495824695e-1F,
                              1.969374567e-1F,  -1.535084993e-1F, 1.067316905e-1F,
                              -5.759408697e-2F, 2.016826533e-2F,  -3.310628003e-3F};
    const vf32 e = vf32_exp_nonpositive(vf32_neg(vf32_abs(x)));
    return vf32_add(vf32_max(vf32_splat(0.0F), x), vf32_series(e, p, FR_COUNT_OF(p)));
}

/* Beyond this magnitude, vf32_sin and vf32_cos are wrong. */
#define VF32_LARGEST_ANGLE 0x1p20F

/* sin(x + phase pi). Subtracts the nearest multiple of pi, in three parts. */
FR_INLINE vf32 shifted_sine(vf32 x, float phase) {
    static const float p[] = {-1.666666716e-1F, 8.333346806e-3F, -1.984232513e-4F, 2.757915581e-6F,
                              -2.457382031e-8F};
    const vf32 magic = vf32_splat(0x1.8p23F), shift = vf32_splat(phase);
    const vf32 rounded = vf32_add(vf32_muladd(x, vf32_splat((float)M_1_PI), shift), magic);
    const vf32 n = vf32_sub(vf32_sub(rounded, magic), shift);
    x = vf32_muladd_fused(n, vf32_splat(-0x1.921fb6p+1F), x);
    x = vf32_muladd_fused(n, vf32_splat(0x1.777a5cp-24F), x);
    x = vf32_muladd_fused(n, vf32_splat(0x1.ee59dap-49F), x);
    return vf32_flip_sign(vf32_odd_series(x, p, FR_COUNT_OF(p)), vf32_shift_into_sign(rounded));
}

/* Both within 3 ULP. */
FR_INLINE vf32 vf32_sin(vf32 x) {
    return vf32_flip_sign(shifted_sine(vf32_abs(x), 0.0F), x);
}

FR_INLINE vf32 vf32_cos(vf32 x) {
    return shifted_sine(vf32_abs(x), 0.5F);
}

#endif
