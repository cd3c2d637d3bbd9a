/* The analysis that follows lowering: which steps run while binding, where segments are cut, and
 * how and for how long each value is stored. */
#ifndef FR_RUNTIME_SCHEDULE_H
#define FR_RUNTIME_SCHEDULE_H

#include "runtime/program.h"

/* `is_numeric` says, by slot, which values are certainly tensors of numbers or bools. */
fr_status fr_program_schedule(fr_program *program, const bool *is_numeric, fr_error *err);

#endif
