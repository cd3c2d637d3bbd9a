/* The public functions on values. */
#include <string.h>

#include "formats/npy.h"
#include "session/api.h"
#include "session/devices.h"

typedef struct handle {
    fr_value value; /* first, so that the public pointer converts back */
    const fr_allocator *allocator;
} handle;

fr_value *fr_value_handle_create(const fr_allocator *allocator) {
    handle *created = fr_allocate(allocator, sizeof *created);
    if (!created)
        return NULL;
    *created = (handle){.allocator = allocator};
    return &created->value;
}

void fr_value_destroy(fr_value *value) {
    if (!value)
        return;
    fr_value_release(value);
    fr_release(((handle *)value)->allocator, value, sizeof(handle));
}

/* Moves `value` into a handle if `status` is good, and releases it otherwise. */
static fr_status publish(fr_status status, fr_value *value, fr_value **result, fr_error *err) {
    *result = status == FR_OK ? fr_value_handle_create(&fr_system_allocator) : NULL;
    if (*result) {
        **result = *value;
        return FR_OK;
    }
    fr_value_release(value);
    return status == FR_OK ? fr_out_of_memory(err) : status;
}

static fr_status describe(fr_value *tensor, fr_dtype dtype, const int64_t *dims, size_t rank,
                          fr_error *err) {
    if (rank && !dims)
        return fr_fail(err, FR_INVALID_ARGUMENT, "the rank is %zu, but dims is NULL", rank);
    return fr_value_describe(tensor, dtype, dims, (int)FR_MIN(rank, (size_t)INT32_MAX), err);
}

static fr_status fill_with_zeros(fr_value *tensor, fr_error *err) {
    fr_heap heap = fr_heap_make(&fr_system_allocator, false);
    FR_TRY(fr_value_allocate(tensor, &heap, err));
    memset(tensor->data, 0, fr_value_bytes(tensor));
    return FR_OK;
}

fr_status fr_tensor_create(fr_dtype dtype, const int64_t *dims, size_t rank, fr_value **tensor,
                           fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(tensor, err);
    fr_value value = {0};
    const fr_status status = describe(&value, dtype, dims, rank, err);
    return publish(status == FR_OK ? fill_with_zeros(&value, err) : status, &value, tensor, err);
}

fr_status fr_tensor_create_on(const char *device, fr_dtype dtype, const int64_t *dims, size_t rank,
                              fr_value **tensor, fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(tensor, err);
    fr_value value = {0};
    fr_device *place;
    fr_heap heap = fr_heap_make(&fr_system_allocator, false);
    fr_status status = fr_find_device(device, &place, err);
    if (status == FR_OK)
        status = describe(&value, dtype, dims, rank, err);
    if (status == FR_OK)
        status = dtype == FR_STRING && !place ? fill_with_zeros(&value, err)
                                              : fr_value_allocate_on(&value, place, &heap, err);
    return publish(status, &value, tensor, err);
}

/* An empty tensor gets an address too, so that no operator meets a NULL. */
static fr_status wrap(fr_value *tensor, const void *data, fr_error *err) {
    static const max_align_t nothing;
    const size_t alignment = fr_dtype_alignment(tensor->dtype);
    tensor->data = (void *)(tensor->count ? data : &nothing);
    if (!tensor->data || (uintptr_t)tensor->data % alignment != 0)
        return fr_fail(err, FR_INVALID_ARGUMENT, "%s data must be at a multiple of %zu, not at %p",
                       fr_dtype_name(tensor->dtype), alignment, data);
    return FR_OK;
}

fr_status fr_tensor_wrap(fr_dtype dtype, const int64_t *dims, size_t rank, const void *data,
                         fr_value **tensor, fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(tensor, err);
    fr_value value = {0};
    const fr_status status = describe(&value, dtype, dims, rank, err);
    return publish(status == FR_OK ? wrap(&value, data, err) : status, &value, tensor, err);
}

static fr_status wrap_on(fr_value *tensor, fr_device *device, const void *address, fr_error *err) {
    if (device && (!tensor->count || tensor->dtype == FR_STRING))
        return fr_value_allocate_on(tensor, device, NULL, err);
    FR_TRY(wrap(tensor, address, err));
    tensor->device = device;
    return device ? device->check_address(device, address, err) : FR_OK;
}

fr_status fr_tensor_wrap_on(const char *device, fr_dtype dtype, const int64_t *dims, size_t rank,
                            const void *address, fr_value **tensor, fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(tensor, err);
    fr_value value = {0};
    fr_device *place;
    fr_status status = fr_find_device(device, &place, err);
    if (status == FR_OK)
        status = describe(&value, dtype, dims, rank, err);
    return publish(status == FR_OK ? wrap_on(&value, place, address, err) : status, &value, tensor,
                   err);
}

static fr_status gather(fr_value *container, fr_kind kind, fr_dtype dtype,
                        const fr_value *const *items, size_t count, fr_error *err) {
    fr_heap heap = fr_heap_make(&fr_system_allocator, false);
    FR_TRY(fr_container_init(container, kind, dtype, count, &heap, err));
    for (size_t i = 0; i < count; i++)
        FR_TRY(fr_container_append(container, items[i], &heap, err));
    return FR_OK;
}

fr_status fr_sequence_create(fr_dtype dtype, const fr_value *const *items, size_t count,
                             fr_value **sequence, fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(sequence, err);
    *sequence = NULL;
    for (size_t i = 0; i < count; i++) {
        FR_REQUIRE_ARGUMENT(items && items[i], err);
        FR_TRY(fr_require_host(items[i], "an item of a sequence", err));
        if (items[i]->dtype != dtype || items[i]->kind != items[0]->kind)
            return fr_fail(err, FR_INVALID_ARGUMENT, "item %zu is a %s of %s, not a %s of %s", i,
                           fr_kind_name(items[i]->kind), fr_dtype_name(items[i]->dtype),
                           fr_kind_name(items[0]->kind), fr_dtype_name(dtype));
    }
    fr_value value = {0};
    return publish(gather(&value, FR_SEQUENCE, dtype, items, count, err), &value, sequence, err);
}

fr_status fr_map_create(const fr_value *keys, const fr_value *values, fr_value **map,
                        fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(map, err);
    *map = NULL;
    FR_REQUIRE_ARGUMENT(keys, err);
    FR_REQUIRE_ARGUMENT(values, err);
    FR_TRY(fr_require_host(keys->device ? keys : values, "a map", err));
    if (keys->rank != 1 || values->rank != 1 || keys->count != values->count)
        return fr_fail(err, FR_INVALID_ARGUMENT,
                       "keys and values must be vectors of one length, but have shapes %s and %s",
                       fr_value_shape_text(keys).text, fr_value_shape_text(values).text);
    const fr_value *const items[] = {keys, values};
    fr_value value = {0};
    return publish(gather(&value, FR_MAP, values->dtype, items, 2, err), &value, map, err);
}

fr_kind fr_value_kind(const fr_value *value) {
    return value->kind;
}

fr_dtype fr_value_dtype(const fr_value *value) {
    return value->dtype;
}

size_t fr_value_rank(const fr_value *value) {
    return (size_t)value->rank;
}

const int64_t *fr_value_dims(const fr_value *value) {
    return value->dims;
}

size_t fr_value_count(const fr_value *value) {
    return value->count;
}

void *fr_value_data(const fr_value *value) {
    return value->kind == FR_TENSOR ? value->data : NULL;
}

const fr_value *fr_value_item(const fr_value *container, size_t index) {
    const bool has_it = container->kind != FR_TENSOR && index < container->count;
    return has_it ? &fr_value_items(container)[index] : NULL;
}

fr_status fr_tensor_load_npy(const char *path, fr_value **tensor, fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(tensor, err);
    FR_REQUIRE_ARGUMENT(path, err);
    fr_heap heap = fr_heap_make(&fr_system_allocator, false);
    fr_value value = {0};
    return publish(fr_npy_read(path, &heap, &value, err), &value, tensor, err);
}

fr_status fr_tensor_save_npy(const fr_value *tensor, const char *path, fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(tensor, err);
    FR_REQUIRE_ARGUMENT(path, err);
    FR_TRY(fr_require_host(tensor, "a tensor to save", err));
    return fr_npy_write(tensor, path, err);
}
