/* Bump allocation for things that die together. Every function returns NULL when out of memory,
 * and a valid pointer for a size of zero. */
#ifndef FR_BASE_ARENA_H
#define FR_BASE_ARENA_H

#include "base/allocator.h"

typedef struct fr_arena {
    const fr_allocator *allocator;
    struct fr_arena_block *block; /* the newest, which links to the older ones */
    size_t used_bytes;            /* of the newest block */
    size_t total_bytes;           /* of all blocks */
    size_t peak_bytes; /* the most that a reset found in use; for the owner to read and clear */
} fr_arena;

static inline fr_arena fr_arena_make(const fr_allocator *allocator) {
    return (fr_arena){.allocator = allocator};
}

void fr_arena_deinit(fr_arena *arena);

/* Frees the contents but keeps the room, so that repeating the same work allocates nothing. */
void fr_arena_reset(fr_arena *arena);

/* Uninitialised and aligned to FR_ALIGNMENT: for tensor data. */
void *fr_arena_bytes(fr_arena *arena, size_t size_bytes);

/* Zeroed and aligned for any scalar type: for structures. */
void *fr_arena_array(fr_arena *arena, size_t count, size_t item_bytes);
#define FR_NEW(arena, type, count) ((type *)fr_arena_array(arena, count, sizeof(type)))

void *fr_arena_copy(fr_arena *arena, const void *source, size_t size_bytes);

/* Copies text and terminates it. */
char *fr_arena_text(fr_arena *arena, const char *text, size_t size);
char *fr_arena_string(fr_arena *arena, const char *string);
FR_PRINTF(2) char *fr_arena_format(fr_arena *arena, const char *format, ...);

/* A growing array in an arena, which starts zeroed. */
#define FR_VECTOR(type)                                                                            \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Appends an item; false when out of memory. */
#define FR_PUSH(arena, vector, ...)                                                                \
    (fr_arena_grow(arena, (void *)&(vector)->items, (vector)->count, &(vector)->capacity,          \
                   sizeof *(vector)->items) &&                                                     \
     ((vector)->items[(vector)->count++] = (__VA_ARGS__), true))

bool fr_arena_grow(fr_arena *arena, void *items_address, size_t count, size_t *capacity,
                   size_t item_bytes);

#endif
