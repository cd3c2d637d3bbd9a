/* The JSON writer. */
#include "json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "text.h"

static void put_quoted(const char *text, size_t size) {
    putchar('"');
    for (size_t at = 0; at < size;) {
        uint32_t code = 0;
        const size_t length = utf8_decode(text + at, size - at, &code);
        if (!length)
            fputs("\\ufffd", stdout);
        else if (is_control(code))
            printf("\\u%04" PRIx32, code);
        else if (code == '"' || code == '\\')
            printf("\\%c", text[at]);
        else
            fwrite(text + at, 1, length, stdout);
        at += length ? length : 1;
    }
    putchar('"');
}

static void begin_value(json *out, const char *key) {
    if (out->needs_comma)
        fputs(", ", stdout);
    out->needs_comma = true;
    if (key) {
        put_quoted(key, strlen(key));
        fputs(": ", stdout);
    }
}

void json_open(json *out, const char *key, char bracket) {
    begin_value(out, key);
    putchar(bracket);
    out->needs_comma = false;
    out->depth++;
}

void json_close(json *out, char bracket) {
    putchar(bracket);
    out->needs_comma = true;
    if (--out->depth == 0)
        putchar('\n');
}

void json_bytes(json *out, const char *key, const char *text, size_t size) {
    begin_value(out, key);
    put_quoted(text, size);
}

void json_string(json *out, const char *key, const char *text) {
    if (text)
        json_bytes(out, key, text, strlen(text));
    else
        json_literal(out, key, "null");
}

void json_literal(json *out, const char *key, const char *literal) {
    begin_value(out, key);
    fputs(literal, stdout);
}

void json_bool(json *out, const char *key, bool value) {
    json_literal(out, key, value ? "true" : "false");
}

void json_integer(json *out, const char *key, int64_t value) {
    begin_value(out, key);
    printf("%" PRId64, value);
}

void json_number(json *out, const char *key, double value) {
    begin_value(out, key);
    if (isfinite(value))
        printf("%.9g", value);
    else
        fputs("null", stdout);
}

void json_tensor_type(json *out, const fr_value *tensor) {
    json_string(out, "dtype", fr_dtype_name(fr_value_dtype(tensor)));
    json_open(out, "shape", '[');
    for (size_t axis = 0; axis < fr_value_rank(tensor); axis++)
        json_integer(out, NULL, fr_value_dims(tensor)[axis]);
    json_close(out, ']');
}
