/* The operators that move elements. */
#include <stdlib.h>

#include "ops/movement/geometry.h"
#include "ops/movement/transpose.h"
#include "ops/registry.h"
#include "providers/dml/windows/lowering.h"
#include "tensor/convert.h"

/* ---- Copies through strides ---- */

static fr_status describe_transpose(fr_dml_job *job) {
    const fr_ints perm = ((const fr_transpose_attrs *)job->call.attrs)->perm;
    const fr_value *x = job->call.inputs[0];
    fr_dml_view view = {.tensor = x};
    for (int i = 0; i < x->rank; i++) {
        const int axis = perm.items ? (int)perm.items[i] : x->rank - 1 - i;
        fr_dml_view_append(&view, x->dims[axis], fr_gpu_stride(x, axis));
    }
    return fr_dml_copy_view(job, &view);
}

static fr_status describe_expand(fr_dml_job *job) {
    const fr_value *y = job->call.outputs[0];
    const fr_dml_view view = fr_dml_view_broadcast(job->call.inputs[0], y->dims, y->rank);
    return fr_dml_copy_view(job, &view);
}

static fr_status describe_tile(fr_dml_job *job) {
    const fr_value *x = job->call.inputs[0], *y = job->call.outputs[0];
    fr_dml_view view = {.tensor = x};
    for (int axis = 0; axis < x->rank; axis++) {
        fr_dml_view_append(&view, y->dims[axis] / x->dims[axis], 0);
        fr_dml_view_append(&view, x->dims[axis], fr_gpu_stride(x, axis));
    }
    return fr_dml_copy_view(job, &view);
}

static fr_status describe_blocks(fr_dml_job *job) {
    const fr_blocks_geometry blocks = fr_blocks_geometry_of(&job->call);
    fr_dml_view views[] = {{.tensor = job->call.inputs[0]}, {.tensor = job->call.outputs[0]}};
    for (int axis = 0; axis < FR_BLOCKS_RANK; axis++) {
        fr_dml_view_append(&views[0], (int64_t)blocks.dims[axis], blocks.input_strides[axis]);
        fr_dml_view_append(&views[1], (int64_t)blocks.dims[axis], blocks.output_strides[axis]);
    }
    fr_dml_merge_axes(views, 2);
    fr_dml_begin(job, (fr_dml_function){.type = FR_DML_ELEMENT_WISE_IDENTITY});
    return fr_dml_dispatch(job, views, 2);
}

/* ---- Parts ---- */

static void add_slice_axis(fr_dml_operator *op, int64_t first, int64_t count, int64_t step) {
    const uint32_t i = op->axis_count++;
    op->slice.offsets[i] = (uint32_t)FR_MIN(first, first + (count - 1) * step);
    op->slice.sizes[i] = (uint32_t)((count - 1) * llabs(step) + 1);
    op->slice.steps[i] = (int32_t)step;
}

static fr_dml_operator *begin_slice(fr_dml_job *job, int rank) {
    fr_dml_operator *op = fr_dml_begin(job, (fr_dml_function){.type = FR_DML_SLICE1});
    for (int i = 0; i < fr_dml_added_axes(rank); i++)
        add_slice_axis(op, 0, 1, 1);
    return op;
}

static fr_status describe_slice(fr_dml_job *job) {
    const fr_value *x = job->call.inputs[0], *y = job->call.outputs[0];
    size_t offset;
    ptrdiff_t strides[FR_MAX_RANK];
    FR_TRY(fr_slice_geometry(&job->call, &offset, strides));
    fr_dml_operator *op = begin_slice(job, x->rank);
    for (int axis = 0; axis < FR_MIN(x->rank, FR_DML_MOST_AXES); axis++) {
        const int64_t stride = fr_gpu_stride(x, axis);
        add_slice_axis(op, (int64_t)offset / stride % x->dims[axis], y->dims[axis],
                       y->dims[axis] > 1 ? strides[axis] / stride : 1);
    }
    return FR_DML_DISPATCH(job, fr_dml_view_of(x), fr_dml_view_of(y));
}

/* A row has all the axes from `axis` on. */
static fr_dml_view view_as_rows(const fr_value *tensor, int axis) {
    return FR_DML_VIEW_AS(tensor, fr_gpu_span(tensor, 0, axis),
                          fr_gpu_span(tensor, axis, tensor->rank));
}

static fr_status describe_split(fr_dml_job *job) {
    const int axis = fr_split_axis(&job->call);
    int64_t first = 0;
    for (int i = 0; i < job->call.output_count; i++) {
        const fr_dml_view part = view_as_rows(job->call.outputs[i], axis);
        if (!part.tensor->count)
            continue;
        fr_dml_operator *op = begin_slice(job, 2);
        add_slice_axis(op, 0, part.axes.dims[0], 1);
        add_slice_axis(op, first, part.axes.dims[1], 1);
        FR_TRY(FR_DML_DISPATCH(job, view_as_rows(job->call.inputs[0], axis), part));
        first += part.axes.dims[1];
    }
    return FR_OK;
}

/* A trial comes before the rewrite that leaves few enough inputs. */
static fr_status describe_concat(fr_dml_job *job) {
    const fr_value *y = job->call.outputs[0];
    const int axis = fr_axis(*(const int64_t *)job->call.attrs, y->rank);
    if (job->call.input_count > FR_DML_MOST_INPUTS)
        return FR_OK;
    fr_dml_view views[FR_DML_MOST_INPUTS + 1];
    int count = 0;
    for (int i = 0; i < job->call.input_count; i++)
        if (job->call.inputs[i]->count)
            views[count++] = view_as_rows(job->call.inputs[i], axis);
    views[count++] = view_as_rows(y, axis);
    fr_dml_begin(job, (fr_dml_function){.type = FR_DML_JOIN})->axes[0] = FR_DML_LEAST_AXES - 1;
    return fr_dml_dispatch(job, views, count);
}

static fr_status rewrite_concat(fr_node *node, fr_error *err) {
    return fr_gpu_lowering_of(node->op)->rewrite(node, err);
}

/* ---- Pad ---- */

static fr_status describe_pad(fr_dml_job *job) {
    static const uint32_t modes[] = {[FR_PAD_CONSTANT] = FR_DML_PADDING_MODE_CONSTANT,
                                     [FR_PAD_REFLECT] = FR_DML_PADDING_MODE_REFLECTION,
                                     [FR_PAD_EDGE] = FR_DML_PADDING_MODE_EDGE};
    const fr_value *x = job->call.inputs[0], *y = job->call.outputs[0],
                   *given = job->call.inputs[2];
    fr_pad_geometry pad;
    FR_TRY(fr_pad_geometry_of(&job->call, &pad));
    if (pad.mode == FR_PAD_WRAP)
        return fr_dml_refuse(job, "it wraps round");
    if (given && given->count)
        fr_convert(&pad.value, FR_FLOAT32, given->data, given->dtype, 1);
    fr_dml_operator *op = fr_dml_begin(job, (fr_dml_function){FR_DML_PADDING, .alpha = pad.value});
    op->mode = modes[pad.mode];
    op->axis_count = (uint32_t)fr_dml_added_axes(x->rank);
    for (int axis = 0; axis < FR_MIN(x->rank, FR_DML_MOST_AXES); axis++, op->axis_count++) {
        const int64_t before = pad.before[axis];
        if (before < 0 || before > y->dims[axis] - x->dims[axis])
            return fr_dml_refuse(job, "it crops as well");
        const int64_t after = y->dims[axis] - x->dims[axis] - before;
        if (pad.mode == FR_PAD_REFLECT && FR_MAX(before, after) >= x->dims[axis])
            return fr_dml_refuse(job, "it reflects more than once");
        op->window.before[op->axis_count] = (uint32_t)before;
        op->window.after[op->axis_count] = (uint32_t)after;
    }
    return FR_DML_DISPATCH(job, fr_dml_view_of(x), fr_dml_view_of(y));
}

/* ---- Gather ---- */

/* The indices pass through the host, since DirectML would not report one that is out of range. */
static fr_status upload_positions(fr_dml_job *job, int64_t size, fr_value *positions) {
    const fr_value *indices = job->call.inputs[1];
    uint32_t *checked = FR_SCRATCH(&job->call, uint32_t, indices->count);
    if (!checked)
        return fr_out_of_memory(job->call.err);
    for (size_t i = 0; i < indices->count; i++) {
        const int64_t index = fr_value_int(indices, i);
        if (index < -size || index >= size)
            return fr_bad_data(&job->call,
                               "index %" PRId64 " is out of range for an axis of size %" PRId64,
                               index, size);
        checked[i] = (uint32_t)(index < 0 ? index + size : index);
    }
    FR_TRY(job->queue->base.methods->allocate(&job->queue->base, positions, job->call.err));
    return fr_gpu_upload(job->queue, NULL, positions, checked, job->call.err);
}

static fr_status describe_gather(fr_dml_job *job) {
    const fr_value *x = job->call.inputs[0];
    const int axis = fr_axis(*(const int64_t *)job->call.attrs, x->rank);
    const int64_t outer = fr_gpu_span(x, 0, axis), inner = fr_gpu_stride(x, axis);
    fr_value positions = {FR_TENSOR, FR_UINT32, .count = job->call.inputs[1]->count};
    const int64_t count = (int64_t)positions.count;
    fr_status status = job->queue ? upload_positions(job, x->dims[axis], &positions) : FR_OK;
    fr_dml_begin(job, (fr_dml_function){.type = FR_DML_GATHER})->axes[0] = 2;
    if (status == FR_OK)
        status = FR_DML_DISPATCH(job, FR_DML_VIEW_AS(x, outer, x->dims[axis], inner),
                                 FR_DML_VIEW_AS(&positions, count),
                                 FR_DML_VIEW_AS(job->call.outputs[0], outer, count, inner));
    fr_value_release(&positions);
    return status;
}

#define VIEW(operator)                                                                             \
    {                                                                                              \
        .base = {.op = &(operator) }                                                               \
    }
#define MOVEMENT(op, describe) FR_DML_LOWERING(op, describe, .dtypes = 0)

const fr_dml_lowering fr_dml_movement_lowerings[] = {
    VIEW(fr_op_flatten),
    VIEW(fr_op_identity),
    VIEW(fr_op_reshape),
    VIEW(fr_op_squeeze),
    VIEW(fr_op_unsqueeze),
    FR_DML_LOWERING(fr_op_concat, describe_concat, .rewrite = rewrite_concat),
    MOVEMENT(fr_op_depth_to_space, describe_blocks),
    MOVEMENT(fr_op_expand, describe_expand),
    FR_DML_LOWERING(fr_op_gather, describe_gather, .host_inputs = FR_INPUT(1)),
    FR_DML_LOWERING(fr_op_pad, describe_pad, .dtypes = FR_FLOATS, .host_inputs = FR_INPUT(2)),
    MOVEMENT(fr_op_slice, describe_slice),
    MOVEMENT(fr_op_space_to_depth, describe_blocks),
    MOVEMENT(fr_op_split, describe_split),
    MOVEMENT(fr_op_tile, describe_tile),
    MOVEMENT(fr_op_tile_1, describe_tile),
    MOVEMENT(fr_op_transpose, describe_transpose),
    {.describe = NULL},
};
