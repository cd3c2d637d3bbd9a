/* Sessions, and running them. */
#ifndef FR_ORT_ABI_SESSION_H
#define FR_ORT_ABI_SESSION_H

#include "environment.h"

struct OrtSession {
    atomic_size_t references; /* the client's, and one for each run that waits for a thread */
    fr_session *session;
    ort_log_sink sink;
};

bool ort_session_uses_cuda(const OrtSession *session);

struct OrtRunOptions {
    fr_run_options *options;
    int severity, verbosity;
    char *tag; /* may be NULL */
    OrtKeyValuePairs config;
    fr_feed *adapter_feeds; /* as in ONNX Runtime, the adapters outlive the runs */
    size_t adapter_feed_count;
};

/* The arguments of Run, with no NULL among the names and inputs. */
typedef struct ort_request {
    const OrtRunOptions *options; /* may be NULL */
    const char *const *input_names;
    const OrtValue *const *inputs;
    size_t input_count;
    const char *const *output_names;
    const char *const *output_devices; /* may be NULL */
    OrtValue **outputs;                /* each is written into or, if it is NULL, made */
    size_t output_count;
} ort_request;

OrtStatus *ort_session_run(OrtSession *session, const ort_request *request);

#endif
