#include "pthread.h"

#include <errno.h>
#include <process.h>
#include <stdlib.h>
#include <windows.h>

#define NS_PER_SECOND 1000000000

int pthread_attr_init(pthread_attr_t *attributes) {
    return pthread_attr_setstacksize(attributes, 0);
}

int pthread_attr_setstacksize(pthread_attr_t *attributes, size_t stack_bytes) {
    attributes->stack_bytes = stack_bytes;
    return 0;
}

int pthread_attr_destroy(pthread_attr_t *attributes) {
    (void)attributes;
    return 0;
}

typedef struct errand {
    void *(*body)(void *);
    void *argument;
} errand;

static unsigned __stdcall run_errand(void *own) {
    const errand e = *(errand *)own;
    free(own);
    e.body(e.argument);
    return 0;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                   void *argument) {
    errand *e = malloc(sizeof *e);
    if (!e)
        return EAGAIN;
    *e = (errand){body, argument};
    /* A detached thread may outlive a FreeLibrary, so its code stays. */
    static const char anchor;
    HMODULE module;
    GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                       &anchor, &module);
    const unsigned stack_bytes = attributes ? (unsigned)attributes->stack_bytes : 0;
    const uintptr_t handle =
        _beginthreadex(NULL, stack_bytes, run_errand, e, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (!handle) {
        free(e);
        return EAGAIN;
    }
    *thread = (pthread_t)handle; // NOLINT(performance-no-int-to-ptr)
    return 0;
}

int pthread_join(pthread_t thread, void **result) {
    if (result || WaitForSingleObject(thread, INFINITE) != WAIT_OBJECT_0)
        return EINVAL;
    return pthread_detach(thread);
}

int pthread_detach(pthread_t thread) {
    return CloseHandle(thread) ? 0 : EINVAL;
}

int pthread_mutex_init(pthread_mutex_t *mutex, const void *attributes) {
    InitializeSRWLock((SRWLOCK *)mutex);
    return attributes ? EINVAL : 0;
}

int pthread_mutex_destroy(pthread_mutex_t *mutex) {
    (void)mutex;
    return 0;
}

int pthread_mutex_lock(pthread_mutex_t *mutex) {
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
    return 0;
}

int pthread_mutex_trylock(pthread_mutex_t *mutex) {
    return TryAcquireSRWLockExclusive((SRWLOCK *)mutex) ? 0 : EBUSY;
}

int pthread_mutex_unlock(pthread_mutex_t *mutex) {
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
    return 0;
}

int pthread_cond_init(pthread_cond_t *condition, const void *attributes) {
    InitializeConditionVariable((CONDITION_VARIABLE *)condition);
    return attributes ? EINVAL : 0;
}

int pthread_cond_destroy(pthread_cond_t *condition) {
    (void)condition;
    return 0;
}

int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, INFINITE, 0);
    return 0;
}

int pthread_cond_signal(pthread_cond_t *condition) {
    WakeConditionVariable((CONDITION_VARIABLE *)condition);
    return 0;
}

int pthread_cond_broadcast(pthread_cond_t *condition) {
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
    return 0;
}

int pthread_once(pthread_once_t *once, void (*action)(void)) {
    BOOL is_first;
    if (InitOnceBeginInitialize((INIT_ONCE *)once, 0, &is_first, NULL) && is_first) {
        action();
        InitOnceComplete((INIT_ONCE *)once, 0, NULL);
    }
    return 0;
}

int compat_monotonic_time(struct timespec *time) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    time->tv_sec = ticks.QuadPart / rate.QuadPart;
    time->tv_nsec = (long)(ticks.QuadPart % rate.QuadPart * NS_PER_SECOND / rate.QuadPart);
    return 0;
}
