/* Binding: giving a segment's values their shapes and their places in the arena. */
#ifndef FR_RUNTIME_BIND_H
#define FR_RUNTIME_BIND_H

#include "runtime/context.h"

/* Does nothing if what enters the segment is as it was last time. */
fr_status fr_segment_bind(fr_context *context, const fr_block *block, const fr_segment *segment,
                          fr_error *err);

/* Runs a step's shape rule on its inputs as they are, and describes its outputs unless the step is
 * dynamic. */
fr_status fr_step_infer(fr_context *context, const fr_step *step, fr_error *err);

static inline fr_call fr_step_call(fr_context *context, const fr_step *step, fr_error *err) {
    fr_call call = fr_call_make(&context->workspace, err);
    call.op = step->op;
    call.attrs = step->attrs;
    call.input_count = step->inputs.count;
    call.output_count = step->outputs.count;
    call.inputs = (const fr_value *const *)&context->operands[step->inputs.first];
    call.outputs = &context->operands[step->outputs.first];
    return call;
}

#endif
