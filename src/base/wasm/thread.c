/* Locks are held briefly, and a page's main thread may not sleep for one, so they spin. */
#include "base/thread.h"

#include "base/cpu.h"
#include "base/wasm/host.h"

void fr_monitor_init(fr_monitor *monitor) {
    *monitor = (fr_monitor){0};
}

void fr_monitor_deinit(fr_monitor *monitor) {
    (void)monitor;
}

void fr_monitor_enter(fr_monitor *monitor) {
    while (atomic_load(&monitor->is_held) || atomic_exchange(&monitor->is_held, true))
        fr_cpu_relax();
}

void fr_monitor_leave(fr_monitor *monitor) {
    atomic_store(&monitor->is_held, false);
}

void fr_monitor_wait(fr_monitor *monitor) {
    const int seen = atomic_load(&monitor->changes);
    fr_monitor_leave(monitor);
    while (atomic_load(&monitor->changes) == seen)
        fr_sleep_while(&monitor->changes, seen);
    fr_monitor_enter(monitor);
}

void fr_monitor_wake_all(fr_monitor *monitor) {
    atomic_fetch_add(&monitor->changes, 1);
    fr_wake_all(&monitor->changes);
}

fr_monitor *fr_process_monitor(void) {
    static fr_monitor monitor;
    return &monitor;
}

int64_t fr_process_id(void) {
    return 1;
}

int64_t fr_thread_id(void) {
    return (int64_t)fr_host_thread_index() + 1;
}
