/* A conversion has up to three steps: widen to the source's lane, cross to the target's lane, and
 * narrow. Between steps, a block of elements waits on the stack. */
#include "tensor/convert.h"

#include <math.h>

#include "kernels/convert.h"
#include "kernels/kernels.h"

#define BLOCK 512

typedef struct encoding {
    fr_lane lane;
    fr_storage storage;
    bool is_tiny; /* a float of 8 bits or fewer, or an integer of 4 or fewer: `storage` is unused */
    fr_minifloat format;
} encoding;

#define MINIFLOAT(...)                                                                             \
    {                                                                                              \
        FR_LANE_F32, .is_tiny = true, .format = { __VA_ARGS__ }                                    \
    }

static const encoding encodings[FR_DTYPE_COUNT] = {
    [FR_FLOAT32] = {.lane = FR_LANE_F32},
    [FR_FLOAT64] = {.lane = FR_LANE_F64},
    [FR_INT32] = {.lane = FR_LANE_I32},
    [FR_INT64] = {.lane = FR_LANE_I64},
    [FR_UINT64] = {.lane = FR_LANE_U64},
    [FR_FLOAT16] = {FR_LANE_F32, .storage = FR_STORAGE_F16},
    [FR_BFLOAT16] = {FR_LANE_F32, .storage = FR_STORAGE_BF16},
    [FR_BOOL] = {FR_LANE_I32, .storage = FR_STORAGE_BOOL},
    [FR_INT8] = {FR_LANE_I32, .storage = FR_STORAGE_I8},
    [FR_UINT8] = {FR_LANE_I32, .storage = FR_STORAGE_U8},
    [FR_INT16] = {FR_LANE_I32, .storage = FR_STORAGE_I16},
    [FR_UINT16] = {FR_LANE_I32, .storage = FR_STORAGE_U16},
    [FR_UINT32] = {FR_LANE_I64, .storage = FR_STORAGE_U32},
    [FR_INT4] = {FR_LANE_I32, .is_tiny = true},
    [FR_UINT4] = {FR_LANE_I32, .is_tiny = true},
    [FR_INT2] = {FR_LANE_I32, .is_tiny = true},
    [FR_UINT2] = {FR_LANE_I32, .is_tiny = true},
    [FR_FLOAT8_E8M0] = {FR_LANE_F32, .is_tiny = true},
    [FR_FLOAT8_E4M3FN] = MINIFLOAT(3, 7, 0x80, 0x7E, 0x7F, 0x7F),
    [FR_FLOAT8_E4M3FNUZ] = MINIFLOAT(3, 8, 0x80, 0x7F, 0x80, 0x80),
    [FR_FLOAT8_E5M2] = MINIFLOAT(2, 15, 0x80, 0x7B, 0x7C, 0x7E),
    [FR_FLOAT8_E5M2FNUZ] = MINIFLOAT(2, 16, 0x80, 0x7F, 0x80, 0x80),
    /* It has no NaN, which so gets a code beyond the byte and is stored as zero. */
    [FR_FLOAT4_E2M1] = MINIFLOAT(1, 1, 0x8, 0x7, 0x7, 0x100),
};

fr_lane fr_lane_of(fr_dtype dtype) {
    return encodings[dtype].lane;
}

fr_dtype fr_lane_dtype(fr_lane lane) {
    static const fr_dtype dtypes[FR_LANE_COUNT] = {
        [FR_LANE_F32] = FR_FLOAT32, [FR_LANE_F64] = FR_FLOAT64, [FR_LANE_I32] = FR_INT32,
        [FR_LANE_I64] = FR_INT64,   [FR_LANE_U64] = FR_UINT64,  [FR_LANE_U8] = FR_UINT8,
        [FR_LANE_I8] = FR_INT8};
    return dtypes[lane];
}

/* float8e8m0 is a float32's exponent field alone: 2^(code - 127), or NaN. */
#define E8M0_NAN 0xFF
#define E8M0_LEAST 0x1p-127F
#define E8M0_MOST 0x1p127F

static float decode_e8m0(uint8_t code) {
    if (code == E8M0_NAN)
        return NAN;
    return code ? fr_f32_from_bits((uint32_t)code << 23) : E8M0_LEAST;
}

static uint8_t encode_e8m0(float x, fr_narrowing narrowing) {
    static const uint32_t carries[] = {
        [FR_ROUND_UP] = 0x7FFFFF, [FR_ROUND_DOWN] = 0, [FR_ROUND_NEAREST] = 0x400000};
    x = fabsf(x);
    if (narrowing.saturates && (x < E8M0_LEAST || x > E8M0_MOST))
        return x < 1 ? 0 : E8M0_NAN - 1;
    if (!(x >= E8M0_LEAST && x <= E8M0_MOST))
        return E8M0_NAN;
    /* Doubling makes the lowest binade, which is subnormal, round like the others. */
    const uint32_t bits = x < 1 ? fr_f32_bits(2 * x) - (1U << 23) : fr_f32_bits(x);
    return (uint8_t)((bits + carries[narrowing.round_mode]) >> 23);
}

static bool is_lane(fr_dtype dtype) {
    return encodings[dtype].storage == FR_STORAGE_LANE && !encodings[dtype].is_tiny;
}

static void widen(const fr_convert_kernels *kernels, void *target, const void *source,
                  fr_dtype from, size_t count) {
    const encoding *e = &encodings[from];
    if (!e->is_tiny) {
        kernels->widen[e->storage](target, source, count);
    } else if (e->lane == FR_LANE_I32) {
        kernels->widen_bits(target, source, count, fr_dtype_bits(from),
                            from == FR_INT4 || from == FR_INT2);
    } else if (from != FR_FLOAT8_E8M0) {
        kernels->decode(target, source, count, &e->format);
    } else {
        for (size_t i = 0; i < count; i++)
            ((float *)target)[i] = decode_e8m0(((const uint8_t *)source)[i]);
    }
}

static void narrow(const fr_convert_kernels *kernels, void *target, fr_dtype to, const void *source,
                   size_t count, fr_narrowing narrowing) {
    const encoding *e = &encodings[to];
    if (!e->is_tiny) {
        kernels->narrow[e->storage](target, source, count);
    } else if (e->lane == FR_LANE_I32) {
        kernels->narrow_bits(target, source, count, fr_dtype_bits(to));
    } else if (to != FR_FLOAT8_E8M0) {
        fr_minifloat format = e->format;
        format.overflow = narrowing.saturates ? format.largest : format.overflow;
        kernels->encode(target, source, count, &format);
    } else {
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)target)[i] = encode_e8m0(((const float *)source)[i], narrowing);
    }
}

typedef struct route {
    bool widens, narrows;
    fr_conversion crossings[2]; /* the first is NULL unless there are two */
} route;

static route route_between(const fr_convert_kernels *kernels, fr_dtype to, fr_dtype from) {
    const fr_lane start = fr_lane_of(from), end = to == FR_BOOL ? FR_LANE_U8 : fr_lane_of(to);
    route r = {.widens = !is_lane(from),
               .narrows = !is_lane(to) && to != FR_BOOL,
               .crossings = {NULL, kernels->between_lanes[end][start]}};
    const bool would_round_twice =
        r.narrows && end == FR_LANE_F32 && start != FR_LANE_F32 && fr_dtype_bits(from) > 16;
    if (would_round_twice) {
        r.crossings[0] = kernels->between_lanes[FR_LANE_F64][start];
        r.crossings[1] = kernels->f64_to_odd_f32;
    }
    return r;
}

typedef union block {
    float f32[BLOCK];
    double f64[BLOCK];
    int32_t i32[BLOCK];
    int64_t i64[BLOCK];
} block;

void fr_convert_with(void *target, fr_dtype to, const void *source, fr_dtype from, size_t count,
                     fr_narrowing narrowing) {
    const fr_convert_kernels *kernels = fr_kernels_get()->convert;
    const size_t target_size = fr_dtype_size(to), source_size = fr_dtype_size(from);
    const route r = route_between(kernels, to, from);
    const bool keeps_bits = to == from || !(r.widens || r.crossings[1] || r.narrows);
    if (keeps_bits) {
        if (count)
            memcpy(target, source, count * target_size);
        return;
    }
    const size_t stride = r.widens + (r.crossings[1] != NULL) + r.narrows > 1 ? BLOCK : count;
    block widened, halfway, crossed;
    for (size_t done = 0; done < count; done += stride) {
        const size_t n = FR_MIN(stride, count - done);
        const void *x = (const char *)source + done * source_size;
        void *y = (char *)target + done * target_size;
        if (r.widens) {
            widen(kernels, r.crossings[1] || r.narrows ? &widened : y, x, from, n);
            x = &widened;
        }
        if (r.crossings[0]) {
            r.crossings[0](&halfway, x, n);
            x = &halfway;
        }
        if (r.crossings[1]) {
            r.crossings[1](r.narrows ? &crossed : y, x, n);
            x = &crossed;
        }
        if (r.narrows)
            narrow(kernels, y, to, x, n, narrowing);
    }
}
