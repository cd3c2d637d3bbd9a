/* `ferrule bench`: load time, latency and peak memory of one model. */
#include <math.h>
#include <stdlib.h>

#include "commands.h"
#include "invent.h"
#include "json.h"
#include "system.h"

static const struct percentile {
    const char *name;
    size_t rank;
} percentiles[] = {{"min", 0}, {"p50", 50}, {"p90", 90}, {"p99", 99}, {"max", 100}};
enum { PERCENTILE_COUNT = sizeof percentiles / sizeof *percentiles };

typedef struct measurement {
    double first_run_ms;
    double latency_ms[PERCENTILE_COUNT];
    double mean_ms;
    size_t run_count;
    int64_t peak_bytes;
} measurement;

static bool time_run(job *j, float *milliseconds) {
    double seconds = 0;
    const bool ok = job_time_run(j, &seconds);
    *milliseconds = (float)(seconds * 1e3);
    return ok;
}

static int compare_floats(const void *a, const void *b) {
    const float x = *(const float *)a;
    const float y = *(const float *)b;
    return (x > y) - (x < y);
}

/* A percentile is the least sample that so many percent of the samples do not exceed. */
static void summarise(float *samples_ms, measurement *m) {
    qsort(samples_ms, m->run_count, sizeof *samples_ms, compare_floats);
    for (size_t i = 0; i < PERCENTILE_COUNT; i++) {
        const size_t covered = (percentiles[i].rank * m->run_count + 99) / 100;
        m->latency_ms[i] = samples_ms[covered ? covered - 1 : 0];
    }
    for (size_t i = 0; i < m->run_count; i++)
        m->mean_ms += samples_ms[i] / (double)m->run_count;
}

static bool time_warm_runs(job *j, const arguments *args, measurement *m) {
    float *samples_ms = allocate(most_timed_runs(args), sizeof *samples_ms);
    bool ok = job_warm_up(j, args);
    const double start = monotonic_seconds();
    while (ok && wants_another_run(args, m->run_count, start))
        ok = time_run(j, &samples_ms[m->run_count++]);
    m->peak_bytes = peak_memory_bytes();
    if (ok)
        summarise(samples_ms, m);
    free(samples_ms);
    return ok;
}

/* Shows about four significant digits, whatever the scale. */
static void print_milliseconds(const char *label, double ms) {
    const int decimals = ms >= 1000 ? 0 : ms >= 100 ? 1 : ms >= 10 ? 2 : ms >= 1 ? 3 : 4;
    printf("%-12s%10.*f ms\n", label, decimals, ms);
}

static void print_measurement(const job *j, const measurement *m) {
    print_milliseconds("Load", j->load_seconds * 1e3);
    print_milliseconds("First run", m->first_run_ms);
    printf("%-12s%10.1f MiB\n", "Peak memory", ldexp((double)m->peak_bytes, -20));
    printf("\nLatency over %zu run%s (%s)\n", m->run_count, m->run_count == 1 ? "" : "s",
           fr_instruction_set());
    for (size_t i = 0; i < PERCENTILE_COUNT; i++)
        print_milliseconds(percentiles[i].name, m->latency_ms[i]);
    print_milliseconds("mean", m->mean_ms);
}

static void write_measurement(json *out, const job *j, const measurement *m) {
    json_open(out, NULL, '{');
    json_string(out, "instruction_set", fr_instruction_set());
    write_feeds(out, j);
    json_number(out, "load_ms", j->load_seconds * 1e3);
    json_number(out, "first_run_ms", m->first_run_ms);
    json_integer(out, "runs", (int64_t)m->run_count);
    json_open(out, "latency_ms", '{');
    for (size_t i = 0; i < PERCENTILE_COUNT; i++)
        json_number(out, percentiles[i].name, m->latency_ms[i]);
    json_number(out, "mean", m->mean_ms);
    json_close(out, '}');
    json_integer(out, "peak_memory_bytes", m->peak_bytes);
    json_close(out, '}');
}

static bool measure(job *j, const arguments *args) {
    if (!invent_feeds(j, args))
        return false;
    if (!args->wants_json)
        print_feeds(j);

    float first_run_ms = 0;
    if (!time_run(j, &first_run_ms))
        return false;
    measurement m = {.first_run_ms = first_run_ms};
    if (!time_warm_runs(j, args, &m))
        return false;
    if (args->wants_json)
        write_measurement(&(json){0}, j, &m);
    else
        print_measurement(j, &m);
    return true;
}

static bool execute_bench(const arguments *args) {
    job j;
    const bool ok = job_start(&j, args, (setting_list){0}) && measure(&j, args);
    return job_finish(&j) && ok;
}

const command bench_command = {
    .id = COMMAND_BENCH,
    .name = "bench",
    .operands = "MODEL [NAME=FILE.npy ...]",
    .summary = "Measure a model's load time, latency and peak memory",
    .details = "Measure a model's load time, latency percentiles and peak memory. An input with no "
               "file is made up; its free axes are guessed from their names and positions: 1 for a "
               "batch, 128 for a sequence, 224 for the side of an image.",
    .execute = execute_bench,
};
