#include "session/summary.h"

#include <stdio.h>
#include <string.h>

typedef struct tally {
    size_t step_count, kind_count;
    fr_operator_count kinds[64]; /* a line has no room for more */
} tally;

static void count_step(tally *t, const char *name) {
    size_t i = 0;
    while (i < t->kind_count && strcmp(t->kinds[i].name, name) != 0)
        i++;
    t->step_count++;
    if (i == FR_COUNT_OF(t->kinds))
        return;
    t->kinds[i].name = name;
    t->kinds[i].count++;
    t->kind_count = FR_MAX(t->kind_count, i + 1);
}

static void count_block(tally *t, const fr_block *block) {
    for (size_t i = 0; i < block->steps.count; i++) {
        const fr_step *step = &block->steps.items[i];
        if (!step->runs_at_bind)
            count_step(t, step->op->name);
        for (size_t j = 0; j < step->bodies.count; j++)
            count_block(t, step->bodies.items[j]);
    }
}

void fr_log_program(const fr_logger *logger, const fr_program *program) {
    if (!fr_log_enabled(logger, FR_LOG_INFO))
        return;
    tally t = {0};
    count_block(&t, &program->main);
    char list[960] = "";
    for (size_t i = 0, size = 0; i < t.kind_count && size < sizeof list; i++)
        size += (size_t)snprintf(list + size, sizeof list - size, "%s %s x%zu", i ? "," : "",
                                 t.kinds[i].name, t.kinds[i].count);
    fr_log(logger, FR_LOG_INFO, "program: %zu steps:%s", t.step_count, list);
}
