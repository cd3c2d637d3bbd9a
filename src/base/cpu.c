#include "base/cpu.h"

#if defined(__x86_64__)
#include <cpuid.h>

/* The builtin counts a feature only if XCR0 shows that the system saves its registers. */
bool fr_cpu_has_avx2(void) {
    unsigned eax, ebx, ecx, edx;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

bool fr_cpu_has_avx2_vnni(void) {
    unsigned eax, ebx, ecx, edx;
    return fr_cpu_has_avx2() && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) &&
           (eax & bit_AVXVNNI);
}

bool fr_cpu_has_avx512(void) {
    return fr_cpu_has_avx2() && __builtin_cpu_supports("avx512f") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl");
}

bool fr_cpu_has_avx512_vnni(void) {
    return fr_cpu_has_avx512() && __builtin_cpu_supports("avx512vnni");
}
#else
bool fr_cpu_has_avx512(void) {
    return false;
}
#endif

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

bool fr_cpu_has_neon_dot(void) {
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
}
#elif defined(__aarch64__)
bool fr_cpu_has_neon_dot(void) {
#ifdef __ARM_FEATURE_DOTPROD
    return true;
#else
    return false;
#endif
}
#endif

#if defined(__linux__)
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LINE_BYTES 512

/* The two numbers that start a file; each is 0 if it is absent, or a word such as "max". */
typedef struct numbers {
    long first, second;
    bool is_readable;
} numbers;

FR_PRINTF(1) static numbers read_numbers(const char *path_format, ...) {
    char path[2 * LINE_BYTES], line[LINE_BYTES], *rest;
    va_list args;
    va_start(args, path_format);
    vsnprintf(path, sizeof path, path_format, args);
    va_end(args);
    FILE *file = fopen(path, "re");
    numbers found = {.is_readable = file && fgets(line, sizeof line, file)};
    if (file)
        fclose(file);
    if (found.is_readable) {
        found.first = strtol(line, &rest, 10);
        found.second = strtol(rest, NULL, 10);
    }
    return found;
}

/* Hardware threads of one core share its first sibling. */
static size_t allowed_physical_cores(void) {
    cpu_set_t allowed, cores;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return (size_t)FR_MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    CPU_ZERO(&cores);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        const numbers siblings =
            read_numbers("/sys/devices/system/cpu/cpu%zu/topology/thread_siblings_list", cpu);
        CPU_SET(siblings.is_readable ? (size_t)siblings.first : cpu, &cores);
    }
    return (size_t)CPU_COUNT(&cores);
}

/* A quota that is not positive ("max", -1) is no limit. */
static size_t cores_of_quota(long quota, long period) {
    return quota > 0 && period > 0 ? (size_t)(quota / period) : SIZE_MAX;
}

static size_t cores_of_group(const char *root, const char *group, bool is_v2) {
    if (is_v2) {
        const numbers limit = read_numbers("%s/sys/fs/cgroup%s/cpu.max", root, group);
        return cores_of_quota(limit.first, limit.second);
    }
    return cores_of_quota(
        read_numbers("%s/sys/fs/cgroup/cpu%s/cpu.cfs_quota_us", root, group).first,
        read_numbers("%s/sys/fs/cgroup/cpu%s/cpu.cfs_period_us", root, group).first);
}

static bool lists_cpu(char *controllers) {
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

/* A line is "NUMBER:CONTROLLERS:GROUP", with no controllers in version 2. The tightest quota on the
 * way up applies; a container sees its own group at the top. */
static size_t cores_of_membership(const char *root, char *line) {
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    size_t cores = SIZE_MAX;
    const bool is_v2 = line && !*controllers;
    if (!line || (!is_v2 && !lists_cpu(controllers)))
        return cores;
    for (char *end = line + strcspn(line, "\n"); end; end = strrchr(line, '/')) {
        *end = '\0';
        const size_t limit = cores_of_group(root, line, is_v2);
        cores = FR_MIN(cores, limit);
    }
    return cores;
}

size_t fr_cpu_quota_cores(const char *root) {
    char line[LINE_BYTES];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");
    size_t cores = SIZE_MAX;
    while (file && fgets(line, sizeof line, file)) {
        const size_t limit = cores_of_membership(root, line);
        cores = FR_MIN(cores, limit);
    }
    if (file)
        fclose(file);
    return FR_MAX(cores, 1);
}

size_t fr_cpu_usable_cores(void) {
    const size_t cores = allowed_physical_cores(), quota = fr_cpu_quota_cores("");
    return FR_MAX(FR_MIN(cores, quota), 1);
}
#elif !defined(_WIN32) /* see windows/cores.c */
#include <unistd.h>

size_t fr_cpu_usable_cores(void) {
    return (size_t)FR_MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
}
#endif
