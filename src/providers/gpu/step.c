/* The operators that a GPU provider's nodes become. */
#include <string.h>

#include "ops/node.h"
#include "providers/gpu/lowering.h"

/* Indices have 32 bits, and a loop's counter must not overflow when it steps past the end. */
#define MOST_ELEMENTS ((size_t)INT32_MAX - 4096)

/* Of any head that has a tail. */
#define MOST_HEAD_OUTPUTS 4

static int last_member(const fr_gpu_step *step) {
    FR_ASSUME(step->member_count >= 1 && step->member_count <= FR_GPU_MOST_MEMBERS);
    return step->member_count - 1;
}

/* ---- Shapes ---- */

static fr_status infer_member(const fr_inference *whole, const fr_gpu_member *member,
                              const fr_info *results, fr_info *outputs) {
    const fr_info *inputs[FR_GPU_MOST_OPERANDS];
    for (int i = 0; i < member->input_count; i++) {
        const int input = (int)member->inputs[i];
        inputs[i] = input == FR_GPU_OMITTED ? NULL
                    : input < 0             ? &results[~input]
                                            : whole->inputs[input];
    }
    fr_inference inference = *whole;
    inference.op = member->op;
    inference.attrs = member->attrs;
    inference.input_count = member->input_count;
    inference.output_count = member->output_count;
    inference.inputs = inputs;
    inference.outputs = outputs;
    return fr_inference_run(&inference);
}

static fr_status step_infer(fr_inference *inference) {
    const fr_gpu_step *step = inference->attrs;
    if (step->member_count == 1)
        return infer_member(inference, step->members, NULL, inference->outputs);
    fr_info results[FR_GPU_MOST_MEMBERS + MOST_HEAD_OUTPUTS];
    for (int i = 0; i < step->member_count; i++) {
        const fr_gpu_member *member = &step->members[i];
        const fr_status status = infer_member(inference, member, results, &results[i]);
        if (status != FR_OK && (i || !step->has_head))
            fr_error_prefix(inference->err, "its part '%s' (%s)", member->name, member->op->name);
        FR_TRY(status);
    }
    inference->outputs[0] = results[last_member(step)];
    return FR_OK;
}

/* ---- Recording ---- */

static fr_term emit_member(fr_gpu_job *job, const fr_gpu_member *member, const fr_term *results,
                           fr_term index) {
    fr_gpu_map map = {.k = job->k,
                      .attrs = member->attrs,
                      .variant = member->lowering->variant,
                      .dtype = member->dtype,
                      .count = member->input_count};
    for (int i = 0; i < member->input_count; i++) {
        const int input = (int)member->inputs[i];
        map.is_given[i] = input != FR_GPU_OMITTED;
        if (input >= 0) {
            const fr_value *tensor = job->whole->inputs[input];
            map.x[i] = fr_emit_broadcast(job->k, tensor, job->whole->outputs[0], index);
            map.host_scalars[i] = tensor->device ? NULL : tensor;
        } else if (map.is_given[i]) {
            map.x[i] = results[~input];
        }
    }
    /* Between members, narrow floats keep their extra digits; narrow integers must wrap round. */
    const fr_term result = member->lowering->map(&map);
    return fr_dtype_in(member->dtype, FR_INTEGERS) ? fr_emit_cast(job->k, result, member->dtype)
                                                   : result;
}

void fr_gpu_emit_result(fr_gpu_job *job, fr_term index, fr_term value) {
    const fr_gpu_step *step = job->step;
    fr_term results[FR_GPU_MOST_MEMBERS] = {0};
    for (int i = 0; i < step->member_count; i++)
        results[i] =
            i < job->next_member ? value : emit_member(job, &step->members[i], results, index);
    fr_emit_store(job->k, job->whole->outputs[0], index, results[last_member(step)]);
}

fr_status fr_gpu_job_launch(fr_gpu_job *job, size_t item_count) {
    if (job->queue->backend->only_gathers && job->k->code.lanes > 1 && !job->k->is_too_large)
        return fr_gpu_launch_stages(job, item_count);
    const fr_gpu_reporter reporter = {job->step->members[0].name, job->step->op.name};
    return fr_gpu_launch_kernel(job->queue, item_count, reporter, job->call.err);
}

fr_status fr_gpu_record_elements(fr_gpu_job *job,
                                 fr_term (*element)(fr_gpu_job *job, fr_term index)) {
    const fr_term index = fr_emit_begin(job->k);
    const fr_term value = element ? element(job, index) : index;
    FR_TRY(job->status);
    fr_gpu_emit_result(job, index, value);
    return fr_gpu_job_launch(job, job->whole->outputs[0]->count);
}

static fr_status check_size(const fr_call *call, const fr_value *tensor) {
    const size_t most_bytes = ((const fr_gpu_queue *)call->queue)->backend->most_tensor_bytes;
    const size_t most = FR_MIN(MOST_ELEMENTS, most_bytes / fr_dtype_size(tensor->dtype));
    if (tensor->count <= most)
        return FR_OK;
    return fr_fail(call->err, FR_PROVIDER_FAIL,
                   "a tensor of %zu elements is above the device's limit of %zu; use a smaller "
                   "batch, or the CPU",
                   tensor->count, most);
}

fr_status fr_gpu_job_allocate(fr_gpu_job *job, fr_dtype dtype, size_t count,
                              const fr_value **temporary) {
    FR_ASSUME(job->temporary_count < (int)FR_COUNT_OF(job->temporaries));

    fr_value *vector = &job->temporaries[job->temporary_count++];
    *temporary = vector;
    *vector = (fr_value){FR_TENSOR, dtype, .rank = 1, .count = count, .dims = {(int64_t)count}};
    FR_TRY(check_size(&job->call, vector));
    return job->queue->base.methods->allocate(&job->queue->base, vector, job->call.err);
}

/* Lanes read neighbouring elements of a contiguous fold together. Otherwise neighbouring items do,
 * and lanes help only if there are too few items to fill the device. A device that only gathers
 * pays for them with further launches. */
void fr_gpu_choose_lanes(fr_gpu_job *job, size_t item_count, size_t length, bool is_contiguous) {
    const int lanes = length >= 4096 ? 512 : length >= 512 ? 128 : length >= 32 ? 32 : 1;
    const fr_gpu_backend *backend = job->queue->backend;
    const bool has_few_items = item_count / 16 < length;
    if (backend->only_gathers ? has_few_items && length >= 2048 : has_few_items || is_contiguous)
        job->k->code.lanes = (uint16_t)FR_MIN(lanes, backend->most_lanes);
}

void fr_gpu_weight_strides(const fr_gpu_job *job, int64_t *strides) {
    const fr_value *w = job->call.inputs[1];
    int64_t span = 1;
    for (int i = w->rank; i-- > 0;) {
        const int axis = job->step->has_weight_order ? job->step->weight_order[i] : i;
        strides[axis] = span;
        span *= w->dims[axis];
    }
}

static fr_status check_sizes(const fr_call *call) {
    for (int i = 0; i < call->input_count; i++)
        if (call->inputs[i])
            FR_TRY(check_size(call, call->inputs[i]));
    for (int i = 0; i < call->output_count; i++)
        if (call->outputs[i])
            FR_TRY(check_size(call, call->outputs[i]));
    return FR_OK;
}

/* A tail leaves the shape as it is, so the head's output differs from the result only in type. */
typedef struct head_outputs {
    fr_value first;
    fr_value *all[MOST_HEAD_OUTPUTS];
} head_outputs;

static fr_call head_call(const fr_call *whole, head_outputs *outputs) {
    const fr_gpu_step *step = whole->attrs;
    const fr_gpu_member *head = step->members;
    fr_call call = *whole;
    call.op = head->op;
    call.attrs = head->attrs;
    call.input_count = head->input_count;
    if (step->member_count > 1) {
        *outputs = (head_outputs){*whole->outputs[0], {&outputs->first}};
        outputs->first.dtype = head->dtype;
        call.output_count = head->output_count;
        call.outputs = outputs->all;
    }
    return call;
}

static fr_status step_run(fr_call *call) {
    const fr_gpu_step *step = call->attrs;
    const fr_gpu_lowering *lowering = step->members[0].lowering;
    FR_TRY(check_sizes(call));
    fr_gpu_queue *queue = (fr_gpu_queue *)call->queue;
    head_outputs outputs;
    fr_gpu_job job = {.call = head_call(call, &outputs),
                      .variant = lowering->variant,
                      .k = &queue->kernel,
                      .queue = queue,
                      .step = step,
                      .whole = call,
                      .next_member = step->has_head};
    const fr_status status =
        lowering->record ? lowering->record(&job) : fr_gpu_record_elements(&job, lowering->element);
    for (int i = 0; i < job.temporary_count; i++)
        fr_value_release(&job.temporaries[i]);
    return status;
}

static double step_count_operations(const fr_call *call) {
    head_outputs outputs;
    const fr_call head = head_call(call, &outputs);
    return head.op->count_operations ? head.op->count_operations(&head) : 0;
}

void fr_gpu_step_define(fr_gpu_step *step) {
    const fr_op *first = step->members[0].op;
    step->op = (fr_op){.name = step->has_head || step->member_count == 1 ? first->name
                                                                         : "FusedElementwise",
                       .domain = FR_DOMAIN_PRIVATE,
                       .outputs = {1, FR_VARIADIC},
                       .traits = FR_OP_ON_DEVICE | (first->traits & FR_OP_VIEW),
                       .shape_inputs = first->shape_inputs,
                       .infer = step_infer,
                       .run = step_run,
                       .count_operations = step->has_head ? step_count_operations : NULL};
}

fr_gpu_step *fr_gpu_step_of(const fr_node *node) {
    return node && node->op && node->op->run == step_run ? node->attrs : NULL;
}

/* ---- Copies ---- */

static fr_status copy_infer(fr_inference *inference) {
    fr_info_set_like(&inference->outputs[0], inference->inputs[0]->dtype, inference->inputs[0]);
    return FR_OK;
}

/* A feed that is on the device already is read where it lies; but if the device's memory is
 * planned it is copied, so that the commands that follow are the same in every run. */
static fr_status upload_run(fr_call *call) {
    fr_gpu_queue *queue = (fr_gpu_queue *)call->queue;
    const fr_value *x = call->inputs[0], *y = call->outputs[0];
    if (!x->device)
        return fr_gpu_upload(queue, call->pool, y, x->data, call->err);
    if (!x->device->has_offsets) {
        fr_value_assign(call->outputs[0], x);
        return FR_OK;
    }
    FR_TRY(check_size(call, x));
    const fr_term index = fr_emit_begin(&queue->kernel);
    fr_emit_store(&queue->kernel, y, index, fr_emit_load(&queue->kernel, x, index));
    return fr_gpu_launch_kernel(queue, y->count, (fr_gpu_reporter){0}, call->err);
}

static fr_status download_run(fr_call *call) {
    const fr_value *x = call->inputs[0];
    FR_TRY(fr_call_allocate(call, 0, x->dtype, x->dims, x->rank));
    return call->queue->methods->download(call->queue, call->outputs[0]->data, x, call->err);
}

#define COPY_OP(op_name, trait, run_function)                                                      \
    {.name = (op_name),                                                                            \
     .domain = FR_DOMAIN_PRIVATE,                                                                  \
     .inputs = {1, 1},                                                                             \
     .outputs = {1, 1},                                                                            \
     .traits = FR_OP_TRANSFERS | (trait),                                                          \
     .infer = copy_infer,                                                                          \
     .run = (run_function)}

/* The names are ONNX Runtime's. */
const fr_op fr_gpu_upload_op = COPY_OP("MemcpyFromHost", FR_OP_ON_DEVICE, upload_run);
const fr_op fr_gpu_download_op = COPY_OP("MemcpyToHost", FR_OP_DYNAMIC, download_run);
