#include "optimizer/passes.h"

static bool is_used(const fr_node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->use_count)
            return true;
    return false;
}

/* In a file, the outputs that a node lists may be required by its attributes, or stand for one. */
static void drop_unused_outputs(fr_node *node) {
    if (node->op->outputs.max == FR_VARIADIC || node->graph->model->saved_opset)
        return;
    for (int i = node->op->outputs.min; i < node->output_count; i++)
        if (node->outputs[i] && !node->outputs[i]->use_count)
            fr_node_set_output(node, i, NULL);
}

void fr_remove_dead_nodes(fr_graph *graph) {
    for (fr_node *node = graph->last, *previous; node; node = previous) {
        previous = node->previous;
        if (!is_used(node)) {
            fr_node_discard(node);
            continue;
        }
        drop_unused_outputs(node);
        FR_EACH_SUBGRAPH (subgraph, node)
            fr_remove_dead_nodes(subgraph);
    }
}
