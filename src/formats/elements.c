#include "formats/elements.h"

#include <inttypes.h>

/* A few bytes can describe a sparse tensor of any size; this is the most that the dense ones in an
 * ONNX file can have together. */
#define LARGEST_SPARSE_BYTES ((size_t)INT32_MAX)

fr_status fr_dtype_from_file(int64_t number, fr_dtype *dtype, fr_error *err) {
    if (number <= FR_UNDEFINED || number >= FR_DTYPE_COUNT)
        return fr_fail(err, number > 0 ? FR_NOT_IMPLEMENTED : FR_INVALID_GRAPH,
                       "unknown element type %" PRId64, number);
    *dtype = (fr_dtype)number;
    return FR_OK;
}

fr_status fr_elements_describe(fr_loader *l, fr_value *tensor, int64_t dtype, const int64_t *dims,
                               size_t rank) {
    FR_TRY(fr_dtype_from_file(dtype, &tensor->dtype, l->err));
    return fr_value_describe(tensor, tensor->dtype, dims, (int)FR_MIN(rank, INT32_MAX), l->err);
}

fr_status fr_elements_skip(fr_loader *l, fr_value *tensor, int64_t dtype) {
    tensor->data = FR_NEW(&l->model->arena, char, 0);
    return tensor->data ? fr_elements_describe(l, tensor, dtype, &(int64_t){0}, 1)
                        : fr_out_of_memory(l->err);
}

size_t fr_elements_stored_bytes(const fr_value *tensor) {
    const int bits = fr_dtype_bits(tensor->dtype);
    return bits < 8 ? fr_ceil_div(tensor->count, (size_t)(8 / bits)) : fr_value_bytes(tensor);
}

static fr_status fail_size(fr_loader *l, const fr_value *tensor, size_t expected, size_t found,
                           const char *unit) {
    return fr_fail(l->err, FR_INVALID_ARGUMENT, "%s%s needs %zu %s, but the file has %zu",
                   fr_dtype_name(tensor->dtype), fr_value_shape_text(tensor).text, expected, unit,
                   found);
}

/* The first element is in the low bits. */
FR_INLINE void unpack(uint8_t *elements, const uint8_t *packed, size_t count, unsigned bits) {
    const unsigned per_byte = 8 / bits;
    for (size_t i = 0; i < count; i++)
        elements[i] = packed[i / per_byte] >> (i % per_byte * bits) & ((1U << bits) - 1);
}

static fr_status convert_to_bytes(fr_loader *l, fr_value *tensor, const uint8_t *stored) {
    FR_TRY(fr_value_allocate(tensor, &l->model->heap, l->err));
    uint8_t *elements = tensor->data;
    if (tensor->dtype == FR_BOOL)
        for (size_t i = 0; i < tensor->count; i++)
            elements[i] = stored[i] != 0;
    else if (fr_dtype_bits(tensor->dtype) == 4)
        unpack(elements, stored, tensor->count, 4);
    else
        unpack(elements, stored, tensor->count, 2);
    const fr_value view = {
        .dtype = FR_UINT8, .count = fr_elements_stored_bytes(tensor), .data = (void *)stored};
    if (view.count > FR_SMALL_CONSTANT_BYTES)
        fr_model_evict(l->model, &view);
    return FR_OK;
}

fr_status fr_elements_from_bytes(fr_loader *l, fr_value *tensor, fr_string stored) {
    if (tensor->dtype == FR_STRING)
        return fr_fail(l->err, FR_INVALID_ARGUMENT, "strings cannot be stored as raw data");
    if (stored.size != fr_elements_stored_bytes(tensor))
        return fail_size(l, tensor, fr_elements_stored_bytes(tensor), stored.size, "bytes");
    if (fr_elements_are_converted(tensor->dtype))
        return convert_to_bytes(l, tensor, (const uint8_t *)stored.data);
    tensor->data = stored.size > FR_SMALL_CONSTANT_BYTES
                       ? (void *)stored.data
                       : fr_arena_copy(&l->model->arena, stored.data, stored.size);
    return tensor->data ? FR_OK : fr_out_of_memory(l->err);
}

fr_status fr_elements_reserve_strings(fr_loader *l, fr_value *tensor, size_t count) {
    if (count != tensor->count)
        return fail_size(l, tensor, tensor->count, count, "strings");
    tensor->data = FR_NEW(&l->model->arena, fr_string, count);
    return tensor->data ? FR_OK : fr_out_of_memory(l->err);
}

/* The indices may be unaligned. */
static int64_t index_at(const fr_value *indices, size_t i) {
    const size_t size = fr_dtype_size(indices->dtype);
    return fr_sign_extend(fr_little_endian((const char *)indices->data + i * size, size), size);
}

/* Negative if the indices of value `i` lie outside the tensor. */
static int64_t position_of(const fr_value *tensor, const fr_value *indices, size_t i) {
    if (indices->rank != 2)
        return index_at(indices, i) < (int64_t)tensor->count ? index_at(indices, i) : -1;
    int64_t position = 0;
    for (int axis = 0; axis < tensor->rank; axis++) {
        const int64_t index = index_at(indices, i * (size_t)tensor->rank + (size_t)axis);
        if (index < 0 || index >= tensor->dims[axis])
            return -1;
        position = position * tensor->dims[axis] + index;
    }
    return position;
}

static fr_status check_sparse(fr_loader *l, const fr_value *tensor, const fr_value *values,
                              const fr_value *indices) {
    if (fr_value_bytes(tensor) > LARGEST_SPARSE_BYTES - l->sparse_bytes)
        return fr_fail(
            l->err, FR_INVALID_GRAPH,
            "with sparse %s%s, the model's sparse tensors take over 2 GB when made dense",
            fr_dtype_name(tensor->dtype), fr_value_shape_text(tensor).text);
    const bool has_rows = indices->rank == 2 && indices->dims[1] == tensor->rank;
    if (values->count &&
        (!fr_dtype_in(indices->dtype, FR_SIGNED) || (indices->rank != 1 && !has_rows) ||
         indices->dims[0] != (int64_t)values->count))
        return fr_fail(l->err, FR_INVALID_GRAPH,
                       "sparse indices must be int64[%zu] or int64[%zu,%d], but are %s%s",
                       values->count, values->count, tensor->rank, fr_dtype_name(indices->dtype),
                       fr_value_shape_text(indices).text);
    return FR_OK;
}

static fr_status make_dense(fr_loader *l, fr_value *tensor, const fr_value *values,
                            const fr_value *indices) {
    FR_TRY(check_sparse(l, tensor, values, indices));
    FR_TRY(fr_value_allocate(tensor, &l->model->heap, l->err));
    l->sparse_bytes += fr_value_bytes(tensor);
    memset(tensor->data, 0, fr_value_bytes(tensor));
    const size_t size = fr_dtype_size(tensor->dtype);
    for (size_t i = 0; i < values->count; i++) {
        const int64_t position = position_of(tensor, indices, i);
        if (position < 0)
            return fr_fail(l->err, FR_INVALID_GRAPH, "sparse value %zu lies outside the shape %s",
                           i, fr_value_shape_text(tensor).text);
        memcpy((char *)tensor->data + (size_t)position * size,
               (const char *)values->data + i * size, size);
    }
    return FR_OK;
}

fr_status fr_elements_from_sparse(fr_loader *l, fr_status status, fr_sparse *parts,
                                  fr_value *tensor) {
    if (status == FR_OK)
        status = l->settings->description_only
                     ? fr_elements_skip(l, &parts->dense, parts->values.dtype)
                     : make_dense(l, &parts->dense, &parts->values, &parts->indices);
    if (status == FR_OK)
        fr_value_assign(tensor, &parts->dense);
    fr_value_release(&parts->values);
    fr_value_release(&parts->indices);
    fr_value_release(&parts->dense);
    return status;
}

fr_status fr_elements_to_attribute(fr_loader *l, fr_value *tensor, fr_attribute *attribute) {
    fr_arena *arena = &l->model->arena;
    fr_value *borrower = fr_arena_copy(arena, tensor, sizeof *tensor);
    if (borrower && tensor->buffer) {
        borrower->buffer = NULL;
        borrower->data = fr_arena_copy(arena, tensor->data, fr_value_bytes(tensor));
    }
    fr_value_release(tensor);
    *attribute = (fr_attribute){.type = FR_ATTRIBUTE_TENSOR, .tensor = borrower};
    return borrower && borrower->data ? FR_OK : fr_out_of_memory(l->err);
}
