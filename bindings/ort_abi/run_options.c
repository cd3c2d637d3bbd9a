/* The options of a run, and the LoRA adapters that they apply. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "session.h"

OrtStatus *ort_CreateRunOptions(OrtRunOptions **out) {
    REQUIRE(out);
    OrtRunOptions options = {.severity = -1};
    fr_error err;
    TRY(ort_check(fr_run_options_create(&options.options, &err), &err));
    OrtStatus *status = CREATE(out, options);
    if (status)
        fr_run_options_destroy(options.options);
    return status;
}

void ort_ReleaseRunOptions(OrtRunOptions *options) {
    if (!options)
        return;
    fr_run_options_destroy(options->options);
    ort_pairs_deinit(&options->config);
    free(options->tag);
    free(options->adapter_feeds);
    free(options);
}

static OrtStatus *set_level(OrtRunOptions *options, const char *name, int level, int *field) {
    char text[sizeof "-2147483648"];
    snprintf(text, sizeof text, "%d", level);
    fr_error err;
    TRY(ort_check(fr_run_options_set(options->options, name, text, &err), &err));
    *field = level;
    return NULL;
}

OrtStatus *ort_RunOptionsSetRunLogSeverityLevel(OrtRunOptions *options, int severity) {
    REQUIRE(options);
    return set_level(options, "log_severity_level", severity, &options->severity);
}

OrtStatus *ort_RunOptionsSetRunLogVerbosityLevel(OrtRunOptions *options, int verbosity) {
    REQUIRE(options);
    return set_level(options, "log_verbosity_level", verbosity, &options->verbosity);
}

OrtStatus *ort_RunOptionsSetRunTag(OrtRunOptions *options, const char *tag) {
    REQUIRE(options, tag);
    fr_error err;
    TRY(ort_check(fr_run_options_set(options->options, "logid", tag, &err), &err));
    char *copy = strdup(tag);
    if (!copy)
        return ort_out_of_memory();
    free(options->tag);
    options->tag = copy;
    return NULL;
}

OrtStatus *ort_RunOptionsGetRunLogSeverityLevel(const OrtRunOptions *options, int *out) {
    REQUIRE(options, out);
    *out = options->severity;
    return NULL;
}

OrtStatus *ort_RunOptionsGetRunLogVerbosityLevel(const OrtRunOptions *options, int *out) {
    REQUIRE(options, out);
    *out = options->verbosity;
    return NULL;
}

OrtStatus *ort_RunOptionsGetRunTag(const OrtRunOptions *options, const char **out) {
    REQUIRE(options, out);
    *out = options->tag ? options->tag : "";
    return NULL;
}

OrtStatus *ort_RunOptionsSetTerminate(OrtRunOptions *options) {
    REQUIRE(options);
    fr_run_options_set_terminate(options->options, true);
    return NULL;
}

OrtStatus *ort_RunOptionsUnsetTerminate(OrtRunOptions *options) {
    REQUIRE(options);
    fr_run_options_set_terminate(options->options, false);
    return NULL;
}

OrtStatus *ort_AddRunConfigEntry(OrtRunOptions *options, const char *key, const char *value) {
    REQUIRE(options, key, value);
    return ort_pairs_put_config(&options->config, key, value);
}

const char *ort_GetRunConfigEntry(const OrtRunOptions *options, const char *key) {
    return options && key ? ort_pairs_get(&options->config, key) : NULL;
}

/* ---- Adapters. They stay on the host whatever the allocator, since a feed may lie anywhere. ----
 */

OrtStatus *ort_CreateLoraAdapter(const char *path, OrtAllocator *allocator, OrtLoraAdapter **out) {
    (void)allocator;
    REQUIRE(path, out);
    fr_adapter *adapter;
    fr_error err;
    const fr_status status = fr_adapter_load(path, &adapter, &err);
    TRY(ort_check(status == FR_NO_SUCH_FILE ? FR_INVALID_ARGUMENT : status, &err));
    *out = (OrtLoraAdapter *)adapter;
    return NULL;
}

OrtStatus *ort_CreateLoraAdapterFromArray(const void *bytes, size_t size_bytes,
                                          OrtAllocator *allocator, OrtLoraAdapter **out) {
    (void)allocator;
    REQUIRE(bytes, out);
    fr_adapter *adapter;
    fr_error err;
    TRY(ort_check(fr_adapter_load_from_bytes(bytes, size_bytes, &adapter, &err), &err));
    *out = (OrtLoraAdapter *)adapter;
    return NULL;
}

void ort_ReleaseLoraAdapter(OrtLoraAdapter *adapter) {
    fr_adapter_destroy((fr_adapter *)adapter);
}

OrtStatus *ort_RunOptionsAddActiveLoraAdapter(OrtRunOptions *options,
                                              const OrtLoraAdapter *adapter) {
    REQUIRE(options, adapter);
    size_t count;
    const fr_feed *feeds = fr_adapter_feeds((const fr_adapter *)adapter, &count);
    if (!count)
        return NULL;
    fr_feed *grown =
        realloc(options->adapter_feeds, (options->adapter_feed_count + count) * sizeof *grown);
    if (!grown)
        return ort_out_of_memory();
    memcpy(grown + options->adapter_feed_count, feeds, count * sizeof *feeds);
    options->adapter_feeds = grown;
    options->adapter_feed_count += count;
    return NULL;
}
