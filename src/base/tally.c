#include "base/tally.h"

static void raise_to(atomic_size_t *record, size_t value) {
    size_t seen = atomic_load(record);
    while (seen < value && !atomic_compare_exchange_weak(record, &seen, value))
        continue;
}

static void *allocate(const fr_allocator *self, size_t size_bytes) {
    fr_tally *tally = (fr_tally *)self;
    void *memory = fr_allocate(tally->source, size_bytes);
    if (!memory)
        return NULL;
    raise_to(&tally->peak_bytes, atomic_fetch_add(&tally->held_bytes, size_bytes) + size_bytes);
    raise_to(&tally->largest_bytes, size_bytes);
    atomic_fetch_add(&tally->allocation_count, 1);
    return memory;
}

static void release(const fr_allocator *self, void *memory, size_t size_bytes) {
    fr_tally *tally = (fr_tally *)self;
    fr_release(tally->source, memory, size_bytes);
    atomic_fetch_sub(&tally->held_bytes, size_bytes);
    atomic_fetch_add(&tally->release_count, 1);
}

void fr_tally_init(fr_tally *tally, const fr_allocator *source) {
    *tally = (fr_tally){.allocator = {allocate, release, NULL}, .source = source};
}
