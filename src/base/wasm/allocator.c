/* The C library's allocator, which knows nothing of threads, under a lock. */
#include "base/allocator.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/thread.h"

#define PAGE_BYTES 65536
#define MOST_PAGES 65536

/* The host tells every thread when the memory grows, so it grows by many pages at a time. Those
 * that are never touched cost nothing. */
#define LEAST_NEW_PAGES 256

static bool grow_by(size_t pages) {
    return __builtin_wasm_memory_grow(0, pages) != SIZE_MAX;
}

/* Replaces the C library's. malloc asks for whole pages, and never gives any back. */
void *sbrk(intptr_t increment) {
    static size_t used_pages;
    const size_t present = __builtin_wasm_memory_size(0);
    if (!used_pages)
        used_pages = present;
    const size_t first = used_pages, end = first + fr_ceil_div((size_t)increment, PAGE_BYTES);
    const bool fits =
        end < MOST_PAGES &&
        (end <= present || grow_by(end - present + LEAST_NEW_PAGES) || grow_by(end - present));
    if (fits)
        used_pages = end;
    return (void *)(fits ? first * PAGE_BYTES : SIZE_MAX); // NOLINT(performance-no-int-to-ptr)
}

static fr_monitor heap;

static void *system_allocate(const fr_allocator *self, size_t size_bytes) {
    (void)self;
    if (size_bytes > PTRDIFF_MAX)
        return NULL;
    fr_monitor_enter(&heap);
    void *memory = aligned_alloc(FR_ALIGNMENT, fr_round_up(FR_MAX(size_bytes, 1), FR_ALIGNMENT));
    fr_monitor_leave(&heap);
    return memory;
}

static void system_release(const fr_allocator *self, void *memory, size_t size_bytes) {
    (void)self, (void)size_bytes;
    fr_monitor_enter(&heap);
    free(memory);
    fr_monitor_leave(&heap);
}

const fr_allocator fr_system_allocator = {system_allocate, system_release, NULL};

void fr_system_trim(void) {}
