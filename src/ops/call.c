#include "ops/op.h"
#include "tensor/convert.h"

typedef struct fr_staged_output {
    struct fr_staged_output *next;
    fr_value *output;
    fr_dtype dtype;
    void *data;
} fr_staged_output;

void fr_workspace_init(fr_workspace *workspace, const fr_allocator *allocator, fr_pool *pool,
                       bool recycles) {
    *workspace = (fr_workspace){
        .kernels = fr_kernels_get(),
        .pool = pool,
        .heap = fr_heap_make(recycles ? fr_short_lived(allocator) : allocator, recycles),
        .scratch = fr_arena_make(allocator),
        .text = fr_arena_make(allocator)};
}

void fr_workspace_deinit(fr_workspace *workspace) {
    fr_heap_trim(&workspace->heap);
    fr_arena_deinit(&workspace->scratch);
    fr_arena_deinit(&workspace->text);
}

void *fr_call_thread_scratch(fr_call *call, size_t size_bytes, size_t *stride_bytes) {
    if (size_bytes > PTRDIFF_MAX)
        return NULL;
    *stride_bytes = fr_round_up(size_bytes, FR_ALIGNMENT);
    return FR_SCRATCH(call, char, fr_size_mul(*stride_bytes, fr_pool_thread_count(call->pool)));
}

typedef struct conversion {
    char *target;
    const char *source;
    fr_dtype to, from;
} conversion;

static void convert_range(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const conversion *c = context;
    fr_convert(c->target + begin * fr_dtype_size(c->to), c->to,
               c->source + begin * fr_dtype_size(c->from), c->from, end - begin);
}

const void *fr_call_read(fr_call *call, int input, fr_dtype dtype) {
    const fr_value *x = call->inputs[input];
    if (x->dtype == dtype && x->count)
        return x->data;
    char *copy = FR_SCRATCH(call, char, fr_size_mul(x->count, fr_dtype_size(dtype)));
    if (copy)
        fr_parallel(call->pool, x->count, 1, convert_range,
                    &(conversion){copy, x->data, dtype, x->dtype});
    return copy;
}

void *fr_call_write(fr_call *call, int output, fr_dtype dtype) {
    fr_value *y = call->outputs[output];
    if (y->dtype == dtype)
        return y->data;
    fr_staged_output *staged = FR_SCRATCH(call, fr_staged_output, 1);
    void *data = FR_SCRATCH(call, char, fr_size_mul(y->count, fr_dtype_size(dtype)));
    if (!staged || !data)
        return NULL;
    *staged = (fr_staged_output){call->staged, y, dtype, data};
    call->staged = staged;
    return data;
}

fr_status fr_call_allocate(fr_call *call, int output, fr_dtype dtype, const int64_t *dims,
                           int rank) {
    FR_TRY(fr_value_describe(call->outputs[output], dtype, dims, rank, call->err));
    return fr_value_allocate(call->outputs[output], call->heap, call->err);
}

static void share_input(fr_value *view, const fr_value *source) {
    if (source->kind != FR_TENSOR) {
        fr_value_assign(view, source);
        return;
    }
    fr_buffer_retain(source->buffer);
    fr_value_release(view);
    view->buffer = source->buffer;
    view->data = source->data;
    view->device = source->device;
}

static bool has_work(const fr_call *call) {
    for (int i = 0; i < call->output_count; i++)
        if (call->outputs[i] && call->outputs[i]->count)
            return true;
    return fr_op_has(call->op, FR_OP_DYNAMIC);
}

fr_status fr_call_execute(fr_call *call) {
    if (fr_op_has(call->op, FR_OP_VIEW)) {
        share_input(call->outputs[0], call->inputs[0]);
        return FR_OK;
    }
    call->staged = NULL;
    const fr_status status = has_work(call) ? call->op->run(call) : FR_OK;
    for (const fr_staged_output *s = call->staged; s && status == FR_OK; s = s->next)
        fr_parallel(call->pool, s->output->count, 1, convert_range,
                    &(conversion){s->output->data, s->data, s->output->dtype, s->dtype});
    fr_arena_reset(call->scratch);
    FR_TRY(fr_pool_check(call->pool, call->err));
    return status;
}
