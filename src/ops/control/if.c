/* If: runs one of two subgraphs. */
#include "ops/control/if.h"

#include "ops/registry.h"

typedef struct if_attrs {
    int then_index, else_index;
} if_attrs;

static fr_graph *branch(const fr_node *node, bool condition) {
    return fr_node_attribute(node, condition ? "then_branch" : "else_branch")->graph;
}

fr_graph *fr_if_decided_branch(const fr_node *node) {
    const fr_value *condition = fr_node_input(node, 0)->info.value;
    if (!condition || condition->dtype != FR_BOOL || condition->count != 1)
        return NULL;
    return branch(node, fr_value_int(condition, 0) != 0);
}

static fr_status parse_branch(fr_parser *parser, const char *name, int *index) {
    const fr_graph *graph = fr_attr_graph(parser, name, index);
    if (!graph)
        return parser->status;
    if (graph->inputs.count == 0 && fr_graph_output_count(graph) == parser->node->output_count)
        return FR_OK;
    return fr_fail(parser->err, FR_INVALID_GRAPH,
                   "%s must have no inputs and %d outputs, but has %zu and %d", name,
                   parser->node->output_count, graph->inputs.count, fr_graph_output_count(graph));
}

static fr_status if_parse(fr_parser *parser, void *attrs) {
    if_attrs *branches = attrs;
    FR_TRY(parse_branch(parser, "then_branch", &branches->then_index));
    return parse_branch(parser, "else_branch", &branches->else_index);
}

static fr_status if_infer(fr_inference *inference) {
    FR_TRY(fr_expect_dtype(inference, 0, FR_ONLY(FR_BOOL)));
    for (int i = 0; i < inference->output_count; i++)
        inference->outputs[i] =
            fr_info_either(&fr_graph_output(branch(inference->node, true), i)->info,
                           &fr_graph_output(branch(inference->node, false), i)->info);
    return FR_OK;
}

static fr_status if_advance(fr_turn *turn) {
    fr_call *call = turn->call;
    if (turn->results) {
        for (int i = 0; i < call->output_count; i++)
            fr_value_assign(call->outputs[i], turn->results[i]);
        return FR_OK;
    }
    const if_attrs *branches = call->attrs;
    const fr_value *condition = call->inputs[0];
    if (condition->kind != FR_TENSOR || condition->dtype != FR_BOOL || condition->count != 1)
        return fr_bad_data(call, "the condition must be one bool, but is %s%s",
                           fr_dtype_name(condition->dtype), fr_value_shape_text(condition).text);
    turn->next = fr_value_int(condition, 0) ? branches->then_index : branches->else_index;
    return FR_OK;
}

const fr_op fr_op_if = {
    .name = "If",
    .since_opset = 1,
    .inputs = {1, 1},
    .outputs = {1, FR_VARIADIC},
    .traits = FR_OP_PARTIAL_INPUTS,
    .attrs_size = sizeof(if_attrs),
    .parse = if_parse,
    .infer = if_infer,
    .advance = if_advance,
};
