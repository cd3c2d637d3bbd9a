/* The order of the passes, and the level at which each starts. */
#include <string.h>

#include "optimizer/census.h"
#include "optimizer/passes.h"

/* The first two are not run like the others: folding is part of the walk that infers shapes, and
 * dead nodes go after every pass. */
static const fr_pass folding = {"ConstantFolding", .level = FR_LEVEL_BASIC};
static const fr_pass sweeping = {"DeadNodeElimination", .level = FR_LEVEL_BASIC};

static const fr_pass widening_passes[] = {
    {"HalfWidening", FR_LEVEL_EXTENDED, .rewrite = fr_widen_halves},
    {"CommonSubexpressionElimination", FR_LEVEL_EXTENDED, .run = fr_merge_duplicates},
};

static const fr_pass general_passes[] = {
    {"ReshapeFusion", FR_LEVEL_BASIC, .rewrite = fr_settle_reshape},
    {"TransposeOptimizer", FR_LEVEL_BASIC, .rewrite = fr_merge_transposes},
    {"CommonSubexpressionElimination", FR_LEVEL_BASIC, .run = fr_merge_duplicates},
    {"ConvFolding", FR_LEVEL_BASIC, .rewrite = fr_fold_into_conv},
    {"ConvBNFusion", FR_LEVEL_BASIC, .rewrite = fr_fold_batch_norm},
    {"ConvFolding", FR_LEVEL_BASIC, .rewrite = fr_fold_into_conv}, /* what followed that */
    {"GeluFusion", FR_LEVEL_EXTENDED, .rewrite = fr_fuse_gated_activation},
    {"LayerNormFusion", FR_LEVEL_EXTENDED, .rewrite = fr_fuse_normalization},
};

static bool is_enabled(const fr_pass *pass, const fr_optimization *settings) {
    for (size_t i = 0; i < settings->disabled_pass_count; i++)
        if (strcmp(settings->disabled_passes[i], pass->name) == 0)
            return false;
    return settings->level >= pass->level;
}

/* Dead nodes would make edges look more used than they are to the next pass. */
static void finish_pass(fr_model *model, const fr_pass *pass, const fr_census *before,
                        const fr_optimization *settings) {
    if (is_enabled(&sweeping, settings))
        fr_remove_dead_nodes(model->graph);
    if (is_enabled(pass, settings))
        fr_log_pass(settings->logger, pass->name, before, model);
}

fr_status fr_apply_pass(const fr_pass *pass, fr_graph *graph, fr_error *err) {
    FR_TRY(fr_deadline_check(graph->model->deadline, err));
    if (pass->run)
        FR_TRY(pass->run(graph, err));
    if (pass->rewrite)
        FR_EACH_NODE (node, graph)
            FR_TRY(pass->rewrite(node, err));
    FR_EACH_NODE (node, graph)
        FR_EACH_SUBGRAPH (subgraph, node)
            FR_TRY(fr_apply_pass(pass, subgraph, err));
    return FR_OK;
}

fr_status fr_run_passes(fr_model *model, const fr_pass *passes, size_t pass_count,
                        const fr_optimization *settings, fr_error *err) {
    for (const fr_pass *pass = passes; pass < passes + pass_count; pass++) {
        if (!is_enabled(pass, settings))
            continue;
        fr_census before;
        fr_take_census(settings->logger, model, &before);
        FR_TRY(fr_apply_pass(pass, model->graph, err));
        finish_pass(model, pass, &before, settings);
    }
    return FR_OK;
}

/* Weights stay narrow in a saved file, and for the CPU provider's fused operators. */
static fr_folding folding_of(const fr_model *model, const fr_optimization *settings) {
    if (!is_enabled(&folding, settings))
        return FR_FOLD_NOTHING;
    return model->saved_opset || (settings->is_for_cpu && settings->level >= FR_LEVEL_EXTENDED)
               ? FR_FOLD_BUT_WIDENING
               : FR_FOLD_ALL;
}

static fr_status infer_and_fold(fr_model *model, const fr_optimization *settings, fr_error *err) {
    fr_census before;
    fr_take_census(settings->logger, model, &before);
    fr_workspace workspace;
    fr_workspace_init(&workspace, model->arena.allocator, settings->pool, false);
    const fr_status status =
        fr_simplify(model->graph, &workspace, folding_of(model, settings), err);
    fr_workspace_deinit(&workspace);
    /* ONNX Runtime reports a conflict of shapes that it finds while loading as a plain failure. */
    if (status == FR_RUNTIME_EXCEPTION)
        return err->status = FR_FAIL;
    FR_TRY(status);
    finish_pass(model, &folding, &before, settings);
    return FR_OK;
}

fr_status fr_optimize(fr_model *model, const fr_optimization *settings, fr_error *err) {
    FR_TRY(fr_resolve_operators(model, settings, err));
    fr_describe_inputs(model);
    FR_TRY(fr_undo_blocking(model, settings->logger, err));
    fr_census before;
    fr_take_census(settings->logger, model, &before);
    finish_pass(model, &sweeping, &before, settings);
    FR_TRY(infer_and_fold(model, settings, err));
    FR_TRY(fr_refine_outputs(model, err));
    if (settings->is_for_cpu && !model->saved_opset && is_enabled(widening_passes, settings) &&
        fr_has_halves(model)) {
        FR_TRY(fr_run_passes(model, widening_passes, FR_COUNT_OF(widening_passes), settings, err));
        FR_TRY(infer_and_fold(model, settings, err));
    }
    return fr_run_passes(model, general_passes, FR_COUNT_OF(general_passes), settings, err);
}
