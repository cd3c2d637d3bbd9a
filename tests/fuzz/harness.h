/* What the fuzz targets share. A finding ends the process. */
#ifndef FUZZ_HARNESS_H
#define FUZZ_HARNESS_H

#include "formats/text.h"
#include "tensor/value.h"

/* libFuzzer's interface. Only a target that knows its input's structure has the last two. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *host, size_t host_size, const uint8_t *donor,
                                 size_t donor_size, uint8_t *out, size_t capacity, unsigned seed);

FR_PRINTF(1) _Noreturn void report_finding(const char *format, ...);

/* Between these two, a case may use 10 seconds of CPU time, and must return all that it takes from
 * the allocator, which refuses to lend more than `memory_bytes` at once. */
const fr_allocator *begin_case(size_t memory_bytes);
void end_case(void);

/* Until the case ends, new memory is filled with this byte. */
void fill_new_memory(uint8_t byte);

/* Enough for small models, and quick to fill. */
#define SMALL_MEMORY_BYTES ((size_t)8 << 20)

/* True for FR_OK. A failure must come with its message. */
bool succeeded(fr_status status, const fr_error *err);

/* These read all that they are given, so that ASan sees it, and check that it is consistent. */
void inspect_value(const fr_value *value);
void inspect_description(const fr_model_info *info);

void discard_log(void *user_data, fr_severity severity, const char *logid, const char *message);

/* SplitMix64: any state is a good seed. */
static inline uint64_t draw(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* 0 if `count` is. */
static inline size_t draw_below(uint64_t *state, size_t count) {
    return count ? (size_t)(draw(state) % count) : 0;
}

static inline bool one_in(uint64_t *state, size_t count) {
    return draw_below(state, count) == 0;
}

#define DRAW_FROM(state, array) ((array)[draw_below(state, FR_COUNT_OF(array))])

uint64_t hash_bytes(const void *bytes, size_t size);

#endif
