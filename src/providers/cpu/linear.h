/* The CPU provider's matrix product with constant weights and an epilogue:
 * activation(x W + bias + residual), on float32. */
#ifndef FR_PROVIDERS_CPU_LINEAR_H
#define FR_PROVIDERS_CPU_LINEAR_H

#include "ops/linalg/coarse.h"

enum { FR_LINEAR_BIAS = 2, FR_LINEAR_RESIDUAL = 3 };

typedef struct fr_linear_attrs {
    bool transposes_weights;
    fr_activation activation;
    fr_packed packed;
    fr_coarse coarse;
} fr_linear_attrs;

extern const fr_op fr_op_linear;

/* Whether adding `bias` to the product `y` adds one constant to each column. */
bool fr_cpu_is_bias_for(const fr_edge *bias, const fr_info *y);

#endif
