#include "providers/catalogue.h"

#include <string.h>

#include "providers/cpu/cpu.h"
#include "providers/cuda/cuda.h"
#include "providers/dml/dml.h"
#include "providers/webgl/webgl.h"
#include "providers/webgpu/webgpu.h"

/* As in ONNX Runtime, it lets options that it does not know pass. */
static fr_status start_cpu(const fr_property *options, size_t option_count,
                           const fr_provider **provider, fr_error *err) {
    (void)options, (void)option_count, (void)err;
    if (provider)
        *provider = &fr_cpu_provider;
    return FR_OK;
}

#ifdef __wasm__
#define START_WEBGL fr_webgl_start
#define START_WASM start_cpu
#else
#define START_WEBGL NULL
#define START_WASM NULL
#endif

#if !defined(_WIN32) && !defined(__wasm__)
static fr_status ask_for_windows(const fr_property *options, size_t option_count,
                                 const fr_provider **provider, fr_error *err) {
    (void)options, (void)option_count, (void)provider;
    return fr_fail(err, FR_PROVIDER_FAIL, "it needs Windows");
}
#define START_DML ask_for_windows
#elif defined(FR_HAS_GPUS)
#define START_DML fr_dml_start
#else
#define START_DML NULL
#endif

static const fr_provider_entry entries[] = {
#ifdef FR_HAS_GPUS
    {"cuda", fr_cuda_start, fr_cuda_find_device},
#else
    {.name = "cuda"},
#endif
    {"dml", .start = START_DML},
#if defined(FR_HAS_GPUS) || defined(__wasm__)
    {"webgpu", fr_webgpu_start, fr_webgpu_find_device},
#else
    {.name = "webgpu"},
#endif

    {"webgl", .start = START_WEBGL},
    {"wasm", .start = START_WASM},
    {"cpu", .start = start_cpu},
};

const fr_provider_entry *fr_provider_entry_at(size_t index) {
    return index < FR_COUNT_OF(entries) ? &entries[index] : NULL;
}

const fr_provider_entry *fr_provider_entry_named(const char *name, size_t name_size) {
    for (const fr_provider_entry *entry = entries; entry < entries + FR_COUNT_OF(entries); entry++)
        if (strlen(entry->name) == name_size && memcmp(entry->name, name, name_size) == 0)
            return entry;
    return NULL;
}

fr_status fr_provider_start(const fr_provider_entry *entry, const fr_property *options,
                            size_t option_count, const fr_provider **provider, fr_error *err) {
    const fr_status status = entry->start
                                 ? entry->start(options, option_count, provider, err)
                                 : fr_fail(err, FR_PROVIDER_FAIL, "it is not part of this build");
    if (status != FR_OK)
        fr_error_prefix(err, "the %s provider is not available", entry->name);
    return status;
}
