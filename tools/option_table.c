/* Prints the library's options as Markdown: the end of docs/options.md. */
#include <stdio.h>

#include "ferrule.h"

static void print_cell(const char *text) {
    putchar(' ');
    for (; *text; text++)
        printf(*text == '|' || *text == '*' ? "\\%c" : "%c", *text);
    fputs(" |", stdout);
}

int main(void) {
    puts("\n| Option | Values | Default | Meaning |\n|---|---|---|---|");
    for (size_t i = 0; fr_option_at(i); i++) {
        const fr_option_info *option = fr_option_at(i);
        printf("| `%s`%s |", option->name, option->is_list ? " (list)" : "");
        print_cell(option->values);
        print_cell(option->default_value);
        print_cell(option->meaning);
        putchar('\n');
    }
    return 0;
}
