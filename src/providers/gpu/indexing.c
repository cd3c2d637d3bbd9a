/* The operators that follow indices from data. One that is out of range fails the run. */
#include "ops/registry.h"
#include "providers/gpu/lowering.h"

/* Index number `which` of input 1, as a position along an axis of input 0. */
static fr_term read_position(fr_gpu_job *job, fr_term which, int axis) {
    fr_gpu_kernel *k = job->k;
    FR_ASSUME(axis >= 0 && axis < FR_MAX_RANK);
    const int64_t size = job->call.inputs[0]->dims[axis];
    const fr_term given = fr_emit_load(k, job->call.inputs[1], which);
    const fr_term from_end =
        fr_emit(k, FR_DO_ADD, given, fr_emit_integer(k, fr_type_of(k, given), size));
    const fr_term wrapped =
        fr_emit_select(k, fr_emit_with(k, FR_DO_LESS, given, 0), from_end, given);
    const fr_term is_inside = fr_emit_is_inside(k, wrapped, size);
    fr_emit_report(k, fr_emit_unary(k, FR_DO_NOT, is_inside), FR_FAULT_INDEX);
    const fr_term position = fr_emit_convert(k, wrapped, FR_TERM_I32);
    return fr_emit_select(k, is_inside, position, fr_emit_literal(k, FR_TERM_I32, 0));
}

static fr_term gather_element(fr_gpu_job *job, fr_term index) {
    fr_gpu_kernel *k = job->k;
    const fr_value *x = job->call.inputs[0];
    const int axis = fr_axis(*(const int64_t *)job->call.attrs, x->rank);
    const fr_term within = fr_emit_split(k, &index, fr_gpu_stride(x, axis));
    const fr_term which = fr_emit_split(k, &index, (int64_t)job->call.inputs[1]->count);
    const fr_term slice = fr_emit_step(k, read_position(job, which, axis), index, x->dims[axis]);
    return fr_emit_load(k, x, fr_emit_step(k, within, slice, fr_gpu_stride(x, axis)));
}

static fr_term gather_elements_element(fr_gpu_job *job, fr_term index) {
    const fr_value *x = job->call.inputs[0], *indices = job->call.inputs[1];
    const int indexed = fr_axis(*(const int64_t *)job->call.attrs, x->rank);
    fr_gpu_axes others = {0};
    for (int axis = 0; axis < x->rank; axis++)
        fr_gpu_axes_add(&others, indices->dims[axis], axis == indexed ? 0 : fr_gpu_stride(x, axis));
    const fr_term base = fr_emit_offset(job->k, index, &others);
    const fr_term position = read_position(job, index, indexed);
    return fr_emit_load(job->k, x, fr_emit_step(job->k, base, position, fr_gpu_stride(x, indexed)));
}

static fr_term gather_nd_element(fr_gpu_job *job, fr_term index) {
    fr_gpu_kernel *k = job->k;
    const fr_value *x = job->call.inputs[0], *tuples = job->call.inputs[1];
    const int batch_rank = (int)*(const int64_t *)job->call.attrs;
    const int tuple_size = (int)tuples->dims[tuples->rank - 1];
    const int64_t slice_count = fr_gpu_span(x, batch_rank + tuple_size, x->rank);
    const fr_term within = fr_emit_split(k, &index, slice_count), tuple = index;
    fr_emit_split(k, &index, fr_gpu_span(tuples, batch_rank, tuples->rank - 1));
    fr_term slice = index;
    for (int i = 0; i < tuple_size; i++) {
        const fr_term which =
            fr_emit_step(k, fr_emit_literal(k, FR_TERM_I32, i), tuple, tuple_size);
        slice = fr_emit_step(k, read_position(job, which, batch_rank + i), slice,
                             x->dims[batch_rank + i]);
    }
    return fr_emit_load(k, x, fr_emit_step(k, within, slice, slice_count));
}

const fr_gpu_lowering fr_gpu_indexing_lowerings[] = {
    {&fr_op_gather, .element = gather_element},
    {&fr_op_gather_elements, .element = gather_elements_element},
    {&fr_op_gather_nd, .element = gather_nd_element},
    {0},
};
