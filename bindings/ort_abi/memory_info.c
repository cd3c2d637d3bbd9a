#include "memory_info.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NVIDIA = 0x10de }; /* its PCI vendor number */

const OrtMemoryInfo ort_host_memory = {.name = "Cpu"};
const OrtMemoryInfo ort_cuda_memory = {
    .name = "Cuda", .device_type = OrtMemoryInfoDeviceType_GPU, .vendor_id = NVIDIA};
static const OrtMemoryInfo pinned_memory = {.name = "CudaPinned",
                                            .device_type = OrtMemoryInfoDeviceType_GPU,
                                            .device_mem_type = OrtDeviceMemoryType_HOST_ACCESSIBLE,
                                            .vendor_id = NVIDIA};

OrtMemoryInfo ort_memory_of(const char *device) {
    if (strncmp(device, "cuda:", strlen("cuda:")) != 0)
        return ort_host_memory;
    OrtMemoryInfo memory = ort_cuda_memory;
    memory.id = (int)strtol(device + strlen("cuda:"), NULL, 10);
    return memory;
}

OrtStatus *ort_device_of(const OrtMemoryInfo *memory, ort_device_name *device) {
    *device = (ort_device_name){"cpu"};
    if (memory->device_type == OrtMemoryInfoDeviceType_CPU ||
        memory->device_mem_type == OrtDeviceMemoryType_HOST_ACCESSIBLE)
        return NULL;
    if (memory->device_type != OrtMemoryInfoDeviceType_GPU || memory->vendor_id != NVIDIA)
        return ort_fail(ORT_INVALID_ARGUMENT, "the memory '%s' is neither the host's nor CUDA's",
                        memory->name);
    snprintf(device->text, sizeof device->text, "cuda:%d", memory->id);
    return NULL;
}

OrtStatus *ort_CreateMemoryInfo(const char *name, OrtAllocatorType allocator_type, int id,
                                OrtMemType mem_type, OrtMemoryInfo **out) {
    REQUIRE(name, out);
    const OrtMemoryInfo *const known[] = {&ort_host_memory, &ort_cuda_memory, &pinned_memory};
    for (size_t i = 0; i < sizeof known / sizeof known[0]; i++) {
        if (strcmp(name, known[i]->name) != 0)
            continue;
        OrtMemoryInfo memory = *known[i];
        memory.allocator_type = allocator_type;
        memory.mem_type = mem_type;
        memory.id = known[i] == &ort_host_memory ? 0 : id;
        return CREATE(out, memory);
    }
    return ort_fail(ORT_INVALID_ARGUMENT,
                    "there is no memory named '%.200s'; the names are Cpu, Cuda and CudaPinned",
                    name);
}

OrtStatus *ort_CreateCpuMemoryInfo(OrtAllocatorType allocator_type, OrtMemType mem_type,
                                   OrtMemoryInfo **out) {
    REQUIRE(out);
    return ort_CreateMemoryInfo(ort_host_memory.name, allocator_type, 0, mem_type, out);
}

OrtStatus *ort_CreateMemoryInfo_V2(const char *name, OrtMemoryInfoDeviceType device_type,
                                   uint32_t vendor_id, int32_t device_id,
                                   OrtDeviceMemoryType device_mem_type, size_t alignment,
                                   OrtAllocatorType allocator_type, OrtMemoryInfo **out) {
    (void)alignment;
    REQUIRE(name, out);
    OrtMemoryInfo memory = {.allocator_type = allocator_type,
                            .device_type = device_type,
                            .device_mem_type = device_mem_type,
                            .vendor_id = vendor_id,
                            .id = device_id};
    if (!*name || strlen(name) >= sizeof memory.name)
        return ort_fail(ORT_INVALID_ARGUMENT, "a memory's name has 1 to %zu bytes, not %zu",
                        sizeof memory.name - 1, strlen(name));
    memcpy(memory.name, name, strlen(name) + 1);
    return CREATE(out, memory);
}

void ort_ReleaseMemoryInfo(OrtMemoryInfo *memory) {
    free(memory);
}

OrtStatus *ort_CompareMemoryInfo(const OrtMemoryInfo *a, const OrtMemoryInfo *b, int *out) {
    REQUIRE(a, b, out);
    const bool is_equal = strcmp(a->name, b->name) == 0 && a->allocator_type == b->allocator_type &&
                          a->mem_type == b->mem_type && a->device_type == b->device_type &&
                          a->device_mem_type == b->device_mem_type &&
                          a->vendor_id == b->vendor_id && a->id == b->id;
    *out = is_equal ? 0 : -1;
    return NULL;
}

OrtStatus *ort_MemoryInfoGetName(const OrtMemoryInfo *memory, const char **out) {
    REQUIRE(memory, out);
    *out = memory->name;
    return NULL;
}

OrtStatus *ort_MemoryInfoGetId(const OrtMemoryInfo *memory, int *out) {
    REQUIRE(memory, out);
    *out = memory->id;
    return NULL;
}

OrtStatus *ort_MemoryInfoGetMemType(const OrtMemoryInfo *memory, OrtMemType *out) {
    REQUIRE(memory, out);
    *out = memory->mem_type;
    return NULL;
}

OrtStatus *ort_MemoryInfoGetType(const OrtMemoryInfo *memory, OrtAllocatorType *out) {
    REQUIRE(memory, out);
    *out = memory->allocator_type;
    return NULL;
}

void ort_MemoryInfoGetDeviceType(const OrtMemoryInfo *memory, OrtMemoryInfoDeviceType *out) {
    if (memory && out)
        *out = memory->device_type;
}

OrtDeviceMemoryType ort_MemoryInfoGetDeviceMemType(const OrtMemoryInfo *memory) {
    return memory ? memory->device_mem_type : OrtDeviceMemoryType_DEFAULT;
}

uint32_t ort_MemoryInfoGetVendorId(const OrtMemoryInfo *memory) {
    return memory ? memory->vendor_id : 0;
}
