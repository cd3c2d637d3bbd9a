#include "harness.h"

#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#define CASE_CPU_SECONDS 10

static size_t most_bytes;
static int filling; /* negative for none */
static atomic_size_t lent_bytes;
static volatile uint64_t inspected; /* keeps the reads from being optimised away */

void report_finding(const char *format, ...) {
    va_list args;
    va_start(args, format);
    fputs("FINDING: ", stderr);
    vfprintf(stderr, format, args);
    fputs("\n", stderr);
    va_end(args);
    abort();
}

static void *allocate(const fr_allocator *self, size_t size_bytes) {
    (void)self;
    void *memory = fr_size_add(lent_bytes, size_bytes) <= most_bytes
                       ? fr_allocate(&fr_system_allocator, size_bytes)
                       : NULL;
    lent_bytes += memory ? size_bytes : 0;
    return memory && filling >= 0 ? memset(memory, filling, size_bytes) : memory;
}

static void release(const fr_allocator *self, void *memory, size_t size_bytes) {
    (void)self;
    lent_bytes -= size_bytes;
    fr_release(&fr_system_allocator, memory, size_bytes);
}

static void report_hang(int signal_number) {
    (void)signal_number;
    static const char message[] = "FINDING: the case has used up its CPU time\n";
    inspected = (uint64_t)write(STDERR_FILENO, message, sizeof message - 1);
    abort();
}

/* CPU time, because a busy machine must not look like a hang. */
static void set_timer(int seconds) {
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
}

const fr_allocator *begin_case(size_t memory_bytes) {
    static const fr_allocator allocator = {allocate, release, NULL};
    if (!most_bytes)
        sigaction(SIGPROF, &(struct sigaction){.sa_handler = report_hang}, NULL);
    most_bytes = memory_bytes;
    filling = -1;
    set_timer(CASE_CPU_SECONDS);
    return &allocator;
}

void fill_new_memory(uint8_t byte) {
    filling = byte;
}

void end_case(void) {
    set_timer(0);
    if (lent_bytes)
        report_finding("%zu bytes have leaked", (size_t)lent_bytes);
}

bool succeeded(fr_status status, const fr_error *err) {
    if (status != FR_OK && (err->status != status || !err->message[0]))
        report_finding("status %d comes with the error %d, '%s'", status, err->status,
                       err->message);
    return status == FR_OK;
}

uint64_t hash_bytes(const void *bytes, size_t size) {
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
    return hash;
}

/* If both ends of a range are valid, so is the rest, short of a wild size. */
static void inspect_bytes(const char *bytes, size_t size) {
    if (size)
        inspected = (uint64_t)(bytes[0] + bytes[size - 1]);
}

void inspect_value(const fr_value *value) {
    if (value->kind != FR_TENSOR) {
        for (size_t i = 0; i < value->count; i++)
            inspect_value(&fr_value_items(value)[i]);
        return;
    }
    if (value->count != fr_value_span(value, 0, value->rank) || !fr_dtype_size(value->dtype))
        report_finding("%s%s has %zu elements", fr_dtype_name(value->dtype),
                       fr_value_shape_text(value).text, value->count);
    inspect_bytes(value->data, fr_value_bytes(value));
    const fr_string *strings = value->data;
    for (size_t i = 0; value->dtype == FR_STRING && i < value->count; i++)
        inspect_bytes(strings[i].data, strings[i].size);
}

static void inspect_text(const char *text) {
    inspected = strlen(text);
}

static void inspect_port(const fr_port *port) {
    inspect_text(port->name);
    inspect_text(port->type);
    for (int axis = 0; axis < port->rank; axis++) {
        if (port->dims[axis] < -1)
            report_finding("axis %d of '%s' has a negative size", axis, port->name);
        if (port->dim_names[axis])
            inspect_text(port->dim_names[axis]);
    }
}

void inspect_description(const fr_model_info *info) {
    const char *const texts[] = {info->producer_name, info->producer_version,
                                 info->domain,        info->description,
                                 info->graph_name,    info->graph_description};
    for (size_t i = 0; i < FR_COUNT_OF(texts); i++)
        inspect_text(texts[i]);
    for (size_t i = 0; i < info->property_count; i++) {
        inspect_text(info->properties[i].key);
        inspect_text(info->properties[i].value);
    }
    for (size_t i = 0; i < info->opset_count; i++)
        inspect_text(info->opsets[i].domain);
    for (size_t i = 0; i < info->operator_count; i++)
        inspect_text(info->operators[i].name);
    for (fr_port_role role = FR_PORT_INPUT; role <= FR_PORT_OVERRIDABLE; role++)
        for (size_t i = 0; i < fr_model_port_count(info, role); i++)
            inspect_port(fr_model_port(info, role, i));
}

void discard_log(void *user_data, fr_severity severity, const char *logid, const char *message) {
    (void)user_data, (void)severity, (void)logid;
    inspect_text(message);
}
