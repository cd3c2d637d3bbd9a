/* Fails the 1st, 2nd, ... nth request of each call, once and for good. The call must then say that
 * memory ran out or give the right result, nothing may leak, and the next call must work. */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "allocator.h"
#include "torture.h"

/* Only cases that are built to meet a limit make more, and theirs repeat. */
#define MOST_REQUESTS (1 << 20)

/* A later visit to a site has more to undo than the first. */
#define VISITS_PER_SITE 3

typedef struct subject {
    const test_case *c;
    const reference *expected;
    const char *saved_path;
} subject;

/* Makes one call under the fault, checks it and the next, and lets go of everything. */
typedef tally attempt(const subject *s, fault planned);

static tally total;

static bool ran_out(const fr_error *err, tally t) {
    return err->status != FR_OK && t.refused_blocks && strstr(err->message, "out of memory");
}

static void require_success_or_shortage(fr_status status, const fr_error *err, tally t) {
    require(status == FR_OK || ran_out(err, t), "the wrong error: %s", err->message);
}

/* The next call is the next attempt, which goes through all that this one did. */
static tally load(const subject *s, fault planned) {
    fr_session *session;
    outcome found = {0};
    faults_start(planned);
    const fr_status status = case_load(s->c, NULL, &session, &found.error);
    const tally t = faults_stop();
    if (status == FR_OK)
        require_first(s->expected, case_run(s->c, session));
    else if (!ran_out(&found.error, t))
        require_first(s->expected, found);
    fr_session_destroy(session);
    return t;
}

static tally run(const subject *s, fault planned) {
    fr_session *session;
    fr_error err;
    const char *path;
    require(case_load(s->c, NULL, &session, &err) == FR_OK, "%s", err.message);
    faults_start(planned);
    outcome found = case_run(s->c, session);
    const fr_status profile_status = fr_session_end_profiling(session, &path, &err);
    const tally t = faults_stop();
    if (ran_out(&found.error, t))
        outcome_deinit(&found);
    else
        require_first(s->expected, found);
    require_success_or_shortage(profile_status, &err, t);
    require_later(s->expected, case_run(s->c, session));
    require(fr_session_end_profiling(session, &path, &err) == FR_OK, "%s", err.message);
    fr_session_destroy(session);
    return t;
}

/* ---- Files ---- */

static bool files_match(const char *path, const char *other_path) {
    FILE *a = fopen(path, "rb"), *b = fopen(other_path, "rb");
    require(a && b, "%s or %s is missing", path, other_path);
    int byte = 0;
    while (byte != EOF && (byte = getc(a)) == getc(b)) {
    }
    const bool match = feof(a) && feof(b);
    fclose(a);
    fclose(b);
    return match;
}

static void write_old_file(const char *path) {
    FILE *file = fopen(path, "wb");
    require(file && fputs("old", file) >= 0 && fclose(file) == 0, "cannot write %s", path);
}

/* Without a fault, this makes the file that later attempts must equal. */
static void require_old_or_right(const char *path, fr_status status, fault planned) {
    if (!planned.request)
        require(rename(path, "right") == 0, "nothing was saved");
    else
        require(files_match(path, "right") || (status != FR_OK && files_match(path, "old")),
                "%s is damaged", path);
}

static tally save(const subject *s, fault planned) {
    fr_session *session;
    fr_error err;
    write_old_file(s->saved_path);
    faults_start(planned);
    const fr_status status = case_load(s->c, s->saved_path, &session, &err);
    const tally t = faults_stop();
    fr_session_destroy(session);
    require_success_or_shortage(status, &err, t);
    require_old_or_right(s->saved_path, status, planned);
    return t;
}

static tally relabel(const subject *s, fault planned) {
    fr_error err;
    write_old_file("relabelled.onnx");
    faults_start(planned);
    const fr_status status = fr_model_copy_with_properties(
        s->c->model_path, "relabelled.onnx", &(fr_property){"key", "value"}, 1, true, &err);
    const tally t = faults_stop();
    require_success_or_shortage(status, &err, t);
    require_old_or_right("relabelled.onnx", status, planned);
    return t;
}

static tally describe(const subject *s, fault planned) {
    fr_model_info *info;
    fr_error err;
    faults_start(planned);
    const fr_status status = fr_model_info_load(s->c->model_path, &info, &err);
    const tally t = faults_stop();
    require_success_or_shortage(status, &err, t);
    require(status != FR_OK || !s->expected->first.output_count ||
                fr_model_port_count(info, FR_PORT_OUTPUT) == s->expected->first.output_count,
            "outputs are missing");
    fr_model_info_destroy(info);
    return t;
}

/* ---- Values ---- */

static fr_status make_values(fr_value *made[static 4], fr_run_options **options, fr_error *err) {
    FR_TRY(fr_tensor_create(FR_INT64, (int64_t[]){3}, 1, &made[0], err));
    FR_TRY(fr_tensor_save_npy(made[0], "tensor.npy", err));
    FR_TRY(fr_tensor_load_npy("tensor.npy", &made[1], err));
    FR_TRY(fr_map_create(made[0], made[1], &made[2], err));
    FR_TRY(fr_sequence_create(FR_INT64, (const fr_value *const *)made, 2, &made[3], err));
    require(values_match(fr_value_item(made[2], 1), fr_value_item(made[3], 0)), "a wrong value");
    FR_TRY(fr_run_options_create(options, err));
    return fr_run_options_set(*options, "logid", "mine", err);
}

static tally values(const subject *s, fault planned) {
    (void)s;
    fr_value *made[4] = {0};
    fr_run_options *options = NULL;
    fr_error err;
    faults_start(planned);
    const fr_status status = make_values(made, &options, &err);
    const tally t = faults_stop();
    require_success_or_shortage(status, &err, t);
    for (size_t i = 0; i < FR_COUNT_OF(made); i++)
        fr_value_destroy(made[i]);
    fr_run_options_destroy(options);
    return t;
}

/* ---- Sweeping ---- */

/* Sites that share a counter hide each other, which is rare in a table so sparse. */
static bool visit(uint64_t site) {
    static uint8_t visits[1 << 24];
    uint8_t *count = &visits[site >> 40];
    return *count < VISITS_PER_SITE && ++*count;
}

static void try_once(const subject *s, const char *name, attempt *make, fault planned) {
    set_activity("%s, with request %zu failing %s", name, planned.request,
                 planned.is_lasting ? "for good" : "once");
    const holdings before = live_memory();
    const tally t = make(s, planned);
    const holdings after = live_memory();
    require(after.blocks == before.blocks && after.bytes == before.bytes,
            "%zd blocks of %zd bytes were leaked", after.blocks - before.blocks,
            after.bytes - before.bytes);
    total.refused_blocks += t.refused_blocks > 0;
    total.refused_threads += t.refused_threads > 0;
}

static void sweep(const subject *s, const char *name, attempt *make, bool only_new_sites) {
    static uint64_t sites[MOST_REQUESTS];
    set_activity("%s, with no fault", name);
    faults_note_sites(sites, only_new_sites ? MOST_REQUESTS : 0);
    const size_t count = make(s, (fault){0}).requests;
    for (size_t request = 1; request <= FR_MIN(count, MOST_REQUESTS); request++) {
        if (only_new_sites && !visit(sites[request - 1]))
            continue;
        try_once(s, name, make, (fault){request, .is_lasting = false});
        try_once(s, name, make, (fault){request, .is_lasting = true});
    }
}

static bool can_save(const test_case *c, const char *path) {
    fr_session *session;
    const fr_status status = case_load(c, path, &session, NULL);
    fr_session_destroy(session);
    return status == FR_OK;
}

static void sweep_ort_format(const test_case *c, bool only_new_sites) {
    test_case saved = *c;
    strcpy(saved.model_path, "saved.ort");
    reference expected = case_reference(&saved);
    subject s = {&saved, &expected, NULL};
    sweep(&s, "loading as .ort", load, only_new_sites);
    s = (subject){c, NULL, "saved.ort"};
    sweep(&s, "saving as .ort", save, only_new_sites);
    outcome_deinit(&expected.first);
}

/* Those of a model that is mapped or open would be here. */
static size_t count_descriptors_and_mappings(const char *path) {
    size_t count = 0;
    DIR *descriptors = opendir("/proc/self/fd");
    FILE *mappings = fopen("/proc/self/maps", "r");
    require(descriptors && mappings, "cannot read /proc");
    while (readdir(descriptors))
        count++;
    for (char line[PATH_MAX]; fgets(line, sizeof line, mappings);)
        count += strstr(line, path) || strstr(line, "saved.ort");
    closedir(descriptors);
    fclose(mappings);
    return count;
}

static bool sweep_case(const test_case *c, bool only_new_sites) {
    const size_t held_count = count_descriptors_and_mappings(c->model_path);
    reference expected = case_reference(c);
    const subject s = {c, &expected, "saved.onnx"};
    write_old_file("old");
    sweep(&s, "making values", values, only_new_sites);
    sweep(&s, "loading", load, only_new_sites);
    if (expected.loads) {
        sweep(&s, "running", run, only_new_sites);
        sweep(&s, "describing", describe, only_new_sites);
    }
    if (fr_model_copy_with_properties(c->model_path, "relabelled.onnx", NULL, 0, true, NULL) ==
        FR_OK)
        sweep(&s, "relabelling", relabel, only_new_sites);
    if (can_save(c, "saved.onnx"))
        sweep(&s, "saving as .onnx", save, only_new_sites);
    if (can_save(c, "saved.ort"))
        sweep_ort_format(c, only_new_sites);
    outcome_deinit(&expected.first);
    require(count_descriptors_and_mappings(c->model_path) == held_count, "a file is still open");
    return expected.first.error.status == FR_OK;
}

bool sweep_every_request(const test_case *c) {
    return sweep_case(c, false);
}

/* Passes over the requests whose call stacks earlier ones had, so thousands of cases are cheap. */
bool sweep_new_sites(const test_case *c) {
    return sweep_case(c, true);
}

void sweep_report(void) {
    printf("allocations %zu\nthreads %zu\n", total.refused_blocks, total.refused_threads);
}
