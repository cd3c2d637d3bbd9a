/* Transcendental functions on vectors. All keep NaN and are right at the infinities. The
 * coefficients are minimax fits in relative error; the tests check the bounds stated here. */
#ifndef FR_KERNELS_SIMD_MATH_H
#define FR_KERNELS_SIMD_MATH_H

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

#endif
