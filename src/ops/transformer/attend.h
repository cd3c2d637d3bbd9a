/* Scaled dot-product attention, the core of every attention operator:
 *
 *     output = softmax(masks(soft_cap(scale Q K'))) V
 *
 * Operands are read where they lie, and the scores exist only a few rows at a time. Results do not
 * depend on the number of threads. */
#ifndef FR_OPS_TRANSFORMER_ATTEND_H
#define FR_OPS_TRANSFORMER_ATTEND_H

#include <math.h>

#include "ops/transformer/heads.h"

#define FR_MOST_SCORE_MASKS 3

typedef enum fr_mask_kind { FR_MASK_ADDS, FR_MASK_FILLS_FALSE, FR_MASK_FILLS_TRUE } fr_mask_kind;

/* [batch, head, query, key], with a column stride of 0 or 1. Only visible keys are read. */
typedef struct fr_score_mask {
    fr_mask_kind kind;
    const void *data; /* of the working type if it adds, else bool */
    fr_head_strides strides;
    float fill;
} fr_score_mask;

/* The keys that one sequence's queries may see. */
typedef struct fr_key_extent {
    size_t length;          /* those from here on are padding */
    int64_t first_position; /* of query 0 among the keys, which it may precede */
} fr_key_extent;

/* What a query gives when its softmax is undefined. With no keys at all, it always gives zeros. */
typedef enum fr_undefined_rows {
    FR_UNDEFINED_IS_NAN,
    FR_MASKED_IS_ZERO,   /* if every score is minus infinity */
    FR_UNDEFINED_IS_ZERO /* also if a score is NaN or infinity */
} fr_undefined_rows;

/* In the order of ONNX's qk_matmul_output_mode. */
typedef enum fr_score_stage {
    FR_SCORES_SCALED,
    FR_SCORES_CAPPED,
    FR_SCORES_MASKED,
    FR_SCORES_NORMALISED
} fr_score_stage;

typedef struct fr_attention {
    /* `k` and `v` may have any floating type, if their columns are contiguous, and may have fewer
     * heads, each serving a run of query heads. The type of `q`, float32 or float64, is the working
     * type: that of everything else. */
    fr_heads q, k, v, output;
    double scale;

    /* The rest is optional. */
    float soft_cap;
    fr_score_mask masks[FR_MOST_SCORE_MASKS]; /* applied in order */
    size_t mask_count;
    bool is_causal;
    size_t window;                /* keys that a query sees looking back, its own included */
    int64_t first_position;       /* as in fr_key_extent, for all sequences */
    const fr_key_extent *extents; /* or for each */
    const float *sinks;           /* for each head, the score of a key whose value is zero */
    fr_undefined_rows undefined_rows;
    void *scores; /* receives [batch, head, query, key] */
    fr_score_stage score_stage;
} fr_attention;

fr_status fr_attend(fr_call *call, const fr_attention *attention);

/* An operator's `scale` attribute, where zero asks for the usual one. */
static inline double fr_attention_scale(float scale, size_t depth) {
    return scale != 0 || !depth ? scale : 1 / sqrt((double)depth);
}

/* For fr_op.count_operations: every element of the queries and of the output meets every key, even
 * one that is masked. */
static inline double fr_attention_operations(size_t query_elements, size_t output_elements,
                                             size_t key_count) {
    return 2 * ((double)query_elements + (double)output_elements) * (double)key_count;
}

/* Appends an input, if it is given, to the masks: a bool one hides keys, and any other adds. */
fr_status fr_attention_add_mask(fr_call *call, int input, fr_attention *attention);

/* Attends into output 0, and reports scores in another output if the node wants that. */
fr_status fr_attend_into_outputs(fr_call *call, fr_attention *attention, int scores_output);

/* ---- Shared by the two precisions ---- */

typedef struct fr_key_range {
    size_t begin, end;
} fr_key_range;

static inline fr_key_range fr_visible_keys(const fr_attention *a, size_t batch, size_t query) {
    const fr_key_extent extent =
        a->extents ? a->extents[batch] : (fr_key_extent){a->k.rows, a->first_position};
    const size_t past_own = (size_t)FR_MAX(extent.first_position + (int64_t)query + 1, 0);
    const size_t end = a->is_causal ? FR_MIN(past_own, extent.length) : extent.length;
    const size_t begin = a->window && past_own > a->window ? past_own - a->window : 0;
    return (fr_key_range){FR_MIN(begin, end), end};
}

/* Whether a query whose exponentials add up to `sum` gives zeros. */
static inline bool fr_attends_to_nothing(const fr_attention *a, double sum) {
    if (sum > 0)
        return false;
    return !a->k.rows || a->undefined_rows == FR_UNDEFINED_IS_ZERO ||
           (a->undefined_rows == FR_MASKED_IS_ZERO && sum == 0);
}

static inline size_t fr_scores_offset(const fr_attention *a, size_t batch, size_t head,
                                      size_t query) {
    return ((batch * a->q.heads + head) * a->q.rows + query) * a->k.rows;
}

fr_status fr_attend_f64(fr_call *call, const fr_attention *attention);

#endif
