/* The WebGPU backend, and its two ways to a device: native/ and wasm/, of which a build has one.
 *
 * A dispatch may not read one part of a buffer while it writes another, so each tensor has a buffer
 * of its own, and an address is no more than a buffer's number. */
#ifndef FR_PROVIDERS_WEBGPU_BACKEND_H
#define FR_PROVIDERS_WEBGPU_BACKEND_H

#include "providers/webgpu/wgsl.h"

typedef struct fr_webgpu_limits {
    size_t buffer_bytes, binding_bytes;
    size_t buffer_count; /* of a shader */
    size_t has_halves;   /* the feature shader-f16 */
} fr_webgpu_limits;

/* Fills in all that does not depend on the way to the device. */
void fr_webgpu_describe(fr_gpu_backend *backend, const fr_webgpu_limits *limits);

fr_status fr_webgpu_check_size(const fr_webgpu_limits *limits, size_t size_bytes, fr_error *err);

/* Numbers count from 1. */
static inline void *fr_webgpu_address_of(size_t number) {
    return (void *)(number * FR_DEVICE_ALIGNMENT); /* NOLINT(performance-no-int-to-ptr) */
}

static inline size_t fr_webgpu_number_of(const void *address) {
    return (uintptr_t)address / FR_DEVICE_ALIGNMENT;
}

/* ---- What each way supplies ---- */

fr_status fr_webgpu_open(bool saves_power, fr_gpu **gpu, fr_error *err);
const fr_webgpu_limits *fr_webgpu_limits_of(const fr_gpu *gpu);
fr_gpu *fr_webgpu_gpu_of(fr_gpu_stream *stream);
fr_status fr_webgpu_create_pipeline(fr_gpu *gpu, fr_string source, void **pipeline, fr_error *err);

#endif
