/* Helpers for fr_string, which here is any run of a file's bytes. */
#ifndef FR_FORMATS_TEXT_H
#define FR_FORMATS_TEXT_H

#include <string.h>

#include "base/arena.h"
#include "ferrule.h"

/* The arguments for "%.*s". A long name is cut, so that the rest of its message survives. */
#define FR_TEXT_ARGS(text) (int)FR_MIN((text).size, 256), (text).size ? (text).data : ""

static inline fr_string fr_text_of(const char *string) {
    return (fr_string){string, strlen(string)};
}

static inline bool fr_text_equal(fr_string a, fr_string b) {
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool fr_text_is(fr_string text, const char *string) {
    return fr_text_equal(text, fr_text_of(string));
}

static inline bool fr_text_starts_with(fr_string text, const char *prefix) {
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

/* `count` is at most the size. */
static inline fr_string fr_text_after(fr_string text, size_t count) {
    return (fr_string){text.data + count, text.size - count};
}

/* A terminated copy, or NULL when out of memory. */
static inline const char *fr_text_copy(fr_arena *arena, fr_string text) {
    return fr_arena_text(arena, text.data, text.size);
}

/* The unsigned little-endian number in up to 8 bytes. Like the views of weights, it relies on a
 * little-endian machine. */
static inline uint64_t fr_little_endian(const char *bytes, size_t size) {
    uint64_t number = 0;
    memcpy(&number, bytes, size);
    return number;
}

static inline int64_t fr_sign_extend(uint64_t bits, size_t size) {
    const size_t unused_bits = 64 - 8 * size;
    return (int64_t)(bits << unused_bits) >> unused_bits;
}

/* Takes a decimal number off the front. False if there is none or it overflows. */
static inline bool fr_text_take_number(fr_string *text, int64_t *number) {
    size_t length = 0;
    for (*number = 0; length < text->size && (unsigned)(text->data[length] - '0') < 10; length++)
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, text->data[length] - '0', number))
            return false;
    if (length)
        *text = fr_text_after(*text, length);
    return length > 0;
}

#endif
