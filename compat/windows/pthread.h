/* As much of POSIX threads and clocks as the command and the bindings use, on Windows' own. They
 * are clients of ferrule.h, and so cannot use src/base. Locks and conditions are ready when zeroed.
 */
#ifndef FERRULE_COMPAT_PTHREAD_H
#define FERRULE_COMPAT_PTHREAD_H

#include <stddef.h>
#include <time.h>

typedef void *pthread_t;
typedef struct pthread_attr_t {
    size_t stack_bytes;
} pthread_attr_t;

int pthread_attr_init(pthread_attr_t *attributes);
int pthread_attr_setstacksize(pthread_attr_t *attributes, size_t stack_bytes);
int pthread_attr_destroy(pthread_attr_t *attributes);
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                   void *argument);
int pthread_join(pthread_t thread, void **result); /* `result` must be NULL */
int pthread_detach(pthread_t thread);

typedef struct pthread_mutex_t {
    void *state;
} pthread_mutex_t;
#define PTHREAD_MUTEX_INITIALIZER {0}

int pthread_mutex_init(pthread_mutex_t *mutex, const void *attributes);
int pthread_mutex_destroy(pthread_mutex_t *mutex);
int pthread_mutex_lock(pthread_mutex_t *mutex);
int pthread_mutex_trylock(pthread_mutex_t *mutex);
int pthread_mutex_unlock(pthread_mutex_t *mutex);

typedef struct pthread_cond_t {
    void *state;
} pthread_cond_t;
#define PTHREAD_COND_INITIALIZER {0}

int pthread_cond_init(pthread_cond_t *condition, const void *attributes);
int pthread_cond_destroy(pthread_cond_t *condition);
int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex);
int pthread_cond_signal(pthread_cond_t *condition);
int pthread_cond_broadcast(pthread_cond_t *condition);

typedef struct pthread_once_t {
    void *state;
} pthread_once_t;
#define PTHREAD_ONCE_INIT {0}

int pthread_once(pthread_once_t *once, void (*action)(void));

/* The only clock is the monotonic one. MinGW declares the POSIX name, for a library of its own. */
#ifndef CLOCK_MONOTONIC
#define CLOCK_MONOTONIC 1
#endif
#define clock_gettime(clock, time) compat_monotonic_time(time)
int compat_monotonic_time(struct timespec *time);

#endif
