#include "providers/webgpu/backend.h"

static fr_status compile_source(fr_gpu *gpu, const fr_gpu_source *source, void **compiled,
                                fr_error *err) {
    const fr_string text = {source->text.items, source->text.count};
    const fr_status status = source->has_failed
                                 ? fr_out_of_memory(err)
                                 : fr_webgpu_create_pipeline(gpu, text, compiled, err);
    fr_arena_deinit(source->arena);
    return status;
}

static fr_status compile(fr_gpu *gpu, const fr_gpu_code *code, void **compiled, fr_error *err) {
    fr_arena arena = fr_arena_make(&fr_system_allocator);
    fr_gpu_source source = {.arena = &arena};
    fr_wgsl_write_code(&source, code, fr_webgpu_limits_of(gpu)->has_halves);
    return compile_source(gpu, &source, compiled, err);
}

static fr_status plan_attention(fr_gpu_stream *stream, fr_gpu_attention *attention, fr_error *err) {
    fr_gpu *gpu = fr_webgpu_gpu_of(stream);
    const fr_wgsl_attention form = fr_wgsl_attention_of(attention);
    attention->compiled = fr_gpu_recall(gpu, &form, sizeof form);
    if (attention->compiled)
        return FR_OK;
    fr_arena arena = fr_arena_make(&fr_system_allocator);
    fr_gpu_source source = {.arena = &arena};
    fr_wgsl_write_attention(&source, &form, fr_webgpu_limits_of(gpu)->has_halves);
    FR_TRY(compile_source(gpu, &source, &attention->compiled, err));
    return fr_gpu_remember(gpu, &form, sizeof form, attention->compiled, err);
}

void fr_webgpu_describe(fr_gpu_backend *backend, const fr_webgpu_limits *limits) {
    backend->name = "webgpu";
    backend->long_name = "WebGpuExecutionProvider";
    backend->dtypes = FR_GPU_DTYPES;
    backend->most_buffers = (int)FR_MIN(limits->buffer_count, FR_GPU_MOST_BUFFERS);
    backend->most_lanes = FR_WGSL_MOST_LANES;
    backend->most_tensor_bytes = limits->binding_bytes;
    backend->most_attention_depth = FR_WGSL_MOST_DEPTH;
    backend->has_quads = true;
    backend->compile = compile;
    backend->plan_attention = plan_attention;
}

fr_status fr_webgpu_check_size(const fr_webgpu_limits *limits, size_t size_bytes, fr_error *err) {
    if (size_bytes <= limits->buffer_bytes)
        return FR_OK;
    return fr_fail(err, FR_PROVIDER_FAIL,
                   "%zu bytes are above the adapter's limit for a buffer, %zu; use smaller inputs, "
                   "or the CPU",
                   size_bytes, limits->buffer_bytes);
}
