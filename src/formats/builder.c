/* What every reader needs while it runs, and the making of attributes. */
#include "formats/builder.h"

#include <inttypes.h>

/* Of subgraphs and calls together, and of types. Passes recurse as deep as subgraphs nest. */
#define MAX_DEPTH 100

/* Setting an attribute looks through the others; no operator has more than a few dozen. */
#define MAX_ATTRIBUTES 256

fr_status fr_builder_remember(fr_builder *b, fr_table *table, fr_string name, const void *item,
                              size_t item_bytes) {
    void **slot = fr_table_slot(table, &b->scratch, name.data, name.size);
    if (slot)
        *slot = fr_arena_copy(&b->scratch, item, item_bytes);
    return slot && *slot ? FR_OK : fr_out_of_memory(b->err);
}

fr_status fr_builder_descend(fr_builder *b) {
    if (b->depth++ > MAX_DEPTH)
        return fr_fail(b->err, FR_INVALID_GRAPH, "it is nested more than %d deep", MAX_DEPTH);
    return FR_OK;
}

fr_status fr_builder_blame_node(fr_builder *b, fr_string name, fr_string op_type,
                                fr_status status) {
    if (status != FR_OK)
        fr_error_prefix(b->err, "node '%.*s' (%.*s)", FR_TEXT_ARGS(name), FR_TEXT_ARGS(op_type));
    return status;
}

fr_status fr_builder_finish(fr_builder *b) {
    for (size_t i = 0; i < b->flaws.count; i++) {
        const fr_flaw *flaw = &b->flaws.items[i];
        if (flaw->edge->use_count)
            return fr_fail(b->err, FR_FAIL, "initializer '%.256s': %s", flaw->edge->name,
                           flaw->message);
    }
    fr_graph *graph = b->model->graph;
    for (size_t i = 0; i < b->overridable_inputs.count; i++)
        if (!FR_PUSH(&b->model->arena, &graph->inputs, b->overridable_inputs.items[i]))
            return fr_out_of_memory(b->err);
    FR_TRY(fr_describe_finish(b));
    return fr_graph_sort(graph, b->err);
}

fr_attribute fr_numbers_attribute(size_t item_bytes, const void *items, size_t count) {
    return item_bytes == sizeof(int64_t)
               ? fr_ints_attribute(NULL, items, count)
               : (fr_attribute){.type = FR_ATTRIBUTE_FLOATS, .count = count, .floats = items};
}

fr_status fr_builder_string_attribute(fr_builder *b, fr_string text, fr_attribute *attribute) {
    text.data = fr_text_copy(&b->model->arena, text);
    *attribute = (fr_attribute){.type = FR_ATTRIBUTE_STRING, .s = text};
    return text.data ? FR_OK : fr_out_of_memory(b->err);
}

fr_status fr_builder_strings_attribute(fr_builder *b, size_t count, fr_string **strings,
                                       fr_attribute *attribute) {
    *strings = FR_NEW(&b->model->arena, fr_string, count);
    *attribute = (fr_attribute){.type = FR_ATTRIBUTE_STRINGS, .count = count, .strings = *strings};
    return *strings ? FR_OK : fr_out_of_memory(b->err);
}

fr_status fr_builder_graph_attribute(fr_builder *b, const fr_scope *outer, fr_node *owner,
                                     fr_scope *inner, fr_attribute *attribute) {
    *inner = (fr_scope){.graph = fr_graph_create(b->model, owner), .outer = outer};
    *attribute = (fr_attribute){.type = FR_ATTRIBUTE_GRAPH, .graph = inner->graph};
    return inner->graph ? FR_OK : fr_out_of_memory(b->err);
}

fr_status fr_builder_refuse_attribute(fr_builder *b, int64_t type, fr_attribute *stand_in) {
    *stand_in = fr_int_attribute(NULL, 0);
    if (b->settings->description_only)
        return FR_OK;
    return fr_fail(b->err, FR_INVALID_GRAPH, "no known operator has attributes of type %" PRId64,
                   type);
}

fr_status fr_builder_add_attribute(fr_builder *b, fr_node *node, fr_string name,
                                   fr_attribute attribute) {
    if (node->attributes.count == MAX_ATTRIBUTES)
        return fr_fail(b->err, FR_INVALID_GRAPH, "a node may have %d attributes at most",
                       MAX_ATTRIBUTES);
    attribute.name = fr_text_copy(&b->model->arena, name);
    if (!attribute.name)
        return fr_out_of_memory(b->err);
    /* A subgraph that is replaced would go on using the edges around it. */
    const fr_attribute *earlier = fr_node_attribute(node, attribute.name);
    if (earlier && earlier->type == FR_ATTRIBUTE_GRAPH)
        return fr_fail(b->err, FR_INVALID_GRAPH, "attribute '%s' is given more than once",
                       attribute.name);
    return fr_node_set_attribute(node, attribute) ? FR_OK : fr_out_of_memory(b->err);
}
