/* The addon's exports, which ../src/native.ts declares. */
#include "addon.h"

/* Any more are ignored. */
#define MOST_ARGUMENTS 64

/* Exactly one of `job` and `call` is set: the export returns a promise, or else nothing. */
typedef struct exported {
    const char *name;
    const job_kind *job;
    size_t kept_count;
    fr_status (*call)(napi_env env, const napi_value *arguments, fr_error *err);
} exported;

static fr_status limit_threads(napi_env env, const napi_value *arguments, fr_error *err) {
    uint32_t count;
    TRY_NAPI(napi_get_value_uint32(env, arguments[0], &count));
    runner_limit_threads(env, count);
    return FR_OK;
}

static fr_status watch(napi_env env, const napi_value *arguments, fr_error *err) {
    (void)arguments, (void)err;
    runner_watch(env);
    return FR_OK;
}

static fr_status cancel(napi_env env, const napi_value *arguments, fr_error *err) {
    fr_session *session;
    int64_t run_id;
    TRY(read_session(env, arguments[0], &session, err));
    TRY_NAPI(napi_get_value_int64(env, arguments[1], &run_id));
    runner_cancel(env, session, run_id);
    return FR_OK;
}

static fr_status end_profiling(napi_env env, const napi_value *arguments, fr_error *err) {
    fr_session *session;
    const char *path;
    TRY(read_session(env, arguments[0], &session, err));
    return fr_session_end_profiling(session, &path, err);
}

static const exported table[] = {
    {"limitThreads", .call = limit_threads},
    {"checkProvider", .job = &check_job, .kept_count = 1},
    {"load", .job = &load_job, .kept_count = 1},
    {"run", .job = &run_job, .kept_count = 2},
    {"watch", .call = watch},
    {"cancel", .call = cancel},
    {"endProfiling", .call = end_profiling},
    {"release", .job = &release_job, .kept_count = 1},
};

static napi_value dispatch(napi_env env, napi_callback_info info) {
    napi_value arguments[MOST_ARGUMENTS + 1];
    size_t count = MOST_ARGUMENTS;
    void *data;
    if (napi_get_cb_info(env, info, &count, arguments, NULL, &data) != napi_ok)
        return NULL;
    arguments[count < MOST_ARGUMENTS ? count : MOST_ARGUMENTS] = NULL;
    const exported *row = data;
    if (row->job)
        return runner_start(env, row->job, arguments, row->kept_count);
    fr_error err;
    if (row->call(env, arguments, &err) != FR_OK)
        napi_throw_error(env, NULL, err.message);
    return NULL;
}

static napi_value wants_watch(napi_env env, napi_callback_info info) {
    (void)info;
    napi_value answer = NULL;
    napi_get_boolean(env, runner_wants_watch(env), &answer);
    return answer;
}

static fr_status install(napi_env env, napi_value exports, fr_error *err) {
    napi_value function;
    TRY(runner_install(env, err));
    TRY_NAPI(
        napi_create_function(env, "wantsWatch", NAPI_AUTO_LENGTH, wants_watch, NULL, &function));
    TRY_NAPI(napi_set_named_property(env, exports, "wantsWatch", function));
    for (const exported *row = table; row < table + sizeof table / sizeof *table; row++) {
        TRY_NAPI(napi_create_function(env, row->name, NAPI_AUTO_LENGTH, dispatch, (void *)row,
                                      &function));
        TRY_NAPI(napi_set_named_property(env, exports, row->name, function));
    }
    return FR_OK;
}

NAPI_MODULE_INIT() {
    fr_error err;
    if (install(env, exports, &err) != FR_OK)
        napi_throw_error(env, NULL, err.message);
    return exports;
}
