/* Reference-counted memory, and a cache that recycles it within a run context. */
#ifndef FR_TENSOR_BUFFER_H
#define FR_TENSOR_BUFFER_H

#include <stdalign.h>
#include <stdatomic.h>

#include "base/allocator.h"

typedef struct fr_buffer fr_buffer;

/* Where buffers come from. One that recycles is for one thread at a time, and outlives the buffers
 * that have not been detached from it. */
typedef struct fr_heap {
    const fr_allocator *allocator;
    bool recycles;
    size_t spare_bytes;
    size_t requested_bytes; /* a running total, for the owner to read and clear */
    fr_buffer *spare[64];   /* lists of unused buffers, by the bit length of their capacity */
} fr_heap;

struct fr_buffer {
    atomic_size_t references;
    size_t capacity_bytes;
    size_t item_count; /* in a container's buffer: the values in it, released with it */
    const fr_allocator *allocator;
    fr_heap *home; /* where it returns when unused, or NULL to be freed */
    fr_buffer *next_spare;
    void (*dispose)(fr_buffer *buffer); /* if set, takes over when the last reference goes */
    alignas(FR_ALIGNMENT) char bytes[];
};

static inline fr_heap fr_heap_make(const fr_allocator *allocator, bool recycles) {
    return (fr_heap){.allocator = allocator, .recycles = recycles};
}

/* Frees the spare buffers. */
void fr_heap_trim(fr_heap *heap);

/* A buffer with one reference and uninitialised bytes, or NULL. */
fr_buffer *fr_buffer_create(fr_heap *heap, size_t size_bytes);

static inline void fr_buffer_retain(fr_buffer *buffer) {
    if (buffer)
        atomic_fetch_add_explicit(&buffer->references, 1, memory_order_relaxed);
}

void fr_buffer_release(fr_buffer *buffer);

/* Takes a buffer, and those of its items, off the account of any memory cap. */
void fr_buffer_uncount(fr_buffer *buffer);

static inline bool fr_buffer_is_shared(const fr_buffer *buffer) {
    return atomic_load(&buffer->references) > 1;
}

#endif
