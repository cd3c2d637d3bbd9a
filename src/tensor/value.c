#include "tensor/value.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

int64_t fr_value_int(const fr_value *tensor, size_t index) {
    switch (tensor->dtype) {
    case FR_INT8: return ((const int8_t *)tensor->data)[index];
    case FR_INT16: return ((const int16_t *)tensor->data)[index];
    case FR_UINT16: return ((const uint16_t *)tensor->data)[index];
    case FR_INT32: return ((const int32_t *)tensor->data)[index];
    case FR_UINT32: return ((const uint32_t *)tensor->data)[index];
    case FR_INT64:
    case FR_UINT64: return ((const int64_t *)tensor->data)[index];
    default: return ((const uint8_t *)tensor->data)[index];
    }
}

fr_status fr_value_describe(fr_value *tensor, fr_dtype dtype, const int64_t *dims, int rank,
                            fr_error *err) {
    if (!fr_dtype_size(dtype))
        return fr_fail(err, FR_INVALID_ARGUMENT, "unknown element type %d", (int)dtype);
    if (rank < 0 || rank > FR_MAX_RANK)
        return fr_fail(err, FR_INVALID_ARGUMENT, "rank %d is above the limit of %d", rank,
                       FR_MAX_RANK);
    /* Zeros are left out of the check, so that no product of some of the sizes overflows. */
    size_t nonzero_count = 1;
    bool is_empty = false;
    for (int axis = 0; axis < rank; axis++) {
        if (dims[axis] < 0)
            return fr_fail(err, FR_INVALID_ARGUMENT, "axis %d has the negative size %" PRId64, axis,
                           dims[axis]);
        size_t size;
        if (!fr_size_from(dims[axis], &size))
            size = SIZE_MAX;
        nonzero_count = fr_size_mul(nonzero_count, FR_MAX(size, 1));
        is_empty |= size == 0;
    }
    /* No lack of memory bounds an empty tensor, so its shape must suit any type it is cast to. */
    if (fr_size_mul(nonzero_count, fr_dtype_size(is_empty ? FR_COMPLEX128 : dtype)) > PTRDIFF_MAX)
        return fr_fail(err, FR_INVALID_ARGUMENT, "the size of shape %s overflows",
                       fr_dims_text(dims, rank).text);
    tensor->kind = FR_TENSOR;
    tensor->dtype = dtype;
    tensor->rank = rank;
    tensor->count = is_empty ? 0 : nonzero_count;
    for (int axis = 0; axis < rank; axis++)
        tensor->dims[axis] = dims[axis];
    return FR_OK;
}

static fr_status attach_buffer(fr_value *value, size_t size_bytes, fr_heap *heap, fr_error *err) {
    fr_value_release(value);
    value->buffer = fr_buffer_create(heap, size_bytes);
    if (!value->buffer)
        return fr_fail(err, FR_FAIL, "out of memory: could not allocate %zu bytes", size_bytes);
    value->data = value->buffer->bytes;
    value->device = NULL;
    return FR_OK;
}

fr_status fr_value_allocate(fr_value *tensor, fr_heap *heap, fr_error *err) {
    return attach_buffer(tensor, fr_value_bytes(tensor), heap, err);
}

void fr_value_assign(fr_value *target, const fr_value *source) {
    fr_buffer *previous = target->buffer;
    fr_buffer_retain(source->buffer);
    *target = *source;
    fr_buffer_release(previous);
}

/* The bytes of the strings follow their headers in the one buffer. */
static fr_status clone_strings(fr_value *copy, const fr_value *source, fr_heap *heap,
                               fr_error *err) {
    const fr_string *strings = source->data;
    size_t size_bytes = fr_value_bytes(source);
    for (size_t i = 0; i < source->count; i++)
        size_bytes = fr_size_add(size_bytes, strings[i].size);
    FR_TRY(attach_buffer(copy, size_bytes, heap, err));
    fr_string *copies = copy->data;
    char *text = (char *)(copies + copy->count);
    for (size_t i = 0; i < source->count; i++) {
        copies[i] = (fr_string){text, strings[i].size};
        if (strings[i].size)
            memcpy(text, strings[i].data, strings[i].size);
        text += strings[i].size;
    }
    return FR_OK;
}

static fr_status clone_items(fr_value *copy, const fr_value *source, fr_heap *heap, fr_error *err) {
    FR_TRY(fr_container_init(copy, source->kind, source->dtype, source->count, heap, err));
    fr_value *items = copy->data;
    for (; copy->count < source->count; copy->buffer->item_count = ++copy->count) {
        items[copy->count] = (fr_value){0};
        FR_TRY(
            fr_value_clone(&items[copy->count], &fr_value_items(source)[copy->count], heap, err));
    }
    return FR_OK;
}

static fr_status clone_data(fr_value *copy, const fr_value *source, fr_heap *heap, fr_error *err) {
    if (source->kind == FR_NONE)
        return FR_OK;
    if (source->kind != FR_TENSOR)
        return clone_items(copy, source, heap, err);
    if (source->dtype == FR_STRING)
        return clone_strings(copy, source, heap, err);
    FR_TRY(fr_value_allocate(copy, heap, err));
    if (source->count)
        memcpy(copy->data, source->data, fr_value_bytes(source));
    return FR_OK;
}

fr_status fr_value_clone(fr_value *target, const fr_value *source, fr_heap *heap, fr_error *err) {
    fr_value copy = *source;
    copy.buffer = NULL;
    const fr_status status = clone_data(&copy, source, heap, err);
    if (status == FR_OK)
        fr_value_assign(target, &copy);
    fr_value_release(&copy);
    return status;
}

fr_status fr_container_init(fr_value *target, fr_kind kind, fr_dtype dtype, size_t capacity,
                            fr_heap *heap, fr_error *err) {
    fr_value_release(target);
    *target = (fr_value){.kind = kind, .dtype = dtype};
    return attach_buffer(target, fr_size_mul(capacity, sizeof(fr_value)), heap, err);
}

/* Sharers see only their own first `count` items, so the place after the last item is free. */
static bool has_room(const fr_value *container) {
    const fr_buffer *buffer = container->buffer;
    return buffer && buffer->item_count == container->count &&
           container->count < buffer->capacity_bytes / sizeof(fr_value);
}

static void append_in_place(fr_value *container, const fr_value *item) {
    fr_buffer_retain(item->buffer);
    fr_value *place = (fr_value *)container->data + container->count;
    FR_UNPOISON(place, sizeof *place);
    *place = *item;
    container->buffer->item_count = ++container->count;
}

fr_status fr_container_append(fr_value *container, const fr_value *item, fr_heap *heap,
                              fr_error *err) {
    if (has_room(container)) {
        append_in_place(container, item);
        return FR_OK;
    }
    fr_value grown = {0};
    FR_TRY(fr_container_init(&grown, container->kind, container->dtype, container->count * 2 + 4,
                             heap, err));
    for (size_t i = 0; i < container->count; i++)
        append_in_place(&grown, &fr_value_items(container)[i]);
    append_in_place(&grown, item);
    fr_value_release(container);
    *container = grown;
    return FR_OK;
}

fr_shape_text fr_dims_text(const int64_t *dims, int rank) {
    fr_shape_text shape = {"["};
    const size_t room_for_one_more = sizeof shape.text - sizeof ",9223372036854775807,...]";
    size_t size = 1;
    int axis = 0;
    for (; axis < rank && size <= room_for_one_more; axis++) {
        if (axis)
            shape.text[size++] = ',';
        if (dims[axis] < 0)
            shape.text[size++] = '?';
        else
            size += (size_t)snprintf(shape.text + size, 20, "%" PRId64, dims[axis]);
    }
    snprintf(shape.text + size, sizeof shape.text - size, axis < rank ? ",...]" : "]");
    return shape;
}

const char *fr_kind_name(fr_kind kind) {
    static const char *const names[] = {[FR_NONE] = "empty optional",
                                        [FR_TENSOR] = "tensor",
                                        [FR_SEQUENCE] = "sequence",
                                        [FR_MAP] = "map"};
    return names[kind];
}
