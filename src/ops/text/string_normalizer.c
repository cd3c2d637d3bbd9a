/* StringNormalizer: drops the elements that are stop words, and changes the case of the others. */
#include "ops/ml/attributes.h"
#include "ops/ml/lookup.h"
#include "ops/registry.h"
#include "ops/text/letter_case.h"

typedef struct normalizer_attrs {
    fr_case_maps maps;
    fr_case output_case, compared_case;
    bool has_stop_words;
    fr_lookup stop_words; /* in the compared case */
} normalizer_attrs;

static fr_status normalizer_parse(fr_parser *parser, void *attrs) {
    normalizer_attrs *normalizer = attrs;
    fr_attr_ignore(parser, "locale");
    normalizer->output_case =
        (fr_case)fr_attr_choice(parser, "case_change_action", "LOWER|UPPER|NONE", FR_CASE_KEPT);
    normalizer->compared_case =
        fr_attr_bool(parser, "is_case_sensitive", false) ? FR_CASE_KEPT : FR_CASE_LOWER;
    fr_case_maps_init(&normalizer->maps);

    fr_value words;
    FR_TRY(fr_attr_list(parser, (fr_list_names){.strings = "stopwords"}, &words));
    normalizer->has_stop_words = words.count > 0;
    fr_string *texts = words.data;
    for (size_t i = 0; i < words.count; i++)
        FR_TRY(fr_case_change(&normalizer->maps, normalizer->compared_case, texts[i], parser->arena,
                              &texts[i], parser->err));
    return words.count ? fr_lookup_init(&normalizer->stop_words, parser, &words, FR_FIRST_WINS)
                       : FR_OK;
}

static fr_status normalizer_infer(fr_inference *inference) {
    const normalizer_attrs *normalizer = inference->attrs;
    const fr_info *x = inference->inputs[0];
    FR_TRY(fr_expect_dtype(inference, 0, FR_ONLY(FR_STRING)));
    FR_TRY(fr_expect_rank(inference, 0, 1, 2));
    if (x->rank == 2 && fr_dim_differ(x->dims[0], fr_dim_of(1)))
        return fr_fail(inference->err, FR_INVALID_ARGUMENT,
                       "the input's shape must be [C] or [1,C], but is %s",
                       fr_info_shape_text(x).text);
    fr_info *y = &inference->outputs[0];
    fr_info_set_like(y, FR_STRING, x);
    if (normalizer->has_stop_words)
        y->dims[y->rank - 1] = FR_DIM_UNKNOWN;
    return FR_OK;
}

/* Appends the element to `kept`, unless it is a stop word. */
static fr_status normalize(fr_call *call, fr_string text, fr_string *kept, size_t *kept_count) {
    const normalizer_attrs *normalizer = call->attrs;
    if (normalizer->has_stop_words) {
        fr_string compared;
        FR_TRY(fr_case_change(&normalizer->maps, normalizer->compared_case, text, call->scratch,
                              &compared, call->err));
        if (fr_lookup_find(&normalizer->stop_words, &compared, 0) != FR_NOT_FOUND)
            return FR_OK;
    }
    return fr_case_change(&normalizer->maps, normalizer->output_case, text, call->text,
                          &kept[(*kept_count)++], call->err);
}

/* If every element is dropped, one empty string remains. An empty input stays empty. */
static fr_status normalizer_run(fr_call *call) {
    const fr_value *x = call->inputs[0];
    FR_TRY(fr_call_allocate(call, 0, FR_STRING, x->dims, x->rank));
    fr_value *y = call->outputs[0];
    size_t count = 0;
    for (size_t i = 0; i < x->count; i++) {
        const fr_status status = normalize(call, ((const fr_string *)x->data)[i], y->data, &count);
        if (status != FR_OK) {
            fr_error_prefix(call->err, "element %zu", i);
            return status;
        }
    }
    if (x->count && !count)
        ((fr_string *)y->data)[count++] = (fr_string){"", 0};
    y->count = count;
    y->dims[y->rank - 1] = (int64_t)count;
    return FR_OK;
}

const fr_op fr_op_string_normalizer = {
    .name = "StringNormalizer",
    .since_opset = 10,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .traits = FR_OP_DYNAMIC,
    .attrs_size = sizeof(normalizer_attrs),
    .parse = normalizer_parse,
    .infer = normalizer_infer,
    .run = normalizer_run,
};
