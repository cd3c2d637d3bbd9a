/* The order of the passes, and the level at which each starts. */
#include "optimizer/passes.h"

static const fr_pass passes[] = {
    {FR_LEVEL_BASIC, .rewrite = fr_settle_reshape},
    {FR_LEVEL_BASIC, .rewrite = fr_merge_transposes},
    {FR_LEVEL_BASIC, .run = fr_merge_duplicates},
    {FR_LEVEL_BASIC, .rewrite = fr_split_batch_norm},
    {FR_LEVEL_BASIC, .rewrite = fr_fold_into_conv},
    {FR_LEVEL_EXTENDED, .rewrite = fr_fuse_gated_activation},
    {FR_LEVEL_EXTENDED, .rewrite = fr_fuse_normalization},
};

fr_status fr_pass_apply(const fr_pass *pass, fr_graph *graph, fr_error *err) {
    if (pass->run)
        return pass->run(graph, err);
    FR_EACH_NODE (node, graph)
        FR_TRY(pass->rewrite(node, err));
    return FR_OK;
}

static fr_status apply_everywhere(const fr_pass *p, fr_graph *graph, fr_error *err) {
    FR_TRY(fr_pass_apply(p, graph, err));
    FR_EACH_NODE (node, graph)
        FR_EACH_SUBGRAPH (subgraph, node)
            FR_TRY(apply_everywhere(p, subgraph, err));
    return FR_OK;
}

static fr_status run_passes(fr_model *model, fr_level level, fr_workspace *workspace,
                            fr_error *err) {
    const bool folds = level >= FR_LEVEL_BASIC;
    fr_describe_inputs(model);
    if (folds)
        fr_remove_dead_nodes(model->graph);
    FR_TRY(fr_simplify(model->graph, workspace, folds, err));
    FR_TRY(fr_refine_outputs(model, err));
    for (const fr_pass *p = passes; p < passes + FR_COUNT_OF(passes) && level >= p->level; p++) {
        fr_remove_dead_nodes(model->graph); /* so that use counts are true */
        FR_TRY(apply_everywhere(p, model->graph, err));
    }
    if (folds)
        fr_remove_dead_nodes(model->graph);
    return FR_OK;
}

fr_status fr_optimize(fr_model *model, fr_level level, fr_pool *pool, const fr_logger *logger,
                      fr_error *err) {
    FR_TRY(fr_resolve_operators(model, logger, err));
    fr_workspace workspace;
    fr_workspace_init(&workspace, model->arena.allocator, pool, false);
    const fr_status status = run_passes(model, level, &workspace, err);
    fr_workspace_deinit(&workspace);
    /* ONNX Runtime reports a conflict of shapes that it finds while loading as a plain failure. */
    if (status == FR_RUNTIME_EXCEPTION)
        return err->status = FR_FAIL;
    return status;
}
