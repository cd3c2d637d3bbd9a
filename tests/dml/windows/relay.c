/* A DirectML.dll for tests, which passes all on to the real one that REAL_DIRECTML names. On the
 * way it fills Wine's gaps, counts calls, and makes some fail on request. */
#define COBJMACROS
#include <d3d12.h>
#include <dxgi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "providers/dml/windows/directml.h"

#define EXPORT __declspec(dllexport)

/* DXGI is not among the headers that declarations.cc has. */
_Static_assert(offsetof(IDXGIFactory1Vtbl, EnumAdapters1) ==
                       FR_SLOT_IDXGIFactory1_EnumAdapters1 * sizeof(void *) &&
                   offsetof(IDXGIAdapter1Vtbl, GetDesc1) ==
                       FR_SLOT_IDXGIAdapter1_GetDesc1 * sizeof(void *) &&
                   offsetof(DXGI_ADAPTER_DESC1, Flags) == offsetof(fr_d3d_adapter_desc, flags) &&
                   sizeof(DXGI_ADAPTER_DESC1) == sizeof(fr_d3d_adapter_desc) &&
                   (int)DXGI_ADAPTER_FLAG_SOFTWARE == FR_DXGI_ADAPTER_FLAG_SOFTWARE,
               "the declarations of DXGI agree with its header");

/* Counters. */
EXPORT long compilations, dispatches, executions, copied_bytes, live_operators;

/* Settings; each has no effect while it is 0. */
EXPORT long refused_type;      /* of operator */
EXPORT long refused_last_size; /* of its first input; with the type, limits the refusal to that */
EXPORT long most_buffer_bytes;
EXPORT long removal_reason;

/* ---- Replacing methods ---- */

typedef void (*method)(void);

/* Changes the method for all objects of the class, and keeps the one that it had. */
static void replace(fr_com *object, int slot, method replacement, void *original) {
    method *place = (method *)&object->methods[slot];
    DWORD protection;
    if (*place == replacement)
        return;
    if (original)
        memcpy(original, (const void *)place, sizeof *place);
    VirtualProtect((void *)place, sizeof *place, PAGE_EXECUTE_READWRITE, &protection);
    *place = replacement;
    VirtualProtect((void *)place, sizeof *place, protection, &protection);
}

#define ORIGINAL(interface, name) static fr_##interface##_##name real_##name
#define REPLACE(object, interface, name, replacement)                                              \
    replace(object, FR_SLOT_##interface##_##name, (method)(replacement), (void *)&real_##name)

ORIGINAL(ID3D12CommandQueue, ExecuteCommandLists);
ORIGINAL(ID3D12Device, CreateCommandList);
ORIGINAL(ID3D12Device, CreateCommandQueue);
ORIGINAL(ID3D12Device, CreateCommittedResource);
ORIGINAL(ID3D12Device, GetDeviceRemovedReason);
ORIGINAL(ID3D12GraphicsCommandList, CopyBufferRegion);
ORIGINAL(IDMLCommandRecorder, RecordDispatch);
ORIGINAL(IDMLDevice, CompileOperator);
ORIGINAL(IDMLDevice, CreateCommandRecorder);
ORIGINAL(IDMLDevice, CreateOperator);

/* ---- Wine's gaps ---- */

#define ENUMERATE_META_COMMANDS_SLOT 59 /* of ID3D12Device5 */

/* Wine's is a stub that fails, and DirectML then does not start. */
static fr_hresult enumerate_no_meta_commands(fr_com *device, uint32_t *count, void *descriptions) {
    (void)device, (void)descriptions;
    *count = 0;
    return S_OK;
}

FR_COM_DECLARE_METHOD(ID3D12Device, CheckFeatureSupport, 13, fr_hresult, fr_com *, uint32_t, void *,
                      uint32_t)
ORIGINAL(ID3D12Device, CheckFeatureSupport);

/* Wine claims features that need shader model 6, and then cannot translate such shaders. */
static fr_hresult check_feature(fr_com *device, uint32_t feature, void *answer, uint32_t size) {
    const fr_hresult result = real_CheckFeatureSupport(device, feature, answer, size);
    if (result >= 0 && feature == D3D12_FEATURE_D3D12_OPTIONS1) {
        D3D12_FEATURE_DATA_D3D12_OPTIONS1 *options = answer;
        options->WaveOps = options->Int64ShaderOps = FALSE;
    }
    return result;
}

/* ---- DXGI, for when this file is named dxgi.dll: a system with no GPU ---- */

static uint32_t release_nothing(fr_com *object) {
    (void)object;
    return 1;
}

static fr_hresult describe_renderer(fr_com *adapter, fr_d3d_adapter_desc *desc) {
    (void)adapter;
    *desc = (fr_d3d_adapter_desc){.flags = DXGI_ADAPTER_FLAG_SOFTWARE};
    return S_OK;
}

/* The factory serves as its own adapter. */
static fr_hresult list_renderer(fr_com *factory, uint32_t index, fr_com **adapter) {
    *adapter = index ? NULL : factory;
    return index ? DXGI_ERROR_NOT_FOUND : S_OK;
}

EXPORT HRESULT CreateDXGIFactory1(REFIID riid, void **factory) {
    static const method methods[] = {[FR_SLOT_IUnknown_Release] = (method)release_nothing,
                                     [FR_SLOT_IDXGIAdapter1_GetDesc1] = (method)describe_renderer,
                                     [FR_SLOT_IDXGIFactory1_EnumAdapters1] = (method)list_renderer};
    static fr_com only_one = {methods};
    (void)riid;
    *factory = &only_one;
    return S_OK;
}

/* ---- Direct3D ---- */

static void execute_lists(fr_com *queue, uint32_t count, fr_com *const *lists) {
    InterlockedAdd(&executions, (long)count);
    real_ExecuteCommandLists(queue, count, lists);
}

static fr_hresult create_queue(fr_com *device, const fr_d3d_queue_desc *desc, const fr_guid *id,
                               fr_com **queue) {
    const fr_hresult result = real_CreateCommandQueue(device, desc, id, queue);
    if (result >= 0)
        REPLACE(*queue, ID3D12CommandQueue, ExecuteCommandLists, execute_lists);
    return result;
}

static void copy_region(fr_com *list, fr_com *target, uint64_t target_offset, fr_com *source,
                        uint64_t source_offset, uint64_t size_bytes) {
    InterlockedAdd(&copied_bytes, (long)size_bytes);
    real_CopyBufferRegion(list, target, target_offset, source, source_offset, size_bytes);
}

static fr_hresult create_list(fr_com *device, uint32_t nodes, uint32_t type, fr_com *allocator,
                              fr_com *state, const fr_guid *id, fr_com **list) {
    const fr_hresult result =
        real_CreateCommandList(device, nodes, type, allocator, state, id, list);
    if (result >= 0)
        REPLACE(*list, ID3D12GraphicsCommandList, CopyBufferRegion, copy_region);
    return result;
}

static fr_hresult create_resource(fr_com *device, const fr_d3d_heap_properties *heap,
                                  uint32_t flags, const fr_d3d_resource_desc *desc, uint32_t state,
                                  const void *clear, const fr_guid *id, fr_com **resource) {
    if (most_buffer_bytes && desc->width > (uint64_t)most_buffer_bytes)
        return E_OUTOFMEMORY;
    return real_CreateCommittedResource(device, heap, flags, desc, state, clear, id, resource);
}

static fr_hresult get_removal_reason(fr_com *device) {
    return removal_reason ? removal_reason : real_GetDeviceRemovedReason(device);
}

/* ---- DirectML ---- */

/* Each form that tests refuse starts with its first input. */
static bool is_refused(const fr_dml_desc *desc) {
    if (desc->type != (uint32_t)refused_type)
        return false;
    const fr_dml_desc *input = *(const fr_dml_desc *const *)desc->details;
    const fr_dml_buffer_tensor_desc *tensor = input->details;
    return !refused_last_size || tensor->sizes[tensor->rank - 1] == (uint32_t)refused_last_size;
}

static fr_hresult create_operator(fr_com *device, const fr_dml_desc *desc, const fr_guid *id,
                                  fr_com **created) {
    return is_refused(desc) ? E_INVALIDARG : real_CreateOperator(device, desc, id, created);
}

/* A compiled operator holds this as private data, and releases it when it goes. */
static ULONG note_birth(IUnknown *self) {
    (void)self;
    return (ULONG)InterlockedIncrement(&live_operators);
}

static ULONG note_death(IUnknown *self) {
    (void)self;
    return (ULONG)InterlockedDecrement(&live_operators);
}

FR_COM_DECLARE_METHOD(IDMLObject, SetPrivateDataInterface, 5, fr_hresult, fr_com *, const fr_guid *,
                      IUnknown *)

static fr_hresult compile_operator(fr_com *device, fr_com *op, uint32_t flags, const fr_guid *id,
                                   fr_com **compiled) {
    static IUnknownVtbl methods = {.AddRef = note_birth, .Release = note_death};
    static IUnknown witness = {&methods};
    InterlockedIncrement(&compilations);
    const fr_hresult result = real_CompileOperator(device, op, flags, id, compiled);
    return result < 0 ? result
                      : FR_COM_CALL(IDMLObject, SetPrivateDataInterface, *compiled, id, &witness);
}

static void record_dispatch(fr_com *recorder, fr_com *list, fr_com *dispatchable, fr_com *table) {
    InterlockedIncrement(&dispatches);
    real_RecordDispatch(recorder, list, dispatchable, table);
}

static fr_hresult create_recorder(fr_com *device, const fr_guid *id, fr_com **recorder) {
    const fr_hresult result = real_CreateCommandRecorder(device, id, recorder);
    if (result >= 0)
        REPLACE(*recorder, IDMLCommandRecorder, RecordDispatch, record_dispatch);
    return result;
}

typedef fr_hresult device_creator(fr_com *direct3d, uint32_t flags, FR_COM_RESULT);
EXPORT device_creator DMLCreateDevice;

fr_hresult DMLCreateDevice(fr_com *direct3d, uint32_t flags, const fr_guid *id, fr_com **device) {
    HMODULE real = LoadLibraryW(_wgetenv(L"REAL_DIRECTML"));
    if (!real)
        return E_FAIL;
    replace(direct3d, ENUMERATE_META_COMMANDS_SLOT, (method)enumerate_no_meta_commands, NULL);
    REPLACE(direct3d, ID3D12Device, CheckFeatureSupport, check_feature);
    REPLACE(direct3d, ID3D12Device, CreateCommandList, create_list);
    REPLACE(direct3d, ID3D12Device, CreateCommandQueue, create_queue);
    REPLACE(direct3d, ID3D12Device, CreateCommittedResource, create_resource);
    REPLACE(direct3d, ID3D12Device, GetDeviceRemovedReason, get_removal_reason);
    device_creator *create = (device_creator *)(method)GetProcAddress(real, "DMLCreateDevice");
    const fr_hresult result = create(direct3d, flags, id, device);
    if (result >= 0) {
        REPLACE(*device, IDMLDevice, CompileOperator, compile_operator);
        REPLACE(*device, IDMLDevice, CreateCommandRecorder, create_recorder);
        REPLACE(*device, IDMLDevice, CreateOperator, create_operator);
    }
    return result;
}
