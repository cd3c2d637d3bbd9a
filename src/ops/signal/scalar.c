#include "ops/signal/scalar.h"

fr_status fr_infer_scalar(fr_inference *inference, int input, const char *name, int64_t least,
                          fr_dim *value) {
    const fr_info *info = inference->inputs[input];
    if (!info)
        return FR_OK;
    FR_TRY(fr_expect_dtype(inference, input, FR_INDICES));
    const int64_t count = fr_info_count(info);
    if (count >= 0 && count != 1)
        return fr_bad_shape(inference, "%s must be a scalar, but its shape is %s", name,
                            fr_info_shape_text(info).text);
    *value = count == 1 ? fr_info_element(info, 0) : FR_DIM_UNKNOWN;
    const int64_t number = info->value ? fr_value_int(info->value, 0) : fr_dim_or(*value, least);
    if (number < least)
        return fr_fail(inference->err, FR_INVALID_ARGUMENT,
                       "%s must be at least %" PRId64 ", but is %" PRId64, name, least, number);
    return FR_OK;
}
