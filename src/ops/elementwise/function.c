/* Real functions of one input: activations, and the transcendental functions. Each is defined here
 * on double; float32 and the narrower floats go to a vector kernel. */
#include "kernels/function.h"
#include "ops/elementwise/function.h"
#include "ops/elementwise/map.h"
#include "ops/registry.h"

typedef struct function {
    /* The definition: one of these two. */
    double (*plain)(double x);
    double (*tuned)(double x, double alpha, double beta);
    /* The kernel: one of these two. */
    fr_activation_kind activation;
    fr_function_kind kernel;
    float alpha, beta;
    fr_formula formula_f64; /* if there is one, it stands in for the definition */
} function;

/* A function with the defaults of its parameters, and the attributes that set them, if any. */
typedef struct function_variant {
    function defaults;
    const char *alpha_name, *beta_name;
    fr_dtypes other_dtypes;
} function_variant;

static fr_status function_parse(fr_parser *parser, void *attrs) {
    const function_variant *variant = parser->op->variant;
    function *f = attrs;
    *f = variant->defaults;
    if (variant->alpha_name)
        f->alpha = fr_attr_float(parser, variant->alpha_name, f->alpha);
    if (variant->beta_name)
        f->beta = fr_attr_float(parser, variant->beta_name, f->beta);
    return FR_OK;
}

static fr_status function_infer(fr_inference *inference) {
    const function_variant *variant = inference->op->variant;
    FR_TRY(fr_expect_dtype(inference, 0, FR_FLOATS | variant->other_dtypes));
    return fr_infer_broadcast(inference, inference->inputs[0]->dtype);
}

static bool function_as_activation(const fr_node *node, fr_activation *activation) {
    const function *f = node->attrs;
    *activation = (fr_activation){f->activation, f->alpha, f->beta};
    return true;
}

bool fr_is_real_function(const fr_op *op) {
    return op->infer == function_infer;
}

fr_real_function fr_real_function_of(const void *attrs) {
    const function *f = attrs;
    return (fr_real_function){f->activation, f->kernel, f->alpha, f->beta};
}

static double evaluate(const function *f, double x) {
    return f->plain ? f->plain(x) : f->tuned(x, f->alpha, f->beta);
}

FR_UNARY_LOOP(function_f64, double, double, evaluate(s.parameters, a))

typedef struct kernel_parameters {
    const fr_function_kernels *kernels;
    fr_function function;
} kernel_parameters;

static void function_f32(const fr_strip *strip) {
    const kernel_parameters *p = strip->parameters;
    p->kernels->apply(&p->function, strip->y, strip->x[0], strip->count);
}

static fr_status function_run(fr_call *call) {
    const function *f = call->attrs;
    const fr_value *x = call->inputs[0], *y = call->outputs[0];
    if (x->dtype == FR_FLOAT64 && f->formula_f64) {
        fr_map map = fr_map_formula(call, f->formula_f64, y, x, NULL);
        map.cost = 8;
        fr_map_run(call, &map);
    } else if (fr_lane_of(x->dtype) != FR_LANE_F32) {
        fr_map_run(call, &(fr_map){function_f64, f, {x}, y, FR_FLOAT64, FR_FLOAT64, .cost = 40});
    } else if (f->activation) {
        fr_apply_activation(call, &(fr_activation){f->activation, f->alpha, f->beta}, y, x);
    } else {
        const kernel_parameters p = {call->kernels->function, {f->kernel, f->alpha, f->beta}};
        fr_map_run(call, &(fr_map){function_f32, &p, {x}, y, FR_FLOAT32, FR_FLOAT32, .cost = 2});
    }
    return FR_OK;
}

#define FUNCTION_OP(op_name, opset, parse_function, ...)                                           \
    FR_ELEMENTWISE_OP(op_name, opset, 1, 1), .variant = &(const function_variant){__VA_ARGS__},    \
        .attrs_size = sizeof(function), .parse = (parse_function), .infer = function_infer,        \
        .run = function_run

/* ---- Those that can run in another operator's epilogue ---- */

static double sigmoid(double x) {
    const double e = exp(-fabs(x));
    return (x < 0 ? e : 1) / (1 + e);
}

static double leaky_relu(double x, double alpha, double beta) {
    (void)beta;
    return x < 0 ? alpha * x : x;
}

static double hard_sigmoid(double x, double alpha, double beta) {
    const double line = alpha * x + beta;
    return line < 0 ? 0 : FR_MIN(1, line);
}

static double hard_swish(double x) {
    return x * hard_sigmoid(x, 1.0 / 6, 0.5);
}

static double swish(double x, double alpha, double beta) {
    (void)beta;
    return x * sigmoid(alpha * x);
}

static double gelu(double x) {
    return 0.5 * x * erfc(-x * M_SQRT1_2);
}

static double gelu_tanh(double x) {
    return x * sigmoid(2 * sqrt(M_2_PI) * (x + 0.044715 * x * x * x));
}

static fr_status gelu_parse(fr_parser *parser, void *attrs) {
    if (fr_attr_choice(parser, "approximate", "none|tanh", 0) == 0)
        return function_parse(parser, attrs);
    *(function *)attrs = (function){gelu_tanh, .activation = FR_ACTIVATION_GELU_TANH};
    return FR_OK;
}

#define ACTIVATION_OP(op_name, opset, ...)                                                         \
    FUNCTION_OP(op_name, opset, function_parse, __VA_ARGS__),                                      \
        .as_activation = function_as_activation

const fr_op fr_op_exp = {ACTIVATION_OP(
    "Exp", 1, .defaults = {exp, .activation = FR_ACTIVATION_EXP, .formula_f64 = FR_FORMULA_EXP})};
const fr_op fr_op_erf = {
    ACTIVATION_OP("Erf", 9, {erf, .activation = FR_ACTIVATION_ERF}, .other_dtypes = FR_INTEGERS)};
const fr_op fr_op_tanh = {ACTIVATION_OP(
    "Tanh", 1,
    .defaults = {tanh, .activation = FR_ACTIVATION_TANH, .formula_f64 = FR_FORMULA_TANH})};
const fr_op fr_op_sigmoid = {ACTIVATION_OP(
    "Sigmoid", 1,
    .defaults = {sigmoid, .activation = FR_ACTIVATION_SIGMOID, .formula_f64 = FR_FORMULA_SIGMOID})};
const fr_op fr_op_leaky_relu = {
    ACTIVATION_OP("LeakyRelu", 1, {NULL, leaky_relu, FR_ACTIVATION_LEAKY_RELU, .alpha = 0.01F},
                  .alpha_name = "alpha")};
const fr_op fr_op_hard_sigmoid = {ACTIVATION_OP(
    "HardSigmoid", 1, {NULL, hard_sigmoid, FR_ACTIVATION_HARD_SIGMOID, .alpha = 0.2F, .beta = 0.5F},
    .alpha_name = "alpha", .beta_name = "beta")};
const fr_op fr_op_hard_swish = {ACTIVATION_OP(
    "HardSwish", 14,
    .defaults = {hard_swish, NULL, FR_ACTIVATION_HARD_SWISH, .alpha = 1.0F / 6, .beta = 0.5F})};
const fr_op fr_op_swish = {ACTIVATION_OP(
    "Swish", 24, {NULL, swish, FR_ACTIVATION_SWISH, .alpha = 1}, .alpha_name = "alpha")};
const fr_op fr_op_gelu = {
    FUNCTION_OP("Gelu", 20, gelu_parse, .defaults = {gelu, .activation = FR_ACTIVATION_GELU}),
    .as_activation = function_as_activation};
const fr_op fr_op_microsoft_gelu = {
    ACTIVATION_OP("Gelu", 1, .defaults = {gelu, .activation = FR_ACTIVATION_GELU}),
    .domain = FR_DOMAIN_MICROSOFT};
const fr_op fr_op_quick_gelu = {ACTIVATION_OP("QuickGelu", 1,
                                              {NULL, swish, FR_ACTIVATION_SWISH, .alpha = 1.702F},
                                              .alpha_name = "alpha"),
                                .domain = FR_DOMAIN_MICROSOFT};

/* ---- The others ---- */

#define PLAIN_OP(op_name, opset, definition, kind)                                                 \
    {FUNCTION_OP(op_name, opset, function_parse, .defaults = {definition, .kernel = (kind)})}

const fr_op fr_op_log = PLAIN_OP("Log", 1, log, FR_FUNCTION_LOG);
const fr_op fr_op_sin = PLAIN_OP("Sin", 7, sin, FR_FUNCTION_SIN);
const fr_op fr_op_cos = PLAIN_OP("Cos", 7, cos, FR_FUNCTION_COS);
const fr_op fr_op_tan = PLAIN_OP("Tan", 7, tan, FR_FUNCTION_TAN);
const fr_op fr_op_asin = PLAIN_OP("Asin", 7, asin, FR_FUNCTION_ASIN);
const fr_op fr_op_acos = PLAIN_OP("Acos", 7, acos, FR_FUNCTION_ACOS);
const fr_op fr_op_atan = PLAIN_OP("Atan", 7, atan, FR_FUNCTION_ATAN);
const fr_op fr_op_sinh = PLAIN_OP("Sinh", 9, sinh, FR_FUNCTION_SINH);
const fr_op fr_op_cosh = PLAIN_OP("Cosh", 9, cosh, FR_FUNCTION_COSH);
const fr_op fr_op_asinh = PLAIN_OP("Asinh", 9, asinh, FR_FUNCTION_ASINH);
const fr_op fr_op_acosh = PLAIN_OP("Acosh", 9, acosh, FR_FUNCTION_ACOSH);
const fr_op fr_op_atanh = PLAIN_OP("Atanh", 9, atanh, FR_FUNCTION_ATANH);

static double softplus(double x) {
    return (x > 0 ? x : 0) + log1p(exp(-fabs(x)));
}

static double softsign(double x) {
    return x / (1 + fabs(x));
}

static double mish(double x) {
    return x * tanh(softplus(x));
}

const fr_op fr_op_softplus = PLAIN_OP("Softplus", 1, softplus, FR_FUNCTION_SOFTPLUS);
const fr_op fr_op_softsign = PLAIN_OP("Softsign", 1, softsign, FR_FUNCTION_SOFTSIGN);
const fr_op fr_op_mish = PLAIN_OP("Mish", 18, mish, FR_FUNCTION_MISH);

static double selu(double x, double alpha, double gamma) {
    return gamma * (x < 0 ? alpha * expm1(x) : x);
}

static double celu(double x, double alpha, double beta) {
    (void)beta;
    return x < 0 ? alpha * expm1(x / alpha) : x;
}

static double thresholded_relu(double x, double alpha, double beta) {
    (void)beta;
    return x > alpha ? x : 0;
}

#define TUNED_OP(op_name, opset, definition, kind, default_alpha, default_beta, ...)               \
    {FUNCTION_OP(op_name, opset, function_parse,                                                   \
                 {.tuned = (definition), .kernel = (kind), (default_alpha), (default_beta)},       \
                 __VA_ARGS__)}

const fr_op fr_op_elu = TUNED_OP("Elu", 1, selu, FR_FUNCTION_SELU, 1, 1, .alpha_name = "alpha");
const fr_op fr_op_selu_1 = TUNED_OP("Selu", 1, selu, FR_FUNCTION_SELU, 1.6732F, 1.0507F,
                                    .alpha_name = "alpha", .beta_name = "gamma");
const fr_op fr_op_selu = TUNED_OP("Selu", 6, selu, FR_FUNCTION_SELU, 1.67326319F, 1.05070102F,
                                  .alpha_name = "alpha", .beta_name = "gamma");
const fr_op fr_op_celu = TUNED_OP("Celu", 12, celu, FR_FUNCTION_CELU, 1, 0, .alpha_name = "alpha");
/* It was experimental before opset 10, and ORT still runs it there. */
const fr_op fr_op_thresholded_relu =
    TUNED_OP("ThresholdedRelu", 1, thresholded_relu, FR_FUNCTION_THRESHOLDED_RELU, 1, 0,
             .alpha_name = "alpha");

/* ---- Shrink, which takes integers too ---- */

/* How Shrink moves x: by 1 or -1 times the bias, or 0 if it gives zero. */
static int shrink_direction(double x, double threshold) {
    return x < -threshold ? 1 : -(x > threshold);
}

static double shrink(double x, double threshold, double bias) {
    const int direction = shrink_direction(x, threshold);
    return direction ? x + direction * bias : 0;
}

/* Truncates the shrunk `value`, but adds to its `bits`, since a double cannot hold all of them. */
static uint64_t shrink_integer(const function *f, uint64_t bits, double value) {
    const double step = shrink_direction(value, f->alpha) * (double)f->beta;
    const double whole_step = value + step > 0 ? floor(step) : ceil(step);
    if (!shrink_direction(value, f->alpha) || !(fabs(whole_step) < 0x1p63))
        return 0;
    return bits + (uint64_t)(int64_t)whole_step;
}

FR_UNARY_LOOP(shrink_i64, int64_t, int64_t, shrink_integer(s.parameters, (uint64_t)a, (double)a))
FR_UNARY_LOOP(shrink_u64, uint64_t, uint64_t, shrink_integer(s.parameters, a, (double)a))

static fr_status shrink_run(fr_call *call) {
    const fr_value *x = call->inputs[0];
    if (!fr_dtype_in(x->dtype, FR_INTEGERS))
        return function_run(call);
    const fr_dtype wide = x->dtype == FR_UINT64 ? FR_UINT64 : FR_INT64;
    const fr_loop loop = wide == FR_UINT64 ? shrink_u64 : shrink_i64;
    fr_map_run(call, &(fr_map){loop, call->attrs, {x}, call->outputs[0], wide, wide, .cost = 15});
    return FR_OK;
}

static const function_variant shrink_variant = {
    {.tuned = shrink, .kernel = FR_FUNCTION_SHRINK, .alpha = 0.5F}, "lambd", "bias", FR_INTEGERS};

const fr_op fr_op_shrink = {FR_ELEMENTWISE_OP("Shrink", 9, 1, 1),
                            .variant = &shrink_variant,
                            .attrs_size = sizeof(function),
                            .parse = function_parse,
                            .infer = function_infer,
                            .run = shrink_run};
