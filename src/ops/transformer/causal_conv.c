/* CausalConvWithState: a depthwise convolution over the past state followed by the input. */
#include <string.h>

#include "kernels/attention.h"
#include "ops/registry.h"
#include "ops/transformer/heads.h"

enum { INPUT, WEIGHTS, BIAS, PAST_STATE, INPUT_COUNT };
enum { OUTPUT, PRESENT_STATE, OUTPUT_COUNT };

/* A row that is shorter, as in decoding, is not worth laying out for the vector kernel. */
#define LEAST_VECTOR_LENGTH 4

static fr_status conv_parse(fr_parser *parser, void *attrs) {
    if (fr_attr_choice(parser, "activation", "none|silu|swish", 0))
        *(fr_activation *)attrs = (fr_activation){.kind = FR_ACTIVATION_SWISH, .alpha = 1};
    if (parser->op->domain)
        fr_attr_int_in(parser, "ndim", 1, 1, 1);
    return FR_OK;
}

static fr_status conv_infer(fr_inference *inference) {
    const fr_info *x = inference->inputs[INPUT];
    FR_TRY(fr_expect_dtype(inference, INPUT, FR_FLOATS_IN_FLOAT32));
    for (int input = WEIGHTS; input < INPUT_COUNT; input++)
        FR_TRY(fr_expect_same_dtype(inference, input, INPUT));
    FR_TRY(fr_expect_rank(inference, INPUT, 3, 3));
    FR_TRY(FR_EXPECT_DIMS(inference, WEIGHTS, "weight", x->dims[1], fr_dim_of(1), FR_DIM_UNKNOWN));
    const fr_dim taps = inference->inputs[WEIGHTS]->dims[2];
    if (fr_dim_is(taps, 0))
        return fr_bad_shape(inference, "the kernel is empty");
    const fr_dim kept = fr_dim_sub(inference->symbols, taps, fr_dim_of(1));
    FR_TRY(FR_EXPECT_DIMS(inference, BIAS, "bias", x->dims[1]));
    FR_TRY(FR_EXPECT_DIMS(inference, PAST_STATE, "past_state", x->dims[0], x->dims[1], kept));
    fr_info_set_like(&inference->outputs[OUTPUT], x->dtype, x);
    fr_info_set_like(&inference->outputs[PRESENT_STATE], x->dtype, x);
    inference->outputs[PRESENT_STATE].dims[2] = kept;
    return FR_OK;
}

/* A row is one channel of one sequence. What the node lacks, or is empty, is NULL. */
typedef struct conv_job {
    const fr_kernels *kernels;
    const fr_activation *activation;
    const float *inputs[INPUT_COUNT];
    float *outputs[OUTPUT_COUNT];
    size_t channels, length, kept;
    char *scratch;
    size_t scratch_stride_bytes;
} conv_job;

static void convolve_row(const conv_job *job, float *y, const float *joined, size_t channel) {
    const size_t taps = job->kept + 1;
    const float *weights = job->inputs[WEIGHTS] + channel * taps;
    const float bias = job->inputs[BIAS] ? job->inputs[BIAS][channel] : 0;
    const bool is_short = job->length < LEAST_VECTOR_LENGTH;
    for (size_t i = 0; i < job->length; i++) {
        float sum = bias;
        for (size_t tap = 0; is_short && tap < taps; tap++)
            sum += weights[tap] * joined[i + tap];
        y[i] = sum;
    }
    if (!is_short)
        job->kernels->attention->accumulate(&(fr_thin_product){.rows = 1,
                                                               .columns = job->length,
                                                               .depth = taps,
                                                               .a = weights,
                                                               .b = joined,
                                                               .b_stride = 1,
                                                               .c = y});
}

static void convolve_rows(const void *context, size_t begin, size_t end, size_t thread) {
    const conv_job *job = context;
    const size_t length = job->length, kept = job->kept;
    const float *x = job->inputs[INPUT], *past = job->inputs[PAST_STATE];
    float *y = job->outputs[OUTPUT], *present = job->outputs[PRESENT_STATE];
    float *joined = (float *)(job->scratch + thread * job->scratch_stride_bytes);
    for (size_t row = begin, channel = begin % job->channels; row < end; row++) {
        for (size_t i = 0; i < kept; i++)
            joined[i] = past ? past[row * kept + i] : 0;
        if (x)
            memcpy(joined + kept, x + row * length, length * sizeof *x);
        for (size_t i = 0; present && i < kept; i++)
            present[row * kept + i] = joined[length + i];
        if (y)
            convolve_row(job, y + row * length, joined, channel);
        channel = channel + 1 == job->channels ? 0 : channel + 1;
    }
    if (y && job->activation->kind != FR_ACTIVATION_NONE)
        job->kernels->activation->apply(job->activation, y + begin * length, y + begin * length,
                                        (end - begin) * length);
}

static bool find_operands(fr_call *call, conv_job *job) {
    for (int i = 0; i < INPUT_COUNT; i++) {
        if (!call->inputs[i] || !call->inputs[i]->count)
            continue;
        job->inputs[i] = fr_call_read(call, i, FR_FLOAT32);
        if (!job->inputs[i])
            return false;
    }
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        if (!call->outputs[i] || !call->outputs[i]->count)
            continue;
        job->outputs[i] = fr_call_write(call, i, FR_FLOAT32);
        if (!job->outputs[i])
            return false;
    }
    return true;
}

static fr_status conv_run(fr_call *call) {
    const fr_value *x = call->inputs[INPUT];
    conv_job job = {.kernels = call->kernels,
                    .activation = call->attrs,
                    .channels = (size_t)x->dims[1],
                    .length = (size_t)x->dims[2],
                    .kept = (size_t)call->inputs[WEIGHTS]->dims[2] - 1};
    job.scratch = fr_call_thread_scratch(call, fr_size_mul(job.length + job.kept, sizeof(float)),
                                         &job.scratch_stride_bytes);
    if (!job.scratch || !find_operands(call, &job))
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, fr_value_span(x, 0, 2), fr_size_mul(job.length / 4 + 4, job.kept + 8),
                convolve_rows, &job);
    return FR_OK;
}

#define CAUSAL_CONV_OP(op_domain, opset)                                                           \
    {                                                                                              \
        .name = "CausalConvWithState",                                                             \
        .domain = (op_domain),                                                                     \
        .since_opset = (opset),                                                                    \
        .inputs = {2, INPUT_COUNT},                                                                \
        .outputs = {1, OUTPUT_COUNT},                                                              \
        .attrs_size = sizeof(fr_activation),                                                       \
        .parse = conv_parse,                                                                       \
        .infer = conv_infer,                                                                       \
        .run = conv_run,                                                                           \
    }

const fr_op fr_op_causal_conv_with_state = CAUSAL_CONV_OP(NULL, 27);
const fr_op fr_op_ms_causal_conv_with_state = CAUSAL_CONV_OP(FR_DOMAIN_MICROSOFT, 1);
