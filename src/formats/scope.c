/* Turns names into edges, and adds nodes to graphs. */
#include "formats/elements.h"

#include <limits.h>

/* Before this version, every initializer had to be listed as an input. */
#define FIRST_IR_WITH_OVERRIDES 4

static fr_edge *local_edge(const fr_scope *scope, fr_string name) {
    return fr_table_get(&scope->edges, name.data, name.size);
}

static fr_status put(fr_loader *l, fr_table *table, fr_string name, fr_edge *edge) {
    void **slot = fr_table_slot(table, &l->scratch, name.data, name.size);
    if (!slot)
        return fr_out_of_memory(l->err);
    *slot = edge;
    return FR_OK;
}

static fr_status refuse_duplicate(fr_loader *l, const fr_scope *scope, fr_string name) {
    if (local_edge(scope, name))
        return fr_fail(l->err, FR_FAIL, "'%.*s' is defined more than once", FR_TEXT_ARGS(name));
    return FR_OK;
}

static fr_status define(fr_loader *l, fr_scope *scope, fr_string name, fr_edge **edge) {
    FR_TRY(fr_deadline_check(l->model->deadline, l->err));
    FR_TRY(refuse_duplicate(l, scope, name));
    *edge = fr_table_get(&scope->reserved, name.data, name.size);
    if (!*edge) {
        const char *copy = fr_text_copy(&l->model->arena, name);
        *edge = copy ? fr_edge_create(l->model, copy) : NULL;
    }
    return *edge ? put(l, &scope->edges, name, *edge) : fr_out_of_memory(l->err);
}

const fr_value *fr_scope_replacement(const fr_loader *l, const fr_scope *scope, fr_string name) {
    return scope->is_call ? NULL : fr_table_get(&l->settings->initializers, name.data, name.size);
}

static fr_status replace(fr_loader *l, fr_string name, fr_value *value, const fr_value *added) {
    if (added->dtype != value->dtype || added->rank != value->rank ||
        memcmp(added->dims, value->dims, (size_t)value->rank * sizeof *value->dims) != 0)
        return fr_fail(l->err, FR_FAIL, "initializer '%.*s' is %s%s, but the one added is %s%s",
                       FR_TEXT_ARGS(name), fr_dtype_name(value->dtype),
                       fr_value_shape_text(value).text, fr_dtype_name(added->dtype),
                       fr_value_shape_text(added).text);
    fr_value_assign(value, added);
    if (!fr_table_get(&l->replaced, name.data, name.size))
        fr_loader_count_bytes(l, fr_value_bytes(value));
    return fr_value_bytes(value) <= FR_SMALL_CONSTANT_BYTES
               ? fr_value_clone(value, value, &l->model->heap, l->err)
               : FR_OK;
}

static fr_status define_constant(fr_loader *l, fr_scope *scope, fr_string name, fr_value *value) {
    FR_TRY(fr_deadline_check(l->model->deadline, l->err));
    const fr_value *added = fr_scope_replacement(l, scope, name);
    if (added) {
        FR_TRY(replace(l, name, value, added));
        FR_TRY(put(l, &l->replaced, name, &l->omitted));
    }
    if (value->dtype == FR_STRING)
        FR_TRY(fr_value_clone(value, value, &l->model->heap, l->err));
    fr_edge *edge = local_edge(scope, name);
    /* A function's input may be its caller's constant, which is not ours to replace. */
    if (edge && edge->constant && !scope->is_call)
        fr_log(l->settings->logger, FR_LOG_WARNING,
               "the constant '%s' is defined more than once; the last definition is used",
               edge->name);
    else
        FR_TRY(define(l, scope, name, &edge));
    return fr_edge_set_constant(l->model, edge, value) ? FR_OK : fr_out_of_memory(l->err);
}

fr_status fr_scope_define_constant(fr_loader *l, fr_scope *scope, fr_string name, fr_value *value) {
    const fr_status status = name.size ? define_constant(l, scope, name, value) : FR_OK;
    fr_value_release(value);
    return status;
}

fr_status fr_scope_define_initializer(fr_loader *l, fr_scope *scope, fr_string name,
                                      fr_status status, fr_value *value) {
    if (status == FR_OK || !name.size)
        return fr_scope_define_constant(l, scope, name, value);
    if (fr_scope_replacement(l, scope, name))
        return fr_loader_blame(l, "initializer", name, status);
    const char *message = fr_arena_string(&l->scratch, l->err->message);
    FR_TRY(fr_elements_skip(l, value, FR_FLOAT32));
    FR_TRY(fr_scope_define_constant(l, scope, name, value));
    return message && FR_PUSH(&l->scratch, &l->flaws, (fr_flaw){local_edge(scope, name), message})
               ? FR_OK
               : fr_out_of_memory(l->err);
}

static fr_status make_overridable(fr_loader *l, fr_edge *edge, fr_string name,
                                  const fr_port *type) {
    edge->default_value = edge->constant;
    edge->constant = NULL;
    edge->info = fr_info_unknown();
    fr_port port = *type;
    if (port.kind == FR_NONE)
        FR_TRY(fr_type_set_tensor(l, &port, edge->default_value->dtype));
    if (!FR_PUSH(&l->scratch, &l->overridable_inputs, edge))
        return fr_out_of_memory(l->err);
    return fr_describe_port(l, FR_PORT_OVERRIDABLE, name, &port);
}

fr_status fr_scope_add_input(fr_loader *l, fr_scope *scope, fr_string name, const fr_port *type) {
    fr_edge *edge = local_edge(scope, name);
    if (edge && edge->constant) {
        /* If, Loop and Scan feed only those inputs of a subgraph that have no initializer. */
        const bool may_be_fed = fr_scope_is_main(scope) &&
                                l->model->description->info.ir_version >= FIRST_IR_WITH_OVERRIDES;
        return may_be_fed ? make_overridable(l, edge, name, type) : FR_OK;
    }
    if (!name.size)
        return fr_fail(l->err, FR_INVALID_GRAPH, "an input of the graph has no name");
    if (fr_scope_is_main(scope) && type->kind == FR_NONE)
        return fr_fail(l->err, FR_FAIL, "input '%.*s' has no type", FR_TEXT_ARGS(name));
    FR_TRY(define(l, scope, name, &edge));
    if (!FR_PUSH(&l->model->arena, &scope->graph->inputs, edge))
        return fr_out_of_memory(l->err);
    if (fr_scope_is_main(scope))
        return fr_describe_port(l, FR_PORT_INPUT, name, type);
    return FR_PUSH(&l->model->arena, &scope->graph->declared_inputs, *type)
               ? FR_OK
               : fr_out_of_memory(l->err);
}

fr_status fr_scope_declare(fr_loader *l, fr_scope *scope, fr_string name) {
    fr_edge *edge;
    return name.size ? define(l, scope, name, &edge) : FR_OK;
}

fr_status fr_scope_bind_input(fr_loader *l, fr_scope *scope, fr_string name, fr_edge *edge) {
    FR_TRY(refuse_duplicate(l, scope, name));
    return put(l, &scope->edges, name, edge ? edge : &l->omitted);
}

fr_status fr_scope_bind_output(fr_loader *l, fr_scope *scope, fr_string name, fr_edge *edge) {
    return put(l, &scope->reserved, name, edge);
}

fr_status fr_scope_find(fr_loader *l, const fr_scope *scope, fr_string name, fr_edge **edge) {
    *edge = NULL;
    if (!name.size)
        return FR_OK;
    for (; scope; scope = scope->outer) {
        fr_edge *found = local_edge(scope, name);
        if (found) {
            *edge = found == &l->omitted ? NULL : found;
            return FR_OK;
        }
    }
    return fr_fail(l->err, FR_INVALID_ARGUMENT,
                   "'%.*s' is not a graph input, an initializer or the output of a node",
                   FR_TEXT_ARGS(name));
}

void fr_scope_note_dtype(const fr_scope *scope, fr_string name, int64_t dtype) {
    fr_edge *edge = local_edge(scope, name);
    if (edge && edge->producer && dtype > FR_UNDEFINED && dtype < FR_DTYPE_COUNT)
        edge->declared_dtype = (fr_dtype)dtype;
}

fr_status fr_scope_add_node(fr_loader *l, fr_scope *scope, const fr_node_header *header,
                            fr_node **node) {
    FR_TRY(fr_deadline_check(l->model->deadline, l->err));
    if (!header->op_type.size || !header->op_type.data[0])
        return fr_fail(l->err, FR_INVALID_GRAPH, "it names no operator");
    if (!header->output_count || FR_MAX(header->input_count, header->output_count) > INT_MAX)
        return fr_fail(l->err, FR_INVALID_GRAPH, "it has %s",
                       header->output_count ? "too many inputs or outputs" : "no outputs");
    fr_arena *arena = &l->model->arena;
    fr_node *made =
        fr_node_create(scope->graph, NULL, (int)header->input_count, (int)header->output_count);
    if (!made)
        return fr_out_of_memory(l->err);
    made->name = fr_text_copy(arena, header->name.size && header->name.data[0] ? header->name
                                                                               : header->op_type);
    made->domain = fr_text_copy(arena, fr_canonical_domain(header->domain));
    made->op_type = fr_text_copy(arena, header->op_type);
    made->opset = (int)FR_MIN(FR_MAX(header->opset, 0), INT_MAX);
    *node = made;
    return made->name && made->domain && made->op_type ? FR_OK : fr_out_of_memory(l->err);
}

fr_status fr_scope_connect_output(fr_loader *l, const fr_scope *scope, fr_node *node, int index,
                                  fr_string name) {
    fr_edge *edge;
    FR_TRY(fr_scope_find(l, scope, name, &edge));
    fr_node_set_output(node, index, edge);
    return FR_OK;
}

fr_status fr_scope_connect_input(fr_loader *l, const fr_scope *scope, fr_node *node, int index,
                                 fr_string name) {
    fr_edge *edge;
    FR_TRY(fr_scope_find(l, scope, name, &edge));
    fr_node_set_input(node, index, edge);
    return FR_OK;
}

fr_status fr_scope_set_output_count(fr_loader *l, fr_scope *scope, size_t count) {
    return count <= INT_MAX && fr_node_set_input_count(&scope->graph->sink, (int)count)
               ? FR_OK
               : fr_out_of_memory(l->err);
}

fr_status fr_scope_set_output(fr_loader *l, fr_scope *scope, int index, fr_string name,
                              const fr_port *type) {
    fr_edge *edge;
    if (fr_scope_find(l, scope, name, &edge) != FR_OK || !edge)
        return fr_fail(l->err, FR_FAIL, "nothing produces the graph's output '%.*s'",
                       FR_TEXT_ARGS(name));
    fr_node_set_input(&scope->graph->sink, index, edge);
    if (fr_scope_is_main(scope))
        return fr_describe_port(l, FR_PORT_OUTPUT, name, type);
    return FR_PUSH(&l->model->arena, &scope->graph->declared_outputs, *type)
               ? FR_OK
               : fr_out_of_memory(l->err);
}
