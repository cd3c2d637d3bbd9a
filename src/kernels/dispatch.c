/* Chooses the instruction set. The one file here that is compiled only once. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/cpu.h"
#include "kernels/kernels.h"

extern const fr_kernels fr_kernels_scalar, fr_kernels_avx2, fr_kernels_avx2vnni, fr_kernels_avx512,
    fr_kernels_avx512vnni, fr_kernels_neon, fr_kernels_neondot;

static const struct {
    const fr_kernels *kernels;
    bool (*can_run)(void); /* NULL if every processor of the kind can */
} tables[] = {
    {&fr_kernels_scalar, NULL},
#ifdef FR_HAS_AVX2_KERNELS
    {&fr_kernels_avx2, fr_cpu_has_avx2},
#endif
#ifdef FR_HAS_AVX2VNNI_KERNELS
    {&fr_kernels_avx2vnni, fr_cpu_has_avx2_vnni},
#endif
#ifdef FR_HAS_AVX512_KERNELS
    {&fr_kernels_avx512, fr_cpu_has_avx512},
#endif
#ifdef FR_HAS_AVX512VNNI_KERNELS
    {&fr_kernels_avx512vnni, fr_cpu_has_avx512_vnni},
#endif
#ifdef FR_HAS_NEON_KERNELS
    {&fr_kernels_neon, NULL},
    {&fr_kernels_neondot, fr_cpu_has_neon_dot},
#endif
};

const fr_kernels *fr_kernels_at(size_t index) {
    for (size_t i = 0; i < FR_COUNT_OF(tables); i++)
        if ((!tables[i].can_run || tables[i].can_run()) && index-- == 0)
            return tables[i].kernels;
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
