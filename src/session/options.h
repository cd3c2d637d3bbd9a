/* A session's options, behind the table that every interface reads. */
#ifndef FR_SESSION_OPTIONS_H
#define FR_SESSION_OPTIONS_H

#include "formats/model.h"
#include "providers/catalogue.h"

typedef FR_VECTOR(const char *) fr_text_list;

/* What is not set (-1, 0, "") comes from the next wider scope: run, session, process. */
typedef struct fr_log_options {
    int severity, verbosity;
    const char *id;
} fr_log_options;

typedef struct fr_seed_option {
    bool is_set;
    uint64_t value;
} fr_seed_option;

struct fr_options {
    const fr_allocator *allocator; /* of the sessions made with these options */
    fr_arena arena;                /* holds the texts and lists */
    fr_level level;
    bool is_fast, flushes_denormals;
    fr_text_list disabled_passes;
    int thread_count, branch_thread_count; /* not positive for the default */
    bool is_parallel, has_own_threads, spins;
    bool plans_memory, reuses_memory, keeps_memory;
    size_t memory_limit_bytes;           /* 0 for none */
    int load_timeout_ms, run_timeout_ms; /* likewise */
    bool profiles;
    const char *profile_prefix;
    fr_log_options log;
    fr_log_callback log_callback;
    void *log_user_data;
    FR_VECTOR(const fr_provider_entry *) providers;
    fr_text_list provider_options; /* "provider.key=value" */
    bool providers_are_strict;
    fr_text_list sizes_by_name, sizes_by_denotation; /* "name=size" */
    fr_text_list extra_outputs;
    fr_seed_option seed;
    const char *external_data_folder;
    fr_table initializers, external_files; /* as fr_read_settings has them */
    fr_text_list required_initializers;
    FR_VECTOR(fr_custom_operator) operators;
    const char *saved_path, *saved_data_name;
    fr_format saved_format;
    int least_external_bytes;
};

/* Sets every option to the table's default. To be deinitialised even after a failure. */
fr_status fr_options_init(fr_options *options, fr_error *err);
void fr_options_deinit(fr_options *options);

struct fr_run_options {
    fr_options logging; /* only its log options count */
    atomic_bool terminate;
    bool (*should_stop)(void *poll_data);
    void *poll_data;
    fr_step_callback step_callback;
    void *step_data;
};

/* Applies what is set to a logger of the next wider scope. */
void fr_log_options_apply(const fr_log_options *options, fr_logger *logger);

#endif
