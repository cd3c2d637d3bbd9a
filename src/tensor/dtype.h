/* Element types and sets of them. */
#ifndef FR_TENSOR_DTYPE_H
#define FR_TENSOR_DTYPE_H

#include "base/common.h"
#include "ferrule.h"

#define FR_DTYPE_COUNT (FR_INT2 + 1)

typedef uint32_t fr_dtypes;
#define FR_ONLY(dtype) ((fr_dtypes)1 << (dtype))

#define FR_HALVES (FR_ONLY(FR_FLOAT16) | FR_ONLY(FR_BFLOAT16))
#define FR_FLOATS                                                                                  \
    (FR_ONLY(FR_FLOAT16) | FR_ONLY(FR_BFLOAT16) | FR_ONLY(FR_FLOAT32) | FR_ONLY(FR_FLOAT64))
#define FR_SIGNED (FR_ONLY(FR_INT8) | FR_ONLY(FR_INT16) | FR_ONLY(FR_INT32) | FR_ONLY(FR_INT64))
#define FR_UNSIGNED                                                                                \
    (FR_ONLY(FR_UINT8) | FR_ONLY(FR_UINT16) | FR_ONLY(FR_UINT32) | FR_ONLY(FR_UINT64))
#define FR_INTEGERS (FR_SIGNED | FR_UNSIGNED)
#define FR_NUMBERS (FR_FLOATS | FR_INTEGERS)
#define FR_INDICES (FR_ONLY(FR_INT32) | FR_ONLY(FR_INT64))

static inline bool fr_dtype_in(fr_dtype dtype, fr_dtypes set) {
    return (unsigned)dtype < FR_DTYPE_COUNT && (set >> dtype & 1);
}

/* The bits that an element takes in a file, where narrow types are packed. */
int fr_dtype_bits(fr_dtype dtype);

static inline size_t fr_dtype_alignment(fr_dtype dtype) {
    const bool is_pair = dtype == FR_COMPLEX64 || dtype == FR_COMPLEX128 || dtype == FR_STRING;
    return FR_MAX(fr_dtype_size(dtype) / (is_pair ? 2 : 1), 1);
}

/* The type that arithmetic on a floating type is done in. */
static inline fr_dtype fr_dtype_widened(fr_dtype dtype) {
    return dtype == FR_FLOAT64 ? FR_FLOAT64 : FR_FLOAT32;
}

#endif
