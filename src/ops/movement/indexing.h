/* What the operators that gather and scatter share: indices that come from data are checked once
 * and become positions, which threads then follow without checks. */
#ifndef FR_OPS_MOVEMENT_INDEXING_H
#define FR_OPS_MOVEMENT_INDEXING_H

#include "ops/op.h"

/* The elements of an integer input as positions along an axis of input 0. A negative index counts
 * from the end. They last until the operator returns. */
fr_status fr_read_positions(fr_call *call, int input, int axis, const int64_t **positions);

/* Fills output 0: from each [size, slice] matrix of input 0, the slices at `positions`. */
void fr_gather_slices(fr_call *call, const int64_t *positions, size_t position_count, size_t size,
                      size_t slice_count);

#endif
