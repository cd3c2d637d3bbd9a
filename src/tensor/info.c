#include "tensor/info.h"

void fr_info_set_tensor(fr_info *info, fr_dtype dtype, int rank) {
    info->kind = FR_TENSOR;
    info->dtype = dtype;
    info->rank = rank;
    info->value = NULL;
    info->content = NULL;
    for (int axis = 0; axis < rank; axis++)
        info->dims[axis] = FR_DIM_UNKNOWN;
}

void fr_info_set_like(fr_info *info, fr_dtype dtype, const fr_info *source) {
    *info = *source;
    info->kind = FR_TENSOR;
    info->dtype = dtype;
    info->value = NULL;
    info->content = NULL;
}

void fr_info_from_value(fr_info *info, const fr_value *value) {
    info->kind = value->kind;
    info->dtype = value->dtype;
    info->rank = value->kind == FR_TENSOR ? value->rank : FR_UNKNOWN_RANK;
    info->value = NULL;
    info->content = NULL;
    for (int axis = 0; axis < info->rank; axis++)
        info->dims[axis] = (fr_dim){value->dims[axis]};
}

fr_status fr_info_to_value(const fr_info *info, fr_value *tensor, fr_error *err) {
    int64_t dims[FR_MAX_RANK];
    bool is_known = info->rank != FR_UNKNOWN_RANK;
    for (int axis = 0; axis < info->rank; axis++) {
        is_known &= fr_dim_is_number(info->dims[axis]);
        dims[axis] = info->dims[axis].bits;
    }
    if (!is_known)
        return fr_fail(err, FR_INVALID_ARGUMENT, "the size of shape %s overflows",
                       fr_info_shape_text(info).text);
    return fr_value_describe(tensor, info->dtype, dims, info->rank, err);
}

fr_info fr_info_either(const fr_info *a, const fr_info *b) {
    fr_info merged = fr_info_unknown();
    merged.kind = a->kind == b->kind ? a->kind : FR_NONE;
    merged.dtype = a->dtype == b->dtype ? a->dtype : FR_UNDEFINED;
    merged.rank = a->rank == b->rank ? a->rank : FR_UNKNOWN_RANK;
    for (int axis = 0; axis < merged.rank; axis++)
        merged.dims[axis] =
            fr_dim_same(a->dims[axis], b->dims[axis]) ? a->dims[axis] : FR_DIM_UNKNOWN;
    return merged;
}

fr_dim fr_info_span(fr_symbols *symbols, const fr_info *info, int begin, int end) {
    fr_dim span = fr_dim_of(1);
    for (int axis = begin; axis < end; axis++)
        span = fr_dim_mul(symbols, span, info->dims[axis]);
    return span;
}

int64_t fr_info_count(const fr_info *info) {
    for (int axis = 0; axis < info->rank; axis++)
        if (!fr_dim_is_number(info->dims[axis]))
            return -1;
    return info->rank < 0 ? -1 : fr_dim_or(fr_info_span(NULL, info, 0, info->rank), -1);
}

fr_dim fr_info_element(const fr_info *info, size_t index) {
    if (info->value && fr_dtype_in(info->dtype, FR_INTEGERS | FR_ONLY(FR_BOOL)))
        return fr_dim_of(fr_value_int(info->value, index));
    return info->content ? info->content[index] : FR_DIM_UNKNOWN;
}

bool fr_info_same_shape(const fr_info *a, const fr_info *b) {
    if (a->rank != b->rank || a->rank == FR_UNKNOWN_RANK)
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (!fr_dim_same(a->dims[axis], b->dims[axis]))
            return false;
    return true;
}

fr_shape_text fr_info_shape_text(const fr_info *info) {
    if (info->rank == FR_UNKNOWN_RANK)
        return (fr_shape_text){"[...]"};
    int64_t dims[FR_MAX_RANK];
    for (int axis = 0; axis < info->rank; axis++)
        dims[axis] = fr_dim_or(info->dims[axis], -1);
    return fr_dims_text(dims, info->rank);
}
