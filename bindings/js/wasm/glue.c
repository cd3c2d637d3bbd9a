/* What JavaScript needs beside ferrule.h, whose functions the module exports as they are: memory,
 * callbacks, and structs as plain words. ../src/wasm/exports.ts is the other side. */
#include <stdlib.h>

#include "ferrule.h"

#define IMPORT(name) __attribute__((import_module("ferrule"), import_name(#name)))
#define EXPORT(name) __attribute__((export_name(#name)))
#pragma clang diagnostic ignored "-Wmissing-prototypes" /* only JavaScript calls the exports */

#define CACHE_LINE_BYTES 64

_Static_assert(sizeof(fr_error) == 1024 && offsetof(fr_error, message) == 4, "as in core.ts");

IMPORT(log) void host_log(fr_severity severity, const char *logid, const char *message);
IMPORT(report_step)
void host_report_step(size_t index, const char *name, const char *operator_name,
                      const char *provider, double start_ns, double end_ns,
                      const fr_value *const *inputs, size_t input_count,
                      const fr_value *const *outputs, size_t output_count);
IMPORT(should_stop) bool host_should_stop(void);

/* malloc has no lock, which is safe because no other thread is at work between calls. */
EXPORT(allocate) void *allocate(size_t size_bytes) {
    return aligned_alloc(CACHE_LINE_BYTES, (size_bytes | (CACHE_LINE_BYTES - 1)) + 1);
}

EXPORT(release) void release(void *memory) {
    free(memory);
}

static void pass_log(void *user_data, fr_severity severity, const char *logid,
                     const char *message) {
    (void)user_data;
    host_log(severity, logid, message);
}

EXPORT(log_to_host) void log_to_host(fr_options *options) {
    fr_options_set_log_callback(options, pass_log, NULL);
}

static bool pass_poll(void *options) {
    fr_run_options_set_terminate(options, host_should_stop());
    return false;
}

EXPORT(poll_host) void poll_host(fr_run_options *options) {
    fr_run_options_set_poll(options, pass_poll, options);
}

static void pass_step(void *user_data, const fr_step_event *it) {
    (void)user_data;
    host_report_step(it->node_index, it->node_name, it->operator_name, it->provider,
                     (double)it->start_ns, (double)it->end_ns, it->inputs, it->input_count,
                     it->outputs, it->output_count);
}

/* For a session on a GPU, whose steps all run on the calling thread. */
EXPORT(report_to_host) void report_to_host(fr_run_options *options) {
    fr_run_options_set_step_callback(options, pass_step, NULL);
}

/* Returns false past the last port. */
EXPORT(read_port)
bool read_port(const fr_session *session, fr_port_role role, size_t index, uintptr_t words[7]) {
    const fr_port *port = fr_model_port(fr_session_info(session), role, index);
    if (!port)
        return false;
    words[0] = (uintptr_t)port->name;
    words[1] = (uintptr_t)port->type;
    words[2] = port->kind == FR_TENSOR;
    words[3] = port->dtype;
    words[4] = port->rank < 0 ? 0 : (uintptr_t)port->rank;
    words[5] = (uintptr_t)port->dims;
    words[6] = (uintptr_t)port->dim_names;
    return true;
}
