#include "optimizer/passes.h"
#include "providers/cpu/passes.h"

typedef struct cpu_pass {
    fr_level level;
    fr_status (*run)(fr_graph *graph, fr_error *err);
} cpu_pass;

static const cpu_pass passes[] = {
    {FR_LEVEL_EXTENDED, fr_cpu_fuse_attention},
};

static bool cpu_takes(const fr_provider *self, const fr_node *node) {
    (void)self, (void)node;
    return true;
}

static fr_status cpu_compile(const fr_provider *self, fr_graph *graph, fr_level level,
                             fr_error *err) {
    (void)self;
    for (const cpu_pass *pass = passes; pass < passes + FR_COUNT_OF(passes); pass++) {
        if (level < pass->level)
            continue;
        FR_TRY(pass->run(graph, err));
        fr_remove_dead_nodes(graph);
    }
    return FR_OK;
}

const fr_provider fr_cpu_provider = {.name = "cpu", .takes = cpu_takes, .compile = cpu_compile};
