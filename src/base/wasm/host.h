/* What the core asks of the JavaScript that runs it, beyond WASI's clock. Each thread is an
 * instance of the module on one shared memory, with imports of its own. */
#ifndef FR_BASE_WASM_HOST_H
#define FR_BASE_WASM_HOST_H

#include <stdatomic.h>

#include "base/status.h"

#define FR_IMPORT(name) __attribute__((import_module("ferrule"), import_name(#name)))
#define FR_EXPORT(name) __attribute__((export_name(#name)))

/* 0 for the thread that calls the API, and from 1 for the helpers. */
FR_IMPORT(thread_index) size_t fr_host_thread_index(void);

/* False on a page's main thread. */
FR_IMPORT(may_block) bool fr_host_may_block(void);

FR_IMPORT(thread_count) size_t fr_host_thread_count(void);

/* Those with a `reason` write to it, as a C string, why they failed. */
typedef struct fr_host_reason {
    char text[200];
} fr_host_reason;

FR_IMPORT(file_size) fr_status fr_host_file_size(const char *path, size_t *size, fr_host_reason *);
FR_IMPORT(read_file)
fr_status fr_host_read_file(const char *path, void *bytes, size_t size, fr_host_reason *);
FR_IMPORT(resolve_path)
fr_status fr_host_resolve_path(const char *path, char *resolved, size_t size, fr_host_reason *);
FR_IMPORT(is_plain_file) bool fr_host_is_plain_file(const char *path);

/* A file is drafted, and later either put in its place or dropped. */
FR_IMPORT(draft_file)
fr_status fr_host_draft_file(const char *path, const fr_string *parts, size_t part_count,
                             fr_host_reason *);
FR_IMPORT(settle_file)
fr_status fr_host_settle_file(const char *path, bool keeps, fr_host_reason *);

/* Sleeps while `word` holds `value`, until woken. A thread that may not sleep returns at once. */
static inline void fr_sleep_while(atomic_int *word, int value) {
    if (fr_host_may_block())
        __builtin_wasm_memory_atomic_wait32((int *)word, value, -1);
}

static inline void fr_wake_all(atomic_int *word) {
    __builtin_wasm_memory_atomic_notify((int *)word, UINT32_MAX);
}

#endif
