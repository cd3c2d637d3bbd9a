/* The arithmetic that normalisations share, on runs of float32 or float64. Statistics are kept in
 * float64, and a variance is never the small difference of large squares. */
#ifndef FR_OPS_NN_NORMALIZER_H
#define FR_OPS_NN_NORMALIZER_H

#include <math.h>

#include "kernels/elementwise.h"
#include "kernels/normalize.h"
#include "ops/op.h"

typedef struct fr_normalizer {
    const fr_normalize_kernels *kernels;
    fr_loop add;
    fr_dtype dtype;
    size_t element_size;
} fr_normalizer;

/* Starts zeroed. */
typedef struct fr_moments {
    double count, mean, square_sum; /* of deviations from the mean */
} fr_moments;

/* For data of any floating type. */
static inline fr_normalizer fr_normalizer_for(const fr_call *call, fr_dtype dtype) {
    const bool is_wide = dtype == FR_FLOAT64;
    const fr_loop *sums = call->kernels->elementwise->loops[FR_FORMULA_ADD];
    return (fr_normalizer){call->kernels->normalize, sums[is_wide ? FR_LANE_F64 : FR_LANE_F32],
                           fr_dtype_widened(dtype), is_wide ? sizeof(double) : sizeof(float)};
}

/* The address of an element; NULL for a NULL array. */
static inline void *fr_normalizer_at(const fr_normalizer *n, const void *array, size_t index) {
    return array ? (char *)array + index * n->element_size : NULL;
}

static inline double fr_normalizer_get(const fr_normalizer *n, const void *array, size_t index) {
    return n->dtype == FR_FLOAT64 ? ((const double *)array)[index] : ((const float *)array)[index];
}

/* Does nothing to a NULL array. */
static inline void fr_normalizer_set(const fr_normalizer *n, void *array, size_t index, double x) {
    if (array && n->dtype == FR_FLOAT64)
        ((double *)array)[index] = x;
    else if (array)
        ((float *)array)[index] = (float)x;
}

/* fr_call_read and fr_call_write in the normalizer's type. What is omitted, and an empty output,
 * give NULL; so does lack of memory, which also clears `*ok`. */
const void *fr_normalizer_read(const fr_normalizer *n, fr_call *call, int input, bool *ok);
void *fr_normalizer_write(const fr_normalizer *n, fr_call *call, int output, bool *ok);

/* Takes in more elements. Without `about_mean`, the mean is held to be zero. */
void fr_moments_add(const fr_normalizer *n, fr_moments *moments, const void *x, size_t length,
                    bool about_mean);

static inline double fr_moments_variance(const fr_moments *moments) {
    return moments->square_sum / moments->count;
}

/* To zero mean and unit variance. */
static inline fr_rescaling fr_standardizing(const fr_moments *moments, float epsilon) {
    return (fr_rescaling){moments->mean, 1 / sqrt(fr_moments_variance(moments) + epsilon), 0};
}

/* As the kernel of this name. */
void fr_normalizer_rescale(const fr_normalizer *n, void *y, const void *x, size_t length,
                           const fr_rescaling *rescaling, const void *scale, const void *bias);

/* `y` may be either operand. */
static inline void fr_normalizer_add(const fr_normalizer *n, void *y, const void *a, const void *b,
                                     size_t length) {
    n->add(&(fr_strip){y, {a, b}, length, .scalar = -1});
}

/* Checks that an input, unless it is omitted, is a vector of `count` floats. */
fr_status fr_expect_float_vector(fr_inference *inference, int input, fr_dim count);

#endif
