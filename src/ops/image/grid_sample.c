/* GridSample. */
#include <string.h>

#include "ops/image/sampler.h"
#include "ops/registry.h"
#include "tensor/real.h"

/* An item of work: its table stays in L1, and costs little beside the channels that use it. */
#define BLOCK_TAPS 2048
#define BLOCK_CHANNELS 64

typedef struct grid_job {
    fr_sampler sampler;
    const fr_resample_kernels *kernels;
    const char *x;
    const void *grid;
    char *y;
    bool grid_is_double, is_text;
    size_t element_bytes, channels, points;
    size_t block_points, point_blocks, channel_blocks;
} grid_job;

static fr_status grid_sample_parse(fr_parser *parser, void *attrs) {
    static const fr_sampling modes[] = {FR_SAMPLE_NEAREST, FR_SAMPLE_LINEAR, FR_SAMPLE_CUBIC,
                                        FR_SAMPLE_LINEAR, FR_SAMPLE_CUBIC};
    *(fr_sampler *)attrs = (fr_sampler){
        .mode = modes[fr_attr_choice(parser, "mode", "nearest|linear|cubic|bilinear|bicubic", 1)],
        .padding = (fr_padding)fr_attr_choice(parser, "padding_mode", "zeros|border|reflection", 0),
        .aligns_corners = fr_attr_bool(parser, "align_corners", false)};
    return FR_OK;
}

static fr_status grid_sample_infer(fr_inference *inference) {
    const fr_sampler *sampler = inference->attrs;
    const fr_info *x = inference->inputs[0], *grid = inference->inputs[1];
    if (sampler->mode != FR_SAMPLE_NEAREST)
        FR_TRY(fr_expect_dtype(inference, 0, FR_NUMBERS | FR_ONLY(FR_BOOL)));
    FR_TRY(fr_expect_dtype(inference, 1, FR_FLOATS));
    FR_TRY(fr_expect_rank(inference, 0, 3, FR_MAX_RANK));
    FR_TRY(fr_expect_rank(inference, 1, x->rank, x->rank));
    if (fr_dim_differ(grid->dims[0], x->dims[0]) ||
        fr_dim_differ(grid->dims[x->rank - 1], fr_dim_of(x->rank - 2)))
        return fr_bad_shape(inference,
                            "the grid must have the batch size of the image %s and %d coordinates "
                            "a point, but its shape is %s",
                            fr_info_shape_text(x).text, x->rank - 2, fr_info_shape_text(grid).text);
    fr_info_set_like(&inference->outputs[0], x->dtype, x);
    for (int axis = 2; axis < x->rank; axis++)
        inference->outputs[0].dims[axis] = grid->dims[axis - 1];
    return FR_OK;
}

/* In the grid's own precision, which decides ties between nearest pixels. */
static double to_pixels(const grid_job *job, size_t index, int64_t length) {
    const int64_t span = length - job->sampler.aligns_corners;
    const int shift = !job->sampler.aligns_corners;
    if (job->grid_is_double)
        return ((((const double *)job->grid)[index] + 1) * (double)span - shift) / 2;
    return ((((const float *)job->grid)[index] + 1) * (float)span - (float)shift) / 2;
}

static void weigh_points(const grid_job *job, size_t first, fr_tap_table table) {
    const int rank = job->sampler.rank;
    for (size_t point = 0, index = first * (size_t)rank; point < table.count; point++) {
        double coordinates[FR_MAX_RANK];
        for (int axis = rank; axis-- > 0; index++) /* the grid lists the last axis first */
            coordinates[axis] = to_pixels(job, index, job->sampler.dims[axis]);
        fr_sampler_weigh(&job->sampler, coordinates, 1, table, point);
    }
}

static void pick_pixels(const grid_job *job, fr_tap_table table, char *y, const char *plane) {
    static const union {
        fr_string string;
        uint64_t words[2];
    } zero = {.words = {0}}, empty_text = {.string = {"", 0}};
    job->kernels->pick(y, plane, table.positions, table.count, job->element_bytes);
    for (size_t point = 0; point < table.count && job->sampler.padding == FR_OUTSIDE_ZEROS; point++)
        if (fr_real_get(table.weights, job->sampler.is_double, point) == 0)
            memcpy(y + point * job->element_bytes, job->is_text ? &empty_text : &zero,
                   job->element_bytes);
}

static void sample_blocks(const void *context, size_t begin, size_t end, size_t thread) {
    const grid_job *job = context;
    const fr_sampler *sampler = &job->sampler;
    for (size_t item = begin; item < end; item++) {
        const size_t first = item % job->point_blocks * job->block_points;
        const size_t channel = item / job->point_blocks % job->channel_blocks * BLOCK_CHANNELS;
        const size_t image = item / job->point_blocks / job->channel_blocks;
        const fr_tap_table table =
            fr_sampler_table(sampler, thread, FR_MIN(job->block_points, job->points - first));
        weigh_points(job, image * job->points + first, table);
        for (size_t c = channel; c < FR_MIN(channel + BLOCK_CHANNELS, job->channels); c++) {
            const size_t plane = image * job->channels + c;
            const char *x = job->x + plane * sampler->plane_size * job->element_bytes;
            char *y = job->y + (plane * job->points + first) * job->element_bytes;
            if (sampler->mode == FR_SAMPLE_NEAREST)
                pick_pixels(job, table, y, x);
            else
                fr_sampler_gather(sampler, table, sampler->tap_count, y, x);
        }
    }
}

static fr_status grid_sample_run(fr_call *call) {
    const fr_sampler *sampler = call->attrs;
    const fr_value *x = call->inputs[0], *y = call->outputs[0];
    const fr_dtype grid_dtype = fr_dtype_widened(call->inputs[1]->dtype);
    const fr_dtype dtype = sampler->mode == FR_SAMPLE_NEAREST ? x->dtype
                           : fr_dtype_in(x->dtype, FR_FLOATS) ? fr_dtype_widened(x->dtype)
                                                              : FR_FLOAT64;
    grid_job job = {.sampler = *sampler,
                    .kernels = call->kernels->resample,
                    .x = fr_call_read(call, 0, dtype),
                    .grid = fr_call_read(call, 1, grid_dtype),
                    .y = fr_call_write(call, 0, dtype),
                    .grid_is_double = grid_dtype == FR_FLOAT64,
                    .is_text = dtype == FR_STRING,
                    .element_bytes = fr_dtype_size(dtype),
                    .channels = (size_t)x->dims[1],
                    .points = fr_value_span(y, 2, y->rank),
                    .block_points = FR_MAX(BLOCK_TAPS >> (sampler->mode * (x->rank - 2)), 1)};
    if (!job.x || !job.grid || !job.y)
        return fr_out_of_memory(call->err);
    job.sampler.is_double = dtype == FR_FLOAT64;
    job.block_points = FR_MIN(job.block_points, job.points);
    job.point_blocks = fr_ceil_div(job.points, job.block_points);
    job.channel_blocks = fr_ceil_div(job.channels, BLOCK_CHANNELS);
    FR_TRY(fr_sampler_attach(&job.sampler, call, x, job.block_points));
    fr_parallel(call->pool, (size_t)x->dims[0] * job.channel_blocks * job.point_blocks,
                job.sampler.table_entries * (FR_MIN(job.channels, BLOCK_CHANNELS) + 10),
                sample_blocks, &job);
    return FR_OK;
}

const fr_op fr_op_grid_sample = {.name = "GridSample",
                                 .since_opset = 16,
                                 .inputs = {2, 2},
                                 .outputs = {1, 1},
                                 .attrs_size = sizeof(fr_sampler),
                                 .parse = grid_sample_parse,
                                 .infer = grid_sample_infer,
                                 .run = grid_sample_run};
