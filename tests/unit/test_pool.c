/* The thread pool runs every item once, also for nested and concurrent jobs. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/pool.h"
#include "testing.h"

enum { THREADS = 4, ITEMS = 257, COSTLY = 1000000 };

typedef struct tally {
    fr_pool *pool;
    atomic_int visits[ITEMS], strays;
} tally;

static void visit(const void *context, size_t begin, size_t end, size_t thread) {
    tally *t = (tally *)context;
    t->strays += thread >= THREADS;
    for (size_t i = begin; i < end; i++)
        t->visits[i]++;
}

static void visit_nested(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    for (size_t i = begin; i < end; i++)
        fr_parallel(((const tally *)context)->pool, ITEMS, COSTLY, visit, context);
}

static void *run_jobs(void *context) {
    for (size_t cost = 1; cost <= 300; cost++)
        fr_parallel(((tally *)context)->pool, ITEMS, cost * cost, visit, context);
    fr_parallel(((tally *)context)->pool, 10, COSTLY, visit_nested, context);
    return NULL;
}

static void items_run_once(void **state) {
    (void)state;
    tally t = {.pool = fr_pool_create(&fr_system_allocator, THREADS, true)};
    pthread_t callers[3];
    for (size_t i = 0; i < FR_COUNT_OF(callers); i++)
        assert_int_equal(pthread_create(&callers[i], NULL, run_jobs, &t), 0);
    for (size_t i = 0; i < FR_COUNT_OF(callers); i++)
        pthread_join(callers[i], NULL);
    fr_pool_destroy(t.pool);
    for (size_t i = 0; i < ITEMS; i++)
        assert_int_equal(t.visits[i], FR_COUNT_OF(callers) * 310);
    assert_int_equal(t.strays, 0);
}

/* No item ends before all have started, so this returns only if every thread joins in. */
static void meet(const void *context, size_t begin, size_t end, size_t thread) {
    tally *t = (tally *)context;
    t->visits[thread] += (int)(end - begin);
    for (t->strays++; t->strays < THREADS;)
        sched_yield();
}

static void every_thread_works(void **state) {
    (void)state;
    tally t = {.pool = fr_pool_create(&fr_system_allocator, THREADS, true)};
    fr_parallel(t.pool, THREADS, COSTLY, meet, &t);
    fr_pool_destroy(t.pool);
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(t.visits[i], 1);
}

#ifndef _WIN32
/* A crash handler, such as Python's faulthandler, must also hear of a fault in a worker. */
static void meet_and_check_signals(const void *context, size_t begin, size_t end, size_t thread) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    const bool is_right = sigismember(&blocked, SIGINT) == (thread > 0) &&
                          !sigismember(&blocked, SIGSEGV) && !sigismember(&blocked, SIGBUS);
    meet(context, begin, is_right ? end : begin, thread);
}

static void workers_block_signals_but_not_faults(void **state) {
    (void)state;
    tally t = {.pool = fr_pool_create(&fr_system_allocator, THREADS, true)};
    fr_parallel(t.pool, THREADS, COSTLY, meet_and_check_signals, &t);
    fr_pool_destroy(t.pool);
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(t.visits[i], 1);
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
#ifndef _WIN32
        cmocka_unit_test(workers_block_signals_but_not_faults),
#endif
        cmocka_unit_test(items_run_once), cmocka_unit_test(every_thread_works)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
