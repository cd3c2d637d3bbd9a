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

#endif
