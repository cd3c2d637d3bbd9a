/* Arrays of float or double behind one pointer, for code that serves both and is not hot enough to
 * be written twice. */
#ifndef FR_TENSOR_REAL_H
#define FR_TENSOR_REAL_H

#include "base/common.h"

static inline size_t fr_real_size(bool is_double) {
    return is_double ? sizeof(double) : sizeof(float);
}

static inline double fr_real_get(const void *array, bool is_double, size_t index) {
    return is_double ? ((const double *)array)[index] : ((const float *)array)[index];
}

static inline void fr_real_set(void *array, bool is_double, size_t index, double value) {
    if (is_double)
        ((double *)array)[index] = value;
    else
        ((float *)array)[index] = (float)value;
}

#endif
