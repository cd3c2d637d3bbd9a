#include "kernels/function.h"

#include <math.h>

#include "kernels/simd/math.h"

#define ZERO vf32_splat(0.0F)
#define HALF vf32_splat(0.5F)
#define ONE vf32_splat(1.0F)
#define TWO vf32_splat(2.0F)
#define HALF_PI vf32_splat((float)M_PI_2)

FR_INLINE vf32 arctangent(vf32 x) {
    static const float p[] = {-3.333315253e-1F, 1.999376863e-1F, -1.421102434e-1F, 1.066589281e-1F,
                              -7.551993430e-2F, 4.320942611e-2F, -1.636652090e-2F, 2.920359839e-3F};
    const vf32 a = vf32_abs(x);
    const vf32 angle = vf32_odd_series(vf32_min(vf32_div(ONE, a), a), p, FR_COUNT_OF(p));
    return vf32_flip_sign(vf32_select(vf32_less(ONE, a), vf32_sub(HALF_PI, angle), angle), x);
}

/* asin(a) up to a = 1/2, and from there on acos(a), which is 2 asin(sqrt((1 - a) / 2)). */
FR_INLINE vf32 nearer_angle(vf32 a, vmask is_steep) {
    static const float p[] = {1.666675210e-1F, 7.495309412e-2F, 4.546914995e-2F, 2.418477833e-2F,
                              4.215830564e-2F};
    const vf32 sine = vf32_select(is_steep, vf32_sqrt(vf32_mul(vf32_sub(ONE, a), HALF)), a);
    return vf32_mul(vf32_odd_series(sine, p, FR_COUNT_OF(p)), vf32_select(is_steep, TWO, ONE));
}

FR_INLINE vf32 arcsine(vf32 x) {
    const vmask is_steep = vf32_less(HALF, vf32_abs(x));
    const vf32 angle = nearer_angle(vf32_abs(x), is_steep);
    return vf32_flip_sign(vf32_select(is_steep, vf32_sub(HALF_PI, angle), angle), x);
}

FR_INLINE vf32 arccosine(vf32 x) {
    const vmask is_steep = vf32_less(HALF, vf32_abs(x));
    const vf32 angle = vf32_flip_sign(nearer_angle(vf32_abs(x), is_steep), x);
    const vf32 end = vf32_select(vf32_less(x, ZERO), vf32_splat((float)M_PI), ZERO);
    return vf32_select(is_steep, vf32_add(end, angle), vf32_sub(HALF_PI, angle));
}

/* (e^a + sign e^-a) / 2, by way of e^(a / 2), since e^a overflows before the result does. */
FR_INLINE vf32 hyperbolic(vf32 a, float sign) {
    const vf32 root = vf32_exp(vf32_mul(a, HALF)), rising = vf32_mul(vf32_mul(root, HALF), root);
    return vf32_add(rising, vf32_div(vf32_splat(0.25F * sign), rising));
}

FR_INLINE vf32 hyperbolic_sine(vf32 x) {
    static const float p[] = {1.666671634e-1F, 8.330274373e-3F, 2.037283266e-4F};
    const vf32 a = vf32_abs(x), near_zero = vf32_odd_series(a, p, FR_COUNT_OF(p));
    return vf32_flip_sign(vf32_select(vf32_less(a, ONE), near_zero, hyperbolic(a, -1)), x);
}

/* log(1 + excess), where 1 + excess tends to 2a. For a large `a` the excess may overflow. */
FR_INLINE vf32 area(vf32 a, vf32 excess) {
    const vmask is_large = vf32_less(vf32_splat(0x1p24F), a);
    return vf32_add(vf32_log1p(vf32_select(is_large, a, excess)),
                    vf32_select(is_large, vf32_splat((float)M_LN2), ZERO));
}

FR_INLINE vf32 area_sine(vf32 x) {
    const vf32 a = vf32_abs(x), root = vf32_sqrt(vf32_muladd(a, a, ONE));
    return vf32_flip_sign(area(a, vf32_muladd(a, vf32_div(a, vf32_add(root, ONE)), a)), x);
}

FR_INLINE vf32 area_cosine(vf32 x) {
    const vf32 t = vf32_sub(x, ONE), root = vf32_sqrt(vf32_muladd(t, t, vf32_add(t, t)));
    return vf32_select(vf32_less(x, ONE), vf32_splat(NAN), area(x, vf32_add(t, root)));
}

FR_INLINE vf32 area_tangent(vf32 x) {
    const vf32 a = vf32_abs(x), ratio = vf32_div(vf32_add(a, a), vf32_sub(ONE, a));
    return vf32_flip_sign(vf32_mul(vf32_log1p(ratio), HALF), x);
}

/* x tanh(softplus(x)) is x n / (n + 2), with n = e^x (e^x + 2). From 20 on, that is x. */
FR_INLINE vf32 mish(vf32 x) {
    const vf32 e = vf32_exp(vf32_min(vf32_splat(20.0F), x)), n = vf32_mul(e, vf32_add(e, TWO));
    return vf32_mul(x, vf32_div(n, vf32_add(n, TWO)));
}

FR_INLINE vf32 exponential_unit(vf32 x, vf32 exponent, vf32 alpha) {
    return vf32_select(vf32_less(x, ZERO), vf32_mul(alpha, vf32_expm1(exponent)), x);
}

FR_INLINE vf32 shrink(vf32 x, vf32 threshold, vf32 bias) {
    const vf32 above = vf32_select(vf32_less(threshold, x), vf32_sub(x, bias), ZERO);
    return vf32_select(vf32_less(x, vf32_neg(threshold)), vf32_add(x, bias), above);
}

/* Replaces the results for angles that are too large for the vector functions. */
static FR_NOINLINE vf32 mend_large_angles(vf32 results, vf32 angles, double (*exact)(double)) {
    float x[VF32_LANES], y[VF32_LANES];
    vf32_store(x, angles);
    vf32_store(y, results);
    for (size_t i = 0; i < VF32_LANES; i++)
        if (fabsf(x[i]) > VF32_LARGEST_ANGLE)
            y[i] = (float)exact(x[i]);
    return vf32_load(y);
}

FR_INLINE vf32 periodic(vf32 results, vf32 angles, double (*exact)(double)) {
    const bool all_small = vmask_all(vf32_less(vf32_abs(angles), vf32_splat(VF32_LARGEST_ANGLE)));
    return __builtin_expect(all_small, 1) ? results : mend_large_angles(results, angles, exact);
}

FR_INLINE vf32 evaluate(fr_function_kind kind, vf32 x, vf32 alpha, vf32 beta) {
    switch (kind) {
    case FR_FUNCTION_LOG: return vf32_log(x);
    case FR_FUNCTION_SIN: return periodic(vf32_sin(x), x, sin);
    case FR_FUNCTION_COS: return periodic(vf32_cos(x), x, cos);
    case FR_FUNCTION_TAN: return periodic(vf32_div(vf32_sin(x), vf32_cos(x)), x, tan);
    case FR_FUNCTION_ASIN: return arcsine(x);
    case FR_FUNCTION_ACOS: return arccosine(x);
    case FR_FUNCTION_ATAN: return arctangent(x);
    case FR_FUNCTION_SINH: return hyperbolic_sine(x);
    case FR_FUNCTION_COSH: return hyperbolic(vf32_abs(x), 1);
    case FR_FUNCTION_ASINH: return area_sine(x);
    case FR_FUNCTION_ACOSH: return area_cosine(x);
    case FR_FUNCTION_ATANH: return area_tangent(x);
    case FR_FUNCTION_SOFTPLUS: return vf32_softplus(x);
    case FR_FUNCTION_SOFTSIGN: return vf32_div(x, vf32_add(ONE, vf32_abs(x)));
    case FR_FUNCTION_MISH: return mish(x);
    case FR_FUNCTION_SELU: return vf32_mul(beta, exponential_unit(x, x, alpha));
    case FR_FUNCTION_CELU: return exponential_unit(x, vf32_div(x, alpha), alpha);
    case FR_FUNCTION_THRESHOLDED_RELU: return vf32_select(vf32_less(alpha, x), x, ZERO);
    default: return shrink(x, alpha, beta);
    }
}

FR_INLINE void map(fr_function_kind kind, const fr_function *function, float *y, const float *x,
                   size_t count) {
    const vf32 alpha = vf32_splat(function->alpha), beta = vf32_splat(function->beta);
    for (size_t i = 0; i < count; i += VF32_LANES)
        vf32_store(y + i, evaluate(kind, vf32_load(x + i), alpha, beta));
}

static FR_NOINLINE void FR_KERNEL(function_vectors_f32)(const fr_function *function, float *y,
                                                        const float *x, size_t count) {
#define CASE(kind)                                                                                 \
    case kind: map(kind, function, y, x, count); break
    switch (function->kind) {
        CASE(FR_FUNCTION_LOG);
        CASE(FR_FUNCTION_SIN);
        CASE(FR_FUNCTION_COS);
        CASE(FR_FUNCTION_TAN);
        CASE(FR_FUNCTION_ASIN);
        CASE(FR_FUNCTION_ACOS);
        CASE(FR_FUNCTION_ATAN);
        CASE(FR_FUNCTION_SINH);
        CASE(FR_FUNCTION_COSH);
        CASE(FR_FUNCTION_ASINH);
        CASE(FR_FUNCTION_ACOSH);
        CASE(FR_FUNCTION_ATANH);
        CASE(FR_FUNCTION_SOFTPLUS);
        CASE(FR_FUNCTION_SOFTSIGN);
        CASE(FR_FUNCTION_MISH);
        CASE(FR_FUNCTION_SELU);
        CASE(FR_FUNCTION_CELU);
        CASE(FR_FUNCTION_THRESHOLDED_RELU);
    default: map(FR_FUNCTION_SHRINK, function, y, x, count);
    }
#undef CASE
}

/* The tail passes through a whole vector, which saves a second copy of every function. */
static void FR_KERNEL(function_f32)(const fr_function *function, float *y, const float *x,
                                    size_t count) {
    const size_t rest = count % VF32_LANES, end = count - rest;
    FR_KERNEL(function_vectors_f32)(function, y, x, end);
    if (rest) {
        float tail[VF32_LANES];
        vf32_store(tail, vf32_load_n(x + end, rest));
        FR_KERNEL(function_vectors_f32)(function, tail, tail, VF32_LANES);
        vf32_store_n(y + end, vf32_load(tail), rest);
    }
}

const fr_function_kernels FR_KERNEL(fr_function_kernels) = {FR_KERNEL(function_f32)};
