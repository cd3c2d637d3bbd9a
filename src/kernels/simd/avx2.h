/* AVX2 with FMA: 16 registers of 8 floats. */
#ifndef FR_KERNELS_SIMD_AVX2_H
#define FR_KERNELS_SIMD_AVX2_H

#include <immintrin.h>

#include "base/common.h"

#ifdef FR_ISA_AVX2VNNI
#define FR_KERNEL(name) name##_avx2vnni
#define FR_ISA_NAME "avx2vnni"
#else
#define FR_KERNEL(name) name##_avx2
#define FR_ISA_NAME "avx2"
#endif

#define VF32_LANES ((size_t)8)
#define VECTOR_REGISTERS 16
#define HAS_MASK_REGISTERS 0

/* 12 sums, 2 vectors of B and 2 broadcasts of A fill the registers. */
#define GEMM_TILE_ROWS 6
#define GEMM_TILE_VECTORS 2

typedef __m256 vf32;
typedef __m256 vmask;

FR_INLINE __m256i first_lanes(size_t n) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)n), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

// clang-format off
FR_INLINE vf32 vf32_splat(float x) { return _mm256_set1_ps(x); }
FR_INLINE vf32 vf32_load(const float *source) { return _mm256_loadu_ps(source); }
FR_INLINE void vf32_store(float *target, vf32 x) { _mm256_storeu_ps(target, x); }
FR_INLINE vf32 vf32_load_bytes(const void *source) { return _mm256_castsi256_ps(_mm256_loadu_si256(source)); }
FR_INLINE vf32 vf32_load_f16(const uint16_t *source) { return _mm256_cvtph_ps(_mm_loadu_si128((const void *)source)); }
FR_INLINE void vf32_store_f16(uint16_t *target, vf32 x) { _mm_storeu_si128((void *)target, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)); }
FR_INLINE vf32 vf32_load_bf16(const uint16_t *source) { return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)source)), 16)); }

FR_INLINE vmask vmask_first(size_t n) { return _mm256_castsi256_ps(first_lanes(n)); }
FR_INLINE vf32 vf32_load_n(const float *source, size_t n) { return _mm256_maskload_ps(source, first_lanes(n)); }
FR_INLINE vf32 vf32_load_bytes_n(const void *source, size_t n) { return vf32_load_n(source, n); }
FR_INLINE void vf32_store_n(float *target, vf32 x, size_t n) { _mm256_maskstore_ps(target, first_lanes(n), x); }

FR_INLINE vf32 vf32_add(vf32 a, vf32 b) { return _mm256_add_ps(a, b); }
FR_INLINE vf32 vf32_sub(vf32 a, vf32 b) { return _mm256_sub_ps(a, b); }
FR_INLINE vf32 vf32_mul(vf32 a, vf32 b) { return _mm256_mul_ps(a, b); }
FR_INLINE vf32 vf32_div(vf32 a, vf32 b) { return _mm256_div_ps(a, b); }
FR_INLINE vf32 vf32_sqrt(vf32 x) { return _mm256_sqrt_ps(x); }
FR_INLINE vf32 vf32_abs(vf32 x) { return _mm256_andnot_ps(_mm256_set1_ps(-0.0F), x); }
FR_INLINE vf32 vf32_neg(vf32 x) { return _mm256_xor_ps(_mm256_set1_ps(-0.0F), x); }
FR_INLINE vf32 vf32_flip_sign(vf32 x, vf32 by) { return _mm256_xor_ps(x, _mm256_and_ps(_mm256_set1_ps(-0.0F), by)); }
FR_INLINE vf32 vf32_floor(vf32 x) { return _mm256_floor_ps(x); }
FR_INLINE vf32 vf32_round(vf32 x) { return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
FR_INLINE vf32 vf32_muladd(vf32 a, vf32 b, vf32 c) { return _mm256_fmadd_ps(a, b, c); }
FR_INLINE vf32 vf32_muladd_fused(vf32 a, vf32 b, vf32 c) { return _mm256_fmadd_ps(a, b, c); }
FR_INLINE vf32 vf32_min(vf32 a, vf32 b) { return _mm256_min_ps(a, b); }
FR_INLINE vf32 vf32_max(vf32 a, vf32 b) { return _mm256_max_ps(a, b); }

FR_INLINE vmask vf32_less(vf32 a, vf32 b) { return _mm256_cmp_ps(a, b, _CMP_LT_OQ); }
FR_INLINE vmask vf32_equal(vf32 a, vf32 b) { return _mm256_cmp_ps(a, b, _CMP_EQ_OQ); }
FR_INLINE vmask vf32_is_nan(vf32 x) { return _mm256_cmp_ps(x, x, _CMP_UNORD_Q); }
FR_INLINE bool vmask_all(vmask mask) { return _mm256_movemask_ps(mask) == 0xff; }
FR_INLINE vf32 vf32_select(vmask mask, vf32 chosen, vf32 otherwise) { return _mm256_blendv_ps(otherwise, chosen, mask); }
// clang-format on

/* Separate loads: the gather instruction is slower on AMD, and on Intel with recent microcode. */
FR_INLINE vf32 vf32_gather(const float *source, const int32_t *at) {
    return _mm256_setr_ps(source[at[0]], source[at[1]], source[at[2]], source[at[3]], source[at[4]],
                          source[at[5]], source[at[6]], source[at[7]]);
}

FR_INLINE float vf32_sum_lanes(vf32 x) {
    __m128 sum = _mm_add_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    sum = _mm_add_ps(sum, _mm_movehl_ps(sum, sum));
    return _mm_cvtss_f32(_mm_add_ss(sum, _mm_movehdup_ps(sum)));
}

FR_INLINE float vf32_max_lanes(vf32 x) {
    __m128 top = _mm_max_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    top = _mm_max_ps(top, _mm_movehl_ps(top, top));
    return _mm_cvtss_f32(_mm_max_ss(top, _mm_movehdup_ps(top)));
}

/* Transposes the 4x4 blocks in each half of four rows. */
FR_INLINE void transpose_halves(const vf32 rows[4], vf32 columns[4]) {
    const vf32 low01 = _mm256_unpacklo_ps(rows[0], rows[1]);
    const vf32 high01 = _mm256_unpackhi_ps(rows[0], rows[1]);
    const vf32 low23 = _mm256_unpacklo_ps(rows[2], rows[3]);
    const vf32 high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
    columns[0] = _mm256_shuffle_ps(low01, low23, 0x44);
    columns[1] = _mm256_shuffle_ps(low01, low23, 0xee);
    columns[2] = _mm256_shuffle_ps(high01, high23, 0x44);
    columns[3] = _mm256_shuffle_ps(high01, high23, 0xee);
}

FR_INLINE void vf32_transpose(vf32 rows[VF32_LANES]) {
    vf32 top[4], bottom[4];
    transpose_halves(rows, top);
    transpose_halves(rows + 4, bottom);
    for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_permute2f128_ps(top[i], bottom[i], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(top[i], bottom[i], 0x31);
    }
}

FR_INLINE vf32 vf32_shift_into_exponent(vf32 x) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(x), 23));
}

FR_INLINE vf32 vf32_shift_into_sign(vf32 x) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(x), 31));
}

FR_INLINE vf32 vf32_split_exponent(vf32 x, vf32 least, vf32 *exponent) {
    const __m256i bits = _mm256_castps_si256(x);
    const __m256i n = _mm256_srai_epi32(_mm256_sub_epi32(bits, _mm256_castps_si256(least)), 23);
    *exponent = _mm256_cvtepi32_ps(n);
    return _mm256_castsi256_ps(_mm256_sub_epi32(bits, _mm256_slli_epi32(n, 23)));
}

typedef __m256i vi32;
typedef __m256i vpair;

// clang-format off
FR_INLINE vi32 vi32_splat(int32_t x) { return _mm256_set1_epi32(x); }
FR_INLINE vi32 vi32_load(const void *source) { return _mm256_loadu_si256(source); }
FR_INLINE void vi32_store(int32_t *target, vi32 x) { _mm256_storeu_si256((void *)target, x); }
FR_INLINE vi32 vi32_load_n(const int32_t *source, size_t n) { return _mm256_maskload_epi32(source, first_lanes(n)); }
FR_INLINE void vi32_store_n(int32_t *target, vi32 x, size_t n) { _mm256_maskstore_epi32(target, first_lanes(n), x); }
FR_INLINE vi32 vi32_load_u8(const uint8_t *source) { return _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)source)); }

FR_INLINE vi32 vi32_add(vi32 a, vi32 b) { return _mm256_add_epi32(a, b); }
FR_INLINE vi32 vi32_sub(vi32 a, vi32 b) { return _mm256_sub_epi32(a, b); }
FR_INLINE vi32 vi32_mul(vi32 a, vi32 b) { return _mm256_mullo_epi32(a, b); }
FR_INLINE vi32 vi32_and(vi32 a, vi32 b) { return _mm256_and_si256(a, b); }
FR_INLINE vi32 vi32_xor(vi32 a, vi32 b) { return _mm256_xor_si256(a, b); }
FR_INLINE vi32 vi32_shift_left(vi32 x, int count) { return _mm256_slli_epi32(x, count); }
FR_INLINE vi32 vi32_shift_right(vi32 x, int count) { return _mm256_srli_epi32(x, count); }
FR_INLINE vf32 vi32_to_f32(vi32 x) { return _mm256_cvtepi32_ps(x); }
FR_INLINE vi32 vi32_nearest(vf32 x) { return _mm256_cvtps_epi32(x); }

FR_INLINE vpair vpair_of(vi32 x) { return x; }
FR_INLINE vpair vpair_splat(const int16_t *pair) { return _mm256_broadcastd_epi32(_mm_loadu_si32(pair)); }
FR_INLINE vpair vpair_load_i8(const int8_t *source) { return _mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)source)); }
// clang-format on

#ifdef FR_ISA_AVX2VNNI
#define HAS_BYTE_DOT 1
#define BYTE_DOT_OFFSET 0

/* The assembly pins the sum to a register, or GCC copies and spills. */
FR_INLINE vi32 vpair_dot_add(vpair a, vpair b, vi32 sum) {
    __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
}

FR_INLINE vi32 vi32_dot_bytes(vi32 u, vi32 x, vi32 sum) {
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(u), "x"(x));
    return sum;
}
#else
/* One statement, kept in its place: else GCC gathers the multiplications first, and spills sums. */
FR_INLINE vi32 vpair_dot_add(vpair a, vpair b, vi32 sum) {
    __m256i products;
    __asm__ volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
                     : "+x"(sum), "=&x"(products)
                     : "x"(a), "x"(b));
    return sum;
}

/* Zen 3 is quicker when both multiplications come first. */
#define vpair_dot_add_two vpair_dot_add_two
FR_INLINE void vpair_dot_add_two(vpair a, const vpair *b, vi32 *sums) {
    __m256i products;
    __asm__ volatile("vpmaddwd %4, %3, %2\n\tvpmaddwd %5, %3, %3\n\t"
                     "vpaddd %3, %1, %1\n\tvpaddd %2, %0, %0"
                     : "+x"(sums[0]), "+x"(sums[1]), "=&x"(products), "+x"(a)
                     : "x"(b[0]), "x"(b[1]));
}

FR_INLINE vi32 vi32_dot_small(vi32 small, vi32 x, vi32 partial) {
    __m256i products;
    __asm__ volatile("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
                     : "+x"(partial), "=&x"(products)
                     : "x"(small), "x"(x));
    return partial;
}

FR_INLINE vi32 vi32_small_total(vi32 partial) {
    return _mm256_madd_epi16(partial, _mm256_set1_epi16(1));
}
#endif

FR_INLINE void vi32_store_u8_twice(uint8_t *target, vi32 first, vi32 second, uint8_t flip) {
    const __m256i halves = _mm256_packs_epi32(first, second);
    const __m256i fours = _mm256_packus_epi16(halves, halves);
    const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 0, 0, 0, 0);
    const __m128i bytes = _mm256_castsi256_si128(_mm256_permutevar8x32_epi32(fours, order));
    _mm_storeu_si128((void *)target, _mm_xor_si128(bytes, _mm_set1_epi8((char)flip)));
}

FR_INLINE void vi32_store_u8(uint8_t *target, vi32 x) {
    const __m256i fours = _mm256_shuffle_epi8(x, _mm256_set1_epi32(0x0C080400));
    _mm_storel_epi64((void *)target, _mm_unpacklo_epi32(_mm256_castsi256_si128(fours),
                                                        _mm256_extracti128_si256(fours, 1)));
}

#endif
