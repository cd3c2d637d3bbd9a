#include "providers/gpu/queue.h"

#include <string.h>

#include "ops/copy.h"

#define LEAST_STAGING_BYTES ((size_t)1 << 20)
#define NEGLIGIBLE_STAGING_BYTES ((size_t)32 << 20)

/* A block that has served none of this many runs is freed. */
#define IDLE_RUNS 16

/* ---- Staging memory ---- */

static void release_staging(fr_gpu_queue *queue) {
    fr_gpu_staging *staging = &queue->staging;
    while (staging->piece_count)
        queue->backend->release_staging(queue->pool.gpu, staging->pieces[--staging->piece_count]);
    staging->capacity_bytes = 0;
}

static fr_status stage(fr_gpu_queue *queue, size_t size_bytes, void **memory, fr_error *err) {
    fr_gpu_staging *staging = &queue->staging;
    size_bytes = fr_round_up(size_bytes, FR_DEVICE_ALIGNMENT);
    staging->wanted_bytes = fr_size_add(staging->wanted_bytes, size_bytes);
    staging->most_wanted_bytes = FR_MAX(staging->most_wanted_bytes, staging->wanted_bytes);
    if (size_bytes > staging->capacity_bytes - staging->used_bytes) {
        const size_t capacity_bytes =
            FR_MAX(fr_size_mul(staging->wanted_bytes, 2), LEAST_STAGING_BYTES);
        void *piece;
        FR_TRY(queue->backend->allocate_staging(queue->pool.gpu, capacity_bytes, &piece, err));
        staging->pieces[staging->piece_count++] = piece;
        staging->capacity_bytes = capacity_bytes;
        staging->used_bytes = 0;
    }
    *memory = staging->pieces[staging->piece_count - 1] + staging->used_bytes;
    staging->used_bytes += size_bytes;
    return FR_OK;
}

/* The last piece is the largest, and soon holds all that a run needs. */
static void reset_staging(fr_gpu_queue *queue) {
    fr_gpu_staging *staging = &queue->staging;
    for (; staging->piece_count > 1; staging->piece_count--) {
        queue->backend->release_staging(queue->pool.gpu, staging->pieces[staging->piece_count - 2]);
        staging->pieces[staging->piece_count - 2] = staging->pieces[staging->piece_count - 1];
    }
    staging->used_bytes = staging->wanted_bytes = 0;
}

/* ---- Recording ---- */

/* Returns zeroed room for the details, or NULL. */
static void *add_command(fr_gpu_queue *queue, fr_gpu_command_kind kind, size_t details_bytes) {
    const size_t first = queue->commands.count;
    const size_t word_count = fr_ceil_div(sizeof(fr_gpu_command) + details_bytes, sizeof(uint64_t));
    for (size_t i = 0; i < word_count; i++)
        if (!FR_PUSH(&queue->arena, &queue->commands, 0))
            return NULL;
    const fr_gpu_command command = {kind, (uint32_t)(word_count * sizeof(uint64_t))};
    memcpy(&queue->commands.items[first], &command, sizeof command);
    return &queue->commands.items[first + 1];
}

static fr_status add_copied_command(fr_gpu_queue *queue, fr_gpu_command_kind kind,
                                    const void *details, size_t details_bytes, fr_error *err) {
    void *room = add_command(queue, kind, details_bytes);
    if (!room)
        return fr_out_of_memory(err);
    memcpy(room, details, details_bytes);
    return FR_OK;
}

static fr_status add_transfer(fr_gpu_queue *queue, void *target, const void *source,
                              size_t size_bytes, fr_direction direction, fr_error *err) {
    fr_transfer *transfer = add_command(queue, FR_GPU_TRANSFER, sizeof *transfer);
    if (!transfer)
        return fr_out_of_memory(err);
    transfer->target = target;
    transfer->source = source;
    transfer->size_bytes = size_bytes;
    transfer->direction = direction;
    return FR_OK;
}

fr_status fr_gpu_upload(fr_gpu_queue *queue, fr_pool *threads, const fr_value *target,
                        const void *source, fr_error *err) {
    if (!target->count)
        return FR_OK;
    void *staged;
    FR_TRY(stage(queue, fr_value_bytes(target), &staged, err));
    fr_value elements = *target;
    elements.data = (void *)source;
    fr_copy_elements(fr_kernels_get(), threads, staged, &elements);
    return add_transfer(queue, target->data, staged, fr_value_bytes(target), FR_TO_DEVICE, err);
}

static fr_status download(fr_queue *base, void *target, const fr_value *source, fr_error *err) {
    fr_gpu_queue *queue = (fr_gpu_queue *)base;
    const size_t size_bytes = fr_value_bytes(source);
    if (!size_bytes)
        return FR_OK;
    void *staged;
    FR_TRY(stage(queue, size_bytes, &staged, err));
    if (!FR_PUSH(&queue->arena, &queue->deliveries,
                 (fr_transfer){target, staged, size_bytes, FR_TO_HOST}))
        return fr_out_of_memory(err);
    base->has_downloads = true;
    return add_transfer(queue, staged, source->data, size_bytes, FR_TO_HOST, err);
}

static fr_status allocate(fr_queue *base, fr_value *tensor, fr_error *err) {
    fr_gpu_queue *queue = (fr_gpu_queue *)base;
    const fr_status status = fr_gpu_pool_allocate(&queue->pool, tensor, err);
    if (status != FR_FAIL || !queue->pool.idle || queue->backend->never_blocks)
        return status;
    FR_TRY(fr_queue_drain(base, err));
    fr_gpu_pool_trim(&queue->pool, 0);
    return fr_gpu_pool_allocate(&queue->pool, tensor, err);
}

/* Compiling is slow, so other threads may use the cache meanwhile. */
static fr_status find_compiled(fr_gpu *gpu, const fr_gpu_code *code, void **compiled,
                               fr_error *err) {
    *compiled = fr_gpu_recall(gpu, code, fr_gpu_code_bytes(code));
    if (*compiled)
        return FR_OK;
    FR_TRY(gpu->backend->compile(gpu, code, compiled, err));
    return fr_gpu_remember(gpu, code, fr_gpu_code_bytes(code), *compiled, err);
}

static fr_status enrol_reporter(fr_gpu_queue *queue, fr_gpu_reporter reporter, fr_error *err) {
    fr_gpu_kernel *k = &queue->kernel;
    if (!queue->report.data)
        FR_TRY(allocate(&queue->base, &queue->report, err));
    if (!queue->reporters.count)
        FR_TRY(fr_gpu_upload(queue, NULL, &queue->report, &(int32_t){0}, err));
    k->buffers[k->report_buffer].address = queue->report.data;
    k->uniforms[k->report_uniform] = 1 + (uint32_t)queue->reporters.count * FR_FAULT_COUNT;
    return FR_PUSH(&queue->arena, &queue->reporters, reporter) ? FR_OK : fr_out_of_memory(err);
}

fr_status fr_gpu_launch_kernel(fr_gpu_queue *queue, size_t item_count, fr_gpu_reporter reporter,
                               fr_error *err) {
    const fr_gpu_kernel *k = &queue->kernel;
    const fr_gpu_code *code = &k->code;
    if (!item_count)
        return FR_OK;
    if (k->is_too_large || code->buffer_count > queue->backend->most_buffers)
        return fr_fail(
            err, FR_PROVIDER_FAIL,
            "its kernel would be too large for %s; leave out the pass ElementwiseFusion, "
            "or use the CPU",
            queue->backend->name);
    void *compiled;
    FR_TRY(find_compiled(queue->pool.gpu, code, &compiled, err));
    if (k->reports)
        FR_TRY(enrol_reporter(queue, reporter, err));

    const size_t buffer_bytes = code->buffer_count * sizeof *k->buffers;
    const size_t uniform_bytes = code->uniform_count * sizeof *k->uniforms;
    fr_gpu_launch *launch =
        add_command(queue, FR_GPU_LAUNCH, sizeof *launch + buffer_bytes + uniform_bytes);
    if (!launch)
        return fr_out_of_memory(err);
    *launch = (fr_gpu_launch){compiled, (uint32_t)item_count, code->lanes, code->buffer_count,
                              code->uniform_count};
    memcpy(launch->buffers, k->buffers, buffer_bytes);
    memcpy(launch->buffers + code->buffer_count, k->uniforms, uniform_bytes);
    return FR_OK;
}

static fr_status open_stream(fr_gpu_queue *queue, fr_error *err) {
    if (queue->stream)
        return FR_OK;
    return queue->backend->open_stream(queue->pool.gpu, queue->provider->settings, &queue->stream,
                                       err);
}

fr_status fr_gpu_launch_compiled(fr_gpu_queue *queue, void *compiled, const fr_gpu_buffer *buffers,
                                 uint32_t buffer_count, fr_error *err) {
    FR_TRY(open_stream(queue, err));
    const size_t buffer_bytes = buffer_count * sizeof *buffers;
    fr_gpu_launch *launch = add_command(queue, FR_GPU_LAUNCH, sizeof *launch + buffer_bytes);
    if (!launch)
        return fr_out_of_memory(err);
    *launch = (fr_gpu_launch){compiled, .buffer_count = buffer_count};
    memcpy(launch->buffers, buffers, buffer_bytes);
    return FR_OK;
}

fr_status fr_gpu_launch_product(fr_gpu_queue *queue, fr_gpu_product *product, bool *is_accepted,
                                fr_error *err) {
    FR_TRY(open_stream(queue, err));
    FR_TRY(queue->backend->plan_product(queue->stream, product, is_accepted, err));
    if (!*is_accepted)
        return FR_OK;
    fr_value scratch = {.kind = FR_TENSOR, .dtype = FR_UINT8, .count = product->scratch_bytes};
    if (scratch.count)
        FR_TRY(allocate(&queue->base, &scratch, err));
    product->scratch = scratch.data;
    fr_value_release(&scratch);
    return add_copied_command(queue, FR_GPU_PRODUCT, product, sizeof *product, err);
}

fr_status fr_gpu_launch_attention(fr_gpu_queue *queue, fr_gpu_attention *attention, fr_error *err) {
    FR_TRY(open_stream(queue, err));
    FR_TRY(queue->backend->plan_attention(queue->stream, attention, err));
    return add_copied_command(queue, FR_GPU_ATTENTION, attention, sizeof *attention, err);
}

/* ---- Executing ---- */

static fr_status submit(fr_queue *base, fr_error *err) {
    fr_gpu_queue *queue = (fr_gpu_queue *)base;
    if (!queue->commands.count)
        return FR_OK;
    if (queue->reporters.count)
        FR_TRY(download(base, &queue->reported, &queue->report, err));
    FR_TRY(open_stream(queue, err));
    const size_t size_bytes = queue->commands.count * sizeof(uint64_t);
    queue->commands.count = 0;
    queue->is_busy = true;
    return queue->backend->submit(queue->stream, (const fr_gpu_command *)queue->commands.items,
                                  size_bytes, err);
}

static void forget_commands(fr_gpu_queue *queue) {
    memset(&queue->commands, 0, sizeof queue->commands);
    memset(&queue->deliveries, 0, sizeof queue->deliveries);
    memset(&queue->reporters, 0, sizeof queue->reporters);
    fr_arena_reset(&queue->arena);
    reset_staging(queue);
    queue->reported = 0;
    queue->is_busy = queue->base.has_downloads = false;
}

static fr_status check_report(const fr_gpu_queue *queue, fr_error *err) {
    static const char *const faults[FR_FAULT_COUNT] = {"an index is out of range",
                                                       "integer division by zero"};
    if (!queue->reported)
        return FR_OK;
    const fr_gpu_reporter *reporter =
        &queue->reporters.items[(queue->reported - 1) / FR_FAULT_COUNT];
    return fr_fail(err, FR_INVALID_ARGUMENT, "node '%s' (%s): %s", reporter->node_name,
                   reporter->operator_name, faults[(queue->reported - 1) % FR_FAULT_COUNT]);
}

static fr_status wait_for_device(fr_queue *base, fr_error *err) {
    fr_gpu_queue *queue = (fr_gpu_queue *)base;
    if (!queue->is_busy)
        return FR_OK;
    FR_TRY(queue->backend->wait(queue->stream, err));
    for (size_t i = 0; i < queue->deliveries.count; i++) {
        const fr_transfer *delivery = &queue->deliveries.items[i];
        memcpy(delivery->target, delivery->source, delivery->size_bytes);
    }
    const fr_status status = check_report(queue, err);
    forget_commands(queue);
    return status;
}

static void finish(fr_queue *base, bool keeps_memory) {
    fr_gpu_queue *queue = (fr_gpu_queue *)base;
    fr_gpu_staging *staging = &queue->staging;
    fr_error ignored; /* the run has failed already */
    if (queue->is_busy)
        queue->backend->wait(queue->stream, &ignored);
    forget_commands(queue);
    fr_gpu_pool_trim(&queue->pool, keeps_memory ? IDLE_RUNS : 0);
    queue->pool.run_count++;
    if (!keeps_memory || (staging->capacity_bytes > NEGLIGIBLE_STAGING_BYTES &&
                          staging->capacity_bytes / 8 > staging->most_wanted_bytes))
        release_staging(queue);
    staging->most_wanted_bytes = 0;
}

static void detach(fr_queue *base, fr_buffer *buffer) {
    (void)base;
    fr_gpu_detach(buffer);
}

static void destroy(fr_queue *base) {
    fr_gpu_queue *queue = (fr_gpu_queue *)base;
    if (queue->stream)
        queue->backend->close_stream(queue->stream);
    fr_value_release(&queue->report);
    finish(base, false);
    fr_arena_deinit(&queue->arena);
    fr_release(&fr_system_allocator, queue, sizeof *queue);
}

fr_queue *fr_gpu_queue_create(fr_gpu_provider *provider) {
    static const fr_queue_methods methods = {allocate,        detach, download, submit,
                                             wait_for_device, finish, destroy};
    fr_gpu_queue *queue = fr_allocate(&fr_system_allocator, sizeof *queue);
    if (!queue)
        return NULL;
    *queue = (fr_gpu_queue){.base = {.methods = &methods},
                            .provider = provider,
                            .backend = provider->gpu->backend,
                            .pool = {.gpu = provider->gpu, .budget = &provider->budget},
                            .arena = fr_arena_make(&fr_system_allocator),
                            .report = {.kind = FR_TENSOR, .dtype = FR_INT32, .count = 1}};
    return &queue->base;
}
