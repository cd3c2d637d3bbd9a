/* The life of a value, and what all kinds of value answer. */
#include "value.h"

#include <stdlib.h>
#include <string.h>

#include "type_info.h"

/* ONNX Runtime packs narrow elements into bytes, the first in the lowest bits. */
static size_t elements_per_byte(fr_dtype dtype) {
    if (dtype == FR_UINT2 || dtype == FR_INT2)
        return 4;
    return dtype == FR_UINT4 || dtype == FR_INT4 || dtype == FR_FLOAT4_E2M1 ? 2 : 1;
}

bool ort_dtype_is_packed(fr_dtype dtype) {
    return elements_per_byte(dtype) > 1;
}

size_t ort_packed_bytes(fr_dtype dtype, size_t count) {
    const size_t per_byte = elements_per_byte(dtype);
    return (count + per_byte - 1) / per_byte * fr_dtype_size(dtype);
}

/* Runs on several threads may feed one value. Only the first finds anything to write, and the
 * others wait for it. */
static void load_mirror(OrtValue *value) {
    const fr_dtype dtype = fr_value_dtype(value->contents);
    const size_t per_byte = elements_per_byte(dtype), bits = 8 / per_byte;
    const size_t size_bytes = fr_value_count(value->contents) * fr_dtype_size(dtype);
    const uint8_t *packed = value->data;
    uint8_t *mirror = fr_value_data(value->contents);
    while (atomic_exchange(&value->is_loading, true))
        continue;
    for (size_t i = 0; i < size_bytes; i++) {
        const uint8_t byte = (packed[i / per_byte] >> (i % per_byte * bits)) & ((1U << bits) - 1);
        if (mirror[i] != byte)
            mirror[i] = byte;
    }
    value->is_loading = false;
}

const fr_value *ort_value_load(const OrtValue *value) {
    if (value->is_mirrored)
        load_mirror((OrtValue *)value);
    for (size_t i = 0; i < value->item_count; i++)
        ort_value_load(value->items[i]);
    return value->contents;
}

void ort_value_store(OrtValue *value) {
    if (!value->is_mirrored)
        return;
    const fr_dtype dtype = fr_value_dtype(value->contents);
    const size_t per_byte = elements_per_byte(dtype), bits = 8 / per_byte;
    const size_t count = fr_value_count(value->contents);
    const uint8_t *mirror = fr_value_data(value->contents);
    uint8_t *packed = memset(value->data, 0, ort_packed_bytes(dtype, count));
    for (size_t i = 0; i < count * fr_dtype_size(dtype); i++)
        packed[i / per_byte] |= (uint8_t)(mirror[i] << (i % per_byte * bits));
}

static OrtStatus *create(fr_value *contents, OrtValue **out) {
    return CREATE(out, (OrtValue){.references = 1,
                                  .contents = contents,
                                  .memory = ort_memory_of(fr_value_device(contents)),
                                  .data = fr_value_data(contents)});
}

OrtStatus *ort_value_create(fr_value *contents, OrtValue **out) {
    OrtStatus *status = create(contents, out);
    if (status)
        fr_value_destroy(contents);
    return status;
}

static OrtStatus *add_packed_form(OrtValue *value) {
    const fr_value *tensor = value->contents;
    if (fr_value_kind(tensor) != FR_TENSOR || !ort_dtype_is_packed(fr_value_dtype(tensor)) ||
        !fr_value_count(tensor))
        return NULL;
    if (value->memory.device_type != OrtMemoryInfoDeviceType_CPU)
        return ort_fail(ORT_NOT_IMPLEMENTED, "a tensor of %s must lie on the host",
                        fr_dtype_name(fr_value_dtype(tensor)));
    TRY(ort_GetAllocatorWithDefaultOptions(&value->data_owner));
    TRY(ort_allocate(value->data_owner,
                     ort_packed_bytes(fr_value_dtype(tensor), fr_value_count(tensor)),
                     &value->data));
    value->is_mirrored = true;
    ort_value_store(value);
    return NULL;
}

OrtStatus *ort_value_publish(OrtStatus *status, OrtValue **value) {
    if (status) {
        ort_ReleaseValue(*value);
        *value = NULL;
    }
    return status;
}

OrtStatus *ort_value_adopt(fr_value *contents, OrtValue **out) {
    TRY(ort_value_create(contents, out));
    return ort_value_publish(add_packed_form(*out), out);
}

OrtStatus *ort_value_borrow(const fr_value *contents, OrtValue **out) {
    TRY(create((fr_value *)contents, out));
    (*out)->borrows_contents = true;
    return ort_value_publish(add_packed_form(*out), out);
}

OrtValue *ort_value_retain(const OrtValue *value) {
    OrtValue *retained = (OrtValue *)value;
    retained->references++;
    return retained;
}

static void release_contents(OrtValue *value) {
    for (size_t i = 0; value->texts && i < fr_value_count(value->contents); i++)
        free(value->texts[i]);
    free(value->texts);
    if (!value->borrows_contents)
        fr_value_destroy(value->contents);
    for (size_t i = 0; i < value->item_count; i++)
        ort_ReleaseValue(value->items[i]);
    free(value->items);
}

void ort_value_replace(OrtValue *value, fr_value *contents) {
    release_contents(value);
    value->contents = contents;
    value->borrows_contents = false;
    value->items = NULL;
    value->item_count = 0;
}

void ort_ReleaseValue(OrtValue *value) {
    if (!value || --value->references)
        return;
    release_contents(value);
    if (value->data_owner && value->data)
        value->data_owner->Free(value->data_owner, value->data);
    free(value);
}

OrtStatus *ort_HasValue(const OrtValue *value, int *out) {
    REQUIRE(value, out);
    *out = fr_value_kind(value->contents) != FR_NONE;
    return NULL;
}

OrtStatus *ort_IsTensor(const OrtValue *value, int *out) {
    REQUIRE(value, out);
    *out = fr_value_kind(value->contents) == FR_TENSOR;
    return NULL;
}

OrtStatus *ort_IsSparseTensor(const OrtValue *value, int *out) {
    REQUIRE(value, out);
    *out = 0;
    return NULL;
}

OrtStatus *ort_GetValueType(const OrtValue *value, ONNXType *out) {
    REQUIRE(value, out);
    *out = (ONNXType)fr_value_kind(value->contents);
    return NULL;
}

static fr_port port_of(const fr_value *value) {
    const fr_kind kind = fr_value_kind(value);
    const fr_value *map = kind == FR_SEQUENCE ? fr_value_item(value, 0) : value;
    const bool has_keys = map && fr_value_kind(map) == FR_MAP;
    return (fr_port){.kind = kind,
                     .dtype = fr_value_dtype(value),
                     .key_dtype = has_keys ? fr_value_dtype(fr_value_item(map, 0)) : FR_UNDEFINED,
                     .rank = (int)fr_value_rank(value),
                     .dims = fr_value_dims(value)};
}

OrtStatus *ort_GetTypeInfo(const OrtValue *value, OrtTypeInfo **out) {
    REQUIRE(value, out);
    const fr_port port = port_of(value->contents);
    *out = NULL;
    return port.kind == FR_NONE ? NULL : ort_type_info_create(&port, out);
}

OrtStatus *ort_GetTensorTypeAndShape(const OrtValue *value, OrtTensorTypeAndShapeInfo **out) {
    REQUIRE(value, out);
    TRY(ort_require_tensor(value, ORT_FAIL));
    const fr_port port = port_of(value->contents);
    return ort_tensor_info_create(&port, out);
}
