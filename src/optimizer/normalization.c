/* Finds  d / sqrt(mean(d^2) + epsilon) * scale + bias  over trailing axes: layer normalisation if
 * d is x - mean(x), else RMS normalisation. */
#include "ops/reduce/reduce.h"
#include "optimizer/passes.h"

/* For a mean that keeps its axes, which are the trailing ones from `*first_axis`: its input. */
static fr_edge *trailing_mean_of(const fr_edge *edge, int *first_axis) {
    const fr_node *mean = fr_produced_by(edge, "ReduceMean");
    unsigned axis_mask;
    bool keeps_dims;
    if (!mean || !fr_reduce_known_axes(mean, &axis_mask, &keeps_dims) || !keeps_dims || !axis_mask)
        return NULL;
    fr_edge *input = fr_node_input(mean, 0);
    *first_axis = __builtin_ctz(axis_mask);
    return axis_mask == (1U << input->info.rank) - (1U << *first_axis) ? input : NULL;
}

static bool is_square_of(const fr_edge *square, const fr_edge *d) {
    const fr_node *product = fr_produced_by(square, "Mul");
    double exponent;
    return product ? fr_node_input(product, 0) == d && fr_node_input(product, 1) == d
                   : fr_split_scalar(fr_produced_by(square, "Pow"), false, &exponent) == d &&
                         exponent == 2;
}

/* For a node that divides one input by a square root, in either spelling: the root's argument. */
static fr_edge *split_quotient(const fr_node *node, fr_edge **dividend) {
    for (int i = 1; i >= fr_node_is(node, "Div"); i--) {
        const fr_edge *divisor = fr_node_input(node, i);
        if (fr_node_is(node, "Mul")) {
            const fr_node *inverse = divisor->producer;
            double one = 0;
            const bool is_one_over =
                fr_node_is(inverse, "Div") &&
                fr_split_scalar(inverse, true, &one) == fr_node_input(inverse, 1) && one == 1;
            divisor = fr_node_is(inverse, "Reciprocal") || is_one_over
                          ? fr_node_input(inverse, is_one_over)
                          : NULL;
        }
        const fr_node *root = fr_produced_by(divisor, "Sqrt");
        *dividend = fr_node_input(node, !i);
        if (root)
            return fr_node_input(root, 0);
    }
    return NULL;
}

/* If the next node applies `op_type` with a constant of the normalised shape: that constant. */
static fr_edge *absorb_parameter(fr_node **last, const char *op_type, const fr_info *x, int axis) {
    fr_node *user = fr_private_user(*last);
    fr_edge *parameter =
        fr_node_is(user, op_type) ? fr_other_input(user, (*last)->outputs[0]) : NULL;
    if (!parameter || !parameter->constant || parameter->info.dtype != FR_FLOAT32 ||
        parameter->info.rank != x->rank - axis)
        return NULL;
    for (int i = axis; i < x->rank; i++)
        if (!fr_dim_same(parameter->info.dims[i - axis], x->dims[i]))
            return NULL;
    *last = user;
    return parameter;
}

static fr_status replace(fr_node *last, fr_edge *x, bool is_centred, int axis, double epsilon,
                         fr_error *err) {
    fr_edge *scale = absorb_parameter(&last, "Mul", &x->info, axis);
    fr_edge *bias = is_centred ? absorb_parameter(&last, "Add", &x->info, axis) : NULL;
    fr_builder b = fr_builder_at(last, err);
    if (!scale)
        scale = fr_build_constant(&b, FR_FLOAT32, &(int64_t){1}, 1, &(float){1});
    return fr_build_output(
        &b, 0,
        FR_BUILD(&b, is_centred ? "LayerNormalization" : "RMSNormalization", {x, scale, bias},
                 {fr_int_attribute("axis", axis), fr_float_attribute("epsilon", (float)epsilon)}));
}

fr_status fr_fuse_normalization(fr_node *node, fr_error *err) {
    if ((!fr_node_is(node, "Div") && !fr_node_is(node, "Mul")) ||
        node->outputs[0]->info.dtype != FR_FLOAT32)
        return FR_OK;
    fr_edge *d = NULL;
    double epsilon;
    int axis, centre_axis;
    const fr_node *sum = fr_produced_by(split_quotient(node, &d), "Add");
    const fr_edge *square = trailing_mean_of(fr_split_scalar(sum, true, &epsilon), &axis);
    if (!square || !is_square_of(square, d))
        return FR_OK;
    const fr_node *difference = fr_produced_by(d, "Sub");
    fr_edge *x = difference ? fr_node_input(difference, 0) : NULL;
    const bool is_centred = x &&
                            trailing_mean_of(fr_node_input(difference, 1), &centre_axis) == x &&
                            centre_axis == axis;
    return replace(node, is_centred ? x : d, is_centred, axis, epsilon, err);
}
