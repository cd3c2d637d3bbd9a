/* StringSplit. */
#include <string.h>

#include "ops/registry.h"
#include "ops/text/text.h"

typedef struct split_attrs {
    fr_string delimiter; /* empty for runs of white space */
    uint64_t most_splits;
} split_attrs;

static fr_status split_parse(fr_parser *parser, void *attrs) {
    /* Any negative limit becomes one that is never reached. */
    *(split_attrs *)attrs = (split_attrs){fr_attr_text(parser, "delimiter"),
                                          (uint64_t)fr_attr_int(parser, "maxsplit", -1)};
    return FR_OK;
}

static fr_status split_infer(fr_inference *inference) {
    fr_info_set_like(&inference->outputs[1], FR_INT64, inference->inputs[0]);
    return fr_tokens_infer(inference);
}

static bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static fr_status split_at_spaces(fr_tokens *tokens, fr_string text, void *context) {
    const split_attrs *split = context;
    const char *at = text.data, *end = at + text.size;
    while (at < end && is_space(end[-1]))
        end--;
    for (uint64_t splits = 0; at < end; splits++) {
        while (is_space(*at))
            at++;
        const char *start = at;
        while (at < end && (!is_space(*at) || splits == split->most_splits))
            at++;
        FR_TRY(fr_tokens_add(tokens, (fr_string){start, (size_t)(at - start)}));
    }
    return FR_OK;
}

static const char *find_text(const char *at, const char *end, fr_string wanted) {
    for (; (size_t)(end - at) >= wanted.size; at++) {
        at = memchr(at, wanted.data[0], (size_t)(end - at) - wanted.size + 1);
        if (!at || memcmp(at, wanted.data, wanted.size) == 0)
            return at;
    }
    return NULL;
}

static fr_status split_at_delimiter(fr_tokens *tokens, fr_string text, void *context) {
    const split_attrs *split = context;
    const char *at = text.data, *end = at + text.size;
    for (uint64_t splits = 0; splits < split->most_splits; splits++) {
        const char *found = find_text(at, end, split->delimiter);
        if (!found)
            break;
        FR_TRY(fr_tokens_add(tokens, (fr_string){at, (size_t)(found - at)}));
        at = found + split->delimiter.size;
    }
    return fr_tokens_add(tokens, (fr_string){at, (size_t)(end - at)});
}

static fr_status split_run(fr_call *call) {
    split_attrs split = *(const split_attrs *)call->attrs;
    const fr_value *x = call->inputs[0];
    fr_tokens tokens;
    FR_TRY(fr_tokens_gather(&tokens, call,
                            split.delimiter.size ? split_at_delimiter : split_at_spaces, &split));
    if (call->outputs[1]) {
        FR_TRY(fr_call_allocate(call, 1, FR_INT64, x->dims, x->rank));
        for (size_t i = 0; i < x->count; i++)
            ((int64_t *)call->outputs[1]->data)[i] = (int64_t)fr_tokens_count(&tokens, i);
    }
    return call->outputs[0] ? fr_tokens_write(&tokens, (fr_string){"", 0}) : FR_OK;
}

const fr_op fr_op_string_split = {
    .name = "StringSplit",
    .since_opset = 20,
    .inputs = {1, 1},
    .outputs = {2, 2},
    .traits = FR_OP_DYNAMIC,
    .attrs_size = sizeof(split_attrs),
    .parse = split_parse,
    .infer = split_infer,
    .run = split_run,
};
