/* Element-wise functions of float32 that can run in another operator's epilogue. */
#ifndef FR_KERNELS_ACTIVATION_H
#define FR_KERNELS_ACTIVATION_H

#include <math.h>

#include "base/common.h"

typedef enum fr_activation_kind {
    FR_ACTIVATION_NONE,
    FR_ACTIVATION_CLAMP,        /* to [alpha, beta] */
    FR_ACTIVATION_LEAKY_RELU,   /* x < 0 ? alpha x : x */
    FR_ACTIVATION_HARD_SIGMOID, /* alpha x + beta, clamped to [0, 1] */
    FR_ACTIVATION_HARD_SWISH,   /* x times the above */
    FR_ACTIVATION_SIGMOID,
    FR_ACTIVATION_SWISH, /* x sigmoid(alpha x) */
    FR_ACTIVATION_TANH,
    FR_ACTIVATION_GELU,
    FR_ACTIVATION_GELU_TANH,
    FR_ACTIVATION_EXP,
    FR_ACTIVATION_ERF,
    FR_ACTIVATION_KIND_COUNT
} fr_activation_kind;

typedef struct fr_activation {
    fr_activation_kind kind;
    float alpha, beta;
} fr_activation;

/* Tile kernels clamp in registers; any other activation follows in a pass of its own. */
typedef struct fr_bounds {
    float low, high;
} fr_bounds;

static inline fr_bounds fr_activation_bounds(const fr_activation *activation) {
    return activation->kind == FR_ACTIVATION_CLAMP
               ? (fr_bounds){activation->alpha, activation->beta}
               : (fr_bounds){-INFINITY, INFINITY};
}

static inline bool fr_activation_needs_pass(const fr_activation *activation) {
    return activation->kind > FR_ACTIVATION_CLAMP;
}

typedef struct fr_activation_kernels {
    /* `y` may be `x`. */
    void (*apply)(const fr_activation *activation, float *y, const float *x, size_t count);
} fr_activation_kernels;

#endif
