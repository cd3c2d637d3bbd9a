/* Reductions, the positions of extrema, and running totals. */
#include <math.h>

#include "ops/reduce/reduce.h"
#include "ops/registry.h"
#include "providers/gpu/lowering.h"

typedef enum reduction {
    SUM,
    MEAN,
    L1,
    L2,
    SUM_SQUARE,
    LOG_SUM,
    LOG_SUM_EXP,
    PRODUCT,
    LEAST,
    GREATEST
} reduction;

/* The elements that fold into one result. */
typedef struct line {
    fr_gpu_kernel *k;
    const fr_value *x;
    fr_term start;
    fr_gpu_axes axes;
    int64_t length;
    fr_term_type type; /* of the fold: bools fold as integers */
} line;

static line find_line(fr_gpu_job *job, unsigned axis_mask, fr_term index) {
    const fr_value *x = job->call.inputs[0];
    line l = {job->k, x, .length = 1,
              .type = x->dtype == FR_BOOL ? FR_TERM_I32 : fr_term_type_for(x->dtype)};
    fr_gpu_axes kept = {0};
    for (int axis = 0; axis < x->rank; axis++) {
        const bool is_reduced = axis_mask >> axis & 1;
        fr_gpu_axes_add(is_reduced ? &l.axes : &kept, x->dims[axis], fr_gpu_stride(x, axis));
        l.length *= is_reduced ? x->dims[axis] : 1;
    }
    const bool is_contiguous = l.axes.rank && l.axes.strides[l.axes.rank - 1] == 1;
    fr_gpu_choose_lanes(job, job->call.outputs[0]->count, (size_t)l.length, is_contiguous);
    l.start = fr_emit_offset(job->k, index, &kept);
    return l;
}

static fr_term read_line(const line *l, fr_term position) {
    const fr_term offset =
        fr_emit(l->k, FR_DO_ADD, l->start, fr_emit_offset(l->k, position, &l->axes));
    return fr_emit_convert(l->k, fr_emit_load(l->k, l->x, offset), l->type);
}

static fr_term extreme_of_type(const line *l, bool is_greatest) {
    const fr_dtype dtype = l->x->dtype;
    if (l->type == FR_TERM_F32)
        return fr_emit_literal(l->k, l->type, is_greatest ? INFINITY : -INFINITY);
    const bool is_signed = fr_dtype_in(dtype, FR_SIGNED);
    const int64_t greatest =
        dtype == FR_BOOL ? 1 : (int64_t)(UINT64_MAX >> (64 - fr_dtype_bits(dtype) + is_signed));
    return fr_emit_integer(l->k, l->type, is_greatest ? greatest : is_signed ? -greatest - 1 : 0);
}

static fr_term extremum(const line *l, bool is_greatest) {
    const fr_gpu_fold fold = fr_emit_fold(l->k, is_greatest ? FR_DO_MAX : FR_DO_MIN,
                                          extreme_of_type(l, !is_greatest), l->length);
    return fr_emit_fold_end(l->k, fold, read_line(l, fold.turn));
}

static fr_term log_sum_exp(const line *l) {
    fr_gpu_kernel *k = l->k;
    const fr_term top = extremum(l, true);
    const fr_term is_finite =
        fr_emit_with(k, FR_DO_LESS, fr_emit_unary(k, FR_DO_ABS, top), INFINITY);
    const fr_term shift = fr_emit_select(k, is_finite, top, fr_emit_literal(k, FR_TERM_F32, 0));
    const fr_gpu_fold sum = fr_emit_sum(k, FR_TERM_F32, l->length);
    const fr_term term =
        fr_emit_unary(k, FR_DO_EXP, fr_emit(k, FR_DO_SUB, read_line(l, sum.turn), shift));
    return fr_emit(k, FR_DO_ADD, shift,
                   fr_emit_unary(k, FR_DO_LOG, fr_emit_fold_end(k, sum, term)));
}

static fr_term accumulate(const line *l, reduction kind) {
    fr_gpu_kernel *k = l->k;
    const fr_gpu_fold fold = fr_emit_fold(k, kind == PRODUCT ? FR_DO_MUL : FR_DO_ADD,
                                          fr_emit_literal(k, l->type, kind == PRODUCT), l->length);
    fr_term term = read_line(l, fold.turn);
    if (kind == L1)
        term = fr_emit_unary(k, FR_DO_ABS, term);
    else if (kind == L2 || kind == SUM_SQUARE)
        term = fr_emit(k, FR_DO_MUL, term, term);
    const fr_term total = fr_emit_fold_end(k, fold, term);
    if (kind == MEAN)
        return fr_emit(k, FR_DO_DIV, total, fr_emit_real(k, (float)l->length));
    if (kind == L2 || kind == LOG_SUM)
        return fr_emit_unary(k, kind == L2 ? FR_DO_SQRT : FR_DO_LOG, total);
    return total;
}

static fr_term reduce_element(fr_gpu_job *job, fr_term index) {
    const reduction kind = (reduction)job->variant;
    unsigned axis_mask;
    job->status = fr_reduce_call_axes(&job->call, &axis_mask);
    if (job->status != FR_OK)
        return index;
    const line l = find_line(job, axis_mask, index);
    const fr_term result = kind == LOG_SUM_EXP ? log_sum_exp(&l)
                           : kind >= LEAST     ? extremum(&l, kind == GREATEST)
                                               : accumulate(&l, kind);
    return l.type == FR_TERM_F32 ? result : fr_emit_cast(job->k, result, l.x->dtype);
}

/* A line that holds NaN has NaN as its extremum. */
static fr_term arg_element(fr_gpu_job *job, fr_term index) {
    fr_gpu_kernel *k = job->k;
    const fr_arg_attrs *arg = job->call.attrs;
    const line l = find_line(job, 1U << fr_axis(arg->axis, job->call.inputs[0]->rank), index);
    const fr_term best = extremum(&l, job->variant == GREATEST);
    const fr_term nowhere = fr_emit_size(k, arg->wants_last ? 0 : l.length - 1);
    const fr_gpu_fold search =
        fr_emit_fold(k, arg->wants_last ? FR_DO_MAX : FR_DO_MIN, nowhere, l.length);
    const fr_term x = read_line(&l, search.turn);
    const fr_term is_nan = fr_emit_unary(k, FR_DO_NOT, fr_emit(k, FR_DO_EQUAL, x, x));
    const fr_term is_best = fr_emit(k, FR_DO_OR, is_nan, fr_emit(k, FR_DO_EQUAL, x, best));
    const fr_term position =
        fr_emit_fold_end(k, search, fr_emit_select(k, is_best, search.turn, nowhere));
    return fr_emit_convert(k, position, FR_TERM_I64);
}

/* An item is a line, which it walks alone. */
static fr_status cumulative_record(fr_gpu_job *job) {
    fr_gpu_kernel *k = job->k;
    const fr_cumulative_attrs *cumulative = job->call.attrs;
    const fr_value *x = job->call.inputs[0];
    int axis;
    FR_TRY(fr_resolve_axis(fr_value_int(job->call.inputs[1], 0), x->rank, &axis, job->call.err));
    const int64_t length = x->dims[axis], stride = fr_gpu_stride(x, axis);
    fr_term outer = fr_emit_begin(k);
    const fr_term within = fr_emit_split(k, &outer, stride);
    const fr_term lowest = fr_emit_step(k, within, outer, length * stride);
    const fr_term start = fr_emit(
        k, FR_DO_ADD, lowest, fr_emit_size(k, cumulative->is_reversed ? (length - 1) * stride : 0));
    const fr_term total = fr_emit_variable(
        k, fr_emit_literal(k, fr_term_type_for(x->dtype), job->variant == PRODUCT));
    const fr_term turn = fr_emit_loop(k, fr_emit_size(k, length));
    const fr_term index = fr_emit_step(k, start, turn, cumulative->is_reversed ? -stride : stride);
    const fr_term next = fr_emit(k, job->variant == PRODUCT ? FR_DO_MUL : FR_DO_ADD, total,
                                 fr_emit_load(k, x, index));
    fr_emit_store(k, job->call.outputs[0], index, cumulative->is_exclusive ? total : next);
    fr_emit_assign(k, total, next);
    fr_emit_end(k);
    return fr_gpu_job_launch(job, x->count / (size_t)length);
}

#define REDUCTION(op, kind, allowed)                                                               \
    {&(op), .element = reduce_element, .variant = (kind), .dtypes = (allowed)}
#define CUMULATIVE(op, kind)                                                                       \
    {&(op),                                                                                        \
     .record = cumulative_record,                                                                  \
     .variant = (kind),                                                                            \
     .host_inputs = FR_INPUT(1),                                                                   \
     .has_no_tail = true,                                                                          \
     .scatters = true}

const fr_gpu_lowering fr_gpu_reduce_lowerings[] = {
    {&fr_op_arg_max, .element = arg_element, .variant = GREATEST},
    {&fr_op_arg_min, .element = arg_element, .variant = LEAST},
    CUMULATIVE(fr_op_cum_prod, PRODUCT),
    CUMULATIVE(fr_op_cum_sum, SUM),
    REDUCTION(fr_op_reduce_l1, L1, 0),
    REDUCTION(fr_op_reduce_l2, L2, FR_FLOATS),
    REDUCTION(fr_op_reduce_log_sum, LOG_SUM, FR_FLOATS),
    REDUCTION(fr_op_reduce_log_sum_exp, LOG_SUM_EXP, FR_FLOATS),
    REDUCTION(fr_op_reduce_max, GREATEST, 0),
    REDUCTION(fr_op_reduce_mean, MEAN, FR_FLOATS),
    REDUCTION(fr_op_reduce_min, LEAST, 0),
    REDUCTION(fr_op_reduce_prod, PRODUCT, 0),
    REDUCTION(fr_op_reduce_sum, SUM, 0),
    REDUCTION(fr_op_reduce_sum_square, SUM_SQUARE, 0),
    {0},
};
