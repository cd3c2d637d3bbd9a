/* `ferrule profile`: where a model's time goes, by operator and by node. */
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "invent.h"
#include "report.h"
#include "system.h"
#include "text.h"

/* ---- Text ---- */

static void print_figures(const recording *r, const cost *c) {
    printf("%10s%7.1f%%%9s%10s%10s%8.6g", format_time(c->time_ns).text, 100 * share_of(r, c),
           format_figure(gflops_of(c), "").text, format_size(c->weight_bytes).text,
           format_size(c->output_bytes).text, c->calls);
}

static void print_heading(void) {
    printf("\n%10s%8s%9s%10s%10s%8s", "Time", "Share", "GFLOP/s", "Weights", "Output", "Calls");
}

static void print_operators(const recording *r) {
    print_heading();
    puts("  Operator");
    for (size_t i = 0; i < r->operators.count; i++) {
        const cost *c = &r->operators.items[i];
        print_figures(r, c);
        printf("  %s\n", c->operator_name);
    }
    const cost outside = {.wall_ns = r->outside_ns};
    printf("%10s%7.1f%%%37s  (outside nodes)\n", format_time(outside.wall_ns).text,
           100 * share_of(r, &outside), "");
}

static bool uses_a_gpu(const recording *r) {
    for (size_t i = 0; i < r->nodes.count; i++)
        if (strcmp(r->nodes.items[i].provider, "cpu") != 0)
            return true;
    return false;
}

static void print_nodes(const recording *r, size_t count) {
    const int provider_width = uses_a_gpu(r) ? widen_for(0, "Provider") : 0;
    int width = widen_for(0, "Operator");
    for (size_t i = 0; i < count; i++)
        width = widen_for(width, r->nodes.items[i].operator_name);
    print_heading();
    if (provider_width)
        print_label("Provider", provider_width);
    print_label("Operator", width);
    puts("Node");
    for (size_t i = 0; i < count; i++) {
        const cost *c = &r->nodes.items[i];
        print_figures(r, c);
        if (provider_width)
            print_label(c->provider, provider_width);
        print_label(c->operator_name, width);
        put_text(stdout, c->name);
        putchar('\n');
    }
    if (count < r->nodes.count)
        printf("  and %zu more; see --top\n", r->nodes.count - count);
}

static void print_profile(const recording *r, const arguments *args, const char *report_path) {
    printf("A run takes %s (mean of %zu; fastest %s; %s). Peak memory is %s.\n",
           format_time(r->run_ns).text, r->run_count, format_time(r->fastest_run_ns).text,
           fr_instruction_set(), format_size((size_t)r->peak_bytes).text);
    print_operators(r);
    const size_t count =
        (uint64_t)args->listed_nodes < r->nodes.count ? (size_t)args->listed_nodes : r->nodes.count;
    if (count)
        print_nodes(r, count);
    if (report_path[0]) {
        fputs("\nWrote ", stdout);
        put_text(stdout, report_path);
        putchar('\n');
    }
}

/* ---- JSON ---- */

static void write_costs(json *out, const char *key, const recording *r, const cost_list *costs) {
    json_open(out, key, '[');
    for (size_t i = 0; i < costs->count; i++) {
        const cost *c = &costs->items[i];
        json_open(out, NULL, '{');
        json_string(out, "operator", c->operator_name);
        if (c->name) {
            json_string(out, "name", c->name);
            json_string(out, "provider", c->provider);
            json_string(out, "inputs", c->input_types);
            json_string(out, "outputs", c->output_types);
        } else {
            json_integer(out, "nodes", (int64_t)c->node_count);
        }
        json_number(out, "calls", c->calls);
        json_number(out, "time_ms", c->time_ns / 1e6);
        json_number(out, "share", share_of(r, c));
        json_number(out, "operations", c->operations);
        json_number(out, "gflops", gflops_of(c));
        json_integer(out, "weight_bytes", (int64_t)c->weight_bytes);
        json_integer(out, "output_bytes", (int64_t)c->output_bytes);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_profile(json *out, const job *j, const recording *r, const char *report_path) {
    json_open(out, NULL, '{');
    json_string(out, "instruction_set", fr_instruction_set());
    write_feeds(out, j);
    json_integer(out, "runs", (int64_t)r->run_count);
    json_number(out, "run_ms", r->run_ns / 1e6);
    json_number(out, "fastest_run_ms", r->fastest_run_ns / 1e6);
    json_number(out, "outside_nodes_ms", r->outside_ns / 1e6);
    json_integer(out, "peak_memory_bytes", r->peak_bytes);
    write_costs(out, "operators", r, &r->operators);
    write_costs(out, "nodes", r, &r->nodes);
    json_string(out, "report", report_path[0] ? report_path : NULL);
    json_close(out, '}');
}

/* ---- The command ---- */

static char *choose_report_path(const arguments *args, const char *model_name) {
    if (args->target)
        return format_text("%s", args->target);
    const char *dot = strrchr(model_name, '.');
    const size_t stem_size = dot ? (size_t)(dot - model_name) : strlen(model_name);
    return format_text("%.*s.profile.html", (int)stem_size, model_name);
}

static bool deliver_profile(const job *j, const recording *r, const arguments *args) {
    const char *model_name = file_name_of(args->model);
    char *path = choose_report_path(args, model_name);
    /* The figures took time to get, so they are printed even if the report cannot be written. */
    const bool ok = !path[0] || save_report(path, model_name, j, r);
    if (args->wants_json)
        write_profile(&(json){0}, j, r, ok ? path : "");
    else
        print_profile(r, args, ok ? path : "");
    free(path);
    return ok;
}

static bool profile(job *j, const arguments *args) {
    if (!args->wants_json)
        print_feeds(j);
    recording r;
    const bool ok = record_runs(j, args, &r) && deliver_profile(j, &r, args);
    recording_deinit(&r);
    return ok;
}

static bool execute_profile(const arguments *args) {
    job j;
    const bool ok =
        job_start(&j, args, (setting_list){0}) && invent_feeds(&j, args) && profile(&j, args);
    return job_finish(&j) && ok;
}

const command profile_command = {
    .id = COMMAND_PROFILE,
    .name = "profile",
    .operands = "MODEL [NAME=FILE.npy ...]",
    .summary = "Time each node and operator, and write an HTML report",
    .details = "Time each node of the optimised graph over many runs. Print the time, share, "
               "GFLOP/s and memory of each operator and of the slowest nodes, and write one HTML "
               "file with a timeline and every node. Inputs are made up as for 'ferrule bench'.",
    .execute = execute_profile,
};
