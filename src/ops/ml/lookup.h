/* Finds the position of a key in a list of strings or numbers, in constant time. */
#ifndef FR_OPS_ML_LOOKUP_H
#define FR_OPS_ML_LOOKUP_H

#include "ops/op.h"

#define FR_NOT_FOUND UINT32_MAX

/* A hash table from 64-bit keys to positions, whose size is known in advance. */
typedef struct fr_number_table {
    struct fr_number_entry *entries;
    unsigned shift; /* 64 less the bits of an entry's index */
} fr_number_table;

fr_status fr_number_table_init(fr_number_table *table, fr_arena *arena, size_t most_keys,
                               fr_error *err);
uint32_t fr_number_table_get(const fr_number_table *table, uint64_t key);

/* The place of a key's position, which is FR_NOT_FOUND for a new key. */
uint32_t *fr_number_table_slot(fr_number_table *table, uint64_t key);

typedef struct fr_lookup {
    fr_dtype dtype; /* that keys are compared as: FR_STRING, FR_INT64 or FR_FLOAT64 */
    const fr_string *strings;
    fr_table string_table;
    fr_number_table number_table;
} fr_lookup;

typedef enum fr_repeats { FR_FIRST_WINS, FR_LAST_WINS } fr_repeats;

/* `keys` must outlive the lookup. All NaNs are one key, and so are both zeros. */
fr_status fr_lookup_init(fr_lookup *lookup, fr_parser *parser, const fr_value *keys,
                         fr_repeats repeats);

/* The position of keys[index], where `keys` has the lookup's type, or FR_NOT_FOUND. */
uint32_t fr_lookup_find(const fr_lookup *lookup, const void *keys, size_t index);

/* The types of the tensors that can be read as the lookup's type and keep their meaning. */
fr_dtypes fr_lookup_dtypes(const fr_lookup *lookup);

/* Roughly the cycles that one search takes. */
#define FR_LOOKUP_COST 30

#endif
