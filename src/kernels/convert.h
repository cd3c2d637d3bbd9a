/* The steps that conversions between element types are made of. Arrays do not overlap. */
#ifndef FR_KERNELS_CONVERT_H
#define FR_KERNELS_CONVERT_H

#include "kernels/lane.h"
#include "kernels/minifloat.h"

typedef void (*fr_conversion)(void *target, const void *source, size_t count);

/* How types other than the lanes are stored. */
typedef enum fr_storage {
    FR_STORAGE_LANE,
    FR_STORAGE_F16, /* these two widen to F32 */
    FR_STORAGE_BF16,
    FR_STORAGE_BOOL, /* these to I32 */
    FR_STORAGE_I8,
    FR_STORAGE_U8,
    FR_STORAGE_I16,
    FR_STORAGE_U16,
    FR_STORAGE_U32, /* and this to I64 */
    FR_STORAGE_COUNT
} fr_storage;

typedef struct fr_convert_kernels {
    /* By target, then source; NULL where the bits stay as they are. A float is truncated and
     * saturates, NaN giving 0; an integer wraps. The target FR_LANE_U8 is bool. */
    fr_conversion between_lanes[FR_LANE_U8 + 1][FR_LANE_U8];

    /* To the storage's lane, and back. */
    fr_conversion widen[FR_STORAGE_COUNT], narrow[FR_STORAGE_COUNT];

    /* Rounds to odd, after which rounding to a narrower float is as good as one direct rounding. */
    fr_conversion f64_to_odd_f32;

    void (*decode)(float *target, const uint8_t *source, size_t count, const fr_minifloat *format);
    void (*encode)(uint8_t *target, const float *source, size_t count, const fr_minifloat *format);

    /* Integers that take the low `bits` of a byte. */
    void (*widen_bits)(int32_t *target, const uint8_t *source, size_t count, int bits,
                       bool is_signed);
    void (*narrow_bits)(uint8_t *target, const int32_t *source, size_t count, int bits);
} fr_convert_kernels;

#endif
