/* The two ways in which Winograd's method cuts up a convolution. */
#include "ops/conv/winograd.h"

/* A position in the padding before the image has wrapped round to a huge one. */
static bool is_inside(const fr_window_axis *axis, size_t position) {
    return position < (size_t)axis->input;
}

static void move_to(fr_winograd_tile *output, size_t offset) {
    output->y += offset;
    output->residual = output->residual ? output->residual + offset : NULL;
}

/* ---- Squares: on the last two axes. In a volume, each tap on the first axis is a piece. ---- */

#define SIDE FR_WINOGRAD_TILE
#define PATCH FR_WINOGRAD_PATCH
#define SQUARE_TAPS 9

static const fr_window_axis *axis_down(const fr_window *window) {
    return &window->axes[window->rank - 2];
}

static const fr_window_axis *axis_deep(const fr_window *window) {
    return window->rank == 3 ? &window->axes[0] : &fr_unit_axis;
}

/* Planes are counted over all the images. */
typedef struct corner {
    size_t plane, row, column;
} corner;

static corner corner_of(const fr_tiling *tiling, size_t tile) {
    const fr_window_axis *axes = axis_down(&tiling->conv->window);
    const size_t down = fr_ceil_div((size_t)axes[0].output, SIDE);
    const size_t across = fr_ceil_div((size_t)axes[1].output, SIDE);
    return (corner){tile / across / down, tile / across % down * SIDE, tile % across * SIDE};
}

/* `plane` is NULL in the padding. */
static void find_patch(const fr_tiling *tiling, const float *plane, corner at,
                       const float **pixels) {
    const fr_window_axis *down = axis_down(&tiling->conv->window), *across = down + 1;
    const size_t channels = tiling->conv->group_inputs;
    for (size_t i = 0; i < PATCH; i++) {
        for (size_t j = 0; j < PATCH; j++) {
            const size_t row = at.row + i - (size_t)down->pad_begin;
            const size_t column = at.column + j - (size_t)across->pad_begin;
            pixels[i * PATCH + j] = plane && is_inside(down, row) && is_inside(across, column)
                                        ? plane + (row * (size_t)across->input + column) * channels
                                        : tiling->zeros;
        }
    }
}

static void transform_square_patch(const fr_tiling *tiling, size_t tile, float *points,
                                   size_t point_stride) {
    const fr_window *window = &tiling->conv->window;
    const fr_window_axis *deep = axis_deep(window), *axes = axis_down(window);
    const size_t channels = tiling->conv->group_inputs;
    const size_t plane_stride = (size_t)(axes[0].input * axes[1].input) * channels;
    const corner at = corner_of(tiling, tile);
    const float *image =
        tiling->x + at.plane / (size_t)deep->output * window->input_count * channels;
    size_t position =
        at.plane % (size_t)deep->output * (size_t)deep->stride - (size_t)deep->pad_begin;
    for (size_t piece = 0; piece < tiling->pieces; piece++, position += (size_t)deep->dilation) {
        const float *pixels[PATCH * PATCH];
        find_patch(tiling, is_inside(deep, position) ? image + position * plane_stride : NULL, at,
                   pixels);
        tiling->kernels->square_input(points + piece * channels, point_stride, pixels, channels);
    }
}

static void transform_square_filter(const fr_tiling *tiling, const fr_winograd_filter *filter,
                                    size_t piece, size_t pass) {
    fr_winograd_filter part = *filter;
    part.taps += piece * SQUARE_TAPS * filter->tap_stride;
    tiling->kernels->square_filter(&part, pass);
}

static bool transform_square(const fr_tiling *tiling, size_t tile, fr_winograd_tile output) {
    const fr_window_axis *axes = axis_down(&tiling->conv->window);
    const size_t height = (size_t)axes[0].output, width = (size_t)axes[1].output;
    const corner at = corner_of(tiling, tile);
    output.pixel_stride = tiling->conv->group_outputs;
    output.row_stride = width * output.pixel_stride;
    output.height = FR_MIN(SIDE, height - at.row);
    output.width = FR_MIN(SIDE, width - at.column);
    move_to(&output, ((at.plane * height + at.row) * width + at.column) * output.pixel_stride);
    return tiling->kernels->square_output(&output);
}

bool fr_tile_in_squares(const fr_convolution *conv, fr_tiling *tiling) {
    if (conv->window.rank != 2 && conv->window.rank != 3)
        return false;
    const fr_window_axis *deep = axis_deep(&conv->window), *axes = axis_down(&conv->window);
    for (int i = 0; i < 2; i++)
        if (axes[i].kernel != 3 || axes[i].stride != 1 || axes[i].dilation != 1)
            return false;
    *tiling = (fr_tiling){.conv = conv,
                          .tiles_per_image = (size_t)deep->output *
                                             fr_ceil_div((size_t)axes[0].output, SIDE) *
                                             fr_ceil_div((size_t)axes[1].output, SIDE),
                          .points = PATCH * PATCH,
                          .points_per_pass = PATCH,
                          .pieces = (size_t)deep->kernel,
                          .transform_patch = transform_square_patch,
                          .transform_filter = transform_square_filter,
                          .transform_tile = transform_square};
    return true;
}

/* ---- Lines: a tile's outputs, like the taps, are a dilation apart ---- */

#define LINE_POINTS FR_WINOGRAD_LINE_POINTS

static size_t line_length(const fr_tiling *tiling) {
    return LINE_POINTS + 1 - tiling->piece_taps;
}

static size_t tiles_along_axis(const fr_tiling *tiling) {
    const size_t dilation = (size_t)tiling->axis->dilation;
    return dilation *
           fr_ceil_div(fr_ceil_div((size_t)tiling->axis->output, dilation), line_length(tiling));
}

/* On the earlier axes with the batch, on the filter's axis, and on the later ones. */
typedef struct line_start {
    size_t outer, position, inner;
} line_start;

static line_start start_of(const fr_tiling *tiling, size_t tile) {
    const size_t along = tiles_along_axis(tiling), index = tile / tiling->inner_count % along;
    const size_t phase = index % (size_t)tiling->axis->dilation;
    return (line_start){tile / tiling->inner_count / along,
                        (index - phase) * line_length(tiling) + phase, tile % tiling->inner_count};
}

static void transform_line_patch(const fr_tiling *tiling, size_t tile, float *points,
                                 size_t point_stride) {
    const fr_window_axis *axis = tiling->axis;
    const size_t channels = tiling->conv->group_inputs, step = tiling->inner_count * channels;
    const line_start at = start_of(tiling, tile);
    const float *line = tiling->x + at.outer * (size_t)axis->input * step + at.inner * channels;
    for (size_t piece = 0; piece < tiling->pieces; piece++) {
        const float *pixels[LINE_POINTS];
        for (size_t i = 0; i < LINE_POINTS; i++) {
            const size_t position = at.position - (size_t)axis->pad_begin +
                                    (piece * tiling->piece_taps + i) * (size_t)axis->dilation;
            pixels[i] = is_inside(axis, position) ? line + position * step : tiling->zeros;
        }
        tiling->kernels->line_input(points + piece * channels, point_stride, pixels, channels);
    }
}

static void transform_line_filter(const fr_tiling *tiling, const fr_winograd_filter *filter,
                                  size_t piece, size_t pass) {
    (void)pass;
    const size_t first = piece * tiling->piece_taps;
    fr_winograd_filter part = *filter;
    part.taps += first * filter->tap_stride;
    tiling->kernels->line_filter(&part, tiling->piece_taps,
                                 FR_MIN(tiling->piece_taps, (size_t)tiling->axis->kernel - first));
}

static bool transform_line(const fr_tiling *tiling, size_t tile, fr_winograd_tile output) {
    const size_t count = (size_t)tiling->axis->output, dilation = (size_t)tiling->axis->dilation;
    const size_t channels = tiling->conv->group_outputs;
    const line_start at = start_of(tiling, tile);
    if (at.position >= count)
        return true;
    output.pixel_stride = dilation * tiling->inner_count * channels;
    output.width = FR_MIN(line_length(tiling), fr_ceil_div(count - at.position, dilation));
    move_to(&output,
            ((at.outer * count + at.position) * tiling->inner_count + at.inner) * channels);
    return tiling->kernels->line_output(&output, line_length(tiling));
}

bool fr_tile_in_lines(const fr_convolution *conv, fr_tiling *tiling) {
    const fr_window *window = &conv->window;
    *tiling = (fr_tiling){.conv = conv,
                          .points = LINE_POINTS,
                          .points_per_pass = LINE_POINTS,
                          .transform_patch = transform_line_patch,
                          .transform_filter = transform_line_filter,
                          .transform_tile = transform_line,
                          .inner_count = 1};
    for (const fr_window_axis *axis = window->axes; axis < window->axes + window->rank; axis++) {
        if (axis->stride != 1)
            return false;
        if (!tiling->axis && axis->kernel >= 3)
            tiling->axis = axis;
        else if (axis->kernel != 1 || axis->input != axis->output)
            return false;
        else if (tiling->axis)
            tiling->inner_count *= (size_t)axis->output;
    }
    if (!tiling->axis || tiling->axis->dilation > tiling->axis->output)
        return false;
    tiling->pieces = fr_ceil_div((size_t)tiling->axis->kernel, FR_WINOGRAD_MOST_LINE_TAPS);
    tiling->piece_taps = fr_ceil_div((size_t)tiling->axis->kernel, tiling->pieces);
    tiling->tiles_per_image =
        window->output_count / (size_t)tiling->axis->output * tiles_along_axis(tiling);
    return true;
}
