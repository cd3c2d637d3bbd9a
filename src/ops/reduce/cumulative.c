/* CumSum and CumProd. Each result is the one before it joined with the next element, in the
 * tensor's own precision or float32. Integers wrap round. */
#include <string.h>

#include "ops/copy.h"
#include "ops/elementwise/map.h"
#include "ops/reduce/fold.h"
#include "ops/reduce/reduce.h"
#include "ops/registry.h"

/* The tensor seen as [outer, length, inner]. */
typedef struct scan_job {
    const fr_kernels *kernels;
    fr_cumulative_attrs attrs;
    fr_dtype dtype;
    bool multiplies;
    const void *x;
    void *y;
    size_t length, inner;
} scan_job;

/* A row of this many results is still in the first-level cache when the next row needs it. */
#define COLUMN_BLOCK ((size_t)512)

static fr_status cumulative_parse(fr_parser *parser, void *attrs) {
    fr_cumulative_attrs *cumulative = attrs;
    cumulative->is_exclusive = fr_attr_int_in(parser, "exclusive", 0, 0, 1);
    cumulative->is_reversed = fr_attr_int_in(parser, "reverse", 0, 0, 1);
    return FR_OK;
}

static fr_status cumulative_infer(fr_inference *inference) {
    const fr_info *x = inference->inputs[0], *axis = inference->inputs[1];
    FR_TRY(fr_expect_dtype(inference, 0, FR_NUMBERS));
    FR_TRY(fr_expect_dtype(inference, 1, FR_INDICES));
    const int64_t count = fr_info_count(axis);
    if (count >= 0 && count != 1)
        return fr_bad_shape(inference, "the axis must have one element, but its shape is %s",
                            fr_info_shape_text(axis).text);
    fr_info_set_like(&inference->outputs[0], x->dtype, x);
    return FR_OK;
}

/* Elements [at] and every `step` after; unsigned arithmetic lets a step go backwards. */
FR_INLINE void scan_line_as(const scan_job *job, bool multiplies, size_t at, size_t step) {
    const bool is_exclusive = job->attrs.is_exclusive;
    const size_t end = at + job->length * step;
    if (job->dtype == FR_FLOAT32) {
        for (float total = multiplies; at != end; at += step) {
            const float before = total, x = ((const float *)job->x)[at];
            total = multiplies ? total * x : total + x;
            ((float *)job->y)[at] = is_exclusive ? before : total;
        }
    } else if (job->dtype == FR_FLOAT64) {
        for (double total = multiplies; at != end; at += step) {
            const double before = total, x = ((const double *)job->x)[at];
            total = multiplies ? total * x : total + x;
            ((double *)job->y)[at] = is_exclusive ? before : total;
        }
    } else {
        for (uint64_t total = multiplies; at != end; at += step) {
            const uint64_t before = total, x = ((const uint64_t *)job->x)[at];
            total = multiplies ? total * x : total + x;
            ((uint64_t *)job->y)[at] = is_exclusive ? before : total;
        }
    }
}

static size_t first_element(const scan_job *job, size_t outer, size_t column) {
    return (outer * job->length + (job->attrs.is_reversed ? job->length - 1 : 0)) * job->inner +
           column;
}

static size_t step_along(const scan_job *job) {
    return job->attrs.is_reversed ? -job->inner : job->inner;
}

static void scan_lines(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const scan_job job = *(const scan_job *)context;
    for (size_t line = begin; line < end; line++) {
        const size_t at = first_element(&job, line / job.inner, line % job.inner);
        if (job.multiplies)
            scan_line_as(&job, true, at, step_along(&job));
        else
            scan_line_as(&job, false, at, step_along(&job));
    }
}

static void scan_columns(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const scan_job *job = context;
    const fr_formula formula = job->multiplies ? FR_FORMULA_MUL : FR_FORMULA_ADD;
    const fr_loop join = job->kernels->elementwise->loops[formula][fr_lane_of(job->dtype)];
    const size_t block_count = fr_ceil_div(job->inner, COLUMN_BLOCK),
                 size = fr_dtype_size(job->dtype);
    const char *x = job->x;
    char *y = job->y;
    for (size_t item = begin; item < end; item++) {
        const size_t column = item % block_count * COLUMN_BLOCK;
        const size_t width = FR_MIN(COLUMN_BLOCK, job->inner - column);
        size_t at = first_element(job, item / block_count, column) * size;
        if (job->attrs.is_exclusive) {
            fr_convert(y + at, job->dtype, &(int32_t){job->multiplies}, FR_INT32, 1);
            fr_copy_rows(job->kernels, NULL, y + at + size, size, y + at, 0, width - 1, size);
        } else {
            memcpy(y + at, x + at, width * size);
        }
        for (size_t row = 1; row < job->length; row++) {
            const size_t next = at + step_along(job) * size;
            const char *added = x + (job->attrs.is_exclusive ? at : next);
            join(&(fr_strip){y + next, {y + at, added}, width, .scalar = -1});
            at = next;
        }
    }
}

static fr_status cumulative_run(fr_call *call) {
    const fr_value *x = call->inputs[0];
    int axis;
    FR_TRY(fr_resolve_axis(fr_value_int(call->inputs[1], 0), x->rank, &axis, call->err));
    const size_t inner = fr_value_span(x, axis + 1, x->rank);
    const bool is_wide = inner >= 8;
    const fr_dtype dtype = is_wide ? fr_lane_dtype(fr_lane_of(x->dtype)) : fr_fold_dtype(x->dtype);
    const scan_job job = {.kernels = call->kernels,
                          .attrs = *(const fr_cumulative_attrs *)call->attrs,
                          .dtype = dtype,
                          .multiplies = call->op == &fr_op_cum_prod,
                          .x = fr_call_read(call, 0, dtype),
                          .y = fr_call_write(call, 0, dtype),
                          .length = (size_t)x->dims[axis],
                          .inner = inner};
    if (!job.x || !job.y)
        return fr_out_of_memory(call->err);
    const size_t outer = fr_value_span(x, 0, axis);
    if (is_wide)
        fr_parallel(call->pool, outer * fr_ceil_div(job.inner, COLUMN_BLOCK),
                    job.length * FR_MIN(job.inner, COLUMN_BLOCK) / 2, scan_columns, &job);
    else
        fr_parallel(call->pool, outer * job.inner, 3 * job.length + 20, scan_lines, &job);
    return FR_OK;
}

#define CUMULATIVE_OP(op_name, opset)                                                              \
    {                                                                                              \
        .name = (op_name),                                                                         \
        .since_opset = (opset),                                                                    \
        .inputs = {2, 2},                                                                          \
        .outputs = {1, 1},                                                                         \
        .traits = FR_OP_PARTIAL_INPUTS,                                                            \
        .attrs_size = sizeof(fr_cumulative_attrs),                                                 \
        .parse = cumulative_parse,                                                                 \
        .infer = cumulative_infer,                                                                 \
        .run = cumulative_run,                                                                     \
    }

const fr_op fr_op_cum_sum = CUMULATIVE_OP("CumSum", 11);
const fr_op fr_op_cum_prod = CUMULATIVE_OP("CumProd", 26);
