/* The digits model, for tests that need a session. Nothing here asserts, so any thread may call. */
#ifndef FR_TESTS_DIGITS_H
#define FR_TESTS_DIGITS_H

#include <string.h>

#include "tensor/value.h"

#define DIGITS_MODEL FR_SOURCE_DIR "/examples/digits/digits.onnx"

/* `settings` has names and values in turn, and then NULL. Gives NULL on failure. */
static inline fr_session *open_digits(const char *const *settings) {
    fr_options *options;
    fr_session *session = NULL;
    fr_status status = fr_options_create(&options, NULL);
    for (; status == FR_OK && *settings; settings += 2)
        status = fr_options_set(options, settings[0], settings[1], NULL);
    if (status == FR_OK)
        status = fr_session_create(DIGITS_MODEL, options, &session, NULL);
    fr_options_destroy(options);
    return status == FR_OK ? session : NULL;
}

/* The scores of `batch` made-up images, or NULL on failure. */
static inline fr_value *classify_digits(fr_session *session, const fr_run_options *options,
                                        int64_t batch, fr_error *err) {
    const fr_port *port = fr_model_port(fr_session_info(session), FR_PORT_INPUT, 0);
    int64_t dims[FR_MAX_RANK];
    memcpy(dims, port->dims, (size_t)port->rank * sizeof *dims);
    dims[0] = batch;
    fr_value *images, *scores;
    if (fr_tensor_create(FR_FLOAT32, dims, (size_t)port->rank, &images, err) != FR_OK)
        return NULL;
    for (size_t i = 0; i < images->count; i++)
        ((float *)images->data)[i] = (float)(i * 7 % 17);
    const fr_status status = fr_session_run_with(session, options, &(fr_feed){port->name, images},
                                                 1, NULL, 1, &scores, err);
    fr_value_destroy(images);
    return status == FR_OK ? scores : NULL;
}

#endif
