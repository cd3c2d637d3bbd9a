/* How the threads of a pool divide a job. Each owns an equal share and claims chunks of it; when
 * that is done it claims from the other shares. Successive steps therefore tend to find their data
 * in the cache that wrote it, yet a slow or sleeping thread holds nobody up. */
#ifndef FR_BASE_JOB_H
#define FR_BASE_JOB_H

#include <stdalign.h>
#include <stdatomic.h>

#include "base/pool.h"

/* Handing a job over costs about a microsecond (Zen 3); below a few times that, nobody gains. */
#define FR_LEAST_SHARED_COST 16000
#define FR_LEAST_CHUNK_COST 4000
#define FR_CHUNKS_PER_SHARE 8

typedef struct fr_share {
    alignas(FR_ALIGNMENT) atomic_size_t next; /* the first unclaimed item */
    size_t end;
} fr_share;

typedef struct fr_job {
    fr_task task;
    const void *context;
    size_t chunk;
} fr_job;

static inline bool fr_job_is_worth_sharing(const fr_pool *pool, size_t count, size_t item_cost) {
    return count > 1 && fr_pool_thread_count(pool) > 1 &&
           fr_size_mul(count, item_cost) >= FR_LEAST_SHARED_COST;
}

/* fr_parallel, for a view of a pool. */
void fr_parallel_until(fr_pool *pool, size_t count, size_t item_cost, fr_task task,
                       const void *context);

/* Deals the items out to the shares, and returns the size of a chunk. */
static inline size_t fr_job_deal(fr_share *shares, size_t thread_count, size_t count,
                                 size_t item_cost) {
    const size_t share = count / thread_count, extra = count % thread_count;
    size_t begin = 0;
    for (size_t i = 0; i < thread_count; i++) {
        atomic_store_explicit(&shares[i].next, begin, memory_order_relaxed);
        begin += share + (i < extra);
        shares[i].end = begin;
    }
    return FR_MAX(share / FR_CHUNKS_PER_SHARE, fr_ceil_div(FR_LEAST_CHUNK_COST, item_cost));
}

/* Returns when every item is claimed, which may be before all are done. */
static inline void fr_job_work(fr_job job, fr_share *shares, size_t thread_count, size_t thread) {
    for (size_t i = 0; i < thread_count; i++) {
        fr_share *share = &shares[(thread + i) % thread_count];
        for (;;) {
            const size_t begin =
                atomic_fetch_add_explicit(&share->next, job.chunk, memory_order_relaxed);
            if (begin >= share->end)
                break;
            job.task(job.context, begin, FR_MIN(begin + job.chunk, share->end), thread);
        }
    }
}

#endif
