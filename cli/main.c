/* The `ferrule` command: picks a subcommand and turns its result into an exit status. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "system.h"
#include "text.h"

enum { EXIT_USAGE = 2 };

static const command *const commands[] = {
    &info_command,     &run_command,   &bench_command,     &profile_command,
    &optimize_command, &check_command, &providers_command, NULL};

static void print_overview(FILE *stream) {
    fputs("Usage: ferrule COMMAND [OPTIONS] MODEL [NAME=FILE.npy ...]\n\n"
          "Describe, run, time, optimise and check ONNX models.\n\nCommands:\n",
          stream);
    for (size_t i = 0; commands[i]; i++)
        fprintf(stream, "  %-11s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'ferrule COMMAND --help' lists a command's options.\n"
          "'ferrule --version' prints the version and the instruction set in use.\n",
          stream);
}

static int execute_interruptibly(const command *cmd, const arguments *args) {
    catch_interrupt(args->run_options);
    const bool ok = cmd->execute(args);
    deliver_interrupt();
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int execute(const command *cmd, int count, char **words) {
    arguments args;
    int status = EXIT_SUCCESS;
    if (!arguments_parse(cmd, count, words, &args))
        status = EXIT_USAGE;
    else if (args.wants_help)
        print_command_help(cmd);
    else
        status = execute_interruptibly(cmd, &args);
    arguments_deinit(&args);
    return status;
}

static int dispatch(const char *name, int count, char **words) {
    for (size_t i = 0; commands[i]; i++)
        if (strcmp(name, commands[i]->name) == 0)
            return execute(commands[i], count, words);
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(name, "--version") == 0) {
        printf("ferrule %s (%s)\n", fr_version(), fr_instruction_set());
        return EXIT_SUCCESS;
    }
    fail("unknown command '%s'; see 'ferrule --help'", name);
    return EXIT_USAGE;
}

int main(int argc, char **argv) {
    prepare_console();
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    const int status = dispatch(argv[1], argc - 2, argv + 2);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    fail("cannot write to standard output: %s", strerror(errno));
    return EXIT_FAILURE;
}
