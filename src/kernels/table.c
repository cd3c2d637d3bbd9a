/* Gathers one instruction set's groups of kernels. */
#include "kernels/kernels.h"
#include "kernels/simd/simd.h"

#define FR_GROUP(name) extern const struct fr_##name##_kernels FR_KERNEL(fr_##name##_kernels);
#include "kernels/groups.inc"
#undef FR_GROUP

const fr_kernels FR_KERNEL(fr_kernels) = {
    .isa = FR_ISA_NAME,
#define FR_GROUP(name) .name = &FR_KERNEL(fr_##name##_kernels),
#include "kernels/groups.inc"
#undef FR_GROUP
};

#ifdef __wasm__
/* A module has this table alone: the host chooses among modules. */
const fr_kernels *fr_kernels_get(void) {
    return &FR_KERNEL(fr_kernels);
}
#endif
