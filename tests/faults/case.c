#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "torture.h"

/* Several threads whatever the machine, which do not spin since they may share one core. */
#define COMMON_SETTINGS                                                                            \
    "intra_op_num_threads=3\ninter_op_num_threads=3\nallow_spinning=false\nlog_severity_level=4\n"

static void read_settings(test_case *c, const char *path, const char *extra) {
    char own[sizeof c->settings / 2] = "";
    FILE *file = fopen(path, "r");
    require(file && fread(own, 1, sizeof own, file) < sizeof own, "cannot read %s", path);
    fclose(file);
    snprintf(c->settings, sizeof c->settings, COMMON_SETTINGS "%s%s", own, extra);
}

static bool is_map_keys(const char *name) {
    return strncmp(name, "keys of ", strlen("keys of ")) == 0;
}

/* A map comes as two outputs: "keys of NAME", and then its values as NAME. */
static void make_feeds(test_case *c, const char *path) {
    fr_error err;
    require(fr_session_create(path, NULL, &c->feeder, &err) == FR_OK, "%s", err.message);
    const outcome made = case_run(c, c->feeder);
    require(made.error.status == FR_OK, "%s", made.error.message);
    c->feeds = calloc(made.output_count + 1, sizeof *c->feeds);
    require(c->feeds, "out of memory");
    const fr_model_info *info = fr_session_info(c->feeder);
    for (size_t i = 0; i < made.output_count; i++) {
        fr_value *value = made.outputs[i];
        if (is_map_keys(fr_model_port(info, FR_PORT_OUTPUT, i)->name)) {
            fr_value *keys = value, *values = made.outputs[++i];
            require(fr_map_create(keys, values, &value, &err) == FR_OK, "%s", err.message);
            fr_value_destroy(keys);
            fr_value_destroy(values);
        }
        c->feeds[c->feed_count++] = (fr_feed){fr_model_port(info, FR_PORT_OUTPUT, i)->name, value};
    }
    free(made.outputs);
}

void case_init(test_case *c, const char *name, const char *extra_settings) {
    *c = (test_case){0};
    char path[PATH_MAX];
    snprintf(c->model_path, sizeof c->model_path, "%s.onnx", name);
    snprintf(path, sizeof path, "%s.options", name);
    read_settings(c, path, extra_settings);
    snprintf(path, sizeof path, "%s.feeds", name);
    make_feeds(c, path);
}

void case_deinit(test_case *c) {
    for (size_t i = 0; i < c->feed_count; i++)
        fr_value_destroy((fr_value *)c->feeds[i].value);
    free(c->feeds);
    fr_session_destroy(c->feeder);
}

static fr_status configure(const test_case *c, const char *saved_path, fr_options *options,
                           fr_error *err) {
    char settings[sizeof c->settings];
    memcpy(settings, c->settings, sizeof settings);
    for (char *rest = settings, *value; (value = strsep(&rest, "\n")) && *value;) {
        const char *name = strsep(&value, "=");
        FR_TRY(fr_options_set(options, name, value, err));
    }
    return saved_path ? fr_options_set(options, "optimized_model_filepath", saved_path, err)
                      : FR_OK;
}

fr_status case_load(const test_case *c, const char *saved_path, fr_session **session,
                    fr_error *err) {
    *session = NULL;
    fr_options *options;
    FR_TRY(fr_options_create(&options, err));
    fr_status status = configure(c, saved_path, options, err);
    if (status == FR_OK)
        status = fr_session_create(c->model_path, options, session, err);
    fr_options_destroy(options);
    require((status == FR_OK) == (*session != NULL), "the status belies the session");
    return status;
}

outcome case_run(const test_case *c, fr_session *session) {
    outcome o = {.output_count = fr_model_port_count(fr_session_info(session), FR_PORT_OUTPUT)};
    o.outputs = calloc(o.output_count + 1, sizeof *o.outputs);
    require(o.outputs, "out of memory");
    o.error.status =
        fr_session_run(session, c->feeds, c->feed_count, NULL, o.output_count, o.outputs, &o.error);
    for (size_t i = 0; i < o.output_count; i++)
        require((o.error.status == FR_OK) == (o.outputs[i] != NULL), "the status belies an output");
    return o;
}

outcome case_load_and_run(const test_case *c) {
    outcome o = {0};
    fr_session *session;
    if (case_load(c, NULL, &session, &o.error) == FR_OK)
        o = case_run(c, session);
    fr_session_destroy(session);
    return o;
}

void outcome_deinit(outcome *o) {
    for (size_t i = 0; i < o->output_count; i++)
        fr_value_destroy(o->outputs[i]);
    free(o->outputs);
}

static bool bytes_match(const void *a, const void *b, size_t size) {
    return !size || memcmp(a, b, size) == 0;
}

static bool items_match(const fr_value *a, const fr_value *b, size_t index) {
    if (fr_value_kind(a) != FR_TENSOR)
        return values_match(fr_value_item(a, index), fr_value_item(b, index));
    const fr_string *x = fr_value_data(a), *y = fr_value_data(b);
    return x[index].size == y[index].size &&
           bytes_match(x[index].data, y[index].data, x[index].size);
}

bool values_match(const fr_value *a, const fr_value *b) {
    const fr_dtype dtype = fr_value_dtype(a);
    const size_t rank = fr_value_rank(a), count = fr_value_count(a);
    if (fr_value_kind(a) != fr_value_kind(b) || dtype != fr_value_dtype(b) ||
        rank != fr_value_rank(b) || count != fr_value_count(b) ||
        !bytes_match(fr_value_dims(a), fr_value_dims(b), rank * sizeof(int64_t)))
        return false;
    if (fr_value_kind(a) == FR_TENSOR && dtype != FR_STRING)
        return bytes_match(fr_value_data(a), fr_value_data(b), count * fr_dtype_size(dtype));
    for (size_t i = 0; i < count; i++)
        if (!items_match(a, b, i))
            return false;
    return true;
}

static bool outcomes_match(const outcome *a, const outcome *b) {
    if (a->error.status != FR_OK || b->error.status != FR_OK)
        return a->error.status == b->error.status &&
               strcmp(a->error.message, b->error.message) == 0;
    for (size_t i = 0; i < a->output_count; i++)
        if (!values_match(a->outputs[i], b->outputs[i]))
            return false;
    return true;
}

reference case_reference(const test_case *c) {
    reference r = {.repeats = !strstr(c->settings, "random_seed=")};
    fr_session *session;
    r.loads = case_load(c, NULL, &session, &r.first.error) == FR_OK;
    if (r.loads)
        r.first = case_run(c, session);
    fr_session_destroy(session);
    return r;
}

static const char *summary(const outcome *o) {
    return o->error.status == FR_OK ? "a result" : o->error.message;
}

static void require_like(const outcome *expected, outcome found, bool exactly) {
    require(exactly ? outcomes_match(expected, &found)
                    : expected->error.status == found.error.status,
            "expected %s, but found otherwise: %s", summary(expected), summary(&found));
    outcome_deinit(&found);
}

void require_first(const reference *expected, outcome found) {
    require_like(&expected->first, found, true);
}

void require_later(const reference *expected, outcome found) {
    require_like(&expected->first, found, expected->repeats);
}
