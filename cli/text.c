/* Escaping for the terminal, and error reports. */
#include "text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

size_t utf8_decode(const char *text, size_t size, uint32_t *code) {
    static const uint32_t least_code[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    const size_t length = bytes[0] >= 0xF0 ? 4 : bytes[0] >= 0xE0 ? 3 : 2;
    if (bytes[0] < 0xC0 || bytes[0] > 0xF4 || length > size)
        return 0;
    *code &= 0x7FU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3FU);
    }
    const bool is_surrogate = *code >= 0xD800 && *code <= 0xDFFF;
    return *code < least_code[length] || *code > 0x10FFFF || is_surrogate ? 0 : length;
}

bool is_control(uint32_t code) {
    return code < 0x20 || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
}

typedef struct glyph {
    char text[8];
    int width;
    size_t source_size;
} glyph;

/* How the first character of `text` is shown. */
static glyph next_glyph(const char *text, size_t size) {
    uint32_t code = 0;
    const size_t length = utf8_decode(text, size, &code);
    glyph g = {.width = 1, .source_size = length ? length : 1};
    if (length && !is_control(code))
        memcpy(g.text, text, length);
    else if (length > 1)
        g.width = snprintf(g.text, sizeof g.text, "\\u%04x", (uint16_t)code);
    else if (text[0] == '\n')
        g.width = snprintf(g.text, sizeof g.text, "\\n");
    else
        g.width = snprintf(g.text, sizeof g.text, "\\x%02x", (unsigned char)text[0]);
    return g;
}

void put_bytes(FILE *stream, const char *text, size_t size) {
    for (size_t at = 0; at < size;) {
        const glyph g = next_glyph(text + at, size - at);
        fputs(g.text, stream);
        at += g.source_size;
    }
}

void put_text(FILE *stream, const char *text) {
    put_bytes(stream, text, strlen(text));
}

void put_html(FILE *stream, const char *text) {
    while (*text) {
        const size_t plain_size = strcspn(text, "<>&\"'");
        put_bytes(stream, text, plain_size);
        text += plain_size;
        if (*text)
            fprintf(stream, "&#%d;", *text++);
    }
}

/* The columns that put_text fills, taking a character to fill one. */
static int text_width(const char *text) {
    enum { WIDEST_COLUMN = 48 }; /* so that one long name does not push the rest off the screen */
    const size_t size = strlen(text);
    int width = 0;
    for (size_t at = 0; at < size && width < WIDEST_COLUMN;) {
        const glyph g = next_glyph(text + at, size - at);
        width += g.width;
        at += g.source_size;
    }
    return width;
}

int widen_for(int width, const char *name) {
    const int needed = text_width(name);
    return needed > width ? needed : width;
}

void print_label(const char *name, int width) {
    const int padding = width - text_width(name);
    fputs("  ", stdout);
    put_text(stdout, name);
    printf("%*s  ", padding > 0 ? padding : 0, "");
}

type_text format_type(const fr_value *value) {
    type_text out = {"none"};
    const size_t capacity = sizeof out.text;
    if (fr_value_kind(value) == FR_SEQUENCE)
        snprintf(out.text, capacity, "sequence of %zu", fr_value_count(value));
    if (fr_value_kind(value) == FR_MAP)
        snprintf(out.text, capacity, "map");
    if (fr_value_kind(value) != FR_TENSOR)
        return out;
    size_t size = (size_t)snprintf(out.text, capacity, "%s[", fr_dtype_name(fr_value_dtype(value)));
    for (size_t axis = 0; axis < fr_value_rank(value) && size < capacity; axis++)
        size += (size_t)snprintf(out.text + size, capacity - size, "%s%" PRId64, axis ? "," : "",
                                 fr_value_dims(value)[axis]);
    if (size < capacity)
        snprintf(out.text + size, capacity - size, "]");
    return out;
}

void print_tensor_type(const fr_value *tensor) {
    fputs(format_type(tensor).text, stdout);
}

void print_operator(const fr_operator_count *op) {
    put_text(stdout, op->domain);
    fputs(op->domain[0] ? "." : "", stdout);
    put_text(stdout, op->name);
}

bool fail(const char *format, ...) {
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fflush(stdout);
    fputs("ferrule: ", stderr);
    put_text(stderr, message);
    fputc('\n', stderr);
    return false;
}

bool succeeded(fr_status status, const fr_error *err) {
    return status == FR_OK || fail("%s", err->message);
}
