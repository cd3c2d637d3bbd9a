/* The C runtime's heap, which takes large blocks straight from the system and gives them back. */
#include "base/allocator.h"

#include <malloc.h>

static void *system_allocate(const fr_allocator *self, size_t size_bytes) {
    (void)self;
    return size_bytes > PTRDIFF_MAX / 2 ? NULL
                                        : _aligned_malloc(FR_MAX(size_bytes, 1), FR_ALIGNMENT);
}

static void system_release(const fr_allocator *self, void *memory, size_t size_bytes) {
    (void)self, (void)size_bytes;
    _aligned_free(memory);
}

const fr_allocator fr_system_allocator = {system_allocate, system_release, NULL};

void fr_system_trim(void) {
    _heapmin();
}
