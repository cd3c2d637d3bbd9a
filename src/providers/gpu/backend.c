/* Parts that backends may share. */
#include "providers/gpu/backend.h"

#include <string.h>

void *fr_gpu_recall(fr_gpu *gpu, const void *key, size_t key_bytes) {
    fr_monitor_enter(&gpu->monitor);
    void *compiled = fr_table_get(&gpu->compiled, key, key_bytes);
    fr_monitor_leave(&gpu->monitor);
    return compiled;
}

fr_status fr_gpu_remember(fr_gpu *gpu, const void *key, size_t key_bytes, void *compiled,
                          fr_error *err) {
    fr_monitor_enter(&gpu->monitor);
    void **slot = fr_table_slot(&gpu->compiled, &gpu->arena, key, key_bytes);
    if (slot)
        *slot = compiled;
    fr_monitor_leave(&gpu->monitor);
    return slot ? FR_OK : fr_out_of_memory(err);
}

/* The memory follows a header that holds its size. */
fr_status fr_gpu_allocate_plain_staging(fr_gpu *gpu, size_t size_bytes, void **memory,
                                        fr_error *err) {
    (void)gpu;
    size_bytes = fr_size_add(size_bytes, FR_ALIGNMENT);
    char *header = fr_allocate(&fr_system_allocator, size_bytes);
    if (!header)
        return fr_out_of_memory(err);
    memcpy(header, &size_bytes, sizeof size_bytes);
    *memory = header + FR_ALIGNMENT;
    return FR_OK;
}

void fr_gpu_release_plain_staging(fr_gpu *gpu, void *memory) {
    (void)gpu;
    char *header = (char *)memory - FR_ALIGNMENT;
    size_t size_bytes;
    memcpy(&size_bytes, header, sizeof size_bytes);
    fr_release(&fr_system_allocator, header, size_bytes);
}

fr_status fr_gpu_refuse_address(fr_device *self, const void *address, fr_error *err) {
    (void)address;
    return fr_fail(err, FR_INVALID_ARGUMENT, "memory on %s has no addresses to wrap", self->name);
}

fr_status fr_gpu_await_nothing(fr_device *self, fr_error *err) {
    (void)self, (void)err;
    return FR_OK;
}

fr_status fr_gpu_copy_in_stream(fr_device *self, const fr_transfer *transfer, fr_error *err) {
    fr_gpu *gpu = (fr_gpu *)self;
    const fr_gpu_backend *backend = gpu->backend;
    if (backend->never_blocks && transfer->direction == FR_TO_HOST)
        return fr_fail(err, FR_INVALID_ARGUMENT, "only a session on %s can read a tensor there",
                       self->name);
    const struct {
        fr_gpu_command command;
        fr_transfer details;
    } list = {{FR_GPU_TRANSFER, sizeof list}, *transfer};
    fr_gpu_stream *stream;
    FR_TRY(backend->open_stream(gpu, NULL, &stream, err));
    fr_status status = backend->submit(stream, &list.command, sizeof list, err);
    if (status == FR_OK)
        status = backend->wait(stream, err);
    backend->close_stream(stream);
    return status;
}
