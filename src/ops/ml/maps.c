/* ZipMap, DictVectorizer and CastMap: between tensors and maps. */
#include <stdlib.h>

#include "ops/copy.h"
#include "ops/elementwise/cast_text.h"
#include "ops/ml/attributes.h"
#include "ops/ml/lookup.h"
#include "ops/ml/rows.h"
#include "ops/registry.h"

typedef struct sorted_key {
    int64_t number;
    fr_string text;
    size_t position;
} sorted_key;

static int compare_keys(const void *first, const void *second) {
    const sorted_key *a = first, *b = second;
    const size_t common = FR_MIN(a->text.size, b->text.size);
    const int order = common ? memcmp(a->text.data, b->text.data, common) : 0;
    if (order)
        return order;
    if (a->text.size != b->text.size)
        return a->text.size < b->text.size ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

/* Sorts integers or strings, and keeps only the last of equal ones. NULL when out of memory. */
static sorted_key *sort_keys(fr_arena *arena, const fr_value *keys, size_t *count) {
    sorted_key *sorted = FR_NEW(arena, sorted_key, keys->count);
    if (!sorted)
        return NULL;
    for (size_t i = 0; i < keys->count; i++) {
        sorted[i].position = i;
        if (keys->dtype == FR_STRING)
            sorted[i].text = ((const fr_string *)keys->data)[i];
        else
            sorted[i].number = fr_value_int(keys, i);
    }
    qsort(sorted, keys->count, sizeof *sorted, compare_keys);
    *count = 0;
    for (size_t i = 0; i < keys->count; i++) {
        if (!*count || compare_keys(&sorted[*count - 1], &sorted[i]) != 0)
            sorted[(*count)++] = sorted[i];
        sorted[*count - 1].position = FR_MAX(sorted[*count - 1].position, sorted[i].position);
    }
    return sorted;
}

static fr_status expect_kind(fr_inference *inference, fr_kind kind) {
    const fr_kind found = inference->inputs[0]->kind;
    if (found == kind || (found == FR_NONE && inference->symbols))
        return FR_OK;
    return fr_fail(inference->err, FR_INVALID_GRAPH, "input 0 must be a %s, but its kind is: %s",
                   fr_kind_name(kind), fr_kind_name(found));
}

static fr_status expect_keys(fr_call *call, fr_dtype dtype) {
    const fr_value *keys = &fr_value_items(call->inputs[0])[0];
    if (keys->dtype == dtype)
        return FR_OK;
    return fr_bad_data(call, "the map's keys must have type %s, but have %s", fr_dtype_name(dtype),
                       fr_dtype_name(keys->dtype));
}

/* ---- ZipMap ---- */

/* The keys are sorted, since programs see ONNX Runtime's maps in that order. */
typedef struct zip_attrs {
    size_t label_count;
    fr_value keys;
    const sorted_key *order;
} zip_attrs;

static fr_status zip_parse(fr_parser *parser, void *attrs) {
    zip_attrs *zip = attrs;
    fr_value labels;
    const fr_list_names names = {.ints = "classlabels_int64s", .strings = "classlabels_strings"};
    FR_TRY(fr_attr_required_list(parser, names, &labels));
    zip->label_count = labels.count;
    zip->keys = labels;
    zip->keys.data = fr_arena_bytes(parser->arena, fr_value_bytes(&labels));
    zip->order = sort_keys(parser->arena, &labels, &zip->keys.count);
    if (!zip->keys.data || !zip->order)
        return fr_out_of_memory(parser->err);
    zip->keys.dims[0] = (int64_t)zip->keys.count;
    for (size_t i = 0; i < zip->keys.count; i++)
        fr_element_copy(zip->keys.data, i, labels.data, zip->order[i].position,
                        fr_dtype_size(labels.dtype));
    return FR_OK;
}

static fr_status zip_infer(fr_inference *inference) {
    const zip_attrs *zip = inference->attrs;
    const fr_info *x = inference->inputs[0];
    FR_TRY(fr_expect_dtype(inference, 0, FR_ONLY(FR_FLOAT32)));
    FR_TRY(fr_expect_rank(inference, 0, 1, 2));
    if (fr_dim_differ(x->dims[x->rank - 1], fr_dim_of((int64_t)zip->label_count)))
        return fr_fail(inference->err, FR_INVALID_ARGUMENT,
                       "has %zu labels, but the input's shape is %s", zip->label_count,
                       fr_info_shape_text(x).text);
    inference->outputs[0].kind = FR_SEQUENCE;
    inference->outputs[0].dtype = FR_FLOAT32;
    return FR_OK;
}

/* The values of all maps lie in the buffer of `table`. It and `map` are the caller's to release. */
static fr_status zip_rows(fr_call *call, fr_value *table, fr_value *map) {
    const zip_attrs *zip = call->attrs;
    const size_t rows = fr_row_count(call->inputs[0]), width = zip->keys.count;
    FR_TRY(
        fr_container_init(call->outputs[0], FR_SEQUENCE, FR_FLOAT32, rows, call->heap, call->err));
    FR_TRY(
        fr_value_describe(table, FR_FLOAT32, (int64_t[]){(int64_t)(rows * width)}, 1, call->err));
    FR_TRY(fr_value_allocate(table, call->heap, call->err));
    fr_value values = *table;
    FR_TRY(fr_value_describe(&values, FR_FLOAT32, zip->keys.dims, 1, call->err));
    const float *x = call->inputs[0]->data;
    for (size_t row = 0; row < rows; row++) {
        float *y = values.data = (float *)table->data + row * width;
        for (size_t i = 0; i < width; i++)
            y[i] = x[row * zip->label_count + zip->order[i].position];
        FR_TRY(fr_container_init(map, FR_MAP, FR_FLOAT32, 2, call->heap, call->err));
        FR_TRY(fr_container_append(map, &zip->keys, call->heap, call->err));
        FR_TRY(fr_container_append(map, &values, call->heap, call->err));
        FR_TRY(fr_container_append(call->outputs[0], map, call->heap, call->err));
    }
    return FR_OK;
}

static fr_status zip_run(fr_call *call) {
    fr_value table = {0}, map = {0};
    const fr_status status = zip_rows(call, &table, &map);
    fr_value_release(&table);
    fr_value_release(&map);
    return status;
}

const fr_op fr_op_zip_map = {
    .name = "ZipMap",
    .domain = FR_DOMAIN_ML,
    .since_opset = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .traits = FR_OP_DYNAMIC,
    .attrs_size = sizeof(zip_attrs),
    .parse = zip_parse,
    .infer = zip_infer,
    .run = zip_run,
};

/* ---- DictVectorizer ---- */

typedef struct dict_attrs {
    fr_value vocabulary;
    fr_lookup positions;
    bool has_repeats;
} dict_attrs;

static fr_status dict_parse(fr_parser *parser, void *attrs) {
    dict_attrs *dict = attrs;
    const fr_list_names names = {.ints = "int64_vocabulary", .strings = "string_vocabulary"};
    FR_TRY(fr_attr_required_list(parser, names, &dict->vocabulary));
    FR_TRY(fr_lookup_init(&dict->positions, parser, &dict->vocabulary, FR_FIRST_WINS));
    for (size_t i = 0; i < dict->vocabulary.count; i++)
        dict->has_repeats |= fr_lookup_find(&dict->positions, dict->vocabulary.data, i) != i;
    return FR_OK;
}

static fr_status dict_infer(fr_inference *inference) {
    const dict_attrs *dict = inference->attrs;
    FR_TRY(expect_kind(inference, FR_MAP));
    fr_info_set_rows(&inference->outputs[0], inference->inputs[0]->dtype, inference->inputs[0],
                     dict->vocabulary.count);
    return FR_OK;
}

static fr_status dict_run(fr_call *call) {
    const dict_attrs *dict = call->attrs;
    const fr_value *keys = &fr_value_items(call->inputs[0])[0];
    const fr_value *values = &fr_value_items(call->inputs[0])[1], *y = call->outputs[0];
    const size_t size_bytes = fr_dtype_size(y->dtype);
    FR_TRY(expect_keys(call, dict->vocabulary.dtype));
    fr_copy_fill(call->kernels, call->pool, y, NULL);
    for (size_t i = 0; i < keys->count; i++) {
        const uint32_t position = fr_lookup_find(&dict->positions, keys->data, i);
        if (position != FR_NOT_FOUND)
            fr_element_copy(y->data, position, values->data, i, size_bytes);
    }
    for (size_t i = 0; dict->has_repeats && i < y->count; i++) {
        const uint32_t first = fr_lookup_find(&dict->positions, dict->vocabulary.data, i);
        if (first != i)
            fr_element_copy(y->data, i, y->data, first, size_bytes);
    }
    return FR_OK;
}

const fr_op fr_op_dict_vectorizer = {
    .name = "DictVectorizer",
    .domain = FR_DOMAIN_ML,
    .since_opset = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .traits = FR_OP_CONTAINERS,
    .attrs_size = sizeof(dict_attrs),
    .parse = dict_parse,
    .infer = dict_infer,
    .run = dict_run,
};

/* ---- CastMap ---- */

typedef struct cast_map_attrs {
    fr_dtype dtype;
    int64_t sparse_width; /* if not 0, the keys are positions; those beyond it are dropped */
} cast_map_attrs;

static fr_status cast_map_parse(fr_parser *parser, void *attrs) {
    static const fr_dtype dtypes[] = {FR_FLOAT32, FR_STRING, FR_INT64};
    cast_map_attrs *cast = attrs;
    cast->dtype = dtypes[fr_attr_choice(parser, "cast_to", "TO_FLOAT|TO_STRING|TO_INT64", 0)];
    fr_attr_ignore(parser, "max_map");
    if (fr_attr_choice(parser, "map_form", "DENSE|SPARSE", 0) == 1)
        cast->sparse_width = fr_attr_int_in(parser, "max_map", 1, 1, INT64_MAX);
    return FR_OK;
}

static fr_status cast_map_infer(fr_inference *inference) {
    const cast_map_attrs *cast = inference->attrs;
    FR_TRY(expect_kind(inference, FR_MAP));
    fr_info *y = &inference->outputs[0];
    fr_info_set_tensor(y, cast->dtype, 2);
    y->dims[0] = fr_dim_of(1);
    y->dims[1] = cast->sparse_width ? fr_dim_of(cast->sparse_width) : FR_DIM_UNKNOWN;
    return fr_expect_dtype(inference, 0, FR_ONLY(FR_FLOAT32) | FR_ONLY(FR_STRING));
}

/* `target` is described, and has room. Floats print with six decimals, as in ONNX Runtime. */
static fr_status cast_values(const fr_call *call, const fr_value *values, fr_value *target) {
    if (values->dtype == target->dtype) {
        fr_copy_elements(call->kernels, call->pool, target->data, values);
    } else if (values->dtype == FR_STRING) {
        fr_call cast = *call;
        cast.inputs = &values;
        cast.outputs = &target;
        return fr_cast_from_text(&cast, (fr_narrowing){0});
    } else if (target->dtype == FR_STRING) {
        for (size_t i = 0; i < values->count; i++) {
            const char *text = fr_arena_format(call->text, "%f", ((const float *)values->data)[i]);
            if (!text)
                return fr_out_of_memory(call->err);
            ((fr_string *)target->data)[i] = (fr_string){text, strlen(text)};
        }
    } else {
        fr_convert(target->data, target->dtype, values->data, values->dtype, values->count);
    }
    return FR_OK;
}

static fr_status cast_map_run(fr_call *call) {
    static const fr_string zero_text = {"0", 1};
    const cast_map_attrs *cast = call->attrs;
    const fr_value *values = &fr_value_items(call->inputs[0])[1], *y = call->outputs[0];
    FR_TRY(expect_keys(call, FR_INT64));
    size_t count;
    const sorted_key *keys = sort_keys(call->scratch, &fr_value_items(call->inputs[0])[0], &count);
    fr_value converted = *values;
    converted.dtype = cast->dtype;
    converted.data = FR_SCRATCH(call, fr_string, values->count);
    if (!keys || !converted.data)
        return fr_out_of_memory(call->err);
    if (cast->sparse_width && count && keys[0].number < 0)
        return fr_bad_data(call, "the key %" PRId64 " is not a position", keys[0].number);
    if (count)
        FR_TRY(cast_values(call, values, &converted));

    const int64_t width = cast->sparse_width ? cast->sparse_width : (int64_t)count;
    FR_TRY(fr_call_allocate(call, 0, cast->dtype, (int64_t[]){1, width}, 2));
    fr_copy_fill(call->kernels, call->pool, y, cast->dtype == FR_STRING ? &zero_text : NULL);
    for (size_t i = 0; i < count; i++) {
        const int64_t position = cast->sparse_width ? keys[i].number : (int64_t)i;
        if (position < width)
            fr_element_copy(y->data, (size_t)position, converted.data, keys[i].position,
                            fr_dtype_size(cast->dtype));
    }
    return FR_OK;
}

const fr_op fr_op_cast_map = {
    .name = "CastMap",
    .domain = FR_DOMAIN_ML,
    .since_opset = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .traits = FR_OP_CONTAINERS | FR_OP_DYNAMIC,
    .attrs_size = sizeof(cast_map_attrs),
    .parse = cast_map_parse,
    .infer = cast_map_infer,
    .run = cast_map_run,
};
