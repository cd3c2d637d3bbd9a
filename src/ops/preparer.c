#include "ops/op.h"

const fr_value *fr_prepare_constant(const fr_preparer *preparer, int input) {
    const fr_edge *edge = fr_node_input(preparer->node, input);
    return edge ? edge->constant : NULL;
}

fr_status fr_prepare_aligned(fr_preparer *preparer, int input, const fr_value **constant) {
    *constant = fr_prepare_constant(preparer, input);
    if (!*constant)
        return FR_OK;
    const fr_node *node = preparer->node;
    return fr_edge_load(node->graph->model, fr_node_input(node, input), preparer->err);
}

fr_status fr_prepare_packed(fr_preparer *preparer, int input, const fr_layout *layout,
                            size_t size_bytes, void **packed, bool *is_new) {
    const struct {
        uint64_t edge_id;
        fr_layout layout;
    } key = {fr_node_input(preparer->node, input)->id, *layout};
    fr_weight_store *store = preparer->weights;
    void **slot =
        fr_table_slot(&store->index, &preparer->node->graph->model->arena, &key, sizeof key);
    *is_new = slot && !*slot;
    if (*is_new)
        *slot = fr_arena_bytes(&store->arena, size_bytes);
    if (!slot || !*slot)
        return fr_out_of_memory(preparer->err);
    *packed = *slot;
    preparer->packed_inputs |= FR_INPUT(input);
    return FR_OK;
}
