// The driver: contexts, memory, streams and graphs.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "stand_in.h"

using Work = std::vector<std::function<void()>>;

struct CUstream_st {
    bool follows_default;
    Work pending;
    CUgraph capturing = nullptr;
};

struct CUgraph_st {
    Work work;
};

struct CUgraphExec_st {
    Work work;
};

std::recursive_mutex state_lock;

namespace {

constexpr size_t PAGE = 4096, ALIGNMENT = 256;
constexpr char POISON = '\xFF'; // NaN, in every floating type

// The memory ends as near to a guard page as its alignment allows.
struct Allocation {
    char *mapping;
    size_t mapped_size, size;
    int device;
};

auto &allocations = *new std::map<const char *, Allocation>;
auto &pinned = *new std::map<const char *, size_t>;
auto &streams = *new std::set<CUstream>;
auto &default_stream = *new CUstream_st{};
bool is_initialised;
int contexts[8];
thread_local std::vector<CUcontext> context_stack;
thread_local int capture_count;

#define ENTER()                                                                                    \
    const std::lock_guard<std::recursive_mutex> guard(state_lock);                                 \
    if (const CUresult lost = check_context(__func__))                                             \
    return lost

#define FORBID_IN_CAPTURE() REQUIRE(!capture_count, "this may not be called during a capture")

CUstream find_stream(CUstream stream) {
    REQUIRE(!stream || streams.count(stream), "the stream does not exist");
    return stream ? stream : &default_stream;
}

bool is_pinned(const void *memory, size_t size) {
    auto after = pinned.upper_bound((const char *)memory);
    return after != pinned.begin() &&
           (--after, (const char *)memory + size <= after->first + after->second);
}

const std::pair<const char *const, Allocation> *find_allocation(const void *address, size_t size) {
    auto after = allocations.upper_bound((const char *)address);
    if (after == allocations.begin())
        return nullptr;
    --after;
    return (const char *)address + size <= after->first + after->second.size ? &*after : nullptr;
}

void protect_all(int protection) {
    for (const auto &[address, a] : allocations)
        mprotect(a.mapping + PAGE, a.mapped_size - 2 * PAGE, protection);
}

void drain(CUstream stream) {
    if (stream->follows_default)
        drain(&default_stream);
    if (stream->pending.empty())
        return;
    protect_all(PROT_READ | PROT_WRITE);
    for (const auto &work : std::exchange(stream->pending, {}))
        work();
    protect_all(PROT_NONE);
}

// A fault in a kernel is found by the next wait, and ends the context.
CUresult finish_waiting() {
    if (const long fault = std::exchange(variable("next_fault"), 0))
        variable("lost_by") = fault;
    return (CUresult)variable("lost_by");
}

CUresult enqueue_host_copy(CUstream stream, void *target, const void *source, size_t size,
                           bool is_upload) {
    const void *host = is_upload ? source : target, *device = is_upload ? target : source;
    const bool was_pinned = is_pinned(host, size);
    REQUIRE(was_pinned || !find_stream(stream)->capturing, "a captured copy needs pinned memory");
    REQUIRE(!find_allocation(host, 1), "the host's side of a copy is on the device");
    // Pageable memory is read at once, and pinned memory only when the copy is done.
    const std::string staged =
        is_upload && !was_pinned ? std::string((const char *)source, size) : "";
    return enqueue(stream, [=] {
        require_device_range("cuMemcpy", device, size);
        REQUIRE(!was_pinned || is_pinned(host, size), "pinned memory was freed before its copy");
        memcpy(target, staged.empty() ? source : staged.data(), size);
        variable(is_upload ? "bytes_to_device" : "bytes_to_host") += (long)size;
        variable(is_upload ? "uploads" : "downloads")++;
    });
}

} // namespace

void violate(const char *function, const char *rule) {
    fprintf(stderr, "stand-in: %s: %s\n", function, rule);
    abort();
}

long &variable(const std::string &name) {
    static auto &values = *new std::map<std::string, long>;
    static const std::map<std::string, long> defaults = {{"device_count", 2},
                                                         {"driver_version", 13000},
                                                         {"architecture", 90},
                                                         {"memory_bytes", 4L << 30}};
    if (!values.count(name)) {
        const char *given = getenv(("STAND_IN_" + name).c_str());
        values[name] = given ? atol(given) : defaults.count(name) ? defaults.at(name) : 0;
    }
    return values[name];
}

CUresult check_context(const char *function) {
    if (context_stack.empty())
        violate(function, "no context is current");
    return (CUresult)variable("lost_by");
}

CUresult enqueue(CUstream stream, std::function<void()> work) {
    stream = find_stream(stream);
    (stream->capturing ? stream->capturing->work : stream->pending).push_back(std::move(work));
    return CUDA_SUCCESS;
}

void require_device_range(const char *function, const void *address, size_t size) {
    if (!find_allocation(address, size))
        violate(function, "an address is not within one allocation on the device");
}

extern "C" {

long stand_in_get(const char *name) {
    const std::lock_guard<std::recursive_mutex> guard(state_lock);
    return name == std::string("context_depth") ? (long)context_stack.size() : variable(name);
}

void stand_in_set(const char *name, long value) {
    const std::lock_guard<std::recursive_mutex> guard(state_lock);
    variable(name) = value;
}

// ---- Devices and contexts ----

CUresult cuInit(unsigned flags) {
    REQUIRE(!flags, "the flags must be 0");
    is_initialised = true;
    return stand_in_get("device_count") ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *version) {
    *version = (int)stand_in_get("driver_version");
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
    *name = error == CUDA_ERROR_OUT_OF_MEMORY     ? "CUDA_ERROR_OUT_OF_MEMORY"
            : error == CUDA_ERROR_NO_DEVICE       ? "CUDA_ERROR_NO_DEVICE"
            : error == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS"
                                                  : nullptr;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count) {
    REQUIRE(is_initialised, "cuInit comes first");
    *count = (int)stand_in_get("device_count");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int number) {
    REQUIRE(number >= 0 && number < stand_in_get("device_count"), "there is no such device");
    *device = number;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
    const bool is_major = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
    REQUIRE(is_major || attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            "the attribute is not known here");
    *value =
        (int)(is_major ? stand_in_get("architecture") / 10 : stand_in_get("architecture") % 10);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    const std::lock_guard<std::recursive_mutex> guard(state_lock);
    *context = (CUcontext)&contexts[device];
    contexts[device]++;
    variable("contexts")++;
    return (CUresult)variable("context_error");
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    const std::lock_guard<std::recursive_mutex> guard(state_lock);
    REQUIRE(contexts[device]-- > 0, "the context was not retained");
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
    REQUIRE(context && *(int *)context > 0, "the context was not retained");
    context_stack.push_back(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    REQUIRE(!context_stack.empty(), "no context is current");
    *context = context_stack.back();
    context_stack.pop_back();
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
    ENTER();
    drain(&default_stream);
    for (CUstream stream : streams) {
        REQUIRE(!stream->capturing, "a stream is being captured");
        drain(stream);
    }
    return finish_waiting();
}

// ---- Memory ----

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
    ENTER();
    FORBID_IN_CAPTURE();
    REQUIRE(size, "the size must not be 0");
    if (size > (size_t)(variable("memory_bytes") - variable("device_bytes")))
        return CUDA_ERROR_OUT_OF_MEMORY;
    const size_t usable = (size + PAGE - 1) / PAGE * PAGE,
                 aligned = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    char *mapping = (char *)mmap(nullptr, usable + 2 * PAGE, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mapping != MAP_FAILED, "the host is out of memory");
    memset(mapping + PAGE, POISON, usable);
    mprotect(mapping, usable + 2 * PAGE, PROT_NONE);
    char *memory = mapping + PAGE + usable - aligned;
    allocations[memory] = {mapping, usable + 2 * PAGE, size,
                           (int)((int *)context_stack.back() - contexts)};
    variable("device_bytes") += (long)size;
    variable("allocations")++;
    *address = (CUdeviceptr)memory;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    ENTER();
    FORBID_IN_CAPTURE();
    const auto found = allocations.find((const char *)address);
    REQUIRE(found != allocations.end(), "the address was not allocated");
    munmap(found->second.mapping, found->second.mapped_size);
    variable("device_bytes") -= (long)found->second.size;
    allocations.erase(found);
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **memory, size_t size, unsigned flags) {
    ENTER();
    FORBID_IN_CAPTURE();
    REQUIRE(size && !flags, "only plain pinned memory is known here");
    *memory = malloc(size);
    pinned[(const char *)*memory] = size;
    variable("pinned_bytes") += (long)size;
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *memory) {
    ENTER();
    FORBID_IN_CAPTURE();
    REQUIRE(pinned.count((const char *)memory), "the memory was not pinned");
    variable("pinned_bytes") -= (long)pinned.extract((const char *)memory).mapped();
    free(memory);
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    ENTER();
    REQUIRE(attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, "the attribute is not known here");
    const auto *found = find_allocation((const void *)address, 1);
    if (found)
        *(int *)value = found->second.device;
    return found ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void *source, size_t size, CUstream stream) {
    ENTER();
    return enqueue_host_copy(stream, (void *)target, source, size, true);
}

CUresult cuMemcpyDtoHAsync(void *target, CUdeviceptr source, size_t size, CUstream stream) {
    ENTER();
    return enqueue_host_copy(stream, target, (const void *)source, size, false);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr target, CUdeviceptr source, size_t size, CUstream stream) {
    ENTER();
    return enqueue(stream, [=] {
        require_device_range("cuMemcpyDtoDAsync", (void *)target, size);
        require_device_range("cuMemcpyDtoDAsync", (void *)source, size);
        memcpy((void *)target, (void *)source, size);
    });
}

// ---- Kernels ----

// Machine code is for one architecture, and PTX for that one and all later.
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    ENTER();
    FORBID_IN_CAPTURE();
    const std::string text = (const char *)image;
    REQUIRE(text.rfind(IMAGE_PREFIX, 0) == 0, "the image is not NVRTC's");
    const bool is_native = text.compare(IMAGE_PREFIX.size(), 3, "sm_") == 0;
    const long target = atol(text.c_str() + text.find('_') + 1);
    REQUIRE(is_native ? target == variable("architecture") : target <= variable("architecture"),
            "the image is for another GPU");
    *module = (CUmodule)build_kernel(text.substr(text.find('\n')));
    variable("modules")++;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    ENTER();
    REQUIRE(name == std::string("run"), "there is no such kernel");
    *function = (CUfunction)module;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra) {
    ENTER();
    REQUIRE(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1 && !shared_bytes && !extra,
            "only plain launches along x are known here");
    variable("kernel_launches")++;
    return enqueue(stream,
                   prepare_launch((const Kernel *)function, grid_x, block_x, parameters[0]));
}

// ---- Streams and graphs ----

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    ENTER();
    streams.insert(*stream = new CUstream_st{flags != CU_STREAM_NON_BLOCKING, {}});
    variable("streams")++;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
    ENTER();
    REQUIRE(find_stream(stream)->pending.empty(), "nobody waited for the stream's work");
    streams.erase(stream);
    delete stream;
    variable("streams")--;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    ENTER();
    FORBID_IN_CAPTURE();
    drain(find_stream(stream));
    variable("waits")++;
    variable("last_awaited_stream") = (long)stream;
    return finish_waiting();
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    ENTER();
    REQUIRE(stream && !find_stream(stream)->capturing, "the stream cannot be captured");
    REQUIRE(!stream->follows_default, "the capture would break other users of the default stream");
    REQUIRE(mode != CU_STREAM_CAPTURE_MODE_GLOBAL, "the capture would break other threads");
    stream->capturing = new CUgraph_st;
    capture_count++;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    ENTER();
    REQUIRE(find_stream(stream)->capturing && capture_count-- > 0,
            "this thread is not capturing the stream");
    *graph = std::exchange(stream->capturing, nullptr);
    variable("captures")++;
    if (!variable("spoils_captures"))
        return CUDA_SUCCESS;
    delete std::exchange(*graph, nullptr);
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long) {
    ENTER();
    *executable = new CUgraphExec_st{graph->work};
    variable("graphs")++;
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    ENTER();
    for (const auto &work : executable->work)
        enqueue(stream, work);
    variable("graph_launches")++;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    ENTER();
    delete executable;
    variable("graphs")--;
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    ENTER();
    delete graph;
    return CUDA_SUCCESS;
}
}
