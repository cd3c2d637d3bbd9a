#include "runtime/step.h"

#include "base/clock.h"

#define POLL_INTERVAL_NS 50000000

fr_status fr_step_place_outputs(fr_context *context, const fr_step *step, fr_error *err) {
    const fr_program *program = context->program;
    for (int i = 0; i < step->outputs.count; i++) {
        const size_t slot = fr_operand(program, step->outputs, i);
        if (slot == FR_NO_SLOT)
            continue;
        const fr_storage storage = program->slots.items[slot].storage;
        if (storage == FR_STORAGE_PLANNED)
            context->values[slot].data = context->arena + context->ranges[slot].offset;
        else if (storage == FR_STORAGE_BUFFER)
            FR_TRY(fr_value_allocate(&context->values[slot], &context->workspace.heap, err));
    }
    return FR_OK;
}

static fr_shape_text first_shape(const fr_value *const *values, int count) {
    return count && values[0] ? fr_value_shape_text(values[0]) : (fr_shape_text){"-"};
}

fr_status fr_step_execute(const fr_context *context, const fr_step *step, fr_workspace *workspace,
                          fr_error *err) {
    const fr_run_control *control = context->control;
    const bool logs =
        control->logger.verbosity > 0 && fr_log_enabled(&control->logger, FR_LOG_VERBOSE);
    fr_call call = fr_step_call(context, step, workspace, err);
    if (!logs && !control->profiler)
        return fr_call_execute(&call);

    const int64_t start_ns = fr_clock_ns();
    FR_TRY(fr_call_execute(&call));
    const int64_t end_ns = fr_clock_ns();
    if (control->profiler)
        fr_profile_step(control->profiler, context->program, step, &call, start_ns, end_ns);
    if (logs)
        fr_log(&control->logger, FR_LOG_VERBOSE, "step %s %s -> %s %" PRId64 " ns '%s'",
               step->op->name, first_shape(call.inputs, call.input_count).text,
               first_shape((const fr_value *const *)call.outputs, call.output_count).text,
               end_ns - start_ns, step->name);
    return FR_OK;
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
    return FR_OK;
}
