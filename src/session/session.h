#ifndef FR_SESSION_SESSION_H
#define FR_SESSION_SESSION_H

#include "runtime/context.h"
#include "session/options.h"

/* Run contexts that are kept warm; any more concurrent runs make and destroy their own. */
#define FR_KEPT_CONTEXTS 64

struct fr_session {
    fr_options options;
    fr_pool *pool;
    fr_description *description;
    fr_program *program;
    fr_table inputs, outputs; /* ports by name, in the description's arena */
    _Atomic(fr_context *) idle_contexts[FR_KEPT_CONTEXTS];
};

#endif
