#include "wide.h"

#include <stdlib.h>
#include <windows.h>

/* A copy from malloc. NULL stays NULL, for the entry to refuse. */
static OrtStatus *to_utf8(const void *wide, char **path) {
    *path = NULL;
    if (!wide)
        return NULL;
    const int size =
        WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, wide, -1, NULL, 0, NULL, NULL);
    if (!size)
        return ort_fail(ORT_INVALID_ARGUMENT, "the path is not valid UTF-16");
    if (!(*path = malloc((size_t)size)))
        return ort_out_of_memory();
    WideCharToMultiByte(CP_UTF8, 0, wide, -1, *path, size, NULL, NULL);
    return NULL;
}

static OrtStatus *then_free(OrtStatus *status, char *path) {
    free(path);
    return status;
}

OrtStatus *wide_CreateSession(const OrtEnv *env, const char *path, const OrtSessionOptions *options,
                              OrtSession **out) {
    char *utf8;
    TRY(to_utf8(path, &utf8));
    return then_free(ort_CreateSession(env, utf8, options, out), utf8);
}

OrtStatus *wide_CreateSessionWithPrepackedWeightsContainer(const OrtEnv *env, const char *path,
                                                           const OrtSessionOptions *options,
                                                           OrtPrepackedWeightsContainer *container,
                                                           OrtSession **out) {
    char *utf8;
    TRY(to_utf8(path, &utf8));
    return then_free(
        ort_CreateSessionWithPrepackedWeightsContainer(env, utf8, options, container, out), utf8);
}

OrtStatus *wide_CreateLoraAdapter(const char *path, OrtAllocator *allocator, OrtLoraAdapter **out) {
    char *utf8;
    TRY(to_utf8(path, &utf8));
    return then_free(ort_CreateLoraAdapter(utf8, allocator, out), utf8);
}

OrtStatus *wide_EnableProfiling(OrtSessionOptions *options, const char *path) {
    char *utf8;
    TRY(to_utf8(path, &utf8));
    return then_free(ort_EnableProfiling(options, utf8), utf8);
}

OrtStatus *wide_SetOptimizedModelFilePath(OrtSessionOptions *options, const char *path) {
    char *utf8;
    TRY(to_utf8(path, &utf8));
    return then_free(ort_SetOptimizedModelFilePath(options, utf8), utf8);
}

OrtStatus *wide_RegisterCustomOpsLibrary_V2(OrtSessionOptions *options, const char *path) {
    char *utf8;
    TRY(to_utf8(path, &utf8));
    return then_free(ort_RegisterCustomOpsLibrary_V2(options, utf8), utf8);
}

OrtStatus *wide_AddExternalInitializersFromFilesInMemory(OrtSessionOptions *options,
                                                         const char *const *names,
                                                         char *const *buffers, const size_t *sizes,
                                                         size_t count) {
    REQUIRE(options);
    if (count)
        REQUIRE(names, buffers, sizes);
    for (size_t i = 0; i < count; i++) {
        char *utf8;
        TRY(to_utf8(names[i], &utf8));
        const char *name = utf8;
        TRY(then_free(
            ort_AddExternalInitializersFromFilesInMemory(options, &name, buffers + i, sizes + i, 1),
            utf8));
    }
    return NULL;
}
