/* On Windows the paths of ONNX Runtime's API are wchar_t. The file that fills the table includes
 * this, and so gets entries that convert them. They keep the types of entries.inc. */
#ifndef FR_ORT_WINDOWS_WIDE_H
#define FR_ORT_WINDOWS_WIDE_H

#include "../abi.h"

OrtStatus *wide_CreateSession(const OrtEnv *env, const char *path, const OrtSessionOptions *options,
                              OrtSession **out);
OrtStatus *wide_CreateSessionWithPrepackedWeightsContainer(const OrtEnv *env, const char *path,
                                                           const OrtSessionOptions *options,
                                                           OrtPrepackedWeightsContainer *container,
                                                           OrtSession **out);
OrtStatus *wide_CreateLoraAdapter(const char *path, OrtAllocator *allocator, OrtLoraAdapter **out);
OrtStatus *wide_EnableProfiling(OrtSessionOptions *options, const char *path);
OrtStatus *wide_SetOptimizedModelFilePath(OrtSessionOptions *options, const char *path);
OrtStatus *wide_RegisterCustomOpsLibrary_V2(OrtSessionOptions *options, const char *path);
OrtStatus *wide_AddExternalInitializersFromFilesInMemory(OrtSessionOptions *options,
                                                         const char *const *names,
                                                         char *const *buffers, const size_t *sizes,
                                                         size_t count);

#ifdef FR_ORT_FILLS_TABLE
#define ort_CreateSession wide_CreateSession
#define ort_CreateSessionWithPrepackedWeightsContainer                                             \
    wide_CreateSessionWithPrepackedWeightsContainer
#define ort_CreateLoraAdapter wide_CreateLoraAdapter
#define ort_EnableProfiling wide_EnableProfiling
#define ort_SetOptimizedModelFilePath wide_SetOptimizedModelFilePath
#define ort_RegisterCustomOpsLibrary_V2 wide_RegisterCustomOpsLibrary_V2
#define ort_AddExternalInitializersFromFilesInMemory wide_AddExternalInitializersFromFilesInMemory
#endif

#endif
