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

#endif
