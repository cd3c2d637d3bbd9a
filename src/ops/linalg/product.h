/* The float32 matrix product behind MatMul, Gemm, convolutions, recurrent layers and attention:
 *
 *     C = activation(bias + A B + residual)
 *
 * Strides count elements. Threads split C, never a sum, so results do not depend on their number.
 * Inside a task of your own, pass a NULL pool. */
#ifndef FR_OPS_LINALG_PRODUCT_H
#define FR_OPS_LINALG_PRODUCT_H

#include "kernels/gemm.h"
#include "ops/op.h"

/* B before packing: `groups` matrices, each of taps x depth rows. Zero groups or taps mean one. */
typedef struct fr_weights {
    const void *data; /* float32, with no alignment needed */
    size_t depth, columns;
    size_t depth_stride, column_stride;
    size_t taps, tap_stride;
    size_t groups, group_stride;
    bool may_pair; /* only fr_multiply will read the panels, and its spans are whole taps */
} fr_weights;

/* B after packing. */
typedef struct fr_packed {
    const float *panels;           /* NULL if not packed yet */
    size_t depth, columns, groups; /* the depth includes the taps */
    size_t section_depth;          /* 0 unless it is coarse, and then A must be too */
    bool ends_paired;              /* in each group; see gemm.h */
    fr_dtype half;                 /* if the elements are not float32, but half its size */
    char *room;                    /* where each thread widens those */
    size_t room_stride;
} fr_packed;

size_t fr_packed_bytes(const fr_kernels *kernels, const fr_weights *weights);
fr_packed fr_pack(const fr_kernels *kernels, fr_pool *pool, const fr_weights *weights, float *room);

/* One group of a packed operand. */
fr_packed fr_packed_group(const fr_kernels *kernels, fr_packed packed, size_t group);

/* Packs into the call's scratch. */
fr_status fr_pack_for_call(fr_call *call, const fr_weights *weights, fr_packed *packed);

/* Names a packed form of these weights. */
fr_layout fr_weights_layout(const char *name, const fr_weights *weights);

/* Packs a constant input, of a type that computes through float32, into the weight store; does
 * nothing for any other input. `weights.data` is NULL, or a rearranged copy of a float32 input. */
fr_status fr_pack_constant(fr_preparer *preparer, int input, fr_weights weights, fr_packed *packed);

/* The same, but large weights in one group stay in 16 bits if they came so or lose nothing by it.
 */
#define FR_LEAST_NARROW_WEIGHTS ((size_t)1 << 16)
fr_status fr_pack_constant_narrowly(fr_preparer *preparer, int input, fr_weights weights,
                                    fr_packed *packed);

/* A call's copy of such an operand needs one of these: the first before fr_multiply reads it,
 * outside any task, and the second, which makes ordinary panels of it, before anything else does.
 */
fr_status fr_reserve_widening(fr_call *call, fr_packed *packed);
fr_status fr_widen_for_call(fr_call *call, fr_packed *packed);

/* Rows of A and C that lie on a grid, such as the pixels of a strided convolution. */
typedef struct fr_row_grid {
    int rank;
    size_t dims[FR_MAX_RANK];
    size_t a_strides[FR_MAX_RANK], c_strides[FR_MAX_RANK];
} fr_row_grid;

typedef struct fr_product {
    size_t rows;
    const float *a; /* its rows are contiguous along the depth */
    size_t a_stride;
    fr_packed b;
    float *c;
    size_t c_stride;

    /* The rest is optional. */
    const float *bias;     /* one for each column of each group */
    const float *residual; /* laid out like C, and not overlapping it */
    bool accumulates;      /* start from C's own contents, in place of the bias */
    fr_activation activation;
    size_t a_group_stride, c_group_stride;
    const fr_row_grid *grid;   /* in place of a_stride and c_stride */
    const fr_gemm_span *spans; /* in place of one span over B's whole depth */
    size_t span_count;
} fr_product;

void fr_multiply(const fr_kernels *kernels, fr_pool *pool, const fr_product *product);

#endif
