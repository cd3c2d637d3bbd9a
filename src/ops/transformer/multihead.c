/* com.microsoft's MultiHeadAttention, and the masks that it shares with Attention. */
#include "ops/transformer/multihead.h"

#include "kernels/attention.h"
#include "ops/registry.h"

/* ---- Masks ---- */

void fr_multihead_parse(fr_parser *parser, int padding_input, int score_bias_input,
                        fr_multihead *multihead) {
    fr_attr_require(parser, "num_heads");
    multihead->heads = fr_attr_int_in(parser, "num_heads", 1, 1, FR_MOST_HEADS);
    multihead->scale = fr_attr_float(parser, "scale", 0);
    multihead->padding_score = fr_attr_float(parser, "mask_filter_value", -10000.0F);
    multihead->is_causal = fr_attr_bool(parser, "unidirectional", false);
    multihead->padding_input = padding_input;
    multihead->score_bias_input = score_bias_input;
}

/* A vector holds each sequence's end. Then come either their starts, or two lists of running
 * totals that say nothing new. */
static fr_status check_padding_bounds(fr_inference *inference, const fr_info *bounds,
                                      fr_dim batches) {
    const int64_t count = fr_dim_or(bounds->dims[0], -1), each = fr_dim_or(batches, -1);
    if (count < 0 || each < 0 || count == each || count - each == each ||
        (count % 3 == 2 && count / 3 == each))
        return FR_OK;
    return fr_bad_shape(inference,
                        "a padding mask of rank 1 must have batch, 2 * batch or 3 * batch + 2 "
                        "elements, but has %" PRId64 " for a batch of %" PRId64,
                        count, each);
}

fr_status fr_multihead_check_masks(fr_inference *inference, const fr_multihead *multihead,
                                   fr_head_shape q, fr_dim key_count) {
    if (multihead->score_bias_input >= 0) {
        FR_TRY(fr_expect_same_dtype(inference, multihead->score_bias_input, 0));
        FR_TRY(fr_expect_like_scores(inference, multihead->score_bias_input, q, key_count));
    }
    const int input = multihead->padding_input;
    const fr_info *padding = inference->inputs[input];
    if (!padding)
        return FR_OK;
    FR_TRY(fr_expect_dtype(inference, input, FR_ONLY(FR_INT32)));
    FR_TRY(fr_expect_rank(inference, input, 1, 3));
    if (padding->rank == 1)
        return check_padding_bounds(inference, padding, q.batches);
    fr_info flags = {.rank = padding->rank, .dims = {q.batches, q.rows}};
    flags.dims[padding->rank - 1] = key_count;
    return fr_expect_broadcastable(inference, input, &flags);
}

static void score_bounds(float *scores, const fr_value *bounds, const fr_heads *k, float padding) {
    const int32_t *ends = bounds->data;
    for (size_t batch = 0; batch < k->batches; batch++) {
        const int64_t start = bounds->count == 2 * k->batches ? ends[k->batches + batch] : 0;
        for (int64_t key = 0; key < (int64_t)k->rows; key++)
            *scores++ = key >= start && key < ends[batch] ? 0 : padding;
    }
}

static fr_status add_padding_mask(fr_call *call, const fr_multihead *multihead, fr_attention *a) {
    const fr_value *padding = call->inputs[multihead->padding_input];
    if (!padding)
        return FR_OK;
    const bool has_bounds = padding->rank == 1;
    float *scores =
        FR_SCRATCH(call, float, has_bounds ? fr_size_mul(a->k.batches, a->k.rows) : padding->count);
    if (!scores)
        return fr_out_of_memory(call->err);
    fr_head_strides strides = {.batch = a->k.rows, .column = 1};
    if (has_bounds) {
        score_bounds(scores, padding, &a->k, multihead->padding_score);
    } else {
        for (size_t i = 0; i < padding->count; i++)
            scores[i] = ((const int32_t *)padding->data)[i] > 0 ? 0 : multihead->padding_score;
        const fr_head_strides last = fr_broadcast_head_strides(padding);
        strides = padding->rank == 2 ? (fr_head_strides){last.row, 0, 0, last.column}
                                     : (fr_head_strides){last.head, 0, last.row, last.column};
    }
    a->masks[a->mask_count++] = (fr_score_mask){.data = scores, .strides = strides};
    return FR_OK;
}

fr_status fr_multihead_configure(fr_call *call, const fr_multihead *multihead,
                                 fr_attention *attention) {
    attention->scale = fr_attention_scale(multihead->scale, attention->q.columns);
    attention->is_causal = multihead->is_causal && attention->q.rows > 1;
    FR_TRY(add_padding_mask(call, multihead, attention));
    if (multihead->score_bias_input < 0)
        return FR_OK;
    return fr_attention_add_mask(call, multihead->score_bias_input, attention);
}

/* ---- MultiHeadAttention ---- */

enum {
    QUERY,
    KEY,
    VALUE,
    BIAS,
    PADDING,
    SCORE_BIAS,
    PAST_KEY,
    PAST_VALUE,
    PAST_LENGTH,
    CACHE_INDIRECTION,
    INPUT_COUNT
};
enum { OUTPUT, PRESENT_KEY, PRESENT_VALUE, SCORES, OUTPUT_COUNT };

static fr_status multihead_parse(fr_parser *parser, void *attrs) {
    fr_multihead_parse(parser, PADDING, SCORE_BIAS, attrs);
    if (fr_node_input(parser->node, PAST_LENGTH) || fr_node_input(parser->node, CACHE_INDIRECTION))
        return fr_fail(parser->err, FR_NOT_IMPLEMENTED,
                       "past_sequence_length and cache_indirection are not supported");
    if (!fr_node_input(parser->node, KEY) && fr_node_input(parser->node, VALUE))
        return fr_fail(parser->err, FR_INVALID_GRAPH, "a value is given without a key");
    return FR_OK;
}

/* The operands that are omitted lie in the last one given, as [batch, row, head, operand, column].
 * Returns that input, or VALUE if none is omitted. */
static int packed_input(bool has_key, bool has_value) {
    if (has_value)
        return VALUE;
    return has_key ? KEY : QUERY;
}

static fr_status infer_operand(fr_inference *inference, int operand, fr_head_shape *shape) {
    const int64_t heads = ((const fr_multihead *)inference->attrs)->heads;
    const int packed = packed_input(inference->inputs[KEY], inference->inputs[VALUE]);
    if (packed == VALUE || operand < packed) {
        FR_TRY(fr_expect_rank(inference, operand, 3, operand == QUERY ? 3 : 4));
        return fr_infer_heads(inference, operand, heads, shape);
    }
    FR_TRY(FR_EXPECT_DIMS(inference, packed, "a packed input", FR_DIM_UNKNOWN, FR_DIM_UNKNOWN,
                          fr_dim_of(heads), fr_dim_of(3 - packed), FR_DIM_UNKNOWN));
    const fr_dim *dims = inference->inputs[packed]->dims;
    *shape = (fr_head_shape){dims[0], fr_dim_of(heads), dims[1], dims[4]};
    return FR_OK;
}

static fr_status multihead_infer(fr_inference *inference) {
    fr_symbols *symbols = inference->symbols;
    const fr_dtype dtype = inference->inputs[QUERY]->dtype;
    FR_TRY(fr_expect_dtype(inference, QUERY, FR_FLOATS_IN_FLOAT32));
    for (int input = KEY; input <= PAST_VALUE; input++)
        if (input != PADDING)
            FR_TRY(fr_expect_same_dtype(inference, input, QUERY));
    fr_head_shape q, k, v;
    FR_TRY(infer_operand(inference, QUERY, &q));
    FR_TRY(infer_operand(inference, KEY, &k));
    FR_TRY(infer_operand(inference, VALUE, &v));
    FR_TRY(fr_expect_attention_shapes(inference, q, k, v));
    const fr_dim columns =
        fr_dim_add(symbols, fr_dim_add(symbols, q.columns, k.columns), v.columns);
    FR_TRY(FR_EXPECT_DIMS(inference, BIAS, "bias", fr_dim_mul(symbols, q.heads, columns)));
    FR_TRY(fr_infer_with_past(inference, PAST_KEY, &k, &v));
    FR_TRY(fr_multihead_check_masks(inference, inference->attrs, q, k.rows));
    fr_describe_attention(inference, 3, dtype, dtype, (const fr_head_shape[]){q, k, v}, k.rows);
    return FR_OK;
}

static fr_heads view_operand(const fr_call *call, int operand) {
    const size_t heads = (size_t)((const fr_multihead *)call->attrs)->heads;
    const int packed = packed_input(call->inputs[KEY], call->inputs[VALUE]);
    if (packed == VALUE || operand < packed)
        return fr_heads_of(call->inputs[operand], heads);
    const fr_value *all = call->inputs[packed];
    const size_t parts = (size_t)all->dims[3];
    const fr_value flat = {.dtype = all->dtype,
                           .rank = 3,
                           .data = all->data,
                           .dims = {all->dims[0], all->dims[1], (int64_t)fr_value_span(all, 2, 5)}};
    fr_heads x =
        fr_heads_some(fr_heads_of(&flat, heads * parts), (size_t)(operand - packed), heads);
    x.strides.head *= parts;
    return x;
}

typedef struct bias_job {
    const fr_attention_kernels *kernels;
    const fr_heads *x;
    const float *bias;
} bias_job;

static void add_bias(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const bias_job *job = context;
    const fr_heads *x = job->x;
    for (size_t row = begin * x->rows; row < end * x->rows; row++)
        job->kernels->add((float *)x->data + row * x->columns,
                          job->bias + row / x->rows % x->heads * x->columns, 1, x->columns);
}

/* Keys and values of rank 4 come from a cache, so they have their bias already. */
static fr_status read_operand(fr_call *call, int operand, const float *bias, fr_heads *x) {
    const fr_heads given = view_operand(call, operand);
    const bool adds_bias = bias && !(call->inputs[operand] && call->inputs[operand]->rank == 4);
    *x = given;
    if (!adds_bias && (operand != QUERY || given.dtype == FR_FLOAT32))
        return FR_OK;
    x->dtype = FR_FLOAT32;
    FR_TRY(fr_heads_allocate(call, x));
    fr_heads_copy(call->pool, *x, given);
    if (adds_bias)
        fr_parallel(
            call->pool, x->batches * x->heads, x->rows * (x->columns / 4 + 20) + 1, add_bias,
            &(bias_job){call->kernels->attention, x,
                        bias + (size_t)operand * x->heads * view_operand(call, QUERY).columns});
    return FR_OK;
}

static fr_status multihead_run(fr_call *call) {
    const fr_value *past = call->inputs[PAST_KEY];
    const float *bias = call->inputs[BIAS] ? fr_call_read(call, BIAS, FR_FLOAT32) : NULL;
    if (call->inputs[BIAS] && !bias)
        return fr_out_of_memory(call->err);
    fr_attention a = {.first_position = past ? past->dims[2] : 0, .score_stage = FR_SCORES_MASKED};
    FR_TRY(read_operand(call, QUERY, bias, &a.q));
    FR_TRY(read_operand(call, KEY, bias, &a.k));
    FR_TRY(read_operand(call, VALUE, bias, &a.v));
    FR_TRY(fr_heads_extend(call, past, call->outputs[PRESENT_KEY], &a.k));
    FR_TRY(fr_heads_extend(call, call->inputs[PAST_VALUE], call->outputs[PRESENT_VALUE], &a.v));
    FR_TRY(fr_multihead_configure(call, call->attrs, &a));
    return fr_attend_into_outputs(call, &a, SCORES);
}

static double multihead_count_operations(const fr_call *call) {
    const fr_heads q = view_operand(call, QUERY);
    const fr_value *past = call->inputs[PAST_KEY];
    return fr_attention_operations(
        q.batches * q.heads * q.rows * q.columns, call->outputs[OUTPUT]->count,
        view_operand(call, KEY).rows + (past ? (size_t)past->dims[2] : 0));
}

const fr_op fr_op_multi_head_attention = {
    .name = "MultiHeadAttention",
    .domain = FR_DOMAIN_MICROSOFT,
    .since_opset = 1,
    .inputs = {1, INPUT_COUNT},
    .outputs = {1, OUTPUT_COUNT},
    .attrs_size = sizeof(fr_multihead),
    .parse = multihead_parse,
    .infer = multihead_infer,
    .run = multihead_run,
    .count_operations = multihead_count_operations,
};
