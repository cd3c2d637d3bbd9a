/* The transforms of Winograd's F(4x4, 3x3): a 6x6 patch of input and a 3x3 filter become 36 points
 * each, whose products give a 4x4 tile of output with a quarter of the multiplications. */
#ifndef FR_KERNELS_WINOGRAD_H
#define FR_KERNELS_WINOGRAD_H

#include "kernels/activation.h"

#define FR_WINOGRAD_TILE ((size_t)4)
#define FR_WINOGRAD_PATCH ((size_t)6)
#define FR_WINOGRAD_POINTS (FR_WINOGRAD_PATCH * FR_WINOGRAD_PATCH)

/* A tile of output, for the columns of one panel: clamp(bias + sum + residual). */
typedef struct fr_winograd_tile {
    const float *points; /* each a full panel wide */
    size_t point_stride;
    float *y;
    const float *bias, *residual; /* either may be NULL */
    size_t height, width, channels;
    size_t row_stride, pixel_stride; /* of y and of the residual */
    fr_bounds bounds;
} fr_winograd_tile;

typedef struct fr_winograd_kernels {
    /* `pixels` are the patch's, row by row. */
    void (*input)(float *points, size_t point_stride, const float *const *pixels, size_t channels);

    /* One row of six points, each a packed panel of `depth` rows, from a panel of the filter that
     * has those rows for each of its nine taps. */
    void (*filter)(float *points, size_t point_stride, const float *panel, size_t depth,
                   size_t row);

    /* False if a result is not finite. */
    bool (*output)(const fr_winograd_tile *tile);
} fr_winograd_kernels;

#endif
