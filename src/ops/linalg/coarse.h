/* Products in 16-bit integers, for the fast precision. Encoded operands go through fr_multiply like
 * any others, with their depth counted in words; kernels/coarse.h has the format. */
#ifndef FR_OPS_LINALG_COARSE_H
#define FR_OPS_LINALG_COARSE_H

#include "kernels/coarse.h"
#include "ops/linalg/product.h"

typedef struct fr_coarse {
    bool is_allowed;
    fr_sections sections; /* of one tap */
    fr_packed packed;     /* has no panels if the product is to stay exact */
} fr_coarse;

bool fr_coarse_may_pay(const fr_coarse *coarse, size_t tap_depth, size_t columns);

/* If it may pay, derives coarse weights from the `exact`, unpaired form of a constant
 * input, each of whose taps has this depth. */
fr_status fr_coarse_prepare(fr_preparer *preparer, int input, fr_packed exact, size_t tap_depth,
                            fr_coarse *coarse);

/* Encodes dense rows into the call's scratch. `*words` is NULL if the product must be exact:
 * because the weights are, or because a number is not finite. */
fr_status fr_coarse_encode(fr_call *call, const fr_coarse *coarse, const float *rows,
                           size_t row_count, const float **words);

#endif
