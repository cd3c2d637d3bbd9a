/* Rewrites a kernel so that one invocation does the work of several items, as a fragment must to
 * fill its texel.
 *
 * A quad is four elements from a multiple of four. The code is copied for each item, and what the
 * copies have in common is then done once: indices that differ only within a quad share their
 * arithmetic, and one fetch serves all their loads. Short inner loops take four turns at a time, to
 * the same end. So the plain sums of a product or a convolution need 5 fetches for 16 terms, and in
 * a tile of four rows, 8 for 64. */
#ifndef FR_PROVIDERS_WEBGL_QUADS_H
#define FR_PROVIDERS_WEBGL_QUADS_H

#include "base/arena.h"
#include "providers/gpu/kernel.h"

#define FR_QUAD 4
#define FR_TILE (FR_QUAD * FR_QUAD)

/* What rewritten code assumes of a uniform. Sizes that are alike in this share their code. */
typedef enum fr_size_kind { FR_SIZE_ANY, FR_SIZE_ZERO, FR_SIZE_ONE, FR_SIZE_FOURFOLD } fr_size_kind;

/* Gives an fr_size_kind for each uniform. */
void fr_quads_classify(const fr_gpu_code *code, const uint32_t *uniforms, uint8_t *kinds);

/* The uniform that says how many items make a row, or -1 unless those are whole quads. */
int fr_quads_row_length(const fr_gpu_code *code, const uint8_t *kinds);

typedef enum fr_quad_form {
    FR_FORM_PAIR,   /* two items from FR_DO_ITEM */
    FR_FORM_QUAD,   /* four */
    FR_FORM_TILE,   /* a quad of each of four rows; tiles count along such bands, in fours */
    FR_FORM_FAULTS, /* a quad, whose results are what its items report, or 0 */
} fr_quad_form;

/* Rewritten code has two more opcodes, and no FR_DO_STORE or FR_DO_REPORT. Its FR_DO_LOOP counts in
 * steps of B, and its FR_DO_QUOTIENT divides by the term b. Any index is safe to load from. */
enum {
    FR_DO_FETCH = FR_OPCODE_COUNT, /* the quad of buffer A that holds element b */
    FR_DO_PICK,                    /* element `variant` of b, which came from buffer A */
};

typedef struct fr_quad_code {
    FR_VECTOR(fr_instruction) instructions;
    fr_quad_form form;
    fr_term results[FR_TILE];
    int result_count;
    int inner_fetch_count; /* in the most deeply nested loops; 0 if there is no loop */
} fr_quad_code;

/* False when out of memory. */
bool fr_quads_rewrite(const fr_gpu_code *code, const uint8_t *kinds, fr_quad_form form,
                      fr_arena *arena, fr_quad_code *rewritten);

#endif
