#include "kernels/fft.h"

#include "kernels/simd/simd.h"

/* Operands never overlap, which the compiler cannot see for so many pointers. */
#if defined(__clang__)
#pragma clang diagnostic ignored "-Wpass-failed" /* some targets have no vectors */
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

typedef struct complex_number {
    double re, im;
} complex_number;

// clang-format off
FR_INLINE complex_number get(fr_complex_array array, size_t i) { return (complex_number){array.re[i], array.im[i]}; }
FR_INLINE void put(fr_complex_array array, size_t i, complex_number z) { array.re[i] = z.re; array.im[i] = z.im; }
FR_INLINE complex_number add(complex_number a, complex_number b) { return (complex_number){a.re + b.re, a.im + b.im}; }
FR_INLINE complex_number sub(complex_number a, complex_number b) { return (complex_number){a.re - b.re, a.im - b.im}; }
FR_INLINE complex_number times_i(complex_number a) { return (complex_number){-a.im, a.re}; }
// clang-format on

FR_INLINE complex_number mul(complex_number a, complex_number b) {
    return (complex_number){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

static void radix_4(fr_fft_pass s) {
    const size_t width = s.width, quarter = s.length * width;
    for (size_t p = 0; p < s.length; p++) {
        const complex_number w1 = get(s.roots, p * s.root_stride);
        const complex_number w2 = get(s.roots, 2 * p * s.root_stride);
        const complex_number w3 = get(s.roots, 3 * p * s.root_stride);
        INDEPENDENT
        for (size_t q = 0; q < width; q++) {
            const size_t from = p * width + q, to = 4 * p * width + q;
            const complex_number a = get(s.x, from), b = get(s.x, from + quarter);
            const complex_number c = get(s.x, from + 2 * quarter), d = get(s.x, from + 3 * quarter);
            const complex_number turned = times_i(sub(b, d));
            put(s.y, to, add(add(a, c), add(b, d)));
            put(s.y, to + width, mul(w1, sub(sub(a, c), turned)));
            put(s.y, to + 2 * width, mul(w2, sub(add(a, c), add(b, d))));
            put(s.y, to + 3 * width, mul(w3, add(sub(a, c), turned)));
        }
    }
}

static void any_radix(fr_fft_pass s) {
    const size_t width = s.width, order = s.radix * s.length;
    for (size_t p = 0; p < s.length; p++)
        for (size_t k = 0; k < s.radix; k++) {
            const size_t to = (p * s.radix + k) * width;
            size_t power = p * k;
            for (size_t j = 0; j < s.radix; j++) {
                const complex_number w = get(s.roots, power * s.root_stride);
                const size_t from = (j * s.length + p) * width;
                INDEPENDENT
                for (size_t q = 0; q < width; q++) {
                    const complex_number term = mul(w, get(s.x, from + q));
                    put(s.y, to + q, j ? add(get(s.y, to + q), term) : term);
                }
                power += k * s.length;
                power -= power >= order ? order : 0;
            }
        }
}

static void FR_KERNEL(fft_pass_f64)(const fr_fft_pass *pass) {
    if (pass->radix == 4)
        radix_4(*pass);
    else
        any_radix(*pass);
}

const fr_fft_kernels FR_KERNEL(fr_fft_kernels) = {FR_KERNEL(fft_pass_f64)};
