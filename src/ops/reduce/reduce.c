/* The ten Reduce* operators: each is a fold, then perhaps a last step on every result. */
#include "ops/reduce/reduce.h"

#include <math.h>

#include "ops/reduce/fold.h"
#include "ops/registry.h"
#include "tensor/convert.h"

typedef enum last_step { KEEP, AVERAGE, SQUARE_ROOT, LOGARITHM } last_step;

typedef struct reduce_variant {
    fr_fold fold;
    last_step last;
} reduce_variant;

typedef struct reduce_attrs {
    fr_ints axes;
    bool keeps_dims;
    bool no_axes_mean_none;
} reduce_attrs;

static bool is_extremum(fr_fold fold) {
    return fold == FR_FOLD_MAX || fold == FR_FOLD_MIN;
}

static fr_status reduce_parse(fr_parser *parser, void *attrs) {
    reduce_attrs *reduce = attrs;
    reduce->keeps_dims = fr_attr_bool(parser, "keepdims", true);
    const int input_since = parser->op == &fr_op_reduce_sum ? 13 : 18;
    if (parser->opset >= input_since) {
        reduce->no_axes_mean_none = fr_attr_bool(parser, "noop_with_empty_axes", false);
        return FR_OK;
    }
    if (fr_node_input(parser->node, 1))
        return fr_fail(parser->err, FR_INVALID_GRAPH,
                       "axes are an attribute before opset %d, but are given as an input",
                       input_since);
    reduce->axes = fr_attr_ints(parser, "axes");
    return FR_OK;
}

/* `input` holds the axes, or is NULL. An axis may be named twice. */
static fr_status resolve_axes(const reduce_attrs *reduce, const fr_value *input, int rank,
                              unsigned *axis_mask, fr_error *err) {
    const size_t count = input ? input->count : reduce->axes.count;
    *axis_mask = count || reduce->no_axes_mean_none ? 0 : (1U << rank) - 1;
    for (size_t i = 0; i < count; i++) {
        int axis;
        FR_TRY(fr_resolve_axis(input ? fr_value_int(input, i) : reduce->axes.items[i], rank, &axis,
                               err));
        *axis_mask |= 1U << axis;
    }
    return FR_OK;
}

static bool axes_are_known(const fr_info *axes) {
    return !axes || fr_info_count(axes) == 0 || (axes->value && axes->dtype == FR_INT64);
}

void fr_reduced_info(fr_info *y, fr_dtype dtype, const fr_info *x, unsigned axis_mask,
                     bool keeps_dims) {
    fr_info_set_tensor(y, dtype, 0);
    for (int axis = 0; axis < x->rank; axis++) {
        if (!(axis_mask >> axis & 1))
            y->dims[y->rank++] = x->dims[axis];
        else if (keeps_dims)
            y->dims[y->rank++] = fr_dim_of(1);
    }
}

static fr_status reduce_infer(fr_inference *inference) {
    const reduce_attrs *reduce = inference->attrs;
    const reduce_variant *variant = inference->op->variant;
    const fr_info *x = inference->inputs[0], *axes = inference->inputs[1];
    fr_info *y = &inference->outputs[0];
    FR_TRY(fr_expect_dtype(inference, 0,
                           FR_NUMBERS | (is_extremum(variant->fold) ? FR_ONLY(FR_BOOL) : 0)));
    FR_TRY(fr_expect_dtype(inference, 1, FR_ONLY(FR_INT64)));
    FR_TRY(fr_expect_rank(inference, 1, 0, 1));
    if (x->rank == FR_UNKNOWN_RANK || !axes_are_known(axes)) {
        fr_info_set_tensor(y, x->dtype, reduce->keeps_dims ? x->rank : FR_UNKNOWN_RANK);
        return FR_OK;
    }
    unsigned axis_mask;
    FR_TRY(resolve_axes(reduce, axes ? axes->value : NULL, x->rank, &axis_mask, inference->err));
    fr_reduced_info(y, x->dtype, x, axis_mask, reduce->keeps_dims);
    return FR_OK;
}

bool fr_reduce_known_axes(const fr_node *node, unsigned *axis_mask, bool *keeps_dims) {
    if (!node || !node->op || node->op->infer != reduce_infer)
        return false;
    const reduce_attrs *reduce = node->attrs;
    const int rank = fr_node_input(node, 0)->info.rank;
    const fr_info *axes = fr_node_input(node, 1) ? &fr_node_input(node, 1)->info : NULL;
    fr_error ignored;
    *keeps_dims = reduce->keeps_dims;
    return rank != FR_UNKNOWN_RANK && axes_are_known(axes) &&
           resolve_axes(reduce, axes ? axes->value : NULL, rank, axis_mask, &ignored) == FR_OK;
}

/* The bits of the least or the greatest value of bool or an integer type. */
static uint64_t integer_limit(fr_dtype dtype, bool is_greatest) {
    const uint64_t ones = dtype == FR_BOOL ? 1 : UINT64_MAX >> (64 - fr_dtype_bits(dtype));
    if (fr_dtype_in(dtype, FR_SIGNED))
        return is_greatest ? ones >> 1 : ~(ones >> 1);
    return is_greatest ? ones : 0;
}

/* Fills `y` with the fold of an empty set of `dtype`. */
static void fill_with_identity(fr_value *y, fr_fold fold, fr_dtype dtype) {
    const uint64_t integer =
        is_extremum(fold) ? integer_limit(dtype, fold == FR_FOLD_MIN) : fold == FR_FOLD_PRODUCT;
    const double real = fold == FR_FOLD_MAX || fold == FR_FOLD_LOG_SUM_EXP ? -INFINITY
                        : fold == FR_FOLD_MIN                              ? INFINITY
                                                                           : (double)integer;
    for (size_t i = 0; i < y->count; i++) {
        if (y->dtype == FR_FLOAT32)
            ((float *)y->data)[i] = (float)real;
        else if (y->dtype == FR_FLOAT64)
            ((double *)y->data)[i] = real;
        else
            ((uint64_t *)y->data)[i] = integer;
    }
}

typedef struct finish_job {
    const fr_reduce_kernels *kernels;
    const fr_value *y;
    last_step last;
    size_t length; /* the elements folded into each result */
} finish_job;

static void finish(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const finish_job *job = context;
    const last_step last = job->last;
    if (job->y->dtype == FR_FLOAT32) {
        float *y = job->y->data;
        if (last == AVERAGE)
            job->kernels->divide(y + begin, end - begin, (float)job->length);
        else
            for (size_t i = begin; i < end; i++)
                y[i] = last == SQUARE_ROOT ? sqrtf(y[i]) : logf(y[i]);
    } else if (job->y->dtype == FR_FLOAT64) {
        double *y = job->y->data;
        for (size_t i = begin; i < end; i++)
            y[i] = last == AVERAGE       ? y[i] / (double)job->length
                   : last == SQUARE_ROOT ? sqrt(y[i])
                                         : log(y[i]);
    } else if (job->length) { /* the mean of no integers stays 0 */
        for (size_t i = begin; i < end; i++) {
            if (job->y->dtype == FR_INT64)
                ((int64_t *)job->y->data)[i] /= (int64_t)job->length;
            else
                ((uint64_t *)job->y->data)[i] /= job->length;
        }
    }
}

/* Roots and logarithms of integers are taken in float64, and then truncated; their means are summed
 * in 64 bits. */
static fr_dtype working_dtype(const reduce_variant *variant, const fr_value *x) {
    const bool needs_reals = variant->fold == FR_FOLD_LOG_SUM_EXP || variant->last == SQUARE_ROOT ||
                             variant->last == LOGARITHM;
    if (needs_reals && fr_dtype_in(x->dtype, FR_INTEGERS))
        return FR_FLOAT64;
    if (variant->last == AVERAGE || !x->count)
        return fr_fold_dtype(x->dtype);
    if (is_extremum(variant->fold) && fr_dtype_size(x->dtype) == 1)
        return x->dtype == FR_INT8 ? FR_INT8 : FR_UINT8;
    return fr_lane_dtype(fr_lane_of(x->dtype));
}

fr_status fr_reduce_call_axes(const fr_call *call, unsigned *axis_mask) {
    return resolve_axes(call->attrs, call->inputs[1], call->inputs[0]->rank, axis_mask, call->err);
}

static fr_status reduce_run(fr_call *call) {
    const reduce_variant *variant = call->op->variant;
    const fr_dtype dtype = call->inputs[0]->dtype;
    fr_value x = *call->inputs[0], y = *call->outputs[0];
    x.dtype = y.dtype = working_dtype(variant, &x);
    x.data = (void *)fr_call_read(call, 0, x.dtype);
    y.data = fr_call_write(call, 0, y.dtype);
    if (!x.data || !y.data)
        return fr_out_of_memory(call->err);

    unsigned axis_mask;
    FR_TRY(fr_reduce_call_axes(call, &axis_mask));
    if (x.count)
        FR_TRY(fr_fold_axes(call, variant->fold, y.data, &x, axis_mask));
    else
        fill_with_identity(&y, variant->fold, dtype);
    if (variant->last != KEEP)
        fr_parallel(call->pool, y.count, variant->last == AVERAGE ? 1 : 8, finish,
                    &(finish_job){call->kernels->reduce, &y, variant->last, x.count / y.count});
    return FR_OK;
}

#define REDUCE_OP(op_name, fold, last)                                                             \
    {                                                                                              \
        .name = (op_name),                                                                         \
        .since_opset = 1,                                                                          \
        .inputs = {1, 2},                                                                          \
        .outputs = {1, 1},                                                                         \
        .traits = FR_OP_PARTIAL_INPUTS,                                                            \
        .shape_inputs = FR_INPUT(1),                                                               \
        .attrs_size = sizeof(reduce_attrs),                                                        \
        .variant = &(const reduce_variant){fold, last},                                            \
        .parse = reduce_parse,                                                                     \
        .infer = reduce_infer,                                                                     \
        .run = reduce_run,                                                                         \
    }

const fr_op fr_op_reduce_l1 = REDUCE_OP("ReduceL1", FR_FOLD_SUM_ABS, KEEP);
const fr_op fr_op_reduce_l2 = REDUCE_OP("ReduceL2", FR_FOLD_SUM_SQUARE, SQUARE_ROOT);
const fr_op fr_op_reduce_log_sum = REDUCE_OP("ReduceLogSum", FR_FOLD_SUM, LOGARITHM);
const fr_op fr_op_reduce_log_sum_exp = REDUCE_OP("ReduceLogSumExp", FR_FOLD_LOG_SUM_EXP, KEEP);
const fr_op fr_op_reduce_max = REDUCE_OP("ReduceMax", FR_FOLD_MAX, KEEP);
const fr_op fr_op_reduce_mean = REDUCE_OP("ReduceMean", FR_FOLD_SUM, AVERAGE);
const fr_op fr_op_reduce_min = REDUCE_OP("ReduceMin", FR_FOLD_MIN, KEEP);
const fr_op fr_op_reduce_prod = REDUCE_OP("ReduceProd", FR_FOLD_PRODUCT, KEEP);
const fr_op fr_op_reduce_sum = REDUCE_OP("ReduceSum", FR_FOLD_SUM, KEEP);
const fr_op fr_op_reduce_sum_square = REDUCE_OP("ReduceSumSquare", FR_FOLD_SUM_SQUARE, KEEP);
