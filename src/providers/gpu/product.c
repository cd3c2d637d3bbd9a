/* Matrix products and attention: by the backend's tuned kernels, in tiles, or as a sum for each
 * element. */
#include <string.h>

#include "ops/linalg/gemm.h"
#include "ops/linalg/matrices.h"
#include "ops/registry.h"
#include "providers/cpu/attention_op.h"
#include "providers/gpu/lowering.h"
#include "providers/gpu/tiles.h"

/* ---- Epilogues ---- */

/* What a member adds to the result of the one before it, if that is a tensor on the device. */
static const fr_value *addend_of(const fr_gpu_job *job, int index) {
    const fr_gpu_member *member = &job->step->members[index];
    for (int side = 0; member->op == &fr_op_add && side < 2; side++)
        if (member->inputs[side] == ~(index - 1) && member->inputs[!side] >= 0 &&
            job->whole->inputs[member->inputs[!side]]->device)
            return job->whole->inputs[member->inputs[!side]];
    return NULL;
}

static bool is_row(const fr_value *tensor, const fr_gpu_product *product) {
    return tensor->rank && tensor->dims[tensor->rank - 1] == product->columns &&
           tensor->count == (size_t)product->columns;
}

static bool absorb_addend(const fr_gpu_job *job, fr_gpu_product *product, const fr_value *addend) {
    if (!product->bias && product->batch_count == 1 && is_row(addend, product))
        product->bias = addend->data;
    else if (!product->residual && addend->count == job->whole->outputs[0]->count)
        product->residual = addend->data;
    else
        return false;
    return true;
}

void fr_gpu_absorb_tail(fr_gpu_job *job, fr_gpu_product *product) {
    const fr_gpu_member *members = job->step->members;
    for (int i = job->next_member;
         i < job->step->member_count && members[i - 1].use_count == 1 && !product->rectifies; i++) {
        const fr_value *addend = addend_of(job, i);
        product->rectifies = members[i].op == &fr_op_relu && members[i].inputs[0] == ~(i - 1);
        if (!product->rectifies && !(addend && absorb_addend(job, product, addend)))
            return;
        job->next_member++;
    }
}

fr_status fr_gpu_product_target(fr_gpu_job *job, const fr_value **target) {
    const fr_dtype dtype = job->call.outputs[0]->dtype;
    *target = job->whole->outputs[0];
    return (*target)->dtype == dtype ? FR_OK
                                     : fr_gpu_job_allocate(job, dtype, (*target)->count, target);
}

fr_status fr_gpu_record_tail(fr_gpu_job *job, const fr_value *target) {
    if (job->next_member == job->step->member_count)
        return FR_OK;
    const fr_term index = fr_emit_begin(job->k);
    fr_gpu_emit_result(job, index, fr_emit_load(job->k, target, index));
    return fr_gpu_job_launch(job, target->count);
}

/* ---- MatMul and Gemm ---- */

/* An operand as a stack of matrices. Strides are in elements. */
typedef struct operand {
    fr_gpu_axes batch;
    int64_t outer_stride, depth_stride; /* the outer axis is the one that the result keeps */
} operand;

typedef struct multiplication {
    int64_t rows, depth, columns, batch_count;
    operand a, b;
    float alpha, beta;
    const fr_value *addend; /* NULL if there is none */
} multiplication;

static multiplication describe_matmul(const fr_gpu_job *job) {
    const fr_value *b = job->call.inputs[1];
    const fr_matrices shape = fr_matrices_of(job->call.inputs[0], b);
    const int64_t rows = (int64_t)shape.rows, depth = (int64_t)shape.depth,
                  columns = (int64_t)shape.columns;
    const bool is_reordered = job->step->has_weight_order;
    multiplication m = {
        rows,
        depth,
        columns,
        (int64_t)shape.batch.count,
        .a = {.outer_stride = depth, .depth_stride = 1},
        .b = {.outer_stride = is_reordered ? depth : 1, .depth_stride = is_reordered ? 1 : columns},
        .alpha = 1};
    if (shape.batch.b_count == 1) {
        m.rows *= m.batch_count;
        m.batch_count = 1;
        return m;
    }
    for (int axis = 0; axis < shape.batch.rank; axis++) {
        const int64_t size = (int64_t)shape.batch.dims[axis];
        fr_gpu_axes_add(&m.a.batch, size, (int64_t)shape.batch.a_strides[axis] * rows * depth);
        fr_gpu_axes_add(&m.b.batch, size, (int64_t)shape.batch.b_strides[axis] * depth * columns);
    }
    return m;
}

static multiplication describe_gemm(const fr_gpu_job *job) {
    const fr_gemm_attrs *gemm = job->call.attrs;
    const fr_value *y = job->call.outputs[0];
    const int64_t rows = y->dims[0], depth = job->call.inputs[1]->dims[gemm->transposes_b];
    int64_t strides[FR_MAX_RANK] = {0};
    fr_gpu_weight_strides(job, strides);
    return (multiplication){rows,
                            depth,
                            y->dims[1],
                            1,
                            .a = {.outer_stride = gemm->transposes_a ? 1 : depth,
                                  .depth_stride = gemm->transposes_a ? rows : 1},
                            .b = {.outer_stride = strides[!gemm->transposes_b],
                                  .depth_stride = strides[gemm->transposes_b]},
                            .alpha = gemm->alpha,
                            .beta = gemm->beta,
                            .addend = gemm->beta != 0 ? job->call.inputs[2] : NULL};
}

static fr_term add_addend(fr_gpu_job *job, const multiplication *m, fr_term index,
                          fr_term product) {
    fr_gpu_kernel *k = job->k;
    if (!m->addend)
        return product;
    const fr_term addend = fr_emit_broadcast(k, m->addend, job->call.outputs[0], index);
    const fr_term scaled =
        m->beta == 1 ? addend : fr_emit(k, FR_DO_MUL, addend, fr_emit_real(k, m->beta));
    return fr_emit(k, FR_DO_ADD, product, scaled);
}

static void emit_result(fr_gpu_job *job, const multiplication *m, fr_term index, fr_term sum) {
    fr_gpu_kernel *k = job->k;
    const fr_term scaled =
        m->alpha == 1 ? sum : fr_emit(k, FR_DO_MUL, sum, fr_emit_real(k, m->alpha));
    fr_gpu_emit_result(job, index, add_addend(job, m, index, scaled));
}

static fr_status record_sums(fr_gpu_job *job, const multiplication *m) {
    fr_gpu_kernel *k = job->k;
    const fr_value *y = job->call.outputs[0];
    const fr_term index = fr_emit_begin(k);
    fr_term batch = index;
    const fr_term column = fr_emit_split(k, &batch, m->columns),
                  row = fr_emit_split(k, &batch, m->rows);
    const fr_term a_start =
        fr_emit_step(k, fr_emit_offset(k, batch, &m->a.batch), row, m->a.outer_stride);
    const fr_term b_start =
        fr_emit_step(k, fr_emit_offset(k, batch, &m->b.batch), column, m->b.outer_stride);
    const fr_term total = fr_emit_variable(k, fr_emit_literal(k, fr_term_type_for(y->dtype), 0));
    const fr_term turn = fr_emit_loop(k, fr_emit_size(k, m->depth));
    const fr_term a =
        fr_emit_load(k, job->call.inputs[0], fr_emit_step(k, a_start, turn, m->a.depth_stride));
    const fr_term b =
        fr_emit_load(k, job->call.inputs[1], fr_emit_step(k, b_start, turn, m->b.depth_stride));
    fr_emit_assign(k, total, fr_emit(k, FR_DO_ADD, total, fr_emit(k, FR_DO_MUL, a, b)));
    fr_emit_end(k);
    emit_result(job, m, index, total);
    return fr_gpu_job_launch(job, y->count);
}

/* A dense matrix's lines are aligned if their length is, and that is all that quads are used for.
 */
static fr_status record_tiles(fr_gpu_job *job, const multiplication *m) {
    fr_gpu_kernel *k = job->k;
    const fr_gpu_tiling shape = {
        .a = {job->call.inputs[0], m->a.depth_stride, .is_aligned = true},
        .b = {job->call.inputs[1], m->b.depth_stride, m->b.outer_stride, .is_aligned = true},
        .batch_count = m->batch_count,
        .rows = m->rows,
        .columns = m->columns,
        .depth = m->depth};
    fr_gpu_tile tile;
    fr_gpu_tile_begin(&tile, k, &shape);
    const fr_term a_start = fr_emit_offset(k, tile.batch, &m->a.batch);
    fr_term row_starts[FR_GPU_TILE_ROWS];
    for (int r = 0; r < tile.row_count; r++)
        row_starts[r] = fr_emit_step(k, a_start, tile.rows[r], m->a.outer_stride);
    fr_gpu_tile_add(&tile, row_starts, NULL, fr_emit_offset(k, tile.batch, &m->b.batch));

    const fr_gpu_element it = fr_gpu_tile_each(&tile);
    const fr_term row = fr_emit_step(k, it.row, tile.batch, m->rows);
    emit_result(job, m, fr_emit_step(k, it.column, row, m->columns), it.sum);
    return fr_gpu_job_launch(job, fr_gpu_tile_end(&tile));
}

static void describe_product(const fr_gpu_job *job, const multiplication *m,
                             fr_gpu_product *product) {
    memset(product, 0, sizeof *product);
    product->a = job->call.inputs[0]->data;
    product->b = job->call.inputs[1]->data;
    product->rows = m->rows;
    product->depth = m->depth;
    product->columns = m->columns;
    product->batch_count = m->batch_count;
    product->a_stride = m->a.batch.strides[0];
    product->b_stride = m->b.batch.strides[0];
    product->dtype = job->call.outputs[0]->dtype;
    product->alpha = m->alpha;
    product->transposes_a = m->a.depth_stride != 1;
    product->transposes_b = m->b.depth_stride == 1;
}

static fr_status try_tuned_product(fr_gpu_job *job, const multiplication *m, bool *is_accepted) {
    fr_gpu_product product;
    describe_product(job, m, &product);
    const bool has_absorbed_addend =
        !m->addend || (m->beta == 1 && absorb_addend(job, &product, m->addend));
    if (has_absorbed_addend)
        fr_gpu_absorb_tail(job, &product);
    const fr_value *target;
    FR_TRY(fr_gpu_product_target(job, &target));
    product.y = target->data;
    FR_TRY(fr_gpu_launch_product(job->queue, &product, is_accepted, job->call.err));
    if (!*is_accepted)
        return FR_OK;
    if (has_absorbed_addend)
        return fr_gpu_record_tail(job, target);
    const fr_term index = fr_emit_begin(job->k);
    fr_gpu_emit_result(job, index, add_addend(job, m, index, fr_emit_load(job->k, target, index)));
    return fr_gpu_job_launch(job, target->count);
}

static fr_status product_record(fr_gpu_job *job) {
    const multiplication m =
        job->call.op == &fr_op_gemm ? describe_gemm(job) : describe_matmul(job);
    const bool has_even_batch = m.a.batch.rank <= 1 && m.b.batch.rank <= 1;
    const fr_gpu_backend *backend = job->queue->backend;
    const bool sums_reals = m.depth && fr_dtype_in(job->call.outputs[0]->dtype, FR_FLOATS);
    bool is_done = false;
    if (backend->plan_product && sums_reals && has_even_batch)
        FR_TRY(try_tuned_product(job, &m, &is_done));
    job->next_member = 1;
    if (is_done)
        return FR_OK;
    return backend->has_quads && sums_reals ? record_tiles(job, &m) : record_sums(job, &m);
}

/* Tensor cores want the depth innermost in both operands, and tiles want the columns. */
static bool order_matrix(const fr_gpu_backend *backend, const fr_node *node, int *order) {
    const bool is_transposed =
        node->op == &fr_op_gemm && ((const fr_gemm_attrs *)node->attrs)->transposes_b;
    order[0] = 1;
    order[1] = 0;
    return (is_transposed ? backend->has_quads : backend->plan_product != NULL) &&
           fr_node_input(node, 1)->constant->rank == 2;
}

/* ---- Attention ---- */

static void set_operand(fr_gpu_attention *attention, int place, const void *data,
                        fr_head_strides strides) {
    attention->operands[place] = (void *)data;
    const size_t all[] = {strides.batch, strides.head, strides.row, strides.column};
    for (size_t i = 0; i < FR_COUNT_OF(all); i++)
        attention->strides[place][i] = (int32_t)all[i];
}

static fr_status attention_record(fr_gpu_job *job) {
    const fr_attention a = fr_fused_attention_of(&job->call);
    fr_gpu_attention attention;
    memset(&attention, 0, sizeof attention);
    set_operand(&attention, FR_GPU_QUERY, a.q.data, a.q.strides);
    set_operand(&attention, FR_GPU_KEY, a.k.data, a.k.strides);
    set_operand(&attention, FR_GPU_VALUE, a.v.data, a.v.strides);
    set_operand(&attention, FR_GPU_RESULT, a.output.data, a.output.strides);
    for (int i = 0; i < (int)a.mask_count; i++) {
        set_operand(&attention, FR_GPU_FIRST_MASK + i, a.masks[i].data, a.masks[i].strides);
        attention.mask_kinds[i] = (int32_t)a.masks[i].kind;
        attention.mask_fills[i] = a.masks[i].fill;
    }
    attention.batches = (int32_t)a.output.batches;
    attention.heads = (int32_t)a.output.heads;
    attention.queries = (int32_t)a.output.rows;
    attention.keys = (int32_t)a.v.rows;
    attention.depth = (int32_t)a.q.columns;
    attention.value_depth = (int32_t)a.output.columns;
    attention.mask_count = (int32_t)a.mask_count;
    attention.scale = (float)a.scale;
    attention.undefined_is_zero = a.undefined_rows == FR_UNDEFINED_IS_ZERO || !a.v.rows;
    attention.dtype = (int32_t)a.q.dtype;
    return fr_gpu_launch_attention(job->queue, &attention, job->call.err);
}

const fr_gpu_lowering fr_gpu_product_lowerings[] = {
    {&fr_op_gemm, .record = product_record, .dtypes = FR_FLOATS, .is_heavy = true,
     .order_weights = order_matrix},
    {&fr_op_matmul, .record = product_record, .dtypes = FR_FLOATS | FR_INDICES, .is_heavy = true,
     .order_weights = order_matrix},
    {&fr_cpu_fused_attention, .record = attention_record, .is_heavy = true, .has_no_tail = true},
    {0},
};
