/* PCRE2 has two matchers. Its automaton, like RE2, never backtracks and finds the longest match,
 * but is slow. Its backtracking matcher is quick on most patterns and exponential on some, so it
 * only gets a short first try at whole texts, where the order of the alternatives does not matter.
 */
#include "ops/text/regex.h"

#include "base/library.h"
#include "ops/text/pattern.h"

/* From pcre2.h. */
#define PCRE2_DOLLAR_ENDONLY 0x00000010U
#define PCRE2_AUTO_CALLOUT 0x00000004U
#define PCRE2_NO_AUTO_CAPTURE 0x00002000U
#define PCRE2_NO_AUTO_POSSESS 0x00004000U
#define PCRE2_UTF 0x00080000U
#define PCRE2_ALT_CIRCUMFLEX 0x00200000U
#define PCRE2_ENDANCHORED 0x20000000U
#define PCRE2_NO_UTF_CHECK 0x40000000U
#define PCRE2_ANCHORED 0x80000000U
#define PCRE2_ERROR_NOMATCH (-1)
#define PCRE2_ERROR_UTF8_ERR21 (-23) /* the last of those for bad UTF-8, which start at -3 */
#define PCRE2_ERROR_MATCHLIMIT (-47)
#define PCRE2_ERROR_NOMEMORY (-48)
#define PCRE2_ERROR_HEAP_FAILED 121

/* The first try ends after this many backtracking points, or this many at once. */
#define FIRST_TRY_POINTS 2000
#define FIRST_TRY_DEPTH 100

/* The automaton's workspace holds two lists of states, of three integers each. Besides a state for
 * each byte of the pattern, there is room for counted repeats. */
#define INTS_PER_STATE 6
#define SPARE_STATES 4096

/* A search starts afresh at each character, which can take quadratic time. Those of one text get
 * this many steps, and this many more for each byte of the text and of the pattern. */
#define FREE_STEPS ((size_t)1 << 22)
#define STEPS_PER_BYTE 8

#define ASCII_COUNT 128
#define MOST_QUOTED_BYTES 200

typedef struct pcre2_functions {
    void *(*general_context_create)(void *(*allocate)(size_t, void *),
                                    void (*release)(void *, void *), void *data);
    void *(*compile_context_create)(void *general_context);
    void *(*match_context_create)(void *general_context);
    void *(*match_data_create)(uint32_t pair_count, void *general_context);
    size_t *(*get_ovector_pointer)(void *match_data);
    int (*set_match_limit)(void *match_context, uint32_t limit);
    int (*set_depth_limit)(void *match_context, uint32_t limit);
    int (*set_callout)(void *match_context, int (*callout)(void *block, void *data), void *data);
    void *(*compile)(const char *pattern, size_t size, uint32_t options, int *error,
                     size_t *error_offset, void *compile_context);
    int (*match)(const void *code, const char *text, size_t size, size_t offset, uint32_t options,
                 void *match_data, void *match_context);
    int (*dfa_match)(const void *code, const char *text, size_t size, size_t offset,
                     uint32_t options, void *match_data, void *match_context, int *workspace,
                     size_t workspace_count);
    int (*get_error_message)(int error, char *message, size_t size);
} pcre2_functions;

#define SYMBOL(name) {"pcre2_" #name "_8", offsetof(pcre2_functions, name)}

static const fr_library pcre2_library = {
    .name = "PCRE2",
    .packages = "Debian: libpcre2-8-0; Fedora, Homebrew and conda-forge: pcre2",
    .files = (const char *const[]){"libpcre2-8.so.0", "libpcre2-8.0.dylib", "pcre2-8.dll",
                                   "libpcre2-8-0.dll", NULL},
    .symbols = (const fr_library_symbol[]){SYMBOL(general_context_create),
                                           SYMBOL(compile_context_create),
                                           SYMBOL(match_context_create),
                                           SYMBOL(match_data_create),
                                           SYMBOL(get_ovector_pointer),
                                           SYMBOL(set_match_limit),
                                           SYMBOL(set_depth_limit),
                                           SYMBOL(set_callout),
                                           SYMBOL(compile),
                                           SYMBOL(match),
                                           SYMBOL(dfa_match),
                                           SYMBOL(get_error_message),
                                           {0}},
};

struct fr_regex {
    pcre2_functions pcre2;
    const void *code;
    fr_regex_use use;
    fr_pattern pattern;
    /* Tokenizers mostly look for one set of characters. This is PCRE2's verdict on each. */
    bool is_in_set[ASCII_COUNT];
};

struct fr_matcher {
    const fr_regex *regex;
    void *data, *first_try_context, *automaton_context;
    const size_t *bounds; /* of the match, inside `data` */
    int *workspace;
    size_t workspace_count;
    fr_string text;
    size_t steps_left;
    fr_error *err;
};

static void *allocate_in_arena(size_t size_bytes, void *arena) {
    return fr_arena_bytes(arena, size_bytes);
}

static void leave_in_arena(void *memory, void *arena) {
    (void)memory, (void)arena;
}

static fr_status report(const fr_regex *regex, int error, fr_error *err) {
    if (error == PCRE2_ERROR_NOMEMORY || error == PCRE2_ERROR_HEAP_FAILED)
        return fr_out_of_memory(err);
    char message[256] = "";
    regex->pcre2.get_error_message(error, message, sizeof message);
    return fr_fail(err, FR_FAIL, "%s", message);
}

static int count_step(void *block, void *steps_left) {
    (void)block;
    return (*(size_t *)steps_left)-- ? 0 : PCRE2_ERROR_MATCHLIMIT;
}

fr_status fr_matcher_create(const fr_regex *regex, fr_arena *arena, fr_matcher **matcher,
                            fr_error *err) {
    const pcre2_functions *pcre2 = &regex->pcre2;
    fr_matcher *m = *matcher = FR_NEW(arena, fr_matcher, 1);
    void *general = pcre2->general_context_create(allocate_in_arena, leave_in_arena, arena);
    if (!m || !general)
        return fr_out_of_memory(err);
    const size_t workspace_count = INTS_PER_STATE * (SPARE_STATES + regex->pattern.text.size);
    *m = (fr_matcher){.regex = regex,
                      .data = pcre2->match_data_create(1, general),
                      .first_try_context = pcre2->match_context_create(general),
                      .automaton_context = pcre2->match_context_create(general),
                      .workspace = fr_arena_bytes(arena, fr_size_mul(workspace_count, sizeof(int))),
                      .workspace_count = workspace_count,
                      .err = err};
    if (!m->data || !m->first_try_context || !m->automaton_context || !m->workspace)
        return fr_out_of_memory(err);
    m->bounds = pcre2->get_ovector_pointer(m->data);
    pcre2->set_match_limit(m->first_try_context, FIRST_TRY_POINTS);
    pcre2->set_depth_limit(m->first_try_context, FIRST_TRY_DEPTH);
    pcre2->set_match_limit(m->automaton_context, UINT32_MAX);
    pcre2->set_callout(m->automaton_context, count_step, &m->steps_left);
    return FR_OK;
}

void fr_matcher_start(fr_matcher *matcher, fr_string text) {
    matcher->text = (fr_string){text.size ? text.data : "", text.size};
    const size_t work = fr_size_mul(text.size, matcher->regex->pattern.text.size);
    matcher->steps_left = fr_size_add(FREE_STEPS, fr_size_mul(work, STEPS_PER_BYTE));
}

static fr_status run_automaton(fr_matcher *m, size_t offset, uint32_t options, fr_string *match) {
    const int result = m->regex->pcre2.dfa_match(
        m->regex->code, m->text.data, m->text.size, offset, options | PCRE2_NO_UTF_CHECK, m->data,
        m->automaton_context, m->workspace, m->workspace_count);
    *match = (fr_string){0};
    if (result >= 0)
        *match = (fr_string){m->text.data + m->bounds[0], m->bounds[1] - m->bounds[0]};
    if (result >= PCRE2_ERROR_NOMATCH)
        return FR_OK;
    const fr_status status = report(m->regex, result, m->err);
    if (result != PCRE2_ERROR_NOMEMORY)
        fr_error_prefix(m->err, "the pattern is too costly for a text of %zu bytes", m->text.size);
    return status;
}

fr_status fr_matcher_test(fr_matcher *matcher, fr_string text, bool *matches) {
    fr_matcher_start(matcher, text);
    const int result = matcher->regex->pcre2.match(matcher->regex->code, matcher->text.data,
                                                   text.size, 0, PCRE2_ANCHORED | PCRE2_ENDANCHORED,
                                                   matcher->data, matcher->first_try_context);
    *matches = result >= 0;
    if (result >= PCRE2_ERROR_UTF8_ERR21)
        return FR_OK;
    fr_string longest;
    FR_TRY(run_automaton(matcher, 0, PCRE2_ANCHORED, &longest));
    *matches = longest.data && longest.size == text.size;
    return FR_OK;
}

/* The end of the run of ASCII characters that are all in the set, or all outside it. */
static size_t skip_ascii(const fr_matcher *matcher, size_t offset, bool are_in_set) {
    const unsigned char *text = (const unsigned char *)matcher->text.data;
    while (offset < matcher->text.size && text[offset] < ASCII_COUNT &&
           matcher->regex->is_in_set[text[offset]] == are_in_set)
        offset++;
    return offset;
}

static bool is_ascii_at(const fr_matcher *matcher, size_t offset) {
    return offset == matcher->text.size || (unsigned char)matcher->text.data[offset] < ASCII_COUNT;
}

fr_status fr_matcher_search(fr_matcher *matcher, size_t offset, fr_string *match) {
    const fr_pattern_form form = matcher->regex->pattern.form;
    if (form == FR_PATTERN_GENERAL)
        return run_automaton(matcher, offset, 0, match);
    const size_t start = skip_ascii(matcher, offset, false);
    *match = (fr_string){0};
    if (start == matcher->text.size)
        return FR_OK;
    const size_t end = form == FR_PATTERN_RUN_OF ? skip_ascii(matcher, start, true) : start + 1;
    if (!is_ascii_at(matcher, form == FR_PATTERN_RUN_OF ? end : start))
        return run_automaton(matcher, start, 0, match);
    *match = (fr_string){matcher->text.data + start, end - start};
    return FR_OK;
}

static fr_status tabulate_set(fr_regex *regex, fr_arena *brief, fr_error *err) {
    fr_matcher *matcher;
    FR_TRY(fr_matcher_create(regex, brief, &matcher, err));
    for (int i = 0; i < ASCII_COUNT; i++)
        FR_TRY(fr_matcher_test(matcher, (fr_string){&(char){(char)i}, 1}, &regex->is_in_set[i]));
    return FR_OK;
}

static fr_status compile(fr_regex *regex, fr_string source, fr_arena *arena, fr_error *err) {
    FR_TRY(fr_pattern_translate(source, arena, &regex->pattern, err));
    void *general = regex->pcre2.general_context_create(allocate_in_arena, leave_in_arena, arena);
    void *context = general ? regex->pcre2.compile_context_create(general) : NULL;
    if (!context)
        return fr_out_of_memory(err);
    /* Without PCRE2_UCP, \w, \d and \b are ASCII's, as in RE2. Callouts count the steps. */
    const bool may_be_slow =
        regex->use == FR_REGEX_SEARCH && regex->pattern.form == FR_PATTERN_GENERAL;
    const uint32_t options = PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_ALT_CIRCUMFLEX |
                             PCRE2_NO_AUTO_CAPTURE | PCRE2_NO_AUTO_POSSESS |
                             (may_be_slow ? PCRE2_AUTO_CALLOUT : 0);
    int error = 0;
    size_t error_offset;
    regex->code = regex->pcre2.compile(regex->pattern.text.data, regex->pattern.text.size, options,
                                       &error, &error_offset, context);
    return regex->code ? FR_OK : report(regex, error, err);
}

fr_status fr_regex_compile(fr_string pattern, fr_regex_use use, fr_arena *arena,
                           const fr_regex **regex, fr_error *err) {
    fr_regex *made = FR_NEW(arena, fr_regex, 1);
    if (!made)
        return fr_out_of_memory(err);
    *regex = made;
    made->use = use;
    FR_TRY(fr_library_load(&pcre2_library, &made->pcre2, err));
    fr_status status = compile(made, pattern, arena, err);
    if (status != FR_OK) {
        fr_error_prefix(err, "cannot use the pattern '%.*s'",
                        (int)FR_MIN(pattern.size, MOST_QUOTED_BYTES), pattern.data);
    } else if (use == FR_REGEX_SEARCH && made->pattern.form != FR_PATTERN_GENERAL) {
        fr_arena brief = fr_arena_make(arena->allocator);
        status = tabulate_set(made, &brief, err);
        fr_arena_deinit(&brief);
    }
    return status;
}
