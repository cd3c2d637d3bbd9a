/* From the library's step events to costs. */
#include "recording.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "system.h"
#include "text.h"

/* A step takes about 90 bytes while its run is being settled. */
enum { MOST_STEPS_IN_A_RUN = 4000000 };

typedef struct recorder {
    pthread_mutex_t lock;
    cost_list nodes; /* by index, with gaps; holds sums until the last run is over */
    span_list spans; /* of the current run */
    bool is_full;
} recorder;

/* ---- During a run ---- */

static char *list_types(const fr_value *const *values, size_t count) {
    enum { MOST_LISTED = 8 };
    char *list = format_text("%s", "");
    for (size_t i = 0, listed = 0; i < count && listed <= MOST_LISTED; i++) {
        if (!values[i])
            continue;
        char *longer = format_text("%s%s%s", list, listed ? ", " : "",
                                   listed < MOST_LISTED ? format_type(values[i]).text : "...");
        free(list);
        list = longer;
        listed++;
    }
    return list;
}

static cost *node_of(recorder *rec, const fr_step_event *event) {
    cost_list *nodes = &rec->nodes;
    if (event->node_index >= nodes->count) {
        const size_t count = 2 * event->node_index + 1;
        nodes->items = reallocate(nodes->items, count, sizeof(cost));
        memset(nodes->items + nodes->count, 0, (count - nodes->count) * sizeof(cost));
        nodes->count = count;
    }
    cost *node = &nodes->items[event->node_index];
    if (!node->name)
        *node = (cost){.name = event->node_name,
                       .operator_name = event->operator_name,
                       .provider = event->provider,
                       .node_index = event->node_index,
                       .node_count = 1,
                       .input_types = list_types(event->inputs, event->input_count),
                       .output_types = list_types(event->outputs, event->output_count)};
    return node;
}

static void add_span(recorder *rec, const fr_step_event *event) {
    span_list *spans = &rec->spans;
    rec->is_full |= spans->count == MOST_STEPS_IN_A_RUN;
    if (rec->is_full)
        return;
    if (spans->count == spans->capacity) {
        spans->capacity = 2 * spans->capacity + 256;
        spans->items = reallocate(spans->items, spans->capacity, sizeof(span));
    }
    spans->items[spans->count++] = (span){event->node_index, event->depth,  event->thread,
                                          event->start_ns,   event->end_ns, event->has_bodies};
}

static void note_step(void *user_data, const fr_step_event *event) {
    recorder *rec = user_data;
    pthread_mutex_lock(&rec->lock);
    cost *node = node_of(rec, event);
    node->calls++;
    node->operations += event->operations;
    node->weight_bytes = event->weight_bytes;
    if (event->output_bytes > node->output_bytes)
        node->output_bytes = event->output_bytes;
    add_span(rec, event);
    pthread_mutex_unlock(&rec->lock);
}

/* ---- After a run ---- */

/* The start or the end of a span. */
typedef struct mark {
    int64_t ns;
    uint32_t span;
    int32_t sign; /* -1 at the start */
} mark;

/* Starts come first, so that the count of running steps is never negative. */
static int by_time(const void *a, const void *b) {
    const mark *x = a, *y = b;
    return x->ns != y->ns ? (x->ns > y->ns) - (x->ns < y->ns) : x->sign - y->sign;
}

/* Sweeps through the run with two clocks. One advances by each running step's part of the time, and
 * the other while no step runs. A span gets what its clock advances between its marks. */
static double *divide_time(const span_list *spans) {
    mark *marks = allocate(2 * spans->count, sizeof *marks);
    for (uint32_t i = 0; i < spans->count; i++) {
        marks[i] = (mark){spans->items[i].start_ns, i, -1};
        marks[spans->count + i] = (mark){spans->items[i].end_ns, i, 1};
    }
    qsort(marks, 2 * spans->count, sizeof *marks, by_time);

    double *parts_ns = allocate(spans->count, sizeof *parts_ns);
    double shared_ns = 0, idle_ns = 0;
    int running_count = 0;
    for (size_t i = 0; i < 2 * spans->count; i++) {
        const double elapsed_ns = i ? (double)(marks[i].ns - marks[i - 1].ns) : 0;
        shared_ns += running_count ? elapsed_ns / running_count : 0;
        idle_ns += running_count ? 0 : elapsed_ns;
        const bool has_bodies = spans->items[marks[i].span].has_bodies;
        parts_ns[marks[i].span] += marks[i].sign * (has_bodies ? idle_ns : shared_ns);
        running_count -= has_bodies ? 0 : marks[i].sign;
    }
    free(marks);
    return parts_ns;
}

static void charge_nodes(recorder *rec) {
    const span_list *spans = &rec->spans;
    double *parts_ns = divide_time(spans);
    /* By depth: the idle time that inner control flow has claimed. It ends before the outer does.
     * Each level of nesting takes a node, which bounds the depth. */
    double *claimed_ns = allocate(spans->count + 1, sizeof *claimed_ns);
    for (size_t i = 0; i < spans->count; i++) {
        const span *s = &spans->items[i];
        double wall_ns = parts_ns[i];
        if (s->has_bodies) {
            wall_ns -= claimed_ns[s->depth + 1];
            claimed_ns[s->depth + 1] = 0;
            claimed_ns[s->depth] += parts_ns[i];
        }
        cost *node = &rec->nodes.items[s->node_index];
        node->wall_ns += wall_ns;
        node->time_ns += s->has_bodies ? wall_ns : (double)(s->end_ns - s->start_ns);
    }
    free(claimed_ns);
    free(parts_ns);
}

static bool record_run(job *j, recorder *rec, recording *r) {
    double seconds = 0;
    rec->spans.count = 0;
    if (!job_time_run(j, &seconds))
        return false;
    if (rec->is_full)
        return fail("a run takes more than %d steps; profile a shorter input", MOST_STEPS_IN_A_RUN);
    charge_nodes(rec);
    r->run_ns += seconds * 1e9;
    if (r->run_count++ == 0 || seconds * 1e9 < r->fastest_run_ns) {
        const span_list spare = r->timeline;
        r->timeline = rec->spans;
        r->fastest_run_ns = seconds * 1e9;
        rec->spans = spare;
    }
    return true;
}

/* ---- After the last run ---- */

static int slowest_first(const void *a, const void *b) {
    const cost *x = a, *y = b;
    if (x->wall_ns != y->wall_ns)
        return x->wall_ns > y->wall_ns ? -1 : 1;
    return (x->node_index > y->node_index) - (x->node_index < y->node_index);
}

/* The count of operators if it is not among them. */
static size_t find_operator(const cost_list *operators, const cost *node) {
    size_t i = 0;
    while (i < operators->count &&
           strcmp(operators->items[i].operator_name, node->operator_name) != 0)
        i++;
    return i;
}

static void add_to_operator(cost_list *operators, const cost *node) {
    cost *sum = &operators->items[find_operator(operators, node)];
    operators->count += !sum->node_count;
    sum->operator_name = node->operator_name;
    sum->node_count++;
    sum->calls += node->calls;
    sum->operations += node->operations;
    sum->time_ns += node->time_ns;
    sum->wall_ns += node->wall_ns;
    sum->weight_bytes += node->weight_bytes;
    sum->output_bytes += node->output_bytes;
}

static void summarise(const cost_list *sums, recording *r) {
    const double run_count = r->run_count ? (double)r->run_count : 1;
    r->nodes.items = allocate(sums->count, sizeof(cost));
    r->operators.items = allocate(sums->count, sizeof(cost));
    r->run_ns /= run_count;
    r->outside_ns = r->run_ns;
    for (size_t i = 0; i < sums->count; i++) {
        cost node = sums->items[i];
        if (!node.name)
            continue;
        node.calls /= run_count;
        node.operations /= run_count;
        node.time_ns /= run_count;
        node.wall_ns /= run_count;
        r->nodes.items[r->nodes.count++] = node;
        add_to_operator(&r->operators, &node);
        r->outside_ns -= node.wall_ns;
        r->operations += node.operations;
    }
    qsort(r->nodes.items, r->nodes.count, sizeof(cost), slowest_first);
    qsort(r->operators.items, r->operators.count, sizeof(cost), slowest_first);
    for (size_t i = 0; i < r->operators.count; i++)
        r->operators.items[i].operator_rank = i;
    for (size_t i = 0; i < r->nodes.count; i++)
        r->nodes.items[i].operator_rank = find_operator(&r->operators, &r->nodes.items[i]);
}

bool record_runs(job *j, const arguments *args, recording *r) {
    *r = (recording){0};
    bool ok = job_run(j) && job_warm_up(j, args);
    r->peak_bytes = peak_memory_bytes(); /* before the recording adds to it */

    recorder rec = {.lock = PTHREAD_MUTEX_INITIALIZER};
    fr_run_options_set_step_callback(args->run_options, note_step, &rec);
    const double start = monotonic_seconds();
    while (ok && wants_another_run(args, r->run_count, start))
        ok = record_run(j, &rec, r);
    fr_run_options_set_step_callback(args->run_options, NULL, NULL);

    summarise(&rec.nodes, r);
    free(rec.nodes.items);
    free(rec.spans.items);
    pthread_mutex_destroy(&rec.lock);
    return ok;
}

void recording_deinit(recording *r) {
    for (size_t i = 0; i < r->nodes.count; i++) {
        free(r->nodes.items[i].input_types);
        free(r->nodes.items[i].output_types);
    }
    free(r->nodes.items);
    free(r->operators.items);
    free(r->timeline.items);
}

/* ---- Figures ---- */

figure format_figure(double value, const char *unit) {
    figure f = {"-"};
    if (value > 0)
        snprintf(f.text, sizeof f.text, "%.*f%s", (value < 100) + (value < 10), value, unit);
    return f;
}

figure format_time(double nanoseconds) {
    if (nanoseconds >= 1e9)
        return format_figure(nanoseconds / 1e9, " s");
    return nanoseconds >= 1e6 ? format_figure(nanoseconds / 1e6, " ms")
                              : format_figure(nanoseconds / 1e3, " us");
}

figure format_size(size_t bytes) {
    static const char *const units[] = {" B", " KiB", " MiB", " GiB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1024 && unit + 1 < sizeof units / sizeof *units; unit++)
        value /= 1024;
    figure f = format_figure(value, units[unit]);
    if (bytes && !unit)
        snprintf(f.text, sizeof f.text, "%zu B", bytes);
    return f;
}
