/* Blocks of device memory, and who pays for them.
 *
 * A block is the contents of a reference-counted buffer on the host, so tensors hold it as they
 * hold any other. When its last reference goes, a queue's block returns to the queue, a weight is
 * freed, and a block that the user held waits in the device's spare list, since freeing device
 * memory stalls the device. */
#ifndef FR_PROVIDERS_GPU_MEMORY_H
#define FR_PROVIDERS_GPU_MEMORY_H

#include "providers/gpu/backend.h"

/* A session's share of a device. */
typedef struct fr_gpu_budget {
    size_t limit_bytes;
    atomic_size_t used_bytes;
} fr_gpu_budget;

typedef struct fr_gpu_block fr_gpu_block;

/* The blocks of one queue that nothing holds. Recorded commands may still use them. */
typedef struct fr_gpu_pool {
    fr_gpu *gpu;
    fr_gpu_budget *budget;
    fr_gpu_block *idle;
    uint64_t run_count;
} fr_gpu_pool;

/* For a weight; or with a NULL budget, for the user. */
fr_status fr_gpu_allocate(fr_gpu *gpu, fr_gpu_budget *budget, fr_value *tensor, fr_error *err);

/* The same requests get the same blocks in every run, so that commands repeat. */
fr_status fr_gpu_pool_allocate(fr_gpu_pool *pool, fr_value *tensor, fr_error *err);

/* Hands a block of a pool over to the user. */
void fr_gpu_detach(fr_buffer *buffer);

/* Frees the idle blocks that have served none of the last `run_count` runs. No command may be
 * recorded or under way. */
void fr_gpu_pool_trim(fr_gpu_pool *pool, uint64_t run_count);

#endif
