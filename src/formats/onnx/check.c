/* Decides whether bytes are ONNX at all, before anything is read from them. */
#include "formats/onnx/fields.h"
#include "formats/onnx/onnx.h"
#include "formats/protobuf.h"

/* The types of message; a LEAF has none inside it. */
enum {
    LEAF,
    MODEL,
    FUNCTION,
    GRAPH,
    NODE,
    ATTRIBUTE,
    TENSOR,
    SPARSE,
    VALUE_INFO,
    TYPE,
    TENSOR_TYPE,
    WRAPPER,
    MAP,
    SHAPE
};

static const fr_pb_nesting schema[] = {
    {MODEL, MODEL_GRAPH, GRAPH},
    {MODEL, MODEL_OPSET_IMPORT, LEAF},
    {MODEL, MODEL_METADATA, LEAF},
    {MODEL, MODEL_FUNCTION, FUNCTION},
    {FUNCTION, FUNCTION_NODE, NODE},
    {FUNCTION, FUNCTION_OPSET_IMPORT, LEAF},
    {FUNCTION, FUNCTION_DEFAULT_ATTRIBUTE, ATTRIBUTE},
    {GRAPH, GRAPH_NODE, NODE},
    {GRAPH, GRAPH_INITIALIZER, TENSOR},
    {GRAPH, GRAPH_SPARSE_INITIALIZER, SPARSE},
    {GRAPH, GRAPH_INPUT, VALUE_INFO},
    {GRAPH, GRAPH_OUTPUT, VALUE_INFO},
    {NODE, NODE_ATTRIBUTE, ATTRIBUTE},
    {ATTRIBUTE, ATTRIBUTE_TENSOR, TENSOR},
    {ATTRIBUTE, ATTRIBUTE_GRAPH, GRAPH},
    {ATTRIBUTE, ATTRIBUTE_SPARSE_TENSOR, SPARSE},
    {ATTRIBUTE, ATTRIBUTE_TYPE_PROTO, TYPE},
    {TENSOR, TENSOR_EXTERNAL_DATA, LEAF},
    {SPARSE, SPARSE_VALUES, TENSOR},
    {SPARSE, SPARSE_INDICES, TENSOR},
    {VALUE_INFO, VALUE_INFO_TYPE, TYPE},
    {TYPE, TYPE_TENSOR, TENSOR_TYPE},
    {TYPE, TYPE_SEQUENCE, WRAPPER},
    {TYPE, TYPE_OPTIONAL, WRAPPER},
    {TYPE, TYPE_MAP, MAP},
    {TENSOR_TYPE, TENSOR_TYPE_SHAPE, SHAPE},
    {WRAPPER, WRAPPER_ELEMENT, TYPE},
    {MAP, MAP_VALUE, TYPE},
    {SHAPE, SHAPE_DIM, LEAF},
    {0},
};

fr_status fr_onnx_check(fr_string model, fr_error *err) {
    FR_TRY(fr_pb_check(model, MODEL, schema, err));
    if (!fr_pb_bytes(model, MODEL_GRAPH).data)
        return fr_fail(err, FR_INVALID_ARGUMENT, "it has no graph, so it may be cut off");
    return FR_OK;
}

bool fr_onnx_is_tensor(fr_string bytes) {
    fr_error ignored;
    const int64_t dtype = fr_pb_int(bytes, TENSOR_DATA_TYPE, FR_UNDEFINED);
    return dtype > FR_UNDEFINED && dtype < FR_DTYPE_COUNT &&
           fr_pb_check(bytes, TENSOR, schema, &ignored) == FR_OK;
}

static fr_status visit_tensors(fr_string message, int type, fr_tensor_visitor visit,
                               void *context) {
    if (type == TENSOR)
        return visit(context, message);
    for (const fr_pb_nesting *row = schema; row->number; row++)
        if (row->parent == type)
            FR_EACH_FIELD (child, message, row->number)
                FR_TRY(visit_tensors(child, row->child, visit, context));
    return FR_OK;
}

fr_status fr_onnx_visit_tensors(fr_string model, fr_tensor_visitor visit, void *context) {
    return visit_tensors(model, MODEL, visit, context);
}
