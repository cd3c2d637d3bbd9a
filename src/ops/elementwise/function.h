/* The real functions of one input, for providers that compute them elsewhere. */
#ifndef FR_OPS_ELEMENTWISE_FUNCTION_H
#define FR_OPS_ELEMENTWISE_FUNCTION_H

#include "kernels/function.h"
#include "ops/op.h"

/* Which function an operator of function.c computes: the activation, unless its kind is none. */
typedef struct fr_real_function {
    fr_activation_kind activation;
    fr_function_kind kind;
    float alpha, beta;
} fr_real_function;

bool fr_is_real_function(const fr_op *op);
fr_real_function fr_real_function_of(const void *attrs);

#endif
