#include "base/thread.h"

#include <process.h>
#include <windows.h>

/* Only reserved. The default is whatever the host program chose for itself. */
#define STACK_BYTES (8U << 20)

void fr_monitor_init(fr_monitor *monitor) {
    InitializeSRWLock((SRWLOCK *)&monitor->lock);
    InitializeConditionVariable((CONDITION_VARIABLE *)&monitor->changed);
}

void fr_monitor_deinit(fr_monitor *monitor) {
    (void)monitor;
}

void fr_monitor_enter(fr_monitor *monitor) {
    AcquireSRWLockExclusive((SRWLOCK *)&monitor->lock);
}

void fr_monitor_leave(fr_monitor *monitor) {
    ReleaseSRWLockExclusive((SRWLOCK *)&monitor->lock);
}

void fr_monitor_wait(fr_monitor *monitor) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)&monitor->changed, (SRWLOCK *)&monitor->lock,
                              INFINITE, 0);
}

void fr_monitor_wake_all(fr_monitor *monitor) {
    WakeAllConditionVariable((CONDITION_VARIABLE *)&monitor->changed);
}

fr_monitor *fr_process_monitor(void) {
    static fr_monitor monitor; /* zeros are a free lock and an unused condition */
    return &monitor;
}

static unsigned __stdcall run_body(void *argument) {
    const fr_thread *thread = argument;
    thread->body(thread->argument);
    return 0;
}

/* The shared pool outlives a FreeLibrary, so the DLL with its code must too. */
static void pin_own_module(void) {
    static const char anchor;
    HMODULE module;
    GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                       &anchor, &module);
}

bool fr_thread_start(fr_thread *thread, void (*body)(void *argument), void *argument) {
    pin_own_module();
    *thread = (fr_thread){.body = body, .argument = argument};
    thread->handle = _beginthreadex(NULL, STACK_BYTES, run_body, thread,
                                    STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return thread->handle;
}

void fr_thread_join(fr_thread *thread) {
    HANDLE handle = (HANDLE)thread->handle; // NOLINT(performance-no-int-to-ptr)
    WaitForSingleObject(handle, INFINITE);
    CloseHandle(handle);
}

void fr_thread_yield(void) {
    SwitchToThread();
}

unsigned fr_process_generation(void) {
    return 1;
}

int64_t fr_process_id(void) {
    return GetCurrentProcessId();
}

int64_t fr_thread_id(void) {
    return GetCurrentThreadId();
}
