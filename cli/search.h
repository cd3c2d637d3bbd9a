/* The runs of `ferrule check`, and its search for the value at which two of them part. */
#ifndef FERRULE_CLI_SEARCH_H
#define FERRULE_CLI_SEARCH_H

#include "compare.h"
#include "job.h"

/* Runs the model as it is written, on the CPU. Finish the job either way. */
bool run_reference(job *j, const arguments *args, bool exposes_all);

/* Whether the value changes between two such runs, as one with an unseeded source does. */
bool is_random(const fr_value *once, const fr_value *again);

comparison compare_as_asked(const arguments *args, const fr_value *found, const fr_value *expected);

/* The ports belong to the reference; each is NULL if there is no such value. */
typedef struct findings {
    job reference; /* with every value of the main graph as an output */
    const fr_port *first_random;
    const fr_port *first_differing;
    comparison difference;
    const fr_port *hiding; /* an earlier value: with it exposed too, nothing differs */
} findings;

/* `subject` has run with the command line's options, and its outputs differ or are random. Reports
 * a failure. Finish the findings' reference either way. */
bool search_values(const arguments *args, const job *subject, bool differs, findings *found);

#endif
