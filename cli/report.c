/* The report's markup. Text from the model goes through put_html, and never into the script. */
#include "report.h"

#include <stdlib.h>

#include "system.h"
#include "text.h"

/* A long Loop would otherwise make more elements than a browser lays out with ease. */
enum { MOST_NESTED_BARS = 20000 };

typedef struct page {
    const char *model_name;
    const job *job;
    const recording *r;
} page;

/* Rarer operators share the class after the last colour's. */
static size_t colour_of(const cost *c) {
    return c->operator_rank < REPORT_COLOUR_COUNT ? c->operator_rank : REPORT_COLOUR_COUNT;
}

static void put_tile(FILE *out, const char *label, figure value) {
    fprintf(out, "<div><dt>%s</dt><dd>%s</dd></div>\n", label, value.text);
}

static void put_header(FILE *out, const page *p) {
    const recording *r = p->r;
    fputs("<h1>", out);
    put_html(out, p->model_name);
    fprintf(out, "</h1>\n<p>Ferrule %s on %s (%s). Means of %zu run%s", fr_version(),
            fr_session_provider_at(p->job->session, 0), fr_instruction_set(), r->run_count,
            r->run_count == 1 ? "" : "s");
    for (size_t i = 0; i < p->job->feed_count; i++) {
        fputs(i ? ", <code>" : " with <code>", out);
        put_html(out, p->job->feeds[i].name);
        fprintf(out, " %s</code>", format_type(p->job->feeds[i].value).text);
    }
    fputs(".</p>\n<dl>\n", out);
    put_tile(out, "Mean run", format_time(r->run_ns));
    put_tile(out, "Fastest run", format_time(r->fastest_run_ns));
    put_tile(out, "Outside nodes", format_time(r->outside_ns));
    put_tile(out, "GFLOP/s", format_figure(r->operations / r->run_ns, ""));
    put_tile(out, "Peak memory", format_size((size_t)r->peak_bytes));
    fputs("</dl>\n", out);
}

/* ---- The timeline ---- */

/* A lane is a row of bars: the steps of one thread at one depth. */
typedef struct timeline {
    const cost **nodes; /* by index */
    span *spans;        /* those that are drawn, by lane and then by time */
    size_t count;
    int64_t start_ns, end_ns;
} timeline;

static int by_lane(const void *a, const void *b) {
    const span *x = a, *y = b;
    if (x->thread != y->thread)
        return x->thread < y->thread ? -1 : 1;
    if (x->depth != y->depth)
        return x->depth < y->depth ? -1 : 1;
    return (x->start_ns > y->start_ns) - (x->start_ns < y->start_ns);
}

static const cost **index_nodes(const cost_list *nodes) {
    size_t count = 0;
    for (size_t i = 0; i < nodes->count; i++)
        count = nodes->items[i].node_index < count ? count : nodes->items[i].node_index + 1;
    const cost **by_index = allocate(count, sizeof(const cost *));
    for (size_t i = 0; i < nodes->count; i++)
        by_index[nodes->items[i].node_index] = &nodes->items[i];
    return by_index;
}

static timeline lay_out(const recording *r) {
    timeline t = {.nodes = index_nodes(&r->nodes),
                  .spans = allocate(r->timeline.count, sizeof(span)),
                  .start_ns = INT64_MAX};
    for (size_t i = 0, nested_count = 0; i < r->timeline.count; i++) {
        const span *s = &r->timeline.items[i];
        t.start_ns = s->start_ns < t.start_ns ? s->start_ns : t.start_ns;
        t.end_ns = s->end_ns >= t.end_ns ? s->end_ns + 1 : t.end_ns;
        if (!s->depth || nested_count++ < MOST_NESTED_BARS)
            t.spans[t.count++] = *s;
    }
    qsort(t.spans, t.count, sizeof(span), by_lane);
    return t;
}

static void put_lanes(FILE *out, const timeline *t) {
    const double percent_per_ns = 100 / (double)(t->end_ns - t->start_ns);
    const bool has_threads = t->spans[0].thread != t->spans[t->count - 1].thread;
    for (size_t i = 0, thread_count = 0; i < t->count; i++) {
        const span *s = &t->spans[i];
        const bool starts_thread = !i || s->thread != s[-1].thread;
        if (starts_thread || s->depth != s[-1].depth) {
            fputs(i ? "</div>\n" : "", out);
            if (starts_thread && has_threads)
                fprintf(out, "<small>Thread %zu</small>\n", ++thread_count);
            fputs("<div class=lane>\n", out);
        }
        const cost *node = t->nodes[s->node_index];
        const double duration_ns = (double)(s->end_ns - s->start_ns);
        fprintf(out,
                "<a href=#n%zu tabindex=-1 class=c%zu style=\"left:%.5f%%;width:%.5f%%\" "
                "data-time=\"%s\">%s</a>\n",
                s->node_index, colour_of(node),
                (double)(s->start_ns - t->start_ns) * percent_per_ns, duration_ns * percent_per_ns,
                format_time(duration_ns).text, node->operator_name);
    }
    fputs("</div>\n", out);
}

static void put_timeline(FILE *out, const recording *r) {
    timeline t = lay_out(r);
    fprintf(out,
            "<h2>Timeline of the fastest run"
            "<label>Zoom <input id=zoom type=range min=0 max=10 step=0.1 value=0></label></h2>\n"
            "<div id=view><div id=track data-ns=%.0f>\n<div id=axis></div>\n",
            (double)(t.end_ns - t.start_ns));
    put_lanes(out, &t);
    fputs("</div></div>\n<p id=detail>Point at a step to see its node, and click to find its row. "
          "Steps inside an If or a Loop lie below it.</p>\n",
          out);
    if (t.count < r->timeline.count)
        fprintf(out, "<p>The last %zu nested steps are not drawn. The tables count them.</p>\n",
                r->timeline.count - t.count);
    free(t.nodes);
    free(t.spans);
}

/* ---- Tables ---- */

static const char figure_headings[] =
    "<th>Time<th class=share>Share<th>GFLOP/s<th>Weights<th>Output<th>Calls";

/* `value` is what the column sorts by. */
static void put_cell(FILE *out, double value, figure shown) {
    fprintf(out, "<td data-value=%.0f>%s", value, shown.text);
}

static void put_figures(FILE *out, const recording *r, const cost_list *all, const cost *c) {
    const double largest_ns = all->items[0].wall_ns;
    fprintf(out, "<td class=text><b></b>%s", c->operator_name);
    put_cell(out, c->time_ns, format_time(c->time_ns));
    fprintf(out, "<td data-value=%.0f class=share>%.1f%%<span><i style=width:%.1f%%></i></span>",
            c->wall_ns, 100 * share_of(r, c), largest_ns > 0 ? 100 * c->wall_ns / largest_ns : 0);
    put_cell(out, 1e3 * gflops_of(c), format_figure(gflops_of(c), ""));
    put_cell(out, (double)c->weight_bytes, format_size(c->weight_bytes));
    put_cell(out, (double)c->output_bytes, format_size(c->output_bytes));
    fprintf(out, "<td data-value=%.2f>%.6g", c->calls, c->calls);
}

static void put_operators(FILE *out, const recording *r) {
    fprintf(out,
            "<h2>Operators</h2>\n<div class=sheet><table id=operators>\n"
            "<thead><tr><th class=text>Operator%s<th>Nodes<tbody>\n",
            figure_headings);
    for (size_t i = 0; i < r->operators.count; i++) {
        const cost *c = &r->operators.items[i];
        fprintf(out, "<tr class=c%zu>", colour_of(c));
        put_figures(out, r, &r->operators, c);
        fprintf(out, "<td data-value=%zu>%zu\n", c->node_count, c->node_count);
    }
    fputs("</table></div>\n", out);
}

static void put_nodes(FILE *out, const recording *r) {
    fprintf(out,
            "<h2>Nodes<input id=filter type=search aria-label=Filter "
            "placeholder=\"Filter by name, operator or shape\"></h2>\n"
            "<div class=sheet><table id=nodes>\n"
            "<thead><tr><th>#<th class=text>Node<th class=text>Operator%s<tbody>\n",
            figure_headings);
    for (size_t i = 0; i < r->nodes.count; i++) {
        const cost *c = &r->nodes.items[i];
        fprintf(out, "<tr id=n%zu class=c%zu><td data-value=%zu>%zu<td class=\"text name\"><div>",
                c->node_index, colour_of(c), c->node_index, c->node_index);
        put_html(out, c->name);
        fprintf(out, "</div><small>%s &rarr; %s</small>", c->input_types, c->output_types);
        put_figures(out, r, &r->nodes, c);
        fputc('\n', out);
    }
    fputs("</table></div>\n", out);
}

static void put_page(FILE *out, const void *data) {
    const page *p = data;
    fputs("<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
          "<meta name=viewport content=\"width=device-width,initial-scale=1\">\n"
          "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
          "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n<title>Profile of ",
          out);
    put_html(out, p->model_name);
    fprintf(out, "</title>\n<style>\n%s</style>\n", report_style);
    put_header(out, p);
    if (!p->r->timeline.count) {
        fputs("<p>No node has any work to do in a run.</p>\n</html>\n", out);
        return;
    }
    put_timeline(out, p->r);
    put_operators(out, p->r);
    put_nodes(out, p->r);
    fprintf(out,
            "<p>The time of an If or a Loop leaves out its bodies. Nodes that run at once split "
            "that time in their shares.</p>\n<script>\n%s</script>\n</html>\n",
            report_script);
}

bool save_report(const char *path, const char *model_name, const job *j, const recording *r) {
    return write_file(path, put_page, &(page){model_name, j, r});
}
