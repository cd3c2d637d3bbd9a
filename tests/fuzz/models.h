/* Reading and running bytes that claim to be a model. They reach no file. */
#ifndef FUZZ_MODELS_H
#define FUZZ_MODELS_H

#include "harness.h"
#include "session/options.h"

/* The one external data file that models may name. */
#define DATA_FILE_NAME "data"

/* A whole case: only the reader, which knows nothing of operators. */
void read_model(fr_string bytes);

/* For one thread, with messages discarded and the data file supplied. */
fr_options *create_options(const fr_allocator *allocator);
void set_option(fr_options *options, const char *name, const char *value);

/* NULL if the model is refused. */
fr_session *create_session(fr_string bytes, const fr_options *options, fr_error *err);

typedef struct results {
    fr_value **values; /* NULL if the run failed */
    size_t count;
    fr_error err;
} results;

/* Runs on invented inputs, whose free dimensions have the given size. A size of -1 stands for 1,
 * and leaves inputs that have a default alone. Since a loop need not end, the run is terminated at
 * the first operator or iteration after `cpu_seconds`. */
results run_session(fr_session *session, int64_t free_size, double cpu_seconds);
void destroy_results(results outputs);

#endif
