/* Devices that the JavaScript around the module holds: bindings/js/src/wasm/devices.ts.
 *
 * Nothing here waits. After each call into the module, the host lets the device finish what it was
 * asked, and only then resumes a paused run. So the host is also where a device's failures surface,
 * and its imports have no status. */
#ifndef FR_PROVIDERS_GPU_WASM_HOSTED_H
#define FR_PROVIDERS_GPU_WASM_HOSTED_H

#include "providers/gpu/backend.h"

/* Such a function takes the device's number first. If it fails, it returns 0. */
#define FR_DEVICE_IMPORT(name) __attribute__((import_module("device"), import_name(#name)))

/* The start of a backend's own structure for a device. */
typedef struct fr_hosted_gpu {
    fr_gpu gpu;
    fr_gpu_backend backend;
    int number;
    struct fr_hosted_gpu *next;
} fr_hosted_gpu;

/* The device that the host has opened for this provider, and chosen for this call. One that is new
 * gets a zeroed structure of `size_bytes`, and `describe` completes its backend: all but staging
 * memory, and opening, closing and waiting for streams.
 *
 * Weights reach `submit` as transfers whose source is valid only during that call. */
fr_status fr_hosted_gpu_open(const char *provider, size_t size_bytes,
                             void (*describe)(fr_hosted_gpu *device), fr_gpu **gpu, fr_error *err);

/* Finds a device that was opened before. */
fr_status fr_hosted_gpu_find(int number, fr_device **device, fr_error *err);

/* The host keeps all that streams need, so a stream is just its device. */
static inline fr_hosted_gpu *fr_hosted_gpu_of(fr_gpu_stream *stream) {
    return (fr_hosted_gpu *)stream;
}

#endif
