/* The help of one command, made from the tables of flags and options. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "system.h"

enum { PAGE_WIDTH = 80, MEANING_INDENT = 8 };

static void print_wrapped(const char *text, int indent) {
    int column = 0;
    while (*text) {
        const int length = (int)strcspn(text, " ");
        if (column && column + 1 + length > PAGE_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += printf("%*s%.*s", column ? 1 : indent, "", length, text);
        text += length;
        text += strspn(text, " ");
    }
    putchar('\n');
}

static void print_flag(const flag *f) {
    fputs("  ", stdout);
    if (f->letter)
        printf("-%c, ", f->letter);
    printf("--%s%s%s\n", f->name, f->value ? " " : "", f->value ? f->value : "");
    print_wrapped(f->meaning, MEANING_INDENT);
}

static void print_option(const fr_option_info *option) {
    fputs("  --", stdout);
    for (const char *c = option->name; *c; c++)
        putchar(*c == '_' ? '-' : *c);
    printf(is_switch(option) ? " [%s]\n" : " <%s>\n", option->values);
    char *meaning =
        option->default_value[0]
            ? format_text("%s Default: %s.", option->meaning, option->default_value)
            : format_text("%s%s", option->meaning, option->is_list ? " May be repeated." : "");
    print_wrapped(meaning, MEANING_INDENT);
    free(meaning);
}

void print_command_help(const command *cmd) {
    printf("Usage: ferrule %s [OPTIONS]%s%s\n\n", cmd->name, cmd->operands[0] ? " " : "",
           cmd->operands);
    print_wrapped(cmd->details, 0);
    puts("\nOptions:");
    for (size_t i = 0; flag_at(i); i++)
        if (flag_at(i)->commands & cmd->id)
            print_flag(flag_at(i));
    if (!(cmd->id & SESSION_COMMANDS))
        return;
    puts("\nSession options:");
    for (size_t i = 0; fr_option_at(i); i++)
        print_option(fr_option_at(i));
}
