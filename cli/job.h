/* A session with its feeds and outputs: what the commands that run a model share. */
#ifndef FERRULE_CLI_JOB_H
#define FERRULE_CLI_JOB_H

#include "json.h"
#include "session.h"

typedef struct job {
    fr_session *session;
    const fr_run_options *run_options;
    const fr_model_info *info;
    double load_seconds;
    fr_feed *feeds; /* the job owns their values */
    size_t feed_count;
    const char **output_names;
    fr_value **outputs; /* of the last run */
    size_t output_count;
    bool has_invented_feeds;
} job;

/* Loads the model and the input files, and reports a failure. Finish the job either way. */
bool job_start(job *j, const arguments *args, setting_list overrides);

/* Frees the job. Reports a failure of close_session. */
bool job_finish(job *j);

/* NULL if the input has no feed yet. */
const fr_value *job_feed(const job *j, const char *name);

/* Takes over `value`, the feed of an input that has none yet. */
void job_add_feed(job *j, const fr_port *input, fr_value *value);

/* Replaces the outputs, and reports a failure. */
bool job_run(job *j);

/* Replaces the outputs, and times the whole call. */
bool job_time_run(job *j, double *seconds);

/* The untimed runs that follow the first. */
bool job_warm_up(job *j, const arguments *args);

/* Prints the feeds' names and types. */
void print_feeds(const job *j);
void write_feeds(json *out, const job *j);

/* For the commands that time: the most runs, and whether another follows those done since `start`.
 */
size_t most_timed_runs(const arguments *args);
bool wants_another_run(const arguments *args, size_t done_count, double start_seconds);

#endif
