/* Model-local functions. A call is inlined by reading the function's nodes afresh into the caller's
 * graph, in a scope of their own where the function's inputs and outputs are the caller's edges. */
#include "formats/onnx/reader.h"

/* Functions that each call the next one twice make a small file expand without end. So there are
 * limits on the nodes, and on the bytes that are read and allocated, which grow with the file. */
#define MAX_INLINED_NODES ((size_t)500000)
#define INLINING_BYTES ((size_t)256 << 20)
#define INLINING_BYTES_PER_FILE_BYTE 64

/* The first Identity that takes every kind of value. */
#define IDENTITY_OPSET 16

typedef struct fr_onnx_function {
    fr_string message;
    size_t node_count;
    fr_table opsets;
} fr_onnx_function;

static fr_status make_key(fr_loader *l, fr_string domain, fr_string name, fr_string overload,
                          fr_string *key) {
    const fr_string parts[] = {fr_canonical_domain(domain), name, overload};
    char *bytes = FR_NEW(&l->scratch, char, parts[0].size + name.size + overload.size + 3);
    if (!bytes)
        return fr_out_of_memory(l->err);
    *key = (fr_string){bytes, 0};
    for (size_t i = 0; i < FR_COUNT_OF(parts); key->size += parts[i++].size + 1)
        if (parts[i].size)
            memcpy(bytes + key->size, parts[i].data, parts[i].size);
    return FR_OK;
}

fr_status fr_onnx_index_functions(fr_onnx_reader *reader, fr_string model) {
    fr_loader *l = reader->loader;
    FR_EACH_FIELD (message, model, MODEL_FUNCTION) {
        fr_string key;
        FR_TRY(make_key(l, fr_pb_bytes(message, FUNCTION_DOMAIN),
                        fr_pb_bytes(message, FUNCTION_NAME),
                        fr_pb_bytes(message, FUNCTION_OVERLOAD), &key));
        fr_onnx_function function = {.message = message,
                                     .node_count = fr_pb_count(message, FUNCTION_NODE)};
        FR_TRY(fr_onnx_read_opsets(l, message, FUNCTION_OPSET_IMPORT, &function.opsets));
        FR_TRY(fr_loader_remember(l, &reader->functions, key, &function, sizeof function));
    }
    return FR_OK;
}

fr_status fr_onnx_find_function(fr_onnx_reader *reader, fr_string node,
                                const fr_onnx_function **function) {
    *function = NULL;
    if (!reader->functions.count)
        return FR_OK;
    fr_string key;
    FR_TRY(make_key(reader->loader, fr_pb_bytes(node, NODE_DOMAIN), fr_pb_bytes(node, NODE_OP_TYPE),
                    fr_pb_bytes(node, NODE_OVERLOAD), &key));
    *function = fr_table_get(&reader->functions, key.data, key.size);
    return FR_OK;
}

static fr_status charge(fr_onnx_reader *reader, size_t node_count, size_t size_bytes) {
    const fr_loader *l = reader->loader;
    const size_t limit_bytes =
        fr_size_add(INLINING_BYTES, fr_size_mul(l->size_bytes, INLINING_BYTES_PER_FILE_BYTE));
    reader->inlined_node_count += node_count;
    reader->inlined_bytes = fr_size_add(reader->inlined_bytes, size_bytes);
    if (reader->inlined_node_count > MAX_INLINED_NODES || reader->inlined_bytes > limit_bytes ||
        l->model->arena.total_bytes + l->scratch.total_bytes > limit_bytes)
        return fr_fail(l->err, FR_INVALID_GRAPH,
                       "the model's functions expand to more than %zu nodes or %zu bytes",
                       MAX_INLINED_NODES, limit_bytes);
    return FR_OK;
}

fr_status fr_onnx_follow_reference(const fr_onnx_place *place, fr_string attribute,
                                   fr_onnx_argument *argument) {
    *argument = (fr_onnx_argument){attribute, place};
    const fr_string name = fr_pb_bytes(attribute, ATTRIBUTE_REFERENCE);
    if (!name.size)
        return FR_OK;
    if (!place->call)
        return fr_fail(place->reader->loader->err, FR_INVALID_GRAPH,
                       "it refers to the attribute '%.*s' of a function, but is in none",
                       FR_TEXT_ARGS(name));
    const fr_onnx_argument *given = fr_table_get(&place->call->arguments, name.data, name.size);
    *argument = given ? *given : (fr_onnx_argument){0};
    return charge(place->reader, 0, argument->attribute.size);
}

fr_status fr_onnx_qualified_name(const fr_onnx_place *place, fr_string node, fr_string *name) {
    fr_loader *l = place->reader->loader;
    *name = fr_onnx_node_name(node);
    if (!place->call)
        return FR_OK;
    const fr_string prefix = place->call->name;
    const char *joined =
        fr_arena_format(&l->scratch, "%.*s/%.*s", FR_TEXT_ARGS(prefix), FR_TEXT_ARGS(*name));
    if (!joined)
        return fr_out_of_memory(l->err);
    *name = fr_text_of(joined);
    return FR_OK;
}

/* Those bound later win. */
static fr_status bind_attributes(const fr_onnx_place *place, fr_string message, uint32_t field,
                                 fr_onnx_call *call) {
    fr_loader *l = place->reader->loader;
    FR_EACH_FIELD (attribute, message, field) {
        fr_onnx_argument argument;
        FR_TRY(fr_onnx_follow_reference(place, attribute, &argument));
        if (argument.attribute.data)
            FR_TRY(fr_loader_remember(l, &call->arguments, fr_pb_bytes(attribute, ATTRIBUTE_NAME),
                                      &argument, sizeof argument));
    }
    return FR_OK;
}

/* Takes the caller's next input or output off `node`; those that it leaves off are omitted. */
static fr_status take_edge(const fr_onnx_place *caller, fr_string *node, uint32_t field,
                           fr_edge **edge) {
    fr_string name = {0};
    fr_pb_next(node, field, &name);
    return fr_scope_find(caller->reader->loader, caller->scope, name, edge);
}

static fr_status bind_edges(const fr_onnx_place *caller, fr_string node, fr_string function,
                            fr_scope *scope) {
    fr_loader *l = caller->reader->loader;
    fr_string inputs = node, outputs = node;
    fr_edge *edge;
    FR_EACH_FIELD (name, function, FUNCTION_INPUT) {
        FR_TRY(take_edge(caller, &inputs, NODE_INPUT, &edge));
        FR_TRY(fr_scope_bind_input(l, scope, name, edge));
    }
    FR_EACH_FIELD (name, function, FUNCTION_OUTPUT) {
        FR_TRY(take_edge(caller, &outputs, NODE_OUTPUT, &edge));
        FR_TRY(fr_scope_bind_output(l, scope, name, edge));
    }
    if (fr_pb_count(inputs, NODE_INPUT) || fr_pb_count(outputs, NODE_OUTPUT))
        return fr_fail(
            l->err, FR_INVALID_GRAPH,
            "the function has %zu inputs and %zu outputs, but is called with %zu and %zu",
            fr_pb_count(function, FUNCTION_INPUT), fr_pb_count(function, FUNCTION_OUTPUT),
            fr_pb_count(node, NODE_INPUT), fr_pb_count(node, NODE_OUTPUT));
    return FR_OK;
}

/* No node has produced the caller's edge for an output that is an input, or is returned twice. */
static fr_status forward_outputs(const fr_onnx_place *caller, fr_string node,
                                 const fr_onnx_place *callee) {
    fr_loader *l = caller->reader->loader;
    FR_EACH_FIELD (name, callee->call->function->message, FUNCTION_OUTPUT) {
        fr_edge *wanted, *result;
        FR_TRY(take_edge(caller, &node, NODE_OUTPUT, &wanted));
        if (!wanted)
            continue;
        if (fr_scope_find(l, callee->scope, name, &result) != FR_OK || !result)
            return fr_fail(l->err, FR_INVALID_GRAPH,
                           "nothing produces the function's output '%.*s'", FR_TEXT_ARGS(name));
        if (wanted->producer || wanted->constant)
            continue;
        const fr_node_header header = {
            .name = callee->call->name,
            .op_type = fr_text_of("Identity"),
            .opset = FR_MAX(fr_onnx_opset(caller, (fr_string){0}), IDENTITY_OPSET),
            .input_count = 1,
            .output_count = 1};
        fr_node *identity;
        FR_TRY(fr_scope_add_node(l, callee->scope, &header, &identity));
        fr_node_set_input(identity, 0, result);
        fr_node_set_output(identity, 0, wanted);
    }
    return FR_OK;
}

fr_status fr_onnx_inline(const fr_onnx_place *place, fr_string node,
                         const fr_onnx_function *function) {
    for (const fr_onnx_call *outer = place->call; outer; outer = outer->caller)
        if (outer->function == function)
            return fr_fail(place->reader->loader->err, FR_INVALID_GRAPH,
                           "the function calls itself, which ONNX does not allow");
    FR_TRY(charge(place->reader, function->node_count, function->message.size));
    fr_scope scope = {.graph = place->scope->graph, .is_call = true};
    fr_onnx_call call = {.caller = place->call, .function = function, .opsets = function->opsets};
    const fr_onnx_place inside = {place->reader, &scope, &call};
    FR_TRY(fr_onnx_qualified_name(place, node, &call.name));
    FR_TRY(bind_attributes(&inside, function->message, FUNCTION_DEFAULT_ATTRIBUTE, &call));
    FR_TRY(bind_attributes(place, node, NODE_ATTRIBUTE, &call));
    FR_TRY(bind_edges(place, node, function->message, &scope));
    FR_TRY(fr_onnx_read_function_body(&inside, function->message));
    return forward_outputs(place, node, &inside);
}
