/* A TensorProto, whose elements are raw bytes, a typed list, or a range of another file. */
#include <inttypes.h>

#include "formats/elements.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/reader.h"
#include "formats/source.h"

/* The typed list that holds a tensor, and how many of the raw bytes each of its numbers gives. */
typedef struct typed_list {
    uint32_t field;
    fr_wire wire;
    size_t item_bytes;
} typed_list;

static typed_list typed_list_of(fr_dtype dtype) {
    switch (dtype) {
    case FR_FLOAT32:
    case FR_COMPLEX64: return (typed_list){TENSOR_FLOAT_DATA, FR_WIRE_FIXED32, sizeof(float)};
    case FR_FLOAT64:
    case FR_COMPLEX128: return (typed_list){TENSOR_DOUBLE_DATA, FR_WIRE_FIXED64, sizeof(double)};
    case FR_INT64: return (typed_list){TENSOR_INT64_DATA, FR_WIRE_VARINT, sizeof(int64_t)};
    case FR_UINT32:
    case FR_UINT64: return (typed_list){TENSOR_UINT64_DATA, FR_WIRE_VARINT, fr_dtype_size(dtype)};
    default: return (typed_list){TENSOR_INT32_DATA, FR_WIRE_VARINT, fr_dtype_size(dtype)};
    }
}

static fr_status read_typed_list(fr_loader *l, fr_string message, fr_value *tensor) {
    const typed_list list = typed_list_of(tensor->dtype);
    const size_t stored_bytes = fr_elements_stored_bytes(tensor);
    const size_t count = fr_pb_numbers(message, list.field, list.wire, NULL, 0, 0);
    if (count != stored_bytes / list.item_bytes)
        return fr_fail(l->err, FR_INVALID_ARGUMENT, "%s%s needs %zu numbers, but the file has %zu",
                       fr_dtype_name(tensor->dtype), fr_value_shape_text(tensor).text,
                       stored_bytes / list.item_bytes, count);
    /* Floats that are packed in one run are the same bytes as raw data. */
    const fr_string run = fr_pb_bytes(message, list.field);
    if (list.wire != FR_WIRE_VARINT && run.size == stored_bytes)
        return fr_elements_from_bytes(l, tensor, run);

    const bool is_converted = fr_elements_are_converted(tensor->dtype);
    if (!is_converted)
        FR_TRY(fr_value_allocate(tensor, &l->model->heap, l->err));
    char *stored = is_converted ? fr_arena_bytes(&l->scratch, stored_bytes) : tensor->data;
    if (!stored)
        return fr_out_of_memory(l->err);
    fr_pb_numbers(message, list.field, list.wire, stored, list.item_bytes, count);
    return is_converted ? fr_elements_from_bytes(l, tensor, (fr_string){stored, stored_bytes})
                        : FR_OK;
}

static fr_status read_strings(fr_loader *l, fr_string message, fr_value *tensor) {
    FR_TRY(fr_elements_reserve_strings(l, tensor, fr_pb_count(message, TENSOR_STRING_DATA)));
    fr_string *strings = tensor->data;
    FR_EACH_FIELD (string, message, TENSOR_STRING_DATA)
        *strings++ = string;
    return FR_OK;
}

fr_string fr_onnx_external_entry(fr_string message, const char *key) {
    fr_string value = {0};
    FR_EACH_FIELD (entry, message, TENSOR_EXTERNAL_DATA)
        if (fr_text_is(fr_pb_bytes(entry, ENTRY_KEY), key))
            value = fr_pb_bytes(entry, ENTRY_VALUE);
    return value;
}

/* An absent number is 0. */
static fr_status external_number(fr_loader *l, fr_string message, const char *key,
                                 int64_t *number) {
    const fr_string text = fr_onnx_external_entry(message, key);
    fr_string rest = text;
    fr_text_take_number(&rest, number);
    if (rest.size)
        return fr_fail(l->err, FR_FAIL, "its %s must be a number of bytes, but is '%.*s'", key,
                       FR_TEXT_ARGS(text));
    return FR_OK;
}

static fr_status read_external(fr_loader *l, fr_string message, fr_string location,
                               fr_value *tensor) {
    const size_t size = fr_elements_stored_bytes(tensor);
    int64_t offset, length;
    FR_TRY(external_number(l, message, "offset", &offset));
    FR_TRY(external_number(l, message, "length", &length));
    if (length && (uint64_t)length != size)
        return fr_fail(l->err, FR_FAIL, "%s%s needs %zu bytes, but its length is %" PRId64,
                       fr_dtype_name(tensor->dtype), fr_value_shape_text(tensor).text, size,
                       length);
    const fr_source *file;
    FR_TRY(fr_source_open_external(l, location, &file));
    if ((uint64_t)offset + size > file->size)
        return fr_fail(l->err, FR_FAIL,
                       "%zu bytes are needed at offset %" PRId64
                       ", but the file has only %zu; download or copy it again",
                       size, offset, file->size);
    return fr_elements_from_bytes(l, tensor, (fr_string){file->bytes + offset, size});
}

static fr_status read_elements(fr_loader *l, fr_string message, fr_value *tensor) {
    if (fr_pb_int(message, TENSOR_IS_EXTERNAL, false)) {
        const fr_string location = fr_onnx_external_entry(message, "location");
        return fr_loader_blame(l, "external data", location,
                               read_external(l, message, location, tensor));
    }
    const fr_string raw = fr_pb_bytes(message, TENSOR_RAW_DATA);
    if (raw.size)
        return fr_elements_from_bytes(l, tensor, raw);
    return tensor->dtype == FR_STRING ? read_strings(l, message, tensor)
                                      : read_typed_list(l, message, tensor);
}

static fr_status describe(fr_loader *l, fr_string message, uint32_t dims_field, int64_t dtype,
                          fr_value *tensor) {
    int64_t dims[FR_MAX_RANK];
    const size_t rank =
        fr_pb_numbers(message, dims_field, FR_WIRE_VARINT, dims, sizeof *dims, FR_MAX_RANK);
    return fr_elements_describe(l, tensor, dtype, dims, rank);
}

fr_status fr_onnx_describe_tensor(fr_loader *l, fr_string message, fr_value *tensor) {
    return describe(l, message, TENSOR_DIMS, fr_pb_int(message, TENSOR_DATA_TYPE, FR_UNDEFINED),
                    tensor);
}

fr_status fr_onnx_read_tensor(fr_loader *l, fr_string message, fr_value *tensor) {
    if (l->settings->description_only)
        return fr_elements_skip(l, tensor, fr_pb_int(message, TENSOR_DATA_TYPE, FR_UNDEFINED));
    FR_TRY(fr_onnx_describe_tensor(l, message, tensor));
    return read_elements(l, message, tensor);
}

static fr_status read_sparse_parts(fr_loader *l, fr_string message, fr_sparse *sparse) {
    FR_TRY(fr_onnx_read_tensor(l, fr_pb_bytes(message, SPARSE_VALUES), &sparse->values));
    if (sparse->values.count)
        FR_TRY(fr_onnx_read_tensor(l, fr_pb_bytes(message, SPARSE_INDICES), &sparse->indices));
    return describe(l, message, SPARSE_DIMS, sparse->values.dtype, &sparse->dense);
}

fr_status fr_onnx_read_sparse_tensor(fr_loader *l, fr_string message, fr_value *tensor) {
    fr_sparse sparse = {0};
    return fr_elements_from_sparse(l, read_sparse_parts(l, message, &sparse), &sparse, tensor);
}
