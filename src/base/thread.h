/* Mutual exclusion and waiting, and who is calling. */
#ifndef FR_BASE_THREAD_H
#define FR_BASE_THREAD_H

#include "base/common.h"

/* A lock with one condition to wait for. */
#ifdef __wasm__
#include <stdatomic.h>

typedef struct fr_monitor {
    atomic_bool is_held;
    atomic_int changes;
} fr_monitor;
#else
#include <pthread.h>

typedef struct fr_monitor {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
} fr_monitor;
#endif

void fr_monitor_init(fr_monitor *monitor);
void fr_monitor_deinit(fr_monitor *monitor);
void fr_monitor_enter(fr_monitor *monitor);
void fr_monitor_leave(fr_monitor *monitor);

/* Leaves, sleeps until woken or for no reason, and enters again. */
void fr_monitor_wait(fr_monitor *monitor);
void fr_monitor_wake_all(fr_monitor *monitor);

int64_t fr_process_id(void);

/* Distinct for threads that exist at the same time. */
int64_t fr_thread_id(void);

#endif
