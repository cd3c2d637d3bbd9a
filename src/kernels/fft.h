/* One pass of Stockham's self-sorting fast Fourier transform, in double precision. */
#ifndef FR_KERNELS_FFT_H
#define FR_KERNELS_FFT_H

#include "base/common.h"

typedef struct fr_complex_array {
    double *re, *im;
} fr_complex_array;

/* With x as [radix][length][width] and y as [length][radix][width]:
 *
 *     y[p][k] = w^(p k) * (the sum over j of w^(j k length) x[j][p])
 *
 * where w^i, a root of unity of order radix * length, is roots[i * root_stride]. */
typedef struct fr_fft_pass {
    size_t radix, length, width;
    fr_complex_array x, y, roots;
    size_t root_stride;
} fr_fft_pass;

typedef struct fr_fft_kernels {
    void (*pass)(const fr_fft_pass *pass);
} fr_fft_kernels;

#endif
