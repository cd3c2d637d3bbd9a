/* An AttributeProto, as a node's attribute or as the value of a Constant node. */
#include "formats/elements.h"
#include "formats/onnx/reader.h"

/* The field that holds the value, by the attribute's declared type. */
static const uint8_t value_fields[] = {
    [1] = ATTRIBUTE_FLOAT,          [2] = ATTRIBUTE_INT,
    [3] = ATTRIBUTE_STRING,         [4] = ATTRIBUTE_TENSOR,
    [5] = ATTRIBUTE_GRAPH,          [6] = ATTRIBUTE_FLOATS,
    [7] = ATTRIBUTE_INTS,           [8] = ATTRIBUTE_STRINGS,
    [9] = ATTRIBUTE_TENSORS,        [10] = ATTRIBUTE_GRAPHS,
    [11] = ATTRIBUTE_SPARSE_TENSOR, [12] = ATTRIBUTE_SPARSE_TENSORS,
    [13] = ATTRIBUTE_TYPE_PROTO,    [14] = ATTRIBUTE_TYPE_PROTOS};

/* 0 for an unknown type. Old files declare none, and then only an empty list has no field. */
static uint32_t value_field(fr_string message) {
    const uint64_t type = (uint64_t)fr_pb_int(message, ATTRIBUTE_TYPE, 0);
    if (type)
        return type < FR_COUNT_OF(value_fields) ? value_fields[type] : 0;
    for (size_t i = 1; i < FR_COUNT_OF(value_fields); i++)
        if (fr_pb_has(message, value_fields[i]))
            return value_fields[i];
    return ATTRIBUTE_INTS;
}

static bool holds_tensor(uint32_t field) {
    return field == ATTRIBUTE_TENSOR || field == ATTRIBUTE_SPARSE_TENSOR;
}

static fr_status read_tensor(fr_loader *l, fr_string message, uint32_t field, fr_value *tensor) {
    return field == ATTRIBUTE_TENSOR
               ? fr_onnx_read_tensor(l, fr_pb_bytes(message, field), tensor)
               : fr_onnx_read_sparse_tensor(l, fr_pb_bytes(message, field), tensor);
}

/* Into scratch memory. */
static fr_status read_numbers(fr_loader *l, fr_string message, uint32_t field,
                              fr_attribute *attribute) {
    const bool are_ints = field == ATTRIBUTE_INTS;
    const fr_wire wire = are_ints ? FR_WIRE_VARINT : FR_WIRE_FIXED32;
    const size_t item_bytes = are_ints ? sizeof(int64_t) : sizeof(float);
    const size_t count = fr_pb_numbers(message, field, wire, NULL, 0, 0);
    void *items = fr_arena_array(&l->scratch, count, item_bytes);
    if (!items)
        return fr_out_of_memory(l->err);
    fr_pb_numbers(message, field, wire, items, item_bytes, count);
    *attribute = fr_numbers_attribute(item_bytes, items, count);
    return FR_OK;
}

static fr_status read_strings(fr_loader *l, fr_string message, fr_attribute *attribute) {
    fr_string *strings;
    FR_TRY(fr_loader_strings_attribute(l, fr_pb_count(message, ATTRIBUTE_STRINGS), &strings,
                                       attribute));
    FR_EACH_FIELD (string, message, ATTRIBUTE_STRINGS)
        *strings++ = string;
    return FR_OK;
}

static fr_status read_type(fr_loader *l, fr_string message, fr_attribute *attribute) {
    fr_port *type = FR_NEW(&l->model->arena, fr_port, 1);
    *attribute = (fr_attribute){.type = FR_ATTRIBUTE_TYPE, .port = type};
    return type ? fr_onnx_read_type(l, message, type) : fr_out_of_memory(l->err);
}

/* Any value but a tensor or a graph. */
static fr_status read_plain(fr_loader *l, fr_string message, uint32_t field,
                            fr_attribute *attribute) {
    switch (field) {
    case ATTRIBUTE_INT:
        *attribute = fr_int_attribute(NULL, fr_pb_int(message, field, 0));
        return FR_OK;
    case ATTRIBUTE_FLOAT:
        *attribute = fr_float_attribute(NULL, fr_pb_float(message, field));
        return FR_OK;
    case ATTRIBUTE_INTS:
    case ATTRIBUTE_FLOATS: return read_numbers(l, message, field, attribute);
    case ATTRIBUTE_STRING:
        return fr_loader_string_attribute(l, fr_pb_bytes(message, field), attribute);
    case ATTRIBUTE_STRINGS: return read_strings(l, message, attribute);
    case ATTRIBUTE_TYPE_PROTO: return read_type(l, fr_pb_bytes(message, field), attribute);
    default: return fr_loader_refuse_attribute(l, fr_pb_int(message, ATTRIBUTE_TYPE, 0), attribute);
    }
}

static fr_status read_value(fr_onnx_argument argument, fr_node *node, fr_attribute *attribute) {
    fr_loader *l = argument.place->reader->loader;
    const uint32_t field = value_field(argument.attribute);
    if (holds_tensor(field)) {
        fr_value tensor = {0};
        FR_TRY(read_tensor(l, argument.attribute, field, &tensor));
        return fr_elements_to_attribute(l, &tensor, attribute);
    }
    if (field != ATTRIBUTE_GRAPH)
        return read_plain(l, argument.attribute, field, attribute);
    fr_scope scope;
    FR_TRY(fr_loader_graph_attribute(l, argument.place->scope, node, &scope, attribute));
    const fr_onnx_place inside = {argument.place->reader, &scope, argument.place->call};
    return fr_onnx_read_graph(&inside, fr_pb_bytes(argument.attribute, field));
}

static fr_status read_attribute(const fr_onnx_place *place, fr_string message, fr_string name,
                                fr_node *node) {
    fr_onnx_argument argument;
    fr_attribute attribute;
    FR_TRY(fr_onnx_follow_reference(place, message, &argument));
    if (!argument.attribute.data)
        return FR_OK;
    FR_TRY(read_value(argument, node, &attribute));
    return fr_loader_add_attribute(place->reader->loader, node, name, attribute);
}

fr_status fr_onnx_read_attributes(const fr_onnx_place *place, fr_string message, fr_node *node) {
    FR_EACH_FIELD (attribute, message, NODE_ATTRIBUTE) {
        const fr_string name = fr_pb_bytes(attribute, ATTRIBUTE_NAME);
        FR_TRY(fr_loader_blame(place->reader->loader, "attribute", name,
                               read_attribute(place, attribute, name, node)));
    }
    return FR_OK;
}

static bool can_be_constant(uint32_t field) {
    return holds_tensor(field) ||
           (field >= ATTRIBUTE_FLOAT && field <= ATTRIBUTE_STRINGS && field != ATTRIBUTE_GRAPH);
}

/* Goes by the attribute's type and not its name, as ONNX Runtime does: exporters write value=1. */
fr_status fr_onnx_read_constant(const fr_onnx_place *place, fr_string node, fr_value *tensor) {
    fr_loader *l = place->reader->loader;
    FR_EACH_FIELD (attribute, node, NODE_ATTRIBUTE) {
        fr_onnx_argument argument;
        FR_TRY(fr_onnx_follow_reference(place, attribute, &argument));
        const uint32_t field = value_field(argument.attribute);
        if (!argument.attribute.data || !can_be_constant(field))
            continue;
        if (holds_tensor(field))
            return read_tensor(l, argument.attribute, field, tensor);
        fr_attribute value;
        FR_TRY(read_plain(l, argument.attribute, field, &value));
        const fr_value view = fr_attribute_as_tensor(&value);
        return fr_value_clone(tensor, &view, &l->model->heap, l->err);
    }
    return fr_fail(l->err, FR_FAIL, "it has no attribute that gives its value");
}
