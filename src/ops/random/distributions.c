/* RandomUniform, RandomNormal, their Like forms, Bernoulli and Multinomial. */
#include <string.h>

#include "ops/random/generator.h"
#include "ops/registry.h"
#include "tensor/real.h"

#define TWO_PI 6.28318530717958647692

typedef struct random_attrs {
    fr_random_stream stream;
    fr_dtype dtype; /* FR_UNDEFINED to follow the input */
    fr_ints shape;
    double shift, scale; /* of the standard distribution */
    int64_t sample_size;
} random_attrs;

typedef struct random_job {
    uint64_t key;
    double shift, scale;
    const void *x;
    void *y;
    size_t count;
    bool is_double;
} random_job;

static fr_status parse_common(fr_parser *parser, random_attrs *random, fr_dtype fallback,
                              fr_dtypes allowed) {
    random->dtype = fr_attr_dtype(parser, "dtype", fallback);
    if (random->dtype != FR_UNDEFINED && !fr_dtype_in(random->dtype, allowed))
        return fr_fail(parser->err, FR_INVALID_GRAPH, "attribute 'dtype' may not be %s",
                       fr_dtype_name(random->dtype));
    const double number = fr_attr_float(parser, "seed", 0);
    uint64_t seed;
    memcpy(&seed, &number, sizeof seed);
    return fr_random_stream_init(&random->stream, parser,
                                 fr_attr_has(parser, "seed") ? &seed : NULL);
}

static fr_status parse_fill(fr_parser *parser, random_attrs *random) {
    if (parser->op->inputs.min)
        return parse_common(parser, random, FR_UNDEFINED, FR_FLOATS);
    fr_attr_require(parser, "shape");
    random->shape = fr_attr_ints(parser, "shape");
    for (size_t axis = 0; axis < random->shape.count; axis++)
        if (random->shape.items[axis] < 0)
            return fr_fail(parser->err, FR_INVALID_GRAPH,
                           "attribute 'shape' has the negative size %" PRId64,
                           random->shape.items[axis]);
    return parse_common(parser, random, FR_FLOAT32, FR_FLOATS);
}

static fr_status uniform_parse(fr_parser *parser, void *attrs) {
    random_attrs *random = attrs;
    random->shift = fr_attr_float(parser, "low", 0);
    random->scale = fr_attr_float(parser, "high", 1) - random->shift;
    return parse_fill(parser, random);
}

static fr_status normal_parse(fr_parser *parser, void *attrs) {
    random_attrs *random = attrs;
    random->shift = fr_attr_float(parser, "mean", 0);
    random->scale = fr_attr_float(parser, "scale", 1);
    return parse_fill(parser, random);
}

static fr_status fill_infer(fr_inference *inference) {
    const random_attrs *random = inference->attrs;
    fr_info *y = &inference->outputs[0];
    if (inference->input_count) {
        if (random->dtype == FR_UNDEFINED)
            return fr_infer_like_float_input(inference);
        fr_info_set_like(y, random->dtype, inference->inputs[0]);
        return FR_OK;
    }
    FR_TRY(fr_expect_output_rank(inference, (int64_t)random->shape.count));
    fr_info_set_tensor(y, random->dtype, (int)random->shape.count);
    for (int axis = 0; axis < y->rank; axis++)
        y->dims[axis] = fr_dim_of(random->shape.items[axis]);
    return FR_OK;
}

/* In [0, 1), from the low 24 bits. */
static float unit_f32(uint64_t bits) {
    return (float)(int32_t)(bits & 0xffffff) * 0x1p-24F;
}

static void fill_uniform(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const random_job job = *(const random_job *)context;
    for (size_t i = begin; i < end; i++) {
        const double unit =
            job.is_double ? fr_random_unit(job.key, i) : unit_f32(fr_random_bits(job.key, i));
        fr_real_set(job.y, job.is_double, i, job.shift + job.scale * unit);
    }
}

/* Box and Muller's method, which makes a pair at a time. */
static void fill_normal_pairs(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const random_job job = *(const random_job *)context;
    for (size_t i = 2 * begin; i < 2 * end; i += 2) {
        double radius, first, second;
        if (job.is_double) {
            const double angle = TWO_PI * fr_random_unit(job.key, i + 1);
            radius = sqrt(-2 * log(1 - fr_random_unit(job.key, i)));
            first = cos(angle);
            second = sin(angle);
        } else {
            const uint64_t bits = fr_random_bits(job.key, i);
            const float angle = (float)TWO_PI * unit_f32(bits);
            radius = sqrtf(-2 * logf((float)((int64_t)(bits >> 24) + 1) * 0x1p-40F));
            first = cosf(angle);
            second = sinf(angle);
        }
        fr_real_set(job.y, job.is_double, i, job.shift + job.scale * radius * first);
        if (i + 1 < job.count)
            fr_real_set(job.y, job.is_double, i + 1, job.shift + job.scale * radius * second);
    }
}

static fr_status fill_run(fr_call *call) {
    const random_attrs *random = call->attrs;
    const fr_value *y = call->outputs[0];
    const random_job job = {.key = fr_random_draw(&random->stream),
                            .shift = random->shift,
                            .scale = random->scale,
                            .y = fr_call_write(call, 0, fr_dtype_widened(y->dtype)),
                            .count = y->count,
                            .is_double = y->dtype == FR_FLOAT64};
    if (!job.y)
        return fr_out_of_memory(call->err);
    if (call->op->parse == normal_parse)
        fr_parallel(call->pool, fr_ceil_div(y->count, 2), 60, fill_normal_pairs, &job);
    else
        fr_parallel(call->pool, y->count, 4, fill_uniform, &job);
    return FR_OK;
}

static fr_status bernoulli_parse(fr_parser *parser, void *attrs) {
    return parse_common(parser, attrs, FR_UNDEFINED, FR_NUMBERS | FR_ONLY(FR_BOOL));
}

static fr_status bernoulli_infer(fr_inference *inference) {
    FR_TRY(fr_expect_dtype(inference, 0, FR_FLOATS));
    return fill_infer(inference);
}

static void toss_coins(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const random_job job = *(const random_job *)context;
    for (size_t i = begin; i < end; i++)
        ((uint8_t *)job.y)[i] = fr_random_unit(job.key, i) < fr_real_get(job.x, job.is_double, i);
}

static fr_status bernoulli_run(fr_call *call) {
    const random_attrs *random = call->attrs;
    const fr_value *x = call->inputs[0];
    const random_job job = {.key = fr_random_draw(&random->stream),
                            .x = fr_call_read(call, 0, fr_dtype_widened(x->dtype)),
                            .y = fr_call_write(call, 0, FR_BOOL),
                            .is_double = x->dtype == FR_FLOAT64};
    if (!job.x || !job.y)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, x->count, 4, toss_coins, &job);
    return FR_OK;
}

static fr_status multinomial_parse(fr_parser *parser, void *attrs) {
    random_attrs *random = attrs;
    random->sample_size = fr_attr_int_in(parser, "sample_size", 1, 0, INT64_MAX);
    return parse_common(parser, random, FR_INT32, FR_INDICES);
}

static fr_status multinomial_infer(fr_inference *inference) {
    const random_attrs *random = inference->attrs;
    FR_TRY(fr_expect_dtype(inference, 0, FR_FLOATS));
    FR_TRY(fr_expect_rank(inference, 0, 2, 2));
    fr_info_set_like(&inference->outputs[0], random->dtype, inference->inputs[0]);
    inference->outputs[0].dims[1] = fr_dim_of(random->sample_size);
    return FR_OK;
}

typedef struct multinomial_job {
    uint64_t key;
    const double *logits;
    int64_t *y;
    size_t classes, samples;
    char *scratch;
    size_t scratch_stride;
} multinomial_job;

/* The running sums of the unnormalised probabilities. NaN counts as impossible. */
static double accumulate(const double *logits, size_t count, double *sums) {
    double top = -INFINITY, sum = 0;
    for (size_t i = 0; i < count; i++)
        top = FR_MAX(logits[i], top);
    for (size_t i = 0; i < count; i++) {
        if (logits[i] > -INFINITY)
            sum += logits[i] == top ? 1 : exp(logits[i] - top);
        sums[i] = sum;
    }
    return sum;
}

/* Writes -1 for a row in which no class is possible. */
static void sample_rows(const void *context, size_t begin, size_t end, size_t thread) {
    const multinomial_job *job = context;
    double *sums = (void *)(job->scratch + thread * job->scratch_stride);
    for (size_t row = begin; row < end; row++) {
        const double total = accumulate(job->logits + row * job->classes, job->classes, sums);
        for (size_t i = row * job->samples; i < (row + 1) * job->samples; i++) {
            const double target = fr_random_unit(job->key, i) * total;
            size_t low = 0;
            for (size_t count = job->classes; count > 1; count -= count / 2)
                low += sums[low + count / 2 - 1] <= target ? count / 2 : 0;
            job->y[i] = total > 0 ? (int64_t)low : -1;
        }
    }
}

static fr_status multinomial_run(fr_call *call) {
    const random_attrs *random = call->attrs;
    const size_t rows = (size_t)call->inputs[0]->dims[0];
    multinomial_job job = {.key = fr_random_draw(&random->stream),
                           .logits = fr_call_read(call, 0, FR_FLOAT64),
                           .y = fr_call_write(call, 0, FR_INT64),
                           .classes = (size_t)call->inputs[0]->dims[1],
                           .samples = (size_t)random->sample_size};
    job.scratch =
        fr_call_thread_scratch(call, fr_size_mul(job.classes, sizeof(double)), &job.scratch_stride);
    if (!job.logits || !job.y || !job.scratch)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, rows, 30 * (job.classes + job.samples), sample_rows, &job);
    for (size_t row = 0; row < rows; row++)
        if (job.y[row * job.samples] < 0)
            return fr_bad_data(call, "in row %zu, no class has a log-probability above -infinity",
                               row);
    return FR_OK;
}

#define RANDOM_OP(op_name, opset, input_count, more_traits, parse_function, infer_function,        \
                  run_function)                                                                    \
    {                                                                                              \
        .name = (op_name),                                                                         \
        .since_opset = (opset),                                                                    \
        .inputs = {input_count, input_count},                                                      \
        .outputs = {1, 1},                                                                         \
        .traits = FR_OP_RANDOM | (more_traits),                                                    \
        .attrs_size = sizeof(random_attrs),                                                        \
        .parse = (parse_function),                                                                 \
        .infer = (infer_function),                                                                 \
        .run = (run_function),                                                                     \
    }

const fr_op fr_op_random_uniform =
    RANDOM_OP("RandomUniform", 1, 0, 0, uniform_parse, fill_infer, fill_run);
const fr_op fr_op_random_normal =
    RANDOM_OP("RandomNormal", 1, 0, 0, normal_parse, fill_infer, fill_run);
const fr_op fr_op_random_uniform_like = RANDOM_OP("RandomUniformLike", 1, 1, FR_OP_READS_SHAPE_ONLY,
                                                  uniform_parse, fill_infer, fill_run);
const fr_op fr_op_random_normal_like =
    RANDOM_OP("RandomNormalLike", 1, 1, FR_OP_READS_SHAPE_ONLY, normal_parse, fill_infer, fill_run);
const fr_op fr_op_bernoulli =
    RANDOM_OP("Bernoulli", 15, 1, 0, bernoulli_parse, bernoulli_infer, bernoulli_run);
const fr_op fr_op_multinomial =
    RANDOM_OP("Multinomial", 7, 1, 0, multinomial_parse, multinomial_infer, multinomial_run);
