/* The formats that ImageDecoder reads. */
#ifndef FR_OPS_IMAGE_DECODER_H
#define FR_OPS_IMAGE_DECODER_H

#include "ops/op.h"

typedef struct fr_picture {
    size_t height, width;
    uint8_t *rgb;     /* in the call's scratch */
    bool is_complete; /* stays false if the stream is corrupt */
} fr_picture;

/* The sizes are positive. */
static inline fr_status fr_picture_allocate(fr_call *call, fr_picture *picture, size_t height,
                                            size_t width) {
    *picture =
        (fr_picture){height, width,
                     FR_SCRATCH(call, uint8_t, fr_size_mul(fr_size_mul(height, width), 3)), false};
    return picture->rgb ? FR_OK : fr_out_of_memory(call->err);
}

/* These fail for lack of memory, of a library or of a feature, but not for a corrupt stream. */
fr_status fr_decode_bmp(fr_call *call, const uint8_t *bytes, size_t size, fr_picture *picture);
fr_status fr_decode_pnm(fr_call *call, const uint8_t *bytes, size_t size, fr_picture *picture);
fr_status fr_decode_jpeg(fr_call *call, const uint8_t *bytes, size_t size, fr_picture *picture);
fr_status fr_decode_png(fr_call *call, const uint8_t *bytes, size_t size, fr_picture *picture);

#endif
