#include "ops/quantize/parameters.h"

#include <string.h>

#include "tensor/convert.h"

fr_status fr_require_input(fr_parser *parser, int input) {
    if (fr_node_input(parser->node, input))
        return FR_OK;
    return fr_fail(parser->err, FR_INVALID_GRAPH, "the required input %d is missing", input);
}

fr_status fr_expect_quantized_bytes(fr_inference *inference, fr_quantized operand) {
    if (operand.scale != FR_NO_INPUT)
        FR_TRY(fr_expect_dtype(inference, operand.scale, FR_SCALE_TYPES));
    if (operand.data == FR_NO_INPUT)
        return operand.zero_point == FR_NO_INPUT
                   ? FR_OK
                   : fr_expect_dtype(inference, operand.zero_point, FR_BYTES);
    FR_TRY(fr_expect_dtype(inference, operand.data, FR_BYTES));
    return fr_expect_same_dtype(inference, operand.zero_point, operand.data);
}

fr_status fr_expect_one_or(fr_inference *inference, int input, fr_dim count) {
    const fr_info *info = fr_optional_info(inference, input);
    const int64_t found = info ? fr_info_count(info) : 1;
    if (found == 1 || found < 0 || (info->rank == 1 && !fr_dim_differ(info->dims[0], count)))
        return FR_OK;
    if (fr_dim_or(count, 1) == 1)
        return fr_bad_shape(inference, "input %d must have one element, but has shape %s", input,
                            fr_info_shape_text(info).text);
    return fr_bad_shape(inference,
                        "input %d must have one element or shape [%" PRId64 "], but has shape %s",
                        input, count.bits, fr_info_shape_text(info).text);
}

fr_status fr_expect_parameters(fr_inference *inference, fr_quantized operand, fr_dim count) {
    FR_TRY(fr_expect_one_or(inference, operand.scale, count));
    return fr_expect_one_or(inference, operand.zero_point, count);
}

float fr_scalar_or(const fr_call *call, int input, float fallback) {
    const fr_value *value = fr_optional_value(call, input);
    if (value && value->count)
        fr_convert(&fallback, FR_FLOAT32, value->data, value->dtype, 1);
    return fallback;
}

void *fr_read_repeated(fr_call *call, int input, fr_dtype dtype, size_t count) {
    const fr_value *value = fr_optional_value(call, input);
    uint32_t *copy = FR_SCRATCH(call, uint32_t, count);
    if (!copy)
        return NULL;
    if (!value || !value->count)
        return memset(copy, 0, count * sizeof *copy);
    size_t done = FR_MIN(value->count, count);
    fr_convert(copy, dtype, value->data, value->dtype, done);
    for (; done < count; done *= 2)
        memcpy(copy + done, copy, FR_MIN(done, count - done) * sizeof *copy);
    return copy;
}
