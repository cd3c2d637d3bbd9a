/* Where the operators that move elements find them, for providers that move them elsewhere. Each
 * function reads the shapes of a call and its shape inputs, and no other elements. */
#ifndef FR_OPS_MOVEMENT_GEOMETRY_H
#define FR_OPS_MOVEMENT_GEOMETRY_H

#include "ops/op.h"

/* Output position p is the input's element `offset` + p . `strides`. */
fr_status fr_slice_geometry(const fr_call *call, size_t *offset, ptrdiff_t *strides);

/* DepthToSpace and SpaceToDepth, as a transposition. The axes are N, C, H, the row in a block, W,
 * and the column in a block. */
#define FR_BLOCKS_RANK 6
typedef struct fr_blocks_geometry {
    size_t dims[FR_BLOCKS_RANK];
    ptrdiff_t input_strides[FR_BLOCKS_RANK], output_strides[FR_BLOCKS_RANK];
} fr_blocks_geometry;

fr_blocks_geometry fr_blocks_geometry_of(const fr_call *call);

int fr_split_axis(const fr_call *call);

/* The one element of ConstantOfShape; NULL for a float32 zero. */
const fr_value *fr_constant_of_shape_value(const fr_call *call);

typedef enum fr_pad_mode { FR_PAD_CONSTANT, FR_PAD_REFLECT, FR_PAD_EDGE, FR_PAD_WRAP } fr_pad_mode;

typedef struct fr_pad_geometry {
    fr_pad_mode mode;
    float value;                 /* the constant, unless that is input 2 */
    int64_t before[FR_MAX_RANK]; /* where each axis of the input starts in the output */
} fr_pad_geometry;

/* Fails if the mode needs elements and the pads leave none. */
fr_status fr_pad_geometry_of(const fr_call *call, fr_pad_geometry *geometry);

#endif
