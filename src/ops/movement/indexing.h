/* What the operators that gather and scatter share. Indices that come from data are checked and
 * become positions, which are then followed without checks. A negative index counts from the end.
 * The tensor that is indexed is always input 0, and the indices are input 1. */
#ifndef FR_OPS_MOVEMENT_INDEXING_H
#define FR_OPS_MOVEMENT_INDEXING_H

#include <stdatomic.h>

#include "ops/copy.h"
#include "ops/op.h"

/* The indices as positions along one axis. They last until the operator returns. */
fr_status fr_read_positions(fr_call *call, int axis, const int64_t **positions);

/* For indices whose last axis holds coordinates, which follow `batch_rank` shared axes: the
 * position of each tuple among the slices that tuples can name. */
fr_status fr_read_tuple_positions(fr_call *call, int batch_rank, const int64_t **positions);

/* Checks such indices, and describes the slices that they name. */
fr_status fr_infer_tuple_slices(fr_inference *inference, int64_t batch_rank, fr_info *slices);

/* Checks that an input is a vector of `length` indices. Passes if it is omitted. */
fr_status fr_expect_index_vector(fr_inference *inference, int input, fr_dim length);

/* Slice i of the source becomes slice positions[i] of the target. */
void fr_scatter_block(char *target, const char *source, const int64_t *positions, size_t count,
                      size_t slice_bytes);

/* Fills output 0: from each [size, slice_count] matrix of input 0, the rows at `positions`. */
void fr_gather_slices(fr_call *call, const int64_t *positions, size_t position_count, size_t size,
                      size_t slice_count);

/* For indices that each replace one coordinate of their own place. Threads turn them into
 * positions a block at a time, while they are in the cache. */
typedef struct fr_element_walk {
    const int64_t *indices;
    int rank, axis;
    int64_t axis_size, axis_stride;
    fr_extent extent; /* the indices' sizes; input 0's strides, but zero for the axis */
    atomic_bool has_failed;
} fr_element_walk;

#define FR_WALK_BLOCK 512

/* Checks such indices. */
fr_status fr_infer_element_indices(fr_inference *inference, int64_t given_axis);

fr_status fr_element_walk_init(fr_element_walk *walk, fr_call *call, int64_t given_axis);

/* The positions in input 0 for indices [begin, begin + count). False if one is out of range. */
bool fr_element_walk_block(fr_element_walk *walk, size_t begin, size_t count, int64_t *positions);

/* Element i of the target, for i in [begin, end), becomes the one that index i names. */
void fr_element_walk_gather(fr_element_walk *walk, size_t begin, size_t end, char *target,
                            const char *source, size_t element_bytes);

/* Reports the index that was out of range, if there was one. */
fr_status fr_element_walk_finish(fr_element_walk *walk, fr_call *call);

#endif
