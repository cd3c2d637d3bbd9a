/* The input of a classical model: a row of features for each sample, or one row alone. */
#ifndef FR_OPS_ML_ROWS_H
#define FR_OPS_ML_ROWS_H

#include <string.h>

#include "ops/op.h"

#define FR_FEATURE_TYPES (FR_ONLY(FR_FLOAT32) | FR_ONLY(FR_FLOAT64) | FR_INDICES)

/* For the length of a tensor's rows; a scalar is a row of one. */
static inline size_t fr_row_length(const fr_value *x) {
    return x->rank ? (size_t)x->dims[x->rank - 1] : 1;
}

static inline size_t fr_row_count(const fr_value *x) {
    return fr_value_span(x, 0, x->rank - 1);
}

/* Describes a matrix of `columns` for each row of `x`. */
static inline void fr_info_set_rows(fr_info *y, fr_dtype dtype, const fr_info *x, size_t columns) {
    fr_info_set_tensor(y, dtype, 2);
    y->dims[0] = x->rank < 2 ? fr_dim_of(1) : x->dims[0];
    y->dims[1] = fr_dim_of((int64_t)columns);
}

/* Floats compute as they are; doubles and integers, which floats cannot hold, compute as doubles.
 */
static inline fr_dtype fr_real_dtype(fr_dtype dtype) {
    return dtype == FR_FLOAT32 || dtype == FR_FLOAT16 ? FR_FLOAT32 : FR_FLOAT64;
}

/* An element of an array of FR_FLOAT32 or FR_FLOAT64. */
FR_INLINE double fr_real_get(const void *reals, fr_dtype dtype, size_t index) {
    return dtype == FR_FLOAT64 ? ((const double *)reals)[index] : ((const float *)reals)[index];
}

FR_INLINE void fr_real_set(void *reals, fr_dtype dtype, size_t index, double value) {
    if (dtype == FR_FLOAT64)
        ((double *)reals)[index] = value;
    else
        ((float *)reals)[index] = (float)value;
}

/* Copies one element between arrays. The usual sizes take no call. */
FR_INLINE void fr_element_copy(void *target, size_t target_index, const void *source,
                               size_t source_index, size_t size_bytes) {
    char *to = (char *)target + target_index * size_bytes;
    const char *from = (const char *)source + source_index * size_bytes;
    switch (size_bytes) {
    case 4: memcpy(to, from, 4); break;
    case 8: memcpy(to, from, 8); break;
    case 16: memcpy(to, from, 16); break;
    default: memcpy(to, from, size_bytes);
    }
}

#endif
