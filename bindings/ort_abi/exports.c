/* All that libonnxruntime exports. */
#include <stdio.h>

#include "abi.h"

FR_API const OrtApiBase *OrtGetApiBase(void);
FR_API OrtStatus *OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions *options,
                                                               int uses_arena);
FR_API OrtStatus *OrtSessionOptionsAppendExecutionProvider_CUDA(OrtSessionOptions *options,
                                                                int device_id);

const OrtApiBase *OrtGetApiBase(void) {
    return &ort_api_base;
}

OrtStatus *OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions *options,
                                                        int uses_arena) {
    TRY(ort_SessionOptionsAppendExecutionProvider(options, "CPU", NULL, NULL, 0));
    return uses_arena ? ort_EnableCpuMemArena(options) : ort_DisableCpuMemArena(options);
}

OrtStatus *OrtSessionOptionsAppendExecutionProvider_CUDA(OrtSessionOptions *options,
                                                         int device_id) {
    const OrtCUDAProviderOptions cuda = {.device_id = device_id, .gpu_mem_limit = SIZE_MAX};
    return ort_SessionOptionsAppendExecutionProvider_CUDA(options, &cuda);
}

#ifdef _WIN32
FR_API OrtStatus *OrtSessionOptionsAppendExecutionProvider_DML(OrtSessionOptions *options,
                                                               int device_id);

OrtStatus *OrtSessionOptionsAppendExecutionProvider_DML(OrtSessionOptions *options, int device_id) {
    char number[sizeof "-2147483648"];
    snprintf(number, sizeof number, "%d", device_id);
    return ort_SessionOptionsAppendExecutionProvider(options, "DML", &(const char *){"device_id"},
                                                     &(const char *){number}, 1);
}
#endif
