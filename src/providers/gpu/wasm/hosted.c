#include "providers/gpu/wasm/hosted.h"

#include <string.h>

#include "base/wasm/host.h"

/* Negative if there is none. */
FR_IMPORT(chosen_device) int fr_host_chosen_device(const char *provider);

/* Only the thread that calls the API reaches devices. */
static fr_hosted_gpu *devices;

static fr_hosted_gpu *device_numbered(int number) {
    fr_hosted_gpu *device = devices;
    while (device && device->number != number)
        device = device->next;
    return device;
}

static fr_status open_stream(fr_gpu *gpu, const void *settings, fr_gpu_stream **stream,
                             fr_error *err) {
    (void)settings, (void)err;
    *stream = (fr_gpu_stream *)gpu;
    return FR_OK;
}

static void close_stream(fr_gpu_stream *stream) {
    (void)stream;
}

static fr_status wait_for_nothing(fr_gpu_stream *stream, fr_error *err) {
    (void)stream, (void)err;
    return FR_OK;
}

static void add_device(fr_hosted_gpu *device, const char *provider, int number) {
    device->backend = (fr_gpu_backend){.name = provider,
                                       .never_blocks = true,
                                       .allocate_staging = fr_gpu_allocate_plain_staging,
                                       .release_staging = fr_gpu_release_plain_staging,
                                       .open_stream = open_stream,
                                       .close_stream = close_stream,
                                       .wait = wait_for_nothing};
    fr_gpu_init(&device->gpu, &device->backend, number);
    device->gpu.device.has_offsets = false;
    device->gpu.device.check_address = fr_gpu_refuse_address;
    device->gpu.device.copy = fr_gpu_copy_in_stream;
    device->gpu.device.synchronize = fr_gpu_await_nothing;
    device->number = number;
    device->next = devices;
    devices = device;
}

fr_status fr_hosted_gpu_open(const char *provider, size_t size_bytes,
                             void (*describe)(fr_hosted_gpu *device), fr_gpu **gpu, fr_error *err) {
    const int number = fr_host_chosen_device(provider);
    if (number < 0)
        return fr_fail(err, FR_PROVIDER_FAIL, "the host has opened no device for it");
    fr_hosted_gpu *device = device_numbered(number);
    if (!device) {
        device = fr_allocate(&fr_system_allocator, size_bytes);
        if (!device)
            return fr_out_of_memory(err);
        memset(device, 0, size_bytes);
        add_device(device, provider, number);
        describe(device);
    }
    *gpu = &device->gpu;
    return FR_OK;
}

fr_status fr_hosted_gpu_find(int number, fr_device **device, fr_error *err) {
    fr_hosted_gpu *found = device_numbered(number);
    if (!found)
        return fr_fail(err, FR_PROVIDER_FAIL, "the host has opened no device %d", number);
    *device = &found->gpu.device;
    return FR_OK;
}
