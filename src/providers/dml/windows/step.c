/* Recording a step. DirectML may refuse shapes that its trial did not meet, and the CPU then does
 * the step's work for that run. */
#include "ops/registry.h"
#include "providers/dml/windows/lowering.h"

/* ---- On the CPU ---- */

/* Copies on the host of the step's operands, and the results of its members. */
typedef struct detour {
    const fr_call *whole;
    const fr_gpu_step *step;
    fr_value *inputs, *outputs, results[FR_GPU_MOST_MEMBERS];
    const fr_value **given;
    fr_value **wanted;
} detour;

static fr_status allocate_like(const detour *d, const fr_value *like, fr_value *copy) {
    FR_TRY(fr_value_describe(copy, like->dtype, like->dims, like->rank, d->whole->err));
    return fr_value_allocate(copy, d->whole->heap, d->whole->err);
}

static fr_status download_inputs(detour *d) {
    const fr_call *whole = d->whole;
    for (int i = 0; i < whole->input_count; i++) {
        const fr_value *input = whole->inputs[i];
        if (input && !input->device) {
            fr_value_assign(&d->inputs[i], input);
        } else if (input) {
            FR_TRY(allocate_like(d, input, &d->inputs[i]));
            FR_TRY(whole->queue->methods->download(whole->queue, d->inputs[i].data, input,
                                                   whole->err));
        }
    }
    return fr_queue_drain(whole->queue, whole->err);
}

/* The members of a chain have one result each, and all of those are alike. */
static fr_status run_member(detour *d, int index) {
    const fr_gpu_member *member = &d->step->members[index];
    const bool is_last = index == d->step->member_count - 1;
    for (int i = 0; i < member->input_count; i++) {
        const int input = (int)member->inputs[i];
        d->given[i] = input == FR_GPU_OMITTED ? NULL
                      : input < 0             ? &d->results[~input]
                                              : &d->inputs[input];
    }
    for (int i = 0; i < member->output_count; i++) {
        const bool is_wanted = is_last ? d->whole->outputs[i] != NULL : i == 0;
        d->wanted[i] = !is_wanted ? NULL : is_last ? &d->outputs[i] : &d->results[index];
        if (is_wanted)
            FR_TRY(allocate_like(d, d->whole->outputs[i], d->wanted[i]));
    }
    fr_call call = *d->whole;
    call.op = member->op;
    call.attrs = member->attrs;
    call.input_count = member->input_count;
    call.output_count = member->output_count;
    call.inputs = d->given;
    call.outputs = d->wanted;
    return fr_call_execute(&call);
}

static fr_status take_detour(detour *d) {
    const fr_call *whole = d->whole;
    FR_TRY(download_inputs(d));
    for (int i = 0; i < d->step->member_count; i++)
        FR_TRY(run_member(d, i));
    for (int i = 0; i < whole->output_count; i++)
        if (whole->outputs[i])
            FR_TRY(fr_gpu_upload((fr_gpu_queue *)whole->queue, whole->pool, whole->outputs[i],
                                 d->outputs[i].data, whole->err));
    return FR_OK;
}

static void release_all(fr_value *values, int count) {
    for (int i = 0; values && i < count; i++)
        fr_value_release(&values[i]);
}

/* The lists have an arena of their own, since each member empties the call's scratch. */
static fr_status run_on_cpu(const fr_gpu_step *step, const fr_call *whole) {
    const size_t output_count = (size_t)FR_MAX(whole->output_count, step->members->output_count);
    fr_arena arena = fr_arena_make(whole->scratch->allocator);
    detour d = {whole,
                step,
                FR_NEW(&arena, fr_value, (size_t)whole->input_count),
                FR_NEW(&arena, fr_value, output_count),
                .given = FR_NEW(&arena, const fr_value *, FR_GPU_MOST_OPERANDS),
                .wanted = FR_NEW(&arena, fr_value *, output_count)};
    const fr_status status = d.inputs && d.outputs && d.given && d.wanted
                                 ? take_detour(&d)
                                 : fr_out_of_memory(whole->err);
    release_all(d.inputs, whole->input_count);
    release_all(d.outputs, whole->output_count);
    release_all(d.results, step->member_count);
    fr_arena_deinit(&arena);
    return status;
}

/* ---- On the device ---- */

/* NULL if the member lacks that input, or has it from another member. */
static const fr_value *operand_of(const fr_call *whole, const fr_gpu_member *member, int input) {
    return input < member->input_count && member->inputs[input] >= 0
               ? whole->inputs[member->inputs[input]]
               : NULL;
}

static void read_tail(fr_dml_job *job, const fr_gpu_step *step, const fr_call *whole) {
    for (const fr_gpu_member *member = step->members + 1;
         member < step->members + step->member_count; member++) {
        if (member->op == &fr_op_add)
            job->addend = operand_of(whole, member, member->inputs[0] < 0);
        else
            job->activation =
                fr_dml_function_of(member->op, member->attrs, operand_of(whole, member, 1),
                                   operand_of(whole, member, 2));
    }
}

fr_status fr_dml_record(fr_gpu_job *shared) {
    const fr_gpu_provider *provider = shared->queue->provider;
    const fr_gpu_member *head = shared->step->members;
    fr_dml_job job = {(fr_dml_device *)provider->gpu, shared->queue, shared->call,
                      .variant = shared->variant};
    read_tail(&job, shared->step, shared->whole);
    const fr_status status = ((const fr_dml_lowering *)head->lowering)->describe(&job);
    if (status != FR_NOT_IMPLEMENTED)
        return status;
    fr_log(provider->logger, FR_LOG_INFO, "provider dml declines node '%s' (%s) in this run: %s",
           head->name, head->op->name, job.call.err->message);
    return run_on_cpu(shared->step, shared->whole);
}
