/* The geometry of a sliding window, shared by convolutions and pooling. */
#ifndef FR_OPS_CONV_WINDOW_H
#define FR_OPS_CONV_WINDOW_H

#include "ops/op.h"

#define FR_MAX_SPATIAL (FR_MAX_RANK - 3)

typedef enum fr_auto_pad {
    FR_PAD_EXPLICIT,
    FR_PAD_SAME_UPPER,
    FR_PAD_SAME_LOWER,
    FR_PAD_VALID
} fr_auto_pad;

/* A list that is absent has its default on every axis. */
typedef struct fr_window_attrs {
    fr_ints kernel, strides, dilations, pads;
    fr_auto_pad auto_pad;
    bool rounds_up;
    bool is_transposed;
    fr_ints output_padding, output_shape; /* of a transposed window */
} fr_window_attrs;

/* Reads kernel_shape, strides, dilations, pads and auto_pad; and, if `is_transposed` is already
 * set, output_padding and output_shape. */
fr_status fr_window_parse(fr_parser *parser, fr_window_attrs *window);

/* The output's spatial sizes. `kernel` is the weights' spatial shape, or NULL for pooling. */
fr_status fr_window_infer(fr_inference *inference, const fr_window_attrs *window, int rank,
                          const fr_dim *input, const fr_dim *kernel, fr_dim *output);

/* Output position o and tap k meet input position o * stride + k * dilation - pad_begin. In a
 * transposed window, input and output swap places in that formula. */
typedef struct fr_window_axis {
    int64_t input, output, kernel, stride, dilation, pad_begin, pad_end;
} fr_window_axis;

/* Stands in for an axis that a window lacks. */
extern const fr_window_axis fr_unit_axis;

typedef struct fr_window {
    int rank;
    size_t input_count, output_count, tap_count; /* products over the axes */
    fr_window_axis axes[FR_MAX_SPATIAL];
} fr_window;

/* For spatial sizes that fr_window_infer has passed. */
void fr_window_resolve(fr_window *window, const fr_window_attrs *attrs, int rank,
                       const int64_t *input, const int64_t *kernel, const int64_t *output);

/* The taps [*first, *end) of an output position that fall inside the input. */
static inline void fr_window_taps_inside(const fr_window_axis *axis, int64_t position,
                                         int64_t *first, int64_t *end) {
    const int64_t start = position * axis->stride - axis->pad_begin, room = axis->input - start;
    const int64_t step = axis->dilation;
    *first = start >= 0 ? 0 : (-start + step - 1) / step;
    *end = room > (axis->kernel - 1) * step ? axis->kernel : (FR_MAX(room, 0) + step - 1) / step;
    *end = FR_MAX(*end, *first);
}

/* The end of the run of output positions, from this one on, whose taps are all inside the input; or
 * the next position, if this one has a tap outside. */
static inline int64_t fr_window_run_end(const fr_window_axis *axis, int64_t position) {
    const int64_t start = position * axis->stride - axis->pad_begin;
    const int64_t slack = axis->input - 1 - start - (axis->kernel - 1) * axis->dilation;
    return start < 0 || slack < 0 ? position + 1
                                  : FR_MIN(position + slack / axis->stride + 1, axis->output);
}

/* Steps a position through `limits` in row-major order. False, and all zeros, after the last. */
static inline bool fr_next_position(int64_t *position, const int64_t *limits, int rank) {
    for (int axis = rank; axis-- > 0;) {
        if (++position[axis] < limits[axis])
            return true;
        position[axis] = 0;
    }
    return false;
}

#endif
