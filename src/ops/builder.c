#include "ops/builder.h"

#include <string.h>

#include "ops/node.h"
#include "ops/portable.h"
#include "ops/registry.h"
#include "tensor/convert.h"

static fr_status create_node(fr_node *anchor, const fr_recipe *recipe, fr_node **created,
                             fr_error *err) {
    fr_edge *const *inputs = recipe->many_inputs ? recipe->many_inputs : recipe->inputs;
    int input_count =
        recipe->many_inputs ? recipe->many_input_count : (int)FR_COUNT_OF(recipe->inputs);
    while (input_count > 0 && !inputs[input_count - 1])
        input_count--;
    fr_node *node =
        fr_node_create(anchor->graph, anchor, input_count, FR_MAX(recipe->output_count, 1));
    if (!node)
        return fr_out_of_memory(err);
    node->name = anchor->name;
    node->provider = anchor->provider;
    node->opset = FR_NEWEST_OPSET;
    for (int i = 0; i < input_count; i++)
        fr_node_set_input(node, i, inputs[i]);
    for (int i = 0; i < node->output_count; i++) {
        fr_node_set_output(node, i, fr_edge_create(anchor->graph->model, anchor->name));
        if (!node->outputs[i])
            return fr_out_of_memory(err);
    }
    for (size_t i = 0; i < FR_COUNT_OF(recipe->attributes); i++)
        if (recipe->attributes[i].name && !fr_node_set_attribute(node, recipe->attributes[i]))
            return fr_out_of_memory(err);
    *created = node;
    return FR_OK;
}

static fr_status build(fr_node *anchor, const fr_recipe *recipe, fr_edge **output, fr_error *err) {
    const fr_op *op = recipe->op ? recipe->op
                                 : fr_op_find(recipe->domain ? recipe->domain : "", recipe->op_type,
                                              FR_NEWEST_OPSET);
    if (!op)
        return fr_fail(err, FR_NOT_IMPLEMENTED, "this build has no operator %s", recipe->op_type);
    fr_node *node;
    FR_TRY(create_node(anchor, recipe, &node, err));
    node->op_type = op->name;
    node->domain = fr_op_domain(op);
    FR_TRY(fr_node_resolve(node, op, err));
    if (recipe->attrs)
        memcpy(node->attrs, recipe->attrs, op->attrs_size);
    *output = node->outputs[0];
    if (op->expand)
        return FR_OK;
    /* In a subgraph, a wrong shape counts only if the subgraph runs. */
    const fr_status status = fr_node_infer(node, err);
    return anchor->graph->owner && status != FR_FAIL ? FR_OK : status;
}

static fr_status keep_if_portable(fr_builder *builder, fr_node *node) {
    bool is_portable;
    FR_TRY(fr_node_make_portable(node, builder->anchor, &is_portable, builder->err));
    builder->is_dry |= !is_portable;
    if (builder->is_dry)
        fr_node_remove(node);
    return FR_OK;
}

fr_edge *fr_build(fr_builder *builder, const fr_recipe *recipe) {
    fr_edge *output = NULL;
    if (builder->status == FR_OK)
        builder->status = build(builder->anchor, recipe, &output, builder->err);
    if (output && builder->anchor->graph->model->saved_opset) {
        const fr_status status = keep_if_portable(builder, output->producer);
        builder->status = status == FR_OK ? builder->status : status;
    }
    return builder->status == FR_OK ? output : NULL;
}

static fr_status build_constant(fr_node *anchor, fr_value *value, const void *data, fr_edge **edge,
                                fr_error *err) {
    fr_model *model = anchor->graph->model;
    FR_TRY(fr_value_allocate(value, &model->heap, err));
    if (data && value->count)
        memcpy(value->data, data, fr_value_bytes(value));
    *edge = fr_edge_create(model, anchor->name);
    const bool made = *edge && fr_edge_set_constant(model, *edge, value);
    fr_value_release(value);
    return made ? FR_OK : fr_out_of_memory(err);
}

fr_edge *fr_build_constant(fr_builder *builder, fr_dtype dtype, const int64_t *dims, int rank,
                           const void *data) {
    fr_value value = {0};
    fr_edge *edge = NULL;
    if (builder->status == FR_OK)
        builder->status = fr_value_describe(&value, dtype, dims, rank, builder->err);
    if (builder->status == FR_OK)
        builder->status = build_constant(builder->anchor, &value, data, &edge, builder->err);
    return builder->status == FR_OK ? edge : NULL;
}

fr_edge *fr_build_ints(fr_builder *builder, const int64_t *ints, size_t count) {
    return fr_build_constant(builder, FR_INT64, &(int64_t){(int64_t)count}, 1, ints);
}

fr_edge *fr_build_int(fr_builder *builder, int64_t value) {
    return fr_build_constant(builder, FR_INT64, NULL, 0, &value);
}

fr_edge *fr_build_scalar_like(fr_builder *builder, double value, fr_edge *like) {
    if (builder->status != FR_OK)
        return NULL;
    const fr_dtype dtype = like->info.dtype;
    if (!fr_dtype_in(dtype, FR_NUMBERS))
        return FR_BUILD(builder, "CastLike",
                        {fr_build_constant(builder, FR_FLOAT64, NULL, 0, &value), like});
    fr_edge *scalar = fr_build_constant(builder, dtype, NULL, 0, NULL);
    if (scalar)
        fr_convert(scalar->constant->data, dtype, &value, FR_FLOAT64, 1);
    return scalar;
}

fr_status fr_build_output(fr_builder *builder, int output, fr_edge *edge) {
    const fr_node *anchor = builder->anchor;
    if (builder->status != FR_OK || output >= anchor->output_count || !anchor->outputs[output])
        return builder->status;
    if (!builder->is_dry)
        fr_edge_replace_uses(anchor->outputs[output], edge);
    if (anchor->op->expand)
        fr_info_set_like(&anchor->outputs[output]->info, edge->info.dtype, &edge->info);
    return builder->status;
}
