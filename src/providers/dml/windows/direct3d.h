/* The parts of Direct3D 12 and DXGI that the provider uses. Enumerations are uint32_t. */
#ifndef FR_PROVIDERS_DML_WINDOWS_DIRECT3D_H
#define FR_PROVIDERS_DML_WINDOWS_DIRECT3D_H

#include "providers/dml/windows/com.h"

#define FR_D3D_CONSTANTS(X)                                                                        \
    X(E_OUTOFMEMORY, (fr_hresult)0x8007000E)                                                       \
    X(DXGI_ERROR_DEVICE_REMOVED, (fr_hresult)0x887A0005)                                           \
    X(DXGI_ERROR_DEVICE_HUNG, (fr_hresult)0x887A0006)                                              \
    X(DXGI_ERROR_DEVICE_RESET, (fr_hresult)0x887A0007)                                             \
    X(DXGI_ADAPTER_FLAG_SOFTWARE, 2)                                                               \
    X(D3D_FEATURE_LEVEL_11_0, 0xB000)                                                              \
    X(D3D12_COMMAND_LIST_TYPE_DIRECT, 0)                                                           \
    X(D3D12_CPU_PAGE_PROPERTY_WRITE_BACK, 3)                                                       \
    X(D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE, 1)                                                \
    X(D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV, 0)                                                   \
    X(D3D12_HEAP_TYPE_CUSTOM, 4)                                                                   \
    X(D3D12_HEAP_TYPE_DEFAULT, 1)                                                                  \
    X(D3D12_MEMORY_POOL_L0, 1)                                                                     \
    X(D3D12_RESOURCE_BARRIER_TYPE_TRANSITION, 0)                                                   \
    X(D3D12_RESOURCE_BARRIER_TYPE_UAV, 2)                                                          \
    X(D3D12_RESOURCE_DIMENSION_BUFFER, 1)                                                          \
    X(D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS, 4)                                               \
    X(D3D12_RESOURCE_STATE_COMMON, 0)                                                              \
    X(D3D12_RESOURCE_STATE_COPY_DEST, 0x400)                                                       \
    X(D3D12_RESOURCE_STATE_COPY_SOURCE, 0x800)                                                     \
    X(D3D12_RESOURCE_STATE_UNORDERED_ACCESS, 8)                                                    \
    X(D3D12_TEXTURE_LAYOUT_ROW_MAJOR, 1)
FR_D3D_CONSTANTS(FR_COM_DECLARE_CONSTANT)

typedef struct fr_d3d_adapter_desc {
    uint16_t name[128];
    uint32_t hardware_ids[4];
    size_t memory_bytes[3];
    uint32_t locally_unique_id[2], flags;
} fr_d3d_adapter_desc;

typedef struct fr_d3d_queue_desc {
    uint32_t type;
    int32_t priority;
    uint32_t flags, node_mask;
} fr_d3d_queue_desc;

typedef struct fr_d3d_descriptor_heap_desc {
    uint32_t type, descriptor_count, flags, node_mask;
} fr_d3d_descriptor_heap_desc;

typedef struct fr_d3d_heap_properties {
    uint32_t type, page_property, memory_pool, node_masks[2];
} fr_d3d_heap_properties;

typedef struct fr_d3d_resource_desc {
    uint32_t dimension;
    uint64_t alignment, width;
    uint32_t height;
    uint16_t depth, mip_levels;
    uint32_t format, sample_count, sample_quality, layout, flags;
} fr_d3d_resource_desc;

typedef struct fr_d3d_barrier {
    uint32_t type, flags;
    fr_com *resource;
    uint32_t subresource, state_before, state_after;
} fr_d3d_barrier;

/* Methods that make an object end with the identifier of its interface, and its place. */
#define FR_COM_RESULT const fr_guid *, fr_com **

FR_COM_DECLARE_METHOD(IDXGIFactory1, EnumAdapters1, 12, fr_hresult, fr_com *, uint32_t, fr_com **)
FR_COM_DECLARE_METHOD(IDXGIAdapter1, GetDesc1, 10, fr_hresult, fr_com *, fr_d3d_adapter_desc *)

#define FR_D3D_METHODS(X)                                                                          \
    X(ID3D12Device, CreateCommandQueue, 8, fr_hresult, fr_com *, const fr_d3d_queue_desc *,        \
      FR_COM_RESULT)                                                                               \
    X(ID3D12Device, CreateCommandAllocator, 9, fr_hresult, fr_com *, uint32_t, FR_COM_RESULT)      \
    X(ID3D12Device, CreateCommandList, 12, fr_hresult, fr_com *, uint32_t, uint32_t, fr_com *,     \
      fr_com *, FR_COM_RESULT)                                                                     \
    X(ID3D12Device, CreateDescriptorHeap, 14, fr_hresult, fr_com *,                                \
      const fr_d3d_descriptor_heap_desc *, FR_COM_RESULT)                                          \
    X(ID3D12Device, GetDescriptorHandleIncrementSize, 15, uint32_t, fr_com *, uint32_t)            \
    X(ID3D12Device, CreateCommittedResource, 27, fr_hresult, fr_com *,                             \
      const fr_d3d_heap_properties *, uint32_t, const fr_d3d_resource_desc *, uint32_t,            \
      const void *, FR_COM_RESULT)                                                                 \
    X(ID3D12Device, CreateFence, 36, fr_hresult, fr_com *, uint64_t, uint32_t, FR_COM_RESULT)      \
    X(ID3D12Device, GetDeviceRemovedReason, 37, fr_hresult, fr_com *)                              \
    X(ID3D12Resource, Map, 8, fr_hresult, fr_com *, uint32_t, const void *, void **)               \
    X(ID3D12CommandAllocator, Reset, 8, fr_hresult, fr_com *)                                      \
    X(ID3D12Fence, SetEventOnCompletion, 9, fr_hresult, fr_com *, uint64_t, void *)                \
    X(ID3D12DescriptorHeap, GetCPUDescriptorHandleForHeapStart, 9, void *, fr_com *, uint64_t *)   \
    X(ID3D12DescriptorHeap, GetGPUDescriptorHandleForHeapStart, 10, void *, fr_com *, uint64_t *)  \
    X(ID3D12GraphicsCommandList, Close, 9, fr_hresult, fr_com *)                                   \
    X(ID3D12GraphicsCommandList, Reset, 10, fr_hresult, fr_com *, fr_com *, fr_com *)              \
    X(ID3D12GraphicsCommandList, CopyBufferRegion, 15, void, fr_com *, fr_com *, uint64_t,         \
      fr_com *, uint64_t, uint64_t)                                                                \
    X(ID3D12GraphicsCommandList, ResourceBarrier, 26, void, fr_com *, uint32_t,                    \
      const fr_d3d_barrier *)                                                                      \
    X(ID3D12GraphicsCommandList, SetDescriptorHeaps, 28, void, fr_com *, uint32_t,                 \
      fr_com *const *)                                                                             \
    X(ID3D12CommandQueue, ExecuteCommandLists, 10, void, fr_com *, uint32_t, fr_com *const *)      \
    X(ID3D12CommandQueue, Signal, 14, fr_hresult, fr_com *, fr_com *, uint64_t)
FR_D3D_METHODS(FR_COM_DECLARE_METHOD)

/* A wrong identifier makes the call that takes it fail. */
#define FR_GUID(first, second, third, ...) (&(const fr_guid){first, second, third, {__VA_ARGS__}})
#define FR_IID_IDXGIFactory1                                                                       \
    FR_GUID(0x770AAE78, 0xF26F, 0x4DBA, 0xA8, 0x29, 0x25, 0x3C, 0x83, 0xD1, 0xB3, 0x87)
#define FR_IID_ID3D12CommandAllocator                                                              \
    FR_GUID(0x6102DEE4, 0xAF59, 0x4B09, 0xB9, 0x99, 0xB4, 0x4D, 0x73, 0xF0, 0x9B, 0x24)
#define FR_IID_ID3D12CommandQueue                                                                  \
    FR_GUID(0x0EC870A6, 0x5D7E, 0x4C22, 0x8C, 0xFC, 0x5B, 0xAA, 0xE0, 0x76, 0x16, 0xED)
#define FR_IID_ID3D12DescriptorHeap                                                                \
    FR_GUID(0x8EFB471D, 0x616C, 0x4F49, 0x90, 0xF7, 0x12, 0x7B, 0xB7, 0x63, 0xFA, 0x51)
#define FR_IID_ID3D12Device                                                                        \
    FR_GUID(0x189819F1, 0x1DB6, 0x4B57, 0xBE, 0x54, 0x18, 0x21, 0x33, 0x9B, 0x85, 0xF7)
#define FR_IID_ID3D12Fence                                                                         \
    FR_GUID(0x0A753DCF, 0xC4D8, 0x4B91, 0xAD, 0xF6, 0xBE, 0x5A, 0x60, 0xD9, 0x5A, 0x76)
#define FR_IID_ID3D12GraphicsCommandList                                                           \
    FR_GUID(0x5B160D0F, 0xAC1B, 0x4185, 0x8B, 0xA8, 0xB3, 0xAE, 0x42, 0xA5, 0xA4, 0x55)
#define FR_IID_ID3D12Resource                                                                      \
    FR_GUID(0x696442BE, 0xA72E, 0x4059, 0xBC, 0x79, 0x5B, 0x5C, 0x98, 0x04, 0x0F, 0xAD)

#endif
