#include "formats/export.h"

#include "formats/elements.h"

/* Before this version, every initializer had to be listed as an input. */
#define OLDEST_WRITTEN_IR 4

#define FIRST_OPSET_WITH_SEQUENCE_IDENTITY 14

const fr_port *fr_export_input(const fr_graph *graph, size_t index) {
    if (graph->owner)
        return &graph->declared_inputs.items[index];
    const fr_model_info *info = &graph->model->description->info;
    const size_t required_count = fr_model_port_count(info, FR_PORT_INPUT);
    return index < required_count
               ? fr_model_port(info, FR_PORT_INPUT, index)
               : fr_model_port(info, FR_PORT_OVERRIDABLE, index - required_count);
}

const fr_port *fr_export_output(const fr_graph *graph, size_t index) {
    return graph->owner ? &graph->declared_outputs.items[index]
                        : &graph->model->description->ports[FR_PORT_OUTPUT].items[index];
}

fr_string fr_export_elements(fr_rope *rope, const fr_value *tensor) {
    const size_t size = tensor->dtype == FR_STRING ? 0 : fr_elements_stored_bytes(tensor);
    const unsigned bits = (unsigned)fr_dtype_bits(tensor->dtype);
    if (!size || bits >= 8)
        return (fr_string){tensor->data, size};
    const uint8_t *elements = tensor->data;
    uint8_t *packed = fr_rope_allocate(rope, size, 1);
    for (size_t i = 0; packed && i < tensor->count; i++)
        packed[i / (8 / bits)] |= (uint8_t)((elements[i] & ((1U << bits) - 1)) << (i * bits % 8));
    return (fr_string){(const char *)packed, size};
}

int fr_attribute_type_number(fr_attribute_type type) {
    static const uint8_t numbers[] = {
        [FR_ATTRIBUTE_FLOAT] = 1,  [FR_ATTRIBUTE_INT] = 2,     [FR_ATTRIBUTE_STRING] = 3,
        [FR_ATTRIBUTE_TENSOR] = 4, [FR_ATTRIBUTE_GRAPH] = 5,   [FR_ATTRIBUTE_FLOATS] = 6,
        [FR_ATTRIBUTE_INTS] = 7,   [FR_ATTRIBUTE_STRINGS] = 8, [FR_ATTRIBUTE_TYPE] = 13};
    return numbers[type];
}

static fr_dtype dtype_named(fr_string name) {
    for (int dtype = FR_UNDEFINED + 1; dtype < FR_DTYPE_COUNT; dtype++)
        if (fr_text_is(name, fr_dtype_name((fr_dtype)dtype)))
            return (fr_dtype)dtype;
    return FR_UNDEFINED;
}

fr_type_layer fr_type_peel(const char *spelling) {
    const fr_string text = fr_text_of(spelling);
    const char *inner = strchr(spelling, '(') + 1;
    const fr_string name = {inner, strcspn(inner, ",)")};
    if (fr_text_starts_with(text, "tensor"))
        return (fr_type_layer){FR_TENSOR, dtype_named(name), NULL};
    if (fr_text_starts_with(text, "map"))
        return (fr_type_layer){FR_MAP, dtype_named(name), inner + name.size + 1};
    return (fr_type_layer){fr_text_starts_with(text, "seq") ? FR_SEQUENCE : FR_NONE,
                           .inner = inner};
}

/* ---- Outputs ---- */

static fr_status detach_output(fr_export *e, fr_graph *graph, int index) {
    fr_edge *source = fr_graph_output(graph, index);
    const char *name = graph->owner ? source->name : fr_export_output(graph, (size_t)index)->name;
    fr_node *node = fr_node_create(graph, NULL, 1, 1);
    fr_edge *copy = fr_edge_create(e->model, name);
    if (!node || !copy)
        return fr_out_of_memory(e->err);
    node->name = *name ? name : "Identity";
    node->op_type = "Identity";
    node->opset = e->settings->default_opset;
    copy->info = source->info;
    copy->info.value = NULL;
    fr_node_set_input(node, 0, source);
    fr_node_set_output(node, 0, copy);
    fr_node_set_input(&graph->sink, index, copy);
    return FR_OK;
}

/* Notes the first output that each edge serves. */
static fr_status first_port_of(fr_export *e, fr_table *firsts, const fr_edge *edge,
                               const fr_port *port, const fr_port **first) {
    void **slot = fr_table_slot(firsts, &e->scratch, &edge->id, sizeof edge->id);
    if (!slot)
        return fr_out_of_memory(e->err);
    if (!*slot)
        *slot = (void *)port;
    *first = *slot;
    return FR_OK;
}

/* ONNX Runtime needs each of a subgraph's outputs to come from one of its own nodes. */
static bool subgraph_needs_copy(const fr_export *e, const fr_graph *graph, const fr_edge *edge,
                                bool is_repeat) {
    if (edge->info.kind == FR_SEQUENCE &&
        e->settings->default_opset < FIRST_OPSET_WITH_SEQUENCE_IDENTITY)
        return false;
    return is_repeat || !edge->producer || edge->producer->graph != graph;
}

static fr_status separate_outputs(fr_export *e, fr_graph *graph) {
    FR_EACH_NODE (node, graph)
        FR_EACH_SUBGRAPH (subgraph, node)
            FR_TRY(separate_outputs(e, subgraph));
    fr_table firsts = {0};
    const fr_port *first;
    for (size_t i = 0; !graph->owner && i < graph->inputs.count; i++)
        FR_TRY(
            first_port_of(e, &firsts, graph->inputs.items[i], fr_export_input(graph, i), &first));
    for (int i = 0; i < fr_graph_output_count(graph); i++) {
        const fr_edge *edge = fr_graph_output(graph, i);
        const fr_port *port = fr_export_output(graph, (size_t)i);
        FR_TRY(first_port_of(e, &firsts, edge, port, &first));
        if (graph->owner ? subgraph_needs_copy(e, graph, edge, first != port)
                         : strcmp(first->name, port->name) != 0)
            FR_TRY(detach_output(e, graph, i));
    }
    return FR_OK;
}

/* A name that is listed twice stands for one edge, whatever the optimizer made of the two. */
static fr_status join_repeated_outputs(fr_export *e, fr_graph *graph) {
    fr_table edges = {0};
    for (int i = 0; i < fr_graph_output_count(graph); i++) {
        const char *name = fr_export_output(graph, (size_t)i)->name;
        void **slot = fr_table_slot(&edges, &e->scratch, name, strlen(name));
        if (!slot)
            return fr_out_of_memory(e->err);
        if (!*slot)
            *slot = fr_graph_output(graph, i);
        fr_node_set_input(&graph->sink, i, *slot);
    }
    return FR_OK;
}

/* ---- Names ---- */

/* `wanted` if it is free, else with a number after it; NULL when out of memory. The table counts
 * how often each name was asked for. */
static const char *take_name(fr_export *e, fr_table *taken, const char *wanted) {
    for (const char *name = *wanted ? wanted : "unused"; name;) {
        void **slot = fr_table_slot(taken, &e->scratch, name, strlen(name));
        if (slot && !*slot)
            *slot = FR_NEW(&e->scratch, size_t, 1);
        size_t *count = slot ? *slot : NULL;
        if (!count || ++*count == 1)
            return count ? name : NULL;
        name = fr_arena_format(&e->scratch, "%s_%zu", name, *count);
    }
    return NULL;
}

static fr_status name_edge(fr_export *e, const fr_edge *edge, const char *wanted) {
    if (e->edge_names[edge->id])
        return FR_OK;
    e->edge_names[edge->id] = take_name(e, &e->taken_edge_names, wanted);
    const fr_weight weight = {edge, .value = edge->constant ? edge->constant : edge->default_value};
    if (!e->edge_names[edge->id] || (weight.value && !FR_PUSH(&e->scratch, &e->weights, weight)))
        return fr_out_of_memory(e->err);
    return FR_OK;
}

static fr_status name_node(fr_export *e, fr_node *node) {
    const char *name = take_name(e, &e->taken_node_names, node->name);
    node->mark = e->node_names.count;
    if (!name || !FR_PUSH(&e->scratch, &e->node_names, name))
        return fr_out_of_memory(e->err);
    for (int i = 0; i < node->input_count + node->output_count; i++) {
        const fr_edge *edge =
            i < node->input_count ? fr_node_input(node, i) : node->outputs[i - node->input_count];
        if (edge)
            FR_TRY(name_edge(e, edge, edge->name));
    }
    return FR_OK;
}

/* The main graph's ports come first, so they keep their names. */
static fr_status name_graph(fr_export *e, fr_graph *graph) {
    for (size_t i = 0; i < graph->inputs.count; i++)
        FR_TRY(name_edge(e, graph->inputs.items[i], graph->inputs.items[i]->name));
    for (int i = 0; i < fr_graph_output_count(graph); i++) {
        const fr_edge *edge = fr_graph_output(graph, i);
        FR_TRY(name_edge(e, edge,
                         graph->owner ? edge->name : fr_export_output(graph, (size_t)i)->name));
    }
    FR_EACH_NODE (node, graph)
        FR_TRY(name_node(e, node));
    FR_EACH_NODE (node, graph)
        FR_EACH_SUBGRAPH (subgraph, node)
            FR_TRY(name_graph(e, subgraph));
    return FR_OK;
}

fr_status fr_export_plan(fr_export *e) {
    fr_model *model = e->model;
    e->ir_version = FR_MAX(model->description->info.ir_version, OLDEST_WRITTEN_IR);
    FR_TRY(separate_outputs(e, model->graph));
    FR_TRY(join_repeated_outputs(e, model->graph));
    e->edge_names = FR_NEW(&e->scratch, const char *, model->edges.count);
    if (!e->edge_names)
        return fr_out_of_memory(e->err);
    FR_TRY(name_graph(e, model->graph));
    fr_rope packer = {.arena = &e->scratch};
    for (size_t i = 0; i < e->weights.count; i++)
        e->weights.items[i].stored = fr_export_elements(&packer, e->weights.items[i].value);
    return fr_rope_finish(&packer, e->err);
}
