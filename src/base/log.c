#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#define MESSAGE_BYTES 1024

/* C0 controls, and the two bytes that spell a C1 control in UTF-8. */
static bool is_control(const unsigned char *text, size_t i) {
    if (text[i] == 0xc2)
        return text[i + 1] >= 0x80 && text[i + 1] < 0xa0;
    const bool ends_c1 = i > 0 && text[i - 1] == 0xc2 && text[i] >= 0x80 && text[i] < 0xa0;
    return text[i] < 0x20 || text[i] == 0x7f || ends_c1;
}

static void print(fr_severity severity, const char *id, const char *message) {
    char text[MESSAGE_BYTES + 128], line[4 * sizeof text];
    snprintf(text, sizeof text, "[%c ferrule%s%.100s] %s", "VIWEF"[severity], id[0] ? " " : "", id,
             message);
    size_t size = 0;
    for (size_t i = 0; text[i]; i++) {
        if (is_control((const unsigned char *)text, i))
            size += (size_t)snprintf(line + size, 5, "\\x%02x", (unsigned char)text[i]);
        else
            line[size++] = text[i];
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
