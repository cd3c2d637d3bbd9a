/* Records the steps of timed runs, and works out what each node and operator costs.
 *
 * No moment is counted twice. One in which several nodes run is split evenly among them; one in
 * which none does goes to the innermost If or Loop around it, or else lies outside the nodes. */
#ifndef FERRULE_CLI_RECORDING_H
#define FERRULE_CLI_RECORDING_H

#include "job.h"

/* Of a node, or of all the nodes of an operator. */
typedef struct cost {
    const char *name; /* NULL for an operator */
    const char *operator_name;
    const char *provider;
    size_t node_index, node_count;
    size_t operator_rank;             /* its operator's place, slowest first */
    char *input_types, *output_types; /* of a node's first call */
    /* Means over the runs. */
    double calls, operations;
    double time_ns; /* on its own thread, less the time of its bodies */
    double wall_ns; /* its part of the run's time */
    /* Of a node's largest call. */
    size_t weight_bytes, output_bytes;
} cost;

typedef struct cost_list {
    cost *items;
    size_t count;
} cost_list;

/* One step. */
typedef struct span {
    size_t node_index, depth;
    int64_t thread, start_ns, end_ns;
    bool has_bodies;
} span;

typedef struct span_list {
    span *items;
    size_t count, capacity;
} span_list;

typedef struct recording {
    cost_list nodes, operators; /* slowest first */
    size_t run_count;
    double run_ns, outside_ns, operations; /* means over the runs */
    int64_t peak_bytes;
    span_list timeline; /* the steps of the fastest run, in the order that they ended */
    double fastest_run_ns;
} recording;

/* Warms the job up and times it. Reports a failure. Deinit the recording either way; its names
 * belong to the job's session. */
bool record_runs(job *j, const arguments *args, recording *r);
void recording_deinit(recording *r);

static inline double share_of(const recording *r, const cost *c) {
    return r->run_ns > 0 ? c->wall_ns / r->run_ns : 0;
}

/* 0 if the operator does not count its operations. */
static inline double gflops_of(const cost *c) {
    return c->time_ns > 0 ? c->operations / c->time_ns : 0;
}

/* Figures for people, with about three digits and a unit. Zero is a dash. */
typedef struct figure {
    char text[32];
} figure;
figure format_figure(double value, const char *unit);
figure format_time(double nanoseconds);
figure format_size(size_t bytes);

#endif
