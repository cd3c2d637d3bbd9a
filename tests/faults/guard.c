/* Runs a case with guard pages before every feed, weight, value and scratch block, and again with
 * guards behind. Fresh memory differs too, so the results agree only if none of it was read. */
#include <stdlib.h>
#include <string.h>

#include "guarded_memory.h"
#include "torture.h"

static bool is_plain(const fr_value *value) {
    return fr_value_kind(value) == FR_TENSOR && fr_value_dtype(value) != FR_STRING &&
           fr_value_count(value);
}

static size_t bytes_of(const fr_value *tensor) {
    return fr_value_count(tensor) * fr_dtype_size(fr_value_dtype(tensor));
}

static const fr_value *guarded_tensor(const fr_value *tensor) {
    fr_value *copy;
    require(fr_tensor_wrap(fr_value_dtype(tensor), fr_value_dims(tensor), fr_value_rank(tensor),
                           guarded_copy(fr_value_data(tensor), bytes_of(tensor)), &copy,
                           NULL) == FR_OK,
            "cannot wrap a feed");
    return copy;
}

static outcome run_beside_guards(const test_case *c, guard_side side) {
    set_activity("with guards %s", side == GUARD_BEFORE ? "before" : "behind");
    guarded_choose_side(side);
    test_case guarded = *c;
    /* A block for each value, in place of a share of the arena or a recycled buffer. */
    strncat(guarded.settings, "enable_mem_pattern=false\nenable_cpu_mem_arena=false\n",
            sizeof guarded.settings - strlen(guarded.settings) - 1);
    guarded.feeds = calloc(c->feed_count + 1, sizeof *guarded.feeds);
    require(guarded.feeds, "out of memory");
    for (size_t i = 0; i < c->feed_count; i++) {
        const fr_value *value = c->feeds[i].value;
        guarded.feeds[i] =
            (fr_feed){c->feeds[i].name, is_plain(value) ? guarded_tensor(value) : value};
    }
    const outcome found = case_load_and_run(&guarded);
    for (size_t i = 0; i < c->feed_count; i++) {
        const fr_value *value = guarded.feeds[i].value;
        if (!is_plain(value))
            continue;
        guarded_release_copy(fr_value_data(value), bytes_of(value));
        fr_value_destroy((fr_value *)value);
    }
    free(guarded.feeds);
    return found;
}

bool guard(const test_case *c) {
    reference expected = {.first = run_beside_guards(c, GUARD_BEFORE)};
    require_first(&expected, run_beside_guards(c, GUARD_BEHIND));
    outcome_deinit(&expected.first);
    return expected.first.error.status == FR_OK;
}
