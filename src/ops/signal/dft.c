/* DFT and STFT. Both transform a grid of signals that lie at regular strides. */
#include "ops/registry.h"
#include "ops/signal/fft.h"
#include "ops/signal/scalar.h"
#include "tensor/real.h"

/* Signals that go through together, as long as their buffers fit in L2. */
#define MOST_WIDTH 8
#define CACHED_SAMPLES 8192

enum { DFT_LENGTH = 1, DFT_AXIS };
enum { STFT_STEP = 1, STFT_WINDOW, STFT_LENGTH };

typedef struct dft_attrs {
    int64_t axis;
    bool is_inverse, is_onesided;
} dft_attrs;

/* Sample i of signal (a, b) starts at a * outer + b * inner + i * step, counting samples. */
typedef struct signal_layout {
    size_t outer, inner, step;
    size_t count, parts; /* samples in a signal, and numbers in a sample */
} signal_layout;

typedef struct transform_job {
    fr_fft fft;
    const void *x;
    void *y;
    const double *window; /* may be NULL */
    signal_layout from, to;
    size_t signal_count, inner_count, width;
    bool is_double, is_inverse;
    char *scratch;
    size_t scratch_stride;
} transform_job;

static size_t signal_start(const transform_job *job, const signal_layout *layout, size_t signal) {
    return (signal / job->inner_count * layout->outer + signal % job->inner_count * layout->inner) *
           layout->parts;
}

static void load_signal(const transform_job *job, size_t signal, double *re, double *im,
                        size_t width) {
    const size_t n = job->fft.length, step = job->from.step * job->from.parts;
    const bool is_hermitian = job->to.parts == 1;
    const size_t count = FR_MIN(job->from.count, is_hermitian ? n / 2 + 1 : n);
    size_t at = signal_start(job, &job->from, signal);
    for (size_t i = 0; i < count; i++, at += step) {
        const double weight = job->window ? job->window[i] : 1;
        re[i * width] = weight * fr_real_get(job->x, job->is_double, at);
        im[i * width] =
            job->from.parts > 1 ? weight * fr_real_get(job->x, job->is_double, at + 1) : 0;
    }
    for (size_t i = count; i < n; i++)
        re[i * width] = im[i * width] = 0;
    for (size_t i = 1; is_hermitian && i < n - i; i++) {
        re[(n - i) * width] = re[i * width];
        im[(n - i) * width] = -im[i * width];
    }
}

static void store_signal(const transform_job *job, size_t signal, const double *re, double *im,
                         size_t width) {
    const size_t n = job->fft.length, step = job->to.step * job->to.parts;
    const double scale = job->is_inverse ? 1 / (double)n : 1;
    /* A real signal is real at these frequencies, and a phase must not hang on rounding noise. */
    if (job->from.parts == 1)
        im[0] = im[n % 2 ? 0 : n / 2 * width] = 0;
    size_t at = signal_start(job, &job->to, signal);
    for (size_t i = 0; i < job->to.count; i++, at += step) {
        fr_real_set(job->y, job->is_double, at, scale * re[i * width]);
        if (job->to.parts > 1)
            fr_real_set(job->y, job->is_double, at + 1, scale * im[i * width]);
    }
}

static void transform_groups(const void *context, size_t begin, size_t end, size_t thread) {
    const transform_job *job = context;
    const size_t room = job->fft.room * job->width;
    double *buffer = (void *)(job->scratch + thread * job->scratch_stride);
    const fr_complex_array x = {buffer, buffer + room};
    const fr_complex_array spare = {buffer + 2 * room, buffer + 3 * room};
    for (size_t group = begin; group < end; group++) {
        const size_t first = group * job->width;
        const size_t width = FR_MIN(job->width, job->signal_count - first);
        for (size_t j = 0; j < width; j++)
            load_signal(job, first + j, x.re + j, x.im + j, width);
        const fr_complex_array y =
            job->is_inverse
                ? fr_complex_swap(fr_fft_forward(&job->fft, fr_complex_swap(x), spare, width))
                : fr_fft_forward(&job->fft, x, spare, width);
        for (size_t j = 0; j < width; j++)
            store_signal(job, first + j, y.re + j, y.im + j, width);
    }
}

static fr_status transform(fr_call *call, size_t length, transform_job *job) {
    const fr_dtype wide = fr_dtype_widened(call->inputs[0]->dtype);
    FR_TRY(fr_fft_plan(call, length, &job->fft));
    job->x = fr_call_read(call, 0, wide);
    job->y = fr_call_write(call, 0, wide);
    job->is_double = wide == FR_FLOAT64;
    job->width = FR_MIN(FR_MIN(CACHED_SAMPLES / job->fft.room, job->signal_count), MOST_WIDTH);
    job->width = FR_MAX(job->width, 1);
    const size_t samples = job->fft.room * job->width;
    job->scratch = fr_call_thread_scratch(call, fr_size_mul(samples, 4 * sizeof(double)),
                                          &job->scratch_stride);
    if (!job->x || !job->y || !job->scratch)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, fr_ceil_div(job->signal_count, job->width), fr_size_mul(samples, 20),
                transform_groups, job);
    return FR_OK;
}

static fr_status expect_parts(fr_inference *inference) {
    const fr_info *x = inference->inputs[0];
    const int64_t parts = fr_dim_or(x->dims[x->rank - 1], 1);
    if (parts == 1 || parts == 2)
        return FR_OK;
    return fr_bad_shape(inference,
                        "the last axis must have size 1 (real) or 2 (complex), but the shape is %s",
                        fr_info_shape_text(x).text);
}

static fr_dim half_spectrum(fr_symbols *symbols, fr_dim length) {
    return fr_dim_add(symbols, fr_dim_div(symbols, length, fr_dim_of(2)), fr_dim_of(1));
}

static fr_status dft_parse(fr_parser *parser, void *attrs) {
    *(dft_attrs *)attrs =
        (dft_attrs){.axis = parser->opset < 20 ? fr_attr_int(parser, "axis", 1) : -2,
                    .is_inverse = fr_attr_bool(parser, "inverse", false),
                    .is_onesided = fr_attr_bool(parser, "onesided", false)};
    return FR_OK;
}

static fr_status dft_infer(fr_inference *inference) {
    const dft_attrs *dft = inference->attrs;
    const fr_info *x = inference->inputs[0];
    fr_info *y = &inference->outputs[0];
    const bool gives_real = dft->is_inverse && dft->is_onesided;
    FR_TRY(fr_expect_dtype(inference, 0, FR_FLOATS));
    FR_TRY(fr_expect_rank(inference, 0, 2, FR_MAX_RANK));
    FR_TRY(expect_parts(inference));
    fr_dim given_axis = fr_dim_of(dft->axis);
    FR_TRY(fr_infer_scalar(inference, DFT_AXIS, "axis", -x->rank, &given_axis));
    fr_info_set_tensor(y, x->dtype, x->rank);
    y->dims[x->rank - 1] = fr_dim_of(gives_real ? 1 : 2);
    if (!fr_dim_is_number(given_axis))
        return FR_OK;
    int axis;
    FR_TRY(fr_resolve_axis(given_axis.bits, x->rank, &axis, inference->err));
    if (axis == x->rank - 1)
        return fr_bad_shape(inference, "the last axis holds the parts of complex numbers, and "
                                       "cannot be transformed");

    fr_dim length = x->dims[axis];
    if (gives_real)
        length = fr_dim_sub(inference->symbols, fr_dim_add(inference->symbols, length, length),
                            fr_dim_of(2));
    FR_TRY(fr_infer_scalar(inference, DFT_LENGTH, "dft_length", 1, &length));
    for (int i = 0; i < x->rank - 1; i++)
        y->dims[i] = x->dims[i];
    y->dims[axis] =
        dft->is_onesided && !gives_real ? half_spectrum(inference->symbols, length) : length;
    return FR_OK;
}

static int64_t scalar_or(const fr_call *call, int input, int64_t fallback) {
    return call->inputs[input] ? fr_value_int(call->inputs[input], 0) : fallback;
}

static signal_layout layout_along(const fr_value *tensor, int axis) {
    const size_t step = fr_value_span(tensor, axis + 1, tensor->rank - 1);
    const size_t count = (size_t)tensor->dims[axis];
    return (signal_layout){count * step, 1, step, count, (size_t)tensor->dims[tensor->rank - 1]};
}

static fr_status dft_run(fr_call *call) {
    const dft_attrs *dft = call->attrs;
    const fr_value *x = call->inputs[0], *y = call->outputs[0];
    const int axis = fr_axis(scalar_or(call, DFT_AXIS, dft->axis), x->rank);
    transform_job job = {
        .from = layout_along(x, axis), .to = layout_along(y, axis), .is_inverse = dft->is_inverse};
    job.inner_count = job.from.step;
    job.signal_count = fr_value_span(x, 0, axis) * job.inner_count;
    const int64_t length = scalar_or(call, DFT_LENGTH, (dft->is_inverse ? y : x)->dims[axis]);
    return transform(call, (size_t)length, &job);
}

static fr_status stft_parse(fr_parser *parser, void *attrs) {
    ((dft_attrs *)attrs)->is_onesided = fr_attr_bool(parser, "onesided", true);
    return FR_OK;
}

/* As in ONNX Runtime, a real signal may lack its last axis. */
static fr_status stft_infer(fr_inference *inference) {
    const dft_attrs *dft = inference->attrs;
    const fr_info *x = inference->inputs[0], *window = inference->inputs[STFT_WINDOW];
    fr_symbols *symbols = inference->symbols;
    FR_TRY(fr_expect_dtype(inference, 0, FR_FLOATS));
    FR_TRY(fr_expect_rank(inference, 0, 2, 3));
    if (x->rank == 3)
        FR_TRY(expect_parts(inference));
    FR_TRY(fr_expect_same_dtype(inference, STFT_WINDOW, 0));
    FR_TRY(fr_expect_rank(inference, STFT_WINDOW, 1, 1));
    fr_dim step = FR_DIM_UNKNOWN, length = window ? window->dims[0] : x->dims[1];
    FR_TRY(fr_infer_scalar(inference, STFT_STEP, "frame_step", 1, &step));
    FR_TRY(fr_infer_scalar(inference, STFT_LENGTH, "frame_length", 1, &length));
    if (window && fr_dim_differ(window->dims[0], length))
        return fr_bad_shape(inference, "frame_length is %" PRId64 ", but the window has shape %s",
                            length.bits, fr_info_shape_text(window).text);
    const fr_dim slack = fr_dim_sub(symbols, x->dims[1], length);
    if (fr_dim_or(slack, 0) < 0)
        return fr_bad_shape(inference, "the signal %s is shorter than a frame",
                            fr_info_shape_text(x).text);
    const fr_info y = {
        .rank = 4,
        .dims = {x->dims[0], fr_dim_add(symbols, fr_dim_div(symbols, slack, step), fr_dim_of(1)),
                 dft->is_onesided ? half_spectrum(symbols, length) : length, fr_dim_of(2)}};
    fr_info_set_like(&inference->outputs[0], x->dtype, &y);
    return FR_OK;
}

static fr_status stft_run(fr_call *call) {
    const fr_value *x = call->inputs[0], *window = call->inputs[STFT_WINDOW], *y = call->outputs[0];
    const size_t length =
        (size_t)scalar_or(call, STFT_LENGTH, window ? window->dims[0] : x->dims[1]);
    const size_t frames = (size_t)y->dims[1], bins = (size_t)y->dims[2];
    transform_job job = {.window = window ? fr_call_read(call, STFT_WINDOW, FR_FLOAT64) : NULL,
                         .from = {(size_t)x->dims[1], (size_t)scalar_or(call, STFT_STEP, 1), 1,
                                  length, fr_value_span(x, 2, x->rank)},
                         .to = {frames * bins, bins, 1, bins, 2},
                         .signal_count = (size_t)x->dims[0] * frames,
                         .inner_count = frames};
    if (window && !job.window)
        return fr_out_of_memory(call->err);
    return transform(call, length, &job);
}

const fr_op fr_op_dft = {.name = "DFT",
                         .since_opset = 17,
                         .inputs = {1, 3},
                         .outputs = {1, 1},
                         .shape_inputs = FR_INPUT(DFT_LENGTH) | FR_INPUT(DFT_AXIS),
                         .attrs_size = sizeof(dft_attrs),
                         .parse = dft_parse,
                         .infer = dft_infer,
                         .run = dft_run};

const fr_op fr_op_stft = {.name = "STFT",
                          .since_opset = 17,
                          .inputs = {2, 4},
                          .outputs = {1, 1},
                          .shape_inputs = FR_INPUT(STFT_STEP) | FR_INPUT(STFT_LENGTH),
                          .attrs_size = sizeof(dft_attrs),
                          .parse = stft_parse,
                          .infer = stft_infer,
                          .run = stft_run};
