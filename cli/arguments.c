/* The table of flags, and the parser. */
#include "arguments.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "system.h"
#include "text.h"

const char *parse_size(const char *text, int64_t *size) {
    if (!isdigit((unsigned char)text[0]))
        return NULL;
    char *end = NULL;
    errno = 0;
    *size = strtoll(text, &end, 10);
    return errno ? NULL : end;
}

const char *value_for_name(const char *word, const char *name) {
    const size_t length = strlen(name);
    return strncmp(word, name, length) == 0 && word[length] == '=' ? word + length + 1 : NULL;
}

/* ---- Flags ---- */

/* Each list has room for all the words of the command line. */
static bool append(word_list *list, const char *word) {
    list->items[list->count++] = word;
    return true;
}

/* Tries the value now, so that a bad one is a mistake of the command line. */
static bool set_option(arguments *args, const char *name, const char *value) {
    args->settings.items[args->settings.count++] = (fr_property){name, value};
    fr_options *options = NULL;
    fr_error err;
    const bool ok = succeeded(fr_options_create(&options, &err), &err) &&
                    succeeded(fr_options_set(options, name, value, &err), &err);
    fr_options_destroy(options);
    return ok;
}

static bool read_count(const char *flag_name, const char *value, int least, int64_t *count) {
    const char *end = parse_size(value, count);
    return (end && !*end && *count >= least) ||
           fail("%s expects a whole number from %d, found '%s'", flag_name, least, value);
}

static bool set_help(arguments *args, const char *value) {
    (void)value;
    args->wants_help = true;
    return true;
}

static bool set_json(arguments *args, const char *value) {
    (void)value;
    args->wants_json = true;
    return true;
}

static bool set_threads(arguments *args, const char *value) {
    return set_option(args, "intra_op_num_threads", value);
}

static bool set_output_folder(arguments *args, const char *value) {
    args->output_folder = value;
    return true;
}

static bool add_output(arguments *args, const char *value) {
    return append(&args->outputs, value);
}

static bool add_shape(arguments *args, const char *value) {
    return append(&args->shapes, value);
}

static bool add_dim(arguments *args, const char *value) {
    return append(&args->dims, value);
}

static bool set_runs(arguments *args, const char *value) {
    return read_count("--runs", value, 1, &args->runs);
}

static bool set_warmup(arguments *args, const char *value) {
    return read_count("--warmup", value, 0, &args->warmup_runs);
}

static bool parse_number(const char *text, double *number) {
    char *end = NULL;
    *number = strtod(text, &end);
    return end != text && !*end && isfinite(*number);
}

static bool set_seconds(arguments *args, const char *value) {
    return (parse_number(value, &args->seconds) && args->seconds > 0) ||
           fail("--seconds expects a number above 0, found '%s'", value);
}

static bool read_tolerance(const char *flag_name, const char *value, double *tolerance) {
    return (parse_number(value, tolerance) && *tolerance >= 0) ||
           fail("%s expects a number from 0, found '%s'", flag_name, value);
}

static bool set_rtol(arguments *args, const char *value) {
    return read_tolerance("--rtol", value, &args->relative_tolerance);
}

static bool set_atol(arguments *args, const char *value) {
    return read_tolerance("--atol", value, &args->absolute_tolerance);
}

static bool set_target(arguments *args, const char *value) {
    args->target = value;
    return true;
}

static bool set_top(arguments *args, const char *value) {
    return read_count("--top", value, 0, &args->listed_nodes);
}

static bool add_initializer(arguments *args, const char *value) {
    return strchr(value, '=') ? append(&args->initializers, value)
                              : fail("--initializer expects NAME=FILE.npy, found '%s'", value);
}

static const flag flags[] = {
    {"output-dir", 'o', COMMAND_RUN, "DIR",
     "Write each output to DIR/NAME.npy. The folder is created if need be.", set_output_folder},
    {"html", 'o', COMMAND_PROFILE, "FILE",
     "Where to write the report; empty for nowhere. Default: the model's name with .profile.html, "
     "in the current folder.",
     set_target},
    {"top", 0, COMMAND_PROFILE, "N",
     "Print the N slowest nodes. The report and the JSON have all. Default: 20.", set_top},
    {"rtol", 0, COMMAND_CHECK, "X",
     "The tolerance as a part of each reference element. Default: 0.001 for float, 0 for integers.",
     set_rtol},
    {"atol", 0, COMMAND_CHECK, "X",
     "A tolerance to add to that. Default: 0.0001 of the tensor's mean magnitude for float, 0 for "
     "integers.",
     set_atol},
    {"output", 0, RUNNING_COMMANDS, "NAME", "Return only this output. May be repeated.",
     add_output},
    {"shape", 0, INVENTING_COMMANDS, "NAME=1x3x224x224",
     "The shape of a made-up input. May be repeated.", add_shape},
    {"dim", 0, INVENTING_COMMANDS, "NAME=SIZE",
     "The size of a named axis, in every made-up input that has it. May be repeated.", add_dim},
    {"runs", 'n', TIMING_COMMANDS, "N", "Time exactly N runs.", set_runs},
    {"seconds", 0, TIMING_COMMANDS, "S",
     "Without --runs, time for this long, and at least 5 runs. Default: 2.", set_seconds},
    {"warmup", 0, TIMING_COMMANDS, "N", "Untimed runs after the first. Default: 2.", set_warmup},
    {"initializer", 0, SESSION_COMMANDS, "NAME=FILE.npy",
     "Replace one of the model's initializers. May be repeated.", add_initializer},
    {"threads", 't', SESSION_COMMANDS, "N", "Short for --intra-op-num-threads.", set_threads},
    {"json", 0, ALL_COMMANDS, NULL, "Print one JSON object, for scripts.", set_json},
    {"help", 'h', ALL_COMMANDS, NULL, "Print this help.", set_help},
};

const flag *flag_at(size_t index) {
    return index < sizeof flags / sizeof *flags ? &flags[index] : NULL;
}

/* ---- Parsing ---- */

/* Whether `word` is --NAME or --NAME=VALUE, taking '-' and '_' to be the same. */
static bool is_long_form(const char *word, const char *name) {
    if (strncmp(word, "--", 2) != 0)
        return false;
    for (word += 2; *name; word++, name++)
        if (*word != *name && !(*word && strchr("-_", *word) && strchr("-_", *name)))
            return false;
    return *word == '\0' || *word == '=';
}

static const flag *find_flag(const command *cmd, const char *word) {
    for (size_t i = 0; flag_at(i); i++) {
        const flag *f = flag_at(i);
        const bool is_short_form = f->letter && word[1] == f->letter && word[2] == '\0';
        if ((f->commands & cmd->id) && (is_short_form || is_long_form(word, f->name)))
            return f;
    }
    return NULL;
}

static const fr_option_info *find_option(const command *cmd, const char *word) {
    for (size_t i = 0; (cmd->id & SESSION_COMMANDS) && fr_option_at(i); i++)
        if (is_long_form(word, fr_option_at(i)->name))
            return fr_option_at(i);
    return NULL;
}

bool is_switch(const fr_option_info *option) {
    return strcmp(option->values, "true|false") == 0;
}

static bool is_truth_value(const char *word) {
    return strcmp(word, "true") == 0 || strcmp(word, "false") == 0 || strcmp(word, "1") == 0 ||
           strcmp(word, "0") == 0;
}

/* Applies the flag at words[*at], and moves `at` on if its value is the next word. */
static bool parse_flag(const command *cmd, int count, char **words, int *at, arguments *args) {
    const char *word = words[*at];
    const flag *f = find_flag(cmd, word);
    const fr_option_info *option = f ? NULL : find_option(cmd, word);
    if (!f && !option)
        return fail("unknown option '%s'; see 'ferrule %s --help'", word, cmd->name);

    const char *equals = strchr(word, '=');
    if (f && !f->value)
        return equals ? fail("--%s takes no value", f->name) : f->apply(args, NULL);
    const bool is_last = *at + 1 == count;
    if (option && is_switch(option) && !equals && (is_last || !is_truth_value(words[*at + 1])))
        return set_option(args, option->name, "true");
    if (!equals && is_last)
        return fail("%s needs a value", word);
    const char *value = equals ? equals + 1 : words[++*at];
    return f ? f->apply(args, value) : set_option(args, option->name, value);
}

static bool parse_operand(const command *cmd, const char *word, arguments *args) {
    if (!args->model && (cmd->id & MODEL_COMMANDS)) {
        args->model = word;
        return true;
    }
    if (cmd->id & RUNNING_COMMANDS)
        return append(&args->inputs, word);
    if (cmd->id == COMMAND_OPTIMIZE && !args->target)
        return set_target(args, word);
    return fail("'%s' is one word too many; usage: ferrule %s [OPTIONS] %s", word, cmd->name,
                cmd->operands);
}

static bool has_operands(const command *cmd, const arguments *args) {
    if (!args->model && (cmd->id & MODEL_COMMANDS))
        return fail("no model given; usage: ferrule %s %s", cmd->name, cmd->operands);
    if (cmd->id == COMMAND_OPTIMIZE && !(args->target && args->target[0]))
        return fail("no file to write given; usage: ferrule %s %s", cmd->name, cmd->operands);
    return true;
}

static word_list empty_list(int capacity) {
    return (word_list){.items = allocate((size_t)capacity, sizeof(const char *))};
}

bool arguments_parse(const command *cmd, int count, char **words, arguments *args) {
    *args = (arguments){.settings.items = allocate((size_t)count, sizeof(fr_property)),
                        .initializers = empty_list(count),
                        .inputs = empty_list(count),
                        .outputs = empty_list(count),
                        .shapes = empty_list(count),
                        .dims = empty_list(count),
                        .warmup_runs = 2,
                        .seconds = 2,
                        .listed_nodes = 20,
                        .relative_tolerance = -1,
                        .absolute_tolerance = -1};
    fr_error err;
    if (!succeeded(fr_run_options_create(&args->run_options, &err), &err))
        return false;

    bool flags_ended = false;
    for (int at = 0; at < count; at++) {
        const bool is_flag = !flags_ended && words[at][0] == '-' && words[at][1] != '\0';
        if (is_flag && strcmp(words[at], "--") == 0)
            flags_ended = true;
        else if (is_flag ? !parse_flag(cmd, count, words, &at, args)
                         : !parse_operand(cmd, words[at], args))
            return false;
    }
    return args->wants_help || has_operands(cmd, args);
}

void arguments_deinit(arguments *args) {
    fr_run_options_destroy(args->run_options);
    free(args->settings.items);
    free(args->initializers.items);
    free(args->inputs.items);
    free(args->outputs.items);
    free(args->shapes.items);
    free(args->dims.items);
}
