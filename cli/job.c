/* Loads a session and the .npy files that the command line names. */
#include "job.h"

#include <stdlib.h>
#include <string.h>

#include "system.h"
#include "text.h"

const fr_value *job_feed(const job *j, const char *name) {
    for (size_t i = 0; i < j->feed_count; i++)
        if (strcmp(j->feeds[i].name, name) == 0)
            return j->feeds[i].value;
    return NULL;
}

void job_add_feed(job *j, const fr_port *input, fr_value *value) {
    j->feeds[j->feed_count++] = (fr_feed){input->name, value};
}

/* The input that NAME=FILE names. Either part may hold '=', so the longest name that fits wins. */
static const fr_port *named_input(const fr_model_info *info, const char *word) {
    static const fr_port_role roles[] = {FR_PORT_INPUT, FR_PORT_OVERRIDABLE};
    const fr_port *best = NULL;
    for (size_t r = 0; r < sizeof roles / sizeof *roles; r++) {
        for (size_t i = 0; i < fr_model_port_count(info, roles[r]); i++) {
            const fr_port *port = fr_model_port(info, roles[r], i);
            const bool is_longer = !best || strlen(port->name) > strlen(best->name);
            if (is_longer && value_for_name(word, port->name))
                best = port;
        }
    }
    return best;
}

static const fr_port *first_unfed_input(const job *j) {
    for (size_t i = 0; i < fr_model_port_count(j->info, FR_PORT_INPUT); i++) {
        const fr_port *port = fr_model_port(j->info, FR_PORT_INPUT, i);
        if (!job_feed(j, port->name))
            return port;
    }
    return NULL;
}

static bool fail_unknown_input(const fr_model_info *info, const char *word) {
    char names[512] = "none";
    size_t used = 0;
    for (size_t i = 0; i < fr_model_port_count(info, FR_PORT_INPUT) && used < sizeof names; i++)
        used += (size_t)snprintf(names + used, sizeof names - used, "%s'%s'", i ? ", " : "",
                                 fr_model_port(info, FR_PORT_INPUT, i)->name);
    return fail("the model has no input '%.*s'; its inputs are %s%s", (int)strcspn(word, "="), word,
                names, used < sizeof names ? "" : "...");
}

static bool load_feed(job *j, const fr_port *input, const char *path) {
    if (job_feed(j, input->name))
        return fail("input '%s' is given twice", input->name);
    fr_value *tensor = NULL;
    fr_error err;
    if (fr_tensor_load_npy(path, &tensor, &err) != FR_OK)
        return fail("input '%s': %s", input->name, err.message);
    job_add_feed(j, input, tensor);
    return true;
}

/* Files with a name go first, so that those without one fill the inputs that remain. */
static bool load_feeds(job *j, const word_list *words) {
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        if (!strchr(word, '='))
            continue;
        const fr_port *input = named_input(j->info, word);
        if (!input)
            return fail_unknown_input(j->info, word);
        if (!load_feed(j, input, value_for_name(word, input->name)))
            return false;
    }
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        if (strchr(word, '='))
            continue;
        const fr_port *input = first_unfed_input(j);
        if (!input)
            return fail("the model has no input left for '%s'", word);
        if (!load_feed(j, input, word))
            return false;
    }
    return true;
}

static void choose_outputs(job *j, const word_list *asked) {
    j->output_count = asked->count ? asked->count : fr_model_port_count(j->info, FR_PORT_OUTPUT);
    j->output_names = allocate(j->output_count, sizeof(const char *));
    j->outputs = allocate(j->output_count, sizeof(fr_value *));
    for (size_t i = 0; i < j->output_count; i++)
        j->output_names[i] =
            asked->count ? asked->items[i] : fr_model_port(j->info, FR_PORT_OUTPUT, i)->name;
}

bool job_start(job *j, const arguments *args, setting_list overrides) {
    *j = (job){.run_options = args->run_options};
    const double start = monotonic_seconds();
    if (!open_session(args, overrides, (listener){0}, &j->session))
        return false;
    j->load_seconds = monotonic_seconds() - start;
    j->info = fr_session_info(j->session);
    j->feeds = allocate(fr_model_port_count(j->info, FR_PORT_INPUT) +
                            fr_model_port_count(j->info, FR_PORT_OVERRIDABLE),
                        sizeof *j->feeds);
    choose_outputs(j, &args->outputs);
    return load_feeds(j, &args->inputs);
}

static void destroy_outputs(job *j) {
    for (size_t i = 0; i < j->output_count; i++) {
        fr_value_destroy(j->outputs[i]);
        j->outputs[i] = NULL;
    }
}

bool job_finish(job *j) {
    destroy_outputs(j);
    for (size_t i = 0; i < j->feed_count; i++)
        fr_value_destroy((fr_value *)j->feeds[i].value);
    free(j->feeds);
    free(j->output_names);
    free(j->outputs);
    return close_session(j->session);
}

bool job_run(job *j) {
    destroy_outputs(j);
    fr_error err;
    const fr_status status =
        fr_session_run_with(j->session, j->run_options, j->feeds, j->feed_count, j->output_names,
                            j->output_count, j->outputs, &err);
    if (was_interrupted())
        return false;
    if (!succeeded(status, &err) && j->has_invented_feeds)
        fail("the inputs were made up; choose others with --shape, --dim or NAME=FILE.npy");
    return status == FR_OK;
}

bool job_time_run(job *j, double *seconds) {
    const double start = monotonic_seconds();
    const bool ok = job_run(j);
    *seconds = monotonic_seconds() - start;
    return ok;
}

bool job_warm_up(job *j, const arguments *args) {
    for (int64_t i = 0; i < args->warmup_runs; i++)
        if (!job_run(j))
            return false;
    return true;
}

void print_feeds(const job *j) {
    int width = 0;
    for (size_t i = 0; i < j->feed_count; i++)
        width = widen_for(width, j->feeds[i].name);
    puts(j->feed_count ? "Inputs" : "No inputs");
    for (size_t i = 0; i < j->feed_count; i++) {
        print_label(j->feeds[i].name, width);
        print_tensor_type(j->feeds[i].value);
        putchar('\n');
    }
    putchar('\n');
    fflush(stdout);
}

void write_feeds(json *out, const job *j) {
    json_open(out, "inputs", '[');
    for (size_t i = 0; i < j->feed_count; i++) {
        json_open(out, NULL, '{');
        json_string(out, "name", j->feeds[i].name);
        json_tensor_type(out, j->feeds[i].value);
        json_close(out, '}');
    }
    json_close(out, ']');
}

/* The upper limit keeps the samples of a tiny model from showing in the peak memory. */
enum { LEAST_TIMED_RUNS = 5, MOST_TIMED_RUNS = 100000 };

size_t most_timed_runs(const arguments *args) {
    return args->runs ? (size_t)args->runs : MOST_TIMED_RUNS;
}

bool wants_another_run(const arguments *args, size_t done_count, double start_seconds) {
    return done_count < most_timed_runs(args) &&
           (args->runs || done_count < LEAST_TIMED_RUNS ||
            monotonic_seconds() < start_seconds + args->seconds);
}
