/* The one source of memory. Tests substitute it to count allocations and to make them fail. */
#ifndef FR_BASE_ALLOCATOR_H
#define FR_BASE_ALLOCATOR_H

#include "base/common.h"

typedef struct fr_allocator fr_allocator;
struct fr_allocator {
    /* Uninitialised memory aligned to FR_ALIGNMENT, or NULL. */
    void *(*allocate)(const fr_allocator *self, size_t size_bytes);
    void (*release)(const fr_allocator *self, void *memory, size_t size_bytes);
    /* Optional: a sibling that is better for what is made and freed in every run. */
    const fr_allocator *short_lived;
};

extern const fr_allocator fr_system_allocator;

static inline const fr_allocator *fr_short_lived(const fr_allocator *allocator) {
    return allocator->short_lived ? allocator->short_lived : allocator;
}

static inline void *fr_allocate(const fr_allocator *allocator, size_t size_bytes) {
    return allocator->allocate(allocator, size_bytes);
}

/* `size_bytes` is what was asked for. */
static inline void fr_release(const fr_allocator *allocator, void *memory, size_t size_bytes) {
    if (memory)
        allocator->release(allocator, memory, size_bytes);
}

/* Asks the C library to return what it has been keeping for reuse. */
void fr_system_trim(void);

/* For checking memory that is recycled inside one allocation. */
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define FR_ADDRESS_SANITIZER
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) && !defined(FR_ADDRESS_SANITIZER)
#define FR_ADDRESS_SANITIZER
#endif

#ifdef FR_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#define FR_POISON(memory, size_bytes) ASAN_POISON_MEMORY_REGION(memory, size_bytes)
#define FR_UNPOISON(memory, size_bytes) ASAN_UNPOISON_MEMORY_REGION(memory, size_bytes)
#else
#define FR_POISON(memory, size_bytes) ((void)(memory), (void)(size_bytes))
#define FR_UNPOISON(memory, size_bytes) ((void)(memory), (void)(size_bytes))
#endif

#endif
