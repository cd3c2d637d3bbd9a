/* Dropout. Unless it may be in training mode, it expands to nothing.
 *
 * The mask comes from the Mersenne Twister, so that the first run with a given seed drops the same
 * elements as the specification's reference implementation. */
#include <string.h>

#include "ops/builder.h"
#include "ops/random/generator.h"
#include "ops/registry.h"
#include "tensor/real.h"

enum { DATA, RATIO, TRAINING_MODE };

#define DROPOUT_TYPES                                                                              \
    (FR_FLOATS | FR_ONLY(FR_FLOAT8_E4M3FN) | FR_ONLY(FR_FLOAT8_E4M3FNUZ) |                         \
     FR_ONLY(FR_FLOAT8_E5M2) | FR_ONLY(FR_FLOAT8_E5M2FNUZ))

typedef struct dropout_attrs {
    fr_random_stream stream;
    bool has_seed;
} dropout_attrs;

/* Before opset 12 there is no training mode: as in ONNX Runtime, `is_test` has no effect. */
static fr_status dropout_parse(fr_parser *parser, void *attrs) {
    dropout_attrs *dropout = attrs;
    if (parser->opset < 12) {
        fr_attr_ignore(parser, "ratio");
        fr_attr_ignore(parser, "is_test");
    }
    const uint64_t seed = (uint64_t)fr_attr_int(parser, "seed", 0);
    dropout->has_seed = fr_attr_has(parser, "seed");
    return fr_random_stream_init(&dropout->stream, parser, dropout->has_seed ? &seed : NULL);
}

static fr_status training_infer(fr_inference *inference) {
    const fr_info *x = inference->inputs[DATA];
    FR_TRY(fr_expect_dtype(inference, DATA, DROPOUT_TYPES));
    FR_TRY(fr_expect_dtype(inference, RATIO, DROPOUT_TYPES));
    FR_TRY(fr_expect_dtype(inference, TRAINING_MODE, FR_ONLY(FR_BOOL)));
    for (int input = RATIO; input <= TRAINING_MODE; input++) {
        const fr_info *scalar = inference->inputs[input];
        if (scalar && fr_info_count(scalar) >= 0 && fr_info_count(scalar) != 1)
            return fr_bad_shape(inference, "%s must be a scalar, but its shape is %s",
                                input == RATIO ? "ratio" : "training_mode",
                                fr_info_shape_text(scalar).text);
    }
    for (int output = 0; output < inference->output_count; output++)
        fr_info_set_like(&inference->outputs[output], output ? FR_BOOL : x->dtype, x);
    return FR_OK;
}

/* Either of `y` and `mask` may be NULL. */
static fr_status drop_elements(fr_call *call, double ratio, const fr_value *y, uint8_t *mask) {
    const dropout_attrs *dropout = call->attrs;
    const fr_dtype wide = fr_dtype_widened(call->inputs[DATA]->dtype);
    const void *source = fr_call_read(call, DATA, wide);
    void *target = y ? fr_call_write(call, 0, wide) : NULL;
    if (!source || (y && !target))
        return fr_out_of_memory(call->err);
    const double factors[2] = {0, 1 / (1 - ratio)};
    fr_twister twister;
    fr_twister_init(&twister, (uint32_t)fr_random_draw(&dropout->stream));
    for (size_t start = 0, count = call->inputs[DATA]->count; start < count;
         start += FR_TWISTER_BATCH) {
        double units[FR_TWISTER_BATCH];
        fr_twister_next(&twister, units);
        for (size_t i = start; i < FR_MIN(start + FR_TWISTER_BATCH, count); i++) {
            const bool is_kept = units[i - start] >= ratio;
            if (mask)
                mask[i] = is_kept;
            if (target)
                fr_real_set(target, wide == FR_FLOAT64, i,
                            fr_real_get(source, wide == FR_FLOAT64, i) * factors[is_kept]);
        }
    }
    return FR_OK;
}

static fr_status training_run(fr_call *call) {
    const fr_value *x = call->inputs[DATA], *y = call->outputs[0];
    uint8_t *mask = call->outputs[1] ? call->outputs[1]->data : NULL;
    if (fr_value_int(call->inputs[TRAINING_MODE], 0)) {
        const double *ratio =
            call->inputs[RATIO] ? fr_call_read(call, RATIO, FR_FLOAT64) : &(const double){0.5};
        if (!ratio)
            return fr_out_of_memory(call->err);
        if (!(*ratio >= 0 && *ratio < 1))
            return fr_bad_data(call, "ratio must be at least 0 and below 1, but is %g", *ratio);
        if (*ratio > 0)
            return drop_elements(call, *ratio, y, mask);
    }
    if (y && y->data != x->data)
        memcpy(y->data, x->data, fr_value_bytes(x));
    if (mask)
        memset(mask, 1, x->count);
    return FR_OK;
}

static const fr_op training_dropout = {.name = "Dropout",
                                       .since_opset = 12,
                                       .inputs = {1, 3},
                                       .outputs = {1, 2},
                                       .traits = FR_OP_RANDOM | FR_OP_IN_PLACE,
                                       .attrs_size = sizeof(dropout_attrs),
                                       .parse = dropout_parse,
                                       .infer = training_infer,
                                       .run = training_run};

static bool may_train(const fr_edge *mode) {
    return mode && !(fr_info_count(&mode->info) == 1 && mode->info.dtype == FR_BOOL &&
                     fr_dim_is(fr_info_element(&mode->info, 0), 0));
}

static fr_status dropout_expand(fr_builder *b, const fr_node *node) {
    const dropout_attrs *dropout = node->attrs;
    fr_edge *x = fr_node_input(node, DATA), *mode = fr_node_input(node, TRAINING_MODE);
    if (may_train(mode)) {
        const fr_attribute seed =
            fr_int_attribute(dropout->has_seed ? "seed" : NULL, (int64_t)dropout->stream.seed);
        fr_edge *y = FR_BUILD(b, "Dropout", {x, fr_node_input(node, RATIO), mode}, {seed},
                              .output_count = 2, .op = &training_dropout);
        FR_TRY(fr_build_output(b, 0, y));
        return fr_build_output(b, 1, y->producer->outputs[1]);
    }
    FR_TRY(fr_build_output(b, 0, FR_BUILD(b, "Identity", {x})));
    if (node->output_count < 2 || !node->outputs[1])
        return FR_OK;
    fr_edge *one = node->opset < 10 ? fr_build_scalar_like(b, 1, x)
                                    : fr_build_constant(b, FR_BOOL, NULL, 0, &(uint8_t){1});
    return fr_build_output(b, 1, FR_BUILD(b, "Expand", {one, FR_BUILD(b, "Shape", {x})}));
}

const fr_op fr_op_dropout = {.name = "Dropout",
                             .since_opset = 1,
                             .inputs = {1, 3},
                             .outputs = {1, 2},
                             .attrs_size = sizeof(dropout_attrs),
                             .parse = dropout_parse,
                             .expand = dropout_expand};
