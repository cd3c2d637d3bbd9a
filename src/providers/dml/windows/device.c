/* Loading the libraries, opening an adapter, and putting failures into words. */
#include "providers/dml/windows/device.h"

#include <stdlib.h>
#include <string.h>

#include "base/library.h"

#define MOST_ADAPTERS 64

/* ---- Failures ---- */

static const char *cause_of_removal(fr_hresult reason) {
    switch (reason) {
    case FR_DXGI_ERROR_DEVICE_REMOVED: return "the GPU was unplugged, or its driver replaced";
    case FR_DXGI_ERROR_DEVICE_HUNG: return "its work took too long; try smaller inputs";
    case FR_DXGI_ERROR_DEVICE_RESET: return "the system reset the GPU";
    default: return "its driver or DirectML failed";
    }
}

fr_status fr_dml_check_presence(const fr_dml_device *device, fr_error *err) {
    fr_hresult reason = FR_COM_CALL(ID3D12Device, GetDeviceRemovedReason, device->direct3d);
    if (reason >= 0 && device->directml)
        reason = FR_COM_CALL(IDMLDevice, GetDeviceRemovedReason, device->directml);
    if (reason >= 0)
        return FR_OK;
    return fr_fail(err, FR_PROVIDER_FAIL,
                   "the device %s was removed (0x%08X: %s); restart the process to use it again",
                   device->gpu.device.name, (unsigned)reason, cause_of_removal(reason));
}

fr_status fr_dml_check(const fr_dml_device *device, fr_hresult result, const char *action,
                       fr_error *err) {
    if (result >= 0)
        return FR_OK;
    FR_TRY(fr_dml_check_presence(device, err));
    if (result == FR_E_OUTOFMEMORY)
        return fr_fail(err, FR_FAIL,
                       "%s is out of memory, and could not %s: use smaller inputs, or stop other "
                       "programs that use it",
                       device->gpu.device.name, action);
    return fr_fail(err, FR_PROVIDER_FAIL, "%s could not %s (0x%08X); try updating the GPU's driver",
                   device->gpu.device.name, action, (unsigned)result);
}

/* ---- Libraries and adapters ---- */

typedef struct entry_points {
    fr_hresult (*CreateDXGIFactory1)(FR_COM_RESULT);
    fr_hresult (*D3D12CreateDevice)(fr_com *adapter, uint32_t feature_level, FR_COM_RESULT);
    fr_hresult (*DMLCreateDevice)(fr_com *direct3d, uint32_t flags, FR_COM_RESULT);
} entry_points;

#define LIBRARY(title, packages, file, function)                                                   \
    {                                                                                              \
        title, packages, (const char *const[]){file, NULL}, (const fr_library_symbol[]) {          \
            {#function, offsetof(entry_points, function)}, {0}                                     \
        }                                                                                          \
    }

static fr_status load_libraries(entry_points *api, fr_error *err) {
    const char *named = getenv("FERRULE_DIRECTML_LIBRARY");
    const fr_library libraries[] = {
        LIBRARY("DXGI", "it is part of Windows", "dxgi.dll", CreateDXGIFactory1),
        LIBRARY("Direct3D 12", "it is part of Windows 10", "d3d12.dll", D3D12CreateDevice),
        LIBRARY("DirectML",
                "it is part of Windows 10 from version 1903, and of NuGet's Microsoft.AI.DirectML; "
                "FERRULE_DIRECTML_LIBRARY may name its file",
                named && *named ? named : "DirectML.dll", DMLCreateDevice)};
    for (size_t i = 0; i < FR_COUNT_OF(libraries); i++)
        if (fr_library_load(&libraries[i], api, err) != FR_OK)
            return err->status = FR_PROVIDER_FAIL;
    return FR_OK;
}

/* Windows lists a renderer of its own after the GPUs, which is slower than the CPU provider. */
static bool is_hardware(fr_com *adapter) {
    fr_d3d_adapter_desc desc;
    return FR_COM_CALL(IDXGIAdapter1, GetDesc1, adapter, &desc) >= 0 &&
           !(desc.flags & FR_DXGI_ADAPTER_FLAG_SOFTWARE);
}

/* Returns how many GPUs there are. */
static int pick_adapter(fr_com *factory, int number, fr_com **picked) {
    int count = 0;
    fr_com *adapter = NULL;
    for (uint32_t i = 0;
         i < MOST_ADAPTERS && FR_COM_CALL(IDXGIFactory1, EnumAdapters1, factory, i, &adapter) >= 0;
         i++) {
        if (is_hardware(adapter) && count++ == number)
            *picked = adapter;
        else
            fr_com_release(&adapter);
    }
    return count;
}

static fr_status find_adapter(const entry_points *api, int number, fr_com **adapter,
                              fr_error *err) {
    fr_com *factory = NULL;
    const fr_hresult result = api->CreateDXGIFactory1(FR_IID_IDXGIFactory1, &factory);
    const int count = result >= 0 ? pick_adapter(factory, number, adapter) : 0;
    fr_com_release(&factory);
    if (!count)
        return fr_fail(err, FR_PROVIDER_FAIL,
                       "Windows lists no adapter that is a GPU; install or update its driver");
    if (number >= count)
        return fr_fail(err, FR_PROVIDER_FAIL,
                       "device_id is %d, but the adapters are numbered from 0 to %d", number,
                       count - 1);
    return FR_OK;
}

/* ---- Opening ---- */

static fr_status connect(fr_dml_device *device, const entry_points *api, fr_com *adapter,
                         fr_error *err) {
    fr_hresult result = api->D3D12CreateDevice(adapter, FR_D3D_FEATURE_LEVEL_11_0,
                                               FR_IID_ID3D12Device, &device->direct3d);
    if (result < 0)
        return fr_fail(err, FR_PROVIDER_FAIL,
                       "Direct3D 12 could not open the adapter (0x%08X); update the GPU's driver, "
                       "or choose another with device_id",
                       (unsigned)result);
    result = api->DMLCreateDevice(device->direct3d, 0, FR_IID_IDMLDevice, &device->directml);
    FR_TRY(fr_dml_check(device, result, "start DirectML", err));
    const fr_d3d_queue_desc queue = {.type = FR_D3D12_COMMAND_LIST_TYPE_DIRECT};
    result = FR_COM_CALL(ID3D12Device, CreateCommandQueue, device->direct3d, &queue,
                         FR_IID_ID3D12CommandQueue, &device->queue);
    FR_TRY(fr_dml_check(device, result, "create a queue", err));
    device->descriptor_bytes =
        FR_COM_CALL(ID3D12Device, GetDescriptorHandleIncrementSize, device->direct3d,
                    FR_D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV);
    return fr_dml_open_stream(&device->gpu, NULL, &device->errand_stream, err);
}

static void destroy(fr_dml_device *device) {
    fr_com_release(&device->queue);
    fr_com_release(&device->directml);
    fr_com_release(&device->direct3d);
    fr_monitor_deinit(&device->errand_monitor);
    fr_monitor_deinit(&device->monitor);
    fr_monitor_deinit(&device->gpu.monitor);
    fr_release(&fr_system_allocator, device, sizeof *device);
}

static fr_dml_device *create(int number, const fr_gpu_backend *backend) {
    fr_dml_device *device = fr_allocate(&fr_system_allocator, sizeof *device);
    if (!device)
        return NULL;
    memset(device, 0, sizeof *device);
    fr_gpu_init(&device->gpu, backend, number);
    device->gpu.device.check_address = fr_gpu_refuse_address;
    device->gpu.device.copy = fr_dml_copy;
    device->gpu.device.synchronize = fr_gpu_await_nothing;
    device->arena = fr_arena_make(&fr_system_allocator);
    fr_monitor_init(&device->monitor);
    fr_monitor_init(&device->errand_monitor);
    return device;
}

/* Threads may open one adapter at once, and all then use the device of the first to finish. */
static fr_status publish(_Atomic(fr_dml_device *) *place, fr_dml_device *device,
                         const entry_points *api, fr_com *adapter, fr_error *err) {
    if (!device)
        return fr_out_of_memory(err);
    const fr_status status = connect(device, api, adapter, err);
    fr_dml_device *none = NULL;
    if (status == FR_OK && atomic_compare_exchange_strong(place, &none, device))
        return FR_OK;
    if (status == FR_OK)
        fr_dml_close_stream(device->errand_stream);
    destroy(device);
    return status;
}

fr_status fr_dml_open(int number, const fr_gpu_backend *backend, fr_dml_device **device,
                      fr_error *err) {
    static _Atomic(fr_dml_device *) devices[MOST_ADAPTERS];
    if (number >= MOST_ADAPTERS || !devices[number]) {
        entry_points api;
        fr_com *adapter = NULL;
        FR_TRY(load_libraries(&api, err));
        FR_TRY(find_adapter(&api, number, &adapter, err));
        FR_ASSUME(number < MOST_ADAPTERS);
        const fr_status status =
            device ? publish(&devices[number], create(number, backend), &api, adapter, err) : FR_OK;
        fr_com_release(&adapter);
        if (status != FR_OK || !device)
            return status;
    }
    if (device)
        *device = devices[number];
    return fr_dml_check_presence(devices[number], err);
}
