/* Session options. They can be cloned and read back, so they are kept here and become an
 * fr_options only when a session is created. */
#ifndef FR_ORT_ABI_SESSION_OPTIONS_H
#define FR_ORT_ABI_SESSION_OPTIONS_H

#include "environment.h"

/* An initializer, or else the bytes of an external data file. */
typedef struct ort_addition {
    char *name;
    OrtValue *initializer;
    const void *bytes;
    size_t size_bytes;
} ort_addition;

/* Starts zeroed. */
struct OrtSessionOptions {
    OrtKeyValuePairs settings; /* rows of the options table, in order */
    OrtKeyValuePairs config;
    ort_addition *additions;
    size_t addition_count;
    OrtCustomOpDomain **domains;
    size_t domain_count;
    ort_log_sink sink;
    OrtExecutionProviderDevicePolicy policy; /* these choose the providers if none is named */
    EpSelectionDelegate delegate;
    void *delegate_data;
    atomic_bool cancels_load;
};

/* Sets `target` to the environment's defaults, then the options. */
OrtStatus *ort_options_apply(const OrtSessionOptions *options, const OrtEnv *env,
                             fr_options *target);

/* Sets each pair as a row of the options table. */
OrtStatus *ort_settings_apply(const OrtKeyValuePairs *settings, fr_options *target);

#endif
