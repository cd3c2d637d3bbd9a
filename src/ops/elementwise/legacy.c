/* Forms that later opsets dropped, each expanded into today's, so that nothing else meets them. */
#include <float.h>

#include "ops/builder.h"
#include "ops/registry.h"

typedef struct aligned_attrs {
    bool has_axis; /* else the last axes line up, as they do today */
    int64_t axis;
} aligned_attrs;

static fr_status aligned_parse(fr_parser *parser, void *attrs) {
    aligned_attrs *aligned = attrs;
    aligned->has_axis = fr_attr_bool(parser, "broadcast", false) && fr_attr_has(parser, "axis");
    aligned->axis = fr_attr_int(parser, "axis", 0);
    return FR_OK;
}

/* Lines up the second input's first axis with `axis` of the first, by appending axes of size 1. */
static fr_status align(fr_builder *builder, const fr_edge *a, fr_edge **b, int64_t axis) {
    const int rank = a->info.rank, own_rank = (*b)->info.rank;
    if (fr_info_count(&(*b)->info) == 1)
        return FR_OK;
    if (rank == FR_UNKNOWN_RANK || own_rank == FR_UNKNOWN_RANK)
        return fr_fail(builder->err, FR_NOT_IMPLEMENTED,
                       "broadcasting along an axis needs inputs of known rank");
    int start;
    FR_TRY(fr_resolve_axis(axis, rank, &start, builder->err));
    if (start + own_rank > rank)
        return fr_fail(
            builder->err, FR_INVALID_GRAPH, "shape %s does not fit in %s from axis %d on",
            fr_info_shape_text(&(*b)->info).text, fr_info_shape_text(&a->info).text, start);
    int64_t axes[FR_MAX_RANK];
    size_t count = 0;
    for (int added = own_rank; added < rank - start; added++)
        axes[count++] = added;
    if (count)
        *b = FR_BUILD(builder, "Unsqueeze", .inputs = {*b, fr_build_ints(builder, axes, count)});
    return FR_OK;
}

static fr_status aligned_expand(fr_builder *builder, const fr_node *node) {
    const aligned_attrs *aligned = node->attrs;
    fr_edge *a = fr_node_input(node, 0), *b = fr_node_input(node, 1);
    if (aligned->has_axis)
        FR_TRY(align(builder, a, &b, aligned->axis));
    return fr_build_output(builder, 0, FR_BUILD(builder, node->op->name, .inputs = {a, b}));
}

#define LEGACY_OP(op_name, input_count)                                                            \
    .name = (op_name), .since_opset = 1, .inputs = {(input_count), (input_count)}, .outputs = {1, 1}
#define ALIGNED_OP(op_name)                                                                        \
    {LEGACY_OP(op_name, 2), .attrs_size = sizeof(aligned_attrs), .parse = aligned_parse,           \
     .expand = aligned_expand}

const fr_op fr_op_add_1 = ALIGNED_OP("Add");
const fr_op fr_op_sub_1 = ALIGNED_OP("Sub");
const fr_op fr_op_mul_1 = ALIGNED_OP("Mul");
const fr_op fr_op_div_1 = ALIGNED_OP("Div");
const fr_op fr_op_pow_1 = ALIGNED_OP("Pow");
const fr_op fr_op_and_1 = ALIGNED_OP("And");
const fr_op fr_op_or_1 = ALIGNED_OP("Or");
const fr_op fr_op_xor_1 = ALIGNED_OP("Xor");
const fr_op fr_op_equal_1 = ALIGNED_OP("Equal");
const fr_op fr_op_less_1 = ALIGNED_OP("Less");
const fr_op fr_op_greater_1 = ALIGNED_OP("Greater");

/* A vector of slopes has one for each channel, unless it cannot be of that length. */
static fr_status prelu_expand(fr_builder *builder, const fr_node *node) {
    fr_edge *x = fr_node_input(node, 0), *slope = fr_node_input(node, 1);
    if (slope->info.rank == 1 && x->info.rank > 2 &&
        !fr_dim_differ(slope->info.dims[0], x->info.dims[1]))
        FR_TRY(align(builder, x, &slope, 1));
    return fr_build_output(builder, 0, FR_BUILD(builder, "PRelu", .inputs = {x, slope}));
}

const fr_op fr_op_prelu_1 = {LEGACY_OP("PRelu", 2), .expand = prelu_expand};

static fr_status clip_parse(fr_parser *parser, void *attrs) {
    const float limit = parser->opset < 6 ? INFINITY : FLT_MAX;
    *(fr_bounds *)attrs =
        (fr_bounds){fr_attr_float(parser, "min", -limit), fr_attr_float(parser, "max", limit)};
    return FR_OK;
}

static fr_status clip_expand(fr_builder *builder, const fr_node *node) {
    const fr_bounds *bounds = node->attrs;
    fr_edge *x = fr_node_input(node, 0);
    fr_edge *low = fr_build_scalar_like(builder, bounds->low, x);
    fr_edge *high = fr_build_scalar_like(builder, bounds->high, x);
    return fr_build_output(builder, 0, FR_BUILD(builder, "Clip", .inputs = {x, low, high}));
}

const fr_op fr_op_clip_1 = {LEGACY_OP("Clip", 1), .attrs_size = sizeof(fr_bounds),
                            .parse = clip_parse, .expand = clip_expand};
