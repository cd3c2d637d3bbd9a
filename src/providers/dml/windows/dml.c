/* The backend, and the provider's options. */
#include "providers/dml/dml.h"

#include <stdlib.h>
#include <string.h>

#include "optimizer/passes.h"
#include "providers/dml/windows/lowering.h"

static const fr_pass fusion = {"ActivationFusion", FR_LEVEL_EXTENDED, .run = fr_dml_fuse};
static const fr_gpu_library library = {fr_dml_lowering_of, fr_dml_objection, &fusion};

static const fr_gpu_backend backend = {.name = "dml",
                                       .long_name = "DmlExecutionProvider",
                                       .dtypes = FR_DML_DTYPES,
                                       .most_buffers = FR_DML_MOST_INPUTS + 1,
                                       .most_tensor_bytes = UINT32_MAX - FR_DEVICE_ALIGNMENT,
                                       .library = &library,
                                       .allocate = fr_dml_allocate,
                                       .release = fr_dml_release,
                                       .allocate_staging = fr_dml_allocate_staging,
                                       .release_staging = fr_dml_release_staging,
                                       .open_stream = fr_dml_open_stream,
                                       .close_stream = fr_dml_close_stream,
                                       .submit = fr_dml_submit,
                                       .wait = fr_dml_wait};

static fr_status read_device_id(const fr_property *option, int *number, fr_error *err) {
    enum { MOST_DIGITS = 9 };
    const size_t digit_count = strspn(option->value, "0123456789");
    if (!digit_count || digit_count > MOST_DIGITS || option->value[digit_count])
        return fr_fail(err, FR_INVALID_ARGUMENT,
                       "option %s takes the number of an adapter, from 0, not '%.64s'", option->key,
                       option->value);
    *number = (int)strtol(option->value, NULL, 10);
    return FR_OK;
}

/* As in ONNX Runtime, options that it does not know pass. */
fr_status fr_dml_start(const fr_property *options, size_t option_count,
                       const fr_provider **provider, fr_error *err) {
    int number = 0;
    for (const fr_property *option = options; option_count--; option++)
        if (strcmp(option->key, "device_id") == 0 || strcmp(option->key, "deviceId") == 0)
            FR_TRY(read_device_id(option, &number, err));
    fr_dml_device *device = NULL;
    FR_TRY(fr_dml_open(number, &backend, provider ? &device : NULL, err));
    const fr_gpu_choices choices = {.limit_bytes = SIZE_MAX, .keeps_channels_first = true};
    return provider ? fr_gpu_provider_create(&device->gpu, &choices, provider, err) : FR_OK;
}
