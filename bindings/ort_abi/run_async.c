/* Runs that report to a callback. They wait in one queue, whose threads end when it is empty. */
#include <pthread.h>
#include <stdlib.h>

#include "session.h"

/* Each run has its session's threads as well, so more would only hold more working memory. */
enum { MOST_THREADS = 16 };

/* As in ONNX Runtime, the client keeps the request's arrays and values until the callback. */
typedef struct job {
    OrtSession *session;
    ort_request request;
    RunAsyncCallbackFn callback;
    void *user_data;
    struct job *next;
} job;

static struct {
    pthread_mutex_t lock;
    job *first, *last;
    size_t thread_count;
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* NULL tells the thread to end. */
static job *take_job(void) {
    pthread_mutex_lock(&queue.lock);
    job *taken = queue.first;
    if (taken)
        queue.first = taken->next;
    else
        queue.thread_count--;
    pthread_mutex_unlock(&queue.lock);
    return taken;
}

static void *serve(void *unused) {
    for (job *taken; (taken = take_job());) {
        const job work = *taken;
        free(taken);
        OrtStatus *status = ort_session_run(work.session, &work.request);
        ort_ReleaseSession(work.session);
        work.callback(work.user_data, work.request.outputs, status ? 0 : work.request.output_count,
                      status);
    }
    return unused;
}

/* False if there is no thread to serve it. */
static bool submit(job *work) {
    pthread_mutex_lock(&queue.lock);
    pthread_t thread;
    if (queue.thread_count < MOST_THREADS && pthread_create(&thread, NULL, serve, NULL) == 0) {
        pthread_detach(thread);
        queue.thread_count++;
    }
    const bool is_served = queue.thread_count > 0;
    if (is_served) {
        work->session->references++;
        *(queue.first ? &queue.last->next : &queue.first) = work;
        queue.last = work;
    }
    pthread_mutex_unlock(&queue.lock);
    return is_served;
}

OrtStatus *ort_RunAsync(OrtSession *session, const OrtRunOptions *options,
                        const char *const *input_names, const OrtValue *const *inputs,
                        size_t input_count, const char *const *output_names, size_t output_count,
                        OrtValue **outputs, RunAsyncCallbackFn callback, void *user_data) {
    REQUIRE(session, outputs, callback);
    REQUIRE_EACH(input_names, input_count);
    REQUIRE_EACH(inputs, input_count);
    REQUIRE_EACH(output_names, output_count);
    const ort_request request = {options,      input_names, inputs,  input_count,
                                 output_names, NULL,        outputs, output_count};
    job *work;
    TRY(CREATE(&work, (job){session, request, callback, user_data, NULL}));
    if (submit(work))
        return NULL;
    free(work);
    return ort_fail(ORT_FAIL, "no thread could be started for the run");
}
