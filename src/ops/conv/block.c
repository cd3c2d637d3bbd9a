/* Large images pass through all the stages a band of rows at a time, so that the wide tensors in
 * between never leave L2. The expanded rows go round a ring, where the next band finds those that
 * it shares with this one. Every sum keeps its order, so the bands have no effect on the result. */
#include "ops/conv/block.h"

#include "ops/conv/depthwise.h"

/* An image up to the first size stays cached as it is. Measured on Ice Lake (1.25 MiB L2). */
#define LEAST_BANDED_BYTES ((size_t)400 << 10)
#define BAND_BYTES ((size_t)64 << 10)

/* A task expands again the rows that it shares with the one before, so tasks are few. */
#define TASKS_PER_THREAD 4
#define LEAST_TASK_ROWS 14

static fr_status block_infer(fr_inference *inference) {
    const fr_conv_block_attrs *block = inference->attrs;
    const fr_info *const *given = inference->inputs;
    fr_info x = *given[0];
    for (int stage = 0; stage < FR_STAGE_COUNT; stage++) {
        if (!given[FR_BLOCK_WEIGHTS(stage)])
            continue;
        const fr_info *inputs[] = {&x, given[FR_BLOCK_WEIGHTS(stage)], given[FR_BLOCK_BIAS(stage)],
                                   stage == FR_STAGE_PROJECT ? given[FR_BLOCK_RESIDUAL] : NULL};
        fr_inference part = *inference;
        part.attrs = &block->stages[stage];
        part.inputs = inputs;
        part.input_count = FR_COUNT_OF(inputs);
        FR_TRY(fr_op_fused_conv.infer(&part));
        x = inference->outputs[0];
    }
    return FR_OK;
}

static fr_status block_prepare(fr_preparer *preparer, void *attrs) {
    fr_conv_block_attrs *block = attrs;
    for (int stage = 0; stage < FR_STAGE_COUNT; stage++)
        FR_TRY(fr_conv_prepare(preparer, FR_BLOCK_WEIGHTS(stage), &block->stages[stage]));
    return FR_OK;
}

/* One stage as a call of its own. Its output has no memory unless it is the block's. */
typedef struct stage_call {
    fr_call call;
    const fr_value *inputs[FR_CONV_RESIDUAL + 1];
    fr_value result, *output;
} stage_call;

/* Returns the number of stages that are present. */
static int describe_stages(const fr_call *call, stage_call *parts) {
    const fr_conv_block_attrs *block = call->attrs;
    const fr_value *x = call->inputs[0], *y = call->outputs[0];
    stage_call *part = parts;
    for (int stage = 0; stage < FR_STAGE_COUNT; stage++) {
        const fr_value *w = call->inputs[FR_BLOCK_WEIGHTS(stage)];
        if (!w)
            continue;
        const fr_value *image = stage == FR_STAGE_EXPAND ? x : y;
        *part = (stage_call){
            .call = *call,
            .inputs = {x, w, call->inputs[FR_BLOCK_BIAS(stage)],
                       stage == FR_STAGE_PROJECT ? call->inputs[FR_BLOCK_RESIDUAL] : NULL},
            .result = {.kind = FR_TENSOR,
                       .dtype = FR_FLOAT32,
                       .rank = 4,
                       .dims = {image->dims[0], image->dims[1], image->dims[2], w->dims[0]},
                       .count = fr_size_mul(fr_value_span(image, 0, 3), (size_t)w->dims[0])},
            .output = &part->result};
        part->call.op = &fr_op_fused_conv;
        part->call.attrs = &block->stages[stage];
        part->call.inputs = part->inputs;
        part->call.input_count = FR_COUNT_OF(part->inputs);
        part->call.outputs = &part->output;
        x = &part++->result;
    }
    FR_ASSUME(part > parts);
    part[-1].result.data = y->data;
    return (int)(part - parts);
}

static fr_status run_in_turn(fr_call *call, stage_call *parts, int count) {
    for (stage_call *part = parts; part < parts + count; part++) {
        if (!part->result.data)
            part->result.data = FR_SCRATCH(call, float, part->result.count);
        if (!part->result.data)
            return fr_out_of_memory(call->err);
        if (part->result.count)
            FR_TRY(fr_op_fused_conv.run(&part->call));
    }
    return FR_OK;
}

/* ---- In bands ---- */

typedef struct band_job {
    const fr_kernels *kernels;
    const fr_convolution *expand, *project; /* any of the three may be NULL */
    const fr_depthwise *depthwise;
    const float *x;
    float *y;
    fr_window_axis down;
    size_t input_width, output_width, channels; /* the channels between the stages */
    size_t row_count, task_count;               /* of the output, in all images */
    size_t band_rows, ring_rows;
    char *rooms; /* by thread: the ring, and then a band of the depthwise output */
    size_t room_stride, ring_count;
} band_job;

static void multiply_pixels(const band_job *job, const fr_convolution *conv, const float *x,
                            float *y, const float *residual, size_t count) {
    fr_multiply(job->kernels, NULL,
                &(fr_product){.rows = count,
                              .a = x,
                              .a_stride = conv->group_inputs,
                              .b = conv->weights,
                              .c = y,
                              .c_stride = conv->group_outputs,
                              .bias = conv->bias,
                              .residual = residual,
                              .activation = conv->attrs->activation});
}

static void expand_rows(const band_job *job, const float *image, float *ring, size_t begin,
                        size_t end) {
    const size_t width = job->input_width;
    for (size_t count; begin < end; begin += count) {
        const size_t place = begin % job->ring_rows;
        count = FR_MIN(end - begin, job->ring_rows - place);
        multiply_pixels(job, job->expand, image + begin * width * job->expand->group_inputs,
                        ring + place * width * job->channels, NULL, count * width);
    }
}

/* The row of input that a tap of an output row meets, or the nearest place in or after the image.
 */
static size_t input_row(const fr_window_axis *down, size_t position, int64_t offset) {
    const int64_t row = (int64_t)position * down->stride - down->pad_begin + offset;
    return (size_t)FR_MIN(FR_MAX(row, 0), down->input);
}

/* Rows [begin, end) of one image's output. */
static void convolve_rows(const band_job *job, size_t image, size_t begin, size_t end,
                          size_t thread) {
    const fr_window_axis *down = &job->down;
    const size_t inputs = job->expand ? job->expand->group_inputs : job->channels;
    const float *x = job->x + image * (size_t)down->input * job->input_width * inputs;
    float *ring = (float *)(job->rooms + thread * job->room_stride);
    const size_t row_count = job->output_width * job->channels;
    for (size_t first = begin, count, expanded = 0; first < end; first += count) {
        count = FR_MIN(job->band_rows, end - first);
        const size_t pixel = (image * (size_t)down->output + first) * job->output_width;
        float *band = job->project ? ring + job->ring_count : job->y + pixel * job->channels;
        if (job->expand && !job->depthwise) {
            multiply_pixels(job, job->expand, job->x + pixel * inputs, band, NULL,
                            count * job->output_width);
        } else if (job->expand) {
            const size_t from = FR_MAX(expanded, input_row(down, first, 0));
            expanded = input_row(down, first + count - 1, (down->kernel - 1) * down->dilation + 1);
            expand_rows(job, x, ring, from, expanded);
        }
        for (size_t i = 0; job->depthwise && i < count; i++)
            fr_depthwise_convolve(job->depthwise,
                                  &(fr_depthwise_row){.x = job->expand ? ring : x,
                                                      .held_rows = job->ring_rows,
                                                      .y = band + i * row_count,
                                                      .position = first + i,
                                                      .end_block = job->depthwise->blocks_per_row},
                                  thread);
        if (job->project) {
            const size_t offset = pixel * job->project->group_outputs;
            const float *residual = job->project->residual;
            multiply_pixels(job, job->project, band, job->y + offset,
                            residual ? residual + offset : NULL, count * job->output_width);
        }
    }
}

static void convolve_tasks(const void *context, size_t begin, size_t end, size_t thread) {
    const band_job *job = context;
    const size_t height = (size_t)job->down.output;
    const size_t stop = fr_part_start(job->row_count, job->task_count, end);
    for (size_t row = fr_part_start(job->row_count, job->task_count, begin), count; row < stop;
         row += count) {
        count = FR_MIN(stop - row, height - row % height);
        convolve_rows(job, row / height, row % height, row % height + count, thread);
    }
}

static fr_status plan_bands(fr_call *call, band_job *job) {
    const fr_window_axis *down = &job->down;
    const size_t threads = fr_pool_thread_count(call->pool);
    const size_t input_row_count = job->input_width * job->channels;
    const size_t fitting = BAND_BYTES / sizeof(float) / input_row_count / (size_t)down->stride;
    job->band_rows = FR_MAX(fitting, 1);
    job->ring_rows = (size_t)down->input;
    if (job->expand && job->depthwise) {
        const int64_t reach = (down->kernel - 1) * down->dilation + 1;
        job->ring_rows =
            FR_MIN((job->band_rows - 1) * (size_t)down->stride + (size_t)reach, job->ring_rows);
        job->ring_count =
            fr_round_up(job->ring_rows * input_row_count, FR_ALIGNMENT / sizeof(float));
    }
    const size_t per_thread = FR_MIN(job->row_count / threads / LEAST_TASK_ROWS, TASKS_PER_THREAD);
    job->task_count = threads * FR_MAX(per_thread, 1);
    const size_t band_count = fr_size_mul(job->band_rows * job->output_width, job->channels);
    job->rooms = fr_call_thread_scratch(
        call, fr_size_mul(fr_size_add(job->ring_count, band_count), sizeof(float)),
        &job->room_stride);
    return job->rooms ? FR_OK : fr_out_of_memory(call->err);
}

static fr_status run_in_bands(fr_call *call, stage_call *parts) {
    const fr_value *x = call->inputs[0], *y = call->outputs[0];
    fr_convolution convs[FR_STAGE_COUNT];
    const fr_convolution *stages[FR_STAGE_COUNT] = {0};
    for (int stage = 0, part = 0; stage < FR_STAGE_COUNT; stage++) {
        if (!call->inputs[FR_BLOCK_WEIGHTS(stage)])
            continue;
        FR_TRY(fr_conv_describe(&parts[part++].call, &convs[stage]));
        stages[stage] = &convs[stage];
    }
    band_job job = {.kernels = call->kernels,
                    .expand = stages[FR_STAGE_EXPAND],
                    .project = stages[FR_STAGE_PROJECT],
                    .x = x->data,
                    .y = y->data,
                    .down = {x->dims[1], y->dims[1], .kernel = 1, .stride = 1, .dilation = 1},
                    .input_width = (size_t)x->dims[2],
                    .output_width = (size_t)y->dims[2],
                    .channels = (size_t)parts[0].result.dims[3],
                    .row_count = fr_value_span(y, 0, 2)};
    fr_depthwise depthwise;
    if (stages[FR_STAGE_DEPTHWISE]) {
        FR_TRY(fr_depthwise_init(call, stages[FR_STAGE_DEPTHWISE], &depthwise));
        job.depthwise = &depthwise;
        job.down = depthwise.down;
    }
    FR_TRY(plan_bands(call, &job));
    fr_parallel(call->pool, job.task_count, SIZE_MAX, convolve_tasks, &job);
    return FR_OK;
}

static fr_status block_run(fr_call *call) {
    stage_call parts[FR_STAGE_COUNT];
    const int count = describe_stages(call, parts);
    const fr_value *x = call->inputs[0];
    const size_t between_bytes = fr_size_mul(parts[0].result.count, sizeof(float));
    const bool is_tall = x->dims[0] * x->dims[1] >= LEAST_TASK_ROWS;
    return between_bytes >= LEAST_BANDED_BYTES && x->count && is_tall
               ? run_in_bands(call, parts)
               : run_in_turn(call, parts, count);
}

static double block_count_operations(const fr_call *call) {
    stage_call parts[FR_STAGE_COUNT];
    double operations = 0;
    for (int i = describe_stages(call, parts); i-- > 0;)
        operations += fr_op_fused_conv.count_operations(&parts[i].call);
    return operations;
}

const fr_op fr_op_conv_block = {
    .name = "ConvBlock",
    .domain = FR_DOMAIN_PRIVATE,
    .inputs = {1, FR_BLOCK_RESIDUAL + 1},
    .outputs = {1, 1},
    .attrs_size = sizeof(fr_conv_block_attrs),
    .infer = block_infer,
    .prepare = block_prepare,
    .run = block_run,
    .count_operations = block_count_operations,
};
