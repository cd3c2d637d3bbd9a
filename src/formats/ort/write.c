/* Writes an .ort file. From format version 5, a file must repeat the type constraints of ONNX
 * Runtime's schemas for every operator in it. For version 4 a full build of ONNX Runtime looks them
 * up itself, as it does the links between nodes, and the rest of the format is the same. */
#include "formats/flatbuffer_writer.h"
#include "formats/ort/fields.h"
#include "formats/ort/ort.h"

#define WRITTEN_FORMAT_VERSION "4"

typedef struct writer {
    fr_export *e;
    fr_rope *out;
    const char *refused; /* the name of something whose type the format lacks */
} writer;

/* The value infos of one graph: one for each name that it mentions. */
typedef struct declarations {
    fr_table declared;
    FR_VECTOR(fr_fb_ref) refs;
} declarations;

static fr_fb_ref put_text(writer *w, const char *text) {
    return text ? fr_fb_put_string(w->out, fr_text_of(text)) : 0;
}

static fr_fb_field text_field(writer *w, const char *text) {
    return fr_fb_link(put_text(w, text));
}

static fr_fb_field scalars_field(writer *w, const void *items, size_t count, size_t item_bytes) {
    return fr_fb_link(fr_fb_put_scalars(w->out, items, count, item_bytes));
}

static fr_fb_field list_field(writer *w, const fr_fb_ref *refs, size_t count) {
    return fr_fb_link(fr_fb_put_list(w->out, refs, count));
}

/* NULL after a failure. */
static fr_fb_ref *new_refs(writer *w, size_t count) {
    return fr_rope_allocate(w->out, count, sizeof(fr_fb_ref));
}

static fr_fb_field strings_field(writer *w, const fr_string *strings, size_t count) {
    fr_fb_ref *refs = new_refs(w, count);
    for (size_t i = 0; refs && i < count; i++)
        refs[i] = fr_fb_put_string(w->out, strings[i]);
    return list_field(w, refs, count);
}

/* ---- Types and tensors ---- */

static fr_fb_ref put_dimension(writer *w, const fr_port *port, int axis) {
    const bool is_fixed = port->dims[axis] >= 0;
    const char *name = is_fixed ? NULL : port->dim_names[axis];
    fr_fb_field size[DIM_NAME + 1] = {[DIM_KIND] = fr_fb_scalar(is_fixed ? KIND_VALUE
                                                                : name   ? KIND_NAME
                                                                         : 0,
                                                                1),
                                      [DIM_VALUE] =
                                          fr_fb_scalar(port->dims[axis], is_fixed ? 8 : 0),
                                      [DIM_NAME] = text_field(w, name)};
    fr_fb_field fields[DIMENSION_DENOTATION + 1];
    fields[DIMENSION_DIM] = fr_fb_link(FR_FB_TABLE(w->out, size));
    fields[DIMENSION_DENOTATION] = text_field(w, port->dim_denotations[axis]);
    return FR_FB_TABLE(w->out, fields);
}

static fr_fb_ref put_shape(writer *w, const fr_port *port) {
    fr_fb_ref *refs = new_refs(w, (size_t)port->rank);
    for (int axis = 0; refs && axis < port->rank; axis++)
        refs[axis] = put_dimension(w, port, axis);
    const fr_fb_field fields[] = {[SHAPE_DIMS] = list_field(w, refs, (size_t)port->rank)};
    return FR_FB_TABLE(w->out, fields);
}

static fr_fb_ref put_type_info(writer *w, int kind, const fr_fb_field *value, size_t field_count) {
    const fr_fb_field fields[] = {[TYPE_KIND] = fr_fb_scalar(kind, 1),
                                  [TYPE_VALUE] =
                                      fr_fb_link(fr_fb_put_table(w->out, value, field_count))};
    return FR_FB_TABLE(w->out, fields);
}

static fr_fb_ref put_tensor_type(writer *w, fr_dtype dtype, fr_fb_ref shape) {
    const fr_fb_field fields[] = {
        [TENSOR_TYPE_ELEMENT] = fr_fb_scalar(dtype, 4), [TENSOR_TYPE_SHAPE] = fr_fb_link(shape)};
    return put_type_info(w, KIND_TENSOR, fields, FR_COUNT_OF(fields));
}

static fr_fb_ref put_sequence_type(writer *w, fr_fb_ref element) {
    const fr_fb_field fields[] = {[SEQUENCE_ELEMENT] = fr_fb_link(element)};
    return put_type_info(w, KIND_SEQUENCE, fields, FR_COUNT_OF(fields));
}

/* `spelling` is the port's type, or a layer inside it. */
static fr_fb_ref put_type(writer *w, const char *name, const fr_port *port, const char *spelling) {
    const fr_type_layer layer = fr_type_peel(spelling);
    if (layer.kind == FR_TENSOR)
        return put_tensor_type(w, layer.dtype, port->rank >= 0 ? put_shape(w, port) : 0);
    const fr_fb_ref inner = put_type(w, name, port, layer.inner);
    if (layer.kind == FR_SEQUENCE)
        return put_sequence_type(w, inner);
    if (layer.kind != FR_MAP)
        w->refused = name;
    const fr_fb_field fields[] = {
        [MAP_KEY] = fr_fb_scalar(layer.dtype, 4), [MAP_VALUE] = fr_fb_link(inner)};
    return put_type_info(w, KIND_MAP, fields, FR_COUNT_OF(fields));
}

static fr_fb_ref put_inferred_type(writer *w, const fr_info *info) {
    const fr_fb_ref tensor = info->dtype == FR_UNDEFINED ? 0 : put_tensor_type(w, info->dtype, 0);
    return tensor && info->kind == FR_SEQUENCE ? put_sequence_type(w, tensor) : tensor;
}

static fr_fb_ref put_tensor(writer *w, const char *name, const fr_value *tensor, fr_string stored) {
    fr_fb_field fields[TENSOR_STRINGS + 1] = {[TENSOR_DATA_TYPE] = fr_fb_scalar(tensor->dtype, 4)};
    if (tensor->dtype == FR_STRING)
        fields[TENSOR_STRINGS] = strings_field(w, tensor->data, tensor->count);
    else
        fields[TENSOR_RAW_DATA] = scalars_field(w, stored.data, stored.size, 1);
    fields[TENSOR_DIMS] = scalars_field(w, tensor->dims, (size_t)tensor->rank, sizeof(int64_t));
    fields[TENSOR_NAME] = text_field(w, name);
    return FR_FB_TABLE(w->out, fields);
}

/* Writes an edge's name, and declares it the first time. `port` may be NULL. */
static fr_fb_ref mention(writer *w, declarations *d, const fr_edge *edge, const fr_port *port) {
    const char *name = fr_export_name(w->e, edge);
    const fr_fb_ref text = put_text(w, name);
    void **slot = fr_table_slot(&d->declared, w->out->arena, &edge, sizeof(void *));
    if (slot && *slot)
        return text;
    const fr_fb_ref type = port && *port->type ? put_type(w, name, port, port->type)
                           : edge              ? put_inferred_type(w, &edge->info)
                                               : 0;
    const fr_fb_field fields[] = {
        [VALUE_INFO_NAME] = fr_fb_link(text), [VALUE_INFO_TYPE] = fr_fb_link(type)};
    if (slot && FR_PUSH(w->out->arena, &d->refs, FR_FB_TABLE(w->out, fields)))
        *slot = d;
    else
        w->out->has_failed = true;
    return text;
}

/* ---- Nodes and graphs ---- */

static fr_fb_ref put_graph(writer *w, const fr_graph *graph);

static fr_fb_field attribute_value(writer *w, const fr_attribute *attribute) {
    switch (attribute->type) {
    case FR_ATTRIBUTE_INT: return fr_fb_scalar(attribute->i, 8);
    case FR_ATTRIBUTE_FLOAT:
        return fr_fb_scalar((int64_t)fr_little_endian((const char *)&attribute->f, 4), 4);
    case FR_ATTRIBUTE_STRING: return fr_fb_link(fr_fb_put_string(w->out, attribute->s));
    case FR_ATTRIBUTE_INTS:
        return scalars_field(w, attribute->ints, attribute->count, sizeof(int64_t));
    case FR_ATTRIBUTE_FLOATS:
        return scalars_field(w, attribute->floats, attribute->count, sizeof(float));
    case FR_ATTRIBUTE_STRINGS: return strings_field(w, attribute->strings, attribute->count);
    case FR_ATTRIBUTE_TENSOR:
        return fr_fb_link(
            put_tensor(w, "", attribute->tensor, fr_export_elements(w->out, attribute->tensor)));
    default: return fr_fb_link(put_graph(w, attribute->graph));
    }
}

static fr_fb_ref put_attribute(writer *w, const fr_node *node, const fr_attribute *attribute) {
    if (attribute->type == FR_ATTRIBUTE_TYPE) {
        w->refused = node->name;
        return 0;
    }
    const int type = fr_attribute_type_number(attribute->type);
    fr_fb_field fields[ATTRIBUTE_STRINGS + 1] = {[ATTRIBUTE_TYPE] = fr_fb_scalar(type, 4)};
    /* The fields that hold values follow the type's own, in the order of the types. */
    fields[ATTRIBUTE_TYPE + type] = attribute_value(w, attribute);
    fields[ATTRIBUTE_NAME] = text_field(w, attribute->name);
    return FR_FB_TABLE(w->out, fields);
}

/* With `graph`, these are its outputs. */
static fr_fb_field inputs_field(writer *w, declarations *d, const fr_node *node,
                                const fr_graph *graph) {
    fr_fb_ref *refs = new_refs(w, (size_t)node->input_count);
    for (int i = 0; refs && i < node->input_count; i++)
        refs[i] = mention(w, d, fr_node_input(node, i),
                          graph ? fr_export_output(graph, (size_t)i) : NULL);
    return list_field(w, refs, (size_t)node->input_count);
}

/* With `graph`, these are its inputs. */
static fr_fb_field edges_field(writer *w, declarations *d, fr_edge *const *edges, size_t count,
                               const fr_graph *graph) {
    fr_fb_ref *refs = new_refs(w, count);
    for (size_t i = 0; refs && i < count; i++)
        refs[i] = mention(w, d, edges[i], graph ? fr_export_input(graph, i) : NULL);
    return list_field(w, refs, count);
}

static fr_fb_ref put_node(writer *w, declarations *d, const fr_node *node, size_t index) {
    fr_fb_ref *attributes = new_refs(w, node->attributes.count);
    for (size_t i = 0; attributes && i < node->attributes.count; i++)
        attributes[i] = put_attribute(w, node, &node->attributes.items[i]);
    int32_t *counts = fr_rope_allocate(w->out, (size_t)node->input_count, sizeof *counts);
    for (int i = 0; counts && i < node->input_count; i++)
        counts[i] = 1;

    fr_fb_field fields[NODE_IMPLICIT_INPUTS + 1] = {[NODE_SINCE_VERSION] =
                                                        fr_fb_scalar(node->opset, 4),
                                                    [NODE_INDEX] = fr_fb_scalar((int64_t)index, 4)};
    fields[NODE_ATTRIBUTES] = list_field(w, attributes, node->attributes.count);
    fields[NODE_INPUT_COUNTS] = scalars_field(w, counts, (size_t)node->input_count, sizeof *counts);
    fields[NODE_IMPLICIT_INPUTS] = list_field(w, NULL, 0);
    fields[NODE_INPUTS] = inputs_field(w, d, node, NULL);
    fields[NODE_OUTPUTS] = edges_field(w, d, node->outputs, (size_t)node->output_count, NULL);
    fields[NODE_OP_TYPE] = text_field(w, node->op_type);
    fields[NODE_DOMAIN] = text_field(w, node->domain);
    fields[NODE_NAME] = text_field(w, w->e->node_names.items[node->mark]);
    return FR_FB_TABLE(w->out, fields);
}

static fr_fb_field weights_field(writer *w, declarations *d) {
    fr_fb_ref *refs = new_refs(w, w->e->weights.count);
    for (size_t i = w->e->weights.count; refs && i-- > 0;) {
        const fr_weight *weight = &w->e->weights.items[i];
        mention(w, d, weight->edge, NULL);
        refs[i] = put_tensor(w, fr_export_name(w->e, weight->edge), weight->value, weight->stored);
    }
    return list_field(w, refs, w->e->weights.count);
}

/* The ports are mentioned first, so that they are declared with their own types. */
static fr_fb_ref put_graph(writer *w, const fr_graph *graph) {
    declarations d = {0};
    fr_fb_field fields[GRAPH_OUTPUTS + 1] = {0};
    fields[GRAPH_INPUTS] = edges_field(w, &d, graph->inputs.items, graph->inputs.count, graph);
    fields[GRAPH_OUTPUTS] = inputs_field(w, &d, &graph->sink, graph);
    if (!graph->owner)
        fields[GRAPH_INITIALIZERS] = weights_field(w, &d);
    FR_VECTOR(fr_fb_ref) nodes = {0};
    FR_EACH_NODE (node, graph) {
        const fr_fb_ref ref = put_node(w, &d, node, nodes.count);
        w->out->has_failed |= !FR_PUSH(w->out->arena, &nodes, ref);
    }
    fields[GRAPH_NODES] = list_field(w, nodes.items, nodes.count);
    fields[GRAPH_NODE_COUNT] = fr_fb_scalar((int64_t)nodes.count, 4);
    fields[GRAPH_VALUE_INFOS] = list_field(w, d.refs.items, d.refs.count);
    return FR_FB_TABLE(w->out, fields);
}

/* ---- The model ---- */

static fr_fb_field opsets_field(writer *w, const fr_opset *opsets, size_t count) {
    fr_fb_ref *refs = new_refs(w, count);
    for (size_t i = 0; refs && i < count; i++) {
        const fr_fb_field fields[] = {[OPSET_DOMAIN] = text_field(w, opsets[i].domain),
                                      [OPSET_VERSION] = fr_fb_scalar(opsets[i].version, 8)};
        refs[i] = FR_FB_TABLE(w->out, fields);
    }
    return list_field(w, refs, count);
}

static fr_fb_field properties_field(writer *w, const fr_property *properties, size_t count) {
    fr_fb_ref *refs = new_refs(w, count);
    for (size_t i = 0; refs && i < count; i++) {
        fr_fb_field fields[ENTRY_VALUE + 1];
        fields[ENTRY_KEY] = text_field(w, properties[i].key);
        fields[ENTRY_VALUE] = text_field(w, properties[i].value);
        refs[i] = FR_FB_TABLE(w->out, fields);
    }
    return list_field(w, refs, count);
}

static fr_fb_ref put_model(writer *w) {
    const fr_model_info *info = &w->e->model->description->info;
    fr_fb_field fields[MODEL_METADATA + 1] = {
        [MODEL_IR_VERSION] = fr_fb_scalar(w->e->ir_version, 8),
        [MODEL_VERSION] = fr_fb_scalar(info->model_version, 8)};
    fields[MODEL_GRAPH] = fr_fb_link(put_graph(w, w->e->model->graph));
    fields[MODEL_OPSETS] = opsets_field(w, w->e->settings->opsets, w->e->settings->opset_count);
    fields[MODEL_METADATA] = properties_field(w, info->properties, info->property_count);
    fields[MODEL_PRODUCER_NAME] = text_field(w, info->producer_name);
    fields[MODEL_PRODUCER_VERSION] = text_field(w, info->producer_version);
    fields[MODEL_DOMAIN] = text_field(w, info->domain);
    fields[MODEL_DOC_STRING] = text_field(w, info->description);
    fields[MODEL_GRAPH_DOC_STRING] = text_field(w, info->graph_description);
    return FR_FB_TABLE(w->out, fields);
}

fr_status fr_ort_write(fr_export *e, fr_rope *out) {
    writer w = {e, out, NULL};
    fr_fb_field fields[SESSION_MODEL + 1];
    fields[SESSION_MODEL] = fr_fb_link(put_model(&w));
    fields[SESSION_VERSION] = text_field(&w, WRITTEN_FORMAT_VERSION);
    fr_fb_put_root(out, FR_FB_TABLE(out, fields), FR_ORT_IDENTIFIER);
    if (w.refused)
        return fr_fail(e->err, FR_NOT_IMPLEMENTED,
                       "'%.256s' has an optional type, which the ORT format lacks; save it as ONNX",
                       w.refused);
    return FR_OK;
}
