/* FlexAttention. Its subgraphs see whole matrices of scores, so it expands into plain operators
 * with the subgraphs inlined; without subgraphs it is Attention. */
#include "ops/builder.h"
#include "ops/registry.h"

typedef struct flex_attrs {
    bool has_scale;
    float scale;
    fr_dtype softmax_dtype; /* FR_UNDEFINED if not given */
} flex_attrs;

static fr_status check_modifier(fr_parser *parser, const char *name) {
    const fr_graph *graph = fr_attr_has(parser, name) ? fr_attr_graph(parser, name, NULL) : NULL;
    if (!graph || (graph->inputs.count == 1 && fr_graph_output_count(graph) == 1))
        return FR_OK;
    return fr_fail(parser->err, FR_INVALID_GRAPH,
                   "%s must have one input and one output, but has %zu and %d", name,
                   graph->inputs.count, fr_graph_output_count(graph));
}

static fr_status flex_parse(fr_parser *parser, void *attrs) {
    flex_attrs *flex = attrs;
    flex->has_scale = fr_attr_has(parser, "scale");
    flex->scale = fr_attr_float(parser, "scale", 0);
    flex->softmax_dtype = fr_attr_dtype(parser, "softmax_precision", FR_UNDEFINED);
    FR_TRY(check_modifier(parser, "score_mod"));
    return check_modifier(parser, "prob_mod");
}

static fr_edge *cast(fr_builder *b, fr_edge *x, fr_dtype dtype) {
    return FR_BUILD(b, "Cast", {x}, {fr_int_attribute("to", dtype)});
}

static fr_edge *size_along(fr_builder *b, fr_edge *x, int axis) {
    fr_edge *shape = FR_BUILD(b, "Shape", {x});
    return FR_BUILD(b, "Gather", {shape, fr_build_int(b, axis)});
}

/* The key-value head of each query head. */
static fr_edge *shared_heads(fr_builder *b, fr_edge *q, fr_edge *k) {
    fr_edge *heads = size_along(b, q, 1);
    fr_edge *group = FR_BUILD(b, "Div", {heads, size_along(b, k, 1)});
    fr_edge *each = FR_BUILD(b, "Range", {fr_build_int(b, 0), heads, fr_build_int(b, 1)});
    return FR_BUILD(b, "Div", {each, group});
}

static fr_edge *modify(fr_builder *b, const char *name, fr_edge *x) {
    const fr_attribute *attribute = fr_node_attribute(b->anchor, name);
    if (!attribute || !x)
        return x;
    fr_graph *graph = attribute->graph;
    fr_edge_replace_uses(graph->inputs.items[0], x);
    while (graph->first)
        fr_node_move(graph->first, b->anchor->graph, b->anchor);
    return fr_graph_output(graph, 0);
}

static fr_edge *build_scores(fr_builder *b, const flex_attrs *flex, fr_edge *q, fr_edge *k,
                             fr_dtype dtype) {
    fr_edge *transposed = FR_BUILD(b, "Transpose", {k},
                                   {fr_ints_attribute("perm", (const int64_t[]){0, 1, 3, 2}, 4)});
    fr_edge *products = FR_BUILD(b, "MatMul", {q, transposed});
    if (flex->has_scale)
        return FR_BUILD(b, "Mul", {products, fr_build_scalar_like(b, flex->scale, products)});
    fr_edge *root = FR_BUILD(b, "Sqrt", {cast(b, size_along(b, q, 3), dtype)});
    return FR_BUILD(b, "Div", {products, root});
}

static fr_status expand_with_modifiers(fr_builder *b, const fr_node *node) {
    const flex_attrs *flex = node->attrs;
    fr_edge *q = fr_node_input(node, 0), *k = fr_node_input(node, 1), *v = fr_node_input(node, 2);
    const fr_dtype wide = fr_dtype_widened(q->info.dtype);
    const fr_dtype dtype = flex->softmax_dtype != FR_UNDEFINED ? flex->softmax_dtype : wide;
    if (q->info.rank != 4 || k->info.rank != 4 || !fr_dim_same(q->info.dims[1], k->info.dims[1])) {
        fr_edge *heads = shared_heads(b, q, k);
        k = FR_BUILD(b, "Gather", {k, heads}, {fr_int_attribute("axis", 1)});
        v = FR_BUILD(b, "Gather", {v, heads}, {fr_int_attribute("axis", 1)});
    }
    fr_edge *wide_q = cast(b, q, wide), *wide_k = cast(b, k, wide);
    fr_edge *scores =
        modify(b, "score_mod", cast(b, build_scores(b, flex, wide_q, wide_k, wide), dtype));
    fr_edge *weights = modify(b, "prob_mod", FR_BUILD(b, "Softmax", {scores}));
    fr_edge *result = FR_BUILD(b, "MatMul", {weights, cast(b, v, dtype)});
    return fr_build_output(b, 0, FR_BUILD(b, "CastLike", {result, q}));
}

static fr_status flex_expand(fr_builder *b, const fr_node *node) {
    const flex_attrs *flex = node->attrs;
    for (int i = 0; i < node->input_count; i++) {
        const fr_info *x = &fr_node_input(node, i)->info;
        if (x->rank != FR_UNKNOWN_RANK && x->rank != 4)
            return fr_fail(b->err, FR_INVALID_GRAPH,
                           "input %d must have rank 4, but its shape is %s", i,
                           fr_info_shape_text(x).text);
    }
    if (fr_node_subgraph_after(node, NULL))
        return expand_with_modifiers(b, node);
    fr_recipe recipe = {
        .op_type = "Attention",
        .inputs = {fr_node_input(node, 0), fr_node_input(node, 1), fr_node_input(node, 2)}};
    if (flex->has_scale)
        recipe.attributes[0] = fr_float_attribute("scale", flex->scale);
    if (flex->softmax_dtype != FR_UNDEFINED)
        recipe.attributes[1] = fr_int_attribute("softmax_precision", flex->softmax_dtype);
    return fr_build_output(b, 0, fr_build(b, &recipe));
}

const fr_op fr_op_flex_attention = {
    .name = "FlexAttention",
    .domain = "ai.onnx.preview",
    .since_opset = 1,
    .inputs = {3, 3},
    .outputs = {1, 1},
    .attrs_size = sizeof(flex_attrs),
    .parse = flex_parse,
    .expand = flex_expand,
};
