/* The commands, each defined in the file of its name. */
#ifndef FERRULE_CLI_COMMANDS_H
#define FERRULE_CLI_COMMANDS_H

#include "arguments.h"

extern const command info_command;
extern const command run_command;
extern const command bench_command;
extern const command profile_command;
extern const command optimize_command;
extern const command check_command;
extern const command providers_command;

/* Prints a command's usage and flags, the library's options among them. */
void print_command_help(const command *cmd);

#endif
