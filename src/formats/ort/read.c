/* Reads the graph of an .ort file. Its edge lists, kernel type records and saved optimisations
 * repeat what the nodes say or serve ONNX Runtime's own kernels, and are left alone. */
#include <inttypes.h>

#include "formats/elements.h"
#include "formats/flatbuffer.h"
#include "formats/ort/fields.h"
#include "formats/ort/ort.h"

#define NEWEST_FORMAT_VERSION 6

static fr_status read_type(fr_loader *l, fr_fb_table table, fr_port *type);
static fr_status read_graph(fr_loader *l, fr_fb_table table, fr_scope *scope);

/* ---- Types ---- */

static fr_status read_tensor_type(fr_loader *l, fr_fb_table table, fr_port *type) {
    FR_TRY(fr_type_set_tensor(l, type, fr_fb_int(table, TENSOR_TYPE_ELEMENT, 4, FR_UNDEFINED)));
    const fr_fb_table shape = fr_fb_child(table, TENSOR_TYPE_SHAPE);
    if (!shape.at)
        return FR_OK;
    const fr_fb_vector dims = fr_fb_list(shape, SHAPE_DIMS);
    FR_TRY(fr_type_set_rank(l, type, dims.count));
    for (size_t axis = 0; axis < dims.count; axis++) {
        const fr_fb_table dim = fr_fb_child(fr_fb_table_at(dims, axis), DIMENSION_DIM);
        const bool is_fixed = fr_fb_int(dim, DIM_KIND, 1, 0) == KIND_VALUE;
        FR_TRY(fr_type_set_dim(l, type, axis, is_fixed ? fr_fb_int(dim, DIM_VALUE, 8, 0) : -1,
                               fr_fb_string(dim, DIM_NAME),
                               fr_fb_string(fr_fb_table_at(dims, axis), DIMENSION_DENOTATION)));
    }
    return FR_OK;
}

static fr_status read_any_type(fr_loader *l, fr_fb_table table, fr_port *type) {
    *type = FR_UNKNOWN_TYPE;
    const fr_fb_table value = fr_fb_child(table, TYPE_VALUE);
    switch (fr_fb_int(table, TYPE_KIND, 1, 0)) {
    case KIND_TENSOR: return read_tensor_type(l, value, type);
    case KIND_SEQUENCE:
        FR_TRY(read_type(l, fr_fb_child(value, SEQUENCE_ELEMENT), type));
        return fr_type_wrap_in_sequence(l, type);
    case KIND_MAP:
        FR_TRY(read_type(l, fr_fb_child(value, MAP_VALUE), type));
        return fr_type_wrap_in_map(l, type, fr_fb_int(value, MAP_KEY, 4, FR_UNDEFINED));
    default: return FR_OK;
    }
}

static fr_status read_type(fr_loader *l, fr_fb_table table, fr_port *type) {
    FR_TRY(fr_loader_descend(l));
    return fr_loader_ascend(l, read_any_type(l, table, type));
}

/* ---- Tensors ---- */

static fr_status describe_tensor(fr_loader *l, fr_fb_table table, int dims_field, int64_t dtype,
                                 fr_value *tensor) {
    int64_t dims[FR_MAX_RANK];
    const fr_string stored = fr_fb_scalars(table, dims_field, sizeof *dims);
    memcpy(dims, stored.data, FR_MIN(stored.size, sizeof dims));
    return fr_elements_describe(l, tensor, dtype, dims, stored.size / sizeof *dims);
}

static void view_strings(fr_fb_vector list, fr_string *strings) {
    for (size_t i = 0; i < list.count; i++)
        strings[i] = fr_fb_string_at(list, i);
}

static fr_status read_tensor(fr_loader *l, fr_fb_table table, fr_value *tensor) {
    const int64_t dtype = fr_fb_int(table, TENSOR_DATA_TYPE, 4, FR_UNDEFINED);
    if (l->settings->description_only)
        return fr_elements_skip(l, tensor, dtype);
    FR_TRY(describe_tensor(l, table, TENSOR_DIMS, dtype, tensor));
    if (dtype != FR_STRING)
        return fr_elements_from_bytes(l, tensor, fr_fb_string(table, TENSOR_RAW_DATA));
    const fr_fb_vector strings = fr_fb_list(table, TENSOR_STRINGS);
    FR_TRY(fr_elements_reserve_strings(l, tensor, strings.count));
    view_strings(strings, tensor->data);
    return FR_OK;
}

static fr_status read_sparse_parts(fr_loader *l, fr_fb_table table, fr_sparse *sparse) {
    FR_TRY(read_tensor(l, fr_fb_child(table, SPARSE_VALUES), &sparse->values));
    if (sparse->values.count)
        FR_TRY(read_tensor(l, fr_fb_child(table, SPARSE_INDICES), &sparse->indices));
    return describe_tensor(l, table, SPARSE_DIMS, sparse->values.dtype, &sparse->dense);
}

static fr_status read_sparse_tensor(fr_loader *l, fr_fb_table table, fr_value *tensor) {
    fr_sparse sparse = {0};
    return fr_elements_from_sparse(l, read_sparse_parts(l, table, &sparse), &sparse, tensor);
}

static fr_status define_initializers(fr_loader *l, fr_fb_table graph, int field, fr_scope *scope) {
    const bool is_sparse = field == GRAPH_SPARSE_INITIALIZERS;
    const fr_fb_vector list = fr_fb_list(graph, field);
    for (size_t i = 0; i < list.count; i++) {
        const fr_fb_table table = fr_fb_table_at(list, i);
        const fr_string name =
            fr_fb_string(is_sparse ? fr_fb_child(table, SPARSE_VALUES) : table, TENSOR_NAME);
        fr_value tensor = {0};
        const fr_status status =
            is_sparse ? read_sparse_tensor(l, table, &tensor) : read_tensor(l, table, &tensor);
        FR_TRY(fr_scope_define_initializer(l, scope, name, status, &tensor));
    }
    return FR_OK;
}

/* ---- Nodes ---- */

/* The loader copies the list, which is why it may be unaligned. */
static fr_attribute view_numbers(fr_fb_table table, int field) {
    const size_t item_bytes = field == ATTRIBUTE_INTS ? sizeof(int64_t) : sizeof(float);
    const fr_string stored = fr_fb_scalars(table, field, item_bytes);
    return fr_numbers_attribute(item_bytes, stored.data, stored.size / item_bytes);
}

static fr_status read_strings(fr_loader *l, fr_fb_vector list, fr_attribute *attribute) {
    fr_string *strings;
    FR_TRY(fr_loader_strings_attribute(l, list.count, &strings, attribute));
    view_strings(list, strings);
    return FR_OK;
}

static fr_status read_value(fr_loader *l, fr_fb_table table, const fr_scope *scope, fr_node *node,
                            fr_attribute *attribute) {
    const int64_t type = fr_fb_int(table, ATTRIBUTE_TYPE, 4, 0);
    fr_value tensor = {0};
    fr_scope inner;
    /* The fields that hold values follow the type's own, in the order of the types. */
    switch (ATTRIBUTE_TYPE + type) {
    case ATTRIBUTE_FLOAT:
        *attribute = fr_float_attribute(NULL, fr_fb_float(table, ATTRIBUTE_FLOAT));
        return FR_OK;
    case ATTRIBUTE_INT:
        *attribute = fr_int_attribute(NULL, fr_fb_int(table, ATTRIBUTE_INT, 8, 0));
        return FR_OK;
    case ATTRIBUTE_STRING:
        return fr_loader_string_attribute(l, fr_fb_string(table, ATTRIBUTE_STRING), attribute);
    case ATTRIBUTE_TENSOR:
        FR_TRY(read_tensor(l, fr_fb_child(table, ATTRIBUTE_TENSOR), &tensor));
        return fr_elements_to_attribute(l, &tensor, attribute);
    case ATTRIBUTE_GRAPH:
        FR_TRY(fr_loader_graph_attribute(l, scope, node, &inner, attribute));
        return read_graph(l, fr_fb_child(table, ATTRIBUTE_GRAPH), &inner);
    case ATTRIBUTE_FLOATS: *attribute = view_numbers(table, ATTRIBUTE_FLOATS); return FR_OK;
    case ATTRIBUTE_INTS: *attribute = view_numbers(table, ATTRIBUTE_INTS); return FR_OK;
    case ATTRIBUTE_STRINGS: return read_strings(l, fr_fb_list(table, ATTRIBUTE_STRINGS), attribute);
    default: return fr_loader_refuse_attribute(l, type, attribute);
    }
}

static fr_status read_attributes(fr_loader *l, fr_fb_vector list, const fr_scope *scope,
                                 fr_node *node) {
    for (size_t i = 0; i < list.count; i++) {
        const fr_fb_table table = fr_fb_table_at(list, i);
        const fr_string name = fr_fb_string(table, ATTRIBUTE_NAME);
        fr_attribute attribute;
        FR_TRY(
            fr_loader_blame(l, "attribute", name, read_value(l, table, scope, node, &attribute)));
        FR_TRY(fr_loader_add_attribute(l, node, name, attribute));
    }
    return FR_OK;
}

static fr_node_header read_header(fr_fb_table table) {
    const fr_fb_vector outputs = fr_fb_list(table, NODE_OUTPUTS);
    fr_node_header header = {.name = fr_fb_string(table, NODE_NAME),
                             .domain = fr_fb_string(table, NODE_DOMAIN),
                             .op_type = fr_fb_string(table, NODE_OP_TYPE),
                             .opset = fr_fb_int(table, NODE_SINCE_VERSION, 4, 0),
                             .input_count = fr_fb_list(table, NODE_INPUTS).count,
                             .output_count = outputs.count};
    for (size_t i = 0; i < outputs.count && !header.name.size; i++)
        header.name = fr_fb_string_at(outputs, i);
    return header;
}

static fr_status read_node(fr_loader *l, fr_fb_table table, const fr_node_header *header,
                           fr_scope *scope) {
    fr_node *node;
    FR_TRY(fr_describe_operator_use(l, header->domain, header->op_type));
    FR_TRY(fr_scope_add_node(l, scope, header, &node));
    const fr_fb_vector inputs = fr_fb_list(table, NODE_INPUTS);
    const fr_fb_vector outputs = fr_fb_list(table, NODE_OUTPUTS);
    for (size_t i = 0; i < outputs.count; i++)
        FR_TRY(fr_scope_connect_output(l, scope, node, (int)i, fr_fb_string_at(outputs, i)));
    for (size_t i = 0; i < inputs.count; i++)
        FR_TRY(fr_scope_connect_input(l, scope, node, (int)i, fr_fb_string_at(inputs, i)));
    return read_attributes(l, fr_fb_list(table, NODE_ATTRIBUTES), scope, node);
}

static fr_status read_nodes(fr_loader *l, fr_fb_vector nodes, fr_scope *scope) {
    FR_TRY(fr_loader_descend(l));
    for (size_t i = 0; i < nodes.count; i++) {
        const fr_fb_vector outputs = fr_fb_list(fr_fb_table_at(nodes, i), NODE_OUTPUTS);
        for (size_t j = 0; j < outputs.count; j++)
            FR_TRY(fr_scope_declare(l, scope, fr_fb_string_at(outputs, j)));
    }
    for (size_t i = 0; i < nodes.count; i++) {
        const fr_fb_table table = fr_fb_table_at(nodes, i);
        const fr_node_header header = read_header(table);
        FR_TRY(fr_loader_blame_node(l, header.name, header.op_type,
                                    read_node(l, table, &header, scope)));
    }
    return fr_loader_ascend(l, FR_OK);
}

/* ---- Graphs ---- */

/* Maps each value's name to the table of its type. */
static fr_status index_types(fr_loader *l, fr_fb_vector value_infos, fr_table *types) {
    for (size_t i = 0; i < value_infos.count; i++) {
        const fr_fb_table info = fr_fb_table_at(value_infos, i);
        const fr_fb_table type = fr_fb_child(info, VALUE_INFO_TYPE);
        FR_TRY(
            fr_loader_remember(l, types, fr_fb_string(info, VALUE_INFO_NAME), &type, sizeof type));
    }
    return FR_OK;
}

static void note_dtypes(fr_fb_vector value_infos, const fr_scope *scope) {
    for (size_t i = 0; i < value_infos.count; i++) {
        const fr_fb_table info = fr_fb_table_at(value_infos, i);
        const fr_fb_table type = fr_fb_child(info, VALUE_INFO_TYPE);
        if (fr_fb_int(type, TYPE_KIND, 1, 0) == KIND_TENSOR)
            fr_scope_note_dtype(
                scope, fr_fb_string(info, VALUE_INFO_NAME),
                fr_fb_int(fr_fb_child(type, TYPE_VALUE), TENSOR_TYPE_ELEMENT, 4, FR_UNDEFINED));
    }
}

static fr_status read_ports(fr_loader *l, fr_fb_table graph, int field, const fr_table *types,
                            fr_scope *scope) {
    const fr_fb_vector names = fr_fb_list(graph, field);
    if (field == GRAPH_OUTPUTS)
        FR_TRY(fr_scope_set_output_count(l, scope, names.count));
    for (size_t i = 0; i < names.count; i++) {
        const fr_string name = fr_fb_string_at(names, i);
        const fr_fb_table *declared = fr_table_get(types, name.data, name.size);
        fr_port type = FR_UNKNOWN_TYPE;
        if (declared)
            FR_TRY(fr_loader_blame(l, "the type of", name, read_type(l, *declared, &type)));
        FR_TRY(field == GRAPH_INPUTS ? fr_scope_add_input(l, scope, name, &type)
                                     : fr_scope_set_output(l, scope, (int)i, name, &type));
    }
    return FR_OK;
}

static fr_status read_graph(fr_loader *l, fr_fb_table table, fr_scope *scope) {
    fr_table types = {0};
    FR_TRY(index_types(l, fr_fb_list(table, GRAPH_VALUE_INFOS), &types));
    FR_TRY(define_initializers(l, table, GRAPH_INITIALIZERS, scope));
    FR_TRY(define_initializers(l, table, GRAPH_SPARSE_INITIALIZERS, scope));
    FR_TRY(read_ports(l, table, GRAPH_INPUTS, &types, scope));
    FR_TRY(read_nodes(l, fr_fb_list(table, GRAPH_NODES), scope));
    if (l->settings->reads_declared_dtypes)
        note_dtypes(fr_fb_list(table, GRAPH_VALUE_INFOS), scope);
    return read_ports(l, table, GRAPH_OUTPUTS, &types, scope);
}

static fr_status describe_model(fr_loader *l, fr_fb_table model) {
    const fr_model_header header = {.producer_name = fr_fb_string(model, MODEL_PRODUCER_NAME),
                                    .producer_version = fr_fb_string(model, MODEL_PRODUCER_VERSION),
                                    .domain = fr_fb_string(model, MODEL_DOMAIN),
                                    .description = fr_fb_string(model, MODEL_DOC_STRING),
                                    .graph_description =
                                        fr_fb_string(model, MODEL_GRAPH_DOC_STRING),
                                    .ir_version = fr_fb_int(model, MODEL_IR_VERSION, 8, 0),
                                    .model_version = fr_fb_int(model, MODEL_VERSION, 8, 0)};
    FR_TRY(fr_describe_model(l, &header));
    const fr_fb_vector opsets = fr_fb_list(model, MODEL_OPSETS);
    for (size_t i = 0; i < opsets.count; i++) {
        const fr_fb_table opset = fr_fb_table_at(opsets, i);
        FR_TRY(fr_describe_opset(l, fr_fb_string(opset, OPSET_DOMAIN),
                                 fr_fb_int(opset, OPSET_VERSION, 8, 0)));
    }
    const fr_fb_vector entries = fr_fb_list(model, MODEL_METADATA);
    for (size_t i = 0; i < entries.count; i++) {
        const fr_fb_table entry = fr_fb_table_at(entries, i);
        FR_TRY(fr_describe_property(l, fr_fb_string(entry, ENTRY_KEY),
                                    fr_fb_string(entry, ENTRY_VALUE)));
    }
    return FR_OK;
}

static fr_status read_session(fr_loader *l, fr_fb_table session) {
    fr_string version_text = fr_fb_string(session, SESSION_VERSION);
    int64_t version;
    if (fr_text_take_number(&version_text, &version) && version > NEWEST_FORMAT_VERSION)
        fr_log(l->settings->logger, FR_LOG_WARNING,
               "the model has ORT format version %" PRId64 "; the newest that is known is %d",
               version, NEWEST_FORMAT_VERSION);
    const fr_fb_table model = fr_fb_child(session, SESSION_MODEL);
    const fr_fb_table graph = fr_fb_child(model, MODEL_GRAPH);
    if (!graph.at)
        return fr_fail(l->err, FR_FAIL, "it is in the ORT format, but has no graph");
    FR_TRY(describe_model(l, model));
    return read_graph(l, graph, &(fr_scope){.graph = l->model->graph});
}

fr_status fr_ort_read(fr_loader *l, fr_string bytes) {
    fr_flatbuffer buffer;
    const fr_status status = read_session(l, fr_fb_open(&buffer, bytes));
    if (buffer.is_exhausted)
        return fr_fail(l->err, FR_FAIL,
                       "its shared tables unfold to more than 4 MB plus 64 times its size");
    if (buffer.is_damaged)
        return fr_fail(l->err, FR_FAIL,
                       "it is in the ORT format, but its %zu bytes are cut off or damaged; "
                       "download or copy it again",
                       bytes.size);
    return status;
}
