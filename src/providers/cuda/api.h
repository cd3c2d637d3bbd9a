/* The parts of NVIDIA's interfaces that the provider uses, under NVIDIA's names, so that building
 * needs no toolkit. Handles are void *, enumerations int, and every function returns 0 for success.
 * tests/gpu/declarations.cc holds all of this against the real headers. */
#ifndef FR_PROVIDERS_CUDA_API_H
#define FR_PROVIDERS_CUDA_API_H

#include <stddef.h>
#include <stdint.h>

typedef struct fr_cublas_choice {
    uint64_t algorithm[8];
    size_t workspace_bytes;
    int state;
    float wave_count;
    int reserved[4];
} fr_cublas_choice;

/* clang-format off */
#define FR_CUDA_DRIVER_FUNCTIONS(X)                                                                \
    X(cuInit, (unsigned flags))                                                                    \
    X(cuDriverGetVersion, (int *version))                                                          \
    X(cuGetErrorName, (int error, const char **name))                                              \
    X(cuDeviceGetCount, (int *count))                                                              \
    X(cuDeviceGet, (int *device, int number))                                                      \
    X(cuDeviceGetAttribute, (int *value, int attribute, int device))                               \
    X(cuDevicePrimaryCtxRetain, (void **context, int device))                                      \
    X(cuDevicePrimaryCtxRelease_v2, (int device))                                                  \
    X(cuCtxPushCurrent_v2, (void *context))                                                        \
    X(cuCtxPopCurrent_v2, (void **context))                                                        \
    X(cuCtxSynchronize, (void))                                                                    \
    X(cuMemAlloc_v2, (uint64_t *address, size_t size))                                             \
    X(cuMemFree_v2, (uint64_t address))                                                            \
    X(cuMemHostAlloc, (void **memory, size_t size, unsigned flags))                                \
    X(cuMemFreeHost, (void *memory))                                                               \
    X(cuPointerGetAttribute, (void *value, int attribute, uint64_t address))                       \
    X(cuMemcpyHtoDAsync_v2, (uint64_t target, const void *source, size_t size, void *stream))      \
    X(cuMemcpyDtoHAsync_v2, (void *target, uint64_t source, size_t size, void *stream))            \
    X(cuMemcpyDtoDAsync_v2, (uint64_t target, uint64_t source, size_t size, void *stream))         \
    X(cuModuleLoadData, (void **module, const void *image))                                        \
    X(cuModuleGetFunction, (void **function, void *module, const char *name))                      \
    X(cuLaunchKernel, (void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,          \
                       unsigned block_x, unsigned block_y, unsigned block_z,                       \
                       unsigned shared_bytes, void *stream, void **parameters, void **extra))      \
    X(cuStreamCreate, (void **stream, unsigned flags))                                             \
    X(cuStreamDestroy_v2, (void *stream))                                                          \
    X(cuStreamSynchronize, (void *stream))                                                         \
    X(cuStreamBeginCapture_v2, (void *stream, int mode))                                           \
    X(cuStreamEndCapture, (void *stream, void **graph))                                            \
    X(cuGraphInstantiateWithFlags, (void **executable, void *graph, uint64_t flags))               \
    X(cuGraphLaunch, (void *executable, void *stream))                                             \
    X(cuGraphExecDestroy, (void *executable))                                                      \
    X(cuGraphDestroy, (void *graph))

#define FR_NVRTC_FUNCTIONS(X)                                                                      \
    X(nvrtcVersion, (int *major, int *minor))                                                      \
    X(nvrtcGetNumSupportedArchs, (int *count))                                                     \
    X(nvrtcGetSupportedArchs, (int *architectures))                                                \
    X(nvrtcCreateProgram, (void **program, const char *source, const char *name, int header_count, \
                           const char *const *headers, const char *const *header_names))           \
    X(nvrtcDestroyProgram, (void **program))                                                       \
    X(nvrtcCompileProgram, (void *program, int option_count, const char *const *options))          \
    X(nvrtcGetProgramLogSize, (void *program, size_t *size))                                       \
    X(nvrtcGetProgramLog, (void *program, char *log))                                              \
    X(nvrtcGetCUBINSize, (void *program, size_t *size))                                            \
    X(nvrtcGetCUBIN, (void *program, char *image))                                                 \
    X(nvrtcGetPTXSize, (void *program, size_t *size))                                              \
    X(nvrtcGetPTX, (void *program, char *image))

#define FR_CUBLAS_FUNCTIONS(X)                                                                     \
    X(cublasLtCreate, (void **handle))                                                             \
    X(cublasLtDestroy, (void *handle))                                                             \
    X(cublasLtMatmulDescCreate, (void **operation, int compute_type, int scale_type))              \
    X(cublasLtMatmulDescDestroy, (void *operation))                                                \
    X(cublasLtMatmulDescSetAttribute, (void *operation, int attribute, const void *value,          \
                                       size_t size))                                               \
    X(cublasLtMatrixLayoutCreate, (void **layout, int type, uint64_t rows, uint64_t columns,       \
                                   int64_t column_stride))                                         \
    X(cublasLtMatrixLayoutDestroy, (void *layout))                                                 \
    X(cublasLtMatrixLayoutSetAttribute, (void *layout, int attribute, const void *value,           \
                                         size_t size))                                             \
    X(cublasLtMatmulPreferenceCreate, (void **preference))                                         \
    X(cublasLtMatmulPreferenceDestroy, (void *preference))                                         \
    X(cublasLtMatmulPreferenceSetAttribute, (void *preference, int attribute, const void *value,   \
                                             size_t size))                                         \
    X(cublasLtMatmulAlgoGetHeuristic, (void *handle, void *operation, void *a_layout,              \
                                       void *b_layout, void *c_layout, void *d_layout,             \
                                       void *preference, int wanted_count,                         \
                                       fr_cublas_choice *choices, int *count))                     \
    X(cublasLtMatmul, (void *handle, void *operation, const void *alpha, const void *a,            \
                       void *a_layout, const void *b, void *b_layout, const void *beta,            \
                       const void *c, void *c_layout, void *d, void *d_layout,                     \
                       const void *algorithm, void *workspace, size_t workspace_bytes,             \
                       void *stream))

#define FR_CUDA_CONSTANTS(X)                                                                       \
    X(CUDA_ERROR_INVALID_VALUE, 1)                                                                 \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                 \
    X(CUDA_ERROR_NOT_INITIALIZED, 3)                                                               \
    X(CUDA_ERROR_DEVICE_UNAVAILABLE, 46)                                                           \
    X(CUDA_ERROR_NO_DEVICE, 100)                                                                   \
    X(CUDA_ERROR_ECC_UNCORRECTABLE, 214)                                                           \
    X(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222)                                                     \
    X(CUDA_ERROR_ILLEGAL_ADDRESS, 700)                                                             \
    X(CUDA_ERROR_LAUNCH_TIMEOUT, 702)                                                              \
    X(CUDA_ERROR_CONTEXT_IS_DESTROYED, 709)                                                        \
    X(CUDA_ERROR_ASSERT, 710)                                                                      \
    X(CUDA_ERROR_HARDWARE_STACK_ERROR, 714)                                                        \
    X(CUDA_ERROR_LAUNCH_FAILED, 719)                                                               \
    X(CUDA_ERROR_UNKNOWN, 999)                                                                     \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                            \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                            \
    X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                                                      \
    X(CU_STREAM_DEFAULT, 0)                                                                        \
    X(CU_STREAM_NON_BLOCKING, 1)                                                                   \
    X(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1)                                                      \
    X(CUDA_R_32F, 0)                                                                               \
    X(CUDA_R_16F, 2)                                                                               \
    X(CUDA_R_16BF, 14)                                                                             \
    X(CUBLAS_STATUS_ALLOC_FAILED, 3)                                                               \
    X(CUBLAS_OP_N, 0)                                                                              \
    X(CUBLAS_OP_T, 1)                                                                              \
    X(CUBLAS_COMPUTE_32F, 68)                                                                      \
    X(CUBLAS_COMPUTE_32F_FAST_TF32, 77)                                                            \
    X(CUBLASLT_MATMUL_DESC_TRANSA, 3)                                                              \
    X(CUBLASLT_MATMUL_DESC_TRANSB, 4)                                                              \
    X(CUBLASLT_MATMUL_DESC_EPILOGUE, 7)                                                            \
    X(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8)                                                        \
    X(CUBLASLT_EPILOGUE_DEFAULT, 1)                                                                \
    X(CUBLASLT_EPILOGUE_RELU, 2)                                                                   \
    X(CUBLASLT_EPILOGUE_BIAS, 4)                                                                   \
    X(CUBLASLT_EPILOGUE_RELU_BIAS, 6)                                                              \
    X(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5)                                                       \
    X(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6)                                              \
    X(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)                                                 \
    X(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3)                                               \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)                                               \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6)                                               \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7)                                               \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)                                               \
    X(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2)
/* clang-format on */

#define FR_CUDA_ENUMERATOR(name, value) FR_##name = (value),
enum { FR_CUDA_CONSTANTS(FR_CUDA_ENUMERATOR) };

#define FR_CUDA_POINTER(name, parameters) int(*name) parameters;
typedef struct fr_cuda_api {
    FR_CUDA_DRIVER_FUNCTIONS(FR_CUDA_POINTER)
    FR_NVRTC_FUNCTIONS(FR_CUDA_POINTER)
    FR_CUBLAS_FUNCTIONS(FR_CUDA_POINTER)
} fr_cuda_api;

#endif
