/* Scales and zero points as operands. An input number of FR_NO_INPUT is like an omitted input. */
#ifndef FR_OPS_QUANTIZE_PARAMETERS_H
#define FR_OPS_QUANTIZE_PARAMETERS_H

#include "kernels/quantize.h"
#include "ops/op.h"

#define FR_NO_INPUT (-1)
#define FR_BYTES (FR_ONLY(FR_INT8) | FR_ONLY(FR_UINT8))
#define FR_SCALE_TYPES (FR_FLOATS & ~FR_ONLY(FR_FLOAT64))

/* The input numbers of a quantised tensor's parts. */
typedef struct fr_quantized {
    int data, scale, zero_point;
} fr_quantized;

/* How a whole tensor of bytes stands for float32. The type is FR_UNDEFINED where there are none. */
typedef struct fr_byte_scaling {
    fr_dtype dtype;
    float scale, zero_point;
} fr_byte_scaling;

static inline const fr_info *fr_optional_info(const fr_inference *inference, int input) {
    return input == FR_NO_INPUT ? NULL : inference->inputs[input];
}

static inline const fr_value *fr_optional_value(const fr_call *call, int input) {
    return input == FR_NO_INPUT ? NULL : call->inputs[input];
}

/* For a required input that follows an optional one. */
fr_status fr_require_input(fr_parser *parser, int input);

/* Checks for bytes, a zero point of their type and a floating scale. */
fr_status fr_expect_quantized_bytes(fr_inference *inference, fr_quantized operand);

/* Checks that an input has one element, or is a vector of `count`. */
fr_status fr_expect_one_or(fr_inference *inference, int input, fr_dim count);

/* Checks that the scale and the zero point are each like that. */
fr_status fr_expect_parameters(fr_inference *inference, fr_quantized operand, fr_dim count);

/* The first element of an input. */
float fr_scalar_or(const fr_call *call, int input, float fallback);

/* A scratch copy of an input's elements as int32 or float32, repeated to make `count` of them;
 * zeros if it is omitted. */
void *fr_read_repeated(fr_call *call, int input, fr_dtype dtype, size_t count);

/* What DynamicQuantizeLinear finds. */
typedef struct fr_dynamic_scaling {
    float scale, zero_point;
} fr_dynamic_scaling;

fr_dynamic_scaling fr_quantize_dynamically(const fr_kernels *kernels, fr_pool *pool, uint8_t *y,
                                           const float *x, size_t count);

#endif
