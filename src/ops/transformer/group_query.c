/* com.microsoft's GroupQueryAttention: causal attention with shared key-value heads, rotary
 * embedding, and a cache in which each sequence has its own length. */
#include <string.h>

#include "ops/registry.h"
#include "ops/transformer/attend.h"
#include "ops/transformer/rotation.h"

enum {
    QUERY,
    KEY,
    VALUE,
    PAST_KEY,
    PAST_VALUE,
    LAST_POSITIONS, /* each sequence's length less one, with the new tokens */
    TOTAL_LENGTH,   /* the greatest length */
    COSINES,
    SINES,
    POSITIONS,
    SCORE_BIAS,
    SINKS,
    KEY_SCALE,
    VALUE_SCALE,
    QUERY_NORM,
    KEY_NORM,
    QUERY_LENGTHS,
    INPUT_COUNT
};
enum { OUTPUT, PRESENT_KEY, PRESENT_VALUE, SCORES, OUTPUT_COUNT };

typedef struct group_attrs {
    int64_t heads, kv_heads;
    size_t window;
    float scale, soft_cap;
    bool is_causal, rotates, is_interleaved;
    bool is_smooth; /* as if each head had a sink of zero */
    fr_score_stage score_stage;
} group_attrs;

static fr_status refuse_unsupported(fr_parser *parser) {
    const char *quantisations = "NONE|PER_TENSOR|PER_CHANNEL";
    const char *feature = NULL;
    if (fr_attr_choice(parser, "k_quant_type", quantisations, 0) ||
        fr_attr_choice(parser, "v_quant_type", quantisations, 0))
        feature = "a quantised cache";
    else if (fr_attr_bool(parser, "sliding_window_cache", false))
        feature = "sliding_window_cache";
    else if (fr_node_input(parser->node, QUERY_NORM) || fr_node_input(parser->node, KEY_NORM))
        feature = "normalising the query and key";
    fr_attr_ignore(parser, "kv_cache_bit_width");
    fr_attr_ignore(parser, "qk_norm_epsilon");
    return feature ? fr_fail(parser->err, FR_NOT_IMPLEMENTED, "%s is not supported", feature)
                   : FR_OK;
}

static fr_status check_presence(fr_parser *parser, const group_attrs *group) {
    const fr_node *node = parser->node;
    const char *mistake = NULL;
    if (!fr_node_input(node, LAST_POSITIONS) || !fr_node_input(node, TOTAL_LENGTH))
        mistake = "seqlens_k and total_sequence_length are required";
    else if (!fr_node_input(node, KEY) != !fr_node_input(node, VALUE))
        mistake = "key and value must be given together";
    else if (group->rotates && (!fr_node_input(node, COSINES) || !fr_node_input(node, SINES)))
        mistake = "do_rotary needs cos_cache and sin_cache";
    else if (group->window && !group->is_causal)
        mistake = "local_window_size needs causal attention";
    return mistake ? fr_fail(parser->err, FR_INVALID_GRAPH, "%s", mistake) : FR_OK;
}

static fr_status group_parse(fr_parser *parser, void *attrs) {
    group_attrs *group = attrs;
    fr_attr_require(parser, "num_heads");
    fr_attr_require(parser, "kv_num_heads");
    group->heads = fr_attr_int_in(parser, "num_heads", 1, 1, FR_MOST_HEADS);
    group->kv_heads = fr_attr_int_in(parser, "kv_num_heads", 1, 1, FR_MOST_HEADS);
    const int64_t window = fr_attr_int_in(parser, "local_window_size", -1, -1, INT32_MAX);
    group->window = (size_t)FR_MAX(window, 0);
    group->scale = fr_attr_float(parser, "scale", 0);
    group->soft_cap = fr_attr_float(parser, "softcap", 0);
    group->is_causal = fr_attr_bool(parser, "causal", true);
    group->rotates = fr_attr_bool(parser, "do_rotary", false);
    group->is_interleaved = fr_attr_bool(parser, "rotary_interleaved", false);
    group->is_smooth = fr_attr_int(parser, "smooth_softmax", 0) == 1;
    group->score_stage =
        fr_attr_int_in(parser, "qk_output", 0, 0, 2) == 2 ? FR_SCORES_NORMALISED : FR_SCORES_MASKED;
    FR_TRY(refuse_unsupported(parser));
    return check_presence(parser, group);
}

/* ---- Shapes ---- */

static fr_status check_types(fr_inference *inference) {
    static const int like_query[] = {KEY,     VALUE, PAST_KEY,   PAST_VALUE,
                                     COSINES, SINES, SCORE_BIAS, SINKS};
    FR_TRY(fr_expect_dtype(inference, QUERY, FR_FLOATS_IN_FLOAT32));
    for (size_t i = 0; i < FR_COUNT_OF(like_query); i++)
        FR_TRY(fr_expect_same_dtype(inference, like_query[i], QUERY));
    FR_TRY(fr_expect_dtype(inference, LAST_POSITIONS, FR_ONLY(FR_INT32)));
    FR_TRY(fr_expect_dtype(inference, TOTAL_LENGTH, FR_ONLY(FR_INT32)));
    FR_TRY(fr_expect_dtype(inference, QUERY_LENGTHS, FR_ONLY(FR_INT32)));
    return fr_expect_dtype(inference, POSITIONS, FR_ONLY(FR_INT64));
}

/* Without a key and a value, the query holds the heads of all three. */
static fr_status infer_operands(fr_inference *inference, fr_head_shape *q, fr_head_shape *k,
                                fr_head_shape *v) {
    const group_attrs *group = inference->attrs;
    for (int input = QUERY; input <= VALUE; input++)
        FR_TRY(fr_expect_rank(inference, input, 3, 3));
    if (inference->inputs[KEY]) {
        FR_TRY(fr_infer_heads(inference, QUERY, group->heads, q));
        FR_TRY(fr_infer_heads(inference, KEY, group->kv_heads, k));
        FR_TRY(fr_infer_heads(inference, VALUE, group->kv_heads, v));
    } else {
        FR_TRY(fr_infer_heads(inference, QUERY, group->heads + 2 * group->kv_heads, q));
        *k = *v = (fr_head_shape){q->batches, fr_dim_of(group->kv_heads), q->rows, q->columns};
        q->heads = fr_dim_of(group->heads);
    }
    return fr_expect_attention_shapes(inference, *q, *k, *v);
}

static fr_status expect_count(fr_inference *inference, int input, const char *name, fr_dim count) {
    const fr_info *x = inference->inputs[input];
    if (!x || !fr_dim_differ(fr_info_span(inference->symbols, x, 0, x->rank), count))
        return FR_OK;
    return fr_bad_shape(inference, "%s must have %" PRId64 " elements, but has shape %s", name,
                        count.bits, fr_info_shape_text(x).text);
}

static fr_status check_rotation(fr_inference *inference, fr_head_shape q) {
    const fr_info *cosines = inference->inputs[COSINES];
    FR_TRY(fr_expect_rank(inference, COSINES, 2, 2));
    FR_TRY(fr_expect_dims(inference, SINES, "sin_cache", cosines->dims, 2));
    if (fr_dim_or(cosines->dims[1], 0) > fr_dim_or(q.columns, INT64_MAX) / 2)
        return fr_bad_shape(inference,
                            "cos_cache has shape %s, too wide for heads of size %" PRId64,
                            fr_info_shape_text(cosines).text, q.columns.bits);
    return FR_EXPECT_DIMS(inference, POSITIONS, "position_ids", q.batches, q.rows);
}

static fr_status group_infer(fr_inference *inference) {
    const fr_info *past = inference->inputs[PAST_KEY];
    const fr_dtype dtype = inference->inputs[QUERY]->dtype;
    fr_head_shape q, k, v;
    FR_TRY(check_types(inference));
    FR_TRY(infer_operands(inference, &q, &k, &v));
    FR_TRY(fr_infer_with_past(inference, PAST_KEY, &k, &v));
    FR_TRY(expect_count(inference, LAST_POSITIONS, "seqlens_k", q.batches));
    FR_TRY(expect_count(inference, QUERY_LENGTHS, "query_seqlens", q.batches));
    FR_TRY(expect_count(inference, SINKS, "head_sink", q.heads));
    FR_TRY(expect_count(inference, TOTAL_LENGTH, "total_sequence_length", fr_dim_of(1)));
    if (((const group_attrs *)inference->attrs)->rotates)
        FR_TRY(check_rotation(inference, q));

    const fr_dim total = fr_info_element(inference->inputs[TOTAL_LENGTH], 0);
    if (fr_dim_or(total, 0) < 0)
        return fr_bad_shape(inference, "total_sequence_length is negative: %" PRId64, total.bits);
    FR_TRY(fr_expect_like_scores(inference, SCORE_BIAS, q, total));
    k.rows = v.rows = past ? fr_dim_max(inference->symbols, total, past->dims[2]) : total;
    fr_describe_attention(inference, 3, dtype, dtype, (const fr_head_shape[]){q, k, v}, total);
    return FR_OK;
}

/* ---- Running ---- */

/* One sequence's part in this step. */
typedef struct sequence {
    size_t kept;  /* rows of the past that stay */
    size_t added; /* new rows after them, padding included */
} sequence;

typedef struct step {
    fr_attention a;
    size_t total_length;
    sequence *sequences;
} step;

static fr_status read_operands(fr_call *call, fr_attention *a) {
    const group_attrs *group = call->attrs;
    const size_t heads = (size_t)group->heads, kv_heads = (size_t)group->kv_heads;
    if (call->inputs[KEY]) {
        a->v = fr_heads_of(call->inputs[VALUE], kv_heads);
        FR_TRY(fr_heads_read(call, KEY, kv_heads, FR_FLOAT32, &a->k));
        return fr_heads_read(call, QUERY, heads, FR_FLOAT32, &a->q);
    }
    fr_heads all;
    FR_TRY(fr_heads_read(call, QUERY, heads + 2 * kv_heads, FR_FLOAT32, &all));
    a->q = fr_heads_some(all, 0, heads);
    a->k = fr_heads_some(all, heads, kv_heads);
    a->v = fr_heads_some(all, heads + kv_heads, kv_heads);
    return FR_OK;
}

/* A sequence that is shorter than the step is a prompt with padding at its end. */
static fr_status place_sequence(fr_call *call, const step *s, size_t batch, fr_key_extent *extent) {
    const fr_value *past = call->inputs[PAST_KEY], *counts = call->inputs[QUERY_LENGTHS];
    const int64_t length = fr_value_int(call->inputs[LAST_POSITIONS], batch) + 1;
    if (length < 0 || length > (int64_t)s->total_length)
        return fr_bad_data(call, "seqlens_k[%zu] is %" PRId64 ", but total_sequence_length is %zu",
                           batch, length - 1, s->total_length);
    const int64_t most = FR_MIN(length, (int64_t)s->a.q.rows);
    const int64_t count = counts ? fr_value_int(counts, batch) : most;
    if (count < 0 || count > most)
        return fr_bad_data(call, "query_seqlens[%zu] is %" PRId64 ", outside [0, %" PRId64 "]",
                           batch, count, most);
    const size_t kept = (size_t)length - FR_MIN((size_t)count, s->a.k.rows);
    const size_t past_rows = past ? (size_t)past->dims[2] : 0;
    if (kept > past_rows)
        return fr_bad_data(
            call, "seqlens_k[%zu] is %" PRId64 ", which needs %zu past tokens, but there are %zu",
            batch, length - 1, kept, past_rows);
    s->sequences[batch] = (sequence){kept, FR_MIN(s->a.k.rows, s->total_length - kept)};
    *extent = (fr_key_extent){(size_t)length, length - count};
    return FR_OK;
}

static fr_status place_sequences(fr_call *call, step *s) {
    fr_key_extent *extents = FR_SCRATCH(call, fr_key_extent, s->a.q.batches);
    s->sequences = FR_SCRATCH(call, sequence, s->a.q.batches);
    if (!extents || !s->sequences)
        return fr_out_of_memory(call->err);
    if (s->a.k.rows && s->a.k.rows != s->a.q.rows)
        return fr_bad_data(call, "there are %zu new keys for %zu queries", s->a.k.rows,
                           s->a.q.rows);
    for (size_t batch = 0; batch < s->a.q.batches; batch++)
        FR_TRY(place_sequence(call, s, batch, &extents[batch]));
    s->a.extents = extents;
    return FR_OK;
}

static fr_status rotate_operand(fr_call *call, const fr_rotation *rotation, fr_heads *x) {
    const fr_heads plain = *x;
    FR_TRY(fr_heads_allocate(call, x));
    fr_rotate(call, rotation, x, &plain);
    return FR_OK;
}

/* The operator's definition has a first prompt use only the first of the given positions. */
static int64_t position_of(const step *s, const fr_value *given, size_t token) {
    const size_t rows = s->a.q.rows, row = token % rows;
    if (!given)
        return s->a.extents[token / rows].first_position + (int64_t)row;
    if (rows == s->total_length)
        return (int64_t)((uint64_t)fr_value_int(given, 0) + row);
    return fr_value_int(given, token);
}

static fr_status rotate_operands(fr_call *call, step *s) {
    fr_attention *a = &s->a;
    int64_t *positions = FR_SCRATCH(call, int64_t, a->q.batches * a->q.rows);
    if (!positions)
        return fr_out_of_memory(call->err);
    for (size_t token = 0; token < a->q.batches * a->q.rows; token++)
        positions[token] = position_of(s, call->inputs[POSITIONS], token);
    fr_rotation rotation = {.pairs = (size_t)call->inputs[COSINES]->dims[1],
                            .is_interleaved = ((const group_attrs *)call->attrs)->is_interleaved};
    FR_TRY(fr_rotation_look_up(call, COSINES, positions, &a->q, &rotation));
    FR_TRY(rotate_operand(call, &rotation, &a->q));
    return rotate_operand(call, &rotation, &a->k);
}

/* Fills the present keys or values, and makes `x` view them in place of the new ones. */
static fr_status update_cache(fr_call *call, const step *s, const fr_value *past,
                              const fr_value *present, fr_heads *x) {
    fr_heads cache = *x;
    cache.dtype = call->inputs[QUERY]->dtype;
    cache.rows = s->total_length;
    if (present)
        cache = fr_heads_of(present, 0);
    else
        FR_TRY(fr_heads_allocate(call, &cache));
    const bool is_in_place = past && past->data == cache.data;
    for (size_t batch = 0; batch < x->batches; batch++) {
        const size_t kept = s->sequences[batch].kept, added = s->sequences[batch].added;
        const fr_heads rows = fr_heads_batch(cache, batch);
        if (kept && !is_in_place)
            fr_heads_copy(call->pool, rows,
                          fr_heads_rows(fr_heads_batch(fr_heads_of(past, 0), batch), 0, kept));
        fr_heads_copy(call->pool, fr_heads_rows(rows, kept, added),
                      fr_heads_rows(fr_heads_batch(*x, batch), 0, added));
        if (!is_in_place)
            fr_heads_clear(fr_heads_rows(rows, kept + added, rows.rows - kept - added));
    }
    *x = fr_heads_rows(cache, 0, s->total_length);
    return FR_OK;
}

static fr_status read_sinks(fr_call *call, fr_attention *a) {
    if (call->inputs[SINKS])
        a->sinks = fr_call_read(call, SINKS, FR_FLOAT32);
    else if (((const group_attrs *)call->attrs)->is_smooth)
        a->sinks = FR_NEW(call->scratch, float, a->q.heads);
    else
        return FR_OK;
    return a->sinks ? FR_OK : fr_out_of_memory(call->err);
}

/* Among scores before the softmax, ONNX Runtime reports a key that is out of sight as zero. */
static void zero_hidden_scores(const fr_attention *a) {
    for (size_t row = 0; row < a->q.batches * a->q.heads * a->q.rows; row++) {
        const fr_key_range seen = fr_visible_keys(a, row / a->q.rows / a->q.heads, row % a->q.rows);
        float *scores = (float *)a->scores + row * a->k.rows;
        memset(scores, 0, seen.begin * sizeof *scores);
        memset(scores + seen.end, 0, (a->k.rows - seen.end) * sizeof *scores);
    }
}

static fr_status group_run(fr_call *call) {
    const group_attrs *group = call->attrs;
    step s = {.a = {.soft_cap = group->soft_cap,
                    .is_causal = group->is_causal,
                    .window = group->window,
                    .undefined_rows = FR_MASKED_IS_ZERO,
                    .score_stage = group->score_stage},
              .total_length = (size_t)fr_value_int(call->inputs[TOTAL_LENGTH], 0)};
    FR_TRY(read_operands(call, &s.a));
    s.a.scale = fr_attention_scale(group->scale, s.a.q.columns);
    FR_TRY(place_sequences(call, &s));
    if (group->rotates)
        FR_TRY(rotate_operands(call, &s));
    FR_TRY(update_cache(call, &s, call->inputs[PAST_KEY], call->outputs[PRESENT_KEY], &s.a.k));
    FR_TRY(update_cache(call, &s, call->inputs[PAST_VALUE], call->outputs[PRESENT_VALUE], &s.a.v));
    FR_TRY(read_sinks(call, &s.a));
    FR_TRY(fr_attention_add_mask(call, SCORE_BIAS, &s.a));
    FR_TRY(fr_attend_into_outputs(call, &s.a, SCORES));
    if (s.a.scores && s.a.score_stage == FR_SCORES_MASKED)
        zero_hidden_scores(&s.a);
    return FR_OK;
}

static double group_count_operations(const fr_call *call) {
    const size_t count = call->outputs[0]->count;
    return fr_attention_operations(count, count,
                                   (size_t)fr_value_int(call->inputs[TOTAL_LENGTH], 0));
}

const fr_op fr_op_group_query_attention = {
    .name = "GroupQueryAttention",
    .domain = FR_DOMAIN_MICROSOFT,
    .since_opset = 1,
    .inputs = {1, INPUT_COUNT},
    .outputs = {1, OUTPUT_COUNT},
    .shape_inputs = FR_INPUT(TOTAL_LENGTH),
    .state_inputs = FR_INPUT(PAST_KEY) | FR_INPUT(PAST_VALUE),
    .first_state_output = PRESENT_KEY,
    .attrs_size = sizeof(group_attrs),
    .parse = group_parse,
    .infer = group_infer,
    .run = group_run,
    .count_operations = group_count_operations,
};
