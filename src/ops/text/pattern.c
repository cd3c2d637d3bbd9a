/* The syntaxes differ in \s and \v, in octal escapes, in where punctuation counts as literal, and
 * in whether ignoring case widens \p{Lu}.
 *
 * Besides, x+ becomes xx* and x{n,} becomes x{n}x*. PCRE2's automaton keeps a state for each number
 * of repeats so far in the former, and that makes patterns like .*a+b take cubic time. */
#include "ops/text/pattern.h"

#include <string.h>

#include "base/utf8.h"

#define NO_ATOM SIZE_MAX
#define MOST_REPEATS 1000 /* RE2's limit */

/* RE2's \s has no vertical tab. */
#define SPACES "\\t\\n\\f\\r\\x20"
#define NOT_SPACES "\\x00-\\x08\\x0b\\x0e-\\x1f\\x21-\\x{10ffff}"

#define DIGITS "0123456789"
#define OCTAL_DIGITS "01234567"

typedef struct translator {
    const char *at, *end;
    fr_arena *arena;
    FR_VECTOR(char) out;
    size_t atom; /* where the last item starts in `out`, if it matches one character */
    size_t atom_count, plus_count, other_count;
    uint64_t ignores_case; /* a bit for each open group, the innermost lowest */
    const char *mistake;
    bool lacks_memory;
} translator;

static void put(translator *t, char c) {
    t->lacks_memory |= !FR_PUSH(t->arena, &t->out, c);
}

static void put_text(translator *t, const char *text) {
    while (*text)
        put(t, *text++);
}

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

/* The length of the run of characters from `set` that starts `offset` bytes ahead. */
static size_t run_ahead(const translator *t, size_t offset, const char *set) {
    size_t size = 0;
    while (offset + size < (size_t)(t->end - t->at) && is_one_of(t->at[offset + size], set))
        size++;
    return size;
}

static bool is_ahead(const translator *t, size_t offset, const char *text) {
    const size_t size = strlen(text);
    return offset + size <= (size_t)(t->end - t->at) && memcmp(t->at + offset, text, size) == 0;
}

static bool skip(translator *t, const char *text) {
    const bool is_there = is_ahead(t, 0, text);
    t->at += is_there ? strlen(text) : 0;
    return is_there;
}

static void copy(translator *t, size_t size) {
    for (; size && t->at < t->end; size--)
        put(t, *t->at++);
}

static void copy_through(translator *t, char last) {
    const char *found = memchr(t->at, last, (size_t)(t->end - t->at));
    copy(t, found ? (size_t)(found - t->at) + 1 : SIZE_MAX);
}

static bool is_punctuation(char c) {
    const bool is_letter = (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
    return (unsigned char)c < 0x80 && !is_letter && !is_one_of(c, DIGITS);
}

static void copy_literal(translator *t) {
    uint32_t code_point;
    const size_t size = fr_utf8_decode(t->at, (size_t)(t->end - t->at), &code_point);
    if (is_punctuation(*t->at))
        put(t, '\\');
    copy(t, FR_MAX(size, 1));
}

/* An escape for a character or a set, after its backslash. True for a set. */
static bool translate_escape(translator *t, bool is_in_class) {
    const size_t octal_count = run_ahead(t, 0, OCTAL_DIGITS);
    if (t->at == t->end) {
        t->mistake = "it ends with a backslash";
        return false;
    }
    const char letter = *t->at;
    if (skip(t, "s")) {
        put_text(t, is_in_class ? SPACES : "[" SPACES "]");
    } else if (skip(t, "S")) {
        put_text(t, is_in_class ? NOT_SPACES : "[^" SPACES "]");
    } else if (skip(t, "v")) {
        put_text(t, "\\x0b");
    } else if (octal_count > 1 || letter == '0') {
        put_text(t, "\\o{");
        copy(t, FR_MIN(octal_count, 3));
        put(t, '}');
    } else if (is_one_of(letter, "pP") && (t->ignores_case & 1) && is_ahead(t, 1, "{L") &&
               run_ahead(t, 3, "ult") == 1 && is_ahead(t, 4, "}")) {
        put_text(t, letter == 'p' ? "\\p{L&}" : "\\P{L&}");
        t->at += strlen("p{Lu}");
    } else if (is_one_of(letter, "pPx")) {
        put(t, '\\');
        if (is_ahead(t, 1, "{"))
            copy_through(t, '}');
        else
            copy(t, letter == 'x' ? 3 : 2);
    } else if (is_one_of(letter, "afnrtdDwW") || is_punctuation(letter)) {
        put(t, '\\');
        copy(t, 1);
    } else {
        t->mistake = "it has a back reference, or another escape that is not supported";
    }
    return is_one_of(letter, "sSdDwWpP");
}

/* True for a set. */
static bool translate_class_member(translator *t) {
    const size_t name_size = run_ahead(t, 2, "^abcdefghiklmnoprstuwx");
    if (is_ahead(t, 0, "[:") && is_ahead(t, 2 + name_size, ":]")) {
        copy_through(t, ']');
        return true;
    }
    if (skip(t, "\\"))
        return translate_escape(t, true);
    copy_literal(t);
    return false;
}

static void translate_class(translator *t) {
    copy(t, is_ahead(t, 1, "^") ? 2 : 1);
    for (bool is_first = true; t->at < t->end && (is_first || *t->at != ']'); is_first = false) {
        const bool is_set = translate_class_member(t);
        if (is_set || !is_ahead(t, 0, "-") || is_ahead(t, 1, "]") || t->end - t->at < 2)
            continue;
        copy(t, 1);
        if (translate_class_member(t))
            t->mistake = "a range ends with a set of characters";
    }
    copy(t, 1);
}

/* (?i:...) sets flags for itself, and (?i) for the rest of the group around it. */
static void translate_flags(translator *t, size_t flag_count) {
    if (is_ahead(t, 2 + flag_count, ")"))
        t->ignores_case >>= 1;
    bool turns_on = true;
    for (const char *flag = t->at + 2; flag < t->at + 2 + flag_count; flag++) {
        turns_on &= *flag != '-';
        if (*flag == 'i')
            t->ignores_case = (t->ignores_case & ~(uint64_t)1) | turns_on;
    }
    copy(t, 3 + flag_count);
}

static void translate_group(translator *t) {
    const size_t flag_count = run_ahead(t, 2, "imsU-");
    t->ignores_case = t->ignores_case << 1 | (t->ignores_case & 1);
    if (is_ahead(t, 0, "(?P<") || (is_ahead(t, 0, "(?<") && !run_ahead(t, 3, "=!*")))
        copy_through(t, '>');
    else if (is_ahead(t, 0, "(?") && run_ahead(t, 2 + flag_count, ":)"))
        translate_flags(t, flag_count);
    else if (run_ahead(t, 1, "?*"))
        t->mistake = "it has look-around, or another kind of group that is not supported";
    else
        copy(t, 1);
}

/* The length of {n}, {n,} or {n,m}; 0 for anything else, whose brace is a literal. */
static size_t measure_bounds(translator *t) {
    size_t size = 1 + run_ahead(t, 1, DIGITS);
    if (*t->at != '{' || size == 1)
        return 0;
    if (is_ahead(t, size, ","))
        size += 1 + run_ahead(t, size + 1, DIGITS);
    if (!is_ahead(t, size, "}"))
        return 0;
    for (size_t i = 1, number = 0; i < size; i++) {
        number = t->at[i] == ',' ? 0 : number * 10 + (size_t)(t->at[i] - '0');
        if (number > MOST_REPEATS)
            t->mistake = "a repeat count is above 1000";
    }
    return size + 1;
}

static void translate_repeat(translator *t, size_t size) {
    const bool is_plus = *t->at == '+', is_open = size > 1 && t->at[size - 2] == ',';
    const size_t atom_end = t->out.count;
    if (t->atom != NO_ATOM && (is_plus || is_open)) {
        if (is_open) {
            copy(t, size - 2);
            put(t, '}');
        }
        t->at += is_open ? 2 : 1;
        for (size_t i = t->atom; i < atom_end; i++)
            put(t, t->out.items[i]);
        put(t, '*');
    } else {
        copy(t, size);
    }
    skip(t, "?"); /* laziness has no bearing on whole or longest matches */
    if (run_ahead(t, 0, "*+?") || (t->at < t->end && measure_bounds(t)))
        t->mistake = "a repeat is repeated";
    t->plus_count += is_plus;
    t->other_count += !is_plus;
    t->atom = NO_ATOM;
}

static void start_atom(translator *t) {
    t->atom = t->out.count;
    t->atom_count++;
}

static void translate_item(translator *t) {
    const size_t repeat_size = is_one_of(*t->at, "*+?") ? 1 : measure_bounds(t);
    const bool is_assertion = *t->at == '\\' && run_ahead(t, 1, "AzbB");
    if (repeat_size) {
        translate_repeat(t, repeat_size);
    } else if (is_assertion || is_one_of(*t->at, "()|^$")) {
        t->atom = NO_ATOM;
        t->other_count++;
        t->ignores_case >>= *t->at == ')';
        if (*t->at == '(')
            translate_group(t);
        else
            copy(t, is_assertion ? 2 : 1);
    } else if (skip(t, "\\Q")) {
        while (t->at < t->end && !skip(t, "\\E")) {
            start_atom(t);
            copy_literal(t);
        }
    } else {
        start_atom(t);
        if (*t->at == '[')
            translate_class(t);
        else if (*t->at == '.')
            copy(t, 1);
        else if (skip(t, "\\"))
            translate_escape(t, false);
        else
            copy_literal(t);
    }
}

fr_status fr_pattern_translate(fr_string source, fr_arena *arena, fr_pattern *pattern,
                               fr_error *err) {
    translator t = {
        .at = source.data, .end = source.data + source.size, .arena = arena, .atom = NO_ATOM};
    put_text(&t, "(*LF)"); /* the one line break, whatever PCRE2 was built with */
    while (t.at < t.end && !t.mistake)
        translate_item(&t);
    if (t.lacks_memory)
        return fr_out_of_memory(err);
    if (t.mistake)
        return fr_fail(err, FR_FAIL, "%s", t.mistake);
    *pattern = (fr_pattern){{t.out.items, t.out.count}, FR_PATTERN_GENERAL};
    if (t.atom_count == 1 && !t.other_count)
        pattern->form = t.plus_count ? FR_PATTERN_RUN_OF : FR_PATTERN_ONE_OF;
    return FR_OK;
}
