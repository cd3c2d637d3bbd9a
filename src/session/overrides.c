#include "session/overrides.h"

#include <stdlib.h>
#include <string.h>

/* The size of the last "label=size" in the list that has this label, or -1. */
static int64_t size_for(const fr_text_list *list, const char *label) {
    for (size_t i = label ? list->count : 0; i-- > 0;) {
        const char *equals = strrchr(list->items[i], '=');
        const size_t label_size = (size_t)(equals - list->items[i]);
        if (strlen(label) == label_size && memcmp(label, list->items[i], label_size) == 0)
            return strtoll(equals + 1, NULL, 10);
    }
    return -1;
}

static fr_status fix_dimensions(const fr_port *port, const fr_options *options, fr_error *err) {
    for (int axis = 0; axis < port->rank; axis++) {
        const int64_t by_name = size_for(&options->sizes_by_name, port->dim_names[axis]);
        const int64_t by_denotation =
            size_for(&options->sizes_by_denotation, port->dim_denotations[axis]);
        const int64_t size = FR_MAX(port->dims[axis], by_name);
        if (by_denotation >= 0 && size >= 0 && by_denotation != size)
            return fr_fail(err, FR_INVALID_ARGUMENT,
                           "axis %d of input '%s' cannot be %" PRId64 ": it is already %" PRId64,
                           axis, port->name, by_denotation, size);
        if (FR_MAX(size, by_denotation) < 0)
            continue;
        ((int64_t *)port->dims)[axis] = FR_MAX(size, by_denotation);
        ((const char **)port->dim_names)[axis] = NULL;
    }
    return FR_OK;
}

/* The values of the main graph by name, less those that are outputs already. */
typedef struct candidates {
    fr_model *model;
    fr_table by_name;
    FR_VECTOR(fr_edge *) chosen;
    fr_error *err;
} candidates;

static char is_output; /* its address stands in the table for a name that needs no adding */

static fr_status list_name(candidates *c, const char *name, void *entry) {
    void **slot = fr_table_slot(&c->by_name, &c->model->arena, name, strlen(name));
    if (slot && !*slot)
        *slot = entry;
    return slot ? FR_OK : fr_out_of_memory(c->err);
}

static fr_status choose(candidates *c, const char *name) {
    void **slot = fr_table_slot(&c->by_name, &c->model->arena, name, strlen(name));
    if (slot && !*slot)
        return fr_fail(c->err, FR_INVALID_ARGUMENT,
                       "extra output '%s' is not a value of the model's main graph", name);
    if (!slot || (*slot != &is_output && !FR_PUSH(&c->model->arena, &c->chosen, *slot)))
        return fr_out_of_memory(c->err);
    *slot = &is_output;
    return FR_OK;
}

static fr_status list_candidates(candidates *c, bool chooses_all) {
    const fr_model *model = c->model;
    for (size_t i = 0; i < model->description->ports[FR_PORT_OUTPUT].count; i++)
        FR_TRY(list_name(c, model->description->ports[FR_PORT_OUTPUT].items[i].name, &is_output));
    FR_EACH_NODE (node, model->graph) {
        for (int i = 0; i < node->output_count; i++) {
            if (node->outputs[i])
                FR_TRY(list_name(c, node->outputs[i]->name, node->outputs[i]));
            if (node->outputs[i] && chooses_all)
                FR_TRY(choose(c, node->outputs[i]->name));
        }
    }
    for (size_t i = 0; i < model->graph->inputs.count; i++)
        FR_TRY(list_name(c, model->graph->inputs.items[i]->name, model->graph->inputs.items[i]));
    for (size_t id = 0; id < model->edges.count; id++)
        if (model->edges.items[id]->constant)
            FR_TRY(list_name(c, model->edges.items[id]->name, model->edges.items[id]));
    return FR_OK;
}

static fr_status add_outputs(fr_model *model, const fr_text_list *names, fr_error *err) {
    candidates c = {.model = model, .err = err};
    bool chooses_all = false;
    for (size_t i = 0; i < names->count; i++)
        chooses_all |= strcmp(names->items[i], "*") == 0;
    FR_TRY(list_candidates(&c, chooses_all));
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], "*") != 0)
            FR_TRY(choose(&c, names->items[i]));

    fr_description *description = model->description;
    const int first = fr_graph_output_count(model->graph);
    if (!fr_node_set_input_count(&model->graph->sink, first + (int)c.chosen.count))
        return fr_out_of_memory(err);
    for (size_t i = 0; i < c.chosen.count; i++) {
        const fr_port port = {.name = fr_arena_string(&description->arena, c.chosen.items[i]->name),
                              .type = "",
                              .rank = -1};
        if (!port.name || !FR_PUSH(&description->arena, &description->ports[FR_PORT_OUTPUT], port))
            return fr_out_of_memory(err);
        fr_node_set_input(&model->graph->sink, first + (int)i, c.chosen.items[i]);
    }
    return FR_OK;
}

static fr_status describe_producer(fr_description *description, const fr_node *node,
                                   size_t position, const fr_edge *edge, fr_error *err) {
    const fr_node *sink = &node->graph->sink;
    FR_EACH_USE (use, edge) {
        if (use->node != sink)
            continue;
        fr_port *port = &description->ports[FR_PORT_OUTPUT].items[use - sink->inputs];
        port->node_name = fr_arena_string(&description->arena, node->name);
        port->operator_name = fr_arena_string(&description->arena, node->op_type);
        port->node_position = position;
        if (!port->node_name || !port->operator_name)
            return fr_out_of_memory(err);
    }
    return FR_OK;
}

/* Done now, since the optimizer may merge the nodes or fold them away. */
static fr_status describe_producers(fr_model *model, fr_error *err) {
    size_t position = 0;
    FR_EACH_NODE (node, model->graph) {
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                FR_TRY(
                    describe_producer(model->description, node, position, node->outputs[i], err));
        position++;
    }
    return FR_OK;
}

fr_status fr_apply_overrides(fr_model *model, const fr_options *options, fr_error *err) {
    model->is_seeded = options->seed.is_set;
    model->next_seed = options->seed.value;
    for (size_t i = 0; i < model->description->ports[FR_PORT_INPUT].count; i++)
        FR_TRY(fix_dimensions(&model->description->ports[FR_PORT_INPUT].items[i], options, err));
    if (options->extra_outputs.count)
        FR_TRY(add_outputs(model, &options->extra_outputs, err));
    return describe_producers(model, err);
}
