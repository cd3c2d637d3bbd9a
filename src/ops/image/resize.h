/* What the parts of Resize share. resize.c works out the geometry of each axis, and
 * resize_nearest.c or resize_filter.c computes the elements. */
#ifndef FR_OPS_IMAGE_RESIZE_H
#define FR_OPS_IMAGE_RESIZE_H

#include "kernels/resample.h"
#include "ops/op.h"

/* Each enumeration follows the order of its attribute's choices. */
typedef enum fr_resize_mode { FR_RESIZE_NEAREST, FR_RESIZE_LINEAR, FR_RESIZE_CUBIC } fr_resize_mode;

typedef enum fr_resize_transform {
    FR_RESIZE_HALF_PIXEL,
    FR_RESIZE_HALF_PIXEL_SYMMETRIC,
    FR_RESIZE_PYTORCH_HALF_PIXEL,
    FR_RESIZE_ALIGN_CORNERS,
    FR_RESIZE_ASYMMETRIC,
    FR_RESIZE_TF_HALF_PIXEL,
    FR_RESIZE_CROP
} fr_resize_transform;

typedef enum fr_resize_rounding {
    FR_RESIZE_PREFER_FLOOR,
    FR_RESIZE_PREFER_CEIL,
    FR_RESIZE_FLOOR,
    FR_RESIZE_CEIL,
    FR_RESIZE_CEIL_IF_SHRINKING /* before opset 11 */
} fr_resize_rounding;

typedef enum fr_resize_policy {
    FR_RESIZE_STRETCH,
    FR_RESIZE_NOT_LARGER,
    FR_RESIZE_NOT_SMALLER
} fr_resize_policy;

typedef struct fr_resize_attrs {
    fr_resize_mode mode;
    fr_resize_transform transform;
    fr_resize_rounding rounding;
    fr_resize_policy policy;
    bool antialiases, excludes_outside;
    bool has_fractional_length; /* from opset 19, input length times scale is not rounded down */
    float cubic_a, extrapolation;
    fr_ints axes;
    fr_floats scales;                         /* an attribute before opset 9 */
    int roi_input, scales_input, sizes_input; /* 0 if this opset has none */
} fr_resize_attrs;

typedef struct fr_resize_axis {
    size_t in, out;
    /* The scale as a fraction, so that coordinates that are whole numbers come out whole. */
    double numerator, denominator;
    double length;     /* `out`, perhaps before it was rounded */
    double start, end; /* of the region of interest */
    bool changes;
} fr_resize_axis;

/* Where in the input an output position lies. */
double fr_resize_coordinate(const fr_resize_attrs *resize, const fr_resize_axis *axis,
                            size_t position);

/* The input position that each output position picks, in the call's scratch; NULL if that fails. */
const int32_t *fr_resize_positions(fr_call *call, const fr_resize_axis *axis);

/* The filter of an axis, in the call's scratch, with weights of `element_bytes`. With `lanes` above
 * 1, each position stands for that many elements, which get an entry each. */
fr_status fr_resize_taps(fr_call *call, const fr_resize_axis *axis, size_t lanes,
                         size_t element_bytes, fr_taps *taps);

/* These take an axis for each of the input's. */
fr_status fr_resize_measure(fr_call *call, fr_resize_axis *axes);
fr_status fr_resize_nearest(fr_call *call, const fr_resize_axis *axes);
fr_status fr_resize_filter(fr_call *call, const fr_resize_axis *axes);

#endif
