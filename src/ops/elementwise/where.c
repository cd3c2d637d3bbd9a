/* Where. */
#include "ops/elementwise/map.h"
#include "ops/registry.h"

static fr_status where_infer(fr_inference *inference) {
    FR_TRY(fr_expect_dtype(inference, 0, FR_ONLY(FR_BOOL)));
    FR_TRY(fr_expect_same_dtype(inference, 2, 1));
    return fr_infer_broadcast(inference, inference->inputs[1]->dtype);
}

static fr_status where_run(fr_call *call) {
    const int size_log2 = __builtin_ctz((unsigned)fr_dtype_size(call->outputs[0]->dtype));
    fr_map_run(call, &(fr_map){.loop = call->kernels->elementwise->select[size_log2],
                               .inputs = {call->inputs[0], call->inputs[1], call->inputs[2]},
                               .output = call->outputs[0]});
    return FR_OK;
}

const fr_op fr_op_where = {FR_ELEMENTWISE_OP("Where", 9, 3, 3), .infer = where_infer,
                           .run = where_run};
