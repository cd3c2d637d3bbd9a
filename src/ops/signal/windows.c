/* The cosine windows, and the triangular windows of MelWeightMatrix. */
#include <string.h>

#include "ops/registry.h"
#include "ops/signal/fft.h"
#include "ops/signal/scalar.h"

typedef struct window_attrs {
    fr_dtype dtype;
    bool is_periodic;
} window_attrs;

/* constant - first cos(t) + second cos(2 t), as t goes once round. */
typedef struct cosine_terms {
    double constant, first, second;
} cosine_terms;

static fr_status window_parse(fr_parser *parser, void *attrs) {
    window_attrs *window = attrs;
    window->dtype = fr_attr_dtype(parser, "output_datatype", FR_FLOAT32);
    window->is_periodic = parser->op->variant && fr_attr_bool(parser, "periodic", true);
    if (!fr_dtype_in(window->dtype, FR_NUMBERS))
        return fr_fail(parser->err, FR_INVALID_GRAPH,
                       "attribute 'output_datatype' must be a type of real numbers, but is %s",
                       fr_dtype_name(window->dtype));
    return FR_OK;
}

static fr_status window_infer(fr_inference *inference) {
    const window_attrs *window = inference->attrs;
    fr_info_set_tensor(&inference->outputs[0], window->dtype, 1);
    return fr_infer_scalar(inference, 0, "size", 0, &inference->outputs[0].dims[0]);
}

static fr_status window_run(fr_call *call) {
    const window_attrs *window = call->attrs;
    const cosine_terms *terms = call->op->variant;
    const size_t size = call->outputs[0]->count, period = size - !window->is_periodic;
    double *y = fr_call_write(call, 0, FR_FLOAT64);
    if (!y)
        return fr_out_of_memory(call->err);
    for (size_t i = 0; i < size; i++) {
        const double c = cos(2 * FR_PI * (double)i / (double)period);
        y[i] = terms->constant - terms->first * c + terms->second * (2 * c * c - 1);
    }
    return FR_OK;
}

enum { MEL_BANDS, MEL_DFT_LENGTH, MEL_SAMPLE_RATE, MEL_LOWER_EDGE, MEL_UPPER_EDGE };

static fr_status mel_infer(fr_inference *inference) {
    const window_attrs *window = inference->attrs;
    fr_info *y = &inference->outputs[0];
    fr_dim length = FR_DIM_UNKNOWN, rate;
    fr_info_set_tensor(y, window->dtype, 2);
    FR_TRY(fr_infer_scalar(inference, MEL_BANDS, "num_mel_bins", 0, &y->dims[1]));
    FR_TRY(fr_infer_scalar(inference, MEL_DFT_LENGTH, "dft_length", 0, &length));
    FR_TRY(fr_infer_scalar(inference, MEL_SAMPLE_RATE, "sample_rate", 1, &rate));
    for (int input = MEL_LOWER_EDGE; input <= MEL_UPPER_EDGE; input++) {
        const int64_t count = fr_info_count(inference->inputs[input]);
        FR_TRY(fr_expect_dtype(inference, input, FR_FLOATS));
        if (count >= 0 && count != 1)
            return fr_bad_shape(inference, "input %d must be a scalar, but its shape is %s", input,
                                fr_info_shape_text(inference->inputs[input]).text);
    }
    y->dims[0] = fr_dim_add(inference->symbols,
                            fr_dim_div(inference->symbols, length, fr_dim_of(2)), fr_dim_of(1));
    return FR_OK;
}

static double hertz_to_mel(double hertz) {
    return 2595 * log10(1 + hertz / 700);
}

static double mel_to_hertz(double mel) {
    return 700 * (pow(10, mel / 2595) - 1);
}

static double frequency_bin(const fr_call *call, double hertz) {
    return floor(((double)fr_value_int(call->inputs[MEL_DFT_LENGTH], 0) + 1) * hertz /
                 (double)fr_value_int(call->inputs[MEL_SAMPLE_RATE], 0));
}

static fr_status mel_run(fr_call *call) {
    const size_t bins = (size_t)call->outputs[0]->dims[0],
                 bands = (size_t)call->outputs[0]->dims[1];
    const double *lower = fr_call_read(call, MEL_LOWER_EDGE, FR_FLOAT64);
    const double *upper = fr_call_read(call, MEL_UPPER_EDGE, FR_FLOAT64);
    double *y = fr_call_write(call, 0, FR_FLOAT64);
    if (!lower || !upper || !y)
        return fr_out_of_memory(call->err);
    if (!(*lower >= 0 && *lower <= *upper && frequency_bin(call, *upper) < (double)bins))
        return fr_bad_data(call,
                           "the edges must rise from 0 Hz or more to half the sample rate or "
                           "less, but are %g Hz and %g Hz",
                           *lower, *upper);

    memset(y, 0, bins * bands * sizeof *y);
    const double first = hertz_to_mel(*lower);
    const double step = (hertz_to_mel(*upper) - first) / (double)(bands + 2);
    for (size_t band = 0; band < bands; band++) {
        size_t corners[3];
        for (size_t i = 0; i < 3; i++) {
            const double bin = frequency_bin(call, mel_to_hertz(first + (double)(band + i) * step));
            corners[i] = (size_t)fmin(bin, (double)(bins - 1));
        }
        for (size_t bin = corners[0]; bin < corners[1]; bin++)
            y[bin * bands + band] = (double)(bin - corners[0]) / (double)(corners[1] - corners[0]);
        for (size_t bin = corners[1]; bin < corners[2]; bin++)
            y[bin * bands + band] = (double)(corners[2] - bin) / (double)(corners[2] - corners[1]);
        y[corners[1] * bands + band] = 1;
    }
    return FR_OK;
}

#define WINDOW_OP(op_name, ...)                                                                    \
    {                                                                                              \
        .name = (op_name),                                                                         \
        .since_opset = 17,                                                                         \
        .inputs = {1, 1},                                                                          \
        .outputs = {1, 1},                                                                         \
        .shape_inputs = FR_INPUT(0),                                                               \
        .attrs_size = sizeof(window_attrs),                                                        \
        .variant = &(const cosine_terms){__VA_ARGS__},                                             \
        .parse = window_parse,                                                                     \
        .infer = window_infer,                                                                     \
        .run = window_run,                                                                         \
    }

const fr_op fr_op_hann_window = WINDOW_OP("HannWindow", 0.5, 0.5, 0);
const fr_op fr_op_hamming_window = WINDOW_OP("HammingWindow", 25.0 / 46, 21.0 / 46, 0);
const fr_op fr_op_blackman_window = WINDOW_OP("BlackmanWindow", 0.42, 0.5, 0.08);

const fr_op fr_op_mel_weight_matrix = {
    .name = "MelWeightMatrix",
    .since_opset = 17,
    .inputs = {5, 5},
    .outputs = {1, 1},
    .shape_inputs = FR_INPUT(MEL_BANDS) | FR_INPUT(MEL_DFT_LENGTH) | FR_INPUT(MEL_SAMPLE_RATE),
    .attrs_size = sizeof(window_attrs),
    .parse = window_parse,
    .infer = mel_infer,
    .run = mel_run};
