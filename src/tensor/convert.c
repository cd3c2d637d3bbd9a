#include "tensor/convert.h"

#include "tensor/value.h"

void fr_convert(void *target, fr_dtype to, const void *source, fr_dtype from, size_t count) {
    const fr_value integers = {.dtype = from, .data = (void *)source};
    for (size_t i = 0; i < count; i++) {
        const double x = from == FR_FLOAT64   ? ((const double *)source)[i]
                         : from == FR_FLOAT32 ? ((const float *)source)[i]
                                              : (double)fr_value_int(&integers, i);
        switch (to) {
        case FR_FLOAT32: ((float *)target)[i] = (float)x; break;
        case FR_FLOAT64: ((double *)target)[i] = x; break;
        case FR_INT32: ((int32_t *)target)[i] = (int32_t)x; break;
        case FR_INT64: ((int64_t *)target)[i] = (int64_t)x; break;
        default: break;
        }
    }
}
