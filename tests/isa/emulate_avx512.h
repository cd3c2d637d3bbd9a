/* The AVX-512 intrinsics on AVX2: SIMDe's, and those that it lacks. Its masked loads read whole
 * vectors, so they are replaced too: the tests put guard pages after their operands. */
#ifndef FR_TESTS_EMULATE_AVX512_H
#define FR_TESTS_EMULATE_AVX512_H
#pragma GCC system_header

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <string.h>

static void copy_lanes(void *target, const void *source, unsigned mask, size_t lane_bytes) {
    for (size_t at = 0; mask; mask >>= 1, at += lane_bytes)
        if (mask & 1)
            memcpy((char *)target + at, (const char *)source + at, lane_bytes);
}

#define LOAD_LANES(type, mask, source, lane_bytes)                                                 \
    __extension__({                                                                                \
        type loaded = {0};                                                                         \
        copy_lanes(&loaded, source, mask, lane_bytes);                                             \
        loaded;                                                                                    \
    })

#undef _mm512_maskz_loadu_ps
#undef _mm512_mask_storeu_ps
#undef _mm512_mask_storeu_epi32
#undef _mm512_cvtps_ph
#define _mm512_maskz_loadu_ps(mask, source) LOAD_LANES(__m512, mask, source, 4)
#define _mm512_maskz_loadu_epi32(mask, source) LOAD_LANES(__m512i, mask, source, 4)
#define _mm_maskz_loadu_epi8(mask, source) LOAD_LANES(__m128i, mask, source, 1)
#define _mm512_mask_storeu_ps(target, mask, x) copy_lanes(target, (__m512[]){x}, mask, 4)
#define _mm512_mask_storeu_epi32(target, mask, x) copy_lanes(target, (__m512i[]){x}, mask, 4)
#define _mm_mask_storeu_epi8(target, mask, x) copy_lanes(target, (__m128i[]){x}, mask, 1)

typedef uint8_t sixteen_bytes __attribute__((vector_size(16)));
typedef uint16_t sixteen_halves __attribute__((vector_size(32)));
typedef uint32_t sixteen_words __attribute__((vector_size(64)));

#define _mm512_cvtepu8_epi32(x)                                                                    \
    ((__m512i) __builtin_convertvector((sixteen_bytes)(x), sixteen_words))
#undef _mm512_cvtepu16_epi32
#define _mm512_cvtepu16_epi32(x)                                                                   \
    ((__m512i) __builtin_convertvector((sixteen_halves)(x), sixteen_words))
#define _mm512_cvtepi32_epi8(x)                                                                    \
    ((__m128i) __builtin_convertvector((sixteen_words)(x), sixteen_bytes))
#define _mm512_cvtps_ph(x, rounding)                                                               \
    _mm256_set_m128i(_mm256_cvtps_ph(_mm512_extractf32x8_ps(x, 1), rounding),                      \
                     _mm256_cvtps_ph(_mm512_castps512_ps256(x), rounding))

#endif
