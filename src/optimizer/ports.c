/* What declared inputs tell inference, and what inference adds to declared outputs. */
#include "optimizer/passes.h"

/* A session checks feeds against their types and fixed sizes, so those are facts. Every free size
 * is a symbol of its own, because equal names do not prove equal sizes. */
static void describe_input(fr_model *model, const fr_port *port, fr_info *info) {
    *info = fr_info_unknown();
    if (port->is_optional)
        return;
    info->kind = port->kind;
    info->dtype = port->dtype;
    if (port->kind == FR_TENSOR && port->rank <= FR_MAX_RANK)
        info->rank = port->rank;
    for (int axis = 0; axis < info->rank; axis++)
        info->dims[axis] =
            port->dims[axis] >= 0 ? fr_dim_of(port->dims[axis]) : fr_dim_symbol(&model->symbols);
}

static const fr_port *input_port(const fr_model *model, size_t index) {
    const fr_model_info *info = &model->description->info;
    const size_t required_count = fr_model_port_count(info, FR_PORT_INPUT);
    return index < required_count
               ? fr_model_port(info, FR_PORT_INPUT, index)
               : fr_model_port(info, FR_PORT_OVERRIDABLE, index - required_count);
}

/* A default is not checked against the declaration, so only what they agree on is a fact. */
static void allow_default(fr_model *model, const fr_value *fallback, fr_info *info) {
    if (info->dtype != fallback->dtype || info->kind != FR_TENSOR)
        *info = fr_info_unknown();
    if (info->rank != fallback->rank)
        info->rank = FR_UNKNOWN_RANK;
    for (int axis = 0; axis < info->rank; axis++)
        if (fr_dim_differ(info->dims[axis], fr_dim_of(fallback->dims[axis])))
            info->dims[axis] = fr_dim_symbol(&model->symbols);
}

void fr_describe_inputs(fr_model *model) {
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        fr_edge *input = model->graph->inputs.items[i];
        describe_input(model, input_port(model, i), &input->info);
        if (input->default_value)
            allow_default(model, input->default_value, &input->info);
    }
}

/* The names of the inputs' free sizes, by symbol. */
static fr_status index_names(fr_model *model, fr_table *names, fr_error *err) {
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        const fr_info *info = &model->graph->inputs.items[i]->info;
        for (int axis = 0; axis < info->rank; axis++) {
            void **slot = fr_table_slot(names, &model->arena, &info->dims[axis], sizeof(fr_dim));
            if (!slot)
                return fr_out_of_memory(err);
            *slot = (void *)input_port(model, i)->dim_names[axis];
        }
    }
    return FR_OK;
}

static bool refine_output(fr_arena *arena, const fr_table *names, const fr_info *info,
                          fr_port *port) {
    if (port->kind == FR_NONE && info->kind == FR_TENSOR && info->dtype != FR_UNDEFINED) {
        port->kind = FR_TENSOR;
        port->dtype = info->dtype;
        port->type = fr_arena_format(arena, "tensor(%s)", fr_dtype_name(info->dtype));
    }
    if (port->kind != FR_TENSOR || info->rank == FR_UNKNOWN_RANK)
        return port->type != NULL;
    int64_t *dims = FR_NEW(arena, int64_t, (size_t)info->rank);
    const char **dim_names = FR_NEW(arena, const char *, (size_t)info->rank);
    const bool is_declared = port->rank == info->rank;
    if (!is_declared)
        port->dim_denotations = FR_NEW(arena, const char *, (size_t)info->rank);
    if (!dims || !dim_names || !port->dim_denotations || !port->type)
        return false;
    for (int axis = 0; axis < info->rank; axis++) {
        dims[axis] = fr_dim_or(info->dims[axis], is_declared ? port->dims[axis] : -1);
        if (dims[axis] < 0 && is_declared)
            dim_names[axis] = port->dim_names[axis];
        if (dims[axis] < 0 && !dim_names[axis])
            dim_names[axis] = fr_table_get(names, &info->dims[axis], sizeof(fr_dim));
    }
    port->rank = info->rank;
    port->dims = dims;
    port->dim_names = dim_names;
    return true;
}

fr_status fr_refine_outputs(fr_model *model, fr_error *err) {
    fr_description *description = model->description;
    fr_table names = {0};
    FR_TRY(index_names(model, &names, err));
    for (int i = 0; i < fr_graph_output_count(model->graph); i++)
        if (!refine_output(&description->arena, &names, &fr_graph_output(model->graph, i)->info,
                           &description->ports[FR_PORT_OUTPUT].items[i]))
            return fr_out_of_memory(err);
    return FR_OK;
}
