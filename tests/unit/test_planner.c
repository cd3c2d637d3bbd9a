/* The memory planner: live ranges never overlap, and dead ones are reused. */
#include "runtime/planner.h"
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

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(live_ranges_never_overlap),
                                       cmocka_unit_test(a_chain_needs_two_values),
                                       cmocka_unit_test(overflow_sticks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
