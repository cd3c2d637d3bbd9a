/* The vector operations that kernels are written in. The build defines one FR_ISA_* macro; scalar.h
 * says what each operation means. */
#ifndef FR_KERNELS_SIMD_SIMD_H
#define FR_KERNELS_SIMD_SIMD_H

#define FR_UNROLL _Pragma("GCC unroll 32")
#define FR_NO_UNROLL _Pragma("GCC unroll 1")
#define FR_UNROLL_TWICE _Pragma("GCC unroll 2")

#if defined(FR_ISA_AVX2) || defined(FR_ISA_AVX2VNNI)
#include "kernels/simd/avx2.h"
#elif defined(FR_ISA_AVX512) || defined(FR_ISA_AVX512VNNI)
#include "kernels/simd/avx512.h"
#elif defined(FR_ISA_NEON) || defined(FR_ISA_NEONDOT)
#include "kernels/simd/neon.h"
#elif defined(FR_ISA_SIMD128) || defined(FR_ISA_RELAXED)
#include "kernels/simd/wasm.h"
#else
#include "kernels/simd/scalar.h"
#endif

#ifndef GEMM_UNROLLS_DEPTH
#define GEMM_UNROLLS_DEPTH 1
#endif

#ifndef GEMM_TILE_PANELS
#define GEMM_TILE_PANELS 1
#endif

/* vf32_muladd, in the inner loop of a tile. */
#ifndef vf32_accumulate
#define vf32_accumulate vf32_muladd
#endif

#ifndef vpair_dot_add_two
FR_INLINE void vpair_dot_add_two(vpair a, const vpair *b, vi32 *sums) {
    sums[0] = vpair_dot_add(a, b[0], sums[0]);
    sums[1] = vpair_dot_add(a, b[1], sums[1]);
}
#endif

/* With it, vi32_dot_bytes(u, x, sum) adds the exact products of each lane's four bytes. Those of
 * `x` are signed, and those of `u` are unsigned numbers less BYTE_DOT_OFFSET. */
#ifdef HAS_BYTE_DOT
FR_INLINE vi32 vi32_dot_small(vi32 small, vi32 x, vi32 partial) {
    return vi32_dot_bytes(small, x, partial);
}

FR_INLINE vi32 vi32_small_total(vi32 partial) {
    return partial;
}
#else
#define HAS_BYTE_DOT 0
#define BYTE_DOT_OFFSET 0
#endif

/* Fetches memory some way past an address, which need not be part of any object. */
FR_INLINE void prefetch_past(const void *address, size_t distance_bytes) {
    __builtin_prefetch(
        (const void *)((uintptr_t)address + distance_bytes)); // NOLINT(performance-no-int-to-ptr)
}

/* The first `count` lanes, all of them if `count` is VF32_LANES or more. */
FR_INLINE vf32 vf32_load_upto(const float *source, size_t count) {
    return count >= VF32_LANES ? vf32_load(source) : vf32_load_n(source, count);
}

FR_INLINE void vf32_store_upto(float *target, vf32 x, size_t count) {
    if (count >= VF32_LANES)
        vf32_store(target, x);
    else
        vf32_store_n(target, x, count);
}

/* Keeps NaN. If low > high, gives high. */
FR_INLINE vf32 vf32_clamp(vf32 x, vf32 low, vf32 high) {
    return vf32_min(high, vf32_max(low, x));
}

FR_INLINE vi32 vi32_load_upto(const int32_t *source, size_t count) {
    return count >= VF32_LANES ? vi32_load(source) : vi32_load_n(source, count);
}

FR_INLINE void vi32_store_upto(int32_t *target, vi32 x, size_t count) {
    if (count >= VF32_LANES)
        vi32_store(target, x);
    else
        vi32_store_n(target, x, count);
}

#if !HAS_MASK_REGISTERS
FR_INLINE vi32 vi32_load_u8_n(const uint8_t *source, size_t n) {
    uint8_t lanes[VF32_LANES] = {0};
    for (size_t i = 0; i < n; i++)
        lanes[i] = source[i];
    return vi32_load_u8(lanes);
}

FR_INLINE void vi32_store_u8_n(uint8_t *target, vi32 x, size_t n) {
    uint8_t lanes[VF32_LANES] = {0};
    vi32_store_u8(lanes, x);
    for (size_t i = 0; i < n; i++)
        target[i] = lanes[i];
}
#endif

FR_INLINE vi32 vi32_load_u8_upto(const uint8_t *source, size_t count) {
    return count >= VF32_LANES ? vi32_load_u8(source) : vi32_load_u8_n(source, count);
}

FR_INLINE void vi32_store_u8_upto(uint8_t *target, vi32 x, size_t count) {
    if (count >= VF32_LANES)
        vi32_store_u8(target, x);
    else
        vi32_store_u8_n(target, x, count);
}

/* Rounds, adds a whole number and saturates to [low, high]. NaN gives `low`. */
FR_INLINE vf32 vf32_quantize(vf32 x, vf32 zero_point, vf32 low, vf32 high) {
    return vf32_min(vf32_max(vf32_add(vf32_round(x), zero_point), low), high);
}

#endif
