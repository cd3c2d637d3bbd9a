// A stand-in for NVIDIA's driver, for tests on a machine with no GPU. It never ships.
//
// It is built on NVIDIA's real headers, NVRTC and cuBLASLt, and replaces only what needs a device.
// It is stricter than a driver: the host cannot touch device memory, no work is done until someone
// waits for it, and a call that breaks a documented rule aborts the process and says which.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <mutex>
#include <string>

[[noreturn]] void violate(const char *function, const char *rule);
#define REQUIRE(condition, rule) ((condition) ? (void)0 : violate(__func__, rule))

// Held throughout every call.
extern std::recursive_mutex state_lock;

// A setting or a counter, which tests reach through stand_in_get and stand_in_set. It starts as the
// environment's STAND_IN_<name>.
long &variable(const std::string &name);

// ---- driver.cc ----

// Checks that a context is current, and gives the error that has ended it, if any.
CUresult check_context(const char *function);

CUresult enqueue(CUstream stream, std::function<void()> work);
void require_device_range(const char *function, const void *address, size_t size);

// ---- kernels.cc ----

// What stands in for compiled code: a line with the target, and then the source.
inline const std::string IMAGE_PREFIX = "// stand-in image for ";

struct Kernel;
Kernel *build_kernel(const std::string &source);

// Reads the arguments now, and runs the blocks when it is called.
std::function<void()> prepare_launch(const Kernel *kernel, unsigned block_count,
                                     unsigned thread_count, const void *arguments);
