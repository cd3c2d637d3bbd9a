#include "environment.h"

#include <stdlib.h>

struct OrtThreadingOptions {
    OrtKeyValuePairs settings;
};

void ort_log_to_sink(void *sink, fr_severity severity, const char *logid, const char *message) {
    const ort_log_sink *to = sink;
    to->function(to->user_data, (OrtLoggingLevel)severity, "ferrule", logid, "", message);
}

static OrtStatus *check_severity(int severity) {
    if (severity >= ORT_LOGGING_LEVEL_VERBOSE && severity <= ORT_LOGGING_LEVEL_FATAL)
        return NULL;
    return ort_fail(ORT_INVALID_ARGUMENT, "a logging level is from 0 to 4, not %d", severity);
}

/* An environment has no messages of its own, and so no use for a log id. */
static OrtStatus *create(int severity, ort_log_sink sink, const OrtThreadingOptions *threading,
                         OrtEnv **out) {
    TRY(check_severity(severity));
    TRY(CREATE(out, (OrtEnv){.severity = severity, .sink = sink}));
    OrtStatus *status =
        threading ? ort_pairs_add_all(&(*out)->threading, &threading->settings) : NULL;
    if (status) {
        ort_ReleaseEnv(*out);
        *out = NULL;
    }
    return status;
}

OrtStatus *ort_CreateEnv(OrtLoggingLevel severity, const char *logid, OrtEnv **out) {
    return ort_CreateEnvWithCustomLogger(NULL, NULL, severity, logid, out);
}

OrtStatus *ort_CreateEnvWithCustomLogger(OrtLoggingFunction function, void *user_data,
                                         OrtLoggingLevel severity, const char *logid,
                                         OrtEnv **out) {
    (void)logid;
    REQUIRE(out);
    return create((int)severity, (ort_log_sink){function, user_data}, NULL, out);
}

OrtStatus *ort_CreateEnvWithGlobalThreadPools(OrtLoggingLevel severity, const char *logid,
                                              const OrtThreadingOptions *threading, OrtEnv **out) {
    return ort_CreateEnvWithCustomLoggerAndGlobalThreadPools(NULL, NULL, severity, logid, threading,
                                                             out);
}

OrtStatus *ort_CreateEnvWithCustomLoggerAndGlobalThreadPools(
    OrtLoggingFunction function, void *user_data, OrtLoggingLevel severity, const char *logid,
    const OrtThreadingOptions *threading, OrtEnv **out) {
    (void)logid;
    REQUIRE(out);
    return create((int)severity, (ort_log_sink){function, user_data}, threading, out);
}

OrtStatus *ort_CreateEnvWithOptions(const OrtEnvCreationOptions *options, OrtEnv **out) {
    REQUIRE(options, out);
    const ort_log_sink sink = {options->custom_logging_function, options->custom_logging_param};
    return create(options->logging_severity_level, sink, options->threading_options, out);
}

OrtStatus *ort_UpdateEnvWithCustomLogLevel(OrtEnv *env, OrtLoggingLevel severity) {
    REQUIRE(env);
    TRY(check_severity((int)severity));
    env->severity = (int)severity;
    return NULL;
}

void ort_ReleaseEnv(OrtEnv *env) {
    if (env)
        ort_pairs_deinit(&env->threading);
    free(env);
}

OrtStatus *ort_CreateThreadingOptions(OrtThreadingOptions **out) {
    REQUIRE(out);
    return CREATE(out, (OrtThreadingOptions){0});
}

OrtStatus *ort_SetGlobalIntraOpNumThreads(OrtThreadingOptions *options, int count) {
    REQUIRE(options);
    return ort_pairs_put_integer(&options->settings, "intra_op_num_threads", count);
}

OrtStatus *ort_SetGlobalInterOpNumThreads(OrtThreadingOptions *options, int count) {
    REQUIRE(options);
    return ort_pairs_put_integer(&options->settings, "inter_op_num_threads", count);
}

OrtStatus *ort_SetGlobalSpinControl(OrtThreadingOptions *options, int spins) {
    REQUIRE(options);
    if (spins != 0 && spins != 1)
        return ort_fail(ORT_INVALID_ARGUMENT, "allow_spinning is 0 or 1, not %d", spins);
    return ort_pairs_put_integer(&options->settings, "allow_spinning", spins);
}

OrtStatus *ort_SetGlobalDenormalAsZero(OrtThreadingOptions *options) {
    REQUIRE(options);
    return ort_pairs_put(&options->settings, "flush_denormals", "true");
}

void ort_ReleaseThreadingOptions(OrtThreadingOptions *options) {
    if (options)
        ort_pairs_deinit(&options->settings);
    free(options);
}
