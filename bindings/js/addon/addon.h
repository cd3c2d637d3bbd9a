/* What the files of the Node-API addon share. Its only caller is ../src/native.ts, so the arguments
 * are known to be as ../src/engine.ts declares them. */
#ifndef FERRULE_JS_ADDON_H
#define FERRULE_JS_ADDON_H

#include <node_api.h>

#include "ferrule.h"

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const fr_status tried = (call);                                                            \
        if (tried != FR_OK)                                                                        \
            return tried;                                                                          \
    } while (0)

/* For a call of Node-API in a function that has `env` and `err`. */
#define TRY_NAPI(call)                                                                             \
    do {                                                                                           \
        if ((call) != napi_ok)                                                                     \
            return fail_from_napi(env, err);                                                       \
    } while (0)

/* ---- convert.c ---- */

/* Allocations that are freed together. Starts as zeros. */
typedef struct scratch {
    struct scratch_block *last;
    size_t used_count;
    max_align_t first[16]; /* enough for most runs */
} scratch;

/* Zeroed; NULL if memory runs out. */
void *scratch_array(scratch *memory, size_t count, size_t item_bytes);
void scratch_free(scratch *memory);

fr_status fail(fr_error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));
fr_status fail_from_napi(napi_env env, fr_error *err);
fr_status out_of_memory(fr_error *err);

/* As UTF-8 with a terminator. A name may have no other NUL. */
fr_status read_text(napi_env env, napi_value string, scratch *memory, fr_string *text,
                    fr_error *err);
fr_status read_name(napi_env env, napi_value string, scratch *memory, const char **name,
                    fr_error *err);

/* The array `object[field]`. */
fr_status read_list(napi_env env, napi_value object, const char *field, napi_value *list,
                    uint32_t *count, fr_error *err);

/* A name and a value. */
fr_status read_setting(napi_env env, napi_value pair, scratch *memory, fr_property *setting,
                       fr_error *err);

/* ---- runner.c ---- */

typedef struct job job;

/* Only `execute` is called off the JavaScript thread. */
typedef struct job_kind {
    size_t size_bytes; /* of a struct that starts with a job */
    fr_status (*prepare)(napi_env env, job *base, const napi_value *arguments, fr_error *err);
    fr_status (*execute)(job *base, fr_error *err);
    fr_status (*conclude)(napi_env env, job *base, napi_value *result, fr_error *err);
    void (*deinit)(job *base); /* may be NULL; called whatever failed */
} job_kind;

enum { MOST_KEPT_ARGUMENTS = 2 };

struct job {
    const job_kind *kind;
    napi_ref kept[MOST_KEPT_ARGUMENTS]; /* they own the session, and the memory that is borrowed */
    scratch memory;
    fr_session *session;
    /* Of a run: what tells it from the session's others, and what stops it. */
    int64_t run_id;
    fr_run_options *run_options;

    /* The rest is the runner's. */
    napi_deferred promise;
    job *older, *newer; /* among those that have not been settled */
    job *next;          /* in a queue */
    fr_status status;
    fr_error error;
};

/* Gives the environment, which is the main thread's or a worker's, a runner of its own. */
fr_status runner_install(napi_env env, fr_error *err);
void runner_limit_threads(napi_env env, uint32_t count);

/* A promise of the job's result. The arguments end with NULL. The first `kept_count` are objects or
 * functions, and live as long as the job. */
napi_value runner_start(napi_env env, const job_kind *kind, const napi_value *arguments,
                        size_t kept_count);
void runner_cancel(napi_env env, const fr_session *session, int64_t run_id);

/* While a job is expected to end at any moment, a watch waits some microseconds for it. */
bool runner_wants_watch(napi_env env);
void runner_watch(napi_env env);

/* ---- session.c and run.c ---- */

extern const job_kind check_job;   /* (provider) */
extern const job_kind load_job;    /* (request) */
extern const job_kind release_job; /* (handle) */
extern const job_kind run_job;     /* (request, assemble, ...request) */

fr_status read_session(napi_env env, napi_value handle, fr_session **session, fr_error *err);

#endif
