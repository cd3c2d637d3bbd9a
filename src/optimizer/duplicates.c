/* Common subexpressions. A value is known by a key: its elements if they are few and known, even
 * symbolically, or else the operation that computes it. */
#include <string.h>

#include "optimizer/passes.h"

#define MOST_KEY_BYTES 512

typedef struct key {
    size_t size; /* above MOST_KEY_BYTES if the thing has no key */
    char bytes[MOST_KEY_BYTES];
} key;

typedef struct merger {
    fr_arena arena;
    fr_table edges, nodes;
    fr_error *err;
} merger;

static void add_bytes(key *k, const void *bytes, size_t size) {
    if (size && k->size <= MOST_KEY_BYTES && size <= MOST_KEY_BYTES - k->size)
        memcpy(k->bytes + k->size, bytes, size);
    k->size = fr_size_add(k->size, size);
}

static void add_word(key *k, uint64_t word) {
    add_bytes(k, &word, sizeof word);
}

static void add_array(key *k, const void *items, size_t count, size_t item_bytes) {
    add_word(k, count);
    add_bytes(k, items, count * item_bytes);
}

static bool key_of_elements(key *k, const fr_info *info) {
    k->size = 0;
    add_word(k, (uint64_t)info->dtype << 1 | (info->value != NULL));
    add_array(k, info->dims, (size_t)FR_MAX(info->rank, 0), sizeof(fr_dim));
    if (info->value && info->dtype != FR_STRING) {
        add_bytes(k, info->value->data, fr_value_bytes(info->value));
        return k->size <= MOST_KEY_BYTES;
    }
    for (int64_t i = 0; info->content && i < fr_info_count(info); i++) {
        if (fr_dim_is_unknown(info->content[i]))
            return false;
        add_word(k, (uint64_t)info->content[i].bits);
    }
    return info->content && k->size <= MOST_KEY_BYTES;
}

static bool add_attribute(key *k, const fr_attribute *attribute) {
    add_array(k, attribute->name, strlen(attribute->name), 1);
    switch (attribute->type) {
    case FR_ATTRIBUTE_INT: add_word(k, (uint64_t)attribute->i); return true;
    case FR_ATTRIBUTE_FLOAT: add_bytes(k, &attribute->f, sizeof(float)); return true;
    case FR_ATTRIBUTE_STRING: add_array(k, attribute->s.data, attribute->s.size, 1); return true;
    case FR_ATTRIBUTE_INTS:
        add_array(k, attribute->ints, attribute->count, sizeof(int64_t));
        return true;
    case FR_ATTRIBUTE_FLOATS:
        add_array(k, attribute->floats, attribute->count, sizeof(float));
        return true;
    default: return false;
    }
}

static bool key_of_node(key *k, const fr_node *node) {
    k->size = 0;
    add_word(k, (uintptr_t)node->op);
    add_word(k, (uint64_t)node->opset);
    add_word(k, (uint64_t)node->input_count << 32 | (uint64_t)node->output_count);
    for (int i = 0; i < node->input_count; i++)
        add_word(k, (uintptr_t)fr_node_input(node, i));
    for (int i = 0; i < node->output_count; i++)
        add_bytes(k, &(bool){node->outputs[i] != NULL}, sizeof(bool));
    for (size_t i = 0; i < node->attributes.count; i++)
        if (!add_attribute(k, &node->attributes.items[i]))
            return false;
    /* An operator that is not in the registry has no attributes to tell its nodes apart. */
    const bool is_private = strcmp(node->domain, FR_DOMAIN_PRIVATE) == 0;
    const bool may_be_random = fr_op_has(node->op, FR_OP_RANDOM) || node->op->expand;
    return k->size <= MOST_KEY_BYTES && !is_private && !may_be_random;
}

/* The first thing that had this key, or NULL when out of memory. */
static void *first_with(merger *m, fr_table *table, const key *k, void *thing) {
    void **slot = fr_table_slot(table, &m->arena, k->bytes, k->size);
    if (slot && !*slot)
        *slot = thing;
    return slot ? *slot : NULL;
}

static fr_status merge_inputs(merger *m, fr_node *node) {
    key k;
    for (int i = 0; i < node->input_count; i++) {
        fr_edge *input = fr_node_input(node, i);
        if (!input || !key_of_elements(&k, &input->info))
            continue;
        fr_edge *first = first_with(m, &m->edges, &k, input);
        if (!first)
            return fr_out_of_memory(m->err);
        fr_node_set_input(node, i, first);
    }
    return FR_OK;
}

static fr_status merge_node(merger *m, fr_node *node) {
    FR_TRY(merge_inputs(m, node));
    key k;
    if (!key_of_node(&k, node))
        return FR_OK;
    const fr_node *first = first_with(m, &m->nodes, &k, node);
    if (!first)
        return fr_out_of_memory(m->err);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            fr_edge_replace_uses(node->outputs[i], first->outputs[i]);
    return FR_OK;
}

fr_status fr_merge_duplicates(fr_graph *graph, fr_error *err) {
    merger m = {.arena = fr_arena_make(graph->model->arena.allocator), .err = err};
    fr_status status = FR_OK;
    for (fr_node *node = graph->first; node && status == FR_OK; node = node->next)
        status = merge_node(&m, node);
    fr_arena_deinit(&m.arena);
    return status;
}
