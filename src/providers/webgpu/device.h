/* What the files of the WebGPU backend share. */
#ifndef FR_PROVIDERS_WEBGPU_DEVICE_H
#define FR_PROVIDERS_WEBGPU_DEVICE_H

#include "providers/webgpu/api.h"
#include "providers/webgpu/wgsl.h"

typedef struct fr_webgpu_device {
    fr_gpu gpu;             /* first, so that pointers convert */
    fr_gpu_backend backend; /* with the adapter's limits */
    fr_wgpu_api api;
    fr_wgpu_limits limits;
    void *handle, *queue;

    /* Errors are caught for the whole device, so one thread uses it at a time. This guards the
     * rest. */
    fr_monitor monitor;
    fr_arena arena;
    FR_VECTOR(void *) buffers; /* by the number in their addresses; NULL where one was released */
    fr_table tuned;            /* by fr_wgsl_tuned */
    fr_error failure;          /* the first since entering */
    bool is_lost;
} fr_webgpu_device;

typedef struct fr_webgpu_pipeline {
    void *handle, *layout;
} fr_webgpu_pipeline;

/* ---- device.c ---- */

fr_status fr_webgpu_open_device(bool saves_power, fr_webgpu_device **device, fr_error *err);

/* Whatever fails between these two is the second's status, which `fr_webgpu_check` gives early. */
void fr_webgpu_enter(fr_webgpu_device *device);
fr_status fr_webgpu_check(fr_webgpu_device *device, fr_error *err);
fr_status fr_webgpu_leave(fr_webgpu_device *device, fr_error *err);

/* These two are for between entering and leaving. */
void *fr_webgpu_create_buffer(fr_webgpu_device *device, uint64_t uses, size_t size_bytes);
fr_wgpu_binding fr_webgpu_locate(const fr_webgpu_device *device, const void *address);

fr_status fr_webgpu_compile_tuned(fr_webgpu_device *device, const fr_wgsl_tuned *tuned,
                                  void **compiled, fr_error *err);

/* ---- stream.c: the backend's functions on streams ---- */

fr_status fr_webgpu_open_stream(fr_gpu *gpu, const void *settings, fr_gpu_stream **stream,
                                fr_error *err);
void fr_webgpu_close_stream(fr_gpu_stream *stream);
fr_status fr_webgpu_submit(fr_gpu_stream *stream, const fr_gpu_command *commands, size_t size_bytes,
                           fr_error *err);
fr_status fr_webgpu_wait(fr_gpu_stream *stream, fr_error *err);
fr_status fr_webgpu_plan_product(fr_gpu_stream *stream, fr_gpu_product *product, bool *is_accepted,
                                 fr_error *err);
fr_status fr_webgpu_plan_attention(fr_gpu_stream *stream, fr_gpu_attention *attention,
                                   fr_error *err);

#endif
