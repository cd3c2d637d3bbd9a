/* Executes jobs on threads of its own, and settles their promises on the JavaScript thread.
 *
 * libuv's pool would not do: four long runs would stall every file and DNS call of the process,
 * exiting would wait for them, and its threads sleep between jobs, which costs a small model more
 * than its arithmetic. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "addon.h"

#define MOST_THREADS 64

/* musl's default is 128 KB, and macOS's 512 KB. */
#define STACK_BYTES ((size_t)8 << 20)

/* Bridges the gap between one run and the next of a loop that awaits each. After a long run the
 * JavaScript thread is asleep and its caches are cold, and the gap is 0.25 ms (a virtual EPYC). */
#define SPIN_NS 400000

/* Waking the JavaScript thread takes 25 us (a virtual Xeon), so for jobs up to this long it stays
 * awake. It watches for one slice in each turn of its event loop. */
#define QUICK_JOB_NS 200000
#define WATCH_NS 300000
#define WATCH_SLICE_NS 20000

/* Spinning only does harm while the other thread waits for the same core, or has nothing to send.
 * So after each spin in vain a thread passes up twice as many chances, to at most this number. */
#define MOST_SKIPPED_SPINS 256

typedef struct backoff {
    unsigned penalty, to_skip;
} backoff;

typedef struct queue {
    job *first, *last;
} queue;

typedef struct runner {
    /* The JavaScript thread's alone. */
    napi_env env;
    job *newest;
    pthread_t threads[MOST_THREADS];
    size_t thread_count, thread_limit;
    int64_t watch_until_ns; /* 0 if it is not watching */
    backoff watching;

    napi_threadsafe_function on_finished;

    /* These change only under the lock, and are watched without it. */
    atomic_size_t waiting_count, finished_count;
    atomic_bool was_quick; /* the last job to finish */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t has_work;
    queue waiting, finished;
    size_t idle_count, spinning_count; /* a spinning thread is an idle one too */
    backoff spinning;
    bool is_stopping;
} runner;

static void push(queue *jobs, job *item) {
    item->next = NULL;
    *(jobs->first ? &jobs->last->next : &jobs->first) = item;
    jobs->last = item;
}

static job *pop(queue *jobs) {
    job *item = jobs->first;
    if (item)
        jobs->first = item->next;
    return item;
}

static int64_t now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static bool may_spin(backoff *state) {
    if (state->to_skip == 0)
        return true;
    state->to_skip--;
    return false;
}

static void note_spin(backoff *state, bool paid) {
    if (paid)
        state->penalty /= 2;
    else if (state->penalty < MOST_SKIPPED_SPINS)
        state->penalty = state->penalty ? 2 * state->penalty : 1;
    state->to_skip = paid ? 0 : state->penalty;
}

/* Takes the lock if `count` is above zero in time. To block on the lock would be to sleep, and to
 * yield would give a busy neighbour a whole time slice. */
static bool lock_when_any(runner *self, const atomic_size_t *count, int64_t patience_ns) {
    for (const int64_t deadline = now_ns() + patience_ns; now_ns() < deadline;)
        if (atomic_load(count) && pthread_mutex_trylock(&self->lock) == 0)
            return true;
    return false;
}

/* ---- On the runner's threads ---- */

static void *serve(void *argument) {
    runner *self = argument;
    pthread_mutex_lock(&self->lock);
    while (!self->is_stopping) {
        job *item = pop(&self->waiting);
        if (!item) {
            pthread_cond_wait(&self->has_work, &self->lock);
            continue;
        }
        self->waiting_count--;
        self->idle_count--;
        pthread_mutex_unlock(&self->lock);

        const int64_t start_ns = now_ns();
        item->status = item->kind->execute(item, &item->error);

        pthread_mutex_lock(&self->lock);
        self->was_quick = now_ns() - start_ns < QUICK_JOB_NS;
        push(&self->finished, item);
        self->finished_count++;
        self->idle_count++;
        const bool spins = may_spin(&self->spinning);
        self->spinning_count += spins;
        pthread_mutex_unlock(&self->lock);
        napi_call_threadsafe_function(self->on_finished, NULL, napi_tsfn_nonblocking);

        const bool paid = spins && lock_when_any(self, &self->waiting_count, SPIN_NS);
        if (!paid)
            pthread_mutex_lock(&self->lock);
        if (spins)
            note_spin(&self->spinning, paid);
        self->spinning_count -= spins;
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

/* ---- On the JavaScript thread ---- */

static runner *runner_of(napi_env env) {
    void *self = NULL;
    napi_get_instance_data(env, &self);
    return self;
}

/* The process stays alive while a job is unsettled, and for no other reason. */
static void enlist(runner *self, job *item) {
    item->older = self->newest;
    if (self->newest)
        self->newest->newer = item;
    else
        napi_ref_threadsafe_function(self->env, self->on_finished);
    self->newest = item;
}

static void destroy(runner *self, job *item) {
    *(item->newer ? &item->newer->older : &self->newest) = item->older;
    if (item->older)
        item->older->newer = item->newer;
    if (!self->newest)
        napi_unref_threadsafe_function(self->env, self->on_finished);

    if (item->kind->deinit)
        item->kind->deinit(item);
    for (size_t i = 0; i < MOST_KEPT_ARGUMENTS && item->kept[i]; i++)
        napi_delete_reference(self->env, item->kept[i]);
    scratch_free(&item->memory);
    free(item);
}

/* These calls fail only in an environment that is ending, where nobody waits for the promise. */
static void settle(runner *self, job *item) {
    napi_env env = self->env;
    napi_value result, message;
    if (item->status == FR_OK && item->kind->conclude(env, item, &result, &item->error) == FR_OK)
        napi_resolve_deferred(env, item->promise, result);
    else if (napi_create_string_utf8(env, item->error.message, NAPI_AUTO_LENGTH, &message) ==
                 napi_ok &&
             napi_create_error(env, NULL, message, &result) == napi_ok)
        napi_reject_deferred(env, item->promise, result);
    destroy(self, item);
}

static void unlock_and_settle_finished(runner *self) {
    queue finished = self->finished;
    self->finished = (queue){0};
    self->finished_count = 0;
    pthread_mutex_unlock(&self->lock);
    for (job *item; (item = pop(&finished));)
        settle(self, item);
}

static void settle_finished(napi_env env, napi_value function, void *context, void *data) {
    (void)function, (void)data;
    runner *self = context;
    if (env && self->finished_count) {
        pthread_mutex_lock(&self->lock);
        unlock_and_settle_finished(self);
    }
}

bool runner_wants_watch(napi_env env) {
    return runner_of(env)->watch_until_ns;
}

void runner_watch(napi_env env) {
    runner *self = runner_of(env);
    if (!self->watch_until_ns)
        return;
    if (self->newest && lock_when_any(self, &self->finished_count, WATCH_SLICE_NS))
        unlock_and_settle_finished(self);
    if (!self->newest || now_ns() > self->watch_until_ns) {
        note_spin(&self->watching, !self->newest);
        self->watch_until_ns = 0;
    }
}

/* Under the lock. */
static void add_thread(runner *self) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (pthread_create(&self->threads[self->thread_count], &attributes, serve, self) == 0) {
        self->thread_count++;
        self->idle_count++;
    }
    pthread_attr_destroy(&attributes);
}

static fr_status submit(runner *self, job *item, fr_error *err) {
    pthread_mutex_lock(&self->lock);
    if (self->waiting_count >= self->idle_count && self->thread_count < self->thread_limit)
        add_thread(self);
    if (self->thread_count) {
        push(&self->waiting, item);
        self->waiting_count++;
    }
    const bool needs_sleeper = self->waiting_count > self->spinning_count;
    pthread_mutex_unlock(&self->lock);
    if (needs_sleeper)
        pthread_cond_signal(&self->has_work);
    self->watch_until_ns = self->was_quick && may_spin(&self->watching) ? now_ns() + WATCH_NS : 0;
    return self->thread_count ? FR_OK : fail(err, "no thread can be started");
}

static fr_status begin(runner *self, job *item, const napi_value *arguments, size_t kept_count,
                       fr_error *err) {
    napi_env env = self->env;
    for (size_t i = 0; i < kept_count; i++)
        TRY_NAPI(napi_create_reference(env, arguments[i], 1, &item->kept[i]));
    TRY(item->kind->prepare(env, item, arguments, err));
    return submit(self, item, err);
}

napi_value runner_start(napi_env env, const job_kind *kind, const napi_value *arguments,
                        size_t kept_count) {
    runner *self = runner_of(env);
    napi_value promise;
    job *item = calloc(1, kind->size_bytes);
    if (!item || napi_create_promise(env, &item->promise, &promise) != napi_ok) {
        free(item);
        napi_throw_error(env, NULL, "out of memory");
        return NULL;
    }
    item->kind = kind;
    enlist(self, item);
    const fr_status status = begin(self, item, arguments, kept_count, &item->error);
    if (status != FR_OK) {
        item->status = status;
        settle(self, item);
    }
    return promise;
}

void runner_cancel(napi_env env, const fr_session *session, int64_t run_id) {
    for (job *item = runner_of(env)->newest; item; item = item->older)
        if (item->run_options && item->session == session && item->run_id == run_id)
            fr_run_options_set_terminate(item->run_options, true);
}

void runner_limit_threads(napi_env env, uint32_t count) {
    runner_of(env)->thread_limit = count < MOST_THREADS ? count : MOST_THREADS;
}

/* A worker may be terminated in the middle of runs, which read memory that goes with it. */
static void stop(void *argument) {
    runner *self = argument;
    for (job *item = self->newest; item; item = item->older)
        if (item->run_options)
            fr_run_options_set_terminate(item->run_options, true);
    pthread_mutex_lock(&self->lock);
    self->is_stopping = true;
    pthread_mutex_unlock(&self->lock);
    pthread_cond_broadcast(&self->has_work);
    for (size_t i = 0; i < self->thread_count; i++)
        pthread_join(self->threads[i], NULL);
    self->finished_count = 0;
    for (job *item = self->newest, *older; item; item = older) {
        older = item->older;
        destroy(self, item);
    }
}

static void destroy_runner(napi_env env, void *data, void *hint) {
    (void)env, (void)hint;
    runner *self = data;
    pthread_cond_destroy(&self->has_work);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

fr_status runner_install(napi_env env, fr_error *err) {
    runner *self = malloc(sizeof *self);
    if (!self)
        return out_of_memory(err);
    *self = (runner){.env = env, .thread_limit = 1};
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->has_work, NULL);
    if (napi_set_instance_data(env, self, destroy_runner, NULL) != napi_ok) {
        destroy_runner(env, self, NULL);
        return fail_from_napi(env, err);
    }
    napi_value name;
    TRY_NAPI(napi_create_string_utf8(env, "ferrule", NAPI_AUTO_LENGTH, &name));
    TRY_NAPI(napi_create_threadsafe_function(env, NULL, NULL, name, 0, 1, NULL, NULL, self,
                                             settle_finished, &self->on_finished));
    TRY_NAPI(napi_unref_threadsafe_function(env, self->on_finished));
    /* Hooks run last first, so the threads end before the function that they call. */
    TRY_NAPI(napi_add_env_cleanup_hook(env, stop, self));
    return FR_OK;
}
