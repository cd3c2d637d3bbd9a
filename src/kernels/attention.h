/* The float32 steps of attention other than packed products. */
#ifndef FR_KERNELS_ATTENTION_H
#define FR_KERNELS_ATTENTION_H

#include "base/common.h"

/* A product of so few rows that packing B would cost more than it saves. Each element of C is
 * summed in an order that depends only on `depth`. */
typedef struct fr_thin_product {
    size_t rows, columns, depth;
    const float *a, *b;
    float *c;
    size_t a_stride, b_stride, c_stride;
} fr_thin_product;

typedef struct fr_attention_kernels {
    /* C = A B', where B has a row for each column of C. */
    void (*dots)(const fr_thin_product *product);

    /* C += A B. */
    void (*accumulate)(const fr_thin_product *product);

    /* A step of a running softmax on each row: raises its top to its largest score, makes each
     * score exp(score - top), and gives their sum. While a top is minus infinity, they are zero. */
    void (*weigh)(float *scores, size_t stride, size_t rows, size_t count, float *tops,
                  float *sums);

    /* y = x * factor. `y` may be `x`. */
    void (*scale)(float *y, const float *x, size_t count, float factor);

    /* x = cap * tanh(x / cap). */
    void (*soft_cap)(float *x, size_t count, float cap);

    /* x += bias, and x = fill where a flag's truth is `when`. The step is 0 or 1. */
    void (*add)(float *x, const float *bias, size_t step, size_t count);
    void (*fill)(float *x, const uint8_t *flags, size_t step, size_t count, bool when, float fill);

    /* Turns `count` pairs by their angles. A pair is two neighbours if `interleaved`, else an
     * element from each half. `y` does not overlap `x`. */
    void (*rotate)(float *y, const float *x, const float *cosines, const float *sines, size_t count,
                   bool interleaved);

    /* The same on halves, each of which has cosines and sines of its own. */
    void (*rotate_halves)(float *y, const float *x, const float *cosines, const float *sines,
                          size_t count);

    /* state[i][j] = state[i][j] * decays[i] + key[i] * value[j], on dense rows. */
    void (*update_state)(float *state, size_t rows, size_t columns, const float *decays,
                         const float *key, const float *value);
} fr_attention_kernels;

#endif
