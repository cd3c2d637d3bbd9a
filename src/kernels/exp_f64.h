/* The exponential and its kin on double, free of branches and calls so that loops vectorise. */
#ifndef FR_KERNELS_EXP_F64_H
#define FR_KERNELS_EXP_F64_H

#include <float.h>
#include <math.h>
#include <string.h>

#include "kernels/minifloat.h"
#include "kernels/simd/simd.h"

/* Adding this to a small number rounds it to an integer, which is then in the low bits. */
#define FR_F64_ROUNDER 0x1.8p52

FR_INLINE double fr_round_small_f64(double x) {
    return (x + FR_F64_ROUNDER) - FR_F64_ROUNDER;
}

/* For an integer n in [-1022, 1023]. */
FR_INLINE double fr_power_of_two_f64(double n) {
    double x = n + (FR_F64_ROUNDER + 1023);
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits <<= 52;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* Writes e^x as 2^n (1 + p) and returns p, by Taylor's series. The first part of ln 2 is short
 * enough for its product with n to be exact. */
FR_INLINE double fr_exp_parts_f64(double x, double *n) {
    static const double even[] = {1.0 / 479001600, 1.0 / 3628800, 1.0 / 40320,
                                  1.0 / 720,       1.0 / 24,      1.0 / 2};
    static const double odd[] = {1.0 / 6227020800, 1.0 / 39916800, 1.0 / 362880,
                                 1.0 / 5040,       1.0 / 120,      1.0 / 6};
    *n = fr_round_small_f64(x * M_LOG2E);
    const double r = (x - *n * 0x1.62e42feep-1) - *n * 0x1.a39ef35793c76p-33, square = r * r;
    double even_sum = even[0], odd_sum = odd[0];
    FR_UNROLL
    for (size_t i = 1; i < FR_COUNT_OF(even); i++) {
        even_sum = even_sum * square + even[i];
        odd_sum = odd_sum * square + odd[i];
    }
    return r + square * (even_sum + r * odd_sum);
}

/* Scales in two steps, so that it overflows and underflows where it should. */
FR_INLINE double fr_exp_f64(double x) {
    double n;
    const double p = fr_exp_parts_f64(copysign(FR_MIN(750.0, fabs(x)), x), &n);
    const double half = fr_round_small_f64(n / 2);
    return (1 + p) * fr_power_of_two_f64(half) * fr_power_of_two_f64(n - half);
}

/* m / (m + 2), where m = e^2x - 1. The result is 1 from 20 on. */
FR_INLINE double fr_tanh_f64(double x) {
    double n;
    const double p = fr_exp_parts_f64(FR_MIN(40.0, 2 * fabs(x)), &n);
    const double scale = fr_power_of_two_f64(n), m = scale * p + (scale - 1);
    return copysign(m / (m + 2), x);
}

FR_INLINE double fr_sigmoid_f64(double x) {
    const double e = fr_exp_f64(-fabs(x));
    return (x < 0 ? e : 1) / (1 + e);
}

/* The logarithm of a float's magnitude, to about 37 bits: 2 atanh((m - 1) / (m + 1)) + n ln 2. */
FR_INLINE double fr_log_magnitude_f32(float x) {
    const float a = fabsf(x), least = (float)M_SQRT1_2;
    const bool is_subnormal = a < FLT_MIN;
    const uint32_t bits = fr_f32_bits(a * (is_subnormal ? 0x1p23F : 1.0F));
    const int32_t n = (int32_t)(bits - fr_f32_bits(least)) >> 23;
    const double m = fr_f32_from_bits(bits - ((uint32_t)n << 23)), s = (m - 1) / (m + 1);
    double sum = 2.0 / 13;
    FR_UNROLL
    for (int k = 11; k > 0; k -= 2)
        sum = sum * (s * s) + 2.0 / k;
    const float unbounded = a == 0 ? -INFINITY : (a < INFINITY ? 0.0F : a);
    return s * sum + (n - (is_subnormal ? 23 : 0)) * M_LN2 + unbounded;
}

/* C's powf, within 1 ULP. */
FR_INLINE float fr_pow_f32(float base, float exponent) {
    const float power = (float)fr_exp_f64(exponent * fr_log_magnitude_f32(base));
    const bool is_whole = floorf(exponent) == exponent;
    const bool is_odd = is_whole & (floorf(exponent / 2) != exponent / 2);
    const float magnitude = ((fabsf(base) == 1) | (exponent == 0)) ? 1.0F : power;
    const bool is_undefined = (base < 0) & (base > -INFINITY) & !is_whole;
    return is_undefined ? NAN : copysignf(magnitude, is_odd ? base : 1.0F);
}

#endif
