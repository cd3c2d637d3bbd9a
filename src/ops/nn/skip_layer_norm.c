/* onnxruntime's SkipLayerNormalization and SkipSimplifiedLayerNormalization: the last axis of
 * input + skip + bias, normalised while each row is in the cache. */
#include "ops/nn/normalizer.h"
#include "ops/reduce/reduce.h"
#include "ops/registry.h"

enum { X, SKIP, SCALE };
enum { Y, MEAN, INVERSE_DEVIATION, SUM };

typedef struct skip_norm_job {
    fr_normalizer normalizer;
    size_t length, skip_rows;
    float epsilon;
    bool about_mean;
    const void *x, *skip, *scale, *shift, *bias;
    void *outputs[SUM + 1];
} skip_norm_job;

static fr_status skip_norm_parse(fr_parser *parser, void *attrs) {
    *(float *)attrs = fr_attr_float(parser, "epsilon", 1e-12F);
    return FR_OK;
}

/* The skip is shaped like the input's last axes, after any axes of size 1. */
static bool may_repeat_into(const fr_info *skip, const fr_info *x) {
    const int lead = x->rank - skip->rank;
    if (lead < 0)
        return false;
    int axis = skip->rank - 1;
    while (axis >= 0 && !fr_dim_differ(skip->dims[axis], x->dims[lead + axis]))
        axis--;
    if (axis == skip->rank - 1)
        return false;
    while (axis >= 0 && fr_dim_or(skip->dims[axis], 1) == 1)
        axis--;
    return axis < 0;
}

static fr_status skip_norm_infer(fr_inference *inference) {
    const fr_info *x = inference->inputs[X], *skip = inference->inputs[SKIP];
    FR_TRY(fr_expect_rank(inference, X, 1, FR_MAX_RANK));
    FR_TRY(fr_infer_like_float_input(inference));
    FR_TRY(fr_expect_same_dtype(inference, SKIP, X));
    if (!may_repeat_into(skip, x))
        return fr_bad_shape(inference, "the skip has shape %s, which does not fit the input's %s",
                            fr_info_shape_text(skip).text, fr_info_shape_text(x).text);
    for (int i = SCALE; i < inference->input_count; i++)
        FR_TRY(fr_expect_float_vector(inference, i, x->dims[x->rank - 1]));
    for (int i = MEAN; i <= INVERSE_DEVIATION; i++)
        fr_reduced_info(&inference->outputs[i], FR_FLOAT32, x, 1U << (x->rank - 1), true);
    inference->outputs[SUM] = inference->outputs[Y];
    return FR_OK;
}

static void add_and_normalize(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const skip_norm_job *job = context;
    const fr_normalizer *n = &job->normalizer;
    const size_t length = job->length;
    for (size_t row = begin; row < end; row++) {
        void *y = fr_normalizer_at(n, job->outputs[Y], row * length);
        void *sum = job->outputs[SUM] ? fr_normalizer_at(n, job->outputs[SUM], row * length) : y;
        fr_normalizer_add(n, sum, fr_normalizer_at(n, job->x, row * length),
                          fr_normalizer_at(n, job->skip, row % job->skip_rows * length), length);
        if (job->bias)
            fr_normalizer_add(n, sum, sum, job->bias, length);
        fr_moments moments = {0};
        fr_moments_add(n, &moments, sum, length, job->about_mean);
        const fr_rescaling rescaling = fr_standardizing(&moments, job->epsilon);
        fr_normalizer_set(n, job->outputs[MEAN], row, moments.mean);
        fr_normalizer_set(n, job->outputs[INVERSE_DEVIATION], row, rescaling.factor);
        if (y)
            fr_normalizer_rescale(n, y, sum, length, &rescaling, job->scale, job->shift);
    }
}

static fr_status skip_norm_run(fr_call *call) {
    const fr_value *x = call->inputs[X], *skip = call->inputs[SKIP];
    skip_norm_job job = {.normalizer = fr_normalizer_for(call, x->dtype),
                         .length = (size_t)x->dims[x->rank - 1],
                         .skip_rows = fr_value_span(skip, 0, skip->rank - 1),
                         .epsilon = *(const float *)call->attrs,
                         .about_mean = call->op == &fr_op_skip_layer_norm};
    const fr_normalizer *n = &job.normalizer;
    bool ok = true;
    job.x = fr_normalizer_read(n, call, X, &ok);
    job.skip = fr_normalizer_read(n, call, SKIP, &ok);
    job.scale = fr_normalizer_read(n, call, SCALE, &ok);
    job.shift = job.about_mean ? fr_normalizer_read(n, call, SCALE + 1, &ok) : NULL;
    job.bias = fr_normalizer_read(n, call, call->input_count - 1, &ok);
    for (int i = Y; i <= SUM; i++)
        job.outputs[i] = fr_normalizer_write(n, call, i, &ok);
    if (!job.outputs[Y] && !job.outputs[SUM]) {
        job.outputs[SUM] = FR_SCRATCH(call, double, x->count);
        ok &= job.outputs[SUM] != NULL;
    }
    if (!ok)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, fr_value_span(x, 0, x->rank - 1), job.length + 60, add_and_normalize,
                &job);
    return FR_OK;
}

#define SKIP_NORM_OP(op_name, most_inputs)                                                         \
    {                                                                                              \
        .name = (op_name),                                                                         \
        .domain = FR_DOMAIN_MICROSOFT,                                                             \
        .since_opset = 1,                                                                          \
        .inputs = {3, most_inputs},                                                                \
        .outputs = {1, 4},                                                                         \
        .traits = FR_OP_IN_PLACE,                                                                  \
        .attrs_size = sizeof(float),                                                               \
        .parse = skip_norm_parse,                                                                  \
        .infer = skip_norm_infer,                                                                  \
        .run = skip_norm_run,                                                                      \
    }

const fr_op fr_op_skip_layer_norm = SKIP_NORM_OP("SkipLayerNormalization", 5);
const fr_op fr_op_skip_simplified_layer_norm = SKIP_NORM_OP("SkipSimplifiedLayerNormalization", 4);
