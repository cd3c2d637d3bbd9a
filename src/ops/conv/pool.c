#include "ops/conv/pool.h"

#include <math.h>

#include "kernels/pooling.h"
#include "ops/registry.h"

double fr_pool_parse_power(fr_parser *parser) {
    return parser->opset < 2 ? fr_attr_float(parser, "p", 2)
                             : (double)fr_attr_int_in(parser, "p", 2, 1, INT32_MAX);
}

static fr_status pool_parse(fr_parser *parser, void *attrs) {
    fr_pool_attrs *pool = attrs;
    pool->kind = *(const fr_pool_kind *)parser->op->variant;
    fr_attr_require(parser, "kernel_shape");
    pool->window.rounds_up = fr_attr_bool(parser, "ceil_mode", false);
    switch (pool->kind) {
    case FR_POOL_MAX:
        pool->indexes_column_major = fr_attr_bool(parser, "storage_order", false);
        break;
    case FR_POOL_AVERAGE:
        pool->counts_padding = fr_attr_bool(parser, "count_include_pad", false);
        break;
    case FR_POOL_LP: pool->power = fr_pool_parse_power(parser); break;
    }
    return fr_window_parse(parser, &pool->window);
}

static fr_status pool_infer(fr_inference *inference) {
    const fr_pool_attrs *pool = inference->attrs;
    const fr_dtypes bytes = FR_ONLY(FR_INT8) | FR_ONLY(FR_UINT8);
    FR_TRY(fr_expect_dtype(inference, 0, FR_FLOATS | (pool->kind == FR_POOL_MAX ? bytes : 0)));
    FR_TRY(fr_expect_rank(inference, 0, 3, FR_MAX_RANK));
    const fr_info *x = inference->inputs[0];
    fr_info *y = &inference->outputs[0];
    const int first = fr_first_spatial_axis(pool->is_channels_last);
    fr_info_set_like(y, x->dtype, x);
    FR_TRY(fr_window_infer(inference, &pool->window, x->rank - 2, &x->dims[first], NULL,
                           &y->dims[first]));
    if (inference->output_count > 1)
        fr_info_set_like(&inference->outputs[1], FR_INT64, y);
    return FR_OK;
}

typedef struct pool_job {
    const fr_pooling_kernels *kernels;
    const fr_pool_attrs *pool;
    fr_window window;
    int64_t output_dims[FR_MAX_SPATIAL];
    fr_dtype dtype; /* that the kernels work in */
    const void *x;
    void *y;
    int64_t *indices;
    size_t channels; /* that lie together in a pixel */
    char *lists;     /* per thread: the pixels under a window */
    size_t list_stride;
} pool_job;

/* The pixels of an image that lie under one position of the window. */
typedef struct coverage {
    size_t *pixels, count;
    size_t divisor;
} coverage;

static void cover(const pool_job *job, const int64_t *position, coverage *under) {
    under->pixels[0] = 0;
    under->count = under->divisor = 1;
    for (int i = 0; i < job->window.rank; i++) {
        const fr_window_axis *axis = &job->window.axes[i];
        int64_t first, end;
        fr_window_taps_inside(axis, position[i], &first, &end);
        const size_t taps = (size_t)(end - first), step = (size_t)axis->dilation;
        const int64_t start = position[i] * axis->stride - axis->pad_begin;
        for (size_t outer = under->count; outer-- > 0;) {
            const size_t line = under->pixels[outer] * (size_t)axis->input + (size_t)start;
            for (size_t tap = 0; tap < taps; tap++)
                under->pixels[outer * taps + tap] = line + ((size_t)first + tap) * step;
        }
        under->count *= taps;
        /* What rounding up adds beyond the padding never counts. */
        const size_t room = (size_t)(axis->input + axis->pad_end - start);
        under->divisor *= job->pool->counts_padding
                              ? FR_MIN((size_t)axis->kernel, fr_ceil_div(room, step))
                              : taps;
    }
}

static void locate(const pool_job *job, size_t pixel, int64_t *position) {
    for (int i = job->window.rank; i-- > 0; pixel /= (size_t)job->output_dims[i])
        position[i] = (int64_t)(pixel % (size_t)job->output_dims[i]);
}

static void pool_in_kernel(const pool_job *job, size_t image, size_t output, size_t length,
                           const coverage *under) {
    const size_t pixel_bytes = job->channels * fr_dtype_size(job->dtype);
    const fr_pooling_run run = {
        .y = (char *)job->y + output * pixel_bytes,
        .x = (const char *)job->x + image * job->window.input_count * pixel_bytes,
        .length = length,
        .channels = job->channels,
        .pixels = under->pixels,
        .pixel_count = under->count,
        .step = length > 1 ? (size_t)job->window.axes[job->window.rank - 1].stride : 0,
        .divisor = (float)under->divisor};
    if (job->dtype != FR_FLOAT32)
        job->kernels->largest_byte(&run, job->dtype == FR_INT8);
    else
        (job->pool->kind == FR_POOL_MAX ? job->kernels->largest : job->kernels->average)(&run);
}

static size_t column_major(const fr_window *window, size_t pixel) {
    size_t index = 0;
    for (int i = window->rank; i-- > 0; pixel /= (size_t)window->axes[i].input)
        index = index * (size_t)window->axes[i].input + pixel % (size_t)window->axes[i].input;
    return index;
}

/* With the channels first, each plane is an image of one channel. */
static void pool_pixel_f64(const pool_job *job, size_t plane, size_t output,
                           const coverage *under) {
    const fr_pool_attrs *pool = job->pool;
    const double *x = (const double *)job->x + plane * job->window.input_count;
    double sum = 0, largest = -INFINITY;
    size_t best = under->count ? under->pixels[0] : 0;
    for (size_t i = 0; i < under->count; i++) {
        const double value = x[under->pixels[i]];
        sum += pool->kind == FR_POOL_LP ? pow(fabs(value), pool->power) : value;
        if (value > largest) {
            largest = value;
            best = under->pixels[i];
        }
    }
    ((double *)job->y)[output] = pool->kind == FR_POOL_MAX  ? largest
                                 : pool->kind == FR_POOL_LP ? pow(sum, 1 / pool->power)
                                                            : sum / (double)under->divisor;
    if (pool->indexes_column_major && under->count)
        best = column_major(&job->window, best);
    if (job->indices)
        job->indices[output] =
            under->count ? (int64_t)(plane * job->window.input_count + best) : -1;
}

static void pool_pixels(const void *context, size_t begin, size_t end, size_t thread) {
    const pool_job *job = context;
    coverage under = {.pixels = (size_t *)(job->lists + thread * job->list_stride)};
    FR_ASSUME(job->window.rank >= 1 && job->window.rank <= FR_MAX_SPATIAL);
    int64_t position[FR_MAX_SPATIAL];
    locate(job, begin, position);
    const int last = job->window.rank - 1;
    for (size_t output = begin, image = begin / job->window.output_count; output < end; output++) {
        cover(job, position, &under);
        if (job->kernels) {
            const int64_t run_end = fr_window_run_end(&job->window.axes[last], position[last]);
            const size_t length = FR_MIN((size_t)(run_end - position[last]), end - output);
            pool_in_kernel(job, image, output, length, &under);
            output += length - 1;
            position[last] += (int64_t)length - 1;
        } else {
            pool_pixel_f64(job, image, output, &under);
        }
        image += !fr_next_position(position, job->output_dims, job->window.rank);
    }
}

static fr_status run_job(fr_call *call, pool_job *job) {
    size_t most_pixels = 1;
    for (int i = 0; i < job->window.rank; i++) {
        const fr_window_axis *axis = &job->window.axes[i];
        job->output_dims[i] = axis->output;
        most_pixels *= (size_t)FR_MAX(FR_MIN(axis->kernel, axis->input), 1);
    }
    job->lists =
        fr_call_thread_scratch(call, fr_size_mul(most_pixels, sizeof(size_t)), &job->list_stride);
    if (!job->lists || !job->x || !job->y)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, call->outputs[0]->count / job->channels,
                most_pixels * (job->channels / 8 + 2) + 10, pool_pixels, job);
    return FR_OK;
}

static fr_status pool_run(fr_call *call) {
    const fr_pool_attrs *pool = call->attrs;
    const fr_value *x = call->inputs[0],
                   *indices = call->output_count > 1 ? call->outputs[1] : NULL;
    const int first = fr_first_spatial_axis(pool->is_channels_last);
    pool_job job = {.pool = pool, .channels = 1, .indices = indices ? indices->data : NULL};
    fr_window_resolve(&job.window, &pool->window, x->rank - 2, &x->dims[first], NULL,
                      &call->outputs[0]->dims[first]);
    if (indices || x->dtype == FR_FLOAT64 || pool->kind == FR_POOL_LP) {
        job.x = fr_call_read(call, 0, FR_FLOAT64);
        job.y = fr_call_write(call, 0, FR_FLOAT64);
        return run_job(call, &job);
    }
    if (fr_pool_suits_planes(pool, &job.window))
        return fr_pool_planes(call, &job.window);
    job.kernels = call->kernels->pooling;
    job.dtype = pool->is_channels_last && fr_dtype_size(x->dtype) == 1 ? x->dtype : FR_FLOAT32;
    if (job.dtype != FR_FLOAT32) {
        job.x = x->count ? x->data : call->outputs[0]->data; /* none of it is read then */
        job.y = call->outputs[0]->data;
        job.channels = (size_t)x->dims[x->rank - 1];
        return run_job(call, &job);
    }
    fr_image image;
    FR_TRY(fr_image_stage(
        call, &(fr_staging){.is_channels_last = pool->is_channels_last, .repeats = 1}, &image));
    job.x = image.data;
    job.y = fr_image_begin_output(call, pool->is_channels_last);
    job.channels = image.channels;
    FR_TRY(run_job(call, &job));
    return fr_image_end_output(call, pool->is_channels_last, job.y);
}

#define POOL_OP(op_name, kind, most_outputs)                                                       \
    {                                                                                              \
        .name = (op_name),                                                                         \
        .since_opset = 1,                                                                          \
        .inputs = {1, 1},                                                                          \
        .outputs = {1, most_outputs},                                                              \
        .attrs_size = sizeof(fr_pool_attrs),                                                       \
        .variant = &(const fr_pool_kind){kind},                                                    \
        .parse = pool_parse,                                                                       \
        .infer = pool_infer,                                                                       \
        .run = pool_run,                                                                           \
    }

const fr_op fr_op_max_pool = POOL_OP("MaxPool", FR_POOL_MAX, 2);
const fr_op fr_op_average_pool = POOL_OP("AveragePool", FR_POOL_AVERAGE, 1);
const fr_op fr_op_lp_pool = POOL_OP("LpPool", FR_POOL_LP, 1);
