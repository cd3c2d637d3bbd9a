/* Streams. A submission becomes one command list, which is executed again as it stands while
 * submissions repeat.
 *
 * Between commands, the device's buffers are in the state for unordered access, and staging memory
 * is in the common state. Direct3D promotes a buffer to the first when a list first uses it. */
#include <string.h>

#include "providers/dml/windows/device.h"

#define LEAST_DESCRIPTORS 1024

struct fr_gpu_stream {
    fr_dml_device *device;
    fr_com *allocator, *list, *fence, *recorder, *table, *heap;
    size_t heap_capacity, used_descriptors;
    uint64_t submission_count;
    bool is_busy;

    fr_arena held_arena;
    FR_VECTOR(fr_dml_compiled *) held;

    /* The commands that the list was made from, and the device's count of releases then. */
    fr_arena listed_arena;
    const void *listed;
    size_t listed_bytes, release_count;
};

/* ---- Opening and waiting ---- */

static fr_hresult create_parts(fr_gpu_stream *stream) {
    const fr_dml_device *device = stream->device;
    fr_hresult result = FR_COM_CALL(ID3D12Device, CreateCommandAllocator, device->direct3d,
                                    FR_D3D12_COMMAND_LIST_TYPE_DIRECT,
                                    FR_IID_ID3D12CommandAllocator, &stream->allocator);
    if (result >= 0)
        result = FR_COM_CALL(ID3D12Device, CreateFence, device->direct3d, 0, 0, FR_IID_ID3D12Fence,
                             &stream->fence);
    if (result >= 0)
        result = FR_COM_CALL(IDMLDevice, CreateCommandRecorder, device->directml,
                             FR_IID_IDMLCommandRecorder, &stream->recorder);
    if (result >= 0)
        result = FR_COM_CALL(IDMLDevice, CreateBindingTable, device->directml, NULL,
                             FR_IID_IDMLBindingTable, &stream->table);
    return result;
}

fr_status fr_dml_open_stream(fr_gpu *gpu, const void *settings, fr_gpu_stream **stream,
                             fr_error *err) {
    (void)settings;
    fr_gpu_stream *opened = fr_allocate(&fr_system_allocator, sizeof *opened);
    if (!opened)
        return fr_out_of_memory(err);
    *opened = (fr_gpu_stream){.device = (fr_dml_device *)gpu,
                              .held_arena = fr_arena_make(&fr_system_allocator),
                              .listed_arena = fr_arena_make(&fr_system_allocator)};
    const fr_status status =
        fr_dml_check(opened->device, create_parts(opened), "prepare for commands", err);
    if (status == FR_OK)
        *stream = opened;
    else
        fr_dml_close_stream(opened);
    return status;
}

/* Without an event the call blocks. A removed device completes all its fences. */
static fr_status await_list(fr_gpu_stream *stream, fr_error *err) {
    if (!stream->is_busy)
        return FR_OK;
    stream->is_busy = false;
    const fr_hresult result = FR_COM_CALL(ID3D12Fence, SetEventOnCompletion, stream->fence,
                                          stream->submission_count, NULL);
    FR_TRY(fr_dml_check(stream->device, result, "wait for its work", err));
    return fr_dml_check_presence(stream->device, err);
}

fr_status fr_dml_hold(fr_gpu_stream *stream, fr_dml_compiled *compiled, fr_error *err) {
    if (!FR_PUSH(&stream->held_arena, &stream->held, compiled))
        return fr_out_of_memory(err);
    compiled->references++;
    return FR_OK;
}

fr_status fr_dml_wait(fr_gpu_stream *stream, fr_error *err) {
    const fr_status status = await_list(stream, err);
    while (stream->held.count)
        fr_dml_compiled_release(stream->device, stream->held.items[--stream->held.count]);
    return status;
}

void fr_dml_close_stream(fr_gpu_stream *stream) {
    fr_error ignored;
    (void)fr_dml_wait(stream, &ignored);
    fr_com **parts[] = {&stream->table, &stream->recorder,  &stream->list,
                        &stream->heap,  &stream->allocator, &stream->fence};
    for (size_t i = 0; i < FR_COUNT_OF(parts); i++)
        fr_com_release(parts[i]);
    fr_arena_deinit(&stream->held_arena);
    fr_arena_deinit(&stream->listed_arena);
    fr_release(&fr_system_allocator, stream, sizeof *stream);
}

/* ---- Lists ---- */

static fr_hresult reserve_descriptors(fr_gpu_stream *stream, size_t count) {
    stream->used_descriptors = 0;
    if (stream->heap && count <= stream->heap_capacity)
        return 0;
    fr_com_release(&stream->heap);
    stream->heap_capacity = FR_MIN(FR_MAX(count + count / 4, LEAST_DESCRIPTORS), UINT32_MAX);
    const fr_d3d_descriptor_heap_desc desc = {
        FR_D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV, (uint32_t)stream->heap_capacity,
        .flags = FR_D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE};
    return FR_COM_CALL(ID3D12Device, CreateDescriptorHeap, stream->device->direct3d, &desc,
                       FR_IID_ID3D12DescriptorHeap, &stream->heap);
}

static fr_hresult begin_list(fr_gpu_stream *stream, size_t descriptor_count) {
    stream->listed = NULL;
    fr_hresult result = reserve_descriptors(stream, descriptor_count);
    if (result >= 0)
        result = FR_COM_CALL(ID3D12CommandAllocator, Reset, stream->allocator);
    if (result >= 0)
        result = stream->list
                     ? FR_COM_CALL(ID3D12GraphicsCommandList, Reset, stream->list,
                                   stream->allocator, NULL)
                     : FR_COM_CALL(ID3D12Device, CreateCommandList, stream->device->direct3d, 0,
                                   FR_D3D12_COMMAND_LIST_TYPE_DIRECT, stream->allocator, NULL,
                                   FR_IID_ID3D12GraphicsCommandList, &stream->list);
    if (result >= 0)
        FR_COM_CALL(ID3D12GraphicsCommandList, SetDescriptorHeaps, stream->list, 1, &stream->heap);
    return result;
}

/* `result` is that of all the recording. A list that has failed cannot be reset, so it goes. */
static fr_status end_list(fr_gpu_stream *stream, fr_hresult result, fr_error *err) {
    const fr_hresult closing =
        stream->list ? FR_COM_CALL(ID3D12GraphicsCommandList, Close, stream->list) : result;
    if (result >= 0)
        result = closing;
    if (result < 0)
        fr_com_release(&stream->list);
    FR_TRY(fr_dml_check(stream->device, result, "record its commands", err));
    return fr_dml_check_presence(stream->device, err); /* which is how DirectML reports bindings */
}

static fr_status execute_list(fr_gpu_stream *stream, fr_error *err) {
    fr_com *queue = stream->device->queue;
    FR_COM_CALL(ID3D12CommandQueue, ExecuteCommandLists, queue, 1, &stream->list);
    const fr_hresult result =
        FR_COM_CALL(ID3D12CommandQueue, Signal, queue, stream->fence, ++stream->submission_count);
    stream->is_busy = result >= 0;
    return fr_dml_check(stream->device, result, "start its work", err);
}

/* ---- Copies ---- */

static fr_d3d_barrier transition(fr_com *resource, uint32_t before, uint32_t after) {
    return (fr_d3d_barrier){FR_D3D12_RESOURCE_BARRIER_TYPE_TRANSITION, .resource = resource,
                            .state_before = before, .state_after = after};
}

typedef struct copy_end {
    fr_dml_range range;
    uint32_t usual_state;
} copy_end;

static copy_end locate_end(fr_dml_device *device, const void *address, bool is_staged) {
    return is_staged ? (copy_end){fr_dml_locate_staging(device, address, 0),
                                  FR_D3D12_RESOURCE_STATE_COMMON}
                     : (copy_end){fr_dml_locate(device, address, 0),
                                  FR_D3D12_RESOURCE_STATE_UNORDERED_ACCESS};
}

static void record_copy(fr_gpu_stream *stream, const fr_transfer *transfer) {
    const bool uploads = transfer->direction == FR_TO_DEVICE;
    const copy_end from = locate_end(stream->device, transfer->source, uploads);
    const copy_end to = locate_end(stream->device, transfer->target, !uploads);
    const fr_d3d_barrier barriers[] = {
        transition(from.range.resource, from.usual_state, FR_D3D12_RESOURCE_STATE_COPY_SOURCE),
        transition(to.range.resource, to.usual_state, FR_D3D12_RESOURCE_STATE_COPY_DEST),
        transition(from.range.resource, FR_D3D12_RESOURCE_STATE_COPY_SOURCE, from.usual_state),
        transition(to.range.resource, FR_D3D12_RESOURCE_STATE_COPY_DEST, to.usual_state)};
    FR_COM_CALL(ID3D12GraphicsCommandList, ResourceBarrier, stream->list, 2, barriers);
    FR_COM_CALL(ID3D12GraphicsCommandList, CopyBufferRegion, stream->list, to.range.resource,
                to.range.offset, from.range.resource, from.range.offset, transfer->size_bytes);
    FR_COM_CALL(ID3D12GraphicsCommandList, ResourceBarrier, stream->list, 2, barriers + 2);
}

/* ---- Dispatches ---- */

/* Gives the binding table descriptors that nothing else in the list uses. */
static fr_hresult begin_dispatch(fr_gpu_stream *stream, fr_com *dispatchable, fr_dml_needs needs) {
    fr_dml_table_desc desc = {dispatchable, .descriptor_count = needs.descriptor_count};
    FR_COM_CALL(ID3D12DescriptorHeap, GetCPUDescriptorHandleForHeapStart, stream->heap,
                &desc.cpu_handle);
    FR_COM_CALL(ID3D12DescriptorHeap, GetGPUDescriptorHandleForHeapStart, stream->heap,
                &desc.gpu_handle);
    desc.cpu_handle += stream->used_descriptors * stream->device->descriptor_bytes;
    desc.gpu_handle += stream->used_descriptors * stream->device->descriptor_bytes;
    stream->used_descriptors += needs.descriptor_count;
    return FR_COM_CALL(IDMLBindingTable, Reset, stream->table, &desc);
}

/* The result points to `range`. */
static fr_dml_desc binding_of(const fr_gpu_stream *stream, fr_gpu_buffer buffer,
                              fr_dml_range *range) {
    if (!buffer.address)
        return (fr_dml_desc){FR_DML_BINDING_TYPE_NONE, NULL};
    *range = fr_dml_locate(stream->device, buffer.address, buffer.size_bytes);
    return (fr_dml_desc){FR_DML_BINDING_TYPE_BUFFER, range};
}

static fr_gpu_buffer persistent_buffer(const fr_dml_compiled *compiled) {
    return (fr_gpu_buffer){compiled->persistent, compiled->needs.persistent_bytes};
}

/* Tensors share buffers, so each dispatch waits for the one before it. */
static void end_dispatch(fr_gpu_stream *stream, fr_com *dispatchable, fr_gpu_buffer temporary) {
    static const fr_d3d_barrier barrier = {.type = FR_D3D12_RESOURCE_BARRIER_TYPE_UAV};
    fr_dml_range range;
    const fr_dml_desc binding = binding_of(stream, temporary, &range);
    if (temporary.address)
        FR_COM_CALL(IDMLBindingTable, BindTemporaryResource, stream->table, &binding);
    FR_COM_CALL(IDMLCommandRecorder, RecordDispatch, stream->recorder, stream->list, dispatchable,
                stream->table);
    FR_COM_CALL(ID3D12GraphicsCommandList, ResourceBarrier, stream->list, 1, &barrier);
}

static fr_hresult record_launch(fr_gpu_stream *stream, const fr_gpu_launch *launch) {
    const fr_dml_compiled *compiled = launch->compiled;
    const uint32_t input_count = compiled->op.input_count;
    const fr_gpu_buffer *others = &launch->buffers[input_count];
    const fr_hresult result = begin_dispatch(stream, compiled->handle, compiled->needs);
    if (result < 0)
        return result;
    fr_dml_range ranges[FR_DML_MOST_INPUTS], output_range, persistent_range;
    fr_dml_desc inputs[FR_DML_MOST_INPUTS];
    for (uint32_t i = 0; i < input_count; i++)
        inputs[i] = binding_of(stream, launch->buffers[i], &ranges[i]);
    const fr_dml_desc outputs[2] = {
        binding_of(stream, others[FR_DML_OUTPUT_BUFFER], &output_range)};
    const fr_dml_desc persistent =
        binding_of(stream, persistent_buffer(compiled), &persistent_range);
    FR_COM_CALL(IDMLBindingTable, BindInputs, stream->table, input_count, inputs);
    FR_COM_CALL(IDMLBindingTable, BindOutputs, stream->table, fr_dml_output_count(&compiled->op),
                outputs);
    if (compiled->persistent)
        FR_COM_CALL(IDMLBindingTable, BindPersistentResource, stream->table, &persistent);
    end_dispatch(stream, compiled->handle, others[FR_DML_TEMPORARY_BUFFER]);
    return result;
}

fr_status fr_dml_initialize(fr_gpu_stream *stream, const fr_dml_compiled *compiled,
                            fr_com *initializer, void *temporary, fr_error *err) {
    const fr_dml_needs needs = fr_dml_needs_of(initializer);
    fr_hresult result = begin_list(stream, needs.descriptor_count);
    if (result >= 0)
        result = begin_dispatch(stream, initializer, needs);
    if (result >= 0) {
        fr_dml_range range;
        const fr_dml_desc output = binding_of(stream, persistent_buffer(compiled), &range);
        FR_COM_CALL(IDMLBindingTable, BindOutputs, stream->table, 1, &output);
        end_dispatch(stream, initializer, (fr_gpu_buffer){temporary, needs.temporary_bytes});
    }
    FR_TRY(end_list(stream, result, err));
    FR_TRY(execute_list(stream, err));
    return await_list(stream, err);
}

/* ---- Submissions ---- */

static size_t count_descriptors(const fr_gpu_command *commands, size_t size_bytes) {
    size_t count = 0;
    FR_EACH_COMMAND (command, commands, size_bytes) {
        const fr_gpu_launch *launch = fr_gpu_command_details(command);
        if (command->kind == FR_GPU_LAUNCH)
            count += ((const fr_dml_compiled *)launch->compiled)->needs.descriptor_count;
    }
    return count;
}

static fr_status make_list(fr_gpu_stream *stream, const fr_gpu_command *commands, size_t size_bytes,
                           fr_error *err) {
    stream->release_count = stream->device->release_count;
    fr_hresult result = begin_list(stream, count_descriptors(commands, size_bytes));
    FR_EACH_COMMAND (command, commands, size_bytes) {
        if (result >= 0 && command->kind == FR_GPU_LAUNCH)
            result = record_launch(stream, fr_gpu_command_details(command));
        else if (result >= 0)
            record_copy(stream, fr_gpu_command_details(command));
    }
    FR_TRY(end_list(stream, result, err));
    fr_arena_reset(&stream->listed_arena);
    stream->listed = fr_arena_copy(&stream->listed_arena, commands, size_bytes); /* may be NULL */
    stream->listed_bytes = size_bytes;
    return FR_OK;
}

static bool is_listed(const fr_gpu_stream *stream, const void *commands, size_t size_bytes) {
    return stream->listed && stream->release_count == stream->device->release_count &&
           stream->listed_bytes == size_bytes && memcmp(stream->listed, commands, size_bytes) == 0;
}

fr_status fr_dml_submit(fr_gpu_stream *stream, const fr_gpu_command *commands, size_t size_bytes,
                        fr_error *err) {
    FR_TRY(await_list(stream, err));
    if (!is_listed(stream, commands, size_bytes))
        FR_TRY(make_list(stream, commands, size_bytes, err));
    return execute_list(stream, err);
}
