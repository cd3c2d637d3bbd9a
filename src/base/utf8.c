#include "base/utf8.h"

static size_t length_of(uint32_t code_point) {
    if (code_point > 0x10ffff || (code_point >= 0xd800 && code_point <= 0xdfff))
        return 0;
    return code_point < 0x80 ? 1 : code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4;
}

size_t fr_utf8_decode(const char *text, size_t size, uint32_t *code_point) {
    const uint8_t lead = (uint8_t)text[0];
    *code_point = lead;
    if (lead < 0x80)
        return 1;
    const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (lead < 0xc0 || lead >= 0xf8 || length > size)
        return 0;
    *code_point &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *code_point = *code_point << 6 | (text[i] & 0x3f);
    }
    return length_of(*code_point) == length ? length : 0;
}

size_t fr_utf8_encode(uint32_t code_point, char *text) {
    const size_t length = length_of(code_point);
    if (!length)
        return 0;
    for (size_t i = length - 1; i > 0; i--, code_point >>= 6)
        text[i] = (char)(0x80 | (code_point & 0x3f));
    text[0] = (char)(length == 1 ? code_point : code_point | 0xff00U >> length);
    return length;
}
