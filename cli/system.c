/* Time, files and signals on POSIX. */
#include "system.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "text.h"

void prepare_console(void) {}

double monotonic_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* 0 where there is no /proc. */
static int64_t peak_kib_from_proc(void) {
    static const char field[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        return 0;
    int64_t kib = 0;
    for (char line[256]; !kib && fgets(line, sizeof line, status);)
        if (strncmp(line, field, strlen(field)) == 0)
            kib = strtoll(line + strlen(field), NULL, 10);
    fclose(status);
    return kib;
}

int64_t peak_memory_bytes(void) {
    /* On Linux, getrusage also counts the program that started this one. */
    const int64_t kib = peak_kib_from_proc();
    struct rusage usage;
    if (kib || getrusage(RUSAGE_SELF, &usage) != 0)
        return kib * 1024;
#ifdef __APPLE__
    return usage.ru_maxrss;
#else
    return (int64_t)usage.ru_maxrss * 1024;
#endif
}

const char *file_name_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool names_a_device(const char *name) {
    (void)name;
    return false;
}

static bool make_one_folder(const char *path) {
    struct stat status;
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode) || fail("'%s' exists and is not a folder", path);
    return mkdir(path, 0777) == 0 || errno == EEXIST ||
           fail("cannot create the folder '%s': %s", path, strerror(errno));
}

bool make_folder(const char *path) {
    char *prefix = format_text("%s", path);
    bool ok = true;
    for (char *slash = strchr(prefix, '/'); ok && slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        ok = slash == prefix || make_one_folder(prefix);
        *slash = '/';
    }
    free(prefix);
    return ok && make_one_folder(path);
}

bool write_file(const char *path, void (*write)(FILE *stream, const void *data), const void *data) {
    /* A link stays a link, and a pipe or a device is written to, not replaced. */
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    char *resolved = exists && S_ISREG(status.st_mode) ? realpath(path, NULL) : NULL;
    const char *target = resolved ? resolved : path;
    char *draft = exists && !resolved ? NULL : format_text("%s.%ld.tmp", target, (long)getpid());
    FILE *stream = draft ? fopen(draft, "wx") : fopen(path, "w");
    const bool has_draft = draft && stream;
    bool ok = stream != NULL;
    if (stream && resolved)
        fchmod(fileno(stream), status.st_mode & 0777);
    if (stream) {
        write(stream, data);
        ok = !ferror(stream);
        ok = fclose(stream) == 0 && ok && (!draft || rename(draft, target) == 0);
    }
    if (!ok)
        fail("cannot write '%s': %s", path, strerror(errno));
    if (!ok && has_draft)
        remove(draft);
    free(draft);
    free(resolved);
    return ok;
}

/* A signal handler can reach only what is static. */
static struct {
    fr_run_options *_Atomic options;
    atomic_bool has_come;
} interrupt;

static void note_interrupt(int signal_number) {
    (void)signal_number;
    interrupt.has_come = true;
    fr_run_options_set_terminate(interrupt.options, true);
}

void catch_interrupt(fr_run_options *options) {
    struct sigaction action;
    if (sigaction(SIGINT, NULL, &action) != 0 || action.sa_handler == SIG_IGN)
        return; /* as it is in a script's background job */
    interrupt.options = options;
    action = (struct sigaction){.sa_handler = note_interrupt, .sa_flags = SA_RESETHAND};
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
}

void deliver_interrupt(void) {
    if (interrupt.options)
        signal(SIGINT, SIG_DFL);
    if (!interrupt.has_come)
        return;
    fail("interrupted");
    raise(SIGINT);
}

bool was_interrupted(void) {
    return interrupt.has_come;
}
