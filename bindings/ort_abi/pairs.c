#include "pairs.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_CONFIG_KEY = 1024, LONGEST_CONFIG_VALUE = 8192 };

void ort_pairs_deinit(OrtKeyValuePairs *pairs) {
    for (size_t i = 0; i < pairs->count; i++) {
        free(pairs->keys[i]);
        free(pairs->values[i]);
    }
    free(pairs->keys);
    free(pairs->values);
    *pairs = (OrtKeyValuePairs){0};
}

size_t ort_pairs_find(const OrtKeyValuePairs *pairs, const char *key) {
    size_t index = 0;
    while (index < pairs->count && strcmp(pairs->keys[index], key) != 0)
        index++;
    return index;
}

const char *ort_pairs_get(const OrtKeyValuePairs *pairs, const char *key) {
    const size_t index = ort_pairs_find(pairs, key);
    return index < pairs->count ? pairs->values[index] : NULL;
}

/* The room of a list is the next power of two. */
static bool make_room(char ***texts, size_t count) {
    if (count & (count - 1))
        return true;
    char **grown = realloc(*texts, (count ? 2 * count : 1) * sizeof *grown);
    if (grown)
        *texts = grown;
    return grown;
}

/* Takes `value`, which is NULL if there was no memory for it. */
static OrtStatus *add_taking(OrtKeyValuePairs *pairs, const char *key, char *value) {
    char *own_key = strdup(key);
    if (own_key && value && make_room(&pairs->keys, pairs->count) &&
        make_room(&pairs->values, pairs->count)) {
        pairs->keys[pairs->count] = own_key;
        pairs->values[pairs->count++] = value;
        return NULL;
    }
    free(own_key);
    free(value);
    return ort_out_of_memory();
}

OrtStatus *ort_pairs_add(OrtKeyValuePairs *pairs, const char *key, const char *value) {
    return add_taking(pairs, key, strdup(value));
}

OrtStatus *ort_pairs_add_all(OrtKeyValuePairs *pairs, const OrtKeyValuePairs *more) {
    for (size_t i = 0; i < more->count; i++)
        TRY(ort_pairs_add(pairs, more->keys[i], more->values[i]));
    return NULL;
}

OrtStatus *ort_pairs_add_format(OrtKeyValuePairs *pairs, const char *key, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *value = length < 0 ? NULL : malloc((size_t)length + 1);
    if (value) {
        va_start(args, format);
        vsnprintf(value, (size_t)length + 1, format, args);
        va_end(args);
    }
    return add_taking(pairs, key, value);
}

OrtStatus *ort_pairs_put(OrtKeyValuePairs *pairs, const char *key, const char *value) {
    const size_t index = ort_pairs_find(pairs, key);
    if (index == pairs->count)
        return ort_pairs_add(pairs, key, value);
    char *copy = strdup(value);
    if (!copy)
        return ort_out_of_memory();
    free(pairs->values[index]);
    pairs->values[index] = copy;
    return NULL;
}

OrtStatus *ort_pairs_put_integer(OrtKeyValuePairs *pairs, const char *key, int64_t value) {
    char text[sizeof "-9223372036854775808"];
    snprintf(text, sizeof text, "%" PRId64, value);
    return ort_pairs_put(pairs, key, text);
}

OrtStatus *ort_pairs_put_config(OrtKeyValuePairs *pairs, const char *key, const char *value) {
    if (!*key || strlen(key) > LONGEST_CONFIG_KEY || strlen(value) > LONGEST_CONFIG_VALUE)
        return ort_fail(ORT_INVALID_ARGUMENT,
                        "a config entry has a key of 1 to %d bytes and a value of up to %d, not "
                        "%zu and %zu",
                        LONGEST_CONFIG_KEY, LONGEST_CONFIG_VALUE, strlen(key), strlen(value));
    return ort_pairs_put(pairs, key, value);
}

OrtStatus *ort_pairs_give(const OrtKeyValuePairs *pairs, OrtKeyValuePairs **out) {
    OrtKeyValuePairs copy = {0};
    OrtStatus *status = ort_pairs_add_all(&copy, pairs);
    if (status || (status = CREATE(out, copy)))
        ort_pairs_deinit(&copy);
    return status;
}

/* ---- Entries. They have no way to report a failure. ---- */

void ort_CreateKeyValuePairs(OrtKeyValuePairs **out) {
    if (out)
        *out = calloc(1, sizeof **out);
}

void ort_AddKeyValuePair(OrtKeyValuePairs *pairs, const char *key, const char *value) {
    if (pairs && key && *key && value)
        ort_ReleaseStatus(ort_pairs_put(pairs, key, value));
}

const char *ort_GetKeyValue(const OrtKeyValuePairs *pairs, const char *key) {
    return pairs && key ? ort_pairs_get(pairs, key) : NULL;
}

void ort_GetKeyValuePairs(const OrtKeyValuePairs *pairs, const char *const **keys,
                          const char *const **values, size_t *count) {
    if (!pairs || !keys || !values || !count)
        return;
    *keys = (const char *const *)pairs->keys;
    *values = (const char *const *)pairs->values;
    *count = pairs->count;
}

void ort_RemoveKeyValuePair(OrtKeyValuePairs *pairs, const char *key) {
    if (!ort_GetKeyValue(pairs, key))
        return;
    const size_t index = ort_pairs_find(pairs, key), later_count = --pairs->count - index;
    free(pairs->keys[index]);
    free(pairs->values[index]);
    memmove(pairs->keys + index, pairs->keys + index + 1, later_count * sizeof(char *));
    memmove(pairs->values + index, pairs->values + index + 1, later_count * sizeof(char *));
}

void ort_ReleaseKeyValuePairs(OrtKeyValuePairs *pairs) {
    if (pairs)
        ort_pairs_deinit(pairs);
    free(pairs);
}
