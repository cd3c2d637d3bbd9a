/* One run of a kernel, and the KernelContext entries. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "custom.h"
#include "custom_guard.h"
#include "value.h"

struct OrtKernelContext {
    const OrtCustomOp *op;
    void *kernel;
    fr_custom_call *call;
    OrtValue **inputs, **outputs; /* NULL where omitted, or not yet made */
    pthread_mutex_t outputs_lock; /* the tasks of ParallelFor may make outputs */
};

/* ---- The run ---- */

static OrtStatus *call_kernel(void *shared) {
    OrtKernelContext *context = shared;
    const OrtCustomOp *op = context->op;
    if (op->version >= FIRST_VERSION_WITH_STATUSES && op->KernelComputeV2)
        return op->KernelComputeV2(context->kernel, context);
    op->KernelCompute(context->kernel, context);
    return NULL;
}

/* The bytes of the strings belong to the OrtValue, which is about to go. */
static OrtStatus *hand_over(fr_custom_call *call, const OrtValue *output) {
    const fr_value *tensor = ort_value_load(output);
    if (fr_value_dtype(tensor) != FR_STRING)
        return NULL;
    size_t size;
    TRY(ort_GetStringTensorDataLength(output, &size));
    char *text = fr_custom_allocate_text(call, size);
    if (!text)
        return ort_out_of_memory();
    fr_string *strings = fr_value_data(tensor);
    for (size_t i = 0; i < fr_value_count(tensor); text += strings[i++].size)
        strings[i].data = memcpy(text, strings[i].data, strings[i].size);
    return NULL;
}

static OrtStatus *compute(OrtKernelContext *context) {
    fr_custom_call *call = context->call;
    for (size_t i = 0; i < call->node->input_count; i++)
        if (call->inputs[i])
            TRY(ort_value_borrow(call->inputs[i], &context->inputs[i]));
    TRY(ort_guard(call_kernel, context));
    for (size_t i = 0; i < call->node->output_count; i++)
        if (context->outputs[i])
            TRY(hand_over(call, context->outputs[i]));
    return NULL;
}

OrtStatus *ort_custom_compute(const OrtCustomOp *op, void *kernel, fr_custom_call *call) {
    const size_t input_count = call->node->input_count;
    const size_t count = input_count + call->node->output_count;
    OrtValue **values = calloc(count, sizeof(OrtValue *));
    if (!values)
        return ort_out_of_memory();
    OrtKernelContext context = {
        op, kernel, call, values, values + input_count, PTHREAD_MUTEX_INITIALIZER};
    OrtStatus *status = compute(&context);
    pthread_mutex_destroy(&context.outputs_lock);
    for (size_t i = 0; i < count; i++)
        ort_ReleaseValue(values[i]);
    free(values);
    return status;
}

/* ---- Inputs and outputs. One that the node lacks is NULL. ---- */

OrtStatus *ort_KernelContext_GetInputCount(const OrtKernelContext *context, size_t *out) {
    REQUIRE(context, out);
    *out = context->call->node->input_count;
    return NULL;
}

OrtStatus *ort_KernelContext_GetOutputCount(const OrtKernelContext *context, size_t *out) {
    REQUIRE(context, out);
    *out = context->call->node->output_count;
    return NULL;
}

OrtStatus *ort_KernelContext_GetInput(const OrtKernelContext *context, size_t index,
                                      const OrtValue **out) {
    REQUIRE(context, out);
    *out = index < context->call->node->input_count ? context->inputs[index] : NULL;
    return NULL;
}

static OrtStatus *make_output(OrtKernelContext *context, size_t index, const int64_t *dims,
                              size_t rank) {
    if (context->outputs[index]) {
        const fr_value *made = context->outputs[index]->contents;
        if (rank == fr_value_rank(made) &&
            (!rank || memcmp(dims, fr_value_dims(made), rank * sizeof *dims) == 0))
            return NULL;
        return ort_fail(ORT_FAIL, "output %zu has already been made with another shape", index);
    }
    fr_dtype dtype;
    TRY(ort_custom_output_dtype(context->op, context->call, index, &dtype));
    fr_value *tensor;
    fr_error err;
    TRY(ort_check(fr_custom_make_output(context->call, index, dtype, dims, rank, &tensor, &err),
                  &err));
    return ort_value_borrow(tensor, &context->outputs[index]);
}

OrtStatus *ort_KernelContext_GetOutput(OrtKernelContext *context, size_t index, const int64_t *dims,
                                       size_t rank, OrtValue **out) {
    REQUIRE(context, out);
    if (rank)
        REQUIRE(dims);
    *out = NULL;
    const fr_custom_node *node = context->call->node;
    if (index >= node->output_count || !node->outputs[index])
        return NULL;
    pthread_mutex_lock(&context->outputs_lock);
    OrtStatus *status = make_output(context, index, dims, rank);
    *out = status ? NULL : context->outputs[index];
    pthread_mutex_unlock(&context->outputs_lock);
    return status;
}

/* A caller's buffer is filled after the run, so a kernel finds only what it made itself. */
OrtStatus *ort_KernelContext_GetPreallocatedOutput(const OrtKernelContext *context, size_t index,
                                                   OrtValue **out) {
    REQUIRE(context, out);
    if (index >= context->call->node->output_count)
        return ort_fail(ORT_INVALID_ARGUMENT, "the node has no output %zu", index);
    *out = context->outputs[index];
    return NULL;
}

/* ---- Threads ---- */

typedef struct loop {
    void (*body)(void *user_data, size_t index);
    void *user_data;
    size_t count, batch_count;
    _Atomic(OrtStatus *) failure; /* the first */
} loop;

typedef struct batches {
    const loop *loop;
    size_t begin, end;
} batches;

static size_t batch_start(const loop *l, size_t batch) {
    const size_t extra = l->count % l->batch_count;
    return l->count / l->batch_count * batch + (batch < extra ? batch : extra);
}

static OrtStatus *call_body(void *context) {
    const batches *b = context;
    for (size_t i = batch_start(b->loop, b->begin), end = batch_start(b->loop, b->end); i < end;
         i++)
        b->loop->body(b->loop->user_data, i);
    return NULL;
}

static void run_batches(void *shared, size_t begin, size_t end) {
    loop *l = shared;
    OrtStatus *status = ort_guard(call_body, &(batches){l, begin, end}), *none = NULL;
    if (status && !atomic_compare_exchange_strong(&l->failure, &none, status))
        ort_ReleaseStatus(status);
}

/* A kernel may rely on one thread doing each batch in order. */
OrtStatus *ort_KernelContext_ParallelFor(const OrtKernelContext *context,
                                         void (*body)(void *, size_t), size_t count,
                                         size_t batch_count, void *user_data) {
    REQUIRE(context);
    if (!body)
        return NULL;
    loop l = {body, user_data, count, batch_count && batch_count < count ? batch_count : count,
              NULL};
    fr_custom_parallel(context->call, l.batch_count, run_batches, &l);
    return l.failure;
}

/* ---- Resources: those of the host, which has no stream ---- */

OrtStatus *ort_KernelContext_GetLogger(const OrtKernelContext *context, const OrtLogger **out) {
    REQUIRE(context, out);
    *out = (const OrtLogger *)context->call->node;
    return NULL;
}

OrtStatus *ort_KernelContext_GetAllocator(const OrtKernelContext *context,
                                          const OrtMemoryInfo *memory, OrtAllocator **out) {
    REQUIRE(context, memory, out);
    if (memory->device_type != OrtMemoryInfoDeviceType_CPU)
        return ort_fail(ORT_INVALID_ARGUMENT, "a custom operator cannot use the memory '%s'",
                        memory->name);
    return ort_GetAllocatorWithDefaultOptions(out);
}

/* The kernel frees it, with the allocator for that memory. */
OrtStatus *ort_KernelContext_GetScratchBuffer(const OrtKernelContext *context,
                                              const OrtMemoryInfo *memory, size_t size_bytes,
                                              void **out) {
    REQUIRE(context, memory, out);
    OrtAllocator *allocator;
    TRY(ort_KernelContext_GetAllocator(context, memory, &allocator));
    return ort_allocate(allocator, size_bytes, out);
}

OrtStatus *ort_KernelContext_GetGPUComputeStream(const OrtKernelContext *context, void **out) {
    REQUIRE(context, out);
    *out = NULL;
    return NULL;
}

OrtStatus *ort_KernelContext_GetSyncStream(const OrtKernelContext *context, OrtSyncStream **out) {
    REQUIRE(context, out);
    *out = NULL;
    return NULL;
}

OrtStatus *ort_KernelContext_GetResource(const OrtKernelContext *context, int version, int id,
                                         void **out) {
    REQUIRE(context, out);
    *out = NULL;
    return ort_fail(ORT_INVALID_ARGUMENT, "the host has no resource %d of version %d", id, version);
}
