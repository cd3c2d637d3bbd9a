/* What the files of the way through wgpu-native share. */
#ifndef FR_PROVIDERS_WEBGPU_NATIVE_DEVICE_H
#define FR_PROVIDERS_WEBGPU_NATIVE_DEVICE_H

#include "providers/webgpu/backend.h"
#include "providers/webgpu/native/api.h"

typedef struct fr_webgpu_device {
    fr_gpu gpu;             /* first, so that pointers convert */
    fr_gpu_backend backend; /* with the adapter's limits */
    fr_wgpu_api api;
    fr_webgpu_limits limits;
    uint32_t workgroups_per_axis;
    void *handle, *queue;

    /* Errors are caught for the whole device, so one thread uses it at a time. This guards the
     * rest. */
    fr_monitor monitor;
    fr_arena arena;
    FR_VECTOR(void *) buffers; /* by their numbers, less 1; NULL where one was released */
    fr_error failure;          /* the first since entering */
    bool is_lost;
} fr_webgpu_device;

typedef struct fr_webgpu_pipeline {
    void *handle, *layout;
} fr_webgpu_pipeline;

/* ---- device.c ---- */

/* Whatever fails between these two is the second's status, which `fr_webgpu_check` gives early. */
void fr_webgpu_enter(fr_webgpu_device *device);
fr_status fr_webgpu_check(fr_webgpu_device *device, fr_error *err);
fr_status fr_webgpu_leave(fr_webgpu_device *device, fr_error *err);

/* These two are for between entering and leaving. */
void *fr_webgpu_create_buffer(fr_webgpu_device *device, uint64_t uses, size_t size_bytes);
fr_wgpu_binding fr_webgpu_locate(const fr_webgpu_device *device, const void *address);

/* ---- stream.c: the backend's functions on streams ---- */

fr_status fr_webgpu_open_stream(fr_gpu *gpu, const void *settings, fr_gpu_stream **stream,
                                fr_error *err);
void fr_webgpu_close_stream(fr_gpu_stream *stream);
fr_status fr_webgpu_submit(fr_gpu_stream *stream, const fr_gpu_command *commands, size_t size_bytes,
                           fr_error *err);
fr_status fr_webgpu_wait(fr_gpu_stream *stream, fr_error *err);

#endif
