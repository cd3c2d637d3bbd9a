/* Folding a tensor over any set of axes. Where a long fold is cut depends on the shape alone, so
 * results do not depend on the thread count. */
#ifndef FR_OPS_REDUCE_FOLD_H
#define FR_OPS_REDUCE_FOLD_H

#include "kernels/reduce.h"
#include "ops/op.h"

/* The few types that hold every number and bool: float32, float64, int64 or uint64. */
static inline fr_dtype fr_fold_dtype(fr_dtype dtype) {
    if (fr_dtype_in(dtype, FR_FLOATS))
        return fr_dtype_widened(dtype);
    return dtype == FR_UINT64 ? FR_UINT64 : FR_INT64;
}

/* `x` is not empty, and like `y` has the type of a lane. Integers wrap round and have no
 * FR_FOLD_LOG_SUM_EXP; those of 8 bits have only the extrema. */
fr_status fr_fold_axes(fr_call *call, fr_fold fold, void *y, const fr_value *x, unsigned axis_mask);

/* If the lines of [outer, length, inner] are many and too short for vectors, puts in their place a
 * copy that is [1, length, outer * inner]. Their results have the same order either way. */
fr_status fr_widen_lines(fr_call *call, const void **x, fr_dtype dtype, size_t *outer,
                         size_t length, size_t *inner);

#endif
