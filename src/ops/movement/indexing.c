#include "ops/movement/indexing.h"

#include <string.h>

static fr_status check_index(fr_call *call, int64_t index, int axis) {
    const fr_value *data = call->inputs[0];
    if (index >= -data->dims[axis] && index < data->dims[axis])
        return FR_OK;
    return fr_bad_data(call, "index %" PRId64 " is out of range for axis %d of shape %s", index,
                       axis, fr_value_shape_text(data).text);
}

fr_status fr_read_positions(fr_call *call, int input, int axis, const int64_t **positions) {
    const size_t count = call->inputs[input]->count;
    const int64_t size = call->inputs[0]->dims[axis];
    const int64_t *indices = *positions = fr_call_read(call, input, FR_INT64);
    if (!indices)
        return fr_out_of_memory(call->err);
    size_t plain_count = 0;
    while (plain_count < count && (uint64_t)indices[plain_count] < (uint64_t)size)
        plain_count++;
    if (plain_count == count)
        return FR_OK;

    int64_t *wrapped = FR_SCRATCH(call, int64_t, count);
    if (!wrapped)
        return fr_out_of_memory(call->err);
    for (size_t i = 0; i < count; i++) {
        FR_TRY(check_index(call, indices[i], axis));
        wrapped[i] = indices[i] < 0 ? indices[i] + size : indices[i];
    }
    *positions = wrapped;
    return FR_OK;
}

typedef struct gather_job {
    char *target;
    const char *source;
    const int64_t *positions;
    size_t position_count, matrix_bytes, slice_bytes;
} gather_job;

FR_INLINE void gather_range(const gather_job *job, size_t begin, size_t end, size_t slice_bytes) {
    const size_t count = job->position_count, matrix_bytes = job->matrix_bytes;
    const int64_t *positions = job->positions;
    const char *matrix = job->source + begin / count * matrix_bytes;
    char *target = job->target + begin * slice_bytes;
    for (size_t first = begin % count; begin < end; first = 0, matrix += matrix_bytes) {
        const size_t last = FR_MIN(count, first + (end - begin));
        for (size_t i = first; i < last; i++, target += slice_bytes)
            memcpy(target, matrix + (size_t)positions[i] * slice_bytes, slice_bytes);
        begin += last - first;
    }
}

static void gather_task(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const gather_job *job = context;
    switch (job->slice_bytes) {
    case 1: gather_range(job, begin, end, 1); break;
    case 2: gather_range(job, begin, end, 2); break;
    case 4: gather_range(job, begin, end, 4); break;
    case 8: gather_range(job, begin, end, 8); break;
    case 16: gather_range(job, begin, end, 16); break;
    default: gather_range(job, begin, end, job->slice_bytes); break;
    }
}

void fr_gather_slices(fr_call *call, const int64_t *positions, size_t position_count, size_t size,
                      size_t slice_count) {
    const fr_value *x = call->inputs[0], *y = call->outputs[0];
    if (y->count == 0)
        return;
    const size_t slice_bytes = slice_count * fr_dtype_size(x->dtype);
    const gather_job job = {.target = y->data,
                            .source = x->data,
                            .positions = positions,
                            .position_count = position_count,
                            .matrix_bytes = size * slice_bytes,
                            .slice_bytes = slice_bytes};
    fr_parallel(call->pool, y->count / slice_count, 2 + slice_bytes / 8, gather_task, &job);
}
