/* `ferrule run`: one run on .npy files. */
#include <stdlib.h>

#include "commands.h"
#include "save.h"
#include "summary.h"
#include "system.h"
#include "text.h"

static void print_outputs(const job *j, char *const *paths) {
    enum { INDENT = 2 };
    for (size_t i = 0; i < j->output_count; i++) {
        put_text(stdout, j->output_names[i]);
        fputs(": ", stdout);
        if (paths[i]) {
            put_text(stdout, paths[i]);
            putchar('\n');
        } else {
            print_summary(j->outputs[i], INDENT);
        }
    }
}

static void write_outputs(json *out, const job *j, char *const *paths) {
    json_open(out, NULL, '{');
    json_open(out, "outputs", '[');
    for (size_t i = 0; i < j->output_count; i++) {
        json_open(out, NULL, '{');
        json_string(out, "name", j->output_names[i]);
        if (paths[i])
            json_string(out, "path", paths[i]);
        write_summary(out, j->outputs[i]);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
}

static bool deliver_outputs(const job *j, const arguments *args) {
    char **paths = allocate(j->output_count, sizeof(char *));
    const bool ok = !args->output_folder || save_outputs(j, args->output_folder, paths);
    if (ok && args->wants_json)
        write_outputs(&(json){0}, j, paths);
    else if (ok)
        print_outputs(j, paths);
    for (size_t i = 0; i < j->output_count; i++)
        free(paths[i]);
    free(paths);
    return ok;
}

static bool execute_run(const arguments *args) {
    job j;
    const bool ok =
        job_start(&j, args, (setting_list){0}) && job_run(&j) && deliver_outputs(&j, args);
    return job_finish(&j) && ok;
}

const command run_command = {
    .id = COMMAND_RUN,
    .name = "run",
    .operands = "MODEL [NAME=FILE.npy ...]",
    .summary = "Run a model on .npy files, and summarise or save its outputs",
    .details = "Run a model once, and print a summary of each output or, with --output-dir, save "
               "it. A file given without NAME= goes to the first input that has none.",
    .execute = execute_run,
};
