/* Executing lists of commands. WebGPU writes to buffers before all the commands of a submission,
 * and lets the host read only buffers that do nothing else. So uploads and uniforms go to an inbox
 * first, and downloads to an outbox. */
#include <string.h>

#include "providers/webgpu/native/device.h"

/* Of offsets and sizes in copies and bindings. */
#define WORD_BYTES 4
#define UNIFORM_BYTES (FR_WGSL_UNIFORM_WORDS * WORD_BYTES)

_Static_assert(UNIFORM_BYTES % FR_DEVICE_ALIGNMENT == 0, "each dispatch's uniforms are aligned");

typedef struct box {
    void *buffer;
    size_t capacity_bytes, used_bytes;
} box;

typedef struct delivery {
    void *target;
    size_t offset, size_bytes;
} delivery;

typedef struct own_stream {
    fr_webgpu_device *device;
    box inbox, outbox;
    fr_arena arena;
    FR_VECTOR(delivery) deliveries;
    bool is_mapped;       /* the outbox */
    void *encoder, *pass; /* while commands are encoded */
    fr_wgsl_dispatch dispatch;
} own_stream;

static size_t take_room(box *b, size_t size_bytes) {
    const size_t offset = b->used_bytes;
    b->used_bytes += fr_round_up(size_bytes, FR_DEVICE_ALIGNMENT);
    return offset;
}

static void release_box(const own_stream *s, box *b) {
    if (b->buffer)
        s->device->api.wgpuBufferRelease(b->buffer);
    *b = (box){0};
}

/* Gives an empty box the room that it has been asked for. */
static void fit_box(const own_stream *s, box *b, uint64_t uses) {
    const size_t size_bytes = b->used_bytes;
    if (size_bytes > b->capacity_bytes) {
        release_box(s, b);
        *b = (box){fr_webgpu_create_buffer(s->device, uses, size_bytes),
                   .capacity_bytes = size_bytes};
    }
    b->used_bytes = 0;
}

static fr_status fit_boxes(own_stream *s, const fr_gpu_command *commands, size_t size_bytes,
                           fr_error *err) {
    s->inbox.used_bytes = s->outbox.used_bytes = 0;
    FR_EACH_COMMAND (command, commands, size_bytes) {
        const fr_transfer *transfer = fr_gpu_command_details(command);
        if (command->kind != FR_GPU_TRANSFER)
            take_room(&s->inbox, UNIFORM_BYTES);
        else if (transfer->direction != FR_WITHIN_DEVICE)
            take_room(transfer->direction == FR_TO_DEVICE ? &s->inbox : &s->outbox,
                      transfer->size_bytes);
    }
    fit_box(s, &s->inbox, FR_WGPU_COPY_TARGET | FR_WGPU_COPY_SOURCE | FR_WGPU_UNIFORM);
    fit_box(s, &s->outbox, FR_WGPU_COPY_TARGET | FR_WGPU_MAP_READ);
    const fr_status status = fr_webgpu_check(s->device, err);
    if (status != FR_OK) {
        release_box(s, &s->inbox);
        release_box(s, &s->outbox);
    }
    return status;
}

/* ---- Encoding ---- */

static fr_wgpu_binding post(own_stream *s, const void *data, size_t size_bytes, size_t room_bytes) {
    const fr_webgpu_device *device = s->device;
    const fr_wgpu_binding place = {.buffer = s->inbox.buffer,
                                   .offset = take_room(&s->inbox, room_bytes),
                                   .size_bytes = room_bytes};
    const size_t whole_bytes = size_bytes - size_bytes % WORD_BYTES;
    char rest[WORD_BYTES] = {0};
    memcpy(rest, (const char *)data + whole_bytes, size_bytes - whole_bytes);
    if (whole_bytes)
        device->api.wgpuQueueWriteBuffer(device->queue, place.buffer, place.offset, data,
                                         whole_bytes);
    if (whole_bytes < size_bytes)
        device->api.wgpuQueueWriteBuffer(device->queue, place.buffer, place.offset + whole_bytes,
                                         rest, sizeof rest);
    return place;
}

static void end_pass(own_stream *s) {
    if (!s->pass)
        return;
    s->device->api.wgpuComputePassEncoderEnd(s->pass);
    s->device->api.wgpuComputePassEncoderRelease(s->pass);
    s->pass = NULL;
}

static void encode_transfer(own_stream *s, const fr_transfer *transfer) {
    fr_webgpu_device *device = s->device;
    const size_t size_bytes = transfer->size_bytes;
    const fr_wgpu_binding source = transfer->direction == FR_TO_DEVICE
                                       ? post(s, transfer->source, size_bytes, size_bytes)
                                       : fr_webgpu_locate(device, transfer->source);
    const fr_wgpu_binding target =
        transfer->direction == FR_TO_HOST
            ? (fr_wgpu_binding){.buffer = s->outbox.buffer,
                                .offset = take_room(&s->outbox, size_bytes)}
            : fr_webgpu_locate(device, transfer->target);
    if (transfer->direction == FR_TO_HOST &&
        !FR_PUSH(&s->arena, &s->deliveries,
                 (delivery){transfer->target, (size_t)target.offset, size_bytes}))
        fr_error_set(&device->failure, FR_FAIL, "out of memory");
    end_pass(s);
    device->api.wgpuCommandEncoderCopyBufferToBuffer(s->encoder, source.buffer, source.offset,
                                                     target.buffer, target.offset,
                                                     fr_round_up(size_bytes, WORD_BYTES));
}

static void encode_dispatch(own_stream *s, const fr_wgsl_dispatch *d) {
    fr_webgpu_device *device = s->device;
    const fr_wgpu_api *api = &device->api;
    const fr_webgpu_pipeline *pipeline = d->compiled;
    fr_wgpu_binding bindings[FR_GPU_MOST_BUFFERS + 1];
    for (uint32_t i = 0; i < d->buffer_count; i++) {
        bindings[i] = fr_webgpu_locate(device, d->buffers[i].address);
        bindings[i].size_bytes = fr_round_up(d->buffers[i].size_bytes, WORD_BYTES);
        bindings[i].number = i;
    }
    bindings[d->buffer_count] =
        post(s, d->uniforms, d->uniform_count * sizeof *d->uniforms, UNIFORM_BYTES);
    bindings[d->buffer_count].number = d->buffer_count;
    void *group = api->wgpuDeviceCreateBindGroup(
        device->handle, &(fr_wgpu_group_descriptor){.layout = pipeline->layout,
                                                    .binding_count = d->buffer_count + 1,
                                                    .bindings = bindings});

    const size_t rows = fr_ceil_div(d->group_count, device->workgroups_per_axis);
    if (!s->pass)
        s->pass = api->wgpuCommandEncoderBeginComputePass(s->encoder, NULL);
    api->wgpuComputePassEncoderSetPipeline(s->pass, pipeline->handle);
    api->wgpuComputePassEncoderSetBindGroup(s->pass, 0, group, 0, NULL);
    api->wgpuComputePassEncoderDispatchWorkgroups(
        s->pass, (uint32_t)fr_ceil_div(d->group_count, rows), (uint32_t)rows, 1);
    api->wgpuBindGroupRelease(group);
}

/* wgpu-native aborts if it is handed commands that are not valid, so they are checked first. */
static void encode_and_submit(own_stream *s, const fr_gpu_command *commands, size_t size_bytes,
                              fr_error *err) {
    fr_webgpu_device *device = s->device;
    const fr_wgpu_api *api = &device->api;
    s->encoder = api->wgpuDeviceCreateCommandEncoder(device->handle, NULL);
    FR_EACH_COMMAND (command, commands, size_bytes) {
        if (command->kind == FR_GPU_TRANSFER) {
            encode_transfer(s, fr_gpu_command_details(command));
        } else {
            fr_wgsl_describe_dispatch(command, &s->dispatch);
            encode_dispatch(s, &s->dispatch);
        }
    }
    end_pass(s);
    void *encoded = api->wgpuCommandEncoderFinish(s->encoder, NULL);
    if (fr_webgpu_check(device, err) == FR_OK)
        api->wgpuQueueSubmit(device->queue, 1, &encoded);
    api->wgpuCommandBufferRelease(encoded);
    api->wgpuCommandEncoderRelease(s->encoder);
}

fr_status fr_webgpu_submit(fr_gpu_stream *stream, const fr_gpu_command *commands, size_t size_bytes,
                           fr_error *err) {
    own_stream *s = (own_stream *)stream;
    fr_webgpu_enter(s->device);
    if (fit_boxes(s, commands, size_bytes, err) == FR_OK)
        encode_and_submit(s, commands, size_bytes, err);
    const fr_status status = fr_webgpu_leave(s->device, err);
    if (status != FR_OK)
        s->deliveries.count = 0;
    return status;
}

/* ---- Waiting ---- */

static void on_mapped(uint32_t status, fr_string message, void *is_mapped, void *unused) {
    (void)message, (void)unused;
    *(bool *)is_mapped = status == FR_WGPU_SUCCESS;
}

fr_status fr_webgpu_wait(fr_gpu_stream *stream, fr_error *err) {
    own_stream *s = (own_stream *)stream;
    fr_webgpu_device *device = s->device;
    const fr_wgpu_api *api = &device->api;
    s->is_mapped = false;
    fr_webgpu_enter(device);
    if (s->deliveries.count && !device->is_lost)
        api->wgpuBufferMapAsync(s->outbox.buffer, FR_WGPU_MAP_READ, 0, s->outbox.used_bytes,
                                (fr_wgpu_callback){NULL, FR_WGPU_SPONTANEOUS,
                                                   (void (*)(void))on_mapped, &s->is_mapped, NULL});
    if (!device->is_lost)
        api->wgpuDevicePoll(device->handle, true, NULL);
    if (s->is_mapped) {
        const char *bytes =
            api->wgpuBufferGetConstMappedRange(s->outbox.buffer, 0, s->outbox.used_bytes);
        for (const delivery *it = s->deliveries.items;
             it < s->deliveries.items + s->deliveries.count; it++)
            memcpy(it->target, bytes + it->offset, it->size_bytes);
        api->wgpuBufferUnmap(s->outbox.buffer);
    }
    device->is_lost |= s->deliveries.count && !s->is_mapped;
    s->deliveries.count = 0;
    return fr_webgpu_leave(device, err);
}

/* ---- The rest of the backend ---- */

fr_gpu *fr_webgpu_gpu_of(fr_gpu_stream *stream) {
    return &((own_stream *)stream)->device->gpu;
}

fr_status fr_webgpu_open_stream(fr_gpu *gpu, const void *settings, fr_gpu_stream **stream,
                                fr_error *err) {
    (void)settings;
    own_stream *s = fr_allocate(&fr_system_allocator, sizeof *s);
    if (!s)
        return fr_out_of_memory(err);
    *s = (own_stream){(fr_webgpu_device *)gpu, .arena = fr_arena_make(&fr_system_allocator)};
    *stream = (fr_gpu_stream *)s;
    return FR_OK;
}

void fr_webgpu_close_stream(fr_gpu_stream *stream) {
    own_stream *s = (own_stream *)stream;
    fr_monitor_enter(&s->device->monitor);
    release_box(s, &s->inbox);
    release_box(s, &s->outbox);
    fr_monitor_leave(&s->device->monitor);
    fr_arena_deinit(&s->arena);
    fr_release(&fr_system_allocator, s, sizeof *s);
}
