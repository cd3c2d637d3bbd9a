/* Random numbers for operators. Each node has a stream, and each run of the node takes the next
 * draw from it. A number depends only on the draw and its index, so threads may take them in any
 * order. With a seed, a fresh session repeats its draws; without one, it does not. */
#ifndef FR_OPS_RANDOM_GENERATOR_H
#define FR_OPS_RANDOM_GENERATOR_H

#include "ops/op.h"

typedef struct fr_random_stream {
    uint64_t seed;
    _Atomic size_t *draw_count; /* the only thing in a program that a run changes */
} fr_random_stream;

/* `seed` may be NULL. */
fr_status fr_random_stream_init(fr_random_stream *stream, fr_parser *parser, const uint64_t *seed);

/* The key of the next draw. That of the first is the seed itself. */
uint64_t fr_random_draw(const fr_random_stream *stream);

/* The output function of SplitMix64: a bijection that keeps zero. */
static inline uint64_t fr_random_mix(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

static inline uint64_t fr_random_bits(uint64_t key, size_t index) {
    return fr_random_mix(fr_random_mix(key) + ((uint64_t)index + 1) * 0x9e3779b97f4a7c15);
}

/* In [0, 1). */
static inline double fr_random_unit(uint64_t key, size_t index) {
    return (double)(int64_t)(fr_random_bits(key, index) >> 11) * 0x1p-53;
}

/* The Mersenne Twister MT19937, which gives the numbers of NumPy's RandomState. */
#define FR_TWISTER_WORDS 624
#define FR_TWISTER_BATCH (FR_TWISTER_WORDS / 2)

typedef struct fr_twister {
    uint32_t words[FR_TWISTER_WORDS];
} fr_twister;

void fr_twister_init(fr_twister *twister, uint32_t seed);

/* The next numbers in [0, 1). */
void fr_twister_next(fr_twister *twister, double units[FR_TWISTER_BATCH]);

#endif
