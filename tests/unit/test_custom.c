/* Custom operators through ferrule.h, on the example's model: Abs, example.KeepAbove, ReduceSum. */
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "session/options.h"
#include "testing.h"

#define MODEL FR_SOURCE_DIR "/examples/custom_operator/keep_above.onnx"
#define BLAME "node 'filter' (KeepAbove): "

enum { LENGTH = 1000 };

/* What the operator is to do, and what happened to it. It copies its input. */
typedef struct script {
    bool promises_input_shape;
    fr_dtype promised_dtype;
    int promised_rank;
    int64_t promised_size;
    fr_status infer_status, create_status, run_status;
    const char *reason;
    size_t output_index;
    int64_t shortfall;
    int output_count;
    int created_count, destroyed_count;
    const fr_custom_node *node;
    atomic_size_t copied_count;
} script;

#define SCRIPT(...) {.promised_rank = -1, .output_count = 1, __VA_ARGS__}

static fr_status end_with(fr_status status, const script *s, fr_error *err) {
    if (status != FR_OK && s->reason)
        snprintf(err->message, sizeof err->message, "%s", s->reason);
    return status;
}

static fr_status infer(void *user_data, fr_custom_node *node, fr_error *err) {
    const script *s = user_data;
    const int64_t *dims = s->promises_input_shape ? node->inputs[0]->dims : &s->promised_size;
    FR_TRY(fr_custom_describe_output(node, 0, s->promised_dtype, dims,
                                     s->promises_input_shape ? 1 : s->promised_rank, err));
    return end_with(s->infer_status, s, err);
}

static fr_status create(void *user_data, const fr_custom_node *node, void **state, fr_error *err) {
    script *s = user_data;
    assert_ptr_equal(*state, s);
    s->node = node;
    s->created_count += s->create_status == FR_OK;
    return end_with(s->create_status, s, err);
}

typedef struct copying {
    script *script;
    float *target;
    const float *source;
} copying;

static void copy_range(void *user_data, size_t begin, size_t end) {
    const copying *c = user_data;
    memcpy(c->target + begin, c->source + begin, (end - begin) * sizeof(float));
    c->script->copied_count += end - begin;
}

static fr_status run(void *state, fr_custom_call *call, fr_error *err) {
    script *s = state;
    const int64_t length = fr_value_dims(call->inputs[0])[0] - s->shortfall;
    for (int i = 0; i < s->output_count; i++) {
        fr_value *output;
        FR_TRY(fr_custom_make_output(call, s->output_index, FR_FLOAT32, &length, 1, &output, err));
        fr_custom_parallel(call, (size_t)length, copy_range,
                           &(copying){s, fr_value_data(output), fr_value_data(call->inputs[0])});
    }
    return end_with(s->run_status, s, err);
}

static void destroy(void *state) {
    ((script *)state)->destroyed_count++;
}

static fr_custom_operator definition_of(script *s) {
    return (fr_custom_operator){.size = sizeof(fr_custom_operator),
                                .domain = "example",
                                .name = "KeepAbove",
                                .max_inputs = SIZE_MAX,
                                .max_outputs = SIZE_MAX,
                                .user_data = s,
                                .infer = infer,
                                .create = create,
                                .run = run,
                                .destroy = destroy};
}

static fr_options *options_with(const fr_custom_operator *definitions, size_t count) {
    fr_options *options;
    assert_int_equal(fr_options_create(&options, NULL), FR_OK);
    assert_int_equal(fr_options_set(options, "intra_op_num_threads", "2", NULL), FR_OK);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(fr_options_add_operator(options, &definitions[i], NULL), FR_OK);
    return options;
}

/* Feeds LENGTH times -1. */
static fr_status run_for_total(fr_session *session, float *total, fr_error *err) {
    float readings[LENGTH];
    for (size_t i = 0; i < LENGTH; i++)
        readings[i] = -1;
    fr_value *input, *output;
    assert_int_equal(fr_tensor_wrap(FR_FLOAT32, &(int64_t){LENGTH}, 1, readings, &input, NULL),
                     FR_OK);
    const fr_status status = fr_session_run(session, &(fr_feed){"readings", input}, 1,
                                            (const char *[]){"total"}, 1, &output, err);
    if (status == FR_OK)
        *total = *(const float *)fr_value_data(output);
    fr_value_destroy(output);
    fr_value_destroy(input);
    return status;
}

/* Takes over the options, and destroys them before the run. */
static fr_status load_and_run(fr_options *options, float *total, fr_error *err) {
    fr_session *session;
    fr_status status = fr_session_create(MODEL, options, &session, err);
    fr_options_destroy(options);
    if (status == FR_OK)
        status = run_for_total(session, total, err);
    fr_session_destroy(session);
    return status;
}

static void keep_message(void *buffer, fr_severity severity, const char *logid,
                         const char *message) {
    (void)logid;
    snprintf(buffer, 100, "%d %s", (int)severity, message);
}

static void a_node_is_described_for_as_long_as_the_session(void **state) {
    (void)state;
    script s = SCRIPT(.promises_input_shape = true, .promised_dtype = FR_FLOAT32);
    const fr_custom_operator definition = definition_of(&s);
    fr_options *options = options_with(&definition, 1);
    char logged[100] = "";
    fr_options_set_log_callback(options, keep_message, logged);
    fr_session *session;
    assert_int_equal(fr_session_create(MODEL, options, &session, NULL), FR_OK);
    fr_options_destroy(options);

    const fr_custom_node *node = s.node;
    assert_string_equal(node->name, "filter");
    assert_string_equal(node->domain, "example");
    assert_string_equal(node->operator_name, "KeepAbove");
    assert_int_equal(node->opset, 1);
    assert_int_equal(node->input_count, 1);
    assert_string_equal(node->inputs[0]->name, "sizes");
    assert_int_equal(node->inputs[0]->dtype, FR_FLOAT32);
    assert_null(node->inputs[0]->constant);
    assert_string_equal(node->outputs[0]->name, "kept");
    assert_int_equal(node->outputs[0]->declared_dtype, FR_FLOAT32);
    assert_true(node->inputs[0]->dims[0] < -1);
    assert_true(node->outputs[0]->dims[0] == node->inputs[0]->dims[0]);
    assert_int_equal(node->attribute_count, 1);
    assert_true(*(float *)fr_value_data(fr_custom_find_attribute(node, "threshold")) == 2.5F);
    assert_null(fr_custom_find_attribute(node, "limit"));

    fr_custom_log(node, FR_LOG_WARNING, "100%s");
    fr_custom_log(node, FR_LOG_INFO, "too slight");
    assert_string_equal(logged, "2 " BLAME "100%s");
    fr_error err;
    assert_int_equal(fr_custom_describe_output((fr_custom_node *)node, 0, 0, NULL, -1, &err),
                     FR_INVALID_ARGUMENT);

    for (size_t runs = 1; runs <= 3; runs++) {
        float total = 0;
        assert_int_equal(run_for_total(session, &total, NULL), FR_OK);
        assert_true(total == LENGTH);
        assert_int_equal(s.copied_count, runs * LENGTH);
    }
    assert_int_equal(s.created_count, 1);
    assert_int_equal(s.destroyed_count, 0);
    fr_session_destroy(session);
    assert_int_equal(s.destroyed_count, 1);
}

static void failures_name_the_node(void **state) {
    (void)state;
    struct {
        script script;
        fr_status status;
        const char *message;
    } cases[] = {
        {SCRIPT(.infer_status = FR_INVALID_GRAPH, .reason = "no"), FR_INVALID_GRAPH, "no"},
        {SCRIPT(.infer_status = FR_FAIL, .reason = "no"), FR_FAIL, "no"},
        {SCRIPT(.create_status = FR_NOT_IMPLEMENTED, .reason = "no"), FR_NOT_IMPLEMENTED, "no"},
        {SCRIPT(.run_status = FR_INVALID_ARGUMENT, .reason = "no"), FR_INVALID_ARGUMENT, "no"},
        {SCRIPT(.run_status = FR_FAIL), FR_FAIL, "the custom operator failed, and gave no reason"},
        {SCRIPT(.promised_dtype = 99), FR_INVALID_ARGUMENT, "unknown element type 99"},
        {{.promised_rank = 13}, FR_INVALID_ARGUMENT, "rank 13 is above the limit of 12"},
        {{.promised_rank = -1}, FR_RUNTIME_EXCEPTION, "it did not make output 0"},
        {{.promised_rank = -1, .output_count = 2},
         FR_INVALID_ARGUMENT,
         "output 0 has already been made"},
        {SCRIPT(.output_index = 1), FR_INVALID_ARGUMENT, "there is no output 1: the node has 1"},
        {SCRIPT(.shortfall = LENGTH + 1), FR_INVALID_ARGUMENT, "axis 0 has the negative size -1"},
        {SCRIPT(.promised_dtype = FR_INT32), FR_RUNTIME_EXCEPTION,
         "it made output 0 of type float, but had inferred int32"},
        {SCRIPT(.promises_input_shape = true, .shortfall = 1), FR_RUNTIME_EXCEPTION,
         "it made output 0 with shape [999], but had inferred [1000]"},
        {{.promised_rank = 1, .promised_size = 5, .output_count = 1},
         FR_RUNTIME_EXCEPTION,
         "it made output 0 with shape [1000], but had inferred [5]"},
        {{.promised_rank = 0, .output_count = 1},
         FR_RUNTIME_EXCEPTION,
         "it made output 0 with shape [1000], but had inferred []"},
    };
    for (size_t i = 0; i < FR_COUNT_OF(cases); i++) {
        const fr_custom_operator definition = definition_of(&cases[i].script);
        fr_error err;
        float total;
        assert_int_equal(load_and_run(options_with(&definition, 1), &total, &err), cases[i].status);
        assert_int_equal(err.status, cases[i].status);
        assert_memory_equal(err.message, BLAME, strlen(BLAME));
        assert_string_equal(err.message + strlen(BLAME), cases[i].message);
        assert_int_equal(cases[i].script.destroyed_count, cases[i].script.created_count);
    }
}

static void a_node_must_have_the_counts_of_its_definition(void **state) {
    (void)state;
    script s = SCRIPT();
    fr_custom_operator definition = definition_of(&s);
    fr_error err;
    float total;
    definition.min_inputs = 2;
    assert_int_equal(load_and_run(options_with(&definition, 1), &total, &err), FR_INVALID_GRAPH);
    assert_string_equal(err.message, BLAME "the required input 1 is missing");
    definition.min_inputs = definition.max_inputs = 0;
    assert_int_equal(load_and_run(options_with(&definition, 1), &total, &err), FR_INVALID_GRAPH);
    assert_string_equal(err.message, BLAME "has 1 inputs, but takes at most 0");
}

static void the_newest_definition_that_the_opset_allows_serves(void **state) {
    (void)state;
    script scripts[] = {SCRIPT(), SCRIPT(), SCRIPT(), SCRIPT()};
    fr_custom_operator definitions[FR_COUNT_OF(scripts)];
    for (size_t i = 0; i < FR_COUNT_OF(scripts); i++) {
        definitions[i] = definition_of(&scripts[i]);
        definitions[i].since_opset = (int)i;
    }
    definitions[3].domain = "ai.onnx";
    definitions[3].name = "Abs";
    float total = 0;
    assert_int_equal(load_and_run(options_with(definitions, 4), &total, NULL), FR_OK);
    assert_true(total == -LENGTH); /* since this Abs only copies */
    for (size_t i = 0; i < FR_COUNT_OF(scripts); i++)
        assert_int_equal(scripts[i].created_count, i % 2);

    fr_error err;
    assert_int_equal(load_and_run(options_with(&definitions[2], 1), &total, &err), FR_FAIL);
    assert_non_null(strstr(err.message, "unsupported operator: example.KeepAbove (opset 1"));
}

static void expect_refusal(fr_options *options, const fr_custom_operator *definition,
                           const char *reason) {
    fr_error err;
    assert_int_not_equal(fr_options_add_operator(options, definition, &err), FR_OK);
    assert_non_null(strstr(err.message, reason));
}

static void bad_definitions_are_refused(void **state) {
    (void)state;
    const fr_custom_operator good = definition_of(NULL);
    fr_options *options = options_with(&good, 1);
    expect_refusal(options, NULL, "definition is NULL");
    expect_refusal(NULL, &good, "options is NULL");
    expect_refusal(options, &good, "example.KeepAbove has already been added");
    fr_custom_operator bad;
#define EXPECT_REFUSAL(change, reason)                                                             \
    (bad = good, bad.since_opset = 2, (change), expect_refusal(options, &bad, reason))
    EXPECT_REFUSAL(bad.size = 0, "sizeof(fr_custom_operator), not 0");
    EXPECT_REFUSAL(bad.name = NULL, "needs a name");
    EXPECT_REFUSAL(bad.run = NULL, "has no run function");
    EXPECT_REFUSAL(bad.domain = "ferrule", "reserved domain");
    EXPECT_REFUSAL(bad.min_inputs = SIZE_MAX, "min_inputs");
    EXPECT_REFUSAL((bad.min_outputs = 2, bad.max_outputs = 1), "min_outputs");
    EXPECT_REFUSAL(bad.max_outputs = 0, "has no outputs");

    struct {
        fr_custom_operator known;
        size_t future;
    } newer = {good, 1};
    newer.known.size = sizeof newer;
    newer.known.name = "Other";
    expect_refusal(options, &newer.known, "newer than Ferrule");
    newer.future = 0;
    assert_int_equal(fr_options_add_operator(options, &newer.known, NULL), FR_OK);
    fr_options_destroy(options);
}

/* Fails the allocation numbered `doomed`. */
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

static void no_lack_of_memory_loses_a_state(void **state) {
    (void)state;
    for (size_t doomed = 1;; doomed++) {
        ledger l = {.allocator = {counted_allocate, counted_release, NULL}, .doomed = doomed};
        script s = SCRIPT(.promises_input_shape = true);
        const fr_custom_operator definition = definition_of(&s);
        fr_options *options = options_with(&definition, 1);
        options->allocator = &l.allocator;
        fr_error err;
        float total = 0;
        if (load_and_run(options, &total, &err) == FR_OK)
            assert_true(total == LENGTH);
        else
            assert_non_null(strstr(err.message, "out of memory"));
        assert_int_equal(s.destroyed_count, s.created_count);
        assert_int_equal(l.live_bytes, 0);
        if (l.count < doomed)
            break;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_is_described_for_as_long_as_the_session),
        cmocka_unit_test(failures_name_the_node),
        cmocka_unit_test(a_node_must_have_the_counts_of_its_definition),
        cmocka_unit_test(the_newest_definition_that_the_opset_allows_serves),
        cmocka_unit_test(bad_definitions_are_refused),
        cmocka_unit_test(no_lack_of_memory_loses_a_state),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
