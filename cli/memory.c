/* The part of system.h that is the same on every system. */
#include <stdarg.h>
#include <stdlib.h>

#include "system.h"
#include "text.h"

static void *require_memory(void *memory) {
    if (!memory) {
        fail("out of memory");
        exit(EXIT_FAILURE);
    }
    return memory;
}

void *allocate(size_t count, size_t item_size) {
    return require_memory(calloc(count ? count : 1, item_size));
}

void *reallocate(void *memory, size_t count, size_t item_size) {
    return require_memory(count <= SIZE_MAX / item_size ? realloc(memory, count * item_size)
                                                        : NULL);
}

char *format_text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = allocate(size, 1);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}
