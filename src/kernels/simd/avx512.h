/* AVX-512 F, BW, DQ and VL: 32 registers of 16 floats, and mask registers for the tails. */
#ifndef FR_KERNELS_SIMD_AVX512_H
#define FR_KERNELS_SIMD_AVX512_H

#include <immintrin.h>
#include <string.h>

#include "base/common.h"

#ifdef FR_ISA_AVX512VNNI
#define FR_KERNEL(name) name##_avx512vnni
#define FR_ISA_NAME "avx512vnni"
#else
#define FR_KERNEL(name) name##_avx512
#define FR_ISA_NAME "avx512"
#endif

#define VF32_LANES ((size_t)16)
#define VECTOR_REGISTERS 32
#define HAS_MASK_REGISTERS 1

/* Ice Lake loads about one vector a cycle, so a tile needs two multiply-adds for each load: 6x64
 * has 24 for 10, and runs at 97% of the ceiling where 8x32 and 12x32 reach 85%. It spans two
 * panels, because narrower panels waste less on small layers. */
#define GEMM_TILE_ROWS 6
#define GEMM_TILE_VECTORS 2
#define GEMM_TILE_PANELS 2

typedef __m512 vf32;
typedef __mmask16 vmask;

// clang-format off
FR_INLINE vf32 vf32_splat(float x) { return _mm512_set1_ps(x); }
FR_INLINE vf32 vf32_load(const float *source) { return _mm512_loadu_ps(source); }
FR_INLINE void vf32_store(float *target, vf32 x) { _mm512_storeu_ps(target, x); }
FR_INLINE vf32 vf32_load_bytes(const void *source) { return _mm512_loadu_ps(source); }
FR_INLINE vf32 vf32_load_f16(const uint16_t *source) { return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)source)); }
FR_INLINE void vf32_store_f16(uint16_t *target, vf32 x) { _mm256_storeu_si256((void *)target, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)); }
FR_INLINE vf32 vf32_load_bf16(const uint16_t *source) { return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)source)), 16)); }

FR_INLINE vmask vmask_first(size_t n) { return (vmask)((1U << FR_MIN(n, VF32_LANES)) - 1); }
FR_INLINE vf32 vf32_load_n(const float *source, size_t n) { return _mm512_maskz_loadu_ps(vmask_first(n), source); }
FR_INLINE vf32 vf32_load_bytes_n(const void *source, size_t n) { return _mm512_maskz_loadu_ps(vmask_first(n), source); }
FR_INLINE void vf32_store_n(float *target, vf32 x, size_t n) { _mm512_mask_storeu_ps(target, vmask_first(n), x); }

FR_INLINE vf32 vf32_add(vf32 a, vf32 b) { return _mm512_add_ps(a, b); }
FR_INLINE vf32 vf32_sub(vf32 a, vf32 b) { return _mm512_sub_ps(a, b); }
FR_INLINE vf32 vf32_mul(vf32 a, vf32 b) { return _mm512_mul_ps(a, b); }
FR_INLINE vf32 vf32_div(vf32 a, vf32 b) { return _mm512_div_ps(a, b); }
FR_INLINE vf32 vf32_sqrt(vf32 x) { return _mm512_sqrt_ps(x); }
FR_INLINE vf32 vf32_abs(vf32 x) { return _mm512_andnot_ps(_mm512_set1_ps(-0.0F), x); }
FR_INLINE vf32 vf32_neg(vf32 x) { return _mm512_xor_ps(_mm512_set1_ps(-0.0F), x); }
FR_INLINE vf32 vf32_flip_sign(vf32 x, vf32 by) { return _mm512_xor_ps(x, _mm512_and_ps(_mm512_set1_ps(-0.0F), by)); }
FR_INLINE vf32 vf32_floor(vf32 x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC); }
FR_INLINE vf32 vf32_round(vf32 x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
FR_INLINE vf32 vf32_muladd(vf32 a, vf32 b, vf32 c) { return _mm512_fmadd_ps(a, b, c); }
FR_INLINE vf32 vf32_muladd_fused(vf32 a, vf32 b, vf32 c) { return _mm512_fmadd_ps(a, b, c); }
FR_INLINE vf32 vf32_min(vf32 a, vf32 b) { return _mm512_min_ps(a, b); }
FR_INLINE vf32 vf32_max(vf32 a, vf32 b) { return _mm512_max_ps(a, b); }

FR_INLINE vmask vf32_less(vf32 a, vf32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
FR_INLINE vmask vf32_equal(vf32 a, vf32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ); }
FR_INLINE vmask vf32_is_nan(vf32 x) { return _mm512_cmp_ps_mask(x, x, _CMP_UNORD_Q); }
FR_INLINE bool vmask_all(vmask mask) { return mask == 0xffff; }
FR_INLINE vf32 vf32_select(vmask mask, vf32 chosen, vf32 otherwise) { return _mm512_mask_blend_ps(mask, otherwise, chosen); }
// clang-format on

FR_INLINE vf32 vf32_gather(const float *source, const int32_t *at) {
    return _mm512_setr_ps(source[at[0]], source[at[1]], source[at[2]], source[at[3]], source[at[4]],
                          source[at[5]], source[at[6]], source[at[7]], source[at[8]], source[at[9]],
                          source[at[10]], source[at[11]], source[at[12]], source[at[13]],
                          source[at[14]], source[at[15]]);
}

/* GCC otherwise moves the sums of an unrolled tile between registers, and spills one: 3% on Zen 5.
 * An emulated vector fits no register. */
#ifdef __AVX512F__
#define vf32_accumulate vf32_accumulate
FR_INLINE vf32 vf32_accumulate(vf32 a, vf32 b, vf32 sum) {
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}
#endif

/* These two serve gemm.h's paired panels. */
FR_INLINE vf32 vf32_splat_two(const float *source) {
    double both;
    memcpy(&both, source, sizeof both);
    return _mm512_castpd_ps(_mm512_set1_pd(both));
}

/* The sums of neighbouring lanes: first those of `low`, then those of `high`. */
FR_INLINE vf32 vf32_add_neighbours(vf32 low, vf32 high) {
    const __m512i even =
        _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
    const __m512i odd = _mm512_add_epi32(even, _mm512_set1_epi32(1));
    return _mm512_add_ps(_mm512_permutex2var_ps(low, even, high),
                         _mm512_permutex2var_ps(low, odd, high));
}

FR_INLINE float vf32_sum_lanes(vf32 x) {
    const __m256 half = _mm256_add_ps(_mm512_castps512_ps256(x), _mm512_extractf32x8_ps(x, 1));
    __m128 sum = _mm_add_ps(_mm256_castps256_ps128(half), _mm256_extractf128_ps(half, 1));
    sum = _mm_add_ps(sum, _mm_movehl_ps(sum, sum));
    return _mm_cvtss_f32(_mm_add_ss(sum, _mm_movehdup_ps(sum)));
}

FR_INLINE float vf32_max_lanes(vf32 x) {
    const __m256 half = _mm256_max_ps(_mm512_castps512_ps256(x), _mm512_extractf32x8_ps(x, 1));
    __m128 top = _mm_max_ps(_mm256_castps256_ps128(half), _mm256_extractf128_ps(half, 1));
    top = _mm_max_ps(top, _mm_movehl_ps(top, top));
    return _mm_cvtss_f32(_mm_max_ss(top, _mm_movehdup_ps(top)));
}

/* Transposes the 4x4 blocks in each quarter of four rows. */
FR_INLINE void transpose_quarters(vf32 rows[4]) {
    const vf32 low01 = _mm512_unpacklo_ps(rows[0], rows[1]);
    const vf32 high01 = _mm512_unpackhi_ps(rows[0], rows[1]);
    const vf32 low23 = _mm512_unpacklo_ps(rows[2], rows[3]);
    const vf32 high23 = _mm512_unpackhi_ps(rows[2], rows[3]);
    rows[0] = _mm512_shuffle_ps(low01, low23, 0x44);
    rows[1] = _mm512_shuffle_ps(low01, low23, 0xee);
    rows[2] = _mm512_shuffle_ps(high01, high23, 0x44);
    rows[3] = _mm512_shuffle_ps(high01, high23, 0xee);
}

/* Transposes whole quarters among rows 0, 4, 8 and 12. */
FR_INLINE void exchange_quarters(vf32 *rows) {
    const vf32 even_top = _mm512_shuffle_f32x4(rows[0], rows[4], 0x88);
    const vf32 odd_top = _mm512_shuffle_f32x4(rows[0], rows[4], 0xdd);
    const vf32 even_bottom = _mm512_shuffle_f32x4(rows[8], rows[12], 0x88);
    const vf32 odd_bottom = _mm512_shuffle_f32x4(rows[8], rows[12], 0xdd);
    rows[0] = _mm512_shuffle_f32x4(even_top, even_bottom, 0x88);
    rows[4] = _mm512_shuffle_f32x4(odd_top, odd_bottom, 0x88);
    rows[8] = _mm512_shuffle_f32x4(even_top, even_bottom, 0xdd);
    rows[12] = _mm512_shuffle_f32x4(odd_top, odd_bottom, 0xdd);
}

FR_INLINE void vf32_transpose(vf32 rows[VF32_LANES]) {
    FR_UNROLL
    for (size_t i = 0; i < 4; i++)
        transpose_quarters(rows + 4 * i);
    FR_UNROLL
    for (size_t i = 0; i < 4; i++)
        exchange_quarters(rows + i);
}

FR_INLINE vf32 vf32_shift_into_exponent(vf32 x) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(x), 23));
}

FR_INLINE vf32 vf32_shift_into_sign(vf32 x) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(x), 31));
}

FR_INLINE vf32 vf32_split_exponent(vf32 x, vf32 least, vf32 *exponent) {
    const __m512i bits = _mm512_castps_si512(x);
    const __m512i n = _mm512_srai_epi32(_mm512_sub_epi32(bits, _mm512_castps_si512(least)), 23);
    *exponent = _mm512_cvtepi32_ps(n);
    return _mm512_castsi512_ps(_mm512_sub_epi32(bits, _mm512_slli_epi32(n, 23)));
}

typedef __m512i vi32;
typedef __m512i vpair;

// clang-format off
FR_INLINE vi32 vi32_splat(int32_t x) { return _mm512_set1_epi32(x); }
FR_INLINE vi32 vi32_load(const void *source) { return _mm512_loadu_si512(source); }
FR_INLINE void vi32_store(int32_t *target, vi32 x) { _mm512_storeu_si512(target, x); }
FR_INLINE vi32 vi32_load_n(const int32_t *source, size_t n) { return _mm512_maskz_loadu_epi32(vmask_first(n), source); }
FR_INLINE void vi32_store_n(int32_t *target, vi32 x, size_t n) { _mm512_mask_storeu_epi32(target, vmask_first(n), x); }
FR_INLINE vi32 vi32_load_u8(const uint8_t *source) { return _mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)source)); }
FR_INLINE void vi32_store_u8(uint8_t *target, vi32 x) { _mm_storeu_si128((void *)target, _mm512_cvtepi32_epi8(x)); }
FR_INLINE vi32 vi32_load_u8_n(const uint8_t *source, size_t n) { return _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(vmask_first(n), source)); }
FR_INLINE void vi32_store_u8_n(uint8_t *target, vi32 x, size_t n) { _mm_mask_storeu_epi8(target, vmask_first(n), _mm512_cvtepi32_epi8(x)); }

FR_INLINE vi32 vi32_add(vi32 a, vi32 b) { return _mm512_add_epi32(a, b); }
FR_INLINE vi32 vi32_sub(vi32 a, vi32 b) { return _mm512_sub_epi32(a, b); }
FR_INLINE vi32 vi32_mul(vi32 a, vi32 b) { return _mm512_mullo_epi32(a, b); }
FR_INLINE vi32 vi32_and(vi32 a, vi32 b) { return _mm512_and_si512(a, b); }
FR_INLINE vi32 vi32_xor(vi32 a, vi32 b) { return _mm512_xor_si512(a, b); }
FR_INLINE vi32 vi32_shift_left(vi32 x, int count) { return _mm512_slli_epi32(x, (unsigned)count); }
FR_INLINE vi32 vi32_shift_right(vi32 x, int count) { return _mm512_srli_epi32(x, (unsigned)count); }
FR_INLINE vf32 vi32_to_f32(vi32 x) { return _mm512_cvtepi32_ps(x); }
FR_INLINE vi32 vi32_nearest(vf32 x) { return _mm512_cvtps_epi32(x); }

FR_INLINE vpair vpair_of(vi32 x) { return x; }
FR_INLINE vpair vpair_splat(const int16_t *pair) { int32_t x; memcpy(&x, pair, sizeof x); return vi32_splat(x); }
FR_INLINE vpair vpair_load_i8(const int8_t *source) { return _mm512_cvtepi8_epi16(_mm256_loadu_si256((const void *)source)); }
// clang-format on

FR_INLINE void vi32_store_u8_twice(uint8_t *target, vi32 first, vi32 second, uint8_t flip) {
    vi32_store_u8(target, vi32_xor(first, vi32_splat(flip)));
    vi32_store_u8(target + VF32_LANES, vi32_xor(second, vi32_splat(flip)));
}

#ifdef FR_ISA_AVX512VNNI
#define HAS_BYTE_DOT 1
#define BYTE_DOT_OFFSET 0

/* The assembly pins the sum to a register, or GCC copies and spills. */
FR_INLINE vi32 vpair_dot_add(vpair a, vpair b, vi32 sum) {
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

FR_INLINE vi32 vi32_dot_bytes(vi32 u, vi32 x, vi32 sum) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(u), "v"(x));
    return sum;
}
#else
/* Keeps a sum in its register, or GCC copies and spills. An emulated vector fits none. */
FR_INLINE vi32 pinned(vi32 sum) {
#ifdef __AVX512F__
    __asm__("" : "+v"(sum));
#endif
    return sum;
}

// clang-format off
FR_INLINE vi32 vpair_dot_add(vpair a, vpair b, vi32 sum) { return pinned(_mm512_add_epi32(sum, _mm512_madd_epi16(a, b))); }
FR_INLINE vi32 vi32_dot_small(vi32 small, vi32 x, vi32 partial) { return pinned(_mm512_add_epi16(partial, _mm512_maddubs_epi16(small, x))); }
FR_INLINE vi32 vi32_small_total(vi32 partial) { return _mm512_madd_epi16(partial, _mm512_set1_epi16(1)); }
// clang-format on
#endif

#endif
