/* Memory, time and folders on POSIX. */
#include "system.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

#include "text.h"

void *allocate(size_t count, size_t item_size) {
    void *memory = calloc(count ? count : 1, item_size);
    if (!memory) {
        fail("out of memory");
        exit(EXIT_FAILURE);
    }
    return memory;
}

char *format_text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = allocate(size, 1);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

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
