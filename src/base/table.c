/* Open addressing with linear probing; the capacity is a power of two, at most half used. */
#include "base/table.h"

#include <string.h>

typedef struct fr_table_entry {
    const void *key; /* NULL in a free entry */
    size_t key_bytes;
    size_t hash;
    void *value;
} fr_table_entry;

/* FNV-1a, with the high bits folded into the low ones that pick the entry. */
static size_t hash_from(uint64_t seed, const void *bytes, size_t size) {
    uint64_t hash = 0xcbf29ce484222325U ^ seed;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3U;
    return (size_t)(hash ^ hash >> 32);
}

size_t fr_hash_bytes(const void *bytes, size_t size) {
    return hash_from(0, bytes, size);
}

/* Where the system loads code at random addresses, a model cannot choose names that collide. */
static size_t hash_key(const void *key, size_t key_bytes) {
    static const char anchor = 0;
    return hash_from((uint64_t)(uintptr_t)&anchor * 0x9e3779b97f4a7c15U >> 8, key, key_bytes);
}

static fr_table_entry *probe(const fr_table *table, const void *key, size_t key_bytes,
                             size_t hash) {
    for (size_t i = hash;; i++) {
        fr_table_entry *entry = &table->entries[i & (table->capacity - 1)];
        if (!entry->key || (entry->hash == hash && entry->key_bytes == key_bytes &&
                            (!key_bytes || memcmp(entry->key, key, key_bytes) == 0)))
            return entry;
    }
}

static bool grow(fr_table *table, fr_arena *arena) {
    fr_table grown = {.count = table->count, .capacity = FR_MAX(table->capacity * 2, 16)};
    grown.entries = FR_NEW(arena, fr_table_entry, grown.capacity);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < table->capacity; i++) {
        const fr_table_entry *entry = &table->entries[i];
        if (entry->key)
            *probe(&grown, entry->key, entry->key_bytes, entry->hash) = *entry;
    }
    *table = grown;
    return true;
}

void *fr_table_get(const fr_table *table, const void *key, size_t key_bytes) {
    return table->count ? probe(table, key, key_bytes, hash_key(key, key_bytes))->value : NULL;
}

void **fr_table_slot(fr_table *table, fr_arena *arena, const void *key, size_t key_bytes) {
    if (table->count * 2 >= table->capacity && !grow(table, arena))
        return NULL;
    const size_t hash = hash_key(key, key_bytes);
    fr_table_entry *entry = probe(table, key, key_bytes, hash);
    if (!entry->key) {
        const void *copy = fr_arena_copy(arena, key, key_bytes);
        if (!copy)
            return NULL;
        *entry = (fr_table_entry){copy, key_bytes, hash, NULL};
        table->count++;
    }
    return &entry->value;
}
