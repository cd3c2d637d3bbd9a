/* Making tensors, and reaching their numbers. */
#include <inttypes.h>
#include <string.h>

#include "type_info.h"
#include "value.h"

/* The bytes that a client's buffer needs. */
static OrtStatus *measure(fr_dtype dtype, const int64_t *dims, size_t rank,
                          OrtErrorCode code_if_negative, size_t *size_bytes) {
    if (!fr_dtype_size(dtype))
        return ort_fail(ORT_NOT_IMPLEMENTED, "there is no element type %d", (int)dtype);
    if (rank && !dims)
        return ort_fail(ORT_INVALID_ARGUMENT, "the rank is %zu, but the shape is NULL", rank);
    bool is_empty = false, is_too_large = false;
    ptrdiff_t count = 1, unpacked_bytes;
    for (size_t axis = 0; axis < rank; axis++) {
        if (dims[axis] < 0)
            return ort_fail(code_if_negative, "size %zu of the shape is %" PRId64, axis,
                            dims[axis]);
        is_empty |= dims[axis] == 0;
        is_too_large |= __builtin_mul_overflow(count, dims[axis], &count);
    }
    is_too_large |= __builtin_mul_overflow(count, fr_dtype_size(dtype), &unpacked_bytes);
    if (is_too_large && !is_empty)
        return ort_fail(ORT_FAIL, "the shape has more elements than memory can hold");
    *size_bytes = ort_packed_bytes(dtype, (size_t)count);
    return NULL;
}

/* A tensor over a buffer that is large enough. */
static OrtStatus *wrap(const OrtMemoryInfo *memory, void *data, fr_dtype dtype, const int64_t *dims,
                       size_t rank, OrtValue **out) {
    ort_device_name device;
    TRY(ort_device_of(memory, &device));
    const bool is_on_host = strcmp(device.text, "cpu") == 0;
    if (ort_dtype_is_packed(dtype) && !is_on_host)
        return ort_fail(ORT_NOT_IMPLEMENTED, "a tensor of %s must lie on the host",
                        fr_dtype_name(dtype));
    const bool is_aligned = (uintptr_t)data % fr_dtype_size(dtype) == 0;
    const bool is_mirrored = data && is_on_host && (ort_dtype_is_packed(dtype) || !is_aligned);
    fr_value *tensor;
    fr_error err;
    TRY(ort_check(is_mirrored
                      ? fr_tensor_create(dtype, dims, rank, &tensor, &err)
                      : fr_tensor_wrap_on(device.text, dtype, dims, rank, data, &tensor, &err),
                  &err));
    TRY(ort_value_create(tensor, out));
    (*out)->memory = *memory;
    (*out)->data = data;
    (*out)->is_mirrored = is_mirrored;
    return NULL;
}

static OrtStatus *wrap_checked(const OrtMemoryInfo *memory, void *data, size_t size_bytes,
                               fr_dtype dtype, const int64_t *dims, size_t rank, OrtValue **out) {
    size_t needed_bytes;
    TRY(measure(dtype, dims, rank, ORT_INVALID_ARGUMENT, &needed_bytes));
    if (dtype == FR_STRING)
        return ort_fail(ORT_INVALID_ARGUMENT,
                        "strings cannot lie in the caller's buffer: use CreateTensorAsOrtValue");
    if (size_bytes < needed_bytes)
        return ort_fail(ORT_INVALID_ARGUMENT, "the tensor needs %zu bytes, but the buffer has %zu",
                        needed_bytes, size_bytes);
    return wrap(memory, data, dtype, dims, rank, out);
}

OrtStatus *ort_CreateTensorWithDataAsOrtValue(const OrtMemoryInfo *memory, void *data,
                                              size_t size_bytes, const int64_t *dims, size_t rank,
                                              ONNXTensorElementDataType type, OrtValue **out) {
    REQUIRE(memory, out);
    return wrap_checked(memory, data, size_bytes, ort_dtype_of(type), dims, rank, out);
}

OrtStatus *ort_CreateTensorWithDataAndDeleterAsOrtValue(OrtAllocator *deleter, void *data,
                                                        size_t size_bytes, const int64_t *dims,
                                                        size_t rank, ONNXTensorElementDataType type,
                                                        OrtValue **out) {
    REQUIRE(deleter, out);
    TRY(wrap_checked(deleter->Info(deleter), data, size_bytes, ort_dtype_of(type), dims, rank,
                     out));
    (*out)->data_owner = deleter;
    return NULL;
}

OrtStatus *ort_tensor_create(OrtAllocator *allocator, fr_dtype dtype, const int64_t *dims,
                             size_t rank, OrtValue **out) {
    const OrtMemoryInfo *memory = allocator->Info(allocator);
    size_t size_bytes;
    TRY(measure(dtype, dims, rank, ORT_FAIL, &size_bytes));
    if (dtype != FR_STRING && !ort_allocator_is_own(allocator)) {
        void *data;
        TRY(ort_allocate(allocator, size_bytes, &data));
        OrtStatus *status = wrap(memory, data, dtype, dims, rank, out);
        if (!status)
            (*out)->data_owner = allocator;
        else if (data)
            allocator->Free(allocator, data);
        return status;
    }
    ort_device_name device;
    TRY(ort_device_of(memory, &device));
    fr_value *tensor;
    fr_error err;
    TRY(ort_check(fr_tensor_create_on(device.text, dtype, dims, rank, &tensor, &err), &err));
    TRY(ort_value_adopt(tensor, out));
    (*out)->memory = *memory;
    return NULL;
}

OrtStatus *ort_CreateTensorAsOrtValue(OrtAllocator *allocator, const int64_t *dims, size_t rank,
                                      ONNXTensorElementDataType type, OrtValue **out) {
    REQUIRE(allocator, out);
    return ort_tensor_create(allocator, ort_dtype_of(type), dims, rank, out);
}

OrtStatus *ort_tensor_fill(OrtValue *target, const fr_value *source) {
    if (fr_value_dtype(source) == FR_STRING) {
        const fr_string *strings = fr_value_data(source);
        for (size_t i = 0; i < fr_value_count(source); i++)
            TRY(ort_value_set_string(target, i, strings[i]));
        return NULL;
    }
    fr_error err;
    TRY(ort_check(fr_tensor_copy(target->contents, source, &err), &err));
    ort_value_store(target);
    return NULL;
}

OrtStatus *ort_tensor_clone(OrtAllocator *allocator, const fr_value *tensor, OrtValue **out) {
    TRY(ort_tensor_create(allocator, fr_value_dtype(tensor), fr_value_dims(tensor),
                          fr_value_rank(tensor), out));
    return ort_value_publish(ort_tensor_fill(*out, tensor), out);
}

OrtStatus *ort_require_tensor(const OrtValue *value, OrtErrorCode code) {
    static const char *const kinds[] = {
        [FR_NONE] = "empty", [FR_SEQUENCE] = "a sequence", [FR_MAP] = "a map"};
    const fr_kind kind = fr_value_kind(value->contents);
    if (kind == FR_TENSOR)
        return NULL;
    return ort_fail(code, "the value must be a tensor, but is %s", kinds[kind]);
}

/* ONNX Runtime's strings are objects of its C++ library, which cannot be imitated. */
static OrtStatus *require_numbers(const OrtValue *value, OrtErrorCode code) {
    TRY(ort_require_tensor(value, code));
    if (fr_value_dtype(value->contents) != FR_STRING)
        return NULL;
    return ort_fail(ORT_INVALID_ARGUMENT,
                    "the tensor holds strings: use GetStringTensorContent or FillStringTensor");
}

OrtStatus *ort_GetTensorMutableData(OrtValue *value, void **out) {
    REQUIRE(value, out);
    TRY(require_numbers(value, ORT_RUNTIME_EXCEPTION));
    *out = value->data;
    return NULL;
}

OrtStatus *ort_GetTensorData(const OrtValue *value, const void **out) {
    REQUIRE(value, out);
    TRY(require_numbers(value, ORT_RUNTIME_EXCEPTION));
    *out = value->data;
    return NULL;
}

OrtStatus *ort_GetTensorSizeInBytes(const OrtValue *value, size_t *out) {
    REQUIRE(value, out);
    TRY(require_numbers(value, ORT_INVALID_ARGUMENT));
    *out = ort_packed_bytes(fr_value_dtype(value->contents), fr_value_count(value->contents));
    return NULL;
}

OrtStatus *ort_TensorAt(OrtValue *value, const int64_t *location, size_t rank, void **out) {
    REQUIRE(value, out);
    TRY(require_numbers(value, ORT_RUNTIME_EXCEPTION));
    const fr_dtype dtype = fr_value_dtype(value->contents);
    if (ort_dtype_is_packed(dtype))
        return ort_fail(ORT_INVALID_ARGUMENT, "an element of %s has no address of its own",
                        fr_dtype_name(dtype));
    if (rank != fr_value_rank(value->contents))
        return ort_fail(ORT_INVALID_ARGUMENT, "the tensor has %zu axes, but the location %zu",
                        fr_value_rank(value->contents), rank);
    if (rank)
        REQUIRE(location);
    const int64_t *dims = fr_value_dims(value->contents);
    size_t index = 0;
    for (size_t axis = 0; axis < rank; axis++) {
        if (location[axis] < 0 || location[axis] >= dims[axis])
            return ort_fail(ORT_INVALID_ARGUMENT,
                            "index %" PRId64 " is outside axis %zu, whose size is %" PRId64,
                            location[axis], axis, dims[axis]);
        index = index * (size_t)dims[axis] + (size_t)location[axis];
    }
    *out = (char *)value->data + index * fr_dtype_size(dtype);
    return NULL;
}

OrtStatus *ort_GetTensorMemoryInfo(const OrtValue *value, const OrtMemoryInfo **out) {
    REQUIRE(value, out);
    TRY(ort_require_tensor(value, ORT_RUNTIME_EXCEPTION));
    *out = &value->memory;
    return NULL;
}

OrtStatus *ort_GetTensorElementTypeAndShapeDataReference(const OrtValue *value,
                                                         ONNXTensorElementDataType *type,
                                                         const int64_t **dims, size_t *rank) {
    REQUIRE(value, type, dims, rank);
    TRY(ort_require_tensor(value, ORT_INVALID_ARGUMENT));
    *type = ort_element_type_of(fr_value_dtype(value->contents));
    *rank = fr_value_rank(value->contents);
    *dims = *rank ? fr_value_dims(value->contents) : NULL;
    return NULL;
}

/* The copies are complete on return, so there is nothing to order on a stream. */
OrtStatus *ort_CopyTensors(const OrtEnv *env, const OrtValue *const *sources,
                           OrtValue *const *targets, OrtSyncStream *stream, size_t count) {
    (void)stream;
    REQUIRE(env);
    REQUIRE_EACH(sources, count);
    REQUIRE_EACH(targets, count);
    for (size_t i = 0; i < count; i++) {
        TRY(require_numbers(sources[i], ORT_INVALID_ARGUMENT));
        TRY(ort_tensor_fill(targets[i], ort_value_load(sources[i])));
    }
    return NULL;
}
