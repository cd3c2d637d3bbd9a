/* An allocator that passes requests on to another, and keeps statistics of them. */
#ifndef FR_BASE_TALLY_H
#define FR_BASE_TALLY_H

#include <stdatomic.h>

#include "base/allocator.h"

/* Must not move, and must outlive the memory that it counts. */
typedef struct fr_tally {
    fr_allocator allocator; /* first, so that its pointer converts back */
    const fr_allocator *source;
    atomic_size_t held_bytes, peak_bytes, largest_bytes, allocation_count, release_count;
} fr_tally;

void fr_tally_init(fr_tally *tally, const fr_allocator *source);

#endif
