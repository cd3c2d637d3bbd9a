/* Decodes elements, those of the narrow types included. */
#include "element.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Which bit patterns of a narrow float are not finite. */
typedef enum specials {
    SPECIALS_NONE,
    SPECIALS_IEEE,         /* the top exponent means infinity or NaN */
    SPECIALS_ALL_ONES_NAN, /* whatever the sign */
    SPECIALS_NEGATIVE_ZERO_NAN
} specials;

static double decode_float(unsigned bits, int exponent_bits, int fraction_bits, int bias,
                           specials rule) {
    const unsigned sign_bit = 1U << (exponent_bits + fraction_bits);
    const unsigned magnitude = bits & (sign_bit - 1);
    const unsigned fraction = magnitude & ((1U << fraction_bits) - 1);
    const int exponent = (int)(magnitude >> fraction_bits);
    const double sign = bits & sign_bit ? -1 : 1;
    if (rule == SPECIALS_IEEE && exponent == (1 << exponent_bits) - 1)
        return fraction ? NAN : sign * INFINITY;
    if (rule == SPECIALS_ALL_ONES_NAN && magnitude == sign_bit - 1)
        return NAN;
    if (rule == SPECIALS_NEGATIVE_ZERO_NAN && bits == sign_bit)
        return NAN;
    if (exponent == 0)
        return sign * ldexp(fraction, 1 - bias - fraction_bits);
    return sign * ldexp(fraction | 1U << fraction_bits, exponent - bias - fraction_bits);
}

static int sign_extend(int bits, int width) {
    return bits >> (width - 1) ? bits - (1 << width) : bits;
}

bool is_real_type(fr_dtype dtype) {
    return dtype != FR_STRING && dtype != FR_COMPLEX64 && dtype != FR_COMPLEX128;
}

double element_value(const fr_value *tensor, size_t index) {
    const void *data = fr_value_data(tensor);
    const uint8_t *bytes = data;
    const uint16_t *halves = data;
    switch (fr_value_dtype(tensor)) {
    case FR_FLOAT32: return ((const float *)data)[index];
    case FR_FLOAT64: return ((const double *)data)[index];
    case FR_FLOAT16: return decode_float(halves[index], 5, 10, 15, SPECIALS_IEEE);
    case FR_BFLOAT16: return decode_float(halves[index], 8, 7, 127, SPECIALS_IEEE);
    case FR_FLOAT8_E4M3FN: return decode_float(bytes[index], 4, 3, 7, SPECIALS_ALL_ONES_NAN);
    case FR_FLOAT8_E4M3FNUZ: return decode_float(bytes[index], 4, 3, 8, SPECIALS_NEGATIVE_ZERO_NAN);
    case FR_FLOAT8_E5M2: return decode_float(bytes[index], 5, 2, 15, SPECIALS_IEEE);
    case FR_FLOAT8_E5M2FNUZ:
        return decode_float(bytes[index], 5, 2, 16, SPECIALS_NEGATIVE_ZERO_NAN);
    case FR_FLOAT4_E2M1: return decode_float(bytes[index], 2, 1, 1, SPECIALS_NONE);
    case FR_FLOAT8_E8M0: return bytes[index] == 0xFF ? NAN : ldexp(1, bytes[index] - 127);
    case FR_INT64: return (double)((const int64_t *)data)[index];
    case FR_UINT64: return (double)((const uint64_t *)data)[index];
    case FR_INT32: return ((const int32_t *)data)[index];
    case FR_UINT32: return ((const uint32_t *)data)[index];
    case FR_INT16: return sign_extend(halves[index], 16);
    case FR_UINT16: return halves[index];
    case FR_INT8: return sign_extend(bytes[index], 8);
    case FR_INT4: return sign_extend(bytes[index], 4);
    case FR_INT2: return sign_extend(bytes[index], 2);
    default: return bytes[index];
    }
}

element_text format_element(const fr_value *tensor, size_t index, int digits) {
    const void *data = fr_value_data(tensor);
    const float *floats = data;
    const double *doubles = data;
    element_text out;
    const size_t size = sizeof out.text;
    switch (fr_value_dtype(tensor)) {
    case FR_BOOL:
        snprintf(out.text, size, ((const uint8_t *)data)[index] ? "true" : "false");
        break;
    case FR_INT64: snprintf(out.text, size, "%" PRId64, ((const int64_t *)data)[index]); break;
    case FR_UINT64: snprintf(out.text, size, "%" PRIu64, ((const uint64_t *)data)[index]); break;
    case FR_INT32:
    case FR_UINT32: snprintf(out.text, size, "%.0f", element_value(tensor, index)); break;
    case FR_COMPLEX64:
        snprintf(out.text, size, "%.*g%+.*gj", digits, floats[2 * index], digits,
                 floats[2 * index + 1]);
        break;
    case FR_COMPLEX128:
        snprintf(out.text, size, "%.*g%+.*gj", digits, doubles[2 * index], digits,
                 doubles[2 * index + 1]);
        break;
    default: snprintf(out.text, size, "%.*g", digits, element_value(tensor, index)); break;
    }
    return out;
}
