/* Convolutions by Winograd's method: patches of input and the filter are evaluated at a few points,
 * multiplied point by point, and interpolated into tiles of output. A tiling knows the geometry;
 * winograd.c does the multiplying. */
#ifndef FR_OPS_CONV_WINOGRAD_H
#define FR_OPS_CONV_WINOGRAD_H

#include "kernels/winograd.h"
#include "ops/conv/conv.h"

typedef struct fr_tiling fr_tiling;

struct fr_tiling {
    const fr_convolution *conv;
    size_t tiles_per_image;
    size_t points, points_per_pass; /* a pass over the filter gives only so many */
    size_t pieces;                  /* of a long filter, whose products are added up */

    /* Each point has the channels of every piece. */
    void (*transform_patch)(const fr_tiling *tiling, size_t tile, float *points,
                            size_t point_stride);
    void (*transform_filter)(const fr_tiling *tiling, const fr_winograd_filter *filter,
                             size_t piece, size_t pass);
    /* `output` lacks only the tile's place and size. False if a result is not finite. */
    bool (*transform_tile)(const fr_tiling *tiling, size_t tile, fr_winograd_tile output);

    /* Set once the tiling is chosen. */
    const fr_winograd_kernels *kernels;
    const float *x, *zeros; /* dense and channels-last; one pixel */

    /* Of a line: the axis, the taps in a piece, and the pixels that the later axes span. */
    const fr_window_axis *axis;
    size_t piece_taps, inner_count;
};

/* Both are false if the window does not suit. Squares are for filters that end in 3x3, and lines
 * for those that extend along one axis. */
bool fr_tile_in_squares(const fr_convolution *conv, fr_tiling *tiling);
bool fr_tile_in_lines(const fr_convolution *conv, fr_tiling *tiling);

/* Chooses a tiling, if one is quicker than the direct method. */
bool fr_winograd_plan(const fr_kernels *kernels, const fr_convolution *conv, fr_tiling *tiling);
fr_status fr_conv_winograd(fr_call *call, fr_tiling *tiling);

#endif
