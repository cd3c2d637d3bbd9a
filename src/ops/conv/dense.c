/* Convolutions as matrix products whose rows are pixels of the input, read in place. */
#include "ops/conv/dense.h"

/* In multiply-adds, on Ice Lake: to read a weight from L2 and from further off, to copy an element,
 * and to start a product. */
#define REREAD_COST 6
#define FETCH_COST 24
#define MOST_CACHED_WEIGHTS 131072
#define COPY_COST 12
#define REGION_COST 10000

fr_product fr_conv_product(const fr_convolution *conv, const fr_image *x) {
    return (fr_product){.a = x->data,
                        .b = conv->weights,
                        .c = conv->y,
                        .bias = conv->bias,
                        .residual = conv->residual,
                        .a_group_stride = conv->group_inputs,
                        .c_group_stride = conv->group_outputs};
}

void fr_conv_pixel_grid(const fr_convolution *conv, const fr_image *x, fr_row_grid *grid) {
    size_t c_stride = conv->groups * conv->group_outputs;
    for (int i = conv->window.rank; i > 0; c_stride *= grid->dims[i--]) {
        grid->dims[i] = (size_t)conv->window.axes[i - 1].output;
        grid->a_strides[i] = x->strides[i - 1];
        grid->c_strides[i] = c_stride;
    }
    grid->rank = conv->window.rank + 1;
    grid->dims[0] = conv->batch;
    grid->a_strides[0] = x->batch_stride;
    grid->c_strides[0] = c_stride;
}

size_t fr_conv_add_span(fr_gemm_span *spans, size_t count, fr_gemm_span tap) {
    fr_gemm_span *last = count ? &spans[count - 1] : NULL;
    if (last && last->a_offset + last->depth == tap.a_offset &&
        last->b_row + last->depth == tap.b_row) {
        last->depth += tap.depth;
        return count;
    }
    spans[count] = tap;
    return count + 1;
}

void fr_conv_kernel_shape(const fr_window *window, int64_t *kernel) {
    for (int i = 0; i < window->rank; i++)
        kernel[i] = window->axes[i].kernel;
}

/* A box of output pixels that all have the same taps inside the image as it is staged. */
typedef struct region {
    int64_t first[FR_MAX_SPATIAL], end[FR_MAX_SPATIAL];
} region;

static size_t region_spans(const fr_convolution *conv, const fr_image *x, const region *r,
                           fr_gemm_span *spans) {
    const fr_window *window = &conv->window;
    int64_t kernel[FR_MAX_SPATIAL], tap[FR_MAX_SPATIAL] = {0};
    fr_conv_kernel_shape(window, kernel);
    size_t count = 0, b_row = 0;
    do {
        size_t a_offset = 0;
        bool is_inside = true;
        for (int i = 0; i < window->rank; i++) {
            const fr_window_axis *axis = &window->axes[i];
            const int64_t source =
                r->first[i] * axis->stride + tap[i] * axis->dilation - axis->pad_begin;
            is_inside &= source >= 0 && source < axis->input;
            a_offset += (size_t)source * x->strides[i];
        }
        if (is_inside)
            count =
                fr_conv_add_span(spans, count, (fr_gemm_span){a_offset, b_row, conv->group_inputs});
        b_row += conv->group_inputs;
    } while (fr_next_position(tap, kernel, window->rank));
    return count;
}

static void multiply_region(fr_call *call, const fr_convolution *conv, const fr_image *x,
                            const region *r, fr_gemm_span *spans) {
    const fr_window *window = &conv->window;
    fr_row_grid grid;
    fr_conv_pixel_grid(conv, x, &grid);
    fr_product product = fr_conv_product(conv, x);
    size_t corner = 0;
    product.rows = conv->batch;
    for (int i = 0; i < window->rank; i++) {
        corner += (size_t)r->first[i] * grid.c_strides[i + 1];
        grid.dims[i + 1] = (size_t)(r->end[i] - r->first[i]);
        grid.a_strides[i + 1] *= (size_t)window->axes[i].stride;
        product.rows *= grid.dims[i + 1];
    }
    product.grid = &grid;
    product.spans = spans;
    product.span_count = region_spans(conv, x, r, spans);
    product.activation = conv->attrs->activation;
    product.c += corner;
    product.residual = product.residual ? product.residual + corner : NULL;
    fr_multiply(call->kernels, call->pool, &product);
}

/* The end of the run of output positions, from this one on, that have the same taps inside the
 * input: it ends where the last tap before the input enters it, or the last before its end leaves.
 */
static int64_t same_taps_end(const fr_window_axis *axis, int64_t position) {
    const int64_t start = position * axis->stride - axis->pad_begin;
    const int64_t distances[] = {-start, axis->input - start};
    int64_t end = axis->output;
    for (size_t i = 0; i < FR_COUNT_OF(distances); i++) {
        if (distances[i] <= 0)
            continue;
        const int64_t tap = FR_MIN((distances[i] - 1) / axis->dilation, axis->kernel - 1);
        end = FR_MIN(end, position + (distances[i] - tap * axis->dilation - 1) / axis->stride + 1);
    }
    return end;
}

static bool next_region(const fr_window *window, region *r) {
    for (int i = window->rank; i-- > 0;) {
        r->first[i] = r->end[i] < window->axes[i].output ? r->end[i] : 0;
        r->end[i] = same_taps_end(&window->axes[i], r->first[i]);
        if (r->first[i])
            return true;
    }
    return false;
}

/* Padding a copy makes the whole output one region. Without it, taps in the padding are skipped,
 * but each region reads the weights again. Costs are multiply-adds for one image. */
static bool prefers_padded_copy(const fr_convolution *conv) {
    const fr_window *window = &conv->window;
    double regions = 1, tap_reads = 1, tap_uses = 1, taps = 1;
    for (const fr_window_axis *axis = window->axes; axis < window->axes + window->rank; axis++) {
        double runs = 0, reads = 0, uses = 0;
        for (int64_t position = 0, end, first_tap, end_tap; position < axis->output;
             position = end) {
            end = same_taps_end(axis, position);
            fr_window_taps_inside(axis, position, &first_tap, &end_tap);
            runs++;
            reads += (double)(end_tap - first_tap);
            uses += (double)(end_tap - first_tap) * (double)(end - position);
        }
        taps *= runs == 1 ? reads : (double)axis->kernel; /* one run is never padded */
        regions *= runs;
        tap_reads *= reads;
        tap_uses *= uses;
    }
    const double channels = (double)(conv->groups * conv->group_inputs);
    const double tap_weights = channels * (double)conv->group_outputs;
    const double read_cost = taps * tap_weights > MOST_CACHED_WEIGHTS ? FETCH_COST : REREAD_COST;
    const double copied = conv->attrs->reads_channels_last ? (double)window->input_count : 0;
    return taps * tap_weights * ((double)window->output_count + read_cost) +
               copied * channels * COPY_COST <
           tap_weights * (tap_uses + tap_reads * read_cost) +
               (regions - 1) * (double)conv->groups * REGION_COST;
}

static bool is_pointwise(const fr_window *window) {
    for (int i = 0; i < window->rank; i++)
        if (window->axes[i].kernel != 1 || window->axes[i].stride != 1 ||
            window->axes[i].input != window->axes[i].output)
            return false;
    return true;
}

/* For the fast precision, turns the channels of each pixel into words, and the weights with them.
 */
static fr_status coarsen(fr_call *call, fr_convolution *conv, fr_image *x) {
    const fr_coarse *coarse = &conv->attrs->coarse;
    if (!coarse->packed.panels)
        return FR_OK;
    const float *words;
    FR_TRY(fr_coarse_encode(call, coarse, x->data, conv->batch * x->batch_stride / x->channels,
                            &words));
    if (!words)
        return FR_OK;
    conv->weights = coarse->packed;
    conv->group_inputs = fr_sections_words(coarse->sections);
    x->data = words;
    x->batch_stride = x->batch_stride / x->channels * conv->group_inputs;
    for (int i = 0; i < conv->window.rank; i++)
        x->strides[i] = x->strides[i] / x->channels * conv->group_inputs;
    x->channels = conv->group_inputs;
    return FR_OK;
}

fr_status fr_conv_dense(fr_call *call, const fr_convolution *given) {
    fr_convolution staged = *given, *conv = &staged;
    fr_window *window = &conv->window;
    fr_staging staging = {.is_channels_last = conv->attrs->reads_channels_last, .repeats = 1};
    const bool pads_copy = prefers_padded_copy(conv);
    region r = {{0}, {0}};
    for (int i = 0; i < window->rank; i++) {
        fr_window_axis *axis = &window->axes[i];
        if (pads_copy && same_taps_end(axis, 0) < axis->output) {
            const int64_t end =
                (axis->output - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
            staging.before[i] = axis->pad_begin;
            staging.after[i] = FR_MAX(end - axis->pad_begin - axis->input, 0);
            axis->input += staging.before[i] + staging.after[i];
            axis->pad_begin = 0;
        }
        r.end[i] = same_taps_end(axis, 0);
    }
    fr_image x;
    FR_TRY(fr_image_stage(call, &staging, &x));
    FR_TRY(coarsen(call, conv, &x));
    FR_TRY(fr_reserve_widening(call, &conv->weights));
    if (is_pointwise(window)) {
        fr_product product = fr_conv_product(conv, &x);
        product.rows = conv->batch * window->output_count;
        product.a_stride = x.channels;
        product.c_stride = conv->groups * conv->group_outputs;
        product.activation = conv->attrs->activation;
        fr_multiply(call->kernels, call->pool, &product);
        return FR_OK;
    }
    fr_gemm_span *spans = FR_SCRATCH(call, fr_gemm_span, window->tap_count);
    if (!spans)
        return fr_out_of_memory(call->err);
    do
        multiply_region(call, conv, &x, &r, spans);
    while (next_region(window, &r));
    return FR_OK;
}
