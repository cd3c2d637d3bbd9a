/* Execution providers under ONNX Runtime's names, and their devices. */
#ifndef FR_ORT_ABI_PROVIDERS_H
#define FR_ORT_ABI_PROVIDERS_H

#include "session_options.h"

/* Adds a provider of ferrule.h, with its options, to a list of settings. */
OrtStatus *ort_append_provider(OrtKeyValuePairs *settings, const char *provider,
                               const char *const *keys, const char *const *values, size_t count);

/* Adds those that the options' policy or delegate chooses. */
OrtStatus *ort_select_providers(const OrtSessionOptions *options, OrtKeyValuePairs *settings);

#endif
