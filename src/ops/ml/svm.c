/* SVMClassifier and SVMRegressor. Each row is compared with the support vectors by a kernel
 * function, and a decision is a weighted sum of those similarities. A classifier decides between
 * each pair of classes. Without support vectors, the coefficients are a linear model. */
#include "kernels/distance.h"
#include "ops/ml/attributes.h"
#include "ops/ml/coupling.h"
#include "ops/ml/scores.h"
#include "ops/ml/vectors.h"
#include "ops/registry.h"

/* Rows whose similarities are computed together: a multiple of the kernels' tile heights. */
#define BLOCK_ROWS 12

typedef enum svm_kernel { SVM_LINEAR, SVM_POLY, SVM_RBF, SVM_SIGMOID } svm_kernel;

typedef struct svm_attrs {
    fr_scoring scoring;
    svm_kernel kernel;
    float gamma, offset, degree;
    fr_vectors vectors;
    const float *panels;  /* the vectors, for SVM_RBF */
    const float *weights; /* [classes - 1, vectors], or one row; NULL in a linear model */
    const float *biases;  /* one for each pair of classes, or one */
    size_t *class_starts; /* where each class's vectors start, and the last one's end */
    const float *platt_slopes, *platt_offsets; /* for each pair, if scores are probabilities */
    bool gives_sign;
} svm_attrs;

typedef struct svm_job {
    const svm_attrs *svm;
    const fr_kernels *kernels;
    fr_packed packed;
    const float *x;
    float *scores;
    fr_value *labels;
    char *scratch; /* for each thread: room for coupling, the votes, the similarities */
    size_t scratch_stride_bytes, coupling_size;
} svm_job;

static fr_status read_floats(fr_parser *parser, const char *name, size_t least_count,
                             const float **items) {
    const fr_floats floats = fr_attr_floats(parser, name);
    *items = floats.items;
    return fr_attr_expect_count(parser, name, FR_MIN(floats.count, least_count), least_count);
}

static fr_status parse_kernel(fr_parser *parser, svm_attrs *svm) {
    svm->kernel =
        (svm_kernel)fr_attr_choice(parser, "kernel_type", "LINEAR|POLY|RBF|SIGMOID", SVM_LINEAR);
    const fr_floats parameters = fr_attr_floats(parser, "kernel_params");
    if (!parameters.count)
        return FR_OK;
    FR_TRY(fr_attr_expect_count(parser, "kernel_params", parameters.count, 3));
    svm->gamma = parameters.items[0];
    svm->offset = parameters.items[1];
    svm->degree = parameters.items[2];
    return FR_OK;
}

static fr_status parse_vectors(fr_parser *parser, svm_attrs *svm, size_t support_count,
                               size_t weight_rows) {
    fr_attr_ignore(parser, "support_vectors");
    FR_TRY(parse_kernel(parser, svm));
    const char *name = support_count ? "support_vectors" : "coefficients";
    const size_t count = support_count ? support_count : svm->scoring.columns;
    FR_TRY(fr_vectors_init(&svm->vectors, parser, name, fr_attr_floats(parser, name), count));
    const size_t depth = svm->vectors.weights.depth;
    svm->scoring.least_features = svm->scoring.most_features = depth;
    if (!support_count) {
        svm->kernel = SVM_LINEAR;
        return FR_OK;
    }
    FR_TRY(read_floats(parser, "coefficients", fr_size_mul(weight_rows, count), &svm->weights));
    if (svm->kernel != SVM_RBF)
        return FR_OK;
    svm->panels =
        fr_panels_create(parser->arena, svm->vectors.weights.data, count, depth, sizeof(float));
    return svm->panels ? FR_OK : fr_out_of_memory(parser->err);
}

static fr_status regressor_parse(fr_parser *parser, void *attrs) {
    svm_attrs *svm = attrs;
    FR_TRY(fr_scoring_parse(parser, NULL, &svm->scoring));
    svm->scoring.columns = 1;
    svm->gives_sign = fr_attr_bool(parser, "one_class", false);
    FR_TRY(read_floats(parser, "rho", 1, &svm->biases));
    return parse_vectors(parser, svm, (size_t)fr_attr_int_in(parser, "n_supports", 0, 0, INT32_MAX),
                         1);
}

static fr_status parse_class_starts(fr_parser *parser, svm_attrs *svm) {
    const size_t class_count = svm->scoring.labels.count;
    const fr_ints counts = fr_attr_ints(parser, "vectors_per_class");
    if (counts.count)
        FR_TRY(fr_attr_expect_count(parser, "vectors_per_class", counts.count, class_count));
    svm->class_starts = FR_NEW(parser->arena, size_t, class_count + 1);
    if (!svm->class_starts)
        return fr_out_of_memory(parser->err);
    for (size_t i = 0; i < counts.count; i++) {
        FR_TRY(fr_attr_expect_below(parser, "vectors_per_class", counts.items[i], INT32_MAX));
        svm->class_starts[i + 1] = fr_size_add(svm->class_starts[i], (size_t)counts.items[i]);
    }
    return FR_OK;
}

static fr_status classifier_parse(fr_parser *parser, void *attrs) {
    svm_attrs *svm = attrs;
    FR_TRY(fr_scoring_parse(parser, "classlabels_ints", &svm->scoring));
    FR_TRY(parse_class_starts(parser, svm));
    const size_t class_count = svm->scoring.labels.count;
    const size_t support_count = svm->class_starts[class_count];
    const size_t pair_count = fr_size_mul(class_count, class_count - 1) / 2;
    if (support_count && !pair_count)
        return fr_fail(parser->err, FR_INVALID_GRAPH, "needs at least two classes, but has one");
    FR_TRY(read_floats(parser, "rho", support_count ? pair_count : 1, &svm->biases));
    FR_TRY(parse_vectors(parser, svm, support_count, class_count - 1));

    const size_t slope_count = fr_attr_floats(parser, "prob_a").count;
    const size_t offset_count = fr_attr_floats(parser, "prob_b").count;
    if (!support_count)
        return FR_OK;
    if (slope_count || offset_count) {
        FR_TRY(read_floats(parser, "prob_a", pair_count, &svm->platt_slopes));
        return read_floats(parser, "prob_b", pair_count, &svm->platt_offsets);
    }
    if (class_count == 2)
        fr_scoring_mirror(&svm->scoring, false);
    else
        svm->scoring.columns = pair_count;
    return FR_OK;
}

static fr_status svm_prepare(fr_preparer *preparer, void *attrs) {
    svm_attrs *svm = attrs;
    return svm->panels ? FR_OK : fr_vectors_prepare(&svm->vectors, preparer);
}

static float raise_to(float base, float degree) {
    if (degree == 2)
        return base * base;
    return degree == 3 ? base * base * base : powf(base, degree);
}

static void compare_rows(const svm_job *job, size_t first_row, size_t rows, float *similarities) {
    const svm_attrs *svm = job->svm;
    const size_t count = svm->vectors.weights.columns, depth = svm->vectors.weights.depth;
    const float *x = job->x + first_row * depth;
    if (svm->kernel == SVM_RBF)
        job->kernels->distance->squared_f32(similarities, x, rows, svm->panels, count, depth);
    else
        fr_multiply(job->kernels, NULL,
                    &(fr_product){.rows = rows,
                                  .a = x,
                                  .a_stride = depth,
                                  .b = job->packed,
                                  .c = similarities,
                                  .c_stride = count});
    if (svm->kernel == SVM_LINEAR)
        return;

    const float scale = svm->kernel == SVM_RBF ? -svm->gamma : svm->gamma;
    const float offset = svm->kernel == SVM_RBF ? 0 : svm->offset, degree = svm->degree;
    if (svm->kernel == SVM_POLY) {
        for (size_t i = 0; i < rows * count; i++)
            similarities[i] = raise_to(similarities[i] * scale + offset, degree);
        return;
    }
    for (size_t i = 0; i < rows * count; i++)
        similarities[i] = similarities[i] * scale + offset;
    const fr_activation curve = {.kind = svm->kernel == SVM_RBF ? FR_ACTIVATION_EXP
                                                                : FR_ACTIVATION_TANH};
    job->kernels->activation->apply(&curve, similarities, similarities, rows * count);
}

/* What the vectors of one class add to its decision against another. Each class has a row of
 * weights for each class but itself. */
static double support(const svm_job *job, const float *similarities, size_t own, size_t other) {
    const svm_attrs *svm = job->svm;
    const size_t start = svm->class_starts[own], row = other - (other > own);
    return job->kernels->distance->dot(svm->weights + row * svm->vectors.weights.columns + start,
                                       similarities + start, svm->class_starts[own + 1] - start);
}

/* The label goes by the votes of the pairs, even where the probabilities say otherwise. */
static void decide_pairs(const svm_job *job, size_t row, const float *similarities,
                         double *coupling_room, size_t *votes) {
    const svm_attrs *svm = job->svm;
    const size_t class_count = svm->scoring.labels.count;
    float *scores = job->scores + row * svm->scoring.columns;
    fr_coupling coupling = fr_coupling_start(coupling_room, svm->platt_slopes ? class_count : 0);
    memset(votes, 0, class_count * sizeof *votes);
    size_t pair = 0, winner = 0;
    for (size_t first = 0; first < class_count; first++) {
        for (size_t second = first + 1; second < class_count; second++, pair++) {
            const double decision = support(job, similarities, first, second) +
                                    support(job, similarities, second, first) + svm->biases[pair];
            votes[decision > 0 ? first : second]++;
            if (svm->platt_slopes)
                fr_coupling_add(
                    &coupling, first, second,
                    1 / (1 + exp(decision * svm->platt_slopes[pair] + svm->platt_offsets[pair])));
            else
                scores[pair + svm->scoring.is_mirrored] = (float)decision;
        }
        winner = votes[first] > votes[winner] ? first : winner;
    }
    if (svm->platt_slopes)
        fr_coupling_solve(&coupling, scores);
    if (job->labels)
        fr_scoring_set_label(&svm->scoring, job->labels, row, winner);
}

static void decide_directly(const svm_job *job, size_t row, const float *similarities) {
    const svm_attrs *svm = job->svm;
    for (size_t i = 0; i < svm->scoring.columns; i++) {
        double decision = svm->biases[0];
        decision += svm->weights ? job->kernels->distance->dot(svm->weights, similarities,
                                                               svm->vectors.weights.columns)
                                 : similarities[i];
        if (svm->gives_sign)
            decision = decision > 0 ? 1 : -1;
        job->scores[row * svm->scoring.columns + i] = (float)decision;
    }
}

static bool has_pairs(const svm_attrs *svm) {
    return svm->weights && svm->scoring.labels.count;
}

static void score_rows(const void *context, size_t begin, size_t end, size_t thread) {
    const svm_job *job = context;
    double *coupling_room = (double *)(job->scratch + thread * job->scratch_stride_bytes);
    size_t *votes = (size_t *)(coupling_room + job->coupling_size);
    float *block = (float *)(votes + job->svm->scoring.labels.count);
    for (size_t first = begin; first < end; first += BLOCK_ROWS) {
        const size_t rows = FR_MIN(BLOCK_ROWS, end - first);
        compare_rows(job, first, rows, block);
        for (size_t i = 0; i < rows; i++) {
            const float *similarities = block + i * job->svm->vectors.weights.columns;
            if (has_pairs(job->svm))
                decide_pairs(job, first + i, similarities, coupling_room, votes);
            else
                decide_directly(job, first + i, similarities);
        }
    }
}

static fr_status svm_run(fr_call *call) {
    const svm_attrs *svm = call->attrs;
    const size_t class_count = svm->scoring.labels.count, count = svm->vectors.weights.columns;
    svm_job job = {.svm = svm,
                   .kernels = call->kernels,
                   .x = fr_call_read(call, 0, FR_FLOAT32),
                   .scores = fr_scoring_room(call),
                   .labels = class_count ? call->outputs[0] : NULL,
                   .coupling_size = svm->platt_slopes ? fr_coupling_size(class_count) : 0};
    const size_t scratch_bytes =
        fr_size_add(fr_size_mul(fr_size_add(job.coupling_size, class_count), sizeof(double)),
                    fr_size_mul(count, BLOCK_ROWS * sizeof(float)));
    job.scratch = fr_call_thread_scratch(call, scratch_bytes, &job.scratch_stride_bytes);
    if (!job.x || !job.scores || !job.scratch)
        return fr_out_of_memory(call->err);
    if (!svm->panels)
        FR_TRY(fr_vectors_packed(&svm->vectors, call, &job.packed));
    const size_t row_cost =
        count * (svm->vectors.weights.depth / 8 + class_count / 4 + 3) + 20 * job.coupling_size;
    fr_parallel(call->pool, fr_row_count(call->inputs[0]), row_cost, score_rows, &job);
    fr_scoring_finish(call, job.scores, FR_FLOAT32, has_pairs(svm) ? NULL : job.labels);
    return FR_OK;
}

#define SVM_OP(op_name, output_count, parse_function)                                              \
    {                                                                                              \
        .name = (op_name),                                                                         \
        .domain = FR_DOMAIN_ML,                                                                    \
        .since_opset = 1,                                                                          \
        .inputs = {1, 1},                                                                          \
        .outputs = {output_count, output_count},                                                   \
        .attrs_size = sizeof(svm_attrs),                                                           \
        .parse = (parse_function),                                                                 \
        .infer = fr_scoring_infer,                                                                 \
        .prepare = svm_prepare,                                                                    \
        .run = svm_run,                                                                            \
    }

const fr_op fr_op_svm_classifier = SVM_OP("SVMClassifier", 2, classifier_parse);
const fr_op fr_op_svm_regressor = SVM_OP("SVMRegressor", 1, regressor_parse);
