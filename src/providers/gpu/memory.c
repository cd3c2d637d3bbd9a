#include "providers/gpu/memory.h"

/* What the spare list may keep from other programs. */
#define MOST_SPARE_BLOCKS 256
#define MOST_SPARE_BYTES ((size_t)256 << 20)

struct fr_gpu_block {
    fr_gpu *gpu;
    fr_gpu_budget *budget; /* NULL if the user has it */
    fr_gpu_pool *pool;
    fr_buffer *buffer;
    void *address;
    size_t capacity_bytes;
    bool is_for_floats;
    uint64_t last_run;
    fr_gpu_block *next;
};

typedef struct request {
    size_t size_bytes;
    bool is_for_floats;
} request;

static fr_gpu_block *block_of(fr_buffer *buffer) {
    return (fr_gpu_block *)buffer->bytes;
}

static void refund(fr_gpu_block *block) {
    if (block->budget)
        atomic_fetch_sub(&block->budget->used_bytes, block->capacity_bytes);
    block->budget = NULL;
}

static void destroy(fr_gpu_block *block) {
    fr_buffer *buffer = block->buffer;
    refund(block);
    block->gpu->backend->release(block->gpu, block->address);
    buffer->dispose = NULL;
    atomic_store(&buffer->references, 1);
    fr_buffer_release(buffer);
}

/* Keeps the newest spare blocks that fit in `most_bytes`. */
static void trim_spares(fr_gpu *gpu, size_t most_bytes) {
    fr_monitor_enter(&gpu->monitor);
    fr_gpu_block **end = &gpu->spare;
    for (int count = 0; *end && count < MOST_SPARE_BLOCKS && (*end)->capacity_bytes <= most_bytes;
         count++, end = &(*end)->next)
        most_bytes -= (*end)->capacity_bytes;
    fr_gpu_block *excess = *end;
    *end = NULL;
    fr_monitor_leave(&gpu->monitor);
    while (excess) {
        fr_gpu_block *next = excess->next;
        destroy(excess);
        excess = next;
    }
}

static void dispose(fr_buffer *buffer) {
    fr_gpu_block *block = block_of(buffer);
    fr_gpu *gpu = block->gpu;
    if (block->pool) {
        block->last_run = block->pool->run_count;
        block->next = block->pool->idle;
        block->pool->idle = block;
    } else if (block->budget) {
        destroy(block);
    } else {
        fr_monitor_enter(&gpu->monitor);
        block->next = gpu->spare;
        gpu->spare = block;
        fr_monitor_leave(&gpu->monitor);
        trim_spares(gpu, MOST_SPARE_BYTES);
    }
}

static bool is_better(const fr_gpu_block *block, const fr_gpu_block *other) {
    if (block->capacity_bytes != other->capacity_bytes)
        return block->capacity_bytes < other->capacity_bytes;
    return (uintptr_t)block->address < (uintptr_t)other->address;
}

/* The choice does not depend on the order of the list. */
static fr_gpu_block *take_best(fr_gpu_block **list, request wanted, size_t most_bytes) {
    fr_gpu_block **best = NULL;
    for (fr_gpu_block **link = list; *link; link = &(*link)->next)
        if ((*link)->capacity_bytes >= wanted.size_bytes && (*link)->capacity_bytes <= most_bytes &&
            (*link)->is_for_floats == wanted.is_for_floats && (!best || is_better(*link, *best)))
            best = link;
    fr_gpu_block *block = best ? *best : NULL;
    if (block)
        *best = block->next;
    return block;
}

static fr_status allocate_address(fr_gpu *gpu, request wanted, void **address, fr_error *err) {
    return (wanted.is_for_floats ? gpu->backend->allocate_floats
                                 : gpu->backend->allocate)(gpu, wanted.size_bytes, address, err);
}

static fr_status create_block(fr_gpu *gpu, request wanted, fr_gpu_block **block, fr_error *err) {
    fr_monitor_enter(&gpu->monitor);
    *block = take_best(&gpu->spare, wanted, wanted.size_bytes);
    fr_monitor_leave(&gpu->monitor);
    if (*block)
        return FR_OK;

    void *address;
    if (allocate_address(gpu, wanted, &address, err) != FR_OK) {
        trim_spares(gpu, 0);
        FR_TRY(allocate_address(gpu, wanted, &address, err));
    }
    fr_heap heap = fr_heap_make(&fr_system_allocator, false);
    fr_buffer *buffer = fr_buffer_create(&heap, sizeof **block);
    if (!buffer) {
        gpu->backend->release(gpu, address);
        return fr_out_of_memory(err);
    }
    buffer->dispose = dispose;
    *block = block_of(buffer);
    **block = (fr_gpu_block){.gpu = gpu,
                             .buffer = buffer,
                             .address = address,
                             .capacity_bytes = wanted.size_bytes,
                             .is_for_floats = wanted.is_for_floats};
    return FR_OK;
}

static fr_status buy_block(fr_gpu *gpu, fr_gpu_budget *budget, request wanted, fr_gpu_block **block,
                           fr_error *err) {
    const size_t capacity_bytes = wanted.size_bytes;
    const size_t used_bytes = budget ? atomic_fetch_add(&budget->used_bytes, capacity_bytes) : 0;
    const fr_status status =
        budget && fr_size_add(used_bytes, capacity_bytes) > budget->limit_bytes
            ? fr_fail(err, FR_FAIL,
                      "out of memory on %s: the session holds %zu bytes and needs %zu more, but "
                      "gpu_mem_limit is %zu; raise the limit, or use smaller inputs",
                      gpu->device.name, used_bytes, capacity_bytes, budget->limit_bytes)
            : create_block(gpu, wanted, block, err);
    if (status == FR_OK)
        (*block)->budget = budget;
    else if (budget)
        atomic_fetch_sub(&budget->used_bytes, capacity_bytes);
    return status;
}

static void attach(fr_value *tensor, fr_gpu_block *block) {
    fr_value_release(tensor);
    atomic_store(&block->buffer->references, 1);
    tensor->buffer = block->buffer;
    tensor->data = block->address;
    tensor->device = &block->gpu->device;
}

/* Saturates well short of overflow, so that an absurd size fails like any other that is too large.
 */
static size_t aligned_bytes(const fr_value *tensor) {
    const size_t size_bytes = FR_MIN(fr_value_bytes(tensor), SIZE_MAX / 4);
    return fr_round_up(FR_MAX(size_bytes, 1), FR_DEVICE_ALIGNMENT);
}

/* Up to an eighth more, so that a block serves a tensor that grows a little with every token. */
static size_t roomy_bytes(const fr_value *tensor) {
    const size_t size_bytes = aligned_bytes(tensor);
    return fr_round_up(size_bytes, (size_t)1 << (63 - __builtin_clzll(size_bytes) - 3));
}

static request request_for(const fr_gpu *gpu, const fr_value *tensor, size_t size_bytes) {
    return (request){size_bytes, tensor->dtype == FR_FLOAT32 && gpu->backend->allocate_floats};
}

fr_status fr_gpu_allocate(fr_gpu *gpu, fr_gpu_budget *budget, fr_value *tensor, fr_error *err) {
    const size_t size_bytes = budget ? aligned_bytes(tensor) : roomy_bytes(tensor);
    fr_gpu_block *block;
    FR_TRY(buy_block(gpu, budget, request_for(gpu, tensor, size_bytes), &block, err));
    attach(tensor, block);
    return FR_OK;
}

fr_status fr_gpu_pool_allocate(fr_gpu_pool *pool, fr_value *tensor, fr_error *err) {
    const request wanted = request_for(pool->gpu, tensor, roomy_bytes(tensor));
    fr_gpu_block *block = take_best(&pool->idle, wanted, 2 * wanted.size_bytes);
    if (!block)
        FR_TRY(buy_block(pool->gpu, pool->budget, wanted, &block, err));
    block->pool = pool;
    attach(tensor, block);
    return FR_OK;
}

void fr_gpu_detach(fr_buffer *buffer) {
    refund(block_of(buffer));
    block_of(buffer)->pool = NULL;
}

void fr_gpu_pool_trim(fr_gpu_pool *pool, uint64_t run_count) {
    for (fr_gpu_block **link = &pool->idle; *link;) {
        fr_gpu_block *block = *link;
        if (pool->run_count - block->last_run < run_count) {
            link = &block->next;
        } else {
            *link = block->next;
            destroy(block);
        }
    }
}
