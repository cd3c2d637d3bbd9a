/* The order of the passes, and the level at which each starts. */
#include "optimizer/passes.h"

static fr_status run_passes(fr_model *model, fr_level level, fr_workspace *workspace,
                            fr_error *err) {
    const bool folds = level >= FR_LEVEL_BASIC;
    fr_describe_inputs(model);
    if (folds)
        fr_remove_dead_nodes(model->graph);
    FR_TRY(fr_simplify(model->graph, workspace, folds, err));
    if (folds)
        fr_remove_dead_nodes(model->graph);
    return fr_refine_outputs(model, err);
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
