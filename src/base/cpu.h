/* What the processor offers to this process. */
#ifndef FR_BASE_CPU_H
#define FR_BASE_CPU_H

#include "base/common.h"

/* AVX2 with FMA and F16C, enabled by the operating system. Only on x86-64. */
bool fr_cpu_has_avx2(void);

/* Those, and AVX-512 F, BW, DQ and VL. False on other processors. */
bool fr_cpu_has_avx512(void);

/* An instruction set with its dot products of integers. Each exists only on its own processors. */
bool fr_cpu_has_avx2_vnni(void);
bool fr_cpu_has_avx512_vnni(void);
bool fr_cpu_has_neon_dot(void);

/* The least of the physical cores, the affinity mask and the container's quota; at least 1. */
size_t fr_cpu_usable_cores(void);

/* The whole cores that the cgroup's quota pays for: at least 1, and SIZE_MAX without one. `root`
 * holds proc and sys, and is "" but in tests. Only on Linux. */
size_t fr_cpu_quota_cores(const char *root);

/* Tells the core that the caller is spinning. */
static inline void fr_cpu_relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

#endif
