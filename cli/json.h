/* Writes one JSON document to stdout. `key` is NULL for the document and for an item of an array.
 */
#ifndef FERRULE_CLI_JSON_H
#define FERRULE_CLI_JSON_H

#include "ferrule.h"

/* Starts zeroed. */
typedef struct json {
    int depth;
    bool needs_comma;
} json;

/* `bracket` opens or closes an object or an array. */
void json_open(json *out, const char *key, char bracket);
void json_close(json *out, char bracket);

/* Bytes that are not UTF-8 become U+FFFD. */
void json_bytes(json *out, const char *key, const char *text, size_t size);

/* NULL is null. */
void json_string(json *out, const char *key, const char *text);

/* `literal` is already JSON: a number, true, false or null. */
void json_literal(json *out, const char *key, const char *literal);
void json_bool(json *out, const char *key, bool value);
void json_integer(json *out, const char *key, int64_t value);

/* Nine significant digits. JSON has no NaN or infinity, so those are null. */
void json_number(json *out, const char *key, double value);

/* The members "dtype" and "shape". */
void json_tensor_type(json *out, const fr_value *tensor);

#endif
