/* The CUDA provider's options. Where it cannot start they fail, as those of a build of ONNX Runtime
 * without it do, and clients fall back on the CPU. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "providers.h"

static const char STREAM[] = "user_compute_stream";

struct OrtCUDAProviderOptionsV2 {
    OrtKeyValuePairs pairs;
};

static OrtStatus *require_cuda(void) {
    fr_error err;
    return fr_provider_check("cuda", &err) == FR_OK ? NULL : ort_fail(ORT_FAIL, "%s", err.message);
}

static OrtStatus *append(OrtSessionOptions *options, const OrtKeyValuePairs *pairs) {
    TRY(require_cuda());
    return ort_append_provider(&options->settings, "cuda", (const char *const *)pairs->keys,
                               (const char *const *)pairs->values, pairs->count);
}

static OrtStatus *translate(const OrtCUDAProviderOptions *cuda, OrtKeyValuePairs *pairs) {
    TRY(ort_pairs_put_integer(pairs, "device_id", cuda->device_id));
    /* C clients zero the struct, and ONNX Runtime's arena takes 0 for no limit. */
    if (cuda->gpu_mem_limit && cuda->gpu_mem_limit <= PTRDIFF_MAX)
        TRY(ort_pairs_put_integer(pairs, "gpu_mem_limit", (int64_t)cuda->gpu_mem_limit));
    if (cuda->has_user_compute_stream)
        TRY(ort_pairs_put_integer(pairs, STREAM, (intptr_t)cuda->user_compute_stream));
    return NULL;
}

OrtStatus *ort_SessionOptionsAppendExecutionProvider_CUDA(OrtSessionOptions *options,
                                                          const OrtCUDAProviderOptions *cuda) {
    REQUIRE(options, cuda);
    OrtKeyValuePairs pairs = {0};
    OrtStatus *status = translate(cuda, &pairs);
    if (!status)
        status = append(options, &pairs);
    ort_pairs_deinit(&pairs);
    return status;
}

OrtStatus *ort_SessionOptionsAppendExecutionProvider_CUDA_V2(OrtSessionOptions *options,
                                                             const OrtCUDAProviderOptionsV2 *cuda) {
    REQUIRE(options, cuda);
    return append(options, &cuda->pairs);
}

OrtStatus *ort_CreateCUDAProviderOptions(OrtCUDAProviderOptionsV2 **out) {
    REQUIRE(out);
    TRY(require_cuda());
    return CREATE(out, (OrtCUDAProviderOptionsV2){0});
}

void ort_ReleaseCUDAProviderOptions(OrtCUDAProviderOptionsV2 *cuda) {
    if (cuda)
        ort_pairs_deinit(&cuda->pairs);
    free(cuda);
}

/* The provider checks the keys and values when a session starts it. */
OrtStatus *ort_UpdateCUDAProviderOptions(OrtCUDAProviderOptionsV2 *cuda, const char *const *keys,
                                         const char *const *values, size_t count) {
    REQUIRE(cuda);
    REQUIRE_EACH(keys, count);
    REQUIRE_EACH(values, count);
    for (size_t i = 0; i < count; i++)
        TRY(ort_pairs_put(&cuda->pairs, keys[i], values[i]));
    return NULL;
}

static OrtStatus *require_stream_key(const char *key) {
    if (strcmp(key, STREAM) == 0)
        return NULL;
    return ort_fail(ORT_INVALID_ARGUMENT, "only %s is an address, not '%.200s'", STREAM, key);
}

OrtStatus *ort_UpdateCUDAProviderOptionsWithValue(OrtCUDAProviderOptionsV2 *cuda, const char *key,
                                                  void *value) {
    REQUIRE(cuda, key);
    TRY(require_stream_key(key));
    return ort_pairs_put_integer(&cuda->pairs, STREAM, (intptr_t)value);
}

OrtStatus *ort_GetCUDAProviderOptionsByName(const OrtCUDAProviderOptionsV2 *cuda, const char *key,
                                            void **out) {
    REQUIRE(cuda, key, out);
    TRY(require_stream_key(key));
    const char *text = ort_pairs_get(&cuda->pairs, STREAM);
    const uintptr_t address = text ? (uintptr_t)strtoull(text, NULL, 10) : 0;
    memcpy(out, &address, sizeof *out);
    return NULL;
}

/* "key=value;key=value", of those that have been set. */
OrtStatus *ort_GetCUDAProviderOptionsAsString(const OrtCUDAProviderOptionsV2 *cuda,
                                              OrtAllocator *allocator, char **out) {
    REQUIRE(cuda, allocator, out);
    const OrtKeyValuePairs *pairs = &cuda->pairs;
    size_t size = 1;
    for (size_t i = 0; i < pairs->count; i++)
        size += strlen(pairs->keys[i]) + strlen(pairs->values[i]) + strlen(";=");
    TRY(ort_allocate(allocator, size, out));
    **out = '\0';
    for (size_t i = 0, used = 0; i < pairs->count; i++)
        used += (size_t)snprintf(*out + used, size - used, "%s%s=%s", i ? ";" : "", pairs->keys[i],
                                 pairs->values[i]);
    return NULL;
}
