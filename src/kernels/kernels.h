/* The table of kernels for one instruction set.
 *
 * Kernels work on pointers, sizes and strides (in elements). They keep no state, allocate nothing,
 * need no alignment beyond the element's, and touch no byte outside their operands. An element's
 * result does not depend on its position in a vector, so callers may cut a range anywhere. */
#ifndef FR_KERNELS_KERNELS_H
#define FR_KERNELS_KERNELS_H

#include "base/common.h"

typedef struct fr_kernels {
    const char *isa;
#define FR_GROUP(name) const struct fr_##name##_kernels *name;
#include "kernels/groups.inc"
#undef FR_GROUP
} fr_kernels;

/* The tables that this CPU can run, slowest first; NULL past the end. */
const fr_kernels *fr_kernels_at(size_t index);

/* The best of them, or the one that the environment variable FERRULE_ISA names. */
const fr_kernels *fr_kernels_get(void);

#endif
