/* The activation functions that a recurrent layer may name. */
#ifndef FR_OPS_RNN_ACTIVATION_H
#define FR_OPS_RNN_ACTIVATION_H

#include "ops/op.h"

typedef enum fr_rnn_function {
    FR_RNN_SIGMOID,
    FR_RNN_TANH,
    FR_RNN_RELU,
    FR_RNN_LEAKY_RELU,
    FR_RNN_HARD_SIGMOID,
    FR_RNN_AFFINE,
    FR_RNN_THRESHOLDED_RELU,
    FR_RNN_SCALED_TANH,
    FR_RNN_ELU,
    FR_RNN_SOFTSIGN,
    FR_RNN_SOFTPLUS
} fr_rnn_function;

typedef struct fr_rnn_activation {
    fr_rnn_function function;
    float alpha, beta;
} fr_rnn_activation;

/* Takes the parameters that the function needs off the front of the lists. False if the name, whose
 * case does not matter, is not known. */
bool fr_rnn_activation_parse(const char *name, fr_floats *alphas, fr_floats *betas,
                             fr_rnn_activation *activation);

/* y = activation(x clamped to [-clip, clip]), on float32 or float64. `y` may be `x`. */
void fr_rnn_activate(const fr_kernels *kernels, const fr_rnn_activation *activation, float clip,
                     fr_dtype dtype, void *y, const void *x, size_t count);

#endif
