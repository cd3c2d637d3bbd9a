/* Folding a tensor over any set of axes. Where a long fold is cut depends on the shape alone, so
 * results do not depend on the thread count. */
#ifndef FR_OPS_REDUCE_FOLD_H
#define FR_OPS_REDUCE_FOLD_H

#include "kernels/reduce.h"
#include "ops/op.h"

/* The type that a number or bool is folded in: float32, float64, int64 or uint64. */
static inline fr_dtype fr_fold_dtype(fr_dtype dtype) {
    if (fr_dtype_in(dtype, FR_FLOATS))
        return fr_dtype_widened(dtype);
    return dtype == FR_UINT64 ? FR_UINT64 : FR_INT64;
}

/* `x` is not empty and has a type that fr_fold_dtype gives, as `y` does. Integers wrap round, and
 * have no FR_FOLD_LOG_SUM_EXP. */
fr_status fr_fold_axes(fr_call *call, fr_fold fold, void *y, const fr_value *x, unsigned axis_mask);

#endif
