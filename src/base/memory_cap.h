/* An allocator that passes requests on to another, up to a total. */
#ifndef FR_BASE_MEMORY_CAP_H
#define FR_BASE_MEMORY_CAP_H

#include <stdatomic.h>

#include "base/allocator.h"

typedef struct fr_capped_allocator {
    fr_allocator allocator; /* first, so that its pointer converts back */
    const fr_allocator *source;
    struct fr_memory_cap *cap;
} fr_capped_allocator;

/* Must not move, and must outlive the memory that it counts. */
typedef struct fr_memory_cap {
    fr_capped_allocator lasting, short_lived;
    size_t limit_bytes; /* may change while only one thread allocates */
    atomic_size_t used_bytes, refusal_count;
    atomic_bool has_run_out; /* at the limit, or in the source */
} fr_memory_cap;

void fr_memory_cap_init(fr_memory_cap *cap, const fr_allocator *source, size_t limit_bytes);

static inline const fr_allocator *fr_capped(const fr_memory_cap *cap) {
    return &cap->lasting.allocator;
}

/* Stops counting a block that came from `allocator`, if that has a cap, and returns the allocator
 * to release it through. */
const fr_allocator *fr_uncount(const fr_allocator *allocator, size_t size_bytes);

/* Whether `allocator` has a cap, and has ever failed. */
bool fr_has_run_out(const fr_allocator *allocator);

#endif
