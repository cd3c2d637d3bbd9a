/* The outputs of one phase (position modulo stride) all meet the same taps, on consecutive inputs.
 * So each phase is an ordinary convolution, and no output is written twice. */
#include <string.h>

#include "ops/conv/dense.h"
#include "ops/copy.h"

static size_t phase_spans(const fr_convolution *conv, const fr_image *x, const fr_staging *staging,
                          const int64_t *phase, fr_gemm_span *spans) {
    const fr_window *window = &conv->window;
    int64_t kernel[FR_MAX_SPATIAL], tap[FR_MAX_SPATIAL] = {0};
    fr_conv_kernel_shape(window, kernel);
    size_t count = 0, b_row = 0;
    do {
        size_t a_offset = 0;
        bool meets_input = true;
        for (int i = 0; i < window->rank; i++) {
            const fr_window_axis *axis = &window->axes[i];
            const int64_t shift = phase[i] + axis->pad_begin - tap[i] * axis->dilation;
            meets_input &= shift % axis->stride == 0;
            a_offset += (size_t)(staging->before[i] + shift / axis->stride) * x->strides[i];
        }
        if (meets_input)
            count =
                fr_conv_add_span(spans, count, (fr_gemm_span){a_offset, b_row, conv->group_inputs});
        b_row += conv->group_inputs;
    } while (fr_next_position(tap, kernel, window->rank));
    return count;
}

static void multiply_phase(fr_call *call, const fr_convolution *conv, fr_product product,
                           fr_row_grid grid, const int64_t *phase) {
    size_t corner = 0;
    product.rows = conv->batch;
    for (int i = 0; i < conv->window.rank; i++) {
        const size_t stride = (size_t)conv->window.axes[i].stride;
        corner += (size_t)phase[i] * grid.c_strides[i + 1];
        grid.dims[i + 1] = fr_ceil_div(grid.dims[i + 1] - (size_t)phase[i], stride);
        grid.c_strides[i + 1] *= stride;
        product.rows *= grid.dims[i + 1];
    }
    product.grid = &grid;
    product.c += corner;
    product.residual = product.residual ? product.residual + corner : NULL;
    fr_multiply(call->kernels, call->pool, &product);
}

static fr_status convolve_phases(fr_call *call, const fr_convolution *conv) {
    const fr_window *window = &conv->window;
    fr_staging staging = {.is_channels_last = conv->attrs->reads_channels_last, .repeats = 1};
    int64_t phase[FR_MAX_SPATIAL] = {0}, phase_counts[FR_MAX_SPATIAL];
    for (int i = 0; i < window->rank; i++) {
        const fr_window_axis *axis = &window->axes[i];
        const int64_t reach = (axis->kernel - 1) * axis->dilation;
        staging.before[i] = FR_MAX(reach - axis->pad_begin, 0) / axis->stride;
        staging.after[i] =
            FR_MAX((axis->output - 1 + axis->pad_begin) / axis->stride + 1 - axis->input, 0);
        phase_counts[i] = FR_MIN(axis->stride, axis->output);
    }
    fr_image x;
    FR_TRY(fr_image_stage(call, &staging, &x));
    fr_gemm_span *spans = FR_SCRATCH(call, fr_gemm_span, window->tap_count);
    if (!spans)
        return fr_out_of_memory(call->err);
    fr_row_grid grid;
    fr_conv_pixel_grid(conv, &x, &grid);

    /* A phase's pixels lie apart, so a costly activation is quicker over the whole output. */
    const bool activates_after = fr_activation_needs_pass(&conv->attrs->activation);
    fr_product product = fr_conv_product(conv, &x);
    product.activation = activates_after ? (fr_activation){0} : conv->attrs->activation;
    product.spans = spans;
    do {
        product.span_count = phase_spans(conv, &x, &staging, phase, spans);
        multiply_phase(call, conv, product, grid, phase);
    } while (fr_next_position(phase, phase_counts, window->rank));
    fr_conv_activate_output(call, conv);
    return FR_OK;
}

/* ---- Merged phases ----
 *
 * Where the windows on the last axis abut, its phases read one pixel and write neighbouring ones.
 * They are then one phase with as many times the channels, which makes a wider product. */

static int64_t last_of(fr_ints list, int64_t fallback) {
    return list.count ? list.items[list.count - 1] : fallback;
}

bool fr_conv_can_merge_phases(const fr_conv_attrs *conv, const fr_value *w) {
    const fr_window_attrs *window = &conv->window;
    const int64_t width = w->dims[w->rank - 1];
    const fr_ints pads_before = {.items = window->pads.items, .count = window->pads.count / 2};
    return window->is_transposed && conv->groups == 1 && w->dtype == FR_FLOAT32 && w->count &&
           width > 1 && last_of(window->strides, 1) == width &&
           last_of(window->dilations, 1) == 1 && last_of(pads_before, 0) == 0 &&
           last_of(window->pads, 0) == 0 && last_of(window->output_padding, 0) == 0 &&
           !window->output_shape.count;
}

fr_status fr_conv_pack_merged(fr_preparer *preparer, int input, fr_packed *packed) {
    const fr_value *w;
    FR_TRY(fr_prepare_aligned(preparer, input, &w));
    float *taps_first = fr_arena_bytes(preparer->scratch, fr_value_bytes(w));
    if (!taps_first)
        return fr_out_of_memory(preparer->err);
    const size_t dims[] = {(size_t)w->dims[0], (size_t)w->dims[1], fr_value_span(w, 2, w->rank)};
    const ptrdiff_t outputs = (ptrdiff_t)dims[1], taps = (ptrdiff_t)dims[2];
    fr_copy_strided(preparer->kernels, preparer->pool, taps_first,
                    (ptrdiff_t[]){outputs * taps, 1, outputs}, w->data,
                    (ptrdiff_t[]){outputs * taps, taps, 1}, dims, 3, sizeof *taps_first);
    const size_t width = (size_t)w->dims[w->rank - 1];
    const fr_weights weights = {.data = taps_first,
                                .depth = dims[0],
                                .columns = width * dims[1],
                                .depth_stride = dims[1] * dims[2],
                                .column_stride = 1,
                                .taps = dims[2] / width,
                                .tap_stride = width * dims[1],
                                .may_pair = true};
    return fr_pack_constant(preparer, input, weights, packed);
}

fr_status fr_conv_transposed(fr_call *call, const fr_convolution *conv) {
    if (conv->weights.columns == conv->group_outputs)
        return convolve_phases(call, conv);
    fr_convolution merged = *conv;
    fr_window_axis *last = &merged.window.axes[merged.window.rank - 1];
    merged.window.tap_count /= (size_t)last->kernel;
    merged.window.output_count /= (size_t)last->kernel;
    *last = (fr_window_axis){last->input, last->input, .kernel = 1, .stride = 1, .dilation = 1};
    merged.group_outputs = conv->weights.columns;
    if (conv->bias) {
        float *bias = FR_SCRATCH(call, float, merged.group_outputs);
        if (!bias)
            return fr_out_of_memory(call->err);
        for (size_t i = 0; i < merged.group_outputs; i += conv->group_outputs)
            memcpy(bias + i, conv->bias, conv->group_outputs * sizeof *bias);
        merged.bias = bias;
    }
    return convolve_phases(call, &merged);
}
