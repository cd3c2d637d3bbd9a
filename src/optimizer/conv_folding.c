/* Folding per-channel arithmetic, and padding, into float32 convolutions. */
#include <math.h>

#include "ops/conv/conv.h"
#include "ops/nn/batch_norm.h"
#include "optimizer/allowance.h"
#include "optimizer/passes.h"

static fr_status load_floats(const fr_node *node, fr_edge *edge, const float **floats,
                             fr_error *err) {
    FR_TRY(fr_edge_load(node->graph->model, edge, err));
    *floats = edge->constant->data;
    return FR_OK;
}

static bool is_float_vector(const fr_edge *edge, int64_t size) {
    const fr_value *constant = edge->constant;
    return constant && constant->dtype == FR_FLOAT32 && constant->rank == 1 &&
           constant->dims[0] == size;
}

fr_status fr_split_batch_norm(fr_node *node, fr_edge **sum, fr_error *err) {
    *sum = NULL;
    enum { SCALE, BIAS, MEAN, VARIANCE, PARAMETER_COUNT };
    float epsilon;
    if (!fr_batch_norm_is_plain(node, &epsilon))
        return FR_OK;
    fr_edge *x = fr_node_input(node, 0);
    if (x->info.dtype != FR_FLOAT32 || x->info.rank < 2)
        return FR_OK;
    const int64_t channels = fr_dim_or(x->info.dims[1], -1);
    const float *parameters[PARAMETER_COUNT];
    for (int i = 0; i < PARAMETER_COUNT; i++) {
        if (!is_float_vector(fr_node_input(node, 1 + i), channels))
            return FR_OK;
        FR_TRY(load_floats(node, fr_node_input(node, 1 + i), &parameters[i], err));
    }

    int64_t dims[FR_MAX_RANK] = {channels};
    for (int axis = 1; axis < x->info.rank - 1; axis++)
        dims[axis] = 1;
    fr_builder b = fr_builder_at(node, err);
    fr_edge *factors = fr_build_constant(&b, FR_FLOAT32, dims, x->info.rank - 1, NULL);
    fr_edge *offsets = fr_build_constant(&b, FR_FLOAT32, dims, x->info.rank - 1, NULL);
    FR_TRY(b.status);
    for (int64_t c = 0; c < channels; c++) {
        const double factor =
            parameters[SCALE][c] / sqrt((double)parameters[VARIANCE][c] + epsilon);
        if (!isfinite((float)factor))
            return FR_OK;
        ((float *)factors->constant->data)[c] = (float)factor;
        ((float *)offsets->constant->data)[c] =
            (float)(parameters[BIAS][c] - parameters[MEAN][c] * factor);
    }
    fr_edge *built = FR_BUILD(&b, "Add", {FR_BUILD(&b, "Mul", {x, factors}), offsets});
    *sum = b.is_dry ? NULL : built;
    return fr_build_output(&b, 0, built);
}

/* The output channels of a convolution whose weights and bias can be edited, or else -1. */
static int64_t editable_channels(const fr_node *conv) {
    if (!fr_node_is(conv, "Conv") && !fr_node_is(conv, "ConvTranspose"))
        return -1;
    const fr_info *y = &conv->outputs[0]->info;
    const fr_edge *bias = fr_node_input(conv, 2);
    if (!fr_node_input(conv, 1)->constant || y->dtype != FR_FLOAT32 || y->rank < 3)
        return -1;
    const int64_t channels = fr_dim_or(y->dims[1], -1);
    return !bias || is_float_vector(bias, channels) ? channels : -1;
}

static void replace_constant(fr_node *node, int input, fr_edge *replacement) {
    fr_edge *old = fr_node_input(node, input);
    fr_node_set_input(node, input, replacement);
    fr_edge_discard_if_unused(node->graph->model, old);
}

/* One number for each channel, or one for all. */
typedef struct per_channel {
    const float *numbers;
    size_t step, channels;
} per_channel;

static fr_status scale_weights(fr_node *conv, per_channel factors, fr_error *err) {
    const fr_conv_attrs *attrs = conv->attrs;
    const float *weights;
    FR_TRY(load_floats(conv, fr_node_input(conv, 1), &weights, err));
    const fr_value *w = fr_node_input(conv, 1)->constant;
    fr_builder b = fr_builder_at(conv, err);
    fr_edge *scaled = fr_build_constant(&b, FR_FLOAT32, w->dims, w->rank, NULL);
    FR_TRY(b.status);
    float *target = scaled->constant->data;
    const size_t rows = (size_t)w->dims[0], columns = (size_t)w->dims[1];
    const size_t taps = fr_value_span(w, 2, w->rank), group_rows = rows / (size_t)attrs->groups;
    for (size_t row = 0, i = 0; row < rows; row++) {
        for (size_t column = 0; column < columns; column++) {
            const size_t channel =
                attrs->window.is_transposed ? row / group_rows * columns + column : row;
            for (const size_t end = i + taps; i < end; i++)
                target[i] = weights[i] * factors.numbers[channel * factors.step];
        }
    }
    replace_constant(conv, 1, scaled);
    return FR_OK;
}

static fr_status update_bias(fr_node *conv, per_channel operand, bool multiplies, fr_error *err) {
    const float *bias = NULL;
    if (fr_node_input(conv, 2))
        FR_TRY(load_floats(conv, fr_node_input(conv, 2), &bias, err));
    fr_builder b = fr_builder_at(conv, err);
    fr_edge *updated =
        fr_build_constant(&b, FR_FLOAT32, &(int64_t){(int64_t)operand.channels}, 1, NULL);
    FR_TRY(b.status);
    for (size_t c = 0; c < operand.channels; c++) {
        const float old = bias ? bias[c] : 0, number = operand.numbers[c * operand.step];
        ((float *)updated->constant->data)[c] = multiplies ? old * number : old + number;
    }
    replace_constant(conv, 2, updated);
    return FR_OK;
}

static fr_status fold_arithmetic(fr_node *node, int conv_input, fr_error *err) {
    fr_edge *y = fr_node_input(node, conv_input), *constant = fr_node_input(node, !conv_input);
    fr_node *conv = fr_private_producer(node, y);
    const int64_t channels = editable_channels(conv);
    if (channels <= 0 || !fr_is_constant_along(constant, y->info.rank, 1, channels))
        return FR_OK;
    per_channel operand = {.step = constant->constant->count > 1, .channels = (size_t)channels};
    FR_TRY(load_floats(node, constant, &operand.numbers, err));
    for (size_t i = 0; i < constant->constant->count; i++)
        if (!isfinite(operand.numbers[i]))
            return FR_OK;
    const bool multiplies = fr_node_is(node, "Mul");
    if (multiplies &&
        !fr_afford_constant(node->graph->model, fr_value_bytes(fr_node_input(conv, 1)->constant)))
        return FR_OK;
    if (multiplies)
        FR_TRY(scale_weights(conv, operand, err));
    FR_TRY(update_bias(conv, operand, multiplies, err));
    fr_node_bypass(node, y);
    return FR_OK;
}

/* True for a Pad that only adds zeros, on spatial axes. */
static bool pads_with_zeros(const fr_node *pad, int rank, fr_known_list *amounts) {
    const fr_attribute *mode = fr_node_attribute(pad, "mode"),
                       *old_fill = fr_node_attribute(pad, "value");
    const fr_edge *fill = fr_node_input(pad, 2);
    const fr_value *fill_value = fill ? fill->info.value : NULL;
    if (fill && !(fill_value && fill_value->dtype == FR_FLOAT32 && fill_value->count == 1 &&
                  *(const float *)fill_value->data == 0))
        return false;
    if ((mode && mode->s.data[0] != 'c') || (old_fill && old_fill->f != 0) ||
        fr_node_input(pad, 3) || !fr_read_list(pad, "pads", 1, amounts) ||
        amounts->count != 2 * rank)
        return false;
    for (int i = 0; i < amounts->count; i++)
        if (amounts->items[i] < 0 || amounts->items[i] > (i % rank < 2 ? 0 : INT16_MAX))
            return false;
    return true;
}

static fr_status fold_padding(fr_node *conv, fr_error *err) {
    const fr_window_attrs *window = &((const fr_conv_attrs *)conv->attrs)->window;
    const fr_node *pad = fr_produced_by(fr_node_input(conv, 0), "Pad");
    const int rank = conv->outputs[0]->info.rank, spatial = rank - 2;
    fr_known_list amounts;
    if (!pad || rank < 3 || window->auto_pad != FR_PAD_EXPLICIT ||
        !pads_with_zeros(pad, rank, &amounts))
        return FR_OK;
    int64_t pads[2 * FR_MAX_RANK];
    for (int i = 0; i < 2 * spatial; i++) {
        pads[i] = (window->pads.count ? window->pads.items[i] : 0) +
                  amounts.items[i / spatial * rank + 2 + i % spatial];
        if (pads[i] > INT32_MAX)
            return FR_OK;
    }
    if (!fr_node_set_attribute(conv, fr_ints_attribute("pads", pads, 2 * (size_t)spatial)))
        return fr_out_of_memory(err);
    fr_node_set_input(conv, 0, fr_node_input(pad, 0));
    return fr_node_resolve(conv, conv->op, err);
}

fr_status fr_fold_into_conv(fr_node *node, fr_error *err) {
    if (fr_node_is(node, "Conv"))
        return fold_padding(node, err);
    if (!fr_node_is(node, "Mul") && !fr_node_is(node, "Add"))
        return FR_OK;
    return fold_arithmetic(node, fr_node_input(node, 0)->constant != NULL, err);
}

fr_status fr_fold_batch_norm(fr_node *node, fr_error *err) {
    if (!fr_node_is(node, "BatchNormalization") ||
        editable_channels(fr_private_producer(node, fr_node_input(node, 0))) <= 0)
        return FR_OK;
    fr_edge *sum;
    FR_TRY(fr_split_batch_norm(node, &sum, err));
    if (!sum)
        return FR_OK;
    fr_node_discard(node);
    FR_TRY(fold_arithmetic(fr_node_input(sum->producer, 0)->producer, 0, err));
    return fold_arithmetic(sum->producer, 0, err);
}
