/* Models, their edges, and the constants that edges hold. */
#include "graph/graph.h"

fr_model *fr_model_create(const fr_allocator *allocator) {
    fr_model *model = fr_allocate(allocator, sizeof *model);
    if (!model)
        return NULL;
    *model = (fr_model){.arena = fr_arena_make(allocator),
                        .lasting = fr_arena_make(allocator),
                        .heap = fr_heap_make(allocator, false),
                        .symbols = {.arena = &model->arena},
                        .description = fr_description_create(allocator)};
    model->graph = fr_graph_create(model, NULL);
    if (!model->description || !model->graph) {
        fr_model_destroy(model);
        return NULL;
    }
    return model;
}

void fr_model_destroy(fr_model *model) {
    if (!model)
        return;
    for (size_t id = 0; id < model->edges.count; id++) {
        fr_edge *edge = model->edges.items[id];
        if (edge->constant)
            fr_value_release(edge->constant);
        if (edge->default_value)
            fr_value_release(edge->default_value);
    }
    for (size_t i = 0; i < model->sources.count; i++)
        if (model->sources.items[i]->close)
            model->sources.items[i]->close(model->sources.items[i]);
    fr_description_destroy(model->description);
    fr_arena_deinit(&model->lasting);
    fr_arena_deinit(&model->arena);
    fr_release(model->arena.allocator, model, sizeof *model);
}

/* The place of the first source that starts at or below an address. */
static size_t find_source(const fr_model *model, const void *address) {
    size_t low = 0;
    for (size_t high = model->sources.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if ((uintptr_t)model->sources.items[middle]->bytes > (uintptr_t)address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Systems map each file below the last, so there is seldom anything to move. */
bool fr_model_add_source(fr_model *model, fr_source *source) {
    const size_t count = model->sources.count, place = find_source(model, source->bytes);
    if (!FR_PUSH(&model->arena, &model->sources, source)) {
        if (source->close)
            source->close(source);
        return false;
    }
    for (size_t i = count; i > place; i--)
        model->sources.items[i] = model->sources.items[i - 1];
    model->sources.items[place] = source;
    return true;
}

void fr_model_evict(const fr_model *model, const fr_value *value) {
    const size_t place = find_source(model, value->data);
    const fr_source *source = place < model->sources.count ? model->sources.items[place] : NULL;
    if (source && source->evict && (uintptr_t)value->data - (uintptr_t)source->bytes < source->size)
        source->evict(source, value->data, fr_value_bytes(value));
}

fr_graph *fr_graph_create(fr_model *model, fr_node *owner) {
    fr_graph *graph = FR_NEW(&model->arena, fr_graph, 1);
    if (graph)
        *graph = (fr_graph){.model = model, .owner = owner, .sink = {.graph = graph}};
    return graph;
}

fr_edge *fr_edge_create(fr_model *model, const char *name) {
    fr_edge *edge = FR_NEW(&model->arena, fr_edge, 1);
    if (!edge)
        return NULL;
    *edge = (fr_edge){.id = model->edges.count, .name = name, .info = fr_info_unknown()};
    return FR_PUSH(&model->arena, &model->edges, edge) ? edge : NULL;
}

static bool is_aligned(const fr_value *value) {
    return value->kind != FR_TENSOR ||
           (uintptr_t)value->data % fr_dtype_alignment(value->dtype) == 0;
}

bool fr_edge_set_constant(fr_model *model, fr_edge *edge, const fr_value *value) {
    if (!edge->constant)
        edge->constant = FR_NEW(&model->arena, fr_value, 1);
    if (!edge->constant)
        return false;
    for (int i = 0; edge->producer && i < edge->producer->output_count; i++)
        if (edge->producer->outputs[i] == edge)
            fr_node_set_output(edge->producer, i, NULL);
    fr_value_assign(edge->constant, value);
    fr_info_from_value(&edge->info, edge->constant);
    edge->info.value = is_aligned(edge->constant) ? edge->constant : NULL;
    return true;
}

fr_status fr_edge_load(fr_model *model, fr_edge *edge, fr_error *err) {
    if (edge->info.value)
        return FR_OK;
    const fr_value view = *edge->constant;
    FR_TRY(fr_value_clone(edge->constant, &view, &model->heap, err));
    fr_model_evict(model, &view);
    edge->info.value = edge->constant;
    return FR_OK;
}

void fr_edge_discard_if_unused(fr_model *model, fr_edge *edge) {
    if (!edge || !edge->constant || edge->use_count)
        return;
    fr_model_evict(model, edge->constant);
    fr_value_release(edge->constant);
    edge->constant = NULL;
    edge->info.value = NULL;
}

void fr_edge_replace_uses(fr_edge *edge, fr_edge *replacement) {
    while (edge != replacement && edge->uses) {
        fr_node *user = edge->uses->node;
        fr_node_set_input(user, (int)(edge->uses - user->inputs), replacement);
    }
}

fr_node *fr_edge_sole_user(const fr_edge *edge) {
    if (edge->use_count != 1)
        return NULL;
    fr_node *user = edge->uses->node;
    return user == &user->graph->sink ? NULL : user;
}
