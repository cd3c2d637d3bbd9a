/* What the trials of `torture` share. A case is three files, which cases.py writes:
 *
 *   NAME.onnx     the model
 *   NAME.feeds    a model without inputs, whose outputs are the feeds
 *   NAME.options  a line of OPTION=VALUE for each setting
 *
 * A case need not succeed: a refusal has to repeat and to leak nothing, like any other outcome. */
#ifndef FR_TESTS_FAULTS_TORTURE_H
#define FR_TESTS_FAULTS_TORTURE_H

#include <limits.h>

#include "base/status.h"

/* Names the case and what was being done to it, and aborts. */
_Noreturn FR_PRINTF(1) void give_up(const char *format, ...);
FR_PRINTF(1) void set_activity(const char *format, ...);
#define require(condition, ...) ((condition) ? (void)0 : give_up(__VA_ARGS__))

typedef struct test_case {
    char model_path[PATH_MAX];
    char settings[4096];
    fr_session *feeder; /* owns the names of the feeds */
    fr_feed *feeds;
    size_t feed_count;
} test_case;

/* `extra_settings` come after the case's own, in the same form. */
void case_init(test_case *c, const char *name, const char *extra_settings);
void case_deinit(test_case *c);

/* `saved_path` may be NULL. */
fr_status case_load(const test_case *c, const char *saved_path, fr_session **session,
                    fr_error *err);

typedef struct outcome {
    fr_error error; /* with FR_OK after a success */
    fr_value **outputs;
    size_t output_count;
} outcome;

outcome case_run(const test_case *c, fr_session *session);
outcome case_load_and_run(const test_case *c);
void outcome_deinit(outcome *o);

/* Bit for bit. */
bool values_match(const fr_value *a, const fr_value *b);

/* What a session's first run gives. Later ones give the same, unless the case sets a seed. */
typedef struct reference {
    outcome first;
    bool loads, repeats;
} reference;

reference case_reference(const test_case *c);

/* These two take the outcome over. */
void require_first(const reference *expected, outcome found);
void require_later(const reference *expected, outcome found);

/* The trials. Each says whether the case gives a result, and not a refusal. */
bool sweep_every_request(const test_case *c);
bool sweep_new_sites(const test_case *c);
bool guard(const test_case *c);
bool share(const test_case *c);

/* Prints how many calls had an allocation refused, and how many a thread. */
void sweep_report(void);

#endif
