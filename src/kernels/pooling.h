/* Pooling of one output pixel: combines, channel by channel, the listed pixels of an image whose
 * channels are last. */
#ifndef FR_KERNELS_POOLING_H
#define FR_KERNELS_POOLING_H

#include "base/common.h"

typedef struct fr_pooling_kernels {
    /* Ignores NaN. */
    void (*largest)(float *y, const float *x, const size_t *pixels, size_t count, size_t channels);
    void (*average)(float *y, const float *x, const size_t *pixels, size_t count, size_t channels,
                    float divisor);
} fr_pooling_kernels;

#endif
