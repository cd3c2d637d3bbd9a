/* Tensors made from a few numbers: ConstantOfShape and Range. */
#include <math.h>

#include "ops/copy.h"
#include "ops/movement/geometry.h"
#include "ops/movement/list.h"
#include "ops/registry.h"
#include "tensor/convert.h"

typedef struct constant_attrs {
    const fr_value *value; /* NULL for a float32 zero */
} constant_attrs;

static fr_status constant_parse(fr_parser *parser, void *attrs) {
    const fr_value *value = ((constant_attrs *)attrs)->value = fr_attr_tensor(parser, "value");
    if (!value || value->count == 1)
        return FR_OK;
    return fr_fail(parser->err, FR_INVALID_GRAPH, "value must have one element, but has shape %s",
                   fr_value_shape_text(value).text);
}

static fr_status constant_infer(fr_inference *inference) {
    const fr_value *value = ((const constant_attrs *)inference->attrs)->value;
    fr_list shape;
    FR_TRY(fr_infer_list(inference, 0, FR_NO_INTS, &shape));
    return fr_infer_shape_from_list(inference, &shape, value ? value->dtype : FR_FLOAT32,
                                    &inference->outputs[0]);
}

const fr_value *fr_constant_of_shape_value(const fr_call *call) {
    return ((const constant_attrs *)call->attrs)->value;
}

static fr_status constant_run(fr_call *call) {
    const fr_value *value = fr_constant_of_shape_value(call);
    fr_copy_fill(call->kernels, call->pool, call->outputs[0], value ? value->data : NULL);
    return FR_OK;
}

const fr_op fr_op_constant_of_shape = {
    .name = "ConstantOfShape",
    .since_opset = 9,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .traits = FR_OP_PARTIAL_INPUTS,
    .shape_inputs = FR_INPUT(0),
    .attrs_size = sizeof(constant_attrs),
    .parse = constant_parse,
    .infer = constant_infer,
    .run = constant_run,
};

enum { START, LIMIT, DELTA };

static fr_status range_parse(fr_parser *parser, void *attrs) {
    (void)attrs;
    /* It sets the least precision for narrow floats, and elements are computed in double. */
    if (parser->opset >= 27)
        fr_attr_ignore(parser, "stash_type");
    return FR_OK;
}

static double real_of(const fr_value *scalar) {
    double real;
    fr_convert(&real, FR_FLOAT64, scalar->data, scalar->dtype, 1);
    return real;
}

static fr_status count_reals(fr_inference *inference, fr_dim *count) {
    const fr_info *const *inputs = inference->inputs;
    if (!inputs[START]->value || !inputs[LIMIT]->value || !inputs[DELTA]->value)
        return FR_OK;
    const double start = real_of(inputs[START]->value), limit = real_of(inputs[LIMIT]->value);
    const double delta = real_of(inputs[DELTA]->value);
    const double steps = inputs[START]->dtype == FR_FLOAT64
                             ? ceil((limit - start) / delta)
                             : ceilf(((float)limit - (float)start) / (float)delta);
    if (delta == 0 || !(steps < 0x1p62))
        return fr_fail(inference->err, FR_INVALID_ARGUMENT,
                       "the range from %g to %g in steps of %g has no end", start, limit, delta);
    *count = fr_dim_of(steps > 0 ? (int64_t)steps : 0);
    return FR_OK;
}

static fr_status count_integers(fr_inference *inference, fr_dim *count) {
    fr_symbols *symbols = inference->symbols;
    const fr_dim delta = fr_info_element(inference->inputs[DELTA], 0);
    if (fr_dim_is(delta, 0))
        return fr_fail(inference->err, FR_INVALID_ARGUMENT, "delta must not be 0");
    if (!fr_dim_is_number(delta))
        return FR_OK;
    const fr_dim low = fr_info_element(inference->inputs[delta.bits > 0 ? START : LIMIT], 0);
    const fr_dim high = fr_info_element(inference->inputs[delta.bits > 0 ? LIMIT : START], 0);
    const uint64_t step = delta.bits > 0 ? (uint64_t)delta.bits : -(uint64_t)delta.bits;
    if (fr_dim_is_number(low) && fr_dim_is_number(high)) {
        const uint64_t distance = (uint64_t)high.bits - (uint64_t)low.bits;
        const uint64_t steps = high.bits > low.bits ? (distance - 1) / step + 1 : 0;
        *count = steps <= INT64_MAX ? fr_dim_of((int64_t)steps) : FR_DIM_UNKNOWN;
    } else if (step <= INT32_MAX) {
        const fr_dim distance = fr_dim_max(symbols, fr_dim_sub(symbols, high, low), fr_dim_of(0));
        *count = fr_dim_div(symbols, fr_dim_add(symbols, distance, fr_dim_of((int64_t)step - 1)),
                            fr_dim_of((int64_t)step));
    }
    return FR_OK;
}

static fr_status range_infer(fr_inference *inference) {
    const fr_dtype dtype = inference->inputs[START]->dtype;
    fr_info *y = &inference->outputs[0];
    FR_TRY(fr_expect_dtype(inference, START, FR_FLOATS | FR_SIGNED));
    for (int i = START; i <= DELTA; i++) {
        FR_TRY(fr_expect_same_dtype(inference, i, START));
        FR_TRY(fr_expect_one_element(inference, i));
    }
    fr_info_set_tensor(y, dtype, 1);
    return fr_dtype_in(dtype, FR_FLOATS) ? count_reals(inference, &y->dims[0])
                                         : count_integers(inference, &y->dims[0]);
}

typedef struct range_job {
    const fr_value *start, *delta;
    void *target; /* of double or int64 */
} range_job;

static void fill_reals(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const range_job *job = context;
    const double first = real_of(job->start), step = real_of(job->delta);
    double *y = job->target;
    for (size_t i = begin; i < end; i++)
        y[i] = first + (double)(int64_t)i * step;
}

static void fill_integers(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const range_job *job = context;
    const uint64_t first = (uint64_t)fr_value_int(job->start, 0);
    const uint64_t step = (uint64_t)fr_value_int(job->delta, 0);
    uint64_t *y = job->target;
    for (size_t i = begin; i < end; i++)
        y[i] = first + i * step;
}

static fr_status range_run(fr_call *call) {
    const bool is_real = fr_dtype_in(call->outputs[0]->dtype, FR_FLOATS);
    const range_job job = {call->inputs[START], call->inputs[DELTA],
                           fr_call_write(call, 0, is_real ? FR_FLOAT64 : FR_INT64)};
    if (!job.target)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, call->outputs[0]->count, 1, is_real ? fill_reals : fill_integers, &job);
    return FR_OK;
}

const fr_op fr_op_range = {
    .name = "Range",
    .since_opset = 11,
    .inputs = {3, 3},
    .outputs = {1, 1},
    .shape_inputs = FR_INPUT(START) | FR_INPUT(LIMIT) | FR_INPUT(DELTA),
    .parse = range_parse,
    .infer = range_infer,
    .run = range_run,
};
