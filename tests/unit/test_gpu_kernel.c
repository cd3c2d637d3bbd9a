#include "providers/gpu/kernel.h"
#include "testing.h"

static void check_quotient(fr_gpu_divisor divisor, uint32_t n) {
    const uint32_t high = (uint32_t)((uint64_t)n * divisor.multiplier >> 32);
    if (n <= INT32_MAX)
        assert_int_equal((high + n) >> divisor.shift, n / divisor.value);
}

static void check_divisor(uint32_t value) {
    const fr_gpu_divisor divisor = fr_gpu_divisor_of(value);
    const uint32_t last_multiple = INT32_MAX / value * value;
    const uint32_t edges[] = {1, value, last_multiple, INT32_MAX};
    for (size_t i = 0; i < FR_COUNT_OF(edges); i++)
        for (uint32_t n = edges[i] - 1; n <= edges[i] + 1; n++)
            check_quotient(divisor, n);
}

static void test_quotients_are_exact_up_to_the_largest_index(void **state) {
    (void)state;
    for (uint32_t value = 1; value < 70000; value++)
        check_divisor(value);
    for (int bit = 17; bit <= 31; bit++) {
        check_divisor((1U << bit) - 1);
        check_divisor((1U << (bit - 1)) + 1);
        check_divisor(3U << (bit - 2));
    }
}

static void test_axes_merge_where_strides_allow(void **state) {
    (void)state;
    fr_gpu_axes axes = {0};
    const int64_t dims[] = {2, 1, 3, 4, 5, 6}, strides[] = {18, 99, 6, 0, 0, 1};
    for (size_t i = 0; i < FR_COUNT_OF(dims); i++)
        fr_gpu_axes_add(&axes, dims[i], strides[i]);
    assert_int_equal(axes.rank, 3);
    assert_memory_equal(axes.dims, ((int64_t[]){6, 20, 6}), 3 * sizeof(int64_t));
    assert_memory_equal(axes.strides, ((int64_t[]){6, 0, 1}), 3 * sizeof(int64_t));
}

static void test_a_kernel_that_outgrows_its_room_says_so(void **state) {
    (void)state;
    static fr_gpu_kernel k;
    fr_term sum = fr_emit_begin(&k);
    for (int i = 0; i < FR_GPU_MOST_INSTRUCTIONS; i++)
        sum = fr_emit_step(&k, sum, sum, i);
    assert_true(k.is_too_large);
    fr_emit_begin(&k);
    assert_false(k.is_too_large);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_quotients_are_exact_up_to_the_largest_index),
        cmocka_unit_test(test_axes_merge_where_strides_allow),
        cmocka_unit_test(test_a_kernel_that_outgrows_its_room_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
