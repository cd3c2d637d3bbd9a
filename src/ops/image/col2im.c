/* Col2Im: adds blocks back into the image that they were cut from. */
#include <string.h>

#include "kernels/resample.h"
#include "ops/conv/window.h"
#include "ops/registry.h"

enum { COLUMNS, IMAGE_SHAPE, BLOCK_SHAPE };

typedef struct fold_job {
    const fr_resample_kernels *kernels;
    fr_window window; /* from the image to the blocks */
    fr_dtype dtype;   /* float32, float64 or int64 */
    size_t parts;     /* 2 for complex numbers */
    const char *x;
    char *y;
} fold_job;

static fr_status col2im_parse(fr_parser *parser, void *attrs) {
    return fr_window_parse(parser, attrs);
}

/* Gives the number of block positions along each axis. */
static fr_status count_blocks(fr_inference *inference, int rank, fr_dim *image, fr_dim *block,
                              fr_dim *positions) {
    for (int axis = 0; axis < rank; axis++) {
        image[axis] = fr_info_element(inference->inputs[IMAGE_SHAPE], (size_t)axis);
        block[axis] = fr_info_element(inference->inputs[BLOCK_SHAPE], (size_t)axis);
        if (fr_dim_or(image[axis], 0) < 0 ||
            (!inference->symbols && !fr_dim_is_number(block[axis])))
            return fr_bad_shape(inference, "on spatial axis %d, a size is negative", axis);
    }
    return fr_window_infer(inference, inference->attrs, rank, image, block, positions);
}

static fr_status col2im_infer(fr_inference *inference) {
    const fr_info *x = inference->inputs[COLUMNS];
    fr_symbols *symbols = inference->symbols;
    fr_info *y = &inference->outputs[0], blocks, positions;
    FR_TRY(fr_expect_dtype(inference, COLUMNS,
                           FR_NUMBERS | FR_ONLY(FR_BOOL) | FR_ONLY(FR_COMPLEX64) |
                               FR_ONLY(FR_COMPLEX128)));
    FR_TRY(fr_expect_dtype(inference, IMAGE_SHAPE, FR_ONLY(FR_INT64)));
    FR_TRY(fr_expect_dtype(inference, BLOCK_SHAPE, FR_ONLY(FR_INT64)));
    FR_TRY(fr_expect_rank(inference, COLUMNS, 3, 3));
    const int64_t count = fr_info_count(inference->inputs[IMAGE_SHAPE]);
    const int64_t block_count = fr_info_count(inference->inputs[BLOCK_SHAPE]);
    fr_info_set_tensor(y, x->dtype, FR_UNKNOWN_RANK);
    if (count < 0 || block_count < 0)
        return FR_OK;
    if (count != block_count || count < 1 || count > FR_MAX_SPATIAL)
        return fr_bad_shape(inference,
                            "image_shape and block_shape must have one length, from 1 to %d, but "
                            "have %" PRId64 " and %" PRId64,
                            FR_MAX_SPATIAL, count, block_count);
    const int rank = blocks.rank = positions.rank = (int)count;
    fr_info_set_tensor(y, x->dtype, rank + 2);
    FR_TRY(count_blocks(inference, rank, y->dims + 2, blocks.dims, positions.dims));
    const fr_dim taps = fr_info_span(symbols, &blocks, 0, rank);
    const fr_dim length = fr_info_span(symbols, &positions, 0, rank);
    y->dims[0] = x->dims[0];
    y->dims[1] = fr_dim_div(symbols, x->dims[1], taps);
    if (fr_dim_differ(fr_dim_mul(symbols, y->dims[1], taps), x->dims[1]) ||
        fr_dim_differ(length, x->dims[2]) || (!symbols && !fr_dim_is_number(length)))
        return fr_bad_shape(inference, "the input %s does not hold blocks of %s at %s positions",
                            fr_info_shape_text(x).text, fr_info_shape_text(&blocks).text,
                            fr_info_shape_text(&positions).text);
    return FR_OK;
}

static void add_strided(fr_dtype dtype, void *y, size_t y_stride, const void *x, size_t x_stride,
                        size_t count) {
    if (dtype == FR_FLOAT32)
        for (size_t i = 0; i < count; i++)
            ((float *)y)[i * y_stride] += ((const float *)x)[i * x_stride];
    else if (dtype == FR_FLOAT64)
        for (size_t i = 0; i < count; i++)
            ((double *)y)[i * y_stride] += ((const double *)x)[i * x_stride];
    else
        for (size_t i = 0; i < count; i++)
            ((uint64_t *)y)[i * y_stride] += ((const uint64_t *)x)[i * x_stride];
}

static void add_row(const fold_job *job, char *y, size_t stride, const char *x, size_t count) {
    const size_t parts = job->parts;
    if (stride == 1 && job->dtype != FR_INT64) {
        (job->dtype == FR_FLOAT32 ? job->kernels->f32 : job->kernels->f64)
            .accumulate(y, x, count * parts);
        return;
    }
    const size_t size = fr_dtype_size(job->dtype);
    for (size_t part = 0; part < parts; part++)
        add_strided(job->dtype, y + part * size, stride * parts, x + part * size, parts, count);
}

/* Adds one tap of every block, a row of blocks at a time. */
static void add_tap(const fold_job *job, const int64_t *tap, char *y, const char *x) {
    const fr_window *window = &job->window;
    const int last = window->rank - 1;
    const size_t size = fr_dtype_size(job->dtype) * job->parts;
    int64_t first[FR_MAX_SPATIAL], counts[FR_MAX_SPATIAL], position[FR_MAX_SPATIAL] = {0};
    if (last < 0 || last >= FR_MAX_SPATIAL)
        return;
    for (int i = 0; i <= last; i++) {
        /* The blocks whose tap is inside, by the symmetry of positions and taps. */
        const fr_window_axis *axis = &window->axes[i];
        const fr_window_axis swapped = {.input = axis->input,
                                        .kernel = axis->output,
                                        .stride = axis->dilation,
                                        .dilation = axis->stride,
                                        .pad_begin = axis->pad_begin};
        fr_window_taps_inside(&swapped, tap[i], &first[i], &counts[i]);
        counts[i] -= first[i];
        if (!counts[i])
            return;
    }
    /* The axis before the last is walked by strides, which is cheaper for short rows. */
    const int outer = last > 0 ? last - 1 : 0;
    const size_t rows = last > 0 ? (size_t)counts[outer] : 1;
    const size_t x_step = (size_t)window->axes[last].output * size;
    const size_t y_step =
        (size_t)window->axes[last].input * (size_t)window->axes[outer].stride * size;
    do {
        int64_t from = 0, to = 0;
        for (int i = 0; i <= last; i++) {
            const fr_window_axis *axis = &window->axes[i];
            from = from * axis->output + first[i] + position[i];
            to = to * axis->input + (first[i] + position[i]) * axis->stride +
                 tap[i] * axis->dilation - axis->pad_begin;
        }
        for (size_t row = 0; row < rows; row++)
            add_row(job, y + (size_t)to * size + row * y_step, (size_t)window->axes[last].stride,
                    x + (size_t)from * size + row * x_step, (size_t)counts[last]);
    } while (fr_next_position(position, counts, outer));
}

static void fold_planes(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const fold_job *job = context;
    const fr_window *window = &job->window;
    const size_t size = fr_dtype_size(job->dtype) * job->parts;
    int64_t tap[FR_MAX_SPATIAL] = {0}, block[FR_MAX_SPATIAL];
    for (int i = 0; i < window->rank; i++)
        block[i] = window->axes[i].kernel;
    for (size_t plane = begin; plane < end; plane++) {
        char *y = job->y + plane * window->input_count * size;
        memset(y, 0, window->input_count * size);
        for (size_t t = 0; t < window->tap_count && window->output_count; t++) {
            add_tap(job, tap, y,
                    job->x + (plane * window->tap_count + t) * window->output_count * size);
            fr_next_position(tap, block, window->rank);
        }
    }
}

static void resolve_window(const fr_call *call, fr_window *window) {
    const fr_value *y = call->outputs[0];
    const int64_t unknown[FR_MAX_SPATIAL] = {0};
    fr_window_resolve(window, call->attrs, y->rank - 2, y->dims + 2,
                      call->inputs[BLOCK_SHAPE]->data, unknown);
    window->output_count = (size_t)call->inputs[COLUMNS]->dims[2];
    for (fr_window_axis *axis = window->axes; axis < window->axes + window->rank; axis++) {
        const int64_t room =
            axis->input + axis->pad_begin + axis->pad_end - (axis->kernel - 1) * axis->dilation;
        axis->output = (room + axis->stride - 1) / axis->stride;
    }
}

static fr_status col2im_run(fr_call *call) {
    const fr_dtype own = call->inputs[COLUMNS]->dtype;
    const bool is_complex = own == FR_COMPLEX64 || own == FR_COMPLEX128;
    const fr_dtype wide = is_complex                    ? own
                          : fr_dtype_in(own, FR_FLOATS) ? fr_dtype_widened(own)
                                                        : FR_INT64;
    fold_job job = {.kernels = call->kernels->resample,
                    .dtype = own == FR_COMPLEX64    ? FR_FLOAT32
                             : own == FR_COMPLEX128 ? FR_FLOAT64
                                                    : wide,
                    .parts = is_complex ? 2 : 1,
                    .x = fr_call_read(call, COLUMNS, wide),
                    .y = fr_call_write(call, 0, wide)};
    if (!job.x || !job.y)
        return fr_out_of_memory(call->err);
    resolve_window(call, &job.window);
    fr_parallel(call->pool, fr_value_span(call->outputs[0], 0, 2),
                job.window.tap_count * (job.window.output_count + 20), fold_planes, &job);
    return FR_OK;
}

const fr_op fr_op_col2im = {.name = "Col2Im",
                            .since_opset = 18,
                            .inputs = {3, 3},
                            .outputs = {1, 1},
                            .shape_inputs = FR_INPUT(IMAGE_SHAPE) | FR_INPUT(BLOCK_SHAPE),
                            .attrs_size = sizeof(fr_window_attrs),
                            .parse = col2im_parse,
                            .infer = col2im_infer,
                            .run = col2im_run};
