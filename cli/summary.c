/* Summaries of values, as text and as JSON. */
#include "summary.h"

#include <math.h>

#include "element.h"
#include "text.h"

enum { SHOWN_ELEMENTS = 10, SHOWN_ITEMS = 3, TEXT_DIGITS = 6 };

/* NaNs are counted, and left out of the rest. */
typedef struct statistics {
    size_t number_count;
    size_t nan_count;
    size_t min_index;
    size_t max_index;
    double mean;
} statistics;

static statistics measure(const fr_value *tensor) {
    statistics stats = {0};
    if (!is_real_type(fr_value_dtype(tensor)))
        return stats;
    double least = 0;
    double most = 0;
    double sum = 0;
    for (size_t i = 0; i < fr_value_count(tensor); i++) {
        const double value = element_value(tensor, i);
        if (isnan(value)) {
            stats.nan_count++;
            continue;
        }
        if (!stats.number_count || value < least) {
            least = value;
            stats.min_index = i;
        }
        if (!stats.number_count || value > most) {
            most = value;
            stats.max_index = i;
        }
        sum += value;
        stats.number_count++;
    }
    if (stats.number_count)
        stats.mean = sum / (double)stats.number_count;
    return stats;
}

static size_t shown_count(const fr_value *value, size_t limit) {
    return fr_value_count(value) < limit ? fr_value_count(value) : limit;
}

static fr_string string_at(const fr_value *tensor, size_t index) {
    return ((const fr_string *)fr_value_data(tensor))[index];
}

/* ---- Text ---- */

static void print_element(const fr_value *tensor, size_t index) {
    if (fr_value_dtype(tensor) != FR_STRING) {
        fputs(format_element(tensor, index, TEXT_DIGITS).text, stdout);
        return;
    }
    putchar('"');
    put_bytes(stdout, string_at(tensor, index).data, string_at(tensor, index).size);
    putchar('"');
}

/* `keys` may be NULL. */
static void print_elements(const fr_value *keys, const fr_value *values) {
    putchar(keys ? '{' : '[');
    for (size_t i = 0; i < shown_count(values, SHOWN_ELEMENTS); i++) {
        fputs(i ? ", " : "", stdout);
        if (keys) {
            print_element(keys, i);
            fputs(": ", stdout);
        }
        print_element(values, i);
    }
    fputs(fr_value_count(values) > SHOWN_ELEMENTS ? ", ..." : "", stdout);
    puts(keys ? "}" : "]");
}

static void print_tensor(const fr_value *tensor, int indent) {
    const statistics stats = measure(tensor);
    print_tensor_type(tensor);
    if (stats.number_count > 1)
        printf("  min %s  max %s (at %zu)  mean %.*g",
               format_element(tensor, stats.min_index, TEXT_DIGITS).text,
               format_element(tensor, stats.max_index, TEXT_DIGITS).text, stats.max_index,
               TEXT_DIGITS, stats.mean);
    if (stats.nan_count)
        printf("  NaNs %zu", stats.nan_count);
    printf("\n%*s", indent, "");
    print_elements(NULL, tensor);
}

static void print_sequence(const fr_value *sequence, int indent) {
    printf("sequence of %zu\n", fr_value_count(sequence));
    for (size_t i = 0; i < shown_count(sequence, SHOWN_ITEMS); i++) {
        const int item_indent = printf("%*s%zu: ", indent, "", i);
        print_summary(fr_value_item(sequence, i), item_indent);
    }
    if (fr_value_count(sequence) > SHOWN_ITEMS)
        printf("%*s...\n", indent, "");
}

void print_summary(const fr_value *value, int indent) {
    switch (fr_value_kind(value)) {
    case FR_NONE: puts("none"); break;
    case FR_TENSOR: print_tensor(value, indent); break;
    case FR_SEQUENCE: print_sequence(value, indent); break;
    case FR_MAP: print_elements(fr_value_item(value, 0), fr_value_item(value, 1)); break;
    }
}

/* ---- JSON ---- */

static void write_element(json *out, const char *key, const fr_value *tensor, size_t index) {
    const fr_dtype dtype = fr_value_dtype(tensor);
    if (dtype == FR_STRING) {
        json_bytes(out, key, string_at(tensor, index).data, string_at(tensor, index).size);
        return;
    }
    /* Enough digits to give back the same float. */
    const element_text element =
        format_element(tensor, index, dtype == FR_FLOAT64 || dtype == FR_COMPLEX128 ? 17 : 9);
    if (is_real_type(dtype) && isfinite(element_value(tensor, index)))
        json_literal(out, key, element.text);
    else
        json_string(out, key, element.text);
}

static void write_tensor(json *out, const fr_value *tensor) {
    const statistics stats = measure(tensor);
    json_tensor_type(out, tensor);
    if (stats.number_count) {
        write_element(out, "min", tensor, stats.min_index);
        write_element(out, "max", tensor, stats.max_index);
        json_integer(out, "argmax", (int64_t)stats.max_index);
        json_number(out, "mean", stats.mean);
    }
    json_integer(out, "nan_count", (int64_t)stats.nan_count);
    json_open(out, "first", '[');
    for (size_t i = 0; i < shown_count(tensor, SHOWN_ELEMENTS); i++)
        write_element(out, NULL, tensor, i);
    json_close(out, ']');
}

static void write_item(json *out, const char *key, const fr_value *container, size_t index) {
    json_open(out, key, '{');
    write_summary(out, fr_value_item(container, index));
    json_close(out, '}');
}

void write_summary(json *out, const fr_value *value) {
    switch (fr_value_kind(value)) {
    case FR_NONE: json_string(out, "kind", "none"); break;
    case FR_TENSOR:
        json_string(out, "kind", "tensor");
        write_tensor(out, value);
        break;
    case FR_SEQUENCE:
        json_string(out, "kind", "sequence");
        json_integer(out, "length", (int64_t)fr_value_count(value));
        json_open(out, "first", '[');
        for (size_t i = 0; i < shown_count(value, SHOWN_ITEMS); i++)
            write_item(out, NULL, value, i);
        json_close(out, ']');
        break;
    case FR_MAP:
        json_string(out, "kind", "map");
        write_item(out, "keys", value, 0);
        write_item(out, "values", value, 1);
        break;
    }
}
