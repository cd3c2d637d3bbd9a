/* What the optimizer and other operators need to know about reductions. */
#ifndef FR_OPS_REDUCE_REDUCE_H
#define FR_OPS_REDUCE_REDUCE_H

#include "ops/op.h"

/* True for a resolved Reduce* node whose input has a known rank and whose axes are constant or
 * absent. Bit i of `axis_mask` is set if axis i is reduced; none is for a no-op. */
bool fr_reduce_known_axes(const fr_node *node, unsigned *axis_mask, bool *keeps_dims);

/* Describes what is left of `x` when these axes are reduced. */
void fr_reduced_info(fr_info *y, fr_dtype dtype, const fr_info *x, unsigned axis_mask,
                     bool keeps_dims);

/* Sees input 0 as `shape`, which is not empty, and writes where along an axis it is greatest, or
 * least: the first such place or the last. NaN beats every number. */
fr_status fr_locate_extrema(fr_call *call, int64_t *positions, const fr_value *shape, int axis,
                            bool wants_least, bool wants_last);

/* The same mask, for a call of a Reduce* operator. */
fr_status fr_reduce_call_axes(const fr_call *call, unsigned *axis_mask);

typedef struct fr_arg_attrs {
    int64_t axis;
    bool keeps_dims, wants_last;
} fr_arg_attrs;

typedef struct fr_cumulative_attrs {
    bool is_exclusive, is_reversed;
} fr_cumulative_attrs;

#endif
