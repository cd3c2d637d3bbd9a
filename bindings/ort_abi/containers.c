/* Sequences and maps. As in ONNX Runtime, a new sequence shares its items' elements, and whatever
 * goes into a map or comes out of either is a copy. */
#include <stdlib.h>
#include <string.h>

#include "value.h"

/* Takes `container`, and keeps its items' memory alive. */
static OrtStatus *adopt_container(fr_value *container, const OrtValue *const *items, size_t count,
                                  OrtValue **out) {
    TRY(ort_value_adopt(container, out));
    OrtValue *value = *out;
    value->items = calloc(count, sizeof(OrtValue *));
    while (value->items && value->item_count < count) {
        value->items[value->item_count] = ort_value_retain(items[value->item_count]);
        value->item_count++;
    }
    return ort_value_publish(value->items ? NULL : ort_out_of_memory(), out);
}

static OrtStatus *create_sequence(const OrtValue *const *items, size_t count, OrtValue **out) {
    const fr_kind kind = fr_value_kind(items[0]->contents);
    if (kind != FR_TENSOR && kind != FR_MAP)
        return ort_fail(ORT_FAIL, "a sequence holds tensors or maps");
    const fr_value **contents = calloc(count, sizeof(fr_value *));
    if (!contents)
        return ort_out_of_memory();
    for (size_t i = 0; i < count; i++)
        contents[i] = items[i]->contents;
    fr_value *sequence;
    fr_error err;
    const fr_status status =
        fr_sequence_create(fr_value_dtype(contents[0]), contents, count, &sequence, &err);
    free(contents);
    if (status != FR_OK)
        return ort_fail(ORT_FAIL, "%s", err.message);
    return adopt_container(sequence, items, count, out);
}

/* ---- ONNX Runtime's maps are ordered by key, and keep the first of equal keys. ---- */

typedef struct key {
    int64_t number;
    fr_string text;
    size_t index;
} key;

static int compare_keys(const key *a, const key *b) {
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    const size_t common = a->text.size < b->text.size ? a->text.size : b->text.size;
    const int order = common ? memcmp(a->text.data, b->text.data, common) : 0;
    return order ? order : (a->text.size > b->text.size) - (a->text.size < b->text.size);
}

static int compare_stably(const void *a, const void *b) {
    const int order = compare_keys(a, b);
    return order ? order : ((const key *)a)->index < ((const key *)b)->index ? -1 : 1;
}

/* Returns the number of distinct keys. */
static size_t sort_keys(const fr_value *keys, key *sorted) {
    const size_t count = fr_value_count(keys);
    for (size_t i = 0; i < count; i++) {
        sorted[i] = (key){.index = i};
        if (fr_value_dtype(keys) == FR_STRING)
            sorted[i].text = ((const fr_string *)fr_value_data(keys))[i];
        else
            sorted[i].number = ((const int64_t *)fr_value_data(keys))[i];
    }
    qsort(sorted, count, sizeof *sorted, compare_stably);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!kept || compare_keys(&sorted[kept - 1], &sorted[i]) != 0)
            sorted[kept++] = sorted[i];
    return kept;
}

static OrtStatus *gather(OrtValue *target, const fr_value *column, const key *sorted) {
    const size_t size = fr_dtype_size(fr_value_dtype(column));
    for (size_t i = 0; i < fr_value_count(target->contents); i++) {
        const void *element = (const char *)fr_value_data(column) + sorted[i].index * size;
        if (fr_value_dtype(column) == FR_STRING)
            TRY(ort_value_set_string(target, i, *(const fr_string *)element));
        else
            memcpy((char *)fr_value_data(target->contents) + i * size, element, size);
    }
    ort_value_store(target);
    return NULL;
}

/* A copy of the keys or the values, in the order of the keys. */
static OrtStatus *copy_column(OrtAllocator *allocator, const fr_value *keys, const fr_value *column,
                              OrtValue **out) {
    const fr_dtype key_dtype = fr_value_dtype(keys);
    if (key_dtype != FR_STRING && key_dtype != FR_INT64)
        return ort_fail(ORT_FAIL, "a map's keys are int64 or string, not %s",
                        fr_dtype_name(key_dtype));
    if (allocator->Info(allocator)->device_type != OrtMemoryInfoDeviceType_CPU ||
        strcmp(fr_value_device(keys), "cpu") != 0 || strcmp(fr_value_device(column), "cpu") != 0)
        return ort_fail(ORT_INVALID_ARGUMENT, "a map's keys and values must lie on the host");
    key *sorted = calloc(fr_value_count(keys) + 1, sizeof *sorted);
    if (!sorted)
        return ort_out_of_memory();
    const int64_t length = (int64_t)sort_keys(keys, sorted);
    OrtStatus *status = ort_tensor_create(allocator, fr_value_dtype(column), &length, 1, out);
    if (!status)
        status = ort_value_publish(gather(*out, column, sorted), out);
    free(sorted);
    return status;
}

static OrtStatus *join_columns(OrtValue *const columns[2], OrtValue **out) {
    fr_value *map;
    fr_error err;
    TRY(ort_check(fr_map_create(columns[0]->contents, columns[1]->contents, &map, &err), &err));
    return adopt_container(map, (const OrtValue *const *)columns, 2, out);
}

static OrtStatus *create_map(const fr_value *keys, const fr_value *values, OrtValue **out) {
    if (fr_value_kind(keys) != FR_TENSOR || fr_value_kind(values) != FR_TENSOR ||
        fr_value_rank(keys) > 1 || fr_value_rank(values) > 1 ||
        fr_value_count(keys) != fr_value_count(values))
        return ort_fail(ORT_FAIL, "a map's keys and values must be vectors of one length");
    const fr_dtype dtype = fr_value_dtype(values);
    if (dtype != FR_STRING && dtype != FR_INT64 && dtype != FR_FLOAT32 && dtype != FR_FLOAT64)
        return ort_fail(ORT_FAIL, "a map's values are string, int64, float or double, not %s",
                        fr_dtype_name(dtype));
    OrtAllocator *allocator;
    TRY(ort_GetAllocatorWithDefaultOptions(&allocator));
    OrtValue *columns[2] = {NULL, NULL};
    OrtStatus *status = copy_column(allocator, keys, keys, &columns[0]);
    if (!status)
        status = copy_column(allocator, keys, values, &columns[1]);
    if (!status)
        status = join_columns(columns, out);
    ort_ReleaseValue(columns[0]);
    ort_ReleaseValue(columns[1]);
    return status;
}

OrtStatus *ort_CreateValue(const OrtValue *const *items, size_t count, ONNXType type,
                           OrtValue **out) {
    REQUIRE(out);
    REQUIRE_EACH(items, count);
    if (type == ONNX_TYPE_SEQUENCE && count)
        return create_sequence(items, count, out);
    if (type == ONNX_TYPE_MAP && count == 2)
        return create_map(ort_value_load(items[0]), ort_value_load(items[1]), out);
    return ort_fail(ORT_FAIL,
                    "a sequence is made of one value or more and a map of two, but type %d was "
                    "asked of %zu",
                    (int)type, count);
}

OrtStatus *ort_GetValueCount(const OrtValue *value, size_t *out) {
    REQUIRE(value, out);
    const fr_kind kind = fr_value_kind(value->contents);
    if (kind != FR_SEQUENCE && kind != FR_MAP)
        return ort_fail(ORT_FAIL, "the value is neither a sequence nor a map");
    *out = fr_value_count(value->contents);
    return NULL;
}

OrtStatus *ort_GetValue(const OrtValue *value, int index, OrtAllocator *allocator, OrtValue **out) {
    REQUIRE(value, allocator, out);
    size_t count;
    TRY(ort_GetValueCount(value, &count));
    const fr_value *container = ort_value_load(value);
    const fr_value *item = fr_value_item(container, (size_t)index);
    if (!item)
        return ort_fail(ORT_FAIL, "there is no item %d among %zu", index, count);
    if (fr_value_kind(container) == FR_MAP)
        return copy_column(allocator, fr_value_item(container, 0), item, out);
    if (fr_value_kind(item) == FR_MAP)
        return create_map(fr_value_item(item, 0), fr_value_item(item, 1), out);
    if (fr_value_kind(item) != FR_TENSOR)
        return ort_fail(ORT_FAIL, "item %d is neither a tensor nor a map", index);
    return ort_tensor_clone(allocator, item, out);
}
