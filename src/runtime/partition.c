#include "optimizer/passes.h"
#include "runtime/provider.h"

static fr_status assign(fr_node *node, const fr_provider *const *providers, size_t provider_count,
                        fr_error *err) {
    for (size_t i = 0; i < provider_count; i++) {
        if (providers[i]->takes(providers[i], node)) {
            node->provider = providers[i];
            return FR_OK;
        }
    }
    return fr_fail(err, FR_NOT_IMPLEMENTED, "no provider takes node '%s' (%s)", node->name,
                   node->op_type);
}

fr_status fr_partition(fr_graph *graph, const fr_provider *const *providers, size_t provider_count,
                       fr_level level, fr_error *err) {
    FR_EACH_NODE (node, graph) {
        FR_TRY(assign(node, providers, provider_count, err));
        FR_EACH_SUBGRAPH (subgraph, node)
            FR_TRY(fr_partition(subgraph, providers, provider_count, level, err));
    }
    for (size_t i = 0; i < provider_count; i++) {
        FR_TRY(providers[i]->compile(providers[i], graph, level, err));
        if (level > FR_LEVEL_DISABLED)
            fr_remove_dead_nodes(graph);
    }
    return FR_OK;
}
