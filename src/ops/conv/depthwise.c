/* Padding is never materialised: the kernel reads through a table of pixel pointers, in which a
 * margin is a pointer to zeros. */
#include "ops/conv/depthwise.h"

static const float **fill_line(const fr_depthwise *job, const float **entry, const float *row,
                               int64_t column) {
    for (size_t i = 0; i < job->line_length; i++, column += job->line_step)
        *entry++ = (uint64_t)column < (uint64_t)job->across.input
                       ? row + (size_t)column * job->channels
                       : job->zeros;
    return entry;
}

void fr_depthwise_convolve(const fr_depthwise *job, const fr_depthwise_row *row, size_t thread) {
    const fr_convolution *conv = job->conv;
    const fr_window_axis *down = &job->down, *across = &job->across;
    const size_t channels = job->channels, row_stride = (size_t)across->input * channels;
    const float **table = (const float **)(job->tables + thread * job->table_stride);
    const int64_t position = (int64_t)row->position;
    int64_t first_tap, end_tap;
    fr_window_taps_inside(down, position, &first_tap, &end_tap);
    const size_t first_source =
        (size_t)(position * down->stride + first_tap * down->dilation - down->pad_begin) %
        FR_MAX(row->held_rows, 1);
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

    for (size_t index = row->first_block; index < row->end_block; index++) {
        const size_t column = index * FR_DEPTHWISE_PIXELS;
        const float **entry = table;
        size_t source = first_source;
        for (int64_t tap = first_tap; tap < end_tap; tap++, source += (size_t)down->dilation) {
            source -= source < row->held_rows ? 0 : row->held_rows;
            for (int64_t line = 0; line < (int64_t)job->lines_per_row; line++)
                entry = fill_line(job, entry, row->x + source * row_stride,
                                  (int64_t)column * across->stride + line * across->dilation -
                                      across->pad_begin);
        }
        block.y = row->y + column * channels;
        block.pixel_count = FR_MIN(FR_DEPTHWISE_PIXELS, (size_t)across->output - column);
        job->kernel(&block);
        if (fr_activation_needs_pass(&conv->attrs->activation))
            job->kernels->activation->apply(&conv->attrs->activation, block.y, block.y,
                                            block.pixel_count * channels);
    }
}

/* A kernel made for the width and stride loads each pixel once. For any other shape, every tap is
 * a line of its own for the kernel of width one. */
static void choose_kernel(fr_depthwise *job) {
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

fr_status fr_depthwise_init(fr_call *call, const fr_convolution *conv, fr_depthwise *job) {
    const fr_window *window = &conv->window;
    *job = (fr_depthwise){.kernels = call->kernels,
                          .conv = conv,
                          .channels = conv->groups * conv->group_outputs,
                          .down = window->rank == 2 ? window->axes[0] : fr_unit_axis,
                          .across = window->axes[window->rank - 1]};
    choose_kernel(job);
    job->blocks_per_row = fr_ceil_div((size_t)job->across.output, FR_DEPTHWISE_PIXELS);
    job->zeros = FR_NEW(call->scratch, float, job->channels);
    const size_t entry_count = (size_t)job->down.kernel * job->lines_per_row * job->line_length;
    job->tables = fr_call_thread_scratch(call, fr_size_mul(entry_count, sizeof(const float *)),
                                         &job->table_stride);
    return job->zeros && job->tables ? FR_OK : fr_out_of_memory(call->err);
}

/* ---- Whole images ---- */

typedef struct image_job {
    fr_depthwise depthwise;
    fr_image x;
} image_job;

static void convolve_blocks(const void *context, size_t begin, size_t end, size_t thread) {
    const image_job *job = context;
    const fr_depthwise *d = &job->depthwise;
    const size_t height = (size_t)d->down.output;
    for (size_t row = begin / d->blocks_per_row; begin < end; row++) {
        const size_t row_start = row * d->blocks_per_row;
        const size_t stop = FR_MIN(end, row_start + d->blocks_per_row);
        const fr_depthwise_row part = {.x = job->x.data + row / height * job->x.batch_stride,
                                       .held_rows = (size_t)d->down.input,
                                       .y = d->conv->y +
                                            row * (size_t)d->across.output * d->channels,
                                       .position = row % height,
                                       .first_block = begin - row_start,
                                       .end_block = stop - row_start};
        fr_depthwise_convolve(d, &part, thread);
        begin = stop;
    }
}

fr_status fr_conv_depthwise(fr_call *call, const fr_convolution *conv) {
    image_job job;
    /* With several outputs for each input, repeating the inputs makes it one for each. */
    FR_TRY(fr_image_stage(call,
                          &(fr_staging){.is_channels_last = conv->attrs->reads_channels_last,
                                        .repeats = conv->group_outputs},
                          &job.x));
    FR_TRY(fr_depthwise_init(call, conv, &job.depthwise));
    fr_parallel(call->pool,
                conv->batch * (size_t)job.depthwise.down.output * job.depthwise.blocks_per_row,
                (conv->window.tap_count + 4) * job.x.channels, convolve_blocks, &job);
    return FR_OK;
}
