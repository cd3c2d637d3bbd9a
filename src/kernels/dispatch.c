/* Chooses the instruction set. The one file here that is compiled only once. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/cpu.h"
#include "kernels/kernels.h"

extern const fr_kernels fr_kernels_scalar, fr_kernels_avx2, fr_kernels_avx512,
    fr_kernels_avx512vnni, fr_kernels_neon;

const fr_kernels *fr_kernels_at(size_t index) {
    if (index == 0)
        return &fr_kernels_scalar;
#ifdef FR_HAS_AVX2_KERNELS
    if (index == 1 && fr_cpu_has_avx2())
        return &fr_kernels_avx2;
#endif
#ifdef FR_HAS_AVX512_KERNELS
    if (index == 2 && fr_cpu_has_avx512())
        return &fr_kernels_avx512;
#endif
#ifdef FR_HAS_AVX512VNNI_KERNELS
    if (index == 3 && fr_cpu_has_avx512_vnni())
        return &fr_kernels_avx512vnni;
#endif
#ifdef FR_HAS_NEON_KERNELS
    if (index == 1)
        return &fr_kernels_neon;
#endif
    return NULL;
}

static const fr_kernels *choose(const char *cap) {
    const fr_kernels *best = fr_kernels_at(0);
    for (size_t i = 1; !(cap && strcmp(best->isa, cap) == 0) && fr_kernels_at(i); i++)
        best = fr_kernels_at(i);
    return best;
}

const fr_kernels *fr_kernels_get(void) {
    static _Atomic(const fr_kernels *) chosen;
    if (!atomic_load(&chosen))
        atomic_store(&chosen, choose(getenv("FERRULE_ISA")));
    return atomic_load(&chosen);
}
