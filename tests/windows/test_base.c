/* What src/base/windows does with paths, files, DLLs and threads. Each test has a fresh current
 * folder. */
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <windows.h>

#include "../unit/testing.h"
#include "base/clock.h"
#include "base/cpu.h"
#include "base/file.h"
#include "base/library.h"
#include "base/pool.h"
#include "base/thread.h"
#include "formats/source.h"

static fr_arena arena;
static fr_error err;

static int enter_new_folder(void **state) {
    (void)state;
    arena = fr_arena_make(&fr_system_allocator);
    const char *folder =
        fr_arena_format(&arena, "%s/ferrule-%lld", fr_path_from_environment(&arena, "TEMP"),
                        (long long)fr_wall_clock_ns());
    return fr_folder_create(&arena, folder, &err) != FR_OK || !SetCurrentDirectoryA(folder);
}

static int free_arena(void **state) {
    (void)state;
    fr_arena_deinit(&arena);
    return 0;
}

static fr_status write_text(const char *path, const char *text) {
    return fr_file_write(path, &(fr_string){text, strlen(text)}, 1, &err);
}

static void assert_holds(const char *path, const char *text) {
    fr_file file;
    assert_int_equal(fr_file_open(path, &fr_system_allocator, &file, &err), FR_OK);
    assert_string_equal(fr_arena_text(&arena, file.bytes, file.size), text);
    fr_file_close(&file);
}

static int count_files(const wchar_t *pattern) {
    WIN32_FIND_DATAW found;
    HANDLE search = FindFirstFileW(pattern, &found);
    if (search == INVALID_HANDLE_VALUE)
        return 0;
    int count = 1;
    while (FindNextFileW(search, &found))
        count++;
    FindClose(search);
    return count;
}

static void names_are_utf8(void **state) {
    (void)state;
    assert_int_equal(write_text("é模🔢.bin", "one"), FR_OK);
    assert_int_equal(count_files(L"é模🔢.bin"), 1);
    assert_holds(".\\é模🔢.bin", "one");
    assert_int_equal(write_text("\xe9.bin", ""), FR_INVALID_ARGUMENT);
    assert_non_null(strstr(err.message, "not UTF-8"));

    SetEnvironmentVariableW(L"FERRULE_TEST_FOLDER", L"C:\\模型");
    assert_string_equal(fr_path_from_environment(&arena, "FERRULE_TEST_FOLDER"), "C:\\模型");
    assert_null(fr_path_from_environment(&arena, "FERRULE_TEST_UNSET"));
}

static void paths_may_be_long(void **state) {
    (void)state;
    const char *folder = fr_arena_format(&arena, "%0200d/%0200d\\x/..", 1, 2), *resolved;
    assert_int_equal(fr_folder_create(&arena, folder, &err), FR_OK);
    const char *path = fr_arena_format(&arena, "%s/model.onnx", folder);
    assert_int_equal(write_text(path, "old"), FR_OK);
    assert_int_equal(write_text(path, "new"), FR_OK);
    assert_int_equal(fr_path_resolve(&arena, path, &resolved, &err), FR_OK);
    assert_memory_equal(resolved + 1, ":/", 2);
    assert_non_null(strstr(resolved, "0002/model.onnx"));
    assert_holds(resolved, "new");
}

static void failures_name_their_cause(void **state) {
    (void)state;
    fr_file file;
    assert_int_equal(fr_file_open("a/b", &fr_system_allocator, &file, &err), FR_NO_SUCH_FILE);
    assert_int_equal(fr_file_open("", &fr_system_allocator, &file, &err), FR_NO_SUCH_FILE);
    assert_int_equal(fr_file_open(".", &fr_system_allocator, &file, &err), FR_INVALID_ARGUMENT);
    assert_string_equal(err.message, "cannot open '.': it is a directory");
    assert_int_equal(write_text(".", ""), FR_INVALID_ARGUMENT);
    assert_false(fr_path_is_plain_file(".") || fr_path_is_plain_file("NUL"));
}

static void empty_files_and_devices_are_read(void **state) {
    (void)state;
    assert_int_equal(write_text("empty", ""), FR_OK);
    assert_holds("empty", "");
    assert_int_equal(write_text("NUL", "lost"), FR_OK);
    assert_holds("NUL", "");
}

static void a_mapped_file_is_replaced(void **state) {
    (void)state;
    fr_file file;
    assert_int_equal(write_text("model", "old"), FR_OK);
    assert_int_equal(fr_file_open("model", &fr_system_allocator, &file, &err), FR_OK);
    assert_int_equal(file.allocated_bytes, 0);
    assert_int_equal(write_text("model", "newer"), FR_OK);
    fr_file_evict(&file, file.bytes, file.size);
    assert_memory_equal(file.bytes, "old", 3);
    fr_file_close(&file);
    assert_holds("model", "newer");
    assert_int_equal(count_files(L".ferrule-*"), 0);
}

static void a_failure_replaces_nothing(void **state) {
    (void)state;
    const fr_string part = {"new", 3};
    const fr_file_contents files[] = {{"model", &part, 1}, {"absent/data", &part, 1}};
    assert_int_equal(write_text("model", "old"), FR_OK);
    assert_int_equal(fr_files_write(files, 2, &err), FR_NO_SUCH_FILE);
    assert_non_null(strstr(err.message, "cannot write 'absent/data': "));
    assert_holds("model", "old");
    assert_int_equal(count_files(L".ferrule-*"), 0);
}

static void folders_keep_their_drive(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"m", "."},
                                           {"a\\m", "a"},
                                           {"\\m", "\\"},
                                           {"C:m", "C:."},
                                           {"C:\\m", "C:\\"},
                                           {"C:/m", "C:/"},
                                           {"C:\\a/b\\m", "C:\\a/b"},
                                           {"\\\\host\\share\\m", "\\\\host\\share"}};
    for (size_t i = 0; i < FR_COUNT_OF(cases); i++) {
        assert_string_equal(fr_path_folder(&arena, cases[i][0]), cases[i][1]);
        assert_string_equal(fr_path_name(cases[i][0]), "m");
    }
}

static void external_data_stays_inside(void **state) {
    (void)state;
    static const char *const outside[] = {"..\\w", "a\\..\\..\\w",       "a/..\\../w", "\\w", "C:w",
                                          "C:\\w", "\\\\host\\share\\w", "w:stream"};
    for (size_t i = 0; i < FR_COUNT_OF(outside); i++)
        assert_false(fr_location_stays_inside(outside[i]));
    assert_true(fr_location_stays_inside("a\\..\\b/w"));
}

static fr_status load_ferrule(const char *file) {
    const char *(*version)(void) = NULL;
    const fr_library_symbol symbols[] = {{"fr_version", 0}, {0}};
    const char *const files[] = {"libferrule.so", file, NULL};
    FR_TRY(fr_library_load(&(fr_library){"Ferrule", "", files, symbols}, (void *)&version, &err));
    assert_string_equal(version(), FR_VERSION);
    return FR_OK;
}

static void dlls_are_not_sought_in_the_current_folder_or_on_path(void **state) {
    (void)state;
    assert_int_equal(load_ferrule("ferrule.dll"), FR_OK);
    wchar_t path[MAX_PATH];
    GetModuleFileNameW(GetModuleHandleW(L"ferrule.dll"), path, MAX_PATH);
    assert_true(CopyFileW(path, L"é.dll", TRUE));
    GetCurrentDirectoryW(MAX_PATH, path);
    SetEnvironmentVariableW(L"PATH", path);
    assert_int_equal(load_ferrule("é.dll"), FR_NOT_IMPLEMENTED);
    assert_non_null(strstr(err.message, "é.dll could not be loaded"));
    assert_int_equal(load_ferrule("./é.dll"), FR_OK);
}

static void the_wall_clock_starts_in_1970(void **state) {
    (void)state;
    const time_t before = time(NULL);
    const int64_t seconds = fr_wall_clock_ns() / 1000000000;
    assert_in_range(seconds, before - 1, time(NULL) + 1);
    /* The middle of July 2001, in any time zone. */
    const fr_time_stamp stamp = fr_time_stamp_of(995198400007000000);
    assert_memory_equal(stamp.text, "2001-07-1", 9);
    assert_string_equal(stamp.text + 16, "-00_007");
}

static void cores_follow_the_affinity_mask(void **state) {
    (void)state;
    DWORD_PTR allowed, present;
    assert_true(GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present));
    assert_in_range(fr_cpu_usable_cores(), 1, __builtin_popcountll(allowed));
    assert_true(SetProcessAffinityMask(GetCurrentProcess(), allowed & -allowed));
    assert_int_equal(fr_cpu_usable_cores(), 1);
    SetProcessAffinityMask(GetCurrentProcess(), allowed);
}

enum { THREADS = 4, COSTLY = 1000000 };

typedef struct meeting {
    atomic_int arrivals;
    int64_t ids[THREADS];
} meeting;

/* No item ends before all have started, so this returns only if every thread joins in. */
static void meet(const void *context, size_t begin, size_t end, size_t thread) {
    (void)begin, (void)end;
    meeting *m = (meeting *)context;
    m->ids[thread] = fr_thread_id();
    for (m->arrivals++; m->arrivals < THREADS;)
        fr_thread_yield();
}

static void sleeping_workers_wake_for_every_job(void **state) {
    (void)state;
    fr_pool *pool = fr_pool_create(&fr_system_allocator, THREADS, false);
    for (int job = 0; job < 20; job++) {
        meeting m = {0};
        fr_parallel(pool, THREADS, COSTLY, meet, &m);
        assert_int_equal(m.ids[0], fr_thread_id());
        for (size_t i = 0; i < THREADS; i++)
            for (size_t j = 0; j < i; j++)
                assert_int_not_equal(m.ids[i], m.ids[j]);
    }
    fr_pool_destroy(pool);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, enter_new_folder, free_arena)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(names_are_utf8),
        TEST(paths_may_be_long),
        TEST(failures_name_their_cause),
        TEST(empty_files_and_devices_are_read),
        TEST(a_mapped_file_is_replaced),
        TEST(a_failure_replaces_nothing),
        TEST(folders_keep_their_drive),
        TEST(external_data_stays_inside),
        TEST(dlls_are_not_sought_in_the_current_folder_or_on_path),
        TEST(the_wall_clock_starts_in_1970),
        TEST(cores_follow_the_affinity_mask),
        TEST(sleeping_workers_wake_for_every_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
