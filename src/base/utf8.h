/* Single characters of UTF-8. Surrogates and overlong forms are not characters. */
#ifndef FR_BASE_UTF8_H
#define FR_BASE_UTF8_H

#include "base/common.h"

/* The length of the character that starts `text`, which is not empty; 0 if none does. */
size_t fr_utf8_decode(const char *text, size_t size, uint32_t *code_point);

/* Writes up to 4 bytes and returns their number; 0 if the code point is no character. */
size_t fr_utf8_encode(uint32_t code_point, char *text);

#endif
