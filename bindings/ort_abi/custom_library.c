/* Shared libraries of custom operators. */
#include <dlfcn.h>
#include <string.h>

#include "custom_guard.h"

typedef struct registration {
    RegisterCustomOpsFn function;
    OrtSessionOptions *options;
} registration;

static OrtStatus *call_function(void *context) {
    const registration *r = context;
    return r->function(r->options, &ort_api_base);
}

/* A NULL path is the program itself. Once a library's code has run, the options may point into it,
 * so it stays loaded even after a failure. */
static OrtStatus *register_from(const char *path, const char *name, OrtSessionOptions *options,
                                void **handle) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return ort_fail(ORT_FAIL, "cannot load the library of custom operators: %s", dlerror());
    const void *address = dlsym(library, name);
    if (!address) {
        dlclose(library);
        return ort_fail(ORT_FAIL, "%s has no function %s", path ? path : "the program", name);
    }
    *handle = library;
    registration r = {.options = options};
    memcpy(&r.function, &address, sizeof address);
    return ort_guard(call_function, &r);
}

OrtStatus *ort_RegisterCustomOpsLibrary(OrtSessionOptions *options, const char *path,
                                        void **handle) {
    REQUIRE(options, path, handle);
    *handle = NULL;
    return register_from(path, "RegisterCustomOps", options, handle);
}

/* The library stays until the process ends. */
OrtStatus *ort_RegisterCustomOpsLibrary_V2(OrtSessionOptions *options, const char *path) {
    REQUIRE(options, path);
    void *handle;
    return register_from(path, "RegisterCustomOps", options, &handle);
}

OrtStatus *ort_RegisterCustomOpsUsingFunction(OrtSessionOptions *options, const char *name) {
    REQUIRE(options, name);
    void *handle;
    return register_from(NULL, name, options, &handle);
}
