#include "ops/node.h"

#include <string.h>

static fr_status fit_inputs(fr_node *node, fr_error *err) {
    const fr_arity arity = node->op->inputs;
    int given = node->input_count;
    while (given > 0 && !fr_node_input(node, given - 1))
        given--;
    if (given > arity.max)
        return fr_fail(err, FR_INVALID_GRAPH, "has %d inputs, but takes at most %d", given,
                       arity.max);
    const bool is_variadic = arity.max == FR_VARIADIC;
    const bool needs_all = is_variadic && !fr_op_has(node->op, FR_OP_OMITTED_INPUTS);
    for (int i = 0; i < FR_MAX(arity.min, needs_all ? node->input_count : 0); i++)
        if (!fr_node_input(node, i))
            return fr_fail(err, FR_INVALID_GRAPH, "the required input %d is missing", i);
    if (!is_variadic && node->input_count != arity.max && !fr_node_set_input_count(node, arity.max))
        return fr_out_of_memory(err);
    return FR_OK;
}

/* A required output that the model leaves unnamed gets an edge that nothing uses. */
static fr_status fit_outputs(fr_node *node, fr_error *err) {
    const fr_arity arity = node->op->outputs;
    fr_model *model = node->graph->model;
    const bool is_variadic = arity.max == FR_VARIADIC;
    const int count = is_variadic ? FR_MAX(node->output_count, arity.min) : arity.max;
    for (int i = count; i < node->output_count; i++)
        if (node->outputs[i])
            return fr_fail(err, FR_INVALID_GRAPH, "has %d outputs, but gives at most %d", i + 1,
                           count);
    if (count > node->output_count) {
        fr_edge **outputs = FR_NEW(&model->arena, fr_edge *, (size_t)count);
        if (!outputs)
            return fr_out_of_memory(err);
        for (int i = 0; i < node->output_count; i++)
            outputs[i] = node->outputs[i];
        node->outputs = outputs;
    }
    node->output_count = count;
    for (int i = 0; i < (is_variadic ? count : arity.min); i++) {
        if (!node->outputs[i])
            fr_node_set_output(node, i, fr_edge_create(model, ""));
        if (!node->outputs[i])
            return fr_out_of_memory(err);
    }
    return FR_OK;
}

/* "consumed_inputs" was a hint about memory on many operators before opset 6. ONNX reserves names
 * that start with two underscores for tools' own notes. */
static bool is_note(const fr_node *node, const char *attribute_name) {
    return strncmp(attribute_name, "__", 2) == 0 ||
           (node->opset < 6 && strcmp(attribute_name, "consumed_inputs") == 0);
}

static fr_status parse_attributes(fr_node *node, fr_error *err) {
    const fr_op *op = node->op;
    fr_parser parser = {.op = op,
                        .node = node,
                        .opset = node->opset,
                        .arena = &node->graph->model->lasting,
                        .err = err};
    node->attrs = fr_arena_array(parser.arena, 1, op->attrs_size);
    if (!node->attrs)
        return fr_out_of_memory(err);
    if (op->parse)
        FR_TRY(op->parse(&parser, node->attrs));
    FR_TRY(parser.status);
    for (size_t i = 0; i < node->attributes.count; i++) {
        const fr_attribute *attribute = &node->attributes.items[i];
        const bool is_skipped =
            attribute->type != FR_ATTRIBUTE_GRAPH && is_note(node, attribute->name);
        if (!attribute->was_read && !is_skipped)
            return fr_fail(err, FR_INVALID_GRAPH, "attribute '%s' is not known in opset %d",
                           attribute->name, node->opset);
    }
    return FR_OK;
}

static fr_status blamed(const fr_node *node, fr_status status, fr_error *err) {
    if (status != FR_OK)
        fr_node_blame(node, err);
    return status;
}

fr_status fr_node_resolve(fr_node *node, const fr_op *op, fr_error *err) {
    node->op = op;
    FR_TRY(blamed(node, fit_inputs(node, err), err));
    FR_TRY(blamed(node, fit_outputs(node, err), err));
    return blamed(node, parse_attributes(node, err), err);
}

bool fr_node_is(const fr_node *node, const char *op_type) {
    return node && node->op && !node->op->domain && !node->op->expand &&
           strcmp(node->op->name, op_type) == 0;
}

fr_status fr_inference_run(fr_inference *inference) {
    const fr_op *op = inference->op;
    for (int i = 0; i < inference->output_count; i++)
        inference->outputs[i] = fr_info_unknown();
    if (fr_op_has(op, FR_OP_CONTAINERS))
        return op->infer(inference);

    bool is_partial = false;
    for (int i = 0; i < inference->input_count; i++) {
        const fr_info *input = inference->inputs[i];
        if (!input)
            continue;
        FR_TRY(fr_expect_kind(inference, i, FR_TENSOR));
        is_partial |= input->rank == FR_UNKNOWN_RANK || input->dtype == FR_UNDEFINED;
    }
    return is_partial && !fr_op_has(op, FR_OP_PARTIAL_INPUTS) ? FR_OK : op->infer(inference);
}

static fr_status start_inference(fr_inference *inference, const fr_node *node, fr_arena *arena,
                                 const fr_info ***inputs, fr_error *err) {
    *inputs = FR_NEW(arena, const fr_info *, (size_t)node->input_count);
    *inference = (fr_inference){.op = node->op,
                                .attrs = node->attrs,
                                .input_count = node->input_count,
                                .output_count = node->output_count,
                                .inputs = *inputs,
                                .outputs = FR_NEW(arena, fr_info, (size_t)node->output_count),
                                .err = err};
    return *inputs && inference->outputs ? FR_OK : fr_out_of_memory(err);
}

static fr_status infer_symbolic(fr_node *node, fr_arena *arena, fr_error *err) {
    fr_inference inference;
    const fr_info **inputs;
    FR_TRY(start_inference(&inference, node, arena, &inputs, err));
    inference.symbols = &node->graph->model->symbols;
    inference.node = node;
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = fr_node_input(node, i) ? &fr_node_input(node, i)->info : NULL;
    FR_TRY(fr_inference_run(&inference));

    for (int i = 0; i < node->output_count; i++) {
        fr_info *info = &inference.outputs[i];
        if (!node->outputs[i])
            continue;
        for (int axis = 0; axis < info->rank; axis++) {
            if (fr_dim_or(info->dims[axis], 0) < 0)
                return fr_bad_shape(&inference,
                                    "axis %d of output %d has the negative size %" PRId64, axis, i,
                                    info->dims[axis].bits);
            if (fr_dim_is_unknown(info->dims[axis]))
                info->dims[axis] = fr_dim_symbol(inference.symbols);
        }
        info->value = NULL;
        info->content = NULL;
        node->outputs[i]->info = *info;
    }
    return FR_OK;
}

fr_status fr_node_infer(fr_node *node, fr_error *err) {
    fr_arena arena = fr_arena_make(node->graph->model->arena.allocator);
    const fr_status status = infer_symbolic(node, &arena, err);
    fr_arena_deinit(&arena);
    for (int i = 0; status != FR_OK && i < node->output_count; i++)
        if (node->outputs[i])
            node->outputs[i]->info = fr_info_unknown();
    return blamed(node, status, err);
}

static fr_status evaluate(const fr_node *node, const fr_value *const *inputs, fr_value *outputs,
                          fr_workspace *workspace, fr_error *err) {
    fr_arena *scratch = &workspace->scratch;
    fr_inference inference;
    const fr_info **info_pointers;
    FR_TRY(start_inference(&inference, node, scratch, &info_pointers, err));
    fr_info *infos = FR_NEW(scratch, fr_info, (size_t)node->input_count);
    fr_value **wanted = FR_NEW(scratch, fr_value *, (size_t)node->output_count);
    if (!infos || !wanted)
        return fr_out_of_memory(err);
    for (int i = 0; i < node->input_count; i++) {
        if (!inputs[i])
            continue;
        fr_info_from_value(&infos[i], inputs[i]);
        infos[i].value = inputs[i];
        info_pointers[i] = &infos[i];
    }
    FR_TRY(fr_inference_run(&inference));

    for (int i = 0; i < node->output_count; i++) {
        wanted[i] = node->outputs[i] ? &outputs[i] : NULL;
        if (!wanted[i] || fr_op_has(node->op, FR_OP_DYNAMIC))
            continue;
        FR_TRY(fr_info_to_value(&inference.outputs[i], wanted[i], err));
        if (!fr_op_has(node->op, FR_OP_VIEW))
            FR_TRY(fr_value_allocate(wanted[i], &workspace->heap, err));
    }
    fr_call call = fr_call_make(workspace, err);
    call.op = node->op;
    call.attrs = node->attrs;
    call.input_count = node->input_count;
    call.output_count = node->output_count;
    call.inputs = inputs;
    call.outputs = wanted;
    return fr_call_execute(&call);
}

fr_status fr_node_evaluate(const fr_node *node, const fr_value *const *inputs, fr_value *outputs,
                           fr_workspace *workspace, fr_error *err) {
    const fr_status status = evaluate(node, inputs, outputs, workspace, err);
    fr_arena_reset(&workspace->scratch);
    return blamed(node, status, err);
}
