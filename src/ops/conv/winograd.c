/* A chunk of tiles is transformed, then multiplied by a few panels at a time, point by point. The
 * filter is transformed as it is needed, from the ordinary packed weights: stored transforms would
 * take up to four times the memory and its bandwidth. */
#include "ops/conv/winograd.h"

/* Enough to make the filter's transform cheap, few enough to stay near L2 (Zen 3, Ice Lake). */
#define MOST_SQUARE_TILES 54
#define MOST_LINE_TILES 132
#define MOST_BLOCK_DEPTH 128

typedef struct winograd_job {
    const fr_kernels *kernels;
    const fr_tiling *tiling;
    fr_pool *chunk_pool; /* shares out each chunk, when there are too few to share out themselves */
    size_t tile_count, chunk_count;
    size_t depth, block_depth;
    size_t band_columns;                                /* those that are multiplied together */
    size_t input_stride, filter_stride, product_stride; /* between points */
    char *inputs, *band_rooms;                          /* scratch, by thread */
    size_t inputs_stride, band_room_stride;
    atomic_bool *met_non_finite;
} winograd_job;

typedef struct chunk {
    const winograd_job *job;
    size_t first_tile, tile_count;
    float *inputs; /* [point][tile][depth] */
    size_t thread;
} chunk;

/* Some panels of the weights, and room for what they give. */
typedef struct band {
    const float *panels;
    size_t panel_count, panel_stride;
    float *filter;   /* [point of a pass][panel][depth of a block][column] */
    float *products; /* [point][tile][column] */
    fr_strips strips;
    fr_gemm_span span;
    fr_gemm_strip strip;
} band;

static void transform_patches(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const chunk *c = context;
    const winograd_job *job = c->job;
    for (size_t tile = begin; tile < end; tile++)
        job->tiling->transform_patch(job->tiling, c->first_tile + tile,
                                     c->inputs + tile * job->depth, job->input_stride);
}

/* For one point; the strip lacks only its rows. */
static void multiply_tiles(const chunk *c, band *b, const float *inputs) {
    fr_gemm_strip *strip = &b->strip;
    for (size_t i = 0, tile = 0; i < b->strips.count; i++) {
        strip->rows = fr_strip_height(b->strips, i);
        for (size_t row = 0; row < strip->rows; row++, tile++) {
            strip->a[row] = inputs + tile * c->job->depth;
            strip->c_offsets[row] = tile * c->job->band_columns;
        }
        c->job->kernels->gemm->strip[strip->rows - 1](strip);
        strip->prefetch.start +=
            strip->spans->depth / FR_GEMM_PREFETCH_DEPTH * strip->prefetch.step_bytes;
    }
}

/* Adds the products of some channels of one piece of the filter, for the points of one pass. */
static void multiply_block(const chunk *c, band *b, size_t pass, size_t piece, size_t channel) {
    const winograd_job *job = c->job;
    const fr_tiling *tiling = job->tiling;
    const size_t channels = tiling->conv->group_inputs, width = job->kernels->gemm->tile_columns;
    b->span = (fr_gemm_span){.a_offset = piece * channels + channel,
                             .depth = FR_MIN(job->block_depth, channels - channel)};
    for (size_t panel = 0; panel < b->panel_count; panel++) {
        const fr_winograd_filter filter = {.taps = b->panels + panel * b->panel_stride +
                                                   channel * width,
                                           .tap_stride = channels * width,
                                           .count = b->span.depth * width,
                                           .points = b->filter + panel * b->strip.panel_stride,
                                           .point_stride = job->filter_stride};
        tiling->transform_filter(tiling, &filter, piece, pass);
    }
    b->strip.spans = &b->span;
    b->strip.accumulates = b->span.a_offset > 0;
    for (size_t i = 0; i < tiling->points_per_pass; i++) {
        const size_t point = pass * tiling->points_per_pass + i;
        b->strip.b = b->filter + i * job->filter_stride;
        b->strip.c = b->products + point * job->product_stride;
        multiply_tiles(c, b, c->inputs + point * job->input_stride);
    }
}

static void finish_tiles(const chunk *c, const band *b, size_t column) {
    const winograd_job *job = c->job;
    const fr_convolution *conv = job->tiling->conv;
    fr_winograd_tile output = {.points = b->products,
                               .point_stride = job->product_stride,
                               .y = conv->y + column,
                               .bias = conv->bias ? conv->bias + column : NULL,
                               .residual = conv->residual ? conv->residual + column : NULL,
                               .channels = b->strip.columns,
                               .bounds = fr_activation_bounds(&conv->attrs->activation)};
    for (size_t i = 0; i < c->tile_count; i++, output.points += job->band_columns)
        if (!job->tiling->transform_tile(job->tiling, c->first_tile + i, output))
            atomic_store_explicit(job->met_non_finite, true, memory_order_relaxed);
}

static void multiply_band(const chunk *c, size_t column, float *room) {
    const winograd_job *job = c->job;
    const fr_tiling *tiling = job->tiling;
    const fr_convolution *conv = tiling->conv;
    const fr_gemm_kernels *gemm = job->kernels->gemm;
    const size_t columns = FR_MIN(job->band_columns, conv->group_outputs - column);
    band b = {.panels = conv->weights.panels + column * conv->weights.depth,
              .panel_count = fr_ceil_div(columns, gemm->tile_columns),
              .panel_stride = conv->weights.depth * gemm->tile_columns,
              .filter = room,
              .products = room + tiling->points_per_pass * job->filter_stride,
              .strips = fr_strips_of(gemm, c->tile_count, columns),
              .strip = {.columns = columns,
                        .span_count = 1,
                        .ends_paired =
                            conv->weights.ends_paired && column + columns == conv->group_outputs,
                        .panel_stride = job->block_depth * gemm->tile_columns,
                        .bounds = fr_activation_bounds(&(fr_activation){0})}};

    /* The next band's weights arrive while this one is multiplied. */
    const size_t panel_bytes = b.panel_stride * sizeof(float);
    b.strip.prefetch = (fr_gemm_prefetch){
        (uintptr_t)b.panels + b.panel_count * panel_bytes, panel_bytes,
        conv->group_outputs > columns ? fr_ceil_div(panel_bytes * FR_GEMM_PREFETCH_DEPTH,
                                                    tiling->points * b.strips.count * job->depth)
                                      : 0};

    for (size_t piece = 0; piece < tiling->pieces; piece++)
        for (size_t channel = 0; channel < conv->group_inputs; channel += job->block_depth)
            for (size_t pass = 0; pass * tiling->points_per_pass < tiling->points; pass++)
                multiply_block(c, &b, pass, piece, channel);
    finish_tiles(c, &b, column);
}

static void multiply_bands(const void *context, size_t begin, size_t end, size_t thread) {
    const chunk *c = context;
    const winograd_job *job = c->job;
    for (size_t index = begin; index < end; index++)
        multiply_band(c, index * job->band_columns,
                      (float *)(job->band_rooms + (c->thread + thread) * job->band_room_stride));
}

static void convolve_chunks(const void *context, size_t begin, size_t end, size_t thread) {
    const winograd_job *job = context;
    const size_t points = job->tiling->points;
    const size_t band_count = fr_ceil_div(job->tiling->conv->group_outputs, job->band_columns);
    for (size_t index = begin; index < end; index++) {
        const size_t first = fr_part_start(job->tile_count, job->chunk_count, index);
        const chunk c = {job, first,
                         fr_part_start(job->tile_count, job->chunk_count, index + 1) - first,
                         (float *)(job->inputs + thread * job->inputs_stride), thread};
        fr_parallel(job->chunk_pool, c.tile_count, points * job->depth / 2, transform_patches, &c);
        fr_parallel(job->chunk_pool, band_count, points * c.tile_count * job->depth, multiply_bands,
                    &c);
    }
}

/* ---- Planning ---- */

static size_t most_chunk_tiles(const fr_tiling *tiling) {
    return tiling->axis ? MOST_LINE_TILES : MOST_SQUARE_TILES;
}

/* Costs are multiply-adds for one image, so that a batch does not change the method or the result.
 * Transforms wait for the caches, so with wider vectors they cost more multiply-adds. */
bool fr_winograd_plan(const fr_kernels *kernels, const fr_convolution *conv, fr_tiling *tiling) {
    if (conv->groups != 1 || conv->group_inputs < 8 || conv->group_outputs < 8 ||
        (!fr_tile_in_squares(conv, tiling) && !fr_tile_in_lines(conv, tiling)))
        return false;
    const double inputs = (double)conv->group_inputs, outputs = (double)conv->group_outputs;
    const double depth = inputs * (double)tiling->pieces, tiles = (double)tiling->tiles_per_image;
    const double chunks = ceil(tiles / (double)most_chunk_tiles(tiling));
    const double wait = (double)kernels->gemm->lanes / 8;
    const double per_point = tiles * (depth + 12) * outputs + 11 * tiles * (depth + outputs) +
                             3.5 * wait * wait * chunks * depth * outputs;
    const double direct = (double)conv->window.tap_count * (double)conv->window.output_count *
                          inputs * outputs / (conv->attrs->coarse.packed.panels ? 1.5 : 1);
    return 1.15 * (double)tiling->points * per_point < direct;
}

/* An odd number of cache lines, so that the points of a tile fall in different sets. */
static size_t spread(size_t count) {
    const size_t line = FR_ALIGNMENT / sizeof(float);
    return (fr_ceil_div(count, line) | 1) * line;
}

/* With few chunks the threads share each one, by its bands if it has enough of those. */
static void cut_up(winograd_job *job, fr_pool *pool) {
    const fr_gemm_kernels *gemm = job->kernels->gemm;
    const fr_convolution *conv = job->tiling->conv;
    const size_t threads = fr_pool_thread_count(pool);
    job->tile_count = conv->batch * job->tiling->tiles_per_image;
    job->chunk_count = fr_ceil_div(job->tile_count, most_chunk_tiles(job->tiling));
    job->band_columns = gemm->tile_panels * gemm->tile_columns;
    if (job->chunk_count < 2 * threads && conv->group_outputs >= threads * job->band_columns)
        job->chunk_pool = pool;
    else
        job->chunk_count = FR_MIN(fr_round_up(job->chunk_count, threads), job->tile_count);
    job->depth = job->tiling->pieces * conv->group_inputs;
    const size_t block_count = fr_ceil_div(conv->group_inputs, MOST_BLOCK_DEPTH);
    job->block_depth = fr_round_up(fr_ceil_div(conv->group_inputs, block_count), 2); /* for pairs */
}

fr_status fr_conv_winograd(fr_call *call, fr_tiling *tiling) {
    const fr_convolution *conv = tiling->conv;
    fr_image x;
    FR_TRY(fr_image_stage(
        call, &(fr_staging){.is_channels_last = conv->attrs->reads_channels_last, .repeats = 1},
        &x));
    tiling->kernels = call->kernels->winograd;
    tiling->x = x.data;
    tiling->zeros = FR_NEW(call->scratch, float, x.channels);

    atomic_bool met_non_finite = false;
    winograd_job job = {
        .kernels = call->kernels, .tiling = tiling, .met_non_finite = &met_non_finite};
    cut_up(&job, call->pool);
    const size_t chunk_tiles = fr_ceil_div(job.tile_count, job.chunk_count);
    job.input_stride = spread(chunk_tiles * job.depth);
    job.filter_stride = spread(job.block_depth * job.band_columns);
    job.product_stride = spread(chunk_tiles * job.band_columns);
    const size_t inputs_bytes = fr_size_mul(job.input_stride, tiling->points * sizeof(float));
    job.inputs = job.chunk_pool ? fr_arena_bytes(call->scratch, inputs_bytes)
                                : fr_call_thread_scratch(call, inputs_bytes, &job.inputs_stride);
    const size_t room_count =
        tiling->points_per_pass * job.filter_stride + tiling->points * job.product_stride;
    job.band_rooms =
        fr_call_thread_scratch(call, room_count * sizeof(float), &job.band_room_stride);
    if (!tiling->zeros || !job.inputs || !job.band_rooms)
        return fr_out_of_memory(call->err);
    fr_parallel(job.chunk_pool ? NULL : call->pool, job.chunk_count, SIZE_MAX, convolve_chunks,
                &job);

    /* The transforms smear an infinity or a NaN over a whole tile; the direct method does not. */
    if (met_non_finite)
        return fr_conv_dense(call, conv);
    fr_conv_activate_output(call, conv);
    return FR_OK;
}
