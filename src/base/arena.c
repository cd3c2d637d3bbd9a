#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

typedef struct fr_arena_block {
    struct fr_arena_block *older;
    size_t capacity_bytes;
    alignas(FR_ALIGNMENT) char bytes[];
} fr_arena_block;

/* Blocks double between these sizes; untouched pages of a large one cost nothing. */
#define SMALLEST_BLOCK_BYTES ((size_t)4 << 10)
#define LARGEST_BLOCK_BYTES ((size_t)64 << 20)

/* Tests give each item a block of its own, so that any request can fail or meet a guard page. */
#ifdef FR_UNPOOLED_ARENAS
#define IS_POOLED false
#else
#define IS_POOLED true
#endif

static bool add_block(fr_arena *arena, size_t capacity_bytes) {
    fr_arena_block *block =
        fr_allocate(arena->allocator, fr_size_add(sizeof *block, capacity_bytes));
    if (!block)
        return false;
    block->older = arena->block;
    block->capacity_bytes = capacity_bytes;
    FR_POISON(block->bytes, capacity_bytes);
    arena->block = block;
    arena->used_bytes = 0;
    arena->total_bytes += capacity_bytes;
    return true;
}

void fr_arena_deinit(fr_arena *arena) {
    for (fr_arena_block *block = arena->block, *older; block; block = older) {
        older = block->older;
        FR_UNPOISON(block->bytes, block->capacity_bytes);
        fr_release(arena->allocator, block, sizeof *block + block->capacity_bytes);
    }
    *arena = fr_arena_make(arena->allocator);
}

void fr_arena_reset(fr_arena *arena) {
    if (!IS_POOLED)
        fr_arena_deinit(arena);
    if (!arena->block)
        return;
    if (arena->block->older) {
        const size_t total_bytes = arena->total_bytes;
        fr_arena_deinit(arena);
        add_block(arena, total_bytes); /* if this fails, the next request tries again */
        arena->peak_bytes = total_bytes;
        return;
    }
    FR_POISON(arena->block->bytes, arena->used_bytes);
    arena->peak_bytes = FR_MAX(arena->peak_bytes, arena->used_bytes);
    arena->used_bytes = 0;
}

static size_t block_bytes_for(const fr_arena *arena, size_t size_bytes) {
    if (!IS_POOLED)
        return size_bytes;
    const size_t usual_bytes =
        FR_MIN(FR_MAX(arena->total_bytes, SMALLEST_BLOCK_BYTES), LARGEST_BLOCK_BYTES);
    return fr_round_up(FR_MAX(size_bytes, usual_bytes), FR_ALIGNMENT);
}

static void *take(fr_arena *arena, size_t size_bytes, size_t alignment) {
    size_t start = (arena->used_bytes + alignment - 1) & ~(alignment - 1);
    const size_t capacity_bytes = arena->block ? arena->block->capacity_bytes : 0;
    if (!arena->block || start > capacity_bytes || size_bytes > capacity_bytes - start) {
        if (size_bytes > PTRDIFF_MAX || !add_block(arena, block_bytes_for(arena, size_bytes)))
            return NULL;
        start = 0;
    }
    arena->used_bytes = start + size_bytes;
    FR_UNPOISON(arena->block->bytes + start, size_bytes);
    return arena->block->bytes + start;
}

void *fr_arena_bytes(fr_arena *arena, size_t size_bytes) {
    return take(arena, size_bytes, FR_ALIGNMENT);
}

void *fr_arena_array(fr_arena *arena, size_t count, size_t item_bytes) {
    const size_t size_bytes = fr_size_mul(count, item_bytes);
    void *memory = take(arena, size_bytes, alignof(max_align_t));
    return memory ? memset(memory, 0, size_bytes) : NULL;
}

void *fr_arena_copy(fr_arena *arena, const void *source, size_t size_bytes) {
    void *memory = take(arena, size_bytes, alignof(max_align_t));
    return memory && size_bytes ? memcpy(memory, source, size_bytes) : memory;
}

char *fr_arena_text(fr_arena *arena, const char *text, size_t size) {
    char *copy = take(arena, fr_size_add(size, 1), 1);
    if (!copy)
        return NULL;
    if (size)
        memcpy(copy, text, size);
    copy[size] = '\0';
    return copy;
}

char *fr_arena_string(fr_arena *arena, const char *string) {
    return fr_arena_text(arena, string, strlen(string));
}

char *fr_arena_format(fr_arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const int size = vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *text = size < 0 ? NULL : take(arena, (size_t)size + 1, 1);
    if (!text)
        return NULL;
    va_start(args, format);
    vsnprintf(text, (size_t)size + 1, format, args);
    va_end(args);
    return text;
}

bool fr_arena_grow(fr_arena *arena, void *items_address, size_t count, size_t *capacity,
                   size_t item_bytes) {
    if (count < *capacity)
        return true;
    const size_t larger = FR_MAX(fr_size_mul(count, 2), 4);
    void *grown = take(arena, fr_size_mul(larger, item_bytes), alignof(max_align_t));
    if (!grown)
        return false;
    if (count) {
        const void *items;
        memcpy((void *)&items, items_address, sizeof items);
        memcpy(grown, items, count * item_bytes);
    }
    memcpy(items_address, (const void *)&grown, sizeof grown);
    *capacity = larger;
    return true;
}
