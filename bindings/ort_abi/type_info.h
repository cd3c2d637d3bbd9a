/* Descriptions of types and shapes. */
#ifndef FR_ORT_ABI_TYPE_INFO_H
#define FR_ORT_ABI_TYPE_INFO_H

#include "abi.h"

struct OrtTensorTypeAndShapeInfo {
    fr_dtype dtype;
    bool has_shape;
    size_t rank;
    int64_t *dims;    /* -1 where the size is free */
    char **dim_names; /* NULL, or with NULL entries, where there are none */
};

ONNXTensorElementDataType ort_element_type_of(fr_dtype dtype);
fr_dtype ort_dtype_of(ONNXTensorElementDataType type);

/* These read only the port's kind, types, `is_optional`, rank, dims and their names. */
OrtStatus *ort_type_info_create(const fr_port *port, OrtTypeInfo **out);
OrtStatus *ort_tensor_info_create(const fr_port *port, OrtTensorTypeAndShapeInfo **out);

#endif
