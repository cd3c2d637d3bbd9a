/* Two-dimensional MaxPool with the channels first, which would otherwise spend most of its time on
 * transposing. A maximum is separable: down the window's rows first, then along the result. */
#include "kernels/pooling.h"
#include "ops/conv/pool.h"

typedef struct planes_job {
    const fr_pooling_kernels *kernels;
    const fr_window_axis *down, *across;
    const float *x;
    float *y;
    size_t line_length; /* of a row with its padding */
    char *lines;
    size_t line_stride;
} planes_job;

static size_t padded_length(const fr_window_axis *across) {
    const int64_t reach =
        (across->output - 1) * across->stride + (across->kernel - 1) * across->dilation;
    return (size_t)FR_MAX(reach + 1, across->pad_begin + across->input);
}

static void pool_rows(const void *context, size_t begin, size_t end, size_t thread) {
    const planes_job *job = context;
    const fr_window_axis *down = job->down, *across = job->across;
    float *line = (float *)(job->lines + thread * job->line_stride);
    for (size_t i = 0; i < job->line_length; i++)
        line[i] = -INFINITY;
    const size_t width = (size_t)across->input;
    for (size_t row = begin; row < end; row++) {
        const int64_t position = (int64_t)(row % (size_t)down->output);
        int64_t first, last;
        fr_window_taps_inside(down, position, &first, &last);
        const int64_t top =
            first < last ? position * down->stride + first * down->dilation - down->pad_begin : 0;
        const float *source =
            job->x + (row / (size_t)down->output * (size_t)down->input + (size_t)top) * width;
        job->kernels->largest_along(line + across->pad_begin, source, width, 1,
                                    (size_t)(last - first), (size_t)down->dilation * width);
        job->kernels->largest_along(job->y + row * (size_t)across->output, line,
                                    (size_t)across->output, (size_t)across->stride,
                                    (size_t)across->kernel, (size_t)across->dilation);
    }
}

bool fr_pool_suits_planes(const fr_pool_attrs *pool, const fr_window *window) {
    const fr_window_axis *across = &window->axes[1];
    return pool->kind == FR_POOL_MAX && !pool->is_channels_last && window->rank == 2 &&
           across->output >= 16 && padded_length(across) <= 2 * (size_t)across->input;
}

fr_status fr_pool_planes(fr_call *call, const fr_window *window) {
    planes_job job = {.kernels = call->kernels->pooling,
                      .down = &window->axes[0],
                      .across = &window->axes[1],
                      .x = fr_call_read(call, 0, FR_FLOAT32),
                      .y = fr_call_write(call, 0, FR_FLOAT32),
                      .line_length = padded_length(&window->axes[1])};
    job.lines =
        fr_call_thread_scratch(call, fr_size_mul(job.line_length, sizeof(float)), &job.line_stride);
    if (!job.x || !job.y || !job.lines)
        return fr_out_of_memory(call->err);
    const size_t taps = (size_t)(FR_MIN(job.down->kernel, job.down->input) + job.across->kernel);
    fr_parallel(call->pool, call->outputs[0]->count / (size_t)job.across->output,
                fr_size_mul(taps / 8 + 2, job.line_length), pool_rows, &job);
    return FR_OK;
}
