#include "ops/random/generator.h"

#include <stdatomic.h>

#include "base/clock.h"

fr_status fr_random_stream_init(fr_random_stream *stream, fr_parser *parser, const uint64_t *seed) {
    stream->draw_count = FR_NEW(parser->arena, _Atomic size_t, 1);
    if (!stream->draw_count)
        return fr_out_of_memory(parser->err);
    atomic_init(stream->draw_count, 0);
    fr_model *model = parser->node->graph->model;
    if (seed)
        stream->seed = *seed;
    else if (model->is_seeded)
        stream->seed = model->next_seed = fr_random_mix(model->next_seed + 1);
    else /* The address tells nodes and processes apart when the clock does not. */
        stream->seed =
            fr_random_mix((uint64_t)fr_clock_ns() ^ fr_random_mix((uintptr_t)stream->draw_count));
    return FR_OK;
}

uint64_t fr_random_draw(const fr_random_stream *stream) {
    return stream->seed +
           fr_random_mix(atomic_fetch_add_explicit(stream->draw_count, 1, memory_order_relaxed));
}

void fr_twister_init(fr_twister *twister, uint32_t seed) {
    for (uint32_t i = 0; i < FR_TWISTER_WORDS; i++) {
        twister->words[i] = seed;
        seed = 1812433253U * (seed ^ seed >> 30) + i + 1;
    }
}

#define TWIST_DISTANCE 397

static uint32_t twist(uint32_t word, uint32_t next, uint32_t far) {
    const uint32_t joined = (word & 0x80000000U) | (next & 0x7fffffffU);
    return far ^ joined >> 1 ^ (-(joined & 1) & 0x9908b0dfU);
}

static uint32_t temper(uint32_t word) {
    word ^= word >> 11;
    word ^= word << 7 & 0x9d2c5680U;
    word ^= word << 15 & 0xefc60000U;
    return word ^ word >> 18;
}

void fr_twister_next(fr_twister *twister, double units[FR_TWISTER_BATCH]) {
    uint32_t *words = twister->words;
    const size_t wrap = FR_TWISTER_WORDS - TWIST_DISTANCE, last = FR_TWISTER_WORDS - 1;
    for (size_t i = 0; i < wrap; i++)
        words[i] = twist(words[i], words[i + 1], words[i + TWIST_DISTANCE]);
    for (size_t i = wrap; i < last; i++)
        words[i] = twist(words[i], words[i + 1], words[i - wrap]);
    words[last] = twist(words[last], words[0], words[last - wrap]);
    for (size_t i = 0; i < FR_TWISTER_BATCH; i++)
        units[i] = (int32_t)(temper(words[2 * i]) >> 5) * 0x1p-27 +
                   (int32_t)(temper(words[2 * i + 1]) >> 6) * 0x1p-53;
}
