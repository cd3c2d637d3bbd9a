/* A session's options, behind the table that every interface reads. */
#ifndef FR_SESSION_OPTIONS_H
#define FR_SESSION_OPTIONS_H

#include "runtime/provider.h"

#define FR_MOST_PROVIDERS 8

struct fr_options {
    const fr_allocator *allocator; /* of the sessions made with these options */
    size_t thread_count;           /* 0 for the usable cores */
    fr_level level;
    fr_logger logger;
    const fr_provider *providers[FR_MOST_PROVIDERS]; /* the CPU is always among them */
    size_t provider_count;
    char external_data_folder[4096];
};

/* Sets every option to the table's default. */
void fr_options_init(fr_options *options);

#endif
