/* Each value crosses between host and device at most once, just before the other side first reads
 * it. Weights cross now, and for good. A subgraph's arguments and results are on the host, and the
 * main graph's results stay where they are made. */
#include "ops/copy.h"
#include "providers/gpu/lowering.h"

typedef struct copier {
    fr_gpu_provider *provider;
    fr_model *model;
    fr_arena arena;
    fr_table twins;   /* by twin_key */
    fr_graph **homes; /* by edge, for the inputs of graphs */
    fr_error *err;
} copier;

typedef struct twin_key {
    uint64_t edge_id;
    int order[FR_MAX_RANK]; /* zeros for the plain one */
} twin_key;

static bool lies_on_device(const fr_edge *edge) {
    return edge->producer && fr_op_has(edge->producer->op, FR_OP_ON_DEVICE);
}

static bool must_be_on_host(const fr_node *node, int input) {
    const fr_gpu_step *step = fr_gpu_step_of(node);
    if (!step)
        return true;
    const unsigned host_inputs = step->op.shape_inputs | step->members[0].lowering->host_inputs;
    return (host_inputs & FR_INPUT(input)) != 0;
}

/* One element becomes a uniform, unless it is fed: it may then be on the device, or differ in
 * every run and so keep the commands from repeating. A library's operators have no uniforms. */
static bool may_stay_on_host(const fr_node *node, int input) {
    const fr_gpu_step *step = fr_gpu_step_of(node);
    const fr_edge *edge = fr_node_input(node, input);
    const fr_gpu_member *first = step->members;
    const bool needs_address = input < first->input_count &&
                               (first->lowering->is_heavy || fr_op_has(first->op, FR_OP_VIEW) ||
                                fr_gpu_backend_of(node->provider)->library);
    return !needs_address && (edge->constant || edge->producer) && fr_info_count(&edge->info) == 1;
}

static fr_status reorder(copier *c, const fr_value *weights, const int *order, fr_value *stored) {
    fr_extent from, to;
    int64_t dims[FR_MAX_RANK];
    ptrdiff_t strides[FR_MAX_RANK];
    fr_extent_init(&from, weights);
    for (int i = 0; i < weights->rank; i++) {
        dims[i] = weights->dims[order[i]];
        strides[i] = from.strides[order[i]];
    }
    FR_TRY(fr_value_describe(stored, weights->dtype, dims, weights->rank, c->err));
    FR_TRY(fr_value_allocate(stored, &c->model->heap, c->err));
    fr_extent_init(&to, stored);
    if (stored->count)
        fr_copy_strided(fr_kernels_get(), NULL, stored->data, to.strides, weights->data, strides,
                        to.dims, stored->rank, fr_dtype_size(stored->dtype));
    return FR_OK;
}

/* The twin keeps the shape that the model gives it, whatever order it is stored in. */
static fr_status upload_weights(copier *c, fr_edge *edge, const int *order, fr_edge *twin) {
    if (order)
        FR_TRY(fr_edge_load(c->model, edge, c->err));
    fr_value reordered = {0}, uploaded = *edge->constant;
    uploaded.buffer = NULL;
    fr_status status = order ? reorder(c, edge->constant, order, &reordered) : FR_OK;
    if (status == FR_OK)
        status = fr_gpu_allocate(c->provider->gpu, &c->provider->budget, &uploaded, c->err);
    if (status == FR_OK)
        status = fr_value_transfer(&uploaded, order ? &reordered : edge->constant, c->err);
    if (status == FR_OK && !fr_edge_set_constant(c->model, twin, &uploaded))
        status = fr_out_of_memory(c->err);
    twin->info.value = NULL;
    fr_value_release(&reordered);
    fr_value_release(&uploaded);
    return status;
}

/* The copy goes into the graph that defines the edge, so that it serves every subgraph. */
static fr_status add_copy(copier *c, fr_node *reader, fr_edge *edge, fr_edge *twin) {
    fr_graph *home = edge->producer ? edge->producer->graph : c->homes[edge->id];
    while (reader->graph != home)
        reader = reader->graph->owner;
    fr_node *copy = fr_node_create(home, reader == &home->sink ? NULL : reader, 1, 1);
    if (!copy)
        return fr_out_of_memory(c->err);
    copy->op = lies_on_device(edge) ? &fr_gpu_download_op : &fr_gpu_upload_op;
    copy->op_type = copy->op->name;
    copy->domain = FR_DOMAIN_PRIVATE;
    copy->name = *edge->name ? edge->name : copy->op_type;
    copy->provider = &c->provider->base;
    fr_node_set_input(copy, 0, edge);
    fr_node_set_output(copy, 0, twin);
    twin->info = edge->info;
    twin->info.value = NULL;
    twin->info.content = NULL;
    return FR_OK;
}

static fr_status read_twin(copier *c, fr_node *node, int input) {
    const fr_gpu_step *step = fr_gpu_step_of(node);
    const int *order = step && step->has_weight_order && input == 1 ? step->weight_order : NULL;
    fr_edge *edge = fr_node_input(node, input);
    twin_key key = {edge->id, {0}};
    for (int i = 0; order && i < edge->constant->rank; i++)
        key.order[i] = order[i];
    void **slot = fr_table_slot(&c->twins, &c->arena, &key, sizeof key);
    const bool is_new = slot && !*slot;
    if (is_new)
        *slot = fr_edge_create(c->model, edge->name);
    if (!slot || !*slot)
        return fr_out_of_memory(c->err);
    if (is_new)
        FR_TRY(edge->constant ? upload_weights(c, edge, order, *slot)
                              : add_copy(c, node, edge, *slot));
    fr_node_set_input(node, input, *slot);
    fr_edge_discard_if_unused(c->model, edge);
    return FR_OK;
}

static fr_status serve_inputs(copier *c, fr_node *node) {
    if (node->op && fr_op_has(node->op, FR_OP_READS_SHAPE_ONLY))
        return FR_OK;
    for (int i = 0; i < node->input_count; i++) {
        const fr_edge *edge = fr_node_input(node, i);
        if (edge &&
            (must_be_on_host(node, i) ? lies_on_device(edge)
                                      : !lies_on_device(edge) && !may_stay_on_host(node, i)))
            FR_TRY(read_twin(c, node, i));
    }
    return FR_OK;
}

static fr_status serve_graph(copier *c, fr_graph *graph) {
    for (size_t i = 0; i < graph->inputs.count; i++)
        c->homes[graph->inputs.items[i]->id] = graph;
    FR_EACH_NODE (node, graph) {
        FR_TRY(serve_inputs(c, node));
        FR_EACH_SUBGRAPH (subgraph, node)
            FR_TRY(serve_graph(c, subgraph));
        /* No later pass may take a value on the device for one that it knows on the host. */
        for (int i = 0; fr_gpu_step_of(node) && i < node->output_count; i++)
            if (node->outputs[i])
                node->outputs[i]->info.content = NULL;
    }
    return graph->owner ? serve_inputs(c, &graph->sink) : FR_OK;
}

fr_status fr_gpu_add_copies(fr_gpu_provider *provider, fr_model *model, fr_error *err) {
    copier c = {provider, model, fr_arena_make(model->arena.allocator), .err = err};
    c.homes = FR_NEW(&c.arena, fr_graph *, model->edges.count);
    const fr_status status = c.homes ? serve_graph(&c, model->graph) : fr_out_of_memory(err);
    fr_arena_deinit(&c.arena);
    return status;
}
