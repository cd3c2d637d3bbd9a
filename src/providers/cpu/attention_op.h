/* The operator that stands for a fused attention. Its inputs are the query, the transposed key, the
 * value and then the masks, and they broadcast just as in the nodes that it replaces. */
#ifndef FR_PROVIDERS_CPU_ATTENTION_OP_H
#define FR_PROVIDERS_CPU_ATTENTION_OP_H

#include "ops/transformer/attend.h"

enum { FR_FUSED_QUERY, FR_FUSED_KEY, FR_FUSED_VALUE, FR_FUSED_FIRST_MASK };

/* How the products see a tensor that has been padded in front to four axes: their axis i is its
 * axis axes[i]. */
typedef struct fr_axis_order {
    int rank;
    int axes[4];
} fr_axis_order;

typedef struct fr_fused_attention {
    fr_axis_order operands[FR_FUSED_FIRST_MASK], output;
    int64_t head_repeats; /* if not 0, each head of the key and value stands for this many */
    double scale;
    fr_score_mask masks[FR_MOST_SCORE_MASKS]; /* their kinds and fills */
    size_t mask_count;
    fr_undefined_rows undefined_rows;
} fr_fused_attention;

extern const fr_op fr_cpu_fused_attention;

/* What a call of it computes. Reads no elements. */
fr_attention fr_fused_attention_of(const fr_call *call);

#endif
