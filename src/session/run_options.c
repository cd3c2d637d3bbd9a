#include <string.h>

#include "session/api.h"
#include "session/options.h"

fr_status fr_run_options_create(fr_run_options **options, fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(options, err);
    *options = fr_allocate(&fr_system_allocator, sizeof **options);
    if (!*options)
        return fr_out_of_memory(err);
    /* Some callers make these for every run, so the table's other defaults are not parsed. */
    **options = (fr_run_options){.logging = {.arena = fr_arena_make(&fr_system_allocator),
                                             .log = {.severity = -1, .id = ""}}};
    return FR_OK;
}

void fr_run_options_destroy(fr_run_options *options) {
    if (options)
        fr_options_deinit(&options->logging);
    fr_release(&fr_system_allocator, options, sizeof *options);
}

fr_status fr_run_options_set(fr_run_options *options, const char *name, const char *value,
                             fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(options, err);
    FR_REQUIRE_ARGUMENT(name, err);
    if (strcmp(name, "log_severity_level") == 0 || strcmp(name, "log_verbosity_level") == 0 ||
        strcmp(name, "logid") == 0)
        return fr_options_set(&options->logging, name, value, err);
    return fr_fail(
        err, FR_INVALID_ARGUMENT,
        "unknown run option '%.200s'; they are: log_severity_level log_verbosity_level logid",
        name);
}

void fr_run_options_set_terminate(fr_run_options *options, bool terminate) {
    atomic_store(&options->terminate, terminate);
}

void fr_run_options_set_poll(fr_run_options *options, bool (*should_stop)(void *user_data),
                             void *user_data) {
    options->should_stop = should_stop;
    options->poll_data = user_data;
}

void fr_run_options_set_step_callback(fr_run_options *options, fr_step_callback callback,
                                      void *user_data) {
    options->step_callback = callback;
    options->step_data = user_data;
}
