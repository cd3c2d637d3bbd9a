// What every kernel starts with, after THREADS, the size of its blocks. It includes no header, so
// that NVRTC needs none.
typedef long long i64;
typedef unsigned long long u64;

#ifdef __CUDA_ARCH__
__device__ inline float half_to_float(unsigned short bits) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
}

__device__ inline unsigned short float_to_half(float x) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}
#endif

struct Half {
    unsigned short bits;
    __device__ Half(float x) : bits(float_to_half(x)) {}
};

struct BFloat {
    unsigned short bits;
    __device__ BFloat(float x) {
        const unsigned all = __float_as_uint(x);
        bits = x == x ? (all + 0x7FFF + (all >> 16 & 1)) >> 16 : 0x7FC0;
    }
};

__device__ inline float widen(float x) { return x; }
__device__ inline float widen(Half x) { return half_to_float(x.bits); }
__device__ inline float widen(BFloat x) { return __uint_as_float((unsigned)x.bits << 16); }

struct Sum {
    __device__ float operator()(float a, float b) const { return a + b; }
    template <class T> __device__ T operator()(T a, T b) const { return (T)((u64)a + (u64)b); }
};

struct Product {
    __device__ float operator()(float a, float b) const { return a * b; }
    template <class T> __device__ T operator()(T a, T b) const { return (T)((u64)a * (u64)b); }
};

// These two keep NaN.
struct Least {
    template <class T> __device__ T operator()(T a, T b) const { return a < b || a != a ? a : b; }
};

struct Greatest {
    template <class T> __device__ T operator()(T a, T b) const { return a > b || a != a ? a : b; }
};

// Gives each of `width` neighbouring threads the fold of all their values. The whole warp calls it.
template <class T, class Fold> __device__ T combine_among(int width, T x, Fold fold) {
    for (int distance = width / 2; distance; distance /= 2)
        x = fold(x, __shfl_xor_sync(0xFFFFFFFFu, x, distance));
    return x;
}

// The same for the whole block.
template <class T, class Fold> __device__ T combine(T x, Fold fold) {
    x = combine_among(32, x, fold);
    if (THREADS == 32)
        return x;
    __shared__ T parts[THREADS / 32];
    __syncthreads(); // those of an earlier call have been read
    if (threadIdx.x % 32 == 0)
        parts[threadIdx.x / 32] = x;
    __syncthreads();
    x = parts[0];
    for (int warp = 1; warp < THREADS / 32; warp++)
        x = fold(x, parts[warp]);
    return x;
}
