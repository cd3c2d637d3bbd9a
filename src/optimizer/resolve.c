/* Finding each node's operator. */
#include <string.h>

#include "ops/node.h"
#include "ops/registry.h"
#include "optimizer/passes.h"

typedef struct resolver {
    fr_arena *arena;
    const fr_custom_ops *custom_ops;
    FR_VECTOR(const fr_node *) missing; /* one node for each operator */
    fr_table listed;
    fr_error *err;
} resolver;

static fr_status note_missing(resolver *r, fr_node *node) {
    const char *key = fr_arena_format(r->arena, "%s %s", node->domain, node->op_type);
    void **slot = key ? fr_table_slot(&r->listed, r->arena, key, strlen(key)) : NULL;
    if (!slot || (!*slot && !FR_PUSH(r->arena, &r->missing, node)))
        return fr_out_of_memory(r->err);
    *slot = node;
    return FR_OK;
}

static fr_status find_operators(resolver *r, fr_graph *graph) {
    FR_EACH_NODE (node, graph) {
        node->op = fr_op_for_node(r->custom_ops, node, node->opset);
        if (!node->op)
            FR_TRY(note_missing(r, node));
        FR_EACH_SUBGRAPH (subgraph, node)
            FR_TRY(find_operators(r, subgraph));
    }
    return FR_OK;
}

/* As in ONNX Runtime, the status says whether the default domain is at fault. */
static fr_status report_missing(const resolver *r) {
    fr_status status = FR_FAIL;
    for (size_t i = 0; i < r->missing.count; i++)
        if (!r->missing.items[i]->domain[0])
            status = FR_INVALID_GRAPH;
    fr_error_set(r->err, status, "the model uses %zu unsupported operator%s:", r->missing.count,
                 r->missing.count == 1 ? "" : "s");
    const bool names_nodes = r->missing.count <= 6; /* else the list might not fit */
    for (size_t i = 0; i < r->missing.count; i++) {
        const fr_node *node = r->missing.items[i];
        fr_error_append(r->err, "%s %s%s%s", i ? "," : "", node->domain, node->domain[0] ? "." : "",
                        node->op_type);
        if (names_nodes)
            fr_error_append(r->err, " (opset %d, node '%.64s')", node->opset, node->name);
    }
    return status;
}

static fr_status parse_nodes(fr_graph *graph, fr_error *err) {
    FR_EACH_NODE (node, graph) {
        FR_TRY(fr_node_resolve(node, node->op, err));
        FR_EACH_SUBGRAPH (subgraph, node)
            FR_TRY(parse_nodes(subgraph, err));
    }
    return FR_OK;
}

fr_status fr_resolve_operators(fr_model *model, const fr_optimization *settings, fr_error *err) {
    const fr_model_info *info = &model->description->info;
    for (size_t i = 0; i < info->opset_count; i++)
        if (!info->opsets[i].domain[0] && info->opsets[i].version > FR_NEWEST_OPSET)
            fr_log(settings->logger, FR_LOG_WARNING,
                   "the model uses opset %" PRId64 "; its operators are read as in opset %d",
                   info->opsets[i].version, FR_NEWEST_OPSET);
    resolver r = {.arena = &model->arena, .custom_ops = settings->custom_ops, .err = err};
    FR_TRY(find_operators(&r, model->graph));
    return r.missing.count ? report_missing(&r) : parse_nodes(model->graph, err);
}
