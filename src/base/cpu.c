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
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LINE_BYTES 512

/* Reads the first line that starts with `prefix`. */
static bool read_line(const char *path, const char *prefix, char line[LINE_BYTES]) {
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool found = false;
    while (!found && fgets(line, LINE_BYTES, file))
        found = strncmp(line, prefix, strlen(prefix)) == 0;
    fclose(file);
    return found;
}

static long read_number(const char *path, long fallback) {
    char line[LINE_BYTES];
    return read_line(path, "", line) ? strtol(line, NULL, 10) : fallback;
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
        char path[96];
        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%zu/topology/thread_siblings_list",
                 cpu);
        CPU_SET((size_t)read_number(path, (long)cpu), &cores);
    }
    return (size_t)CPU_COUNT(&cores);
}

/* A quota that is not positive ("max", -1) is no limit. */
static size_t cores_of_quota(long quota, long period) {
    return quota > 0 && period > 0 ? (size_t)(quota / period) : SIZE_MAX;
}

/* In cgroup v2 the tightest quota on the way up from the process's own group applies. */
static size_t quota_cores(void) {
    size_t cores = cores_of_quota(read_number("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", 0),
                                  read_number("/sys/fs/cgroup/cpu/cpu.cfs_period_us", 0));
    char group[LINE_BYTES];
    if (!read_line("/proc/self/cgroup", "0::", group))
        return cores;
    for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
        *end = '\0';
        char path[LINE_BYTES + 32], line[LINE_BYTES], *period;
        snprintf(path, sizeof path, "/sys/fs/cgroup%s/cpu.max", group + strlen("0::"));
        if (!read_line(path, "", line))
            continue;
        const long quota = strtol(line, &period, 10);
        const size_t limit = cores_of_quota(quota, strtol(period, NULL, 10));
        cores = FR_MIN(cores, limit);
    }
    return cores;
}

size_t fr_cpu_usable_cores(void) {
    const size_t cores = allowed_physical_cores(), quota = quota_cores();
    return FR_MAX(FR_MIN(cores, quota), 1);
}
#elif !defined(_WIN32) /* see windows/cores.c */
#include <unistd.h>

size_t fr_cpu_usable_cores(void) {
    return (size_t)FR_MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
}
#endif
