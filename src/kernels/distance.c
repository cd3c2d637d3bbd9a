/* Distances from rows to panels of points. */
#include "kernels/distance.h"

#include <math.h>

#include "kernels/simd/simd.h"

#define PANEL_VECTORS (FR_PANEL_POINTS / VF32_LANES)

/* With AVX2: 8 sums, 2 vectors of points and the differences. */
#define TILE_ROWS 4

/* `rows` is a constant. Writes the first `width` columns. */
FR_INLINE void tile_f32(float *y, size_t y_stride, const float *x, size_t rows, const float *panel,
                        size_t width, size_t depth) {
    vf32 sums[TILE_ROWS][PANEL_VECTORS];
    FR_UNROLL for (size_t row = 0; row < rows; row++) {
        FR_UNROLL for (size_t v = 0; v < PANEL_VECTORS; v++) sums[row][v] = vf32_splat(0);
    }
    for (size_t k = 0; k < depth; k++, panel += FR_PANEL_POINTS) {
        FR_UNROLL for (size_t row = 0; row < rows; row++) {
            const vf32 coordinate = vf32_splat(x[row * depth + k]);
            FR_UNROLL for (size_t v = 0; v < PANEL_VECTORS; v++) {
                const vf32 difference = vf32_sub(coordinate, vf32_load(panel + v * VF32_LANES));
                sums[row][v] = vf32_muladd(difference, difference, sums[row][v]);
            }
        }
    }
    FR_UNROLL for (size_t row = 0; row < rows; row++) {
        FR_UNROLL for (size_t v = 0; v < PANEL_VECTORS; v++) if (v * VF32_LANES < width)
            vf32_store_upto(y + row * y_stride + v * VF32_LANES, sums[row][v],
                            width - v * VF32_LANES);
    }
}

static void FR_KERNEL(squared_f32)(float *y, const float *x, size_t rows, const float *panels,
                                   size_t count, size_t depth) {
    for (size_t first = 0; first < count; first += FR_PANEL_POINTS) {
        const float *panel = panels + first * depth;
        size_t row = 0;
        for (; row + TILE_ROWS <= rows; row += TILE_ROWS)
            tile_f32(y + row * count + first, count, x + row * depth, TILE_ROWS, panel,
                     count - first, depth);
        for (; row < rows; row++)
            tile_f32(y + row * count + first, count, x + row * depth, 1, panel, count - first,
                     depth);
    }
}

static void tile_f64(double *y, const double *x, const double *panel, size_t width, size_t depth) {
    double sums[FR_PANEL_POINTS] = {0};
    for (size_t k = 0; k < depth; k++, panel += FR_PANEL_POINTS) {
#pragma GCC unroll 4
        for (size_t i = 0; i < FR_PANEL_POINTS; i++)
            sums[i] += (x[k] - panel[i]) * (x[k] - panel[i]);
    }
    for (size_t i = 0; i < FR_MIN(width, FR_PANEL_POINTS); i++)
        y[i] = sums[i];
}

static void FR_KERNEL(squared_f64)(double *y, const double *x, size_t rows, const double *panels,
                                   size_t count, size_t depth) {
    for (size_t first = 0; first < count; first += FR_PANEL_POINTS)
        for (size_t row = 0; row < rows; row++)
            tile_f64(y + row * count + first, x + row * depth, panels + first * depth,
                     count - first, depth);
}

static double FR_KERNEL(dot_f32)(const float *a, const float *b, size_t count) {
    enum { WIDTH = 8 };
    double sums[WIDTH] = {0}, total = 0;
    for (; count >= WIDTH; count -= WIDTH, a += WIDTH, b += WIDTH) {
#pragma GCC unroll 2
        for (size_t i = 0; i < WIDTH; i++)
            sums[i] += (double)a[i] * b[i];
    }
    for (size_t i = 0; i < count; i++)
        total += (double)a[i] * b[i];
    for (size_t i = 0; i < WIDTH; i++)
        total += sums[i];
    return total;
}

static void FR_KERNEL(root_f32)(float *x, size_t count) {
    for (size_t i = 0; i < count; i++)
        x[i] = sqrtf(x[i]);
}

static void FR_KERNEL(root_f64)(double *x, size_t count) {
    for (size_t i = 0; i < count; i++)
        x[i] = sqrt(x[i]);
}

const fr_distance_kernels FR_KERNEL(fr_distance_kernels) = {
    .squared_f32 = FR_KERNEL(squared_f32),
    .squared_f64 = FR_KERNEL(squared_f64),
    .dot = FR_KERNEL(dot_f32),
    .root_f32 = FR_KERNEL(root_f32),
    .root_f64 = FR_KERNEL(root_f64),
};
