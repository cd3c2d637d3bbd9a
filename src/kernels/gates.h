/* The element-wise arithmetic of recurrent cells. `y` may be any of the operands. */
#ifndef FR_KERNELS_GATES_H
#define FR_KERNELS_GATES_H

#include "base/common.h"

typedef struct fr_gate_arithmetic {
    /* y = a + b */
    void (*add)(void *y, const void *a, const void *b, size_t count);
    /* y = a b + c, where `c` may be NULL */
    void (*multiply_add)(void *y, const void *a, const void *b, const void *c, size_t count);
    /* y = (1 - gate) a + gate b */
    void (*mix)(void *y, const void *gate, const void *a, const void *b, size_t count);
} fr_gate_arithmetic;

typedef struct fr_gates_kernels {
    fr_gate_arithmetic f32, f64;
} fr_gates_kernels;

#endif
