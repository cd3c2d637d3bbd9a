/* The discrete Fourier transform of any length in n log n steps: by mixed radices if the length has
 * only small prime factors, and otherwise as a convolution of a length that has (Bluestein).
 *
 * Several signals go through at once, interleaved: sample i of signal j is at i * width + j. */
#ifndef FR_OPS_SIGNAL_FFT_H
#define FR_OPS_SIGNAL_FFT_H

#include "kernels/fft.h"
#include "ops/op.h"

#define FR_PI 3.14159265358979323846

typedef struct fr_fft {
    const fr_fft_kernels *kernels;
    size_t length;
    size_t room; /* the samples that buffers must hold for each signal */
    fr_complex_array roots;
    fr_complex_array chirp, response; /* only for the convolution */
} fr_fft;

/* The plan lives in the call's scratch. */
fr_status fr_fft_plan(fr_call *call, size_t length, fr_fft *fft);

/* Overwrites both buffers, and returns the one that holds the result. Swapping the real and
 * imaginary parts before and after gives the inverse transform, times the length. */
fr_complex_array fr_fft_forward(const fr_fft *fft, fr_complex_array x, fr_complex_array spare,
                                size_t width);

static inline fr_complex_array fr_complex_swap(fr_complex_array array) {
    return (fr_complex_array){array.im, array.re};
}

#endif
