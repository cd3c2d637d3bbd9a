/* Tensors seen as [batch, head, row, column], whatever order those axes lie in. */
#ifndef FR_OPS_TRANSFORMER_HEADS_H
#define FR_OPS_TRANSFORMER_HEADS_H

#include "ops/op.h"

/* In elements; 0 along an axis that is broadcast. */
typedef struct fr_head_strides {
    size_t batch, head, row, column;
} fr_head_strides;

/* A row is a token's vector in one head. A view of an input is never written through. */
typedef struct fr_heads {
    void *data;
    fr_dtype dtype;
    size_t batches, heads, rows, columns;
    fr_head_strides strides;
} fr_heads;

static inline size_t fr_head_offset(fr_head_strides strides, size_t batch, size_t head,
                                    size_t row) {
    return batch * strides.batch + head * strides.head + row * strides.row;
}

static inline void *fr_heads_row(const fr_heads *x, size_t batch, size_t head, size_t row) {
    return (char *)x->data + fr_head_offset(x->strides, batch, head, row) * fr_dtype_size(x->dtype);
}

/* The strides of a dense tensor of rank 4 or less, broadcast to four axes. */
fr_head_strides fr_broadcast_head_strides(const fr_value *tensor);

/* Views a tensor of [batch, head, row, column], or of [batch, row, head * column] with `head_count`
 * heads. The second two view the elements that fr_call_read and fr_call_write give. */
fr_heads fr_heads_of(const fr_value *tensor, size_t head_count);
fr_status fr_heads_read(fr_call *call, int input, size_t head_count, fr_dtype dtype, fr_heads *x);
fr_status fr_heads_write(fr_call *call, int output, size_t head_count, fr_dtype dtype, fr_heads *x);

/* Lays out elements of x's type and sizes as [batch, head, row, column]: at `data`, or in new
 * scratch. */
fr_heads fr_heads_dense(fr_heads x, void *data);
fr_status fr_heads_allocate(fr_call *call, fr_heads *x);

/* Parts of a view. */
fr_heads fr_heads_batch(fr_heads x, size_t batch);
fr_heads fr_heads_some(fr_heads x, size_t first_head, size_t count);
fr_heads fr_heads_rows(fr_heads x, size_t first_row, size_t count);

/* Copies rows to the start of each head of `target`, converting their type; and zeroes all rows.
 * Columns must be contiguous, and for the second, rows too. */
void fr_heads_copy(fr_pool *pool, fr_heads target, fr_heads source);
void fr_heads_clear(fr_heads x);

/* Makes `x` the rows of `past` followed by its own. They are put in `present`, or in scratch if
 * that is not wanted. Either may be NULL. */
fr_status fr_heads_extend(fr_call *call, const fr_value *past, const fr_value *present,
                          fr_heads *x);

/* ---- For shape rules ---- */

#define FR_FLOATS_IN_FLOAT32 (FR_FLOATS & ~FR_ONLY(FR_FLOAT64))

/* Limits attributes, so that their sums and products cannot overflow. */
#define FR_MOST_HEADS ((int64_t)1 << 24)

typedef struct fr_head_shape {
    fr_dim batches, heads, rows, columns;
} fr_head_shape;

/* The shape of what fr_heads_of views. `head_count` is 0 if the node does not give it. */
fr_status fr_infer_heads(fr_inference *inference, int input, int64_t head_count,
                         fr_head_shape *shape);

/* Describes a tensor of rank 3 or 4, as above. */
void fr_describe_heads(fr_inference *inference, int output, fr_dtype dtype, int rank,
                       fr_head_shape shape);

/* Describes the four outputs that attention operators have: the result, the present keys and
 * values, and the scores of `key_count` keys. `qkv` has the three shapes, with the past. */
void fr_describe_attention(fr_inference *inference, int rank, fr_dtype dtype, fr_dtype value_dtype,
                           const fr_head_shape qkv[3], fr_dim key_count);

/* Checks that the three agree, with each head of `k` serving a whole number of those of `q`. */
fr_status fr_expect_attention_shapes(fr_inference *inference, fr_head_shape q, fr_head_shape k,
                                     fr_head_shape v);

/* Checks the past keys at input `past` and the past values after them, and adds their rows. */
fr_status fr_infer_with_past(fr_inference *inference, int past, fr_head_shape *k, fr_head_shape *v);

/* Checks an input's shape, where unknown dimensions allow anything. Passes if it is omitted. */
fr_status fr_expect_dims(fr_inference *inference, int input, const char *name, const fr_dim *dims,
                         int rank);
#define FR_EXPECT_DIMS(inference, input, name, ...)                                                \
    fr_expect_dims(inference, input, name, (const fr_dim[]){__VA_ARGS__},                          \
                   (int)FR_COUNT_OF(((const fr_dim[]){__VA_ARGS__})))

/* Checks that an input broadcasts to the scores of `q` and `key_count` keys. */
fr_status fr_expect_like_scores(fr_inference *inference, int input, fr_head_shape q,
                                fr_dim key_count);

#endif
