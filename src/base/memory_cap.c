#include "base/memory_cap.h"

static bool reserve(fr_memory_cap *cap, size_t size_bytes) {
    size_t used_bytes = atomic_load(&cap->used_bytes);
    while (fr_size_add(used_bytes, size_bytes) <= cap->limit_bytes)
        if (atomic_compare_exchange_weak(&cap->used_bytes, &used_bytes, used_bytes + size_bytes))
            return true;
    atomic_fetch_add(&cap->refusal_count, 1);
    return false;
}

static void *allocate(const fr_allocator *self, size_t size_bytes) {
    const fr_capped_allocator *capped = (const fr_capped_allocator *)self;
    if (reserve(capped->cap, size_bytes)) {
        void *memory = fr_allocate(capped->source, size_bytes);
        if (memory)
            return memory;
        atomic_fetch_sub(&capped->cap->used_bytes, size_bytes);
    }
    atomic_store(&capped->cap->has_run_out, true);
    return NULL;
}

static void release(const fr_allocator *self, void *memory, size_t size_bytes) {
    const fr_capped_allocator *capped = (const fr_capped_allocator *)self;
    fr_release(capped->source, memory, size_bytes);
    atomic_fetch_sub(&capped->cap->used_bytes, size_bytes);
}

void fr_memory_cap_init(fr_memory_cap *cap, const fr_allocator *source, size_t limit_bytes) {
    *cap =
        (fr_memory_cap){.lasting = {{allocate, release, &cap->short_lived.allocator}, source, cap},
                        .short_lived = {{allocate, release, NULL}, fr_short_lived(source), cap},
                        .limit_bytes = limit_bytes};
}

const fr_allocator *fr_uncount(const fr_allocator *allocator, size_t size_bytes) {
    if (!allocator || allocator->release != release)
        return allocator;
    const fr_capped_allocator *capped = (const fr_capped_allocator *)allocator;
    atomic_fetch_sub(&capped->cap->used_bytes, size_bytes);
    return capped->source;
}

bool fr_has_run_out(const fr_allocator *allocator) {
    return allocator->release == release &&
           atomic_load(&((const fr_capped_allocator *)allocator)->cap->has_run_out);
}
