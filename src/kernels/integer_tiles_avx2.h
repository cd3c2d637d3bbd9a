/* Exact products of bytes on AVX2 without VNNI.
 *
 * vpmaddubsw multiplies twice as many numbers as vpmaddwd, but saturates the sum of each two
 * products at 16 bits. Whether it can depends on the weights alone, and in a trained model it
 * seldom can. So packing sorts a panel's groups by the cheapest step that is exact for any A, and
 * lists them after the groups, a section of the depth at a time:
 *
 *     count, index, index, ...    once for each kind of step
 */
#ifndef FR_KERNELS_INTEGER_TILES_AVX2_H
#define FR_KERNELS_INTEGER_TILES_AVX2_H

#include <string.h>

#include "kernels/simd/simd.h"

/* With two groups at once, 4 rows fill the registers. */
#define PLANNED_ROWS ((size_t)4)
#define PLANNED_VECTORS ((size_t)2)
#define PLANNED_GROUP_BYTES (PLANNED_VECTORS * sizeof(vi32))

/* Counts and indices are bytes, and a section of B stays in L1 while the kinds pass over it. */
#define SECTION_WORDS ((size_t)254)

/* On Zen 3 a double step does 36 multiply-adds a cycle, a single one 30, and a split vector 15;
 * bytes widened to 16 bits would do 22. */
typedef enum step_kind {
    STEP_SINGLE = 0,
    STEP_SPLIT_LOW = 1, /* a vector's even and odd bytes are multiplied apart; a bit for each */
    STEP_SPLIT_HIGH = 2,
    STEP_SPLIT_BOTH = 3,
    STEP_DOUBLE, /* this group and the next add up in 16 bits */
    STEP_KINDS
} step_kind;

/* For each column of a panel. Whole cache lines keep the next panel aligned. */
FR_INLINE size_t plan_bytes(size_t words) {
    return fr_round_up(words + STEP_KINDS * fr_ceil_div(words, SECTION_WORDS), FR_ALIGNMENT) /
           (PLANNED_VECTORS * VF32_LANES);
}

/* Whether any bytes times these groups fit 16 bits: 255 * 128 does, so the positive weights of a
 * lane may add up to 128, and so may the negative ones. */
FR_INLINE bool always_fits(const int8_t *vector, size_t groups) {
    const __m256i zero = _mm256_setzero_si256(), ones = _mm256_set1_epi8(1);
    __m256i positive = zero, negative = zero;
    for (size_t i = 0; i < groups; i++) {
        const __m256i w = vi32_load(vector + i * PLANNED_GROUP_BYTES);
        positive = _mm256_add_epi16(positive, _mm256_maddubs_epi16(ones, _mm256_max_epi8(w, zero)));
        negative = _mm256_sub_epi16(negative, _mm256_maddubs_epi16(ones, _mm256_min_epi8(w, zero)));
    }
    return !_mm256_movemask_epi8(
        _mm256_cmpgt_epi16(_mm256_max_epi16(positive, negative), _mm256_set1_epi16(128)));
}

FR_INLINE step_kind cheapest_step(const int8_t *group, size_t groups_left) {
    const int8_t *high = group + sizeof(vi32);
    if (groups_left > 1 && always_fits(group, 2) && always_fits(high, 2))
        return STEP_DOUBLE;
    return (always_fits(group, 1) ? 0 : STEP_SPLIT_LOW) |
           (always_fits(high, 1) ? 0 : STEP_SPLIT_HIGH);
}

static void plan_steps(int8_t *groups, size_t words) {
    uint8_t *plan = (uint8_t *)groups + words * PLANNED_GROUP_BYTES;
    for (size_t first = 0; first < words; first += SECTION_WORDS) {
        const size_t length = FR_MIN(SECTION_WORDS, words - first);
        uint8_t lists[STEP_KINDS][SECTION_WORDS], counts[STEP_KINDS] = {0};
        for (size_t k = 0; k < length;) {
            const step_kind kind =
                cheapest_step(groups + (first + k) * PLANNED_GROUP_BYTES, length - k);
            lists[kind][counts[kind]++] = (uint8_t)k;
            k += kind == STEP_DOUBLE ? 2 : 1;
        }
        for (size_t kind = 0; kind < STEP_KINDS; kind++) {
            *plan++ = counts[kind];
            memcpy(plan, lists[kind], counts[kind]);
            plan += counts[kind];
        }
    }
}

FR_INLINE vi32 splat_word(const char *a) {
    int32_t word;
    memcpy(&word, a, sizeof word);
    return vi32_splat(word);
}

FR_INLINE vi32 add_pair_sums(__m256i pairs, vi32 sum) {
    return vpair_dot_add(pairs, _mm256_set1_epi16(1), sum);
}

/* `rows` and `kind` are constants. */
FR_INLINE void take_step(vi32 *sums, const char *a, size_t row_bytes, const int8_t *b, size_t rows,
                         step_kind kind) {
    __m256i first[PLANNED_VECTORS], second[PLANNED_VECTORS];
    FR_UNROLL
    for (size_t v = 0; v < PLANNED_VECTORS; v++) {
        first[v] = second[v] = vi32_load(b + v * sizeof(vi32));
        if (kind == STEP_DOUBLE) {
            second[v] = vi32_load(b + PLANNED_GROUP_BYTES + v * sizeof(vi32));
        } else if (kind >> v & 1) {
            first[v] = vi32_and(first[v], _mm256_set1_epi16(0xFF));
            second[v] = vi32_xor(second[v], first[v]);
        }
    }
    FR_UNROLL
    for (size_t row = 0; row < rows; row++, a += row_bytes, sums += PLANNED_VECTORS) {
        const vi32 x = splat_word(a), next = kind == STEP_DOUBLE ? splat_word(a + 4) : x;
        FR_UNROLL
        for (size_t v = 0; v < PLANNED_VECTORS; v++) {
            __m256i pairs = _mm256_maddubs_epi16(x, first[v]);
            if (kind == STEP_DOUBLE)
                pairs = vi32_dot_small(next, second[v], pairs);
            sums[v] = add_pair_sums(pairs, sums[v]);
            if (kind >> v & 1)
                sums[v] = add_pair_sums(_mm256_maddubs_epi16(x, second[v]), sums[v]);
        }
    }
}

/* Adds `rows` rows of A times a panel's groups to the sums, and returns where prefetching got to.
 */
FR_INLINE uintptr_t add_planned_steps(vi32 *sums, const char *rows_of_a, const int8_t *groups,
                                      size_t words, size_t rows, uintptr_t prefetch,
                                      size_t prefetch_step) {
    const uint8_t *plan = (const uint8_t *)groups + words * PLANNED_GROUP_BYTES;
    for (size_t first = 0; first < words; first += SECTION_WORDS) {
        const char *a = rows_of_a + first * sizeof(int32_t);
        const int8_t *b = groups + first * PLANNED_GROUP_BYTES;
        FR_UNROLL
        for (step_kind kind = 0; kind < STEP_KINDS; kind++) {
            const uint8_t *end = plan + 1 + *plan;
            FR_NO_UNROLL
            for (plan++; plan < end; plan++) {
                // NOLINTNEXTLINE(performance-no-int-to-ptr)
                __builtin_prefetch((const void *)prefetch, 0, 2);
                prefetch += kind == STEP_DOUBLE ? 2 * prefetch_step : prefetch_step;
                take_step(sums, a + *plan * sizeof(int32_t), words * sizeof(int32_t),
                          b + *plan * PLANNED_GROUP_BYTES, rows, kind);
            }
        }
    }
    return prefetch;
}

#endif
