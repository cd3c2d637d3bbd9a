/* The parts that the shape rules of attention operators share. */
#include "ops/transformer/heads.h"

fr_status fr_infer_heads(fr_inference *inference, int input, int64_t head_count,
                         fr_head_shape *shape) {
    FR_TRY(fr_expect_rank(inference, input, 3, 4));
    const fr_info *x = inference->inputs[input];
    const fr_dim heads = fr_dim_of(head_count);
    if (x->rank == 3 && !head_count)
        return fr_bad_shape(inference, "input %d has rank 3, so its number of heads must be given",
                            input);
    if (head_count && (x->rank == 4 ? fr_dim_differ(x->dims[1], heads)
                                    : fr_dim_or(x->dims[2], 0) % head_count != 0))
        return fr_bad_shape(inference,
                            "input %d has shape %s, which does not hold %" PRId64 " heads", input,
                            fr_info_shape_text(x).text, head_count);
    *shape = x->rank == 4 ? (fr_head_shape){x->dims[0], x->dims[1], x->dims[2], x->dims[3]}
                          : (fr_head_shape){x->dims[0], heads, x->dims[1],
                                            fr_dim_div(inference->symbols, x->dims[2], heads)};
    return FR_OK;
}

void fr_describe_heads(fr_inference *inference, int output, fr_dtype dtype, int rank,
                       fr_head_shape shape) {
    fr_info *y = &inference->outputs[output];
    fr_info_set_tensor(y, dtype, rank);
    y->dims[0] = shape.batches;
    y->dims[1] = shape.heads;
    y->dims[rank - 2] = shape.rows;
    y->dims[rank - 1] =
        rank == 4 ? shape.columns : fr_dim_mul(inference->symbols, shape.heads, shape.columns);
}

void fr_describe_attention(fr_inference *inference, int rank, fr_dtype dtype, fr_dtype value_dtype,
                           const fr_head_shape qkv[3], fr_dim key_count) {
    const fr_head_shape q = qkv[0];
    fr_describe_heads(inference, 0, dtype, rank,
                      (fr_head_shape){q.batches, q.heads, q.rows, qkv[2].columns});
    fr_describe_heads(inference, 1, dtype, 4, qkv[1]);
    fr_describe_heads(inference, 2, value_dtype, 4, qkv[2]);
    fr_describe_heads(inference, 3, dtype, 4,
                      (fr_head_shape){q.batches, q.heads, q.rows, key_count});
}

static fr_status expect_equal(fr_inference *inference, const char *what, fr_dim a, fr_dim b) {
    if (!fr_dim_differ(a, b))
        return FR_OK;
    return fr_bad_shape(inference, "the %s must be equal, but are %" PRId64 " and %" PRId64, what,
                        a.bits, b.bits);
}

fr_status fr_expect_attention_shapes(fr_inference *inference, fr_head_shape q, fr_head_shape k,
                                     fr_head_shape v) {
    FR_TRY(expect_equal(inference, "batch sizes of query and key", q.batches, k.batches));
    FR_TRY(expect_equal(inference, "batch sizes of query and value", q.batches, v.batches));
    FR_TRY(expect_equal(inference, "head sizes of query and key", q.columns, k.columns));
    FR_TRY(expect_equal(inference, "head counts of key and value", k.heads, v.heads));
    FR_TRY(expect_equal(inference, "lengths of key and value", k.rows, v.rows));
    const int64_t heads = fr_dim_or(q.heads, 0), kv_heads = fr_dim_or(k.heads, 1);
    if (heads && (!kv_heads || heads % kv_heads))
        return fr_bad_shape(inference,
                            "the %" PRId64 " query heads are not a multiple of the %" PRId64
                            " key heads",
                            heads, kv_heads);
    return FR_OK;
}

fr_status fr_infer_with_past(fr_inference *inference, int past, fr_head_shape *k,
                             fr_head_shape *v) {
    const fr_info *keys = inference->inputs[past];
    if (!keys != !inference->inputs[past + 1])
        return fr_fail(inference->err, FR_INVALID_GRAPH,
                       "past_key and past_value must be given together");
    if (!keys)
        return FR_OK;
    FR_TRY(FR_EXPECT_DIMS(inference, past, "past_key", k->batches, k->heads, FR_DIM_UNKNOWN,
                          k->columns));
    FR_TRY(FR_EXPECT_DIMS(inference, past + 1, "past_value", v->batches, v->heads, keys->dims[2],
                          v->columns));
    k->rows = v->rows = fr_dim_add(inference->symbols, k->rows, keys->dims[2]);
    return FR_OK;
}

fr_status fr_expect_dims(fr_inference *inference, int input, const char *name, const fr_dim *dims,
                         int rank) {
    const fr_info *x = inference->inputs[input];
    if (!x)
        return FR_OK;
    fr_info expected = {.rank = rank};
    bool fits = x->rank == rank;
    for (int axis = 0; axis < rank; axis++) {
        expected.dims[axis] = dims[axis];
        fits = fits && !fr_dim_differ(x->dims[axis], dims[axis]);
    }
    if (fits)
        return FR_OK;
    return fr_bad_shape(inference, "%s must have shape %s, but has %s", name,
                        fr_info_shape_text(&expected).text, fr_info_shape_text(x).text);
}

fr_status fr_expect_like_scores(fr_inference *inference, int input, fr_head_shape q,
                                fr_dim key_count) {
    const fr_info scores = {.rank = 4, .dims = {q.batches, q.heads, q.rows, key_count}};
    return fr_expect_broadcastable(inference, input, &scores);
}
