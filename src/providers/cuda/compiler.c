/* From CUDA C to a loaded kernel, through NVRTC or the cache on disk.
 *
 * A file of the cache is [key] [checksum of the image] [image]. The key is the compiler's version,
 * its target and the whole source, and is compared in full. A file that is damaged is replaced, and
 * a cache that cannot be written is done without. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "providers/cuda/device.h"

typedef struct compilation {
    fr_cuda_device *device;
    fr_arena arena;
    const char *source;
    char target[48];
    bool is_native; /* else the image is PTX, which the driver compiles further */
    fr_string key, image;
    const char *folder, *path; /* NULL if there is no cache */
    fr_error *err;
} compilation;

/* The device's own architecture, or for a device that is newer than NVRTC the last one before it.
 */
static fr_status choose_target(compilation *c) {
    const fr_cuda_api *api = &c->device->api;
    int count = 0, best = 0;
    api->nvrtcGetNumSupportedArchs(&count);
    int *known = FR_NEW(&c->arena, int, (size_t)count);
    if (!known)
        return fr_out_of_memory(c->err);
    api->nvrtcGetSupportedArchs(known);
    for (int i = 0; i < count; i++)
        if (known[i] <= c->device->architecture)
            best = FR_MAX(best, known[i]);
    if (!best)
        return fr_fail(
            c->err, FR_PROVIDER_FAIL,
            "NVRTC no longer supports compute capability %d.%d; use a newer GPU, or the CPU",
            c->device->architecture / 10, c->device->architecture % 10);
    c->is_native = best == c->device->architecture;
    snprintf(c->target, sizeof c->target, "--gpu-architecture=%s_%d",
             c->is_native ? "sm" : "compute", best);
    return FR_OK;
}

/* ---- The cache ---- */

static uint64_t checksum(fr_string bytes) {
    return fr_hash_bytes(bytes.data, bytes.size);
}

static const char *cache_folder(fr_arena *arena) {
    static const struct {
        const char *variable, *suffix;
    } places[] = {{"FERRULE_KERNEL_CACHE", ""},
                  {"XDG_CACHE_HOME", "/ferrule/kernels"},
                  {"LOCALAPPDATA", "/ferrule/kernels"},
                  {"HOME", "/.cache/ferrule/kernels"}};
    for (size_t i = 0; i < FR_COUNT_OF(places); i++) {
        const char *root = fr_path_from_environment(arena, places[i].variable);
        if (root)
            return fr_arena_format(arena, "%s%s", root, places[i].suffix);
    }
    return NULL;
}

static fr_status name_entry(compilation *c) {
    int major = 0, minor = 0;
    c->device->api.nvrtcVersion(&major, &minor);
    const char *key =
        fr_arena_format(&c->arena, "NVRTC %d.%d %s\n%s", major, minor, c->target, c->source);
    if (!key)
        return fr_out_of_memory(c->err);
    c->key = (fr_string){key, strlen(key) + 1};
    c->folder = cache_folder(&c->arena);
    c->path = c->folder ? fr_arena_format(&c->arena, "%s/%016" PRIx64 ".cuda", c->folder,
                                          checksum(c->key))
                        : NULL;
    return FR_OK;
}

static bool read_entry(compilation *c) {
    fr_file file;
    fr_error ignored;
    uint64_t expected;
    if (!c->path || !fr_path_is_plain_file(c->path) ||
        fr_file_open(c->path, &fr_system_allocator, &file, &ignored) != FR_OK)
        return false;
    const size_t head_size = c->key.size + sizeof expected;
    if (file.size > head_size && memcmp(file.bytes, c->key.data, c->key.size) == 0) {
        const fr_string image = {file.bytes + head_size, file.size - head_size};
        memcpy(&expected, file.bytes + c->key.size, sizeof expected);
        if (checksum(image) == expected)
            c->image = (fr_string){fr_arena_copy(&c->arena, image.data, image.size), image.size};
    }
    fr_file_close(&file);
    return c->image.data != NULL;
}

static void write_entry(compilation *c) {
    const uint64_t sum = checksum(c->image);
    const fr_string parts[] = {c->key, {(const char *)&sum, sizeof sum}, c->image};
    fr_error ignored;
    if (c->path && fr_folder_create(&c->arena, c->folder, &ignored) == FR_OK)
        fr_file_write(c->path, parts, FR_COUNT_OF(parts), &ignored);
}

/* ---- Compiling ---- */

static fr_status report_failure(compilation *c, void *program, int result) {
    const fr_cuda_api *api = &c->device->api;
    size_t size = 0;
    char *log = program && !api->nvrtcGetProgramLogSize(program, &size)
                    ? FR_NEW(&c->arena, char, size + 1)
                    : NULL;
    if (log)
        api->nvrtcGetProgramLog(program, log);
    return fr_fail(c->err, FR_PROVIDER_FAIL,
                   "NVRTC could not compile a kernel (result %d); reinstall it if a part is "
                   "missing, and otherwise report this: %.600s",
                   result, log ? log : "");
}

static fr_status take_image(compilation *c, void *program) {
    const fr_cuda_api *api = &c->device->api;
    size_t size = 0;
    int result = api->nvrtcCompileProgram(program, 1, (const char *const[]){c->target});
    if (!result)
        result = (c->is_native ? api->nvrtcGetCUBINSize : api->nvrtcGetPTXSize)(program, &size);
    char *image = fr_arena_bytes(&c->arena, size);
    if (!image)
        return fr_out_of_memory(c->err);
    if (!result)
        result = (c->is_native ? api->nvrtcGetCUBIN : api->nvrtcGetPTX)(program, image);
    c->image = (fr_string){image, size};
    return result ? report_failure(c, program, result) : FR_OK;
}

static fr_status run_nvrtc(compilation *c) {
    const fr_cuda_api *api = &c->device->api;
    void *program = NULL;
    const int result = api->nvrtcCreateProgram(&program, c->source, "ferrule.cu", 0, NULL, NULL);
    if (result)
        return report_failure(c, NULL, result);
    const fr_status status = take_image(c, program);
    api->nvrtcDestroyProgram(&program);
    return status;
}

static fr_status compile_and_load(compilation *c, void **function) {
    const fr_cuda_api *api = &c->device->api;
    FR_TRY(choose_target(c));
    FR_TRY(name_entry(c));
    if (!read_entry(c)) {
        FR_TRY(run_nvrtc(c));
        write_entry(c);
    }
    void *module;
    FR_TRY(fr_cuda_enter(c->device, c->err));
    int result = api->cuModuleLoadData(&module, c->image.data);
    if (!result)
        result = api->cuModuleGetFunction(function, module, "run");
    return fr_cuda_leave(c->device, fr_cuda_status(c->device, result, "load a kernel", c->err));
}

fr_status fr_cuda_compile(fr_cuda_device *device, const char *source, void **function,
                          fr_error *err) {
    compilation c = {device, fr_arena_make(&fr_system_allocator), source, .err = err};
    const fr_status status = compile_and_load(&c, function);
    fr_arena_deinit(&c.arena);
    return status;
}
