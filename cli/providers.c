/* `ferrule providers`: which execution providers can start here, and why the others cannot. */
#include "commands.h"
#include "json.h"
#include "text.h"

static void print_providers(void) {
    int width = 0;
    for (size_t i = 0; fr_provider_at(i); i++)
        width = widen_for(width, fr_provider_at(i));
    puts("Providers, best first");
    for (size_t i = 0; fr_provider_at(i); i++) {
        fr_error err;
        print_label(fr_provider_at(i), width);
        put_text(stdout,
                 fr_provider_check(fr_provider_at(i), &err) == FR_OK ? "available" : err.message);
        putchar('\n');
    }
    printf("\nThe CPU's kernels: %s\n", fr_instruction_set());
}

static void write_providers(json *out) {
    json_open(out, NULL, '{');
    json_string(out, "instruction_set", fr_instruction_set());
    json_open(out, "providers", '[');
    for (size_t i = 0; fr_provider_at(i); i++) {
        fr_error err;
        const bool is_available = fr_provider_check(fr_provider_at(i), &err) == FR_OK;
        json_open(out, NULL, '{');
        json_string(out, "name", fr_provider_at(i));
        json_bool(out, "available", is_available);
        json_string(out, "reason", is_available ? NULL : err.message);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
}

static bool execute_providers(const arguments *args) {
    if (args->wants_json)
        write_providers(&(json){0});
    else
        print_providers();
    return true;
}

const command providers_command = {
    .id = COMMAND_PROVIDERS,
    .name = "providers",
    .operands = "",
    .summary = "List the execution providers, and why any is not available",
    .details = "Try to start each execution provider, and say why those that fail cannot be used "
               "here. The other commands take the names in --providers.",
    .execute = execute_providers,
};
