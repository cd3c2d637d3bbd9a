/* Tolerances, and the walk over two values. */
#include "compare.h"

#include <math.h>
#include <string.h>

#include "text.h"

/* Complex numbers are compared as twice as many real ones. */
static size_t parts_of(const fr_value *tensor) {
    const fr_dtype dtype = fr_value_dtype(tensor);
    return dtype == FR_COMPLEX64 || dtype == FR_COMPLEX128 ? 2 : 1;
}

static double part_value(const fr_value *tensor, size_t index) {
    switch (fr_value_dtype(tensor)) {
    case FR_COMPLEX64: return ((const float *)fr_value_data(tensor))[index];
    case FR_COMPLEX128: return ((const double *)fr_value_data(tensor))[index];
    default: return element_value(tensor, index);
    }
}

/* Leaves out the huge numbers that stand for infinity in attention masks. */
static double mean_magnitude(const fr_value *tensor) {
    double sum = 0;
    size_t count = 0;
    for (size_t i = 0; i < fr_value_count(tensor) * parts_of(tensor); i++) {
        const double magnitude = fabs(part_value(tensor, i));
        sum += magnitude < 1e30 ? magnitude : 0;
        count += magnitude < 1e30;
    }
    return sum > 0 ? sum / (double)count : 1;
}

/* The absolute part is in units of the mean magnitude: an element near zero is usually a sum of
 * terms of that size, and has their rounding errors. A double may have been a float on its way. */
static tolerance usual_tolerance(fr_dtype dtype) {
    switch (dtype) {
    case FR_FLOAT32:
    case FR_FLOAT64:
    case FR_COMPLEX64:
    case FR_COMPLEX128: return (tolerance){1e-3, 1e-4};
    case FR_FLOAT16: return (tolerance){1e-2, 1e-2};
    case FR_BFLOAT16: return (tolerance){5e-2, 5e-2};
    default: return (tolerance){0, 0};
    }
}

static tolerance settle(tolerance asked, const fr_value *expected) {
    tolerance limits = usual_tolerance(fr_value_dtype(expected));
    if (asked.relative >= 0)
        limits.relative = asked.relative;
    if (asked.absolute >= 0)
        limits.absolute = asked.absolute;
    else if (limits.absolute > 0)
        limits.absolute *= mean_magnitude(expected);
    return limits;
}

/* Exact for 64-bit integers, whose neighbours are one double. */
static double distance(const fr_value *found, const fr_value *expected, size_t index) {
    const fr_dtype dtype = fr_value_dtype(found);
    if (dtype != FR_INT64 && dtype != FR_UINT64)
        return fabs(part_value(found, index) - part_value(expected, index));
    const uint64_t bias = dtype == FR_INT64 ? UINT64_C(1) << 63 : 0;
    const uint64_t a = ((const uint64_t *)fr_value_data(found))[index] ^ bias;
    const uint64_t b = ((const uint64_t *)fr_value_data(expected))[index] ^ bias;
    return (double)(a > b ? a - b : b - a);
}

static bool parts_agree(const fr_value *found, const fr_value *expected, size_t index,
                        tolerance limits, comparison *c) {
    const double a = part_value(found, index), b = part_value(expected, index);
    if (!isfinite(a) || !isfinite(b))
        return a == b || (isnan(a) && isnan(b));
    const double error = distance(found, expected, index);
    c->largest_error = fmax(c->largest_error, error);
    return error <= limits.absolute + limits.relative * fabs(b);
}

static fr_string string_at(const fr_value *tensor, size_t index) {
    return ((const fr_string *)fr_value_data(tensor))[index];
}

static bool elements_agree(const fr_value *found, const fr_value *expected, size_t index,
                           tolerance limits, comparison *c) {
    if (fr_value_dtype(found) == FR_STRING) {
        const fr_string a = string_at(found, index), b = string_at(expected, index);
        return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
    }
    bool agree = true;
    const size_t parts = parts_of(found);
    for (size_t part = 0; part < parts; part++)
        agree &= parts_agree(found, expected, index * parts + part, limits, c);
    return agree;
}

static element_text cut_to_fit(const char *text, size_t size) {
    element_text out = {""};
    if (size)
        memcpy(out.text, text, size < sizeof out.text ? size : sizeof out.text - 1);
    return out;
}

static element_text describe_element(const fr_value *tensor, size_t index) {
    if (fr_value_dtype(tensor) == FR_STRING)
        return cut_to_fit(string_at(tensor, index).data, string_at(tensor, index).size);
    return format_element(tensor, index, fr_value_dtype(tensor) == FR_FLOAT64 ? 17 : 9);
}

static void compare_into(comparison *c, const fr_value *found, const fr_value *expected,
                         tolerance asked) {
    const type_text found_type = format_type(found), expected_type = format_type(expected);
    if (strcmp(found_type.text, expected_type.text) != 0 ||
        fr_value_count(found) != fr_value_count(expected)) {
        c->count++;
        if (c->differing_count++)
            return;
        c->is_in_shape = true;
        c->found = cut_to_fit(found_type.text, strlen(found_type.text));
        c->expected = cut_to_fit(expected_type.text, strlen(expected_type.text));
        return;
    }
    if (fr_value_kind(found) != FR_TENSOR) {
        for (size_t i = 0; fr_value_item(found, i); i++)
            compare_into(c, fr_value_item(found, i), fr_value_item(expected, i), asked);
        return;
    }
    const tolerance limits = settle(asked, expected);
    for (size_t i = 0; i < fr_value_count(found); i++, c->count++) {
        if (elements_agree(found, expected, i, limits, c) || c->differing_count++)
            continue;
        c->index = c->count;
        c->found = describe_element(found, i);
        c->expected = describe_element(expected, i);
    }
}

comparison compare_values(const fr_value *found, const fr_value *expected, tolerance limits) {
    comparison c = {0};
    compare_into(&c, found, expected, limits);
    return c;
}
