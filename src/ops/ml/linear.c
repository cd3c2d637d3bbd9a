/* LinearClassifier and LinearRegressor. */
#include "ops/ml/attributes.h"
#include "ops/ml/scores.h"
#include "ops/ml/vectors.h"
#include "ops/registry.h"

typedef struct linear_attrs {
    fr_scoring scoring;
    fr_vectors coefficients; /* one for each of the last columns of the scores */
    const float *intercepts; /* may be NULL */
} linear_attrs;

static fr_status linear_parse(fr_parser *parser, void *attrs) {
    linear_attrs *linear = attrs;
    fr_scoring *scoring = &linear->scoring;
    const bool is_classifier = parser->op == &fr_op_linear_classifier;
    const fr_floats intercepts = fr_attr_floats(parser, "intercepts");
    FR_TRY(fr_scoring_parse(parser, is_classifier ? "classlabels_ints" : NULL, scoring));
    if (is_classifier)
        fr_attr_ignore(parser, "multi_class"); /* tells how the model was trained */
    else
        scoring->columns = (size_t)fr_attr_int_in(parser, "targets", 1, 1, INT32_MAX);

    if (scoring->labels.count == 2 && intercepts.count == 1) {
        fr_scoring_mirror(scoring, true);
        scoring->threshold = 0; /* ONNX Runtime takes the score for a margin here alone */
    }
    const size_t count = scoring->is_mirrored ? 1 : scoring->columns;
    if (intercepts.count) {
        FR_TRY(fr_attr_expect_count(parser, "intercepts", intercepts.count, count));
        linear->intercepts = intercepts.items;
    }
    FR_TRY(fr_vectors_init(&linear->coefficients, parser, "coefficients",
                           fr_attr_floats(parser, "coefficients"), count));
    scoring->least_features = scoring->most_features = linear->coefficients.weights.depth;
    return FR_OK;
}

static fr_status linear_prepare(fr_preparer *preparer, void *attrs) {
    return fr_vectors_prepare(&((linear_attrs *)attrs)->coefficients, preparer);
}

static fr_status linear_run(fr_call *call) {
    const linear_attrs *linear = call->attrs;
    float *scores = fr_scoring_room(call);
    fr_product product = {.rows = fr_row_count(call->inputs[0]),
                          .a = fr_call_read(call, 0, FR_FLOAT32),
                          .a_stride = fr_row_length(call->inputs[0]),
                          .c_stride = linear->scoring.columns,
                          .bias = linear->intercepts};
    if (!scores || !product.a)
        return fr_out_of_memory(call->err);
    product.c = scores + linear->scoring.is_mirrored;
    FR_TRY(fr_vectors_packed(&linear->coefficients, call, &product.b));
    fr_multiply(call->kernels, call->pool, &product);
    fr_scoring_finish(call, scores, FR_FLOAT32,
                      linear->scoring.labels.count ? call->outputs[0] : NULL);
    return FR_OK;
}

#define LINEAR_OP(op_name, output_count)                                                           \
    {                                                                                              \
        .name = (op_name),                                                                         \
        .domain = FR_DOMAIN_ML,                                                                    \
        .since_opset = 1,                                                                          \
        .inputs = {1, 1},                                                                          \
        .outputs = {output_count, output_count},                                                   \
        .attrs_size = sizeof(linear_attrs),                                                        \
        .parse = linear_parse,                                                                     \
        .infer = fr_scoring_infer,                                                                 \
        .prepare = linear_prepare,                                                                 \
        .run = linear_run,                                                                         \
    }

const fr_op fr_op_linear_classifier = LINEAR_OP("LinearClassifier", 2);
const fr_op fr_op_linear_regressor = LINEAR_OP("LinearRegressor", 1);
