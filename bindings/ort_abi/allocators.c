/* Allocators: the client's, and the layer's own for the host and for a GPU. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "memory_info.h"
#include "session.h"

enum { ALIGNMENT = 64, FIRST_VERSION_WITH_STATS = 23 };

typedef struct own_allocator {
    OrtAllocator methods; /* first, so that the client's pointer converts back */
    OrtMemoryInfo memory;
    const OrtSession *session; /* as in ONNX Runtime, it outlives the allocator's use */
} own_allocator;

static const OrtMemoryInfo *memory_of(const OrtAllocator *self) {
    return &((const own_allocator *)self)->memory;
}

bool ort_allocator_is_own(const OrtAllocator *allocator) {
    return allocator->Info == memory_of;
}

static void *allocate_on_host(OrtAllocator *self, size_t size_bytes) {
    (void)self;
#ifdef _WIN32
    return size_bytes ? _aligned_malloc(size_bytes, ALIGNMENT) : NULL;
#else
    void *memory;
    return size_bytes && posix_memalign(&memory, ALIGNMENT, size_bytes) == 0 ? memory : NULL;
#endif
}

static void free_on_host(OrtAllocator *self, void *memory) {
    (void)self;
#ifdef _WIN32
    _aligned_free(memory);
#else
    free(memory);
#endif
}

/* ferrule.h allocates on a device only for a tensor, so one stands behind each address. */
typedef struct device_block {
    fr_value *tensor;
    struct device_block *next;
} device_block;

static device_block *device_blocks;
static pthread_mutex_t device_blocks_lock = PTHREAD_MUTEX_INITIALIZER;

static void *allocate_on_device(OrtAllocator *self, size_t size_bytes) {
    ort_device_name device;
    ort_ReleaseStatus(ort_device_of(memory_of(self), &device));
    const int64_t length = (int64_t)size_bytes;
    device_block *block = size_bytes ? malloc(sizeof *block) : NULL;
    if (!block ||
        fr_tensor_create_on(device.text, FR_UINT8, &length, 1, &block->tensor, NULL) != FR_OK) {
        free(block);
        return NULL;
    }
    pthread_mutex_lock(&device_blocks_lock);
    block->next = device_blocks;
    device_blocks = block;
    pthread_mutex_unlock(&device_blocks_lock);
    return fr_value_data(block->tensor);
}

static void free_on_device(OrtAllocator *self, void *address) {
    (void)self;
    pthread_mutex_lock(&device_blocks_lock);
    device_block **link = &device_blocks;
    while (*link && fr_value_data((*link)->tensor) != address)
        link = &(*link)->next;
    device_block *block = *link;
    if (block)
        *link = block->next;
    pthread_mutex_unlock(&device_blocks_lock);
    if (block)
        fr_value_destroy(block->tensor);
    free(block);
}

#define METHODS(allocate, release)                                                                 \
    {.version = FR_ORT_API_VERSION,                                                                \
     .Alloc = (allocate),                                                                          \
     .Free = (release),                                                                            \
     .Info = memory_of,                                                                            \
     .Reserve = (allocate)}

static own_allocator default_allocator = {METHODS(allocate_on_host, free_on_host),
                                          .memory = {.name = "Cpu"}};

/* An arena here takes each block from the system, so an allocation is also an extension. */
static OrtStatus *report_arenas(const OrtAllocator *self, OrtKeyValuePairs **out) {
    static const struct {
        const char *key;
        fr_arena_figure figure;
    } rows[] = {{"InUse", FR_ARENA_HELD_BYTES},
                {"TotalAllocated", FR_ARENA_HELD_BYTES},
                {"MaxInUse", FR_ARENA_PEAK_BYTES},
                {"MaxAllocSize", FR_ARENA_LARGEST_BLOCK_BYTES},
                {"NumAllocs", FR_ARENA_BLOCKS_TAKEN},
                {"NumArenaExtensions", FR_ARENA_BLOCKS_TAKEN},
                {"NumArenaShrinkages", FR_ARENA_BLOCKS_RETURNED}};
    const fr_session *session = ((const own_allocator *)self)->session->session;
    OrtKeyValuePairs stats = {0};
    OrtStatus *status = NULL;
    for (size_t i = 0; !status && i < sizeof rows / sizeof rows[0]; i++)
        status = ort_pairs_add_format(&stats, rows[i].key, "%zu",
                                      fr_session_arena_figure(session, rows[i].figure));
    if (status || (status = CREATE(out, stats)))
        ort_pairs_deinit(&stats);
    return status;
}

OrtStatus *ort_GetAllocatorWithDefaultOptions(OrtAllocator **out) {
    REQUIRE(out);
    *out = &default_allocator.methods;
    return NULL;
}

OrtStatus *ort_GetSharedAllocator(OrtEnv *env, const OrtMemoryInfo *memory, OrtAllocator **out) {
    REQUIRE(env, memory, out);
    *out = memory->device_type == OrtMemoryInfoDeviceType_CPU ? &default_allocator.methods : NULL;
    return NULL;
}

OrtStatus *ort_CreateAllocator(const OrtSession *session, const OrtMemoryInfo *memory,
                               OrtAllocator **out) {
    REQUIRE(session, memory, out);
    ort_device_name device;
    TRY(ort_device_of(memory, &device));
    if (memory->device_type != OrtMemoryInfoDeviceType_CPU && !ort_session_uses_cuda(session))
        return ort_fail(ORT_INVALID_ARGUMENT, "the session does not use the memory '%s'",
                        memory->name);
    own_allocator allocator = {default_allocator.methods, *memory, session};
    if (strcmp(device.text, "cpu") != 0)
        allocator.methods = (OrtAllocator)METHODS(allocate_on_device, free_on_device);
    else
        allocator.methods.GetStats = report_arenas;
    return CREATE(out, allocator);
}

void ort_ReleaseAllocator(OrtAllocator *allocator) {
    if (allocator && allocator != &default_allocator.methods && ort_allocator_is_own(allocator))
        free(allocator);
}

OrtStatus *ort_allocate(OrtAllocator *allocator, size_t size_bytes, void *pointer_address) {
    void *memory = size_bytes ? allocator->Alloc(allocator, size_bytes) : NULL;
    memcpy(pointer_address, &memory, sizeof memory);
    if (size_bytes && !memory)
        return ort_fail(ORT_FAIL, "the allocator has no room for %zu bytes", size_bytes);
    return NULL;
}

OrtStatus *ort_give_text(OrtAllocator *allocator, const char *text, char **out) {
    const size_t size = strlen(text) + 1;
    TRY(ort_allocate(allocator, size, out));
    memcpy(*out, text, size);
    return NULL;
}

OrtStatus *ort_AllocatorAlloc(OrtAllocator *allocator, size_t size_bytes, void **out) {
    REQUIRE(allocator, out);
    return ort_allocate(allocator, size_bytes, out);
}

OrtStatus *ort_AllocatorFree(OrtAllocator *allocator, void *memory) {
    REQUIRE(allocator);
    allocator->Free(allocator, memory);
    return NULL;
}

OrtStatus *ort_AllocatorGetInfo(const OrtAllocator *allocator, const OrtMemoryInfo **out) {
    REQUIRE(allocator, out);
    *out = allocator->Info(allocator);
    return NULL;
}

OrtStatus *ort_AllocatorGetStats(const OrtAllocator *allocator, OrtKeyValuePairs **out) {
    REQUIRE(allocator, out);
    if (allocator->version >= FIRST_VERSION_WITH_STATS && allocator->GetStats)
        return allocator->GetStats(allocator, out);
    return CREATE(out, (OrtKeyValuePairs){0});
}

/* ---- Tuning of ONNX Runtime's memory. Each session plans its own, so these hold nothing. ---- */

static max_align_t token;

OrtStatus *ort_CreateArenaCfg(size_t most_bytes, int strategy, int first_bytes, int dead_bytes,
                              OrtArenaCfg **out) {
    (void)most_bytes, (void)strategy, (void)first_bytes, (void)dead_bytes;
    REQUIRE(out);
    *out = (OrtArenaCfg *)&token;
    return NULL;
}

OrtStatus *ort_CreateArenaCfgV2(const char *const *keys, const size_t *values, size_t count,
                                OrtArenaCfg **out) {
    (void)keys, (void)values, (void)count;
    REQUIRE(out);
    *out = (OrtArenaCfg *)&token;
    return NULL;
}

void ort_ReleaseArenaCfg(OrtArenaCfg *config) {
    (void)config;
}

OrtStatus *ort_CreatePrepackedWeightsContainer(OrtPrepackedWeightsContainer **out) {
    REQUIRE(out);
    *out = (OrtPrepackedWeightsContainer *)&token;
    return NULL;
}

void ort_ReleasePrepackedWeightsContainer(OrtPrepackedWeightsContainer *container) {
    (void)container;
}
