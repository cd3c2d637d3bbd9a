/* The C library does the rounding. Only its decimal point depends on the locale, so it is given
 * numbers without one, and the one that it prints is replaced. */
#include "ops/elementwise/cast_text.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A tie between two doubles has at most 768 significant digits; later ones only break ties. */
#define MOST_DIGITS 770

/* What ORT prints. A double gets more where it would not read back. */
#define USUAL_DIGITS 8

typedef struct number_text {
    char text[48];
} number_text;

typedef struct reader {
    const char *at, *end;
} reader;

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static char peek(const reader *r) {
    return (char)(r->at < r->end ? *r->at : '\0');
}

/* Takes a word, given in lower case, in either case. */
static bool take_word(reader *r, const char *word) {
    reader ahead = *r;
    for (; *word; word++, ahead.at++)
        if ((peek(&ahead) | 0x20) != *word)
            return false;
    *r = ahead;
    return true;
}

static bool take_minus(reader *r) {
    const char sign = peek(r);
    if (sign == '-' || sign == '+')
        r->at++;
    return sign == '-';
}

static int64_t take_exponent(reader *r) {
    if (!take_word(r, "e"))
        return 0;
    const bool is_negative = take_minus(r);
    int64_t exponent = 0;
    for (; is_digit(peek(r)); r->at++)
        exponent = FR_MIN(exponent * 10 + (*r->at - '0'), INT32_MAX);
    return is_negative ? -exponent : exponent;
}

/* Significant digits times a power of ten. */
typedef struct decimal {
    bool is_negative;
    size_t count;
    int64_t exponent;
    char digits[MOST_DIGITS + 32]; /* with room to append the exponent */
} decimal;

static bool take_decimal(reader *r, decimal *d) {
    bool has_digits = false, in_fraction = false;
    for (; is_digit(peek(r)) || (peek(r) == '.' && !in_fraction); r->at++) {
        if (*r->at == '.') {
            in_fraction = true;
            continue;
        }
        has_digits = true;
        d->exponent += (d->count == MOST_DIGITS) - in_fraction;
        if (d->count < MOST_DIGITS && (d->count || *r->at != '0'))
            d->digits[d->count++] = *r->at;
        else if (*r->at != '0')
            d->digits[d->count - 1] = '1';
    }
    d->exponent += take_exponent(r);
    return has_digits;
}

/* Reads the sign, and leaves the reader at the rest. Like ORT, we ignore what follows a number. */
static reader start_number(fr_string text, decimal *d) {
    const char *data = text.size ? text.data : "";
    reader r = {data, data + text.size};
    while (peek(&r) == ' ' || (peek(&r) >= '\t' && peek(&r) <= '\r'))
        r.at++;
    d->is_negative = take_minus(&r);
    d->count = 0;
    d->exponent = 0;
    return r;
}

static bool parse_real(fr_string text, double *value) {
    decimal d;
    reader r = start_number(text, &d);
    if (take_word(&r, "inf")) {
        *value = INFINITY;
    } else if (take_word(&r, "nan")) {
        *value = NAN;
    } else if (take_decimal(&r, &d)) {
        snprintf(d.digits + d.count, sizeof d.digits - d.count, "e%" PRId64, d.exponent);
        *value = d.count ? strtod(d.digits, NULL) : 0;
    } else {
        return false;
    }
    *value = d.is_negative ? -*value : *value;
    return true;
}

/* Drops any fraction. The number must fit in 64 bits; narrower types then take its low bits. */
static bool parse_integer(fr_string text, bool is_signed, uint64_t *bits) {
    decimal d;
    reader r = start_number(text, &d);
    if (!take_decimal(&r, &d))
        return false;
    uint64_t magnitude = 0;
    for (int64_t i = 0; d.count && i < (int64_t)d.count + d.exponent; i++) {
        const unsigned digit = i < (int64_t)d.count ? (unsigned)(d.digits[i] - '0') : 0;
        if (magnitude > (UINT64_MAX - digit) / 10)
            return false;
        magnitude = magnitude * 10 + digit;
    }
    *bits = d.is_negative ? -magnitude : magnitude;
    return !is_signed || magnitude <= (uint64_t)INT64_MAX + d.is_negative;
}

/* The type in which a type's values are read and printed. */
static fr_dtype text_dtype(fr_dtype dtype) {
    const fr_lane lane = fr_lane_of(dtype);
    if (lane == FR_LANE_F32 || lane == FR_LANE_F64 || dtype == FR_BOOL)
        return FR_FLOAT64;
    return dtype == FR_UINT64 ? FR_UINT64 : FR_INT64;
}

static fr_status not_a_number(fr_call *call, size_t index, fr_string text) {
    char shown[33] = {0};
    for (size_t i = 0; i < text.size && i + 1 < sizeof shown; i++)
        shown[i] = (char)(text.data[i] >= ' ' && text.data[i] <= '~' ? text.data[i] : '?');
    return fr_fail(call->err, FR_RUNTIME_EXCEPTION,
                   "element %zu is \"%s%s\", which is not a number of type %s", index, shown,
                   text.size < sizeof shown ? "" : "...", fr_dtype_name(call->outputs[0]->dtype));
}

fr_status fr_cast_from_text(fr_call *call, fr_narrowing narrowing) {
    const fr_string *texts = call->inputs[0]->data;
    const fr_value *y = call->outputs[0];
    const fr_dtype wide = text_dtype(y->dtype);
    void *numbers = FR_SCRATCH(call, uint64_t, y->count);
    if (!numbers)
        return fr_out_of_memory(call->err);
    for (size_t i = 0; i < y->count; i++)
        if (wide == FR_FLOAT64
                ? !parse_real(texts[i], (double *)numbers + i)
                : !parse_integer(texts[i], wide == FR_INT64, (uint64_t *)numbers + i))
            return not_a_number(call, i, texts[i]);
    fr_convert_with(y->data, y->dtype, numbers, wide, y->count, narrowing);
    return FR_OK;
}

static number_text format_digits(double value, int digit_count) {
    number_text local, plain = {{0}};
    snprintf(local.text, sizeof local.text, "%.*g", digit_count, value);
    size_t size = 0;
    for (const char *c = local.text; *c; c++) {
        if (is_digit(*c) || strchr("e+-", *c))
            plain.text[size++] = *c;
        else if (!strchr(plain.text, '.'))
            plain.text[size++] = '.';
    }
    return plain;
}

static bool reads_back(const number_text *number, double value) {
    double read;
    return parse_real((fr_string){number->text, strlen(number->text)}, &read) && read == value;
}

static number_text format_real(double value, bool is_double) {
    if (isnan(value))
        return (number_text){"NaN"};
    if (isinf(value))
        return value < 0 ? (number_text){"-INF"} : (number_text){"INF"};
    number_text number = format_digits(value, USUAL_DIGITS);
    for (int n = DBL_DIG; is_double && n <= DBL_DECIMAL_DIG && !reads_back(&number, value); n++)
        number = format_digits(value, n);
    return number;
}

fr_status fr_cast_to_text(fr_call *call) {
    const fr_value *x = call->inputs[0];
    const fr_dtype wide = text_dtype(x->dtype);
    const void *numbers = fr_call_read(call, 0, wide);
    if (!numbers)
        return fr_out_of_memory(call->err);
    fr_string *texts = call->outputs[0]->data;
    for (size_t i = 0; i < x->count; i++) {
        number_text number;
        if (wide == FR_FLOAT64)
            number = format_real(((const double *)numbers)[i], x->dtype == FR_FLOAT64);
        else if (wide == FR_INT64)
            snprintf(number.text, sizeof number.text, "%" PRId64, ((const int64_t *)numbers)[i]);
        else
            snprintf(number.text, sizeof number.text, "%" PRIu64, ((const uint64_t *)numbers)[i]);
        texts[i] = (fr_string){fr_arena_string(call->text, number.text), strlen(number.text)};
        if (!texts[i].data)
            return fr_out_of_memory(call->err);
    }
    return FR_OK;
}
