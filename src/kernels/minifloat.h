/* Floats of fewer than 32 bits: a sign, an exponent and a mantissa, with subnormals. The codes of
 * magnitudes rise with their values, and those above `largest` are infinity or NaN. Both directions
 * are free of branches, so loops over them vectorise. */
#ifndef FR_KERNELS_MINIFLOAT_H
#define FR_KERNELS_MINIFLOAT_H

#include <string.h>

#include "base/common.h"

typedef struct fr_minifloat {
    uint32_t mantissa_bits, bias;
    uint32_t sign;     /* the sign bit */
    uint32_t largest;  /* the code of the largest finite value */
    uint32_t overflow; /* what a larger value becomes: infinity, `nan` or `largest` */
    uint32_t nan;      /* if this is `sign`, there is no negative zero */
} fr_minifloat;

#define FR_F16_FORMAT ((fr_minifloat){10, 15, 0x8000, 0x7BFF, 0x7C00, 0x7E00})

#define FR_F32_SIGN 0x80000000U
#define FR_F32_INFINITY 0x7F800000U
#define FR_F32_NAN 0x7FC00000U

FR_INLINE uint32_t fr_f32_bits(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

FR_INLINE float fr_f32_from_bits(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* The float32 whose last mantissa bit is worth the format's smallest subnormal. */
FR_INLINE uint32_t fr_minifloat_subnormal_base(fr_minifloat format) {
    return (127 + 24 - format.bias - format.mantissa_bits) << 23;
}

/* Drops low bits, rounding to nearest and ties to even. */
FR_INLINE uint32_t fr_round_off_bits(uint32_t bits, uint32_t count) {
    return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

FR_INLINE float fr_minifloat_decode(fr_minifloat format, uint32_t code) {
    const uint32_t magnitude = code & (format.sign - 1), base = fr_minifloat_subnormal_base(format);
    const uint32_t normal =
        (magnitude << (23 - format.mantissa_bits)) + ((127 - format.bias) << 23);
    const float subnormal = fr_f32_from_bits(base + magnitude) - fr_f32_from_bits(base);
    const uint32_t finite = magnitude >> format.mantissa_bits ? normal : fr_f32_bits(subnormal);
    const bool is_infinite = (magnitude == format.overflow) & (magnitude != format.nan);
    const uint32_t special = is_infinite ? FR_F32_INFINITY : FR_F32_NAN;
    const bool is_special = (magnitude > format.largest) | (code == format.nan);
    return fr_f32_from_bits((is_special ? special : finite) |
                            (code & format.sign ? FR_F32_SIGN : 0));
}

FR_INLINE uint32_t fr_minifloat_encode(fr_minifloat format, float x) {
    const uint32_t bits = fr_f32_bits(x) & ~FR_F32_SIGN, base = fr_minifloat_subnormal_base(format);
    const uint32_t rebias = (127 - format.bias) << 23;
    const uint32_t normal = fr_round_off_bits(bits - rebias, 23 - format.mantissa_bits);
    const uint32_t subnormal = fr_f32_bits(fr_f32_from_bits(bits) + fr_f32_from_bits(base)) - base;
    uint32_t code = bits < rebias + (1U << 23) ? subnormal : normal;
    code = code > format.largest ? format.overflow : code;
    code = bits > FR_F32_INFINITY ? format.nan : code;
    const bool has_sign = (fr_f32_bits(x) >> 31) & ((code != 0) | (format.nan != format.sign));
    return code | (has_sign ? format.sign : 0);
}

#endif
