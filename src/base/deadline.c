/* Deadlines, and the jobs of a pool that has one. */
#include "base/deadline.h"

#include "base/clock.h"
#include "base/job.h"

/* The cycles between two looks at the clock: about a millisecond. */
#define SLICE_COST ((size_t)1 << 22)

void fr_deadline_start(fr_deadline *deadline, const char *option, int allowed_ms) {
    deadline->option = option;
    deadline->cost_left = NULL;
    deadline->allowed_ms = allowed_ms;
    deadline->end_ns = fr_clock_ns() + (int64_t)allowed_ms * 1000000;
    atomic_store(&deadline->has_passed, false);
}

/* The coarse clock only lags, so a deadline never passes early. */
bool fr_deadline_has_passed(fr_deadline *deadline) {
    if (fr_coarse_clock_ns() >= deadline->end_ns)
        atomic_store(&deadline->has_passed, true);
    return atomic_load(&deadline->has_passed);
}

fr_status fr_deadline_fail(const fr_deadline *deadline, fr_error *err) {
    return fr_fail(err, FR_FAIL, "out of time: %s is %d", deadline->option, deadline->allowed_ms);
}

typedef struct timed_job {
    fr_job job; /* whose chunk is a slice */
    fr_deadline *deadline;
} timed_job;

static void work_in_slices(const void *context, size_t begin, size_t end, size_t thread) {
    const timed_job *timed = context;
    while (begin < end && !fr_deadline_has_passed(timed->deadline)) {
        const size_t slice_end = begin + FR_MIN(timed->job.chunk, end - begin);
        timed->job.task(timed->job.context, begin, slice_end, thread);
        begin = slice_end;
    }
}

void fr_parallel_until(fr_pool *pool, size_t count, size_t item_cost, fr_task task,
                       const void *context) {
    uint64_t *cost_left = pool->deadline->cost_left, cost;
    if (cost_left && (__builtin_mul_overflow(count, item_cost, &cost) || cost > *cost_left))
        atomic_store(&pool->deadline->has_passed, true);
    else if (cost_left)
        *cost_left -= cost;
    const timed_job timed = {{task, context, fr_ceil_div(SLICE_COST, FR_MAX(item_cost, 1))},
                             pool->deadline};
    fr_parallel(pool->untimed, count, item_cost, work_in_slices, &timed);
}
