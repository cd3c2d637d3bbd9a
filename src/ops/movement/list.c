#include "ops/movement/list.h"

#include <stdio.h>

#include "tensor/convert.h"

fr_list fr_attribute_list(fr_ints attribute) {
    return (fr_list){.is_given = attribute.items != NULL,
                     .count = (int64_t)attribute.count,
                     .ints = attribute.items};
}

fr_status fr_infer_list(fr_inference *inference, int input, fr_ints attribute, fr_list *list) {
    const fr_info *info = inference->inputs[input];
    *list = fr_attribute_list(attribute);
    if (list->is_given || !info)
        return FR_OK;
    FR_TRY(fr_expect_dtype(inference, input, FR_INDICES));
    FR_TRY(fr_expect_rank(inference, input, 0, 1));
    *list = (fr_list){.is_given = true,
                      .count = fr_info_count(info),
                      .value = info->value,
                      .content = info->value ? NULL : info->content};
    return FR_OK;
}

fr_list fr_call_list(const fr_call *call, int input, fr_ints attribute) {
    const fr_value *value = call->inputs[input];
    if (attribute.items || !value)
        return fr_attribute_list(attribute);
    return (fr_list){.is_given = true, .count = (int64_t)value->count, .value = value};
}

bool fr_list_is_known(const fr_list *list) {
    for (int64_t i = 0; i < list->count; i++)
        if (!fr_dim_is_number(fr_list_at(list, i)))
            return false;
    return list->count >= 0;
}

fr_shape_text fr_list_text(const fr_list *list) {
    fr_shape_text result = {"["};
    const size_t room_for_one_more = sizeof result.text - sizeof ",-9223372036854775808,...]";
    size_t size = 1;
    int64_t i = 0;
    for (; i < list->count && size <= room_for_one_more; i++) {
        const fr_dim item = fr_list_at(list, i);
        if (i)
            result.text[size++] = ',';
        if (fr_dim_is_number(item))
            size += (size_t)snprintf(result.text + size, 21, "%" PRId64, item.bits);
        else
            result.text[size++] = '?';
    }
    snprintf(result.text + size, sizeof result.text - size, i < list->count ? ",...]" : "]");
    return result;
}

fr_status fr_list_axes(const fr_list *list, int rank, int64_t default_count, fr_axis_list *axes,
                       fr_error *err) {
    const int64_t count = list->is_given ? list->count : default_count;
    axes->count = 0;
    axes->mask = 0;
    for (int64_t i = 0; i < count; i++) {
        int axis;
        FR_TRY(fr_resolve_axis(list->is_given ? fr_list_at(list, i).bits : i, rank, &axis, err));
        if (axes->mask >> axis & 1)
            return fr_fail(err, FR_INVALID_ARGUMENT, "axes %s name axis %d twice",
                           fr_list_text(list).text, axis);
        axes->mask |= 1U << axis;
        axes->items[axes->count++] = axis;
    }
    return FR_OK;
}

fr_status fr_expect_one_element(fr_inference *inference, int input) {
    const fr_info *info = inference->inputs[input];
    const int64_t count = info ? fr_info_count(info) : 1;
    if (count == 1 || count < 0)
        return FR_OK;
    return fr_bad_shape(inference, "input %d must have one element, but its shape is %s", input,
                        fr_info_shape_text(info).text);
}

fr_status fr_infer_integer(fr_inference *inference, int input, fr_dim *integer) {
    const fr_info *info = inference->inputs[input];
    FR_TRY(fr_expect_dtype(inference, input, FR_NUMBERS));
    FR_TRY(fr_expect_one_element(inference, input));
    *integer = fr_info_element(info, 0);
    if (info->value && fr_dtype_in(info->dtype, FR_FLOATS)) {
        int64_t number;
        fr_convert(&number, FR_INT64, info->value->data, info->dtype, 1);
        *integer = fr_dim_of(number);
    }
    return FR_OK;
}

fr_status fr_infer_shape_from_list(fr_inference *inference, const fr_list *list, fr_dtype dtype,
                                   fr_info *info) {
    FR_TRY(fr_expect_output_rank(inference, list->count));
    fr_info_set_tensor(info, dtype, (int)list->count);
    for (int axis = 0; axis < info->rank; axis++) {
        info->dims[axis] = fr_list_at(list, axis);
        if (fr_dim_or(info->dims[axis], 0) < 0)
            return fr_bad_shape(inference, "shape %s has a negative size", fr_list_text(list).text);
    }
    return FR_OK;
}
