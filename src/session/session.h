#ifndef FR_SESSION_SESSION_H
#define FR_SESSION_SESSION_H

#include "base/memory_cap.h"
#include "base/tally.h"
#include "ops/custom/operator.h"
#include "runtime/context.h"
#include "session/environment.h"

/* Run contexts that are kept warm; any more concurrent runs make and destroy their own. */
#define FR_KEPT_CONTEXTS 64

struct fr_session {
    const fr_allocator *allocator; /* has no cap: for the session itself, and what may outlive it */
    fr_memory_cap cap;             /* counts loading, and runs if the user chose the limit */
    fr_arena arena;                /* holds the logger's id */
    fr_tally run_arenas;
    fr_logger logger;
    fr_custom_ops custom_ops;
    fr_provider_choice providers;
    fr_execution execution;
    bool owns_pool;
    fr_profiler *profiler; /* NULL unless profiling was enabled */
    fr_description *description;
    fr_program *program;
    fr_table inputs, outputs; /* ports by name, in the description's arena */
    _Atomic(fr_context *) idle_contexts[FR_KEPT_CONTEXTS];
};

#endif
