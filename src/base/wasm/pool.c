/* Only the host can start a thread, and that takes milliseconds, so all pools share one crew of
 * helpers. A job hires as many free ones as its pool allows, and does without those that have not
 * arrived. Each helper has a mailbox:
 *
 *     IDLE --job--> INVITED --helper--> WORKING --helper--> IDLE
 *                      \--job, if it is done first--> IDLE */
#include "base/pool.h"

#include <string.h>

#include "base/clock.h"
#include "base/job.h"
#include "base/wasm/host.h"

#define HELPER_STACK_BYTES ((size_t)1 << 20)

/* Bridges the gap between two steps of a run, and between two runs. */
#define SPIN_NS 200000

enum { IDLE, INVITED, WORKING, TRAPPED };

typedef struct own_pool own_pool;

typedef struct helper {
    char stack[HELPER_STACK_BYTES]; /* first, so that the helper's address is the stack's limit */
    alignas(FR_ALIGNMENT) atomic_int state;
    atomic_bool is_hired, is_asleep;
    own_pool *pool;
    size_t thread;
    struct helper *next, *next_hired;
} helper;

struct own_pool {
    fr_pool handle; /* first, so that its pointer converts back */
    const fr_allocator *allocator;
    bool spins;
    atomic_bool taken;
    fr_job job;
    fr_share shares[];
};

static _Atomic(helper *) crew;

/* ---- For the host ---- */

/* Returns the top of a new helper's stack, or NULL when out of memory. Not during a run. */
FR_EXPORT(add_helper) void *fr_add_helper(void);
void *fr_add_helper(void) {
    helper *added = fr_allocate(&fr_system_allocator, sizeof *added);
    if (!added)
        return NULL;
    memset(&added->state, 0, sizeof *added - HELPER_STACK_BYTES);
    added->is_hired = true; /* until its thread arrives */
    added->next = crew;
    crew = added;
    return &added->state;
}

static helper *helper_of(void *stack_top) {
    return (helper *)((char *)stack_top - HELPER_STACK_BYTES);
}

static bool accept_invitation(helper *self) {
    return atomic_load(&self->state) == INVITED &&
           atomic_compare_exchange_strong(&self->state, &(int){INVITED}, WORKING);
}

static bool spin_for_invitation(helper *self) {
    const int64_t deadline = fr_clock_ns() + SPIN_NS;
    do {
        for (int spin = 0; spin < 1024; spin++)
            if (accept_invitation(self))
                return true;
    } while (fr_clock_ns() < deadline);
    return false;
}

/* The life of a helper's thread. */
FR_EXPORT(serve) _Noreturn void fr_serve(void *stack_top);
void fr_serve(void *stack_top) {
    helper *self = helper_of(stack_top);
    atomic_store(&self->is_hired, false);
    for (bool spins = false;;) {
        if (!(spins ? spin_for_invitation(self) : accept_invitation(self))) {
            atomic_store(&self->is_asleep, true);
            fr_sleep_while(&self->state, IDLE);
            atomic_store(&self->is_asleep, false);
            continue;
        }
        own_pool *pool = self->pool;
        spins = pool->spins;
        fr_job_work(pool->job, pool->shares, pool->handle.thread_count, self->thread);
        atomic_store(&self->state, IDLE);
    }
}

/* Called after fr_serve has trapped, so that the job does not wait for ever. */
FR_EXPORT(report_trap) void fr_report_trap(void *stack_top);
void fr_report_trap(void *stack_top) {
    atomic_store(&helper_of(stack_top)->state, TRAPPED);
}

/* ---- Pools ---- */

static size_t pool_bytes(size_t thread_count) {
    return fr_size_add(sizeof(own_pool), fr_size_mul(thread_count, sizeof(fr_share)));
}

fr_pool *fr_pool_create(const fr_allocator *allocator, size_t thread_count, bool spins) {
    own_pool *pool = fr_allocate(allocator, pool_bytes(thread_count));
    if (pool)
        *pool = (own_pool){{thread_count, &pool->handle, NULL}, allocator, .spins = spins};
    return (fr_pool *)pool;
}

void fr_pool_destroy(fr_pool *pool) {
    own_pool *own = (own_pool *)pool;
    if (own)
        fr_release(own->allocator, own, pool_bytes(own->handle.thread_count));
}

static helper *hire(own_pool *pool) {
    helper *hired = NULL;
    size_t thread = 1;
    for (helper *h = crew; h && thread < pool->handle.thread_count; h = h->next) {
        if (atomic_exchange(&h->is_hired, true))
            continue;
        h->pool = pool;
        h->thread = thread++;
        h->next_hired = hired;
        hired = h;
        atomic_store(&h->state, INVITED);
        if (atomic_load(&h->is_asleep))
            fr_wake_all(&h->state);
    }
    return hired;
}

/* Every item is claimed. Waits for the helpers that came, not for those that did not. */
static void dismiss(helper *hired) {
    while (hired) {
        helper *h = hired;
        hired = h->next_hired;
        atomic_compare_exchange_strong(&h->state, &(int){INVITED}, IDLE);
        for (int state; (state = atomic_load(&h->state)) != IDLE;)
            if (state == TRAPPED)
                __builtin_trap();
        atomic_store(&h->is_hired, false);
    }
}

void fr_parallel(fr_pool *pool, size_t count, size_t item_cost, fr_task task, const void *context) {
    if (count == 0)
        return;
    if (pool && pool->deadline) {
        fr_parallel_until(pool, count, item_cost, task, context);
        return;
    }
    own_pool *own = (own_pool *)pool;
    if (!fr_job_is_worth_sharing(pool, count, item_cost) || atomic_exchange(&own->taken, true)) {
        task(context, 0, count, 0);
        return;
    }
    own->job = (fr_job){task, context,
                        fr_job_deal(own->shares, own->handle.thread_count, count, item_cost)};
    helper *hired = hire(own);
    fr_job_work(own->job, own->shares, own->handle.thread_count, 0);
    dismiss(hired);
    atomic_store(&own->taken, false);
}
