/* Opening a device through wgpu-native; its errors, buffers and pipelines. wgpu-native calls the
 * callbacks of requests and error scopes before it returns. */
#include "providers/webgpu/native/device.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/library.h"
#include "providers/webgpu/webgpu.h"

#define CALLBACK(function, data)                                                                   \
    ((fr_wgpu_callback){NULL, FR_WGPU_SPONTANEOUS, (void (*)(void))(function), (data), NULL})

/* ---- Errors ---- */

static int size_of(fr_string text) {
    return !text.data ? 0 : (int)FR_MIN(text.size, (size_t)800);
}

static void note_error(fr_webgpu_device *device, uint32_t type, fr_string message) {
    if (type == FR_WGPU_NO_ERROR || device->failure.status != FR_OK)
        return;
    if (type == FR_WGPU_OUT_OF_MEMORY)
        fr_error_set(&device->failure, FR_FAIL,
                     "%s is out of memory: use smaller inputs, or stop other programs that use it",
                     device->gpu.device.name);
    else
        fr_error_set(&device->failure, FR_PROVIDER_FAIL,
                     "WebGPU refused the work; use the CPU, and report this: %.*s",
                     size_of(message), message.data);
}

static void on_scope_end(uint32_t status, uint32_t type, fr_string message, void *device,
                         void *unused) {
    (void)status, (void)unused;
    note_error(device, type, message);
}

static void on_stray_error(const void *handle, uint32_t type, fr_string message, void *device,
                           void *unused) {
    (void)handle, (void)unused;
    note_error(device, type, message);
}

static void on_loss(const void *handle, uint32_t reason, fr_string message, void *device,
                    void *unused) {
    (void)handle, (void)reason, (void)message, (void)unused;
    ((fr_webgpu_device *)device)->is_lost = true;
}

static void begin_catching(const fr_webgpu_device *device) {
    device->api.wgpuDevicePushErrorScope(device->handle, FR_WGPU_CATCH_VALIDATION);
    device->api.wgpuDevicePushErrorScope(device->handle, FR_WGPU_CATCH_OUT_OF_MEMORY);
}

static fr_status end_catching(fr_webgpu_device *device, fr_error *err) {
    for (int scope = 0; scope < 2; scope++)
        device->api.wgpuDevicePopErrorScope(device->handle, CALLBACK(on_scope_end, device));
    if (device->is_lost)
        return fr_fail(
            err, FR_PROVIDER_FAIL,
            "%s is lost: restart the process, and if that does not help, look at the system's log",
            device->gpu.device.name);
    if (device->failure.status != FR_OK)
        *err = device->failure;
    return device->failure.status;
}

void fr_webgpu_enter(fr_webgpu_device *device) {
    fr_monitor_enter(&device->monitor);
    device->failure.status = FR_OK;
    begin_catching(device);
}

fr_status fr_webgpu_check(fr_webgpu_device *device, fr_error *err) {
    const fr_status status = end_catching(device, err);
    begin_catching(device);
    return status;
}

fr_status fr_webgpu_leave(fr_webgpu_device *device, fr_error *err) {
    const fr_status status = end_catching(device, err);
    fr_monitor_leave(&device->monitor);
    return status;
}

/* ---- Memory ---- */

void *fr_webgpu_create_buffer(fr_webgpu_device *device, uint64_t uses, size_t size_bytes) {
    if (fr_webgpu_check_size(&device->limits, size_bytes, &device->failure) != FR_OK)
        return NULL;
    return device->api.wgpuDeviceCreateBuffer(
        device->handle, &(fr_wgpu_buffer_descriptor){.uses = uses, .size_bytes = size_bytes});
}

static void **place_of(const fr_webgpu_device *device, const void *address) {
    return &device->buffers.items[fr_webgpu_number_of(address) - 1];
}

fr_wgpu_binding fr_webgpu_locate(const fr_webgpu_device *device, const void *address) {
    return (fr_wgpu_binding){.buffer = *place_of(device, address)};
}

static fr_status allocate(fr_gpu *gpu, size_t size_bytes, void **address, fr_error *err) {
    fr_webgpu_device *device = (fr_webgpu_device *)gpu;
    fr_webgpu_enter(device);
    void *buffer = fr_webgpu_create_buffer(
        device, FR_WGPU_STORAGE | FR_WGPU_COPY_SOURCE | FR_WGPU_COPY_TARGET, size_bytes);
    size_t number = 0;
    while (number < device->buffers.count && device->buffers.items[number])
        number++;
    if (number == device->buffers.count && !FR_PUSH(&device->arena, &device->buffers, NULL))
        fr_error_set(&device->failure, FR_FAIL, "out of memory");
    if (fr_webgpu_check(device, err) == FR_OK)
        device->buffers.items[number] = buffer;
    else if (buffer)
        device->api.wgpuBufferRelease(buffer);
    *address = fr_webgpu_address_of(number + 1);
    return fr_webgpu_leave(device, err);
}

static void release(fr_gpu *gpu, void *address) {
    fr_webgpu_device *device = (fr_webgpu_device *)gpu;
    fr_monitor_enter(&device->monitor);
    void **buffer = place_of(device, address);
    device->api.wgpuBufferRelease(*buffer);
    *buffer = NULL;
    fr_monitor_leave(&device->monitor);
}

/* ---- Pipelines ---- */

/* Between entering and leaving. Gives NULL after a failure. */
static fr_webgpu_pipeline *create_pipeline(fr_webgpu_device *device, fr_string source) {
    const fr_wgpu_api *api = &device->api;
    fr_webgpu_pipeline *pipeline = FR_NEW(&device->arena, fr_webgpu_pipeline, 1);
    if (!pipeline) {
        fr_error_set(&device->failure, FR_FAIL, "out of memory");
        return NULL;
    }
    const fr_wgpu_source text = {{NULL, FR_WGPU_WGSL_SOURCE}, source};
    void *module =
        api->wgpuDeviceCreateShaderModule(device->handle, &(fr_wgpu_header){.next = &text});
    pipeline->handle = api->wgpuDeviceCreateComputePipeline(
        device->handle,
        &(fr_wgpu_pipeline_descriptor){.module = module, .entry_point = {"run", 3}});
    api->wgpuShaderModuleRelease(module);
    fr_error ignored;
    if (fr_webgpu_check(device, &ignored) != FR_OK) {
        api->wgpuComputePipelineRelease(pipeline->handle);
        return NULL;
    }
    pipeline->layout = api->wgpuComputePipelineGetBindGroupLayout(pipeline->handle, 0);
    return pipeline;
}

fr_status fr_webgpu_create_pipeline(fr_gpu *gpu, fr_string source, void **pipeline, fr_error *err) {
    fr_webgpu_device *device = (fr_webgpu_device *)gpu;
    fr_webgpu_enter(device);
    *pipeline = create_pipeline(device, source);
    return fr_webgpu_leave(device, err);
}

/* ---- Opening ---- */

#define SYMBOL(result, name, parameters) {#name, offsetof(fr_wgpu_api, name)},

static fr_status load_library(fr_wgpu_api *api, fr_error *err) {
    static const fr_library_symbol symbols[] = {FR_WGPU_FUNCTIONS(SYMBOL){0}};
    static const char *const usual[] = {"libwgpu_native.so", "libwgpu_native.dylib",
                                        "wgpu_native.dll", NULL};
    fr_arena arena = fr_arena_make(&fr_system_allocator);
    const char *const chosen[] = {fr_path_from_environment(&arena, "FERRULE_WGPU_LIBRARY"), NULL};
    const fr_library library = {
        "wgpu-native 27", "conda-forge: wgpu-native=27; FERRULE_WGPU_LIBRARY may name its file",
        chosen[0] ? chosen : usual, symbols};
    const fr_status status = fr_library_load(&library, api, err);
    fr_arena_deinit(&arena);
    return status == FR_OK ? FR_OK : (err->status = FR_PROVIDER_FAIL);
}

static void on_answer(uint32_t status, void *object, fr_string message, void *result,
                      void *unused) {
    (void)message, (void)unused;
    *(void **)result = status == FR_WGPU_SUCCESS ? object : NULL;
}

/* The device gets all that the adapter allows. */
static void request_device(fr_webgpu_device *device, void *adapter) {
    fr_wgpu_limits limits = {0};
    if (device->api.wgpuAdapterGetLimits(adapter, &limits) != FR_WGPU_SUCCESS)
        return;
    const bool has_halves = device->api.wgpuAdapterHasFeature(adapter, FR_WGPU_SHADER_F16);
    device->limits = (fr_webgpu_limits){(size_t)FR_MIN(limits.buffer_bytes, SIZE_MAX),
                                        (size_t)FR_MIN(limits.storage_binding_bytes, SIZE_MAX),
                                        limits.storage_buffer_count, has_halves};
    device->workgroups_per_axis = limits.workgroups_per_axis;
    const fr_wgpu_device_descriptor descriptor = {
        .feature_count = has_halves,
        .features = &(uint32_t){FR_WGPU_SHADER_F16},
        .limits = &limits,
        .on_loss = CALLBACK(on_loss, device),
        .on_error = {.function = (void (*)(void))on_stray_error, .first = device}};
    device->api.wgpuAdapterRequestDevice(adapter, &descriptor,
                                         CALLBACK(on_answer, (void *)&device->handle));
}

static fr_status connect(fr_webgpu_device *device, bool saves_power, fr_error *err) {
    const fr_wgpu_api *api = &device->api;
    FR_TRY(load_library(&device->api, err));
    const fr_wgpu_adapter_options options = {
        .power_preference = saves_power ? FR_WGPU_LOW_POWER : FR_WGPU_HIGH_PERFORMANCE};
    void *instance = api->wgpuCreateInstance(NULL), *adapter = NULL;
    if (instance)
        api->wgpuInstanceRequestAdapter(instance, &options, CALLBACK(on_answer, (void *)&adapter));
    if (adapter) {
        request_device(device, adapter);
        api->wgpuAdapterRelease(adapter);
    }
    if (instance)
        api->wgpuInstanceRelease(instance);
    if (!device->handle)
        return fr_fail(err, FR_PROVIDER_FAIL,
                       "wgpu-native %s; install or update the GPU's Vulkan driver",
                       adapter ? "could not open the adapter" : "finds no adapter");
    device->queue = api->wgpuDeviceGetQueue(device->handle);
    return FR_OK;
}

static void describe_backend(fr_webgpu_device *device, int number) {
    device->backend = (fr_gpu_backend){.allocate = allocate,
                                       .release = release,
                                       .allocate_staging = fr_gpu_allocate_plain_staging,
                                       .release_staging = fr_gpu_release_plain_staging,
                                       .open_stream = fr_webgpu_open_stream,
                                       .close_stream = fr_webgpu_close_stream,
                                       .submit = fr_webgpu_submit,
                                       .wait = fr_webgpu_wait};
    fr_webgpu_describe(&device->backend, &device->limits);
    fr_gpu_init(&device->gpu, &device->backend, number);
    device->gpu.device.has_offsets = false;
    device->gpu.device.check_address = fr_gpu_refuse_address;
    device->gpu.device.copy = fr_gpu_copy_in_stream;
    device->gpu.device.synchronize = fr_gpu_await_nothing;
    fr_monitor_init(&device->monitor);
}

fr_status fr_webgpu_open(bool saves_power, fr_gpu **gpu, fr_error *err) {
    static fr_webgpu_device devices[2];
    static atomic_flag is_opening = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&is_opening))
        continue; /* only while another thread opens one, which happens once */
    fr_webgpu_device *own = &devices[saves_power];
    *gpu = &own->gpu;
    fr_status status = FR_OK;
    if (!own->handle) {
        own->arena = fr_arena_make(&fr_system_allocator);
        status = connect(own, saves_power, err);
        if (status == FR_OK)
            describe_backend(own, saves_power);
    }
    atomic_flag_clear(&is_opening);
    return status;
}

fr_status fr_webgpu_find_device(int number, fr_device **device, fr_error *err) {
    if (number > 1)
        return fr_fail(err, FR_PROVIDER_FAIL,
                       "there is no device %d: 0 is the fastest, and 1 saves power", number);
    fr_gpu *gpu;
    FR_TRY(fr_webgpu_open(number == 1, &gpu, err));
    *device = &gpu->device;
    return FR_OK;
}

const fr_webgpu_limits *fr_webgpu_limits_of(const fr_gpu *gpu) {
    return &((const fr_webgpu_device *)gpu)->limits;
}
