#include "session/limits.h"

#include <string.h>

#define SUFFIX_BYTES 128

fr_status fr_blame_cap(const fr_memory_cap *cap, size_t earlier_refusals, bool is_chosen,
                       fr_status status, fr_error *err) {
    if (status == FR_OK || atomic_load(&cap->refusal_count) == earlier_refusals ||
        !strstr(err->message, "memory"))
        return status;
    if (strlen(err->message) + SUFFIX_BYTES > sizeof err->message)
        fr_error_set(err, status, "out of memory");
    if (is_chosen)
        fr_error_append(err, "; memory_limit is %zu bytes", cap->limit_bytes);
    else
        fr_error_append(err,
                        "; a model of this size may take %zu bytes to load, unless memory_limit "
                        "allows more",
                        cap->limit_bytes);
    return status;
}

fr_status fr_blame_shortage(const fr_allocator *allocator, fr_status status, fr_error *err) {
    const bool says_so = status != FR_OK && strstr(err->message, "out of memory");
    return fr_has_run_out(allocator) && !says_so ? fr_out_of_memory(err) : status;
}
