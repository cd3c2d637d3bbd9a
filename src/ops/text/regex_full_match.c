/* RegexFullMatch. */
#include "ops/registry.h"
#include "ops/text/regex.h"
#include "ops/text/text.h"

typedef struct match_attrs {
    const fr_regex *regex;
} match_attrs;

static fr_status match_parse(fr_parser *parser, void *attrs) {
    const fr_string pattern = fr_attr_text(parser, "pattern");
    FR_TRY(parser->status);
    return fr_regex_compile(pattern, FR_REGEX_WHOLE, parser->arena, &((match_attrs *)attrs)->regex,
                            parser->err);
}

static fr_status match_infer(fr_inference *inference) {
    fr_info_set_like(&inference->outputs[0], FR_BOOL, inference->inputs[0]);
    return fr_expect_dtype(inference, 0, FR_ONLY(FR_STRING));
}

static fr_status match_run(fr_call *call) {
    const match_attrs *match = call->attrs;
    const fr_string *x = call->inputs[0]->data;
    bool *y = call->outputs[0]->data;
    fr_matcher *matcher;
    FR_TRY(fr_matcher_create(match->regex, call->scratch, &matcher, call->err));
    for (size_t i = 0; i < call->inputs[0]->count; i++)
        FR_TRY(fr_matcher_test(matcher, x[i], &y[i]));
    return FR_OK;
}

const fr_op fr_op_regex_full_match = {
    .name = "RegexFullMatch",
    .since_opset = 20,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .attrs_size = sizeof(match_attrs),
    .parse = match_parse,
    .infer = match_infer,
    .run = match_run,
};
