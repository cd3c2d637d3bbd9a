/* A GraphProto, and the nodes of a graph or a function. */
#include "formats/onnx/reader.h"

static bool is_constant(fr_string node) {
    return fr_text_is(fr_pb_bytes(node, NODE_OP_TYPE), "Constant") &&
           !fr_canonical_domain(fr_pb_bytes(node, NODE_DOMAIN)).size;
}

fr_string fr_onnx_node_name(fr_string node) {
    fr_string name = fr_pb_bytes(node, NODE_NAME);
    while (!name.size && fr_pb_next(&node, NODE_OUTPUT, &name))
        continue;
    return name;
}

static fr_status blame_node(fr_loader *l, fr_string node, fr_status status) {
    return status == FR_OK ? FR_OK
                           : fr_loader_blame_node(l, fr_onnx_node_name(node),
                                                  fr_pb_bytes(node, NODE_OP_TYPE), status);
}

static fr_status define_initializer(const fr_onnx_place *place, fr_string message, bool is_sparse) {
    fr_loader *l = place->reader->loader;
    const fr_string name =
        fr_pb_bytes(is_sparse ? fr_pb_bytes(message, SPARSE_VALUES) : message, TENSOR_NAME);
    fr_value tensor = {0};
    const bool is_replaced = fr_scope_replacement(l, place->scope, name);
    const fr_status status = is_sparse     ? fr_onnx_read_sparse_tensor(l, message, &tensor)
                             : is_replaced ? fr_onnx_describe_tensor(l, message, &tensor)
                                           : fr_onnx_read_tensor(l, message, &tensor);
    return fr_scope_define_initializer(l, place->scope, name, status, &tensor);
}

static fr_status define_constant(const fr_onnx_place *place, fr_string node) {
    fr_loader *l = place->reader->loader;
    const size_t output_count = fr_pb_count(node, NODE_OUTPUT);
    if (output_count != 1)
        return fr_fail(l->err, FR_INVALID_GRAPH, "it has %zu outputs, not one", output_count);
    fr_value tensor = {0};
    FR_TRY(fr_onnx_read_constant(place, node, &tensor));
    return fr_scope_define_constant(l, place->scope, fr_pb_bytes(node, NODE_OUTPUT), &tensor);
}

static fr_status define_constants(const fr_onnx_place *place, fr_string body, uint32_t field) {
    FR_EACH_FIELD (node, body, field)
        if (is_constant(node))
            FR_TRY(blame_node(place->reader->loader, node, define_constant(place, node)));
    return FR_OK;
}

static fr_status add_node(const fr_onnx_place *place, fr_string message) {
    fr_loader *l = place->reader->loader;
    const fr_string domain = fr_pb_bytes(message, NODE_DOMAIN);
    fr_node_header header = {.domain = domain,
                             .op_type = fr_pb_bytes(message, NODE_OP_TYPE),
                             .opset = fr_onnx_opset(place, domain),
                             .input_count = fr_pb_count(message, NODE_INPUT),
                             .output_count = fr_pb_count(message, NODE_OUTPUT)};
    FR_TRY(fr_onnx_qualified_name(place, message, &header.name));
    fr_node *node;
    FR_TRY(fr_scope_add_node(l, place->scope, &header, &node));
    int index = 0;
    FR_EACH_FIELD (name, message, NODE_OUTPUT)
        FR_TRY(fr_scope_connect_output(l, place->scope, node, index++, name));
    index = 0;
    FR_EACH_FIELD (name, message, NODE_INPUT)
        FR_TRY(fr_scope_connect_input(l, place->scope, node, index++, name));
    return fr_onnx_read_attributes(place, message, node);
}

static fr_status read_node(const fr_onnx_place *place, fr_string node) {
    if (!place->call)
        FR_TRY(fr_describe_operator_use(place->reader->loader, fr_pb_bytes(node, NODE_DOMAIN),
                                        fr_pb_bytes(node, NODE_OP_TYPE)));
    if (is_constant(node))
        return FR_OK;
    const struct fr_onnx_function *function;
    FR_TRY(fr_onnx_find_function(place->reader, node, &function));
    return function ? fr_onnx_inline(place, node, function) : add_node(place, node);
}

static fr_status read_nodes(const fr_onnx_place *place, fr_string body, uint32_t field) {
    fr_loader *l = place->reader->loader;
    FR_TRY(fr_loader_descend(l));
    FR_EACH_FIELD (node, body, field) {
        if (is_constant(node))
            continue;
        FR_EACH_FIELD (name, node, NODE_OUTPUT)
            FR_TRY(blame_node(l, node, fr_scope_declare(l, place->scope, name)));
    }
    FR_EACH_FIELD (node, body, field)
        FR_TRY(blame_node(l, node, read_node(place, node)));
    return fr_loader_ascend(l, FR_OK);
}

/* These are only hints, so fr_onnx_check has not looked at them all. */
static void note_dtypes(const fr_onnx_place *place, fr_string body, uint32_t field) {
    if (!place->reader->loader->settings->reads_declared_dtypes)
        return;
    FR_EACH_FIELD (info, body, field) {
        const fr_string tensor = fr_pb_bytes(fr_pb_bytes(info, VALUE_INFO_TYPE), TYPE_TENSOR);
        fr_scope_note_dtype(place->scope, fr_pb_bytes(info, VALUE_INFO_NAME),
                            fr_pb_int(tensor, TENSOR_TYPE_ELEMENT, FR_UNDEFINED));
    }
}

fr_status fr_onnx_read_function_body(const fr_onnx_place *place, fr_string function) {
    FR_TRY(define_constants(place, function, FUNCTION_NODE));
    FR_TRY(read_nodes(place, function, FUNCTION_NODE));
    note_dtypes(place, function, FUNCTION_VALUE_INFO);
    return FR_OK;
}

static fr_status read_ports(const fr_onnx_place *place, fr_string graph, uint32_t field) {
    fr_loader *l = place->reader->loader;
    int index = 0;
    FR_EACH_FIELD (port, graph, field) {
        const fr_string name = fr_pb_bytes(port, VALUE_INFO_NAME);
        fr_port type;
        FR_TRY(fr_loader_blame(l, field == GRAPH_INPUT ? "input" : "output", name,
                               fr_onnx_read_type(l, fr_pb_bytes(port, VALUE_INFO_TYPE), &type)));
        FR_TRY(field == GRAPH_INPUT ? fr_scope_add_input(l, place->scope, name, &type)
                                    : fr_scope_set_output(l, place->scope, index++, name, &type));
    }
    return FR_OK;
}

fr_status fr_onnx_read_graph(const fr_onnx_place *place, fr_string message) {
    FR_EACH_FIELD (tensor, message, GRAPH_INITIALIZER)
        FR_TRY(define_initializer(place, tensor, false));
    FR_EACH_FIELD (tensor, message, GRAPH_SPARSE_INITIALIZER)
        FR_TRY(define_initializer(place, tensor, true));
    FR_TRY(define_constants(place, message, GRAPH_NODE));
    FR_TRY(read_ports(place, message, GRAPH_INPUT));
    FR_TRY(read_nodes(place, message, GRAPH_NODE));
    note_dtypes(place, message, GRAPH_VALUE_INFO);
    note_dtypes(place, message, GRAPH_OUTPUT);
    FR_TRY(fr_scope_set_output_count(place->reader->loader, place->scope,
                                     fr_pb_count(message, GRAPH_OUTPUT)));
    return read_ports(place, message, GRAPH_OUTPUT);
}
