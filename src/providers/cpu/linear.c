#include "providers/cpu/linear.h"

#include "ops/linalg/gemm.h"
#include "ops/linalg/matrices.h"
#include "optimizer/passes.h"
#include "providers/cpu/passes.h"

static fr_status linear_infer(fr_inference *inference) {
    const fr_linear_attrs *linear = inference->attrs;
    const fr_info *residual = inference->inputs[FR_LINEAR_RESIDUAL];
    fr_info w = *inference->inputs[1], *y = &inference->outputs[0];
    w.dims[0] = inference->inputs[1]->dims[linear->transposes_weights];
    w.dims[1] = inference->inputs[1]->dims[!linear->transposes_weights];
    FR_TRY(fr_expect_dtype(inference, 0, FR_ONLY(FR_FLOAT32)));
    FR_TRY(fr_matrices_infer(inference, inference->inputs[0], &w, FR_FLOAT32, y));
    if (residual && !inference->symbols && !fr_info_same_shape(residual, y))
        return fr_bad_shape(inference, "the residual %s does not fit the output %s",
                            fr_info_shape_text(residual).text, fr_info_shape_text(y).text);
    return FR_OK;
}

static fr_status linear_prepare(fr_preparer *preparer, void *attrs) {
    fr_linear_attrs *linear = attrs;
    const fr_value *w = fr_prepare_constant(preparer, 1);
    fr_weights weights = fr_matrices_weights(w, linear->transposes_weights);
    weights.may_pair = !fr_coarse_may_pay(&linear->coarse, weights.depth, weights.columns);
    if (weights.may_pair)
        return fr_pack_constant_narrowly(preparer, 1, weights, &linear->packed);
    FR_TRY(fr_pack_constant(preparer, 1, weights, &linear->packed));
    return fr_coarse_prepare(preparer, 1, linear->packed, linear->packed.depth, &linear->coarse);
}

static const float *floats_or_null(const fr_value *input) {
    return input ? input->data : NULL;
}

static fr_status linear_run(fr_call *call) {
    const fr_linear_attrs *linear = call->attrs;
    const size_t rows = call->outputs[0]->count / linear->packed.columns;
    const float *words;
    FR_TRY(fr_coarse_encode(call, &linear->coarse, call->inputs[0]->data, rows, &words));
    fr_packed weights = words ? linear->coarse.packed : linear->packed;
    FR_TRY(fr_reserve_widening(call, &weights));
    const fr_product product = {.rows = rows,
                                .a = words ? words : call->inputs[0]->data,
                                .a_stride = weights.depth,
                                .b = weights,
                                .c = call->outputs[0]->data,
                                .c_stride = linear->packed.columns,
                                .bias = floats_or_null(call->inputs[FR_LINEAR_BIAS]),
                                .residual = floats_or_null(call->inputs[FR_LINEAR_RESIDUAL]),
                                .activation = linear->activation};
    fr_multiply(call->kernels, call->pool, &product);
    return FR_OK;
}

const fr_op fr_op_linear = {
    .name = "Linear",
    .domain = FR_DOMAIN_PRIVATE,
    .inputs = {2, 4},
    .outputs = {1, 1},
    .attrs_size = sizeof(fr_linear_attrs),
    .infer = linear_infer,
    .prepare = linear_prepare,
    .run = linear_run,
    .count_operations = fr_matrices_count_operations,
};

bool fr_cpu_is_bias_for(const fr_edge *bias, const fr_info *y) {
    const int64_t columns = y->rank > 0 ? fr_dim_or(y->dims[y->rank - 1], -1) : -1;
    return columns > 0 && fr_is_constant_along(bias, y->rank, y->rank - 1, columns) &&
           bias->constant->count == (size_t)columns;
}

fr_status fr_cpu_make_linear(fr_node *node, fr_error *err) {
    const fr_gemm_attrs *gemm = fr_node_is(node, "Gemm") ? node->attrs : NULL;
    if (!fr_cpu_owns(node->graph, node) || (!gemm && !fr_node_is(node, "MatMul")))
        return FR_OK;
    fr_edge *x = fr_node_input(node, 0), *bias = fr_node_input(node, 2);
    fr_edge *given = fr_node_input(node, 1), *narrow = fr_narrow_source(given);
    const fr_value *w = (narrow ? narrow : given)->constant;
    const fr_info *y = &node->outputs[0]->info;
    if (!w || given->info.dtype != FR_FLOAT32 || w->rank != 2 || !w->count ||
        y->rank == FR_UNKNOWN_RANK)
        return FR_OK;
    if (gemm && (gemm->transposes_a || gemm->alpha != 1 || x->info.rank != 2))
        return FR_OK;
    const fr_linear_attrs attrs = {.transposes_weights = gemm && gemm->transposes_b};
    if (gemm && bias && (gemm->beta != 1 || !fr_cpu_is_bias_for(bias, y)))
        return FR_OK;
    fr_builder b = fr_builder_at(node, err);
    const fr_recipe recipe = {
        .op = &fr_op_linear, .attrs = &attrs, .inputs = {x, narrow ? narrow : given, bias}};
    return fr_build_output(&b, 0, fr_build(&b, &recipe));
}
