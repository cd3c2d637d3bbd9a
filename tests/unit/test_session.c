/* What a session does with memory and with providers, on the digits model. */
#include <stdio.h>
#include <string.h>

#include "ops/node.h"
#include "session/options.h"
#include "testing.h"

#define MODEL FR_SOURCE_DIR "/examples/digits/digits.onnx"

/* Counts allocations, and fails the one numbered `doomed`. */
typedef struct ledger {
    fr_allocator allocator;
    size_t count, doomed, live_bytes;
} ledger;

static void *counted_allocate(const fr_allocator *self, size_t size_bytes) {
    ledger *l = (ledger *)self;
    if (++l->count == l->doomed)
        return NULL;
    l->live_bytes += size_bytes;
    return fr_allocate(&fr_system_allocator, size_bytes);
}

static void counted_release(const fr_allocator *self, void *memory, size_t size_bytes) {
    ((ledger *)self)->live_bytes -= size_bytes;
    fr_release(&fr_system_allocator, memory, size_bytes);
}

static fr_status open_counted(ledger *l, size_t doomed, const char *option, const char *value,
                              fr_session **session, fr_error *err) {
    *l = (ledger){.allocator = {counted_allocate, counted_release, NULL}, .doomed = doomed};
    fr_options *options;
    assert_int_equal(fr_options_create(&options, NULL), FR_OK);
    assert_int_equal(fr_options_set(options, option, value, NULL), FR_OK);
    options->allocator = &l->allocator;
    const fr_status status = fr_session_create(MODEL, options, session, err);
    fr_options_destroy(options);
    return status;
}

static fr_status classify(fr_session *session, int64_t batch, fr_value **output, fr_error *err) {
    const fr_port *port = fr_model_port(fr_session_info(session), FR_PORT_INPUT, 0);
    int64_t dims[FR_MAX_RANK];
    memcpy(dims, port->dims, (size_t)port->rank * sizeof *dims);
    dims[0] = batch;
    fr_value *images;
    assert_int_equal(fr_tensor_create(FR_FLOAT32, dims, (size_t)port->rank, &images, NULL), FR_OK);
    for (size_t i = 0; i < images->count; i++)
        ((float *)images->data)[i] = (float)(i * 7 % 17);
    const fr_status status =
        fr_session_run(session, &(fr_feed){port->name, images}, 1, NULL, 1, output, err);
    fr_value_destroy(images);
    return status;
}

static void a_warm_run_allocates_only_its_output(void **state) {
    (void)state;
    ledger l;
    fr_session *session;
    assert_int_equal(open_counted(&l, 0, "logid", "", &session, NULL), FR_OK);
    /* The first two warm it up; a smaller batch then rebinds without allocating. */
    const int64_t batches[] = {9, 9, 9, 4, 7, 9};
    for (size_t i = 0; i < FR_COUNT_OF(batches); i++) {
        const size_t before = l.count;
        fr_value *output;
        assert_int_equal(classify(session, batches[i], &output, NULL), FR_OK);
        if (i >= 2)
            assert_int_equal(l.count - before, 2); /* its handle and its elements */
        fr_value_destroy(output);
    }
    fr_session_destroy(session);
    assert_int_equal(l.live_bytes, 0);
}

typedef struct usage {
    size_t warm_allocations, kept_bytes;
} usage;

/* What a run of `batch` costs once two large runs have gone before. */
static usage usage_with(const char *option, const char *value, int64_t batch) {
    ledger l;
    fr_session *session;
    assert_int_equal(open_counted(&l, 0, option, value, &session, NULL), FR_OK);
    const size_t idle_bytes = l.live_bytes;
    size_t before = 0;
    for (int run = 0; run < 3; run++) {
        fr_value *output;
        before = l.count;
        assert_int_equal(classify(session, run < 2 ? 50000 : batch, &output, NULL), FR_OK);
        fr_value_destroy(output);
    }
    const usage found = {l.count - before, l.live_bytes - idle_bytes};
    fr_session_destroy(session);
    assert_int_equal(l.live_bytes, 0);
    return found;
}

static void memory_options_have_their_effect(void **state) {
    (void)state;
    const size_t little = 1 << 20;
    const usage usual = usage_with("logid", "", 50000);
    assert_true(usual.kept_bytes > 10 * little);
    assert_true(usage_with("enable_mem_reuse", "false", 50000).kept_bytes > usual.kept_bytes);
    assert_true(usage_with("enable_mem_pattern", "false", 50000).kept_bytes != usual.kept_bytes);
    const usage thrifty = usage_with("enable_cpu_mem_arena", "false", 50000);
    assert_true(thrifty.kept_bytes < little && thrifty.warm_allocations > usual.warm_allocations);
}

static void memory_falls_after_a_large_input(void **state) {
    (void)state;
    assert_true(usage_with("logid", "", 1).kept_bytes < 1 << 20);
    assert_true(usage_with("enable_mem_pattern", "false", 1).kept_bytes < 1 << 20);
    assert_true(usage_with("execution_mode", "parallel", 1).kept_bytes < 1 << 20);
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    bool has_failed = true;
    for (size_t doomed = 1; has_failed; doomed++) {
        ledger l;

        fr_session *session;
        fr_value *output = NULL;
        fr_error err;
        fr_status status = open_counted(&l, doomed, "extra_output", "*", &session, &err);
        if (status == FR_OK)
            status = classify(session, 3, &output, &err);
        has_failed = l.count >= doomed;
        if (status != FR_OK)
            assert_non_null(strstr(err.message, "out of memory"));
        if (status != FR_OK && session)
            assert_int_equal(classify(session, 3, &output, &err), FR_OK);
        fr_session_destroy(session);
        fr_value_destroy(output);
        assert_int_equal(l.live_bytes, 0);
    }
}

static void any_allocation_may_fail_while_saving(void **state) {
    (void)state;
    const char *const paths[] = {"saved_digits.onnx", "saved_digits.ort"};
    for (size_t i = 0; i < FR_COUNT_OF(paths); i++) {
        ledger l = {0};
        for (size_t doomed = 1; l.count + 1 >= doomed; doomed++) {
            fr_session *session;
            fr_error err;
            if (open_counted(&l, doomed, "optimized_model_filepath", paths[i], &session, &err) !=
                FR_OK)
                assert_non_null(strstr(err.message, "out of memory"));
            fr_session_destroy(session);
            assert_int_equal(l.live_bytes, 0);
        }
        assert_int_equal(remove(paths[i]), 0);
    }
}

/* A provider that takes Softmax, and replaces it with an operator of its own. */
static fr_status fill_with_sevens(fr_call *call) {
    for (size_t i = 0; i < call->outputs[0]->count; i++)
        ((float *)call->outputs[0]->data)[i] = 7;
    return FR_OK;
}

static bool takes_softmax(const fr_provider *self, const fr_node *node) {
    (void)self;
    return fr_node_is(node, "Softmax");
}

static fr_status compile_sevens(const fr_provider *self, fr_model *model,
                                const fr_optimization *settings, fr_error *err) {
    static const fr_op sevens = {.name = "Sevens",
                                 .domain = FR_DOMAIN_PRIVATE,
                                 .infer = fr_infer_like_float_input,
                                 .run = fill_with_sevens};
    (void)settings, (void)err;
    FR_EACH_NODE (node, model->graph)
        if (node->provider == self)
            node->op = &sevens;
    return FR_OK;
}

static fr_status start_sevens(const fr_property *options, size_t option_count,
                              const fr_provider **provider, fr_error *err) {
    static const fr_provider sevens = {
        .name = "sevens", .takes = takes_softmax, .compile = compile_sevens};
    *provider = &sevens;
    if (option_count == 1 && strcmp(options[0].key, "device_id") == 0)
        return fr_fail(err, FR_PROVIDER_FAIL, "there is no device %s", options[0].value);
    return FR_OK;
}

static void keep_warning(void *text, fr_severity severity, const char *logid, const char *message) {
    if (severity == FR_LOG_WARNING)
        snprintf(text, 200, "%s: %s", logid, message);
}

static void the_first_provider_that_starts_takes_its_nodes(void **state) {
    (void)state;
    const fr_provider_entry stand_in = {"cuda", .start = start_sevens};
    char warning[200] = "";
    fr_options *options;
    fr_session *session;
    assert_int_equal(fr_options_create(&options, NULL), FR_OK);
    assert_int_equal(fr_options_set(options, "providers", "cuda,cpu", NULL), FR_OK);
    assert_int_equal(fr_options_set(options, "logid", "mine", NULL), FR_OK);
    fr_options_set_log_callback(options, keep_warning, warning);
    options->providers.items[0] = &stand_in;
    for (int starts = 1; starts >= 0; starts--) {
        fr_value *output;
        assert_int_equal(fr_session_create(MODEL, options, &session, NULL), FR_OK);
        assert_string_equal(fr_session_provider_at(session, 0), starts ? "sevens" : "cpu");
        assert_string_equal(
            warning,
            starts ? "" : "mine: the cuda provider is not available: there is no device 3");
        assert_int_equal(classify(session, 1, &output, NULL), FR_OK);
        fr_session_destroy(session);
        assert_int_equal(*(const float *)fr_value_data(output) == 7, starts);
        fr_value_destroy(output);
        assert_int_equal(fr_options_set(options, "provider_option",
                                        starts ? "cuda.device_id=3" : "cpu.a=b", NULL),
                         FR_OK);
    }
    assert_int_equal(fr_options_set(options, "config_entry", "ferrule.strict_providers=1", NULL),
                     FR_OK);
    assert_int_equal(fr_session_create(MODEL, options, &session, NULL), FR_PROVIDER_FAIL);
    fr_options_destroy(options);
}

static void bad_options_change_nothing(void **state) {
    (void)state;
    fr_options *options;
    fr_error err;
    assert_int_equal(fr_options_create(&options, &err), FR_OK);
    for (size_t i = 0; fr_option_at(i); i++)
        assert_int_equal(
            fr_options_set(options, fr_option_at(i)->name, fr_option_at(i)->default_value, &err),
            FR_OK);
    assert_int_equal(fr_options_set(options, "graph_optimization_level", "4", &err),
                     FR_INVALID_ARGUMENT);
    assert_non_null(strstr(err.message, "disabled|basic|extended|layout|all"));
    assert_int_equal(options->level, FR_LEVEL_ALL);
    assert_int_equal(fr_options_set(options, "threads", "2", &err), FR_INVALID_ARGUMENT);
    assert_non_null(strstr(err.message, "intra_op_num_threads"));
    assert_int_equal(fr_options_set(options, "intra_op_num_threads", NULL, NULL),
                     FR_INVALID_ARGUMENT);
    fr_options_destroy(options);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_warm_run_allocates_only_its_output),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(any_allocation_may_fail_while_saving),
        cmocka_unit_test(memory_options_have_their_effect),
        cmocka_unit_test(memory_falls_after_a_large_input),
        cmocka_unit_test(the_first_provider_that_starts_takes_its_nodes),
        cmocka_unit_test(bad_options_change_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
