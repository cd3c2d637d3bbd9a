/* Gather. */
#include "ops/movement/indexing.h"
#include "ops/registry.h"

static fr_status gather_parse(fr_parser *parser, void *attrs) {
    *(int64_t *)attrs = fr_attr_int(parser, "axis", 0);
    return FR_OK;
}

static fr_status gather_infer(fr_inference *inference) {
    const fr_info *x = inference->inputs[0], *indices = inference->inputs[1];
    fr_info *y = &inference->outputs[0];
    int axis;
    FR_TRY(fr_expect_dtype(inference, 1, FR_INDICES));
    FR_TRY(fr_resolve_axis(*(const int64_t *)inference->attrs, x->rank, &axis, inference->err));
    FR_TRY(fr_expect_output_rank(inference, x->rank - 1 + indices->rank));
    fr_info_set_like(y, x->dtype, x);
    y->rank = axis;
    for (int i = 0; i < indices->rank; i++)
        y->dims[y->rank++] = indices->dims[i];
    for (int i = axis + 1; i < x->rank; i++)
        y->dims[y->rank++] = x->dims[i];
    return FR_OK;
}

static fr_status gather_run(fr_call *call) {
    const fr_value *x = call->inputs[0];
    const int axis = fr_axis(*(const int64_t *)call->attrs, x->rank);
    const int64_t *positions;
    FR_TRY(fr_read_positions(call, 1, axis, &positions));
    fr_gather_slices(call, positions, call->inputs[1]->count, (size_t)x->dims[axis],
                     fr_value_span(x, axis + 1, x->rank));
    return FR_OK;
}

const fr_op fr_op_gather = {
    .name = "Gather",
    .since_opset = 1,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .traits = FR_OP_MOVES_FIRST,
    .attrs_size = sizeof(int64_t),
    .parse = gather_parse,
    .infer = gather_infer,
    .run = gather_run,
};
