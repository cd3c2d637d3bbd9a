/* ArrayFeatureExtractor and FeatureVectorizer: picking columns, and joining them. */
#include "ops/copy.h"
#include "ops/ml/attributes.h"
#include "ops/ml/rows.h"
#include "ops/registry.h"

static fr_status extractor_infer(fr_inference *inference) {
    const fr_info *x = inference->inputs[0], *indices = inference->inputs[1];
    FR_TRY(fr_expect_dtype(inference, 1, FR_ONLY(FR_INT64)));
    FR_TRY(fr_expect_rank(inference, 0, 1, FR_MAX_RANK));
    fr_info *y = &inference->outputs[0];
    if (x->rank == 1)
        fr_info_set_rows(y, x->dtype, x, 0);
    else
        fr_info_set_like(y, x->dtype, x);
    y->dims[y->rank - 1] = fr_info_span(inference->symbols, indices, 0, indices->rank);
    return FR_OK;
}

FR_INLINE void extract_sized(const fr_call *call, size_t begin, size_t end, size_t size_bytes) {
    const fr_value *x = call->inputs[0];
    const int64_t *indices = call->inputs[1]->data;
    const size_t index_count = call->inputs[1]->count, length = fr_row_length(x);
    const void *source = x->data;
    void *target = call->outputs[0]->data;
    size_t row_start = begin / index_count * length, column = begin % index_count;
    for (size_t i = begin; i < end; i++) {
        fr_element_copy(target, i, source, row_start + (size_t)indices[column], size_bytes);
        if (++column == index_count) {
            column = 0;
            row_start += length;
        }
    }
}

static void extract_range(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const fr_call *call = context;
    if (call->inputs[0]->dtype == FR_FLOAT32)
        extract_sized(call, begin, end, sizeof(float));
    else
        extract_sized(call, begin, end, fr_dtype_size(call->inputs[0]->dtype));
}

static fr_status extractor_run(fr_call *call) {
    const int64_t *indices = call->inputs[1]->data;
    const size_t length = fr_row_length(call->inputs[0]);
    for (size_t i = 0; i < call->inputs[1]->count; i++)
        if ((uint64_t)indices[i] >= length)
            return fr_bad_data(call, "index %" PRId64 " is outside [0, %zu)", indices[i], length);
    fr_parallel(call->pool, call->outputs[0]->count, 3, extract_range, call);
    return FR_OK;
}

const fr_op fr_op_array_feature_extractor = {
    .name = "ArrayFeatureExtractor",
    .domain = FR_DOMAIN_ML,
    .since_opset = 1,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .infer = extractor_infer,
    .run = extractor_run,
};

typedef struct vectorizer_attrs {
    fr_ints widths; /* each input's rows are cut or padded with zeros to fit */
    size_t total_width;
} vectorizer_attrs;

static fr_status vectorizer_parse(fr_parser *parser, void *attrs) {
    vectorizer_attrs *vectorizer = attrs;
    const fr_ints widths = vectorizer->widths = fr_attr_ints(parser, "inputdimensions");
    FR_TRY(fr_attr_expect_count(parser, "inputdimensions", widths.count,
                                (size_t)parser->node->input_count));
    for (size_t i = 0; i < widths.count; i++) {
        FR_TRY(fr_attr_expect_below(parser, "inputdimensions", widths.items[i],
                                    INT32_MAX - vectorizer->total_width));
        vectorizer->total_width += (size_t)widths.items[i];
    }
    return FR_OK;
}

static fr_status vectorizer_infer(fr_inference *inference) {
    const vectorizer_attrs *vectorizer = inference->attrs;
    fr_info *y = &inference->outputs[0];
    fr_info_set_rows(y, FR_FLOAT32, inference->inputs[0], vectorizer->total_width);
    for (int i = 0; i < inference->input_count; i++) {
        const fr_info *x = inference->inputs[i];
        FR_TRY(fr_expect_dtype(inference, i, FR_FEATURE_TYPES));
        if (fr_dim_differ(x->rank < 2 ? fr_dim_of(1) : x->dims[0], y->dims[0]))
            return fr_bad_shape(inference, "inputs of shapes %s and %s differ in their rows",
                                fr_info_shape_text(inference->inputs[0]).text,
                                fr_info_shape_text(x).text);
    }
    return FR_OK;
}

static fr_status vectorizer_run(fr_call *call) {
    const vectorizer_attrs *vectorizer = call->attrs;
    const size_t rows = fr_row_count(call->outputs[0]);
    fr_copy_fill(call->kernels, call->pool, call->outputs[0], NULL);
    float *y = call->outputs[0]->data;
    for (int i = 0; i < call->input_count; i++) {
        const float *x = fr_call_read(call, i, FR_FLOAT32);
        if (!x)
            return fr_out_of_memory(call->err);
        const size_t length = call->inputs[i]->count / rows;
        const size_t width = (size_t)vectorizer->widths.items[i];
        fr_copy_rows(call->kernels, call->pool, y, vectorizer->total_width * sizeof *y, x,
                     length * sizeof *x, rows, FR_MIN(length, width) * sizeof *x);
        y += width;
    }
    return FR_OK;
}

const fr_op fr_op_feature_vectorizer = {
    .name = "FeatureVectorizer",
    .domain = FR_DOMAIN_ML,
    .since_opset = 1,
    .inputs = {1, FR_VARIADIC},
    .outputs = {1, 1},
    .attrs_size = sizeof(vectorizer_attrs),
    .parse = vectorizer_parse,
    .infer = vectorizer_infer,
    .run = vectorizer_run,
};
