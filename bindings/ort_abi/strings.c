/* The elements of string tensors. */
#include <stdlib.h>
#include <string.h>

#include "value.h"

static OrtStatus *find_strings(const OrtValue *value, fr_string **strings, size_t *count) {
    TRY(ort_require_tensor(value, ORT_NOT_IMPLEMENTED));
    const fr_dtype dtype = fr_value_dtype(value->contents);
    if (dtype != FR_STRING)
        return ort_fail(ORT_FAIL, "the tensor holds %s, not strings", fr_dtype_name(dtype));
    *strings = fr_value_data(value->contents);
    *count = fr_value_count(value->contents);
    return NULL;
}

static OrtStatus *find_string(const OrtValue *value, size_t index, fr_string **string) {
    size_t count;
    TRY(find_strings(value, string, &count));
    if (index >= count)
        return ort_fail(ORT_INVALID_ARGUMENT, "there is no string %zu among %zu", index, count);
    *string += index;
    return NULL;
}

OrtStatus *ort_value_set_string(OrtValue *tensor, size_t index, fr_string text) {
    fr_string *string;
    TRY(find_string(tensor, index, &string));
    if (!tensor->texts)
        tensor->texts = calloc(fr_value_count(tensor->contents), sizeof *tensor->texts);
    char *copy = tensor->texts && text.size < PTRDIFF_MAX ? calloc(text.size + 1, 1) : NULL;
    if (!copy)
        return ort_out_of_memory();
    if (text.data)
        memcpy(copy, text.data, text.size);
    free(tensor->texts[index]);
    tensor->texts[index] = copy;
    *string = (fr_string){copy, text.size};
    return NULL;
}

OrtStatus *ort_FillStringTensor(OrtValue *value, const char *const *texts, size_t text_count) {
    REQUIRE(value);
    TRY(ort_require_tensor(value, ORT_RUNTIME_EXCEPTION));
    fr_string *strings;
    size_t count;
    TRY(find_strings(value, &strings, &count));
    if (text_count != count)
        return ort_fail(ORT_INVALID_ARGUMENT, "the tensor has %zu strings, not %zu", count,
                        text_count);
    REQUIRE_EACH(texts, count);
    for (size_t i = 0; i < count; i++)
        TRY(ort_value_set_string(value, i, (fr_string){texts[i], strlen(texts[i])}));
    return NULL;
}

OrtStatus *ort_FillStringTensorElement(OrtValue *value, const char *text, size_t index) {
    REQUIRE(value, text);
    TRY(ort_require_tensor(value, ORT_RUNTIME_EXCEPTION));
    return ort_value_set_string(value, index, (fr_string){text, strlen(text)});
}

OrtStatus *ort_GetResizedStringTensorElementBuffer(OrtValue *value, size_t index, size_t size,
                                                   char **out) {
    REQUIRE(value, out);
    TRY(ort_value_set_string(value, index, (fr_string){NULL, size}));
    *out = value->texts[index];
    return NULL;
}

static size_t total_size(const fr_string *strings, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += strings[i].size;
    return size;
}

OrtStatus *ort_GetStringTensorDataLength(const OrtValue *value, size_t *out) {
    REQUIRE(value, out);
    fr_string *strings;
    size_t count;
    TRY(find_strings(value, &strings, &count));
    *out = total_size(strings, count);
    return NULL;
}

static OrtStatus *check_room(const void *buffer, size_t room, size_t size) {
    if (room >= size && (buffer || !size))
        return NULL;
    return ort_fail(buffer ? ORT_FAIL : ORT_INVALID_ARGUMENT,
                    "%zu bytes are needed, but the buffer has %zu", size, buffer ? room : 0);
}

OrtStatus *ort_GetStringTensorContent(const OrtValue *value, void *buffer, size_t room,
                                      size_t *offsets, size_t offset_count) {
    REQUIRE(value);
    fr_string *strings;
    size_t count;
    TRY(find_strings(value, &strings, &count));
    if (offset_count != count)
        return ort_fail(ORT_FAIL, "the tensor has %zu strings, not %zu", count, offset_count);
    if (count)
        REQUIRE(offsets);
    TRY(check_room(buffer, room, total_size(strings, count)));
    for (size_t i = 0, offset = 0; i < count; offset += strings[i++].size) {
        offsets[i] = offset;
        if (strings[i].size)
            memcpy((char *)buffer + offset, strings[i].data, strings[i].size);
    }
    return NULL;
}

OrtStatus *ort_GetStringTensorElementLength(const OrtValue *value, size_t index, size_t *out) {
    REQUIRE(value, out);
    fr_string *string;
    TRY(find_string(value, index, &string));
    *out = string->size;
    return NULL;
}

OrtStatus *ort_GetStringTensorElement(const OrtValue *value, size_t room, size_t index,
                                      void *buffer) {
    REQUIRE(value);
    fr_string *string;
    TRY(find_string(value, index, &string));
    TRY(check_room(buffer, room, string->size));
    if (string->size)
        memcpy(buffer, string->data, string->size);
    return NULL;
}
