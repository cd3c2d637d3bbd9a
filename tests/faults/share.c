/* Has several threads run one new session at once, for the thread sanitizer to watch. */
#include <pthread.h>

#include "torture.h"

enum { CALLERS = 3, RUNS_EACH = 2 };

typedef struct common {
    const test_case *c;
    const reference *expected;
    fr_session *session;
} common;

static void *run_repeatedly(void *argument) {
    const common *shared = argument;
    for (int run = 0; run < RUNS_EACH; run++)
        require_later(shared->expected, case_run(shared->c, shared->session));
    return NULL;
}

bool share(const test_case *c) {
    set_activity("on %d threads", CALLERS);
    reference expected = case_reference(c);
    common shared = {c, &expected, NULL};
    if (case_load(c, NULL, &shared.session, NULL) == FR_OK) {
        pthread_t callers[CALLERS];
        for (size_t i = 0; i < CALLERS; i++)
            require(pthread_create(&callers[i], NULL, run_repeatedly, &shared) == 0, "no thread");
        for (size_t i = 0; i < CALLERS; i++)
            pthread_join(callers[i], NULL);
    }
    fr_session_destroy(shared.session);
    outcome_deinit(&expected.first);
    return expected.first.error.status == FR_OK;
}
