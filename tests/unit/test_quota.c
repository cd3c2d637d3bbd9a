/* Reading a cgroup's CPU quota, from files in a folder that stands for the root. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/cpu.h"
#include "base/file.h"
#include "testing.h"

#define GROUPS "proc/self/cgroup"
#define V1(file) ("sys/fs/cgroup/cpu/" file)
#define V2(file) ("sys/fs/cgroup/" file)

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

/* `files` has paths and contents in turn, and then NULL. */
static size_t quota_among(const char *const *files) {
    char root[] = "quota-XXXXXX";
    assert_non_null(mkdtemp(root));
    fr_arena arena = fr_arena_make(&fr_system_allocator);
    fr_error err;
    for (; *files; files += 2) {
        const char *path = fr_arena_format(&arena, "%s/%s", root, files[0]);
        const char *folder = fr_arena_text(&arena, path, (size_t)(strrchr(path, '/') - path));
        assert_int_equal(fr_folder_create(&arena, folder, &err), FR_OK);
        assert_int_equal(fr_file_write(path, &(fr_string){files[1], strlen(files[1])}, 1, &err),
                         FR_OK);
    }
    fr_arena_deinit(&arena);
    const size_t cores = fr_cpu_quota_cores(root);
    assert_int_equal(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    return cores;
}

#define QUOTA(...) quota_among((const char *const[]){__VA_ARGS__, NULL})

static void a_container_gets_the_whole_cores_that_it_pays_for(void **state) {
    (void)state;
    assert_int_equal(QUOTA(GROUPS, "0::/\n", V2("cpu.max"), "100000 100000\n"), 1);
    assert_int_equal(QUOTA(GROUPS, "0::/\n", V2("cpu.max"), "5000 100000\n"), 1);
    assert_int_equal(QUOTA(GROUPS, "0::/\n", V2("cpu.max"), "175000 50000\n"), 3);
    assert_int_equal(QUOTA(GROUPS, "5:cpuset:/\n4:cpu,cpuacct:/docker/1f\n", V1("cpu.cfs_quota_us"),
                           "200000\n", V1("cpu.cfs_period_us"), "100000\n"),
                     2);
}

static void the_tightest_group_on_the_way_up_counts(void **state) {
    (void)state;
    assert_int_equal(QUOTA(GROUPS, "0::/a/b c/d\n", V2("a/cpu.max"), "400000 100000\n",
                           V2("a/b c/cpu.max"), "200000 100000\n", V2("a/b c/d/cpu.max"),
                           "max 100000\n", V2("a/other/cpu.max"), "100000 100000\n"),
                     2);
    assert_int_equal(QUOTA(GROUPS, "3:cpuacct,cpu:/a/b\n0::/\n", V1("a/cpu.cfs_quota_us"),
                           "100000\n", V1("a/cpu.cfs_period_us"), "100000\n",
                           V1("a/b/cpu.cfs_quota_us"), "-1\n", V1("a/b/cpu.cfs_period_us"),
                           "100000\n"),
                     1);
}

static void what_is_absent_or_garbled_is_no_quota(void **state) {
    (void)state;
    assert_int_equal(QUOTA("other/file", ""), SIZE_MAX);
    assert_int_equal(QUOTA(GROUPS, "\n0\n0:\n", V2("cpu.max"), "100000 100000\n"), SIZE_MAX);
    assert_int_equal(QUOTA(GROUPS, "2:cpuset:/a\n", V1("a/cpu.cfs_quota_us"), "100000\n",
                           V1("a/cpu.cfs_period_us"), "100000\n"),
                     SIZE_MAX);
    const char *const limits[] = {"", "max 100000\n", "100000\n", "100000 0\n", "-1 -1\n"};
    for (size_t i = 0; i < FR_COUNT_OF(limits); i++)
        assert_int_equal(QUOTA(GROUPS, "0::/\n", V2("cpu.max"), limits[i]), SIZE_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_container_gets_the_whole_cores_that_it_pays_for),
        cmocka_unit_test(the_tightest_group_on_the_way_up_counts),
        cmocka_unit_test(what_is_absent_or_garbled_is_no_quota)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
