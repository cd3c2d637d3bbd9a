#include "ops/movement/indexing.h"

#include <string.h>

static fr_status check_index(fr_call *call, int64_t index, int axis) {
    const fr_value *data = call->inputs[0];
    if (index >= -data->dims[axis] && index < data->dims[axis])
        return FR_OK;
    return fr_bad_data(call, "index %" PRId64 " is out of range for axis %d of shape %s", index,
                       axis, fr_value_shape_text(data).text);
}

static int64_t wrap(int64_t index, int64_t size) {
    return index < 0 ? index + size : index;
}

fr_status fr_read_positions(fr_call *call, int axis, const int64_t **positions) {
    const size_t count = call->inputs[1]->count;
    const int64_t size = call->inputs[0]->dims[axis];
    const int64_t *indices = *positions = fr_call_read(call, 1, FR_INT64);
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
        wrapped[i] = wrap(indices[i], size);
    }
    *positions = wrapped;
    return FR_OK;
}

fr_status fr_read_tuple_positions(fr_call *call, int batch_rank, const int64_t **positions) {
    const fr_value *x = call->inputs[0], *tuples = call->inputs[1];
    const int end_axis = batch_rank + (int)tuples->dims[tuples->rank - 1];
    const size_t batch_count = fr_value_span(tuples, 0, batch_rank);
    const size_t tuple_count = fr_value_span(tuples, batch_rank, tuples->rank - 1);
    const int64_t *index = fr_call_read(call, 1, FR_INT64);
    int64_t *next = FR_SCRATCH(call, int64_t, batch_count *tuple_count);
    if (!index || !next)
        return fr_out_of_memory(call->err);
    *positions = next;
    for (size_t batch = 0; batch < batch_count; batch++) {
        for (size_t tuple = 0; tuple < tuple_count; tuple++) {
            int64_t position = (int64_t)batch;
            for (int axis = batch_rank; axis < end_axis; axis++, index++) {
                const int64_t size = x->dims[axis], coordinate = wrap(*index, size);
                if ((uint64_t)coordinate >= (uint64_t)size)
                    return check_index(call, *index, axis);
                position = position * size + coordinate;
            }
            *next++ = position;
        }
    }
    return FR_OK;
}

fr_status fr_infer_tuple_slices(fr_inference *inference, int64_t batch_rank, fr_info *slices) {
    const fr_info *x = inference->inputs[0], *tuples = inference->inputs[1];
    FR_TRY(fr_expect_dtype(inference, 1, FR_INDICES));
    FR_TRY(fr_expect_rank(inference, 1, (int)batch_rank + 1, FR_MAX_RANK));
    const int64_t length = fr_dim_or(tuples->dims[tuples->rank - 1], -1);
    bool fits = FR_MAX(length, 0) <= x->rank - batch_rank;
    for (int axis = 0; fits && axis < batch_rank; axis++)
        fits = !fr_dim_differ(x->dims[axis], tuples->dims[axis]);
    if (!fits)
        return fr_bad_shape(
            inference, "indices of shape %s do not suit data of shape %s with %d batch axes",
            fr_info_shape_text(tuples).text, fr_info_shape_text(x).text, (int)batch_rank);
    fr_info_set_tensor(slices, x->dtype, FR_UNKNOWN_RANK);
    if (length < 0)
        return FR_OK;
    FR_TRY(fr_expect_output_rank(inference, tuples->rank - 1 + x->rank - batch_rank - length));
    fr_info_set_like(slices, x->dtype, tuples);
    slices->rank--;
    for (int64_t axis = batch_rank + length; axis < x->rank; axis++)
        slices->dims[slices->rank++] = x->dims[axis];
    return FR_OK;
}

fr_status fr_expect_index_vector(fr_inference *inference, int input, fr_dim length) {
    const fr_info *info = inference->inputs[input];
    FR_TRY(fr_expect_dtype(inference, input, FR_INDICES));
    FR_TRY(fr_expect_rank(inference, input, 1, 1));
    if (!info || !fr_dim_differ(info->dims[0], length))
        return FR_OK;
    return fr_bad_shape(inference, "input %d must have shape [%" PRId64 "], but has %s", input,
                        length.bits, fr_info_shape_text(info).text);
}

FR_INLINE void move_slices(char *target, const char *source, const int64_t *positions, size_t count,
                           size_t slice_bytes, bool scatters) {
    for (size_t i = 0; i < count; i++)
        memcpy(target + (scatters ? (size_t)positions[i] : i) * slice_bytes,
               source + (scatters ? i : (size_t)positions[i]) * slice_bytes, slice_bytes);
}

FR_INLINE void move_block(char *target, const char *source, const int64_t *positions, size_t count,
                          size_t slice_bytes, bool scatters) {
    switch (slice_bytes) {
    case 1: move_slices(target, source, positions, count, 1, scatters); break;
    case 2: move_slices(target, source, positions, count, 2, scatters); break;
    case 4: move_slices(target, source, positions, count, 4, scatters); break;
    case 8: move_slices(target, source, positions, count, 8, scatters); break;
    case 16: move_slices(target, source, positions, count, 16, scatters); break;
    default: move_slices(target, source, positions, count, slice_bytes, scatters); break;
    }
}

static void gather_block(char *target, const char *source, const int64_t *positions, size_t count,
                         size_t slice_bytes) {
    move_block(target, source, positions, count, slice_bytes, false);
}

void fr_scatter_block(char *target, const char *source, const int64_t *positions, size_t count,
                      size_t slice_bytes) {
    move_block(target, source, positions, count, slice_bytes, true);
}

typedef struct gather_job {
    char *target;
    const char *source;
    const int64_t *positions;
    size_t position_count, matrix_bytes, slice_bytes;
} gather_job;

static void gather_task(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const gather_job *job = context;
    const char *matrix = job->source + begin / job->position_count * job->matrix_bytes;
    for (size_t first = begin % job->position_count; begin < end; first = 0) {
        const size_t count = FR_MIN(job->position_count - first, end - begin);
        gather_block(job->target + begin * job->slice_bytes, matrix, job->positions + first, count,
                     job->slice_bytes);
        begin += count;
        matrix += job->matrix_bytes;
    }
}

void fr_gather_slices(fr_call *call, const int64_t *positions, size_t position_count, size_t size,
                      size_t slice_count) {
    const fr_value *x = call->inputs[0], *y = call->outputs[0];
    if (y->count == 0)
        return;
    const size_t slice_bytes = slice_count * fr_dtype_size(x->dtype);
    /* One position makes a strided copy, as in x[:, 0]. */
    if (position_count == 1) {
        fr_copy_rows(call->kernels, call->pool, y->data, slice_bytes,
                     (const char *)x->data + (size_t)positions[0] * slice_bytes, size * slice_bytes,
                     y->count / slice_count, slice_bytes);
        return;
    }
    const gather_job job = {.target = y->data,
                            .source = x->data,
                            .positions = positions,
                            .position_count = position_count,
                            .matrix_bytes = size * slice_bytes,
                            .slice_bytes = slice_bytes};
    fr_parallel(call->pool, y->count / slice_count, 2 + slice_bytes / 8, gather_task, &job);
}

fr_status fr_infer_element_indices(fr_inference *inference, int64_t given_axis) {
    const fr_info *x = inference->inputs[0], *indices = inference->inputs[1];
    int axis;
    FR_TRY(fr_resolve_axis(given_axis, x->rank, &axis, inference->err));
    FR_TRY(fr_expect_dtype(inference, 1, FR_INDICES));
    FR_TRY(fr_expect_rank(inference, 1, x->rank, x->rank));
    for (int i = 0; i < x->rank; i++)
        if (i != axis && fr_dim_or(indices->dims[i], 0) > fr_dim_or(x->dims[i], INT64_MAX))
            return fr_bad_shape(inference, "indices of shape %s exceed data of shape %s on axis %d",
                                fr_info_shape_text(indices).text, fr_info_shape_text(x).text, i);
    return FR_OK;
}

fr_status fr_element_walk_init(fr_element_walk *walk, fr_call *call, int64_t given_axis) {
    const fr_value *x = call->inputs[0];
    walk->rank = x->rank;
    walk->axis = fr_axis(given_axis, x->rank);
    fr_extent_init(&walk->extent, x);
    walk->axis_size = x->dims[walk->axis];
    walk->axis_stride = walk->extent.strides[walk->axis];
    walk->extent.strides[walk->axis] = 0;
    for (int axis = 0; axis < x->rank; axis++)
        walk->extent.dims[axis] = (size_t)call->inputs[1]->dims[axis];
    atomic_init(&walk->has_failed, false);
    walk->indices = fr_call_read(call, 1, FR_INT64);
    return walk->indices ? FR_OK : fr_out_of_memory(call->err);
}

/* Writes positions to `target`; or, if `element_bytes` is not 0, the source's elements there. */
FR_INLINE bool walk_range(fr_element_walk *walk, size_t begin, size_t count, void *target,
                          const char *source, size_t element_bytes) {
    const fr_extent *extent = &walk->extent;
    const int last = walk->rank - 1;
    size_t place[FR_MAX_RANK] = {0};
    int64_t base = 0;
    size_t rest = begin;
    for (int axis = last; rest; rest /= extent->dims[axis--]) {
        place[axis] = rest % extent->dims[axis];
        base += (int64_t)place[axis] * extent->strides[axis];
    }
    const int64_t *indices = walk->indices + begin;
    const int64_t size = walk->axis_size, stride = walk->axis_stride, step = extent->strides[last];
    for (size_t i = 0; i < count;) {
        const size_t row_end = FR_MIN(count, i + extent->dims[last] - place[last]);
        for (; i < row_end; i++, base += step) {
            int64_t coordinate = indices[i];
            if (__builtin_expect((uint64_t)coordinate >= (uint64_t)size, false)) {
                if (coordinate >= size || coordinate < -size) {
                    atomic_store(&walk->has_failed, true);
                    return false;
                }
                coordinate += size;
            }
            const int64_t position = base + coordinate * stride;
            if (element_bytes)
                memcpy((char *)target + i * element_bytes,
                       source + (size_t)position * element_bytes, element_bytes);
            else
                ((int64_t *)target)[i] = position;
        }
        place[last] = extent->dims[last];
        for (int axis = last; axis > 0 && place[axis] == extent->dims[axis]; axis--) {
            base += extent->strides[axis - 1] - (int64_t)place[axis] * extent->strides[axis];
            place[axis] = 0;
            place[axis - 1]++;
        }
    }
    return true;
}

bool fr_element_walk_block(fr_element_walk *walk, size_t begin, size_t count, int64_t *positions) {
    return walk_range(walk, begin, count, positions, NULL, 0);
}

void fr_element_walk_gather(fr_element_walk *walk, size_t begin, size_t end, char *target,
                            const char *source, size_t element_bytes) {
    if (element_bytes == 4) {
        walk_range(walk, begin, end - begin, target + begin * 4, source, 4);
        return;
    }
    int64_t positions[FR_WALK_BLOCK];
    for (; begin < end; begin += FR_WALK_BLOCK) {
        const size_t count = FR_MIN(FR_WALK_BLOCK, end - begin);
        if (!fr_element_walk_block(walk, begin, count, positions))
            return;
        gather_block(target + begin * element_bytes, source, positions, count, element_bytes);
    }
}

fr_status fr_element_walk_finish(fr_element_walk *walk, fr_call *call) {
    for (size_t i = 0; atomic_load(&walk->has_failed) && i < call->inputs[1]->count; i++)
        FR_TRY(check_index(call, walk->indices[i], walk->axis));
    return FR_OK;
}
