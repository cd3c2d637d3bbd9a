/* Opening a device, its memory, and what its errors mean. */
#include "providers/cuda/device.h"

#include <string.h>

#define MOST_DEVICES 64

/* CUDA 13 has dropped the GPUs before Turing. */
#define LEAST_ARCHITECTURE_OF_13 75

/* ---- Errors ---- */

/* After these, every call in the process fails. */
static bool loses_context(int result) {
    return result == FR_CUDA_ERROR_ECC_UNCORRECTABLE || result == FR_CUDA_ERROR_ILLEGAL_ADDRESS ||
           result == FR_CUDA_ERROR_LAUNCH_TIMEOUT || result == FR_CUDA_ERROR_CONTEXT_IS_DESTROYED ||
           result == FR_CUDA_ERROR_ASSERT || result == FR_CUDA_ERROR_UNKNOWN ||
           (result >= FR_CUDA_ERROR_HARDWARE_STACK_ERROR && result <= FR_CUDA_ERROR_LAUNCH_FAILED);
}

static const char *remedy_for(int result) {
    if (loses_context(result))
        return "the device or its context is lost: restart the process, and if that does not help, "
               "look at nvidia-smi and the system's log";
    switch (result) {
    case FR_CUDA_ERROR_OUT_OF_MEMORY:
        return "the device is out of memory: use smaller inputs, or stop other programs that use "
               "it";
    case FR_CUDA_ERROR_NO_DEVICE:
        return "there is no NVIDIA GPU: look at nvidia-smi and CUDA_VISIBLE_DEVICES";
    case FR_CUDA_ERROR_NOT_INITIALIZED:
        return "a forked child cannot use CUDA once its parent has: start it by spawning";
    case FR_CUDA_ERROR_DEVICE_UNAVAILABLE:
        return "another process has the device to itself: stop it, or choose another device_id";
    case FR_CUDA_ERROR_UNSUPPORTED_PTX_VERSION: return "the driver is older than NVRTC: update it";
    default: return "check the driver with nvidia-smi";
    }
}

fr_status fr_cuda_status(const fr_cuda_device *device, int result, const char *action,
                         fr_error *err) {
    if (!result)
        return FR_OK;
    const char *name = NULL;
    device->api.cuGetErrorName(result, &name);
    const fr_status status = result == FR_CUDA_ERROR_OUT_OF_MEMORY ? FR_FAIL : FR_PROVIDER_FAIL;
    return fr_fail(err, status, "cuda:%d could not %s (%s, %d); %s", device->number, action,
                   name ? name : "an unknown error", result, remedy_for(result));
}

fr_status fr_cuda_enter(const fr_cuda_device *device, fr_error *err) {
    return fr_cuda_status(device, device->api.cuCtxPushCurrent_v2(device->context), "be used", err);
}

fr_status fr_cuda_leave(const fr_cuda_device *device, fr_status status) {
    void *context;
    device->api.cuCtxPopCurrent_v2(&context);
    return status;
}

static fr_status leave_with(const fr_cuda_device *device, int result, const char *action,
                            fr_error *err) {
    return fr_cuda_leave(device, fr_cuda_status(device, result, action, err));
}

/* ---- Memory ---- */

static fr_status blame_size(fr_status status, size_t size_bytes, fr_error *err) {
    if (status != FR_OK)
        fr_error_prefix(err, "%zu bytes were needed", size_bytes);
    return status;
}

static fr_status allocate(fr_gpu *gpu, size_t size_bytes, void **address, fr_error *err) {
    const fr_cuda_device *device = (fr_cuda_device *)gpu;
    uint64_t number = 0;
    FR_TRY(fr_cuda_enter(device, err));
    const int result = device->api.cuMemAlloc_v2(&number, size_bytes);
    *address = (void *)(uintptr_t)number; /* NOLINT(performance-no-int-to-ptr): never read here */
    return blame_size(leave_with(device, result, "allocate memory", err), size_bytes, err);
}

static fr_status allocate_staging(fr_gpu *gpu, size_t size_bytes, void **memory, fr_error *err) {
    const fr_cuda_device *device = (fr_cuda_device *)gpu;
    FR_TRY(fr_cuda_enter(device, err));
    const int result = device->api.cuMemHostAlloc(memory, size_bytes, 0);
    return blame_size(leave_with(device, result, "lock pages of the host's memory", err),
                      size_bytes, err);
}

/* A context that is lost has taken its memory with it. */
static void release_either(fr_cuda_device *device, void *address, bool is_staging) {
    fr_error ignored;
    atomic_fetch_add(&device->release_count, 1);
    if (fr_cuda_enter(device, &ignored) != FR_OK)
        return;
    if (is_staging)
        device->api.cuMemFreeHost(address);
    else
        device->api.cuMemFree_v2((uintptr_t)address);
    fr_cuda_leave(device, FR_OK);
}

static void release(fr_gpu *gpu, void *address) {
    release_either((fr_cuda_device *)gpu, address, false);
}

static void release_staging(fr_gpu *gpu, void *memory) {
    release_either((fr_cuda_device *)gpu, memory, true);
}

static fr_status check_address(fr_device *self, const void *address, fr_error *err) {
    const fr_cuda_device *device = (fr_cuda_device *)self;
    int number = -1;
    FR_TRY(fr_cuda_enter(device, err));
    const int result = device->api.cuPointerGetAttribute(
        &number, FR_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (uintptr_t)address);
    FR_TRY(leave_with(device, result == FR_CUDA_ERROR_INVALID_VALUE ? 0 : result,
                      "look up an address", err));
    if (number == device->number)
        return FR_OK;
    return fr_fail(err, FR_INVALID_ARGUMENT, "the address %p is not in the memory of %s", address,
                   self->name);
}

int fr_cuda_start_transfer(const fr_cuda_device *device, const fr_transfer *transfer,
                           void *stream) {
    const fr_cuda_api *api = &device->api;
    const uint64_t target = (uintptr_t)transfer->target, source = (uintptr_t)transfer->source;
    if (transfer->direction == FR_TO_DEVICE)
        return api->cuMemcpyHtoDAsync_v2(target, transfer->source, transfer->size_bytes, stream);
    if (transfer->direction == FR_TO_HOST)
        return api->cuMemcpyDtoHAsync_v2(transfer->target, source, transfer->size_bytes, stream);
    return api->cuMemcpyDtoDAsync_v2(target, source, transfer->size_bytes, stream);
}

/* The driver's "synchronous" copies may return before the elements are on the device. */
static fr_status copy(fr_device *self, const fr_transfer *transfer, fr_error *err) {
    const fr_cuda_device *device = (fr_cuda_device *)self;
    FR_TRY(fr_cuda_enter(device, err));
    const int result = fr_cuda_start_transfer(device, transfer, NULL);
    return leave_with(device, result ? result : device->api.cuStreamSynchronize(NULL),
                      "copy a tensor", err);
}

static fr_status synchronize(fr_device *self, fr_error *err) {
    fr_cuda_device *device = (fr_cuda_device *)self;
    FR_TRY(fr_cuda_enter(device, err));
    fr_monitor_enter(&device->capture);
    const int result = device->api.cuCtxSynchronize();
    fr_monitor_leave(&device->capture);
    return leave_with(device, result, "finish its work", err);
}

/* ---- Opening ---- */

static const fr_gpu_backend backend = {
    .name = "cuda",
    .long_name = "CUDAExecutionProvider",
    .dtypes = FR_GPU_DTYPES,
    .most_buffers = FR_GPU_MOST_BUFFERS,
    .most_lanes = 512,
    .most_tensor_bytes = SIZE_MAX,
    .most_attention_depth = FR_CUDA_MOST_DEPTH,
    .allocate = allocate,
    .release = release,
    .allocate_staging = allocate_staging,
    .release_staging = release_staging,
    .compile = fr_cuda_compile_code,
    .open_stream = fr_cuda_open_stream,
    .close_stream = fr_cuda_close_stream,
    .submit = fr_cuda_submit,
    .wait = fr_cuda_wait,
    .plan_product = fr_cuda_stream_plan_product,
    .plan_attention = fr_cuda_stream_plan_attention,
};

static _Atomic(fr_cuda_device *) open_devices[MOST_DEVICES];

static int read_architecture(fr_cuda_device *device) {
    const fr_cuda_api *api = &device->api;
    int major = 0, minor = 0;
    int result = api->cuDeviceGet(&device->handle, device->number);
    if (!result)
        result = api->cuDeviceGetAttribute(&major, FR_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                                           device->handle);
    if (!result)
        result = api->cuDeviceGetAttribute(&minor, FR_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                                           device->handle);
    device->architecture = 10 * major + minor;
    return result;
}

static fr_status probe(fr_cuda_device *device, fr_error *err) {
    const fr_cuda_api *api = &device->api;
    int version = 0, count = 0;
    FR_TRY(fr_cuda_load_driver(&device->api, err));
    FR_TRY(fr_cuda_status(device, api->cuInit(0), "start", err));
    FR_TRY(fr_cuda_status(device, api->cuDriverGetVersion(&version), "start", err));
    FR_TRY(fr_cuda_status(device, api->cuDeviceGetCount(&count), "start", err));
    if (version < 12000)
        return fr_fail(
            err, FR_PROVIDER_FAIL,
            "the driver is for CUDA %d.%d; update it to version 525 or later, for CUDA 12",
            version / 1000, version % 1000 / 10);
    if (device->number >= FR_MIN(count, MOST_DEVICES))
        return fr_fail(err, FR_PROVIDER_FAIL,
                       "there is no device %d: the driver shows %d, numbered from 0; check "
                       "device_id and CUDA_VISIBLE_DEVICES",
                       device->number, count);
    FR_TRY(fr_cuda_status(device, read_architecture(device), "describe itself", err));
    return fr_cuda_load_libraries(
        &device->api, version >= 13000 && device->architecture >= LEAST_ARCHITECTURE_OF_13, err);
}

static fr_status create_cublas(fr_cuda_device *device, fr_error *err) {
    FR_TRY(fr_cuda_enter(device, err));
    const int result = device->api.cublasLtCreate(&device->cublas);
    fr_cuda_leave(device, FR_OK);
    if (!result)
        return FR_OK;
    return fr_fail(err, FR_PROVIDER_FAIL,
                   "cuBLASLt could not start on cuda:%d (status %d); check that the device has "
                   "memory free, and that the driver is new enough",
                   device->number, result);
}

static fr_status connect(fr_cuda_device *device, fr_error *err) {
    FR_TRY(probe(device, err));
    const int result = device->api.cuDevicePrimaryCtxRetain(&device->context, device->handle);
    if (fr_cuda_status(device, result, "make a context", err) != FR_OK)
        return err->status = FR_PROVIDER_FAIL;
    const fr_status status = create_cublas(device, err);
    if (status != FR_OK)
        device->api.cuDevicePrimaryCtxRelease_v2(device->handle);
    return status;
}

static fr_cuda_device *find_open(int number) {
    return number < MOST_DEVICES ? atomic_load(&open_devices[number]) : NULL;
}

fr_status fr_cuda_check_device(int number, fr_error *err) {
    return find_open(number) ? FR_OK : probe(&(fr_cuda_device){.number = number}, err);
}

/* Of threads that open a device at once, all but one give theirs up. */
static fr_cuda_device *publish(fr_cuda_device *made) {
    fr_gpu_init(&made->gpu, &backend, made->number);
    made->gpu.device.check_address = check_address;
    made->gpu.device.copy = copy;
    made->gpu.device.synchronize = synchronize;
    fr_monitor_init(&made->capture);
    fr_cuda_device *first = NULL;
    if (atomic_compare_exchange_strong(&open_devices[made->number], &first, made))
        return made;
    made->api.cublasLtDestroy(made->cublas);
    made->api.cuDevicePrimaryCtxRelease_v2(made->handle);
    fr_monitor_deinit(&made->capture);
    fr_monitor_deinit(&made->gpu.monitor);
    return first;
}

fr_status fr_cuda_open_device(int number, fr_cuda_device **device, fr_error *err) {
    *device = find_open(number);
    if (*device)
        return FR_OK;
    fr_cuda_device *made = fr_allocate(&fr_system_allocator, sizeof *made);
    if (!made)
        return fr_out_of_memory(err);
    *made = (fr_cuda_device){.number = number};
    const fr_status status = connect(made, err);
    if (status == FR_OK)
        *device = publish(made);
    if (*device != made)
        fr_release(&fr_system_allocator, made, sizeof *made);
    return status;
}
