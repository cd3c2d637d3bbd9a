/* Time, files, the console and Ctrl-C on Windows. The program's manifest makes the narrow functions
 * take UTF-8. */
#include "../system.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#include <psapi.h>

#include "../text.h"

static UINT console_code_page;

static void restore_console(void) {
    if (console_code_page) {
        fflush(stdout);
        SetConsoleOutputCP(console_code_page);
    }
}

/* The code page belongs to the console, and would outlast the program. */
void prepare_console(void) {
    console_code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    atexit(restore_console);
}

double monotonic_seconds(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (double)ticks.QuadPart / (double)rate.QuadPart;
}

int64_t peak_memory_bytes(void) {
    PROCESS_MEMORY_COUNTERS counters;
    return GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters)
               ? (int64_t)counters.PeakWorkingSetSize
               : 0;
}

const char *file_name_of(const char *path) {
    for (const char *c = path; *c; c++)
        if (strchr("/\\:", *c))
            path = c + 1;
    return path;
}

bool names_a_device(const char *name) {
    static const char *const devices[] = {"aux", "con", "nul", "prn"}, *const ports[] = {"com",
                                                                                         "lpt"};
    const size_t size = strcspn(name, ".");
    for (size_t i = 0; size == 3 && i < ARRAYSIZE(devices); i++)
        if (_strnicmp(name, devices[i], 3) == 0)
            return true;
    for (size_t i = 0; size == 4 && i < ARRAYSIZE(ports); i++)
        if (_strnicmp(name, ports[i], 3) == 0 && name[3] >= '0' && name[3] <= '9')
            return true;
    return false;
}

static bool fail_with_last_error(const char *action, const char *path) {
    const DWORD code = GetLastError();
    const DWORD flags =
        FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    char words[512];
    if (!FormatMessageA(flags, NULL, code, 0, words, sizeof words, NULL))
        snprintf(words, sizeof words, "error %lu", code);
    return fail("cannot %s '%s': %s", action, path, words);
}

bool make_folder(const char *path) {
    char *prefix = format_text("%s", path);
    for (char *slash = prefix; (slash = strpbrk(slash, "/\\")); *slash++ = '\\') {
        *slash = '\0';
        CreateDirectoryA(prefix, NULL); /* a failure that matters fails the last one too */
    }
    free(prefix);
    const DWORD attributes = GetFileAttributesA(path);
    if (attributes != INVALID_FILE_ATTRIBUTES)
        return (attributes & FILE_ATTRIBUTE_DIRECTORY) ||
               fail("'%s' exists and is not a folder", path);
    return CreateDirectoryA(path, NULL) || fail_with_last_error("create the folder", path);
}

static bool fill(const char *file, void (*write)(FILE *stream, const void *data),
                 const void *data) {
    FILE *stream = fopen(file, "wb");
    if (!stream)
        return false;
    write(stream, data);
    const bool ok = !ferror(stream);
    return fclose(stream) == 0 && ok;
}

bool write_file(const char *path, void (*write)(FILE *stream, const void *data), const void *data) {
    /* A link stays a link, and a pipe or a device is written to, not replaced. */
    const bool is_device = names_a_device(file_name_of(path)) || strncmp(path, "\\\\.\\", 4) == 0;
    const DWORD attributes = is_device ? INVALID_FILE_ATTRIBUTES : GetFileAttributesA(path);
    const bool is_link =
        attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_REPARSE_POINT);
    char *draft =
        is_device || is_link ? NULL : format_text("%s.%lu.tmp", path, GetCurrentProcessId());
    bool ok = fill(draft ? draft : path, write, data) ||
              fail("cannot write '%s': %s", path, strerror(errno));
    if (ok && draft && !MoveFileExA(draft, path, MOVEFILE_REPLACE_EXISTING))
        ok = fail_with_last_error("write", path);
    if (!ok && draft)
        remove(draft);
    free(draft);
    return ok;
}

/* The handler runs on a thread of its own, and can reach only what is static. */
static struct {
    SRWLOCK lock; /* keeps the options alive */
    fr_run_options *options;
    atomic_bool has_come;
} interrupt;

static BOOL WINAPI note_interrupt(DWORD event) {
    AcquireSRWLockExclusive(&interrupt.lock);
    const bool is_caught =
        event == CTRL_C_EVENT && interrupt.options && !atomic_exchange(&interrupt.has_come, true);
    if (is_caught)
        fr_run_options_set_terminate(interrupt.options, true);
    else if (console_code_page)
        SetConsoleOutputCP(console_code_page);
    ReleaseSRWLockExclusive(&interrupt.lock);
    return is_caught;
}

void catch_interrupt(fr_run_options *options) {
    interrupt.options = options;
    SetConsoleCtrlHandler(note_interrupt, TRUE);
}

void deliver_interrupt(void) {
    AcquireSRWLockExclusive(&interrupt.lock);
    interrupt.options = NULL;
    ReleaseSRWLockExclusive(&interrupt.lock);
    if (!interrupt.has_come)
        return;
    fail("interrupted");
    exit((int)CONTROL_C_EXIT);
}

bool was_interrupted(void) {
    return interrupt.has_come;
}
