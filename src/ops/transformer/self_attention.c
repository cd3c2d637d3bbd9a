/* com.microsoft's Attention: a projection to queries, keys and values, and attention among them. */
#include "ops/linalg/product.h"
#include "ops/registry.h"
#include "ops/transformer/multihead.h"

enum { INPUT, WEIGHTS, BIAS, PADDING, PAST, SCORE_BIAS, PAST_LENGTH, INPUT_COUNT };
enum { OUTPUT, PRESENT, OUTPUT_COUNT };

/* ---- All but the projection ---- */

static fr_status parse_widths(fr_parser *parser, fr_self_attention *self) {
    const fr_ints widths = fr_attr_ints(parser, "qkv_hidden_sizes");
    if (!widths.count)
        return FR_OK;
    bool is_valid = widths.count == 3 && widths.items[0] == widths.items[1];
    for (size_t i = 0; is_valid && i < 3; i++) {
        self->widths[i] = widths.items[i];
        is_valid = self->widths[i] > 0 && self->widths[i] <= INT32_MAX &&
                   self->widths[i] % self->multihead.heads == 0;
    }
    if (is_valid)
        return FR_OK;
    return fr_fail(parser->err, FR_INVALID_GRAPH,
                   "qkv_hidden_sizes must be three positive multiples of num_heads, of which the "
                   "first two are equal");
}

fr_status fr_self_attention_parse(fr_parser *parser, int padding_input, int past_input,
                                  int score_bias_input, fr_self_attention *self) {
    fr_multihead_parse(parser, padding_input, score_bias_input, &self->multihead);
    self->past_input = past_input;
    fr_attr_ignore(parser, "rotary_embedding_dim");
    if (fr_attr_bool(parser, "do_rotary", false) ||
        fr_attr_bool(parser, "past_present_share_buffer", false))
        return fr_fail(parser->err, FR_NOT_IMPLEMENTED,
                       "do_rotary and past_present_share_buffer are not supported");
    FR_TRY(parser->status);
    return parse_widths(parser, self);
}

/* The width of a head of the query and key, and of the value. */
static fr_status infer_head_sizes(fr_inference *inference, const fr_self_attention *self,
                                  fr_dim *key_size, fr_dim *value_size) {
    const int64_t heads = self->multihead.heads, *widths = self->widths;
    const fr_dim columns =
        widths[0] ? fr_dim_of(widths[0] + widths[1] + widths[2]) : FR_DIM_UNKNOWN;
    FR_TRY(
        FR_EXPECT_DIMS(inference, WEIGHTS, "weights", inference->inputs[INPUT]->dims[2], columns));
    const fr_dim found = inference->inputs[WEIGHTS]->dims[1];
    FR_TRY(FR_EXPECT_DIMS(inference, BIAS, "bias", found));
    if (!widths[0] && fr_dim_or(found, 0) % (3 * heads))
        return fr_bad_shape(inference,
                            "the weights' %" PRId64 " columns are not a multiple of 3 * %" PRId64
                            " heads",
                            found.bits, heads);
    *key_size = widths[0] ? fr_dim_of(widths[0] / heads)
                          : fr_dim_div(inference->symbols, found, fr_dim_of(3 * heads));
    *value_size = widths[0] ? fr_dim_of(widths[2] / heads) : *key_size;
    return FR_OK;
}

fr_status fr_self_attention_infer(fr_inference *inference, const fr_self_attention *self,
                                  fr_dtype dtype) {
    const fr_info *x = inference->inputs[INPUT], *past = inference->inputs[self->past_input];
    FR_TRY(fr_expect_rank(inference, INPUT, 3, 3));
    fr_head_shape y = {x->dims[0], fr_dim_of(self->multihead.heads), x->dims[1], FR_DIM_UNKNOWN};
    fr_dim key_size;
    FR_TRY(infer_head_sizes(inference, self, &key_size, &y.columns));
    FR_TRY(fr_expect_dtype(inference, self->past_input, FR_ONLY(dtype)));
    FR_TRY(FR_EXPECT_DIMS(inference, self->past_input, "past", fr_dim_of(2), y.batches, y.heads,
                          FR_DIM_UNKNOWN, key_size));
    const fr_dim key_count = past ? fr_dim_add(inference->symbols, past->dims[3], y.rows) : y.rows;
    FR_TRY(fr_multihead_check_masks(inference, &self->multihead, y, key_count));
    fr_describe_heads(inference, OUTPUT, dtype, 3, y);
    inference->outputs[PRESENT] =
        (fr_info){.kind = FR_TENSOR,
                  .dtype = dtype,
                  .rank = 5,
                  .dims = {fr_dim_of(2), y.batches, y.heads, key_count, key_size}};
    return FR_OK;
}

/* The keys (0) or values (1) of a state, put in `room`; NULL if there is no state. */
static const fr_value *half_of_state(const fr_value *state, size_t half, fr_value *room) {
    if (!state)
        return NULL;
    const int64_t *dims = state->dims;
    *room = (fr_value){.dtype = state->dtype,
                       .rank = 4,
                       .data = state->count ? (char *)state->data + half * fr_value_bytes(state) / 2
                                            : NULL,
                       .dims = {dims[1], dims[2], dims[3], dims[4]}};
    return room;
}

static fr_status extend_state(fr_call *call, const fr_value *past, fr_attention *a) {
    const fr_value *present = call->outputs[PRESENT];
    if ((past || present) && a->k.columns != a->v.columns)
        return fr_bad_data(call,
                           "a state needs keys and values of one size, but they have %zu and %zu",
                           a->k.columns, a->v.columns);
    fr_value old, all;
    FR_TRY(fr_heads_extend(call, half_of_state(past, 0, &old), half_of_state(present, 0, &all),
                           &a->k));
    return fr_heads_extend(call, half_of_state(past, 1, &old), half_of_state(present, 1, &all),
                           &a->v);
}

fr_status fr_self_attention_run(fr_call *call, const fr_self_attention *self,
                                const float *projection) {
    const fr_value *x = call->inputs[INPUT], *past = call->inputs[self->past_input];
    const size_t heads = (size_t)self->multihead.heads, rows = (size_t)x->dims[1];
    const size_t row_stride = (size_t)call->inputs[WEIGHTS]->dims[1];
    fr_attention a = {.first_position = past ? past->dims[3] : 0};
    fr_heads *const operands[] = {&a.q, &a.k, &a.v};
    for (size_t i = 0, column = 0; i < 3; i++) {
        const size_t width = self->widths[0] ? (size_t)self->widths[i] : row_stride / 3;
        *operands[i] = (fr_heads){.data = (void *)(projection + (x->dims[0] && rows ? column : 0)),
                                  .dtype = FR_FLOAT32,
                                  .batches = (size_t)x->dims[0],
                                  .heads = heads,
                                  .rows = rows,
                                  .columns = width / heads,
                                  .strides = {rows * row_stride, width / heads, row_stride, 1}};
        column += width;
    }
    FR_TRY(extend_state(call, past, &a));
    FR_TRY(fr_multihead_configure(call, &self->multihead, &a));
    return fr_attend_into_outputs(call, &a, OUTPUT_COUNT);
}

double fr_self_attention_operations(const fr_call *call, const fr_self_attention *self) {
    const fr_value *x = call->inputs[INPUT], *past = call->inputs[self->past_input];
    const size_t columns = (size_t)call->inputs[WEIGHTS]->dims[1];
    const size_t query_width = self->widths[0] ? (size_t)self->widths[0] : columns / 3;
    return 2 * (double)x->count * (double)columns +
           fr_attention_operations(fr_value_span(x, 0, 2) * query_width,
                                   call->outputs[OUTPUT]->count,
                                   (size_t)(x->dims[1] + (past ? past->dims[3] : 0)));
}

/* ---- The operator ---- */

typedef struct attention_attrs {
    fr_self_attention self;
    fr_packed weights;
} attention_attrs;

static fr_status attention_parse(fr_parser *parser, void *attrs) {
    return fr_self_attention_parse(parser, PADDING, PAST, SCORE_BIAS,
                                   &((attention_attrs *)attrs)->self);
}

static fr_status attention_infer(fr_inference *inference) {
    FR_TRY(fr_expect_dtype(inference, INPUT, FR_FLOATS_IN_FLOAT32));
    FR_TRY(fr_expect_same_dtype(inference, WEIGHTS, INPUT));
    FR_TRY(fr_expect_same_dtype(inference, BIAS, INPUT));
    return fr_self_attention_infer(inference, &((const attention_attrs *)inference->attrs)->self,
                                   inference->inputs[INPUT]->dtype);
}

static fr_weights describe_weights(const fr_value *weights, const void *data) {
    return (fr_weights){.data = data,
                        .depth = (size_t)weights->dims[0],
                        .columns = (size_t)weights->dims[1],
                        .depth_stride = (size_t)weights->dims[1],
                        .column_stride = 1};
}

static fr_status attention_prepare(fr_preparer *preparer, void *attrs) {
    const fr_value *weights = fr_prepare_constant(preparer, WEIGHTS);
    if (!weights || weights->rank != 2)
        return FR_OK;
    return fr_pack_constant(preparer, WEIGHTS, describe_weights(weights, NULL),
                            &((attention_attrs *)attrs)->weights);
}

static fr_status attention_run(fr_call *call) {
    const attention_attrs *attrs = call->attrs;
    fr_product product = {.rows = fr_value_span(call->inputs[INPUT], 0, 2),
                          .a = fr_call_read(call, INPUT, FR_FLOAT32),
                          .b = attrs->weights,
                          .bias = call->inputs[BIAS] ? fr_call_read(call, BIAS, FR_FLOAT32) : NULL};
    if (!product.b.panels) {
        const fr_weights weights =
            describe_weights(call->inputs[WEIGHTS], fr_call_read(call, WEIGHTS, FR_FLOAT32));
        if (!weights.data)
            return fr_out_of_memory(call->err);
        FR_TRY(fr_pack_for_call(call, &weights, &product.b));
    }
    product.a_stride = product.b.depth;
    product.c_stride = product.b.columns;
    product.c = FR_SCRATCH(call, float, fr_size_mul(product.rows, product.b.columns));
    if (!product.a || !product.c || (call->inputs[BIAS] && !product.bias))
        return fr_out_of_memory(call->err);
    fr_multiply(call->kernels, call->pool, &product);
    return fr_self_attention_run(call, &attrs->self, product.c);
}

static double attention_count_operations(const fr_call *call) {
    return fr_self_attention_operations(call, &((const attention_attrs *)call->attrs)->self);
}

const fr_op fr_op_ms_attention = {
    .name = "Attention",
    .domain = FR_DOMAIN_MICROSOFT,
    .since_opset = 1,
    .inputs = {2, INPUT_COUNT},
    .outputs = {1, OUTPUT_COUNT},
    .attrs_size = sizeof(attention_attrs),
    .parse = attention_parse,
    .infer = attention_infer,
    .prepare = attention_prepare,
    .run = attention_run,
    .count_operations = attention_count_operations,
};
