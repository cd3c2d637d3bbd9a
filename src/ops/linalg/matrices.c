#include "ops/linalg/matrices.h"

#include <string.h>

fr_status fr_matrices_infer(fr_inference *inference, const fr_info *a, const fr_info *b,
                            fr_dtype dtype, fr_info *output) {
    if (a->rank == 0 || b->rank == 0 ||
        fr_dim_differ(a->dims[a->rank - 1], b->dims[FR_MAX(b->rank - 2, 0)]))
        return fr_bad_shape(inference, "matrices of shapes %s and %s cannot be multiplied",
                            fr_info_shape_text(a).text, fr_info_shape_text(b).text);
    fr_info_set_tensor(output, dtype, 0);
    FR_TRY(fr_broadcast_into(inference, output, a->dims, FR_MAX(a->rank - 2, 0)));
    FR_TRY(fr_broadcast_into(inference, output, b->dims, FR_MAX(b->rank - 2, 0)));
    if (a->rank > 1)
        output->dims[output->rank++] = a->dims[a->rank - 2];
    if (b->rank > 1)
        output->dims[output->rank++] = b->dims[b->rank - 1];
    return FR_OK;
}

static size_t batch_dim(const fr_value *operand, int back) {
    return back + 2 <= operand->rank ? (size_t)operand->dims[operand->rank - 2 - back] : 1;
}

fr_matrices fr_matrices_of(const fr_value *a, const fr_value *b) {
    fr_matrices shape = {
        .rows = a->rank > 1 ? (size_t)a->dims[a->rank - 2] : 1,
        .depth = (size_t)a->dims[a->rank - 1],
        .columns = b->rank > 1 ? (size_t)b->dims[b->rank - 1] : 1,
        .batch = {FR_MAX(FR_MAX(a->rank, b->rank) - 2, 0), 1, 1, 1, {0}, {0}, {0}}};
    fr_batch *batch = &shape.batch;
    FR_ASSUME(batch->rank <= FR_MAX_RANK);
    for (int back = 1; back <= batch->rank; back++) {
        const size_t a_dim = batch_dim(a, back), b_dim = batch_dim(b, back);
        const int axis = batch->rank - back;
        batch->dims[axis] = a_dim == 1 ? b_dim : a_dim;
        batch->a_strides[axis] = a_dim == 1 ? 0 : batch->a_count;
        batch->b_strides[axis] = b_dim == 1 ? 0 : batch->b_count;
        batch->count *= batch->dims[axis];
        batch->a_count *= a_dim;
        batch->b_count *= b_dim;
    }
    return shape;
}

void fr_batch_locate(const fr_batch *batch, size_t index, size_t *a_index, size_t *b_index) {
    *a_index = *b_index = 0;
    for (int axis = batch->rank; axis-- > 0; index /= batch->dims[axis]) {
        *a_index += index % batch->dims[axis] * batch->a_strides[axis];
        *b_index += index % batch->dims[axis] * batch->b_strides[axis];
    }
}

fr_dtype fr_matrices_dtype(fr_dtype dtype) {
    return fr_dtype_in(dtype, FR_INTEGERS) ? FR_INT64 : fr_dtype_widened(dtype);
}

double fr_matrices_count_operations(const fr_call *call) {
    const fr_value *a = call->inputs[0];
    return 2 * (double)call->outputs[0]->count * (double)a->dims[a->rank - 1];
}

fr_weights fr_matrices_weights(const fr_value *b, bool is_transposed) {
    const size_t height = (size_t)b->dims[FR_MAX(b->rank - 2, 0)];
    const size_t width = b->rank > 1 ? (size_t)b->dims[b->rank - 1] : 1;
    return (fr_weights){.depth = is_transposed ? width : height,
                        .columns = is_transposed ? height : width,
                        .depth_stride = is_transposed ? 1 : width,
                        .column_stride = is_transposed ? width : 1,
                        .groups = fr_value_span(b, 0, b->rank - 2),
                        .group_stride = height * width};
}

typedef struct stack_job {
    const fr_kernels *kernels;
    fr_pool *pool; /* for each product, when there are too few of them to share out */
    const fr_matrices *shape;
    const void *a;
    fr_weights b;
    fr_packed packed;
    const float *bias;
    void *c;
    bool is_integer;
    char *scratch;
    size_t scratch_stride;
} stack_job;

static void products_f32(const void *context, size_t begin, size_t end, size_t thread) {
    const stack_job *job = context;
    const fr_matrices *shape = job->shape;
    fr_product product = {.rows = shape->rows,
                          .a_stride = shape->depth,
                          .c_stride = shape->columns,
                          .bias = job->bias};
    for (size_t index = begin, a_index, b_index, last_b = SIZE_MAX; index < end; index++) {
        fr_batch_locate(&shape->batch, index, &a_index, &b_index);
        if (job->packed.panels) {
            product.b = fr_packed_group(job->kernels, job->packed, b_index);
        } else if (b_index != last_b) {
            fr_weights b = job->b;
            b.data = (const float *)b.data + b_index * b.group_stride;
            product.b = fr_pack(job->kernels, job->pool, &b,
                                (float *)(job->scratch + thread * job->scratch_stride));
        }
        last_b = b_index;
        product.a = (const float *)job->a + a_index * shape->rows * shape->depth;
        product.c = (float *)job->c + index * shape->rows * shape->columns;
        fr_multiply(job->kernels, job->pool, &product);
    }
}

static void add_scaled_row(const stack_job *job, size_t a_at, size_t b_at, size_t c_at) {
    const size_t columns = job->shape->columns, step = job->b.column_stride;
    if (job->is_integer) {
        const uint64_t a = ((const uint64_t *)job->a)[a_at], *b = job->b.data;
        for (size_t j = 0; j < columns; j++)
            ((uint64_t *)job->c)[c_at + j] += a * b[b_at + j * step];
    } else {
        const double a = ((const double *)job->a)[a_at], *b = job->b.data;
        for (size_t j = 0; j < columns; j++)
            ((double *)job->c)[c_at + j] += a * b[b_at + j * step];
    }
}

static void rows_64bit(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const stack_job *job = context;
    const fr_matrices *shape = job->shape;
    for (size_t row = begin, a_index, b_index; row < end; row++) {
        fr_batch_locate(&shape->batch, row / shape->rows, &a_index, &b_index);
        memset((uint64_t *)job->c + row * shape->columns, 0, shape->columns * sizeof(uint64_t));
        for (size_t k = 0; k < shape->depth; k++)
            add_scaled_row(job, (a_index * shape->rows + row % shape->rows) * shape->depth + k,
                           b_index * job->b.group_stride + k * job->b.depth_stride,
                           row * shape->columns);
    }
}

static fr_status multiply_f32(fr_call *call, stack_job *job) {
    const fr_matrices *shape = job->shape;
    const bool are_few = shape->batch.count < 2 * fr_pool_thread_count(call->pool);
    job->pool = are_few ? call->pool : NULL;
    job->b.groups = 1;
    if (!job->packed.panels) {
        const size_t size_bytes = fr_packed_bytes(call->kernels, &job->b);
        job->scratch = are_few ? fr_arena_bytes(call->scratch, size_bytes)
                               : fr_call_thread_scratch(call, size_bytes, &job->scratch_stride);
        if (!job->scratch)
            return fr_out_of_memory(call->err);
    }
    const size_t cost = fr_size_mul(shape->rows * shape->columns, shape->depth) / 8 + 200;
    fr_parallel(are_few ? NULL : call->pool, shape->batch.count, cost, products_f32, job);
    return FR_OK;
}

fr_status fr_matrices_multiply(fr_call *call, const fr_matrices *shape, const void *a,
                               bool b_is_transposed, fr_packed packed, const float *bias, void *c) {
    /* With one right-hand matrix, the stack on the left is one tall matrix. */
    const fr_matrices tall = {shape->rows * shape->batch.count, shape->depth, shape->columns,
                              .batch = {.count = 1}};
    const fr_dtype dtype = fr_matrices_dtype(call->inputs[1]->dtype);
    stack_job job = {.kernels = call->kernels,
                     .shape = shape->batch.b_count == 1 ? &tall : shape,
                     .a = a,
                     .b = fr_matrices_weights(call->inputs[1], b_is_transposed),
                     .packed = packed,
                     .bias = bias,
                     .c = c,
                     .is_integer = dtype == FR_INT64};
    if (!packed.panels)
        job.b.data = fr_call_read(call, 1, dtype);
    if (!a || !c || (!packed.panels && !job.b.data))
        return fr_out_of_memory(call->err);
    if (dtype == FR_FLOAT32)
        return multiply_f32(call, &job);
    fr_parallel(call->pool, tall.rows, (shape->depth + 1) * shape->columns, rows_64bit, &job);
    return FR_OK;
}
