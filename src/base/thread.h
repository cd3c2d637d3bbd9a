/* Threads, mutual exclusion and waiting, and who is calling. */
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
#elif defined(_WIN32)
typedef uintptr_t fr_thread_handle;

typedef struct fr_monitor {
    void *lock, *changed; /* an SRWLOCK and a CONDITION_VARIABLE */
} fr_monitor;
#else
#include <pthread.h>

typedef pthread_t fr_thread_handle;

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

/* One monitor for the whole process. A fork waits for it, so the child finds it free, and what it
 * guards whole. */
fr_monitor *fr_process_monitor(void);

#ifndef __wasm__ /* there, threads are the host's */
typedef struct fr_thread {
    fr_thread_handle handle;
    void (*body)(void *argument);
    void *argument;
} fr_thread;

/* `thread` must stay where it is until it is joined. */
bool fr_thread_start(fr_thread *thread, void (*body)(void *argument), void *argument);
void fr_thread_join(fr_thread *thread);
void fr_thread_yield(void);

/* Never 0. It rises in a forked child, which inherits none of the threads that were started. */
unsigned fr_process_generation(void);
#endif

int64_t fr_process_id(void);

/* Distinct for threads that exist at the same time. */
int64_t fr_thread_id(void);

#endif
