// What CUDA C has built in, as far as Ferrule's kernels use it, for compiling them as C++.
#pragma once

// How kernels.cc runs a kernel's threads. It fills this in when it loads one.
struct Machine {
    struct {
        unsigned x;
    } thread, block;
    void (*wait_for_block)();
    unsigned long long (*exchange)(unsigned long long bits, int lane_mask);
    float (*half_to_float)(unsigned short bits);
    unsigned short (*float_to_half)(float x);
};

#ifdef STAND_IN_KERNEL
Machine machine;

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(thread_count)
#define threadIdx machine.thread
#define blockIdx machine.block
#define __syncthreads machine.wait_for_block
#define half_to_float machine.half_to_float
#define float_to_half machine.float_to_half

extern "C" {
float fabsf(float), floorf(float), ceilf(float), rintf(float), sqrtf(float), expf(float),
    expm1f(float), logf(float), log1pf(float), sinf(float), cosf(float), tanf(float), asinf(float),
    acosf(float), atanf(float), sinhf(float), coshf(float), tanhf(float), asinhf(float),
    acoshf(float), atanhf(float), erff(float), erfcf(float), fmodf(float, float),
    powf(float, float);
}

template <class T> T __shfl_xor_sync(unsigned lanes, T x, int lane_mask) {
    if (lanes != 0xFFFFFFFF)
        __builtin_trap();
    unsigned long long bits = 0;
    __builtin_memcpy(&bits, &x, sizeof x);
    bits = machine.exchange(bits, lane_mask);
    __builtin_memcpy(&x, &bits, sizeof x);
    return x;
}

inline float __uint_as_float(unsigned bits) {
    return __builtin_bit_cast(float, bits);
}

inline unsigned __float_as_uint(float x) {
    return __builtin_bit_cast(unsigned, x);
}

inline unsigned __umulhi(unsigned a, unsigned b) {
    return (unsigned long long)a * b >> 32;
}

// These two saturate.
inline int __float2int_rz(float x) {
    return x >= 0x1p31f ? __INT_MAX__ : x < -0x1p31f ? -__INT_MAX__ - 1 : (int)x;
}

inline long long __float2ll_rz(float x) {
    return x >= 0x1p63f ? __LONG_LONG_MAX__ : x < -0x1p63f ? -__LONG_LONG_MAX__ - 1 : (long long)x;
}
#endif
