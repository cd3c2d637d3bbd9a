/* The provider's options, which are ONNX Runtime's. */
#include "providers/cuda/cuda.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "providers/cuda/device.h"

/* What NVIDIA recommends for cuBLASLt on Hopper; older GPUs need less. */
#define MOST_WORKSPACE_BYTES ((size_t)32 << 20)

typedef struct choices {
    uint64_t device_id, limit_bytes, stream;
    bool uses_tf32, replays;
} choices;

/* These tune parts of ONNX Runtime that Ferrule does without. */
static const char *const keys_without_effect[] = {"arena_extend_strategy",
                                                  "cudnn_conv1d_pad_to_nc1d",
                                                  "cudnn_conv_algo_search",
                                                  "cudnn_conv_use_max_workspace",
                                                  "do_copy_in_default_stream",
                                                  "enable_skip_layer_norm_strict_mode",
                                                  "fuse_conv_bias",
                                                  "gpu_external_alloc",
                                                  "gpu_external_empty_cache",
                                                  "gpu_external_free",
                                                  "has_user_compute_stream",
                                                  "prefer_nhwc",
                                                  "sdpa_kernel",
                                                  "tunable_op_enable",
                                                  "tunable_op_max_tuning_duration_ms",
                                                  "tunable_op_tuning_enable",
                                                  "use_ep_level_unified_stream"};

static fr_status read_number(const fr_property *option, uint64_t most, uint64_t *number,
                             fr_error *err) {
    char *end;
    errno = 0;
    *number = strtoull(option->value, &end, 10);
    if (option->value[0] >= '0' && option->value[0] <= '9' && !*end && !errno && *number <= most)
        return FR_OK;
    return fr_fail(err, FR_INVALID_ARGUMENT,
                   "option %s takes an integer from 0 to %" PRIu64 ", not '%.64s'", option->key,
                   most, option->value);
}

static fr_status read_flag(const fr_property *option, bool *flag, fr_error *err) {
    static const char *const words[] = {"0", "1", "false", "true", "False", "True"};
    for (size_t i = 0; i < FR_COUNT_OF(words); i++) {
        if (strcmp(option->value, words[i]) == 0) {
            *flag = i % 2;
            return FR_OK;
        }
    }
    return fr_fail(err, FR_INVALID_ARGUMENT, "option %s takes 0 or 1, not '%.64s'", option->key,
                   option->value);
}

static fr_status read_option(const fr_property *option, choices *c, fr_error *err) {
    const char *key = option->key;
    if (strcmp(key, "device_id") == 0 || strcmp(key, "deviceId") == 0)
        return read_number(option, INT32_MAX, &c->device_id, err);
    if (strcmp(key, "gpu_mem_limit") == 0)
        return read_number(option, SIZE_MAX, &c->limit_bytes, err);
    if (strcmp(key, "user_compute_stream") == 0)
        return read_number(option, UINTPTR_MAX, &c->stream, err);
    if (strcmp(key, "use_tf32") == 0)
        return read_flag(option, &c->uses_tf32, err);
    if (strcmp(key, "enable_cuda_graph") == 0)
        return read_flag(option, &c->replays, err);
    for (size_t i = 0; i < FR_COUNT_OF(keys_without_effect); i++)
        if (strcmp(key, keys_without_effect[i]) == 0)
            return FR_OK;
    return fr_fail(err, FR_INVALID_ARGUMENT,
                   "unknown option '%.64s'; those with an effect are device_id, gpu_mem_limit, "
                   "use_tf32, enable_cuda_graph and user_compute_stream",
                   key);
}

fr_status fr_cuda_start(const fr_property *options, size_t option_count,
                        const fr_provider **provider, fr_error *err) {
    choices c = {.limit_bytes = SIZE_MAX, .uses_tf32 = true, .replays = true};
    for (size_t i = 0; i < option_count; i++)
        FR_TRY(read_option(&options[i], &c, err));
    if (!provider)
        return fr_cuda_check_device((int)c.device_id, err);
    fr_cuda_device *device;
    FR_TRY(fr_cuda_open_device((int)c.device_id, &device, err));
    const fr_cuda_settings settings = {
        .uses_tf32 = c.uses_tf32,
        .replays = c.replays,
        .user_stream =
            (void *)(uintptr_t)c.stream, /* NOLINT(performance-no-int-to-ptr): it is one */
        .most_workspace_bytes = FR_MIN(MOST_WORKSPACE_BYTES, (size_t)c.limit_bytes / 16)};
    const fr_gpu_choices shared = {(size_t)c.limit_bytes, .settings = &settings, sizeof settings};
    return fr_gpu_provider_create(&device->gpu, &shared, provider, err);
}

fr_status fr_cuda_find_device(int number, fr_device **device, fr_error *err) {
    fr_cuda_device *opened;
    FR_TRY(fr_cuda_open_device(number, &opened, err));
    *device = &opened->gpu.device;
    return FR_OK;
}
