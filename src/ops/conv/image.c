#include "ops/conv/image.h"

#include <string.h>

#include "ops/copy.h"

/* Below this, clearing a whole copy is quicker than clearing its margins one by one. */
#define SMALL_IMAGE_BYTES 16384

/* A strided box over the axes [batch, spatial..., channel, repeat]. */
typedef struct box {
    int rank;
    size_t dims[FR_MAX_RANK];
    ptrdiff_t strides[FR_MAX_RANK];
} box;

static box source_box(const fr_value *x, const fr_staging *staging) {
    box source = {.rank = x->rank + 1};
    ptrdiff_t stride = 1;
    for (int axis = x->rank; axis-- > 0; stride *= (ptrdiff_t)x->dims[axis]) {
        const int place = staging->is_channels_last || axis == 0 ? axis
                          : axis == 1                            ? x->rank - 1
                                                                 : axis - 1;
        source.dims[place] = (size_t)x->dims[axis];
        source.strides[place] = stride;
    }
    source.dims[x->rank] = staging->repeats;
    return source;
}

/* Returns the number of elements, or SIZE_MAX. */
static size_t pad_box(box *padded, const fr_staging *staging) {
    size_t count = 1;
    for (int axis = padded->rank; axis-- > 0;) {
        if (axis > 0 && axis < padded->rank - 2)
            padded->dims[axis] += (size_t)(staging->before[axis - 1] + staging->after[axis - 1]);
        padded->strides[axis] = (ptrdiff_t)count;
        count = fr_size_mul(count, padded->dims[axis]);
    }
    return count;
}

static void clear_margins(fr_call *call, float *data, box padded, const fr_staging *staging) {
    static const float zero = 0;
    static const ptrdiff_t unmoving[FR_MAX_RANK] = {0};
    for (int axis = 1; axis < padded.rank - 2; axis++) {
        const size_t size = padded.dims[axis], after = (size_t)staging->after[axis - 1];
        padded.dims[axis] = (size_t)staging->before[axis - 1];
        fr_copy_strided(call->kernels, NULL, data, padded.strides, &zero, unmoving, padded.dims,
                        padded.rank, sizeof zero);
        padded.dims[axis] = after;
        fr_copy_strided(call->kernels, NULL, data + (size - after) * (size_t)padded.strides[axis],
                        padded.strides, &zero, unmoving, padded.dims, padded.rank, sizeof zero);
        padded.dims[axis] = size;
    }
}

fr_status fr_image_stage(fr_call *call, const fr_staging *staging, fr_image *image) {
    const fr_value *x = call->inputs[0];
    FR_ASSUME(x->rank >= 3 && x->rank < FR_MAX_RANK);
    const box source = source_box(x, staging);
    box padded = source;
    const size_t count = pad_box(&padded, staging);
    image->data = fr_call_read(call, 0, FR_FLOAT32);
    if (!image->data || count > PTRDIFF_MAX / sizeof(float))
        return fr_out_of_memory(call->err);
    image->channels = source.dims[x->rank - 1] * staging->repeats;
    image->batch_stride = (size_t)padded.strides[0];
    size_t corner = 0;
    for (int axis = 0; axis < x->rank - 2; axis++) {
        image->strides[axis] = (size_t)padded.strides[axis + 1];
        corner += (size_t)staging->before[axis] * image->strides[axis];
    }
    const bool layout_serves =
        staging->is_channels_last || x->dims[1] == 1 || fr_value_span(x, 2, x->rank) == 1;
    if (layout_serves && count == x->count)
        return FR_OK;

    float *copy = FR_SCRATCH(call, float, count);
    if (!copy)
        return fr_out_of_memory(call->err);
    if (count * sizeof *copy <= SMALL_IMAGE_BYTES)
        memset(copy, 0, count * sizeof *copy);
    else
        clear_margins(call, copy, padded, staging);
    if (x->count)
        fr_copy_strided(call->kernels, call->pool, copy + corner, padded.strides, image->data,
                        source.strides, source.dims, source.rank, sizeof *copy);
    image->data = copy;
    return FR_OK;
}

static bool needs_transposing(const fr_value *y, bool is_channels_last) {
    return !is_channels_last && y->dims[1] > 1 && fr_value_span(y, 2, y->rank) > 1;
}

float *fr_image_begin_output(fr_call *call, bool is_channels_last) {
    const fr_value *y = call->outputs[0];
    return needs_transposing(y, is_channels_last) ? FR_SCRATCH(call, float, y->count)
                                                  : fr_call_write(call, 0, FR_FLOAT32);
}

fr_status fr_image_end_output(fr_call *call, bool is_channels_last, const float *computed) {
    const fr_value *y = call->outputs[0];
    if (!needs_transposing(y, is_channels_last))
        return FR_OK;
    float *target = fr_call_write(call, 0, FR_FLOAT32);
    if (!target)
        return fr_out_of_memory(call->err);
    const size_t dims[] = {(size_t)y->dims[0], (size_t)y->dims[1], fr_value_span(y, 2, y->rank)};
    const ptrdiff_t channels = (ptrdiff_t)dims[1], pixels = (ptrdiff_t)dims[2];
    fr_copy_strided(call->kernels, call->pool, target, (ptrdiff_t[]){channels * pixels, pixels, 1},
                    computed, (ptrdiff_t[]){channels * pixels, 1, channels}, dims, 3,
                    sizeof *target);
    return FR_OK;
}
