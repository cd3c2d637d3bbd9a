/* Resize. The host works out each axis's taps, as it does for the CPU, and uploads them as tables.
 */
#include <string.h>

#include "ops/image/resize.h"
#include "ops/registry.h"
#include "providers/gpu/lowering.h"

typedef struct tables {
    fr_taps taps[FR_MAX_RANK]; /* none for an axis that does not change */
    size_t firsts[FR_MAX_RANK];
    const fr_value *positions, *weights; /* all axes' entries; no weights for the nearest */
} tables;

static fr_status find_taps(fr_call *call, const fr_resize_axis *axis, fr_taps *taps) {
    if (((const fr_resize_attrs *)call->attrs)->mode != FR_RESIZE_NEAREST)
        return fr_resize_taps(call, axis, 1, sizeof(float), taps);
    *taps = (fr_taps){axis->out, 1, fr_resize_positions(call, axis), NULL};
    return taps->positions ? FR_OK : fr_out_of_memory(call->err);
}

static fr_status upload_table(fr_gpu_job *job, const tables *t, fr_dtype dtype, size_t count,
                              const fr_value **table) {
    int32_t *words = FR_SCRATCH(&job->call, int32_t, count);
    if (!words)
        return fr_out_of_memory(job->call.err);
    for (int axis = 0; axis < FR_MAX_RANK; axis++) {
        const fr_taps *taps = &t->taps[axis];
        if (taps->count)
            memcpy(words + t->firsts[axis], dtype == FR_INT32 ? taps->positions : taps->weights,
                   taps->count * taps->tap_count * sizeof *words);
    }
    FR_TRY(fr_gpu_job_allocate(job, dtype, count, table));
    return fr_gpu_upload(job->queue, NULL, *table, words, job->call.err);
}

static fr_status make_tables(fr_gpu_job *job, tables *t) {
    fr_resize_axis axes[FR_MAX_RANK];
    FR_TRY(fr_resize_measure(&job->call, axes));
    size_t count = 0;
    for (int axis = 0; axis < job->call.inputs[0]->rank; axis++) {
        if (axes[axis].changes)
            FR_TRY(find_taps(&job->call, &axes[axis], &t->taps[axis]));
        t->firsts[axis] = count;
        count += t->taps[axis].count * t->taps[axis].tap_count;
    }
    FR_TRY(upload_table(job, t, FR_INT32, count, &t->positions));
    const bool filters =
        count && ((const fr_resize_attrs *)job->call.attrs)->mode != FR_RESIZE_NEAREST;
    return filters ? upload_table(job, t, FR_FLOAT32, count, &t->weights) : FR_OK;
}

/* One combination of the axes' taps, for the output element at `positions`. A tap of weight zero
 * adds nothing, even if its source is not finite. */
static fr_term read_taps(fr_gpu_job *job, const tables *t, const fr_term *positions,
                         fr_term number) {
    fr_gpu_kernel *k = job->k;
    const fr_value *x = job->call.inputs[0];
    fr_term offset = fr_emit_literal(k, FR_TERM_I32, 0),
            weight = fr_emit_literal(k, FR_TERM_F32, 1);
    for (int axis = x->rank; axis-- > 0;) {
        const fr_taps *taps = &t->taps[axis];
        fr_term source = positions[axis];
        if (taps->count) {
            fr_term entry =
                fr_emit(k, FR_DO_ADD, source, fr_emit_size(k, (int64_t)t->firsts[axis]));
            if (t->weights) {
                entry = fr_emit_step(k, entry, fr_emit_split(k, &number, (int64_t)taps->tap_count),
                                     (int64_t)taps->count);
                weight = fr_emit(k, FR_DO_MUL, weight, fr_emit_load(k, t->weights, entry));
            }
            source = fr_emit_load(k, t->positions, entry);
        }
        offset = fr_emit_step(k, offset, source, fr_gpu_stride(x, axis));
    }
    const fr_term element = fr_emit_load(k, x, offset);
    if (!t->weights)
        return element;
    const fr_term share = fr_emit(k, FR_DO_MUL, weight, element);
    return fr_emit_select(k, fr_emit_with(k, FR_DO_EQUAL, weight, 0), weight, share);
}

static fr_term resize_element(fr_gpu_job *job, fr_term index) {
    const fr_value *y = job->call.outputs[0];
    tables t = {0};
    job->status = make_tables(job, &t);
    if (job->status != FR_OK)
        return index;
    fr_term positions[FR_MAX_RANK] = {0};
    int64_t tap_count = 1;
    for (int axis = y->rank; axis-- > 0;) {
        positions[axis] = fr_emit_split(job->k, &index, y->dims[axis]);
        tap_count *= (int64_t)FR_MAX(t.taps[axis].tap_count, 1);
    }
    if (!t.weights)
        return read_taps(job, &t, positions, index);
    const fr_gpu_fold sum = fr_emit_sum(job->k, FR_TERM_F32, tap_count);
    return fr_emit_fold_end(job->k, sum, read_taps(job, &t, positions, sum.turn));
}

static const char *object_to_resize(const fr_gpu_backend *backend, const fr_node *node) {
    (void)backend;
    const fr_resize_attrs *resize = node->attrs;
    if (resize->transform == FR_RESIZE_CROP)
        return "it crops as well";
    const bool is_float = fr_dtype_in(node->outputs[0]->info.dtype, FR_FLOATS);
    return is_float || resize->mode == FR_RESIZE_NEAREST ? NULL : "it filters integers";
}

const fr_gpu_lowering fr_gpu_resize_lowerings[] = {
    /* Input 1, the region of interest, is not read, and so need not be uploaded. */
    {&fr_op_resize, .element = resize_element, .host_inputs = FR_INPUT(1),
     .object = object_to_resize},
    {&fr_op_resize_10, .element = resize_element, .object = object_to_resize},
    {&fr_op_upsample, .element = resize_element, .object = object_to_resize},
    {&fr_op_upsample_1, .element = resize_element, .object = object_to_resize},
    {0},
};
