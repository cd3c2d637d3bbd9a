/* A node's attributes, for kernels and for shape rules. */
#include <string.h>

#include "custom.h"
#include "value.h"

const fr_custom_attribute *ort_custom_attribute(const fr_custom_node *node, const char *name) {
    for (size_t i = 0; i < node->attribute_count; i++)
        if (strcmp(node->attributes[i].name, name) == 0)
            return &node->attributes[i];
    return NULL;
}

static OrtOpAttrType type_of(const fr_custom_attribute *attribute) {
    if (attribute->is_tensor)
        return ORT_OP_ATTR_TENSOR;
    const bool is_list = fr_value_rank(attribute->value) > 0;
    switch (fr_value_dtype(attribute->value)) {
    case FR_INT64: return is_list ? ORT_OP_ATTR_INTS : ORT_OP_ATTR_INT;
    case FR_FLOAT32: return is_list ? ORT_OP_ATTR_FLOATS : ORT_OP_ATTR_FLOAT;
    default: return is_list ? ORT_OP_ATTR_STRINGS : ORT_OP_ATTR_STRING;
    }
}

static OrtStatus *expect_type(const fr_custom_attribute *attribute, OrtOpAttrType type,
                              OrtErrorCode code) {
    static const char *const names[] = {
        [ORT_OP_ATTR_INT] = "an integer",  [ORT_OP_ATTR_INTS] = "a list of integers",
        [ORT_OP_ATTR_FLOAT] = "a float",   [ORT_OP_ATTR_FLOATS] = "a list of floats",
        [ORT_OP_ATTR_STRING] = "a string", [ORT_OP_ATTR_STRINGS] = "a list of strings",
        [ORT_OP_ATTR_GRAPH] = "a graph",   [ORT_OP_ATTR_TENSOR] = "a tensor"};
    if (type < ORT_OP_ATTR_INT || type > ORT_OP_ATTR_TENSOR)
        return ort_fail(code, "there is no type %d of attribute", (int)type);
    if (type_of(attribute) == type)
        return NULL;
    return ort_fail(code, "attribute '%.200s' must be %s, but is %s", attribute->name, names[type],
                    names[type_of(attribute)]);
}

/* ---- By name, for a kernel ---- */

/* As in ONNX Runtime, a list that is asked of any other attribute is empty: `*value` is NULL. */
static OrtStatus *find(const OrtKernelInfo *info, const char *name, OrtOpAttrType type,
                       const fr_value **value) {
    const fr_custom_attribute *attribute = ort_custom_attribute(info->node, name);
    if (!attribute)
        return ort_fail(ORT_FAIL, "there is no attribute '%.200s'", name);
    const bool wants_list =
        type == ORT_OP_ATTR_INTS || type == ORT_OP_ATTR_FLOATS || type == ORT_OP_ATTR_STRINGS;
    *value = wants_list && type_of(attribute) != type ? NULL : attribute->value;
    return wants_list ? NULL : expect_type(attribute, type, ORT_FAIL);
}

/* Fills a buffer of `*count` items, unless it is NULL, and sets `*count` to those that there are.
 */
static OrtStatus *write_items(const void *items, size_t item_count, size_t item_bytes, void *buffer,
                              size_t *count) {
    const size_t room = *count;
    *count = item_count;
    if (buffer && room < item_count)
        return ort_fail(ORT_INVALID_ARGUMENT, "the attribute needs room for %zu, not %zu",
                        item_count, room);
    if (buffer)
        memcpy(buffer, items, item_count * item_bytes);
    return NULL;
}

static OrtStatus *read_numbers(const OrtKernelInfo *info, const char *name, OrtOpAttrType type,
                               void *buffer, size_t *count) {
    const fr_value *value;
    TRY(find(info, name, type, &value));
    if (!value)
        return write_items("", 0, 0, buffer, count);
    return write_items(fr_value_data(value), fr_value_count(value),
                       fr_dtype_size(fr_value_dtype(value)), buffer, count);
}

OrtStatus *ort_KernelInfoGetAttribute_float(const OrtKernelInfo *info, const char *name,
                                            float *out) {
    REQUIRE(info, name, out);
    return read_numbers(info, name, ORT_OP_ATTR_FLOAT, out, &(size_t){1});
}

OrtStatus *ort_KernelInfoGetAttribute_int64(const OrtKernelInfo *info, const char *name,
                                            int64_t *out) {
    REQUIRE(info, name, out);
    return read_numbers(info, name, ORT_OP_ATTR_INT, out, &(size_t){1});
}

OrtStatus *ort_KernelInfoGetAttributeArray_float(const OrtKernelInfo *info, const char *name,
                                                 float *buffer, size_t *count) {
    REQUIRE(info, name, count);
    return read_numbers(info, name, ORT_OP_ATTR_FLOATS, buffer, count);
}

OrtStatus *ort_KernelInfoGetAttributeArray_int64(const OrtKernelInfo *info, const char *name,
                                                 int64_t *buffer, size_t *count) {
    REQUIRE(info, name, count);
    return read_numbers(info, name, ORT_OP_ATTR_INTS, buffer, count);
}

/* The string may be a whole file, with zeros inside. */
OrtStatus *ort_KernelInfoGetAttribute_string(const OrtKernelInfo *info, const char *name,
                                             char *buffer, size_t *size) {
    REQUIRE(info, name, size);
    const fr_value *value;
    TRY(find(info, name, ORT_OP_ATTR_STRING, &value));
    const fr_string *string = fr_value_data(value);
    return write_items(string->data, string->size + 1, 1, buffer, size);
}

OrtStatus *ort_KernelInfoGetAttributeArray_string(const OrtKernelInfo *info, const char *name,
                                                  OrtAllocator *allocator, char ***out,
                                                  size_t *count) {
    REQUIRE(info, name, count);
    const fr_value *value;
    TRY(find(info, name, ORT_OP_ATTR_STRINGS, &value));
    *count = value ? fr_value_count(value) : 0;
    if (!out)
        return NULL;
    REQUIRE(allocator);
    TRY(ort_allocate(allocator, *count * sizeof(char *), out));
    for (size_t i = 0; i < *count; i++) {
        const fr_string *strings = fr_value_data(value);
        OrtStatus *status = ort_give_text(allocator, strings[i].data, &(*out)[i]);
        if (!status)
            continue;
        while (i--)
            allocator->Free(allocator, (*out)[i]);
        allocator->Free(allocator, *out);
        *out = NULL;
        return status;
    }
    return NULL;
}

OrtStatus *ort_KernelInfoGetAttribute_tensor(const OrtKernelInfo *info, const char *name,
                                             OrtAllocator *allocator, OrtValue **out) {
    REQUIRE(info, name, allocator, out);
    const fr_value *value;
    TRY(find(info, name, ORT_OP_ATTR_TENSOR, &value));
    return ort_tensor_clone(allocator, value, out);
}

/* ---- By handle, for a shape rule ---- */

OrtStatus *ort_OpAttr_GetName(const OrtOpAttr *attribute, const char **out) {
    REQUIRE(attribute, out);
    *out = ((const fr_custom_attribute *)attribute)->name;
    return NULL;
}

OrtStatus *ort_OpAttr_GetType(const OrtOpAttr *attribute, OrtOpAttrType *out) {
    REQUIRE(attribute, out);
    *out = type_of((const fr_custom_attribute *)attribute);
    return NULL;
}

OrtStatus *ort_OpAttr_GetTensorAttributeAsOrtValue(const OrtOpAttr *attribute, OrtValue **out) {
    REQUIRE(attribute, out);
    const fr_custom_attribute *own = (const fr_custom_attribute *)attribute;
    TRY(expect_type(own, ORT_OP_ATTR_TENSOR, ORT_INVALID_ARGUMENT));
    OrtAllocator *allocator;
    TRY(ort_GetAllocatorWithDefaultOptions(&allocator));
    return ort_tensor_clone(allocator, own->value, out);
}

/* The attribute's bytes, or those of one of its strings. Only in a list are strings terminated. */
static fr_string piece_of(const fr_value *value, size_t index) {
    if (fr_value_dtype(value) != FR_STRING)
        return (fr_string){fr_value_data(value),
                           fr_value_count(value) * fr_dtype_size(fr_value_dtype(value))};
    const fr_string string = ((const fr_string *)fr_value_data(value))[index];
    return (fr_string){string.data, string.size + fr_value_rank(value)};
}

OrtStatus *ort_ReadOpAttr(const OrtOpAttr *attribute, OrtOpAttrType type, void *buffer, size_t room,
                          size_t *size) {
    REQUIRE(attribute, size);
    *size = 0;
    if (type == ORT_OP_ATTR_TENSOR)
        return ort_fail(ORT_INVALID_ARGUMENT,
                        "a tensor is read with OpAttr_GetTensorAttributeAsOrtValue");
    TRY(expect_type((const fr_custom_attribute *)attribute, type, ORT_INVALID_ARGUMENT));
    const fr_value *value = ((const fr_custom_attribute *)attribute)->value;
    const size_t piece_count = fr_value_dtype(value) == FR_STRING ? fr_value_count(value) : 1;
    for (size_t i = 0; i < piece_count; i++)
        *size += piece_of(value, i).size;
    if (*size > (buffer ? room : 0))
        return ort_fail(ORT_INVALID_ARGUMENT, "the attribute needs %zu bytes, not %zu", *size,
                        buffer ? room : 0);
    for (size_t i = 0, offset = 0; offset < *size; offset += piece_of(value, i++).size)
        memcpy((char *)buffer + offset, piece_of(value, i).data, piece_of(value, i).size);
    return NULL;
}
