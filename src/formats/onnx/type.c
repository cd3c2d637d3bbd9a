/* A TypeProto, whose depth fr_onnx_check has bounded. */
#include "formats/onnx/reader.h"

static fr_status read_tensor_type(fr_loader *l, fr_string message, fr_port *type) {
    FR_TRY(fr_type_set_tensor(l, type, fr_pb_int(message, TENSOR_TYPE_ELEMENT, FR_UNDEFINED)));
    const fr_string shape = fr_pb_bytes(message, TENSOR_TYPE_SHAPE);
    if (!shape.data)
        return FR_OK;
    FR_TRY(fr_type_set_rank(l, type, fr_pb_count(shape, SHAPE_DIM)));
    size_t axis = 0;
    FR_EACH_FIELD (dim, shape, SHAPE_DIM)
        FR_TRY(fr_type_set_dim(l, type, axis++, fr_pb_int(dim, DIM_VALUE, -1),
                               fr_pb_bytes(dim, DIM_NAME), fr_pb_bytes(dim, DIM_DENOTATION)));
    return FR_OK;
}

fr_status fr_onnx_read_type(fr_loader *l, fr_string message, fr_port *type) {
    *type = FR_UNKNOWN_TYPE;
    FR_EACH_FIELD (tensor, message, TYPE_TENSOR)
        return read_tensor_type(l, tensor, type);
    FR_EACH_FIELD (sequence, message, TYPE_SEQUENCE) {
        FR_TRY(fr_onnx_read_type(l, fr_pb_bytes(sequence, WRAPPER_ELEMENT), type));
        return fr_type_wrap_in_sequence(l, type);
    }
    FR_EACH_FIELD (optional, message, TYPE_OPTIONAL) {
        FR_TRY(fr_onnx_read_type(l, fr_pb_bytes(optional, WRAPPER_ELEMENT), type));
        return fr_type_wrap_in_optional(l, type);
    }
    FR_EACH_FIELD (map, message, TYPE_MAP) {
        FR_TRY(fr_onnx_read_type(l, fr_pb_bytes(map, MAP_VALUE), type));
        return fr_type_wrap_in_map(l, type, fr_pb_int(map, MAP_KEY, FR_UNDEFINED));
    }
    if (fr_pb_has(message, TYPE_SPARSE_TENSOR) || fr_pb_has(message, TYPE_OPAQUE))
        return fr_fail(l->err, FR_NOT_IMPLEMENTED, "values of %s type are not supported",
                       fr_pb_has(message, TYPE_OPAQUE) ? "an opaque" : "a sparse tensor");
    return FR_OK;
}
