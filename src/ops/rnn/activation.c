#include "ops/rnn/activation.h"

typedef struct function_entry {
    char name[16];
    int parameter_count;
    float alpha, beta;         /* the defaults */
    fr_activation_kind kernel; /* if there is one for float32 */
} function_entry;

static const function_entry functions[] = {
    [FR_RNN_SIGMOID] = {"sigmoid", 0, 0, 0, FR_ACTIVATION_SIGMOID},
    [FR_RNN_TANH] = {"tanh", 0, 0, 0, FR_ACTIVATION_TANH},
    [FR_RNN_RELU] = {"relu", 0, 0, INFINITY, FR_ACTIVATION_CLAMP},
    [FR_RNN_LEAKY_RELU] = {"leakyrelu", 1, 0.01F, 0, FR_ACTIVATION_LEAKY_RELU},
    [FR_RNN_HARD_SIGMOID] = {"hardsigmoid", 2, 0.2F, 0.5F, FR_ACTIVATION_HARD_SIGMOID},
    [FR_RNN_AFFINE] = {"affine", 2, 1, 0, FR_ACTIVATION_NONE},
    [FR_RNN_THRESHOLDED_RELU] = {"thresholdedrelu", 1, 1, 0, FR_ACTIVATION_NONE},
    [FR_RNN_SCALED_TANH] = {"scaledtanh", 2, 1, 1, FR_ACTIVATION_NONE},
    [FR_RNN_ELU] = {"elu", 1, 1, 0, FR_ACTIVATION_NONE},
    [FR_RNN_SOFTSIGN] = {"softsign", 0, 0, 0, FR_ACTIVATION_NONE},
    [FR_RNN_SOFTPLUS] = {"softplus", 0, 0, 0, FR_ACTIVATION_NONE},
};

static bool spells(const char *text, const char *lower_case) {
    for (; *lower_case; text++, lower_case++)
        if (*text != *lower_case && *text != *lower_case - 'a' + 'A')
            return false;
    return !*text;
}

static float take_parameter(fr_floats *list, bool is_needed, float fallback) {
    if (!is_needed || !list->count)
        return fallback;
    list->count--;
    return *list->items++;
}

bool fr_rnn_activation_parse(const char *name, fr_floats *alphas, fr_floats *betas,
                             fr_rnn_activation *activation) {
    for (size_t i = 0; i < FR_COUNT_OF(functions); i++) {
        const function_entry *entry = &functions[i];
        if (!spells(name, entry->name))
            continue;
        *activation = (fr_rnn_activation){
            (fr_rnn_function)i, take_parameter(alphas, entry->parameter_count > 0, entry->alpha),
            take_parameter(betas, entry->parameter_count > 1, entry->beta)};
        return true;
    }
    return false;
}

/* Keeps NaN. */
static double clamp(double x, double low, double high) {
    return FR_MIN(high, FR_MAX(low, x));
}

static double evaluate(const fr_rnn_activation *activation, double x) {
    const double alpha = activation->alpha, beta = activation->beta;
    switch (activation->function) {
    case FR_RNN_SIGMOID: return 1 / (1 + exp(-x));
    case FR_RNN_TANH: return tanh(x);
    case FR_RNN_RELU: return x < 0 ? 0 : x;
    case FR_RNN_LEAKY_RELU: return x < 0 ? alpha * x : x;
    case FR_RNN_HARD_SIGMOID: return clamp(alpha * x + beta, 0, 1);
    case FR_RNN_AFFINE: return alpha * x + beta;
    case FR_RNN_THRESHOLDED_RELU: return x < alpha ? 0 : x;
    case FR_RNN_SCALED_TANH: return alpha * tanh(beta * x);
    case FR_RNN_ELU: return x < 0 ? alpha * expm1(x) : x;
    case FR_RNN_SOFTSIGN: return x / (1 + fabs(x));
    default: return FR_MAX(0, x) + log1p(exp(-fabs(x)));
    }
}

void fr_rnn_activate(const fr_kernels *kernels, const fr_rnn_activation *activation, float clip,
                     fr_dtype dtype, void *y, const void *x, size_t count) {
    const fr_activation kernel = {functions[activation->function].kernel, activation->alpha,
                                  activation->beta};
    if (dtype == FR_FLOAT64) {
        for (size_t i = 0; i < count; i++)
            ((double *)y)[i] = evaluate(activation, clamp(((const double *)x)[i], -clip, clip));
        return;
    }
    if (clip < INFINITY) {
        kernels->activation->apply(&(fr_activation){FR_ACTIVATION_CLAMP, -clip, clip}, y, x, count);
        x = y;
    }
    if (kernel.kind != FR_ACTIVATION_NONE) {
        kernels->activation->apply(&kernel, y, x, count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        ((float *)y)[i] = (float)evaluate(activation, ((const float *)x)[i]);
}
