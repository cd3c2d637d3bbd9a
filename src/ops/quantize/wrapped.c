/* onnxruntime's quantised forms of ordinary operators. Each expands into DequantizeLinear, the
 * operator on float32, and QuantizeLinear. */
#include "ops/builder.h"
#include "ops/quantize/parameters.h"
#include "ops/registry.h"

#define MOST_FORWARDED 6

typedef struct wrapping {
    const char *op_type;
    const char *forwarded[MOST_FORWARDED]; /* attributes that it takes as they are */
    int operand_count;                     /* each has three inputs; the output's two follow */
    int first_operand;
} wrapping;

typedef struct wrapped_attrs {
    bool is_channels_last;
    int64_t axis, opset;
    float epsilon;
} wrapped_attrs;

static int output_scale_input(const wrapping *w) {
    return w->first_operand + 3 * w->operand_count;
}

static fr_status wrapped_parse(fr_parser *parser, void *attrs) {
    (void)attrs;
    const wrapping *w = parser->op->variant;
    for (size_t i = 0; i < MOST_FORWARDED && w->forwarded[i]; i++)
        fr_attr_ignore(parser, w->forwarded[i]);
    for (int input = w->first_operand; input <= output_scale_input(w); input++)
        if ((input - w->first_operand) % 3 != 2)
            FR_TRY(fr_require_input(parser, input));
    return FR_OK;
}

static fr_edge *dequantize(fr_builder *b, fr_edge *x, int scale, int zero_point) {
    return FR_BUILD(b, "DequantizeLinear",
                    {x, fr_node_input(b->anchor, scale), fr_node_input(b->anchor, zero_point)});
}

static fr_edge *operand_at(fr_builder *b, int input) {
    return dequantize(b, fr_node_input(b->anchor, input), input + 1, input + 2);
}

/* Without a zero point, the output has the type of the first operand. */
static fr_status finish(fr_builder *b, fr_edge *y) {
    const wrapping *w = b->anchor->op->variant;
    fr_edge *scale = fr_node_input(b->anchor, output_scale_input(w));
    fr_edge *zero_point = fr_node_input(b->anchor, output_scale_input(w) + 1);
    if (!zero_point)
        zero_point = fr_build_scalar_like(b, 0, fr_node_input(b->anchor, w->first_operand));
    return fr_build_output(b, 0, FR_BUILD(b, "QuantizeLinear", {y, scale, zero_point}));
}

/* Builds the wrapped operator on the inputs that `recipe` has. */
static fr_edge *build_wrapped(fr_builder *b, fr_recipe *recipe) {
    const wrapping *w = b->anchor->op->variant;
    recipe->op_type = w->op_type;
    for (size_t i = 0; i < MOST_FORWARDED && w->forwarded[i]; i++) {
        const fr_attribute *attribute = fr_node_attribute(b->anchor, w->forwarded[i]);
        if (attribute)
            recipe->attributes[i] = *attribute;
    }
    return fr_build(b, recipe);
}

static fr_status elementwise_expand(fr_builder *b, const fr_node *node) {
    const wrapping *w = node->op->variant;
    fr_recipe recipe = {.inputs = {fr_node_input(node, 0)}};
    for (int i = 0; i < w->operand_count; i++)
        recipe.inputs[w->first_operand + i] = operand_at(b, w->first_operand + 3 * i);
    return finish(b, build_wrapped(b, &recipe));
}

#define WRAPPED_OP(op_name, least_inputs, most_inputs, parse_with, expand_with, ...)               \
    {.name = (op_name),                                                                            \
     .domain = FR_DOMAIN_MICROSOFT,                                                                \
     .since_opset = 1,                                                                             \
     .inputs = {(least_inputs), (most_inputs)},                                                    \
     .outputs = {1, 1},                                                                            \
     .attrs_size = sizeof(wrapped_attrs),                                                          \
     .variant = &(const wrapping){__VA_ARGS__},                                                    \
     .parse = (parse_with),                                                                        \
     .expand = (expand_with)}

const fr_op fr_op_qlinear_add =
    WRAPPED_OP("QLinearAdd", 2, 8, wrapped_parse, elementwise_expand, "Add", .operand_count = 2);
const fr_op fr_op_qlinear_mul =
    WRAPPED_OP("QLinearMul", 2, 8, wrapped_parse, elementwise_expand, "Mul", .operand_count = 2);
const fr_op fr_op_qlinear_sigmoid = WRAPPED_OP("QLinearSigmoid", 2, 5, wrapped_parse,
                                               elementwise_expand, "Sigmoid", .operand_count = 1);
const fr_op fr_op_qlinear_leaky_relu =
    WRAPPED_OP("QLinearLeakyRelu", 2, 5, wrapped_parse, elementwise_expand, "LeakyRelu", {"alpha"},
               .operand_count = 1);
const fr_op fr_op_qlinear_where =
    WRAPPED_OP("QLinearWhere", 9, 9, wrapped_parse, elementwise_expand, "Where", .operand_count = 2,
               .first_operand = 1);

/* ---- Softmax and the mean ---- */

static fr_status softmax_parse(fr_parser *parser, void *attrs) {
    wrapped_attrs *own = attrs;
    fr_attr_require(parser, "opset");
    own->opset = fr_attr_int(parser, "opset", 0);
    own->axis = fr_attr_int(parser, "axis", -1);
    return wrapped_parse(parser, attrs);
}

static fr_status softmax_expand(fr_builder *b, const fr_node *node) {
    const wrapped_attrs *own = node->attrs;
    const fr_attribute axis = fr_int_attribute("axis", own->axis);
    fr_edge *x = operand_at(b, 0);
    if (own->opset >= 13)
        return finish(b, FR_BUILD(b, "Softmax", {x}, {axis}));
    fr_edge *rows = FR_BUILD(b, "Softmax", {FR_BUILD(b, "Flatten", {x}, {axis})});
    return finish(b, FR_BUILD(b, "Reshape", {rows, FR_BUILD(b, "Shape", {x})},
                              {fr_int_attribute("allowzero", 1)}));
}

const fr_op fr_op_qlinear_softmax =
    WRAPPED_OP("QLinearSoftmax", 2, 5, softmax_parse, softmax_expand, .operand_count = 1);

static fr_status mean_parse(fr_parser *parser, void *attrs) {
    fr_attr_require(parser, "axes");
    (void)fr_attr_ints(parser, "axes");
    return wrapped_parse(parser, attrs);
}

static fr_status mean_expand(fr_builder *b, const fr_node *node) {
    const fr_attribute *axes = fr_node_attribute(node, "axes");
    fr_recipe recipe = {.inputs = {operand_at(b, 0), fr_build_ints(b, axes->ints, axes->count)}};
    return finish(b, build_wrapped(b, &recipe));
}

const fr_op fr_op_qlinear_reduce_mean =
    WRAPPED_OP("QLinearReduceMean", 2, 5, mean_parse, mean_expand, "ReduceMean", {"keepdims"},
               .operand_count = 1);

/* ---- Pooling ---- */

static fr_status global_pool_parse(fr_parser *parser, void *attrs) {
    ((wrapped_attrs *)attrs)->is_channels_last = fr_attr_bool(parser, "channels_last", false);
    return wrapped_parse(parser, attrs);
}

static fr_status global_pool_expand(fr_builder *b, const fr_node *node) {
    fr_edge *x = operand_at(b, 0);
    if (!((const wrapped_attrs *)node->attrs)->is_channels_last)
        return finish(b, FR_BUILD(b, "GlobalAveragePool", {x}));
    fr_edge *one = fr_build_int(b, 1), *rank = FR_BUILD(b, "Size", {FR_BUILD(b, "Shape", {x})});
    fr_edge *axes = FR_BUILD(b, "Range", {one, FR_BUILD(b, "Sub", {rank, one}), one});
    return finish(
        b, FR_BUILD(b, "ReduceMean", {x, axes}, {fr_int_attribute("noop_with_empty_axes", 1)}));
}

const fr_op fr_op_qlinear_global_average_pool = WRAPPED_OP(
    "QLinearGlobalAveragePool", 5, 5, global_pool_parse, global_pool_expand, .operand_count = 1);

static fr_status check_kernel(fr_parser *parser) {
    fr_attr_require(parser, "kernel_shape");
    const size_t count = fr_attr_ints(parser, "kernel_shape").count;
    if (count + 2 > FR_MAX_RANK)
        return fr_fail(parser->err, FR_INVALID_GRAPH,
                       "attribute 'kernel_shape' may have %d items, but has %zu", FR_MAX_RANK - 2,
                       count);
    return FR_OK;
}

static fr_edge *pool_channels_last(fr_builder *b, fr_edge *x) {
    const size_t rank = fr_node_attribute(b->anchor, "kernel_shape")->count + 2;
    int64_t to_first[FR_MAX_RANK] = {0}, to_last[FR_MAX_RANK] = {0};
    for (size_t axis = 1; axis < rank; axis++) {
        to_last[axis] = axis + 1 < rank ? (int64_t)axis + 1 : 1;
        to_first[to_last[axis]] = (int64_t)axis;
    }
    x = FR_BUILD(b, "Transpose", {x}, {fr_ints_attribute("perm", to_first, rank)});
    return FR_BUILD(b, "Transpose", {build_wrapped(b, &(fr_recipe){.inputs = {x}})},
                    {fr_ints_attribute("perm", to_last, rank)});
}

static fr_status average_pool_parse(fr_parser *parser, void *attrs) {
    FR_TRY(check_kernel(parser));
    return global_pool_parse(parser, attrs);
}

static fr_status average_pool_expand(fr_builder *b, const fr_node *node) {
    if (!((const wrapped_attrs *)node->attrs)->is_channels_last)
        return elementwise_expand(b, node);
    return finish(b, pool_channels_last(b, operand_at(b, 0)));
}

const fr_op fr_op_qlinear_average_pool =
    WRAPPED_OP("QLinearAveragePool", 2, 5, average_pool_parse, average_pool_expand, "AveragePool",
               {"kernel_shape", "strides", "pads", "auto_pad", "ceil_mode", "count_include_pad"},
               .operand_count = 1);

static fr_status max_pool_parse(fr_parser *parser, void *attrs) {
    FR_TRY(check_kernel(parser));
    return wrapped_parse(parser, attrs);
}

static fr_status max_pool_expand(fr_builder *b, const fr_node *node) {
    fr_edge *x = fr_node_input(node, 0);
    fr_edge *wide = FR_BUILD(b, "Cast", {x}, {fr_int_attribute("to", FR_FLOAT32)});
    return fr_build_output(b, 0, FR_BUILD(b, "CastLike", {pool_channels_last(b, wide), x}));
}

const fr_op fr_op_nhwc_max_pool = WRAPPED_OP(
    "NhwcMaxPool", 1, 1, max_pool_parse, max_pool_expand, "MaxPool",
    {"kernel_shape", "strides", "pads", "auto_pad", "ceil_mode", "dilations"}, .operand_count = 0);

/* ---- Concat, whose output's scale and zero point come first ---- */

static fr_status concat_parse(fr_parser *parser, void *attrs) {
    fr_attr_require(parser, "axis");
    ((wrapped_attrs *)attrs)->axis = fr_attr_int(parser, "axis", 0);
    if (parser->node->input_count % 3 != 2)
        return fr_fail(parser->err, FR_INVALID_GRAPH,
                       "must have two inputs and then three for each tensor, but has %d",
                       parser->node->input_count);
    return FR_OK;
}

static fr_status concat_expand(fr_builder *b, const fr_node *node) {
    const int count = node->input_count / 3;
    fr_edge **parts = FR_NEW(&node->graph->model->arena, fr_edge *, (size_t)count);
    if (!parts)
        return fr_out_of_memory(b->err);
    for (int i = 0; i < count; i++)
        parts[i] =
            FR_BUILD(b, "QuantizeLinear",
                     {operand_at(b, 2 + 3 * i), fr_node_input(node, 0), fr_node_input(node, 1)});
    const fr_attribute axis = fr_int_attribute("axis", ((const wrapped_attrs *)node->attrs)->axis);
    return fr_build_output(b, 0,
                           FR_BUILD(b, "Concat", .attributes = {axis}, .many_inputs = parts,
                                    .many_input_count = count));
}

const fr_op fr_op_qlinear_concat =
    WRAPPED_OP("QLinearConcat", 5, FR_VARIADIC, concat_parse, concat_expand, .operand_count = 0);

/* ---- QEmbedLayerNormalization, which dequantises only the rows that it looks up ---- */

enum { WORD_IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, GAMMA, BETA, MASK, EMBED_INPUTS = 18 };

/* From a table to its scale, and to its zero point. */
enum { TO_SCALE = 6, TO_ZERO_POINT = 11 };

static fr_status embed_parse(fr_parser *parser, void *attrs) {
    ((wrapped_attrs *)attrs)->epsilon = fr_attr_float(parser, "epsilon", 1e-12F);
    for (int table = WORDS; table <= BETA; table++) {
        if (table == SEGMENTS && !fr_node_input(parser->node, SEGMENT_IDS))
            continue;
        FR_TRY(fr_require_input(parser, table));
        FR_TRY(fr_require_input(parser, table + TO_SCALE));
    }
    return FR_OK;
}

/* The whole table if `ids` is NULL. */
static fr_edge *look_up(fr_builder *b, int table, fr_edge *ids) {
    fr_edge *rows = fr_node_input(b->anchor, table);
    return dequantize(b, ids ? FR_BUILD(b, "Gather", {rows, ids}) : rows, table + TO_SCALE,
                      table + TO_ZERO_POINT);
}

static fr_status embed_expand(fr_builder *b, const fr_node *node) {
    fr_edge *ids = fr_node_input(node, WORD_IDS), *one = fr_build_int(b, 1);
    fr_edge *length = FR_BUILD(b, "Gather", {FR_BUILD(b, "Shape", {ids}), one});
    fr_edge *positions = FR_BUILD(b, "Range", {fr_build_int(b, 0), length, one});
    fr_edge *sum = FR_BUILD(b, "Add", {look_up(b, WORDS, ids), look_up(b, POSITIONS, positions)});
    if (fr_node_input(node, SEGMENT_IDS))
        sum = FR_BUILD(b, "Add", {sum, look_up(b, SEGMENTS, fr_node_input(node, SEGMENT_IDS))});
    const float epsilon = ((const wrapped_attrs *)node->attrs)->epsilon;
    FR_TRY(fr_build_output(b, 0,
                           FR_BUILD(b, "LayerNormalization",
                                    {sum, look_up(b, GAMMA, NULL), look_up(b, BETA, NULL)},
                                    {fr_float_attribute("epsilon", epsilon)})));
    fr_edge *mask = fr_node_input(node, MASK);
    if (!mask)
        mask = FR_BUILD(b, "Sub", {ids, ids});
    return fr_build_output(
        b, 1,
        FR_BUILD(b, "ReduceSum", {mask, FR_BUILD_INTS(b, 1)}, {fr_int_attribute("keepdims", 0)}));
}

const fr_op fr_op_qembed_layer_norm = {
    .name = "QEmbedLayerNormalization",
    .domain = FR_DOMAIN_MICROSOFT,
    .since_opset = 1,
    .inputs = {1, EMBED_INPUTS},
    .outputs = {1, 2},
    .attrs_size = sizeof(wrapped_attrs),
    .parse = embed_parse,
    .expand = embed_expand,
};
