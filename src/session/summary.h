#ifndef FR_SESSION_SUMMARY_H
#define FR_SESSION_SUMMARY_H

#include "base/log.h"
#include "runtime/program.h"

/* At info level, logs what a warm run executes: "program: 3 steps: Conv x2, Softmax x1". */
void fr_log_program(const fr_logger *logger, const fr_program *program);

#endif
