#include "kernels/elementwise.h"

#include <math.h>
#include <string.h>

#include "kernels/exp_f64.h"
#include "kernels/simd/simd.h"

#define K FR_KERNEL

/* ---- Arithmetic on float32, where one input may be a scalar ---- */

FR_INLINE vf32 combine(fr_formula formula, vf32 a, vf32 b) {
    switch (formula) {
    case FR_FORMULA_ADD: return vf32_add(a, b);
    case FR_FORMULA_SUB: return vf32_sub(a, b);
    case FR_FORMULA_MUL: return vf32_mul(a, b);
    case FR_FORMULA_DIV: return vf32_div(a, b);
    case FR_FORMULA_MAX: return vf32_select(vf32_is_nan(a), a, vf32_max(a, b));
    case FR_FORMULA_MIN: return vf32_select(vf32_is_nan(a), a, vf32_min(a, b));
    default: return vf32_select(vf32_less(a, vf32_splat(0.0F)), vf32_mul(a, b), a);
    }
}

FR_INLINE void combine_strip(fr_formula formula, int scalar, const fr_strip *strip) {
    float *y = strip->y;
    const float *a = strip->x[0], *b = strip->x[1];
    const vf32 fixed = vf32_splat(scalar == 0 ? *a : *b);
    const size_t rest = strip->count % VF32_LANES, end = strip->count - rest;
    for (size_t i = 0; i < end; i += VF32_LANES)
        vf32_store(y + i, combine(formula, scalar == 0 ? fixed : vf32_load(a + i),
                                  scalar == 1 ? fixed : vf32_load(b + i)));
    if (rest)
        vf32_store_n(y + end,
                     combine(formula, scalar == 0 ? fixed : vf32_load_n(a + end, rest),
                             scalar == 1 ? fixed : vf32_load_n(b + end, rest)),
                     rest);
}

FR_INLINE void arithmetic(fr_formula formula, const fr_strip *strip) {
    if (strip->scalar == 0)
        combine_strip(formula, 0, strip);
    else if (strip->scalar == 1)
        combine_strip(formula, 1, strip);
    else
        combine_strip(formula, -1, strip);
}

// clang-format off
static void K(add_f32)(const fr_strip *strip) { arithmetic(FR_FORMULA_ADD, strip); }
static void K(sub_f32)(const fr_strip *strip) { arithmetic(FR_FORMULA_SUB, strip); }
static void K(mul_f32)(const fr_strip *strip) { arithmetic(FR_FORMULA_MUL, strip); }
static void K(div_f32)(const fr_strip *strip) { arithmetic(FR_FORMULA_DIV, strip); }
static void K(max_f32)(const fr_strip *strip) { arithmetic(FR_FORMULA_MAX, strip); }
static void K(min_f32)(const fr_strip *strip) { arithmetic(FR_FORMULA_MIN, strip); }
static void K(prelu_f32)(const fr_strip *strip) { arithmetic(FR_FORMULA_PRELU, strip); }
// clang-format on

/* ---- Plain loops, left to the compiler. Unsigned ones serve where the sign is no matter. ---- */

/* Doubles give the exact quotient, and unlike integers they divide in vectors. */
FR_INLINE int32_t quotient_i32(double a, double b) {
    const double quotient = a / b;
    return (int32_t)(quotient > INT32_MAX ? INT32_MIN : quotient);
}

#define BINARY(name, type, expression) FR_BINARY_LOOP(K(name), type, type, expression)
#define UNARY(name, type, expression) FR_UNARY_LOOP(K(name), type, type, expression)
#define COMPARISON(name, type, expression) FR_BINARY_LOOP(K(name), uint8_t, type, expression)

BINARY(add_f64, double, a + b)
BINARY(add_u32, uint32_t, a + b)
BINARY(add_u64, uint64_t, a + b)
BINARY(add_u8, uint8_t, a + b)
BINARY(sub_f64, double, a - b)
BINARY(sub_u32, uint32_t, a - b)
BINARY(sub_u64, uint64_t, a - b)
BINARY(sub_u8, uint8_t, a - b)
BINARY(mul_f64, double, (a * b))
BINARY(mul_u32, uint32_t, (a * b))
BINARY(mul_u64, uint64_t, (a * b))
BINARY(mul_u8, uint8_t, (a * b))
BINARY(div_f64, double, a / b)
BINARY(div_i32, int32_t, quotient_i32(a, b))
BINARY(max_f64, double, isnan(a) ? a : FR_MAX(a, b))
BINARY(max_i32, int32_t, FR_MAX(a, b))
BINARY(max_i64, int64_t, FR_MAX(a, b))
BINARY(max_u64, uint64_t, FR_MAX(a, b))
BINARY(max_u8, uint8_t, FR_MAX(a, b))
BINARY(max_i8, int8_t, FR_MAX(a, b))
BINARY(min_f64, double, isnan(a) ? a : FR_MIN(a, b))
BINARY(min_i32, int32_t, FR_MIN(a, b))
BINARY(min_i64, int64_t, FR_MIN(a, b))
BINARY(min_u64, uint64_t, FR_MIN(a, b))
BINARY(min_u8, uint8_t, FR_MIN(a, b))
BINARY(min_i8, int8_t, FR_MIN(a, b))
BINARY(prelu_f64, double, a < 0 ? a * b : a)
BINARY(prelu_i32, uint32_t, a >> 31 ? a * b : a)
BINARY(prelu_i64, uint64_t, a >> 63 ? a * b : a)
BINARY(pow_f32, float, fr_pow_f32(a, b))
UNARY(copy_u64, uint64_t, a)
BINARY(and_u8, uint8_t, (a & b))
BINARY(or_u8, uint8_t, a | b)
BINARY(xor_u8, uint8_t, a ^ b)
BINARY(and_u32, uint32_t, (a & b))
BINARY(or_u32, uint32_t, a | b)
BINARY(xor_u32, uint32_t, a ^ b)
BINARY(and_u64, uint64_t, (a & b))
BINARY(or_u64, uint64_t, a | b)
BINARY(xor_u64, uint64_t, a ^ b)
BINARY(shift_left_u32, uint32_t, b < 32 ? a << b : 0)
BINARY(shift_left_u64, uint64_t, b < 64 ? a << b : 0)
BINARY(shift_right_u32, uint32_t, b < 32 ? a >> b : 0)
BINARY(shift_right_u64, uint64_t, b < 64 ? a >> b : 0)

COMPARISON(equal_f32, float, a == b)
COMPARISON(equal_f64, double, a == b)
COMPARISON(equal_u32, uint32_t, a == b)
COMPARISON(equal_u64, uint64_t, a == b)
COMPARISON(equal_u8, uint8_t, a == b)
COMPARISON(less_f32, float, a < b)
COMPARISON(less_f64, double, a < b)
COMPARISON(less_i32, int32_t, a < b)
COMPARISON(less_i64, int64_t, a < b)
COMPARISON(less_u64, uint64_t, a < b)
COMPARISON(at_most_f32, float, a <= b)
COMPARISON(at_most_f64, double, a <= b)
COMPARISON(at_most_i32, int32_t, a <= b)
COMPARISON(at_most_i64, int64_t, a <= b)
COMPARISON(at_most_u64, uint64_t, a <= b)

UNARY(neg_f32, float, -a)
UNARY(neg_f64, double, -a)
UNARY(neg_u32, uint32_t, -a)
UNARY(neg_u64, uint64_t, -a)
UNARY(abs_f32, float, fabsf(a))
UNARY(abs_f64, double, fabs(a))
UNARY(abs_i32, uint32_t, a >> 31 ? -a : a)
UNARY(abs_i64, uint64_t, a >> 63 ? -a : a)
UNARY(sign_f32, float, isnan(a) ? a : (float)((a > 0) - (a < 0)))
UNARY(sign_f64, double, isnan(a) ? a : (a > 0) - (a < 0))
UNARY(sign_i32, int32_t, (a > 0) - (a < 0))
UNARY(sign_i64, int64_t, (a > 0) - (a < 0))
UNARY(sign_u64, uint64_t, a > 0)
UNARY(complement_u8, uint8_t, ~a)
UNARY(complement_u32, uint32_t, ~a)
UNARY(complement_u64, uint64_t, ~a)
UNARY(not_u8, uint8_t, !a)
UNARY(sqrt_f32, float, sqrtf(a))
UNARY(sqrt_f64, double, sqrt(a))
UNARY(reciprocal_f32, float, 1 / a)
UNARY(reciprocal_f64, double, 1 / a)
UNARY(floor_f32, float, floorf(a))
UNARY(floor_f64, double, floor(a))
UNARY(ceil_f32, float, ceilf(a))
UNARY(ceil_f64, double, ceil(a))
UNARY(round_f32, float, rintf(a))
UNARY(round_f64, double, rint(a))
UNARY(square_f32, float, (a * a))
UNARY(square_f64, double, (a * a))
UNARY(cube_f32, float, (a * a * a))
UNARY(cube_f64, double, (a * a * a))
UNARY(pow_half_f32, float, a == -INFINITY ? INFINITY : sqrtf(a) + 0.0F)
UNARY(exp_f64, double, fr_exp_f64(a))
UNARY(tanh_f64, double, fr_tanh_f64(a))
UNARY(sigmoid_f64, double, fr_sigmoid_f64(a))

FR_INLINE bool is_either(double x, const float *values) {
    return (x == values[0]) | (x == values[1]);
}

FR_UNARY_LOOP(K(is_nan_f32), uint8_t, float, isnan(a) != 0)
FR_UNARY_LOOP(K(is_nan_f64), uint8_t, double, isnan(a) != 0)
FR_UNARY_LOOP(K(is_inf_f32), uint8_t, float, is_either(a, s.parameters))
FR_UNARY_LOOP(K(is_inf_f64), uint8_t, double, is_either(a, s.parameters))

/* ---- Moving elements ---- */

/* An element is `words` integers. Masks in place of branches: conditions are often random. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type */
#define SELECT(name, type, words)                                                                  \
    static void K(name)(const fr_strip *strip) {                                                   \
        const fr_strip s = *strip;                                                                 \
        FR_INDEPENDENT                                                                             \
        for (size_t i = 0; i < s.count * (words); i++) {                                           \
            const type a = ((const type *)s.x[1])[i], b = ((const type *)s.x[2])[i];               \
            const type mask = (type) - (type)(((const uint8_t *)s.x[0])[i / (words)] != 0);        \
            ((type *)s.y)[i] = (type)((a & mask) | (b & ~mask));                                   \
        }                                                                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* Complex numbers are aligned only as their parts are. */
typedef uint64_t loose_u64 __attribute__((aligned(4)));

SELECT(select_8, uint8_t, 1)
SELECT(select_16, uint16_t, 1)
SELECT(select_32, uint32_t, 1)
SELECT(select_64, loose_u64, 1)
SELECT(select_128, uint64_t, 2)

typedef uint64_t pattern __attribute__((vector_size(FR_REPEAT_SLACK_BYTES)));

FR_INLINE void repeat(char *y, const char *x, size_t count, size_t times, size_t size) {
    for (size_t i = 0; i < count; i++, x += size, y += times * size) {
        uint64_t words[2] = {0};
        memcpy(words, x, size);
        if (size < sizeof words[0])
            words[0] *= UINT64_MAX / ((UINT64_C(1) << (8 * size % 64)) - 1);
        const uint64_t second = words[size == sizeof words];
        const pattern copies = {words[0], second, words[0], second};
        for (size_t offset = 0; offset < times * size; offset += sizeof copies)
            memcpy(y + offset, &copies, sizeof copies);
    }
}

static void K(repeat)(void *y, const void *x, size_t count, size_t times, size_t size_bytes) {
    switch (size_bytes) {
    case 1: repeat(y, x, count, times, 1); break;
    case 2: repeat(y, x, count, times, 2); break;
    case 4: repeat(y, x, count, times, 4); break;
    case 8: repeat(y, x, count, times, 8); break;
    default: repeat(y, x, count, times, 16);
    }
}

/* The columns follow fr_lane: F32, F64, I32, I64, U64, U8, I8. */
// clang-format off
const fr_elementwise_kernels K(fr_elementwise_kernels) = {
    .loops = {
        [FR_FORMULA_ADD] = {K(add_f32), K(add_f64), K(add_u32), K(add_u64), K(add_u64), K(add_u8),
            K(add_u8)},
        [FR_FORMULA_SUB] = {K(sub_f32), K(sub_f64), K(sub_u32), K(sub_u64), K(sub_u64), K(sub_u8),
            K(sub_u8)},
        [FR_FORMULA_MUL] = {K(mul_f32), K(mul_f64), K(mul_u32), K(mul_u64), K(mul_u64), K(mul_u8),
            K(mul_u8)},
        [FR_FORMULA_DIV] = {K(div_f32), K(div_f64), K(div_i32)},
        [FR_FORMULA_MAX] = {K(max_f32), K(max_f64), K(max_i32), K(max_i64), K(max_u64), K(max_u8),
            K(max_i8)},
        [FR_FORMULA_MIN] = {K(min_f32), K(min_f64), K(min_i32), K(min_i64), K(min_u64), K(min_u8),
            K(min_i8)},
        [FR_FORMULA_PRELU] = {K(prelu_f32), K(prelu_f64), K(prelu_i32), K(prelu_i64), K(copy_u64)},
        [FR_FORMULA_POW] = {K(pow_f32)},
        [FR_FORMULA_AND] = {NULL, NULL, K(and_u32), K(and_u64), K(and_u64), K(and_u8), K(and_u8)},
        [FR_FORMULA_OR] = {NULL, NULL, K(or_u32), K(or_u64), K(or_u64), K(or_u8), K(or_u8)},
        [FR_FORMULA_XOR] = {NULL, NULL, K(xor_u32), K(xor_u64), K(xor_u64), K(xor_u8), K(xor_u8)},
        [FR_FORMULA_SHIFT_LEFT] = {NULL, NULL, K(shift_left_u32), K(shift_left_u64),
            K(shift_left_u64)},
        [FR_FORMULA_SHIFT_RIGHT] = {NULL, NULL, K(shift_right_u32), K(shift_right_u64),
            K(shift_right_u64)},
        [FR_FORMULA_EQUAL] = {K(equal_f32), K(equal_f64), K(equal_u32), K(equal_u64), K(equal_u64),
            K(equal_u8), K(equal_u8)},
        [FR_FORMULA_LESS] = {K(less_f32), K(less_f64), K(less_i32), K(less_i64), K(less_u64)},
        [FR_FORMULA_LESS_OR_EQUAL] = {K(at_most_f32), K(at_most_f64), K(at_most_i32),
            K(at_most_i64), K(at_most_u64)},
        [FR_FORMULA_NEG] = {K(neg_f32), K(neg_f64), K(neg_u32), K(neg_u64)},
        [FR_FORMULA_ABS] = {K(abs_f32), K(abs_f64), K(abs_i32), K(abs_i64), K(copy_u64)},
        [FR_FORMULA_SIGN] = {K(sign_f32), K(sign_f64), K(sign_i32), K(sign_i64), K(sign_u64)},
        [FR_FORMULA_COMPLEMENT] = {NULL, NULL, K(complement_u32), K(complement_u64),
            K(complement_u64), K(complement_u8), K(complement_u8)},
        [FR_FORMULA_NOT] = {[FR_LANE_U8] = K(not_u8)},
        [FR_FORMULA_SQRT] = {K(sqrt_f32), K(sqrt_f64)},
        [FR_FORMULA_RECIPROCAL] = {K(reciprocal_f32), K(reciprocal_f64)},
        [FR_FORMULA_FLOOR] = {K(floor_f32), K(floor_f64)},
        [FR_FORMULA_CEIL] = {K(ceil_f32), K(ceil_f64)},
        [FR_FORMULA_ROUND] = {K(round_f32), K(round_f64)},
        [FR_FORMULA_SQUARE] = {K(square_f32), K(square_f64)},
        [FR_FORMULA_CUBE] = {K(cube_f32), K(cube_f64)},
        [FR_FORMULA_POW_HALF] = {K(pow_half_f32)},
        [FR_FORMULA_EXP] = {NULL, K(exp_f64)},
        [FR_FORMULA_TANH] = {NULL, K(tanh_f64)},
        [FR_FORMULA_SIGMOID] = {NULL, K(sigmoid_f64)},
        [FR_FORMULA_IS_NAN] = {K(is_nan_f32), K(is_nan_f64)},
        [FR_FORMULA_IS_INF] = {K(is_inf_f32), K(is_inf_f64)},
    },
    .select = {K(select_8), K(select_16), K(select_32), K(select_64), K(select_128)},
    .repeat = K(repeat),
};
// clang-format on
