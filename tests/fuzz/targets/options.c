/* Options, as lines of NAME=VALUE, and then a session, which is what parses some of them. */
#include "models.h"

/* y = Relu(Neg(x)), where x is float[n] and n denotes B. */
static const char model[] =
    "\x08\x0a\x42\x02\x10\x15\x3a\x35"
    "\x0a\x0b\x0a\x01x\x12\x01t\x22\x03Neg"
    "\x0a\x0c\x0a\x01t\x12\x01y\x22\x04Relu"
    "\x5a\x13\x0a\x01x\x12\x0e\x0a\x0c\x08\x01\x12\x08\x0a\x06\x12\x01n\x1a\x01"
    "B"
    "\x62\x03\x0a\x01y";

static void set_line(fr_options *options, fr_run_options *run_options, char *line) {
    char *value = line + strcspn(line, "=");
    if (*value)
        *value++ = '\0';
    fr_error err = {0};
    succeeded(fr_options_set(options, line, value, &err), &err);
    succeeded(fr_run_options_set(run_options, line, value, &err), &err);
}

/* No input may write a file, load a driver or start a crowd of threads. */
static void confine(fr_options *options) {
    set_option(options, "optimized_model_filepath", "");
    set_option(options, "enable_profiling", "false");
    set_option(options, "providers", "cpu");
    set_option(options, "intra_op_num_threads", "1");
    set_option(options, "inter_op_num_threads", "1");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fr_options *options = create_options(begin_case(SMALL_MEMORY_BYTES));
    fr_arena arena = fr_arena_make(&fr_system_allocator);
    fr_run_options *run_options;
    char *text = fr_arena_text(&arena, (const char *)data, size), *rest;
    if (!text || fr_run_options_create(&run_options, NULL) != FR_OK)
        report_finding("the harness is out of memory");
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        set_line(options, run_options, line);
    fr_arena_deinit(&arena);
    fr_run_options_destroy(run_options);

    confine(options);
    fr_session *session =
        create_session((fr_string){model, sizeof model - 1}, options, &(fr_error){0});
    fr_options_destroy(options);
    if (session)
        destroy_results(run_session(session, 2, 0));
    else if (size == 0)
        report_finding("the harness's own model is refused");
    fr_session_destroy(session);
    end_case();
    return 0;
}
