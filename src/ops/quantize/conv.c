/* ConvInteger and QLinearConv. Both compute with the channels last, on a copy of the input that is
 * padded with its zero point. */
#include <string.h>

#include "ops/copy.h"
#include "ops/quantize/fused.h"
#include "ops/registry.h"

/* Where an operator has its inputs. */
typedef struct conv_signature {
    fr_quantized x, w, y;
    int bias;
} conv_signature;

#define NONE FR_NO_INPUT
static const conv_signature integer_inputs = {{0, NONE, 2}, {1, NONE, 3}, {NONE, NONE, NONE}, NONE};
static const conv_signature qlinear_inputs = {{0, 1, 2}, {3, 4, 5}, {NONE, 6, 7}, 8};
static const conv_signature fused_inputs = {{0, 1, 2}, {3, 4, 5}, {NONE, NONE, NONE}, NONE};

/* The sums that the depthwise path keeps at a time: a quarter of a 32 KB cache. */
#define DEPTHWISE_SUMS ((size_t)2048)

static fr_status conv_parse(fr_parser *parser, void *attrs) {
    fr_conv_attrs *conv = &((fr_integer_conv_attrs *)attrs)->conv;
    conv->reads_channels_last = parser->op->domain && fr_attr_bool(parser, "channels_last", false);
    conv->writes_channels_last = conv->reads_channels_last;
    return fr_conv_parse(parser, conv);
}

static fr_status conv_infer(fr_inference *inference) {
    const conv_signature *s = inference->op->variant;
    const fr_info *w = inference->inputs[s->w.data];
    const fr_info *zero_point = fr_optional_info(inference, s->y.zero_point);
    FR_TRY(fr_expect_quantized_bytes(inference, s->x));
    FR_TRY(fr_expect_quantized_bytes(inference, s->w));
    FR_TRY(fr_expect_quantized_bytes(inference, s->y));
    FR_TRY(fr_conv_infer_shape(inference, &((const fr_integer_conv_attrs *)inference->attrs)->conv,
                               inference->inputs[s->x.data], w,
                               zero_point ? zero_point->dtype : FR_INT32, &inference->outputs[0]));
    FR_TRY(fr_expect_parameters(inference, s->x, fr_dim_of(1)));
    FR_TRY(fr_expect_parameters(inference, s->w, w->dims[0]));
    FR_TRY(fr_expect_parameters(inference, s->y, fr_dim_of(1)));
    if (s->bias != NONE)
        FR_TRY(fr_expect_dtype(inference, s->bias, FR_ONLY(FR_INT32)));
    return fr_expect_one_or(inference, s->bias, w->dims[0]);
}

static fr_status fused_infer(fr_inference *inference) {
    FR_TRY(conv_infer(inference));
    return fr_integer_epilogue_infer(inference, inference->inputs[FR_INTEGER_W]->dims[0],
                                     &((const fr_integer_conv_attrs *)inference->attrs)->epilogue);
}

/* ---- Weights ---- */

static bool is_depthwise(const fr_conv_attrs *conv, const fr_value *w) {
    return conv->groups > 1 && w->dims[1] == 1;
}

static fr_weights describe_weights(const fr_conv_attrs *conv, const fr_value *w) {
    const size_t taps = fr_value_span(w, 2, w->rank), depth = (size_t)w->dims[1];
    const size_t columns = (size_t)(w->dims[0] / conv->groups);
    return (fr_weights){.depth = depth,
                        .columns = columns,
                        .depth_stride = taps,
                        .column_stride = depth * taps,
                        .taps = taps,
                        .tap_stride = 1,
                        .groups = (size_t)conv->groups,
                        .group_stride = columns * depth * taps};
}

static bool arrange_depthwise(const fr_kernels *kernels, fr_arena *arena, const fr_value *w,
                              const fr_value *zero_point, fr_byte_depthwise *arranged) {
    const size_t channels = (size_t)w->dims[0], taps = fr_value_span(w, 2, w->rank);
    const size_t stride = fr_round_up(channels, kernels->integer_gemm->tile_columns);
    *arranged = (fr_byte_depthwise){FR_NEW(arena, uint16_t, fr_size_mul(2 * stride, taps)),
                                    FR_NEW(arena, uint32_t, channels), stride};
    if (!arranged->taps || !arranged->totals)
        return false;
    for (size_t channel = 0; channel < channels; channel++) {
        const int64_t centre =
            zero_point ? fr_value_int(zero_point, channel % zero_point->count) : 0;
        for (size_t tap = 0; tap < taps; tap++) {
            const int64_t weight = fr_value_int(w, channel * taps + tap) - centre;
            arranged->taps[2 * (tap * stride + channel)] = (uint16_t)weight;
            arranged->totals[channel] += (uint32_t)weight;
        }
    }
    return true;
}

static fr_status conv_prepare(fr_preparer *preparer, void *attrs) {
    fr_integer_conv_attrs *own = attrs;
    const fr_quantized at = ((const conv_signature *)preparer->node->op->variant)->w;
    const fr_value *w = fr_prepare_constant(preparer, at.data);
    if (!w || w->rank < 3 || w->dims[0] % own->conv.groups || !fr_dtype_in(w->dtype, FR_BYTES))
        return FR_OK;
    if (!is_depthwise(&own->conv, w))
        return fr_pack_constant_integers(preparer, at.data, describe_weights(&own->conv, w),
                                         &own->packed);
    const fr_value *zero_point = fr_prepare_constant(preparer, at.zero_point);
    const bool is_usable = zero_point && zero_point->dtype == w->dtype && zero_point->count;
    if ((!is_usable && fr_node_input(preparer->node, at.zero_point)) ||
        arrange_depthwise(preparer->kernels, preparer->arena, w, zero_point, &own->depthwise))
        return FR_OK;
    return fr_out_of_memory(preparer->err);
}

/* ---- The input ---- */

/* Channels-last bytes with margins, and where each output pixel and each tap falls in them. */
typedef struct byte_image {
    const uint8_t *data;
    size_t channels;
    size_t strides[FR_MAX_SPATIAL + 1]; /* of the batch, then of the spatial axes */
    fr_row_grid pixels;
} byte_image;

/* Sets the strides, and returns the bytes that the padded batch takes, or SIZE_MAX. */
static size_t lay_out(const fr_window *window, size_t batch, byte_image *image) {
    size_t stride = image->channels;
    for (int i = window->rank; i > 0; i--) {
        const fr_window_axis *axis = &window->axes[i - 1];
        const int64_t reach =
            (axis->output - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
        image->strides[i] = stride;
        image->pixels.dims[i] = (size_t)axis->output;
        image->pixels.a_strides[i] = stride * (size_t)axis->stride;
        stride = fr_size_mul(stride, (size_t)FR_MAX(reach, axis->pad_begin + axis->input));
    }
    image->pixels.rank = window->rank + 1;
    image->pixels.dims[0] = batch;
    image->strides[0] = image->pixels.a_strides[0] = stride;
    return fr_size_mul(stride, batch);
}

/* Each channel appears `repeats` times. */
static fr_status stage_input(fr_call *call, const fr_window *window, size_t repeats,
                             int32_t zero_point, byte_image *image) {
    const bool is_channels_last =
        ((const fr_integer_conv_attrs *)call->attrs)->conv.reads_channels_last;
    const fr_value *x = call->inputs[0];
    const int channel_axis = fr_channel_axis(x->rank, is_channels_last);
    image->channels = (size_t)x->dims[channel_axis] * repeats;
    const size_t count = lay_out(window, (size_t)x->dims[0], image);
    image->data = x->data;
    if (count && count == x->count && (is_channels_last || window->input_count == 1))
        return FR_OK;
    uint8_t *copy = FR_SCRATCH(call, uint8_t, count);
    if (!copy)
        return fr_out_of_memory(call->err);
    image->data = copy;
    if (count != x->count * repeats)
        memset(copy, zero_point, count);
    if (!x->count)
        return FR_OK;

    fr_extent source;
    fr_extent_init(&source, x);
    size_t dims[FR_MAX_RANK + 1];
    ptrdiff_t from[FR_MAX_RANK + 1] = {0}, to[FR_MAX_RANK + 1];
    for (int place = 0; place < x->rank; place++) {
        const bool is_channel = place == x->rank - 1;
        const int axis = is_channel ? channel_axis : place + (place > 0 && !is_channels_last);
        dims[place] = source.dims[axis];
        from[place] = source.strides[axis];
        to[place] = (ptrdiff_t)(is_channel ? repeats : image->strides[place]);
        if (place > 0 && !is_channel)
            copy += window->axes[place - 1].pad_begin * to[place];
    }
    dims[x->rank] = repeats;
    to[x->rank] = 1;
    fr_copy_strided(call->kernels, call->pool, copy, to, x->data, from, dims, x->rank + 1, 1);
    return FR_OK;
}

/* One span of `length` for each tap; or, if `joins`, for each row of adjacent taps. */
static fr_status find_spans(fr_call *call, const fr_window *window, const byte_image *image,
                            size_t length, bool joins, fr_byte_spans *spans) {
    const int last = FR_MAX(window->rank, 1) - 1;
    int64_t kernel[FR_MAX_SPATIAL] = {0}, tap[FR_MAX_SPATIAL] = {0};
    for (int i = 0; i <= last; i++)
        kernel[i] = window->axes[i].kernel;
    if (joins && length == image->channels && window->axes[last].dilation == 1) {
        length *= (size_t)kernel[last];
        kernel[last] = 1;
    }
    size_t *offsets = FR_SCRATCH(call, size_t, window->tap_count), count = 0;
    if (!offsets)
        return fr_out_of_memory(call->err);
    do {
        offsets[count] = 0;
        for (int i = 0; i <= last; i++)
            offsets[count] += (size_t)(tap[i] * window->axes[i].dilation) * image->strides[i + 1];
        count++;
    } while (fr_next_position(tap, kernel, window->rank));
    *spans = (fr_byte_spans){offsets, count, length, fr_flip_to_unsigned(call->inputs[0]->dtype)};
    return FR_OK;
}

/* ---- The two paths. `product` comes with the rows, the zero point of A and the finish ---- */

static fr_status convolve_dense(fr_call *call, const fr_window *window,
                                fr_integer_product product) {
    const fr_integer_conv_attrs *own = call->attrs;
    const int input = ((const conv_signature *)call->op->variant)->w.data;
    const fr_value *w = call->inputs[input];
    byte_image image = {0};
    fr_byte_spans spans;
    product.b = own->packed;
    product.a_group_stride = (size_t)w->dims[1];
    FR_TRY(fr_pack_integers_for_call(call, input, describe_weights(&own->conv, w), &product.b));
    FR_TRY(stage_input(call, window, 1, product.a_zero_point, &image));
    FR_TRY(find_spans(call, window, &image, product.a_group_stride, true, &spans));
    FR_TRY(fr_integer_scratch(call, product.b.depth, &product));
    product.a = image.data;
    bool is_pointwise = window->tap_count == 1 && product.b.groups == 1;
    for (int i = 0; i < window->rank; i++)
        is_pointwise &= window->axes[i].stride == 1;
    product.grid = is_pointwise ? NULL : &image.pixels;
    product.spans = is_pointwise ? NULL : &spans;
    fr_multiply_integers(call->kernels, call->pool, &product);
    return FR_OK;
}

typedef struct depthwise_job {
    const fr_kernels *kernels;
    fr_integer_product product;
    byte_image image;
    fr_byte_taps taps;
    size_t block_pixels;
} depthwise_job;

static void depthwise_pixels(const void *context, size_t begin, size_t end, size_t thread) {
    const depthwise_job *job = context;
    const fr_integer_product *p = &job->product;
    int32_t *sums = (void *)(p->scratch + thread * p->scratch_stride);
    fr_sum_block block = {.sums = sums, .stride = job->taps.stride, .columns = p->c_stride};
    fr_row_cursor cursor;
    fr_row_cursor_init(&cursor, &job->image.pixels, begin);
    for (block.row = begin; block.row < end; block.row += block.rows) {
        block.rows = FR_MIN(job->block_pixels, end - block.row);
        for (size_t i = 0; i < block.rows; i++)
            job->kernels->integer_gemm->depthwise(
                sums + i * block.stride, job->image.data + fr_row_cursor_next(&cursor), &job->taps);
        fr_finish_sums(job->kernels, p, &block);
    }
}

static fr_status convolve_depthwise(fr_call *call, const fr_window *window,
                                    fr_integer_product product) {
    const fr_integer_conv_attrs *own = call->attrs;
    const conv_signature *s = call->op->variant;
    const size_t channels = product.c_stride;
    fr_byte_depthwise weights = own->depthwise;
    if (!weights.taps && !arrange_depthwise(call->kernels, call->scratch, call->inputs[s->w.data],
                                            call->inputs[s->w.zero_point], &weights))
        return fr_out_of_memory(call->err);
    depthwise_job job = {.kernels = call->kernels,
                         .product = product,
                         .taps = {.weights = weights.taps, .stride = weights.stride},
                         .block_pixels = DEPTHWISE_SUMS / FR_MAX(weights.stride, 1) + 1};
    FR_TRY(stage_input(call, window, channels / (size_t)own->conv.groups, product.a_zero_point,
                       &job.image));
    FR_TRY(find_spans(call, window, &job.image, channels, false, &job.taps.spans));

    /* The weights have lost their zero points already, and the input's goes into the bias. */
    int32_t *bias = FR_SCRATCH(call, int32_t, channels);
    const int32_t *given = product.finish.bias;
    job.product.scratch = fr_call_thread_scratch(
        call, job.block_pixels * weights.stride * sizeof(int32_t), &job.product.scratch_stride);
    if (!bias || !job.product.scratch)
        return fr_out_of_memory(call->err);
    const uint32_t centre = (uint32_t)(product.a_zero_point + job.taps.spans.flip);
    for (size_t i = 0; i < channels; i++)
        bias[i] = (int32_t)((uint32_t)(given ? given[i] : 0) - centre * weights.totals[i]);
    job.product.finish.bias = bias;
    job.product.finish.b_zero_points = NULL;
    fr_parallel(call->pool, product.rows, channels * (window->tap_count + 4) / 8, depthwise_pixels,
                &job);
    return FR_OK;
}

static fr_status read_parameters(fr_call *call, size_t channels, fr_integer_product *product) {
    const conv_signature *s = call->op->variant;
    product->a_zero_point = (int32_t)fr_scalar_or(call, s->x.zero_point, 0);
    product->finish =
        fr_finish_for(call->outputs[0]->dtype, fr_scalar_or(call, s->y.zero_point, 0));
    FR_TRY(fr_read_column_parameters(call, s->w, channels, fr_scalar_or(call, s->x.scale, 1),
                                     fr_scalar_or(call, s->y.scale, 1), &product->finish));
    if (s == &fused_inputs)
        return fr_integer_epilogue_apply(
            call, &((const fr_integer_conv_attrs *)call->attrs)->epilogue, channels, product);
    product->finish.bias = fr_read_repeated(call, s->bias, FR_INT32, channels);
    return product->finish.bias ? FR_OK : fr_out_of_memory(call->err);
}

static fr_status conv_run(fr_call *call) {
    const fr_conv_attrs *conv = &((const fr_integer_conv_attrs *)call->attrs)->conv;
    const fr_value *x = call->inputs[0], *y = call->outputs[0];
    const fr_value *w = call->inputs[((const conv_signature *)call->op->variant)->w.data];
    fr_window window;
    fr_window_resolve(&window, &conv->window, x->rank - 2,
                      &x->dims[fr_first_spatial_axis(conv->reads_channels_last)], &w->dims[2],
                      &y->dims[fr_first_spatial_axis(conv->writes_channels_last)]);
    const size_t channels = (size_t)w->dims[0], pixels = window.output_count;
    const bool transposes = !conv->writes_channels_last && channels > 1 && pixels > 1;
    fr_integer_product product = {.rows = y->count / channels,
                                  .a_dtype = x->dtype,
                                  .c = transposes ? fr_arena_bytes(call->scratch, fr_value_bytes(y))
                                                  : y->data,
                                  .c_stride = channels};
    if (!product.c)
        return fr_out_of_memory(call->err);
    FR_TRY(read_parameters(call, channels, &product));
    FR_TRY(is_depthwise(conv, w) ? convolve_depthwise(call, &window, product)
                                 : convolve_dense(call, &window, product));
    const ptrdiff_t image = (ptrdiff_t)(channels * pixels);
    if (transposes)
        fr_copy_strided(
            call->kernels, call->pool, y->data, (ptrdiff_t[]){image, (ptrdiff_t)pixels, 1},
            product.c, (ptrdiff_t[]){image, 1, (ptrdiff_t)channels},
            (size_t[]){(size_t)y->dims[0], channels, pixels}, 3, fr_dtype_size(y->dtype));
    return FR_OK;
}

static double conv_count_operations(const fr_call *call) {
    const fr_value *w = call->inputs[((const conv_signature *)call->op->variant)->w.data];
    return 2 * (double)call->outputs[0]->count * (double)fr_value_span(w, 1, w->rank);
}

#define INTEGER_CONV_OP(op_name, inputs_at, ...)                                                   \
    {.name = (op_name),                                                                            \
     .outputs = {1, 1},                                                                            \
     .attrs_size = sizeof(fr_integer_conv_attrs),                                                  \
     .variant = &(inputs_at),                                                                      \
     .prepare = conv_prepare,                                                                      \
     .run = conv_run,                                                                              \
     .count_operations = conv_count_operations,                                                    \
     __VA_ARGS__}

const fr_op fr_op_conv_integer =
    INTEGER_CONV_OP("ConvInteger", integer_inputs, .since_opset = 10, .inputs = {2, 4},
                    .parse = conv_parse, .infer = conv_infer);
const fr_op fr_op_qlinear_conv =
    INTEGER_CONV_OP("QLinearConv", qlinear_inputs, .since_opset = 10, .inputs = {8, 9},
                    .parse = conv_parse, .infer = conv_infer);
const fr_op fr_op_ms_qlinear_conv =
    INTEGER_CONV_OP("QLinearConv", qlinear_inputs, .domain = FR_DOMAIN_MICROSOFT, .since_opset = 1,
                    .inputs = {8, 9}, .parse = conv_parse, .infer = conv_infer);
const fr_op fr_op_integer_conv =
    INTEGER_CONV_OP("IntegerConv", fused_inputs, .domain = FR_DOMAIN_PRIVATE,
                    .inputs = {1, FR_INTEGER_INPUT_COUNT}, .infer = fused_infer);
