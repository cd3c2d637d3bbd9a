#include "runtime/step.h"

#include "base/clock.h"
#include "base/float_mode.h"
#include "base/thread.h"
#include "runtime/provider.h"

#define POLL_INTERVAL_NS 50000000

static fr_status place_on_device(fr_context *context, size_t slot, fr_storage storage,
                                 fr_error *err) {
    fr_queue *queue = context->workspace.queue;
    fr_value *value = &context->values[slot];
    if (storage == FR_STORAGE_PLANNED) {
        value->data = (char *)context->device_arena.data + context->ranges[slot].offset;
        value->device = context->device_arena.device;
    }
    return storage == FR_STORAGE_BUFFER ? queue->methods->allocate(queue, value, err) : FR_OK;
}

static void place_in_arena(fr_context *context, size_t slot) {
    fr_value *value = &context->values[slot];
    value->data = context->arena + context->ranges[slot].offset;
#ifdef FR_ADDRESS_SANITIZER
    FR_UNPOISON(value->data, fr_value_bytes(value));
#endif
}

static bool take_place_of_past(fr_context *context, size_t slot) {
    if (!context->is_in_place[slot])
        return false;
    fr_value *present = &context->values[slot];
    const fr_value *past = &context->values[context->program->slots.items[slot].past];
    if (!fr_value_same_form(present, past))
        return false;
    fr_value_release(present);
    present->data = past->data;
    return true;
}

fr_status fr_step_place_outputs(fr_context *context, const fr_step *step, fr_error *err) {
    const fr_program *program = context->program;
    for (int i = 0; i < step->outputs.count; i++) {
        const size_t slot = fr_operand(program, step->outputs, i);
        if (slot == FR_NO_SLOT)
            continue;
        const fr_storage storage = program->slots.items[slot].storage;
        if (program->slots.items[slot].is_on_device)
            FR_TRY(place_on_device(context, slot, storage, err));
        else if (storage == FR_STORAGE_PLANNED)
            place_in_arena(context, slot);
        else if (storage == FR_STORAGE_BUFFER && !take_place_of_past(context, slot))
            FR_TRY(fr_value_allocate(&context->values[slot], &context->workspace.heap, err));
    }
    return FR_OK;
}

static size_t tensor_bytes(const fr_value *value) {
    return value && value->kind == FR_TENSOR ? fr_value_bytes(value) : 0;
}

void fr_step_report(const fr_context *context, const fr_step *step, const fr_call *call,
                    int64_t start_ns, int64_t end_ns) {
    const fr_program *program = context->program;
    fr_step_event event = {.node_index = step->id,
                           .node_name = step->name,
                           .operator_name = step->op->name,
                           .provider = step->provider->name,
                           .depth = context->frame_count - 1,
                           .has_bodies = step->bodies.count > 0,
                           .thread = fr_thread_id(),
                           .start_ns = start_ns,
                           .end_ns = end_ns,
                           .operations =
                               step->op->count_operations ? step->op->count_operations(call) : 0,
                           .inputs = call->inputs,
                           .outputs = (const fr_value *const *)call->outputs,
                           .input_count = (size_t)call->input_count,
                           .output_count = (size_t)call->output_count};
    for (int i = 0; i < call->input_count; i++) {
        const size_t slot = fr_operand(program, step->inputs, i);
        if (slot != FR_NO_SLOT && program->slots.items[slot].storage == FR_STORAGE_CONSTANT)
            event.weight_bytes += tensor_bytes(call->inputs[i]);
        else
            event.input_bytes += tensor_bytes(call->inputs[i]);
    }
    for (int i = 0; i < call->output_count; i++)
        event.output_bytes += tensor_bytes(call->outputs[i]);

    const fr_run_control *control = context->control;
    if (control->profiler)
        fr_profile_step(control->profiler, &event, step->provider->long_name);
    if (control->step_callback)
        control->step_callback(control->step_data, &event);
}

static fr_shape_text first_shape(const fr_value *const *values, int count) {
    return count && values[0] ? fr_value_shape_text(values[0]) : (fr_shape_text){"-"};
}

/* Many x86 processors multiply denormal numbers a hundred times slower than others. */
static fr_status execute(const fr_context *context, fr_call *call) {
    if (!call->op->count_operations || call->inputs[0]->dtype != FR_FLOAT32 ||
        !context->program->execution.flushes_denormals)
        return fr_call_execute(call);
    const fr_float_mode callers_mode = fr_float_mode_get();
    fr_float_mode_set(callers_mode | FR_FLUSH_DENORMALS);
    const fr_status status = fr_call_execute(call);
    fr_float_mode_set(callers_mode);
    return status;
}

static bool logs_steps(const fr_context *context) {
    const fr_logger *logger = &context->control->logger;
    return logger->verbosity > 0 && fr_log_enabled(logger, FR_LOG_VERBOSE);
}

static bool steps_are_timed(const fr_context *context) {
    return fr_steps_are_watched(context) || logs_steps(context);
}

static void conclude(const fr_context *context, const fr_step *step, const fr_call *call,
                     int64_t start_ns) {
    const int64_t end_ns = fr_clock_ns();
    fr_step_report(context, step, call, start_ns, end_ns);
    if (logs_steps(context))
        fr_log(&context->control->logger, FR_LOG_VERBOSE, "step %s %s -> %s %" PRId64 " ns '%s'",
               step->op->name, first_shape(call->inputs, call->input_count).text,
               first_shape((const fr_value *const *)call->outputs, call->output_count).text,
               end_ns - start_ns, step->name);
}

fr_status fr_step_execute(fr_context *context, const fr_step *step, fr_workspace *workspace,
                          fr_error *err) {
    fr_call call = fr_step_call(context, step, workspace, err);
    if (!steps_are_timed(context))
        return execute(context, &call);

    const int64_t start_ns = fr_clock_ns();
    FR_TRY(execute(context, &call));
    if (step->provider->device) { /* where it has only been recorded so far */
        context->timed_step = step;
        context->timed_start_ns = start_ns;
    } else {
        conclude(context, step, &call, start_ns);
    }
    return FR_OK;
}

void fr_step_conclude_timed(fr_context *context) {
    const fr_call call = fr_step_call(context, context->timed_step, &context->workspace, NULL);
    conclude(context, context->timed_step, &call, context->timed_start_ns);
    context->timed_step = NULL;
}

static bool poll_says_stop(fr_context *context) {
    const int64_t now_ns = fr_coarse_clock_ns();
    if (!context->next_poll_ns)
        context->next_poll_ns = now_ns + POLL_INTERVAL_NS;
    if (now_ns < context->next_poll_ns)
        return false;
    context->next_poll_ns = 0;
    return context->control->should_stop(context->control->poll_data);
}

fr_status fr_check_termination(fr_context *context, bool may_poll, fr_error *err) {
    const fr_run_control *control = context->control;
    if (control->terminate && atomic_load_explicit(control->terminate, memory_order_relaxed))
        return fr_fail(err, FR_FAIL, "Exiting due to terminate flag being set to true.");
    if (may_poll && control->should_stop && poll_says_stop(context))
        return fr_fail(err, FR_FAIL, "the run was interrupted");
    return fr_deadline_check(context->timed_pool.deadline, err);
}
