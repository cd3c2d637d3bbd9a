/* The way to a browser's device, through bindings/js/src/wasm/webgpu/device.ts. */
#include "providers/gpu/wasm/hosted.h"
#include "providers/webgpu/backend.h"
#include "providers/webgpu/webgpu.h"

/* Buffers and pipelines go by numbers from 1. Uploads and uniforms are read at once. */
FR_DEVICE_IMPORT(webgpu_read_limits) void fr_host_webgpu_read_limits(int, fr_webgpu_limits *);
FR_DEVICE_IMPORT(webgpu_allocate) size_t fr_host_webgpu_allocate(int, size_t size_bytes);
FR_DEVICE_IMPORT(webgpu_release) void fr_host_webgpu_release(int, size_t buffer);
FR_DEVICE_IMPORT(webgpu_compile) void *fr_host_webgpu_compile(int, const char *text, size_t size);
FR_DEVICE_IMPORT(webgpu_upload)
void fr_host_webgpu_upload(int, size_t buffer, const void *source, size_t size_bytes);
FR_DEVICE_IMPORT(webgpu_download)
void fr_host_webgpu_download(int, void *target, size_t buffer, size_t size_bytes);

/* `bindings` has a buffer's number and a size in bytes for each. */
FR_DEVICE_IMPORT(webgpu_dispatch)
void fr_host_webgpu_dispatch(int, void *pipeline, uint32_t group_count, const size_t *bindings,
                             size_t binding_count, const uint32_t *uniforms, size_t uniform_count);

typedef struct own_device {
    fr_hosted_gpu base;
    fr_webgpu_limits limits;
} own_device;

static int number_of(const fr_gpu *gpu) {
    return ((const fr_hosted_gpu *)gpu)->number;
}

const fr_webgpu_limits *fr_webgpu_limits_of(const fr_gpu *gpu) {
    return &((const own_device *)gpu)->limits;
}

fr_gpu *fr_webgpu_gpu_of(fr_gpu_stream *stream) {
    return &fr_hosted_gpu_of(stream)->gpu;
}

static fr_status allocate(fr_gpu *gpu, size_t size_bytes, void **address, fr_error *err) {
    FR_TRY(fr_webgpu_check_size(fr_webgpu_limits_of(gpu), size_bytes, err));
    *address = fr_webgpu_address_of(fr_host_webgpu_allocate(number_of(gpu), size_bytes));
    return FR_OK;
}

static void release(fr_gpu *gpu, void *address) {
    fr_host_webgpu_release(number_of(gpu), fr_webgpu_number_of(address));
}

/* The host makes the addresses that it wraps, out of the user's buffers. */
static fr_status accept_address(fr_device *self, const void *address, fr_error *err) {
    (void)self, (void)address, (void)err;
    return FR_OK;
}

fr_status fr_webgpu_create_pipeline(fr_gpu *gpu, fr_string source, void **pipeline, fr_error *err) {
    *pipeline = fr_host_webgpu_compile(number_of(gpu), source.data, source.size);
    return *pipeline ? FR_OK : fr_fail(err, FR_PROVIDER_FAIL, "the host has made no pipeline");
}

/* No run copies within the device. */
static void transfer(int device, const fr_transfer *it) {
    if (it->direction == FR_TO_DEVICE)
        fr_host_webgpu_upload(device, fr_webgpu_number_of(it->target), it->source, it->size_bytes);
    else
        fr_host_webgpu_download(device, it->target, fr_webgpu_number_of(it->source),
                                it->size_bytes);
}

static void dispatch(int device, const fr_gpu_command *command) {
    fr_wgsl_dispatch d;
    fr_wgsl_describe_dispatch(command, &d);
    size_t bindings[2 * FR_GPU_MOST_BUFFERS];
    for (size_t i = 0; i < d.buffer_count; i++) {
        bindings[2 * i] = fr_webgpu_number_of(d.buffers[i].address);
        bindings[2 * i + 1] = d.buffers[i].size_bytes;
    }
    fr_host_webgpu_dispatch(device, d.compiled, d.group_count, bindings, d.buffer_count, d.uniforms,
                            d.uniform_count);
}

static fr_status submit(fr_gpu_stream *stream, const fr_gpu_command *commands, size_t size_bytes,
                        fr_error *err) {
    (void)err;
    const int device = fr_hosted_gpu_of(stream)->number;
    FR_EACH_COMMAND (command, commands, size_bytes) {
        if (command->kind == FR_GPU_TRANSFER)
            transfer(device, fr_gpu_command_details(command));
        else
            dispatch(device, command);
    }
    return FR_OK;
}

static void describe(fr_hosted_gpu *device) {
    fr_webgpu_limits *limits = &((own_device *)device)->limits;
    fr_host_webgpu_read_limits(device->number, limits);
    fr_webgpu_describe(&device->backend, limits);
    device->backend.allocate = allocate;
    device->backend.release = release;
    device->backend.submit = submit;
    device->gpu.device.check_address = accept_address;
}

/* The host has chosen the adapter. */
fr_status fr_webgpu_open(bool saves_power, fr_gpu **gpu, fr_error *err) {
    (void)saves_power;
    return fr_hosted_gpu_open("webgpu", sizeof(own_device), describe, gpu, err);
}

fr_status fr_webgpu_find_device(int number, fr_device **device, fr_error *err) {
    return fr_hosted_gpu_find(number, device, err);
}
