/* The table of entries, and the gate to it. */
#include <inttypes.h>
#include <stdio.h>

#include "abi.h"

#ifdef _WIN32
#define FR_ORT_FILLS_TABLE
#include "windows/wide.h"
#endif

#define TEXT_OF(number) #number
#define VERSION_OF(minor) "1." TEXT_OF(minor) ".0"

/* The entries that do nothing take no parameters, and so ignore whatever the caller passes. */
struct OrtApi {
#define ENTRY_OF(result, name, ...) result (*name)(__VA_ARGS__);
#define ABSENT_OF(result, name) result (*name)(void);
#define NO_EFFECT(name) OrtStatus *(*name)(void);
#include "entries.inc"
};

static OrtStatus *succeed(void) {
    return NULL;
}

/* One that has no status to return yields nothing, NULL or 0. */
#define ENTRY_OF(result, name, ...)
#define ABSENT(name)                                                                               \
    static OrtStatus *absent_##name(void) {                                                        \
        return ort_fail(ORT_NOT_IMPLEMENTED, "Ferrule does not implement %s", #name);              \
    }
#define ABSENT_VOID(name)                                                                          \
    static void absent_##name(void) {}
#define ABSENT_OF(result, name)                                                                    \
    static result absent_##name(void) {                                                            \
        return 0;                                                                                  \
    }
#define NO_EFFECT(name)
#include "entries.inc"

static const OrtApi api = {
#define ENTRY_OF(result, name, ...) ort_##name,
#define ABSENT_OF(result, name) absent_##name,
#define NO_EFFECT(name) succeed,
#include "entries.inc"
};

/* The table only grows, so it serves every older version. There is no logger yet, and a client
 * that gets NULL seldom says why it stops. */
static const OrtApi *get_api(uint32_t version) {
    if (version >= 1 && version <= FR_ORT_API_VERSION)
        return &api;
    fprintf(stderr,
            "The requested API version [%" PRIu32 "] is not available: Ferrule %s has ONNX "
            "Runtime's versions 1 to %d\n",
            version, fr_version(), FR_ORT_API_VERSION);
    return NULL;
}

/* Clients read the API version from this, so it cannot be Ferrule's own. */
static const char *get_version_string(void) {
    return VERSION_OF(FR_ORT_API_VERSION);
}

const OrtApiBase ort_api_base = {get_api, get_version_string};

const char *ort_GetBuildInfoString(void) {
    return "Ferrule Build Info: version=" FR_VERSION;
}
