/* Unicode's simple case mappings. */
#include "ops/text/letter_case.h"

#include "base/library.h"
#include "base/utf8.h"

/* Unicode gives it no upper case of one character; utf8proc does. */
#define SHARP_S 0xdf

static const fr_library utf8proc_library = {
    .name = "utf8proc",
    .packages = "Debian: libutf8proc2 or libutf8proc3; Fedora and Homebrew: utf8proc; conda-forge: "
                "libutf8proc",
    .files = (const char *const[]){"libutf8proc.so.3", "libutf8proc.so.2", "libutf8proc.dylib",
                                   "utf8proc.dll", "libutf8proc.dll", NULL},
    .symbols = (const fr_library_symbol[]){{"utf8proc_tolower", offsetof(fr_case_maps, to_lower)},
                                           {"utf8proc_toupper", offsetof(fr_case_maps, to_upper)},
                                           {0}},
};

void fr_case_maps_init(fr_case_maps *maps) {
    fr_error ignored;
    if (fr_library_load(&utf8proc_library, maps, &ignored) != FR_OK)
        *maps = (fr_case_maps){0};
}

/* Appends the character at the start of `text`, and drops it from there. */
static fr_status change_character(fr_case_maps *maps, fr_case wanted, fr_string *text, char **out,
                                  fr_error *err) {
    uint32_t code_point;
    const size_t size = fr_utf8_decode(text->data, text->size, &code_point);
    if (!size)
        return fr_fail(err, FR_INVALID_ARGUMENT, "the text is not UTF-8");
    if (!maps->to_lower)
        FR_TRY(fr_library_load(&utf8proc_library, maps, err));
    if (code_point != SHARP_S)
        code_point = (uint32_t)(wanted == FR_CASE_LOWER ? maps->to_lower
                                                        : maps->to_upper)((int32_t)code_point);
    *out += fr_utf8_encode(code_point, *out);
    *text = (fr_string){text->data + size, text->size - size};
    return FR_OK;
}

fr_status fr_case_change(const fr_case_maps *maps, fr_case wanted, fr_string text, fr_arena *arena,
                         fr_string *changed, fr_error *err) {
    *changed = text;
    if (wanted == FR_CASE_KEPT || !text.size)
        return FR_OK;
    size_t room_bytes = text.size; /* a character beyond ASCII can at most double */
    for (size_t i = 0; i < text.size; i++)
        room_bytes += (unsigned char)text.data[i] >> 7;
    char *out = FR_NEW(arena, char, room_bytes);
    if (!out)
        return fr_out_of_memory(err);
    changed->data = out;

    fr_case_maps loaded = *maps;
    const unsigned first_changing = wanted == FR_CASE_LOWER ? 'A' : 'a';
    while (text.size) {
        const unsigned byte = (unsigned char)*text.data;
        if (byte >= 0x80) {
            FR_TRY(change_character(&loaded, wanted, &text, &out, err));
            continue;
        }
        *out++ = (char)(byte ^ (byte - first_changing < 26 ? 'a' ^ 'A' : 0));
        text = (fr_string){text.data + 1, text.size - 1};
    }
    changed->size = (size_t)(out - changed->data);
    return FR_OK;
}
