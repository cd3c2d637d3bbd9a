/* Convolutions and lookups read large 16-bit constants as they are, in place of a widened copy. */
#include "ops/conv/conv.h"
#include "ops/registry.h"
#include "optimizer/passes.h"
#include "providers/cpu/passes.h"

static fr_status widen_after_lookup(fr_node *gather, fr_edge *table, fr_error *err) {
    const fr_attribute *axis = fr_node_attribute(gather, "axis");
    fr_builder b = fr_builder_at(gather, err);
    fr_edge *rows = FR_BUILD(&b, "Gather", {table, fr_node_input(gather, 1)},
                             {fr_int_attribute("axis", axis ? axis->i : 0)});
    fr_edge *wide = FR_BUILD(&b, "Cast", {rows}, {fr_int_attribute("to", FR_FLOAT32)});
    FR_TRY(b.status);
    wide->info = gather->outputs[0]->info; /* so that later nodes' symbols still relate to it */
    fr_node_bypass(gather, wide);
    return FR_OK;
}

fr_status fr_cpu_take_narrow_weights(fr_node *node, fr_error *err) {
    const bool is_lookup = node->op == &fr_op_gather;
    if (!fr_cpu_owns(node->graph, node) || (!is_lookup && node->op != &fr_op_fused_conv))
        return FR_OK;
    fr_edge *narrow = fr_narrow_source(fr_node_input(node, !is_lookup));
    if (narrow && is_lookup)
        return widen_after_lookup(node, narrow, err);
    if (narrow && !((const fr_conv_attrs *)node->attrs)->window.is_transposed)
        fr_node_set_input(node, 1, narrow);
    return FR_OK;
}
