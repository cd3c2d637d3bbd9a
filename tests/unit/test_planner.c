/* The memory planner: live ranges never overlap, dead ones are reused, and ASan sees mistakes. */
#include "digits.h"
#include "session/session.h"
#include "testing.h"

static void live_ranges_never_overlap(void **state) {
    (void)state;
    enum { LIVE = 3 * FR_MOST_HOLES };
    fr_range live[LIVE] = {{0}};
    fr_planner planner;
    fr_planner_init(&planner);
    uint64_t random = 1;
    for (int turn = 0; turn < 20000; turn++) {
        fr_range *place = &live[next_random(&random) % LIVE];
        fr_planner_give_back(&planner, *place);
        *place = (fr_range){0};
        if (next_random(&random) % 2)
            continue;
        const size_t size = next_random(&random) % 5000;
        const fr_range taken = fr_planner_take(&planner, size);
        assert_true(taken.size_bytes >= size && taken.offset % FR_ALIGNMENT == 0);
        assert_true(taken.offset + taken.size_bytes <= planner.total_bytes);
        for (const fr_range *other = live; size && other < live + LIVE; other++)
            assert_true(!other->size_bytes || other->offset + other->size_bytes <= taken.offset ||
                        taken.offset + taken.size_bytes <= other->offset);
        *place = taken;
    }
}

static void a_chain_needs_two_values(void **state) {
    (void)state;
    fr_planner planner;
    fr_planner_init(&planner);
    fr_range previous = fr_planner_take(&planner, 1024);
    for (int step = 0; step < 100; step++) {
        const fr_range next = fr_planner_take(&planner, 1024);
        fr_planner_give_back(&planner, previous);
        previous = next;
    }
    assert_int_equal(planner.total_bytes, 2048);
    fr_planner_give_back(&planner, previous);
    assert_int_equal(fr_planner_take(&planner, 4096).offset, 0);
}

static void overflow_sticks(void **state) {
    (void)state;
    fr_planner planner;
    fr_planner_init(&planner);
    for (int i = 0; i < 3; i++)
        fr_planner_take(&planner, PTRDIFF_MAX);
    fr_planner_take(&planner, 64);
    assert_true(planner.total_bytes == SIZE_MAX);
}

#ifdef FR_ADDRESS_SANITIZER
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Spoils the plan of a warm session in a child process, and expects its next run to be stopped. */
static void expect_report(void (*spoil)(fr_context *context, size_t slot)) {
    fr_session *session = open_digits((const char *[]){"graph_optimization_level", "0", NULL});
    assert_non_null(session);
    fr_value_destroy(classify_digits(session, NULL, 4, NULL));
    fr_context *context = session->idle_contexts[0];
    assert_true(__asan_address_is_poisoned(context->arena));

    FILE *report = tmpfile();
    const pid_t child = fork();
    if (child == 0) {
        dup2(fileno(report), STDERR_FILENO);
        for (size_t slot = 0; slot < session->program->slots.count; slot++)
            if (session->program->slots.items[slot].storage == FR_STORAGE_PLANNED)
                spoil(context, slot);
        classify_digits(session, NULL, 4, NULL);
        _exit(0);
    }
    int status;
    char text[500] = "";
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_not_equal(status, 0);
    assert_true(pread(fileno(report), text, sizeof text - 1, 0) > 0);
    assert_non_null(strstr(text, "AddressSanitizer: use-after-poison"));
    fclose(report);
    fr_session_destroy(session);
}

static void move_to_the_start(fr_context *context, size_t slot) {
    context->ranges[slot].offset = 0;
}

static void live_values_that_overlap_are_reported(void **state) {
    (void)state;
    expect_report(move_to_the_start);
}

static void make_too_small(fr_context *context, size_t slot) {
    context->values[slot].count /= 2;
}

static void a_write_past_a_value_is_reported(void **state) {
    (void)state;
    expect_report(make_too_small);
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
#ifdef FR_ADDRESS_SANITIZER
        cmocka_unit_test(live_values_that_overlap_are_reported),
        cmocka_unit_test(a_write_past_a_value_is_reported),
#endif
        cmocka_unit_test(live_ranges_never_overlap), cmocka_unit_test(a_chain_needs_two_values),
        cmocka_unit_test(overflow_sticks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
