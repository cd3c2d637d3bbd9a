/* ORT's fusions of a bias with what follows it. They expand into standard operators, which the
 * optimizer can then fuse with the matrix product before them. */
#include "ops/builder.h"
#include "ops/registry.h"

/* Input 0, plus input 1 if there is one. */
static fr_status add_bias(fr_builder *builder, const fr_node *node, fr_edge **sum) {
    fr_edge *x = fr_node_input(node, 0), *bias = fr_node_input(node, 1);
    *sum = x;
    if (!bias)
        return FR_OK;
    const fr_info *shape = &x->info, *own = &bias->info;
    if (shape->rank != FR_UNKNOWN_RANK && own->rank != FR_UNKNOWN_RANK &&
        (shape->rank < 1 || own->rank != 1 ||
         fr_dim_differ(own->dims[0], shape->dims[shape->rank - 1])))
        return fr_fail(
            builder->err, FR_INVALID_ARGUMENT,
            "the bias must be a vector as long as the last axis of %s, but its shape is %s",
            fr_info_shape_text(shape).text, fr_info_shape_text(own).text);
    *sum = FR_BUILD(builder, "Add", .inputs = {x, bias});
    return builder->status;
}

static fr_status gelu_expand(fr_builder *builder, const fr_node *node) {
    fr_edge *sum;
    FR_TRY(add_bias(builder, node, &sum));
    const fr_attribute form = fr_string_attribute("approximate", node->op->variant);
    return fr_build_output(builder, 0, FR_BUILD(builder, "Gelu", {sum}, .attributes = {form}));
}

static fr_status bias_add_expand(fr_builder *builder, const fr_node *node) {
    fr_edge *sum;
    FR_TRY(add_bias(builder, node, &sum));
    return fr_build_output(builder, 0,
                           FR_BUILD(builder, "Add", .inputs = {sum, fr_node_input(node, 2)}));
}

static fr_status split_gelu_expand(fr_builder *builder, const fr_node *node) {
    const fr_info *x = &fr_node_input(node, 0)->info;
    if (x->rank > 0 && fr_dim_or(x->dims[x->rank - 1], 0) % 2 != 0)
        return fr_fail(builder->err, FR_INVALID_ARGUMENT,
                       "the last axis must have an even size, but the shape is %s",
                       fr_info_shape_text(x).text);
    fr_edge *sum;
    FR_TRY(add_bias(builder, node, &sum));
    fr_edge *left = FR_BUILD(builder, "Split", {sum},
                             {fr_int_attribute("axis", -1), fr_int_attribute("num_outputs", 2)},
                             .output_count = 2);
    if (!left)
        return builder->status;
    fr_edge *gate = FR_BUILD(builder, "Gelu", .inputs = {left->producer->outputs[1]});
    return fr_build_output(builder, 0, FR_BUILD(builder, "Mul", .inputs = {left, gate}));
}

#define BIAS_OP(op_name, least_inputs, most_inputs, expansion)                                     \
    .name = (op_name), .domain = FR_DOMAIN_MICROSOFT, .since_opset = 1,                            \
    .inputs = {(least_inputs), (most_inputs)}, .outputs = {1, 1}, .expand = (expansion)

const fr_op fr_op_bias_gelu = {BIAS_OP("BiasGelu", 2, 2, gelu_expand), .variant = "none"};
const fr_op fr_op_fast_gelu = {BIAS_OP("FastGelu", 1, 2, gelu_expand), .variant = "tanh"};
const fr_op fr_op_bias_add = {BIAS_OP("BiasAdd", 3, 3, bias_add_expand)};
const fr_op fr_op_bias_split_gelu = {BIAS_OP("BiasSplitGelu", 2, 2, split_gelu_expand)};
