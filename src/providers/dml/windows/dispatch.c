/* Views of tensors, and recording an operator on them. */
#include <string.h>

#include "providers/dml/windows/lowering.h"

/* DirectML's sizes in bytes are multiples of this. Tensors on the device have the room. */
#define WORD_BYTES 4

/* ---- Views ---- */

fr_dml_view fr_dml_view_as(const fr_value *tensor, const int64_t *dims, int rank) {
    fr_dml_view view = {tensor, {.rank = rank}};
    int64_t span = 1;
    for (int axis = rank; axis-- > 0; span *= dims[axis]) {
        view.axes.dims[axis] = dims[axis];
        view.axes.strides[axis] = span;
    }
    return view;
}

fr_dml_view fr_dml_view_broadcast(const fr_value *tensor, const int64_t *dims, int rank) {
    fr_dml_view view = {.tensor = tensor};
    for (int axis = 0; axis < rank; axis++) {
        const int own = tensor ? axis - rank + tensor->rank : -1;
        const bool repeats = own < 0 || tensor->dims[own] == 1;
        fr_dml_view_append(&view, dims[axis], repeats ? 0 : fr_gpu_stride(tensor, own));
    }
    return view;
}

void fr_dml_merge_axes(fr_dml_view *views, int count) {
    int kept = 0;
    for (int axis = 0; axis < views->axes.rank; axis++) {
        const int64_t size = views->axes.dims[axis];
        if (size == 1)
            continue;
        bool merges = kept > 0;
        for (int i = 0; i < count && merges; i++)
            merges = views[i].axes.strides[kept - 1] == size * views[i].axes.strides[axis];
        kept += !merges;
        for (int i = 0; i < count; i++) {
            fr_gpu_axes *axes = &views[i].axes;
            axes->dims[kept - 1] = merges ? axes->dims[kept - 1] * size : size;
            axes->strides[kept - 1] = axes->strides[axis];
        }
    }
    for (int i = 0; i < count; i++)
        views[i].axes.rank = kept;
}

static fr_status describe_tensor(fr_dml_job *job, const fr_dml_view *view, fr_dml_tensor *tensor) {
    static const uint8_t dtypes[FR_DTYPE_COUNT] = {[FR_FLOAT32] = FR_DML_TENSOR_DATA_TYPE_FLOAT32,
                                                   [FR_FLOAT16] = FR_DML_TENSOR_DATA_TYPE_FLOAT16,
                                                   [FR_BOOL] = FR_DML_TENSOR_DATA_TYPE_UINT8,
                                                   [FR_INT8] = FR_DML_TENSOR_DATA_TYPE_INT8,
                                                   [FR_INT16] = FR_DML_TENSOR_DATA_TYPE_INT16,
                                                   [FR_INT32] = FR_DML_TENSOR_DATA_TYPE_INT32,
                                                   [FR_INT64] = FR_DML_TENSOR_DATA_TYPE_INT64,
                                                   [FR_UINT8] = FR_DML_TENSOR_DATA_TYPE_UINT8,
                                                   [FR_UINT16] = FR_DML_TENSOR_DATA_TYPE_UINT16,
                                                   [FR_UINT32] = FR_DML_TENSOR_DATA_TYPE_UINT32};
    const fr_gpu_axes *axes = &view->axes;
    if (!view->tensor)
        return FR_OK;
    if (!view->tensor->count)
        return fr_dml_refuse(job, "DirectML takes no empty tensors");
    if (axes->rank > FR_DML_MOST_AXES)
        return fr_dml_refuse(job, "DirectML takes at most %d axes", FR_DML_MOST_AXES);
    const int added = fr_dml_added_axes(axes->rank);
    tensor->dtype = dtypes[view->tensor->dtype];
    tensor->size_bytes = (uint32_t)fr_round_up(fr_value_bytes(view->tensor), WORD_BYTES);
    tensor->rank = (uint32_t)(added + axes->rank);
    for (int axis = -added; axis < axes->rank; axis++) {
        const int64_t size = axis < 0 ? 1 : axes->dims[axis];
        tensor->sizes[added + axis] = (uint32_t)size;
        tensor->strides[added + axis] = size == 1 ? 0 : (uint32_t)axes->strides[axis];
    }
    return FR_OK;
}

/* ---- Recording ---- */

fr_dml_operator *fr_dml_begin(fr_dml_job *job, fr_dml_function function) {
    memset(&job->op, 0, sizeof job->op);
    job->op.function = function;
    return &job->op;
}

/* The temporary buffer is free again at once, since commands run in order. */
static fr_status launch(fr_dml_job *job, fr_dml_compiled *compiled, const fr_dml_view *views,
                        int count) {
    fr_queue *queue = &job->queue->base;
    const uint32_t input_count = (uint32_t)count - 1;
    fr_gpu_buffer buffers[FR_DML_MOST_INPUTS + FR_DML_OTHER_BUFFER_COUNT] = {0};
    for (uint32_t i = 0; i < input_count; i++)
        if (views[i].tensor)
            buffers[i] = (fr_gpu_buffer){views[i].tensor->data, compiled->op.inputs[i].size_bytes};
    fr_gpu_buffer *others = &buffers[input_count];
    others[FR_DML_OUTPUT_BUFFER] =
        (fr_gpu_buffer){views[input_count].tensor->data, compiled->op.output.size_bytes};
    fr_value temporary = {FR_TENSOR, FR_UINT8, .count = compiled->needs.temporary_bytes};
    if (temporary.count)
        FR_TRY(queue->methods->allocate(queue, &temporary, job->call.err));
    others[FR_DML_TEMPORARY_BUFFER] = (fr_gpu_buffer){temporary.data, temporary.count};
    fr_value_release(&temporary);
    FR_TRY(fr_gpu_launch_compiled(job->queue, compiled, buffers,
                                  input_count + FR_DML_OTHER_BUFFER_COUNT, job->call.err));
    return fr_dml_hold(job->queue->stream, compiled, job->call.err);
}

static fr_status dispatch_described(fr_dml_job *job, const fr_dml_view *views, int count) {
    fr_dml_compiled *compiled;
    FR_TRY(fr_dml_compile(job->device, &job->op, &compiled, job->call.err));
    const fr_status status = job->queue ? launch(job, compiled, views, count) : FR_OK;
    fr_dml_compiled_release(job->device, compiled);
    return status;
}

static fr_status describe_tensors(fr_dml_job *job, const fr_dml_view *views, int count) {
    FR_ASSUME(count >= 1 && count <= FR_DML_MOST_INPUTS + 1);
    job->op.input_count = (uint32_t)count - 1;
    for (int i = 0; i < count - 1; i++)
        FR_TRY(describe_tensor(job, &views[i], &job->op.inputs[i]));
    return describe_tensor(job, &views[count - 1], &job->op.output);
}

static fr_status activate_in_place(fr_dml_job *job, const fr_value *y) {
    const fr_dml_view elements = FR_DML_VIEW_AS(y, (int64_t)y->count),
                      both[] = {elements, elements};
    fr_dml_begin(job, job->activation);
    FR_TRY(describe_tensors(job, both, 2));
    return dispatch_described(job, both, 2);
}

/* Which activations can be fused, and into what, depends on DirectML's version. */
fr_status fr_dml_dispatch(fr_dml_job *job, const fr_dml_view *views, int count) {
    FR_TRY(describe_tensors(job, views, count));
    job->op.activation = job->activation;
    const fr_status status = dispatch_described(job, views, count);
    if (status != FR_NOT_IMPLEMENTED || !job->activation.type)
        return status;
    job->op.activation = (fr_dml_function){0};
    FR_TRY(dispatch_described(job, views, count));
    return activate_in_place(job, views[count - 1].tensor);
}

fr_status fr_dml_copy_view(fr_dml_job *job, const fr_dml_view *view) {
    fr_dml_view views[] = {*view,
                           fr_dml_view_as(job->call.outputs[0], view->axes.dims, view->axes.rank)};
    fr_dml_merge_axes(views, 2);
    fr_dml_begin(job, (fr_dml_function){.type = FR_DML_ELEMENT_WISE_IDENTITY});
    return fr_dml_dispatch(job, views, 2);
}
