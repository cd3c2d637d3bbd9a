/* Strings go into the general table. Numbers have one of their own, which holds its keys in place:
 * open addressing with linear probing, at most half full. */
#include "ops/ml/lookup.h"

#include <string.h>

#include "tensor/convert.h"

typedef struct fr_number_entry {
    uint64_t key;
    uint32_t position; /* FR_NOT_FOUND in a free entry */
} fr_number_entry;

#define MOST_KEYS ((size_t)1 << 30)

static fr_status check_key_count(size_t count, fr_error *err) {
    if (count <= MOST_KEYS)
        return FR_OK;
    return fr_fail(err, FR_INVALID_GRAPH, "has %zu keys; the limit is %zu", count, MOST_KEYS);
}

fr_status fr_number_table_init(fr_number_table *table, fr_arena *arena, size_t most_keys,
                               fr_error *err) {
    FR_TRY(check_key_count(most_keys, err));
    unsigned bits = 4;
    while ((size_t)1 << (bits - 1) < most_keys)
        bits++;
    const size_t capacity = (size_t)1 << bits;
    *table = (fr_number_table){FR_NEW(arena, fr_number_entry, capacity), 64 - bits};
    if (!table->entries)
        return fr_out_of_memory(err);
    for (size_t i = 0; i < capacity; i++)
        table->entries[i].position = FR_NOT_FOUND;
    return FR_OK;
}

/* Fibonacci hashing, after folding in the high half, where doubles and pairs of ids differ. */
static fr_number_entry *probe(const fr_number_table *table, uint64_t key) {
    const uint64_t mask = UINT64_MAX >> table->shift;
    for (uint64_t i = (key ^ key >> 47) * 0x9e3779b97f4a7c15U >> table->shift;; i++) {
        fr_number_entry *entry = &table->entries[i & mask];
        if (entry->key == key || entry->position == FR_NOT_FOUND)
            return entry;
    }
}

uint32_t fr_number_table_get(const fr_number_table *table, uint64_t key) {
    return probe(table, key)->position;
}

uint32_t *fr_number_table_slot(fr_number_table *table, uint64_t key) {
    fr_number_entry *entry = probe(table, key);
    entry->key = key;
    return &entry->position;
}

static uint64_t number_key(fr_dtype dtype, const void *keys, size_t index) {
    if (dtype == FR_INT64)
        return ((const uint64_t *)keys)[index];
    const double number = ((const double *)keys)[index];
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return isnan(number) ? UINT64_MAX : number == 0 ? 0 : bits;
}

static fr_status add_strings(fr_lookup *lookup, fr_parser *parser, const fr_value *keys,
                             fr_repeats repeats) {
    FR_TRY(check_key_count(keys->count, parser->err));
    fr_string *strings = keys->data;
    lookup->strings = strings;
    for (size_t i = 0; i < keys->count; i++) {
        void **slot =
            fr_table_slot(&lookup->string_table, parser->arena, strings[i].data, strings[i].size);
        if (!slot)
            return fr_out_of_memory(parser->err);
        if (!*slot || repeats == FR_LAST_WINS)
            *slot = &strings[i];
    }
    return FR_OK;
}

static fr_status add_numbers(fr_lookup *lookup, fr_parser *parser, const fr_value *keys,
                             fr_repeats repeats) {
    FR_TRY(fr_number_table_init(&lookup->number_table, parser->arena, keys->count, parser->err));
    for (size_t i = 0; i < keys->count; i++) {
        union {
            int64_t integer;
            double real;
        } wide;
        const char *key = (const char *)keys->data + i * fr_dtype_size(keys->dtype);
        fr_convert(&wide, lookup->dtype, key, keys->dtype, 1);
        uint32_t *slot =
            fr_number_table_slot(&lookup->number_table, number_key(lookup->dtype, &wide, 0));
        if (*slot == FR_NOT_FOUND || repeats == FR_LAST_WINS)
            *slot = (uint32_t)i;
    }
    return FR_OK;
}

fr_status fr_lookup_init(fr_lookup *lookup, fr_parser *parser, const fr_value *keys,
                         fr_repeats repeats) {
    *lookup = (fr_lookup){.dtype = FR_STRING};
    if (keys->dtype == FR_STRING)
        return add_strings(lookup, parser, keys, repeats);
    if (!fr_dtype_in(keys->dtype, FR_NUMBERS))
        return fr_fail(parser->err, FR_INVALID_GRAPH, "keys must be strings or numbers, not %s",
                       fr_dtype_name(keys->dtype));
    lookup->dtype = fr_dtype_in(keys->dtype, FR_FLOATS) ? FR_FLOAT64 : FR_INT64;
    return add_numbers(lookup, parser, keys, repeats);
}

uint32_t fr_lookup_find(const fr_lookup *lookup, const void *keys, size_t index) {
    if (lookup->dtype != FR_STRING)
        return fr_number_table_get(&lookup->number_table, number_key(lookup->dtype, keys, index));
    const fr_string key = ((const fr_string *)keys)[index];
    const fr_string *found = fr_table_get(&lookup->string_table, key.data, key.size);
    return found ? (uint32_t)(found - lookup->strings) : FR_NOT_FOUND;
}

fr_dtypes fr_lookup_dtypes(const fr_lookup *lookup) {
    if (lookup->dtype == FR_STRING)
        return FR_ONLY(FR_STRING);
    return lookup->dtype == FR_INT64 ? FR_INTEGERS : FR_FLOATS;
}
