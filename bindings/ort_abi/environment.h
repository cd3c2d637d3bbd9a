/* Environments: the defaults that sessions take for logging and for shared threads. */
#ifndef FR_ORT_ABI_ENVIRONMENT_H
#define FR_ORT_ABI_ENVIRONMENT_H

#include <stdatomic.h>

#include "pairs.h"

/* Where messages go; to stderr without a function. */
typedef struct ort_log_sink {
    OrtLoggingFunction function;
    void *user_data;
} ort_log_sink;

struct OrtEnv {
    atomic_int severity;
    ort_log_sink sink;
    OrtKeyValuePairs threading; /* rows of the options table, for sessions that share threads */
};

/* An fr_log_callback for a sink that has a function. */
void ort_log_to_sink(void *sink, fr_severity severity, const char *logid, const char *message);

#endif
