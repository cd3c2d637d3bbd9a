#include "base/thread.h"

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
