/* Linear quantisation of float32: q = saturate(round(x / scale) + zero_point), and the way back. */
#ifndef FR_KERNELS_QUANTIZE_H
#define FR_KERNELS_QUANTIZE_H

#include "kernels/activation.h"

/* One scale and zero point for all elements, or one for each. */
typedef struct fr_scaling {
    const float *scales, *zero_points;
    bool varies;
} fr_scaling;

/* Kernels read a signed byte as an unsigned one that is larger by this, by flipping its top bit. */
#define FR_SIGN_FLIP 0x80

static inline fr_bounds fr_byte_bounds(bool is_signed) {
    return is_signed ? (fr_bounds){INT8_MIN, INT8_MAX} : (fr_bounds){0, UINT8_MAX};
}

typedef struct fr_quantize_kernels {
    /* NaN gives the lowest value. */
    void (*to_bytes)(uint8_t *y, bool is_signed, const float *x, size_t count, fr_scaling scaling);
    void (*from_bytes)(float *y, const uint8_t *x, bool is_signed, size_t count,
                       fr_scaling scaling);

    /* The steps for other types, in place: x / scale; what remains of quantising to an integer; and
     * (x - zero_point) * scale. */
    void (*divide)(float *x, size_t count, fr_scaling scaling);
    void (*saturate)(float *x, size_t count, fr_scaling scaling, fr_bounds bounds);
    void (*restore)(float *x, size_t count, fr_scaling scaling);

    /* Widens `range`, which includes zero, to include every element but NaN. */
    void (*extend_range)(fr_bounds *range, const float *x, size_t count);
} fr_quantize_kernels;

#endif
