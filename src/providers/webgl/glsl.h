/* Kernels as GLSL ES 3.00.
 *
 * A buffer is a texture whose texels hold its bytes in order, row after row: RGBA32F for float32,
 * and RGBA32UI for the other types, whose bits a float might not keep. Buffer N is the sampler
 * `bN`, and its width is 2 to the power of `shifts[N]`. The uniforms are `words`. A draw has
 * `target`: its count of items, and the shift of the texture that it renders to. */
#ifndef FR_PROVIDERS_WEBGL_GLSL_H
#define FR_PROVIDERS_WEBGL_GLSL_H

#include "providers/gpu/source.h"
#include "providers/webgl/quads.h"

/* The text of both stages of a program, which are told apart by the macros VERTEX and FRAGMENT. It
 * lacks the line of the version. main.glsl says how each form is drawn. */
void fr_glsl_write(fr_gpu_source *source, const fr_gpu_code *code, const fr_quad_code *rewritten);

/* The number of the buffer that its FR_DO_STORE or FR_DO_REPORT writes to, or -1. */
int fr_glsl_target_of(const fr_gpu_code *code, fr_opcode opcode);

/* The text of the .glsl files beside this one, which the build embeds. */
extern const char fr_glsl_prelude_source[], fr_glsl_main_source[], fr_glsl_merge_source[];

#endif
