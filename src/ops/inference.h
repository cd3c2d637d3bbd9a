/* What a shape rule sees, and the checks that rules share.
 *
 * A rule must be sound: it states only what holds whenever the node succeeds, leaves the rest
 * unknown, and fails only for what is certainly wrong (fr_dim_differ, not !fr_dim_same). When
 * `symbols` is NULL every dimension is a number, the shape inputs have their `value`, and the rule
 * must give numbers. Outputs start wholly unknown. */
#ifndef FR_OPS_INFERENCE_H
#define FR_OPS_INFERENCE_H

#include "graph/graph.h"

typedef struct fr_inference {
    const struct fr_op *op;
    const void *attrs;
    int input_count, output_count;
    const fr_info *const *inputs; /* NULL where omitted */
    fr_info *outputs;             /* has a place for omitted ones too */
    fr_symbols *symbols;
    const fr_node *node; /* NULL when binding */
    fr_error *err;
} fr_inference;

#define fr_bad_shape(inference, ...) fr_fail((inference)->err, FR_RUNTIME_EXCEPTION, __VA_ARGS__)

/* These pass for an omitted input, and for what is not yet known. */
fr_status fr_expect_kind(fr_inference *inference, int input, fr_kind kind);
fr_status fr_expect_dtype(fr_inference *inference, int input, fr_dtypes allowed);
fr_status fr_expect_same_dtype(fr_inference *inference, int input, int other_input);
fr_status fr_expect_rank(fr_inference *inference, int input, int least, int most);

/* Checks that an output of this rank is possible. */
fr_status fr_expect_output_rank(fr_inference *inference, int64_t rank);

/* Turns an axis in [-rank, rank) into one in [0, rank). */
fr_status fr_resolve_axis(int64_t axis, int rank, int *resolved, fr_error *err);

/* For `run`, on an axis that `infer` has checked. */
static inline int fr_axis(int64_t axis, int rank) {
    return (int)(axis < 0 ? axis + rank : axis);
}

/* Widens `shape`, whose rank is known, by NumPy's broadcasting with dims[0, rank). */
fr_status fr_broadcast_into(fr_inference *inference, fr_info *shape, const fr_dim *dims, int rank);

/* Checks that an input broadcasts to `shape` without widening it. Passes if it is omitted. */
fr_status fr_expect_broadcastable(fr_inference *inference, int input, const fr_info *shape);

/* A whole rule: output 0 is like input 0, which is of a floating type. */
fr_status fr_infer_like_float_input(fr_inference *inference);

#endif
