/* onnxruntime's BiasSoftmax: the softmax of data + bias over all the axes from `axis` on. Each row
 * of the bias serves a run of adjacent rows of the data, or the whole bias repeats. */
#include "ops/builder.h"
#include "ops/registry.h"

typedef struct bias_softmax_attrs {
    int64_t axis;
    bool repeats_each_row;
} bias_softmax_attrs;

static fr_status bias_softmax_parse(fr_parser *parser, void *attrs) {
    bias_softmax_attrs *softmax = attrs;
    softmax->axis = fr_attr_int(parser, "axis", 1);
    fr_attr_require(parser, "is_inner_broadcast");
    softmax->repeats_each_row = fr_attr_bool(parser, "is_inner_broadcast", false);
    return FR_OK;
}

static fr_status bias_softmax_expand(fr_builder *b, const fr_node *node) {
    const bias_softmax_attrs *softmax = node->attrs;
    const fr_attribute first_axis = fr_int_attribute("axis", 0);
    fr_edge *data = fr_node_input(node, 0), *rest = FR_BUILD_INTS(b, -1);
    fr_edge *rows = FR_BUILD(b, "Flatten", {data}, {fr_int_attribute("axis", softmax->axis)});
    fr_edge *length = FR_BUILD(b, "Shape", {rows}, {fr_int_attribute("start", 1)});
    fr_edge *bias =
        FR_BUILD(b, "Reshape",
                 {fr_node_input(node, 1), FR_BUILD(b, "Concat", {rest, length}, {first_axis})});
    fr_edge *count = FR_BUILD(b, "Shape", {bias}, {fr_int_attribute("end", 1)});
    fr_edge *grouped = softmax->repeats_each_row
                           ? FR_BUILD(b, "Concat", {count, rest, length}, {first_axis})
                           : FR_BUILD(b, "Concat", {rest, count, length}, {first_axis});
    if (softmax->repeats_each_row)
        bias = FR_BUILD(b, "Unsqueeze", {bias, FR_BUILD_INTS(b, 1)});
    fr_edge *sum = FR_BUILD(b, "Add", {FR_BUILD(b, "Reshape", {rows, grouped}), bias});
    fr_edge *y = FR_BUILD(b, "Softmax", {sum});
    return fr_build_output(b, 0,
                           FR_BUILD(b, "Reshape", {y, FR_BUILD(b, "Shape", {data})},
                                    {fr_int_attribute("allowzero", 1)}));
}

const fr_op fr_op_bias_softmax = {
    .name = "BiasSoftmax",
    .domain = FR_DOMAIN_MICROSOFT,
    .since_opset = 1,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .attrs_size = sizeof(bias_softmax_attrs),
    .parse = bias_softmax_parse,
    .expand = bias_softmax_expand,
};
