/* Each thread owns an equal share of a job and claims chunks of it; when that is done it claims
 * from the other shares. Successive steps therefore tend to find their data in the cache that wrote
 * it, yet a slow or sleeping thread holds nobody up. */
#include "base/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "base/cpu.h"
#include "base/thread.h"

/* Handing a job over costs about a microsecond (Zen 3); below a few times that, nobody gains. */
#define LEAST_SHARED_COST 16000
#define LEAST_CHUNK_COST 4000
#define CHUNKS_PER_SHARE 8

/* Bridges the gap between two steps of a run; waking a sleeper takes about as long. */
#define SPIN_NS 80000

typedef struct member {
    alignas(FR_ALIGNMENT) atomic_size_t next; /* the first unclaimed item of this thread's share */
    size_t end;
    fr_pool *pool;
    pthread_t thread;
} member;

typedef struct job {
    fr_task task;
    const void *context;
    size_t chunk;
} job;

struct fr_pool {
    const fr_allocator *allocator;
    size_t thread_count;
    size_t started_count; /* members 1 to this one have a thread */
    unsigned started_in;  /* the process generation that started them, or 0 */
    bool spins;
    fr_monitor sleep;
    atomic_bool taken; /* by the caller whose job the workers serve */

    alignas(FR_ALIGNMENT) atomic_uint epoch; /* counts jobs; idle workers watch it */
    atomic_bool open, stopping;
    atomic_uint sleeping;
    job job;

    alignas(FR_ALIGNMENT) atomic_uint inside; /* workers that may be reading `job` */
    member members[];
};

/* Rises in a forked child, which inherits pools but none of their threads. */
static atomic_uint process_generation = 1;

static void note_fork(void) {
    atomic_fetch_add(&process_generation, 1);
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, note_fork);
}

static void work(fr_pool *pool, size_t thread) {
    const job current = pool->job;
    for (size_t i = 0; i < pool->thread_count; i++) {
        member *owner = &pool->members[(thread + i) % pool->thread_count];
        for (;;) {
            const size_t begin =
                atomic_fetch_add_explicit(&owner->next, current.chunk, memory_order_relaxed);
            if (begin >= owner->end)
                break;
            current.task(current.context, begin, FR_MIN(begin + current.chunk, owner->end), thread);
        }
    }
}

static void await_epoch_after(fr_pool *pool, unsigned seen) {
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

static void *worker_main(void *argument) {
    member *self = argument;
    fr_pool *pool = self->pool;
    for (;;) {
        const unsigned epoch = atomic_load(&pool->epoch);
        if (atomic_load(&pool->stopping))
            return NULL;
        atomic_fetch_add(&pool->inside, 1);
        if (atomic_load(&pool->open))
            work(pool, (size_t)(self - pool->members));
        atomic_fetch_sub(&pool->inside, 1);
        await_epoch_after(pool, epoch);
    }
}

static void announce(fr_pool *pool) {
    atomic_fetch_add(&pool->epoch, 1);
    if (atomic_load(&pool->sleeping)) {
        fr_monitor_enter(&pool->sleep);
        fr_monitor_leave(&pool->sleep);
        fr_monitor_wake_all(&pool->sleep);
    }
}

/* A thread that cannot be created costs speed only: the others take its share. */
static void start_workers(fr_pool *pool) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pool->started_in = atomic_load(&process_generation);
    fr_monitor_init(&pool->sleep);
    atomic_store(&pool->sleeping, 0);
    atomic_store(&pool->inside, 0);

    /* Signals are for the application's own threads. */
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    for (pool->started_count = 0; pool->started_count + 1 < pool->thread_count;
         pool->started_count++) {
        member *worker = &pool->members[pool->started_count + 1];
        worker->pool = pool;
        if (pthread_create(&worker->thread, NULL, worker_main, worker) != 0)
            break;
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static bool workers_started(const fr_pool *pool) {
    return pool->started_in == atomic_load_explicit(&process_generation, memory_order_relaxed);
}

static size_t pool_bytes(size_t thread_count) {
    return fr_size_add(sizeof(fr_pool), fr_size_mul(thread_count, sizeof(member)));
}

fr_pool *fr_pool_create(const fr_allocator *allocator, size_t thread_count, bool spins) {
    fr_pool *pool = fr_allocate(allocator, pool_bytes(thread_count));
    if (!pool)
        return NULL;
    memset(pool, 0, pool_bytes(thread_count));
    pool->allocator = allocator;
    pool->thread_count = thread_count;
    pool->spins = spins;
    return pool;
}

void fr_pool_destroy(fr_pool *pool) {
    if (!pool)
        return;
    if (workers_started(pool)) {
        atomic_store(&pool->stopping, true);
        announce(pool);
        for (size_t i = 1; i <= pool->started_count; i++)
            pthread_join(pool->members[i].thread, NULL);
        fr_monitor_deinit(&pool->sleep);
    }
    fr_release(pool->allocator, pool, pool_bytes(pool->thread_count));
}

size_t fr_pool_thread_count(const fr_pool *pool) {
    return pool ? pool->thread_count : 1;
}

static void share_out(fr_pool *pool, size_t count) {
    const size_t share = count / pool->thread_count, extra = count % pool->thread_count;
    size_t begin = 0;
    for (size_t i = 0; i < pool->thread_count; i++) {
        atomic_store_explicit(&pool->members[i].next, begin, memory_order_relaxed);
        begin += share + (i < extra);
        pool->members[i].end = begin;
    }
}

void fr_parallel(fr_pool *pool, size_t count, size_t item_cost, fr_task task, const void *context) {
    if (count == 0)
        return;
    if (count == 1 || fr_pool_thread_count(pool) == 1 ||
        fr_size_mul(count, item_cost) < LEAST_SHARED_COST ||
        atomic_exchange_explicit(&pool->taken, true, memory_order_acquire)) {
        task(context, 0, count, 0);
        return;
    }
    if (!workers_started(pool))
        start_workers(pool);

    const size_t even_chunk = count / (pool->thread_count * CHUNKS_PER_SHARE);
    pool->job = (job){task, context, FR_MAX(even_chunk, fr_ceil_div(LEAST_CHUNK_COST, item_cost))};
    share_out(pool, count);
    atomic_store(&pool->open, true);
    announce(pool);
    work(pool, 0);

    /* Every item is claimed. Wait for the workers that came, not for those that did not. */
    atomic_store(&pool->open, false);
    for (unsigned spin = 1; atomic_load(&pool->inside); spin++) {
        if (spin % 4096 == 0)
            sched_yield();
        fr_cpu_relax();
    }
    atomic_store_explicit(&pool->taken, false, memory_order_release);
}
