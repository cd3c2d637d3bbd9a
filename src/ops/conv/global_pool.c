/* The global pools, which are reductions over the spatial axes. */
#include "ops/builder.h"
#include "ops/conv/pool.h"
#include "ops/registry.h"

static fr_edge *spatial_axes(fr_builder *b, fr_edge *x) {
    if (x->info.rank == FR_UNKNOWN_RANK) {
        fr_edge *rank = FR_BUILD(b, "Size", {FR_BUILD(b, "Shape", {x})});
        return FR_BUILD(b, "Range", {fr_build_int(b, 2), rank, fr_build_int(b, 1)});
    }
    int64_t axes[FR_MAX_RANK];
    for (int axis = 2; axis < x->info.rank; axis++)
        axes[axis - 2] = axis;
    return fr_build_ints(b, axes, (size_t)FR_MAX(x->info.rank - 2, 0));
}

static fr_edge *reduce_spatially(fr_builder *b, const char *reduction, fr_edge *x) {
    return FR_BUILD(b, reduction, {x, spatial_axes(b, x)},
                    {fr_int_attribute("noop_with_empty_axes", 1)});
}

static fr_status global_pool_expand(fr_builder *b, const fr_node *node) {
    return fr_build_output(b, 0, reduce_spatially(b, node->op->variant, fr_node_input(node, 0)));
}

static fr_status global_lp_pool_parse(fr_parser *parser, void *attrs) {
    *(double *)attrs = fr_pool_parse_power(parser);
    return FR_OK;
}

static fr_status global_lp_pool_expand(fr_builder *b, const fr_node *node) {
    const double power = *(const double *)node->attrs;
    fr_edge *x = fr_node_input(node, 0);
    if (power == 1 || power == 2)
        return fr_build_output(b, 0, reduce_spatially(b, power == 1 ? "ReduceL1" : "ReduceL2", x));
    fr_edge *exponent = fr_build_constant(b, FR_FLOAT64, NULL, 0, &power);
    fr_edge *root = fr_build_constant(b, FR_FLOAT64, NULL, 0, &(double){1 / power});
    fr_edge *powers = FR_BUILD(b, "Pow", {FR_BUILD(b, "Abs", {x}), exponent});
    fr_edge *sum = powers ? reduce_spatially(b, "ReduceSum", powers) : NULL;
    return fr_build_output(b, 0, FR_BUILD(b, "Pow", {sum, root}));
}

#define GLOBAL_POOL_OP(...) {.since_opset = 1, .inputs = {1, 1}, .outputs = {1, 1}, __VA_ARGS__}

const fr_op fr_op_global_average_pool =
    GLOBAL_POOL_OP(.name = "GlobalAveragePool", .variant = "ReduceMean",
                   .expand = global_pool_expand);
const fr_op fr_op_global_max_pool =
    GLOBAL_POOL_OP(.name = "GlobalMaxPool", .variant = "ReduceMax", .expand = global_pool_expand);
const fr_op fr_op_global_lp_pool =
    GLOBAL_POOL_OP(.name = "GlobalLpPool", .attrs_size = sizeof(double),
                   .parse = global_lp_pool_parse, .expand = global_lp_pool_expand);
