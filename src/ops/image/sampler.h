/* Sampling an image of any rank at arbitrary points. The taps of a block of points are worked out
 * once, and then the `gather` kernel applies them to each channel. */
#ifndef FR_OPS_IMAGE_SAMPLER_H
#define FR_OPS_IMAGE_SAMPLER_H

#include "kernels/resample.h"
#include "ops/op.h"

/* The value is the base-2 logarithm of the taps along each axis. */
typedef enum fr_sampling { FR_SAMPLE_NEAREST, FR_SAMPLE_LINEAR, FR_SAMPLE_CUBIC } fr_sampling;

typedef enum fr_padding { FR_OUTSIDE_ZEROS, FR_OUTSIDE_BORDER, FR_OUTSIDE_REFLECTION } fr_padding;

typedef struct fr_sampler {
    fr_sampling mode;
    fr_padding padding;
    bool aligns_corners; /* the image ends at the centres of its outer pixels, not at their edges */
    bool is_double;

    /* Set by fr_sampler_attach. */
    int rank;
    const int64_t *dims;
    size_t plane_size, tap_count;
    const fr_filter_kernels *kernels;
    size_t table_entries, table_stride;
    char *tables;
} fr_sampler;

/* The taps of `count` points, while they are being written. */
typedef struct fr_tap_table {
    size_t count;
    int32_t *positions;
    char *weights;
} fr_tap_table;

/* Takes the shape of `image`, which is [N, C, ...], and makes room for each thread's table of at
 * most `point_count` points. */
fr_status fr_sampler_attach(fr_sampler *sampler, fr_call *call, const fr_value *image,
                            size_t point_count);

fr_tap_table fr_sampler_table(const fr_sampler *sampler, size_t thread, size_t point_count);

/* The part of a table that starts at one of its taps. */
fr_tap_table fr_sampler_skip(const fr_sampler *sampler, fr_tap_table table, size_t tap_count);

/* Writes the taps of one point, whose coordinates count pixels; the weights sum to `gain` inside
 * the image. A coordinate that is NaN lies outside. */
void fr_sampler_weigh(const fr_sampler *sampler, const double *coordinates, double gain,
                      fr_tap_table table, size_t point);

static inline void fr_sampler_gather(const fr_sampler *sampler, fr_tap_table table,
                                     size_t tap_count, void *y, const void *plane) {
    sampler->kernels->gather(y, plane,
                             &(fr_taps){table.count, tap_count, table.positions, table.weights});
}

/* Keys' cubic convolution kernel. */
static inline double fr_cubic_weight(double distance, double a) {
    const double d = fabs(distance);
    if (d <= 1)
        return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

#endif
