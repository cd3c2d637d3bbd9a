/* What every reader needs while it runs, and the making of attributes. */
#include "formats/loader.h"

#include <inttypes.h>

/* Of subgraphs and calls together, and of types. Passes recurse as deep as subgraphs nest. */
#define MAX_DEPTH 100

/* Setting an attribute looks through the others; no operator has more than a few dozen. */
#define MAX_ATTRIBUTES 256

/* Real models take less than ten times their size; a graph of nothing but tiny nodes, a hundred. */
#define LOADING_BYTES ((size_t)512 << 20)
#define LOADING_BYTES_PER_MODEL_BYTE 256

void fr_loader_count_bytes(fr_loader *l, size_t size_bytes) {
    l->model->size_bytes = fr_size_add(l->model->size_bytes, size_bytes);
    if (l->settings->cap)
        l->settings->cap->limit_bytes = fr_size_add(
            LOADING_BYTES, fr_size_mul(l->model->size_bytes, LOADING_BYTES_PER_MODEL_BYTE));
}

fr_status fr_loader_remember(fr_loader *l, fr_table *table, fr_string name, const void *item,
                             size_t item_bytes) {
    void **slot = fr_table_slot(table, &l->scratch, name.data, name.size);
    if (slot)
        *slot = fr_arena_copy(&l->scratch, item, item_bytes);
    return slot && *slot ? FR_OK : fr_out_of_memory(l->err);
}

fr_status fr_loader_descend(fr_loader *l) {
    if (l->depth++ > MAX_DEPTH)
        return fr_fail(l->err, FR_INVALID_GRAPH, "it is nested more than %d deep", MAX_DEPTH);
    return FR_OK;
}

fr_status fr_loader_blame_node(fr_loader *l, fr_string name, fr_string op_type, fr_status status) {
    if (status != FR_OK)
        fr_error_prefix(l->err, "node '%.*s' (%.*s)", FR_TEXT_ARGS(name), FR_TEXT_ARGS(op_type));
    return status;
}

static fr_status check_required_initializers(fr_loader *l) {
    for (size_t i = 0; i < l->settings->required_initializer_count; i++) {
        const char *name = l->settings->required_initializers[i];
        if (!fr_table_get(&l->replaced, name, strlen(name)))
            return fr_fail(l->err, FR_FAIL, "initializer '%.256s' is to be replaced, but %s", name,
                           fr_table_get(&l->settings->initializers, name, strlen(name))
                               ? "the model has none of that name"
                               : "none of that name was added");
    }
    return FR_OK;
}

fr_status fr_loader_finish(fr_loader *l) {
    FR_TRY(check_required_initializers(l));
    for (size_t i = 0; i < l->flaws.count; i++) {
        const fr_flaw *flaw = &l->flaws.items[i];
        if (flaw->edge->use_count)
            return fr_fail(l->err, FR_FAIL, "initializer '%.256s': %s", flaw->edge->name,
                           flaw->message);
    }
    fr_graph *graph = l->model->graph;
    for (size_t i = 0; i < l->overridable_inputs.count; i++)
        if (!FR_PUSH(&l->model->arena, &graph->inputs, l->overridable_inputs.items[i]))
            return fr_out_of_memory(l->err);
    FR_TRY(fr_describe_finish(l));
    return fr_graph_sort(graph, l->err);
}

fr_attribute fr_numbers_attribute(size_t item_bytes, const void *items, size_t count) {
    return item_bytes == sizeof(int64_t)
               ? fr_ints_attribute(NULL, items, count)
               : (fr_attribute){.type = FR_ATTRIBUTE_FLOATS, .count = count, .floats = items};
}

fr_status fr_loader_string_attribute(fr_loader *l, fr_string text, fr_attribute *attribute) {
    text.data = fr_text_copy(&l->model->arena, text);
    *attribute = (fr_attribute){.type = FR_ATTRIBUTE_STRING, .s = text};
    return text.data ? FR_OK : fr_out_of_memory(l->err);
}

fr_status fr_loader_strings_attribute(fr_loader *l, size_t count, fr_string **strings,
                                      fr_attribute *attribute) {
    *strings = FR_NEW(&l->model->arena, fr_string, count);
    *attribute = (fr_attribute){.type = FR_ATTRIBUTE_STRINGS, .count = count, .strings = *strings};
    return *strings ? FR_OK : fr_out_of_memory(l->err);
}

fr_status fr_loader_graph_attribute(fr_loader *l, const fr_scope *outer, fr_node *owner,
                                    fr_scope *inner, fr_attribute *attribute) {
    *inner = (fr_scope){.graph = fr_graph_create(l->model, owner), .outer = outer};
    *attribute = (fr_attribute){.type = FR_ATTRIBUTE_GRAPH, .graph = inner->graph};
    return inner->graph ? FR_OK : fr_out_of_memory(l->err);
}

fr_status fr_loader_refuse_attribute(fr_loader *l, int64_t type, fr_attribute *stand_in) {
    *stand_in = fr_int_attribute(NULL, 0);
    if (l->settings->description_only)
        return FR_OK;
    return fr_fail(l->err, FR_INVALID_GRAPH, "no known operator has attributes of type %" PRId64,
                   type);
}

fr_status fr_loader_add_attribute(fr_loader *l, fr_node *node, fr_string name,
                                  fr_attribute attribute) {
    if (node->attributes.count == MAX_ATTRIBUTES)
        return fr_fail(l->err, FR_INVALID_GRAPH, "a node may have %d attributes at most",
                       MAX_ATTRIBUTES);
    attribute.name = fr_text_copy(&l->model->arena, name);
    if (!attribute.name)
        return fr_out_of_memory(l->err);
    /* A subgraph that is replaced would go on using the edges around it. */
    const fr_attribute *earlier = fr_node_attribute(node, attribute.name);
    if (earlier && earlier->type == FR_ATTRIBUTE_GRAPH)
        return fr_fail(l->err, FR_INVALID_GRAPH, "attribute '%s' is given more than once",
                       attribute.name);
    return fr_node_set_attribute(node, attribute) ? FR_OK : fr_out_of_memory(l->err);
}
