#include "base/thread.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

void fr_monitor_init(fr_monitor *monitor) {
    pthread_mutex_init(&monitor->mutex, NULL);
    pthread_cond_init(&monitor->changed, NULL);
}

void fr_monitor_deinit(fr_monitor *monitor) {
    pthread_cond_destroy(&monitor->changed);
    pthread_mutex_destroy(&monitor->mutex);
}

void fr_monitor_enter(fr_monitor *monitor) {
    pthread_mutex_lock(&monitor->mutex);
}

void fr_monitor_leave(fr_monitor *monitor) {
    pthread_mutex_unlock(&monitor->mutex);
}

void fr_monitor_wait(fr_monitor *monitor) {
    pthread_cond_wait(&monitor->changed, &monitor->mutex);
}

void fr_monitor_wake_all(fr_monitor *monitor) {
    pthread_cond_broadcast(&monitor->changed);
}

static atomic_uint process_generation = 1;
static fr_monitor process_monitor = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static void before_fork(void) {
    fr_monitor_enter(&process_monitor);
}

static void after_fork_in_parent(void) {
    fr_monitor_leave(&process_monitor);
}

static void after_fork_in_child(void) {
    fr_monitor_leave(&process_monitor);
    atomic_fetch_add(&process_generation, 1);
}

static void add_fork_handlers(void) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

static void watch_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_fork_handlers);
}

fr_monitor *fr_process_monitor(void) {
    watch_forks();
    return &process_monitor;
}

unsigned fr_process_generation(void) {
    return atomic_load_explicit(&process_generation, memory_order_relaxed);
}

static void *run_body(void *argument) {
    const fr_thread *thread = argument;
    thread->body(thread->argument);
    return NULL;
}

bool fr_thread_start(fr_thread *thread, void (*body)(void *argument), void *argument) {
    watch_forks();
    thread->body = body;
    thread->argument = argument;

    /* Signals are for the application's threads, but a blocked fault would bypass its handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t blocked, previous;
    sigfillset(&blocked);
    for (size_t i = 0; i < FR_COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    const bool has_started = pthread_create(&thread->handle, NULL, run_body, thread) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return has_started;
}

void fr_thread_join(fr_thread *thread) {
    pthread_join(thread->handle, NULL);
}

void fr_thread_yield(void) {
    sched_yield();
}

int64_t fr_process_id(void) {
    return getpid();
}

int64_t fr_thread_id(void) {
    static atomic_int last_id;
    static _Thread_local int id;
    if (!id)
        id = ++last_id;
    return id;
}
