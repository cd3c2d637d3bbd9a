#include "ops/inference.h"

#include <inttypes.h>

fr_status fr_expect_kind(fr_inference *inference, int input, fr_kind kind) {
    const fr_info *info = inference->inputs[input];
    if (!info || info->kind == kind || (info->kind == FR_NONE && inference->symbols))
        return FR_OK;
    return fr_bad_shape(inference, "input %d must be a %s, but its kind is: %s", input,
                        fr_kind_name(kind), fr_kind_name(info->kind));
}

fr_status fr_expect_dtype(fr_inference *inference, int input, fr_dtypes allowed) {
    const fr_info *info = inference->inputs[input];
    if (!info || info->dtype == FR_UNDEFINED || fr_dtype_in(info->dtype, allowed))
        return FR_OK;
    fr_error_set(inference->err, FR_INVALID_GRAPH, "input %d has type %s; allowed:", input,
                 fr_dtype_name(info->dtype));
    for (int dtype = 0; dtype < FR_DTYPE_COUNT; dtype++)
        if (fr_dtype_in((fr_dtype)dtype, allowed))
            fr_error_append(inference->err, " %s", fr_dtype_name((fr_dtype)dtype));
    return FR_INVALID_GRAPH;
}

fr_status fr_expect_same_dtype(fr_inference *inference, int input, int other_input) {
    const fr_info *a = inference->inputs[input], *b = inference->inputs[other_input];
    if (!a || !b || a->dtype == FR_UNDEFINED || b->dtype == FR_UNDEFINED || a->dtype == b->dtype)
        return FR_OK;
    return fr_fail(inference->err, FR_INVALID_GRAPH, "input %d has type %s, but input %d has %s",
                   input, fr_dtype_name(a->dtype), other_input, fr_dtype_name(b->dtype));
}

fr_status fr_expect_rank(fr_inference *inference, int input, int least, int most) {
    const fr_info *info = inference->inputs[input];
    if (!info || info->rank == FR_UNKNOWN_RANK || (info->rank >= least && info->rank <= most))
        return FR_OK;
    const char *bound = info->rank < least ? "at least " : "at most ";
    return fr_bad_shape(inference, "input %d must have rank %s%d, but its shape is %s", input,
                        least == most ? "" : bound, info->rank < least ? least : most,
                        fr_info_shape_text(info).text);
}

fr_status fr_expect_output_rank(fr_inference *inference, int64_t rank) {
    if (rank <= FR_MAX_RANK)
        return FR_OK;
    return fr_bad_shape(inference, "the output's rank of %" PRId64 " is above the limit of %d",
                        rank, FR_MAX_RANK);
}

fr_status fr_resolve_axis(int64_t axis, int rank, int *resolved, fr_error *err) {
    if (axis < -rank || axis >= rank)
        return fr_fail(err, FR_INVALID_ARGUMENT, "axis %" PRId64 " is out of range for rank %d",
                       axis, rank);
    *resolved = fr_axis(axis, rank);
    return FR_OK;
}

fr_status fr_broadcast_into(fr_inference *inference, fr_info *shape, const fr_dim *dims, int rank) {
    fr_info other = {.rank = rank};
    fr_dim result[FR_MAX_RANK];
    const int result_rank = FR_MAX(shape->rank, rank);
    bool fits = true;
    for (int back = 1; back <= result_rank; back++) {
        const fr_dim a = back <= shape->rank ? shape->dims[shape->rank - back] : fr_dim_of(1);
        const fr_dim b = back <= rank ? dims[rank - back] : fr_dim_of(1);
        fits &= fr_dim_broadcast(inference->symbols, a, b, &result[result_rank - back]);
        if (back <= rank)
            other.dims[rank - back] = b;
    }
    if (!fits)
        return fr_bad_shape(inference, "shapes %s and %s do not broadcast",
                            fr_info_shape_text(shape).text, fr_info_shape_text(&other).text);
    shape->rank = result_rank;
    for (int axis = 0; axis < result_rank; axis++)
        shape->dims[axis] = result[axis];
    return FR_OK;
}

fr_status fr_expect_broadcastable(fr_inference *inference, int input, const fr_info *shape) {
    const fr_info *info = inference->inputs[input];
    if (!info || info->rank == FR_UNKNOWN_RANK || shape->rank == FR_UNKNOWN_RANK)
        return FR_OK;
    bool fits = info->rank <= shape->rank;
    for (int back = 1; fits && back <= info->rank; back++) {
        const fr_dim dim = info->dims[info->rank - back];
        fits = fr_dim_is(dim, 1) || !fr_dim_differ(dim, shape->dims[shape->rank - back]);
    }
    if (fits)
        return FR_OK;
    return fr_bad_shape(inference, "input %d has shape %s, which does not broadcast to %s", input,
                        fr_info_shape_text(info).text, fr_info_shape_text(shape).text);
}

fr_status fr_infer_like_float_input(fr_inference *inference) {
    FR_TRY(fr_expect_dtype(inference, 0, FR_FLOATS));
    fr_info_set_like(&inference->outputs[0], inference->inputs[0]->dtype, inference->inputs[0]);
    return FR_OK;
}
