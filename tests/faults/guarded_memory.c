#include "guarded_memory.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "torture.h"

/* Blocks of up to a page reuse slots, which spares them four system calls. Each slot is two of the
 * 65,530 mappings that Linux allows a process. */
#define MOST_SLOTS 16384

#define GAP_BYTE 0xfe

static struct {
    pthread_mutex_t lock;
    char *region; /* guard, slot, guard, slot, ..., guard */
    size_t used_count, free_count;
    char *free[MOST_SLOTS];
} slots = {.lock = PTHREAD_MUTEX_INITIALIZER};

static guard_side chosen_side;

void guarded_choose_side(guard_side side) {
    chosen_side = side;
}

static size_t page_bytes(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t whole_pages(size_t size_bytes) {
    return fr_round_up(size_bytes, page_bytes());
}

static char *page_of(const void *memory) {
    return (char *)memory - (uintptr_t)memory % page_bytes();
}

/* From the start of a block's pages to the block. */
static size_t lead_bytes(size_t size_bytes) {
    return chosen_side == GUARD_BEHIND ? whole_pages(size_bytes) - size_bytes : 0;
}

static char *reserve(size_t size_bytes) {
    char *pages = mmap(NULL, size_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(pages != MAP_FAILED, "cannot map %zu bytes", size_bytes);
    return pages;
}

static char *protect(char *pages, size_t size_bytes, int rights) {
    require(mprotect(pages, whole_pages(size_bytes), rights) == 0, "cannot protect pages");
    return pages;
}

static char *map_between_guards(size_t size_bytes) {
    char *guard = reserve(whole_pages(size_bytes) + 2 * page_bytes());
    return protect(guard + page_bytes(), size_bytes, PROT_READ | PROT_WRITE);
}

static void unmap_with_guards(char *pages, size_t size_bytes) {
    munmap(pages - page_bytes(), whole_pages(size_bytes) + 2 * page_bytes());
}

static size_t region_bytes(size_t slot_count) {
    return (2 * slot_count + 1) * page_bytes();
}

static char *take_slot(void) {
    pthread_mutex_lock(&slots.lock);
    if (!slots.region)
        slots.region = reserve(region_bytes(MOST_SLOTS));
    char *slot = slots.free_count ? slots.free[--slots.free_count] : NULL;
    if (!slot && slots.used_count < MOST_SLOTS)
        slot = protect(slots.region + region_bytes(slots.used_count++), 1, PROT_READ | PROT_WRITE);
    pthread_mutex_unlock(&slots.lock);
    return slot;
}

static size_t padded(size_t size_bytes) {
    return fr_round_up(FR_MAX(size_bytes, 1), FR_ALIGNMENT);
}

void *guarded_allocate(size_t size_bytes) {
    const size_t padded_bytes = padded(size_bytes);
    char *pages = padded_bytes > page_bytes() ? map_between_guards(padded_bytes) : take_slot();
    if (!pages)
        return NULL;
    char *memory = pages + lead_bytes(padded_bytes);
    memset(memory + size_bytes, GAP_BYTE, padded_bytes - size_bytes);
    return memset(memory, chosen_side == GUARD_BEHIND ? 0xff : 0, size_bytes);
}

bool guarded_release(void *memory, size_t size_bytes) {
    const size_t padded_bytes = padded(size_bytes);
    const bool is_slot = (uintptr_t)memory - (uintptr_t)slots.region < region_bytes(MOST_SLOTS);
    if (!is_slot && padded_bytes <= page_bytes())
        return false;
    for (size_t i = size_bytes; i < padded_bytes; i++)
        require(((unsigned char *)memory)[i] == GAP_BYTE, "byte %zu of a block of %zu was written",
                i, size_bytes);
    char *pages = page_of(memory);
    if (!is_slot) {
        unmap_with_guards(pages, padded_bytes);
        return true;
    }
    pthread_mutex_lock(&slots.lock);
    slots.free[slots.free_count++] = pages;
    pthread_mutex_unlock(&slots.lock);
    return true;
}

const void *guarded_copy(const void *source, size_t size_bytes) {
    char *pages = map_between_guards(size_bytes);
    if (size_bytes)
        memcpy(pages + lead_bytes(size_bytes), source, size_bytes);
    return protect(pages, size_bytes, PROT_READ) + lead_bytes(size_bytes);
}

void guarded_release_copy(const void *copy, size_t size_bytes) {
    unmap_with_guards(page_of(copy), size_bytes);
}
