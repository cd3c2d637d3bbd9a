/* Symbolic dimensions: equal expressions are one, and nothing false is ever claimed. */
#include "tensor/dim.h"
#include "testing.h"

static int set_up(void **state) {
    static fr_arena arena;
    static fr_symbols symbols;
    arena = fr_arena_make(&fr_system_allocator);
    symbols = (fr_symbols){.arena = &arena};
    *state = &symbols;
    return 0;
}

static int tear_down(void **state) {
    fr_arena_deinit(((fr_symbols *)*state)->arena);
    return 0;
}

static void polynomials_have_one_form(void **state) {
    fr_symbols *s = *state;
    const fr_dim a = fr_dim_symbol(s), b = fr_dim_symbol(s);
    const fr_dim product = fr_dim_mul(s, fr_dim_add(s, a, b), fr_dim_sub(s, a, b));
    assert_true(fr_dim_same(product, fr_dim_sub(s, fr_dim_mul(s, a, a), fr_dim_mul(s, b, b))));
    assert_true(fr_dim_is(fr_dim_sub(s, fr_dim_add(s, a, fr_dim_of(3)), a), 3));
    assert_false(fr_dim_same(a, b));
    assert_false(fr_dim_differ(a, b));
    assert_true(fr_dim_is_size(s, fr_dim_mul(s, a, b)));
    assert_false(fr_dim_is_size(s, fr_dim_sub(s, a, fr_dim_of(1))));
}

static void division_is_exact_or_opaque(void **state) {
    fr_symbols *s = *state;
    const fr_dim a = fr_dim_symbol(s), b = fr_dim_symbol(s), two = fr_dim_of(2);
    const fr_dim ab = fr_dim_mul(s, a, b), half = fr_dim_div(s, a, two);
    assert_true(fr_dim_is(
        fr_dim_div(s, fr_dim_mul(s, ab, fr_dim_of(768)), fr_dim_mul(s, ab, fr_dim_of(64))), 12));
    assert_true(fr_dim_same(half, fr_dim_div(s, a, two)));
    assert_false(fr_dim_same(fr_dim_mul(s, half, two), a));
    assert_true(fr_dim_is(fr_dim_div(NULL, fr_dim_of(-7), two), -4));
}

static void broadcasting_keeps_doubt(void **state) {
    fr_symbols *s = *state;
    const fr_dim a = fr_dim_symbol(s), b = fr_dim_symbol(s);
    fr_dim ab = FR_DIM_UNKNOWN, ba = ab, again = ab;
    assert_true(fr_dim_broadcast(s, a, b, &ab) && fr_dim_broadcast(s, b, a, &ba));
    assert_true(fr_dim_same(ab, ba) && !fr_dim_same(ab, a));
    assert_true(fr_dim_broadcast(s, ab, a, &again) && fr_dim_same(again, ab));
    assert_true(fr_dim_broadcast(s, a, fr_dim_of(0), &again) && fr_dim_is(again, 0));
    assert_false(fr_dim_broadcast(s, fr_dim_of(2), fr_dim_of(3), &again));
}

static void trouble_gives_unknown(void **state) {
    fr_symbols *s = *state;
    const fr_dim most = fr_dim_of(INT64_MAX), least = fr_dim_of(INT64_MIN);
    assert_true(fr_dim_is_number(most) && fr_dim_is_number(least));
    assert_true(fr_dim_is_unknown(fr_dim_add(NULL, most, fr_dim_of(1))));
    assert_true(fr_dim_is_unknown(fr_dim_div(NULL, most, fr_dim_of(0))));
    assert_true(fr_dim_is_unknown(fr_dim_div(NULL, least, fr_dim_of(-1))));
    assert_false(fr_dim_same(FR_DIM_UNKNOWN, FR_DIM_UNKNOWN));
    fr_dim power = fr_dim_symbol(s);
    assert_true(fr_dim_same(fr_dim_min(s, power, most), power));
    for (int i = 0; i < 4; i++)
        power = fr_dim_mul(s, power, power);
    assert_true(fr_dim_is_unknown(power));
}

/* Grows random expressions beside their values for one choice of sizes. */
static void claims_hold_for_real_sizes(void **state) {
    fr_dim (*const operations[])(fr_symbols *, fr_dim, fr_dim) = {
        fr_dim_add, fr_dim_sub, fr_dim_mul, fr_dim_div, fr_dim_min, fr_dim_max};
    enum { COUNT = 40, LEAVES = 6 };
    fr_symbols *s = *state;
    for (uint64_t seed = 0; seed < 500; seed++) {
        uint64_t random = seed;
        fr_dim expressions[COUNT], values[COUNT];
        for (size_t i = 0; i < LEAVES; i++) {
            values[i] = fr_dim_of(next_random(&random) % 9);
            expressions[i] = i % 2 ? values[i] : fr_dim_symbol(s);
        }
        for (size_t count = LEAVES; count < COUNT;) {
            const size_t a = next_random(&random) % count, b = next_random(&random) % count;
            const size_t operation = next_random(&random) % FR_COUNT_OF(operations);
            values[count] = operations[operation](NULL, values[a], values[b]);
            if (fr_dim_is_unknown(values[count]))
                continue;
            const fr_dim made = operations[operation](s, expressions[a], expressions[b]);
            assert_false(fr_dim_differ(made, values[count]));
            assert_true(!fr_dim_is_size(s, made) || values[count].bits >= 0);
            for (size_t i = 0; i < count; i++)
                assert_true(!fr_dim_same(made, expressions[i]) ||
                            values[i].bits == values[count].bits);
            expressions[count++] = made;
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(polynomials_have_one_form), cmocka_unit_test(division_is_exact_or_opaque),
        cmocka_unit_test(broadcasting_keeps_doubt), cmocka_unit_test(trouble_gives_unknown),
        cmocka_unit_test(claims_hold_for_real_sizes)};
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
