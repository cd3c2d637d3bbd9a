// Compiles only if the provider's declarations agree with NVIDIA's headers: every constant in
// value, and every function in how each argument is passed and in the size of what it points to.
#include <cublasLt.h>
#include <cuda.h>
#include <nvrtc.h>

#include <type_traits>

#include "providers/cuda/api.h"

template <class Ours, class Theirs> constexpr bool agree() {
    if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
        using Our = std::remove_pointer_t<Ours>;
        using Their = std::remove_pointer_t<Theirs>;
        if constexpr (std::is_void_v<Our>)
            return !std::is_const_v<Our> || std::is_const_v<Their>;
        else
            return agree<Our, Their>();
    } else {
        return sizeof(Ours) == sizeof(Theirs) &&
               std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
               std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
    }
}

template <class Result, class... Ours, class... Theirs>
constexpr bool agree(int (*)(Ours...), Result (*)(Theirs...)) {
    return agree<int, Result>() && (agree<Ours, Theirs>() && ...);
}

#define CHECK_FUNCTION(name, parameters)                                                           \
    static_assert(agree(decltype(fr_cuda_api::name){}, decltype(&name){}), #name);
FR_CUDA_DRIVER_FUNCTIONS(CHECK_FUNCTION)
FR_NVRTC_FUNCTIONS(CHECK_FUNCTION)
FR_CUBLAS_FUNCTIONS(CHECK_FUNCTION)

#define CHECK_CONSTANT(name, value) static_assert((int)name == value, #name);
FR_CUDA_CONSTANTS(CHECK_CONSTANT)
static_assert(CUDA_SUCCESS == 0 && NVRTC_SUCCESS == 0 && CUBLAS_STATUS_SUCCESS == 0);

#define CHECK_FIELD(ours, theirs)                                                                  \
    static_assert(offsetof(fr_cublas_choice, ours) ==                                              \
                  offsetof(cublasLtMatmulHeuristicResult_t, theirs))
CHECK_FIELD(algorithm, algo);
CHECK_FIELD(workspace_bytes, workspaceSize);
CHECK_FIELD(state, state);

static_assert(!agree<int, size_t>() && !agree<int *, size_t *>() && !agree<uint64_t, void *>(),
              "the check can fail");
