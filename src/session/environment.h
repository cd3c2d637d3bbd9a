/* The little that sessions share across a process, and their choice of providers. */
#ifndef FR_SESSION_ENVIRONMENT_H
#define FR_SESSION_ENVIRONMENT_H

#include "session/options.h"

/* With the process's defaults as they are now. */
fr_logger fr_default_logger(void);

/* Made at the first call, and never destroyed. NULL when out of memory. */
fr_pool *fr_shared_pool(size_t thread_count, bool spins);

/* The first provider of the user's list that starts, then the CPU's if that is another. */
typedef struct fr_provider_choice {
    const fr_provider *items[2];
    size_t count;
} fr_provider_choice;

fr_status fr_choose_providers(const fr_options *options, const fr_logger *logger,
                              fr_provider_choice *choice, fr_error *err);

#endif
