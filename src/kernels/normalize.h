/* The two halves of every normalisation on float32: measuring a run of elements, and scaling it. */
#ifndef FR_KERNELS_NORMALIZE_H
#define FR_KERNELS_NORMALIZE_H

#include "base/common.h"

/* y = (x - center) * factor + offset. Subtracting first keeps the digits of data far from zero. */
typedef struct fr_rescaling {
    double center, factor, offset;
} fr_rescaling;

typedef struct fr_deviations {
    float sum, square_sum; /* of x - center */
} fr_deviations;

typedef struct fr_normalize_kernels {
    /* For a few thousand elements at most. */
    fr_deviations (*deviations)(const float *x, size_t length, float center);

    /* y = rescaled x * scale + bias. `bias`, or both, may be NULL; `y` may be `x`. */
    void (*rescale)(float *y, const float *x, size_t length, const fr_rescaling *rescaling,
                    const float *scale, const float *bias);

    /* y = x / (bias + alpha * y) ^ beta, quickest for the usual beta of 0.75. */
    void (*damp)(float *y, const float *x, size_t length, float bias, float alpha, float beta);
} fr_normalize_kernels;

#endif
