/* What a session does with memory and with providers, on the digits model. */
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

static fr_options counted_options(ledger *l) {
    *l = (ledger){.allocator = {counted_allocate, counted_release, NULL}};
    fr_options options;
    fr_options_init(&options);
    options.allocator = &l->allocator;
    return options;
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
    const fr_options options = counted_options(&l);
    fr_session *session;
    assert_int_equal(fr_session_create(MODEL, &options, &session, NULL), FR_OK);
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

static void any_allocation_may_fail(void **state) {
    (void)state;
    bool has_failed = true;
    for (size_t doomed = 1; has_failed; doomed++) {
        ledger l;
        const fr_options options = counted_options(&l);
        l.doomed = doomed;
        fr_session *session;
        fr_value *output = NULL;
        fr_error err;
        fr_status status = fr_session_create(MODEL, &options, &session, &err);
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

static fr_status compile_sevens(const fr_provider *self, fr_graph *graph, fr_level level,
                                fr_error *err) {
    static const fr_op sevens = {.name = "Sevens",
                                 .domain = FR_DOMAIN_PRIVATE,
                                 .infer = fr_infer_like_float_input,
                                 .run = fill_with_sevens};
    (void)level, (void)err;
    FR_EACH_NODE (node, graph)
        if (node->provider == self)
            node->op = &sevens;
    return FR_OK;
}

static void the_first_provider_that_takes_a_node_runs_it(void **state) {
    (void)state;
    const fr_provider sevens = {
        .name = "sevens", .takes = takes_softmax, .compile = compile_sevens};
    for (size_t place = 0; place < 2; place++) {
        fr_options options;
        fr_options_init(&options);
        options.providers[!place] = options.providers[0];
        options.providers[place] = &sevens;
        options.provider_count = 2;
        fr_session *session;
        fr_value *output;
        assert_int_equal(fr_session_create(MODEL, &options, &session, NULL), FR_OK);
        assert_string_equal(fr_session_provider_at(session, place), "sevens");
        assert_int_equal(classify(session, 1, &output, NULL), FR_OK);
        fr_session_destroy(session);
        assert_int_equal(*(const float *)fr_value_data(output) == 7, place == 0);
        fr_value_destroy(output);
    }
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
        cmocka_unit_test(the_first_provider_that_takes_a_node_runs_it),
        cmocka_unit_test(bad_options_change_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
