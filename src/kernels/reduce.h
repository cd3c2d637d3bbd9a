/* Folding and searching float32 along rows and down columns. Every fold keeps NaN. Rounding errors
 * grow with the length, so callers cut a long fold into pieces and fold the results. */
#ifndef FR_KERNELS_REDUCE_H
#define FR_KERNELS_REDUCE_H

#include "base/common.h"

typedef enum fr_fold {
    FR_FOLD_SUM,
    FR_FOLD_SUM_ABS,
    FR_FOLD_SUM_SQUARE,
    FR_FOLD_PRODUCT,
    FR_FOLD_MAX,
    FR_FOLD_MIN,
    FR_FOLD_LOG_SUM_EXP
} fr_fold;

/* The fold that joins the results of pieces. */
static inline fr_fold fr_fold_of_pieces(fr_fold fold) {
    return fold == FR_FOLD_SUM_ABS || fold == FR_FOLD_SUM_SQUARE ? FR_FOLD_SUM : fold;
}

typedef struct fr_reduce_kernels {
    size_t row_piece; /* the longest row whose sum stays accurate */

    /* Along each of `count` consecutive rows. */
    void (*rows)(fr_fold fold, float *y, const float *x, size_t length, size_t count);

    /* Down each of `count` adjacent columns of `length` rows. */
    void (*columns)(fr_fold fold, float *y, const float *x, size_t length, size_t row_stride,
                    size_t count);

    /* In place. */
    void (*divide)(float *y, size_t count, float divisor);

    /* The products of `count` consecutive rows of `a` with the one row `b`. */
    void (*dots)(float *y, const float *a, const float *b, size_t length, size_t count);

    /* The position of the first element that is NaN or at least `bound` (at most, if `downwards`);
     * `length` if there is none. */
    size_t (*find)(const float *x, size_t length, float bound, bool downwards);

    /* Sets positions[i] to `position` wherever x[i] is best[i] or NaN. */
    void (*mark)(int64_t *positions, const float *x, const float *best, size_t count,
                 int64_t position);
} fr_reduce_kernels;

#endif
