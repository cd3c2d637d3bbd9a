#include "kernels/convert.h"

#include <math.h>

#include "kernels/simd/simd.h"

FR_INLINE int32_t i32_of_f32(float x) {
    const int32_t truncated = (int32_t)(fabsf(x) < 0x1p31F ? x : 0.0F);
    return truncated | (x >= 0x1p31F ? INT32_MAX : 0) | (x <= -0x1p31F ? INT32_MIN : 0);
}

FR_INLINE int32_t i32_of_f64(double x) {
    x = isnan(x) ? 0.0 : x;
    x = x < INT32_MIN ? INT32_MIN : x;
    return (int32_t)(x > INT32_MAX ? INT32_MAX : x);
}

FR_INLINE int64_t i64_of_f64(double x) {
    if (fabs(x) < 0x1p63)
        return (int64_t)x;
    if (isnan(x))
        return 0;
    return x < 0 ? INT64_MIN : INT64_MAX;
}

/* A negative number wraps, as it does for the narrower unsigned types. */
FR_INLINE uint64_t u64_of_f64(double x) {
    if (x >= 0x1p63)
        return x < 0x1p64 ? (uint64_t)x : UINT64_MAX;
    return (uint64_t)i64_of_f64(x);
}

FR_INLINE float odd_f32_of_f64(double x) {
    const float nearest = (float)x;
    const uint32_t truncated = fr_f32_bits(nearest) - (fabs((double)nearest) > fabs(x));
    return fr_f32_from_bits(truncated | ((double)nearest != x));
}

FR_INLINE uint32_t bf16_of_f32(float x) {
    const uint32_t bits = fr_f32_bits(x);
    return isnan(x) ? (bits | FR_F32_NAN) >> 16 : fr_round_off_bits(bits, 16);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define CONVERSION(name, to, from, expression)                                                     \
    static void FR_KERNEL(name)(void *target, const void *source, size_t count) {                  \
        FR_INDEPENDENT                                                                             \
        for (size_t i = 0; i < count; i++) {                                                       \
            const from x = ((const from *)source)[i];                                              \
            ((to *)target)[i] = (to)(expression);                                                  \
        }                                                                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

CONVERSION(f64_to_f32, float, double, x)
CONVERSION(i32_to_f32, float, int32_t, x)
CONVERSION(i64_to_f32, float, int64_t, x)
CONVERSION(u64_to_f32, float, uint64_t, x)
CONVERSION(f32_to_f64, double, float, x)
CONVERSION(i32_to_f64, double, int32_t, x)
CONVERSION(i64_to_f64, double, int64_t, x)
CONVERSION(u64_to_f64, double, uint64_t, x)
CONVERSION(f32_to_i32, int32_t, float, i32_of_f32(x))
CONVERSION(f64_to_i32, int32_t, double, i32_of_f64(x))
CONVERSION(u64_to_u32, uint32_t, uint64_t, x)
CONVERSION(f32_to_i64, int64_t, float, i64_of_f64(x))
CONVERSION(f64_to_i64, int64_t, double, i64_of_f64(x))
CONVERSION(i32_to_i64, int64_t, int32_t, x)
CONVERSION(f32_to_u64, uint64_t, float, u64_of_f64(x))
CONVERSION(f64_to_u64, uint64_t, double, u64_of_f64(x))
CONVERSION(f32_to_bool, uint8_t, float, x != 0)
CONVERSION(f64_to_bool, uint8_t, double, x != 0)
CONVERSION(i32_to_bool, uint8_t, int32_t, x != 0)
CONVERSION(u64_to_bool, uint8_t, uint64_t, x != 0)
CONVERSION(bf16_to_f32, float, uint16_t, fr_f32_from_bits((uint32_t)x << 16))
CONVERSION(bool_to_i32, int32_t, uint8_t, x != 0)
CONVERSION(i8_to_i32, int32_t, int8_t, x)
CONVERSION(u8_to_i32, int32_t, uint8_t, x)
CONVERSION(i16_to_i32, int32_t, int16_t, x)
CONVERSION(u16_to_i32, int32_t, uint16_t, x)
CONVERSION(u32_to_i64, int64_t, uint32_t, x)
CONVERSION(f32_to_bf16, uint16_t, float, bf16_of_f32(x))
CONVERSION(i32_to_u8, uint8_t, int32_t, x)
CONVERSION(i32_to_u16, uint16_t, int32_t, x)
CONVERSION(f64_to_odd_f32, float, double, odd_f32_of_f64(x))

static void FR_KERNEL(f16_to_f32)(void *target, const void *source, size_t count) {
    float *y = target;
    const uint16_t *x = source;
    for (; count >= VF32_LANES; count -= VF32_LANES, x += VF32_LANES, y += VF32_LANES)
        vf32_store(y, vf32_load_f16(x));
    if (count) {
        uint16_t tail[VF32_LANES] = {0};
        memcpy(tail, x, count * sizeof *x);
        vf32_store_n(y, vf32_load_f16(tail), count);
    }
}

static void FR_KERNEL(f32_to_f16)(void *target, const void *source, size_t count) {
    uint16_t *y = target;
    const float *x = source;
    for (; count >= VF32_LANES; count -= VF32_LANES, x += VF32_LANES, y += VF32_LANES)
        vf32_store_f16(y, vf32_load(x));
    if (count) {
        uint16_t tail[VF32_LANES];
        vf32_store_f16(tail, vf32_load_n(x, count));
        memcpy(y, tail, count * sizeof *y);
    }
}

static void FR_KERNEL(minifloat_decode)(float *restrict target, const uint8_t *restrict source,
                                        size_t count, const fr_minifloat *restrict format) {
    for (size_t i = 0; i < count; i++)
        target[i] = fr_minifloat_decode(*format, source[i]);
}

static void FR_KERNEL(minifloat_encode)(uint8_t *restrict target, const float *restrict source,
                                        size_t count, const fr_minifloat *restrict format) {
    for (size_t i = 0; i < count; i++)
        target[i] = (uint8_t)fr_minifloat_encode(*format, source[i]);
}

static void FR_KERNEL(widen_bits)(int32_t *restrict target, const uint8_t *restrict source,
                                  size_t count, int bits, bool is_signed) {
    const int32_t mask = (1 << bits) - 1, sign = is_signed ? 1 << (bits - 1) : 0;
    for (size_t i = 0; i < count; i++)
        target[i] = ((source[i] & mask) ^ sign) - sign;
}

static void FR_KERNEL(narrow_bits)(uint8_t *restrict target, const int32_t *restrict source,
                                   size_t count, int bits) {
    for (size_t i = 0; i < count; i++)
        target[i] = (uint8_t)(source[i] & ((1 << bits) - 1));
}

#define K FR_KERNEL
const fr_convert_kernels FR_KERNEL(fr_convert_kernels) = {
    .between_lanes =
        {
            [FR_LANE_F32] = {NULL, K(f64_to_f32), K(i32_to_f32), K(i64_to_f32), K(u64_to_f32)},
            [FR_LANE_F64] = {K(f32_to_f64), NULL, K(i32_to_f64), K(i64_to_f64), K(u64_to_f64)},
            [FR_LANE_I32] = {K(f32_to_i32), K(f64_to_i32), NULL, K(u64_to_u32), K(u64_to_u32)},
            [FR_LANE_I64] = {K(f32_to_i64), K(f64_to_i64), K(i32_to_i64), NULL, NULL},
            [FR_LANE_U64] = {K(f32_to_u64), K(f64_to_u64), K(i32_to_i64), NULL, NULL},
            [FR_LANE_U8] = {K(f32_to_bool), K(f64_to_bool), K(i32_to_bool), K(u64_to_bool),
                            K(u64_to_bool)},
        },
    .widen =
        {
            [FR_STORAGE_F16] = K(f16_to_f32),
            [FR_STORAGE_BF16] = K(bf16_to_f32),
            [FR_STORAGE_BOOL] = K(bool_to_i32),
            [FR_STORAGE_I8] = K(i8_to_i32),
            [FR_STORAGE_U8] = K(u8_to_i32),
            [FR_STORAGE_I16] = K(i16_to_i32),
            [FR_STORAGE_U16] = K(u16_to_i32),
            [FR_STORAGE_U32] = K(u32_to_i64),
        },
    .narrow =
        {
            [FR_STORAGE_F16] = K(f32_to_f16),
            [FR_STORAGE_BF16] = K(f32_to_bf16),
            [FR_STORAGE_BOOL] = K(i32_to_bool),
            [FR_STORAGE_I8] = K(i32_to_u8),
            [FR_STORAGE_U8] = K(i32_to_u8),
            [FR_STORAGE_I16] = K(i32_to_u16),
            [FR_STORAGE_U16] = K(i32_to_u16),
            [FR_STORAGE_U32] = K(u64_to_u32),
        },
    .f64_to_odd_f32 = K(f64_to_odd_f32),
    .decode = K(minifloat_decode),
    .encode = K(minifloat_encode),
    .widen_bits = K(widen_bits),
    .narrow_bits = K(narrow_bits),
};
