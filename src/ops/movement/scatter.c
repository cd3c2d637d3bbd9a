/* Scatter, ScatterElements, ScatterND and TensorScatter. Updates that meet at one element are
 * applied in their order, on one thread. */
#include <math.h>
#include <string.h>

#include "ops/movement/indexing.h"
#include "ops/registry.h"
#include "tensor/convert.h"

typedef enum reduction { REPLACE, ADD, MULTIPLY, LARGEST, SMALLEST } reduction;

#define COMPLEX (FR_ONLY(FR_COMPLEX64) | FR_ONLY(FR_COMPLEX128))

/* The columns of ScatterND's slices that one item covers. */
#define COLUMN_BLOCK 1024

typedef struct scatter_attrs {
    int64_t axis;
    reduction how;
} scatter_attrs;

/* The output, which starts as a copy of the data, and the updates, both as `dtype`. */
typedef struct operands {
    char *target;
    const char *updates;
    fr_dtype dtype;
    size_t element_bytes;
    reduction how;
} operands;

static double combine_doubles(reduction how, double a, double b) {
    if (how == ADD || how == MULTIPLY)
        return how == ADD ? a + b : a * b;
    return isnan(b) || (how == LARGEST ? b > a : b < a) ? b : a;
}

static uint64_t combine_integers(reduction how, uint64_t a, uint64_t b, bool is_signed) {
    if (how == ADD || how == MULTIPLY)
        return how == ADD ? a + b : a * b;
    const bool is_less = is_signed ? (int64_t)a < (int64_t)b : a < b;
    return is_less == (how == LARGEST) ? b : a;
}

static void combine_complex(const operands *o, char *target, const char *update) {
    const fr_dtype part = o->dtype == FR_COMPLEX64 ? FR_FLOAT32 : FR_FLOAT64;
    double a[2], b[2];
    fr_convert(a, FR_FLOAT64, target, part, 2);
    fr_convert(b, FR_FLOAT64, update, part, 2);
    const double sum[2] = {a[0] + b[0], a[1] + b[1]};
    const double product[2] = {a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]};
    fr_convert(target, part, o->how == ADD ? sum : product, FR_FLOAT64, 2);
}

FR_INLINE float combine_floats(reduction how, float a, float b) {
    if (how == ADD || how == MULTIPLY)
        return how == ADD ? a + b : a * b;
    const float extreme = how == LARGEST ? (b > a ? b : a) : (b < a ? b : a);
    return isnan(b) ? b : extreme;
}

FR_INLINE void combine_runs(reduction how, float *restrict y, const float *restrict x,
                            size_t count) {
    size_t i = 0;
    /* A fixed inner count is what the compiler vectorises outside the kernels. */
    for (; i + 4 <= count; i += 4)
        for (size_t lane = 0; lane < 4; lane++)
            y[i + lane] = combine_floats(how, y[i + lane], x[i + lane]);
    for (; i < count; i++)
        y[i] = combine_floats(how, y[i], x[i]);
}

FR_INLINE void apply_floats(reduction how, float *y, const float *x, size_t count) {
    switch (how) {
    case ADD: combine_runs(ADD, y, x, count); break;
    case MULTIPLY: combine_runs(MULTIPLY, y, x, count); break;
    case LARGEST: combine_runs(LARGEST, y, x, count); break;
    default: combine_runs(SMALLEST, y, x, count); break;
    }
}

/* Applies `count` adjacent updates. */
FR_INLINE void apply(const operands *o, size_t target_index, size_t update_index, size_t count) {
    char *target = o->target + target_index * o->element_bytes;
    const char *updates = o->updates + update_index * o->element_bytes;
    if (o->how == REPLACE) {
        memcpy(target, updates, count * o->element_bytes);
    } else if (o->dtype == FR_FLOAT32) {
        apply_floats(o->how, (float *)target, (const float *)updates, count);
    } else if (o->dtype == FR_FLOAT64) {
        double *y = (double *)target;
        for (size_t i = 0; i < count; i++)
            y[i] = combine_doubles(o->how, y[i], ((const double *)updates)[i]);
    } else if (fr_dtype_in(o->dtype, COMPLEX)) {
        for (size_t i = 0; i < count; i++)
            combine_complex(o, target + i * o->element_bytes, updates + i * o->element_bytes);
    } else {
        uint64_t *y = (uint64_t *)target;
        for (size_t i = 0; i < count; i++)
            y[i] = combine_integers(o->how, y[i], ((const uint64_t *)updates)[i],
                                    o->dtype == FR_INT64);
    }
}

static fr_dtype working_dtype(fr_dtype dtype, reduction how) {
    if (how == REPLACE || fr_dtype_in(dtype, COMPLEX | FR_ONLY(FR_UINT64)))
        return dtype;
    return fr_dtype_in(dtype, FR_FLOATS) ? fr_dtype_widened(dtype) : FR_INT64;
}

static fr_status start_scatter(fr_call *call, operands *o) {
    const fr_value *x = call->inputs[0];
    o->how = ((const scatter_attrs *)call->attrs)->how;
    o->dtype = working_dtype(x->dtype, o->how);
    o->element_bytes = fr_dtype_size(o->dtype);
    o->target = fr_call_write(call, 0, o->dtype);
    o->updates = fr_call_read(call, 2, o->dtype);
    if (!o->target || !o->updates)
        return fr_out_of_memory(call->err);
    if (o->dtype == x->dtype)
        fr_copy_elements(call->kernels, call->pool, o->target, x);
    else
        fr_convert(o->target, o->dtype, x->data, x->dtype, x->count);
    return FR_OK;
}

static fr_status scatter_parse(fr_parser *parser, void *attrs) {
    scatter_attrs *scatter = attrs;
    if (parser->op != &fr_op_scatter_nd)
        scatter->axis = fr_attr_int(parser, "axis", 0);
    if (parser->opset >= 16)
        scatter->how = (reduction)fr_attr_choice(parser, "reduction", "none|add|mul|max|min", 0);
    return FR_OK;
}

/* The rest of a rule, once the shape that the updates must have is known. */
static fr_status infer_scatter(fr_inference *inference, const fr_info *wanted) {
    const reduction how = ((const scatter_attrs *)inference->attrs)->how;
    const fr_info *x = inference->inputs[0], *updates = inference->inputs[2];
    if (how != REPLACE)
        FR_TRY(fr_expect_dtype(inference, 0,
                               FR_NUMBERS | FR_ONLY(FR_BOOL) | (how <= MULTIPLY ? COMPLEX : 0)));
    FR_TRY(fr_expect_same_dtype(inference, 2, 0));
    bool fits = wanted->rank == FR_UNKNOWN_RANK || wanted->rank == updates->rank;
    for (int axis = 0; fits && axis < wanted->rank; axis++)
        fits = !fr_dim_differ(wanted->dims[axis], updates->dims[axis]);
    if (!fits)
        return fr_bad_shape(inference, "the updates must have shape %s, but have %s",
                            fr_info_shape_text(wanted).text, fr_info_shape_text(updates).text);
    fr_info_set_like(&inference->outputs[0], x->dtype, x);
    return FR_OK;
}

static fr_status elements_infer(fr_inference *inference) {
    FR_TRY(fr_infer_element_indices(inference, ((const scatter_attrs *)inference->attrs)->axis));
    return infer_scatter(inference, inference->inputs[1]);
}

typedef struct elements_job {
    operands operands;
    fr_element_walk *walk;
    size_t group_size; /* the updates that share their coordinates before the axis */
} elements_job;

static void elements_task(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const elements_job *job = context;
    const operands o = job->operands;
    const size_t last = end * job->group_size;
    int64_t positions[FR_WALK_BLOCK];
    for (size_t first = begin * job->group_size; first < last; first += FR_WALK_BLOCK) {
        const size_t count = FR_MIN(FR_WALK_BLOCK, last - first);
        if (!fr_element_walk_block(job->walk, first, count, positions))
            return;
        if (o.how == REPLACE)
            fr_scatter_block(o.target, o.updates + first * o.element_bytes, positions, count,
                             o.element_bytes);
        for (size_t i = 0; o.how != REPLACE && i < count; i++)
            apply(&o, (size_t)positions[i], first + i, 1);
    }
}

static fr_status elements_run(fr_call *call) {
    const fr_value *indices = call->inputs[1];
    fr_element_walk walk;
    FR_TRY(fr_element_walk_init(&walk, call, ((const scatter_attrs *)call->attrs)->axis));
    elements_job job = {.walk = &walk,
                        .group_size = fr_value_span(indices, walk.axis, indices->rank)};
    FR_TRY(start_scatter(call, &job.operands));
    fr_parallel(call->pool, fr_value_span(indices, 0, walk.axis), 1 + 4 * job.group_size,
                elements_task, &job);
    return fr_element_walk_finish(&walk, call);
}

static fr_status tuples_infer(fr_inference *inference) {
    fr_info slices;
    FR_TRY(fr_infer_tuple_slices(inference, 0, &slices));
    return infer_scatter(inference, &slices);
}

typedef struct tuples_job {
    operands operands;
    const int64_t *positions;
    size_t tuple_count, slice_count;
} tuples_job;

static void tuples_task(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const tuples_job *job = context;
    const operands o = job->operands;
    const size_t width = job->slice_count, column = begin * COLUMN_BLOCK;
    const size_t count = FR_MIN(end * COLUMN_BLOCK, width) - column;
    if (o.how == REPLACE && count == width) {
        fr_scatter_block(o.target, o.updates, job->positions, job->tuple_count,
                         width * o.element_bytes);
        return;
    }
    for (size_t i = 0; i < job->tuple_count; i++)
        apply(&o, (size_t)job->positions[i] * width + column, i * width + column, count);
}

static fr_status tuples_run(fr_call *call) {
    const fr_value *x = call->inputs[0], *tuples = call->inputs[1];
    const int last = tuples->rank - 1;
    tuples_job job = {.tuple_count = fr_value_span(tuples, 0, last),
                      .slice_count = fr_value_span(x, (int)tuples->dims[last], x->rank)};
    FR_TRY(fr_read_tuple_positions(call, 0, &job.positions));
    FR_TRY(start_scatter(call, &job.operands));
    fr_parallel(call->pool, fr_ceil_div(job.slice_count, COLUMN_BLOCK),
                1 + fr_size_mul(job.tuple_count, COLUMN_BLOCK / 2), tuples_task, &job);
    return FR_OK;
}

#define SCATTER_OP(op_name, opset, rule, runner)                                                   \
    {                                                                                              \
        .name = (op_name),                                                                         \
        .since_opset = (opset),                                                                    \
        .inputs = {3, 3},                                                                          \
        .outputs = {1, 1},                                                                         \
        .traits = FR_OP_IN_PLACE,                                                                  \
        .attrs_size = sizeof(scatter_attrs),                                                       \
        .parse = scatter_parse,                                                                    \
        .infer = (rule),                                                                           \
        .run = (runner),                                                                           \
    }

const fr_op fr_op_scatter = SCATTER_OP("Scatter", 9, elements_infer, elements_run);
const fr_op fr_op_scatter_elements =
    SCATTER_OP("ScatterElements", 11, elements_infer, elements_run);
const fr_op fr_op_scatter_nd = SCATTER_OP("ScatterND", 11, tuples_infer, tuples_run);

typedef struct cache_attrs {
    int64_t axis;
    bool is_circular;
} cache_attrs;

static fr_status cache_parse(fr_parser *parser, void *attrs) {
    cache_attrs *cache = attrs;
    cache->axis = fr_attr_int(parser, "axis", -2);
    cache->is_circular = fr_attr_choice(parser, "mode", "linear|circular", 0);
    return FR_OK;
}

static fr_status cache_infer(fr_inference *inference) {
    const cache_attrs *cache = inference->attrs;
    const fr_info *past = inference->inputs[0], *update = inference->inputs[1];
    int axis;
    FR_TRY(fr_resolve_axis(cache->axis, past->rank, &axis, inference->err));
    if (axis == 0)
        return fr_bad_shape(inference, "the sequence axis must not be 0, which is the batch");
    FR_TRY(fr_expect_same_dtype(inference, 1, 0));
    FR_TRY(fr_expect_index_vector(inference, 2, past->dims[0]));
    bool fits = update->rank == past->rank &&
                fr_dim_or(update->dims[axis], 0) <= fr_dim_or(past->dims[axis], INT64_MAX);
    for (int i = 0; fits && i < past->rank; i++)
        fits = i == axis || !fr_dim_differ(update->dims[i], past->dims[i]);
    if (!fits)
        return fr_bad_shape(inference,
                            "an update of shape %s does not fit axis %d of a cache of %s",
                            fr_info_shape_text(update).text, axis, fr_info_shape_text(past).text);
    fr_info_set_like(&inference->outputs[0], past->dtype, past);
    return FR_OK;
}

static fr_status cache_run(fr_call *call) {
    const cache_attrs *cache = call->attrs;
    const fr_value *update = call->inputs[1], *present = call->outputs[0];
    const int axis = fr_axis(cache->axis, present->rank);
    const int64_t capacity = present->dims[axis], length = update->dims[axis];
    const size_t rows = fr_value_span(present, 1, axis);
    const size_t step_bytes =
        fr_value_span(present, axis + 1, present->rank) * fr_dtype_size(present->dtype);
    const size_t target_stride = (size_t)capacity * step_bytes;
    const size_t source_stride = (size_t)length * step_bytes;
    fr_copy_elements(call->kernels, call->pool, present->data, call->inputs[0]);
    for (size_t batch = 0; length && batch < (size_t)present->dims[0]; batch++) {
        int64_t start = call->inputs[2] ? fr_value_int(call->inputs[2], batch) : 0;
        if (cache->is_circular)
            start = start % capacity + (start % capacity < 0 ? capacity : 0);
        else if (start < 0 || start > capacity - length)
            return fr_bad_data(
                call, "%" PRId64 " steps at index %" PRId64 " do not fit a cache of %" PRId64,
                length, start, capacity);
        char *target = (char *)present->data + batch * rows * target_stride;
        const char *source = (const char *)update->data + batch * rows * source_stride;
        const size_t head_bytes = (size_t)FR_MIN(length, capacity - start) * step_bytes;
        fr_copy_rows(call->kernels, call->pool, target + (size_t)start * step_bytes, target_stride,
                     source, source_stride, rows, head_bytes);
        fr_copy_rows(call->kernels, call->pool, target, target_stride, source + head_bytes,
                     source_stride, rows, source_stride - head_bytes);
    }
    return FR_OK;
}

const fr_op fr_op_tensor_scatter = {
    .name = "TensorScatter",
    .since_opset = 24,
    .inputs = {2, 3},
    .outputs = {1, 1},
    .traits = FR_OP_IN_PLACE,
    .state_inputs = FR_INPUT(0),
    .attrs_size = sizeof(cache_attrs),
    .parse = cache_parse,
    .infer = cache_infer,
    .run = cache_run,
};
