/* The provider's options. */
#include "providers/webgpu/webgpu.h"

#include <string.h>

#include "providers/webgpu/backend.h"

static bool has_key(const fr_property *option, const char *key, const char *camel_key) {
    return strcmp(option->key, key) == 0 || strcmp(option->key, camel_key) == 0;
}

static fr_status read_either(const fr_property *option, const char *no, const char *yes, bool *flag,
                             fr_error *err) {
    *flag = strcmp(option->value, yes) == 0;
    if (*flag || strcmp(option->value, no) == 0)
        return FR_OK;
    return fr_fail(err, FR_INVALID_ARGUMENT, "option %s takes %s or %s, not '%.64s'", option->key,
                   no, yes, option->value);
}

/* As in ONNX Runtime, options that it does not know pass. */
fr_status fr_webgpu_start(const fr_property *options, size_t option_count,
                          const fr_provider **provider, fr_error *err) {
    fr_gpu_choices choices = {.limit_bytes = SIZE_MAX};
    bool saves_power = false;
    for (const fr_property *option = options; option_count--; option++) {
        if (has_key(option, "preferred_layout", "preferredLayout"))
            FR_TRY(read_either(option, "NHWC", "NCHW", &choices.keeps_channels_first, err));
        if (has_key(option, "force_cpu_node_names", "forceCpuNodeNames"))
            choices.cpu_node_names = option->value;
        if (has_key(option, "power_preference", "powerPreference"))
            FR_TRY(read_either(option, "high-performance", "low-power", &saves_power, err));
    }
    fr_gpu *gpu;
    FR_TRY(fr_webgpu_open(saves_power, &gpu, err));
    return provider ? fr_gpu_provider_create(gpu, &choices, provider, err) : FR_OK;
}
