/* A session with its feeds and outputs: what `run` and `bench` share. */
#ifndef FERRULE_CLI_JOB_H
#define FERRULE_CLI_JOB_H

#include "arguments.h"

typedef struct job {
    fr_session *session;
    const fr_model_info *info;
    double load_seconds;
    fr_feed *feeds; /* the job owns their values */
    size_t feed_count;
    const char **output_names;
    fr_value **outputs; /* of the last run */
    size_t output_count;
} job;

/* Loads the model and the input files, and reports a failure. Deinit the job either way. */
bool job_init(job *j, const arguments *args);
void job_deinit(job *j);

/* NULL if the input has no feed yet. */
const fr_value *job_feed(const job *j, const char *name);

/* Takes over `value`, the feed of an input that has none yet. */
void job_add_feed(job *j, const fr_port *input, fr_value *value);

/* Replaces the outputs, and reports a failure. */
bool job_run(job *j);

#endif
