/* The only way the library prints. */
#ifndef FR_BASE_LOG_H
#define FR_BASE_LOG_H

#include "base/common.h"
#include "ferrule.h"

typedef struct fr_logger {
    fr_severity least_severity;
    int verbosity;            /* above 0, verbose messages include every step of a run */
    const char *id;           /* may be NULL */
    fr_log_callback callback; /* NULL for stderr */
    void *user_data;
} fr_logger;

static inline bool fr_log_enabled(const fr_logger *logger, fr_severity severity) {
    return severity >= logger->least_severity;
}

/* On stderr a message is one line, with control characters escaped. */
FR_PRINTF(3) void fr_log(const fr_logger *logger, fr_severity severity, const char *format, ...);

#endif
