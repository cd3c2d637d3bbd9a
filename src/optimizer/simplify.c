/* Expansion, shape inference and constant folding, in one walk. */
#include "ops/builder.h"
#include "ops/control/if.h"
#include "ops/node.h"
#include "optimizer/allowance.h"
#include "optimizer/passes.h"
#include "tensor/convert.h"

typedef struct simplifier {
    fr_workspace *workspace;
    bool folds, keeps_weights_narrow;
    fr_arena arena; /* emptied after each node */
    fr_error *err;
} simplifier;

static fr_status make_constant(simplifier *s, fr_model *model, fr_edge *edge, fr_value *value) {
    return fr_edge_set_constant(model, edge, value) ? FR_OK : fr_out_of_memory(s->err);
}

/* A node that fails on its constants, or takes too long, is left to fail if and when it runs. */
static fr_status fold(simplifier *s, fr_node *node) {
    fr_model *model = node->graph->model;
    const fr_value **inputs = FR_NEW(&s->arena, const fr_value *, (size_t)node->input_count);
    fr_value *outputs = FR_NEW(&s->arena, fr_value, (size_t)node->output_count);
    if (!inputs || !outputs)
        return fr_out_of_memory(s->err);
    for (int i = 0; i < node->input_count; i++) {
        fr_edge *input = fr_node_input(node, i);
        if (input && (i > 0 || !fr_op_has(node->op, FR_OP_VIEW)))
            FR_TRY(fr_edge_load(model, input, s->err));
        inputs[i] = input ? input->constant : NULL;
    }
    bool is_too_costly;
    const fr_status evaluated =
        fr_evaluate_within_allowance(node, inputs, outputs, s->workspace, &is_too_costly, s->err);
    fr_status status = evaluated == FR_FAIL && !is_too_costly ? FR_FAIL : FR_OK;
    for (int i = 0; i < node->output_count; i++) {
        fr_edge *output = node->outputs[i];
        if (evaluated == FR_OK && status == FR_OK && output) {
            fr_node_set_output(node, i, NULL); /* spares a search of all the outputs */
            status = make_constant(s, model, output, &outputs[i]);
        }
        fr_value_release(&outputs[i]);
    }
    if (evaluated == FR_OK && status == FR_OK)
        fr_node_discard(node);
    return status;
}

/* Folds a node whose one output has contents that are all numbers. */
static fr_status fold_contents(simplifier *s, fr_node *node) {
    fr_edge *output = node->output_count == 1 ? node->outputs[0] : NULL;
    if (!output || !output->info.content)
        return FR_OK;
    int64_t numbers[FR_MAX_CONTENT];
    fr_value value = {0};
    FR_TRY(fr_info_to_value(&output->info, &value, s->err));
    for (size_t i = 0; i < value.count; i++) {
        if (!fr_dim_is_number(output->info.content[i]))
            return FR_OK;
        numbers[i] = output->info.content[i].bits;
    }
    fr_model *model = node->graph->model;
    FR_TRY(fr_value_allocate(&value, &model->heap, s->err));
    fr_convert(value.data, value.dtype, numbers, FR_INT64, value.count);
    const fr_status status = make_constant(s, model, output, &value);
    fr_value_release(&value);
    if (status == FR_OK)
        fr_node_discard(node);
    return status;
}

static bool slices_forwards(const fr_node *node) {
    fr_known_list steps;
    bool is_forwards = fr_read_list(node, "steps", 4, &steps);
    for (int i = 0; is_forwards && i < steps.count; i++)
        is_forwards = steps.items[i] > 0;
    return is_forwards;
}

static bool does_nothing(const fr_node *node) {
    if (fr_node_is(node, "Identity") || (fr_node_is(node, "Concat") && node->input_count == 1))
        return true;
    const fr_edge *input = fr_node_input(node, 0), *output = node->outputs[0];
    if (fr_node_is(node, "Cast") || fr_node_is(node, "CastLike"))
        return input->info.dtype == output->info.dtype &&
               fr_dtype_in(input->info.dtype, FR_NUMBERS | FR_ONLY(FR_BOOL));
    const bool only_changes_shape = fr_op_has(node->op, FR_OP_VIEW) || fr_node_is(node, "Expand") ||
                                    fr_node_is(node, "Tile") ||
                                    (fr_node_is(node, "Slice") && slices_forwards(node));
    return only_changes_shape && input->info.dtype == output->info.dtype &&
           fr_info_same_shape(&input->info, &output->info);
}

static void inline_branch(fr_node *node, fr_graph *branch) {
    while (branch->first)
        fr_node_move(branch->first, node->graph, node);
    for (int i = 0; i < node->output_count; i++)
        fr_edge_replace_uses(node->outputs[i], fr_graph_output(branch, i));
    fr_node_discard(node);
}

/* In a model that is to be saved the node may stay, and learn only its outputs' info. */
static fr_status expand(simplifier *s, fr_node *node, bool *is_replaced) {
    const bool is_saved = node->graph->model->saved_opset;
    *is_replaced = false;
    if (is_saved && fr_node_subgraph_after(node, NULL)) /* expanding takes its subgraphs apart */
        return FR_OK;
    fr_builder builder = fr_builder_at(node, s->err);
    builder.is_dry = is_saved && !s->folds;
    const fr_status status = node->op->expand(&builder, node);
    if (status != FR_OK && builder.status == FR_OK)
        fr_node_blame(node, s->err);
    FR_TRY(status);
    *is_replaced = !builder.is_dry;
    if (*is_replaced)
        fr_node_discard(node);
    return FR_OK;
}

static fr_status simplify_graph(simplifier *s, fr_graph *graph);

/* Sets `revisits` if new nodes, still to be simplified, have taken the node's place. */
static fr_status simplify_node(simplifier *s, fr_node *node, bool *revisits) {
    fr_graph *branch = s->folds && fr_node_is(node, "If") ? fr_if_decided_branch(node) : NULL;
    *revisits = branch != NULL;
    if (branch) {
        inline_branch(node, branch);
        return FR_OK;
    }
    if (node->op->expand)
        return expand(s, node, revisits);

    if (node->op->describe_arguments)
        node->op->describe_arguments(node);
    FR_EACH_SUBGRAPH (subgraph, node)
        FR_TRY(simplify_graph(s, subgraph));
    const fr_status inferred = fr_node_infer(node, s->err);
    if (inferred != FR_OK) /* in a subgraph, that counts only if the subgraph runs */
        return node->graph->owner && inferred != FR_FAIL ? FR_OK : inferred;
    FR_TRY(fr_propagate_contents(node, s->workspace, s->err));
    if (!s->folds)
        return FR_OK;

    if (does_nothing(node)) {
        fr_node_bypass(node, fr_node_input(node, 0));
        return FR_OK;
    }
    if (s->keeps_weights_narrow && fr_widens_weights(node))
        return FR_OK;
    return fr_is_worth_folding(node) ? fold(s, node) : fold_contents(s, node);
}

static fr_status simplify_graph(simplifier *s, fr_graph *graph) {
    for (fr_node *node = graph->first; node;) {
        fr_node *previous = node->previous, *next = node->next;
        bool revisits;
        FR_TRY(fr_deadline_check(graph->model->deadline, s->err));
        FR_TRY(simplify_node(s, node, &revisits));
        fr_arena_reset(&s->arena);
        if (revisits)
            next = previous ? previous->next : graph->first;
        node = next;
    }
    return FR_OK;
}

fr_status fr_simplify(fr_graph *graph, fr_workspace *workspace, fr_folding folding, fr_error *err) {
    simplifier s = {workspace, folding != FR_FOLD_NOTHING, folding == FR_FOLD_BUT_WIDENING,
                    fr_arena_make(workspace->heap.allocator), err};
    const fr_status status = simplify_graph(&s, graph);
    fr_arena_deinit(&s.arena);
    return status;
}

static fr_status fold_alone(fr_node *node, fr_error *err) {
    if (fr_op_has(node->op, FR_OP_ON_DEVICE) || !fr_is_worth_folding(node))
        return FR_OK;
    const fr_allocator *allocator = node->graph->model->arena.allocator;
    fr_workspace workspace;
    fr_workspace_init(&workspace, allocator, NULL, false);
    simplifier s = {&workspace, true, false, fr_arena_make(allocator), err};
    const fr_status status = fold(&s, node);
    fr_arena_deinit(&s.arena);
    fr_workspace_deinit(&workspace);
    return status;
}

fr_status fr_fold_rearrangement(fr_node *node, fr_error *err) {
    return fr_op_has(node->op, FR_OP_VIEW) || fr_node_is(node, "Transpose") ? fold_alone(node, err)
                                                                            : FR_OK;
}

fr_status fr_fold_widening(fr_node *node, fr_error *err) {
    return fr_node_is(node, "Cast") || fr_dequantizes(node) ? fold_alone(node, err) : FR_OK;
}
