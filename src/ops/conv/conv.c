#include "ops/conv/conv.h"

#include "ops/conv/winograd.h"
#include "ops/registry.h"

fr_status fr_conv_parse(fr_parser *parser, void *attrs) {
    fr_conv_attrs *conv = attrs;
    conv->groups = fr_attr_int_in(parser, "group", 1, 1, INT32_MAX);
    conv->window.is_transposed = parser->op == &fr_op_conv_transpose;
    return fr_window_parse(parser, &conv->window);
}

fr_status fr_conv_infer_shape(fr_inference *inference, const fr_conv_attrs *conv, const fr_info *x,
                              const fr_info *w, fr_dtype dtype, fr_info *y) {
    if (x->rank != w->rank || w->rank < 3)
        return fr_bad_shape(inference,
                            "the input %s and the weights %s must have one rank, of at least 3",
                            fr_info_shape_text(x).text, fr_info_shape_text(w).text);
    /* Weights are [outputs, inputs / groups, ...], and the other way round when transposed. */
    const fr_dim whole = w->dims[0];
    const fr_dim grouped = fr_dim_mul(inference->symbols, w->dims[1], fr_dim_of(conv->groups));
    const bool is_transposed = conv->window.is_transposed;
    const fr_dim channels = x->dims[fr_channel_axis(x->rank, conv->reads_channels_last)];
    if (fr_dim_differ(channels, is_transposed ? whole : grouped) ||
        fr_dim_or(whole, 0) % conv->groups != 0)
        return fr_bad_shape(
            inference, "weights %s in %" PRId64 " groups do not fit %" PRId64 " input channels",
            fr_info_shape_text(w).text, conv->groups, fr_dim_or(channels, -1));
    fr_info_set_tensor(y, dtype, x->rank);
    y->dims[0] = x->dims[0];
    y->dims[fr_channel_axis(y->rank, conv->writes_channels_last)] = is_transposed ? grouped : whole;
    return fr_window_infer(inference, &conv->window, x->rank - 2,
                           &x->dims[fr_first_spatial_axis(conv->reads_channels_last)], &w->dims[2],
                           &y->dims[fr_first_spatial_axis(conv->writes_channels_last)]);
}

static fr_status conv_infer(fr_inference *inference) {
    const fr_conv_attrs *conv = inference->attrs;
    const fr_info *x = inference->inputs[0], *w = inference->inputs[1],
                  *bias = inference->inputs[2];
    FR_TRY(fr_expect_dtype(inference, 1, FR_FLOATS));
    /* The CPU provider's own may have narrow weights. */
    const fr_dtype dtype = inference->op == &fr_op_fused_conv ? FR_FLOAT32 : w->dtype;
    for (int input = 0; input <= 2; input += 2)
        FR_TRY(dtype == w->dtype ? fr_expect_same_dtype(inference, input, 1)
                                 : fr_expect_dtype(inference, input, FR_ONLY(dtype)));
    FR_TRY(fr_expect_rank(inference, 2, 1, 1));
    if (w->rank == FR_UNKNOWN_RANK)
        return FR_OK;
    fr_info ranked, *y = &inference->outputs[0];
    fr_info_set_tensor(&ranked, dtype, w->rank);
    FR_TRY(fr_conv_infer_shape(inference, conv, x->rank == FR_UNKNOWN_RANK ? &ranked : x, w, dtype,
                               y));
    const fr_dim channels = y->dims[fr_channel_axis(y->rank, conv->writes_channels_last)];
    if (bias && bias->rank == 1 && fr_dim_differ(bias->dims[0], channels))
        return fr_bad_shape(inference, "the bias %s does not fit %" PRId64 " output channels",
                            fr_info_shape_text(bias).text, channels.bits);
    const fr_info *residual =
        inference->input_count > FR_CONV_RESIDUAL ? inference->inputs[FR_CONV_RESIDUAL] : NULL;
    if (residual && !inference->symbols && !fr_info_same_shape(residual, y))
        return fr_bad_shape(inference, "the residual %s does not fit the output %s",
                            fr_info_shape_text(residual).text, fr_info_shape_text(y).text);
    return FR_OK;
}

bool fr_conv_is_depthwise(const fr_conv_attrs *conv, const fr_value *w) {
    return !conv->window.is_transposed && conv->groups > 1 && w->dims[1] == 1 && w->rank <= 4;
}

static fr_weights describe_weights(const fr_conv_attrs *conv, const fr_value *w) {
    const size_t taps = fr_value_span(w, 2, w->rank), groups = (size_t)conv->groups;
    const size_t outer = (size_t)w->dims[0] / groups, inner = (size_t)w->dims[1];
    if (fr_conv_is_depthwise(conv, w))
        return (fr_weights){
            .depth = taps, .columns = (size_t)w->dims[0], .depth_stride = 1, .column_stride = taps};
    const bool is_transposed = conv->window.is_transposed;
    return (fr_weights){.depth = is_transposed ? outer : inner,
                        .columns = is_transposed ? inner : outer,
                        .depth_stride = is_transposed ? inner * taps : taps,
                        .column_stride = is_transposed ? taps : inner * taps,
                        .taps = taps,
                        .tap_stride = 1,
                        .groups = groups,
                        .group_stride = outer * inner * taps,
                        .may_pair = !fr_coarse_may_pay(&conv->coarse, inner, outer)};
}

fr_status fr_conv_prepare(fr_preparer *preparer, int input, fr_conv_attrs *conv) {
    const fr_value *w = fr_prepare_constant(preparer, input);
    if (!w || w->rank < 3 || w->dims[0] % conv->groups != 0)
        return FR_OK;
    if (fr_conv_can_merge_phases(conv, w))
        return fr_conv_pack_merged(preparer, input, &conv->packed);
    const fr_weights weights = describe_weights(conv, w);
    if (w->dtype != FR_FLOAT32 && !conv->window.is_transposed && weights.may_pair)
        return fr_pack_constant_narrowly(preparer, input, weights, &conv->packed);
    FR_TRY(fr_pack_constant(preparer, input, weights, &conv->packed));
    if (conv->window.is_transposed || conv->groups > 1)
        return FR_OK;
    return fr_coarse_prepare(preparer, input, conv->packed, (size_t)w->dims[1], &conv->coarse);
}

static fr_status conv_prepare(fr_preparer *preparer, void *attrs) {
    return fr_conv_prepare(preparer, 1, attrs);
}

static void describe_geometry(const fr_call *call, fr_convolution *conv) {
    const fr_conv_attrs *attrs = call->attrs;
    const fr_value *x = call->inputs[0], *w = call->inputs[1], *y = call->outputs[0];
    conv->attrs = attrs;
    conv->batch = (size_t)x->dims[0];
    conv->groups = (size_t)attrs->groups;
    conv->group_inputs =
        (size_t)x->dims[fr_channel_axis(x->rank, attrs->reads_channels_last)] / conv->groups;
    conv->group_outputs =
        (size_t)y->dims[fr_channel_axis(y->rank, attrs->writes_channels_last)] / conv->groups;
    fr_window_resolve(&conv->window, &attrs->window, x->rank - 2,
                      &x->dims[fr_first_spatial_axis(attrs->reads_channels_last)], &w->dims[2],
                      &y->dims[fr_first_spatial_axis(attrs->writes_channels_last)]);
}

fr_status fr_conv_describe(fr_call *call, fr_convolution *conv) {
    describe_geometry(call, conv);
    conv->weights = conv->attrs->packed;
    if (!conv->weights.panels) {
        fr_weights weights = describe_weights(conv->attrs, call->inputs[1]);
        weights.data = fr_call_read(call, 1, FR_FLOAT32);
        if (!weights.data)
            return fr_out_of_memory(call->err);
        FR_TRY(fr_pack_for_call(call, &weights, &conv->weights));
    }
    const bool has_residual =
        call->input_count > FR_CONV_RESIDUAL && call->inputs[FR_CONV_RESIDUAL];
    conv->residual = has_residual ? call->inputs[FR_CONV_RESIDUAL]->data : NULL;
    conv->bias = call->inputs[2] ? fr_call_read(call, 2, FR_FLOAT32) : NULL;
    return conv->bias || !call->inputs[2] ? FR_OK : fr_out_of_memory(call->err);
}

typedef struct activation_job {
    const fr_activation_kernels *kernels;
    const fr_convolution *conv;
} activation_job;

static void activate_range(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const activation_job *job = context;
    float *y = job->conv->y + begin;
    job->kernels->apply(&job->conv->attrs->activation, y, y, end - begin);
}

void fr_conv_activate_output(fr_call *call, const fr_convolution *conv) {
    if (fr_activation_needs_pass(&conv->attrs->activation))
        fr_parallel(call->pool, call->outputs[0]->count, 1, activate_range,
                    &(activation_job){call->kernels->activation, conv});
}

static fr_status convolve_f32(fr_call *call, fr_convolution *conv) {
    if (conv->attrs->window.is_transposed)
        return fr_conv_transposed(call, conv);
    if (fr_conv_is_depthwise(conv->attrs, call->inputs[1]))
        return fr_conv_depthwise(call, conv);
    fr_tiling tiling;
    if (!conv->attrs->allows_winograd || !fr_winograd_plan(call->kernels, conv, &tiling))
        return fr_conv_dense(call, conv);
    FR_TRY(fr_widen_for_call(call, &conv->weights));
    return fr_conv_winograd(call, &tiling);
}

static fr_status conv_run(fr_call *call) {
    const fr_conv_attrs *attrs = call->attrs;
    fr_convolution conv;
    if (call->outputs[0]->dtype == FR_FLOAT64) {
        describe_geometry(call, &conv);
        fr_conv_f64(call, &conv);
        return FR_OK;
    }
    FR_TRY(fr_conv_describe(call, &conv));
    conv.y = fr_image_begin_output(call, attrs->writes_channels_last);
    if (!conv.y)
        return fr_out_of_memory(call->err);
    FR_TRY(convolve_f32(call, &conv));
    return fr_image_end_output(call, attrs->writes_channels_last, conv.y);
}

/* Each element on the side that the weights' first axis counts meets one slice of them. */
static double conv_count_operations(const fr_call *call) {
    const fr_conv_attrs *attrs = call->attrs;
    const fr_value *side = attrs->window.is_transposed ? call->inputs[0] : call->outputs[0];
    return 2 * (double)side->count *
           (double)fr_value_span(call->inputs[1], 1, call->inputs[1]->rank);
}

#define CONV_OP(...)                                                                               \
    {.since_opset = 1,                                                                             \
     .outputs = {1, 1},                                                                            \
     .traits = FR_OP_PARTIAL_INPUTS,                                                               \
     .attrs_size = sizeof(fr_conv_attrs),                                                          \
     .infer = conv_infer,                                                                          \
     .prepare = conv_prepare,                                                                      \
     .run = conv_run,                                                                              \
     .count_operations = conv_count_operations,                                                    \
     __VA_ARGS__}

const fr_op fr_op_conv = CONV_OP(.name = "Conv", .inputs = {2, 3}, .parse = fr_conv_parse);
const fr_op fr_op_conv_transpose =
    CONV_OP(.name = "ConvTranspose", .inputs = {2, 3}, .parse = fr_conv_parse);
const fr_op fr_op_fused_conv =
    CONV_OP(.name = "Conv", .domain = FR_DOMAIN_PRIVATE, .inputs = {2, 4});
