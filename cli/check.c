/* `ferrule check`: the model with the given options, against the model as written on the CPU. */
#include <stdlib.h>

#include "commands.h"
#include "invent.h"
#include "search.h"
#include "system.h"
#include "text.h"

/* From best to worst. */
typedef enum verdict { AGREES, IS_RANDOM, DIFFERS } verdict;
static const char *const verdict_names[] = {"agrees", "random", "differs"};

typedef struct outcome {
    verdict verdict;
    comparison comparison;
} outcome;

typedef struct check {
    job subject;
    outcome *outcomes; /* by output */
    verdict worst;
    findings found;
} check;

static bool compare_outputs(check *c, const arguments *args, const job *reference) {
    c->outcomes = allocate(reference->output_count, sizeof *c->outcomes);
    job again = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < reference->output_count; i++) {
        outcome *o = &c->outcomes[i];
        o->comparison = compare_as_asked(args, c->subject.outputs[i], reference->outputs[i]);
        if (!o->comparison.differing_count)
            continue;
        ok = again.session || run_reference(&again, args, false);
        o->verdict = ok && is_random(reference->outputs[i], again.outputs[i]) ? IS_RANDOM : DIFFERS;
        c->worst = o->verdict > c->worst ? o->verdict : c->worst;
    }
    return job_finish(&again) && ok;
}

static bool examine(check *c, const arguments *args) {
    /* Falling back would compare the CPU with itself, and call the provider sound. */
    fr_property strict = {"strict_providers", "true"};
    if (!job_start(&c->subject, args, (setting_list){&strict, 1}) ||
        !invent_feeds(&c->subject, args))
        return false;
    if (!args->wants_json)
        print_feeds(&c->subject);
    job reference = {0};
    const bool ok = job_run(&c->subject) && run_reference(&reference, args, false) &&
                    compare_outputs(c, args, &reference);
    return job_finish(&reference) && ok &&
           (c->worst == AGREES || search_values(args, &c->subject, c->worst == DIFFERS, &c->found));
}

/* ---- Text ---- */

static void print_value(const char *lead, const fr_port *port) {
    char *text = port->node_name ? format_text("%s '%s', from node '%s' (%s).", lead, port->name,
                                               port->node_name, port->operator_name)
                                 : format_text("%s '%s'.", lead, port->name);
    put_text(stdout, text);
    putchar('\n');
    free(text);
}

static void print_difference(const comparison *c) {
    if (c->is_in_shape)
        fputs("it is ", stdout);
    else
        printf("%zu of %zu elements, by up to %.3g; element %zu is ", c->differing_count, c->count,
               c->largest_error, c->index);
    put_text(stdout, c->found.text);
    fputs(", not ", stdout);
    put_text(stdout, c->expected.text);
    putchar('\n');
}

static void print_outcomes(const check *c) {
    const job *j = &c->subject;
    int width = 0;
    for (size_t i = 0; i < j->output_count; i++)
        width = widen_for(width, j->output_names[i]);
    printf("Outputs on %s, against the unoptimised model on cpu\n",
           fr_session_provider_at(j->session, 0));
    for (size_t i = 0; i < j->output_count; i++) {
        const outcome *o = &c->outcomes[i];
        print_label(j->output_names[i], width);
        printf("%s: ", verdict_names[o->verdict]);
        if (o->verdict == AGREES)
            printf("the largest error is %.3g\n", o->comparison.largest_error);
        else if (o->verdict == IS_RANDOM)
            puts("two unoptimised runs differ too");
        else
            print_difference(&o->comparison);
    }
    putchar('\n');
}

static void print_check(const check *c) {
    print_outcomes(c);
    const findings *found = &c->found;
    if (c->worst == AGREES)
        puts("The outputs agree.");
    if (found->first_random) {
        print_value("Random values cannot be compared. The first is", found->first_random);
        puts("Give the random operator a seed, or choose other outputs with --output.");
    }
    if (found->first_differing) {
        print_value("The first value that differs is", found->first_differing);
        fputs("  ", stdout);
        print_difference(&found->difference);
    } else if (c->worst == DIFFERS) {
        puts("The difference did not recur, so it may depend on timing.");
    }
    if (found->hiding)
        print_value("It vanishes if no pass may rewrite across", found->hiding);
}

/* ---- JSON ---- */

static void write_comparison(json *out, const comparison *c) {
    json_integer(out, "elements", (int64_t)c->count);
    json_integer(out, "differing_elements", (int64_t)c->differing_count);
    json_number(out, "largest_error", c->largest_error);
    if (!c->differing_count)
        return;
    if (!c->is_in_shape)
        json_integer(out, "index", (int64_t)c->index);
    json_string(out, "found", c->found.text);
    json_string(out, "expected", c->expected.text);
}

/* `difference` may be NULL. */
static void write_value(json *out, const char *key, const fr_port *port,
                        const comparison *difference) {
    if (!port) {
        json_literal(out, key, "null");
        return;
    }
    json_open(out, key, '{');
    json_string(out, "name", port->name);
    json_string(out, "node", port->node_name);
    json_string(out, "operator", port->operator_name);
    if (difference)
        write_comparison(out, difference);
    json_close(out, '}');
}

static void write_check(json *out, const check *c) {
    json_open(out, NULL, '{');
    json_string(out, "verdict", verdict_names[c->worst]);
    json_string(out, "provider", fr_session_provider_at(c->subject.session, 0));
    write_feeds(out, &c->subject);
    json_open(out, "outputs", '[');
    for (size_t i = 0; i < c->subject.output_count; i++) {
        json_open(out, NULL, '{');
        json_string(out, "name", c->subject.output_names[i]);
        json_string(out, "verdict", verdict_names[c->outcomes[i].verdict]);
        write_comparison(out, &c->outcomes[i].comparison);
        json_close(out, '}');
    }
    json_close(out, ']');
    write_value(out, "first_differing", c->found.first_differing, &c->found.difference);
    write_value(out, "vanishes_if_exposed", c->found.hiding, NULL);
    write_value(out, "first_random", c->found.first_random, NULL);
    json_close(out, '}');
}

static bool execute_check(const arguments *args) {
    check c = {0};
    bool ok = examine(&c, args);
    if (ok && args->wants_json)
        write_check(&(json){0}, &c);
    else if (ok)
        print_check(&c);
    free(c.outcomes);
    ok = job_finish(&c.found.reference) && ok;
    return job_finish(&c.subject) && ok && c.worst == AGREES;
}

const command check_command = {
    .id = COMMAND_CHECK,
    .name = "check",
    .operands = "MODEL [NAME=FILE.npy ...]",
    .summary = "Compare the optimised model, or a provider, with a plain CPU run",
    .details = "Run the model with the given options, and again unoptimised on the CPU. If the "
               "outputs differ, name the first value that does and its node, and exit with status "
               "1. To check a provider alone, give --providers NAME and "
               "--graph-optimization-level disabled. Inputs are made up as for 'ferrule bench'.",
    .execute = execute_check,
};
