/* The thread pool. The caller works too and can finish a job alone, which it does whenever the
 * workers are busy: so jobs may be concurrent and nested. A NULL pool is a pool of one thread. */
#ifndef FR_BASE_POOL_H
#define FR_BASE_POOL_H

#include "base/allocator.h"
#include "base/deadline.h"

/* Either a pool itself, or a view of one that has a deadline. */
typedef struct fr_pool {
    size_t thread_count;
    struct fr_pool *untimed; /* the pool itself */
    fr_deadline *deadline;
} fr_pool;

/* `thread_count` includes the caller. Workers start at the first job that can use them.
 * Without `spins` they sleep as soon as they are idle. Returns NULL when out of memory. */
fr_pool *fr_pool_create(const fr_allocator *allocator, size_t thread_count, bool spins);
void fr_pool_destroy(fr_pool *pool);

static inline size_t fr_pool_thread_count(const fr_pool *pool) {
    return pool ? pool->thread_count : 1;
}

/* Returns `view`, or the pool if there is no deadline. Once that has passed, jobs leave their
 * remaining items undone. So whoever takes a job's results for indices or pointers calls
 * fr_pool_check first. */
static inline fr_pool *fr_pool_until(fr_pool *pool, fr_deadline *deadline, fr_pool *view) {
    *view = (fr_pool){fr_pool_thread_count(pool), pool, deadline};
    return deadline ? view : pool;
}

static inline fr_status fr_pool_check(const fr_pool *pool, fr_error *err) {
    return fr_deadline_check(pool ? pool->deadline : NULL, err);
}

/* For a task whose items have no bound on their time, and which may then leave one unfinished. */
static inline bool fr_pool_is_late(const fr_pool *pool) {
    return pool && pool->deadline && fr_deadline_has_passed(pool->deadline);
}

/* For jobs that must be finished. */
static inline fr_pool *fr_pool_untimed(fr_pool *pool) {
    return pool ? pool->untimed : NULL;
}

/* Handles items [begin, end). `thread` is below the pool's thread count and unique among the
 * threads of a job, so it can index scratch memory. A task must not allocate, and what it computes
 * for an item must not depend on where the range was cut. */
typedef void (*fr_task)(const void *context, size_t begin, size_t end, size_t thread);

/* Runs a task over [0, count). `item_cost` is roughly the cycles that one item takes: a cheap job
 * runs on the caller's thread. It also bounds constant folding, so it must grow with whatever the
 * time does, attributes and data included. */
void fr_parallel(fr_pool *pool, size_t count, size_t item_cost, fr_task task, const void *context);

#endif
