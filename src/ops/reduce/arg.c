/* ArgMax and ArgMin: a fold finds each line's extremum, and a search finds where it is. */
#include <math.h>

#include "ops/reduce/fold.h"
#include "ops/reduce/reduce.h"
#include "ops/registry.h"

/* The tensor seen as [outer, length, inner]. */
typedef struct search_job {
    const fr_reduce_kernels *kernels;
    fr_dtype dtype;
    const void *x, *best;
    int64_t *positions;
    size_t length, inner;
    bool wants_least, wants_last;
} search_job;

/* The positions and extrema of this many columns stay in the first-level cache. */
#define COLUMN_BLOCK ((size_t)512)

/* A line that holds NaN has NaN as its extremum. */
static bool is_best(const search_job *job, size_t element, size_t line) {
    if (job->dtype == FR_FLOAT32) {
        const float x = ((const float *)job->x)[element];
        return x == ((const float *)job->best)[line] || isnan(x);
    }
    if (job->dtype == FR_FLOAT64) {
        const double x = ((const double *)job->x)[element];
        return x == ((const double *)job->best)[line] || isnan(x);
    }
    return ((const uint64_t *)job->x)[element] == ((const uint64_t *)job->best)[line];
}

static size_t search_line(const search_job *job, size_t line) {
    const size_t start = line / job->inner * job->length * job->inner + line % job->inner;
    size_t position = job->wants_last ? job->length - 1 : 0;
    while (!is_best(job, start + position * job->inner, line))
        position = job->wants_last ? position - 1 : position + 1;
    return position;
}

static void search_lines(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const search_job *job = context;
    const bool has_kernel = job->dtype == FR_FLOAT32 && job->inner == 1 && !job->wants_last;
    const float *x = job->x, *best = job->best;
    for (size_t line = begin; line < end; line++)
        job->positions[line] =
            (int64_t)(has_kernel && !isnan(best[line])
                          ? job->kernels->find(x + line * job->length, job->length, best[line],
                                               job->wants_least)
                          : search_line(job, line));
}

/* Sweeps the rows so that the wanted match is the last to be marked. */
static void search_columns_f32(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const search_job *job = context;
    const size_t block_count = fr_ceil_div(job->inner, COLUMN_BLOCK);
    for (size_t item = begin; item < end; item++) {
        const size_t outer = item / block_count, column = item % block_count * COLUMN_BLOCK;
        const size_t line = outer * job->inner + column;
        for (size_t i = 0; i < job->length; i++) {
            const size_t row = job->wants_last ? i : job->length - 1 - i;
            job->kernels->mark(job->positions + line,
                               (const float *)job->x + (outer * job->length + row) * job->inner +
                                   column,
                               (const float *)job->best + line,
                               FR_MIN(COLUMN_BLOCK, job->inner - column), (int64_t)row);
        }
    }
}

fr_status fr_locate_extrema(fr_call *call, int64_t *positions, const fr_value *shape, int axis,
                            bool wants_least, bool wants_last) {
    const bool fits_float32 = fr_dtype_size(shape->dtype) < sizeof(float);
    const fr_dtype dtype = fits_float32 ? FR_FLOAT32 : fr_fold_dtype(shape->dtype);
    const size_t length = (size_t)shape->dims[axis];
    size_t outer = fr_value_span(shape, 0, axis),
           inner = fr_value_span(shape, axis + 1, shape->rank);
    const void *x = fr_call_read(call, 0, dtype);
    void *best = FR_SCRATCH(call, uint64_t, inner *outer);
    if (!x || !best)
        return fr_out_of_memory(call->err);
    FR_TRY(fr_widen_lines(call, &x, dtype, &outer, length, &inner));
    const fr_value lines = {.dtype = dtype,
                            .rank = 3,
                            .data = (void *)x,
                            .dims = {(int64_t)outer, (int64_t)length, (int64_t)inner}};
    FR_TRY(fr_fold_axes(call, wants_least ? FR_FOLD_MIN : FR_FOLD_MAX, best, &lines, 1U << 1));

    const search_job job = {.kernels = call->kernels->reduce,
                            .dtype = dtype,
                            .x = x,
                            .best = best,
                            .positions = positions,
                            .length = length,
                            .inner = inner,
                            .wants_least = wants_least,
                            .wants_last = wants_last};
    if (dtype == FR_FLOAT32 && inner >= 8)
        fr_parallel(call->pool, outer * fr_ceil_div(inner, COLUMN_BLOCK),
                    job.length * FR_MIN(inner, COLUMN_BLOCK), search_columns_f32, &job);
    else
        fr_parallel(call->pool, outer * inner, job.length / 4 + 20, search_lines, &job);
    return fr_pool_check(call->pool, call->err);
}

static fr_status arg_parse(fr_parser *parser, void *attrs) {
    fr_arg_attrs *arg = attrs;
    arg->axis = fr_attr_int(parser, "axis", 0);
    arg->keeps_dims = fr_attr_bool(parser, "keepdims", true);
    arg->wants_last = parser->opset >= 12 && fr_attr_bool(parser, "select_last_index", false);
    return FR_OK;
}

static fr_status arg_infer(fr_inference *inference) {
    const fr_arg_attrs *arg = inference->attrs;
    const fr_info *x = inference->inputs[0];
    fr_info *y = &inference->outputs[0];
    FR_TRY(fr_expect_dtype(inference, 0, FR_NUMBERS));
    if (x->rank == FR_UNKNOWN_RANK) {
        fr_info_set_tensor(y, FR_INT64, FR_UNKNOWN_RANK);
        return FR_OK;
    }
    int axis;
    FR_TRY(fr_resolve_axis(arg->axis, x->rank, &axis, inference->err));
    fr_reduced_info(y, FR_INT64, x, 1U << axis, arg->keeps_dims);
    if (fr_dim_is(x->dims[axis], 0) && fr_info_count(y) > 0)
        return fr_bad_shape(inference, "axis %d of %s is empty, so no position can be chosen", axis,
                            fr_info_shape_text(x).text);
    return FR_OK;
}

static fr_status arg_run(fr_call *call) {
    const fr_arg_attrs *arg = call->attrs;
    const fr_value *x = call->inputs[0];
    return fr_locate_extrema(call, call->outputs[0]->data, x, fr_axis(arg->axis, x->rank),
                             call->op == &fr_op_arg_min, arg->wants_last);
}

#define ARG_OP(op_name)                                                                            \
    {                                                                                              \
        .name = (op_name),                                                                         \
        .since_opset = 1,                                                                          \
        .inputs = {1, 1},                                                                          \
        .outputs = {1, 1},                                                                         \
        .traits = FR_OP_PARTIAL_INPUTS,                                                            \
        .attrs_size = sizeof(fr_arg_attrs),                                                        \
        .parse = arg_parse,                                                                        \
        .infer = arg_infer,                                                                        \
        .run = arg_run,                                                                            \
    }

const fr_op fr_op_arg_max = ARG_OP("ArgMax");
const fr_op fr_op_arg_min = ARG_OP("ArgMin");
