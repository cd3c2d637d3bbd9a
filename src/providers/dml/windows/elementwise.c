/* The element-wise operators, and activations. */
#include <math.h>

#include "ops/elementwise/function.h"
#include "ops/registry.h"
#include "providers/dml/windows/lowering.h"
#include "tensor/convert.h"

#define MOST_MAPPED_INPUTS 3

static fr_status map_inputs(fr_dml_job *job, fr_dml_function function, int count) {
    FR_ASSUME(count <= MOST_MAPPED_INPUTS);
    const fr_value *y = job->call.outputs[0];
    fr_dml_view views[MOST_MAPPED_INPUTS + 1];
    for (int i = 0; i < count; i++)
        views[i] = fr_dml_view_broadcast(job->call.inputs[i], y->dims, y->rank);
    views[count] = fr_dml_view_of(y);
    fr_dml_merge_axes(views, count + 1);
    fr_dml_begin(job, function);
    return fr_dml_dispatch(job, views, count + 1);
}

static fr_status describe_map(fr_dml_job *job) {
    return map_inputs(job, (fr_dml_function){.type = (fr_dml_type)job->variant},
                      job->call.input_count);
}

/* The sum that takes an activation lacks most types of integers. */
static fr_status describe_sum(fr_dml_job *job) {
    const bool is_real = fr_dtype_in(job->call.outputs[0]->dtype, FR_FLOATS);
    const fr_dml_type type = is_real ? FR_DML_ELEMENT_WISE_ADD1 : FR_DML_ELEMENT_WISE_ADD;
    return map_inputs(job, (fr_dml_function){.type = type}, 2);
}

static const char *object_to_many(const fr_gpu_backend *backend, const fr_node *node) {
    (void)backend;
    return node->input_count == 2 ? NULL : "DirectML's operator has two inputs";
}

/* DirectML has no bool, and does not promise that integers wrap round. */
static const char *object_to_cast(const fr_gpu_backend *backend, const fr_node *node) {
    (void)backend;
    const fr_dtype from = fr_node_input(node, 0)->info.dtype, to = node->outputs[0]->info.dtype;
    const bool widens = fr_dtype_size(to) > fr_dtype_size(from) && fr_dtype_in(to, FR_SIGNED);
    const bool truncates = fr_dtype_in(from, FR_FLOATS) && fr_dtype_in(to, FR_INDICES);
    return from == FR_BOOL || fr_dtype_in(to, FR_FLOATS) || widens || truncates
               ? NULL
               : "DirectML does not convert to this type as ONNX does";
}

/* ---- Functions of one input ---- */

static float bound_of(const fr_value *bound, float otherwise) {
    if (bound)
        fr_convert(&otherwise, FR_FLOAT32, bound->data, bound->dtype, 1);
    return otherwise;
}

/* DirectML's arcsine is left out: it is wrong by 7e-5, even at 0. */
static fr_dml_function real_function(fr_real_function f) {
    static const fr_dml_type activations[FR_ACTIVATION_KIND_COUNT] = {
        [FR_ACTIVATION_LEAKY_RELU] = FR_DML_ACTIVATION_LEAKY_RELU,
        [FR_ACTIVATION_HARD_SIGMOID] = FR_DML_ACTIVATION_HARD_SIGMOID,
        [FR_ACTIVATION_HARD_SWISH] = FR_DML_ACTIVATION_HARD_SWISH,
        [FR_ACTIVATION_SIGMOID] = FR_DML_ACTIVATION_SIGMOID,
        [FR_ACTIVATION_SWISH] = FR_DML_ACTIVATION_SWISH,
        [FR_ACTIVATION_TANH] = FR_DML_ACTIVATION_TANH,
        [FR_ACTIVATION_GELU] = FR_DML_ACTIVATION_GELU,
        [FR_ACTIVATION_EXP] = FR_DML_ELEMENT_WISE_EXP,
        [FR_ACTIVATION_ERF] = FR_DML_ELEMENT_WISE_ERF};
    static const fr_dml_type others[FR_FUNCTION_KIND_COUNT] = {
        [FR_FUNCTION_LOG] = FR_DML_ELEMENT_WISE_LOG,
        [FR_FUNCTION_SIN] = FR_DML_ELEMENT_WISE_SIN,
        [FR_FUNCTION_COS] = FR_DML_ELEMENT_WISE_COS,
        [FR_FUNCTION_TAN] = FR_DML_ELEMENT_WISE_TAN,
        [FR_FUNCTION_ACOS] = FR_DML_ELEMENT_WISE_ACOS,
        [FR_FUNCTION_ATAN] = FR_DML_ELEMENT_WISE_ATAN,
        [FR_FUNCTION_SINH] = FR_DML_ELEMENT_WISE_SINH,
        [FR_FUNCTION_COSH] = FR_DML_ELEMENT_WISE_COSH,
        [FR_FUNCTION_ASINH] = FR_DML_ELEMENT_WISE_ASINH,
        [FR_FUNCTION_ACOSH] = FR_DML_ELEMENT_WISE_ACOSH,
        [FR_FUNCTION_ATANH] = FR_DML_ELEMENT_WISE_ATANH,
        [FR_FUNCTION_SOFTSIGN] = FR_DML_ACTIVATION_SOFTSIGN,
        [FR_FUNCTION_SELU] = FR_DML_ACTIVATION_SCALED_ELU,
        [FR_FUNCTION_CELU] = FR_DML_ACTIVATION_CELU,
        [FR_FUNCTION_THRESHOLDED_RELU] = FR_DML_ACTIVATION_THRESHOLDED_RELU};
    if (f.activation)
        return (fr_dml_function){activations[f.activation], f.alpha, f.beta};
    switch (f.kind) {
    case FR_FUNCTION_SOFTPLUS: return (fr_dml_function){FR_DML_ACTIVATION_SOFTPLUS, .alpha = 1};
    case FR_FUNCTION_SHRINK: return (fr_dml_function){FR_DML_ACTIVATION_SHRINK, f.beta, f.alpha};
    default: return (fr_dml_function){others[f.kind], f.alpha, f.beta};
    }
}

fr_dml_function fr_dml_function_of(const fr_op *op, const void *attrs, const fr_value *low,
                                   const fr_value *high) {
    if (op == &fr_op_relu)
        return (fr_dml_function){.type = FR_DML_ACTIVATION_RELU};
    if (op != &fr_op_clip)
        return real_function(fr_real_function_of(attrs));
    const float most = bound_of(high, INFINITY);
    return (fr_dml_function){FR_DML_ELEMENT_WISE_CLIP, fminf(bound_of(low, -INFINITY), most), most};
}

static fr_status describe_function(fr_dml_job *job) {
    const fr_call *call = &job->call;
    const bool has_bounds = call->op == &fr_op_clip;
    return map_inputs(job,
                      fr_dml_function_of(call->op, call->attrs, has_bounds ? call->inputs[1] : NULL,
                                         has_bounds ? call->inputs[2] : NULL),
                      1);
}

static const char *object_to_function(const fr_gpu_backend *backend, const fr_node *node) {
    (void)backend;
    return fr_dml_function_of(node->op, node->attrs, NULL, NULL).type
               ? NULL
               : "DirectML lacks the function, or is not exact enough";
}

const fr_dml_lowering fr_dml_function_lowering = {
    .base = {.record = fr_dml_record, .dtypes = FR_FLOATS, .object = object_to_function},
    .describe = describe_function};

#define MAP(op, type, ...) FR_DML_LOWERING(op, describe_map, .variant = FR_DML_##type, __VA_ARGS__)
#define ON_ALL(op, type) MAP(op, type, .dtypes = 0)
#define ON_REALS(op, type) MAP(op, type, .dtypes = FR_FLOATS)

/* Division of integers stays on the CPU, which reports a zero. */
const fr_dml_lowering fr_dml_elementwise_lowerings[] = {
    ON_ALL(fr_op_abs, ELEMENT_WISE_ABS),
    FR_DML_ACTIVATED(fr_op_add, describe_sum, .dtypes = 0),
    ON_ALL(fr_op_and, ELEMENT_WISE_LOGICAL_AND),
    MAP(fr_op_cast, CAST, .object = object_to_cast),
    ON_REALS(fr_op_ceil, ELEMENT_WISE_CEIL),
    FR_DML_LOWERING(fr_op_clip, describe_function, .dtypes = FR_FLOATS,
                    .host_inputs = FR_INPUT(1) | FR_INPUT(2)),
    ON_REALS(fr_op_div, ELEMENT_WISE_DIVIDE),
    ON_ALL(fr_op_equal, ELEMENT_WISE_LOGICAL_EQUALS),
    ON_REALS(fr_op_floor, ELEMENT_WISE_FLOOR),
    ON_ALL(fr_op_greater, ELEMENT_WISE_LOGICAL_GREATER_THAN),
    ON_ALL(fr_op_greater_or_equal, ELEMENT_WISE_LOGICAL_GREATER_THAN_OR_EQUAL),
    ON_ALL(fr_op_is_nan, ELEMENT_WISE_IS_NAN),
    ON_ALL(fr_op_less, ELEMENT_WISE_LOGICAL_LESS_THAN),
    ON_ALL(fr_op_less_or_equal, ELEMENT_WISE_LOGICAL_LESS_THAN_OR_EQUAL),
    MAP(fr_op_max, ELEMENT_WISE_MAX, .object = object_to_many),
    MAP(fr_op_min, ELEMENT_WISE_MIN, .object = object_to_many),
    ON_ALL(fr_op_mul, ELEMENT_WISE_MULTIPLY),
    ON_ALL(fr_op_neg, ELEMENT_WISE_NEGATE),
    ON_ALL(fr_op_not, ELEMENT_WISE_LOGICAL_NOT),
    ON_ALL(fr_op_or, ELEMENT_WISE_LOGICAL_OR),
    ON_REALS(fr_op_pow, ELEMENT_WISE_POW),
    ON_REALS(fr_op_prelu, ACTIVATION_PARAMETERIZED_RELU),
    ON_REALS(fr_op_reciprocal, ELEMENT_WISE_RECIP),
    FR_DML_LOWERING(fr_op_relu, describe_function, .dtypes = 0),
    ON_REALS(fr_op_round, ELEMENT_WISE_ROUND),
    FR_DML_LOWERING(fr_op_shrink, describe_function, .dtypes = FR_FLOATS),
    ON_ALL(fr_op_sign, ELEMENT_WISE_SIGN),
    ON_REALS(fr_op_sqrt, ELEMENT_WISE_SQRT),
    ON_ALL(fr_op_sub, ELEMENT_WISE_SUBTRACT),
    FR_DML_ACTIVATED(fr_op_sum, describe_sum, .object = object_to_many),
    ON_ALL(fr_op_where, ELEMENT_WISE_IF),
    ON_ALL(fr_op_xor, ELEMENT_WISE_LOGICAL_XOR),
    {.describe = NULL},
};
