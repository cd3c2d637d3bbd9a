/* Packing the right-hand operand of a product. */
#include <string.h>

#include "ops/linalg/product.h"
#include "tensor/convert.h"

/* Rows that are packed across all of a task's panels before moving down, so that a row-major
 * source is read in the order it lies in. */
#define DEPTH_BLOCK 64

typedef struct pack_job {
    const fr_gemm_kernels *gemm;
    const fr_weights *weights;
    float *panels;
    size_t taps, panels_per_group;
} pack_job;

static fr_packed describe(const fr_gemm_kernels *gemm, const fr_weights *weights,
                          const float *panels) {
    return (fr_packed){.panels = panels,
                       .depth = FR_MAX(weights->taps, 1) * weights->depth,
                       .columns = weights->columns,
                       .groups = FR_MAX(weights->groups, 1),
                       .ends_paired = weights->may_pair && gemm->pair && weights->depth % 2 == 0 &&
                                      fr_ceil_div(weights->columns, gemm->tile_columns) % 2};
}

static size_t group_count(const fr_kernels *kernels, fr_packed packed) {
    return fr_size_mul(fr_round_up(packed.columns, kernels->gemm->tile_columns), packed.depth);
}

size_t fr_packed_bytes(const fr_kernels *kernels, const fr_weights *weights) {
    const fr_packed packed = describe(kernels->gemm, weights, NULL);
    return fr_size_mul(fr_size_mul(group_count(kernels, packed), packed.groups), sizeof(float));
}

fr_packed fr_packed_group(const fr_kernels *kernels, fr_packed packed, size_t group) {
    packed.panels += group * group_count(kernels, packed);
    packed.groups = 1;
    return packed;
}

static void pack_block(const pack_job *job, size_t panel, size_t tap, size_t first_row,
                       size_t depth) {
    const fr_weights *w = job->weights;
    const size_t width = job->gemm->tile_columns, column = panel % job->panels_per_group * width;
    const size_t source = panel / job->panels_per_group * w->group_stride + tap * w->tap_stride +
                          first_row * w->depth_stride + column * w->column_stride;
    job->gemm->pack(job->panels + ((panel * job->taps + tap) * w->depth + first_row) * width,
                    (const char *)w->data + source * sizeof(float), depth,
                    FR_MIN(width, w->columns - column), w->depth_stride, w->column_stride);
}

static void pack_panels(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const pack_job *job = context;
    const size_t depth = job->weights->depth;
    const size_t block = job->weights->column_stride == 1 ? DEPTH_BLOCK : depth;
    for (size_t row = 0; row < depth; row += block)
        for (size_t panel = begin; panel < end; panel++)
            for (size_t tap = 0; tap < job->taps; tap++)
                pack_block(job, panel, tap, row, FR_MIN(block, depth - row));
}

fr_packed fr_pack(const fr_kernels *kernels, fr_pool *pool, const fr_weights *weights,
                  float *room) {
    const fr_packed packed = describe(kernels->gemm, weights, room);
    const size_t width = kernels->gemm->tile_columns;
    const pack_job job = {kernels->gemm, weights, room, FR_MAX(weights->taps, 1),
                          fr_ceil_div(weights->columns, width)};
    fr_parallel(pool, packed.groups * job.panels_per_group, packed.depth * width / 2, pack_panels,
                &job);
    for (size_t group = 1; packed.ends_paired && group <= packed.groups; group++)
        kernels->gemm->pair(room + (group * job.panels_per_group - 1) * packed.depth * width,
                            packed.depth);
    return packed;
}

fr_status fr_pack_for_call(fr_call *call, const fr_weights *weights, fr_packed *packed) {
    float *room = fr_arena_bytes(call->scratch, fr_packed_bytes(call->kernels, weights));
    if (!room)
        return fr_out_of_memory(call->err);
    *packed = fr_pack(call->kernels, call->pool, weights, room);
    return FR_OK;
}

static fr_status widen_constant(fr_preparer *preparer, int input, const void **data) {
    const fr_value *constant;
    FR_TRY(fr_prepare_aligned(preparer, input, &constant));
    float *wide = fr_arena_bytes(preparer->scratch, fr_size_mul(constant->count, sizeof *wide));
    if (!wide)
        return fr_out_of_memory(preparer->err);
    fr_convert(wide, FR_FLOAT32, constant->data, constant->dtype, constant->count);
    *data = wide;
    return FR_OK;
}

fr_layout fr_weights_layout(const char *name, const fr_weights *weights) {
    fr_layout layout = {.parameters = {(int64_t)weights->depth, (int64_t)weights->columns,
                                       (int64_t)weights->depth_stride,
                                       (int64_t)weights->column_stride, (int64_t)weights->taps,
                                       (int64_t)weights->tap_stride, (int64_t)weights->groups,
                                       (int64_t)weights->group_stride}};
    memcpy(layout.name, name, FR_MIN(strlen(name), sizeof layout.name));
    return layout;
}

fr_status fr_pack_constant(fr_preparer *preparer, int input, fr_weights weights,
                           fr_packed *packed) {
    const fr_value *constant = fr_prepare_constant(preparer, input);
    if (!constant || !constant->count ||
        !fr_dtype_in(constant->dtype, FR_FLOATS & ~FR_ONLY(FR_FLOAT64)))
        return FR_OK;
    const char *name = weights.data ? "rearranged" : weights.may_pair ? "paired" : "panels";
    const fr_layout layout = fr_weights_layout(name, &weights);
    void *room;
    bool is_new;
    FR_TRY(fr_prepare_packed(preparer, input, &layout, fr_packed_bytes(preparer->kernels, &weights),
                             &room, &is_new));
    *packed = describe(preparer->kernels->gemm, &weights, room);
    if (!is_new)
        return FR_OK;
    weights.data = weights.data ? weights.data : constant->data;
    if (constant->dtype != FR_FLOAT32)
        FR_TRY(widen_constant(preparer, input, &weights.data));
    fr_pack(preparer->kernels, preparer->pool, &weights, room);
    return FR_OK;
}
