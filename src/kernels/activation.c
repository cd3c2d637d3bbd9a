#include "kernels/activation.h"

#include "kernels/simd/math.h"

FR_INLINE vf32 hard_sigmoid(vf32 x, vf32 alpha, vf32 beta) {
    return vf32_clamp(vf32_muladd(x, alpha, beta), vf32_splat(0.0F), vf32_splat(1.0F));
}

/* x (1 + gate) / 2, for a gate in [-1, 1]. */
FR_INLINE vf32 gated(vf32 x, vf32 gate) {
    const vf32 half = vf32_splat(0.5F);
    return vf32_mul(x, vf32_muladd(gate, half, half));
}

FR_INLINE vf32 gelu_tanh(vf32 x) {
    const float root_two_over_pi = 0.7978845608F;
    const vf32 slope = vf32_muladd(vf32_mul(x, x), vf32_splat(0.044715F * root_two_over_pi),
                                   vf32_splat(root_two_over_pi));
    return gated(x, vf32_tanh(vf32_mul(x, slope)));
}

/* x / (1 + 2^t). At the bounds of t, the exponent field spells zero and infinity. The relative
 * error is 3e-7, and grows to 5e-6 as the result vanishes. */
FR_INLINE vf32 swish(vf32 x, vf32 alpha) {
    static const float p[] = POWER_OF_TWO_TERMS;
    const vf32 magic = vf32_splat(EXPONENT_MAGIC),
               slope = vf32_mul(alpha, vf32_splat(-1.442695041F));
    const vf32 t = vf32_clamp(vf32_mul(x, slope), vf32_splat(-127.0F), vf32_splat(128.0F));
    const vf32 shifted = vf32_add(t, magic), fraction = vf32_sub(t, vf32_sub(shifted, magic));
    return vf32_div(x, vf32_muladd(vf32_polynomial(fraction, p, FR_COUNT_OF(p)),
                                   vf32_shift_into_exponent(shifted), vf32_splat(1.0F)));
}

FR_INLINE vf32 activate(fr_activation_kind kind, vf32 x, vf32 alpha, vf32 beta) {
    switch (kind) {
    case FR_ACTIVATION_CLAMP: return vf32_clamp(x, alpha, beta);
    case FR_ACTIVATION_LEAKY_RELU:
        return vf32_select(vf32_less(x, vf32_splat(0.0F)), vf32_mul(x, alpha), x);
    case FR_ACTIVATION_HARD_SIGMOID: return hard_sigmoid(x, alpha, beta);
    case FR_ACTIVATION_HARD_SWISH: return vf32_mul(x, hard_sigmoid(x, alpha, beta));
    case FR_ACTIVATION_SIGMOID: return vf32_sigmoid(x);
    case FR_ACTIVATION_SWISH: return swish(x, alpha);
    case FR_ACTIVATION_TANH: return vf32_tanh(x);
    case FR_ACTIVATION_GELU: return gated(x, vf32_erf(vf32_mul(x, vf32_splat(0.7071067812F))));
    case FR_ACTIVATION_GELU_TANH: return gelu_tanh(x);
    case FR_ACTIVATION_EXP: return vf32_exp(x);
    case FR_ACTIVATION_ERF: return vf32_erf(x);
    default: return x;
    }
}

FR_INLINE void map(fr_activation_kind kind, const fr_activation *activation, float *y,
                   const float *x, size_t count) {
    const vf32 alpha = vf32_splat(activation->alpha), beta = vf32_splat(activation->beta);
    for (; count >= VF32_LANES; count -= VF32_LANES, x += VF32_LANES, y += VF32_LANES)
        vf32_store(y, activate(kind, vf32_load(x), alpha, beta));
    if (count)
        vf32_store_n(y, activate(kind, vf32_load_n(x, count), alpha, beta), count);
}

static void FR_KERNEL(activation_f32)(const fr_activation *activation, float *y, const float *x,
                                      size_t count) {
#define CASE(kind)                                                                                 \
    case kind: map(kind, activation, y, x, count); break
    switch (activation->kind) {
        CASE(FR_ACTIVATION_CLAMP);
        CASE(FR_ACTIVATION_LEAKY_RELU);
        CASE(FR_ACTIVATION_HARD_SIGMOID);
        CASE(FR_ACTIVATION_HARD_SWISH);
        CASE(FR_ACTIVATION_SIGMOID);
        CASE(FR_ACTIVATION_SWISH);
        CASE(FR_ACTIVATION_TANH);
        CASE(FR_ACTIVATION_GELU);
        CASE(FR_ACTIVATION_GELU_TANH);
        CASE(FR_ACTIVATION_EXP);
        CASE(FR_ACTIVATION_ERF);
    default: map(FR_ACTIVATION_NONE, activation, y, x, count);
    }
#undef CASE
}

const fr_activation_kernels FR_KERNEL(fr_activation_kernels) = {FR_KERNEL(activation_f32)};
