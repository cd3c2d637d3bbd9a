/* Conversion between numeric element types.
 *
 * A float target gets the nearest value. An integer target gets the low bits of the source; a float
 * is first truncated and saturated to 32 bits (64 for uint32 and wider), and NaN gives 0. */
#ifndef FR_TENSOR_CONVERT_H
#define FR_TENSOR_CONVERT_H

#include "kernels/lane.h"
#include "tensor/dtype.h"

#define FR_FLOAT8S                                                                                 \
    (FR_ONLY(FR_FLOAT8_E4M3FN) | FR_ONLY(FR_FLOAT8_E4M3FNUZ) | FR_ONLY(FR_FLOAT8_E5M2) |           \
     FR_ONLY(FR_FLOAT8_E5M2FNUZ))
#define FR_CONVERTIBLE                                                                             \
    (FR_NUMBERS | FR_FLOAT8S | FR_ONLY(FR_BOOL) | FR_ONLY(FR_FLOAT8_E8M0) |                        \
     FR_ONLY(FR_FLOAT4_E2M1) | FR_ONLY(FR_INT4) | FR_ONLY(FR_UINT4) | FR_ONLY(FR_INT2) |           \
     FR_ONLY(FR_UINT2))

typedef enum fr_round_mode { FR_ROUND_UP, FR_ROUND_DOWN, FR_ROUND_NEAREST } fr_round_mode;

/* Cast's attributes, which concern only 8-bit float targets. */
typedef struct fr_narrowing {
    bool saturates;           /* else what is out of range gives infinity or NaN */
    fr_round_mode round_mode; /* for float8e8m0 */
} fr_narrowing;

/* Converts between FR_CONVERTIBLE types. Both arrays are aligned, and do not overlap. */
void fr_convert_with(void *target, fr_dtype to, const void *source, fr_dtype from, size_t count,
                     fr_narrowing narrowing);

/* Converts as ONNX's Cast does by default. */
static inline void fr_convert(void *target, fr_dtype to, const void *source, fr_dtype from,
                              size_t count) {
    fr_convert_with(target, to, source, from, count, (fr_narrowing){.saturates = true});
}

/* The lane that holds every value of a type, and the type of a lane. */
fr_lane fr_lane_of(fr_dtype dtype);
fr_dtype fr_lane_dtype(fr_lane lane);

#endif
