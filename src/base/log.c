#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/utf8.h"

#define MESSAGE_BYTES 1024

/* What a terminal obeys, or what breaks a line or turns its direction. */
static bool is_control(uint32_t code) {
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static void print(fr_severity severity, const char *id, const char *message) {
    char text[MESSAGE_BYTES + 128], line[4 * sizeof text];
    snprintf(text, sizeof text, "[%c ferrule%s%.100s] %s", "VIWEF"[severity], id[0] ? " " : "", id,
             message);
    size_t size = 0;
    for (size_t i = 0, end = strlen(text); i < end;) {
        uint32_t code;
        const size_t length = fr_utf8_decode(text + i, end - i, &code);
        const bool is_plain = length && !is_control(code);
        for (const size_t next = i + FR_MAX(length, 1); i < next; i++) {
            if (is_plain)
                line[size++] = text[i];
            else
                size += (size_t)snprintf(line + size, 5, "\\x%02x", (unsigned char)text[i]);
        }
    }
    fprintf(stderr, "%.*s\n", (int)size, line);
}

void fr_log(const fr_logger *logger, fr_severity severity, const char *format, ...) {
    if (!fr_log_enabled(logger, severity))
        return;
    char message[MESSAGE_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    const char *id = logger->id ? logger->id : "";
    if (logger->callback)
        logger->callback(logger->user_data, severity, id, message);
    else
        print(severity, id, message);
}
