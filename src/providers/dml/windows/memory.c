/* Buffers. An address on the device is a buffer's number, above the bits of an offset in it.
 * Staging memory is a buffer in the host's memory, which stays mapped. */
#include <string.h>

#include "providers/dml/windows/device.h"

#define OFFSET_BITS 40
#define MOST_BUFFER_BYTES ((size_t)1 << OFFSET_BITS)

/* Weights pass through so much staging memory at a time. */
#define ERRAND_STAGING_BYTES ((size_t)4 << 20)

static fr_status create_buffer(fr_dml_device *device, const fr_d3d_heap_properties *heap,
                               uint32_t flags, size_t size_bytes, fr_com **resource,
                               fr_error *err) {
    const fr_d3d_resource_desc desc = {.dimension = FR_D3D12_RESOURCE_DIMENSION_BUFFER,
                                       .width = size_bytes,
                                       .height = 1,
                                       .depth = 1,
                                       .mip_levels = 1,
                                       .sample_count = 1,
                                       .layout = FR_D3D12_TEXTURE_LAYOUT_ROW_MAJOR,
                                       .flags = flags};
    const fr_hresult result =
        size_bytes >= MOST_BUFFER_BYTES
            ? FR_E_OUTOFMEMORY
            : FR_COM_CALL(ID3D12Device, CreateCommittedResource, device->direct3d, heap, 0, &desc,
                          FR_D3D12_RESOURCE_STATE_COMMON, NULL, FR_IID_ID3D12Resource, resource);
    const fr_status status = fr_dml_check(device, result, "allocate a buffer", err);
    if (status != FR_OK)
        fr_error_append(err, " (%zu bytes were wanted)", size_bytes);
    return status;
}

/* ---- The device's own memory ---- */

static fr_com **place_of(const fr_dml_device *device, const void *address) {
    return &device->buffers.items[((uintptr_t)address >> OFFSET_BITS) - 1];
}

fr_status fr_dml_allocate(fr_gpu *gpu, size_t size_bytes, void **address, fr_error *err) {
    fr_dml_device *device = (fr_dml_device *)gpu;
    fr_com *resource = NULL;
    FR_TRY(create_buffer(device, &(fr_d3d_heap_properties){.type = FR_D3D12_HEAP_TYPE_DEFAULT},
                         FR_D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS, size_bytes, &resource,
                         err));
    fr_monitor_enter(&device->monitor);
    size_t index = 0;
    while (index < device->buffers.count && device->buffers.items[index])
        index++;
    const bool has_place =
        index < device->buffers.count || FR_PUSH(&device->arena, &device->buffers, NULL);
    if (has_place)
        device->buffers.items[index] = resource;
    fr_monitor_leave(&device->monitor);
    if (!has_place) {
        fr_com_release(&resource);
        return fr_out_of_memory(err);
    }
    *address = (void *)((index + 1) << OFFSET_BITS); /* NOLINT(performance-no-int-to-ptr) */
    return FR_OK;
}

void fr_dml_release(fr_gpu *gpu, void *address) {
    fr_dml_device *device = (fr_dml_device *)gpu;
    device->release_count++;
    fr_monitor_enter(&device->monitor);
    fr_com_release(place_of(device, address));
    fr_monitor_leave(&device->monitor);
}

fr_dml_range fr_dml_locate(fr_dml_device *device, const void *address, size_t size_bytes) {
    fr_monitor_enter(&device->monitor);
    fr_com *resource = *place_of(device, address);
    fr_monitor_leave(&device->monitor);
    return (fr_dml_range){resource, (uintptr_t)address % MOST_BUFFER_BYTES, size_bytes};
}

/* ---- Staging memory ---- */

/* The heap is a custom one, since those for uploading and for reading back each go one way. */
fr_status fr_dml_allocate_staging(fr_gpu *gpu, size_t size_bytes, void **memory, fr_error *err) {
    static const fr_d3d_heap_properties heap = {.type = FR_D3D12_HEAP_TYPE_CUSTOM,
                                                FR_D3D12_CPU_PAGE_PROPERTY_WRITE_BACK,
                                                FR_D3D12_MEMORY_POOL_L0};
    fr_dml_device *device = (fr_dml_device *)gpu;
    fr_com *resource = NULL;
    void *mapped = NULL;
    FR_TRY(create_buffer(device, &heap, 0, size_bytes, &resource, err));
    fr_status status = fr_dml_check(
        device, FR_COM_CALL(ID3D12Resource, Map, resource, 0, NULL, &mapped), "map a buffer", err);
    fr_monitor_enter(&device->monitor);
    if (status == FR_OK &&
        !FR_PUSH(&device->arena, &device->stagings, (fr_dml_staging){resource, mapped, size_bytes}))
        status = fr_out_of_memory(err);
    fr_monitor_leave(&device->monitor);
    if (status == FR_OK)
        *memory = mapped;
    else
        fr_com_release(&resource);
    return status;
}

static fr_dml_staging *staging_of(const fr_dml_device *device, const void *memory) {
    fr_dml_staging *staging = device->stagings.items;
    while ((uintptr_t)memory - (uintptr_t)staging->memory >= staging->size_bytes)
        staging++;
    return staging;
}

void fr_dml_release_staging(fr_gpu *gpu, void *memory) {
    fr_dml_device *device = (fr_dml_device *)gpu;
    device->release_count++;
    fr_monitor_enter(&device->monitor);
    fr_dml_staging *staging = staging_of(device, memory);
    fr_com_release(&staging->resource);
    *staging = device->stagings.items[--device->stagings.count];
    fr_monitor_leave(&device->monitor);
}

fr_dml_range fr_dml_locate_staging(fr_dml_device *device, const void *memory, size_t size_bytes) {
    fr_monitor_enter(&device->monitor);
    const fr_dml_staging staging = *staging_of(device, memory);
    fr_monitor_leave(&device->monitor);
    return (fr_dml_range){staging.resource, (uint64_t)((const char *)memory - staging.memory),
                          size_bytes};
}

/* ---- Copies outside a run ---- */

static fr_status copy_and_wait(fr_dml_device *device, fr_transfer transfer, fr_error *err) {
    const struct {
        fr_gpu_command command;
        fr_transfer details;
    } list = {{FR_GPU_TRANSFER, sizeof list}, transfer};
    FR_TRY(fr_dml_submit(device->errand_stream, &list.command, sizeof list, err));
    return fr_dml_wait(device->errand_stream, err);
}

/* All pass through staging memory, since a buffer cannot be both ends of a copy. */
static fr_status copy_in_parts(fr_dml_device *device, const fr_transfer *whole, fr_error *err) {
    if (!device->errand_staging)
        FR_TRY(fr_dml_allocate_staging(&device->gpu, ERRAND_STAGING_BYTES, &device->errand_staging,
                                       err));
    void *staged = device->errand_staging;
    for (size_t done = 0; done < whole->size_bytes; done += ERRAND_STAGING_BYTES) {
        const size_t size_bytes = FR_MIN(whole->size_bytes - done, ERRAND_STAGING_BYTES);
        const char *source = (const char *)whole->source + done;
        char *target = (char *)whole->target + done;
        if (whole->direction == FR_TO_DEVICE)
            memcpy(staged, source, size_bytes);
        else
            FR_TRY(
                copy_and_wait(device, (fr_transfer){staged, source, size_bytes, FR_TO_HOST}, err));
        if (whole->direction == FR_TO_HOST)
            memcpy(target, staged, size_bytes);
        else
            FR_TRY(copy_and_wait(device, (fr_transfer){target, staged, size_bytes, FR_TO_DEVICE},
                                 err));
    }
    return FR_OK;
}

fr_status fr_dml_copy(fr_device *self, const fr_transfer *transfer, fr_error *err) {
    fr_dml_device *device = (fr_dml_device *)self;
    fr_monitor_enter(&device->errand_monitor);
    const fr_status status = copy_in_parts(device, transfer, err);
    fr_monitor_leave(&device->errand_monitor);
    return status;
}
