/* Softmax and the normalisations. All but BatchNormalization measure each row for a centre and a
 * factor, and then rescale its elements by those. */
#include <math.h>

#include "ops/nn/attributes.h"
#include "ops/nn/batch_norm.h"
#include "ops/registry.h"
#include "providers/gpu/lowering.h"

enum { CENTRE, FACTOR, STATISTIC_COUNT, MEAN /* the origin plus the centre */ };

/* A row that is normalised about its mean is measured from its first element, its origin. That
 * keeps the digits of data that lie far from zero. */
typedef struct statistics {
    fr_term of[STATISTIC_COUNT], origin;
} statistics;

/* The input seen as [outer, length, inner]; a row runs along the middle. */
typedef struct rows rows;
struct rows {
    fr_gpu_job *job;
    int64_t outer, length, inner;
    float epsilon;
    bool about_mean;
    fr_term (*read)(fr_gpu_job *job, fr_term index);
    statistics (*measure)(const rows *r, fr_term start);
    fr_term (*rescale)(const rows *r, fr_term index, fr_term centred, fr_term factor);
};

static fr_term read_input(fr_gpu_job *job, fr_term index) {
    return fr_emit_load(job->k, job->call.inputs[0], index);
}

static fr_term index_in_row(const rows *r, fr_term start, fr_term position) {
    fr_gpu_kernel *k = r->job->k;
    return r->inner == 1 ? fr_emit(k, FR_DO_ADD, start, position)
                         : fr_emit_step(k, start, position, r->inner);
}

static fr_term find_origin(const rows *r, fr_term start) {
    return r->about_mean ? r->read(r->job, start) : fr_emit_literal(r->job->k, FR_TERM_F32, 0);
}

static fr_term read_from(const rows *r, fr_term index, fr_term origin) {
    return fr_emit(r->job->k, FR_DO_SUB, r->read(r->job, index), origin);
}

static fr_term read_centred(const rows *r, fr_term index, statistics s) {
    return fr_emit(r->job->k, FR_DO_SUB, read_from(r, index, s.origin), s.of[CENTRE]);
}

static size_t count_rows(const rows *r) {
    return (size_t)(r->outer * r->inner);
}

/* Returns the index of the row's first element. */
static fr_term find_row(const rows *r, fr_term row) {
    fr_gpu_kernel *k = r->job->k;
    fr_gpu_choose_lanes(r->job, count_rows(r), (size_t)r->length, r->inner == 1);
    const fr_term within =
        r->inner == 1 ? fr_emit_literal(k, FR_TERM_I32, 0) : fr_emit_split(k, &row, r->inner);
    return fr_emit_step(k, within, row, r->length * r->inner);
}

/* Does nothing for a NULL target. */
static fr_status record_statistic(const rows *r, int which, const fr_value *target) {
    if (!target)
        return FR_OK;
    const fr_term row = fr_emit_begin(r->job->k);
    const statistics measured = r->measure(r, find_row(r, row));
    fr_emit_store(r->job->k, target, row,
                  which == MEAN
                      ? fr_emit(r->job->k, FR_DO_ADD, measured.origin, measured.of[CENTRE])
                      : measured.of[which]);
    return fr_gpu_job_launch(r->job, count_rows(r));
}

static void emit_rescaled(const rows *r, fr_term index, statistics s) {
    fr_gpu_emit_result(r->job, index,
                       r->rescale(r, index, read_centred(r, index, s), s.of[FACTOR]));
}

/* Stores the centres of all rows, and then their factors. */
static fr_status record_statistics(const rows *r, const fr_value *target) {
    fr_gpu_kernel *k = r->job->k;
    const fr_term index = fr_emit_begin(k);
    fr_term which = index;
    const fr_term row = fr_emit_split(k, &which, (int64_t)count_rows(r));
    const statistics s = r->measure(r, find_row(r, row));
    const fr_term is_centre = fr_emit_with(k, FR_DO_EQUAL, which, CENTRE);
    fr_emit_store(k, target, index, fr_emit_select(k, is_centre, s.of[CENTRE], s.of[FACTOR]));
    return fr_gpu_job_launch(r->job, target->count);
}

static fr_status record_by_gathering(const rows *r) {
    fr_gpu_kernel *k = r->job->k;
    const fr_value *kept;
    FR_TRY(fr_gpu_job_allocate(r->job, FR_FLOAT32, STATISTIC_COUNT * count_rows(r), &kept));
    FR_TRY(record_statistics(r, kept));
    fr_gpu_axes axes = {0};
    fr_gpu_axes_add(&axes, r->outer, r->inner);
    fr_gpu_axes_add(&axes, r->length, 0);
    fr_gpu_axes_add(&axes, r->inner, 1);
    const fr_term index = fr_emit_begin(k), row = fr_emit_offset(k, index, &axes);
    statistics s = {.origin =
                        find_origin(r, fr_emit(k, FR_DO_MUL, row, fr_emit_size(k, r->length)))};
    for (int i = 0; i < STATISTIC_COUNT; i++)
        s.of[i] = fr_emit_load(
            k, kept, fr_emit(k, FR_DO_ADD, row, fr_emit_size(k, i * (int64_t)count_rows(r))));
    emit_rescaled(r, index, s);
    return fr_gpu_job_launch(r->job, r->job->call.outputs[0]->count);
}

static fr_status record_rows(const rows *r) {
    fr_gpu_kernel *k = r->job->k;
    if (!r->job->call.outputs[0] || !r->job->call.outputs[0]->count)
        return FR_OK;
    if (r->job->queue->backend->only_gathers)
        return record_by_gathering(r);
    const fr_term start = find_row(r, fr_emit_begin(k));
    const statistics measured = r->measure(r, start);
    emit_rescaled(r, index_in_row(r, start, fr_emit_loop(k, fr_emit_size(k, r->length))), measured);
    fr_emit_end(k);
    return fr_gpu_job_launch(r->job, count_rows(r));
}

/* ---- Softmax, whose factor is the sum of the exponentials ---- */

static statistics measure_exponentials(const rows *r, fr_term start) {
    fr_gpu_kernel *k = r->job->k;
    const fr_term origin = find_origin(r, start);
    const fr_gpu_fold search =
        fr_emit_fold(k, FR_DO_MAX, fr_emit_literal(k, FR_TERM_F32, -INFINITY), r->length);
    const fr_term top =
        fr_emit_fold_end(k, search, r->read(r->job, index_in_row(r, start, search.turn)));
    const fr_gpu_fold sum = fr_emit_sum(k, FR_TERM_F32, r->length);
    const fr_term centred = read_from(r, index_in_row(r, start, sum.turn), top);
    return (statistics){{top, fr_emit_fold_end(k, sum, fr_emit_unary(k, FR_DO_EXP, centred))},
                        origin};
}

static fr_term rescale_softmax(const rows *r, fr_term index, fr_term centred, fr_term factor) {
    (void)index;
    fr_gpu_kernel *k = r->job->k;
    if (r->job->call.op == &fr_op_log_softmax)
        return fr_emit(k, FR_DO_SUB, centred, fr_emit_unary(k, FR_DO_LOG, factor));
    return fr_emit(k, FR_DO_DIV, fr_emit_unary(k, FR_DO_EXP, centred), factor);
}

static fr_status softmax_record(fr_gpu_job *job) {
    const fr_softmax_attrs *softmax = job->call.attrs;
    const fr_value *x = job->call.inputs[0];
    const int axis = fr_axis(softmax->axis, x->rank), end = softmax->flattens ? x->rank : axis + 1;
    return record_rows(&(rows){job, fr_gpu_span(x, 0, axis), fr_gpu_span(x, axis, end),
                               fr_gpu_span(x, end, x->rank), .read = read_input,
                               measure_exponentials, rescale_softmax});
}

/* ---- Normalisations, whose factor is the inverse of the deviation ---- */

static fr_term inverse_deviation(fr_gpu_kernel *k, fr_term variance, float epsilon) {
    const fr_term deviation =
        fr_emit_unary(k, FR_DO_SQRT, fr_emit(k, FR_DO_ADD, variance, fr_emit_real(k, epsilon)));
    return fr_emit(k, FR_DO_DIV, fr_emit_literal(k, FR_TERM_F32, 1), deviation);
}

/* Two passes, since the mean of the squares loses a small variance about a large mean. */
static statistics measure_moments(const rows *r, fr_term start) {
    fr_gpu_kernel *k = r->job->k;
    const fr_term length = fr_emit_real(k, (float)r->length);
    statistics s = {{fr_emit_literal(k, FR_TERM_F32, 0)}, find_origin(r, start)};
    if (r->about_mean) {
        const fr_gpu_fold sum = fr_emit_sum(k, FR_TERM_F32, r->length);
        const fr_term x = read_from(r, index_in_row(r, start, sum.turn), s.origin);
        s.of[CENTRE] = fr_emit(k, FR_DO_DIV, fr_emit_fold_end(k, sum, x), length);
    }
    const fr_gpu_fold sum = fr_emit_sum(k, FR_TERM_F32, r->length);
    const fr_term centred = read_centred(r, index_in_row(r, start, sum.turn), s);
    const fr_term squares = fr_emit_fold_end(k, sum, fr_emit(k, FR_DO_MUL, centred, centred));
    s.of[FACTOR] = inverse_deviation(k, fr_emit(k, FR_DO_DIV, squares, length), r->epsilon);
    return s;
}

/* Applies an input, if it is given, as it is broadcast to input 0. */
static fr_term apply_input(fr_gpu_job *job, fr_opcode opcode, fr_term x, int input, fr_term index) {
    const fr_value *operand = input < job->call.input_count ? job->call.inputs[input] : NULL;
    return operand ? fr_emit(job->k, opcode, x,
                             fr_emit_broadcast(job->k, operand, job->call.inputs[0], index))
                   : x;
}

/* The lowering's variant is the input that holds the scale. The bias follows it. */
static fr_term rescale_layer(const rows *r, fr_term index, fr_term centred, fr_term factor) {
    fr_gpu_job *job = r->job;
    const fr_term scaled = apply_input(job, FR_DO_MUL, fr_emit(job->k, FR_DO_MUL, centred, factor),
                                       job->variant, index);
    return r->about_mean ? apply_input(job, FR_DO_ADD, scaled, job->variant + 1, index) : scaled;
}

static const fr_value *optional_output(const fr_gpu_job *job, int output) {
    return output < job->call.output_count ? job->call.outputs[output] : NULL;
}

static rows layers_from(fr_gpu_job *job, int axis, float epsilon, bool about_mean) {
    const fr_value *x = job->call.inputs[0];
    return (rows){job,
                  fr_gpu_span(x, 0, axis),
                  fr_gpu_span(x, axis, x->rank),
                  1,
                  epsilon,
                  about_mean,
                  read_input,
                  measure_moments,
                  rescale_layer};
}

static fr_status layer_norm_record(fr_gpu_job *job) {
    const fr_layer_norm_attrs *norm = job->call.attrs;
    const rows r = layers_from(job, fr_axis(norm->axis, job->call.inputs[0]->rank), norm->epsilon,
                               job->call.op == &fr_op_layer_norm);
    FR_TRY(record_statistic(&r, MEAN, r.about_mean ? optional_output(job, 1) : NULL));
    FR_TRY(record_statistic(&r, FACTOR, optional_output(job, r.about_mean ? 2 : 1)));
    return record_rows(&r);
}

static fr_term read_with_skip(fr_gpu_job *job, fr_term index) {
    const fr_term sum = apply_input(job, FR_DO_ADD, read_input(job, index), 1, index);
    return apply_input(job, FR_DO_ADD, sum, job->call.input_count - 1, index);
}

static fr_status skip_norm_record(fr_gpu_job *job) {
    const fr_value *sum = optional_output(job, 3);
    rows r = layers_from(job, job->call.inputs[0]->rank - 1, *(const float *)job->call.attrs,
                         job->call.op == &fr_op_skip_layer_norm);
    r.read = read_with_skip;
    FR_TRY(record_statistic(&r, MEAN, optional_output(job, 1)));
    FR_TRY(record_statistic(&r, FACTOR, optional_output(job, 2)));
    if (sum) {
        const fr_term index = fr_emit_begin(job->k);
        fr_emit_store(job->k, sum, index, read_with_skip(job, index));
        FR_TRY(fr_gpu_job_launch(job, sum->count));
    }
    return record_rows(&r);
}

/* Which element of input 1 serves element `index` of input 0: each serves one plane of a sample. */
static fr_term find_parameter(const fr_gpu_job *job, fr_term index) {
    const fr_value *x = job->call.inputs[0];
    const int64_t parameter_count = (int64_t)job->call.inputs[1]->count;
    fr_emit_split(job->k, &index, fr_gpu_stride(x, 0) / parameter_count);
    return fr_emit_split(job->k, &index, parameter_count);
}

static fr_term scale_and_shift(const fr_gpu_job *job, fr_term parameter, fr_term centred,
                               fr_term factor) {
    fr_gpu_kernel *k = job->k;
    const fr_term scale =
        fr_emit(k, FR_DO_MUL, factor, fr_emit_load(k, job->call.inputs[1], parameter));
    const fr_term scaled = fr_emit(k, FR_DO_MUL, centred, scale);
    return fr_emit(k, FR_DO_ADD, scaled, fr_emit_load(k, job->call.inputs[2], parameter));
}

static fr_term rescale_group(const rows *r, fr_term index, fr_term centred, fr_term factor) {
    return scale_and_shift(r->job, find_parameter(r->job, index), centred, factor);
}

static fr_status group_norm_record(fr_gpu_job *job) {
    const fr_group_norm_attrs *norm = job->call.attrs;
    const fr_value *x = job->call.inputs[0];
    const int64_t groups = norm->groups ? norm->groups : x->dims[1];
    return record_rows(&(rows){job, x->dims[0] * groups, fr_gpu_stride(x, 0) / groups, 1,
                               norm->epsilon, true, read_input, measure_moments, rescale_group});
}

static fr_term batch_norm_element(fr_gpu_job *job, fr_term index) {
    fr_gpu_kernel *k = job->k;
    const fr_term parameter = find_parameter(job, index), x = read_input(job, index);
    const fr_term centred =
        fr_emit(k, FR_DO_SUB, x, fr_emit_load(k, job->call.inputs[3], parameter));
    const fr_term variance = fr_emit_load(k, job->call.inputs[4], parameter);
    const float epsilon = ((const fr_batch_norm_attrs *)job->call.attrs)->epsilon;
    return scale_and_shift(job, parameter, centred, inverse_deviation(k, variance, epsilon));
}

static const char *object_to_training(const fr_gpu_backend *backend, const fr_node *node) {
    (void)backend;
    return ((const fr_batch_norm_attrs *)node->attrs)->is_training ? "it is in training mode"
                                                                   : NULL;
}

const fr_gpu_lowering fr_gpu_normalize_lowerings[] = {
    {&fr_op_batch_norm, .element = batch_norm_element, .object = object_to_training},
    {&fr_op_group_norm, .record = group_norm_record},
    {&fr_op_instance_norm, .record = group_norm_record},
    {&fr_op_layer_norm, .record = layer_norm_record, .variant = 1},
    {&fr_op_log_softmax, .record = softmax_record},
    {&fr_op_rms_norm, .record = layer_norm_record, .variant = 1},
    {&fr_op_simplified_layer_norm, .record = layer_norm_record, .variant = 1},
    {&fr_op_skip_layer_norm, .record = skip_norm_record, .variant = 2},
    {&fr_op_skip_simplified_layer_norm, .record = skip_norm_record, .variant = 2},
    {&fr_op_softmax, .record = softmax_record},
    {0},
};
