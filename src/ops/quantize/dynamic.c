/* DynamicQuantizeLinear: uint8 over the range of the data, widened to include zero. */
#include <math.h>

#include "ops/quantize/parameters.h"
#include "ops/registry.h"

/* The range is found in at most this many parts, none shorter than PART_LEAST elements. */
#define MOST_PARTS 64
#define PART_LEAST 8192

typedef struct dynamic_job {
    const fr_quantize_kernels *kernels;
    const float *x;
    uint8_t *y;
    size_t count, part_size;
    fr_bounds *ranges;
    fr_dynamic_scaling scaling;
} dynamic_job;

static size_t part_length(const dynamic_job *job, size_t part) {
    return FR_MIN(job->part_size, job->count - part * job->part_size);
}

static void measure_parts(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const dynamic_job *job = context;
    for (size_t part = begin; part < end; part++) {
        job->ranges[part] = (fr_bounds){0, 0};
        job->kernels->extend_range(&job->ranges[part], job->x + part * job->part_size,
                                   part_length(job, part));
    }
}

static void quantize_parts(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const dynamic_job *job = context;
    const fr_scaling scaling = {&job->scaling.scale, &job->scaling.zero_point, false};
    for (size_t part = begin; part < end; part++)
        job->kernels->to_bytes(job->y + part * job->part_size, false,
                               job->x + part * job->part_size, part_length(job, part), scaling);
}

fr_dynamic_scaling fr_quantize_dynamically(const fr_kernels *kernels, fr_pool *pool, uint8_t *y,
                                           const float *x, size_t count) {
    fr_bounds ranges[MOST_PARTS];
    const size_t part_size = fr_round_up(count / MOST_PARTS + 1, PART_LEAST);
    const size_t parts = fr_ceil_div(count, part_size), cost = FR_MIN(count, part_size) / 4;
    dynamic_job job = {kernels->quantize, x, y, count, part_size, ranges, {1, 0}};
    fr_parallel(pool, parts, cost, measure_parts, &job);
    float low = 0, high = 0;
    for (size_t part = 0; part < parts; part++) {
        low = FR_MIN(ranges[part].low, low);
        high = FR_MAX(ranges[part].high, high);
    }
    if (high > low) {
        job.scaling.scale = (high - low) / UINT8_MAX;
        job.scaling.zero_point = rintf(fminf(fmaxf(-low / job.scaling.scale, 0), UINT8_MAX));
    }
    fr_parallel(pool, parts, 2 * cost, quantize_parts, &job);
    return job.scaling;
}

static fr_status dynamic_infer(fr_inference *inference) {
    FR_TRY(fr_expect_dtype(inference, 0, FR_ONLY(FR_FLOAT32)));
    fr_info_set_like(&inference->outputs[0], FR_UINT8, inference->inputs[0]);
    fr_info_set_tensor(&inference->outputs[1], FR_FLOAT32, 0);
    fr_info_set_tensor(&inference->outputs[2], FR_UINT8, 0);
    return FR_OK;
}

static fr_status dynamic_run(fr_call *call) {
    const fr_value *x = call->inputs[0];
    const fr_dynamic_scaling scaling = fr_quantize_dynamically(
        call->kernels, call->pool, call->outputs[0]->data, x->data, x->count);
    *(float *)call->outputs[1]->data = scaling.scale;
    *(uint8_t *)call->outputs[2]->data = (uint8_t)scaling.zero_point;
    return FR_OK;
}

const fr_op fr_op_dynamic_quantize_linear = {
    .name = "DynamicQuantizeLinear",
    .since_opset = 11,
    .inputs = {1, 1},
    .outputs = {3, 3},
    .traits = FR_OP_PARTIAL_INPUTS,
    .infer = dynamic_infer,
    .run = dynamic_run,
};
