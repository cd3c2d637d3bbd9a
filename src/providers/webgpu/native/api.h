/* The parts of webgpu.h that the provider uses, as wgpu-native 27 has them, so that building needs
 * no header. Handles are void *, and enumerations uint32_t. */
#ifndef FR_PROVIDERS_WEBGPU_NATIVE_API_H
#define FR_PROVIDERS_WEBGPU_NATIVE_API_H

#include "ferrule.h"

enum {
    FR_WGPU_SUCCESS = 1, /* of every kind of status */
    FR_WGPU_WGSL_SOURCE = 2,
    FR_WGPU_SPONTANEOUS = 3,
    FR_WGPU_HIGH_PERFORMANCE = 2,
    FR_WGPU_LOW_POWER = 1,
    FR_WGPU_SHADER_F16 = 0x0A,
    FR_WGPU_CATCH_VALIDATION = 1,
    FR_WGPU_CATCH_OUT_OF_MEMORY = 2,
    FR_WGPU_NO_ERROR = 1,
    FR_WGPU_OUT_OF_MEMORY = 3,
    /* Uses of a buffer; the first is also the mode of mapping one. */
    FR_WGPU_MAP_READ = 0x01,
    FR_WGPU_COPY_SOURCE = 0x04,
    FR_WGPU_COPY_TARGET = 0x08,
    FR_WGPU_UNIFORM = 0x40,
    FR_WGPU_STORAGE = 0x80
};

/* The start of most descriptors. Text is passed as an fr_string. */
typedef struct fr_wgpu_header {
    const void *next;
    fr_string label;
} fr_wgpu_header;

/* Each callback has its own arguments, which end with the two pointers. */
typedef struct fr_wgpu_callback {
    const void *next;
    uint32_t mode;
    void (*function)(void);
    void *first, *second;
} fr_wgpu_callback;

typedef struct fr_wgpu_adapter_options {
    const void *next;
    uint32_t feature_level, power_preference, forces_fallback, backend;
    void *surface;
} fr_wgpu_adapter_options;

typedef struct fr_wgpu_limits {
    void *next;
    uint32_t of_textures_and_groups[11], storage_buffer_count, of_other_bindings[2];
    uint64_t uniform_binding_bytes, storage_binding_bytes;
    uint32_t uniform_alignment, storage_alignment, vertex_buffer_count;
    uint64_t buffer_bytes;
    uint32_t of_drawing[5], workgroup_bytes, workgroup_invocations, workgroup_sizes[3],
        workgroups_per_axis;
} fr_wgpu_limits;

typedef struct fr_wgpu_device_descriptor {
    fr_wgpu_header header;
    size_t feature_count;
    const uint32_t *features;
    const fr_wgpu_limits *limits;
    fr_wgpu_header queue;
    fr_wgpu_callback on_loss;
    struct {
        const void *next;
        void (*function)(void);
        void *first, *second;
    } on_error;
} fr_wgpu_device_descriptor;

typedef struct fr_wgpu_buffer_descriptor {
    fr_wgpu_header header;
    uint64_t uses, size_bytes;
    uint32_t is_mapped;
} fr_wgpu_buffer_descriptor;

typedef struct fr_wgpu_source {
    struct {
        const void *next;
        uint32_t type;
    } chain;
    fr_string text;
} fr_wgpu_source;

typedef struct fr_wgpu_pipeline_descriptor {
    fr_wgpu_header header;
    void *layout;
    const void *stage_next;
    void *module;
    fr_string entry_point;
    size_t constant_count;
    const void *constants;
} fr_wgpu_pipeline_descriptor;

typedef struct fr_wgpu_binding {
    const void *next;
    uint32_t number;
    void *buffer;
    uint64_t offset, size_bytes;
    void *sampler, *texture;
} fr_wgpu_binding;

typedef struct fr_wgpu_group_descriptor {
    fr_wgpu_header header;
    void *layout;
    size_t binding_count;
    const fr_wgpu_binding *bindings;
} fr_wgpu_group_descriptor;

/* wgpuGetInstanceCapabilities is never called. Later releases changed these structures and dropped
 * it, so asking for it refuses them. */
/* clang-format off */
#define FR_WGPU_FUNCTIONS(X)                                                                       \
    X(void, wgpuGetInstanceCapabilities, (void))                                                   \
    X(void *, wgpuCreateInstance, (const void *descriptor))                                        \
    X(void, wgpuInstanceRelease, (void *instance))                                                 \
    X(uint64_t, wgpuInstanceRequestAdapter, (void *instance, const fr_wgpu_adapter_options *,      \
                                             fr_wgpu_callback))                                    \
    X(uint32_t, wgpuAdapterGetLimits, (void *adapter, fr_wgpu_limits *))                           \
    X(uint32_t, wgpuAdapterHasFeature, (void *adapter, uint32_t feature))                          \
    X(uint64_t, wgpuAdapterRequestDevice, (void *adapter, const fr_wgpu_device_descriptor *,       \
                                           fr_wgpu_callback))                                      \
    X(void, wgpuAdapterRelease, (void *adapter))                                                   \
    X(void *, wgpuDeviceGetQueue, (void *device))                                                  \
    X(uint32_t, wgpuDevicePoll, (void *device, uint32_t waits, const void *submission))            \
    X(void, wgpuDevicePushErrorScope, (void *device, uint32_t filter))                             \
    X(uint64_t, wgpuDevicePopErrorScope, (void *device, fr_wgpu_callback))                         \
    X(void *, wgpuDeviceCreateBuffer, (void *device, const fr_wgpu_buffer_descriptor *))           \
    X(void *, wgpuDeviceCreateShaderModule, (void *device, const fr_wgpu_header *))                \
    X(void *, wgpuDeviceCreateComputePipeline, (void *device,                                      \
                                                const fr_wgpu_pipeline_descriptor *))              \
    X(void *, wgpuDeviceCreateBindGroup, (void *device, const fr_wgpu_group_descriptor *))         \
    X(void *, wgpuDeviceCreateCommandEncoder, (void *device, const fr_wgpu_header *))              \
    X(uint64_t, wgpuBufferMapAsync, (void *buffer, uint64_t mode, size_t offset, size_t size,      \
                                     fr_wgpu_callback))                                            \
    X(const void *, wgpuBufferGetConstMappedRange, (void *buffer, size_t offset, size_t size))     \
    X(void, wgpuBufferUnmap, (void *buffer))                                                       \
    X(void, wgpuBufferRelease, (void *buffer))                                                     \
    X(void, wgpuShaderModuleRelease, (void *module))                                               \
    X(void *, wgpuComputePipelineGetBindGroupLayout, (void *pipeline, uint32_t group))             \
    X(void, wgpuComputePipelineRelease, (void *pipeline))                                          \
    X(void, wgpuBindGroupRelease, (void *group))                                                   \
    X(void *, wgpuCommandEncoderBeginComputePass, (void *encoder, const void *descriptor))         \
    X(void, wgpuCommandEncoderCopyBufferToBuffer, (void *encoder, void *source,                    \
                                                   uint64_t source_offset, void *target,           \
                                                   uint64_t target_offset, uint64_t size))         \
    X(void *, wgpuCommandEncoderFinish, (void *encoder, const fr_wgpu_header *))                   \
    X(void, wgpuCommandEncoderRelease, (void *encoder))                                            \
    X(void, wgpuComputePassEncoderSetPipeline, (void *pass, void *pipeline))                       \
    X(void, wgpuComputePassEncoderSetBindGroup, (void *pass, uint32_t number, void *group,         \
                                                 size_t offset_count, const uint32_t *offsets))    \
    X(void, wgpuComputePassEncoderDispatchWorkgroups, (void *pass, uint32_t x, uint32_t y,         \
                                                       uint32_t z))                                \
    X(void, wgpuComputePassEncoderEnd, (void *pass))                                               \
    X(void, wgpuComputePassEncoderRelease, (void *pass))                                           \
    X(void, wgpuCommandBufferRelease, (void *commands))                                            \
    X(void, wgpuQueueWriteBuffer, (void *queue, void *buffer, uint64_t offset, const void *data,   \
                                   size_t size))                                                   \
    X(void, wgpuQueueSubmit, (void *queue, size_t count, void *const *commands))
/* clang-format on */

#define FR_WGPU_POINTER(result, name, parameters) result(*name) parameters;
typedef struct fr_wgpu_api {
    FR_WGPU_FUNCTIONS(FR_WGPU_POINTER)
} fr_wgpu_api;

#endif
