/* RoiAlign and MaxRoiPool, which pool regions of an image into a fixed grid of bins. */
#include <string.h>

#include "ops/image/sampler.h"
#include "ops/registry.h"
#include "tensor/real.h"

/* An item of work is one region in this many channels. */
#define BLOCK_CHANNELS 128

/* Samples of each bin that one pass over the channels takes. */
#define PASS_SAMPLES 4

/* In one region. More would take minutes, and come only from a box that is garbage. */
#define MOST_SAMPLES 0x1p28

typedef struct roi_attrs {
    int64_t bins[2];
    int64_t sampling_ratio;
    float scale;
    bool takes_max, is_half_pixel;
} roi_attrs;

typedef struct roi_job {
    const fr_pool *pool;
    const roi_attrs *roi;
    const fr_value *image;
    const char *x;
    const double *boxes;
    const int64_t *image_indices;
    char *y;
    bool is_double;
    size_t channels, channel_blocks, bin_count;
    fr_sampler sampler;
    char *partials;
    size_t partial_stride;
} roi_job;

static fr_status roi_align_parse(fr_parser *parser, void *attrs) {
    *(roi_attrs *)attrs = (roi_attrs){
        .bins = {fr_attr_int_in(parser, "output_height", 1, 1, INT32_MAX),
                 fr_attr_int_in(parser, "output_width", 1, 1, INT32_MAX)},
        .sampling_ratio = fr_attr_int_in(parser, "sampling_ratio", 0, 0, INT32_MAX),
        .scale = fr_attr_float(parser, "spatial_scale", 1),
        .takes_max = fr_attr_choice(parser, "mode", "avg|max", 0),
        .is_half_pixel = fr_attr_choice(parser, "coordinate_transformation_mode",
                                        "output_half_pixel|half_pixel", parser->opset >= 16)};
    return FR_OK;
}

static fr_status max_roi_pool_parse(fr_parser *parser, void *attrs) {
    const fr_ints shape = fr_attr_ints(parser, "pooled_shape");
    if (shape.count != 2 || shape.items[0] < 1 || shape.items[1] < 1)
        return fr_fail(parser->err, FR_INVALID_GRAPH,
                       "attribute 'pooled_shape' must be a positive height and width");
    *(roi_attrs *)attrs = (roi_attrs){.bins = {shape.items[0], shape.items[1]},
                                      .scale = fr_attr_float(parser, "spatial_scale", 1)};
    return FR_OK;
}

static fr_status infer_regions(fr_inference *inference, int box_length) {
    const roi_attrs *roi = inference->attrs;
    const fr_info *x = inference->inputs[0], *boxes = inference->inputs[1];
    FR_TRY(fr_expect_dtype(inference, 0, FR_FLOATS));
    FR_TRY(fr_expect_same_dtype(inference, 1, 0));
    FR_TRY(fr_expect_rank(inference, 0, 4, 4));
    if (boxes->rank != 2 || fr_dim_differ(boxes->dims[1], fr_dim_of(box_length)))
        return fr_bad_shape(inference, "rois must have shape [count,%d], but has %s", box_length,
                            fr_info_shape_text(boxes).text);
    const fr_info y = {
        .rank = 4,
        .dims = {boxes->dims[0], x->dims[1], fr_dim_of(roi->bins[0]), fr_dim_of(roi->bins[1])}};
    fr_info_set_like(&inference->outputs[0], x->dtype, &y);
    return FR_OK;
}

static fr_status roi_align_infer(fr_inference *inference) {
    const fr_info *boxes = inference->inputs[1], *indices = inference->inputs[2];
    FR_TRY(infer_regions(inference, 4));
    FR_TRY(fr_expect_dtype(inference, 2, FR_INDICES));
    if (indices->rank != 1 || fr_dim_differ(indices->dims[0], boxes->dims[0]))
        return fr_bad_shape(inference, "batch_indices has shape %s, but rois has %s",
                            fr_info_shape_text(indices).text, fr_info_shape_text(boxes).text);
    return FR_OK;
}

static fr_status max_roi_pool_infer(fr_inference *inference) {
    return infer_regions(inference, 5);
}

static fr_status start_job(fr_call *call, roi_job *job) {
    const fr_value *x = call->inputs[0];
    const fr_dtype wide = fr_dtype_widened(x->dtype);
    *job = (roi_job){.pool = call->pool,
                     .roi = call->attrs,
                     .image = x,
                     .x = fr_call_read(call, 0, wide),
                     .boxes = fr_call_read(call, 1, FR_FLOAT64),
                     .y = fr_call_write(call, 0, wide),
                     .is_double = wide == FR_FLOAT64,
                     .channels = (size_t)x->dims[1],
                     .channel_blocks = fr_ceil_div((size_t)x->dims[1], BLOCK_CHANNELS),
                     .bin_count = fr_value_span(call->outputs[0], 2, 4)};
    return job->x && job->boxes && job->y ? FR_OK : fr_out_of_memory(call->err);
}

static fr_status check_image_index(fr_call *call, size_t region, double index) {
    const int64_t count = call->inputs[0]->dims[0];
    if (index >= 0 && index < (double)count)
        return FR_OK;
    return fr_bad_data(call, "region %zu is of image %.17g, but the batch has %" PRId64, region,
                       index, count);
}

/* Rounds as the tensor's own arithmetic would, which decides the bounds and samples of a bin. */
static double rounded(const roi_job *job, double x) {
    return job->is_double ? x : (double)(float)x;
}

/* One axis of a region. */
typedef struct extent {
    double start, bin_size, samples;
} extent;

static extent align_extent(const roi_job *job, size_t region, int axis) {
    const roi_attrs *roi = job->roi;
    const double *box = job->boxes + 4 * region + (1 - axis);
    const double shift = roi->is_half_pixel ? 0.5 : 0;
    const double start = rounded(job, rounded(job, box[0] * roi->scale) - shift);
    const double size =
        rounded(job, rounded(job, rounded(job, box[2] * roi->scale) - shift) - start);
    const double bin_size =
        rounded(job, (size < 1 && !roi->is_half_pixel ? 1 : size) / (double)roi->bins[axis]);
    const double samples = roi->sampling_ratio ? (double)roi->sampling_ratio : ceil(bin_size);
    return (extent){start, bin_size, samples < 0 ? 0 : samples};
}

/* Writes the taps of one sample of every bin. */
static void weigh_sample(const roi_job *job, const extent *extents, size_t sample,
                         fr_tap_table table) {
    const size_t across = (size_t)extents[1].samples, row = sample / across;
    const double inset[2] = {((double)row + 0.5) / extents[0].samples,
                             ((double)(sample % across) + 0.5) / extents[1].samples};
    const double gain = job->roi->takes_max ? 1 : 1 / (extents[0].samples * extents[1].samples);
    size_t point = 0;
    for (int64_t i = 0; i < job->roi->bins[0]; i++)
        for (int64_t j = 0; j < job->roi->bins[1]; j++) {
            const double at[2] = {extents[0].start + ((double)i + inset[0]) * extents[0].bin_size,
                                  extents[1].start + ((double)j + inset[1]) * extents[1].bin_size};
            const bool is_near = at[0] >= -1 && at[0] <= (double)job->image->dims[2] &&
                                 at[1] >= -1 && at[1] <= (double)job->image->dims[3];
            fr_sampler_weigh(&job->sampler, at, is_near ? gain : 0, table, point++);
        }
}

/* As the specification has it, the maximum is taken over the weighted taps, not over their sums. */
static void pool_taps(const roi_job *job, fr_tap_table table, size_t tap_count, bool is_first,
                      char *y, const char *plane, char *partial) {
    const bool takes_max = job->roi->takes_max;
    const size_t group = takes_max ? 1 : tap_count;
    for (size_t tap = 0; tap < tap_count; tap += group, is_first = false) {
        fr_sampler_gather(&job->sampler, fr_sampler_skip(&job->sampler, table, tap), group,
                          is_first ? y : partial, plane);
        if (is_first)
            continue;
        if (!takes_max)
            job->sampler.kernels->accumulate(y, partial, table.count);
        for (size_t bin = 0; takes_max && bin < table.count; bin++) {
            const double old = fr_real_get(y, job->is_double, bin);
            const double other = fr_real_get(partial, job->is_double, bin);
            fr_real_set(y, job->is_double, bin, FR_MAX(other, old));
        }
    }
}

static void align_regions(const void *context, size_t begin, size_t end, size_t thread) {
    const roi_job *job = context;
    const fr_sampler *sampler = &job->sampler;
    const fr_tap_table table = fr_sampler_table(sampler, thread, job->bin_count);
    const size_t plane_bytes = sampler->plane_size * fr_real_size(job->is_double);
    const size_t bins_bytes = job->bin_count * fr_real_size(job->is_double);
    for (size_t item = begin; item < end; item++) {
        const size_t region = item / job->channel_blocks;
        const size_t channel = item % job->channel_blocks * BLOCK_CHANNELS;
        const size_t channels = FR_MIN(BLOCK_CHANNELS, job->channels - channel);
        const char *x =
            job->x + ((size_t)job->image_indices[region] * job->channels + channel) * plane_bytes;
        char *y = job->y + (region * job->channels + channel) * bins_bytes;
        const extent extents[2] = {align_extent(job, region, 0), align_extent(job, region, 1)};
        const size_t samples = (size_t)(extents[0].samples * extents[1].samples);
        if (!samples)
            memset(y, 0, channels * bins_bytes);
        for (size_t first = 0; first < samples && !fr_pool_is_late(job->pool);
             first += PASS_SAMPLES) {
            const size_t count = FR_MIN(PASS_SAMPLES, samples - first);
            for (size_t i = 0; i < count; i++)
                weigh_sample(job, extents, first + i,
                             fr_sampler_skip(sampler, table, i * sampler->tap_count));
            for (size_t c = 0; c < channels; c++)
                pool_taps(job, table, count * sampler->tap_count, first == 0, y + c * bins_bytes,
                          x + c * plane_bytes, job->partials + thread * job->partial_stride);
        }
    }
}

static fr_status roi_align_run(fr_call *call) {
    const size_t regions = call->inputs[2]->count;
    roi_job job;
    FR_TRY(start_job(call, &job));
    job.sampler = (fr_sampler){.mode = FR_SAMPLE_LINEAR,
                               .padding = FR_OUTSIDE_BORDER,
                               .aligns_corners = true,
                               .is_double = job.is_double};
    FR_TRY(
        fr_sampler_attach(&job.sampler, call, job.image, fr_size_mul(job.bin_count, PASS_SAMPLES)));
    job.image_indices = fr_call_read(call, 2, FR_INT64);
    job.partials = fr_call_thread_scratch(call, fr_size_mul(job.bin_count, sizeof(double)),
                                          &job.partial_stride);
    if (!job.image_indices || !job.partials)
        return fr_out_of_memory(call->err);
    size_t passes = 0;
    for (size_t region = 0; region < regions; region++) {
        FR_TRY(check_image_index(call, region, (double)job.image_indices[region]));
        const double samples = align_extent(&job, region, 0).samples *
                               align_extent(&job, region, 1).samples * (double)job.bin_count;
        if (!(samples <= MOST_SAMPLES))
            return fr_bad_data(call, "region %zu would take %g samples; the limit is %g", region,
                               samples, MOST_SAMPLES);
        passes += (size_t)samples / job.bin_count / PASS_SAMPLES + 1;
    }
    const size_t pass_cost =
        job.sampler.table_entries * (FR_MIN(job.channels, BLOCK_CHANNELS) + 10);
    fr_parallel(call->pool, regions * job.channel_blocks,
                fr_size_mul(fr_ceil_div(passes, FR_MAX(regions, 1)), pass_cost), align_regions,
                &job);
    return FR_OK;
}

typedef struct span {
    size_t begin, end;
} span;

static span pooled_span(const roi_job *job, const double *box, int axis, size_t bin) {
    const double length = (double)job->image->dims[2 + axis];
    const double start = round(rounded(job, box[2 - axis] * job->roi->scale));
    const double last = round(rounded(job, box[4 - axis] * job->roi->scale));
    const double size = rounded(job, fmax(last - start + 1, 1) / (double)job->roi->bins[axis]);
    const double begin = start + floor(rounded(job, (double)bin * size));
    const double end = start + ceil(rounded(job, (double)(bin + 1) * size));
    return (span){(size_t)fmin(fmax(begin, 0), length), (size_t)fmin(fmax(end, 0), length)};
}

FR_INLINE double largest_in(const roi_job *job, bool is_double, size_t plane, span rows,
                            span columns) {
    const size_t height = (size_t)job->image->dims[2], width = (size_t)job->image->dims[3];
    if (rows.begin >= rows.end || columns.begin >= columns.end)
        return 0;
    double top = -INFINITY;
    for (size_t row = plane * height + rows.begin; row < plane * height + rows.end; row++)
        for (size_t i = row * width + columns.begin; i < row * width + columns.end; i++) {
            const double value = fr_real_get(job->x, is_double, i);
            top = FR_MAX(value, top);
        }
    return top;
}

static void pool_regions(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const roi_job *job = context;
    const size_t across = (size_t)job->roi->bins[1];
    for (size_t item = begin; item < end; item++) {
        const size_t region = item / job->channel_blocks;
        const size_t channel = item % job->channel_blocks * BLOCK_CHANNELS;
        const double *box = job->boxes + 5 * region;
        for (size_t bin = 0; bin < job->bin_count && !fr_pool_is_late(job->pool); bin++) {
            const span rows = pooled_span(job, box, 0, bin / across);
            const span columns = pooled_span(job, box, 1, bin % across);
            for (size_t c = channel; c < FR_MIN(channel + BLOCK_CHANNELS, job->channels); c++) {
                const size_t plane = (size_t)box[0] * job->channels + c;
                fr_real_set(job->y, job->is_double,
                            (region * job->channels + c) * job->bin_count + bin,
                            job->is_double ? largest_in(job, true, plane, rows, columns)
                                           : largest_in(job, false, plane, rows, columns));
            }
        }
    }
}

static fr_status max_roi_pool_run(fr_call *call) {
    const size_t regions = (size_t)call->inputs[1]->dims[0];
    roi_job job;
    FR_TRY(start_job(call, &job));
    for (size_t region = 0; region < regions; region++)
        FR_TRY(check_image_index(call, region, job.boxes[5 * region]));
    /* Bins barely overlap, so together they read about the whole plane at most. */
    const size_t plane_cost = 30 * job.bin_count + fr_value_span(job.image, 2, 4);
    fr_parallel(call->pool, regions * job.channel_blocks,
                plane_cost * FR_MIN(job.channels, BLOCK_CHANNELS), pool_regions, &job);
    return FR_OK;
}

const fr_op fr_op_roi_align = {.name = "RoiAlign",
                               .since_opset = 10,
                               .inputs = {3, 3},
                               .outputs = {1, 1},
                               .attrs_size = sizeof(roi_attrs),
                               .parse = roi_align_parse,
                               .infer = roi_align_infer,
                               .run = roi_align_run};

const fr_op fr_op_max_roi_pool = {.name = "MaxRoiPool",
                                  .since_opset = 1,
                                  .inputs = {2, 2},
                                  .outputs = {1, 1},
                                  .attrs_size = sizeof(roi_attrs),
                                  .parse = max_roi_pool_parse,
                                  .infer = max_roi_pool_infer,
                                  .run = max_roi_pool_run};
