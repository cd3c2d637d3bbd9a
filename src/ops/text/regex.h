/* Regular expressions with RE2's syntax and meaning, matched by PCRE2, which is loaded at run time.
 * Matching a whole text takes time linear in its length; a search that would take far longer fails.
 */
#ifndef FR_OPS_TEXT_REGEX_H
#define FR_OPS_TEXT_REGEX_H

#include "base/arena.h"
#include "base/status.h"

typedef struct fr_regex fr_regex;

typedef enum fr_regex_use { FR_REGEX_WHOLE, FR_REGEX_SEARCH } fr_regex_use;

/* The result is immutable, and lives in the arena. */
fr_status fr_regex_compile(fr_string pattern, fr_regex_use use, fr_arena *arena,
                           const fr_regex **regex, fr_error *err);

/* One thread's means of matching an expression. It lives in the arena, and allocates from it. */
typedef struct fr_matcher fr_matcher;
fr_status fr_matcher_create(const fr_regex *regex, fr_arena *arena, fr_matcher **matcher,
                            fr_error *err);

/* For FR_REGEX_WHOLE. A text that is not UTF-8 does not match. */
fr_status fr_matcher_test(fr_matcher *matcher, fr_string text, bool *matches);

/* For FR_REGEX_SEARCH. Sets the text, which must be UTF-8, for the searches that follow. */
void fr_matcher_start(fr_matcher *matcher, fr_string text);

/* The leftmost match from the character at `offset` on, and of those the longest. `match->data` is
 * NULL if there is none. */
fr_status fr_matcher_search(fr_matcher *matcher, size_t offset, fr_string *match);

#endif
