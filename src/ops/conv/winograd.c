/* 3x3 convolutions by Winograd's method.
 *
 * A chunk of tiles is transformed, then multiplied panel by panel, point by point. The filter is
 * transformed as it is needed, from the ordinary packed weights: that costs a few percent of the
 * arithmetic, where stored transforms would take four times the memory and its bandwidth. */
#include "kernels/winograd.h"

#include <string.h>

#include "ops/conv/conv.h"

#define TILE FR_WINOGRAD_TILE
#define PATCH FR_WINOGRAD_PATCH
#define POINTS FR_WINOGRAD_POINTS

/* Enough to make the filter's transform cheap, few enough to stay near L2 (Zen 3). */
#define MOST_CHUNK_TILES 54

typedef struct winograd_job {
    const fr_kernels *kernels;
    const fr_convolution *conv;
    fr_pool *chunk_pool; /* shares out each chunk, when there are too few to share out themselves */
    fr_image x;
    const float *zeros;
    size_t tiles_down, tiles_across, tile_count, chunk_tiles;
    size_t input_stride, filter_stride, product_stride; /* between points */
    char *inputs, *panel_rooms;                         /* scratch, by thread */
    size_t inputs_stride, panel_room_stride;
    atomic_bool *met_non_finite;
} winograd_job;

typedef struct chunk {
    const winograd_job *job;
    size_t first_tile, tile_count;
    float *inputs; /* [point][tile][channel] */
    size_t thread;
    fr_strips strips;
} chunk;

typedef struct corner {
    size_t image, row, column;
} corner;

static corner corner_of(const winograd_job *job, size_t tile) {
    const size_t line = tile / job->tiles_across;
    return (corner){line / job->tiles_down, line % job->tiles_down * TILE,
                    tile % job->tiles_across * TILE};
}

static void transform_inputs(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const chunk *c = context;
    const winograd_job *job = c->job;
    const fr_window_axis *axes = job->conv->window.axes;
    for (size_t tile = begin; tile < end; tile++) {
        const corner at = corner_of(job, c->first_tile + tile);
        const float *image = job->x.data + at.image * job->x.batch_stride, *pixels[POINTS];
        for (size_t i = 0; i < PATCH; i++) {
            for (size_t j = 0; j < PATCH; j++) {
                /* A position in the padding before the image wraps round to a huge one. */
                const size_t row = at.row + i - (size_t)axes[0].pad_begin;
                const size_t column = at.column + j - (size_t)axes[1].pad_begin;
                const bool is_inside =
                    row < (size_t)axes[0].input && column < (size_t)axes[1].input;
                pixels[i * PATCH + j] =
                    is_inside ? image + row * job->x.strides[0] + column * job->x.strides[1]
                              : job->zeros;
            }
        }
        job->kernels->winograd->input(c->inputs + tile * job->x.channels, job->input_stride, pixels,
                                      job->x.channels);
    }
}

/* For one point; `strip` lacks only its rows. */
static void multiply_tiles(const chunk *c, const float *inputs, fr_gemm_strip *strip) {
    const fr_gemm_kernels *gemm = c->job->kernels->gemm;
    for (size_t i = 0, tile = 0; i < c->strips.count; i++) {
        strip->rows = fr_strip_height(c->strips, i);
        for (size_t row = 0; row < strip->rows; row++, tile++) {
            strip->a[row] = inputs + tile * c->job->x.channels;
            strip->c_offsets[row] = tile * gemm->tile_columns;
        }
        gemm->strip[strip->rows - 1](strip);
    }
}

static void finish_tiles(const chunk *c, const float *products, size_t column, size_t columns) {
    const winograd_job *job = c->job;
    const fr_convolution *conv = job->conv;
    const size_t height = (size_t)conv->window.axes[0].output,
                 width = (size_t)conv->window.axes[1].output;
    fr_winograd_tile tile = {.point_stride = job->product_stride,
                             .bias = conv->bias ? conv->bias + column : NULL,
                             .channels = columns,
                             .row_stride = width * conv->group_outputs,
                             .pixel_stride = conv->group_outputs,
                             .bounds = fr_activation_bounds(&conv->attrs->activation)};
    for (size_t i = 0; i < c->tile_count; i++) {
        const corner at = corner_of(job, c->first_tile + i);
        const size_t offset =
            (at.image * height + at.row) * tile.row_stride + at.column * tile.pixel_stride + column;
        tile.points = products + i * job->kernels->gemm->tile_columns;
        tile.y = conv->y + offset;
        tile.residual = conv->residual ? conv->residual + offset : NULL;
        tile.height = FR_MIN(TILE, height - at.row);
        tile.width = FR_MIN(TILE, width - at.column);
        if (!job->kernels->winograd->output(&tile))
            atomic_store_explicit(job->met_non_finite, true, memory_order_relaxed);
    }
}

static void multiply_panels(const void *context, size_t begin, size_t end, size_t thread) {
    const chunk *c = context;
    const winograd_job *job = c->job;
    const fr_gemm_kernels *gemm = job->kernels->gemm;
    const size_t depth = job->x.channels,
                 panel_size = job->conv->weights.depth * gemm->tile_columns;
    float *filter = (float *)(job->panel_rooms + (c->thread + thread) * job->panel_room_stride);
    float *products = filter + PATCH * job->filter_stride;
    const size_t prefetch_count =
        POINTS * c->strips.count * fr_ceil_div(depth, FR_GEMM_PREFETCH_DEPTH);
    const fr_gemm_span span = {.depth = depth};
    for (size_t index = begin; index < end; index++) {
        const float *panel = job->conv->weights.panels + index * panel_size;
        const size_t column = index * gemm->tile_columns;
        fr_gemm_strip strip = {
            .columns = FR_MIN(gemm->tile_columns, job->conv->group_outputs - column),
            .spans = &span,
            .span_count = 1,
            .bounds = fr_activation_bounds(&(fr_activation){0}),
            .prefetch = (uintptr_t)(panel + panel_size),
            .prefetch_step_bytes = fr_ceil_div(panel_size * sizeof(float), prefetch_count)};
        if (strip.columns < gemm->tile_columns) /* the output's transform reads whole panels */
            memset(products, 0, POINTS * job->product_stride * sizeof(float));
        for (size_t point = 0; point < POINTS; point++) {
            if (point % PATCH == 0)
                job->kernels->winograd->filter(filter, job->filter_stride, panel, depth,
                                               point / PATCH);
            strip.b = filter + point % PATCH * job->filter_stride;
            strip.c = products + point * job->product_stride;
            multiply_tiles(c, c->inputs + point * job->input_stride, &strip);
        }
        finish_tiles(c, products, column, strip.columns);
    }
}

static void convolve_chunks(const void *context, size_t begin, size_t end, size_t thread) {
    const winograd_job *job = context;
    const size_t panel_count =
        fr_ceil_div(job->conv->group_outputs, job->kernels->gemm->tile_columns);
    for (size_t first = begin * job->chunk_tiles; first < end * job->chunk_tiles;
         first += job->chunk_tiles) {
        const size_t count = FR_MIN(job->chunk_tiles, job->tile_count - first);
        const chunk c = {
            job,    first,
            count,  (float *)(job->inputs + thread * job->inputs_stride),
            thread, fr_strips_of(job->kernels->gemm, count, job->kernels->gemm->tile_columns)};
        fr_parallel(job->chunk_pool, c.tile_count, 16 * job->x.channels, transform_inputs, &c);
        fr_parallel(job->chunk_pool, panel_count, POINTS * c.tile_count * job->x.channels,
                    multiply_panels, &c);
    }
}

/* An odd number of cache lines, so that the points of a tile fall in different sets. */
static size_t spread(size_t count) {
    const size_t line = FR_ALIGNMENT / sizeof(float);
    return (fr_ceil_div(count, line) | 1) * line;
}

/* Costs are cycles for one image, so that a batch does not change the method or the result. */
bool fr_conv_suits_winograd(const fr_convolution *conv) {
    const fr_window_axis *axes = conv->window.axes;
    if (conv->window.rank != 2 || conv->groups != 1)
        return false;
    for (int i = 0; i < 2; i++)
        if (axes[i].kernel != 3 || axes[i].stride != 1 || axes[i].dilation != 1)
            return false;
    const double inputs = (double)conv->group_inputs, outputs = (double)conv->group_outputs;
    const double tiles = (double)(fr_ceil_div((size_t)axes[0].output, TILE) *
                                  fr_ceil_div((size_t)axes[1].output, TILE));
    const double direct = 9 * (double)conv->window.output_count * inputs * outputs / 16;
    const double products = POINTS * tiles * (inputs + 12) * outputs / 16;
    const double transforms =
        24 * tiles * (inputs + outputs) + 8 * inputs * outputs * ceil(tiles / MOST_CHUNK_TILES);
    return inputs >= 8 && outputs >= 8 && 1.15 * (products + transforms) < direct;
}

fr_status fr_conv_winograd(fr_call *call, const fr_convolution *conv) {
    atomic_bool met_non_finite = false;
    const fr_gemm_kernels *gemm = call->kernels->gemm;
    winograd_job job = {.kernels = call->kernels,
                        .conv = conv,
                        .tiles_down = fr_ceil_div((size_t)conv->window.axes[0].output, TILE),
                        .tiles_across = fr_ceil_div((size_t)conv->window.axes[1].output, TILE),
                        .met_non_finite = &met_non_finite};
    FR_TRY(fr_image_stage(
        call, &(fr_staging){.is_channels_last = conv->attrs->reads_channels_last, .repeats = 1},
        &job.x));
    job.tile_count = conv->batch * job.tiles_down * job.tiles_across;
    job.chunk_tiles = fr_ceil_div(job.tile_count, fr_ceil_div(job.tile_count, MOST_CHUNK_TILES));
    const size_t chunk_count = fr_ceil_div(job.tile_count, job.chunk_tiles);
    const bool are_few = chunk_count < 2 * fr_pool_thread_count(call->pool);
    job.chunk_pool = are_few ? call->pool : NULL;

    job.input_stride = spread(job.chunk_tiles * job.x.channels);
    job.filter_stride = spread(job.x.channels * gemm->tile_columns);
    job.product_stride = spread(job.chunk_tiles * gemm->tile_columns);
    const size_t inputs_bytes = fr_size_mul(job.input_stride, POINTS * sizeof(float));
    job.zeros = FR_NEW(call->scratch, float, job.x.channels);
    job.inputs = are_few ? fr_arena_bytes(call->scratch, inputs_bytes)
                         : fr_call_thread_scratch(call, inputs_bytes, &job.inputs_stride);
    job.panel_rooms = fr_call_thread_scratch(
        call, (PATCH * job.filter_stride + POINTS * job.product_stride) * sizeof(float),
        &job.panel_room_stride);
    if (!job.zeros || !job.inputs || !job.panel_rooms)
        return fr_out_of_memory(call->err);
    fr_parallel(are_few ? NULL : call->pool, chunk_count, SIZE_MAX, convolve_chunks, &job);

    /* The transforms smear an infinity or a NaN over a whole tile; the direct method does not. */
    if (met_non_finite)
        return fr_conv_dense(call, conv);
    fr_conv_activate_output(call, conv);
    return FR_OK;
}
