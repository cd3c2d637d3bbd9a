#include "ops/signal/fft.h"

#include <string.h>

/* A pass costs its radix for each sample; beyond this, the convolution is cheaper. */
#define LARGEST_RADIX 43

/* Roots beyond this many are products of two exact ones, which saves most of the trigonometry. */
#define FINE_ROOTS 64

/* 0 if the length has no small factor. */
static size_t next_radix(size_t length) {
    if (length % 4 == 0)
        return 4;
    for (size_t radix = 2; radix <= LARGEST_RADIX; radix++)
        if (length % radix == 0)
            return radix;
    return 0;
}

static bool has_only_small_factors(size_t length) {
    for (size_t radix; (radix = next_radix(length)) != 0;)
        length /= radix;
    return length == 1;
}

static fr_complex_array run_passes(const fr_fft *fft, fr_complex_array x, fr_complex_array spare,
                                   size_t width) {
    fr_fft_pass pass = {.length = fft->room,
                        .width = width,
                        .x = x,
                        .y = spare,
                        .roots = fft->roots,
                        .root_stride = 1};
    while ((pass.radix = next_radix(pass.length)) != 0) {
        pass.length /= pass.radix;
        fft->kernels->pass(&pass);
        pass.width *= pass.radix;
        pass.root_stride *= pass.radix;
        const fr_complex_array result = pass.y;
        pass.y = pass.x;
        pass.x = result;
    }
    return pass.x;
}

/* Multiplies sample i of each signal by factors[i]. */
static void modulate(fr_complex_array x, fr_complex_array factors, size_t count, size_t width) {
    for (size_t i = 0; i < count; i++) {
        const double re = factors.re[i], im = factors.im[i];
        for (size_t j = i * width; j < (i + 1) * width; j++) {
            const double real = x.re[j] * re - x.im[j] * im;
            x.im[j] = x.re[j] * im + x.im[j] * re;
            x.re[j] = real;
        }
    }
}

static bool allocate(fr_call *call, size_t count, fr_complex_array *array) {
    *array = (fr_complex_array){FR_SCRATCH(call, double, count), FR_SCRATCH(call, double, count)};
    return array->re && array->im;
}

static void set_root(fr_complex_array array, size_t index, size_t power, size_t order) {
    const double angle = -2 * FR_PI * (double)power / (double)order;
    array.re[index] = cos(angle);
    array.im[index] = sin(angle);
}

static void fill_roots(fr_complex_array roots, size_t order) {
    for (size_t i = 0; i < FR_MIN(order, FINE_ROOTS); i++)
        set_root(roots, i, i, order);
    for (size_t start = FINE_ROOTS; start < order; start += FINE_ROOTS) {
        set_root(roots, start, start, order);
        const double re = roots.re[start], im = roots.im[start];
        for (size_t i = 1; i < FR_MIN(order - start, FINE_ROOTS); i++) {
            roots.re[start + i] = re * roots.re[i] - im * roots.im[i];
            roots.im[start + i] = re * roots.im[i] + im * roots.re[i];
        }
    }
}

/* Since 2 j k = j^2 + k^2 - (k - j)^2, the transform is a convolution with the conjugate of the
 * chirp exp(-pi i k^2 / n), between two multiplications by the chirp. */
static fr_status plan_convolution(fr_call *call, fr_fft *fft) {
    const size_t n = fft->length, room = fft->room;
    fr_complex_array filter, spare;
    if (!allocate(call, n, &fft->chirp) || !allocate(call, room, &filter) ||
        !allocate(call, room, &spare))
        return fr_out_of_memory(call->err);
    memset(filter.re, 0, room * sizeof(double));
    memset(filter.im, 0, room * sizeof(double));
    for (size_t k = 0, square = 0; k < n; square = (square + 2 * k + 1) % (2 * n), k++) {
        const size_t mirrored = k ? room - k : 0;
        set_root(fft->chirp, k, square, 2 * n);
        filter.re[k] = filter.re[mirrored] = fft->chirp.re[k] / (double)room;
        filter.im[k] = filter.im[mirrored] = -fft->chirp.im[k] / (double)room;
    }
    fft->response = run_passes(fft, filter, spare, 1);
    return FR_OK;
}

fr_status fr_fft_plan(fr_call *call, size_t length, fr_fft *fft) {
    if (!length || length > INT32_MAX / 4)
        return fr_bad_data(call, "the transform's length must be from 1 to %d, but is %zu",
                           INT32_MAX / 4, length);
    *fft = (fr_fft){.kernels = call->kernels->fft, .length = length, .room = length};
    if (!has_only_small_factors(length))
        for (fft->room = 1; fft->room < 2 * length - 1;)
            fft->room *= 2;
    if (!allocate(call, fft->room, &fft->roots))
        return fr_out_of_memory(call->err);
    fill_roots(fft->roots, fft->room);
    return fft->room == length ? FR_OK : plan_convolution(call, fft);
}

fr_complex_array fr_fft_forward(const fr_fft *fft, fr_complex_array x, fr_complex_array spare,
                                size_t width) {
    if (fft->room == fft->length)
        return run_passes(fft, x, spare, width);
    const size_t used = fft->length * width, padding = fft->room * width - used;
    modulate(x, fft->chirp, fft->length, width);
    memset(x.re + used, 0, padding * sizeof(double));
    memset(x.im + used, 0, padding * sizeof(double));
    const fr_complex_array spectrum = run_passes(fft, x, spare, width);
    modulate(spectrum, fft->response, fft->room, width);
    const fr_complex_array result = fr_complex_swap(
        run_passes(fft, fr_complex_swap(spectrum), spectrum.re == x.re ? spare : x, width));
    modulate(result, fft->chirp, fft->length, width);
    return result;
}
