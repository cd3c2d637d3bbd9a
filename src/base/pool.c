/* A pool with threads of its own. */
#include "base/pool.h"

#include <string.h>

#include "base/clock.h"
#include "base/cpu.h"
#include "base/float_mode.h"
#include "base/job.h"
#include "base/thread.h"

/* Bridges the gap between two steps, and between the runs of a loop: up to 0.2 ms in Node.js. To
 * wake a sleeper costs a run 30 us (a virtual EPYC). */
#define SPIN_NS 300000

typedef struct own_pool own_pool;

typedef struct member {
    own_pool *pool;
    fr_thread thread;
} member;

struct own_pool {
    fr_pool handle; /* first, so that its pointer converts back */
    const fr_allocator *allocator;
    size_t started_count; /* members 1 to this one have a thread */
    unsigned started_in;  /* the process generation that started them, or 0 */
    bool spins;
    member *members; /* after the shares */
    fr_monitor sleep;
    atomic_bool taken; /* by the caller whose job the workers serve */

    alignas(FR_ALIGNMENT) atomic_uint epoch; /* counts jobs; idle workers watch it */
    atomic_bool open, stopping;
    atomic_uint sleeping;
    fr_job job;
    fr_float_mode float_mode; /* the caller's, so that results do not depend on who works */

    alignas(FR_ALIGNMENT) atomic_uint inside; /* workers that may be reading `job` */
    fr_share shares[];
};

static void work(own_pool *pool, size_t thread) {
    fr_job_work(pool->job, pool->shares, pool->handle.thread_count, thread);
}

static void await_epoch_after(own_pool *pool, unsigned seen) {
    const int64_t deadline = fr_clock_ns() + SPIN_NS;
    while (pool->spins && fr_clock_ns() < deadline) {
        for (int spin = 0; spin < 64; spin++) {
            if (atomic_load(&pool->epoch) != seen)
                return;
            fr_cpu_relax();
        }
    }

    fr_monitor_enter(&pool->sleep);
    atomic_fetch_add(&pool->sleeping, 1);
    while (atomic_load(&pool->epoch) == seen)
        fr_monitor_wait(&pool->sleep);
    atomic_fetch_sub(&pool->sleeping, 1);
    fr_monitor_leave(&pool->sleep);
}

static void worker_main(void *argument) {
    member *self = argument;
    own_pool *pool = self->pool;
    for (;;) {
        const unsigned epoch = atomic_load(&pool->epoch);
        if (atomic_load(&pool->stopping))
            return;
        atomic_fetch_add(&pool->inside, 1);
        if (atomic_load(&pool->open)) {
            fr_float_mode_set(pool->float_mode);
            work(pool, (size_t)(self - pool->members));
        }
        atomic_fetch_sub(&pool->inside, 1);
        await_epoch_after(pool, epoch);
    }
}

static void announce(own_pool *pool) {
    atomic_fetch_add(&pool->epoch, 1);
    if (atomic_load(&pool->sleeping)) {
        fr_monitor_enter(&pool->sleep);
        fr_monitor_leave(&pool->sleep);
        fr_monitor_wake_all(&pool->sleep);
    }
}

/* A thread that cannot be created costs speed only: the others take its share. */
static void start_workers(own_pool *pool) {
    pool->started_in = fr_process_generation();
    fr_monitor_init(&pool->sleep);
    atomic_store(&pool->sleeping, 0);
    atomic_store(&pool->inside, 0);
    for (pool->started_count = 0; pool->started_count + 1 < pool->handle.thread_count;
         pool->started_count++) {
        member *worker = &pool->members[pool->started_count + 1];
        worker->pool = pool;
        if (!fr_thread_start(&worker->thread, worker_main, worker))
            break;
    }
}

static bool workers_started(const own_pool *pool) {
    return pool->started_in == fr_process_generation();
}

static size_t pool_bytes(size_t thread_count) {
    return fr_size_add(sizeof(own_pool),
                       fr_size_mul(thread_count, sizeof(fr_share) + sizeof(member)));
}

fr_pool *fr_pool_create(const fr_allocator *allocator, size_t thread_count, bool spins) {
    own_pool *pool = fr_allocate(allocator, pool_bytes(thread_count));
    if (!pool)
        return NULL;
    memset(pool, 0, pool_bytes(thread_count));
    pool->allocator = allocator;
    pool->handle = (fr_pool){thread_count, &pool->handle, NULL};
    pool->spins = spins;
    pool->members = (member *)(pool->shares + thread_count);
    return (fr_pool *)pool;
}

void fr_pool_destroy(fr_pool *pool) {
    own_pool *own = (own_pool *)pool;
    if (!own)
        return;
    if (workers_started(own)) {
        atomic_store(&own->stopping, true);
        announce(own);
        for (size_t i = 1; i <= own->started_count; i++)
            fr_thread_join(&own->members[i].thread);
        fr_monitor_deinit(&own->sleep);
    }
    fr_release(own->allocator, own, pool_bytes(own->handle.thread_count));
}

void fr_parallel(fr_pool *pool, size_t count, size_t item_cost, fr_task task, const void *context) {
    if (count == 0)
        return;
    if (pool && pool->deadline) {
        fr_parallel_until(pool, count, item_cost, task, context);
        return;
    }
    own_pool *own = (own_pool *)pool;
    if (!fr_job_is_worth_sharing(pool, count, item_cost) ||
        atomic_exchange_explicit(&own->taken, true, memory_order_acquire)) {
        task(context, 0, count, 0);
        return;
    }
    if (!workers_started(own))
        start_workers(own);

    own->job = (fr_job){task, context,
                        fr_job_deal(own->shares, own->handle.thread_count, count, item_cost)};
    own->float_mode = fr_float_mode_get();
    atomic_store(&own->open, true);
    announce(own);
    work(own, 0);

    /* Every item is claimed. Wait for the workers that came, not for those that did not. */
    atomic_store(&own->open, false);
    for (unsigned spin = 1; atomic_load(&own->inside); spin++) {
        if (spin % 4096 == 0)
            fr_thread_yield();
        fr_cpu_relax();
    }
    atomic_store_explicit(&own->taken, false, memory_order_release);
}
