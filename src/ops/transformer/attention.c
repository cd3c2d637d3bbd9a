/* ONNX's Attention. */
#include "ops/registry.h"
#include "ops/transformer/attend.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_LENGTHS, INPUT_COUNT };
enum { OUTPUT, PRESENT_KEY, PRESENT_VALUE, SCORES, OUTPUT_COUNT };

typedef struct attention_attrs {
    int64_t heads, kv_heads; /* 0 if not given */
    bool has_scale, is_causal;
    bool broadcasts_keys; /* a mask one key wide; from opset 24 it is padded like any other */
    float scale, soft_cap;
    fr_score_stage score_stage;
    fr_dtype softmax_dtype; /* a lower bound on the precision */
} attention_attrs;

static fr_status attention_parse(fr_parser *parser, void *attrs) {
    attention_attrs *a = attrs;
    a->heads = fr_attr_int_in(parser, "q_num_heads", 0, 0, FR_MOST_HEADS);
    a->kv_heads = fr_attr_int_in(parser, "kv_num_heads", 0, 0, FR_MOST_HEADS);
    a->has_scale = fr_attr_has(parser, "scale");
    a->scale = fr_attr_float(parser, "scale", 0);
    a->soft_cap = fr_attr_float(parser, "softcap", 0);
    a->is_causal = fr_attr_bool(parser, "is_causal", false);
    a->broadcasts_keys = parser->opset < 24;
    a->score_stage = (fr_score_stage)fr_attr_int_in(parser, "qk_matmul_output_mode", 0,
                                                    FR_SCORES_SCALED, FR_SCORES_NORMALISED);
    a->softmax_dtype = fr_attr_dtype(parser, "softmax_precision", FR_FLOAT32);
    if (!fr_dtype_in(a->softmax_dtype, FR_FLOATS))
        return fr_fail(parser->err, FR_INVALID_GRAPH,
                       "softmax_precision must be a floating type, but is %s",
                       fr_dtype_name(a->softmax_dtype));
    return FR_OK;
}

static fr_status check_types(fr_inference *inference) {
    FR_TRY(fr_expect_dtype(inference, QUERY, FR_FLOATS));
    FR_TRY(fr_expect_dtype(inference, VALUE, FR_FLOATS));
    FR_TRY(fr_expect_dtype(inference, MASK, FR_NUMBERS | FR_ONLY(FR_BOOL)));
    FR_TRY(fr_expect_dtype(inference, KEY_LENGTHS, FR_ONLY(FR_INT64)));
    FR_TRY(fr_expect_same_dtype(inference, KEY, QUERY));
    FR_TRY(fr_expect_same_dtype(inference, PAST_KEY, QUERY));
    return fr_expect_same_dtype(inference, PAST_VALUE, VALUE);
}

/* A mask may be shorter than the keys, and then hides the rest. */
static fr_status check_mask(fr_inference *inference, fr_head_shape q, fr_dim key_count) {
    const fr_info *mask = inference->inputs[MASK];
    const fr_dim width = mask && mask->rank ? mask->dims[mask->rank - 1] : key_count;
    const bool is_wider = fr_dim_differ(width, key_count) && width.bits > key_count.bits;
    return fr_expect_like_scores(inference, MASK, q, is_wider ? key_count : width);
}

static fr_status attention_infer(fr_inference *inference) {
    const attention_attrs *a = inference->attrs;
    const fr_info *query = inference->inputs[QUERY];
    fr_head_shape q, k, v;
    FR_TRY(check_types(inference));
    FR_TRY(fr_infer_heads(inference, QUERY, a->heads, &q));
    FR_TRY(fr_infer_heads(inference, KEY, a->kv_heads, &k));
    FR_TRY(fr_infer_heads(inference, VALUE, a->kv_heads, &v));
    FR_TRY(fr_expect_attention_shapes(inference, q, k, v));
    FR_TRY(fr_infer_with_past(inference, PAST_KEY, &k, &v));
    FR_TRY(check_mask(inference, q, k.rows));
    FR_TRY(FR_EXPECT_DIMS(inference, KEY_LENGTHS, "nonpad_kv_seqlen", q.batches));
    fr_describe_attention(inference, query->rank, query->dtype, inference->inputs[VALUE]->dtype,
                          (const fr_head_shape[]){q, k, v}, k.rows);
    return FR_OK;
}

/* In a cache that is kept outside the node, the queries are the last tokens before the padding, as
 * the errata to opset 24 say. */
static fr_status limit_keys(fr_call *call, fr_attention *a) {
    const fr_value *mask = call->inputs[MASK], *lengths = call->inputs[KEY_LENGTHS];
    const size_t width = mask && mask->rank ? (size_t)mask->dims[mask->rank - 1] : a->k.rows;
    const bool broadcasts = width == 1 && ((const attention_attrs *)call->attrs)->broadcasts_keys;
    const size_t covered = broadcasts ? a->k.rows : width;
    const bool ends_with_queries = lengths && !call->inputs[PAST_KEY];
    fr_key_extent *extents = FR_SCRATCH(call, fr_key_extent, a->q.batches);
    if (!extents)
        return fr_out_of_memory(call->err);
    for (size_t batch = 0; batch < a->q.batches; batch++) {
        const int64_t length = lengths ? fr_value_int(lengths, batch) : (int64_t)a->k.rows;
        if (length < 0 || length > (int64_t)a->k.rows)
            return fr_bad_data(call, "nonpad_kv_seqlen[%zu] is %" PRId64 ", outside [0, %zu]",
                               batch, length, a->k.rows);
        extents[batch] =
            (fr_key_extent){FR_MIN((size_t)length, covered),
                            ends_with_queries ? length - (int64_t)a->q.rows : a->first_position};
    }
    a->extents = extents;
    return FR_OK;
}

static fr_status attention_run(fr_call *call) {
    const attention_attrs *attrs = call->attrs;
    const fr_value *past = call->inputs[PAST_KEY];
    fr_attention a = {.k = fr_heads_of(call->inputs[KEY], (size_t)attrs->kv_heads),
                      .v = fr_heads_of(call->inputs[VALUE], (size_t)attrs->kv_heads),
                      .soft_cap = attrs->soft_cap,
                      .is_causal = attrs->is_causal,
                      .first_position = past ? past->dims[2] : 0,
                      .undefined_rows = FR_MASKED_IS_ZERO,
                      .score_stage = attrs->score_stage};
    const bool is_double =
        a.k.dtype == FR_FLOAT64 || a.v.dtype == FR_FLOAT64 || attrs->softmax_dtype == FR_FLOAT64;
    FR_TRY(fr_heads_read(call, QUERY, (size_t)attrs->heads, is_double ? FR_FLOAT64 : FR_FLOAT32,
                         &a.q));
    a.scale = attrs->has_scale ? attrs->scale : fr_attention_scale(0, a.q.columns);
    FR_TRY(fr_heads_extend(call, past, call->outputs[PRESENT_KEY], &a.k));
    FR_TRY(fr_heads_extend(call, call->inputs[PAST_VALUE], call->outputs[PRESENT_VALUE], &a.v));
    FR_TRY(limit_keys(call, &a));
    FR_TRY(fr_attention_add_mask(call, MASK, &a));
    return fr_attend_into_outputs(call, &a, SCORES);
}

static double attention_count_operations(const fr_call *call) {
    const fr_value *key = call->inputs[KEY], *past = call->inputs[PAST_KEY];
    return fr_attention_operations(call->inputs[QUERY]->count, call->outputs[OUTPUT]->count,
                                   (size_t)(key->dims[key->rank - 2] + (past ? past->dims[2] : 0)));
}

const fr_op fr_op_attention = {
    .name = "Attention",
    .since_opset = 23,
    .inputs = {3, INPUT_COUNT},
    .outputs = {1, OUTPUT_COUNT},
    .attrs_size = sizeof(attention_attrs),
    .parse = attention_parse,
    .infer = attention_infer,
    .run = attention_run,
    .count_operations = attention_count_operations,
};
