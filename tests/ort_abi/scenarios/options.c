/* Options of sessions and runs, providers and logging. */
#include "scenario.h"

static void show_first_input(const char *label, const OrtSessionOptions *options) {
    OrtSession *session = make_session("affine.onnx", options);
    OrtTypeInfo *info;
    OK(SessionGetInputTypeInfo(session, 0, &info));
    printf("%s: ", label);
    show_type(info);
    printf("\n");
    api->ReleaseTypeInfo(info);
    api->ReleaseSession(session);
}

static bool exists(const char *path) {
    return remove(path) == 0;
}

static void try_config(OrtSessionOptions *options) {
    static char long_text[9000];
    memset(long_text, 'a', sizeof long_text - 1);
    OK(AddSessionConfigEntry(options, "my=key", "first"));
    OK(AddSessionConfigEntry(options, "my=key", "second"));
    TRY("empty key", AddSessionConfigEntry(options, "", "value"));
    TRY("long key", AddSessionConfigEntry(options, long_text, "value"));
    TRY("long value", AddSessionConfigEntry(options, "key", long_text));
    int has[2];
    OK(HasSessionConfigEntry(options, "my=key", &has[0]));
    OK(HasSessionConfigEntry(options, "key", &has[1]));
    char text[16];
    size_t sizes[] = {0, 6, sizeof text};
    OK(GetSessionConfigEntry(options, "my=key", NULL, &sizes[0]));
    TRY("short buffer", GetSessionConfigEntry(options, "my=key", text, &sizes[1]));
    OK(GetSessionConfigEntry(options, "my=key", text, &sizes[2]));
    printf("entry: %d %d %zu %zu %zu %s\n", has[0], has[1], sizes[0], sizes[1], sizes[2], text);
    TRY("absent entry", GetSessionConfigEntry(options, "key", text, &sizes[2]));
}

void try_options(void) {
    OrtSessionOptions *options = make_options(), *clone;
    TRY("level 4", SetSessionGraphOptimizationLevel(options, 4));
    TRY("mode 2", SetSessionExecutionMode(options, 2));
    try_config(options);
    OK(SetSessionGraphOptimizationLevel(options, ORT_ENABLE_BASIC));
    OK(SetSessionExecutionMode(options, ORT_PARALLEL));
    OK(SetInterOpNumThreads(options, -1));
    OK(DisableMemPattern(options));
    OK(DisableCpuMemArena(options));
    OK(SetDeterministicCompute(options, true));
    OK(AddFreeDimensionOverrideByName(options, "N", 7));
    OK(SetOptimizedModelFilePath(options, "saved.onnx"));
    OK(CloneSessionOptions(options, &clone));
    OK(EnableMemPattern(options));
    api->ReleaseSessionOptions(options);

    ExecutionMode mode;
    int plans;
    OrtKeyValuePairs *entries;
    OK(GetSessionExecutionMode(clone, &mode));
    OK(GetMemPatternEnabled(clone, &plans));
    OK(GetSessionOptionsConfigEntries(clone, &entries));
    printf("clone: %d %d %s\n", (int)mode, plans, api->GetKeyValue(entries, "my=key"));
    api->ReleaseKeyValuePairs(entries);
    show_first_input("fixed by name", clone);
    printf("saved: %d\n", exists("saved.onnx"));
    OrtSession *session;
    OK(SessionOptionsSetLoadCancellationFlag(clone, true));
    TRY("cancelled", CreateSession(env, "affine.onnx", clone, &session));
    api->ReleaseSessionOptions(clone);

    options = make_options();
    OK(AddFreeDimensionOverride(options, "DATA_BATCH", 5));
    show_first_input("fixed by denotation", options);
    OK(EnableProfiling(options, "trace"));
    session = make_session("affine.onnx", options);
    char *path;
    uint64_t start_ns;
    OK(SessionGetProfilingStartTimeNs(session, &start_ns));
    OK(SessionEndProfiling(session, allocator, &path));
    printf("profile: %.6s %d %d\n", path, exists(path), start_ns > 0);
    allocator->Free(allocator, path);
    api->ReleaseSession(session);
    OK(DisableProfiling(options));
    session = make_session("affine.onnx", options);
    OK(SessionEndProfiling(session, allocator, &path));
    printf("no profile: '%s'\n", path);
    allocator->Free(allocator, path);
    api->ReleaseSession(session);
    api->ReleaseSessionOptions(options);
}

static void show_run_options(const char *label, const OrtRunOptions *options) {
    int severity, verbosity;
    const char *tag, *entry = api->GetRunConfigEntry(options, "key");
    OK(RunOptionsGetRunLogSeverityLevel(options, &severity));
    OK(RunOptionsGetRunLogVerbosityLevel(options, &verbosity));
    OK(RunOptionsGetRunTag(options, &tag));
    printf("%s: %d %d '%s' %s\n", label, severity, verbosity, tag, entry ? entry : "absent");
}

void try_run_options(void) {
    OrtRunOptions *options;
    OK(CreateRunOptions(&options));
    show_run_options("new", options);
    OK(RunOptionsSetRunLogSeverityLevel(options, 3));
    OK(RunOptionsSetRunLogVerbosityLevel(options, 2));
    OK(RunOptionsSetRunTag(options, "first"));
    OK(RunOptionsSetRunTag(options, "second"));
    OK(AddRunConfigEntry(options, "key", "value"));
    TRY("empty key", AddRunConfigEntry(options, "", "value"));
    show_run_options("set", options);
    api->ReleaseRunOptions(options);
}

static OrtStatus *choose_last(const OrtEpDevice **devices, size_t count,
                              const OrtKeyValuePairs *model, const OrtKeyValuePairs *runtime,
                              const OrtEpDevice **chosen, size_t most, size_t *chosen_count,
                              void *how_many) {
    (void)model, (void)runtime, (void)most;
    chosen[0] = devices[count - 1];
    *chosen_count = *(size_t *)how_many;
    printf("delegate chooses: %s\n", api->EpDevice_EpName(chosen[0]));
    return NULL;
}

void try_providers(void) {
    char **names;
    int count;
    OK(GetAvailableProviders(&names, &count));
    printf("last: %s\n", names[count - 1]);
    OK(ReleaseAvailableProviders(names, count));

    OrtSessionOptions *options = make_options();
    OrtCUDAProviderOptionsV2 *cuda;
    TRY("unknown", SessionOptionsAppendExecutionProvider(options, "Abacus", NULL, NULL, 0));
    TRY("absent", SessionOptionsAppendExecutionProvider(options, "QNN", NULL, NULL, 0));
    TRY("CUDA", SessionOptionsAppendExecutionProvider_CUDA(options, &(OrtCUDAProviderOptions){0}));
    TRY("CUDA's options", CreateCUDAProviderOptions(&cuda));
    OK(SessionOptionsSetEpSelectionPolicy(options, OrtExecutionProviderDevicePolicy_PREFER_GPU));
    show_first_input("by policy", options);
    size_t how_many = 1, device_count;
    OK(SessionOptionsSetEpSelectionPolicyDelegate(options, choose_last, &how_many));
    show_first_input("by delegate", options);
    how_many = 0;
    OrtSession *session;
    TRY("none chosen", CreateSession(env, "affine.onnx", options, &session));
    api->ReleaseSessionOptions(options);

    const OrtEpDevice *const *devices;
    OK(GetEpDevices(env, &devices, &device_count));
    const OrtEpDevice *const *last = &devices[device_count - 1];
    printf("device: %s %d\n", api->EpDevice_EpName(*last),
           (int)api->HardwareDevice_Type(api->EpDevice_Device(*last)));
    printf("its own memory: %d\n",
           api->EpDevice_MemoryInfo(*last, OrtDeviceMemoryType_DEFAULT) != NULL);
    options = make_options();
    TRY("no device",
        SessionOptionsAppendExecutionProvider_V2(options, env, last, 0, NULL, NULL, 0));
    OK(SessionOptionsAppendExecutionProvider_V2(options, env, last, 1, NULL, NULL, 0));
    show_first_input("by device", options);
    api->ReleaseSessionOptions(options);
}

static void count_message(void *count, OrtLoggingLevel severity, const char *category,
                          const char *logid, const char *location, const char *message) {
    if (severity == ORT_LOGGING_LEVEL_INFO && category && location && *message &&
        strcmp(logid, "mine") == 0)
        ++*(int *)count;
}

static void show_who_logs(const char *label, const OrtSessionOptions *options, int counts[2]) {
    counts[0] = counts[1] = 0;
    api->ReleaseSession(make_session("affine.onnx", options));
    printf("%s: %d %d\n", label, counts[0] > 0, counts[1] > 0);
}

void try_logging(void) {
    static int counts[2];
    OrtThreadingOptions *threading;
    OK(CreateThreadingOptions(&threading));
    OK(SetGlobalIntraOpNumThreads(threading, 2));
    OK(SetGlobalInterOpNumThreads(threading, 1));
    OK(SetGlobalSpinControl(threading, 0));
    OK(SetGlobalDenormalAsZero(threading));
    TRY("spinning of 2", SetGlobalSpinControl(threading, 2));
    api->ReleaseEnv(env);
    OK(CreateEnvWithCustomLoggerAndGlobalThreadPools(
        count_message, &counts[0], ORT_LOGGING_LEVEL_ERROR, "environment", threading, &env));
    api->ReleaseThreadingOptions(threading);

    OrtSessionOptions *options = make_options();
    OK(DisablePerSessionThreads(options));
    OK(SetSessionLogId(options, "mine"));
    show_who_logs("quiet", options, counts);
    OK(UpdateEnvWithCustomLogLevel(env, ORT_LOGGING_LEVEL_INFO));
    show_who_logs("at the environment's level", options, counts);
    OK(SetUserLoggingFunction(options, count_message, &counts[1]));
    show_who_logs("to the session's function", options, counts);
    OK(SetSessionLogSeverityLevel(options, ORT_LOGGING_LEVEL_ERROR));
    show_who_logs("at the session's level", options, counts);
    api->ReleaseSessionOptions(options);
}
