/* Loading optional libraries, with the C library's mathematics standing in for one. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/library.h"

typedef struct rounding {
    double (*down)(double x);
    double (*up)(double x);
} rounding;

static const char *const present[] = {"libferrule-absent.so", "libm.so.6", "libm.dylib",
                                      "ucrtbase.dll", NULL};

static fr_status load(const char *const *files, const char *up_name, rounding *functions,
                      fr_error *err) {
    const fr_library_symbol symbols[] = {
        {"floor", offsetof(rounding, down)}, {up_name, offsetof(rounding, up)}, {0}};
    return fr_library_load(&(fr_library){"Maths", "Debian: maths", files, symbols}, functions, err);
}

static void binds_the_first_file_that_exists(void **state) {
    (void)state;
    rounding functions;
    fr_error err;
    assert_int_equal(load(present, "ceil", &functions, &err), FR_OK);
    assert_true(functions.down(1.5) == 1 && functions.up(1.5) == 2);
}

static void says_what_to_install(void **state) {
    (void)state;
    rounding functions;
    fr_error err;
    const char *const absent[] = {present[0], NULL};
    assert_int_equal(load(absent, "ceil", &functions, &err), FR_NOT_IMPLEMENTED);
    assert_non_null(strstr(err.message, "install it (Debian: maths)"));
    assert_int_equal(load(present, "round_sideways", &functions, &err), FR_NOT_IMPLEMENTED);
    assert_non_null(strstr(err.message, "lacks round_sideways"));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(binds_the_first_file_that_exists),
                                       cmocka_unit_test(says_what_to_install)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
