/* Lists under several names. */
#include "ops/ml/attributes.h"

#include "tensor/convert.h"

static fr_value vector_of(fr_dtype dtype, const void *items, size_t count) {
    return (fr_value){.kind = FR_TENSOR,
                      .dtype = items ? dtype : FR_UNDEFINED,
                      .rank = 1,
                      .count = count,
                      .data = (void *)items,
                      .dims = {(int64_t)count}};
}

fr_status fr_attr_list(fr_parser *parser, fr_list_names names, fr_value *list) {
    const fr_ints ints = names.ints ? fr_attr_ints(parser, names.ints) : (fr_ints){0};
    const fr_strings strings =
        names.strings ? fr_attr_strings(parser, names.strings) : (fr_strings){0};
    const fr_floats floats = names.floats ? fr_attr_floats(parser, names.floats) : (fr_floats){0};
    const fr_value *tensor = names.tensor ? fr_attr_tensor(parser, names.tensor) : NULL;
    FR_TRY(parser->status);

    *list = vector_of(FR_UNDEFINED, NULL, 0);
    const char *const form_names[] = {names.ints, names.strings, names.floats, names.tensor};
    const fr_value forms[] = {vector_of(FR_INT64, ints.items, ints.count),
                              vector_of(FR_STRING, strings.items, strings.count),
                              vector_of(FR_FLOAT32, floats.items, floats.count),
                              tensor ? vector_of(tensor->dtype, tensor->data, tensor->count)
                                     : *list};
    size_t chosen = 0;
    for (size_t i = 1; i < FR_COUNT_OF(forms); i++) {
        if (forms[i].count && forms[chosen].count)
            return fr_fail(parser->err, FR_INVALID_GRAPH,
                           "attributes '%s' and '%s' exclude each other", form_names[chosen],
                           form_names[i]);
        if (forms[i].count || forms[chosen].dtype == FR_UNDEFINED)
            chosen = i;
    }
    *list = forms[chosen];
    return FR_OK;
}

fr_status fr_attr_required_list(fr_parser *parser, fr_list_names names, fr_value *list) {
    FR_TRY(fr_attr_list(parser, names, list));
    if (list->dtype != FR_UNDEFINED)
        return FR_OK;
    const char *const form_names[] = {names.ints, names.strings, names.floats, names.tensor};
    fr_error_set(parser->err, FR_INVALID_GRAPH, "needs one of the attributes");
    for (size_t i = 0; i < FR_COUNT_OF(form_names); i++)
        if (form_names[i])
            fr_error_append(parser->err, " '%s'", form_names[i]);
    return FR_INVALID_GRAPH;
}

fr_status fr_attr_doubles(fr_parser *parser, const char *floats_name, const char *tensor_name,
                          fr_doubles *doubles) {
    fr_value list;
    FR_TRY(
        fr_attr_list(parser, (fr_list_names){.floats = floats_name, .tensor = tensor_name}, &list));
    if (list.count && !fr_dtype_in(list.dtype, FR_NUMBERS))
        return fr_fail(parser->err, FR_INVALID_GRAPH, "attribute '%s' must hold numbers, not %s",
                       tensor_name, fr_dtype_name(list.dtype));
    *doubles = (fr_doubles){FR_NEW(parser->arena, double, list.count), list.count};
    if (!doubles->items)
        return fr_out_of_memory(parser->err);
    if (list.count)
        fr_convert(doubles->items, FR_FLOAT64, list.data, list.dtype, list.count);
    return FR_OK;
}

fr_status fr_attr_expect_count(fr_parser *parser, const char *name, size_t found, size_t expected) {
    FR_TRY(parser->status);
    if (found == expected)
        return FR_OK;
    return fr_fail(parser->err, FR_INVALID_GRAPH,
                   "attribute '%s' must have %zu elements, but has %zu", name, expected, found);
}

fr_status fr_attr_expect_below(fr_parser *parser, const char *name, int64_t found, size_t limit) {
    FR_TRY(parser->status);
    if (found >= 0 && (uint64_t)found < limit)
        return FR_OK;
    return fr_fail(parser->err, FR_INVALID_GRAPH,
                   "attribute '%s' holds %" PRId64 ", which is outside [0, %zu)", name, found,
                   limit);
}
