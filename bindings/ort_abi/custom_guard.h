/* Calling a client's code. That in C++ reports failures by throwing, which C cannot catch. */
#ifndef FR_ORT_ABI_CUSTOM_GUARD_H
#define FR_ORT_ABI_CUSTOM_GUARD_H

#include "abi.h"

#ifdef FR_ORT_CATCHES_EXCEPTIONS
OrtStatus *ort_catch(OrtStatus *(*call)(void *context), void *context);
#else
#define ort_catch(call, context) (call)(context)
#endif

/* The failure that `call` returns or throws as a std::exception. A status of success is NULL. */
static inline OrtStatus *ort_guard(OrtStatus *(*call)(void *context), void *context) {
    OrtStatus *status = ort_catch(call, context);
    if (ort_GetErrorCode(status) != ORT_OK)
        return status;
    ort_ReleaseStatus(status);
    return NULL;
}

#endif
