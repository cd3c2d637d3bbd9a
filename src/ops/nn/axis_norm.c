/* LpNormalization and MeanVarianceNormalization, built from reductions. */
#include <math.h>

#include "ops/builder.h"
#include "ops/registry.h"

typedef struct lp_norm_attrs {
    int64_t axis, p;
} lp_norm_attrs;

typedef struct mean_variance_attrs {
    fr_ints axes;
    bool scales;
} mean_variance_attrs;

static bool is_narrow(const fr_edge *x) {
    return x->info.dtype == FR_FLOAT16 || x->info.dtype == FR_BFLOAT16;
}

/* Norms and squares soon leave the range of float16. */
static fr_edge *widened_input(fr_builder *b, const fr_node *node) {
    fr_edge *x = fr_node_input(node, 0);
    return is_narrow(x) ? FR_BUILD(b, "Cast", {x}, {fr_int_attribute("to", FR_FLOAT32)}) : x;
}

static fr_status narrowed_output(fr_builder *b, const fr_node *node, fr_edge *y) {
    const fr_edge *x = fr_node_input(node, 0);
    return fr_build_output(
        b, 0, is_narrow(x) ? FR_BUILD(b, "Cast", {y}, {fr_int_attribute("to", x->info.dtype)}) : y);
}

static fr_status lp_norm_parse(fr_parser *parser, void *attrs) {
    lp_norm_attrs *norm = attrs;
    norm->axis = fr_attr_int(parser, "axis", -1);
    norm->p = fr_attr_int_in(parser, "p", 2, 1, 2);
    return FR_OK;
}

/* A line whose norm is zero is divided by infinity, and so comes out as zeros. */
static fr_status lp_norm_expand(fr_builder *b, const fr_node *node) {
    const lp_norm_attrs *attrs = node->attrs;
    fr_edge *x = widened_input(b, node);
    fr_edge *norm =
        FR_BUILD(b, attrs->p == 1 ? "ReduceL1" : "ReduceL2", {x, FR_BUILD_INTS(b, attrs->axis)});
    fr_edge *is_zero = FR_BUILD(b, "Equal", {norm, fr_build_scalar_like(b, 0, x)});
    fr_edge *divisor = FR_BUILD(b, "Where", {is_zero, fr_build_scalar_like(b, INFINITY, x), norm});
    return narrowed_output(b, node, FR_BUILD(b, "Div", {x, divisor}));
}

/* Before opset 9 this was an experimental operator, which onnxruntime still runs. */
static fr_status mean_variance_parse(fr_parser *parser, void *attrs) {
    static const int64_t each_channel[] = {0, 2, 3}, all_channels[] = {0, 1, 2, 3};
    mean_variance_attrs *norm = attrs;
    norm->scales = parser->opset >= 9 || fr_attr_bool(parser, "normalize_variance", true);
    if (parser->opset >= 9)
        norm->axes = fr_attr_ints(parser, "axes");
    else if (fr_attr_bool(parser, "across_channels", false))
        norm->axes = (fr_ints){all_channels, FR_COUNT_OF(all_channels)};
    if (!norm->axes.items)
        norm->axes = (fr_ints){each_channel, FR_COUNT_OF(each_channel)};
    return FR_OK;
}

static fr_status mean_variance_expand(fr_builder *b, const fr_node *node) {
    const mean_variance_attrs *norm = node->attrs;
    fr_edge *x = widened_input(b, node);
    fr_edge *axes = fr_build_ints(b, norm->axes.items, norm->axes.count);
    fr_edge *y = FR_BUILD(b, "Sub", {x, FR_BUILD(b, "ReduceMean", {x, axes})});
    if (norm->scales) {
        fr_edge *variance = FR_BUILD(b, "ReduceMean", {FR_BUILD(b, "Mul", {y, y}), axes});
        fr_edge *deviation = FR_BUILD(b, "Sqrt", {variance});
        y = FR_BUILD(b, "Div",
                     {y, FR_BUILD(b, "Add", {deviation, fr_build_scalar_like(b, 1e-9, x)})});
    }
    return narrowed_output(b, node, y);
}

const fr_op fr_op_lp_norm = {
    .name = "LpNormalization",
    .since_opset = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .attrs_size = sizeof(lp_norm_attrs),
    .parse = lp_norm_parse,
    .expand = lp_norm_expand,
};

const fr_op fr_op_mean_variance_norm = {
    .name = "MeanVarianceNormalization",
    .since_opset = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .attrs_size = sizeof(mean_variance_attrs),
    .parse = mean_variance_parse,
    .expand = mean_variance_expand,
};
