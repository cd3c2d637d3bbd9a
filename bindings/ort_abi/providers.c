#include "providers.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "memory_info.h"

struct OrtHardwareDevice {
    OrtHardwareDeviceType type;
};

struct OrtEpDevice {
    const char *provider, *ep_name;
    OrtHardwareDevice hardware;
};

/* Best first. */
static const OrtEpDevice devices[] = {
    {"cuda", "CUDAExecutionProvider", {OrtHardwareDeviceType_GPU}},
    {"dml", "DmlExecutionProvider", {OrtHardwareDeviceType_GPU}},
    {"webgpu", "WebGpuExecutionProvider", {OrtHardwareDeviceType_GPU}},
    {"cpu", "CPUExecutionProvider", {OrtHardwareDeviceType_CPU}},
};
enum { DEVICE_COUNT = sizeof devices / sizeof devices[0] };

static const OrtKeyValuePairs no_pairs;

/* Trying a provider loads its driver, so it is done once, and only when a client asks. */
static const OrtEpDevice *available[DEVICE_COUNT];
static size_t available_count;

static void try_providers(void) {
    for (size_t i = 0; i < DEVICE_COUNT; i++)
        if (fr_provider_check(devices[i].provider, NULL) == FR_OK)
            available[available_count++] = &devices[i];
}

static size_t count_available(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, try_providers);
    return available_count;
}

OrtStatus *ort_GetAvailableProviders(char ***names, int *count) {
    REQUIRE(names, count);
    const char *found[DEVICE_COUNT] = {0};
    *count = (int)count_available();
    for (int i = 0; i < *count; i++)
        found[i] = available[i]->ep_name;
    return CREATE(names, found);
}

OrtStatus *ort_ReleaseAvailableProviders(char **names, int count) {
    (void)count;
    free(names);
    return NULL;
}

/* ---- Choosing ---- */

OrtStatus *ort_append_provider(OrtKeyValuePairs *settings, const char *provider,
                               const char *const *keys, const char *const *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        TRY(ort_pairs_add_format(settings, "provider_option", "%s.%s=%s", provider, keys[i],
                                 values[i]));
    const char *earlier = ort_pairs_get(settings, "providers");
    if (!earlier)
        return ort_pairs_add(settings, "providers", provider);
    if (strstr(earlier, provider))
        return NULL;
    char list[DEVICE_COUNT * sizeof "webgpu,"];
    snprintf(list, sizeof list, "%s,%s", earlier, provider);
    return ort_pairs_put(settings, "providers", list);
}

/* Clients fall back on the CPU when this fails, so a provider that cannot start is refused here. */
OrtStatus *ort_SessionOptionsAppendExecutionProvider(OrtSessionOptions *options, const char *name,
                                                     const char *const *keys,
                                                     const char *const *values, size_t count) {
    REQUIRE(options, name);
    REQUIRE_EACH(keys, count);
    REQUIRE_EACH(values, count);
    for (const OrtEpDevice *device = devices; device < devices + DEVICE_COUNT; device++) {
        if (strcasecmp(name, device->provider) != 0 && strcmp(name, device->ep_name) != 0)
            continue;
        fr_error err;
        if (fr_provider_check(device->provider, &err) != FR_OK)
            return ort_fail(ORT_INVALID_ARGUMENT, "%s", err.message);
        return ort_append_provider(&options->settings, device->provider, keys, values, count);
    }
    return ort_fail(ORT_INVALID_ARGUMENT,
                    "Ferrule has no provider named '%.200s'; it has CUDA, DML, WebGPU and CPU",
                    name);
}

OrtStatus *ort_SessionOptionsAppendExecutionProvider_V2(OrtSessionOptions *options, OrtEnv *env,
                                                        const OrtEpDevice *const *chosen,
                                                        size_t chosen_count,
                                                        const char *const *keys,
                                                        const char *const *values, size_t count) {
    REQUIRE(options, env);
    REQUIRE_EACH(chosen, chosen_count);
    REQUIRE_EACH(keys, count);
    REQUIRE_EACH(values, count);
    if (chosen_count != 1)
        return ort_fail(ORT_INVALID_ARGUMENT, "a provider has one device, not %zu", chosen_count);
    return ort_append_provider(&options->settings, chosen[0]->provider, keys, values, count);
}

OrtStatus *ort_SessionOptionsSetEpSelectionPolicy(OrtSessionOptions *options,
                                                  OrtExecutionProviderDevicePolicy policy) {
    REQUIRE(options);
    options->policy = policy;
    options->delegate = NULL;
    return NULL;
}

OrtStatus *ort_SessionOptionsSetEpSelectionPolicyDelegate(OrtSessionOptions *options,
                                                          EpSelectionDelegate delegate,
                                                          void *user_data) {
    REQUIRE(options);
    options->policy = OrtExecutionProviderDevicePolicy_DEFAULT;
    options->delegate = delegate;
    options->delegate_data = user_data;
    return NULL;
}

/* A delegate is called before the model is read, so it sees no metadata. */
OrtStatus *ort_select_providers(const OrtSessionOptions *options, OrtKeyValuePairs *settings) {
    if (!options->delegate && options->policy != OrtExecutionProviderDevicePolicy_PREFER_GPU &&
        options->policy != OrtExecutionProviderDevicePolicy_MAX_PERFORMANCE)
        return NULL;
    size_t count = count_available();
    const OrtEpDevice *offered[DEVICE_COUNT], *chosen[DEVICE_COUNT];
    memcpy(offered, available, sizeof available);
    memcpy(chosen, available, sizeof available);
    if (options->delegate)
        TRY(options->delegate(offered, available_count, &no_pairs, &no_pairs, chosen, DEVICE_COUNT,
                              &count, options->delegate_data));
    if (!count || count > DEVICE_COUNT)
        return ort_fail(ORT_FAIL, "the delegate must choose 1 to %d devices, not %zu", DEVICE_COUNT,
                        count);
    REQUIRE_EACH(chosen, count);
    for (size_t i = 0; i < count; i++)
        TRY(ort_append_provider(settings, chosen[i]->provider, NULL, NULL, 0));
    return NULL;
}

/* ---- Devices: one for each provider, with nothing known of its maker ---- */

OrtStatus *ort_GetEpDevices(const OrtEnv *env, const OrtEpDevice *const **out, size_t *count) {
    REQUIRE(env, out, count);
    *count = count_available();
    *out = available;
    return NULL;
}

const char *ort_EpDevice_EpName(const OrtEpDevice *device) {
    return device ? device->ep_name : NULL;
}

const char *ort_EpDevice_EpVendor(const OrtEpDevice *device) {
    return device ? "Ferrule" : NULL;
}

const OrtKeyValuePairs *ort_EpDevice_EpMetadata(const OrtEpDevice *device) {
    return device ? &no_pairs : NULL;
}

const OrtKeyValuePairs *ort_EpDevice_EpOptions(const OrtEpDevice *device) {
    return device ? &no_pairs : NULL;
}

const OrtHardwareDevice *ort_EpDevice_Device(const OrtEpDevice *device) {
    return device ? &device->hardware : NULL;
}

/* NULL means the host's memory. */
const OrtMemoryInfo *ort_EpDevice_MemoryInfo(const OrtEpDevice *device, OrtDeviceMemoryType type) {
    const bool is_cuda = device && strcmp(device->provider, "cuda") == 0;
    return is_cuda && type == OrtDeviceMemoryType_DEFAULT ? &ort_cuda_memory : NULL;
}

OrtHardwareDeviceType ort_HardwareDevice_Type(const OrtHardwareDevice *device) {
    return device ? device->type : OrtHardwareDeviceType_CPU;
}

const char *ort_HardwareDevice_Vendor(const OrtHardwareDevice *device) {
    return device ? "" : NULL;
}

const OrtKeyValuePairs *ort_HardwareDevice_Metadata(const OrtHardwareDevice *device) {
    return device ? &no_pairs : NULL;
}
