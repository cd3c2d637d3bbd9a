/* The backend: textures for memory, and commands that the host executes as they are submitted. */
#include "providers/webgl/webgl.h"

#include "providers/webgl/device.h"

_Static_assert(FR_GPU_MOST_BUFFERS == 16, "WebGL 2 promises as many samplers, and the host agrees");

/* Keeps the bytes of a texture within what JavaScript and the module can count. */
#define MOST_SIDE 8192

/* Of a long fold. One fragment then has to fold as many totals. */
#define MOST_LANES 256

static fr_status allocate_texture(fr_gpu *gpu, fr_texture_kind kind, size_t size_bytes,
                                  void **address, fr_error *err) {
    const fr_webgl_device *device = (fr_webgl_device *)gpu;
    const size_t texel_count = size_bytes / FR_TEXEL_BYTES;
    if (texel_count > device->most_texels)
        return fr_fail(err, FR_PROVIDER_FAIL,
                       "a tensor needs %zu bytes, but WebGL's largest texture here has %zu; use "
                       "smaller inputs, or the wasm provider",
                       size_bytes, device->most_texels * FR_TEXEL_BYTES);
    const uint32_t texture = fr_webgl_create_texture(device->hosted.number, kind, texel_count);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is never read */
    *address = (void *)((uintptr_t)texture * FR_DEVICE_ALIGNMENT);
    return texture ? FR_OK : fr_fail(err, FR_FAIL, "WebGL made no texture");
}

static fr_status allocate(fr_gpu *gpu, size_t size_bytes, void **address, fr_error *err) {
    return allocate_texture(gpu, FR_TEXTURE_BITS, size_bytes, address, err);
}

static fr_status allocate_floats(fr_gpu *gpu, size_t size_bytes, void **address, fr_error *err) {
    return allocate_texture(gpu, FR_TEXTURE_FLOATS, size_bytes, address, err);
}

static void release(fr_gpu *gpu, void *address) {
    fr_webgl_delete_texture(((fr_hosted_gpu *)gpu)->number, fr_webgl_texture_at(address));
}

static void transfer(int device, const fr_transfer *it) {
    const uint32_t target = fr_webgl_texture_at(it->target),
                   source = fr_webgl_texture_at(it->source);
    switch (it->direction) {
    case FR_TO_DEVICE: fr_webgl_upload(device, target, it->source, it->size_bytes); break;
    case FR_TO_HOST: fr_webgl_download(device, it->target, source, it->size_bytes); break;
    case FR_WITHIN_DEVICE: fr_webgl_copy(device, target, source, it->size_bytes); break;
    }
}

static fr_status submit(fr_gpu_stream *stream, const fr_gpu_command *commands, size_t size_bytes,
                        fr_error *err) {
    fr_webgl_device *device = (fr_webgl_device *)fr_hosted_gpu_of(stream);
    FR_EACH_COMMAND (command, commands, size_bytes) {
        if (command->kind == FR_GPU_TRANSFER)
            transfer(device->hosted.number, fr_gpu_command_details(command));
        else
            FR_TRY(fr_webgl_launch(device, fr_gpu_command_details(command), err));
    }
    return FR_OK;
}

static void close_stream(fr_gpu_stream *stream) {
    fr_webgl_release_layers((fr_webgl_device *)fr_hosted_gpu_of(stream));
}

static void describe(fr_hosted_gpu *hosted) {
    const uint32_t host_side = fr_webgl_longest_side(hosted->number);
    const size_t side = FR_MIN(host_side, MOST_SIDE);
    ((fr_webgl_device *)hosted)->most_texels = side * side;
    fr_gpu_backend *backend = &hosted->backend;
    backend->long_name = "WebGLExecutionProvider";
    backend->dtypes = FR_GPU_DTYPES;
    backend->most_buffers = FR_GPU_MOST_BUFFERS;
    backend->most_lanes = MOST_LANES;
    backend->most_tensor_bytes = side * side * FR_TEXEL_BYTES;
    backend->only_gathers = true;
    backend->allocate = allocate;
    backend->allocate_floats = allocate_floats;
    backend->release = release;
    backend->compile = fr_webgl_compile;
    backend->close_stream = close_stream;
    backend->submit = submit;
}

/* As in ONNX Runtime, options that it does not know pass. */
fr_status fr_webgl_start(const fr_property *options, size_t option_count,
                         const fr_provider **provider, fr_error *err) {
    (void)options, (void)option_count;
    const fr_gpu_choices choices = {.limit_bytes = SIZE_MAX};
    fr_gpu *gpu;
    FR_TRY(fr_hosted_gpu_open("webgl", sizeof(fr_webgl_device), describe, &gpu, err));
    return provider ? fr_gpu_provider_create(gpu, &choices, provider, err) : FR_OK;
}
