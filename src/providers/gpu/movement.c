/* The operators that move elements by a rule, and those that make them from a few numbers. */
#include "ops/builder.h"
#include "ops/movement/geometry.h"
#include "ops/movement/transpose.h"
#include "ops/registry.h"
#include "optimizer/pattern.h"
#include "providers/gpu/lowering.h"

static fr_term load_through(fr_gpu_job *job, fr_term index, const fr_gpu_axes *axes) {
    return fr_emit_load(job->k, job->call.inputs[0], fr_emit_offset(job->k, index, axes));
}

static fr_term transpose_element(fr_gpu_job *job, fr_term index) {
    const fr_ints perm = ((const fr_transpose_attrs *)job->call.attrs)->perm;
    const fr_value *x = job->call.inputs[0];
    fr_gpu_axes axes = {0};
    for (int i = 0; i < x->rank; i++) {
        const int axis = perm.items ? (int)perm.items[i] : x->rank - 1 - i;
        fr_gpu_axes_add(&axes, x->dims[axis], fr_gpu_stride(x, axis));
    }
    return load_through(job, index, &axes);
}

static fr_term expand_element(fr_gpu_job *job, fr_term index) {
    return fr_emit_broadcast(job->k, job->call.inputs[0], job->call.outputs[0], index);
}

static fr_term tile_element(fr_gpu_job *job, fr_term index) {
    const fr_value *x = job->call.inputs[0], *y = job->call.outputs[0];
    fr_gpu_axes axes = {0};
    for (int axis = 0; axis < x->rank; axis++) {
        fr_gpu_axes_add(&axes, y->dims[axis] / x->dims[axis], 0);
        fr_gpu_axes_add(&axes, x->dims[axis], fr_gpu_stride(x, axis));
    }
    return load_through(job, index, &axes);
}

/* The output is dense, so its axes go in the order of its strides. */
static fr_term blocks_element(fr_gpu_job *job, fr_term index) {
    fr_blocks_geometry blocks = fr_blocks_geometry_of(&job->call);
    fr_gpu_axes axes = {0};
    for (int i = 0; i < FR_BLOCKS_RANK; i++) {
        int outermost = 0;
        for (int axis = 1; axis < FR_BLOCKS_RANK; axis++)
            if (blocks.output_strides[axis] > blocks.output_strides[outermost])
                outermost = axis;
        fr_gpu_axes_add(&axes, (int64_t)blocks.dims[outermost], blocks.input_strides[outermost]);
        blocks.output_strides[outermost] = -1;
    }
    return load_through(job, index, &axes);
}

static fr_term load_part(fr_gpu_kernel *k, const fr_value *x, const fr_value *part, size_t first,
                         const ptrdiff_t *strides, fr_term index) {
    fr_gpu_axes axes = {0};
    for (int axis = 0; axis < part->rank; axis++)
        fr_gpu_axes_add(&axes, part->dims[axis], strides[axis]);
    const fr_term offset = fr_emit_offset(k, index, &axes);
    return fr_emit_load(k, x, fr_emit(k, FR_DO_ADD, offset, fr_emit_size(k, (int64_t)first)));
}

static fr_term slice_element(fr_gpu_job *job, fr_term index) {
    size_t first;
    ptrdiff_t strides[FR_MAX_RANK];
    job->status = fr_slice_geometry(&job->call, &first, strides);
    if (job->status != FR_OK)
        return index;
    return load_part(job->k, job->call.inputs[0], job->call.outputs[0], first, strides, index);
}

static fr_status split_record(fr_gpu_job *job) {
    const fr_value *x = job->call.inputs[0];
    const int split_axis = fr_split_axis(&job->call);
    ptrdiff_t strides[FR_MAX_RANK] = {0};
    for (int axis = 0; axis < x->rank; axis++)
        strides[axis] = (ptrdiff_t)fr_gpu_stride(x, axis);
    size_t first = 0;
    for (int i = 0; i < job->call.output_count; i++) {
        const fr_value *part = job->call.outputs[i];
        const fr_term index = fr_emit_begin(job->k);
        fr_emit_store(job->k, part, index, load_part(job->k, x, part, first, strides, index));
        FR_TRY(fr_gpu_job_launch(job, part->count));
        first += fr_value_span(part, split_axis, part->rank);
    }
    return FR_OK;
}

/* ---- Concat ---- */

static fr_term concat_element(fr_gpu_job *job, fr_term index) {
    fr_gpu_kernel *k = job->k;
    const fr_value *y = job->call.outputs[0];
    const int axis = fr_axis(*(const int64_t *)job->call.attrs, y->rank);
    fr_term within = fr_emit_split(k, &index, fr_gpu_span(y, axis, y->rank));
    fr_term result = fr_emit_literal(k, fr_term_type_for(y->dtype), 0);
    for (int i = 0; i < job->call.input_count; i++) {
        const fr_value *part = job->call.inputs[i];
        const int64_t length = fr_gpu_span(part, axis, part->rank);
        if (!part->count)
            continue;
        const fr_term is_here = fr_emit_is_inside(k, within, length);
        result = fr_emit_load_if(k, is_here, part, fr_emit_step(k, within, index, length), result);
        within = fr_emit(k, FR_DO_SUB, within, fr_emit_size(k, length));
    }
    return result;
}

/* Joins runs of the inputs first, until a kernel can read all that are left. */
static fr_status rewrite_concat(fr_node *node, fr_error *err) {
    const int most = fr_gpu_backend_of(node->provider)->most_buffers - 1;
    const fr_attribute axis = fr_int_attribute("axis", *(const int64_t *)node->attrs);
    fr_builder b = fr_builder_at(node, err);
    while (node->input_count > most) {
        int run_count = 0;
        for (int first = 0; first < node->input_count; first += most) {
            fr_edge *run[FR_GPU_MOST_BUFFERS];
            const int count = FR_MIN(most, node->input_count - first);
            for (int i = 0; i < count; i++)
                run[i] = fr_node_input(node, first + i);
            fr_edge *joined = count == 1 ? run[0]
                                         : FR_BUILD(&b, "Concat", .attributes = {axis},
                                                    .many_inputs = run, .many_input_count = count);
            FR_TRY(b.status);
            fr_node_set_input(node, run_count++, joined);
        }
        if (!fr_node_set_input_count(node, run_count))
            return fr_out_of_memory(err);
    }
    return FR_OK;
}

/* ---- Pad ---- */

/* The position among `kept` that a pad takes its element from; `added` of them come before. */
static fr_term fold_position(fr_gpu_kernel *k, fr_pad_mode mode, fr_term position, int64_t added,
                             int64_t kept) {
    if (mode == FR_PAD_EDGE || kept == 1) {
        const fr_term raised = fr_emit_with(k, FR_DO_MAX, position, 0);
        return fr_emit(k, FR_DO_MIN, raised, fr_emit_size(k, kept - 1));
    }
    const int64_t period = mode == FR_PAD_WRAP ? kept : 2 * (kept - 1);
    fr_term shifted =
        fr_emit(k, FR_DO_ADD, position, fr_emit_size(k, (added / period + 1) * period));
    const fr_term phase = fr_emit_split(k, &shifted, period);
    if (mode == FR_PAD_WRAP)
        return phase;
    return fr_emit(k, FR_DO_MIN, phase, fr_emit(k, FR_DO_SUB, fr_emit_size(k, period), phase));
}

static fr_term pad_element(fr_gpu_job *job, fr_term index) {
    fr_gpu_kernel *k = job->k;
    const fr_value *x = job->call.inputs[0], *y = job->call.outputs[0],
                   *given = job->call.inputs[2];
    fr_pad_geometry pad;
    job->status = fr_pad_geometry_of(&job->call, &pad);
    if (job->status != FR_OK)
        return index;
    fr_term offset = fr_emit_literal(k, FR_TERM_I32, 0);
    const fr_term constant = given ? fr_emit_load(k, given, offset)
                                   : fr_emit_cast(k, fr_emit_real(k, pad.value), y->dtype);
    fr_term is_inside = fr_emit_literal(k, FR_TERM_BOOL, 1);
    for (int axis = y->rank; axis-- > 0;) {
        if (pad.before[axis] <= -x->dims[axis] || pad.before[axis] >= y->dims[axis])
            return constant;
        const int64_t cropped = FR_MAX(-pad.before[axis], 0), added = FR_MAX(pad.before[axis], 0);
        const int64_t kept = FR_MIN(x->dims[axis] - cropped, y->dims[axis] - added);
        fr_term position = fr_emit_split(k, &index, y->dims[axis]);
        if (kept != y->dims[axis]) {
            position = fr_emit(k, FR_DO_SUB, position, fr_emit_size(k, added));
            if (pad.mode == FR_PAD_CONSTANT)
                is_inside = fr_emit(k, FR_DO_AND, is_inside, fr_emit_is_inside(k, position, kept));
            else
                position = fold_position(k, pad.mode, position, added, kept);
        }
        position = fr_emit(k, FR_DO_ADD, position, fr_emit_size(k, cropped));
        offset = fr_emit_step(k, offset, position, fr_gpu_stride(x, axis));
    }
    return fr_emit_load_if(k, is_inside, x, offset, constant);
}

/* ---- Patterns ---- */

static fr_term trilu_element(fr_gpu_job *job, fr_term index) {
    fr_gpu_kernel *k = job->k;
    const fr_value *x = job->call.inputs[0], *given = job->call.inputs[1];
    const fr_term element = fr_emit_load(k, x, index), zero = fr_emit_literal(k, FR_TERM_I32, 0);
    const fr_term column = fr_emit_split(k, &index, x->dims[x->rank - 1]);
    const fr_term row = fr_emit_split(k, &index, x->dims[x->rank - 2]);
    const fr_term edge = given ? fr_emit_load(k, given, zero) : zero;
    const fr_term diagonal =
        fr_emit_convert(k, fr_emit(k, FR_DO_SUB, column, row), fr_type_of(k, edge));
    const bool is_upper = *(const bool *)job->call.attrs;
    const fr_term is_kept =
        fr_emit(k, FR_DO_LESS_OR_EQUAL, is_upper ? edge : diagonal, is_upper ? diagonal : edge);
    return fr_emit_select(k, is_kept, element, fr_emit_literal(k, fr_type_of(k, element), 0));
}

static fr_term constant_element(fr_gpu_job *job, fr_term index) {
    const fr_value *value = fr_constant_of_shape_value(&job->call);
    return value ? fr_emit_load(job->k, value, index) : fr_emit_literal(job->k, FR_TERM_F32, 0);
}

static fr_term range_element(fr_gpu_job *job, fr_term index) {
    fr_gpu_kernel *k = job->k;
    const fr_term start = fr_emit_load(k, job->call.inputs[0], index);
    const fr_term delta = fr_emit_load(k, job->call.inputs[2], index);
    return fr_emit(k, FR_DO_ADD, start,
                   fr_emit(k, FR_DO_MUL, fr_emit_convert(k, index, fr_type_of(k, start)), delta));
}

const fr_gpu_lowering fr_gpu_movement_lowerings[] = {
    {.op = &fr_op_flatten},
    {.op = &fr_op_identity},
    {.op = &fr_op_reshape},
    {.op = &fr_op_squeeze},
    {.op = &fr_op_unsqueeze},
    {&fr_op_concat, .element = concat_element, .rewrite = rewrite_concat},
    {&fr_op_constant_of_shape, .element = constant_element},
    {&fr_op_depth_to_space, .element = blocks_element},
    {&fr_op_expand, .element = expand_element},
    {&fr_op_pad, .element = pad_element},
    {&fr_op_range, .element = range_element},
    {&fr_op_slice, .element = slice_element},
    {&fr_op_space_to_depth, .element = blocks_element},
    {&fr_op_split, .record = split_record, .has_no_tail = true},
    {&fr_op_tile, .element = tile_element},
    {&fr_op_tile_1, .element = tile_element},
    {&fr_op_transpose, .element = transpose_element},
    {&fr_op_trilu, .element = trilu_element},
    {0},
};
