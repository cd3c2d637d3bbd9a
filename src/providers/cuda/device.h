/* What the files of the CUDA backend share. */
#ifndef FR_PROVIDERS_CUDA_DEVICE_H
#define FR_PROVIDERS_CUDA_DEVICE_H

#include "providers/cuda/api.h"
#include "providers/gpu/backend.h"

/* attention.cu is compiled for each element type, and each multiple of this depth. */
#define FR_CUDA_DEPTH_STEP 32
#define FR_CUDA_MOST_DEPTH 128

typedef struct fr_cuda_device {
    fr_gpu gpu; /* first, so that pointers convert */
    fr_cuda_api api;
    int number, handle;
    int architecture; /* 90 for compute capability 9.0 */
    void *context;    /* the primary one, which other libraries in the process use too */
    void *cublas;
    fr_monitor capture;        /* held during one, which waiting for the context would spoil */
    atomic_uint release_count; /* of memory, which a captured graph may refer to */
    _Atomic(void *) attention[FR_DTYPE_COUNT][FR_CUDA_MOST_DEPTH / FR_CUDA_DEPTH_STEP];
} fr_cuda_device;

/* A session's options. */
typedef struct fr_cuda_settings {
    bool uses_tf32, replays;
    void *user_stream; /* may be NULL */
    size_t most_workspace_bytes;
} fr_cuda_settings;

/* ---- libraries.c ---- */

fr_status fr_cuda_load_driver(fr_cuda_api *api, fr_error *err);

/* NVRTC and cuBLASLt, of CUDA 12 or, if that is allowed, 13. */
fr_status fr_cuda_load_libraries(fr_cuda_api *api, bool allows_13, fr_error *err);

/* ---- device.c ---- */

/* Fails if the device could not be opened, without the time and memory that opening it takes. */
fr_status fr_cuda_check_device(int number, fr_error *err);
fr_status fr_cuda_open_device(int number, fr_cuda_device **device, fr_error *err);

/* Turns the driver's result into a status. `action` completes "could not". */
fr_status fr_cuda_status(const fr_cuda_device *device, int result, const char *action,
                         fr_error *err);

/* The context is current only between these two, so the caller's own is left alone. */
fr_status fr_cuda_enter(const fr_cuda_device *device, fr_error *err);
fr_status fr_cuda_leave(const fr_cuda_device *device, fr_status status);

/* Returns the driver's result. */
int fr_cuda_start_transfer(const fr_cuda_device *device, const fr_transfer *transfer, void *stream);

/* ---- compiler.c ---- */

/* Gives the kernel named `run`, from the disk's cache if it is there. */
fr_status fr_cuda_compile(fr_cuda_device *device, const char *source, void **function,
                          fr_error *err);

/* ---- kernels.c ---- */

fr_status fr_cuda_compile_code(fr_gpu *gpu, const fr_gpu_code *code, void **compiled,
                               fr_error *err);
fr_status fr_cuda_compile_attention(fr_cuda_device *device, fr_gpu_attention *attention,
                                    fr_error *err);

/* These two return the driver's result. */
int fr_cuda_launch(const fr_cuda_device *device, const fr_gpu_launch *launch, void *stream);
int fr_cuda_launch_attention(const fr_cuda_device *device, const fr_gpu_attention *attention,
                             void *stream);

/* The text of the .cu files beside this one, which the build embeds. */
extern const char fr_cuda_prelude_source[], fr_cuda_attention_source[];

/* ---- product.c ---- */

/* What cuBLASLt chose for recent products. It starts zeroed. */
#define FR_CUDA_PLAN_COUNT 256
typedef struct fr_cuda_plans {
    struct fr_cuda_plan {
        int64_t key[9];
        bool is_accepted;
        fr_cublas_choice choice;
    } items[FR_CUDA_PLAN_COUNT];
} fr_cuda_plans;

fr_status fr_cuda_plan_product(const fr_cuda_device *device, const fr_cuda_settings *settings,
                               fr_cuda_plans *plans, fr_gpu_product *product, bool *is_accepted,
                               fr_error *err);
fr_status fr_cuda_launch_product(const fr_cuda_device *device, const fr_cuda_settings *settings,
                                 const fr_gpu_product *product, void *stream, fr_error *err);

/* ---- stream.c: the backend's functions on streams ---- */

fr_status fr_cuda_open_stream(fr_gpu *gpu, const void *settings, fr_gpu_stream **stream,
                              fr_error *err);
void fr_cuda_close_stream(fr_gpu_stream *stream);
fr_status fr_cuda_submit(fr_gpu_stream *stream, const fr_gpu_command *commands, size_t size_bytes,
                         fr_error *err);
fr_status fr_cuda_wait(fr_gpu_stream *stream, fr_error *err);
fr_status fr_cuda_stream_plan_product(fr_gpu_stream *stream, fr_gpu_product *product,
                                      bool *is_accepted, fr_error *err);
fr_status fr_cuda_stream_plan_attention(fr_gpu_stream *stream, fr_gpu_attention *attention,
                                        fr_error *err);

#endif
