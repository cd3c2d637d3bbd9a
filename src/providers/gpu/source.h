/* Printing a kernel description in a shading language. A renderer is a table of spellings, and a
 * few lines that declare the buffers and uniforms around them. */
#ifndef FR_PROVIDERS_GPU_SOURCE_H
#define FR_PROVIDERS_GPU_SOURCE_H

#include "base/arena.h"
#include "providers/gpu/kernel.h"

/* Text that grows in an arena, and is terminated once anything has been added. */
typedef struct fr_gpu_source {
    fr_arena *arena;
    FR_VECTOR(char) text;
    bool has_failed; /* for want of memory */
} fr_gpu_source;

void fr_gpu_source_add(fr_gpu_source *source, const char *text);

/* For less than a line. */
FR_PRINTF(2) void fr_gpu_source_format(fr_gpu_source *source, const char *format, ...);

/* In a spelling, $a, $b and $c are the operands as terms, and $A and $B as numbers; $L is a
 * literal's bits in hexadecimal; $v is the instruction's own term, and $t its type. */
typedef struct fr_gpu_dialect {
    const char *types[FR_TERM_TYPE_COUNT];
    const char *definition; /* what comes before an expression, to name its value */

    /* By opcode, then by the instruction's variant. A NULL spelling stands for the first. */
    const char *spellings[FR_OPCODE_COUNT][FR_TERM_TYPE_COUNT];

    /* By element type, in place of those. NULL stands for FR_UNDEFINED's. */
    const char *loads[FR_DTYPE_COUNT], *narrowings[FR_DTYPE_COUNT], *stores[FR_DTYPE_COUNT];
} fr_gpu_dialect;

/* These add a line for each instruction. */
void fr_gpu_source_add_instruction(fr_gpu_source *source, const fr_instruction *instruction,
                                   int term, const fr_gpu_dialect *dialect);
void fr_gpu_source_add_code(fr_gpu_source *source, const fr_gpu_code *code,
                            const fr_gpu_dialect *dialect);

#endif
