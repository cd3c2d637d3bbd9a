/* Writes a ModelProto. A rope grows towards its start, so fields and lists go in backwards, and a
 * message is closed once its contents are in. */
#include <inttypes.h>
#include <stdio.h>

#include "formats/onnx/fields.h"
#include "formats/onnx/onnx.h"
#include "formats/protobuf.h"

/* ---- The wire format ---- */

static void put_varint(fr_rope *out, uint64_t number) {
    char bytes[FR_PB_LONGEST_VARINT];
    fr_rope_prepend(out, bytes, (size_t)(fr_pb_put_varint(bytes, number) - bytes));
}

static void put_int(fr_rope *out, uint32_t field, int64_t number) {
    put_varint(out, (uint64_t)number);
    put_varint(out, field << 3 | FR_WIRE_VARINT);
}

static void put_float(fr_rope *out, uint32_t field, float number) {
    fr_rope_prepend(out, &number, sizeof number);
    put_varint(out, field << 3 | FR_WIRE_FIXED32);
}

/* Makes a field of all that was put since the rope had the size `end`. */
static void enclose(fr_rope *out, uint32_t field, uint64_t end) {
    put_varint(out, out->size - end);
    put_varint(out, field << 3 | FR_WIRE_BYTES);
}

static void put_bytes(fr_rope *out, uint32_t field, fr_string bytes) {
    fr_rope_prepend(out, bytes.data, bytes.size);
    enclose(out, field, out->size - bytes.size);
}

static void put_strings(fr_rope *out, uint32_t field, const fr_string *strings, size_t count) {
    while (count--)
        put_bytes(out, field, strings[count]);
}

/* Leaves out a text that is NULL or empty. */
static void put_text(fr_rope *out, uint32_t field, const char *text) {
    if (text && *text)
        put_bytes(out, field, fr_text_of(text));
}

static void put_entry(fr_rope *out, uint32_t field, const char *key, const char *value) {
    const uint64_t end = out->size;
    put_bytes(out, ENTRY_VALUE, fr_text_of(value));
    put_bytes(out, ENTRY_KEY, fr_text_of(key));
    enclose(out, field, end);
}

/* ---- Types and tensors ---- */

static void put_shape(fr_rope *out, const fr_port *port) {
    const uint64_t shape_end = out->size;
    for (int axis = port->rank; axis-- > 0;) {
        const uint64_t end = out->size;
        put_text(out, DIM_DENOTATION, port->dim_denotations[axis]);
        if (port->dims[axis] >= 0)
            put_int(out, DIM_VALUE, port->dims[axis]);
        else
            put_text(out, DIM_NAME, port->dim_names[axis]);
        enclose(out, SHAPE_DIM, end);
    }
    enclose(out, TENSOR_TYPE_SHAPE, shape_end);
}

/* `spelling` is the port's type, or a layer inside it. */
static void put_type(fr_rope *out, uint32_t field, const fr_port *port, const char *spelling) {
    if (!*spelling)
        return;
    const uint64_t end = out->size;
    const fr_type_layer layer = fr_type_peel(spelling);
    if (layer.kind == FR_TENSOR) {
        if (port->rank >= 0)
            put_shape(out, port);
        put_int(out, TENSOR_TYPE_ELEMENT, layer.dtype);
        enclose(out, TYPE_TENSOR, end);
    } else if (layer.kind == FR_MAP) {
        put_type(out, MAP_VALUE, port, layer.inner);
        put_int(out, MAP_KEY, layer.dtype);
        enclose(out, TYPE_MAP, end);
    } else {
        put_type(out, WRAPPER_ELEMENT, port, layer.inner);
        enclose(out, layer.kind == FR_SEQUENCE ? TYPE_SEQUENCE : TYPE_OPTIONAL, end);
    }
    enclose(out, field, end);
}

static void put_port(fr_rope *out, uint32_t field, const char *name, const fr_port *port) {
    const uint64_t end = out->size;
    put_type(out, VALUE_INFO_TYPE, port, port->type);
    put_text(out, VALUE_INFO_NAME, name);
    enclose(out, field, end);
}

static void put_external_number(fr_rope *out, const char *key, uint64_t number) {
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, number);
    put_entry(out, TENSOR_EXTERNAL_DATA, key, text);
}

static void put_tensor(const fr_export *e, fr_rope *out, uint32_t field, const fr_weight *weight) {
    const uint64_t end = out->size;
    const fr_value *tensor = weight->value;
    if (weight->is_external) {
        put_int(out, TENSOR_IS_EXTERNAL, true);
        put_external_number(out, "length", weight->stored.size);
        put_external_number(out, "offset", weight->offset);
        put_entry(out, TENSOR_EXTERNAL_DATA, "location", e->data_name);
    } else if (tensor->dtype == FR_STRING) {
        put_strings(out, TENSOR_STRING_DATA, tensor->data, tensor->count);
    } else {
        put_bytes(out, TENSOR_RAW_DATA, weight->stored);
    }
    put_text(out, TENSOR_NAME, fr_export_name(e, weight->edge));
    put_int(out, TENSOR_DATA_TYPE, tensor->dtype);
    for (int axis = tensor->rank; axis-- > 0;)
        put_int(out, TENSOR_DIMS, tensor->dims[axis]);
    enclose(out, field, end);
}

/* ---- Nodes and graphs ---- */

static void put_graph(const fr_export *e, fr_rope *out, uint32_t field, const fr_graph *graph,
                      const char *name);

static void put_attribute(const fr_export *e, fr_rope *out, const fr_attribute *attribute) {
    const uint64_t end = out->size;
    put_int(out, ATTRIBUTE_TYPE, fr_attribute_type_number(attribute->type));
    switch (attribute->type) {
    case FR_ATTRIBUTE_INT: put_int(out, ATTRIBUTE_INT, attribute->i); break;
    case FR_ATTRIBUTE_FLOAT: put_float(out, ATTRIBUTE_FLOAT, attribute->f); break;
    case FR_ATTRIBUTE_STRING: put_bytes(out, ATTRIBUTE_STRING, attribute->s); break;
    case FR_ATTRIBUTE_INTS:
        for (size_t i = attribute->count; i-- > 0;)
            put_int(out, ATTRIBUTE_INTS, attribute->ints[i]);
        break;
    case FR_ATTRIBUTE_FLOATS:
        for (size_t i = attribute->count; i-- > 0;)
            put_float(out, ATTRIBUTE_FLOATS, attribute->floats[i]);
        break;
    case FR_ATTRIBUTE_STRINGS:
        put_strings(out, ATTRIBUTE_STRINGS, attribute->strings, attribute->count);
        break;
    case FR_ATTRIBUTE_TENSOR:
        put_tensor(e, out, ATTRIBUTE_TENSOR,
                   &(fr_weight){.value = attribute->tensor,
                                .stored = fr_export_elements(out, attribute->tensor)});
        break;
    case FR_ATTRIBUTE_GRAPH:
        put_graph(e, out, ATTRIBUTE_GRAPH, attribute->graph, attribute->name);
        break;
    case FR_ATTRIBUTE_TYPE:
        put_type(out, ATTRIBUTE_TYPE_PROTO, attribute->port, attribute->port->type);
        break;
    }
    put_text(out, ATTRIBUTE_NAME, attribute->name);
    enclose(out, NODE_ATTRIBUTE, end);
}

static void put_node(const fr_export *e, fr_rope *out, const fr_node *node) {
    const uint64_t end = out->size;
    put_text(out, NODE_DOMAIN, node->domain);
    for (size_t i = node->attributes.count; i-- > 0;)
        put_attribute(e, out, &node->attributes.items[i]);
    put_text(out, NODE_OP_TYPE, node->op_type);
    put_text(out, NODE_NAME, e->node_names.items[node->mark]);
    for (int i = node->output_count; i-- > 0;)
        put_bytes(out, NODE_OUTPUT, fr_text_of(fr_export_name(e, node->outputs[i])));
    for (int i = node->input_count; i-- > 0;)
        put_bytes(out, NODE_INPUT, fr_text_of(fr_export_name(e, fr_node_input(node, i))));
    enclose(out, GRAPH_NODE, end);
}

/* A custom operator may have nothing else to go by. */
static void put_declared_dtypes(const fr_export *e, fr_rope *out, const fr_node *node) {
    for (int i = node->output_count; i-- > 0;) {
        const fr_edge *edge = node->outputs[i];
        if (!edge || edge->declared_dtype == FR_UNDEFINED)
            continue;
        bool is_graph_output = false;
        FR_EACH_USE (use, edge)
            is_graph_output |= use->node == &node->graph->sink;
        if (is_graph_output)
            continue;
        const uint64_t end = out->size;
        put_int(out, TENSOR_TYPE_ELEMENT, edge->declared_dtype);
        enclose(out, TYPE_TENSOR, end);
        enclose(out, VALUE_INFO_TYPE, end);
        put_text(out, VALUE_INFO_NAME, fr_export_name(e, edge));
        enclose(out, GRAPH_VALUE_INFO, end);
    }
}

static void put_graph(const fr_export *e, fr_rope *out, uint32_t field, const fr_graph *graph,
                      const char *name) {
    const uint64_t end = out->size;
    for (const fr_node *node = graph->last; node; node = node->previous)
        put_declared_dtypes(e, out, node);
    for (int i = fr_graph_output_count(graph); i-- > 0;)
        put_port(out, GRAPH_OUTPUT, fr_export_name(e, fr_graph_output(graph, i)),
                 fr_export_output(graph, (size_t)i));
    for (size_t i = graph->inputs.count; i-- > 0;)
        put_port(out, GRAPH_INPUT, fr_export_name(e, graph->inputs.items[i]),
                 fr_export_input(graph, i));
    if (!graph->owner) {
        put_text(out, GRAPH_DOC_STRING, e->model->description->info.graph_description);
        for (size_t i = e->weights.count; i-- > 0;)
            put_tensor(e, out, GRAPH_INITIALIZER, &e->weights.items[i]);
    }
    put_text(out, GRAPH_NAME, *name ? name : "graph");
    for (const fr_node *node = graph->last; node; node = node->previous)
        put_node(e, out, node);
    enclose(out, field, end);
}

void fr_onnx_write(const fr_export *e, fr_rope *out) {
    const fr_model_info *info = &e->model->description->info;
    for (size_t i = info->property_count; i-- > 0;)
        put_entry(out, MODEL_METADATA, info->properties[i].key, info->properties[i].value);
    for (size_t i = e->settings->opset_count; i-- > 0;) {
        const uint64_t end = out->size;
        put_int(out, OPSET_VERSION, e->settings->opsets[i].version);
        put_bytes(out, OPSET_DOMAIN, fr_text_of(e->settings->opsets[i].domain));
        enclose(out, MODEL_OPSET_IMPORT, end);
    }
    put_graph(e, out, MODEL_GRAPH, e->model->graph, info->graph_name);
    put_text(out, MODEL_DOC_STRING, info->description);
    if (info->model_version != INT64_MAX)
        put_int(out, MODEL_VERSION, info->model_version);
    put_text(out, MODEL_DOMAIN, info->domain);
    put_text(out, MODEL_PRODUCER_VERSION, info->producer_version);
    put_text(out, MODEL_PRODUCER_NAME, info->producer_name);
    put_int(out, MODEL_IR_VERSION, e->ir_version);
}
