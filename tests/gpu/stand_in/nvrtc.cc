// The real NVRTC compiles every kernel. Its image is then swapped for the source, which the
// stand-in's driver can run.
#include <dlfcn.h>
#include <nvrtc.h>

#include <cstring>
#include <map>

#include "stand_in.h"

#define REAL(function) ((decltype(&function))dlsym(dlopen(REAL_NVRTC, RTLD_NOW), #function))

namespace {

auto &images = *new std::map<nvrtcProgram, std::string>;

std::string &image_of(nvrtcProgram program) {
    const std::lock_guard<std::recursive_mutex> guard(state_lock);
    return images[program];
}

nvrtcResult measure(nvrtcResult real_result, nvrtcProgram program, size_t *size) {
    REQUIRE(real_result == NVRTC_SUCCESS && *size > 1, "NVRTC made no image of this kind");
    *size = image_of(program).size() + 1;
    return NVRTC_SUCCESS;
}

} // namespace

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name,
                               int header_count, const char *const *headers,
                               const char *const *header_names) {
    const nvrtcResult result =
        REAL(nvrtcCreateProgram)(program, source, name, header_count, headers, header_names);
    image_of(*program) = source;
    return result;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count,
                                const char *const *options) {
    const nvrtcResult result = REAL(nvrtcCompileProgram)(program, option_count, options);
    const std::lock_guard<std::recursive_mutex> guard(state_lock);
    image_of(program).insert(0, IMAGE_PREFIX + (strchr(options[0], '=') + 1) + "\n");
    variable("compilations")++;
    return result;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *size) {
    return measure(REAL(nvrtcGetCUBINSize)(program, size), program, size);
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t *size) {
    return measure(REAL(nvrtcGetPTXSize)(program, size), program, size);
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *image) {
    strcpy(image, image_of(program).c_str());
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPTX(nvrtcProgram program, char *image) {
    return nvrtcGetCUBIN(program, image);
}
