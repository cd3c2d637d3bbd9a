#include "session_options.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "custom.h"
#include "providers.h"
#include "value.h"

OrtStatus *ort_CreateSessionOptions(OrtSessionOptions **out) {
    REQUIRE(out);
    return CREATE(out, (OrtSessionOptions){0});
}

void ort_ReleaseSessionOptions(OrtSessionOptions *options) {
    if (!options)
        return;
    for (size_t i = 0; i < options->addition_count; i++) {
        free(options->additions[i].name);
        ort_ReleaseValue(options->additions[i].initializer);
    }
    free(options->additions);
    ort_custom_domains_release(options);
    ort_pairs_deinit(&options->settings);
    ort_pairs_deinit(&options->config);
    free(options);
}

static OrtStatus *add(OrtSessionOptions *options, const char *name, const OrtValue *initializer,
                      const void *bytes, size_t size_bytes) {
    const size_t count = options->addition_count;
    for (size_t i = 0; i < count; i++)
        if (!options->additions[i].initializer == !initializer &&
            strcmp(options->additions[i].name, name) == 0)
            return ort_fail(ORT_INVALID_ARGUMENT, "'%.256s' has already been added", name);
    ort_addition *grown = realloc(options->additions, (count + 1) * sizeof *grown);
    if (!grown)
        return ort_out_of_memory();
    options->additions = grown;
    char *own_name = strdup(name);
    if (!own_name)
        return ort_out_of_memory();
    grown[options->addition_count++] = (ort_addition){
        own_name, initializer ? ort_value_retain(initializer) : NULL, bytes, size_bytes};
    return NULL;
}

static OrtStatus *copy_lists(OrtSessionOptions *copy, const OrtSessionOptions *options) {
    TRY(ort_pairs_add_all(&copy->settings, &options->settings));
    TRY(ort_pairs_add_all(&copy->config, &options->config));
    TRY(ort_custom_domains_share(copy, options));
    for (size_t i = 0; i < options->addition_count; i++) {
        const ort_addition *each = &options->additions[i];
        TRY(add(copy, each->name, each->initializer, each->bytes, each->size_bytes));
    }
    return NULL;
}

OrtStatus *ort_CloneSessionOptions(const OrtSessionOptions *options, OrtSessionOptions **out) {
    REQUIRE(options, out);
    TRY(CREATE(out, (OrtSessionOptions){.sink = options->sink,
                                        .policy = options->policy,
                                        .delegate = options->delegate,
                                        .delegate_data = options->delegate_data,
                                        .cancels_load = options->cancels_load}));
    OrtStatus *status = copy_lists(*out, options);
    if (status) {
        ort_ReleaseSessionOptions(*out);
        *out = NULL;
    }
    return status;
}

/* ---- Into the library's options ---- */

OrtStatus *ort_settings_apply(const OrtKeyValuePairs *settings, fr_options *target) {
    fr_error err;
    for (size_t i = 0; i < settings->count; i++)
        TRY(ort_check(fr_options_set(target, settings->keys[i], settings->values[i], &err), &err));
    return NULL;
}

/* Later settings override earlier ones. */
static OrtStatus *gather_settings(const OrtSessionOptions *options, const OrtEnv *env,
                                  OrtKeyValuePairs *all) {
    TRY(ort_pairs_add_all(all, &options->settings));
    const char *severity = ort_pairs_get(all, "log_severity_level");
    if (!severity || strcmp(severity, "-1") == 0)
        TRY(ort_pairs_put_integer(all, "log_severity_level", env->severity));
    if (ort_pairs_get(all, "use_per_session_threads"))
        TRY(ort_pairs_add_all(all, &env->threading));
    if (!ort_pairs_get(all, "providers"))
        TRY(ort_select_providers(options, all));
    const OrtKeyValuePairs *config = &options->config;
    for (size_t i = 0; i < config->count; i++)
        TRY(ort_pairs_add_format(all, "config_entry", "%s=%s", config->keys[i], config->values[i]));
    return NULL;
}

static fr_status apply_addition(const ort_addition *addition, fr_options *target, fr_error *err) {
    if (addition->initializer)
        return fr_options_add_initializer(target, addition->name,
                                          ort_value_load(addition->initializer), err);
    return fr_options_add_external_file(target, addition->name, addition->bytes,
                                        addition->size_bytes, err);
}

OrtStatus *ort_options_apply(const OrtSessionOptions *options, const OrtEnv *env,
                             fr_options *target) {
    fr_error err;
    for (size_t i = 0; i < options->addition_count; i++)
        TRY(ort_check(apply_addition(&options->additions[i], target, &err), &err));
    TRY(ort_custom_ops_apply(options, target));
    OrtKeyValuePairs all = {0};
    OrtStatus *status = gather_settings(options, env, &all);
    if (!status)
        status = ort_settings_apply(&all, target);
    ort_pairs_deinit(&all);
    return status;
}

/* ---- Rows of the options table ---- */

OrtStatus *ort_SetSessionGraphOptimizationLevel(OrtSessionOptions *options,
                                                GraphOptimizationLevel level) {
    REQUIRE(options);
    if ((unsigned)level > ORT_ENABLE_LAYOUT && level != ORT_ENABLE_ALL)
        return ort_fail(ORT_INVALID_ARGUMENT, "an optimisation level is 0 to 3, or 99, not %d",
                        (int)level);
    return ort_pairs_put_integer(&options->settings, "graph_optimization_level", level);
}

OrtStatus *ort_SetOptimizedModelFilePath(OrtSessionOptions *options, const char *path) {
    REQUIRE(options, path);
    return ort_pairs_put(&options->settings, "optimized_model_filepath", path);
}

OrtStatus *ort_SetSessionExecutionMode(OrtSessionOptions *options, ExecutionMode mode) {
    REQUIRE(options);
    if (mode != ORT_SEQUENTIAL && mode != ORT_PARALLEL)
        return ort_fail(ORT_INVALID_ARGUMENT, "an execution mode is 0 or 1, not %d", (int)mode);
    return ort_pairs_put_integer(&options->settings, "execution_mode", mode);
}

static bool is_on(const OrtSessionOptions *options, const char *row, bool fallback) {
    const char *value = ort_pairs_get(&options->settings, row);
    return value ? strcmp(value, "1") == 0 : fallback;
}

OrtStatus *ort_GetSessionExecutionMode(const OrtSessionOptions *options, ExecutionMode *out) {
    REQUIRE(options, out);
    *out = is_on(options, "execution_mode", false) ? ORT_PARALLEL : ORT_SEQUENTIAL;
    return NULL;
}

OrtStatus *ort_SetIntraOpNumThreads(OrtSessionOptions *options, int count) {
    REQUIRE(options);
    return ort_pairs_put_integer(&options->settings, "intra_op_num_threads", count);
}

OrtStatus *ort_SetInterOpNumThreads(OrtSessionOptions *options, int count) {
    REQUIRE(options);
    return ort_pairs_put_integer(&options->settings, "inter_op_num_threads", count);
}

OrtStatus *ort_DisablePerSessionThreads(OrtSessionOptions *options) {
    REQUIRE(options);
    return ort_pairs_put(&options->settings, "use_per_session_threads", "0");
}

OrtStatus *ort_EnableProfiling(OrtSessionOptions *options, const char *prefix) {
    REQUIRE(options, prefix);
    TRY(ort_pairs_put(&options->settings, "profile_file_prefix", prefix));
    return ort_pairs_put(&options->settings, "enable_profiling", "1");
}

OrtStatus *ort_DisableProfiling(OrtSessionOptions *options) {
    REQUIRE(options);
    return ort_pairs_put(&options->settings, "enable_profiling", "0");
}

OrtStatus *ort_EnableMemPattern(OrtSessionOptions *options) {
    REQUIRE(options);
    return ort_pairs_put(&options->settings, "enable_mem_pattern", "1");
}

OrtStatus *ort_DisableMemPattern(OrtSessionOptions *options) {
    REQUIRE(options);
    return ort_pairs_put(&options->settings, "enable_mem_pattern", "0");
}

OrtStatus *ort_GetMemPatternEnabled(const OrtSessionOptions *options, int *out) {
    REQUIRE(options, out);
    *out = is_on(options, "enable_mem_pattern", true);
    return NULL;
}

OrtStatus *ort_EnableCpuMemArena(OrtSessionOptions *options) {
    REQUIRE(options);
    return ort_pairs_put(&options->settings, "enable_cpu_mem_arena", "1");
}

OrtStatus *ort_DisableCpuMemArena(OrtSessionOptions *options) {
    REQUIRE(options);
    return ort_pairs_put(&options->settings, "enable_cpu_mem_arena", "0");
}

OrtStatus *ort_SetSessionLogId(OrtSessionOptions *options, const char *logid) {
    REQUIRE(options, logid);
    return ort_pairs_put(&options->settings, "logid", logid);
}

OrtStatus *ort_SetSessionLogSeverityLevel(OrtSessionOptions *options, int severity) {
    REQUIRE(options);
    return ort_pairs_put_integer(&options->settings, "log_severity_level", severity);
}

OrtStatus *ort_SetSessionLogVerbosityLevel(OrtSessionOptions *options, int verbosity) {
    REQUIRE(options);
    return ort_pairs_put_integer(&options->settings, "log_verbosity_level", verbosity);
}

/* A negative size leaves the dimension free. */
static OrtStatus *fix_size(OrtSessionOptions *options, const char *row, const char *label,
                           int64_t size) {
    return size < 0 ? NULL
                    : ort_pairs_add_format(&options->settings, row, "%s=%" PRId64, label, size);
}

OrtStatus *ort_AddFreeDimensionOverride(OrtSessionOptions *options, const char *denotation,
                                        int64_t size) {
    REQUIRE(options, denotation);
    return fix_size(options, "free_dimension_by_denotation", denotation, size);
}

OrtStatus *ort_AddFreeDimensionOverrideByName(OrtSessionOptions *options, const char *name,
                                              int64_t size) {
    REQUIRE(options, name);
    return fix_size(options, "free_dimension", name, size);
}

/* ---- Config entries ---- */

OrtStatus *ort_AddSessionConfigEntry(OrtSessionOptions *options, const char *key,
                                     const char *value) {
    REQUIRE(options, key, value);
    return ort_pairs_put_config(&options->config, key, value);
}

OrtStatus *ort_HasSessionConfigEntry(const OrtSessionOptions *options, const char *key, int *out) {
    REQUIRE(options, key, out);
    *out = ort_pairs_get(&options->config, key) != NULL;
    return NULL;
}

OrtStatus *ort_GetSessionConfigEntry(const OrtSessionOptions *options, const char *key,
                                     char *buffer, size_t *size) {
    REQUIRE(options, key, size);
    const char *value = ort_pairs_get(&options->config, key);
    if (!value)
        return ort_fail(ORT_INVALID_ARGUMENT, "there is no config entry '%.200s'", key);
    return ort_write_text(value, buffer, size);
}

OrtStatus *ort_GetSessionOptionsConfigEntries(const OrtSessionOptions *options,
                                              OrtKeyValuePairs **out) {
    REQUIRE(options, out);
    return ort_pairs_give(&options->config, out);
}

/* ---- The rest ---- */

OrtStatus *ort_AddInitializer(OrtSessionOptions *options, const char *name, const OrtValue *value) {
    REQUIRE(options, name, value);
    TRY(ort_require_tensor(value, ORT_INVALID_ARGUMENT));
    return add(options, name, value, NULL, 0);
}

OrtStatus *ort_AddExternalInitializers(OrtSessionOptions *options, const char *const *names,
                                       const OrtValue *const *values, size_t count) {
    REQUIRE(options);
    REQUIRE_EACH(names, count);
    REQUIRE_EACH(values, count);
    for (size_t i = 0; i < count; i++) {
        TRY(ort_AddInitializer(options, names[i], values[i]));
        TRY(ort_pairs_add(&options->settings, "required_initializer", names[i]));
    }
    return NULL;
}

OrtStatus *ort_AddExternalInitializersFromFilesInMemory(OrtSessionOptions *options,
                                                        const char *const *names,
                                                        char *const *buffers, const size_t *sizes,
                                                        size_t count) {
    REQUIRE(options);
    REQUIRE_EACH(names, count);
    REQUIRE_EACH(buffers, count);
    if (count)
        REQUIRE(sizes);
    for (size_t i = 0; i < count; i++)
        TRY(add(options, names[i], NULL, buffers[i], sizes[i]));
    return NULL;
}

OrtStatus *ort_SetUserLoggingFunction(OrtSessionOptions *options, OrtLoggingFunction function,
                                      void *user_data) {
    REQUIRE(options);
    options->sink = (ort_log_sink){function, user_data};
    return NULL;
}

OrtStatus *ort_SessionOptionsSetLoadCancellationFlag(OrtSessionOptions *options, bool cancels) {
    REQUIRE(options);
    options->cancels_load = cancels;
    return NULL;
}
