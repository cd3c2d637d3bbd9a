/* Finding NVIDIA's libraries: in the folders of FERRULE_CUDA_PATH, then wherever the system's
 * loader looks, which includes those that the process has loaded, then in a toolkit. */
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/library.h"
#include "providers/cuda/device.h"

#define SYMBOL(name, parameters) {#name, offsetof(fr_cuda_api, name)},

#ifdef _WIN32
#define LIST_SEPARATOR ";"
#define DRIVER_FILE "nvcuda.dll"
#define NVRTC_FILE(major) "nvrtc64_" major "0_0.dll"
#define BUILTINS_FILE "nvrtc-builtins64_%d%d.dll"
#define CUBLAS_FILE(major) "cublasLt64_" major ".dll"
#define USUAL_TOOLKIT NULL
static const char *const toolkit_folders[] = {"/bin/x64/", "/bin/"}; /* of 13, and of 12 */
#else
#define LIST_SEPARATOR ":"
#define DRIVER_FILE "libcuda.so.1"
#define NVRTC_FILE(major) "libnvrtc.so." major
#define BUILTINS_FILE "libnvrtc-builtins.so.%d.%d"
#define CUBLAS_FILE(major) "libcublasLt.so." major
#define USUAL_TOOLKIT "/usr/local/cuda"
static const char *const toolkit_folders[] = {"/lib64/"};
#endif

static const char from_pip[] = "pip install nvidia-cuda-nvrtc nvidia-cublas, or the CUDA toolkit; "
                               "FERRULE_CUDA_PATH may name its folder";

typedef struct search {
    fr_arena arena;
    const char *const *names; /* ends with NULL */
    FR_VECTOR(const char *) files;
    bool has_failed;
} search;

static void add_folder(search *s, const char *folder, size_t folder_size, const char *suffix) {
    for (const char *const *name = s->names; *name; name++) {
        const char *file =
            fr_arena_format(&s->arena, "%.*s%s%s", (int)folder_size, folder, suffix, *name);
        s->has_failed |= !file || !FR_PUSH(&s->arena, &s->files, file);
    }
}

static fr_status load(fr_library library, const char *const *names, fr_cuda_api *api,
                      fr_error *err) {
    search s = {fr_arena_make(&fr_system_allocator), .names = names};
    size_t size;
    for (const char *list = fr_path_from_environment(&s.arena, "FERRULE_CUDA_PATH"); list && *list;
         list += size + (list[size] != '\0')) {
        size = strcspn(list, LIST_SEPARATOR);
        if (size)
            add_folder(&s, list, size, "/");
    }
    add_folder(&s, "", 0, "");
    const char *const toolkits[] = {fr_path_from_environment(&s.arena, "CUDA_HOME"),
                                    fr_path_from_environment(&s.arena, "CUDA_PATH"), USUAL_TOOLKIT};
    for (size_t i = 0; i < FR_COUNT_OF(toolkits); i++)
        for (size_t j = 0; toolkits[i] && j < FR_COUNT_OF(toolkit_folders); j++)
            add_folder(&s, toolkits[i], strlen(toolkits[i]), toolkit_folders[j]);
    s.has_failed |= !FR_PUSH(&s.arena, &s.files, NULL);
    library.files = s.files.items;
    const fr_status status =
        s.has_failed ? fr_out_of_memory(err) : fr_library_load(&library, api, err);
    fr_arena_deinit(&s.arena);
    return status == FR_NOT_IMPLEMENTED ? (err->status = FR_PROVIDER_FAIL) : status;
}

fr_status fr_cuda_load_driver(fr_cuda_api *api, fr_error *err) {
    static const fr_library_symbol symbols[] = {FR_CUDA_DRIVER_FUNCTIONS(SYMBOL){0}};
    const fr_library driver = {"of NVIDIA's driver",
                               "version 525 or later; a container must be started with the GPU",
                               .symbols = symbols};
    return load(driver, (const char *const[]){DRIVER_FILE, NULL}, api, err);
}

/* NVRTC loads this part of itself by name alone, and so finds it only if it is loaded already or
 * on the loader's path. If it is neither, compiling says so. */
static void preload_builtins(fr_cuda_api *api) {
    int major = 0, minor = 0;
    char name[64];
    fr_error ignored;
    api->nvrtcVersion(&major, &minor);
    snprintf(name, sizeof name, BUILTINS_FILE, major, minor);
    load((fr_library){"NVRTC", from_pip, .symbols = &(fr_library_symbol){0}},
         (const char *const[]){name, NULL}, api, &ignored);
}

fr_status fr_cuda_load_libraries(fr_cuda_api *api, bool allows_13, fr_error *err) {
    static const fr_library_symbol nvrtc_symbols[] = {FR_NVRTC_FUNCTIONS(SYMBOL){0}};
    static const fr_library_symbol cublas_symbols[] = {FR_CUBLAS_FUNCTIONS(SYMBOL){0}};
    static const char *const nvrtc_names[] = {NVRTC_FILE("13"), NVRTC_FILE("12"), NULL};
    static const char *const cublas_names[] = {CUBLAS_FILE("13"), CUBLAS_FILE("12"), NULL};
    const char *packages = allows_13 ? from_pip
                                     : "this driver or GPU needs that of CUDA 12: pip install "
                                       "nvidia-cuda-nvrtc-cu12 nvidia-cublas-cu12";
    FR_TRY(load((fr_library){"NVRTC", packages, .symbols = nvrtc_symbols}, nvrtc_names + !allows_13,
                api, err));
    preload_builtins(api);
    return load((fr_library){"cuBLASLt", packages, .symbols = cublas_symbols},
                cublas_names + !allows_13, api, err);
}
