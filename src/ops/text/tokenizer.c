/* Tokenizer: cuts strings into characters, into the matches of a pattern, or at the matches of
 * several patterns in turn. */
#include "base/utf8.h"
#include "ops/registry.h"
#include "ops/text/regex.h"
#include "ops/text/text.h"

#define MARK_COUNT 2

typedef struct tokenizer_attrs {
    const fr_regex **patterns; /* none, to cut into characters */
    size_t pattern_count;
    bool patterns_separate;
    bool adds_marks;
    size_t least_characters;
    fr_string padding;
} tokenizer_attrs;

typedef FR_VECTOR(fr_string) piece_list;

typedef struct tokenizer_state {
    const tokenizer_attrs *attrs;
    fr_matcher **matchers;
    piece_list spare; /* the pieces that the next separator cuts */
} tokenizer_state;

static fr_status tokenizer_parse(fr_parser *parser, void *attrs) {
    tokenizer_attrs *tokenizer = attrs;
    fr_attr_require(parser, "mark");
    fr_attr_require(parser, "mincharnum");
    fr_attr_require(parser, "pad_value");
    tokenizer->adds_marks = fr_attr_bool(parser, "mark", false);
    tokenizer->least_characters = (size_t)fr_attr_int_in(parser, "mincharnum", 1, 1, INT32_MAX);
    tokenizer->padding = fr_attr_text(parser, "pad_value");
    const fr_string expression = fr_attr_text(parser, "tokenexp");
    const fr_strings separators = fr_attr_strings(parser, "separators");
    FR_TRY(parser->status);
    if (!separators.count && !expression.size)
        return fr_fail(parser->err, FR_INVALID_GRAPH, "needs 'separators' or 'tokenexp'");

    const bool cuts_characters = separators.count
                                     ? separators.count == 1 && !separators.items[0].size
                                     : expression.size == 1 && expression.data[0] == '.';
    if (cuts_characters && tokenizer->least_characters > 1)
        return fr_fail(parser->err, FR_INVALID_GRAPH,
                       "cuts into single characters, but attribute 'mincharnum' is %zu",
                       tokenizer->least_characters);
    const fr_strings sources = separators.count ? separators : (fr_strings){&expression, 1};
    tokenizer->patterns_separate = separators.count > 0;
    tokenizer->pattern_count = cuts_characters ? 0 : sources.count;
    tokenizer->patterns = FR_NEW(parser->arena, const fr_regex *, tokenizer->pattern_count);
    if (!tokenizer->patterns)
        return fr_out_of_memory(parser->err);
    for (size_t i = 0; i < tokenizer->pattern_count; i++)
        FR_TRY(fr_regex_compile(sources.items[i], FR_REGEX_SEARCH, parser->arena,
                                &tokenizer->patterns[i], parser->err));
    return FR_OK;
}

/* ONNX Runtime gives an empty input no further axis, against its own shape rule. Ferrule keeps to
 * the rule. */
static fr_status tokenizer_infer(fr_inference *inference) {
    FR_TRY(fr_expect_rank(inference, 0, 1, 2));
    return fr_tokens_infer(inference);
}

static fr_status expect_utf8(fr_call *call, fr_string text) {
    for (size_t at = 0, size; at < text.size; at += size) {
        uint32_t code_point;
        const bool is_ascii = (unsigned char)text.data[at] < 0x80;
        size = is_ascii ? 1 : fr_utf8_decode(text.data + at, text.size - at, &code_point);
        if (!size)
            return fr_bad_data(call, "the text is not UTF-8 at byte %zu", at);
    }
    return FR_OK;
}

/* Where the next character starts; beyond the end, if `offset` is the end. */
static size_t after_character(fr_string text, size_t offset) {
    do
        offset++;
    while (offset < text.size && (text.data[offset] & 0xc0) == 0x80);
    return offset;
}

static bool is_long_enough(const tokenizer_state *state, fr_string token) {
    size_t count = 0;
    for (size_t at = 0; at < token.size; at = after_character(token, at))
        if (++count == state->attrs->least_characters)
            return true;
    return false;
}

static fr_status add_characters(fr_tokens *tokens, fr_string text) {
    for (size_t start = 0, end; start < text.size; start = end) {
        end = after_character(text, start);
        FR_TRY(fr_tokens_add(tokens, (fr_string){text.data + start, end - start}));
    }
    return FR_OK;
}

static fr_status add_matches(fr_tokens *tokens, const tokenizer_state *state, fr_string text) {
    fr_matcher_start(state->matchers[0], text);
    for (size_t offset = 0; offset < text.size;) {
        fr_string match;
        FR_TRY(fr_matcher_search(state->matchers[0], offset, &match));
        if (!match.data)
            break;
        const size_t start = (size_t)(match.data - text.data);
        const bool is_token = is_long_enough(state, match);
        if (is_token)
            FR_TRY(fr_tokens_add(tokens, match));
        offset = is_token ? start + match.size : after_character(text, start);
    }
    return FR_OK;
}

/* As in ONNX Runtime, an empty match uses up the character after it. */
static fr_status add_between(fr_tokens *tokens, const tokenizer_state *state, fr_matcher *separator,
                             fr_string text) {
    fr_matcher_start(separator, text);
    for (size_t offset = 0; offset < text.size;) {
        fr_string match;
        FR_TRY(fr_matcher_search(separator, offset, &match));
        const size_t end = match.data ? (size_t)(match.data - text.data) : text.size;
        const fr_string piece = {text.data + offset, end - offset};
        if (is_long_enough(state, piece))
            FR_TRY(fr_tokens_add(tokens, piece));
        offset = match.size ? end + match.size : after_character(text, end);
    }
    return FR_OK;
}

static fr_status add_separated(fr_tokens *tokens, tokenizer_state *state, fr_string text) {
    const size_t first = tokens->all.count;
    FR_TRY(fr_tokens_add(tokens, text));
    for (size_t i = 0; i < state->attrs->pattern_count; i++) {
        state->spare.count = 0;
        for (size_t piece = first; piece < tokens->all.count; piece++)
            if (!FR_PUSH(tokens->call->scratch, &state->spare, tokens->all.items[piece]))
                return fr_out_of_memory(tokens->call->err);
        tokens->all.count = first;
        for (size_t piece = 0; piece < state->spare.count; piece++)
            FR_TRY(add_between(tokens, state, state->matchers[i], state->spare.items[piece]));
    }
    return FR_OK;
}

/* The marks are ASCII's "start of text" and "end of text". */
static fr_status tokenize(fr_tokens *tokens, fr_string text, void *context) {
    tokenizer_state *state = context;
    FR_TRY(expect_utf8(tokens->call, text));
    if (state->attrs->adds_marks)
        FR_TRY(fr_tokens_add(tokens, (fr_string){"\x02", 1}));
    if (!state->attrs->pattern_count)
        FR_TRY(add_characters(tokens, text));
    else if (state->attrs->patterns_separate)
        FR_TRY(add_separated(tokens, state, text));
    else
        FR_TRY(add_matches(tokens, state, text));
    return state->attrs->adds_marks ? fr_tokens_add(tokens, (fr_string){"\x03", 1}) : FR_OK;
}

static fr_status tokenizer_run(fr_call *call) {
    const tokenizer_attrs *attrs = call->attrs;
    tokenizer_state state = {.attrs = attrs,
                             .matchers = FR_SCRATCH(call, fr_matcher *, attrs->pattern_count)};
    if (!state.matchers)
        return fr_out_of_memory(call->err);
    for (size_t i = 0; i < attrs->pattern_count; i++)
        FR_TRY(fr_matcher_create(attrs->patterns[i], call->scratch, &state.matchers[i], call->err));
    fr_tokens tokens;
    FR_TRY(fr_tokens_gather(&tokens, call, tokenize, &state));
    if (attrs->adds_marks && tokens.most == MARK_COUNT)
        tokens.most = 0; /* with no token anywhere, there are no marks either */
    return fr_tokens_write(&tokens, attrs->padding);
}

const fr_op fr_op_tokenizer = {
    .name = "Tokenizer",
    .domain = FR_DOMAIN_MICROSOFT,
    .since_opset = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .traits = FR_OP_DYNAMIC,
    .attrs_size = sizeof(tokenizer_attrs),
    .parse = tokenizer_parse,
    .infer = tokenizer_infer,
    .run = tokenizer_run,
};
