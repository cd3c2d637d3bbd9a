/* Executing lists of commands. A list that comes a second time is captured as a CUDA graph, and
 * from then on costs one launch. Lists are compared byte for byte, addresses and uniforms included,
 * so a replay does exactly what launching the commands would. */
#include <string.h>

#include "providers/cuda/device.h"

/* A run has one list, and one more for each time that the host reads from the device. */
#define KEPT_LISTS 32

/* A graph saves nothing on fewer. */
#define LEAST_GRAPH_COMMANDS 6

typedef struct known_list {
    void *commands;
    size_t size_bytes;
    void *graph; /* NULL until it is captured */
    bool resists_capture;
} known_list;

struct fr_gpu_stream {
    fr_cuda_device *device;
    const fr_cuda_settings *settings;
    /* The first follows the process's default stream, where other libraries make our inputs. Such a
     * stream may not be captured while they use that one, so the second stands in for it then. */
    void *work, *capture;
    unsigned release_count;       /* the device's, when the graphs were captured */
    known_list lists[KEPT_LISTS]; /* the latest first */
    fr_cuda_plans plans;
};

static fr_status launch_command(const fr_gpu_stream *stream, const fr_gpu_command *command,
                                void *handle, fr_error *err) {
    const fr_cuda_device *device = stream->device;
    const void *details = fr_gpu_command_details(command);
    if (command->kind == FR_GPU_PRODUCT)
        return fr_cuda_launch_product(device, stream->settings, details, handle, err);
    if (command->kind == FR_GPU_TRANSFER)
        return fr_cuda_status(device, fr_cuda_start_transfer(device, details, handle),
                              "copy a tensor", err);
    const int result = command->kind == FR_GPU_LAUNCH
                           ? fr_cuda_launch(device, details, handle)
                           : fr_cuda_launch_attention(device, details, handle);
    return fr_cuda_status(device, result, "launch a kernel", err);
}

static fr_status launch_all(const fr_gpu_stream *stream, const fr_gpu_command *commands,
                            size_t size_bytes, void *handle, fr_error *err) {
    FR_EACH_COMMAND (command, commands, size_bytes)
        FR_TRY(launch_command(stream, command, handle, err));
    return FR_OK;
}

/* ---- Graphs ---- */

static void drop_graph(const fr_gpu_stream *stream, known_list *list) {
    if (list->graph)
        stream->device->api.cuGraphExecDestroy(list->graph);
    list->graph = NULL;
}

static void drop_list(const fr_gpu_stream *stream, known_list *list) {
    drop_graph(stream, list);
    fr_release(&fr_system_allocator, list->commands, list->size_bytes);
    *list = (known_list){0};
}

/* A failure here fails nothing: the commands are launched one by one, which reports any real fault.
 */
static void capture(fr_gpu_stream *stream, known_list *list) {
    const fr_cuda_api *api = &stream->device->api;
    void *graph = NULL;
    fr_error ignored;
    fr_monitor_enter(&stream->device->capture);
    bool is_whole =
        !api->cuStreamBeginCapture_v2(stream->capture, FR_CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    if (is_whole) {
        is_whole = launch_all(stream, list->commands, list->size_bytes, stream->capture,
                              &ignored) == FR_OK;
        is_whole &= !api->cuStreamEndCapture(stream->capture, &graph);
    }
    fr_monitor_leave(&stream->device->capture);
    list->resists_capture = !is_whole || api->cuGraphInstantiateWithFlags(&list->graph, graph, 0);
    if (list->resists_capture)
        list->graph = NULL;
    if (graph)
        api->cuGraphDestroy(graph);
}

/* Puts the list first, and returns whether it was known. */
static bool remember(fr_gpu_stream *stream, const fr_gpu_command *commands, size_t size_bytes) {
    known_list *lists = stream->lists;
    size_t place = 0;
    while (place < KEPT_LISTS && (lists[place].size_bytes != size_bytes ||
                                  memcmp(lists[place].commands, commands, size_bytes) != 0))
        place++;
    const bool is_known = place < KEPT_LISTS;
    if (!is_known) {
        drop_list(stream, &lists[--place]);
        void *copy = fr_allocate(&fr_system_allocator, size_bytes);
        if (copy)
            lists[place] =
                (known_list){memcpy(copy, commands, size_bytes), .size_bytes = size_bytes};
    }
    const known_list latest = lists[place];
    memmove(lists + 1, lists, place * sizeof *lists);
    lists[0] = latest;
    return is_known;
}

/* NULL if the commands are to be launched one by one. */
static void *find_graph(fr_gpu_stream *stream, const fr_gpu_command *commands, size_t size_bytes) {
    size_t count = 0;
    FR_EACH_COMMAND (command, commands, size_bytes)
        count++;
    if (!stream->settings->replays || count < LEAST_GRAPH_COMMANDS)
        return NULL;
    /* An address may have been freed and allocated again, and a graph's copies need not follow
     * that. */
    const unsigned release_count = atomic_load(&stream->device->release_count);
    for (size_t i = 0; release_count != stream->release_count && i < KEPT_LISTS; i++)
        drop_graph(stream, &stream->lists[i]);
    stream->release_count = release_count;

    known_list *list = stream->lists;
    if (remember(stream, commands, size_bytes) && !list->graph && !list->resists_capture)
        capture(stream, list);
    return list->graph;
}

/* ---- The backend's functions ---- */

fr_status fr_cuda_submit(fr_gpu_stream *stream, const fr_gpu_command *commands, size_t size_bytes,
                         fr_error *err) {
    const fr_cuda_device *device = stream->device;
    FR_TRY(fr_cuda_enter(device, err));
    void *graph = find_graph(stream, commands, size_bytes);
    return fr_cuda_leave(
        device, graph ? fr_cuda_status(device, device->api.cuGraphLaunch(graph, stream->work),
                                       "launch a graph", err)
                      : launch_all(stream, commands, size_bytes, stream->work, err));
}

fr_status fr_cuda_wait(fr_gpu_stream *stream, fr_error *err) {
    const fr_cuda_device *device = stream->device;
    FR_TRY(fr_cuda_enter(device, err));
    return fr_cuda_leave(
        device,
        fr_cuda_status(device, device->api.cuStreamSynchronize(stream->work), "finish a run", err));
}

fr_status fr_cuda_stream_plan_product(fr_gpu_stream *stream, fr_gpu_product *product,
                                      bool *is_accepted, fr_error *err) {
    return fr_cuda_plan_product(stream->device, stream->settings, &stream->plans, product,
                                is_accepted, err);
}

fr_status fr_cuda_stream_plan_attention(fr_gpu_stream *stream, fr_gpu_attention *attention,
                                        fr_error *err) {
    return fr_cuda_compile_attention(stream->device, attention, err);
}

void fr_cuda_close_stream(fr_gpu_stream *stream) {
    const fr_cuda_device *device = stream->device;
    fr_error ignored;
    const bool has_entered = fr_cuda_enter(device, &ignored) == FR_OK;
    for (size_t i = 0; i < KEPT_LISTS; i++)
        drop_list(stream, &stream->lists[i]);
    if (stream->capture)
        device->api.cuStreamDestroy_v2(stream->capture);
    if (stream->work && !stream->settings->user_stream)
        device->api.cuStreamDestroy_v2(stream->work);
    if (has_entered)
        fr_cuda_leave(device, FR_OK);
    fr_release(&fr_system_allocator, stream, sizeof *stream);
}

static fr_status create_handles(fr_gpu_stream *stream, fr_error *err) {
    const fr_cuda_device *device = stream->device;
    FR_TRY(fr_cuda_enter(device, err));
    int result = device->api.cuStreamCreate(&stream->capture, FR_CU_STREAM_NON_BLOCKING);
    if (!result && !stream->work)
        result = device->api.cuStreamCreate(&stream->work, FR_CU_STREAM_DEFAULT);
    return fr_cuda_leave(device, fr_cuda_status(device, result, "make a stream", err));
}

fr_status fr_cuda_open_stream(fr_gpu *gpu, const void *settings, fr_gpu_stream **stream,
                              fr_error *err) {
    fr_gpu_stream *made = fr_allocate(&fr_system_allocator, sizeof *made);
    if (!made)
        return fr_out_of_memory(err);
    memset(made, 0, sizeof *made);
    made->device = (fr_cuda_device *)gpu;
    made->settings = settings;
    made->work = made->settings->user_stream;
    const fr_status status = create_handles(made, err);
    if (status == FR_OK)
        *stream = made;
    else
        fr_cuda_close_stream(made);
    return status;
}
