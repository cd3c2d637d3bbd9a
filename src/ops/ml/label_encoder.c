/* LabelEncoder and CategoryMapper: replace each element by its entry in a table. */
#include "ops/ml/attributes.h"
#include "ops/ml/lookup.h"
#include "ops/ml/rows.h"
#include "ops/registry.h"
#include "tensor/convert.h"

typedef struct mapping {
    fr_lookup keys;
    fr_value values;
    union {
        fr_string text;
        int64_t widest_number;
    } fallback; /* an element of the values' type */
} mapping;

/* CategoryMapper and the first LabelEncoder go either way, by the type of the input. */
typedef struct encoder_attrs {
    mapping forward, backward;
    bool is_reversible;
} encoder_attrs;

typedef struct encoder_job {
    const mapping *mapping;
    const void *x;
    void *y;
} encoder_job;

static fr_status parse_fallback(fr_parser *parser, mapping *map) {
    const fr_dtype dtype = map->values.dtype;
    const char *text = fr_attr_string(parser, "default_string", "_Unused");
    const int64_t integer = fr_attr_int(parser, "default_int64", -1);
    const float real = fr_attr_float(parser, "default_float", -0.0F);
    const fr_value *tensor = fr_attr_tensor(parser, "default_tensor");
    FR_TRY(parser->status);
    if (tensor && (tensor->count != 1 || tensor->dtype != dtype))
        return fr_fail(parser->err, FR_INVALID_GRAPH,
                       "attribute 'default_tensor' must be one %s, but has %zu of type %s",
                       fr_dtype_name(dtype), tensor->count, fr_dtype_name(tensor->dtype));
    if (tensor)
        memcpy(&map->fallback, tensor->data, fr_dtype_size(dtype));
    else if (dtype == FR_STRING)
        map->fallback.text = (fr_string){text, strlen(text)};
    else if (fr_dtype_in(dtype, FR_FLOATS))
        fr_convert(&map->fallback, dtype, &real, FR_FLOAT32, 1);
    else
        fr_convert(&map->fallback, dtype, &integer, FR_INT64, 1);
    return FR_OK;
}

static fr_status mapping_init(mapping *map, fr_parser *parser, const fr_value *keys,
                              const fr_value *values, fr_repeats repeats) {
    if (keys->count != values->count)
        return fr_fail(parser->err, FR_INVALID_GRAPH, "has %zu keys, but %zu values", keys->count,
                       values->count);
    if (!fr_dtype_in(values->dtype, FR_NUMBERS | FR_ONLY(FR_STRING)))
        return fr_fail(parser->err, FR_INVALID_GRAPH, "values must be strings or numbers, not %s",
                       fr_dtype_name(values->dtype));
    map->values = *values;
    FR_TRY(parse_fallback(parser, map));
    return fr_lookup_init(&map->keys, parser, keys, repeats);
}

static fr_status init_both_ways(encoder_attrs *encoder, fr_parser *parser, const fr_value *strings,
                                const fr_value *ints) {
    encoder->is_reversible = true;
    FR_TRY(mapping_init(&encoder->forward, parser, strings, ints, FR_LAST_WINS));
    return mapping_init(&encoder->backward, parser, ints, strings, FR_LAST_WINS);
}

static fr_status category_mapper_parse(fr_parser *parser, void *attrs) {
    fr_value strings, ints;
    FR_TRY(fr_attr_required_list(parser, (fr_list_names){.strings = "cats_strings"}, &strings));
    FR_TRY(fr_attr_required_list(parser, (fr_list_names){.ints = "cats_int64s"}, &ints));
    return init_both_ways(attrs, parser, &strings, &ints);
}

static fr_status parse_classes(fr_parser *parser, encoder_attrs *encoder) {
    fr_value strings;
    FR_TRY(fr_attr_required_list(parser, (fr_list_names){.strings = "classes_strings"}, &strings));
    int64_t *positions = FR_NEW(parser->arena, int64_t, strings.count);
    if (!positions)
        return fr_out_of_memory(parser->err);
    for (size_t i = 0; i < strings.count; i++)
        positions[i] = (int64_t)i;
    fr_value ints = strings;
    ints.dtype = FR_INT64;
    ints.data = positions;
    return init_both_ways(encoder, parser, &strings, &ints);
}

/* Version 2 leaves repeated keys open, and ONNX Runtime takes the first. */
static fr_status label_encoder_parse(fr_parser *parser, void *attrs) {
    static const fr_list_names key_names = {"keys_int64s", "keys_strings", "keys_floats",
                                            "keys_tensor"};
    static const fr_list_names value_names = {"values_int64s", "values_strings", "values_floats",
                                              "values_tensor"};
    encoder_attrs *encoder = attrs;
    if (parser->opset < 2)
        return parse_classes(parser, encoder);
    fr_value keys, values;
    FR_TRY(fr_attr_required_list(parser, key_names, &keys));
    FR_TRY(fr_attr_required_list(parser, value_names, &values));
    return mapping_init(&encoder->forward, parser, &keys, &values,
                        parser->opset < 4 ? FR_FIRST_WINS : FR_LAST_WINS);
}

static const mapping *choose_mapping(const encoder_attrs *encoder, fr_dtype input_dtype) {
    return encoder->is_reversible && input_dtype != FR_STRING ? &encoder->backward
                                                              : &encoder->forward;
}

static fr_status encoder_infer(fr_inference *inference) {
    const mapping *map = choose_mapping(inference->attrs, inference->inputs[0]->dtype);
    fr_info_set_like(&inference->outputs[0], map->values.dtype, inference->inputs[0]);
    return fr_expect_dtype(inference, 0, fr_lookup_dtypes(&map->keys));
}

static void encode_range(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const encoder_job *job = context;
    const mapping *map = job->mapping;
    const size_t size_bytes = fr_dtype_size(map->values.dtype);
    for (size_t i = begin; i < end; i++) {
        const uint32_t position = fr_lookup_find(&map->keys, job->x, i);
        if (position == FR_NOT_FOUND)
            fr_element_copy(job->y, i, &map->fallback, 0, size_bytes);
        else
            fr_element_copy(job->y, i, map->values.data, position, size_bytes);
    }
}

static fr_status encoder_run(fr_call *call) {
    const mapping *map = choose_mapping(call->attrs, call->inputs[0]->dtype);
    const encoder_job job = {map, fr_call_read(call, 0, map->keys.dtype), call->outputs[0]->data};
    if (!job.x)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, call->inputs[0]->count, FR_LOOKUP_COST, encode_range, &job);
    return FR_OK;
}

#define ENCODER_OP(op_name, parse_function)                                                        \
    {                                                                                              \
        .name = (op_name),                                                                         \
        .domain = FR_DOMAIN_ML,                                                                    \
        .since_opset = 1,                                                                          \
        .inputs = {1, 1},                                                                          \
        .outputs = {1, 1},                                                                         \
        .attrs_size = sizeof(encoder_attrs),                                                       \
        .parse = (parse_function),                                                                 \
        .infer = encoder_infer,                                                                    \
        .run = encoder_run,                                                                        \
    }

const fr_op fr_op_label_encoder = ENCODER_OP("LabelEncoder", label_encoder_parse);
const fr_op fr_op_category_mapper = ENCODER_OP("CategoryMapper", category_mapper_parse);
