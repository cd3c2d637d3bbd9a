/* Vectors of one lane, in plain C: the portable kernels, and the definition of each operation. */
#ifndef FR_KERNELS_SIMD_SCALAR_H
#define FR_KERNELS_SIMD_SCALAR_H

#include <math.h>
#include <string.h>

#include "kernels/minifloat.h"

#define FR_KERNEL(name) name##_scalar
#define FR_ISA_NAME "scalar"

#define VF32_LANES ((size_t)1)
#define GEMM_TILE_ROWS 3
#define GEMM_TILE_VECTORS 4

typedef float vf32;
typedef bool vmask;

// clang-format off
FR_INLINE vf32 vf32_splat(float x) { return x; }
FR_INLINE vf32 vf32_load(const float *source) { return *source; }
FR_INLINE void vf32_store(float *target, vf32 x) { *target = x; }

/* From an address with no alignment at all, as weights in a file have. */
FR_INLINE vf32 vf32_load_bytes(const void *source) { vf32 x; memcpy(&x, source, sizeof x); return x; }

/* From and to float16, rounding to nearest. */
FR_INLINE vf32 vf32_load_f16(const uint16_t *source) { return fr_minifloat_decode(FR_F16_FORMAT, *source); }
FR_INLINE void vf32_store_f16(uint16_t *target, vf32 x) { *target = (uint16_t)fr_minifloat_encode(FR_F16_FORMAT, x); }

/* The first n lanes, n <= VF32_LANES; a load zeroes the others. */
FR_INLINE vmask vmask_first(size_t n) { return n > 0; }
FR_INLINE vf32 vf32_load_n(const float *source, size_t n) { return n ? *source : 0; }
FR_INLINE void vf32_store_n(float *target, vf32 x, size_t n) { if (n) *target = x; }

FR_INLINE vf32 vf32_add(vf32 a, vf32 b) { return a + b; }
FR_INLINE vf32 vf32_sub(vf32 a, vf32 b) { return a - b; }
FR_INLINE vf32 vf32_mul(vf32 a, vf32 b) { return a * b; }
FR_INLINE vf32 vf32_div(vf32 a, vf32 b) { return a / b; }
FR_INLINE vf32 vf32_sqrt(vf32 x) { return sqrtf(x); }
FR_INLINE vf32 vf32_abs(vf32 x) { return fabsf(x); }
FR_INLINE vf32 vf32_neg(vf32 x) { return -x; }
FR_INLINE vf32 vf32_flip_sign(vf32 x, vf32 by) { return fr_f32_from_bits(fr_f32_bits(x) ^ (fr_f32_bits(by) & FR_F32_SIGN)); }
FR_INLINE vf32 vf32_floor(vf32 x) { return floorf(x); }
FR_INLINE vf32 vf32_round(vf32 x) { return rintf(x); } /* ties to even */

/* a * b + c, rounded once where the hardware can. */
FR_INLINE vf32 vf32_muladd(vf32 a, vf32 b, vf32 c) { return a * b + c; }

/* The same with an exact product everywhere, which is slower on some hardware. */
FR_INLINE vf32 vf32_muladd_fused(vf32 a, vf32 b, vf32 c) { return (float)((double)a * b + c); }

/* If either is NaN, the second. */
FR_INLINE vf32 vf32_min(vf32 a, vf32 b) { return a < b ? a : b; }
FR_INLINE vf32 vf32_max(vf32 a, vf32 b) { return a > b ? a : b; }

FR_INLINE vmask vf32_less(vf32 a, vf32 b) { return a < b; }
FR_INLINE vmask vf32_equal(vf32 a, vf32 b) { return a == b; }
FR_INLINE vmask vf32_is_nan(vf32 x) { return isnan(x); }
FR_INLINE bool vmask_all(vmask mask) { return mask; }
FR_INLINE vf32 vf32_select(vmask mask, vf32 chosen, vf32 otherwise) { return mask ? chosen : otherwise; }

/* Lane i is source[at[i]]. */
FR_INLINE vf32 vf32_gather(const float *source, const int32_t *at) { return source[*at]; }

FR_INLINE float vf32_sum_lanes(vf32 x) { return x; }
FR_INLINE float vf32_max_lanes(vf32 x) { return x; } /* unspecified if a lane is NaN */

/* Turns VF32_LANES rows into columns. */
FR_INLINE void vf32_transpose(const vf32 rows[VF32_LANES]) { (void)rows; }
// clang-format on

/* Moves the low 9 bits of each lane's representation into its sign and exponent. */
FR_INLINE vf32 vf32_shift_into_exponent(vf32 x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits <<= 23;
    return vf32_load_bytes(&bits);
}

/* Moves the lowest bit into the sign. */
FR_INLINE vf32 vf32_shift_into_sign(vf32 x) {
    return fr_f32_from_bits(fr_f32_bits(x) << 31);
}

/* Writes a positive normal number as m 2^exponent, with m in [least, 2 least), and returns m. */
FR_INLINE vf32 vf32_split_exponent(vf32 x, vf32 least, vf32 *exponent) {
    const int32_t n = (int32_t)(fr_f32_bits(x) - fr_f32_bits(least)) >> 23;
    *exponent = (float)n;
    return fr_f32_from_bits(fr_f32_bits(x) - ((uint32_t)n << 23));
}

#endif
