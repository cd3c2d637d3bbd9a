#include "ops/image/sampler.h"

#include "tensor/real.h"

#define MOST_AXIS_TAPS 4
#define CUBIC_A (-0.75)

typedef struct axis_taps {
    int32_t offsets[MOST_AXIS_TAPS];
    double weights[MOST_AXIS_TAPS];
} axis_taps;

fr_status fr_sampler_attach(fr_sampler *sampler, fr_call *call, const fr_value *image,
                            size_t point_count) {
    const fr_resample_kernels *kernels = call->kernels->resample;
    sampler->rank = image->rank - 2;
    sampler->dims = image->dims + 2;
    sampler->plane_size = fr_value_span(image, 2, image->rank);
    sampler->tap_count = (size_t)1 << (sampler->mode * sampler->rank);
    sampler->kernels = sampler->is_double ? &kernels->f64 : &kernels->f32;
    if (!sampler->plane_size || sampler->plane_size > INT32_MAX)
        return fr_bad_data(call, "the image must have from 1 to %d pixels, but its shape is %s",
                           INT32_MAX, fr_value_shape_text(image).text);
    sampler->table_entries = fr_size_mul(point_count, sampler->tap_count);
    sampler->tables = fr_call_thread_scratch(
        call,
        fr_size_mul(sampler->table_entries, sizeof(int32_t) + fr_real_size(sampler->is_double)),
        &sampler->table_stride);
    return sampler->tables ? FR_OK : fr_out_of_memory(call->err);
}

fr_tap_table fr_sampler_table(const fr_sampler *sampler, size_t thread, size_t point_count) {
    char *weights = sampler->tables + thread * sampler->table_stride;
    void *positions = weights + sampler->table_entries * fr_real_size(sampler->is_double);
    return (fr_tap_table){point_count, positions, weights};
}

fr_tap_table fr_sampler_skip(const fr_sampler *sampler, fr_tap_table table, size_t tap_count) {
    table.positions += tap_count * table.count;
    table.weights += tap_count * table.count * fr_real_size(sampler->is_double);
    return table;
}

static double reflect(double x, double low, double high) {
    const double span = high - low, phase = fmod(fabs(x - low), 2 * span);
    return isnan(phase) ? 0 : high - fabs(phase - span);
}

/* Brings a coordinate that is outside the image into it, or with zero padding close to it. */
static double confine(const fr_sampler *sampler, double x, double last) {
    const double margin = sampler->aligns_corners ? 0 : 0.5;
    if (x >= -margin && x <= last + margin)
        return x;
    switch (sampler->padding) {
    case FR_OUTSIDE_BORDER: return x > last ? last : 0;
    case FR_OUTSIDE_REFLECTION: return reflect(x, -margin, last + margin);
    default: return x > -MOST_AXIS_TAPS ? FR_MIN(x, last + MOST_AXIS_TAPS) : -MOST_AXIS_TAPS;
    }
}

static void weigh_axis(const fr_sampler *sampler, double x, int64_t length, int64_t stride,
                       axis_taps *taps) {
    const fr_sampling mode = sampler->mode;
    *taps = (axis_taps){0};
    const double last = (double)(length - 1);
    x = confine(sampler, mode == FR_SAMPLE_NEAREST ? rint(x) : x, last);
    const int64_t first = (int64_t)floor(x) - (mode == FR_SAMPLE_CUBIC);
    for (int t = 0; t < 1 << mode; t++) {
        int64_t position = first + t;
        const double distance = fabs(x - (double)position);
        taps->weights[t] = mode == FR_SAMPLE_CUBIC    ? fr_cubic_weight(distance, CUBIC_A)
                           : mode == FR_SAMPLE_LINEAR ? 1 - distance
                                                      : 1;
        if (position < 0 || position >= length) {
            const bool is_zero = sampler->padding == FR_OUTSIDE_ZEROS;
            position = is_zero ? 0 : (int64_t)confine(sampler, (double)position, last);
            taps->weights[t] = is_zero ? 0 : taps->weights[t];
        }
        taps->offsets[t] = (int32_t)(position * stride);
    }
}

FR_INLINE void set_tap(const fr_sampler *sampler, fr_tap_table table, size_t entry,
                       int32_t position, double weight) {
    table.positions[entry] = position;
    fr_real_set(table.weights, sampler->is_double, entry, weight);
}

static void weigh_anywhere(const fr_sampler *sampler, const double *coordinates, double gain,
                           fr_tap_table table, size_t point) {
    const int rank = sampler->rank, bits = (int)sampler->mode;
    axis_taps axes[FR_MAX_RANK];
    int64_t stride = 1;
    for (int axis = rank; axis-- > 0; stride *= sampler->dims[axis])
        weigh_axis(sampler, coordinates[axis], sampler->dims[axis], stride, &axes[axis]);
    for (size_t tap = 0; tap < sampler->tap_count; tap++) {
        int32_t position = 0;
        double weight = gain;
        for (int axis = 0; axis < rank; axis++) {
            const size_t own = tap >> (bits * axis) & ((1U << bits) - 1);
            position += axes[axis].offsets[own];
            weight *= axes[axis].weights[own];
        }
        set_tap(sampler, table, tap * table.count + point, position, weight);
    }
}

/* For a point of a plane whose nearest or linear taps are all inside it. */
static void weigh_inside_plane(const fr_sampler *sampler, const double *at, double gain,
                               fr_tap_table table, size_t point) {
    const int32_t width = (int32_t)sampler->dims[1];
    if (sampler->mode == FR_SAMPLE_NEAREST) {
        set_tap(sampler, table, point, (int32_t)rint(at[0]) * width + (int32_t)rint(at[1]), gain);
        return;
    }
    const int32_t row = (int32_t)at[0], column = (int32_t)at[1], corner = row * width + column;
    const double down = at[0] - row, right = at[1] - column;
    const double upper = gain * (1 - down), lower = gain * down;
    set_tap(sampler, table, point, corner, upper * (1 - right));
    set_tap(sampler, table, table.count + point, corner + width, lower * (1 - right));
    set_tap(sampler, table, 2 * table.count + point, corner + 1, upper * right);
    set_tap(sampler, table, 3 * table.count + point, corner + width + 1, lower * right);
}

void fr_sampler_weigh(const fr_sampler *sampler, const double *coordinates, double gain,
                      fr_tap_table table, size_t point) {
    if (sampler->rank == 2 && sampler->mode != FR_SAMPLE_CUBIC && coordinates[0] >= 0 &&
        coordinates[1] >= 0 && coordinates[0] < (double)(sampler->dims[0] - 1) &&
        coordinates[1] < (double)(sampler->dims[1] - 1))
        weigh_inside_plane(sampler, coordinates, gain, table, point);
    else
        weigh_anywhere(sampler, coordinates, gain, table, point);
}
