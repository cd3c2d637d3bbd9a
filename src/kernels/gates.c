#include "kernels/gates.h"

#include "kernels/simd/simd.h"

FR_INLINE vf32 load_from(const void *row, size_t start, size_t count) {
    return vf32_load_upto((const float *)row + start, count - start);
}

static void FR_KERNEL(gates_add_f32)(void *y, const void *a, const void *b, size_t count) {
    for (size_t i = 0; i < count; i += VF32_LANES)
        vf32_store_upto((float *)y + i, vf32_add(load_from(a, i, count), load_from(b, i, count)),
                        count - i);
}

static void FR_KERNEL(gates_multiply_add_f32)(void *y, const void *a, const void *b, const void *c,
                                              size_t count) {
    for (size_t i = 0; i < count; i += VF32_LANES) {
        const vf32 left = load_from(a, i, count), right = load_from(b, i, count);
        const vf32 result =
            c ? vf32_muladd(left, right, load_from(c, i, count)) : vf32_mul(left, right);
        vf32_store_upto((float *)y + i, result, count - i);
    }
}

static void FR_KERNEL(gates_mix_f32)(void *y, const void *gate, const void *a, const void *b,
                                     size_t count) {
    for (size_t i = 0; i < count; i += VF32_LANES) {
        const vf32 share = load_from(gate, i, count);
        const vf32 rest = vf32_mul(vf32_sub(vf32_splat(1.0F), share), load_from(a, i, count));
        vf32_store_upto((float *)y + i, vf32_muladd(share, load_from(b, i, count), rest),
                        count - i);
    }
}

static void FR_KERNEL(gates_add_f64)(void *y, const void *a, const void *b, size_t count) {
    const double *left = a, *right = b;
    for (size_t i = 0; i < count; i++)
        ((double *)y)[i] = left[i] + right[i];
}

static void FR_KERNEL(gates_multiply_add_f64)(void *y, const void *a, const void *b, const void *c,
                                              size_t count) {
    const double *left = a, *right = b, *addend = c;
    for (size_t i = 0; i < count; i++)
        ((double *)y)[i] = left[i] * right[i] + (addend ? addend[i] : 0);
}

static void FR_KERNEL(gates_mix_f64)(void *y, const void *gate, const void *a, const void *b,
                                     size_t count) {
    const double *share = gate, *left = a, *right = b;
    for (size_t i = 0; i < count; i++)
        ((double *)y)[i] = (1 - share[i]) * left[i] + share[i] * right[i];
}

const fr_gates_kernels FR_KERNEL(fr_gates_kernels) = {
    .f32 = {FR_KERNEL(gates_add_f32), FR_KERNEL(gates_multiply_add_f32), FR_KERNEL(gates_mix_f32)},
    .f64 = {FR_KERNEL(gates_add_f64), FR_KERNEL(gates_multiply_add_f64), FR_KERNEL(gates_mix_f64)},
};
