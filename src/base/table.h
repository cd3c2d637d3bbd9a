/* A hash table from byte strings to pointers, in an arena. It starts zeroed. */
#ifndef FR_BASE_TABLE_H
#define FR_BASE_TABLE_H

#include "base/arena.h"

typedef struct fr_table {
    struct fr_table_entry *entries;
    size_t count, capacity;
} fr_table;

/* NULL if the key is absent. */
void *fr_table_get(const fr_table *table, const void *key, size_t key_bytes);

/* The place of a key's value, which is NULL for a new key and is valid until the next call.
 * Copies the key. Returns NULL when out of memory. */
void **fr_table_slot(fr_table *table, fr_arena *arena, const void *key, size_t key_bytes);

/* The hash of a key, which is the same in every process. */
size_t fr_hash_bytes(const void *bytes, size_t size);

#endif
