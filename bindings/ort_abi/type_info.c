#include "type_info.h"

#include <stdlib.h>
#include <string.h>

/* The descriptions of sequences, maps and optionals are this struct under other names. */
struct OrtTypeInfo {
    ONNXType type;
    fr_kind kind; /* of what an optional holds, or else as `type` */
    fr_dtype key_dtype;
    OrtTensorTypeAndShapeInfo tensor; /* of a container, only the type of the elements inside */
};

ONNXTensorElementDataType ort_element_type_of(fr_dtype dtype) {
    switch (dtype) {
    case FR_UINT2: return ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2;
    case FR_INT2: return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2;
    case FR_FLOAT8_E8M0: return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E8M0;
    default: return (ONNXTensorElementDataType)dtype;
    }
}

fr_dtype ort_dtype_of(ONNXTensorElementDataType type) {
    switch (type) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2: return FR_UINT2;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2: return FR_INT2;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E8M0: return FR_FLOAT8_E8M0;
    default: return (fr_dtype)type;
    }
}

/* ---- Tensors ---- */

static void clear_shape(OrtTensorTypeAndShapeInfo *info) {
    for (size_t axis = 0; info->dim_names && axis < info->rank; axis++)
        free(info->dim_names[axis]);
    free(info->dim_names);
    free(info->dims);
    *info = (OrtTensorTypeAndShapeInfo){.dtype = info->dtype};
}

/* Axes past the given sizes are free, and those past the given names have none. Either list may be
 * the description's own, which a failure leaves as it was. */
static OrtStatus *set_shape(OrtTensorTypeAndShapeInfo *info, const int64_t *dims, size_t dim_count,
                            const char *const *names, size_t name_count) {
    const size_t rank = dim_count > name_count ? dim_count : name_count;
    OrtTensorTypeAndShapeInfo made = {.dtype = info->dtype, .has_shape = true, .rank = rank};
    bool is_made = !rank || ((made.dims = calloc(rank, sizeof *made.dims)) &&
                             (!names || (made.dim_names = calloc(rank, sizeof *made.dim_names))));
    for (size_t axis = 0; is_made && axis < rank; axis++) {
        made.dims[axis] = axis < dim_count ? dims[axis] : -1;
        if (names && axis < name_count && names[axis])
            is_made = (made.dim_names[axis] = strdup(names[axis]));
    }
    clear_shape(is_made ? info : &made);
    if (!is_made)
        return ort_out_of_memory();
    *info = made;
    return NULL;
}

static OrtStatus *describe_tensor(const fr_port *port, OrtTensorTypeAndShapeInfo *info) {
    *info = (OrtTensorTypeAndShapeInfo){.dtype = port->dtype};
    if (port->kind != FR_TENSOR || port->rank < 0)
        return NULL;
    return set_shape(info, port->dims, (size_t)port->rank, port->dim_names, (size_t)port->rank);
}

OrtStatus *ort_tensor_info_create(const fr_port *port, OrtTensorTypeAndShapeInfo **out) {
    OrtTensorTypeAndShapeInfo info;
    OrtStatus *status = describe_tensor(port, &info);
    if (status || (status = CREATE(out, info)))
        clear_shape(&info);
    return status;
}

OrtStatus *ort_CreateTensorTypeAndShapeInfo(OrtTensorTypeAndShapeInfo **out) {
    REQUIRE(out);
    return CREATE(out, (OrtTensorTypeAndShapeInfo){.dtype = FR_FLOAT32});
}

void ort_ReleaseTensorTypeAndShapeInfo(OrtTensorTypeAndShapeInfo *info) {
    if (info)
        clear_shape(info);
    free(info);
}

OrtStatus *ort_SetTensorElementType(OrtTensorTypeAndShapeInfo *info,
                                    ONNXTensorElementDataType type) {
    REQUIRE(info);
    info->dtype = ort_dtype_of(type);
    return NULL;
}

OrtStatus *ort_SetDimensions(OrtTensorTypeAndShapeInfo *info, const int64_t *dims, size_t rank) {
    REQUIRE(info);
    if (rank)
        REQUIRE(dims);
    for (size_t axis = 0; axis < rank; axis++)
        if (dims[axis] < -1)
            return ort_fail(ORT_INVALID_ARGUMENT, "size %zu is below -1, which means free", axis);
    return set_shape(info, dims, rank, (const char *const *)info->dim_names,
                     info->rank < rank ? info->rank : rank);
}

OrtStatus *ort_SetSymbolicDimensions(OrtTensorTypeAndShapeInfo *info, const char **names,
                                     size_t count) {
    REQUIRE(info);
    REQUIRE_EACH(names, count);
    return set_shape(info, info->dims, info->rank, names, count);
}

OrtStatus *ort_GetTensorElementType(const OrtTensorTypeAndShapeInfo *info,
                                    ONNXTensorElementDataType *out) {
    REQUIRE(info, out);
    *out = ort_element_type_of(info->dtype);
    return NULL;
}

bool ort_TensorTypeAndShape_HasShape(const OrtTensorTypeAndShapeInfo *info) {
    return info && info->has_shape;
}

OrtStatus *ort_GetDimensionsCount(const OrtTensorTypeAndShapeInfo *info, size_t *out) {
    REQUIRE(info, out);
    *out = info->rank;
    return NULL;
}

OrtStatus *ort_GetDimensions(const OrtTensorTypeAndShapeInfo *info, int64_t *dims, size_t room) {
    REQUIRE(info);
    if (room && info->rank)
        REQUIRE(dims);
    for (size_t axis = 0; axis < room && axis < info->rank; axis++)
        dims[axis] = info->dims[axis];
    return NULL;
}

OrtStatus *ort_GetSymbolicDimensions(const OrtTensorTypeAndShapeInfo *info, const char **names,
                                     size_t room) {
    REQUIRE(info);
    if (room && info->rank)
        REQUIRE(names);
    for (size_t axis = 0; axis < room && axis < info->rank; axis++)
        names[axis] = info->dim_names && info->dim_names[axis] ? info->dim_names[axis] : "";
    return NULL;
}

OrtStatus *ort_GetTensorShapeElementCount(const OrtTensorTypeAndShapeInfo *info, size_t *out) {
    REQUIRE(info, out);
    int64_t count = info->has_shape;
    for (size_t axis = 0; axis < info->rank; axis++) {
        if (info->dims[axis] < 0)
            return ort_fail(ORT_FAIL, "the number of elements is unknown: size %zu is free", axis);
        if (__builtin_mul_overflow(count, info->dims[axis], &count))
            return ort_fail(ORT_FAIL, "the number of elements overflows");
    }
    *out = (size_t)count;
    return NULL;
}

/* ---- Any type ---- */

OrtStatus *ort_type_info_create(const fr_port *port, OrtTypeInfo **out) {
    OrtTypeInfo info = {.type = port->is_optional ? ONNX_TYPE_OPTIONAL : (ONNXType)port->kind,
                        .kind = port->kind,
                        .key_dtype = port->key_dtype};
    OrtStatus *status = describe_tensor(port, &info.tensor);
    if (status || (status = CREATE(out, info)))
        clear_shape(&info.tensor);
    return status;
}

/* Describes what lies one level inside a container or an optional. */
static OrtStatus *describe_inner(const OrtTypeInfo *outer, OrtTypeInfo **out) {
    const bool holds_maps = outer->type == ONNX_TYPE_SEQUENCE && outer->key_dtype;
    const OrtTensorTypeAndShapeInfo *tensor = &outer->tensor;
    fr_port inner = {.kind = holds_maps ? FR_MAP : FR_TENSOR,
                     .dtype = tensor->dtype,
                     .key_dtype = outer->key_dtype,
                     .rank = tensor->has_shape ? (int)tensor->rank : -1,
                     .dims = tensor->dims,
                     .dim_names = (const char *const *)tensor->dim_names};
    if (outer->type == ONNX_TYPE_OPTIONAL)
        inner.kind = outer->kind;
    return ort_type_info_create(&inner, out);
}

void ort_ReleaseTypeInfo(OrtTypeInfo *info) {
    if (info)
        clear_shape(&info->tensor);
    free(info);
}

void ort_ReleaseMapTypeInfo(OrtMapTypeInfo *info) {
    ort_ReleaseTypeInfo((OrtTypeInfo *)info);
}

void ort_ReleaseSequenceTypeInfo(OrtSequenceTypeInfo *info) {
    ort_ReleaseTypeInfo((OrtTypeInfo *)info);
}

OrtStatus *ort_GetOnnxTypeFromTypeInfo(const OrtTypeInfo *info, ONNXType *out) {
    REQUIRE(info, out);
    *out = info->type;
    return NULL;
}

OrtStatus *ort_CastTypeInfoToTensorInfo(const OrtTypeInfo *info,
                                        const OrtTensorTypeAndShapeInfo **out) {
    REQUIRE(info, out);
    *out = info->type == ONNX_TYPE_TENSOR ? &info->tensor : NULL;
    return NULL;
}

OrtStatus *ort_CastTypeInfoToSequenceTypeInfo(const OrtTypeInfo *info,
                                              const OrtSequenceTypeInfo **out) {
    REQUIRE(info, out);
    *out = info->type == ONNX_TYPE_SEQUENCE ? (const OrtSequenceTypeInfo *)info : NULL;
    return NULL;
}

OrtStatus *ort_CastTypeInfoToMapTypeInfo(const OrtTypeInfo *info, const OrtMapTypeInfo **out) {
    REQUIRE(info, out);
    *out = info->type == ONNX_TYPE_MAP ? (const OrtMapTypeInfo *)info : NULL;
    return NULL;
}

OrtStatus *ort_CastTypeInfoToOptionalTypeInfo(const OrtTypeInfo *info,
                                              const OrtOptionalTypeInfo **out) {
    REQUIRE(info, out);
    *out = info->type == ONNX_TYPE_OPTIONAL ? (const OrtOptionalTypeInfo *)info : NULL;
    return NULL;
}

OrtStatus *ort_GetSequenceElementType(const OrtSequenceTypeInfo *info, OrtTypeInfo **out) {
    REQUIRE(info, out);
    return describe_inner((const OrtTypeInfo *)info, out);
}

OrtStatus *ort_GetMapKeyType(const OrtMapTypeInfo *info, ONNXTensorElementDataType *out) {
    REQUIRE(info, out);
    *out = ort_element_type_of(((const OrtTypeInfo *)info)->key_dtype);
    return NULL;
}

OrtStatus *ort_GetMapValueType(const OrtMapTypeInfo *info, OrtTypeInfo **out) {
    REQUIRE(info, out);
    return describe_inner((const OrtTypeInfo *)info, out);
}

OrtStatus *ort_GetOptionalContainedTypeInfo(const OrtOptionalTypeInfo *info, OrtTypeInfo **out) {
    REQUIRE(info, out);
    return describe_inner((const OrtTypeInfo *)info, out);
}
