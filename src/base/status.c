#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void fr_error_set(fr_error *err, fr_status status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    err->status = status;
}

void fr_error_prefix(fr_error *err, const char *format, ...) {
    /* The cause matters most, so a context that would push it out is cut or left off. */
    char context[256];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);

    const size_t context_size = strlen(context), cause_size = strlen(err->message) + 1;
    if (context_size + 2 + cause_size > sizeof err->message)
        return;
    memmove(err->message + context_size + 2, err->message, cause_size);
    memcpy(err->message, context, context_size);
    err->message[context_size] = ':';
    err->message[context_size + 1] = ' ';
}

void fr_error_append(fr_error *err, const char *format, ...) {
    const size_t used = strlen(err->message);
    va_list args;
    va_start(args, format);
    vsnprintf(err->message + used, sizeof err->message - used, format, args);
    va_end(args);
}
