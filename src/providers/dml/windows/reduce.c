/* Reductions, softmax and the normalisations. */
#include "ops/reduce/reduce.h"

#include "ops/nn/attributes.h"
#include "ops/nn/batch_norm.h"
#include "ops/registry.h"
#include "providers/dml/windows/lowering.h"

/* Neighbouring axes count as one, if both are reduced or neither is. */
static fr_status reduce_along(fr_dml_job *job, unsigned axis_mask) {
    const fr_value *x = job->call.inputs[0];
    int64_t dims[FR_MAX_RANK + 1], kept[FR_MAX_RANK + 1];
    int rank = 0;
    unsigned merged_mask = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        const unsigned is_reduced = axis_mask >> axis & 1;
        if (x->dims[axis] == 1)
            continue;
        if (!rank || (merged_mask >> (rank - 1)) != is_reduced) {
            merged_mask |= is_reduced << rank;
            dims[rank++] = 1;
        }
        dims[rank - 1] *= x->dims[axis];
    }
    if (!merged_mask) {
        merged_mask = 1U << rank;
        dims[rank++] = 1;
    }
    for (int axis = 0; axis < rank; axis++) {
        kept[axis] = merged_mask >> axis & 1 ? 1 : dims[axis];
        if (merged_mask >> axis & 1)
            job->op.axes[job->op.axis_count++] = (uint32_t)(fr_dml_added_axes(rank) + axis);
    }
    return FR_DML_DISPATCH(job, fr_dml_view_as(x, dims, rank),
                           fr_dml_view_as(job->call.outputs[0], kept, rank));
}

static fr_status describe_reduction(fr_dml_job *job) {
    unsigned axis_mask;
    FR_TRY(fr_reduce_call_axes(&job->call, &axis_mask));
    fr_dml_begin(job, (fr_dml_function){.type = FR_DML_REDUCE})->mode = (uint32_t)job->variant;
    return reduce_along(job, axis_mask);
}

static fr_status describe_position(fr_dml_job *job) {
    const fr_arg_attrs *arg = job->call.attrs;
    fr_dml_begin(job, (fr_dml_function){.type = (fr_dml_type)job->variant})->mode =
        arg->wants_last ? FR_DML_AXIS_DIRECTION_DECREASING : FR_DML_AXIS_DIRECTION_INCREASING;
    return reduce_along(job, 1U << fr_axis(arg->axis, job->call.inputs[0]->rank));
}

/* ---- Softmax and the normalisations ---- */

static void begin_along(fr_dml_job *job, fr_dml_type type, float epsilon, uint32_t axis) {
    fr_dml_operator *op = fr_dml_begin(job, (fr_dml_function){type, .alpha = epsilon});
    op->axes[op->axis_count++] = axis;
}

/* The softmax of rows is the one that every version of DirectML has. */
static fr_status describe_softmax(fr_dml_job *job) {
    const fr_softmax_attrs *softmax = job->call.attrs;
    const fr_value *x = job->call.inputs[0];
    const int axis = fr_axis(softmax->axis, x->rank), end = softmax->flattens ? x->rank : axis + 1;
    const int64_t dims[] = {fr_gpu_span(x, 0, axis), fr_gpu_span(x, axis, end),
                            fr_gpu_span(x, end, x->rank)};
    const bool is_of_rows = dims[2] == 1 && job->variant == FR_DML_ACTIVATION_SOFTMAX1;
    const int rank = is_of_rows ? 2 : 3;
    begin_along(job, is_of_rows ? FR_DML_ACTIVATION_SOFTMAX : (fr_dml_type)job->variant, 0, 2);
    return FR_DML_DISPATCH(job, fr_dml_view_as(x, dims, rank),
                           fr_dml_view_as(job->call.outputs[0], dims, rank));
}

/* Whether a scale or a bias has an element for each one of a row, and serves all rows. */
static bool is_row(const fr_value *parameter, const fr_value *x, int axis) {
    const int first = FR_MAX(parameter->rank - (x->rank - axis), 0);
    return fr_value_span(parameter, 0, first) == 1 &&
           parameter->count == fr_value_span(x, axis, x->rank);
}

static fr_status describe_layer_norm(fr_dml_job *job) {
    const fr_layer_norm_attrs *norm = job->call.attrs;
    const fr_value *x = job->call.inputs[0], *scale = job->call.inputs[1];
    const fr_value *bias = job->call.input_count > 2 ? job->call.inputs[2] : NULL;
    const int axis = fr_axis(norm->axis, x->rank);
    const int64_t rows = fr_gpu_span(x, 0, axis), length = fr_gpu_span(x, axis, x->rank);
    if (!is_row(scale, x, axis) || (bias && !is_row(bias, x, axis)))
        return fr_dml_refuse(job, "its scale or bias is not one row");
    begin_along(job, (fr_dml_type)job->variant, norm->epsilon, 3);
    return FR_DML_DISPATCH(job, FR_DML_VIEW_AS(x, rows, length), FR_DML_VIEW_AS(scale, length),
                           FR_DML_VIEW_AS(bias, length),
                           FR_DML_VIEW_AS(job->call.outputs[0], rows, length));
}

static fr_dml_view view_as_planes(const fr_value *tensor, int64_t channels) {
    return FR_DML_VIEW_AS(tensor, tensor->dims[0], channels, 1,
                          fr_gpu_stride(tensor, 0) / channels);
}

static fr_dml_view view_as_channels(const fr_value *tensor) {
    return FR_DML_VIEW_AS(tensor, (int64_t)tensor->count, 1, 1);
}

static fr_status describe_instance_norm(fr_dml_job *job) {
    const fr_value *const *inputs = job->call.inputs;
    const int64_t channels = (int64_t)inputs[1]->count;
    begin_along(job, FR_DML_MEAN_VARIANCE_NORMALIZATION1,
                ((const fr_group_norm_attrs *)job->call.attrs)->epsilon, 3);
    return FR_DML_DISPATCH(job, view_as_planes(inputs[0], channels), view_as_channels(inputs[1]),
                           view_as_channels(inputs[2]),
                           view_as_planes(job->call.outputs[0], channels));
}

static fr_status describe_batch_norm(fr_dml_job *job) {
    const fr_value *const *inputs = job->call.inputs;
    const int64_t channels = (int64_t)inputs[1]->count;
    const float epsilon = ((const fr_batch_norm_attrs *)job->call.attrs)->epsilon;
    fr_dml_begin(job, (fr_dml_function){FR_DML_BATCH_NORMALIZATION, .alpha = epsilon});
    return FR_DML_DISPATCH(job, view_as_planes(inputs[0], channels), view_as_channels(inputs[3]),
                           view_as_channels(inputs[4]), view_as_channels(inputs[1]),
                           view_as_channels(inputs[2]),
                           view_as_planes(job->call.outputs[0], channels));
}

static const char *object_to_statistics(const fr_gpu_backend *backend, const fr_node *node) {
    (void)backend;
    for (int i = 1; i < node->output_count; i++)
        if (node->outputs[i])
            return "its statistics are wanted";
    const bool trains =
        node->op == &fr_op_batch_norm && ((const fr_batch_norm_attrs *)node->attrs)->is_training;
    return trains ? "it is in training mode" : NULL;
}

#define REDUCTION(op, function, allowed)                                                           \
    FR_DML_LOWERING(op, describe_reduction, .variant = FR_DML_REDUCE_FUNCTION_##function,          \
                    .dtypes = (allowed))
#define NORMALIZATION(op, describe, type)                                                          \
    FR_DML_ACTIVATED(op, describe, .variant = FR_DML_##type, .object = object_to_statistics)

const fr_dml_lowering fr_dml_reduce_lowerings[] = {
    FR_DML_LOWERING(fr_op_arg_max, describe_position, .variant = FR_DML_ARGMAX),
    FR_DML_LOWERING(fr_op_arg_min, describe_position, .variant = FR_DML_ARGMIN),
    REDUCTION(fr_op_reduce_l1, L1, FR_NUMBERS),
    REDUCTION(fr_op_reduce_l2, L2, FR_FLOATS),
    REDUCTION(fr_op_reduce_log_sum, LOG_SUM, FR_FLOATS),
    REDUCTION(fr_op_reduce_max, MAX, 0),
    REDUCTION(fr_op_reduce_mean, AVERAGE, FR_FLOATS),
    REDUCTION(fr_op_reduce_min, MIN, 0),
    REDUCTION(fr_op_reduce_prod, MULTIPLY, FR_NUMBERS),
    REDUCTION(fr_op_reduce_sum, SUM, FR_NUMBERS),
    REDUCTION(fr_op_reduce_sum_square, SUM_SQUARE, FR_NUMBERS),
    FR_DML_LOWERING(fr_op_log_softmax, describe_softmax, .variant = FR_DML_ACTIVATION_LOG_SOFTMAX1),
    FR_DML_LOWERING(fr_op_softmax, describe_softmax, .variant = FR_DML_ACTIVATION_SOFTMAX1),
    NORMALIZATION(fr_op_batch_norm, describe_batch_norm, BATCH_NORMALIZATION),
    NORMALIZATION(fr_op_instance_norm, describe_instance_norm, MEAN_VARIANCE_NORMALIZATION1),
    NORMALIZATION(fr_op_layer_norm, describe_layer_norm, MEAN_VARIANCE_NORMALIZATION1),
    NORMALIZATION(fr_op_rms_norm, describe_layer_norm, MEAN_VARIANCE_NORMALIZATION2),
    NORMALIZATION(fr_op_simplified_layer_norm, describe_layer_norm, MEAN_VARIANCE_NORMALIZATION2),
    {.describe = NULL},
};
