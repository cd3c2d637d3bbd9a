/* NegativeLogLikelihoodLoss, and SoftmaxCrossEntropyLoss, which is that of a LogSoftmax. */
#include "ops/builder.h"
#include "ops/nn/normalizer.h"
#include "ops/registry.h"

enum { SCORES, TARGETS, WEIGHTS };

typedef enum reduction { NONE, SUM, MEAN } reduction;

typedef struct loss_attrs {
    reduction reduction;
    bool ignores;
    int64_t ignored_target;
} loss_attrs;

static const char *const reduction_names[] = {"none", "sum", "mean"};

static fr_status loss_parse(fr_parser *parser, void *attrs) {
    loss_attrs *loss = attrs;
    loss->reduction = (reduction)fr_attr_choice(parser, "reduction", "none|sum|mean", MEAN);
    loss->ignores = fr_attr_has(parser, "ignore_index");
    loss->ignored_target = fr_attr_int(parser, "ignore_index", 0);
    return FR_OK;
}

static fr_status likelihood_infer(fr_inference *inference) {
    const loss_attrs *loss = inference->attrs;
    const fr_info *scores = inference->inputs[SCORES], *targets = inference->inputs[TARGETS];
    FR_TRY(fr_expect_dtype(inference, SCORES, FR_FLOATS));
    FR_TRY(fr_expect_dtype(inference, TARGETS, FR_INDICES));
    FR_TRY(fr_expect_rank(inference, SCORES, 2, FR_MAX_RANK));
    FR_TRY(fr_expect_rank(inference, TARGETS, scores->rank - 1, scores->rank - 1));
    FR_TRY(fr_expect_float_vector(inference, WEIGHTS, scores->dims[1]));
    for (int axis = 0; axis < targets->rank; axis++)
        if (fr_dim_differ(targets->dims[axis], scores->dims[axis ? axis + 1 : 0]))
            return fr_bad_shape(inference, "targets of shape %s do not fit scores of shape %s",
                                fr_info_shape_text(targets).text, fr_info_shape_text(scores).text);
    if (loss->reduction == NONE)
        fr_info_set_like(&inference->outputs[0], scores->dtype, targets);
    else
        fr_info_set_tensor(&inference->outputs[0], scores->dtype, 0);
    return FR_OK;
}

/* One score is read for each target, too little to share among threads. A negative target counts
 * from the end, as in the specification's function body. */
static fr_status likelihood_run(fr_call *call) {
    const loss_attrs *loss = call->attrs;
    const fr_value *x = call->inputs[SCORES], *targets = call->inputs[TARGETS];
    const fr_normalizer n = fr_normalizer_for(call, x->dtype);
    bool ok = true;
    const void *scores = fr_normalizer_read(&n, call, SCORES, &ok);
    const void *weights = fr_normalizer_read(&n, call, WEIGHTS, &ok);
    void *y = fr_normalizer_write(&n, call, 0, &ok);
    if (!ok)
        return fr_out_of_memory(call->err);

    const int64_t classes = x->dims[1];
    const size_t plane = fr_value_span(x, 2, x->rank);
    double total = 0, total_weight = 0;
    for (size_t i = 0; i < targets->count; i++) {
        const int64_t target = fr_value_int(targets, i);
        double term = 0;
        if (!loss->ignores || target != loss->ignored_target) {
            if (target < -classes || target >= classes)
                return fr_bad_data(call,
                                   "target %" PRId64 " is out of range for %" PRId64 " classes",
                                   target, classes);
            const size_t chosen = (size_t)(target < 0 ? target + classes : target);
            const size_t at = (i / plane * (size_t)classes + chosen) * plane + i % plane;
            const double weight = weights ? fr_normalizer_get(&n, weights, chosen) : 1;
            term = -fr_normalizer_get(&n, scores, at) * weight;
            total_weight += weight;
        }
        total += term;
        if (loss->reduction == NONE)
            fr_normalizer_set(&n, y, i, term);
    }
    if (loss->reduction != NONE)
        fr_normalizer_set(&n, y, 0, loss->reduction == MEAN ? total / total_weight : total);
    return FR_OK;
}

static fr_status cross_entropy_expand(fr_builder *b, const fr_node *node) {
    const loss_attrs *loss = node->attrs;
    fr_edge *logs =
        FR_BUILD(b, "LogSoftmax", {fr_node_input(node, SCORES)}, {fr_int_attribute("axis", 1)});
    fr_edge *y =
        FR_BUILD(b, "NegativeLogLikelihoodLoss",
                 {logs, fr_node_input(node, TARGETS), fr_node_input(node, WEIGHTS)},
                 {fr_string_attribute("reduction", reduction_names[loss->reduction]),
                  fr_int_attribute(loss->ignores ? "ignore_index" : NULL, loss->ignored_target)});
    FR_TRY(fr_build_output(b, 0, y));
    return fr_build_output(b, 1, logs);
}

const fr_op fr_op_negative_log_likelihood_loss = {
    .name = "NegativeLogLikelihoodLoss",
    .since_opset = 12,
    .inputs = {2, 3},
    .outputs = {1, 1},
    .attrs_size = sizeof(loss_attrs),
    .parse = loss_parse,
    .infer = likelihood_infer,
    .run = likelihood_run,
};

const fr_op fr_op_softmax_cross_entropy_loss = {
    .name = "SoftmaxCrossEntropyLoss",
    .since_opset = 12,
    .inputs = {2, 3},
    .outputs = {1, 2},
    .attrs_size = sizeof(loss_attrs),
    .parse = loss_parse,
    .expand = cross_entropy_expand,
};
