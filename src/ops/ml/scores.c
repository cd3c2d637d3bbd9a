/* Labels and post-transforms. */
#include "ops/ml/scores.h"

#include "kernels/softmax.h"
#include "ops/ml/attributes.h"

typedef struct finish_job {
    const fr_scoring *scoring;
    const fr_kernels *kernels;
    char *scores;
    fr_dtype dtype;
    fr_value *labels;
} finish_job;

fr_status fr_scoring_parse(fr_parser *parser, const char *int_labels_name, fr_scoring *scoring) {
    scoring->transform = (fr_transform)fr_attr_choice(
        parser, "post_transform", "NONE|SOFTMAX|LOGISTIC|SOFTMAX_ZERO|PROBIT", FR_TRANSFORM_NONE);
    if (!int_labels_name)
        return parser->status;
    const fr_list_names names = {.ints = int_labels_name, .strings = "classlabels_strings"};
    FR_TRY(fr_attr_required_list(parser, names, &scoring->labels));
    scoring->columns = scoring->labels.count;
    if (!scoring->columns)
        return fr_fail(parser->err, FR_INVALID_GRAPH, "needs at least one class label");
    return FR_OK;
}

void fr_scoring_mirror(fr_scoring *scoring, bool is_probability) {
    if (scoring->transform != FR_TRANSFORM_NONE)
        is_probability = scoring->transform == FR_TRANSFORM_PROBIT;
    scoring->has_threshold = scoring->is_mirrored = true;
    scoring->pair_sum = is_probability ? 1 : 0;
    scoring->threshold = scoring->pair_sum / 2;
}

fr_status fr_scoring_infer(fr_inference *inference) {
    const fr_scoring *scoring = inference->attrs;
    const fr_info *x = inference->inputs[0];
    FR_TRY(fr_expect_dtype(inference, 0, FR_FEATURE_TYPES | FR_ONLY(FR_FLOAT16)));
    FR_TRY(fr_expect_rank(inference, 0, 1, 2));
    const int64_t features = fr_dim_or(x->dims[x->rank - 1], (int64_t)scoring->least_features);
    if ((uint64_t)features < scoring->least_features || (uint64_t)features > scoring->most_features)
        return fr_fail(inference->err, FR_INVALID_ARGUMENT,
                       "needs %s%zu features in a row, but the input's shape is %s",
                       scoring->least_features == scoring->most_features ? "" : "at least ",
                       scoring->least_features, fr_info_shape_text(x).text);

    fr_info *scores = &inference->outputs[inference->output_count - 1];
    fr_info_set_rows(scores, FR_FLOAT32, x, scoring->columns);
    if (scoring->labels.count) {
        fr_info_set_tensor(&inference->outputs[0], scoring->labels.dtype, 1);
        inference->outputs[0].dims[0] = scores->dims[0];
    }
    return FR_OK;
}

float *fr_scoring_room(fr_call *call) {
    const fr_scoring *scoring = call->attrs;
    const fr_value *scores = call->outputs[call->output_count - 1];
    if (scores)
        return scores->data;
    return FR_SCRATCH(call, float, fr_size_mul(fr_row_count(call->inputs[0]), scoring->columns));
}

static size_t choose_class(const fr_scoring *scoring, const float *scores) {
    if (scoring->has_threshold)
        return scores[1] > scoring->threshold;
    size_t winner = 0;
    float best = scores[0];
    for (size_t i = 1; i < scoring->columns; i++) {
        winner = scores[i] > best ? i : winner;
        best = FR_MAX(scores[i], best);
    }
    return winner;
}

/* Winitzki's approximation of the inverse error function, good to 0.2%. ONNX's reference evaluator
 * and ONNX Runtime both define the transform by it. */
static double probit(double probability) {
    const double a = 0.147, pi = 3.14159265358979323846;
    const double x = 2 * probability - 1, log_term = log((1 - x) * (1 + x));
    const double middle = 2 / (pi * a) + log_term / 2;
    return copysign(sqrt(2 * (sqrt(middle * middle - log_term / a) - middle)), x);
}

/* With `keeps_zeros`, a score of about zero means that the class is out of the running. */
static void softmax(void *row, fr_dtype dtype, size_t count, bool keeps_zeros) {
    const double negligible = keeps_zeros ? 1e-7 : -1;
    double top = -INFINITY, sum = 0;
    for (size_t i = 0; i < count; i++)
        if (fabs(fr_real_get(row, dtype, i)) > negligible)
            top = fmax(top, fr_real_get(row, dtype, i));
    for (size_t i = 0; i < count; i++) {
        const double score = fr_real_get(row, dtype, i);
        const double power = fabs(score) <= negligible ? 0 : exp(score - top);
        fr_real_set(row, dtype, i, power);
        sum += power;
    }
    for (size_t i = 0; i < count; i++)
        fr_real_set(row, dtype, i, sum == 0 ? 1 / (double)count : fr_real_get(row, dtype, i) / sum);
}

static void transform_rows(const finish_job *job, char *scores, size_t rows) {
    const fr_transform transform = job->scoring->transform;
    const fr_dtype dtype = job->dtype;
    const size_t columns = job->scoring->columns, count = rows * columns;
    float *floats = dtype == FR_FLOAT32 ? (float *)scores : NULL;
    if (transform == FR_TRANSFORM_LOGISTIC && floats) {
        const fr_activation sigmoid = {.kind = FR_ACTIVATION_SIGMOID};
        job->kernels->activation->apply(&sigmoid, floats, floats, count);
    } else if (transform == FR_TRANSFORM_SOFTMAX && floats) {
        for (size_t i = 0; i < count; i += columns)
            job->kernels->softmax->row(floats + i, floats + i, columns, false);
    } else if (transform == FR_TRANSFORM_LOGISTIC || transform == FR_TRANSFORM_PROBIT) {
        for (size_t i = 0; i < count; i++) {
            const double score = fr_real_get(scores, dtype, i);
            fr_real_set(scores, dtype, i,
                        transform == FR_TRANSFORM_PROBIT ? probit(score) : 1 / (1 + exp(-score)));
        }
    } else if (transform != FR_TRANSFORM_NONE) {
        for (size_t i = 0; i < count; i += columns)
            softmax(scores + i * fr_dtype_size(dtype), dtype, columns,
                    transform == FR_TRANSFORM_SOFTMAX_ZERO);
    }
}

static void finish_rows(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const finish_job *job = context;
    const fr_scoring *scoring = job->scoring;
    for (size_t row = begin; scoring->labels.count && row < end; row++) {
        float *scores = (float *)job->scores + row * scoring->columns;
        if (scoring->is_mirrored)
            scores[0] = scoring->pair_sum - scores[1];
        if (job->labels)
            fr_scoring_set_label(scoring, job->labels, row, choose_class(scoring, scores));
    }
    transform_rows(job, job->scores + begin * scoring->columns * fr_dtype_size(job->dtype),
                   end - begin);
}

void fr_scoring_finish(const fr_call *call, void *scores, fr_dtype dtype, fr_value *labels) {
    const fr_scoring *scoring = call->attrs;
    if (scoring->labels.count || scoring->transform != FR_TRANSFORM_NONE)
        fr_parallel(call->pool, fr_row_count(call->inputs[0]), 4 * scoring->columns + 20,
                    finish_rows, &(finish_job){scoring, call->kernels, scores, dtype, labels});
}
