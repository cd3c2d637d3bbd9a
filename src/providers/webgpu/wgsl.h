/* Kernels as WGSL, and the dispatches that commands become. Nothing here knows how the device is
 * reached, and nothing needs more than WebGPU's default limits. Where the device `has_halves`,
 * float16 is loaded and stored as such; elsewhere it is packed into words.
 *
 * A shader's entry point is `run`. Its bindings, in group 0, are its buffers and then its uniforms.
 * Workgroups are numbered across x and then y, and those beyond the dispatch's count do nothing. */
#ifndef FR_PROVIDERS_WEBGPU_WGSL_H
#define FR_PROVIDERS_WEBGPU_WGSL_H

#include "providers/gpu/backend.h"
#include "providers/gpu/source.h"

#define FR_WGSL_MOST_LANES 256
#define FR_WGSL_MOST_DEPTH 128

/* Of every shader's binding of its uniforms. */
#define FR_WGSL_UNIFORM_WORDS 448

void fr_wgsl_write_code(fr_gpu_source *source, const fr_gpu_code *code, bool has_halves);

/* What tells the shaders of attention apart, as a key for fr_gpu_recall. */
typedef struct fr_wgsl_attention {
    int32_t zero, dtype, depth, mask_count, mask_kinds[FR_MOST_SCORE_MASKS];
} fr_wgsl_attention;

fr_wgsl_attention fr_wgsl_attention_of(const fr_gpu_attention *attention);
void fr_wgsl_write_attention(fr_gpu_source *source, const fr_wgsl_attention *form, bool has_halves);

typedef struct fr_wgsl_dispatch {
    void *compiled;
    uint32_t group_count, buffer_count, uniform_count;
    fr_gpu_buffer buffers[FR_GPU_MOST_BUFFERS];
    uint32_t uniforms[FR_WGSL_UNIFORM_WORDS];
} fr_wgsl_dispatch;

/* For a launch or an attention. */
void fr_wgsl_describe_dispatch(const fr_gpu_command *command, fr_wgsl_dispatch *dispatch);

/* The text of the .wgsl files beside this one, which the build embeds. */
extern const char fr_wgsl_prelude_source[], fr_wgsl_functions_source[], fr_wgsl_attention_source[];

#endif
