#include "ops/conv/window.h"

const fr_window_axis fr_unit_axis = {1, 1, 1, 1, 1, 0, 0};

/* Keeps products of two attributes, or of one and a size, far from overflow. */
#define MOST_SIZE INT32_MAX

static fr_status parse_list(fr_parser *parser, const char *name, int64_t least, fr_ints *list) {
    *list = fr_attr_ints(parser, name);
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] < least || list->items[i] > MOST_SIZE)
            return fr_fail(parser->err, FR_INVALID_GRAPH,
                           "attribute '%s' must hold numbers from %" PRId64 " to %d, not %" PRId64,
                           name, least, MOST_SIZE, list->items[i]);
    return FR_OK;
}

fr_status fr_window_parse(fr_parser *parser, fr_window_attrs *window) {
    FR_TRY(parse_list(parser, "kernel_shape", 1, &window->kernel));
    FR_TRY(parse_list(parser, "strides", 1, &window->strides));
    FR_TRY(parse_list(parser, "dilations", 1, &window->dilations));
    FR_TRY(parse_list(parser, "pads", 0, &window->pads));
    if (fr_attr_string(parser, "auto_pad", "")[0])
        window->auto_pad = (fr_auto_pad)fr_attr_choice(
            parser, "auto_pad", "NOTSET|SAME_UPPER|SAME_LOWER|VALID", FR_PAD_EXPLICIT);
    if (!window->is_transposed)
        return FR_OK;
    FR_TRY(parse_list(parser, "output_padding", 0, &window->output_padding));
    return parse_list(parser, "output_shape", 0, &window->output_shape);
}

static int64_t item_or(fr_ints list, int index, int64_t fallback) {
    return list.count ? list.items[index] : fallback;
}

static int64_t given_pad(const fr_window_attrs *window, int index) {
    return window->auto_pad == FR_PAD_EXPLICIT ? item_or(window->pads, index, 0) : 0;
}

static bool pads_to_same(const fr_window_attrs *window) {
    return window->auto_pad == FR_PAD_SAME_UPPER || window->auto_pad == FR_PAD_SAME_LOWER;
}

static fr_status check_length(fr_inference *inference, const char *name, fr_ints list, int length) {
    if (!list.count || list.count == (size_t)length)
        return FR_OK;
    return fr_bad_shape(inference, "attribute '%s' has %zu numbers, but the input needs %d", name,
                        list.count, length);
}

static fr_status check_lengths(fr_inference *inference, const fr_window_attrs *window, int rank) {
    if (rank > FR_MAX_SPATIAL)
        return fr_bad_shape(inference, "%d spatial axes are above the limit of %d", rank,
                            FR_MAX_SPATIAL);
    FR_TRY(check_length(inference, "kernel_shape", window->kernel, rank));
    FR_TRY(check_length(inference, "strides", window->strides, rank));
    FR_TRY(check_length(inference, "dilations", window->dilations, rank));
    FR_TRY(check_length(inference, "pads", window->pads, 2 * rank));
    FR_TRY(check_length(inference, "output_padding", window->output_padding, rank));
    if (window->output_shape.count == (size_t)rank + 2)
        return FR_OK;
    return check_length(inference, "output_shape", window->output_shape, rank);
}

static fr_dim plus(fr_symbols *symbols, fr_dim dim, int64_t number) {
    return fr_dim_add(symbols, dim, fr_dim_of(number));
}

/* `reach` is the distance from the first tap to the last. */
static fr_dim forward_size(fr_symbols *symbols, const fr_window_attrs *window, int axis, int rank,
                           fr_dim input, fr_dim reach) {
    const int64_t stride = item_or(window->strides, axis, 1), before = given_pad(window, axis);
    const fr_dim step = fr_dim_of(stride);
    if (pads_to_same(window))
        return fr_dim_div(symbols, plus(symbols, input, stride - 1), step);
    const fr_dim room =
        fr_dim_sub(symbols, plus(symbols, input, before + given_pad(window, rank + axis)), reach);
    if (!window->rounds_up || window->auto_pad == FR_PAD_VALID)
        return fr_dim_div(symbols, plus(symbols, room, stride - 1), step);
    /* Rounding up adds a window, unless that would start in the padding at the end. */
    const fr_dim rounded = fr_dim_div(symbols, plus(symbols, room, 2 * (stride - 1)), step);
    const fr_dim starts = fr_dim_div(symbols, plus(symbols, input, before + stride - 1), step);
    return fr_dim_max(symbols, plus(symbols, rounded, -1), fr_dim_min(symbols, rounded, starts));
}

static fr_dim transposed_size(fr_symbols *symbols, const fr_window_attrs *window, int axis,
                              int rank, fr_dim input, fr_dim reach) {
    const int64_t stride = item_or(window->strides, axis, 1);
    if (window->output_shape.count)
        return fr_dim_of(
            window->output_shape.items[window->output_shape.count - (size_t)(rank - axis)]);
    const fr_dim spread = fr_dim_mul(symbols, input, fr_dim_of(stride));
    if (pads_to_same(window))
        return spread;
    return plus(symbols, fr_dim_add(symbols, spread, reach),
                1 - stride + item_or(window->output_padding, axis, 0) - given_pad(window, axis) -
                    given_pad(window, rank + axis));
}

fr_status fr_window_infer(fr_inference *inference, const fr_window_attrs *window, int rank,
                          const fr_dim *input, const fr_dim *kernel, fr_dim *output) {
    fr_symbols *symbols = inference->symbols;
    FR_TRY(check_lengths(inference, window, rank));
    for (int axis = 0; axis < rank; axis++) {
        const fr_dim taps = window->kernel.count ? fr_dim_of(window->kernel.items[axis])
                            : kernel             ? kernel[axis]
                                                 : fr_dim_of(0);
        if (kernel && fr_dim_differ(taps, kernel[axis]))
            return fr_bad_shape(inference,
                                "kernel_shape has %" PRId64 " on axis %d, the weights %" PRId64,
                                taps.bits, axis, kernel[axis].bits);
        if (fr_dim_or(taps, 1) < 1 || fr_dim_or(taps, 1) > MOST_SIZE ||
            fr_dim_or(input[axis], 0) > MOST_SIZE)
            return fr_bad_shape(inference,
                                "on spatial axis %d, the kernel is empty or a size is "
                                "above the limit of %d",
                                axis, MOST_SIZE);
        const fr_dim reach = fr_dim_mul(symbols, plus(symbols, taps, -1),
                                        fr_dim_of(item_or(window->dilations, axis, 1)));
        output[axis] = window->is_transposed
                           ? transposed_size(symbols, window, axis, rank, input[axis], reach)
                           : forward_size(symbols, window, axis, rank, input[axis], reach);
        if (fr_dim_or(output[axis], 0) < 0)
            return fr_bad_shape(inference,
                                "spatial axis %d of size %" PRId64
                                " is too small for the window and its padding",
                                axis, fr_dim_or(input[axis], -1));
    }
    return FR_OK;
}

/* Splits the padding that the sizes imply. */
static void derive_pads(fr_window_axis *axis, const fr_window_attrs *attrs, int index) {
    const int64_t span = (axis->kernel - 1) * axis->dilation + 1;
    const int64_t needed = attrs->is_transposed
                               ? (axis->input - 1) * axis->stride + span - axis->output +
                                     item_or(attrs->output_padding, index, 0)
                               : (axis->output - 1) * axis->stride + span - axis->input;
    const int64_t total = FR_MAX(needed, 0);
    axis->pad_begin = attrs->auto_pad == FR_PAD_SAME_UPPER ? total / 2 : total - total / 2;
    axis->pad_end = total - axis->pad_begin;
}

void fr_window_resolve(fr_window *window, const fr_window_attrs *attrs, int rank,
                       const int64_t *input, const int64_t *kernel, const int64_t *output) {
    window->rank = rank;
    window->input_count = window->output_count = window->tap_count = 1;
    for (int i = 0; i < rank; i++) {
        fr_window_axis *axis = &window->axes[i];
        *axis = (fr_window_axis){.input = input[i],
                                 .output = output[i],
                                 .kernel = kernel ? kernel[i] : attrs->kernel.items[i],
                                 .stride = item_or(attrs->strides, i, 1),
                                 .dilation = item_or(attrs->dilations, i, 1),
                                 .pad_begin = given_pad(attrs, i),
                                 .pad_end = given_pad(attrs, rank + i)};
        if (pads_to_same(attrs) || attrs->output_shape.count)
            derive_pads(axis, attrs, i);
        window->input_count *= (size_t)axis->input;
        window->output_count *= (size_t)axis->output;
        window->tap_count = fr_size_mul(window->tap_count, (size_t)axis->kernel);
    }
}
