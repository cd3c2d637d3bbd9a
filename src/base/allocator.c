#include "base/allocator.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

/* Blocks of at least a huge page come straight from the system: huge pages save most of the page
 * faults at load and the TLB misses of streaming weights, and unmapping really frees them. */
#define HUGE_PAGE_BYTES ((size_t)2 << 20)

/* Fresh pages must be cleared, which costs as much as a light operator. So short-lived blocks come
 * from malloc, which reuses them, up to the size from which it would map them itself. */
#define LARGEST_REUSED_BYTES ((size_t)32 << 20)

static bool is_mapped(const fr_allocator *self, size_t size_bytes) {
#if defined(MADV_HUGEPAGE) && !defined(FR_ADDRESS_SANITIZER)
    return size_bytes >= (self->short_lived ? HUGE_PAGE_BYTES : LARGEST_REUSED_BYTES);
#else
    (void)self, (void)size_bytes;
    return false;
#endif
}

static void *map_huge_pages(size_t size_bytes) {
    const size_t kept_bytes = fr_round_up(size_bytes, (size_t)sysconf(_SC_PAGESIZE));
    char *mapped = mmap(NULL, kept_bytes + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    const size_t lead_bytes = -(uintptr_t)mapped % HUGE_PAGE_BYTES;
    char *memory = mapped + lead_bytes;
    if (lead_bytes)
        munmap(mapped, lead_bytes);
    munmap(memory + kept_bytes, HUGE_PAGE_BYTES - lead_bytes);
#ifdef MADV_HUGEPAGE
    madvise(memory, kept_bytes, MADV_HUGEPAGE);
#endif
    return memory;
}

static void *system_allocate(const fr_allocator *self, size_t size_bytes) {
    if (size_bytes > PTRDIFF_MAX / 2)
        return NULL;
    if (is_mapped(self, size_bytes))
        return map_huge_pages(size_bytes);
    void *memory;
    return posix_memalign(&memory, FR_ALIGNMENT, FR_MAX(size_bytes, 1)) == 0 ? memory : NULL;
}

static void system_release(const fr_allocator *self, void *memory, size_t size_bytes) {
    if (is_mapped(self, size_bytes))
        munmap(memory, size_bytes);
    else
        free(memory);
}

static const fr_allocator short_lived_allocator = {system_allocate, system_release, NULL};
const fr_allocator fr_system_allocator = {system_allocate, system_release, &short_lived_allocator};

void fr_system_trim(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
