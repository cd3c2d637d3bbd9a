/* A moment by which some work must have ended, or an amount of work. A NULL deadline never passes.
 */
#ifndef FR_BASE_DEADLINE_H
#define FR_BASE_DEADLINE_H

#include <stdatomic.h>

#include "base/status.h"

typedef struct fr_deadline {
    const char *option; /* that sets it, for the message */
    int allowed_ms;
    int64_t end_ns;
    /* If set, for one thread: the cycles that a pool's jobs may still take, by their estimates. */
    uint64_t *cost_left;
    atomic_bool has_passed; /* so that all threads agree, even if their clocks do not */
} fr_deadline;

void fr_deadline_start(fr_deadline *deadline, const char *option, int allowed_ms);

/* Once true, it stays so. Any thread may ask. */
bool fr_deadline_has_passed(fr_deadline *deadline);

fr_status fr_deadline_fail(const fr_deadline *deadline, fr_error *err);

static inline fr_status fr_deadline_check(fr_deadline *deadline, fr_error *err) {
    return deadline && fr_deadline_has_passed(deadline) ? fr_deadline_fail(deadline, err) : FR_OK;
}

#endif
