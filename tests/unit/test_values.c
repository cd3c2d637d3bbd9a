/* The functions for tensors on devices, and for runs that may pause, also serve the host. */
#include "digits.h"
#include "session/run.h"
#include "testing.h"

static void the_host_is_a_device(void **state) {
    (void)state;
    const int32_t numbers[] = {4, 5, 6};
    fr_value *source, *target, *words;
    assert_int_equal(fr_tensor_wrap_on(NULL, FR_INT32, (int64_t[]){3}, 1, numbers, &source, NULL),
                     FR_OK);
    assert_int_equal(fr_tensor_create_on("cpu", FR_INT32, (int64_t[]){1, 3}, 2, &target, NULL),
                     FR_OK);
    assert_ptr_equal(fr_value_data(source), numbers);
    assert_string_equal(fr_value_device(target), "cpu");
    assert_int_equal(fr_tensor_copy(target, source, NULL), FR_OK);
    assert_memory_equal(fr_value_data(target), numbers, sizeof numbers);
    assert_int_equal(fr_device_synchronize("cpu", NULL), FR_OK);

    assert_int_equal(fr_tensor_create_on("cpu", FR_STRING, (int64_t[]){3}, 1, &words, NULL), FR_OK);
    assert_int_equal(((const fr_string *)fr_value_data(words))[2].size, 0);
    assert_int_equal(fr_tensor_copy(target, words, NULL), FR_INVALID_ARGUMENT);
    fr_value_destroy(source);
    fr_value_destroy(target);
    fr_value_destroy(words);
}

static void expect_refusal(fr_status status, const fr_error *err, const char *cause) {
    assert_int_equal(status, FR_INVALID_ARGUMENT);
    assert_non_null(strstr(err->message, cause));
}

static void bad_tensors_are_refused(void **state) {
    (void)state;
    const int32_t numbers[2] = {0};
    fr_value *made;
    fr_error err;
    expect_refusal(fr_tensor_create(FR_INT32, NULL, 2, &made, &err), &err, "dims is NULL");
    expect_refusal(fr_tensor_wrap(FR_INT32, NULL, 0, (const char *)numbers + 1, &made, &err), &err,
                   "a multiple of 4");
    expect_refusal(fr_tensor_create_on("abacus", FR_INT32, NULL, 0, &made, &err), &err, "abacus");
    assert_null(made);
}

static void a_run_on_the_host_never_pauses(void **state) {
    (void)state;
    fr_session *session = open_digits((const char *[]){NULL});
    const fr_port *port = fr_model_port(fr_session_info(session), FR_PORT_INPUT, 0);
    int64_t dims[FR_MAX_RANK] = {2};
    memcpy(dims + 1, port->dims + 1, (size_t)(port->rank - 1) * sizeof *dims);
    fr_value *images, *found, *expected;
    assert_int_equal(fr_tensor_create(FR_FLOAT32, dims, (size_t)port->rank, &images, NULL), FR_OK);
    const fr_feed feeds[] = {{port->name, images}, {port->name, images}};
    assert_int_equal(fr_session_run(session, feeds, 1, NULL, 1, &expected, NULL), FR_OK);

    fr_run *run;
    fr_error err;
    expect_refusal(fr_run_begin(session, NULL, feeds, 2, NULL, NULL, 1, &found, &run, &err), &err,
                   "fed twice");
    assert_true(!run && !found);
    assert_int_equal(fr_run_begin(session, NULL, feeds, 1, NULL, NULL, 1, &found, &run, &err),
                     FR_OK);
    assert_null(run);
    assert_memory_equal(fr_value_data(found), fr_value_data(expected), fr_value_bytes(expected));
    fr_value_destroy(images);
    fr_value_destroy(found);
    fr_value_destroy(expected);
    fr_session_destroy(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_host_is_a_device),
                                       cmocka_unit_test(bad_tensors_are_refused),
                                       cmocka_unit_test(a_run_on_the_host_never_pauses)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
