/* Editing nodes: their place in a graph, their inputs, outputs and attributes. */
#include <string.h>

#include "graph/graph.h"

static void link_before(fr_node *node, fr_graph *graph, fr_node *successor) {
    node->graph = graph;
    node->next = successor;
    node->previous = successor ? successor->previous : graph->last;
    *(node->previous ? &node->previous->next : &graph->first) = node;
    *(successor ? &successor->previous : &graph->last) = node;
}

static void unlink_node(fr_node *node) {
    *(node->previous ? &node->previous->next : &node->graph->first) = node->next;
    *(node->next ? &node->next->previous : &node->graph->last) = node->previous;
    node->graph = NULL;
}

fr_node *fr_node_create(fr_graph *graph, fr_node *successor, int input_count, int output_count) {
    fr_arena *arena = &graph->model->arena;
    fr_node *node = FR_NEW(arena, fr_node, 1);
    if (!node)
        return NULL;
    *node = (fr_node){.name = "",
                      .domain = "",
                      .op_type = "",
                      .input_count = input_count,
                      .output_count = output_count,
                      .inputs = FR_NEW(arena, fr_use, (size_t)input_count),
                      .outputs = FR_NEW(arena, fr_edge *, (size_t)output_count)};
    if (!node->inputs || !node->outputs)
        return NULL;
    link_before(node, graph, successor);
    return node;
}

static void disconnect_inputs(fr_node *node) {
    for (int i = 0; i < node->input_count; i++)
        fr_node_set_input(node, i, NULL);
}

void fr_node_remove(fr_node *node) {
    FR_EACH_SUBGRAPH (subgraph, node) {
        disconnect_inputs(&subgraph->sink);
        FR_EACH_NODE (inner, subgraph)
            fr_node_remove(inner);
    }
    disconnect_inputs(node);
    unlink_node(node);
}

void fr_node_move(fr_node *node, fr_graph *graph, fr_node *successor) {
    unlink_node(node);
    link_before(node, graph, successor);
}

void fr_node_set_input(fr_node *node, int index, fr_edge *edge) {
    fr_use *use = &node->inputs[index];
    if (use->edge) {
        *(use->previous ? &use->previous->next : &use->edge->uses) = use->next;
        if (use->next)
            use->next->previous = use->previous;
        use->edge->use_count--;
    }
    *use = (fr_use){.edge = edge, .node = node};
    if (edge) {
        use->next = edge->uses;
        if (use->next)
            use->next->previous = use;
        edge->uses = use;
        edge->use_count++;
    }
}

bool fr_node_set_input_count(fr_node *node, int count) {
    fr_use *const old_inputs = node->inputs;
    fr_use *const new_inputs = FR_NEW(&node->graph->model->arena, fr_use, (size_t)count);
    if (!new_inputs)
        return false;
    for (int i = 0; i < node->input_count; i++) {
        fr_edge *edge = old_inputs[i].edge;
        node->inputs = old_inputs;
        fr_node_set_input(node, i, NULL);
        node->inputs = new_inputs;
        if (i < count)
            fr_node_set_input(node, i, edge);
    }
    node->inputs = new_inputs;
    node->input_count = count;
    return true;
}

void fr_node_set_output(fr_node *node, int index, fr_edge *edge) {
    if (node->outputs[index])
        node->outputs[index]->producer = NULL;
    for (int i = 0; edge && edge->producer && i < edge->producer->output_count; i++)
        if (edge->producer->outputs[i] == edge)
            edge->producer->outputs[i] = NULL;
    node->outputs[index] = edge;
    if (edge)
        edge->producer = node;
}

fr_value fr_attribute_as_tensor(const fr_attribute *attribute) {
    const fr_attribute_type type = attribute->type;
    if (type == FR_ATTRIBUTE_TENSOR)
        return *attribute->tensor;
    const bool is_list =
        type == FR_ATTRIBUTE_INTS || type == FR_ATTRIBUTE_FLOATS || type == FR_ATTRIBUTE_STRINGS;
    const fr_dtype dtype = type == FR_ATTRIBUTE_INT || type == FR_ATTRIBUTE_INTS       ? FR_INT64
                           : type == FR_ATTRIBUTE_FLOAT || type == FR_ATTRIBUTE_FLOATS ? FR_FLOAT32
                                                                                       : FR_STRING;
    /* The members of the union all start at one address. */
    return (fr_value){.kind = FR_TENSOR,
                      .dtype = dtype,
                      .rank = is_list,
                      .count = is_list ? attribute->count : 1,
                      .data = (void *)(is_list ? attribute->ints : &attribute->i),
                      .dims = {is_list ? (int64_t)attribute->count : 0}};
}

fr_attribute fr_string_attribute(const char *name, const char *text) {
    return (fr_attribute){.name = name, .type = FR_ATTRIBUTE_STRING, .s = {text, strlen(text)}};
}

fr_attribute *fr_node_attribute(const fr_node *node, const char *name) {
    for (size_t i = 0; i < node->attributes.count; i++)
        if (strcmp(node->attributes.items[i].name, name) == 0)
            return &node->attributes.items[i];
    return NULL;
}

bool fr_node_set_attribute(fr_node *node, fr_attribute attribute) {
    fr_arena *arena = &node->graph->model->arena;
    if (attribute.type == FR_ATTRIBUTE_INTS) {
        attribute.ints = fr_arena_copy(arena, attribute.ints, attribute.count * sizeof(int64_t));
        if (!attribute.ints)
            return false;
    } else if (attribute.type == FR_ATTRIBUTE_FLOATS) {
        attribute.floats = fr_arena_copy(arena, attribute.floats, attribute.count * sizeof(float));
        if (!attribute.floats)
            return false;
    }
    fr_attribute *existing = fr_node_attribute(node, attribute.name);
    if (existing)
        *existing = attribute;
    return existing || FR_PUSH(arena, &node->attributes, attribute);
}

fr_graph *fr_node_subgraph_after(const fr_node *node, const fr_graph *previous) {
    for (size_t i = 0; i < node->attributes.count; i++) {
        const fr_attribute *attribute = &node->attributes.items[i];
        if (attribute->type != FR_ATTRIBUTE_GRAPH)
            continue;
        if (!previous)
            return attribute->graph;
        if (attribute->graph == previous)
            previous = NULL;
    }
    return NULL;
}

void fr_node_blame(const fr_node *node, fr_error *err) {
    fr_error_prefix(err, "node '%s' (%s)", node->name, node->op_type);
}
