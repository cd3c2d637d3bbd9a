/* What the nodes of a forest look at: a row becomes a 32-bit key for each column, and a column is
 * one way of looking at one feature. Element types, missing values and the modes of comparison all
 * end here, and every test becomes one comparison of unsigned integers, with the same outcome. */
#ifndef FR_OPS_ML_FOREST_KEYS_H
#define FR_OPS_ML_FOREST_KEYS_H

#include <math.h>

#include "ops/ml/rows.h"

/* Keys are stored in tiles, [ceil(rows / FR_TILE_ROWS)][column][FR_TILE_ROWS]. */
#define FR_TILE_ROWS 8

/* A set has a bit for each of this many values, and the last bit for a missing one. */
#define FR_SET_VALUES 31
#define FR_SET_MISSING (1U << FR_SET_VALUES)

typedef enum fr_key_kind {
    /* The place among all floats. A double between two floats counts as the upper one, which keeps
     * `x <= t` for any float t, or as the lower one, which keeps `x < t`. */
    FR_KEY_ROUNDED_UP,
    FR_KEY_ROUNDED_DOWN,
    FR_KEY_RANK, /* the place among and between `values`: for thresholds that are not floats */
    FR_KEY_BIT   /* bit i for values[i], and zero for any other number */
} fr_key_kind;

typedef struct fr_key_column {
    const double *values; /* ascending */
    uint32_t value_count;
    uint32_t feature;
    uint32_t missing_key;
    fr_key_kind kind;
} fr_key_column;

/* Rows of FR_FLOAT32 or FR_FLOAT64. */
typedef struct fr_samples {
    const void *x;
    fr_dtype dtype;
    size_t row_length;
} fr_samples;

/* Both zeros get one key, and 0 and UINT32_MAX are left for missing values. */
FR_INLINE uint32_t fr_key_of_float(float x, uint32_t missing_key) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    const uint32_t magnitude = bits & INT32_MAX, negative = 0 - (bits >> 31);
    const uint32_t missing = 0 - (uint32_t)((int32_t)magnitude > 0x7F800000);
    const uint32_t key = 0x80000000 + ((magnitude ^ negative) - negative);
    return (key & ~missing) | (missing_key & missing);
}

uint32_t fr_key_of_double(const fr_key_column *column, double x);

FR_INLINE uint32_t fr_key_of_sample(const fr_key_column *column, const fr_samples *samples,
                                    size_t row) {
    const size_t at = row * samples->row_length + column->feature;
    if (samples->dtype == FR_FLOAT32 && column->kind < FR_KEY_RANK)
        return fr_key_of_float(((const float *)samples->x)[at], column->missing_key);
    return fr_key_of_double(column, fr_real_get(samples->x, samples->dtype, at));
}

/* The position of the last value that is at most x, or 0 if none is. `count` is above 0. */
static inline size_t fr_find_floor(const double *values, size_t count, double x) {
    size_t first = 0;
    for (; count > 1; count -= count / 2)
        first += (0 - (size_t)(values[first + count / 2] <= x)) & (count / 2);
    return first;
}

/* The keys of the first `rows` rows; the last fills up its tile. Column 0 is for leaves: its keys
 * are zero. */
void fr_keys_encode_tiles(uint32_t *tiles, const fr_key_column *columns, size_t column_count,
                          const fr_samples *samples, size_t rows);

/* The same for the first row alone. */
void fr_keys_encode_row(uint32_t *tile, const fr_key_column *columns, size_t column_count,
                        const fr_samples *samples);

#endif
