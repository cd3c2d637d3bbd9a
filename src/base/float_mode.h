/* How the calling thread's processor rounds, and whether it takes denormal numbers for zero. */
#ifndef FR_BASE_FLOAT_MODE_H
#define FR_BASE_FLOAT_MODE_H

#include "base/common.h"

typedef uint64_t fr_float_mode;

#if defined(__x86_64__)
#define FR_FLUSH_DENORMALS ((fr_float_mode)0x8040) /* MXCSR's FTZ and DAZ */

static inline fr_float_mode fr_float_mode_get(void) {
    return __builtin_ia32_stmxcsr();
}

static inline void fr_float_mode_set(fr_float_mode mode) {
    __builtin_ia32_ldmxcsr((unsigned)mode);
}
#elif defined(__aarch64__)
#define FR_FLUSH_DENORMALS ((fr_float_mode)1 << 24) /* FPCR's FZ */

static inline fr_float_mode fr_float_mode_get(void) {
    fr_float_mode mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static inline void fr_float_mode_set(fr_float_mode mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}
#else
#define FR_FLUSH_DENORMALS ((fr_float_mode)0)

static inline fr_float_mode fr_float_mode_get(void) {
    return 0;
}

static inline void fr_float_mode_set(fr_float_mode mode) {
    (void)mode;
}
#endif

#endif
