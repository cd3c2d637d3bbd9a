/* Depthwise convolution in one or two dimensions. Padding is never materialised: the kernel reads
 * through a table of pixel pointers, in which a margin is a pointer to zeros. */
#include "kernels/depthwise.h"

#include "ops/conv/conv.h"

typedef struct depthwise_job {
    const fr_kernels *kernels;
    const fr_convolution *conv;
    fr_image x;
    fr_window_axis down, across;
    const float *zeros;
    fr_depthwise_kernel kernel;
    size_t lines_per_row; /* of the table, for each row of taps: 1, or one for every tap */
    size_t line_length;
    int64_t line_step; /* in pixels */
    size_t blocks_per_row;
    char *tables;
    size_t table_stride;
} depthwise_job;

static const float **fill_line(const depthwise_job *job, const float **entry, const float *row,
                               int64_t column) {
    for (size_t i = 0; i < job->line_length; i++, column += job->line_step)
        *entry++ = (uint64_t)column < (uint64_t)job->across.input
                       ? row + (size_t)column * job->x.channels
                       : job->zeros;
    return entry;
}

static void convolve_row(const depthwise_job *job, size_t row, size_t first_block, size_t end_block,
                         const float **table) {
    const fr_convolution *conv = job->conv;
    const fr_window_axis *down = &job->down, *across = &job->across;
    const size_t channels = job->x.channels, row_stride = (size_t)across->input * channels;
    const float *image = job->x.data + row / (size_t)down->output * job->x.batch_stride;
    const int64_t position = (int64_t)(row % (size_t)down->output);
    int64_t first_tap, end_tap;
    fr_window_taps_inside(down, position, &first_tap, &end_tap);
    const size_t width = job->kernels->gemm->tile_columns;
    fr_depthwise_block block = {
        .pixels = table,
        .line_count = (size_t)(end_tap - first_tap) * job->lines_per_row,
        .weights = conv->weights.panels +
                   (first_tap < end_tap ? (size_t)(first_tap * across->kernel) * width : 0),
        .panel_stride = conv->weights.depth * width,
        .bias = conv->bias ? conv->bias : job->zeros,
        .channels = channels,
        .bounds = fr_activation_bounds(&conv->attrs->activation)};

    for (size_t index = first_block; index < end_block; index++) {
        const size_t column = index * FR_DEPTHWISE_PIXELS;
        const float **entry = table;
        for (int64_t tap = first_tap; tap < end_tap; tap++) {
            const int64_t source = position * down->stride + tap * down->dilation - down->pad_begin;
            for (int64_t line = 0; line < (int64_t)job->lines_per_row; line++)
                entry = fill_line(job, entry, image + (size_t)source * row_stride,
                                  (int64_t)column * across->stride + line * across->dilation -
                                      across->pad_begin);
        }
        block.y = conv->y + (row * (size_t)across->output + column) * channels;
        block.pixel_count = FR_MIN(FR_DEPTHWISE_PIXELS, (size_t)across->output - column);
        job->kernel(&block);
        if (fr_activation_needs_pass(&conv->attrs->activation))
            job->kernels->activation->apply(&conv->attrs->activation, block.y, block.y,
                                            block.pixel_count * channels);
    }
}

static void convolve_blocks(const void *context, size_t begin, size_t end, size_t thread) {
    const depthwise_job *job = context;
    const float **table = (const float **)(job->tables + thread * job->table_stride);
    for (size_t row = begin / job->blocks_per_row; begin < end; row++) {
        const size_t row_start = row * job->blocks_per_row;
        const size_t stop = FR_MIN(end, row_start + job->blocks_per_row);
        convolve_row(job, row, begin - row_start, stop - row_start, table);
        begin = stop;
    }
}

/* A kernel made for the width and stride loads each pixel once. For any other shape, every tap is
 * a line of its own for the kernel of width one. */
static void choose_kernel(depthwise_job *job) {
    const fr_window_axis *across = &job->across;
    const fr_depthwise_kernels *kernels = job->kernels->depthwise;
    const bool has_shape = across->dilation == 1 && across->kernel <= FR_DEPTHWISE_MOST_WIDTH &&
                           across->stride <= FR_DEPTHWISE_MOST_STRIDE;
    job->kernel = has_shape ? kernels->by_shape[across->kernel - 1][across->stride - 1] : NULL;
    job->lines_per_row = job->kernel ? 1 : (size_t)across->kernel;
    job->line_step = job->kernel ? 1 : across->stride;
    job->line_length =
        job->kernel ? fr_depthwise_line_length((size_t)across->kernel, (size_t)across->stride)
                    : FR_DEPTHWISE_PIXELS;
    if (!job->kernel)
        job->kernel = kernels->by_shape[0][0];
}

fr_status fr_conv_depthwise(fr_call *call, const fr_convolution *conv) {
    static const fr_window_axis single_row = {1, 1, 1, 1, 1, 0, 0};
    const fr_window *window = &conv->window;
    depthwise_job job = {.kernels = call->kernels,
                         .conv = conv,
                         .down = window->rank == 2 ? window->axes[0] : single_row,
                         .across = window->axes[window->rank - 1]};
    /* With several outputs for each input, repeating the inputs makes it one for each. */
    FR_TRY(fr_image_stage(call,
                          &(fr_staging){.is_channels_last = conv->attrs->reads_channels_last,
                                        .repeats = conv->group_outputs},
                          &job.x));
    choose_kernel(&job);
    job.blocks_per_row = fr_ceil_div((size_t)job.across.output, FR_DEPTHWISE_PIXELS);
    job.zeros = FR_NEW(call->scratch, float, job.x.channels);
    const size_t entry_count = (size_t)job.down.kernel * job.lines_per_row * job.line_length;
    job.tables = fr_call_thread_scratch(call, fr_size_mul(entry_count, sizeof(const float *)),
                                        &job.table_stride);
    if (!job.zeros || !job.tables)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, conv->batch * (size_t)job.down.output * job.blocks_per_row,
                (window->tap_count + 4) * job.x.channels, convolve_blocks, &job);
    return FR_OK;
}
