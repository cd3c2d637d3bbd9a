/* Softmax and LogSoftmax. */
#include <math.h>

#include "kernels/softmax.h"
#include "ops/nn/attributes.h"
#include "ops/registry.h"

/* The tensor seen as [outer, length, inner], normalised along the middle. */
typedef struct softmax_job {
    const fr_softmax_kernels *kernels;
    const void *x;
    void *y;
    size_t length, inner;
    bool is_log;
} softmax_job;

/* Columns that one item covers when the axis is not the last: a few cache lines. */
#define COLUMN_BLOCK 64

static fr_status softmax_parse(fr_parser *parser, void *attrs) {
    fr_softmax_attrs *softmax = attrs;
    softmax->flattens = parser->opset < 13;
    softmax->axis = fr_attr_int(parser, "axis", softmax->flattens ? 1 : -1);
    return FR_OK;
}

static fr_status softmax_infer(fr_inference *inference) {
    const fr_softmax_attrs *softmax = inference->attrs;
    int axis;
    FR_TRY(fr_resolve_axis(softmax->axis, inference->inputs[0]->rank, &axis, inference->err));
    return fr_infer_like_float_input(inference);
}

static void rows_f32(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const softmax_job *job = context;
    for (size_t row = begin; row < end; row++)
        job->kernels->row((float *)job->y + row * job->length,
                          (const float *)job->x + row * job->length, job->length, job->is_log);
}

static void columns_f32(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const softmax_job *job = context;
    const size_t block_count = fr_ceil_div(job->inner, COLUMN_BLOCK);
    for (size_t item = begin; item < end; item++) {
        const size_t column = item % block_count * COLUMN_BLOCK;
        const size_t offset = item / block_count * job->length * job->inner + column;
        job->kernels->columns((float *)job->y + offset, (const float *)job->x + offset, job->length,
                              job->inner, FR_MIN(COLUMN_BLOCK, job->inner - column), job->is_log);
    }
}

static void lines_f64(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const softmax_job *job = context;
    const size_t step = job->inner, span = job->length * step;
    for (size_t line = begin; line < end; line++) {
        const size_t offset = line / step * span + line % step;
        const double *x = (const double *)job->x + offset;
        double *y = (double *)job->y + offset;
        double top = -INFINITY, sum = 0;
        for (size_t i = 0; i < span; i += step)
            top = fmax(top, x[i]);
        for (size_t i = 0; i < span; i += step)
            sum += exp(x[i] - top);
        const double log_sum = log(sum);
        for (size_t i = 0; i < span; i += step)
            y[i] = job->is_log ? x[i] - top - log_sum : exp(x[i] - top) / sum;
    }
}

static fr_status softmax_run(fr_call *call) {
    const fr_softmax_attrs *softmax = call->attrs;
    const fr_value *x = call->inputs[0];
    const int axis = fr_axis(softmax->axis, x->rank);
    const int axis_end = softmax->flattens ? x->rank : axis + 1;
    const fr_dtype wide = fr_dtype_widened(x->dtype);
    const softmax_job job = {.kernels = call->kernels->softmax,
                             .x = fr_call_read(call, 0, wide),
                             .y = fr_call_write(call, 0, wide),
                             .length = fr_value_span(x, axis, axis_end),
                             .inner = fr_value_span(x, axis_end, x->rank),
                             .is_log = call->op == &fr_op_log_softmax};
    if (!job.x || !job.y)
        return fr_out_of_memory(call->err);

    const size_t outer = fr_value_span(x, 0, axis);
    if (wide == FR_FLOAT64)
        fr_parallel(call->pool, outer * job.inner, 40 * job.length, lines_f64, &job);
    else if (job.inner == 1)
        fr_parallel(call->pool, outer, 2 * job.length + 40, rows_f32, &job);
    else
        fr_parallel(call->pool, outer * fr_ceil_div(job.inner, COLUMN_BLOCK),
                    2 * job.length * COLUMN_BLOCK, columns_f32, &job);
    return FR_OK;
}

#define SOFTMAX_OP(op_name)                                                                        \
    {                                                                                              \
        .name = (op_name),                                                                         \
        .since_opset = 1,                                                                          \
        .inputs = {1, 1},                                                                          \
        .outputs = {1, 1},                                                                         \
        .traits = FR_OP_IN_PLACE,                                                                  \
        .attrs_size = sizeof(fr_softmax_attrs),                                                    \
        .parse = softmax_parse,                                                                    \
        .infer = softmax_infer,                                                                    \
        .run = softmax_run,                                                                        \
    }

const fr_op fr_op_softmax = SOFTMAX_OP("Softmax");
const fr_op fr_op_log_softmax = SOFTMAX_OP("LogSoftmax");
