/* Products of a few rows with weights of 16 bits, which are widened in registers. The panels are
 * gemm.h's, never paired, with elements of half the size; the results have the same bits. */
#ifndef FR_KERNELS_HALF_GEMM_H
#define FR_KERNELS_HALF_GEMM_H

#include "kernels/gemm.h"

/* With more rows, it pays to widen each weight only once. */
#define FR_HALF_GEMM_MOST_ROWS 3

typedef struct fr_half_gemm_kernels {
    /* By whether the weights are bfloat16 and not float16, and by the number of rows less one. */
    void (*strip[2][FR_HALF_GEMM_MOST_ROWS])(const fr_gemm_strip *strip);

    bool converts_f16; /* in one instruction */

    void (*widen)(float *wide, const uint16_t *rows, size_t row_count, bool is_brain);
} fr_half_gemm_kernels;

#endif
