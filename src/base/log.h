/* The only way the library prints. */
#ifndef FR_BASE_LOG_H
#define FR_BASE_LOG_H

#include "base/common.h"

/* The numbers are ONNX Runtime's. */
typedef enum fr_severity {
    FR_LOG_VERBOSE,
    FR_LOG_INFO,
    FR_LOG_WARNING,
    FR_LOG_ERROR,
    FR_LOG_FATAL
} fr_severity;

typedef struct fr_logger {
    fr_severity least_severity;
} fr_logger;

static inline bool fr_log_enabled(const fr_logger *logger, fr_severity severity) {
    return severity >= logger->least_severity;
}

/* Writes one line to stderr, with control characters escaped. */
FR_PRINTF(3) void fr_log(const fr_logger *logger, fr_severity severity, const char *format, ...);

#endif
