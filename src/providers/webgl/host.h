/* What the backend asks of bindings/js/src/wasm/webgl.ts. Textures and programs have numbers
 * from 1. A function that fails returns 0, and the host keeps the reason. */
#ifndef FR_PROVIDERS_WEBGL_HOST_H
#define FR_PROVIDERS_WEBGL_HOST_H

#include "providers/gpu/wasm/hosted.h"

#define FR_TEXEL_BYTES 16

typedef enum fr_texture_kind {
    FR_TEXTURE_BITS,
    FR_TEXTURE_FLOATS,
    FR_TEXTURE_LAYERS, /* four of floats, which a draw fills together */
} fr_texture_kind;

typedef struct fr_webgl_draw {
    uint32_t program, target;
    uint32_t texel_count, point_count; /* one of them is 0 */
    uint32_t item_count, word_count;
    uint32_t textures[FR_GPU_MOST_BUFFERS]; /* by buffer; 0 for one that is not read */
    uint32_t words[FR_GPU_MOST_UNIFORMS];
} fr_webgl_draw;

/* Of a texture: a power of two. */
FR_DEVICE_IMPORT(webgl_longest_side) uint32_t fr_webgl_longest_side(int device);

FR_DEVICE_IMPORT(webgl_create_texture)
uint32_t fr_webgl_create_texture(int device, fr_texture_kind kind, size_t texel_count);
FR_DEVICE_IMPORT(webgl_delete_texture) void fr_webgl_delete_texture(int device, uint32_t texture);

FR_DEVICE_IMPORT(webgl_upload)
void fr_webgl_upload(int device, uint32_t texture, const void *source, size_t size_bytes);
FR_DEVICE_IMPORT(webgl_download)
void fr_webgl_download(int device, void *target, uint32_t texture, size_t size_bytes);
FR_DEVICE_IMPORT(webgl_copy)
void fr_webgl_copy(int device, uint32_t target, uint32_t source, size_t size_bytes);

/* Takes text as glsl.h describes it. The same text gives the same program. */
FR_DEVICE_IMPORT(webgl_link) uint32_t fr_webgl_link(int device, const char *text, size_t size);

/* False if it failed. */
FR_DEVICE_IMPORT(webgl_draw) bool fr_webgl_execute(int device, const fr_webgl_draw *draw);

#endif
