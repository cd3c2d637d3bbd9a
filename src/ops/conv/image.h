/* Batches of float32 images, which convolution and pooling want with their channels last. */
#ifndef FR_OPS_CONV_IMAGE_H
#define FR_OPS_CONV_IMAGE_H

#include "ops/conv/window.h"

static inline int fr_channel_axis(int rank, bool channels_last) {
    return channels_last ? rank - 1 : 1;
}

static inline int fr_first_spatial_axis(bool channels_last) {
    return channels_last ? 1 : 2;
}

/* Channels-last, with margins of zeros around each image. */
typedef struct fr_image {
    const float *data; /* at the corner of the first margin */
    size_t channels;
    size_t batch_stride, strides[FR_MAX_SPATIAL];
} fr_image;

/* How input 0 is wanted. */
typedef struct fr_staging {
    bool is_channels_last; /* as it lies */
    size_t repeats;        /* of each channel */
    int64_t before[FR_MAX_SPATIAL], after[FR_MAX_SPATIAL];
} fr_staging;

/* Input 0 as it lies if that serves, else a copy in scratch. */
fr_status fr_image_stage(fr_call *call, const fr_staging *staging, fr_image *image);

/* Where to compute output 0 channels-last (NULL when out of memory), and the call that then puts
 * it in the layout that it should have. */
float *fr_image_begin_output(fr_call *call, bool is_channels_last);
fr_status fr_image_end_output(fr_call *call, bool is_channels_last, const float *computed);

#endif
