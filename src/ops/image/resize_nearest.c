/* Resize by the nearest neighbour, in one pass over the output.
 *
 * The output is cut into lines along the last axis that changes; the axes after it form blocks that
 * are copied whole. A line with the same source as the one before is a copy of that one. */
#include <string.h>

#include "kernels/resample.h"
#include "ops/image/resize.h"

typedef struct nearest_job {
    const fr_resample_kernels *kernels;
    const fr_resize_axis *axes;
    const char *x;
    char *y;
    int line_axis;
    size_t block_bytes;
    size_t repeats; /* if a line is each 4-byte block so many times over, else 0 */
    const int32_t *positions[FR_MAX_RANK]; /* NULL for an axis that does not change */
} nearest_job;

static double round_coordinate(fr_resize_rounding rounding, const fr_resize_axis *axis, double x) {
    switch (rounding) {
    case FR_RESIZE_PREFER_FLOOR: return ceil(x - 0.5);
    case FR_RESIZE_PREFER_CEIL: return floor(x + 0.5);
    case FR_RESIZE_FLOOR: return floor(x);
    case FR_RESIZE_CEIL: return ceil(x);
    default: return axis->numerator < axis->denominator ? ceil(x) : floor(x);
    }
}

const int32_t *fr_resize_positions(fr_call *call, const fr_resize_axis *axis) {
    const fr_resize_attrs *resize = call->attrs;
    int32_t *positions = FR_SCRATCH(call, int32_t, axis->out);
    const double last = (double)axis->in - 1;
    for (size_t i = 0; positions && i < axis->out; i++) {
        const double nearest =
            round_coordinate(resize->rounding, axis, fr_resize_coordinate(resize, axis, i));
        positions[i] = nearest > 0 ? (int32_t)FR_MIN(nearest, last) : 0;
    }
    return positions;
}

static size_t count_repeats(const fr_resize_axis *axis, const int32_t *positions) {
    const size_t repeats = axis->out / axis->in;
    if (axis->out % axis->in)
        return 0;
    for (size_t i = 0; i < axis->in; i++)
        if ((size_t)positions[i * repeats] != i || (size_t)positions[(i + 1) * repeats - 1] != i)
            return 0;
    return repeats;
}

static size_t source_line(const nearest_job *job, const size_t *index) {
    size_t line = 0;
    for (int axis = 0; axis < job->line_axis; axis++)
        line = line * job->axes[axis].in +
               (job->positions[axis] ? (size_t)job->positions[axis][index[axis]] : index[axis]);
    return line;
}

static void pick_lines(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const nearest_job *job = context;
    const fr_resize_axis *along = &job->axes[job->line_axis];
    const size_t line_bytes = along->out * job->block_bytes;
    size_t index[FR_MAX_RANK], rest = begin, previous = SIZE_MAX;
    for (int axis = job->line_axis; axis-- > 0; rest /= job->axes[axis].out)
        index[axis] = rest % job->axes[axis].out;
    for (size_t line = begin; line < end; line++) {
        const size_t source = source_line(job, index);
        const char *x = job->x + source * along->in * job->block_bytes;
        char *y = job->y + line * line_bytes;
        if (source == previous)
            memcpy(y, y - line_bytes, line_bytes);
        else if (job->repeats)
            job->kernels->repeat_32(y, x, along->in, job->repeats);
        else
            job->kernels->pick(y, x, job->positions[job->line_axis], along->out, job->block_bytes);
        previous = source;
        for (int axis = job->line_axis; axis-- > 0 && ++index[axis] == job->axes[axis].out;)
            index[axis] = 0;
    }
}

fr_status fr_resize_nearest(fr_call *call, const fr_resize_axis *axes) {
    const fr_value *y = call->outputs[0];
    nearest_job job = {
        .kernels = call->kernels->resample, .axes = axes, .x = call->inputs[0]->data, .y = y->data};
    for (int axis = 0; axis < y->rank; axis++) {
        if (!axes[axis].changes)
            continue;
        job.line_axis = axis;
        job.positions[axis] = fr_resize_positions(call, &axes[axis]);
        if (!job.positions[axis])
            return fr_out_of_memory(call->err);
    }
    const fr_resize_axis *along = &axes[job.line_axis];
    const int32_t *positions = job.positions[job.line_axis];
    job.block_bytes = fr_value_span(y, job.line_axis + 1, y->rank) * fr_dtype_size(y->dtype);
    if (positions && job.block_bytes == 4 && fr_dtype_size(y->dtype) == 4)
        job.repeats = count_repeats(along, positions);
    fr_parallel(call->pool, fr_value_span(y, 0, job.line_axis),
                along->out * (job.block_bytes / 8 + 1) + 20, pick_lines, &job);
    return FR_OK;
}
