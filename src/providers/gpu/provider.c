#include "providers/gpu/provider.h"

#include <stdio.h>
#include <string.h>

#include "optimizer/passes.h"
#include "providers/cpu/passes.h"
#include "providers/gpu/lowering.h"
#include "providers/gpu/queue.h"

static fr_status allocate_for_user(fr_device *device, fr_value *tensor, fr_error *err) {
    return fr_gpu_allocate((fr_gpu *)device, NULL, tensor, err);
}

void fr_gpu_init(fr_gpu *gpu, const fr_gpu_backend *backend, int number) {
    *gpu =
        (fr_gpu){.device = {.has_offsets = !backend->only_gathers, .allocate = allocate_for_user},
                 .backend = backend,
                 .arena = fr_arena_make(&fr_system_allocator)};
    snprintf(gpu->device.name, sizeof gpu->device.name, "%s:%d", backend->name, number);
    fr_monitor_init(&gpu->monitor);
}

static fr_status fuse_attention(fr_node *node, fr_error *err) {
    const fr_gpu_backend *backend = fr_gpu_owns(node) ? fr_gpu_backend_of(node->provider) : NULL;
    const fr_dtype dtype =
        backend && node->outputs[0] ? node->outputs[0]->info.dtype : FR_UNDEFINED;
    if (!fr_dtype_in(dtype, FR_FLOATS) || !backend->plan_attention)
        return FR_OK;
    return fr_fuse_attention_at(node, dtype, backend->most_attention_depth, err);
}

static fr_status move_channels_last(fr_node *node, fr_error *err) {
    const bool moves =
        fr_gpu_owns(node) && !((const fr_gpu_provider *)node->provider)->keeps_channels_first;
    return moves ? fr_move_channels_last(node, FR_FLOATS, err) : FR_OK;
}

static fr_status rewrite_for_lowering(fr_node *node, fr_error *err) {
    const fr_gpu_lowering *lowering = fr_gpu_owns(node) ? fr_gpu_lowering_for(node) : NULL;
    return lowering && lowering->rewrite ? lowering->rewrite(node, err) : FR_OK;
}

static fr_status make_fused_steps(fr_graph *graph, fr_error *err) {
    return fr_gpu_make_steps(graph, true, err);
}

static fr_status make_plain_steps(fr_graph *graph, fr_error *err) {
    return fr_gpu_make_steps(graph, false, err);
}

static const fr_pass graph_passes[] = {
    {"AttentionFusion", FR_LEVEL_EXTENDED, .rewrite = fuse_attention},
    {"ChannelsLast", FR_LEVEL_LAYOUT, .rewrite = move_channels_last},
    {"ConstantFolding", FR_LEVEL_LAYOUT, .rewrite = fr_fold_rearrangement},
    {"TransposeOptimizer", FR_LEVEL_LAYOUT, .rewrite = fr_merge_transposes},
    {"CommonSubexpressionElimination", FR_LEVEL_LAYOUT, .run = fr_merge_duplicates},
};
static const fr_pass fusion = {"ElementwiseFusion", FR_LEVEL_EXTENDED, .run = make_fused_steps};

static fr_status compile(const fr_provider *self, fr_model *model, const fr_optimization *settings,
                         fr_error *err) {
    const fr_gpu_library *library = fr_gpu_backend_of(self)->library;
    ((fr_gpu_provider *)self)->logger = settings->logger;
    FR_TRY(fr_gpu_drop_islands(self, model, settings->logger, err));
    FR_TRY(fr_run_passes(model, graph_passes, FR_COUNT_OF(graph_passes), settings, err));
    FR_TRY(fr_gpu_keep_shapes_on_host(model, err));
    FR_TRY(fr_apply_pass(&(fr_pass){.rewrite = rewrite_for_lowering}, model->graph, err));
    FR_TRY(fr_run_passes(model, library ? library->fusion : &fusion, 1, settings, err));
    FR_TRY(fr_apply_pass(&(fr_pass){.run = make_plain_steps}, model->graph, err));
    return fr_gpu_add_copies((fr_gpu_provider *)self, model, err);
}

static bool takes(const fr_provider *self, const fr_node *node) {
    return !fr_gpu_objection(self, node);
}

static fr_queue *create_queue(const fr_provider *self) {
    return fr_gpu_queue_create((fr_gpu_provider *)self);
}

static void stop(const fr_provider *self) {
    fr_release(&fr_system_allocator, (void *)self, ((const fr_gpu_provider *)self)->size_bytes);
}

fr_status fr_gpu_provider_create(fr_gpu *gpu, const fr_gpu_choices *choices,
                                 const fr_provider **provider, fr_error *err) {
    const char *names = choices->cpu_node_names ? choices->cpu_node_names : "";
    const size_t names_bytes = strlen(names) + 1;
    const size_t size_bytes = sizeof(fr_gpu_provider) + choices->settings_bytes + names_bytes;
    fr_gpu_provider *created = fr_allocate(&fr_system_allocator, size_bytes);
    if (!created)
        return fr_out_of_memory(err);
    *created = (fr_gpu_provider){.base = {.name = gpu->backend->name,
                                          .long_name = gpu->backend->long_name,
                                          .takes = takes,
                                          .compile = compile,
                                          .device = &gpu->device,
                                          .create_queue = create_queue,
                                          .stop = stop},
                                 .gpu = gpu,
                                 .budget = {.limit_bytes = choices->limit_bytes},
                                 .keeps_channels_first = choices->keeps_channels_first,
                                 .size_bytes = size_bytes};
    if (choices->settings)
        memcpy(created->settings, choices->settings, choices->settings_bytes);
    created->cpu_node_names =
        memcpy((char *)created->settings + choices->settings_bytes, names, names_bytes);
    *provider = &created->base;
    return FR_OK;
}
