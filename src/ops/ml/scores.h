/* What tree, linear and support-vector models share: from a row of raw scores to a label and to the
 * transformed scores. */
#ifndef FR_OPS_ML_SCORES_H
#define FR_OPS_ML_SCORES_H

#include "ops/ml/rows.h"

/* The numbers are TreeEnsemble's. */
typedef enum fr_transform {
    FR_TRANSFORM_NONE,
    FR_TRANSFORM_SOFTMAX,
    FR_TRANSFORM_LOGISTIC,
    FR_TRANSFORM_SOFTMAX_ZERO,
    FR_TRANSFORM_PROBIT
} fr_transform;

/* The first member of the attributes of each such operator. */
typedef struct fr_scoring {
    size_t least_features, most_features;
    size_t columns; /* of scores */
    fr_transform transform;
    fr_value labels; /* empty for a regressor */

    /* A binary classifier may compute one score only, into column 1. It wins above the threshold,
     * and, if it is mirrored, column 0 becomes `pair_sum` less that score. */
    bool has_threshold, is_mirrored;
    float threshold, pair_sum;
} fr_scoring;

/* Reads "post_transform", and the labels unless `int_labels_name` is NULL. */
fr_status fr_scoring_parse(fr_parser *parser, const char *int_labels_name, fr_scoring *scoring);

/* Declares that there is one score for two classes, and whether it is a probability (whose
 * counterpart is 1 - p) or a margin (-m). Transforms that need one of the two overrule that. */
void fr_scoring_mirror(fr_scoring *scoring, bool is_probability);

/* The shape rule: float scores, after the labels in the case of a classifier. */
fr_status fr_scoring_infer(fr_inference *inference);

/* Room for the float scores: the last output, or scratch if that is unused. */
float *fr_scoring_room(fr_call *call);

/* Transforms raw scores of FR_FLOAT32 or FR_FLOAT64 in place, after choosing the labels by them
 * unless `labels` is NULL. */
void fr_scoring_finish(const fr_call *call, void *scores, fr_dtype dtype, fr_value *labels);

static inline void fr_scoring_set_label(const fr_scoring *scoring, fr_value *labels, size_t row,
                                        size_t winner) {
    const size_t size_bytes = labels->dtype == FR_STRING ? sizeof(fr_string) : sizeof(int64_t);
    fr_element_copy(labels->data, row, scoring->labels.data, winner, size_bytes);
}

#endif
