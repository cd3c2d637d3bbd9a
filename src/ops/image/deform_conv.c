/* DeformConv, with any number of spatial axes. For a block of output positions, the image is
 * sampled into a matrix with a row for each channel and tap, which the weights then multiply. */
#include "ops/conv/window.h"
#include "ops/image/sampler.h"
#include "ops/linalg/product.h"
#include "ops/registry.h"
#include "tensor/real.h"

enum { IMAGE, WEIGHTS, OFFSETS, BIAS, MASK, INPUT_COUNT };

/* Output positions in a block: a whole number of any kernel's tiles. */
#define BLOCK_POINTS 96

typedef struct deform_attrs {
    fr_window_attrs window;
    int64_t groups, offset_groups;
} deform_attrs;

typedef struct deform_job {
    const fr_kernels *kernels;
    fr_sampler sampler;
    fr_window window;
    const void *inputs[INPUT_COUNT];
    void *y;
    bool is_double;
    size_t channels, filters, groups, offset_groups;
    size_t depth; /* of one group's product */
    size_t block_count, samples_bytes;
    char *scratch;
    size_t scratch_stride;
} deform_job;

typedef struct block {
    size_t image, first, count;
    char *samples; /* [channel][tap][count], followed by room to pack one group's */
} block;

static fr_status deform_parse(fr_parser *parser, void *attrs) {
    deform_attrs *deform = attrs;
    deform->groups = fr_attr_int_in(parser, "group", 1, 1, INT32_MAX);
    deform->offset_groups = fr_attr_int_in(parser, "offset_group", 1, 1, INT32_MAX);
    return fr_window_parse(parser, &deform->window);
}

static fr_status expect_like(fr_inference *inference, int input, const char *name,
                             const fr_info *expected) {
    const fr_info *info = inference->inputs[input];
    bool fits = !info || info->rank == expected->rank;
    for (int axis = 0; info && fits && axis < info->rank; axis++)
        fits = !fr_dim_differ(info->dims[axis], expected->dims[axis]);
    if (fits)
        return FR_OK;
    return fr_bad_shape(inference, "%s must have shape %s, but has %s", name,
                        fr_info_shape_text(expected).text, fr_info_shape_text(info).text);
}

static fr_status check_channels(fr_inference *inference) {
    const deform_attrs *deform = inference->attrs;
    const fr_info *x = inference->inputs[IMAGE], *w = inference->inputs[WEIGHTS];
    const fr_dim channels = fr_dim_mul(inference->symbols, w->dims[1], fr_dim_of(deform->groups));
    if (!fr_dim_differ(channels, x->dims[1]) && fr_dim_or(w->dims[0], 0) % deform->groups == 0 &&
        fr_dim_or(x->dims[1], 0) % deform->groups == 0 &&
        fr_dim_or(x->dims[1], 0) % deform->offset_groups == 0)
        return FR_OK;
    return fr_bad_shape(inference,
                        "the channels of X %s and W %s do not fit %" PRId64 " groups and %" PRId64
                        " offset groups",
                        fr_info_shape_text(x).text, fr_info_shape_text(w).text, deform->groups,
                        deform->offset_groups);
}

static fr_status deform_infer(fr_inference *inference) {
    const deform_attrs *deform = inference->attrs;
    const fr_info *x = inference->inputs[IMAGE], *w = inference->inputs[WEIGHTS];
    fr_symbols *symbols = inference->symbols;
    FR_TRY(fr_infer_like_float_input(inference));
    for (int input = WEIGHTS; input < INPUT_COUNT; input++)
        FR_TRY(fr_expect_same_dtype(inference, input, IMAGE));
    FR_TRY(fr_expect_rank(inference, IMAGE, 3, FR_MAX_RANK));
    FR_TRY(fr_expect_rank(inference, WEIGHTS, x->rank, x->rank));
    FR_TRY(check_channels(inference));
    fr_info *y = &inference->outputs[0];
    y->dims[1] = w->dims[0];
    FR_TRY(fr_window_infer(inference, &deform->window, x->rank - 2, x->dims + 2, w->dims + 2,
                           y->dims + 2));

    fr_info field = *y;
    field.dims[1] =
        fr_dim_mul(symbols, fr_info_span(symbols, w, 2, w->rank), fr_dim_of(deform->offset_groups));
    FR_TRY(expect_like(inference, MASK, "mask", &field));
    field.dims[1] = fr_dim_mul(symbols, field.dims[1], fr_dim_of(x->rank - 2));
    FR_TRY(expect_like(inference, OFFSETS, "offset", &field));
    return expect_like(inference, BIAS, "B", &(fr_info){.rank = 1, .dims = {w->dims[0]}});
}

/* `field` counts the images, offset groups and taps, as the mask does. */
static void weigh_tap(const deform_job *job, const block *b, size_t field, fr_tap_table table) {
    const fr_window *window = &job->window;
    const size_t points = window->output_count;
    int64_t position[FR_MAX_SPATIAL], limits[FR_MAX_SPATIAL], shift[FR_MAX_SPATIAL];
    size_t tap = field % window->tap_count, point = b->first;
    for (int i = window->rank; i-- > 0;) {
        const fr_window_axis *axis = &window->axes[i];
        limits[i] = axis->output;
        position[i] = (int64_t)(point % (size_t)axis->output);
        shift[i] = (int64_t)(tap % (size_t)axis->kernel) * axis->dilation - axis->pad_begin;
        point /= (size_t)axis->output;
        tap /= (size_t)axis->kernel;
    }
    for (point = b->first; point < b->first + b->count; point++) {
        double at[FR_MAX_SPATIAL];
        for (int i = 0; i < window->rank; i++)
            at[i] = (double)(position[i] * window->axes[i].stride + shift[i]) +
                    fr_real_get(job->inputs[OFFSETS], job->is_double,
                                (field * (size_t)window->rank + (size_t)i) * points + point);
        const void *mask = job->inputs[MASK];
        const double gain = mask ? fr_real_get(mask, job->is_double, field * points + point) : 1;
        fr_sampler_weigh(&job->sampler, at, gain, table, point - b->first);
        fr_next_position(position, limits, window->rank);
    }
}

static void sample_block(const deform_job *job, const block *b, size_t thread) {
    const fr_sampler *sampler = &job->sampler;
    const fr_tap_table table = fr_sampler_table(sampler, thread, b->count);
    const size_t taps = job->window.tap_count, size = fr_real_size(job->is_double);
    const size_t sharing = job->channels / job->offset_groups;
    for (size_t group = 0; group < job->offset_groups && sharing; group++)
        for (size_t tap = 0; tap < taps; tap++) {
            weigh_tap(job, b, (b->image * job->offset_groups + group) * taps + tap, table);
            for (size_t c = group * sharing; c < (group + 1) * sharing; c++)
                fr_sampler_gather(sampler, table, sampler->tap_count,
                                  b->samples + (c * taps + tap) * b->count * size,
                                  (const char *)job->inputs[IMAGE] +
                                      (b->image * job->channels + c) * sampler->plane_size * size);
        }
}

static size_t output_start(const deform_job *job, const block *b, size_t filter) {
    return (b->image * job->filters + filter) * job->window.output_count + b->first;
}

static fr_weights describe_samples(const deform_job *job, size_t count) {
    return (fr_weights){
        .depth = job->depth, .columns = count, .depth_stride = count, .column_stride = 1};
}

static void multiply_f32(const deform_job *job, const block *b, size_t group) {
    const size_t rows = job->filters / job->groups;
    fr_weights samples = describe_samples(job, b->count);
    samples.data = b->samples + group * job->depth * b->count * sizeof(float);
    fr_multiply(job->kernels, NULL,
                &(fr_product){.rows = rows,
                              .a = (const float *)job->inputs[WEIGHTS] + group * rows * job->depth,
                              .a_stride = job->depth,
                              .b = fr_pack(job->kernels, NULL, &samples,
                                           (void *)(b->samples + job->samples_bytes)),
                              .c = (float *)job->y + output_start(job, b, group * rows),
                              .c_stride = job->window.output_count,
                              .accumulates = true});
}

static void multiply_f64(const deform_job *job, const block *b, size_t group) {
    const size_t rows = job->filters / job->groups;
    const double *weights = job->inputs[WEIGHTS], *samples = (const void *)b->samples;
    samples += group * job->depth * b->count;
    for (size_t filter = group * rows; filter < (group + 1) * rows; filter++) {
        double *y = (double *)job->y + output_start(job, b, filter);
        for (size_t k = 0; k < job->depth; k++)
            for (size_t i = 0; i < b->count; i++)
                y[i] += weights[filter * job->depth + k] * samples[k * b->count + i];
    }
}

static void convolve_blocks(const void *context, size_t begin, size_t end, size_t thread) {
    const deform_job *job = context;
    for (size_t item = begin; item < end; item++) {
        const size_t first = item % job->block_count * BLOCK_POINTS;
        const block b = {item / job->block_count, first,
                         FR_MIN(BLOCK_POINTS, job->window.output_count - first),
                         job->scratch + thread * job->scratch_stride};
        for (size_t filter = 0; filter < job->filters; filter++) {
            const void *biases = job->inputs[BIAS];
            const double bias = biases ? fr_real_get(biases, job->is_double, filter) : 0;
            for (size_t i = 0, start = output_start(job, &b, filter); i < b.count; i++)
                fr_real_set(job->y, job->is_double, start + i, bias);
        }
        sample_block(job, &b, thread);
        for (size_t group = 0; group < job->groups && job->depth; group++)
            (job->is_double ? multiply_f64 : multiply_f32)(job, &b, group);
    }
}

static fr_status deform_run(fr_call *call) {
    const deform_attrs *deform = call->attrs;
    const fr_value *x = call->inputs[IMAGE], *w = call->inputs[WEIGHTS];
    const fr_dtype wide = fr_dtype_widened(x->dtype);
    deform_job job = {.kernels = call->kernels,
                      .sampler = {.mode = FR_SAMPLE_LINEAR, .is_double = wide == FR_FLOAT64},
                      .y = fr_call_write(call, 0, wide),
                      .is_double = wide == FR_FLOAT64,
                      .channels = (size_t)x->dims[1],
                      .filters = (size_t)w->dims[0],
                      .groups = (size_t)deform->groups,
                      .offset_groups = (size_t)deform->offset_groups,
                      .depth = fr_value_span(w, 1, w->rank)};
    for (int input = IMAGE; input < INPUT_COUNT; input++) {
        job.inputs[input] = call->inputs[input] ? fr_call_read(call, input, wide) : NULL;
        if (call->inputs[input] && !job.inputs[input])
            return fr_out_of_memory(call->err);
    }
    fr_window_resolve(&job.window, &deform->window, x->rank - 2, x->dims + 2, w->dims + 2,
                      call->outputs[0]->dims + 2);
    FR_TRY(fr_sampler_attach(&job.sampler, call, x, BLOCK_POINTS));
    const fr_weights widest = describe_samples(&job, BLOCK_POINTS);
    job.block_count = fr_ceil_div(job.window.output_count, BLOCK_POINTS);
    job.samples_bytes = fr_size_mul(job.groups * job.depth, BLOCK_POINTS * fr_dtype_size(wide));
    job.scratch = fr_call_thread_scratch(
        call, fr_size_add(job.samples_bytes, fr_packed_bytes(call->kernels, &widest)),
        &job.scratch_stride);
    if (!job.y || !job.scratch)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, (size_t)x->dims[0] * job.block_count,
                job.samples_bytes + w->count * (BLOCK_POINTS / 16), convolve_blocks, &job);
    return FR_OK;
}

const fr_op fr_op_deform_conv = {.name = "DeformConv",
                                 .since_opset = 19,
                                 .inputs = {3, INPUT_COUNT},
                                 .outputs = {1, 1},
                                 .attrs_size = sizeof(deform_attrs),
                                 .parse = deform_parse,
                                 .infer = deform_infer,
                                 .run = deform_run};
