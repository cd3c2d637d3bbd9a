/* BatchNormalization. The input is seen as [batch, features, plane]; a feature is a channel, or
 * with spatial=0 one element of a sample. */
#include "ops/nn/batch_norm.h"

#include "ops/nn/normalizer.h"
#include "ops/registry.h"

enum { X, SCALE, BIAS, MEAN, VARIANCE };
enum { Y, RUNNING_MEAN, RUNNING_VARIANCE, SAVED_MEAN, SAVED_VARIANCE };
#define OPERAND_COUNT 5

typedef struct batch_norm_job {
    fr_normalizer normalizer;
    const fr_batch_norm_attrs *attrs;
    size_t batch, features, plane;
    const void *inputs[OPERAND_COUNT];
    void *outputs[OPERAND_COUNT];
    fr_rescaling *rescalings; /* by feature */
    void *factors, *offsets;  /* the same as vectors, for planes of one element */
} batch_norm_job;

static fr_status batch_norm_parse(fr_parser *parser, void *attrs) {
    fr_batch_norm_attrs *norm = attrs;
    int last_output = parser->node->output_count - 1;
    while (!parser->node->outputs[last_output])
        last_output--;
    norm->epsilon = fr_attr_float(parser, "epsilon", 1e-5F);
    norm->momentum = fr_attr_float(parser, "momentum", 0.9F);
    norm->is_spatial = parser->opset >= 9 || fr_attr_bool(parser, "spatial", true);
    if (parser->opset < 14) {
        /* The outputs tell the mode: old exporters left is_test at 0 in models for inference. */
        if (parser->opset < 7)
            fr_attr_ignore(parser, "is_test");
        norm->is_training = last_output > Y;
        return FR_OK;
    }
    norm->is_training = fr_attr_bool(parser, "training_mode", false);
    const int most = norm->is_training ? RUNNING_VARIANCE : Y;
    if (last_output > most)
        return fr_fail(parser->err, FR_INVALID_GRAPH,
                       "has %d outputs, but gives at most %d with training_mode=%d",
                       last_output + 1, most + 1, norm->is_training);
    return FR_OK;
}

bool fr_batch_norm_is_plain(const fr_node *node, float *epsilon) {
    if (!node || node->op != &fr_op_batch_norm)
        return false;
    const fr_batch_norm_attrs *norm = node->attrs;
    *epsilon = norm->epsilon;
    return norm->is_spatial && !norm->is_training;
}

static fr_status expect_sample_shape(fr_inference *inference, int input) {
    const fr_info *x = inference->inputs[X], *parameter = inference->inputs[input];
    FR_TRY(fr_expect_dtype(inference, input, FR_FLOATS));
    bool fits = parameter->rank == x->rank - 1;
    for (int axis = 0; fits && axis < parameter->rank; axis++)
        fits = !fr_dim_differ(parameter->dims[axis], x->dims[axis + 1]);
    if (fits)
        return FR_OK;
    return fr_bad_shape(inference,
                        "with spatial=0, input %d must be shaped like one sample of %s, but is %s",
                        input, fr_info_shape_text(x).text, fr_info_shape_text(parameter).text);
}

static fr_status batch_norm_infer(fr_inference *inference) {
    const fr_batch_norm_attrs *norm = inference->attrs;
    const fr_info *x = inference->inputs[X], *mean = inference->inputs[MEAN];
    FR_TRY(fr_expect_rank(inference, X, 1, FR_MAX_RANK));
    const fr_dim channels = x->rank > 1 ? x->dims[1] : fr_dim_of(1);
    for (int i = SCALE; i <= VARIANCE; i++)
        FR_TRY(norm->is_spatial || x->rank == 1 ? fr_expect_float_vector(inference, i, channels)
                                                : expect_sample_shape(inference, i));
    for (int i = RUNNING_MEAN; i <= SAVED_VARIANCE; i++)
        fr_info_set_like(&inference->outputs[i], mean->dtype, mean);
    return fr_infer_like_float_input(inference);
}

/* Replaces a feature's stored statistics with the batch's, and writes the outputs about them. */
static void train(const batch_norm_job *job, size_t feature, double *mean, double *variance) {
    const fr_normalizer *n = &job->normalizer;
    fr_moments moments = {0};
    for (size_t sample = 0; sample < job->batch; sample++) {
        const size_t offset = (sample * job->features + feature) * job->plane;
        fr_moments_add(n, &moments, fr_normalizer_at(n, job->inputs[X], offset), job->plane, true);
    }
    const double kept = job->attrs->momentum, batch_variance = fr_moments_variance(&moments);
    const double batch_mean = moments.count > 0 ? moments.mean : NAN;
    fr_normalizer_set(n, job->outputs[RUNNING_MEAN], feature,
                      *mean * kept + batch_mean * (1 - kept));
    fr_normalizer_set(n, job->outputs[RUNNING_VARIANCE], feature,
                      *variance * kept + batch_variance * (1 - kept));
    fr_normalizer_set(n, job->outputs[SAVED_MEAN], feature, batch_mean);
    fr_normalizer_set(n, job->outputs[SAVED_VARIANCE], feature, batch_variance);
    *mean = batch_mean;
    *variance = batch_variance;
}

static void find_rescalings(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const batch_norm_job *job = context;
    const fr_normalizer *n = &job->normalizer;
    for (size_t feature = begin; feature < end; feature++) {
        double mean = fr_normalizer_get(n, job->inputs[MEAN], feature);
        double variance = fr_normalizer_get(n, job->inputs[VARIANCE], feature);
        if (job->attrs->is_training)
            train(job, feature, &mean, &variance);
        const double factor = fr_normalizer_get(n, job->inputs[SCALE], feature) /
                              sqrt(variance + job->attrs->epsilon);
        const double bias = fr_normalizer_get(n, job->inputs[BIAS], feature);
        job->rescalings[feature] = (fr_rescaling){mean, factor, bias};
        fr_normalizer_set(n, job->factors, feature, factor);
        fr_normalizer_set(n, job->offsets, feature, bias - mean * factor);
    }
}

static void rescale_planes(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const batch_norm_job *job = context;
    const fr_normalizer *n = &job->normalizer;
    for (size_t i = begin; i < end; i++)
        fr_normalizer_rescale(n, fr_normalizer_at(n, job->outputs[Y], i * job->plane),
                              fr_normalizer_at(n, job->inputs[X], i * job->plane), job->plane,
                              &job->rescalings[i % job->features], NULL, NULL);
}

static void rescale_samples(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const batch_norm_job *job = context;
    const fr_normalizer *n = &job->normalizer;
    for (size_t i = begin; i < end; i++)
        fr_normalizer_rescale(n, fr_normalizer_at(n, job->outputs[Y], i * job->features),
                              fr_normalizer_at(n, job->inputs[X], i * job->features), job->features,
                              &(fr_rescaling){.factor = 1}, job->factors, job->offsets);
}

static fr_status batch_norm_run(fr_call *call) {
    const fr_batch_norm_attrs *norm = call->attrs;
    const fr_value *x = call->inputs[X];
    batch_norm_job job = {.normalizer = fr_normalizer_for(call, x->dtype),
                          .attrs = norm,
                          .batch = x->count ? (size_t)x->dims[0] : 0,
                          .features = call->inputs[MEAN]->count,
                          .plane = norm->is_spatial ? fr_value_span(x, 2, x->rank) : 1};
    const fr_normalizer *n = &job.normalizer;
    job.rescalings = FR_SCRATCH(call, fr_rescaling, job.features);
    job.factors = FR_SCRATCH(call, double, job.features);
    job.offsets = FR_SCRATCH(call, double, job.features);
    bool ok = job.rescalings && job.factors && job.offsets;
    for (int i = 0; i < OPERAND_COUNT; i++) {
        job.inputs[i] = fr_normalizer_read(n, call, i, &ok);
        job.outputs[i] = fr_normalizer_write(n, call, i, &ok);
    }
    if (!ok)
        return fr_out_of_memory(call->err);

    const size_t training_cost = norm->is_training ? job.batch * (job.plane / 2 + 40) : 0;
    fr_parallel(call->pool, job.features, 20 + training_cost, find_rescalings, &job);
    if (job.outputs[Y] && job.plane == 1)
        fr_parallel(call->pool, job.batch, job.features / 3 + 20, rescale_samples, &job);
    else if (job.outputs[Y])
        fr_parallel(call->pool, job.batch * job.features, job.plane / 3 + 20, rescale_planes, &job);
    return FR_OK;
}

const fr_op fr_op_batch_norm = {
    .name = "BatchNormalization",
    .since_opset = 1,
    .inputs = {OPERAND_COUNT, OPERAND_COUNT},
    .outputs = {1, OPERAND_COUNT},
    .traits = FR_OP_IN_PLACE,
    .attrs_size = sizeof(fr_batch_norm_attrs),
    .parse = batch_norm_parse,
    .infer = batch_norm_infer,
    .run = batch_norm_run,
};
