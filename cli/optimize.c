/* `ferrule optimize`: saves the optimised graph, and says what each pass did. The library tells
 * that in its log; src/optimizer/census.h gives the form. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "json.h"
#include "session.h"
#include "system.h"
#include "text.h"

typedef struct pass {
    char *name;
    char *changes;  /* "Mul -2, Gelu +1", "rewritten" or "" */
    char *provider; /* whose own pass it is; NULL if its work is in the file */
    int64_t nodes_before, nodes_after;
} pass;

typedef struct account {
    fr_severity least_shown; /* of the messages that go on to stderr */
    char provider[32];       /* that is compiling, if any is */
    pass *passes;
    size_t pass_count;
    fr_model_info *before, *after;
} account;

/* ---- Listening ---- */

/* What follows `prefix` in `text`; NULL if it does not start so, or is NULL itself. */
static const char *skip(const char *text, const char *prefix) {
    return text && strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static void note_pass(account *a, const char *text) {
    pass p = {0};
    const int name_size = (int)strcspn(text, ":");
    const char *at = skip(text + name_size, ": ");
    at = at ? skip(parse_size(at, &p.nodes_before), " -> ") : NULL;
    at = at ? skip(parse_size(at, &p.nodes_after), " nodes") : NULL;
    if (!at)
        return;
    p.name = format_text("%.*s", name_size, text);
    p.changes = format_text("%s", at + strspn(at, ": "));
    p.provider = a->provider[0] ? format_text("%s", a->provider) : NULL;
    a->passes = reallocate(a->passes, a->pass_count + 1, sizeof p);
    a->passes[a->pass_count++] = p;
}

/* Passes log on the thread that creates the session, so this needs no lock. */
static void hear(void *user_data, fr_severity severity, const char *logid, const char *message) {
    account *a = user_data;
    const char *provider = skip(message, "provider ");
    if (severity == FR_LOG_INFO && skip(message, "pass "))
        note_pass(a, skip(message, "pass "));
    /* Only the first word: what follows may quote the model. */
    if (severity == FR_LOG_INFO && provider)
        snprintf(a->provider, sizeof a->provider, "%.*s", (int)strcspn(provider, ": "), provider);
    if (severity < a->least_shown)
        return;
    char *line =
        format_text("[%c ferrule%s%s] %s", "VIWEF"[severity], logid[0] ? " " : "", logid, message);
    put_text(stderr, line);
    fputc('\n', stderr);
    free(line);
}

static fr_severity asked_severity(const arguments *args) {
    long level = -1;
    for (size_t i = 0; i < args->settings.count; i++)
        if (strcmp(args->settings.items[i].key, "log_severity_level") == 0)
            level = strtol(args->settings.items[i].value, NULL, 10);
    return level < 0 ? FR_LOG_WARNING : (fr_severity)level;
}

static bool optimize(const arguments *args, account *a) {
    fr_property overrides[] = {
        {"optimized_model_filepath", args->target},
        {"log_severity_level", a->least_shown == FR_LOG_VERBOSE ? "0" : "1"}};
    fr_session *session = NULL;
    fr_error err;
    /* The model is described first, since the new one may take its place. */
    return succeeded(fr_model_info_load(args->model, &a->before, &err), &err) &&
           open_session(args, (setting_list){overrides, sizeof overrides / sizeof *overrides},
                        (listener){hear, a}, &session) &&
           close_session(session) &&
           succeeded(fr_model_info_load(args->target, &a->after, &err), &err);
}

/* ---- Operators ---- */

static size_t count_in(const fr_model_info *info, const fr_operator_count *op) {
    for (size_t i = 0; i < info->operator_count; i++)
        if (strcmp(info->operators[i].name, op->name) == 0 &&
            strcmp(info->operators[i].domain, op->domain) == 0)
            return info->operators[i].count;
    return 0;
}

/* Steps through the operators of the original, then those that only the new model has. */
static const fr_operator_count *next_operator(const account *a, size_t *at) {
    if (*at < a->before->operator_count)
        return &a->before->operators[(*at)++];
    while (*at - a->before->operator_count < a->after->operator_count) {
        const fr_operator_count *op = &a->after->operators[(*at)++ - a->before->operator_count];
        if (!count_in(a->before, op))
            return op;
    }
    return NULL;
}

/* ---- Reports ---- */

static void print_passes(const account *a) {
    int width = 0;
    for (size_t i = 0; i < a->pass_count; i++)
        width = widen_for(width, a->passes[i].name);
    puts(a->pass_count && !a->passes[0].provider ? "Passes whose work is in the file"
                                                 : "No pass has changed the graph in the file");
    const char *provider = "";
    for (size_t i = 0; i < a->pass_count; i++) {
        const pass *p = &a->passes[i];
        if (p->provider && strcmp(p->provider, provider) != 0) {
            if (!provider[0] && i && p[-1].nodes_after != p->nodes_before)
                printf("\nRewrites that the file's opsets cannot express are done at every load: "
                       "%" PRId64 " -> %" PRId64 " nodes\n",
                       p[-1].nodes_after, p->nodes_before);
            provider = p->provider;
            printf("\nPasses of the %s provider: not in the file, since they run at every load\n",
                   provider);
        }
        print_label(p->name, width);
        printf("%6" PRId64 " -> %-6" PRId64 " %s\n", p->nodes_before, p->nodes_after,
               p->changes[0] ? p->changes : "no change");
    }
}

static void print_account(const account *a, const char *target) {
    print_passes(a);
    puts("\n  Before   After  Operator");
    size_t total_before = 0, total_after = 0, at = 0;
    for (const fr_operator_count *op; (op = next_operator(a, &at));) {
        const size_t before = count_in(a->before, op), after = count_in(a->after, op);
        printf("%8zu%8zu  ", before, after);
        print_operator(op);
        putchar('\n');
        total_before += before;
        total_after += after;
    }
    printf("%8zu%8zu  in all\n\nWrote ", total_before, total_after);
    put_text(stdout, target);
    putchar('\n');
}

static void write_account(json *out, const account *a, const char *target) {
    json_open(out, NULL, '{');
    json_string(out, "path", target);
    json_open(out, "passes", '[');
    for (size_t i = 0; i < a->pass_count; i++) {
        const pass *p = &a->passes[i];
        json_open(out, NULL, '{');
        json_string(out, "name", p->name);
        json_string(out, "provider", p->provider);
        json_bool(out, "in_file", !p->provider);
        json_integer(out, "nodes_before", p->nodes_before);
        json_integer(out, "nodes_after", p->nodes_after);
        json_string(out, "changes", p->changes);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_open(out, "operators", '[');
    size_t at = 0;
    for (const fr_operator_count *op; (op = next_operator(a, &at));) {
        json_open(out, NULL, '{');
        json_string(out, "domain", op->domain);
        json_string(out, "name", op->name);
        json_integer(out, "before", (int64_t)count_in(a->before, op));
        json_integer(out, "after", (int64_t)count_in(a->after, op));
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
}

static bool execute_optimize(const arguments *args) {
    account a = {.least_shown = asked_severity(args)};
    const bool ok = optimize(args, &a);
    if (ok && args->wants_json)
        write_account(&(json){0}, &a, args->target);
    else if (ok)
        print_account(&a, args->target);
    for (size_t i = 0; i < a.pass_count; i++) {
        free(a.passes[i].name);
        free(a.passes[i].changes);
        free(a.passes[i].provider);
    }
    free(a.passes);
    fr_model_info_destroy(a.before);
    fr_model_info_destroy(a.after);
    return ok;
}

const command optimize_command = {
    .id = COMMAND_OPTIMIZE,
    .name = "optimize",
    .operands = "IN OUT",
    .summary = "Save the optimised model, and say what each pass did",
    .details = "Optimise the model IN and save it as OUT. Print what each pass did, and the "
               "operator counts of both files. The file holds the work of the general passes; a "
               "provider's own passes are listed too, but run whenever the model is loaded.",
    .execute = execute_optimize,
};
