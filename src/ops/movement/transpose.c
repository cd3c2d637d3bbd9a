/* Transpose. */
#include "ops/movement/transpose.h"

#include "ops/copy.h"
#include "ops/registry.h"

static int source_axis(const fr_transpose_attrs *transpose, int rank, int axis) {
    return transpose->perm.items ? (int)transpose->perm.items[axis] : rank - 1 - axis;
}

void fr_transpose_permutation(const fr_node *node, int rank, int *perm) {
    for (int axis = 0; axis < rank; axis++)
        perm[axis] = source_axis(node->attrs, rank, axis);
}

static fr_status transpose_parse(fr_parser *parser, void *attrs) {
    const fr_ints perm = ((fr_transpose_attrs *)attrs)->perm = fr_attr_ints(parser, "perm");
    if (perm.count > FR_MAX_RANK)
        return fr_fail(parser->err, FR_INVALID_GRAPH, "perm has %zu axes, above the limit of %d",
                       perm.count, FR_MAX_RANK);
    unsigned seen = 0;
    for (size_t i = 0; i < perm.count; i++) {
        const int64_t axis = perm.items[i];
        if (axis < 0 || axis >= (int64_t)perm.count || seen >> axis & 1)
            return fr_fail(parser->err, FR_INVALID_GRAPH,
                           "perm must name each axis below %zu once, but item %zu is %" PRId64,
                           perm.count, i, axis);
        seen |= 1U << axis;
    }
    return FR_OK;
}

static fr_status transpose_infer(fr_inference *inference) {
    const fr_transpose_attrs *transpose = inference->attrs;
    const fr_info *x = inference->inputs[0];
    fr_info *y = &inference->outputs[0];
    const int rank = transpose->perm.items ? (int)transpose->perm.count : x->rank;
    FR_TRY(fr_expect_rank(inference, 0, rank, rank));
    fr_info_set_tensor(y, x->dtype, rank);
    for (int axis = 0; axis < x->rank; axis++)
        y->dims[axis] = x->dims[source_axis(transpose, rank, axis)];
    return FR_OK;
}

static fr_status transpose_run(fr_call *call) {
    const fr_value *x = call->inputs[0], *y = call->outputs[0];
    fr_extent from, to;
    fr_extent_init(&from, x);
    fr_extent_init(&to, y);
    ptrdiff_t strides[FR_MAX_RANK];
    for (int axis = 0; axis < x->rank; axis++)
        strides[axis] = from.strides[source_axis(call->attrs, x->rank, axis)];
    fr_copy_strided(call->kernels, call->pool, y->data, to.strides, x->data, strides, to.dims,
                    y->rank, fr_dtype_size(x->dtype));
    return FR_OK;
}

const fr_op fr_op_transpose = {
    .name = "Transpose",
    .since_opset = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .traits = FR_OP_MOVES_FIRST | FR_OP_PARTIAL_INPUTS,
    .attrs_size = sizeof(fr_transpose_attrs),
    .parse = transpose_parse,
    .infer = transpose_infer,
    .run = transpose_run,
};
