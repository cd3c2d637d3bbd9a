/* What com.microsoft's MultiHeadAttention, Attention and their quantised kin share. */
#ifndef FR_OPS_TRANSFORMER_MULTIHEAD_H
#define FR_OPS_TRANSFORMER_MULTIHEAD_H

#include "ops/transformer/attend.h"

typedef struct fr_multihead {
    int64_t heads;
    float scale;
    float padding_score; /* added to the scores of padding */
    bool is_causal;
    int padding_input, score_bias_input; /* the second is -1 if the operator has none */
} fr_multihead;

void fr_multihead_parse(fr_parser *parser, int padding_input, int score_bias_input,
                        fr_multihead *multihead);

/* Checks the padding mask and the attention bias. */
fr_status fr_multihead_check_masks(fr_inference *inference, const fr_multihead *multihead,
                                   fr_head_shape q, fr_dim key_count);

/* Gives an attention that has its operands and its first position all the rest of its settings. */
fr_status fr_multihead_configure(fr_call *call, const fr_multihead *multihead,
                                 fr_attention *attention);

/* ---- Self-attention on a projection of input 0, by the weights at input 1 and the bias at input
 * 2. The outputs are the result and the present state. The operator makes the projection. ---- */

typedef struct fr_self_attention {
    fr_multihead multihead;
    int past_input;
    int64_t widths[3]; /* of the query, key and value; zeros if they are equal */
} fr_self_attention;

fr_status fr_self_attention_parse(fr_parser *parser, int padding_input, int past_input,
                                  int score_bias_input, fr_self_attention *self);

/* `dtype` is that of the outputs. The types of inputs 0 to 2 are for the caller to check. */
fr_status fr_self_attention_infer(fr_inference *inference, const fr_self_attention *self,
                                  fr_dtype dtype);

/* `projection` is [batch, row, the weights' columns], with the bias added. */
fr_status fr_self_attention_run(fr_call *call, const fr_self_attention *self,
                                const float *projection);

/* For fr_op.count_operations. Includes the projection. */
double fr_self_attention_operations(const fr_call *call, const fr_self_attention *self);

#endif
