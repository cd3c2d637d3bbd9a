#include <exception>

extern "C" {
#include "custom_guard.h"
}

OrtStatus *ort_catch(OrtStatus *(*call)(void *context), void *context) {
    try {
        return call(context);
    } catch (const std::exception &exception) {
        return ort_CreateStatus(ORT_RUNTIME_EXCEPTION, exception.what());
    }
}
