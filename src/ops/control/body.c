#include "ops/control/body.h"

#include "ops/copy.h"

fr_graph *fr_body_of(const fr_node *node) {
    return fr_node_attribute(node, "body")->graph;
}

fr_status fr_body_parse(fr_parser *parser, fr_body_attrs *body, int input_count, int output_count) {
    const fr_graph *graph = fr_attr_graph(parser, "body", &body->index);
    if (!graph || parser->status != FR_OK)
        return parser->status;
    if (graph->inputs.count == (size_t)input_count && fr_graph_output_count(graph) == output_count)
        return FR_OK;
    return fr_fail(parser->err, FR_INVALID_GRAPH,
                   "the body must have %d inputs and %d outputs, but has %zu and %d", input_count,
                   output_count, graph->inputs.count, fr_graph_output_count(graph));
}

/* The declaration fills in what inference does not know. */
static void describe_sample(fr_value *sample, const fr_info *info, const fr_port *declared) {
    const int declared_rank = declared->rank <= FR_MAX_RANK ? declared->rank : FR_UNKNOWN_RANK;
    const int rank = info->rank != FR_UNKNOWN_RANK ? info->rank : declared_rank;
    const fr_dtype dtype = info->dtype != FR_UNDEFINED ? info->dtype : declared->dtype;
    *sample = (fr_value){.kind = FR_TENSOR,
                         .dtype = dtype != FR_UNDEFINED ? dtype : FR_FLOAT32,
                         .rank = FR_MAX(rank, 0)};
    for (int axis = 0; axis < rank; axis++) {
        const int64_t hint = rank == declared_rank ? FR_MAX(declared->dims[axis], 0) : 0;
        sample->dims[axis] = rank == info->rank ? fr_dim_or(info->dims[axis], hint) : hint;
    }
}

fr_status fr_body_prepare(fr_preparer *preparer, void *attrs) {
    const fr_graph *graph = fr_body_of(preparer->node);
    const int count = fr_graph_output_count(graph);
    fr_value *samples = FR_NEW(preparer->arena, fr_value, (size_t)count);
    if (!samples)
        return fr_out_of_memory(preparer->err);
    for (int i = 0; i < count; i++)
        describe_sample(&samples[i], &fr_graph_output(graph, i)->info,
                        &graph->declared_outputs.items[i]);
    ((fr_body_attrs *)attrs)->samples = samples;
    return FR_OK;
}

/* A symbolic size may belong to one run of the body, and means nothing if there is none. */
fr_status fr_infer_stack(fr_inference *inference, const fr_info *result, int64_t axis,
                         fr_dim length, fr_info *stack) {
    fr_info_set_tensor(stack, result->dtype, FR_UNKNOWN_RANK);
    if (result->rank == FR_UNKNOWN_RANK)
        return FR_OK;
    int place;
    FR_TRY(fr_expect_output_rank(inference, result->rank + 1));
    FR_TRY(fr_resolve_axis(axis, result->rank + 1, &place, inference->err));
    fr_info_set_tensor(stack, result->dtype, result->rank + 1);
    stack->dims[place] = length;
    for (int i = 0; i < result->rank; i++)
        if (fr_dim_is_number(result->dims[i]))
            stack->dims[i + (i >= place)] = result->dims[i];
    return FR_OK;
}

fr_status fr_describe_stack(fr_call *call, fr_value *stack, const fr_value *item, int64_t axis,
                            int64_t length) {
    if (item->kind != FR_TENSOR)
        return fr_bad_data(call, "a scan output must be a tensor, but its kind is: %s",
                           fr_kind_name(item->kind));
    int place;
    FR_TRY(fr_resolve_axis(axis, item->rank + 1, &place, call->err));
    return fr_describe_whole(stack, item, item->rank + 1, place, length, call->err);
}

fr_status fr_body_expect_like(fr_call *call, int result, const fr_value *value,
                              const fr_value *like) {
    bool fits =
        value->kind == FR_TENSOR && value->dtype == like->dtype && value->rank == like->rank;
    for (int axis = 0; fits && axis < like->rank; axis++)
        fits = value->dims[axis] == like->dims[axis];
    if (fits)
        return FR_OK;
    return fr_bad_data(call, "output %d of the body must stay %s%s, but is a %s %s%s", result,
                       fr_dtype_name(like->dtype), fr_value_shape_text(like).text,
                       fr_kind_name(value->kind), fr_dtype_name(value->dtype),
                       fr_value_shape_text(value).text);
}
