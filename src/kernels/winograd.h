/* The transforms of Winograd's method.
 *
 * Squares, F(4x4, 3x3): a 6x6 patch of input and a 3x3 filter become 36 points each, whose products
 * give a 4x4 tile of output with a quarter of the multiplications.
 * Lines, F(9 - r, r): 8 pixels and r taps become 8 points each, which give 9 - r outputs. */
#ifndef FR_KERNELS_WINOGRAD_H
#define FR_KERNELS_WINOGRAD_H

#include "kernels/activation.h"

#define FR_WINOGRAD_TILE ((size_t)4)
#define FR_WINOGRAD_PATCH ((size_t)6)
#define FR_WINOGRAD_LINE_POINTS ((size_t)8)
#define FR_WINOGRAD_MOST_LINE_TAPS ((size_t)5) /* and at least 3 */

/* `count` elements of each tap, a whole number of vectors, become as many of each point. */
typedef struct fr_winograd_filter {
    const float *taps;
    size_t tap_stride, count;
    float *points;
    size_t point_stride;
} fr_winograd_filter;

/* Some channels of a tile of output: clamp(bias + sum + residual). */
typedef struct fr_winograd_tile {
    const float *points;
    size_t point_stride;
    float *y;
    const float *bias, *residual; /* either may be NULL */
    size_t height, width, channels;
    size_t row_stride, pixel_stride; /* of y and of the residual */
    fr_bounds bounds;
} fr_winograd_tile;

/* `pixels` are the patch's, row by row. The output kernels are false if a result is not finite. */
typedef struct fr_winograd_kernels {
    void (*square_input)(float *points, size_t point_stride, const float *const *pixels,
                         size_t channels);
    void (*square_filter)(const fr_winograd_filter *filter, size_t row); /* six points */
    bool (*square_output)(const fr_winograd_tile *tile);

    void (*line_input)(float *points, size_t point_stride, const float *const *pixels,
                       size_t channels);
    /* Taps beyond the first `given` are zero. */
    void (*line_filter)(const fr_winograd_filter *filter, size_t taps, size_t given);
    bool (*line_output)(const fr_winograd_tile *tile, size_t full_width);
} fr_winograd_kernels;

#endif
