/* Descriptions of memory. */
#ifndef FR_ORT_ABI_MEMORY_INFO_H
#define FR_ORT_ABI_MEMORY_INFO_H

#include "abi.h"

struct OrtMemoryInfo {
    char name[48];
    OrtAllocatorType allocator_type;
    OrtMemType mem_type;
    OrtMemoryInfoDeviceType device_type;
    OrtDeviceMemoryType device_mem_type;
    uint32_t vendor_id;
    int id;
};

extern const OrtMemoryInfo ort_host_memory, ort_cuda_memory;

/* The memory of a device of ferrule.h, which is the host or a CUDA GPU. */
OrtMemoryInfo ort_memory_of(const char *device);

typedef struct ort_device_name {
    char text[sizeof "cuda:-2147483648"];
} ort_device_name;

/* The way back; it fails for any other memory that the host cannot read. */
OrtStatus *ort_device_of(const OrtMemoryInfo *memory, ort_device_name *device);

/* Whether an allocator is the layer's, and not a client's. */
bool ort_allocator_is_own(const OrtAllocator *allocator);

#endif
