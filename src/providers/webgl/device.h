/* What the files of the WebGL backend share. */
#ifndef FR_PROVIDERS_WEBGL_DEVICE_H
#define FR_PROVIDERS_WEBGL_DEVICE_H

#include "providers/webgl/host.h"

typedef struct fr_webgl_device {
    fr_hosted_gpu hosted; /* first, so that pointers convert */
    size_t most_texels;   /* of a texture */

    /* For kernels that are drawn in tiles. Each is made on first need. */
    uint32_t merging_program, layers;
    size_t layer_texels;
} fr_webgl_device;

/* An address is only a texture's number. */
static inline uint32_t fr_webgl_texture_at(const void *address) {
    return (uint32_t)((uintptr_t)address / FR_DEVICE_ALIGNMENT);
}

/* ---- draws.c ---- */

fr_status fr_webgl_compile(fr_gpu *gpu, const fr_gpu_code *code, void **compiled, fr_error *err);
fr_status fr_webgl_launch(fr_webgl_device *device, const fr_gpu_launch *launch, fr_error *err);
void fr_webgl_release_layers(fr_webgl_device *device);

#endif
