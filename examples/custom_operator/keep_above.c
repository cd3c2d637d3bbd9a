/* Defines an operator, and runs a model that uses it:
 *
 *     build/release/keep_above examples/custom_operator/keep_above.onnx
 *
 * example.KeepAbove gives the elements of its input that are above the attribute `threshold`. */
#include <stdio.h>

#include "ferrule.h"

static fr_status refuse(fr_error *err, const char *reason) {
    snprintf(err->message, sizeof err->message, "%s", reason);
    return FR_INVALID_ARGUMENT;
}

/* The output is a vector, whose length only a run can tell. */
static fr_status infer(void *user_data, fr_custom_node *node, fr_error *err) {
    (void)user_data;
    return fr_custom_describe_output(node, 0, FR_FLOAT32, (const int64_t[]){-1}, 1, err);
}

/* Attributes last as long as the session, so this state needs no memory of its own. */
static fr_status create(void *user_data, const fr_custom_node *node, void **state, fr_error *err) {
    (void)user_data;
    const fr_value *threshold = fr_custom_find_attribute(node, "threshold");
    if (!threshold || fr_value_dtype(threshold) != FR_FLOAT32 || fr_value_count(threshold) != 1)
        return refuse(err, "the attribute 'threshold' must be a float");
    *state = fr_value_data(threshold);
    return FR_OK;
}

static fr_status run(void *state, fr_custom_call *call, fr_error *err) {
    const float threshold = *(const float *)state;
    const fr_value *input = call->inputs[0];
    if (fr_value_dtype(input) != FR_FLOAT32)
        return refuse(err, "the input must be of type float");
    const float *elements = fr_value_data(input);
    const size_t count = fr_value_count(input);
    int64_t kept_count = 0;
    for (size_t i = 0; i < count; i++)
        kept_count += elements[i] > threshold;

    fr_value *output;
    const fr_status status =
        fr_custom_make_output(call, 0, FR_FLOAT32, &kept_count, 1, &output, err);
    if (status != FR_OK)
        return status;
    float *kept = fr_value_data(output);
    for (size_t i = 0; i < count; i++)
        if (elements[i] > threshold)
            *kept++ = elements[i];
    return FR_OK;
}

static const fr_custom_operator keep_above = {.size = sizeof(fr_custom_operator),
                                              .domain = "example",
                                              .name = "KeepAbove",
                                              .min_inputs = 1,
                                              .max_inputs = 1,
                                              .min_outputs = 1,
                                              .max_outputs = 1,
                                              .infer = infer,
                                              .create = create,
                                              .run = run};

static void print_floats(const char *name, const fr_value *tensor) {
    printf("%s:", name);
    for (size_t i = 0; i < fr_value_count(tensor); i++)
        printf(" %g", ((const float *)fr_value_data(tensor))[i]);
    printf("\n");
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s keep_above.onnx\n", argv[0]);
        return 2;
    }
    static const float readings[] = {1, -4, 2.5F, 3, -0.5F, 7};
    const int64_t length = sizeof readings / sizeof *readings;
    fr_options *options = NULL;
    fr_session *session = NULL;
    fr_value *input = NULL;
    fr_value *outputs[2] = {NULL};
    fr_error err;

    fr_status status = fr_options_create(&options, &err);
    if (status == FR_OK)
        status = fr_options_add_operator(options, &keep_above, &err);
    if (status == FR_OK)
        status = fr_session_create(argv[1], options, &session, &err);
    if (status == FR_OK)
        status = fr_tensor_wrap(FR_FLOAT32, &length, 1, readings, &input, &err);
    if (status == FR_OK)
        status = fr_session_run(session, &(fr_feed){"readings", input}, 1, NULL, 2, outputs, &err);
    if (status == FR_OK) {
        print_floats("kept", outputs[0]);
        print_floats("total", outputs[1]);
    } else {
        fprintf(stderr, "%s\n", err.message);
    }

    fr_value_destroy(outputs[0]);
    fr_value_destroy(outputs[1]);
    fr_value_destroy(input);
    fr_session_destroy(session);
    fr_options_destroy(options);
    return status != FR_OK;
}
