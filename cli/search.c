/* Exposing a value as an output prevents every rewrite across it, so a faulty fusion is gone once
 * all values are exposed. The search therefore exposes only the values from some point on, and
 * bisects for the earliest point at which a difference still shows:
 *
 *     a -> [ b -> c -> d ] -> e -> y      the brackets are fused
 *                 ^    ^
 *                 |    exposed from here on, d is the first to differ
 *                 exposed from here on, nothing differs */
#include "search.h"

#include <stdlib.h>
#include <string.h>

#include "invent.h"
#include "system.h"

/* What the user asked to see or to have written is left to the first session. */
#define QUIET_SETTINGS                                                                             \
    {"log_severity_level", "3"}, {"enable_profiling", "false"}, {"optimized_model_filepath", ""}

static bool run_once(job *j, const arguments *args, setting_list overrides) {
    return job_start(j, args, overrides) && invent_feeds(j, args) && job_run(j);
}

bool run_reference(job *j, const arguments *args, bool exposes_all) {
    fr_property overrides[] = {
        QUIET_SETTINGS,         {"graph_optimization_level", "disabled"}, {"providers", "cpu"},
        {"precision", "exact"}, {"execution_mode", "sequential"},         {"extra_output", "*"}};
    arguments variant = *args;
    if (exposes_all)
        variant.outputs.count = 0;
    const size_t count = sizeof overrides / sizeof *overrides;
    return run_once(j, &variant, (setting_list){overrides, exposes_all ? count : count - 1});
}

bool is_random(const fr_value *once, const fr_value *again) {
    return compare_values(once, again, (tolerance){0, 0}).differing_count > 0;
}

comparison compare_as_asked(const arguments *args, const fr_value *found,
                            const fr_value *expected) {
    return compare_values(found, expected,
                          (tolerance){args->relative_tolerance, args->absolute_tolerance});
}

typedef struct candidate {
    const fr_port *port;
    const fr_value *expected;
    bool is_output; /* of the subject, and so part of every trial */
} candidate;

typedef struct search {
    const arguments *args;
    candidate *candidates; /* in order of execution */
    size_t count;
    findings *found;
} search;

static int by_execution(const void *a, const void *b) {
    const fr_port *x = ((const candidate *)a)->port, *y = ((const candidate *)b)->port;
    if (x->node_position != y->node_position)
        return x->node_position < y->node_position ? -1 : 1;
    return (x > y) - (x < y);
}

static bool returns(const job *j, const char *name) {
    for (size_t i = 0; i < j->output_count; i++)
        if (strcmp(j->output_names[i], name) == 0)
            return true;
    return false;
}

/* Lists the values that can be compared: those that two runs of the reference agree on. */
static bool list_candidates(search *s, const job *subject) {
    const job *reference = &s->found->reference;
    job again;
    const bool ok = run_reference(&again, s->args, true);
    s->candidates = allocate(reference->output_count, sizeof *s->candidates);
    for (size_t i = 0; ok && i < reference->output_count; i++) {
        const fr_port *port = fr_model_port(reference->info, FR_PORT_OUTPUT, i);
        const fr_port *earliest = s->found->first_random;
        if (!is_random(reference->outputs[i], again.outputs[i]))
            s->candidates[s->count++] =
                (candidate){port, reference->outputs[i], returns(subject, port->name)};
        else if (!earliest || port->node_position < earliest->node_position)
            s->found->first_random = port;
    }
    qsort(s->candidates, s->count, sizeof *s->candidates, by_execution);
    return job_finish(&again) && ok;
}

static bool is_in_trial(const search *s, size_t first, size_t index) {
    return index >= first || s->candidates[index].is_output;
}

static bool run_trial(const search *s, size_t first, job *trial) {
    static const fr_property quiet[] = {QUIET_SETTINGS};
    setting_list overrides = {.count = sizeof quiet / sizeof *quiet};
    overrides.items = allocate(overrides.count + s->count, sizeof(fr_property));
    memcpy(overrides.items, quiet, sizeof quiet);
    arguments variant = *s->args;
    variant.outputs = (word_list){.items = allocate(s->count, sizeof(const char *))};
    for (size_t i = 0; i < s->count; i++) {
        if (!is_in_trial(s, first, i))
            continue;
        const char *name = s->candidates[i].port->name;
        overrides.items[overrides.count++] = (fr_property){"extra_output", name};
        variant.outputs.items[variant.outputs.count++] = name;
    }
    const bool ok = run_once(trial, &variant, overrides);
    free(overrides.items);
    free(variant.outputs.items);
    return ok;
}

/* Exposes the candidates from `first` on, and notes the earliest that differs. */
static bool try_from(const search *s, size_t first, bool *differs) {
    job trial;
    const bool ok = run_trial(s, first, &trial);
    *differs = false;
    for (size_t i = 0, output = 0; ok && !*differs && i < s->count; i++) {
        if (!is_in_trial(s, first, i))
            continue;
        const comparison c =
            compare_as_asked(s->args, trial.outputs[output++], s->candidates[i].expected);
        *differs = c.differing_count > 0;
        if (*differs) {
            s->found->first_differing = s->candidates[i].port;
            s->found->difference = c;
        }
    }
    return job_finish(&trial) && ok;
}

static bool bisect(const search *s) {
    /* Nothing differs with the values from `low` - 1 on exposed, and something from `high` on. The
     * first trial exposes all, which settles any fault that is not in a fusion. */
    size_t low = 0, high = s->count + 1;
    for (size_t first = 0; low < high; first = low + (high - low) / 2) {
        bool differs = false;
        if (!try_from(s, first, &differs))
            return false;
        if (differs)
            high = first;
        else
            low = first + 1;
    }
    if (low > 0 && s->found->first_differing)
        s->found->hiding = s->candidates[low - 1].port;
    return true;
}

bool search_values(const arguments *args, const job *subject, bool differs, findings *found) {
    search s = {.args = args, .found = found};
    const bool ok = run_reference(&found->reference, args, true) && list_candidates(&s, subject) &&
                    (!differs || !s.count || bisect(&s));
    free(s.candidates);
    return ok;
}
