/* MatMul. */
#include "ops/linalg/matrices.h"
#include "ops/registry.h"

static fr_status matmul_infer(fr_inference *inference) {
    FR_TRY(fr_expect_dtype(inference, 0, FR_NUMBERS));
    FR_TRY(fr_expect_same_dtype(inference, 1, 0));
    const fr_info *a = inference->inputs[0];
    return fr_matrices_infer(inference, a, inference->inputs[1], a->dtype, &inference->outputs[0]);
}

static fr_status matmul_prepare(fr_preparer *preparer, void *attrs) {
    const fr_value *b = fr_prepare_constant(preparer, 1);
    if (!b || b->rank == 0)
        return FR_OK;
    return fr_pack_constant(preparer, 1, fr_matrices_weights(b, false), attrs);
}

static fr_status matmul_run(fr_call *call) {
    const fr_matrices shape = fr_matrices_of(call->inputs[0], call->inputs[1]);
    const fr_dtype dtype = fr_matrices_dtype(call->inputs[0]->dtype);
    return fr_matrices_multiply(call, &shape, fr_call_read(call, 0, dtype), false,
                                *(const fr_packed *)call->attrs, NULL,
                                fr_call_write(call, 0, dtype));
}

const fr_op fr_op_matmul = {
    .name = "MatMul",
    .since_opset = 1,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .attrs_size = sizeof(fr_packed),
    .infer = matmul_infer,
    .prepare = matmul_prepare,
    .run = matmul_run,
    .count_operations = fr_matrices_count_operations,
};
