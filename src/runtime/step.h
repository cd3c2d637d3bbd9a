/* Running one step, in either execution mode. */
#ifndef FR_RUNTIME_STEP_H
#define FR_RUNTIME_STEP_H

#include "runtime/context.h"

static inline fr_call fr_step_call(const fr_context *context, const fr_step *step,
                                   fr_workspace *workspace, fr_error *err) {
    fr_call call = fr_call_make(workspace, err);
    call.op = step->op;
    call.attrs = step->attrs;
    call.input_count = step->inputs.count;
    call.output_count = step->outputs.count;
    call.inputs = (const fr_value *const *)&context->operands[step->inputs.first];
    call.outputs = &context->operands[step->outputs.first];
    return call;
}

/* Gives the outputs of a bound step their memory. */
fr_status fr_step_place_outputs(fr_context *context, const fr_step *step, fr_error *err);

static inline bool fr_steps_are_watched(const fr_context *context) {
    return context->control->profiler || context->control->step_callback;
}

/* Tells the run's profiler and its callback of a step that has finished. */
void fr_step_report(const fr_context *context, const fr_step *step, const fr_call *call,
                    int64_t start_ns, int64_t end_ns);

/* Calls the operator, timing it if that is wanted. On a device, it is then the `timed_step`. */
fr_status fr_step_execute(fr_context *context, const fr_step *step, fr_workspace *workspace,
                          fr_error *err);

/* Reports the `timed_step`, which the device has done. */
void fr_step_conclude_timed(fr_context *context);

/* Fails if the run is to stop. Only the thread that started the run `may_poll`. */
fr_status fr_check_termination(fr_context *context, bool may_poll, fr_error *err);

/* Runs a bound segment on the branch pool, each step as soon as its inputs are there. */
fr_status fr_segment_run_parallel(fr_context *context, const fr_block *block,
                                  const fr_segment *segment, fr_error *err);

#endif
