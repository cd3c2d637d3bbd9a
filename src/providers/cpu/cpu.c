#include "optimizer/passes.h"
#include "providers/cpu/passes.h"

/* The second, third and fourth layout passes tidy the transposes that the first one adds. */
static const fr_pass passes[] = {
    {FR_LEVEL_EXTENDED, .run = fr_cpu_fuse_attention},
    {FR_LEVEL_EXTENDED, .rewrite = fr_cpu_make_linear},
    {FR_LEVEL_LAYOUT, .rewrite = fr_cpu_move_channels_last},
    {FR_LEVEL_LAYOUT, .rewrite = fr_fold_rearrangement},
    {FR_LEVEL_LAYOUT, .rewrite = fr_merge_transposes},
    {FR_LEVEL_LAYOUT, .run = fr_merge_duplicates},
    {FR_LEVEL_EXTENDED, .rewrite = fr_cpu_fuse_epilogue},
};

static bool cpu_takes(const fr_provider *self, const fr_node *node) {
    (void)self, (void)node;
    return true;
}

static fr_status cpu_compile(const fr_provider *self, fr_graph *graph, fr_level level,
                             fr_error *err) {
    (void)self;
    for (const fr_pass *pass = passes; pass < passes + FR_COUNT_OF(passes); pass++) {
        if (level < pass->level)
            continue;
        FR_TRY(fr_pass_apply(pass, graph, err));
        fr_remove_dead_nodes(graph);
    }
    return FR_OK;
}

const fr_provider fr_cpu_provider = {.name = "cpu", .takes = cpu_takes, .compile = cpu_compile};
