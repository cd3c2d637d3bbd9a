/* NEON on little-endian AArch64, with or without dot products: 32 registers of 4 floats. */
#ifndef FR_KERNELS_SIMD_NEON_H
#define FR_KERNELS_SIMD_NEON_H

#include <arm_neon.h>
#include <string.h>

#include "base/common.h"

#ifdef FR_ISA_NEONDOT
#define FR_KERNEL(name) name##_neondot
#define FR_ISA_NAME "neondot"
#else
#define FR_KERNEL(name) name##_neon
#define FR_ISA_NAME "neon"
#endif

#define VF32_LANES ((size_t)4)
#define VECTOR_REGISTERS 32
#define HAS_MASK_REGISTERS 0

/* 24 sums, 4 vectors of B and a few elements of A fill the registers. */
#define GEMM_TILE_ROWS 6
#define GEMM_TILE_VECTORS 4

typedef float32x4_t vf32;
typedef uint32x4_t vmask;

// clang-format off
FR_INLINE uint32x4_t bits_of_lanes(vf32 x) { return vreinterpretq_u32_f32(x); }
FR_INLINE vf32 lanes_of_bits(uint32x4_t bits) { return vreinterpretq_f32_u32(bits); }

FR_INLINE vf32 vf32_splat(float x) { return vdupq_n_f32(x); }
FR_INLINE vf32 vf32_load(const float *source) { return vld1q_f32(source); }
FR_INLINE void vf32_store(float *target, vf32 x) { vst1q_f32(target, x); }
FR_INLINE vf32 vf32_load_bytes(const void *source) { return vreinterpretq_f32_u8(vld1q_u8(source)); }
FR_INLINE vf32 vf32_load_f16(const uint16_t *source) { return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(source))); }
FR_INLINE void vf32_store_f16(uint16_t *target, vf32 x) { vst1_u16(target, vreinterpret_u16_f16(vcvt_f16_f32(x))); }
FR_INLINE vf32 vf32_load_bf16(const uint16_t *source) { return vreinterpretq_f32_u32(vshll_n_u16(vld1_u16(source), 16)); }
// clang-format on

FR_INLINE uint32_t load_word(const void *source, size_t index) {
    uint32_t word;
    memcpy(&word, (const char *)source + index * sizeof word, sizeof word);
    return word;
}

/* There are no masked loads or stores, so tails go lane by lane. */
FR_INLINE uint32x4_t load_words(const void *source, size_t n) {
    if (n >= VF32_LANES)
        return bits_of_lanes(vf32_load_bytes(source));
    uint32x4_t x = vdupq_n_u32(0);
    if (n > 0)
        x = vsetq_lane_u32(load_word(source, 0), x, 0);
    if (n > 1)
        x = vsetq_lane_u32(load_word(source, 1), x, 1);
    if (n > 2)
        x = vsetq_lane_u32(load_word(source, 2), x, 2);
    return x;
}

FR_INLINE void store_words(void *target, uint32x4_t x, size_t n) {
    FR_UNROLL
    for (size_t i = 0; i < VF32_LANES; i++)
        if (i < n)
            memcpy((char *)target + i * sizeof(uint32_t), &(uint32_t){x[i]}, sizeof(uint32_t));
}

// clang-format off
FR_INLINE vmask vmask_first(size_t n) { return vcltq_u32((uint32x4_t){0, 1, 2, 3}, vdupq_n_u32((uint32_t)n)); }
FR_INLINE vf32 vf32_load_n(const float *source, size_t n) { return lanes_of_bits(load_words(source, n)); }
FR_INLINE vf32 vf32_load_bytes_n(const void *source, size_t n) { return lanes_of_bits(load_words(source, n)); }
FR_INLINE void vf32_store_n(float *target, vf32 x, size_t n) { store_words(target, bits_of_lanes(x), n); }

FR_INLINE vf32 vf32_add(vf32 a, vf32 b) { return vaddq_f32(a, b); }
FR_INLINE vf32 vf32_sub(vf32 a, vf32 b) { return vsubq_f32(a, b); }
FR_INLINE vf32 vf32_mul(vf32 a, vf32 b) { return vmulq_f32(a, b); }
FR_INLINE vf32 vf32_div(vf32 a, vf32 b) { return vdivq_f32(a, b); }
FR_INLINE vf32 vf32_sqrt(vf32 x) { return vsqrtq_f32(x); }
FR_INLINE vf32 vf32_abs(vf32 x) { return vabsq_f32(x); }
FR_INLINE vf32 vf32_neg(vf32 x) { return vnegq_f32(x); }
FR_INLINE vf32 vf32_flip_sign(vf32 x, vf32 by) { return lanes_of_bits(veorq_u32(bits_of_lanes(x), vandq_u32(bits_of_lanes(by), vdupq_n_u32(1U << 31)))); }
FR_INLINE vf32 vf32_floor(vf32 x) { return vrndmq_f32(x); }
FR_INLINE vf32 vf32_round(vf32 x) { return vrndnq_f32(x); }
FR_INLINE vf32 vf32_muladd(vf32 a, vf32 b, vf32 c) { return vfmaq_f32(c, a, b); }
FR_INLINE vf32 vf32_muladd_fused(vf32 a, vf32 b, vf32 c) { return vfmaq_f32(c, a, b); }

/* Neither FMIN nor FMINNM gives the second operand for a NaN, which kernels rely on both ways. */
FR_INLINE vf32 vf32_min(vf32 a, vf32 b) { return vbslq_f32(vcltq_f32(a, b), a, b); }
FR_INLINE vf32 vf32_max(vf32 a, vf32 b) { return vbslq_f32(vcgtq_f32(a, b), a, b); }

FR_INLINE vmask vf32_less(vf32 a, vf32 b) { return vcltq_f32(a, b); }
FR_INLINE vmask vf32_equal(vf32 a, vf32 b) { return vceqq_f32(a, b); }
FR_INLINE vmask vf32_is_nan(vf32 x) { return vmvnq_u32(vceqq_f32(x, x)); }
FR_INLINE bool vmask_all(vmask mask) { return vminvq_u32(mask) != 0; }
FR_INLINE vf32 vf32_select(vmask mask, vf32 chosen, vf32 otherwise) { return vbslq_f32(mask, chosen, otherwise); }

FR_INLINE vf32 vf32_gather(const float *source, const int32_t *at) { return (vf32){source[at[0]], source[at[1]], source[at[2]], source[at[3]]}; }
FR_INLINE float vf32_sum_lanes(vf32 x) { return vaddvq_f32(x); }
FR_INLINE float vf32_max_lanes(vf32 x) { return vmaxvq_f32(x); }

FR_INLINE vf32 vf32_shift_into_exponent(vf32 x) { return lanes_of_bits(vshlq_n_u32(bits_of_lanes(x), 23)); }
FR_INLINE vf32 vf32_shift_into_sign(vf32 x) { return lanes_of_bits(vshlq_n_u32(bits_of_lanes(x), 31)); }
// clang-format on

FR_INLINE void vf32_transpose(vf32 rows[VF32_LANES]) {
    const vf32 low02 = vzip1q_f32(rows[0], rows[2]), high02 = vzip2q_f32(rows[0], rows[2]);
    const vf32 low13 = vzip1q_f32(rows[1], rows[3]), high13 = vzip2q_f32(rows[1], rows[3]);
    rows[0] = vzip1q_f32(low02, low13);
    rows[1] = vzip2q_f32(low02, low13);
    rows[2] = vzip1q_f32(high02, high13);
    rows[3] = vzip2q_f32(high02, high13);
}

FR_INLINE vf32 vf32_split_exponent(vf32 x, vf32 least, vf32 *exponent) {
    const uint32x4_t bits = bits_of_lanes(x);
    const int32x4_t n =
        vshrq_n_s32(vreinterpretq_s32_u32(vsubq_u32(bits, bits_of_lanes(least))), 23);
    *exponent = vcvtq_f32_s32(n);
    return lanes_of_bits(vsubq_u32(bits, vshlq_n_u32(vreinterpretq_u32_s32(n), 23)));
}

/* The firsts of the pairs fill the low half of a vpair and the seconds the high half, so that two
 * widening multiply-adds make their dot products. */
typedef uint32x4_t vi32;
typedef int16x8_t vpair;

// clang-format off
FR_INLINE vi32 vi32_splat(int32_t x) { return vdupq_n_u32((uint32_t)x); }
FR_INLINE vi32 vi32_load(const void *source) { return vreinterpretq_u32_u8(vld1q_u8(source)); }
FR_INLINE void vi32_store(int32_t *target, vi32 x) { vst1q_s32(target, vreinterpretq_s32_u32(x)); }
FR_INLINE vi32 vi32_load_n(const int32_t *source, size_t n) { return load_words(source, n); }
FR_INLINE void vi32_store_n(int32_t *target, vi32 x, size_t n) { store_words(target, x, n); }
FR_INLINE vi32 vi32_load_u8(const uint8_t *source) { return vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(load_word(source, 0))))); }

FR_INLINE vi32 vi32_add(vi32 a, vi32 b) { return vaddq_u32(a, b); }
FR_INLINE vi32 vi32_sub(vi32 a, vi32 b) { return vsubq_u32(a, b); }
FR_INLINE vi32 vi32_mul(vi32 a, vi32 b) { return vmulq_u32(a, b); }
FR_INLINE vi32 vi32_and(vi32 a, vi32 b) { return vandq_u32(a, b); }
FR_INLINE vi32 vi32_xor(vi32 a, vi32 b) { return veorq_u32(a, b); }
FR_INLINE vi32 vi32_shift_left(vi32 x, int count) { return vshlq_u32(x, vdupq_n_s32(count)); }
FR_INLINE vi32 vi32_shift_right(vi32 x, int count) { return vshlq_u32(x, vdupq_n_s32(-count)); }
FR_INLINE vf32 vi32_to_f32(vi32 x) { return vcvtq_f32_s32(vreinterpretq_s32_u32(x)); }
FR_INLINE vi32 vi32_nearest(vf32 x) { return vreinterpretq_u32_s32(vcvtnq_s32_f32(x)); }
// clang-format on

FR_INLINE void vi32_store_u8(uint8_t *target, vi32 x) {
    const uint8x8_t bytes = vqtbl1_u8(vreinterpretq_u8_u32(x), vcreate_u8(0x0C080400));
    store_words(target, vreinterpretq_u32_u8(vcombine_u8(bytes, bytes)), 1);
}

FR_INLINE void vi32_store_u8_twice(uint8_t *target, vi32 first, vi32 second, uint8_t flip) {
    vi32_store_u8(target, vi32_xor(first, vi32_splat(flip)));
    vi32_store_u8(target + VF32_LANES, vi32_xor(second, vi32_splat(flip)));
}

FR_INLINE vpair vpair_of(vi32 x) {
    const uint8x16_t order = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    return vreinterpretq_s16_u8(vqtbl1q_u8(vreinterpretq_u8_u32(x), order));
}

FR_INLINE vpair vpair_splat(const int16_t *pair) {
    return vpair_of(vdupq_n_u32(load_word(pair, 0)));
}

FR_INLINE vpair vpair_load_i8(const int8_t *source) {
    return vpair_of(vreinterpretq_u32_s16(vmovl_s8(vld1_s8(source))));
}

FR_INLINE vi32 vpair_dot_add(vpair a, vpair b, vi32 sum) {
    const int32x4_t firsts =
        vmlal_s16(vreinterpretq_s32_u32(sum), vget_low_s16(a), vget_low_s16(b));
    return vreinterpretq_u32_s32(vmlal_high_s16(firsts, a, b));
}

#ifdef FR_ISA_NEONDOT
#define HAS_BYTE_DOT 1
#define BYTE_DOT_OFFSET 128 /* both operands are signed */

FR_INLINE vi32 vi32_dot_bytes(vi32 u, vi32 x, vi32 sum) {
    return vreinterpretq_u32_s32(
        vdotq_s32(vreinterpretq_s32_u32(sum), vreinterpretq_s8_u32(u), vreinterpretq_s8_u32(x)));
}
#else
FR_INLINE vi32 vi32_dot_small(vi32 small, vi32 x, vi32 partial) {
    const int8x16_t a = vreinterpretq_s8_u32(small), b = vreinterpretq_s8_u32(x);
    const int16x8_t pairs =
        vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b));
    return vreinterpretq_u32_s16(vaddq_s16(vreinterpretq_s16_u32(partial), pairs));
}

FR_INLINE vi32 vi32_small_total(vi32 partial) {
    return vreinterpretq_u32_s32(vpaddlq_s16(vreinterpretq_s16_u32(partial)));
}
#endif

#endif
