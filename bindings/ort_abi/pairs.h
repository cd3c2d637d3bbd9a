/* Lists of keys and values, for clients and for the layer's own settings. */
#ifndef FR_ORT_ABI_PAIRS_H
#define FR_ORT_ABI_PAIRS_H

#include "abi.h"

/* Starts zeroed, keeps its order and owns its texts. */
struct OrtKeyValuePairs {
    char **keys, **values;
    size_t count;
};

void ort_pairs_deinit(OrtKeyValuePairs *pairs);

/* These yield the count and NULL if the key is absent. */
size_t ort_pairs_find(const OrtKeyValuePairs *pairs, const char *key);
const char *ort_pairs_get(const OrtKeyValuePairs *pairs, const char *key);

/* `add` keeps any earlier pair with the key, and `put` replaces its value. */
OrtStatus *ort_pairs_add(OrtKeyValuePairs *pairs, const char *key, const char *value);
OrtStatus *ort_pairs_add_all(OrtKeyValuePairs *pairs, const OrtKeyValuePairs *more);
OrtStatus *ort_pairs_put(OrtKeyValuePairs *pairs, const char *key, const char *value);
OrtStatus *ort_pairs_put_integer(OrtKeyValuePairs *pairs, const char *key, int64_t value);

/* `put`, within ONNX Runtime's limits on a config entry. */
OrtStatus *ort_pairs_put_config(OrtKeyValuePairs *pairs, const char *key, const char *value);

/* `add`, of a formatted value. */
__attribute__((format(printf, 3, 4))) OrtStatus *
ort_pairs_add_format(OrtKeyValuePairs *pairs, const char *key, const char *format, ...);

/* A copy for the client to release. */
OrtStatus *ort_pairs_give(const OrtKeyValuePairs *pairs, OrtKeyValuePairs **out);

#endif
