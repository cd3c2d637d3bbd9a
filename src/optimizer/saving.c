#include "optimizer/saving.h"

#include <string.h>

#include "ops/contrib/nchwc.h"
#include "optimizer/passes.h"

/* For a model that has no standard operator, but may gain an Identity. */
#define FALLBACK_OPSET 17

typedef FR_VECTOR(fr_opset) opset_list;

/* The version of a domain, which is `version` if it is new; NULL when out of memory. */
static const fr_opset *import(fr_model *model, opset_list *opsets, const char *domain,
                              int64_t version) {
    for (size_t i = 0; i < opsets->count; i++)
        if (strcmp(opsets->items[i].domain, domain) == 0)
            return &opsets->items[i];
    return FR_PUSH(&model->arena, opsets, (fr_opset){domain, version})
               ? &opsets->items[opsets->count - 1]
               : NULL;
}

static bool import_used(fr_graph *graph, opset_list *opsets) {
    FR_EACH_NODE (node, graph) {
        if (!import(graph->model, opsets, node->domain, node->opset))
            return false;
        FR_EACH_SUBGRAPH (subgraph, node)
            if (!import_used(subgraph, opsets))
                return false;
    }
    return true;
}

/* Returns the default domain's, or NULL when out of memory. */
static const fr_opset *import_all(fr_model *model, opset_list *opsets) {
    const fr_model_info *info = &model->description->info;
    for (size_t i = 0; i < info->opset_count; i++)
        if (!import(model, opsets, info->opsets[i].domain, info->opsets[i].version))
            return NULL;
    return import_used(model->graph, opsets) ? import(model, opsets, "", FALLBACK_OPSET) : NULL;
}

static fr_status parse_in(fr_node *node, int opset, fr_error *err) {
    node->opset = opset;
    for (size_t i = 0; i < node->attributes.count; i++)
        node->attributes.items[i].was_read = false;
    return fr_node_resolve(node, node->op, err);
}

/* The nodes of an .ort file and of functions have versions of their own, which should mean what the
 * model's does. Opset differences end in the parsed attributes, so those are compared, except where
 * two parses differ anyway because they hold pointers. */
static fr_status move_to_opset(fr_node *node, int opset, const fr_custom_ops *custom_ops,
                               fr_error *err) {
    const int own_opset = node->opset;
    const void *own = node->attrs;
    FR_TRY(parse_in(node, own_opset, err));
    const size_t size =
        memcmp(own, node->attrs, node->op->attrs_size) == 0 ? node->op->attrs_size : 0;
    if (fr_op_for_node(custom_ops, node, opset) == node->op &&
        parse_in(node, opset, err) == FR_OK && memcmp(own, node->attrs, size) == 0)
        return FR_OK;
    fr_error_set(
        err, FR_NOT_IMPLEMENTED,
        "it cannot be saved, as it is written in opset %d and would differ in the model's opset %d",
        own_opset, opset);
    fr_node_blame(node, err);
    return FR_NOT_IMPLEMENTED;
}

/* Resolving a node gave it a place for every input and output of the newest opset. */
static void trim(fr_node *node) {
    while (node->op->inputs.max != FR_VARIADIC && node->input_count > 0 &&
           !fr_node_input(node, node->input_count - 1))
        node->input_count--;
    while (node->output_count > 1 && !node->outputs[node->output_count - 1])
        node->output_count--;
}

static fr_status conform(fr_graph *graph, opset_list *opsets, const fr_custom_ops *custom_ops,
                         fr_error *err) {
    FR_EACH_NODE (node, graph) {
        const fr_opset *opset = import(graph->model, opsets, node->domain, node->opset);
        if (!opset)
            return fr_out_of_memory(err);
        if (opset->version != node->opset)
            FR_TRY(move_to_opset(node, (int)FR_MIN(opset->version, INT_MAX), custom_ops, err));
        trim(node);
        FR_EACH_SUBGRAPH (subgraph, node)
            FR_TRY(conform(subgraph, opsets, custom_ops, err));
    }
    return FR_OK;
}

static bool is_blocked(const fr_graph *graph) {
    FR_EACH_NODE (node, graph) {
        if (strcmp(node->domain, FR_DOMAIN_NCHWC) == 0)
            return true;
        FR_EACH_SUBGRAPH (subgraph, node)
            if (is_blocked(subgraph))
                return true;
    }
    return false;
}

/* A model in onnxruntime's blocked layout is optimised already, and once its weights are put in
 * order its nodes no longer mean what a file would say. So it is saved as it is. */
static fr_status optimize(fr_model *model, const fr_optimization *settings, fr_format format,
                          fr_error *err) {
    if (is_blocked(model->graph)) {
        FR_TRY(fr_resolve_operators(model, settings, err));
        fr_describe_inputs(model);
    } else {
        FR_TRY(fr_optimize(model, settings, err));
    }
    return format == FR_FORMAT_ORT ? fr_suit_ort_format(model, err) : FR_OK;
}

fr_status fr_optimize_for_file(fr_model *model, const fr_optimization *settings,
                               fr_write_settings *file, fr_error *err) {
    opset_list opsets = {0};
    const fr_opset *standard = import_all(model, &opsets);
    if (!standard)
        return fr_out_of_memory(err);
    file->default_opset = (int)FR_MAX(FR_MIN(standard->version, INT_MAX), 1);
    model->saved_opset = file->default_opset;
    const fr_status status = optimize(model, settings, file->format, err);
    model->saved_opset = 0;
    FR_TRY(status);
    FR_TRY(conform(model->graph, &opsets, settings->custom_ops, err));
    file->opsets = opsets.items;
    file->opset_count = opsets.count;
    return FR_OK;
}
