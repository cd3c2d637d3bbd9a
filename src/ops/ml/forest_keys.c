/* Turns rows of features into keys. */
#include "ops/ml/forest_keys.h"

FR_INLINE uint32_t rounded_key(const fr_key_column *column, double x) {
    const float nearest = (float)x;
    const uint32_t key = fr_key_of_float(nearest, column->missing_key);
    return column->kind == FR_KEY_ROUNDED_UP ? key + (nearest < x) : key - (nearest > x);
}

/* `floor` is what fr_find_floor says of x. */
FR_INLINE uint32_t listed_key(const fr_key_column *column, double x, size_t floor) {
    const double value = column->values[floor];
    const uint32_t key = column->kind == FR_KEY_BIT
                             ? (uint32_t)(x == value) << floor
                             : 2 * (uint32_t)floor + 1 + (x >= value) + (x > value);
    const uint32_t missing = 0 - (uint32_t)(isnan(x) != 0);
    return (key & ~missing) | (column->missing_key & missing);
}

uint32_t fr_key_of_double(const fr_key_column *column, double x) {
    if (column->kind < FR_KEY_RANK)
        return rounded_key(column, x);
    return listed_key(column, x, fr_find_floor(column->values, column->value_count, x));
}

/* The searches advance together, since each step waits for the one before. */
static void encode_listed(uint32_t *keys, const fr_key_column *column, const double *x) {
    size_t floors[FR_TILE_ROWS] = {0};
    for (size_t count = column->value_count; count > 1; count -= count / 2) {
        const double *upper = column->values + count / 2;
#pragma GCC unroll 8
        for (size_t row = 0; row < FR_TILE_ROWS; row++)
            floors[row] += (0 - (size_t)(upper[floors[row]] <= x[row])) & (count / 2);
    }
    for (size_t row = 0; row < FR_TILE_ROWS; row++)
        keys[row] = listed_key(column, x[row], floors[row]);
}

/* `starts` has the position of each row's first feature. */
static void encode_column(uint32_t *restrict keys, const fr_key_column *column,
                          const fr_samples *samples, const size_t starts[FR_TILE_ROWS]) {
    if (samples->dtype == FR_FLOAT32 && column->kind < FR_KEY_RANK) {
        const float *x = (const float *)samples->x + column->feature;
#pragma GCC unroll 8
        for (size_t row = 0; row < FR_TILE_ROWS; row++)
            keys[row] = fr_key_of_float(x[starts[row]], column->missing_key);
        return;
    }
    double x[FR_TILE_ROWS];
    for (size_t row = 0; row < FR_TILE_ROWS; row++)
        x[row] = fr_real_get(samples->x, samples->dtype, starts[row] + column->feature);
    if (column->kind >= FR_KEY_RANK)
        encode_listed(keys, column, x);
    else
        for (size_t row = 0; row < FR_TILE_ROWS; row++)
            keys[row] = rounded_key(column, x[row]);
}

void fr_keys_encode_tiles(uint32_t *tiles, const fr_key_column *columns, size_t column_count,
                          const fr_samples *samples, size_t rows) {
    for (size_t first = 0; first < rows; first += FR_TILE_ROWS) {
        uint32_t *tile = tiles + first * column_count;
        size_t starts[FR_TILE_ROWS];
        for (size_t row = 0; row < FR_TILE_ROWS; row++) {
            starts[row] = FR_MIN(first + row, rows - 1) * samples->row_length;
            tile[row] = 0;
        }
        for (size_t i = 1; i < column_count; i++)
            encode_column(tile + i * FR_TILE_ROWS, &columns[i], samples, starts);
    }
}

void fr_keys_encode_row(uint32_t *tile, const fr_key_column *columns, size_t column_count,
                        const fr_samples *samples) {
    tile[0] = 0;
    for (size_t i = 1; i < column_count; i++)
        tile[i * FR_TILE_ROWS] = fr_key_of_sample(&columns[i], samples, 0);
}
