/* LayerNormalization, and the forms that leave the mean alone: RMSNormalization and onnxruntime's
 * SimplifiedLayerNormalization. A row is all the axes from `axis` on. */
#include "ops/nn/attributes.h"
#include "ops/nn/normalizer.h"
#include "ops/reduce/reduce.h"
#include "ops/registry.h"

/* The scale or the bias, as whole rows. */
typedef struct row_operand {
    const void *rows;      /* NULL if omitted */
    const fr_value *value; /* NULL if one row serves all */
} row_operand;

typedef struct layer_norm_job {
    fr_normalizer normalizer;
    const fr_value *shape;
    int axis;
    size_t length;
    float epsilon;
    bool about_mean;
    const void *x;
    row_operand scale, bias;
    void *y, *means, *inverse_deviations;
} layer_norm_job;

static fr_status layer_norm_parse(fr_parser *parser, void *attrs) {
    fr_layer_norm_attrs *norm = attrs;
    norm->axis = fr_attr_int(parser, "axis", -1);
    norm->epsilon = fr_attr_float(parser, "epsilon", 1e-5F);
    norm->stash_dtype = fr_attr_dtype(parser, "stash_type", FR_FLOAT32);
    if (!fr_dtype_in(norm->stash_dtype, FR_FLOATS))
        return fr_fail(parser->err, FR_INVALID_GRAPH, "stash_type must be a floating type, not %s",
                       fr_dtype_name(norm->stash_dtype));
    return FR_OK;
}

static fr_status layer_norm_infer(fr_inference *inference) {
    const fr_layer_norm_attrs *norm = inference->attrs;
    const fr_info *x = inference->inputs[0];
    for (int i = 0; i < inference->input_count; i++) {
        FR_TRY(fr_expect_dtype(inference, i, FR_FLOATS));
        FR_TRY(fr_expect_broadcastable(inference, i, x));
    }
    int axis;
    FR_TRY(fr_resolve_axis(norm->axis, x->rank, &axis, inference->err));
    fr_info_set_like(&inference->outputs[0], inference->inputs[1]->dtype, x);
    for (int i = 1; i < inference->output_count; i++)
        fr_reduced_info(&inference->outputs[i], norm->stash_dtype, x, ~0U << axis, true);
    return FR_OK;
}

/* The operand's size along one of the axes of `shape`, to which it broadcasts. */
static size_t size_along(const fr_value *operand, const fr_value *shape, int axis) {
    const int own_axis = axis - (shape->rank - operand->rank);
    return own_axis < 0 ? 1 : (size_t)operand->dims[own_axis];
}

/* Where position `index` within axes [begin, end) of `shape` lies within those of the operand. */
static size_t broadcast_index(const fr_value *operand, const fr_value *shape, int begin, int end,
                              size_t index) {
    size_t result = 0, stride = 1;
    for (int axis = end - 1; axis >= begin; axis--) {
        const size_t size = size_along(operand, shape, axis);
        result += index % size * stride;
        index /= (size_t)shape->dims[axis];
        stride *= size;
    }
    return result;
}

/* Broadcasts an input within a row; the axes before the row stay as they are. */
static row_operand read_rows(fr_call *call, const layer_norm_job *job, int input, bool *ok) {
    const fr_normalizer *n = &job->normalizer;
    const void *data = fr_normalizer_read(n, call, input, ok);
    if (!data || !job->shape->count)
        return (row_operand){0};
    const fr_value *value = call->inputs[input];
    const int outer_rank = FR_MAX(0, job->axis - (job->shape->rank - value->rank));
    const size_t row_count = fr_value_span(value, 0, outer_rank);
    const size_t own_length = fr_value_span(value, outer_rank, value->rank);
    const fr_value *varying = row_count > 1 ? value : NULL;
    if (own_length == job->length)
        return (row_operand){data, varying};

    void *rows = FR_SCRATCH(call, char, fr_size_mul(row_count * job->length, n->element_size));
    *ok &= rows != NULL;
    for (size_t i = 0; rows && i < job->length; i++) {
        const size_t source = broadcast_index(value, job->shape, job->axis, job->shape->rank, i);
        for (size_t row = 0; row < row_count; row++)
            fr_normalizer_set(n, rows, row * job->length + i,
                              fr_normalizer_get(n, data, row * own_length + source));
    }
    return (row_operand){rows, varying};
}

static const void *operand_row(const layer_norm_job *job, const row_operand *operand, size_t row) {
    if (!operand->value)
        return operand->rows;
    const size_t own_row = broadcast_index(operand->value, job->shape, 0, job->axis, row);
    return fr_normalizer_at(&job->normalizer, operand->rows, own_row * job->length);
}

static fr_rescaling measure_row(const layer_norm_job *job, size_t row) {
    const fr_normalizer *n = &job->normalizer;
    fr_moments moments = {0};
    fr_moments_add(n, &moments, fr_normalizer_at(n, job->x, row * job->length), job->length,
                   job->about_mean);
    const fr_rescaling rescaling = fr_standardizing(&moments, job->epsilon);
    fr_normalizer_set(n, job->means, row, job->length ? moments.mean : NAN);
    fr_normalizer_set(n, job->inverse_deviations, row, rescaling.factor);
    return rescaling;
}

/* Each row is measured before the one above it is written, which hides the wait for the root. */
static void normalize_rows(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const layer_norm_job *job = context;
    const fr_normalizer *n = &job->normalizer;
    fr_rescaling rescalings[2];
    rescalings[begin % 2] = measure_row(job, begin);
    for (size_t row = begin; row < end; row++) {
        if (row + 1 < end)
            rescalings[(row + 1) % 2] = measure_row(job, row + 1);
        if (job->y)
            fr_normalizer_rescale(n, fr_normalizer_at(n, job->y, row * job->length),
                                  fr_normalizer_at(n, job->x, row * job->length), job->length,
                                  &rescalings[row % 2], operand_row(job, &job->scale, row),
                                  operand_row(job, &job->bias, row));
    }
}

static fr_status layer_norm_run(fr_call *call) {
    const fr_layer_norm_attrs *norm = call->attrs;
    const fr_value *x = call->inputs[0];
    const int axis = fr_axis(norm->axis, x->rank);
    const bool is_wide = call->inputs[1]->dtype == FR_FLOAT64 || norm->stash_dtype == FR_FLOAT64;
    layer_norm_job job = {.normalizer = fr_normalizer_for(call, is_wide ? FR_FLOAT64 : x->dtype),
                          .shape = x,
                          .axis = axis,
                          .length = fr_value_span(x, axis, x->rank),
                          .epsilon = norm->epsilon,
                          .about_mean = call->op == &fr_op_layer_norm};
    const fr_normalizer *n = &job.normalizer;
    bool ok = true;
    job.x = fr_normalizer_read(n, call, 0, &ok);
    job.scale = read_rows(call, &job, 1, &ok);
    job.bias = read_rows(call, &job, 2, &ok);
    job.y = fr_normalizer_write(n, call, 0, &ok);
    job.means = job.about_mean ? fr_normalizer_write(n, call, 1, &ok) : NULL;
    job.inverse_deviations = fr_normalizer_write(n, call, job.about_mean ? 2 : 1, &ok);
    if (!ok)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, fr_value_span(x, 0, axis), job.length / 2 + 60, normalize_rows, &job);
    return FR_OK;
}

#define LAYER_NORM_OP(op_name, opset, most_inputs, most_outputs)                                   \
    {                                                                                              \
        .name = (op_name),                                                                         \
        .since_opset = (opset),                                                                    \
        .inputs = {2, most_inputs},                                                                \
        .outputs = {1, most_outputs},                                                              \
        .traits = FR_OP_IN_PLACE,                                                                  \
        .attrs_size = sizeof(fr_layer_norm_attrs),                                                 \
        .parse = layer_norm_parse,                                                                 \
        .infer = layer_norm_infer,                                                                 \
        .run = layer_norm_run,                                                                     \
    }

/* Standard since opset 17, but onnxruntime writes it into older models. */
const fr_op fr_op_layer_norm = LAYER_NORM_OP("LayerNormalization", 1, 3, 3);
const fr_op fr_op_rms_norm = LAYER_NORM_OP("RMSNormalization", 23, 2, 1);
const fr_op fr_op_simplified_layer_norm = LAYER_NORM_OP("SimplifiedLayerNormalization", 1, 2, 2);
