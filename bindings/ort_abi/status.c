/* Statuses, and the checks and small allocations that end in one. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "abi.h"

struct OrtStatus {
    OrtErrorCode code;
    const char *message; /* follows the struct in its allocation */
};

/* NULL would mean success, so this one needs no memory. */
static OrtStatus out_of_memory = {ORT_FAIL, "out of memory"};

OrtStatus *ort_out_of_memory(void) {
    return &out_of_memory;
}

OrtStatus *ort_CreateStatus(OrtErrorCode code, const char *message) {
    const char *text = message ? message : "";
    const size_t size = strlen(text) + 1;
    OrtStatus *status = malloc(sizeof *status + size);
    if (!status)
        return &out_of_memory;
    *status = (OrtStatus){code, memcpy(status + 1, text, size)};
    return status;
}

OrtErrorCode ort_GetErrorCode(const OrtStatus *status) {
    return status ? status->code : ORT_OK;
}

const char *ort_GetErrorMessage(const OrtStatus *status) {
    return status ? status->message : "";
}

void ort_ReleaseStatus(OrtStatus *status) {
    if (status != &out_of_memory)
        free(status);
}

OrtStatus *ort_fail(OrtErrorCode code, const char *format, ...) {
    char message[sizeof(fr_error)];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    return ort_CreateStatus(code, message);
}

static const char *entry_name(const char *function) {
    return strncmp(function, "ort_", 4) == 0 ? function + 4 : function;
}

OrtStatus *ort_require(const char *function, const char *names, const void *const *pointers,
                       size_t count) {
    size_t index = 0;
    while (index < count && pointers[index])
        index++;
    if (index == count)
        return NULL;
    while (index--)
        names += strcspn(names, ",") + strlen(", ");
    return ort_fail(ORT_INVALID_ARGUMENT, "%s: %.*s is NULL", entry_name(function),
                    (int)strcspn(names, ","), names);
}

OrtStatus *ort_require_each(const char *function, const char *name, const void *const *items,
                            size_t count) {
    if (count && !items)
        return ort_fail(ORT_INVALID_ARGUMENT, "%s: %s is NULL", entry_name(function), name);
    for (size_t i = 0; i < count; i++)
        if (!items[i])
            return ort_fail(ORT_INVALID_ARGUMENT, "%s: %s[%zu] is NULL", entry_name(function), name,
                            i);
    return NULL;
}

OrtStatus *ort_create(void *pointer_address, const void *contents, size_t size_bytes) {
    void *created = malloc(size_bytes);
    memcpy(pointer_address, &created, sizeof created);
    if (!created)
        return &out_of_memory;
    memcpy(created, contents, size_bytes);
    return NULL;
}

OrtStatus *ort_write_text(const char *text, char *buffer, size_t *size) {
    const size_t room = *size;
    *size = strlen(text) + 1;
    if (buffer && room < *size)
        return ort_fail(ORT_INVALID_ARGUMENT, "the text needs %zu bytes, but the buffer has %zu",
                        *size, room);
    if (buffer)
        memcpy(buffer, text, *size);
    return NULL;
}
