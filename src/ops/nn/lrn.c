/* LRN: each element is damped by the squares at its place in the neighbouring channels. */
#include "kernels/reduce.h"
#include "ops/nn/normalizer.h"
#include "ops/registry.h"

typedef struct lrn_attrs {
    int64_t size;
    float alpha, beta, bias;
} lrn_attrs;

/* The tensor seen as [batch, channels, plane]. */
typedef struct lrn_job {
    const fr_kernels *kernels;
    const lrn_attrs *attrs;
    fr_dtype dtype;
    const void *x;
    void *y;
    size_t channels, plane;
} lrn_job;

static fr_status lrn_parse(fr_parser *parser, void *attrs) {
    lrn_attrs *lrn = attrs;
    fr_attr_require(parser, "size");
    lrn->size = fr_attr_int_in(parser, "size", 1, 1, INT32_MAX);
    lrn->alpha = fr_attr_float(parser, "alpha", 1e-4F);
    lrn->beta = fr_attr_float(parser, "beta", 0.75F);
    lrn->bias = fr_attr_float(parser, "bias", 1.0F);
    return FR_OK;
}

static fr_status lrn_infer(fr_inference *inference) {
    FR_TRY(fr_expect_rank(inference, 0, 2, FR_MAX_RANK));
    return fr_infer_like_float_input(inference);
}

/* `window` is the first of `count` planes. */
static void damp_f64(const lrn_job *job, double *y, const double *x, const double *window,
                     size_t count) {
    const lrn_attrs *lrn = job->attrs;
    for (size_t i = 0; i < job->plane; i++) {
        double sum = 0;
        for (size_t j = 0; j < count; j++)
            sum += window[j * job->plane + i] * window[j * job->plane + i];
        y[i] = x[i] / pow(lrn->bias + lrn->alpha / (double)lrn->size * sum, lrn->beta);
    }
}

static void damp_planes(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const lrn_job *job = context;
    const lrn_attrs *lrn = job->attrs;
    for (size_t item = begin; item < end; item++) {
        const size_t channel = item % job->channels;
        const size_t before = FR_MIN((size_t)(lrn->size - 1) / 2, channel);
        const size_t count = before + FR_MIN((size_t)lrn->size / 2 + 1, job->channels - channel);
        const size_t at = item * job->plane, window = at - before * job->plane;
        if (job->dtype == FR_FLOAT64) {
            const double *x = job->x;
            damp_f64(job, (double *)job->y + at, x + at, x + window, count);
            continue;
        }
        const float *x = job->x;
        float *y = (float *)job->y + at;
        job->kernels->reduce->columns(FR_FOLD_SUM_SQUARE, y, x + window, count, job->plane,
                                      job->plane);
        job->kernels->normalize->damp(y, x + at, job->plane, lrn->bias,
                                      lrn->alpha / (float)lrn->size, lrn->beta);
    }
}

static fr_status lrn_run(fr_call *call) {
    const fr_value *x = call->inputs[0];
    const fr_dtype wide = fr_dtype_widened(x->dtype);
    const lrn_job job = {.kernels = call->kernels,
                         .attrs = call->attrs,
                         .dtype = wide,
                         .x = fr_call_read(call, 0, wide),
                         .y = fr_call_write(call, 0, wide),
                         .channels = (size_t)x->dims[1],
                         .plane = fr_value_span(x, 2, x->rank)};
    if (!job.x || !job.y)
        return fr_out_of_memory(call->err);
    const size_t window = FR_MIN((size_t)job.attrs->size, job.channels);
    fr_parallel(call->pool, x->count / job.plane, 4 * job.plane + window * (job.plane / 8 + 1) + 40,
                damp_planes, &job);
    return FR_OK;
}

const fr_op fr_op_lrn = {
    .name = "LRN",
    .since_opset = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .attrs_size = sizeof(lrn_attrs),
    .parse = lrn_parse,
    .infer = lrn_infer,
    .run = lrn_run,
};
