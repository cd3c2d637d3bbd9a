#include "ops/transformer/heads.h"

#include <string.h>

#include "tensor/convert.h"

fr_head_strides fr_broadcast_head_strides(const fr_value *tensor) {
    size_t strides[4] = {0}, span = 1;
    for (int back = 1; back <= tensor->rank; back++) {
        const size_t size = (size_t)tensor->dims[tensor->rank - back];
        strides[4 - back] = size == 1 ? 0 : span;
        span *= size;
    }
    return (fr_head_strides){strides[0], strides[1], strides[2], strides[3]};
}

fr_heads fr_heads_dense(fr_heads x, void *data) {
    x.data = data;
    x.strides = (fr_head_strides){x.heads * x.rows * x.columns, x.rows * x.columns, x.columns, 1};
    return x;
}

fr_heads fr_heads_of(const fr_value *tensor, size_t head_count) {
    const size_t width = (size_t)tensor->dims[tensor->rank - 1];
    fr_heads x = {.data = tensor->data,
                  .dtype = tensor->dtype,
                  .batches = (size_t)tensor->dims[0],
                  .heads = tensor->rank == 4 ? (size_t)tensor->dims[1] : head_count,
                  .rows = (size_t)tensor->dims[tensor->rank - 2],
                  .columns = tensor->rank == 4 ? width : width / FR_MAX(head_count, 1)};
    x.strides = (fr_head_strides){x.rows * width, x.columns, width, 1};
    return tensor->rank == 4 ? fr_heads_dense(x, x.data) : x;
}

fr_status fr_heads_read(fr_call *call, int input, size_t head_count, fr_dtype dtype, fr_heads *x) {
    *x = fr_heads_of(call->inputs[input], head_count);
    x->data = (void *)fr_call_read(call, input, dtype);
    x->dtype = dtype;
    return x->data ? FR_OK : fr_out_of_memory(call->err);
}

fr_status fr_heads_write(fr_call *call, int output, size_t head_count, fr_dtype dtype,
                         fr_heads *x) {
    *x = fr_heads_of(call->outputs[output], head_count);
    x->dtype = dtype;
    if (!call->outputs[output]->count)
        return fr_heads_allocate(call, x);
    x->data = fr_call_write(call, output, dtype);
    return x->data ? FR_OK : fr_out_of_memory(call->err);
}

fr_status fr_heads_allocate(fr_call *call, fr_heads *x) {
    const size_t count =
        fr_size_mul(fr_size_mul(x->batches, x->heads), fr_size_mul(x->rows, x->columns));
    *x = fr_heads_dense(*x, FR_SCRATCH(call, char, fr_size_mul(count, fr_dtype_size(x->dtype))));
    return x->data ? FR_OK : fr_out_of_memory(call->err);
}

static bool is_empty(const fr_heads *x) {
    return !x->batches || !x->heads || !x->rows || !x->columns;
}

static fr_heads starting_at(fr_heads x, size_t batch, size_t head, size_t row) {
    if (!is_empty(&x))
        x.data = fr_heads_row(&x, batch, head, row);
    return x;
}

fr_heads fr_heads_batch(fr_heads x, size_t batch) {
    x.batches = 1;
    return starting_at(x, batch, 0, 0);
}

fr_heads fr_heads_some(fr_heads x, size_t first_head, size_t count) {
    x.heads = count;
    return starting_at(x, 0, first_head, 0);
}

fr_heads fr_heads_rows(fr_heads x, size_t first_row, size_t count) {
    x.rows = count;
    return starting_at(x, 0, 0, first_row);
}

static void copy_heads(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const fr_heads *target = context, *source = target + 1;
    const size_t columns = source->columns;
    const size_t run =
        source->strides.row == columns && target->strides.row == columns ? source->rows : 1;
    for (size_t item = begin; item < end; item++) {
        const size_t batch = item / source->heads, head = item % source->heads;
        for (size_t row = 0; row < source->rows; row += run)
            fr_convert(fr_heads_row(target, batch, head, row), target->dtype,
                       fr_heads_row(source, batch, head, row), source->dtype, run * columns);
    }
}

void fr_heads_copy(fr_pool *pool, fr_heads target, fr_heads source) {
    if (!is_empty(&source))
        fr_parallel(pool, source.batches * source.heads, source.rows * source.columns / 2 + 20,
                    copy_heads, (const fr_heads[]){target, source});
}

void fr_heads_clear(fr_heads x) {
    for (size_t item = 0; !is_empty(&x) && item < x.batches * x.heads; item++)
        memset(fr_heads_row(&x, item / x.heads, item % x.heads, 0), 0,
               x.rows * x.columns * fr_dtype_size(x.dtype));
}

fr_status fr_heads_extend(fr_call *call, const fr_value *past, const fr_value *present,
                          fr_heads *x) {
    const fr_heads old = past ? fr_heads_of(past, 0) : (fr_heads){0};
    fr_heads all = *x;
    all.rows += old.rows;
    if (present)
        all = fr_heads_of(present, 0);
    else if (old.rows)
        FR_TRY(fr_heads_allocate(call, &all));
    else
        return FR_OK;
    fr_heads_copy(call->pool, all, old);
    fr_heads_copy(call->pool, fr_heads_rows(all, old.rows, x->rows), *x);
    *x = all;
    return FR_OK;
}
