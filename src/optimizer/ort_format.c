/* What the ORT format asks of a graph beyond ONNX. ONNX Runtime loads it without inlining the
 * operators that it knows only as functions, and wants the type of every value. */
#include "ops/registry.h"
#include "optimizer/passes.h"

/* Enough for the operators of images and volumes. */
#define HIGHEST_TRIED_RANK 5

/* ---- Types ---- */

static bool lacks_type(const fr_edge *edge) {
    return edge && edge->info.dtype == FR_UNDEFINED;
}

static bool lacks_output_type(const fr_node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (lacks_type(node->outputs[i]))
            return true;
    return false;
}

/* Shape rules wait for their inputs' ranks, on which types do not depend: so any that fit will do.
 * The outputs keep only their types. A custom operator is told nothing that may be false. */
static fr_status infer_types(fr_node *node, fr_error *err) {
    fr_model *model = node->graph->model;
    FR_VECTOR(fr_info *) unranked = {0};
    for (int i = 0; i < node->input_count && !fr_op_is_custom(node->op); i++) {
        fr_edge *input = fr_node_input(node, i);
        if (input && input->info.kind == FR_TENSOR && input->info.rank == FR_UNKNOWN_RANK &&
            !FR_PUSH(&model->arena, &unranked, &input->info))
            return fr_out_of_memory(err);
    }
    fr_status status = FR_OK;
    for (int rank = 0; rank <= HIGHEST_TRIED_RANK && status != FR_FAIL && lacks_output_type(node);
         rank++) {
        for (size_t i = 0; i < unranked.count; i++)
            fr_info_set_tensor(unranked.items[i], unranked.items[i]->dtype, rank);
        status = fr_node_infer(node, err);
    }
    for (size_t i = 0; i < unranked.count; i++)
        unranked.items[i]->rank = FR_UNKNOWN_RANK;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            node->outputs[i]->info.rank = FR_UNKNOWN_RANK;
    return status == FR_FAIL ? status : FR_OK;
}

static void assume_type(fr_edge *edge, fr_kind kind, fr_dtype dtype) {
    if (!lacks_type(edge))
        return;
    edge->info.kind = edge->info.kind == FR_NONE ? kind : edge->info.kind;
    edge->info.dtype = dtype;
}

static fr_status complete_types(fr_graph *graph, fr_error *err) {
    for (size_t i = 0; i < graph->declared_inputs.count; i++)
        assume_type(graph->inputs.items[i], graph->declared_inputs.items[i].kind,
                    graph->declared_inputs.items[i].dtype);
    FR_EACH_NODE (node, graph) {
        if (node->op->describe_arguments)
            node->op->describe_arguments(node);
        FR_EACH_SUBGRAPH (subgraph, node)
            FR_TRY(complete_types(subgraph, err));
        if (node->op->infer && lacks_output_type(node))
            FR_TRY(infer_types(node, err));
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] && node->outputs[i]->declared_dtype != FR_UNDEFINED)
                assume_type(node->outputs[i], FR_TENSOR, node->outputs[i]->declared_dtype);
        /* Failing that, nearly every operator gives the type of its first input. A custom one
         * might believe such a guess when the file is loaded. */
        const fr_edge *first = fr_op_is_custom(node->op) ? NULL : fr_node_input(node, 0);
        for (int i = 0; first && i < node->output_count; i++)
            assume_type(node->outputs[i], first->info.kind, first->info.dtype);
    }
    return FR_OK;
}

/* ---- Functions ---- */

/* For an activation of the form x * gate(x): the gate. Else NULL. */
static fr_edge *build_gate(fr_builder *b, const fr_node *node, fr_edge *x) {
    if (fr_node_is(node, "HardSwish"))
        return FR_BUILD(b, "HardSigmoid", {x}, {fr_float_attribute("alpha", 1.0F / 6)});
    if (fr_node_is(node, "Mish"))
        return FR_BUILD(b, "Tanh", {FR_BUILD(b, "Softplus", {x})});
    if (!fr_node_is(node, "Swish"))
        return NULL;
    const fr_attribute *alpha = fr_node_attribute(node, "alpha");
    return FR_BUILD(b, "Sigmoid",
                    {alpha ? FR_BUILD(b, "Mul", {x, fr_build_scalar_like(b, alpha->f, x)}) : x});
}

/* The two have their other attributes in common. */
static fr_status spell_cast_like(fr_node *node, fr_error *err) {
    const fr_attribute to = fr_int_attribute("to", fr_node_input(node, 1)->info.dtype);
    if (!fr_node_set_attribute(node, to))
        return fr_out_of_memory(err);
    fr_node_set_input(node, 1, NULL);
    node->op_type = "Cast";
    return fr_node_resolve(node, fr_op_find("", node->op_type, node->opset), err);
}

static fr_status spell_out(fr_node *node, fr_error *err) {
    if (fr_node_is(node, "CastLike") && !lacks_type(fr_node_input(node, 1)))
        return spell_cast_like(node, err);
    fr_builder b = fr_builder_at(node, err);
    fr_edge *x = fr_node_input(node, 0), *gate = build_gate(&b, node, x);
    fr_edge *product = gate ? FR_BUILD(&b, "Mul", {x, gate}) : NULL;
    if (product && !b.is_dry)
        fr_node_bypass(node, product);
    return b.status;
}

fr_status fr_suit_ort_format(fr_model *model, fr_error *err) {
    static const fr_pass spelling = {"FunctionInlining", FR_LEVEL_DISABLED, .rewrite = spell_out};
    FR_TRY(complete_types(model->graph, err));
    FR_TRY(fr_apply_pass(&spelling, model->graph, err));
    return complete_types(model->graph, err);
}
