#include "runtime/provider.h"

static fr_status assign(fr_graph *graph, const fr_provider *const *providers, size_t provider_count,
                        fr_error *err) {
    FR_EACH_NODE (node, graph) {
        for (size_t i = 0; i < provider_count && !node->provider; i++)
            if (providers[i]->takes(providers[i], node))
                node->provider = providers[i];
        if (!node->provider)
            return fr_fail(err, FR_NOT_IMPLEMENTED, "no provider takes node '%s' (%s)", node->name,
                           node->op_type);
        FR_EACH_SUBGRAPH (subgraph, node)
            FR_TRY(assign(subgraph, providers, provider_count, err));
    }
    return FR_OK;
}

fr_status fr_partition(fr_model *model, const fr_provider *const *providers, size_t provider_count,
                       const fr_optimization *settings, fr_error *err) {
    FR_TRY(assign(model->graph, providers, provider_count, err));
    for (size_t i = 0; i < provider_count; i++) {
        fr_log(settings->logger, FR_LOG_INFO, "provider %s: compiling", providers[i]->name);
        FR_TRY(providers[i]->compile(providers[i], model, settings, err));
    }
    return FR_OK;
}
