/* Expand and Tile: both repeat the input by reading it with strides of zero. */
#include "ops/copy.h"
#include "ops/movement/list.h"
#include "ops/registry.h"

static fr_status expand_infer(fr_inference *inference) {
    const fr_info *x = inference->inputs[0];
    fr_info *y = &inference->outputs[0];
    fr_list shape;
    FR_TRY(fr_infer_list(inference, 1, FR_NO_INTS, &shape));
    FR_TRY(fr_infer_shape_from_list(inference, &shape, x->dtype, y));
    return shape.count < 0 ? FR_OK : fr_broadcast_into(inference, y, x->dims, x->rank);
}

static fr_status expand_run(fr_call *call) {
    const fr_value *x = call->inputs[0], *y = call->outputs[0];
    fr_extent from, to;
    fr_extent_init(&from, x);
    fr_extent_init(&to, y);
    ptrdiff_t strides[FR_MAX_RANK] = {0};
    for (int axis = 0; axis < x->rank; axis++)
        if (x->dims[axis] != 1)
            strides[y->rank - x->rank + axis] = from.strides[axis];
    fr_copy_strided(call->kernels, call->pool, y->data, to.strides, x->data, strides, to.dims,
                    y->rank, fr_dtype_size(x->dtype));
    return FR_OK;
}

const fr_op fr_op_expand = {
    .name = "Expand",
    .since_opset = 1,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .traits = FR_OP_MOVES_FIRST,
    .shape_inputs = FR_INPUT(1),
    .infer = expand_infer,
    .run = expand_run,
};

static fr_status repeat_axis(fr_inference *inference, int axis, fr_dim repeats) {
    if (fr_dim_or(repeats, 0) < 0)
        return fr_bad_shape(inference, "cannot repeat axis %d %" PRId64 " times", axis,
                            repeats.bits);
    inference->outputs[0].dims[axis] =
        fr_dim_mul(inference->symbols, inference->inputs[0]->dims[axis], repeats);
    return FR_OK;
}

static fr_status tile_infer(fr_inference *inference) {
    const fr_info *x = inference->inputs[0];
    fr_list repeats;
    FR_TRY(fr_infer_list(inference, 1, FR_NO_INTS, &repeats));
    if (repeats.count >= 0 && repeats.count != x->rank)
        return fr_bad_shape(inference, "repeats %s must have an item for each axis of shape %s",
                            fr_list_text(&repeats).text, fr_info_shape_text(x).text);
    fr_info_set_tensor(&inference->outputs[0], x->dtype, x->rank);
    for (int axis = 0; axis < x->rank; axis++)
        FR_TRY(repeat_axis(inference, axis, fr_list_at(&repeats, axis)));
    return FR_OK;
}

/* Before opset 6, inputs 1 and 2 are a count and the one axis that it applies to. */
static fr_status tile_one_axis_infer(fr_inference *inference) {
    const fr_info *x = inference->inputs[0];
    fr_dim repeats, given_axis;
    FR_TRY(fr_infer_integer(inference, 1, &repeats));
    FR_TRY(fr_infer_integer(inference, 2, &given_axis));
    fr_info_set_tensor(&inference->outputs[0], x->dtype, x->rank);
    if (!fr_dim_is_number(given_axis))
        return FR_OK;
    int axis;
    FR_TRY(fr_resolve_axis(given_axis.bits, x->rank, &axis, inference->err));
    fr_info_set_like(&inference->outputs[0], x->dtype, x);
    return repeat_axis(inference, axis, repeats);
}

static fr_status tile_run(fr_call *call) {
    const fr_value *x = call->inputs[0], *y = call->outputs[0];
    fr_extent from, to;
    fr_extent_init(&from, x);
    fr_extent_init(&to, y);
    size_t dims[FR_MAX_COPY_RANK];
    ptrdiff_t target_strides[FR_MAX_COPY_RANK], source_strides[FR_MAX_COPY_RANK];
    for (int axis = 0; axis < x->rank; axis++) {
        const int outer = 2 * axis, inner = outer + 1;
        dims[outer] = to.dims[axis] / from.dims[axis];
        target_strides[outer] = to.strides[axis] * (ptrdiff_t)from.dims[axis];
        source_strides[outer] = 0;
        dims[inner] = from.dims[axis];
        target_strides[inner] = to.strides[axis];
        source_strides[inner] = from.strides[axis];
    }
    fr_copy_strided(call->kernels, call->pool, y->data, target_strides, x->data, source_strides,
                    dims, 2 * x->rank, fr_dtype_size(x->dtype));
    return FR_OK;
}

const fr_op fr_op_tile_1 = {
    .name = "Tile",
    .since_opset = 1,
    .inputs = {3, 3},
    .outputs = {1, 1},
    .traits = FR_OP_MOVES_FIRST,
    .shape_inputs = FR_INPUT(1) | FR_INPUT(2),
    .infer = tile_one_axis_infer,
    .run = tile_run,
};

const fr_op fr_op_tile = {
    .name = "Tile",
    .since_opset = 6,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .traits = FR_OP_MOVES_FIRST,
    .shape_inputs = FR_INPUT(1),
    .infer = tile_infer,
    .run = tile_run,
};
