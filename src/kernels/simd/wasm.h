/* WebAssembly's SIMD128, with or without relaxed SIMD. The relaxed kernels are only for hosts whose
 * multiply-add is fused. Hosts assign the registers, and those on x86 have 15 to give. */
#ifndef FR_KERNELS_SIMD_WASM_H
#define FR_KERNELS_SIMD_WASM_H

#include <string.h>
#include <wasm_simd128.h>

#include "kernels/minifloat.h"

#ifdef __wasm_relaxed_simd__
#define FR_KERNEL(name) name##_relaxed
#define FR_ISA_NAME "relaxed"
#else
#define FR_KERNEL(name) name##_simd128
#define FR_ISA_NAME "simd128"
#endif

#define VF32_LANES ((size_t)4)
#define VECTOR_REGISTERS 16
#define HAS_MASK_REGISTERS 0

/* 12 sums, 2 vectors of B and a broadcast of A. In Chromium on Ice Lake, 4 and 5 rows are up to 10%
 * slower. */
#define GEMM_TILE_ROWS 6
#define GEMM_TILE_VECTORS 2

/* Clang moves each operation down to its one user, which turns an unrolled tile inside out, and the
 * host then spills the sums: a quarter slower. Nor is there a prefetch to unroll for. */
#define GEMM_UNROLLS_DEPTH 0

typedef v128_t vf32;
typedef v128_t vmask;
typedef v128_t vi32;
typedef v128_t vpair;

/* There are no masked loads or stores, so tails go by halves and lanes. */
FR_INLINE v128_t load_words(const void *source, size_t n) {
    if (n >= VF32_LANES)
        return wasm_v128_load(source);
    if (n < 2)
        return n ? wasm_v128_load32_zero(source) : wasm_i32x4_splat(0);
    const v128_t half = wasm_v128_load64_zero(source);
    return n == 2 ? half : wasm_v128_load32_lane((const char *)source + 8, half, 2);
}

FR_INLINE void store_words(void *target, v128_t x, size_t n) {
    if (n >= VF32_LANES) {
        wasm_v128_store(target, x);
    } else if (n >= 2) {
        wasm_v128_store64_lane(target, x, 0);
        if (n == 3)
            wasm_v128_store32_lane((char *)target + 8, x, 2);
    } else if (n) {
        wasm_v128_store32_lane(target, x, 0);
    }
}

// clang-format off
FR_INLINE vf32 vf32_splat(float x) { return wasm_f32x4_splat(x); }
FR_INLINE vf32 vf32_load(const float *source) { return wasm_v128_load(source); }
FR_INLINE void vf32_store(float *target, vf32 x) { wasm_v128_store(target, x); }
FR_INLINE vf32 vf32_load_bytes(const void *source) { return wasm_v128_load(source); }
FR_INLINE vf32 vf32_load_bf16(const uint16_t *source) { return wasm_i32x4_shl(wasm_u32x4_load16x4(source), 16); }

FR_INLINE vmask vmask_first(size_t n) { return wasm_u32x4_lt(wasm_u32x4_const(0, 1, 2, 3), wasm_u32x4_splat(n)); }
FR_INLINE vf32 vf32_load_n(const float *source, size_t n) { return load_words(source, n); }
FR_INLINE vf32 vf32_load_bytes_n(const void *source, size_t n) { return load_words(source, n); }
FR_INLINE void vf32_store_n(float *target, vf32 x, size_t n) { store_words(target, x, n); }

FR_INLINE vf32 vf32_add(vf32 a, vf32 b) { return wasm_f32x4_add(a, b); }
FR_INLINE vf32 vf32_sub(vf32 a, vf32 b) { return wasm_f32x4_sub(a, b); }
FR_INLINE vf32 vf32_mul(vf32 a, vf32 b) { return wasm_f32x4_mul(a, b); }
FR_INLINE vf32 vf32_div(vf32 a, vf32 b) { return wasm_f32x4_div(a, b); }
FR_INLINE vf32 vf32_sqrt(vf32 x) { return wasm_f32x4_sqrt(x); }
FR_INLINE vf32 vf32_abs(vf32 x) { return wasm_f32x4_abs(x); }
FR_INLINE vf32 vf32_neg(vf32 x) { return wasm_f32x4_neg(x); }
FR_INLINE vf32 vf32_flip_sign(vf32 x, vf32 by) { return wasm_v128_xor(x, wasm_v128_and(by, wasm_u32x4_splat(FR_F32_SIGN))); }
FR_INLINE vf32 vf32_floor(vf32 x) { return wasm_f32x4_floor(x); }
FR_INLINE vf32 vf32_round(vf32 x) { return wasm_f32x4_nearest(x); }

/* The pseudo-minimum and pseudo-maximum give their first operand for a NaN. */
FR_INLINE vf32 vf32_min(vf32 a, vf32 b) { return wasm_f32x4_pmin(b, a); }
FR_INLINE vf32 vf32_max(vf32 a, vf32 b) { return wasm_f32x4_pmax(b, a); }

FR_INLINE vmask vf32_less(vf32 a, vf32 b) { return wasm_f32x4_lt(a, b); }
FR_INLINE vmask vf32_equal(vf32 a, vf32 b) { return wasm_f32x4_eq(a, b); }
FR_INLINE vmask vf32_is_nan(vf32 x) { return wasm_f32x4_ne(x, x); }
FR_INLINE bool vmask_all(vmask mask) { return wasm_i32x4_all_true(mask); }

FR_INLINE vf32 vf32_gather(const float *source, const int32_t *at) { return wasm_f32x4_make(source[at[0]], source[at[1]], source[at[2]], source[at[3]]); }
FR_INLINE vf32 vf32_shift_into_exponent(vf32 x) { return wasm_i32x4_shl(x, 23); }
FR_INLINE vf32 vf32_shift_into_sign(vf32 x) { return wasm_i32x4_shl(x, 31); }

#ifdef __wasm_relaxed_simd__
FR_INLINE vf32 vf32_muladd(vf32 a, vf32 b, vf32 c) { return wasm_f32x4_relaxed_madd(a, b, c); }
FR_INLINE vf32 vf32_muladd_fused(vf32 a, vf32 b, vf32 c) { return vf32_muladd(a, b, c); }
FR_INLINE vf32 vf32_select(vmask mask, vf32 chosen, vf32 otherwise) { return wasm_i32x4_relaxed_laneselect(chosen, otherwise, mask); }
FR_INLINE vi32 vi32_nearest(vf32 x) { return wasm_i32x4_relaxed_trunc_f32x4(vf32_round(x)); }
#else
FR_INLINE vf32 vf32_muladd(vf32 a, vf32 b, vf32 c) { return vf32_add(vf32_mul(a, b), c); }
FR_INLINE vf32 vf32_select(vmask mask, vf32 chosen, vf32 otherwise) { return wasm_v128_bitselect(chosen, otherwise, mask); }
FR_INLINE vi32 vi32_nearest(vf32 x) { return wasm_i32x4_trunc_sat_f32x4(vf32_round(x)); }
// clang-format on

typedef double wide_lanes __attribute__((vector_size(32)));

FR_INLINE vf32 vf32_muladd_fused(vf32 a, vf32 b, vf32 c) {
    const wide_lanes product = __builtin_convertvector((__f32x4)a, wide_lanes) *
                               __builtin_convertvector((__f32x4)b, wide_lanes);
    return (vf32) __builtin_convertvector(product + __builtin_convertvector((__f32x4)c, wide_lanes),
                                          __f32x4);
}
#endif

/* There is no instruction for it. The load extends the sign, so that it lands in its place. */
FR_INLINE vf32 vf32_load_f16(const uint16_t *source) {
    const v128_t code = wasm_i32x4_load16x4(source);
    const v128_t magnitude = wasm_v128_and(code, wasm_i32x4_splat(0x7FFF));
    const v128_t normal =
        wasm_i32x4_add(wasm_i32x4_shl(magnitude, 13), wasm_i32x4_splat((127 - 15) << 23));
    const v128_t subnormal = vf32_mul(wasm_f32x4_convert_i32x4(magnitude), vf32_splat(0x1p-24F));
    const v128_t finite =
        vf32_select(wasm_i32x4_lt(magnitude, wasm_i32x4_splat(0x400)), subnormal, normal);
    const v128_t special = wasm_v128_and(wasm_i32x4_gt(magnitude, wasm_i32x4_splat(0x7BFF)),
                                         wasm_u32x4_splat(FR_F32_INFINITY));
    return vf32_flip_sign(wasm_v128_or(finite, special), code);
}

FR_INLINE void vf32_store_f16(uint16_t *target, vf32 x) {
    FR_UNROLL
    for (size_t i = 0; i < VF32_LANES; i++)
        target[i] = (uint16_t)fr_minifloat_encode(FR_F16_FORMAT, ((__f32x4)x)[i]);
}

FR_INLINE float vf32_sum_lanes(vf32 x) {
    x = vf32_add(x, wasm_i32x4_shuffle(x, x, 2, 3, 2, 3));
    return wasm_f32x4_extract_lane(x, 0) + wasm_f32x4_extract_lane(x, 1);
}

FR_INLINE float vf32_max_lanes(vf32 x) {
    x = vf32_max(x, wasm_i32x4_shuffle(x, x, 2, 3, 2, 3));
    return wasm_f32x4_extract_lane(vf32_max(x, wasm_i32x4_shuffle(x, x, 1, 1, 1, 1)), 0);
}

FR_INLINE void vf32_transpose(vf32 rows[VF32_LANES]) {
    const vf32 low02 = wasm_i32x4_shuffle(rows[0], rows[2], 0, 4, 1, 5);
    const vf32 high02 = wasm_i32x4_shuffle(rows[0], rows[2], 2, 6, 3, 7);
    const vf32 low13 = wasm_i32x4_shuffle(rows[1], rows[3], 0, 4, 1, 5);
    const vf32 high13 = wasm_i32x4_shuffle(rows[1], rows[3], 2, 6, 3, 7);
    rows[0] = wasm_i32x4_shuffle(low02, low13, 0, 4, 1, 5);
    rows[1] = wasm_i32x4_shuffle(low02, low13, 2, 6, 3, 7);
    rows[2] = wasm_i32x4_shuffle(high02, high13, 0, 4, 1, 5);
    rows[3] = wasm_i32x4_shuffle(high02, high13, 2, 6, 3, 7);
}

FR_INLINE vf32 vf32_split_exponent(vf32 x, vf32 least, vf32 *exponent) {
    const v128_t n = wasm_i32x4_shr(wasm_i32x4_sub(x, least), 23);
    *exponent = wasm_f32x4_convert_i32x4(n);
    return wasm_i32x4_sub(x, wasm_i32x4_shl(n, 23));
}

// clang-format off
FR_INLINE vi32 vi32_splat(int32_t x) { return wasm_i32x4_splat(x); }
FR_INLINE vi32 vi32_load(const void *source) { return wasm_v128_load(source); }
FR_INLINE void vi32_store(int32_t *target, vi32 x) { wasm_v128_store(target, x); }
FR_INLINE vi32 vi32_load_n(const int32_t *source, size_t n) { return load_words(source, n); }
FR_INLINE void vi32_store_n(int32_t *target, vi32 x, size_t n) { store_words(target, x, n); }
FR_INLINE vi32 vi32_load_u8(const uint8_t *source) { return wasm_u32x4_extend_low_u16x8(wasm_u16x8_extend_low_u8x16(wasm_v128_load32_zero(source))); }

FR_INLINE vi32 vi32_add(vi32 a, vi32 b) { return wasm_i32x4_add(a, b); }
FR_INLINE vi32 vi32_sub(vi32 a, vi32 b) { return wasm_i32x4_sub(a, b); }
FR_INLINE vi32 vi32_mul(vi32 a, vi32 b) { return wasm_i32x4_mul(a, b); }
FR_INLINE vi32 vi32_and(vi32 a, vi32 b) { return wasm_v128_and(a, b); }
FR_INLINE vi32 vi32_xor(vi32 a, vi32 b) { return wasm_v128_xor(a, b); }
FR_INLINE vi32 vi32_shift_left(vi32 x, int count) { return wasm_i32x4_shl(x, (uint32_t)count); }
FR_INLINE vi32 vi32_shift_right(vi32 x, int count) { return wasm_u32x4_shr(x, (uint32_t)count); }
FR_INLINE vf32 vi32_to_f32(vi32 x) { return wasm_f32x4_convert_i32x4(x); }

FR_INLINE vpair vpair_of(vi32 x) { return x; }
FR_INLINE vpair vpair_splat(const int16_t *pair) { return wasm_v128_load32_splat(pair); }
FR_INLINE vpair vpair_load_i8(const int8_t *source) { return wasm_i16x8_load8x8(source); }
FR_INLINE vi32 vpair_dot_add(vpair a, vpair b, vi32 sum) { return vi32_add(sum, wasm_i32x4_dot_i16x8(a, b)); }
// clang-format on

FR_INLINE vi32 vi32_dot_small(vi32 small, vi32 x, vi32 partial) {
#ifdef __wasm_relaxed_simd__
    return wasm_i16x8_add(partial, wasm_i16x8_relaxed_dot_i8x16_i7x16(x, small));
#else
    const v128_t even = wasm_i16x8_mul(wasm_v128_and(small, wasm_i16x8_splat(0xFF)),
                                       wasm_i16x8_shr(wasm_i16x8_shl(x, 8), 8));
    const v128_t odd = wasm_i16x8_mul(wasm_u16x8_shr(small, 8), wasm_i16x8_shr(x, 8));
    return wasm_i16x8_add(partial, wasm_i16x8_add(even, odd));
#endif
}

FR_INLINE vi32 vi32_small_total(vi32 partial) {
    return wasm_i32x4_extadd_pairwise_i16x8(partial);
}

FR_INLINE void vi32_store_u8(uint8_t *target, vi32 x) {
    const v128_t order = wasm_i32x4_const_splat(0x0C080400);
    wasm_v128_store32_lane(target, wasm_i8x16_swizzle(x, order), 0);
}

FR_INLINE void vi32_store_u8_twice(uint8_t *target, vi32 first, vi32 second, uint8_t flip) {
    const v128_t halves = wasm_i16x8_narrow_i32x4(first, second);
    const v128_t bytes = wasm_u8x16_narrow_i16x8(halves, halves);
    wasm_v128_store64_lane(target, wasm_v128_xor(bytes, wasm_u8x16_splat(flip)), 0);
}

#endif
