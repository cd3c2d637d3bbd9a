/* Vectors of one lane, in plain C: the portable kernels, and the definition of each operation. */
#ifndef FR_KERNELS_SIMD_SCALAR_H
#define FR_KERNELS_SIMD_SCALAR_H

#include <math.h>
#include <string.h>

#include "kernels/minifloat.h"

#define FR_KERNEL(name) name##_scalar
#define FR_ISA_NAME "scalar"

#define VF32_LANES ((size_t)1)
#define VECTOR_REGISTERS 16
#define HAS_MASK_REGISTERS 0 /* with them, a partial vector costs no more than a whole one */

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
FR_INLINE vf32 vf32_load_bf16(const uint16_t *source) { return vf32_load_bytes(&(uint32_t){(uint32_t)*source << 16}); }

/* The first n lanes, or all if there are fewer; a load zeroes the others. */
FR_INLINE vmask vmask_first(size_t n) { return n > 0; }
FR_INLINE vf32 vf32_load_n(const float *source, size_t n) { return n ? *source : 0; }
FR_INLINE vf32 vf32_load_bytes_n(const void *source, size_t n) { return n ? vf32_load_bytes(source) : 0; }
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

/* As many 32-bit integers as floats, which wrap around; and as many pairs of 16-bit integers. */
typedef uint32_t vi32;
typedef struct vpair {
    int32_t first, second;
} vpair;

// clang-format off
FR_INLINE vi32 vi32_splat(int32_t x) { return (vi32)x; }
FR_INLINE vi32 vi32_load(const void *source) { vi32 x; memcpy(&x, source, sizeof x); return x; }
FR_INLINE void vi32_store(int32_t *target, vi32 x) { *target = (int32_t)x; }
FR_INLINE vi32 vi32_load_n(const int32_t *source, size_t n) { return n ? (vi32)*source : 0; }
FR_INLINE void vi32_store_n(int32_t *target, vi32 x, size_t n) { if (n) *target = (int32_t)x; }
FR_INLINE vi32 vi32_load_u8(const uint8_t *source) { return *source; }
FR_INLINE void vi32_store_u8(uint8_t *target, vi32 x) { *target = (uint8_t)x; }

/* Two vectors of numbers from 0 to 255, with the bits of `flip` inverted. */
FR_INLINE void vi32_store_u8_twice(uint8_t *target, vi32 first, vi32 second, uint8_t flip) { target[0] = (uint8_t)(first ^ flip); target[1] = (uint8_t)(second ^ flip); }

FR_INLINE vi32 vi32_add(vi32 a, vi32 b) { return a + b; }
FR_INLINE vi32 vi32_sub(vi32 a, vi32 b) { return a - b; }
FR_INLINE vi32 vi32_mul(vi32 a, vi32 b) { return a * b; }
FR_INLINE vi32 vi32_and(vi32 a, vi32 b) { return a & b; }
FR_INLINE vi32 vi32_xor(vi32 a, vi32 b) { return a ^ b; }
FR_INLINE vi32 vi32_shift_left(vi32 x, int count) { return x << count; }
FR_INLINE vi32 vi32_shift_right(vi32 x, int count) { return x >> count; } /* shifts in zeros */
FR_INLINE vf32 vi32_to_f32(vi32 x) { return (float)(int32_t)x; }
FR_INLINE vi32 vi32_nearest(vf32 x) { return (vi32)(int32_t)rintf(x); } /* which must be in range */

/* The low half of a lane is the first of its pair. */
FR_INLINE vpair vpair_of(vi32 x) { return (vpair){(int16_t)x, (int16_t)(x >> 16)}; }
FR_INLINE vpair vpair_splat(const int16_t *pair) { return (vpair){pair[0], pair[1]}; }
FR_INLINE vpair vpair_load_i8(const int8_t *source) { return (vpair){source[0], source[1]}; }
FR_INLINE vi32 vpair_dot_add(vpair a, vpair b, vi32 sum) { return sum + (vi32)(a.first * b.first) + (vi32)(a.second * b.second); }
// clang-format on

/* Adds the products of each lane's four bytes: `small` has numbers below 16, and `x` signed ones
 * above -128. Where there is no HAS_BYTE_DOT, a partial sum holds only eight such steps. */
FR_INLINE vi32 vi32_dot_small(vi32 small, vi32 x, vi32 partial) {
    for (int shift = 0; shift < 32; shift += 8)
        partial += (vi32)((uint8_t)(small >> shift) * (int8_t)(x >> shift));
    return partial;
}

FR_INLINE vi32 vi32_small_total(vi32 partial) {
    return partial;
}

#endif
