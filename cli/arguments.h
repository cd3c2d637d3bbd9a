/* The command line: its commands, its flags, and what a call asked for. */
#ifndef FERRULE_CLI_ARGUMENTS_H
#define FERRULE_CLI_ARGUMENTS_H

#include "ferrule.h"

typedef enum command_id {
    COMMAND_INFO = 1 << 0,
    COMMAND_RUN = 1 << 1,
    COMMAND_BENCH = 1 << 2,
    COMMAND_PROFILE = 1 << 3,
    COMMAND_OPTIMIZE = 1 << 4,
    COMMAND_CHECK = 1 << 5,
    COMMAND_PROVIDERS = 1 << 6
} command_id;

/* Each set holds the one before it. */
enum {
    TIMING_COMMANDS = COMMAND_BENCH | COMMAND_PROFILE,
    INVENTING_COMMANDS = TIMING_COMMANDS | COMMAND_CHECK,   /* make up missing inputs */
    RUNNING_COMMANDS = INVENTING_COMMANDS | COMMAND_RUN,    /* take inputs */
    SESSION_COMMANDS = RUNNING_COMMANDS | COMMAND_OPTIMIZE, /* take the library's options */
    MODEL_COMMANDS = SESSION_COMMANDS | COMMAND_INFO,
    ALL_COMMANDS = MODEL_COMMANDS | COMMAND_PROVIDERS
};

typedef struct word_list {
    const char **items;
    size_t count;
} word_list;

/* Values for the library's options, in the order that they are set. */
typedef struct setting_list {
    fr_property *items;
    size_t count;
} setting_list;

/* The strings belong to argv. */
typedef struct arguments {
    const char *model;
    const char *target; /* the file that `optimize` or `profile` writes */
    setting_list settings;
    word_list initializers; /* NAME=FILE */
    fr_run_options *run_options;
    bool wants_help;
    bool wants_json;
    word_list inputs;  /* NAME=FILE or FILE */
    word_list outputs; /* names */
    word_list shapes;  /* NAME=1x2x3 */
    word_list dims;    /* NAME=SIZE */
    const char *output_folder;
    int64_t runs; /* 0 to go by `seconds` */
    int64_t warmup_runs;
    double seconds;
    int64_t listed_nodes;
    double relative_tolerance, absolute_tolerance; /* negative if not given */
} arguments;

typedef struct command {
    command_id id;
    const char *name;
    const char *operands;
    const char *summary;
    const char *details;
    bool (*execute)(const arguments *args); /* reports its own failure */
} command;

typedef struct flag {
    const char *name;
    char letter;       /* 0 if there is no short form */
    int commands;      /* a set of command_id */
    const char *value; /* a word for the help; NULL if the flag takes none */
    const char *meaning;
    bool (*apply)(arguments *args, const char *value);
} flag;

/* The command's own flags; NULL past the end. Each of the library's options is a flag too. */
const flag *flag_at(size_t index);

/* Whether the option's flag may stand without a value, for "true". */
bool is_switch(const fr_option_info *option);

/* Reads the words after the command's name, and reports a mistake. Deinit `args` either way. */
bool arguments_parse(const command *cmd, int count, char **words, arguments *args);
void arguments_deinit(arguments *args);

/* Reads decimal digits, and returns where they end; NULL if there are none or too many. */
const char *parse_size(const char *text, int64_t *size);

/* What follows "NAME=" in `word`, or NULL if it does not start so. */
const char *value_for_name(const char *word, const char *name);

#endif
