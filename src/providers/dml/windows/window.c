/* Convolutions, pools and Resize, all with their channels first. */
#include "ops/conv/conv.h"
#include "ops/conv/pool.h"
#include "ops/image/resize.h"
#include "ops/registry.h"
#include "providers/dml/windows/lowering.h"

#define MOST_WINDOW_AXES 3

/* DirectML's windows have two axes at least, so a line is an image of one row. */
static fr_dml_view view_as_image(const fr_value *tensor) {
    return tensor->rank == 3
               ? FR_DML_VIEW_AS(tensor, tensor->dims[0], tensor->dims[1], 1, tensor->dims[2])
               : fr_dml_view_of(tensor);
}

/* The padding at the end that gives the output its size; negative if some input is left over. */
static int64_t implied_pad_end(const fr_window_axis *axis, bool is_transposed) {
    const int64_t steps = (is_transposed ? axis->input : axis->output) - 1;
    const int64_t covered = steps * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
    return covered - axis->pad_begin - (is_transposed ? axis->output : axis->input);
}

static fr_status describe_axis(fr_dml_job *job, const fr_window_axis *axis, bool is_transposed) {
    fr_dml_operator *op = &job->op;
    const int64_t implied = implied_pad_end(axis, is_transposed);
    const bool keeps_end = !is_transposed && axis->pad_end - implied < axis->stride;
    const int64_t after = FR_MAX(implied, keeps_end ? axis->pad_end : 0);
    const int64_t reach = FR_MAX(axis->stride, axis->kernel * axis->dilation);
    if (axis->pad_begin < 0 || FR_MAX(FR_MAX(axis->pad_begin, after), reach) > INT32_MAX)
        return fr_dml_refuse(job, "its window is beyond DirectML's range");
    const uint32_t i = op->axis_count++;
    op->window.strides[i] = (uint32_t)axis->stride;
    op->window.sizes[i] = (uint32_t)axis->kernel;
    op->window.dilations[i] = (uint32_t)axis->dilation;
    op->window.before[i] = (uint32_t)axis->pad_begin;
    op->window.after[i] = (uint32_t)after;
    op->window.output_padding[i] = is_transposed ? (uint32_t)(after - implied) : 0;
    return FR_OK;
}

static fr_status describe_window(fr_dml_job *job, const fr_window_attrs *attrs,
                                 const int64_t *kernel, fr_window *window) {
    const fr_value *x = job->call.inputs[0], *y = job->call.outputs[0];
    fr_window_resolve(window, attrs, x->rank - 2, &x->dims[2], kernel, &y->dims[2]);
    if (window->rank > MOST_WINDOW_AXES)
        return fr_dml_refuse(job, "DirectML's windows have at most %d axes", MOST_WINDOW_AXES);
    if (window->rank == 1)
        FR_TRY(describe_axis(job, &fr_unit_axis, attrs->is_transposed));
    for (int i = 0; i < window->rank; i++)
        FR_TRY(describe_axis(job, &window->axes[i], attrs->is_transposed));
    return FR_OK;
}

static fr_status describe_convolution(fr_dml_job *job) {
    const fr_conv_attrs *conv = job->call.attrs;
    const fr_value *const *inputs = job->call.inputs;
    const fr_dml_view y = view_as_image(job->call.outputs[0]);
    const int64_t channels[2 + MOST_WINDOW_AXES] = {1, y.axes.dims[1], 1, 1, 1};
    fr_dml_operator *op = fr_dml_begin(job, (fr_dml_function){.type = FR_DML_CONVOLUTION});
    op->groups = (uint32_t)conv->groups;
    op->mode = conv->window.is_transposed ? FR_DML_CONVOLUTION_DIRECTION_BACKWARD
                                          : FR_DML_CONVOLUTION_DIRECTION_FORWARD;
    fr_window window;
    FR_TRY(describe_window(job, &conv->window, &inputs[1]->dims[2], &window));
    return FR_DML_DISPATCH(job, view_as_image(inputs[0]), view_as_image(inputs[1]),
                           fr_dml_view_as(inputs[2], channels, y.axes.rank), y);
}

/* ---- Pools ---- */

static fr_status describe_pool(fr_dml_job *job) {
    const fr_pool_attrs *pool = job->call.attrs;
    const bool averages = pool->kind == FR_POOL_AVERAGE;
    fr_dml_begin(job, (fr_dml_function){.type = (fr_dml_type)job->variant})->mode =
        pool->counts_padding;
    fr_window window;
    FR_TRY(describe_window(job, &pool->window, NULL, &window));
    for (const fr_window_axis *axis = window.axes; averages && axis < window.axes + window.rank;
         axis++) {
        if (axis->dilation != 1)
            return fr_dml_refuse(job, "it averages a dilated window");
        if (pool->counts_padding && implied_pad_end(axis, false) > axis->pad_end)
            return fr_dml_refuse(job, "it counts the padding of a window that passes its end");
    }
    return FR_DML_DISPATCH(job, view_as_image(job->call.inputs[0]),
                           view_as_image(job->call.outputs[0]));
}

static const char *object_to_indices(const fr_gpu_backend *backend, const fr_node *node) {
    (void)backend;
    return node->outputs[1] ? "the positions of the maxima are wanted" : NULL;
}

/* ---- Resize ---- */

/* DirectML's own choice of the nearest element rounds differently from ONNX's. */
static fr_status describe_repetition(fr_dml_job *job, const fr_resize_axis *axes) {
    const fr_value *x = job->call.inputs[0];
    fr_dml_view view = {.tensor = x};
    for (int i = 0; i < x->rank; i++) {
        const size_t times = axes[i].out / axes[i].in;
        const int32_t *positions =
            axes[i].changes ? fr_resize_positions(&job->call, &axes[i]) : NULL;
        if (axes[i].changes && !positions)
            return fr_out_of_memory(job->call.err);
        bool repeats = times * axes[i].in == axes[i].out;
        for (size_t j = 0; repeats && positions && j < axes[i].out; j++)
            repeats = (size_t)positions[j] == j / times;
        if (!repeats)
            return fr_dml_refuse(job, "it does not repeat each element equally often");
        fr_dml_view_append(&view, x->dims[i], fr_gpu_stride(x, i));
        fr_dml_view_append(&view, (int64_t)times, 0);
    }
    return fr_dml_copy_view(job, &view);
}

/* Output position p lies at p / scale - offset in the input. */
static fr_status describe_interpolation(fr_dml_job *job, const fr_resize_axis *axes) {
    const fr_value *x = job->call.inputs[0];
    const int added = fr_dml_added_axes(x->rank);
    fr_dml_operator *op = fr_dml_begin(job, (fr_dml_function){.type = FR_DML_RESAMPLE1});
    op->axis_count = (uint32_t)FR_MIN(added + x->rank, FR_DML_MOST_AXES);
    for (int i = 0; i < (int)op->axis_count; i++) {
        const fr_resize_axis *axis =
            i >= added && axes[i - added].changes ? &axes[i - added] : NULL;
        const double first = axis ? fr_resize_coordinate(job->call.attrs, axis, 0) : 0;
        const double step =
            axis && axis->out > 1 ? fr_resize_coordinate(job->call.attrs, axis, 1) - first : 1;
        if (step <= 0)
            return fr_dml_refuse(job, "it stretches a single element");
        op->resampling.scales[i] = (float)(1 / step);
        op->resampling.offsets[i] = (float)-first;
    }
    return FR_DML_DISPATCH(job, fr_dml_view_of(x), fr_dml_view_of(job->call.outputs[0]));
}

static fr_status describe_resize(fr_dml_job *job) {
    fr_resize_axis axes[FR_MAX_RANK];
    FR_TRY(fr_resize_measure(&job->call, axes));
    if (!job->call.inputs[0]->count)
        return fr_dml_refuse(job, "DirectML takes no empty tensors");
    return ((const fr_resize_attrs *)job->call.attrs)->mode == FR_RESIZE_NEAREST
               ? describe_repetition(job, axes)
               : describe_interpolation(job, axes);
}

static const char *object_to_resize(const fr_gpu_backend *backend, const fr_node *node) {
    (void)backend;
    const fr_resize_attrs *resize = node->attrs;
    if (resize->transform == FR_RESIZE_CROP)
        return "it crops as well";
    if (resize->mode == FR_RESIZE_NEAREST)
        return NULL;
    if (!fr_dtype_in(node->outputs[0]->info.dtype, FR_FLOATS))
        return "it filters integers";
    return resize->mode == FR_RESIZE_LINEAR && !resize->antialiases ? NULL
                                                                    : "DirectML lacks its filter";
}

#define RESIZE(op, unread)                                                                         \
    FR_DML_LOWERING(op, describe_resize, .host_inputs = (unread), .object = object_to_resize)

const fr_dml_lowering fr_dml_window_lowerings[] = {
    FR_DML_ACTIVATED(fr_op_conv, describe_convolution, .is_heavy = true),
    FR_DML_ACTIVATED(fr_op_conv_transpose, describe_convolution, .is_heavy = true),
    FR_DML_LOWERING(fr_op_average_pool, describe_pool, .variant = FR_DML_AVERAGE_POOLING,
                    .is_heavy = true),
    FR_DML_LOWERING(fr_op_max_pool, describe_pool, .variant = FR_DML_MAX_POOLING2, .is_heavy = true,
                    .object = object_to_indices),
    RESIZE(fr_op_resize, FR_INPUT(1)),
    RESIZE(fr_op_resize_10, 0),
    RESIZE(fr_op_upsample, 0),
    RESIZE(fr_op_upsample_1, 0),
    {.describe = NULL},
};
