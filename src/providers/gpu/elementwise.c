/* The element-wise operators, as expressions. */
#include <math.h>

#include "kernels/elementwise.h"
#include "ops/builder.h"
#include "ops/elementwise/function.h"
#include "ops/registry.h"
#include "optimizer/pattern.h"
#include "providers/gpu/lowering.h"
#include "tensor/convert.h"

static fr_term literal_like(fr_gpu_kernel *k, fr_term x, double value) {
    return fr_emit_literal(k, fr_type_of(k, x), value);
}

static fr_term is_negative(fr_gpu_kernel *k, fr_term x) {
    return fr_emit_with(k, FR_DO_LESS, x, 0);
}

/* ---- Arithmetic and logic ---- */

static fr_term map_unary(const fr_gpu_map *m) {
    return fr_emit_unary(m->k, (fr_opcode)m->variant, m->x[0]);
}

static fr_term map_fold(const fr_gpu_map *m) {
    fr_term result = m->x[0];
    for (int i = 1; i < m->count; i++)
        result = fr_emit(m->k, (fr_opcode)m->variant, result, m->x[i]);
    return result;
}

static fr_term map_swapped(const fr_gpu_map *m) {
    return fr_emit(m->k, (fr_opcode)m->variant, m->x[1], m->x[0]);
}

/* A shader's compiler would multiply by the reciprocal of a literal, which rounds twice. */
static fr_term map_mean(const fr_gpu_map *m) {
    const fr_term sum = map_fold(m);
    return fr_emit(m->k, FR_DO_DIV, sum, fr_emit_real(m->k, (float)m->count));
}

static fr_term map_reciprocal(const fr_gpu_map *m) {
    return fr_emit(m->k, FR_DO_DIV, literal_like(m->k, m->x[0], 1), m->x[0]);
}

/* The divisor, or 1 in place of 0, which is a fault, and of -1, which may overflow. */
static fr_term safe_divisor(fr_gpu_kernel *k, fr_term divisor) {
    const fr_term is_zero = fr_emit_with(k, FR_DO_EQUAL, divisor, 0);
    fr_emit_report(k, is_zero, FR_FAULT_DIVISION);
    const fr_term is_unsafe =
        fr_emit(k, FR_DO_OR, is_zero, fr_emit_with(k, FR_DO_EQUAL, divisor, -1));
    return fr_emit_select(k, is_unsafe, literal_like(k, divisor, 1), divisor);
}

static fr_term map_div(const fr_gpu_map *m) {
    fr_gpu_kernel *k = m->k;
    if (fr_dtype_in(m->dtype, FR_FLOATS))
        return fr_emit(k, FR_DO_DIV, m->x[0], m->x[1]);
    const fr_term quotient = fr_emit(k, FR_DO_DIV, m->x[0], safe_divisor(k, m->x[1]));
    const fr_term negates = fr_emit_with(k, FR_DO_EQUAL, m->x[1], -1);
    return fr_emit_select(k, negates, fr_emit_unary(k, FR_DO_NEG, quotient), quotient);
}

static fr_term map_mod(const fr_gpu_map *m) {
    fr_gpu_kernel *k = m->k;
    const fr_term divisor = fr_dtype_in(m->dtype, FR_FLOATS) ? m->x[1] : safe_divisor(k, m->x[1]);
    const fr_term remainder = fr_emit(k, FR_DO_REMAINDER, m->x[0], divisor);
    if (*(const bool *)m->attrs) /* fmod */
        return remainder;
    const fr_term is_negative_remainder = is_negative(k, remainder);
    const fr_term signs_differ =
        fr_emit(k, FR_DO_XOR, is_negative_remainder, is_negative(k, divisor));
    const fr_term floored =
        fr_emit_select(k, signs_differ, fr_emit(k, FR_DO_ADD, remainder, divisor), remainder);
    return fr_emit_select(k, fr_emit_with(k, FR_DO_EQUAL, remainder, 0), remainder, floored);
}

/* A float cannot tell whether a large exponent is odd. */
static fr_term whole_power(fr_gpu_kernel *k, fr_term x, fr_term exponent) {
    const fr_term real_exponent = fr_emit_convert(k, exponent, FR_TERM_F32);
    const fr_term size = fr_emit(k, FR_DO_POW, fr_emit_unary(k, FR_DO_ABS, x), real_exponent);
    const fr_term is_odd =
        fr_emit_convert(k, fr_emit_with(k, FR_DO_AND, exponent, 1), FR_TERM_BOOL);
    const fr_term flips = fr_emit(k, FR_DO_AND, is_odd, is_negative(k, x));
    return fr_emit_select(k, flips, fr_emit_unary(k, FR_DO_NEG, size), size);
}

static fr_term map_pow(const fr_gpu_map *m) {
    const fr_value *known = m->host_scalars[1];
    const fr_term x = m->x[0];
    double exponent = 0;
    if (known)
        fr_convert(&exponent, FR_FLOAT64, known->data, known->dtype, 1);
    if (exponent == 2)
        return fr_emit(m->k, FR_DO_MUL, x, x);
    if (exponent == 3)
        return fr_emit(m->k, FR_DO_MUL, fr_emit(m->k, FR_DO_MUL, x, x), x);
    return fr_type_of(m->k, m->x[1]) == FR_TERM_F32 ? fr_emit(m->k, FR_DO_POW, x, m->x[1])
                                                    : whole_power(m->k, x, m->x[1]);
}

static fr_term map_shift(const fr_gpu_map *m) {
    const bool is_left = *(const fr_formula *)m->attrs == FR_FORMULA_SHIFT_LEFT;
    const fr_term shifted =
        fr_emit(m->k, is_left ? FR_DO_SHIFT_LEFT : FR_DO_SHIFT_RIGHT, m->x[0], m->x[1]);
    const fr_term keeps_bits = fr_emit_with(m->k, FR_DO_LESS, m->x[1], fr_dtype_bits(m->dtype));
    return fr_emit_select(m->k, keeps_bits, shifted, literal_like(m->k, shifted, 0));
}

static fr_term map_sign(const fr_gpu_map *m) {
    fr_gpu_kernel *k = m->k;
    const fr_term x = m->x[0], is_positive = fr_emit(k, FR_DO_LESS, literal_like(k, x, 0), x);
    const fr_term at_most_one = fr_emit_select(k, is_positive, literal_like(k, x, 1), x);
    const fr_term minus_one = literal_like(k, x, -1);
    return fr_emit_select(k, is_negative(k, x), minus_one, at_most_one);
}

static fr_term map_is_nan(const fr_gpu_map *m) {
    return fr_emit_unary(m->k, FR_DO_NOT, fr_emit(m->k, FR_DO_EQUAL, m->x[0], m->x[0]));
}

/* The attributes are two floats, each an infinity to detect or NaN. */
static fr_term map_is_inf(const fr_gpu_map *m) {
    const float *detected = m->attrs;
    const fr_term is_first = fr_emit(m->k, FR_DO_EQUAL, m->x[0], fr_emit_real(m->k, detected[0]));
    return fr_emit(m->k, FR_DO_OR, is_first,
                   fr_emit(m->k, FR_DO_EQUAL, m->x[0], fr_emit_real(m->k, detected[1])));
}

static fr_term map_where(const fr_gpu_map *m) {
    return fr_emit_select(m->k, m->x[0], m->x[1], m->x[2]);
}

static fr_term map_cast(const fr_gpu_map *m) {
    return fr_emit_cast(m->k, m->x[0], m->dtype);
}

/* Its second input gives only a type, and so need not be copied anywhere. */
static fr_status rewrite_cast_like(fr_node *node, fr_error *err) {
    fr_builder b = fr_builder_at(node, err);
    fr_edge *cast = FR_BUILD(&b, "Cast", {fr_node_input(node, 0)},
                             {fr_int_attribute("to", node->outputs[0]->info.dtype)});
    if (cast)
        fr_node_bypass(node, cast);
    return b.status;
}

/* ---- Activations and other real functions ---- */

static fr_term map_relu(const fr_gpu_map *m) {
    return fr_emit_with(m->k, FR_DO_MAX, m->x[0], 0);
}

static fr_term map_clip(const fr_gpu_map *m) {
    const fr_term raised = m->is_given[1] ? fr_emit(m->k, FR_DO_MAX, m->x[0], m->x[1]) : m->x[0];
    return m->is_given[2] ? fr_emit(m->k, FR_DO_MIN, raised, m->x[2]) : raised;
}

static fr_term if_negative(fr_gpu_kernel *k, fr_term x, fr_term replacement) {
    return fr_emit_select(k, is_negative(k, x), replacement, x);
}

static fr_term map_prelu(const fr_gpu_map *m) {
    return if_negative(m->k, m->x[0], fr_emit(m->k, FR_DO_MUL, m->x[0], m->x[1]));
}

static fr_term times(fr_gpu_kernel *k, fr_term x, float factor) {
    return fr_emit(k, FR_DO_MUL, x, fr_emit_real(k, factor));
}

static fr_term sigmoid(fr_gpu_kernel *k, fr_term x) {
    const fr_term one = literal_like(k, x, 1);
    const fr_term falling = fr_emit_unary(k, FR_DO_EXP, fr_emit_unary(k, FR_DO_NEG, x));
    return fr_emit(k, FR_DO_DIV, one, fr_emit(k, FR_DO_ADD, one, falling));
}

static fr_term hard_sigmoid(fr_gpu_kernel *k, fr_term x, fr_real_function f) {
    const fr_term scaled = times(k, x, f.alpha);
    const fr_term line = fr_emit(k, FR_DO_ADD, scaled, fr_emit_real(k, f.beta));
    return fr_emit_with(k, FR_DO_MIN, fr_emit_with(k, FR_DO_MAX, line, 0), 1);
}

static fr_term gelu(fr_gpu_kernel *k, fr_term x) {
    const fr_term twice_share =
        fr_emit_unary(k, FR_DO_ERFC, fr_emit_with(k, FR_DO_MUL, x, -M_SQRT1_2));
    return fr_emit(k, FR_DO_MUL, fr_emit_with(k, FR_DO_MUL, x, 0.5), twice_share);
}

static fr_term gelu_tanh(fr_gpu_kernel *k, fr_term x) {
    const fr_term bend = fr_emit_with(k, FR_DO_MUL, fr_emit(k, FR_DO_MUL, x, x), 0.044715);
    const fr_term cubic = fr_emit(k, FR_DO_MUL, x, fr_emit_with(k, FR_DO_ADD, bend, 1));
    return fr_emit(k, FR_DO_MUL, x,
                   sigmoid(k, fr_emit_with(k, FR_DO_MUL, cubic, 2 * sqrt(M_2_PI))));
}

static fr_term activate(fr_gpu_kernel *k, fr_term x, fr_real_function f) {
    switch (f.activation) {
    case FR_ACTIVATION_LEAKY_RELU: return if_negative(k, x, times(k, x, f.alpha));
    case FR_ACTIVATION_HARD_SIGMOID: return hard_sigmoid(k, x, f);
    case FR_ACTIVATION_HARD_SWISH: return fr_emit(k, FR_DO_MUL, x, hard_sigmoid(k, x, f));
    case FR_ACTIVATION_SIGMOID: return sigmoid(k, x);
    case FR_ACTIVATION_SWISH: return fr_emit(k, FR_DO_MUL, x, sigmoid(k, times(k, x, f.alpha)));
    case FR_ACTIVATION_TANH: return fr_emit_unary(k, FR_DO_TANH, x);
    case FR_ACTIVATION_GELU: return gelu(k, x);
    case FR_ACTIVATION_GELU_TANH: return gelu_tanh(k, x);
    case FR_ACTIVATION_EXP: return fr_emit_unary(k, FR_DO_EXP, x);
    case FR_ACTIVATION_ERF: return fr_emit_unary(k, FR_DO_ERF, x);
    case FR_ACTIVATION_NONE:
    case FR_ACTIVATION_CLAMP:
    case FR_ACTIVATION_KIND_COUNT: break;
    }
    return x;
}

static fr_term softplus(fr_gpu_kernel *k, fr_term x) {
    const fr_term small =
        fr_emit_unary(k, FR_DO_EXP, fr_emit_unary(k, FR_DO_NEG, fr_emit_unary(k, FR_DO_ABS, x)));
    const fr_term positive_part = fr_emit_with(k, FR_DO_MAX, x, 0);
    return fr_emit(k, FR_DO_ADD, positive_part, fr_emit_unary(k, FR_DO_LOG1P, small));
}

static fr_term exponential_unit(fr_gpu_kernel *k, fr_term x, fr_term exponent, float alpha) {
    return if_negative(k, x, times(k, fr_emit_unary(k, FR_DO_EXPM1, exponent), alpha));
}

static fr_term thresholded(fr_gpu_kernel *k, fr_term x, fr_term threshold, fr_term result) {
    const fr_term zero = literal_like(k, x, 0);
    return fr_emit_select(k, fr_emit(k, FR_DO_LESS, threshold, x), result, zero);
}

static fr_term shrink(fr_gpu_kernel *k, fr_term x, fr_real_function f) {
    const fr_term threshold = fr_emit_real(k, f.alpha), bias = fr_emit_real(k, f.beta);
    const fr_term is_low = fr_emit(k, FR_DO_LESS, x, fr_emit_unary(k, FR_DO_NEG, threshold));
    const fr_term otherwise = thresholded(k, x, threshold, fr_emit(k, FR_DO_SUB, x, bias));
    return fr_emit_select(k, is_low, fr_emit(k, FR_DO_ADD, x, bias), otherwise);
}

static fr_term map_function(const fr_gpu_map *m) {
    static const fr_opcode opcodes[FR_FUNCTION_KIND_COUNT] = {
        [FR_FUNCTION_LOG] = FR_DO_LOG,     [FR_FUNCTION_SIN] = FR_DO_SIN,
        [FR_FUNCTION_COS] = FR_DO_COS,     [FR_FUNCTION_TAN] = FR_DO_TAN,
        [FR_FUNCTION_ASIN] = FR_DO_ASIN,   [FR_FUNCTION_ACOS] = FR_DO_ACOS,
        [FR_FUNCTION_ATAN] = FR_DO_ATAN,   [FR_FUNCTION_SINH] = FR_DO_SINH,
        [FR_FUNCTION_COSH] = FR_DO_COSH,   [FR_FUNCTION_ASINH] = FR_DO_ASINH,
        [FR_FUNCTION_ACOSH] = FR_DO_ACOSH, [FR_FUNCTION_ATANH] = FR_DO_ATANH};
    const fr_real_function f = fr_real_function_of(m->attrs);
    fr_gpu_kernel *k = m->k;
    const fr_term x = m->x[0];
    if (f.activation)
        return activate(k, x, f);
    switch (f.kind) {
    case FR_FUNCTION_SOFTPLUS: return softplus(k, x);
    case FR_FUNCTION_SOFTSIGN:
        return fr_emit(k, FR_DO_DIV, x,
                       fr_emit_with(k, FR_DO_ADD, fr_emit_unary(k, FR_DO_ABS, x), 1));
    case FR_FUNCTION_MISH:
        return fr_emit(k, FR_DO_MUL, x, fr_emit_unary(k, FR_DO_TANH, softplus(k, x)));
    case FR_FUNCTION_SELU: return times(k, exponential_unit(k, x, x, f.alpha), f.beta);
    case FR_FUNCTION_CELU:
        return exponential_unit(k, x, fr_emit(k, FR_DO_DIV, x, fr_emit_real(k, f.alpha)), f.alpha);
    case FR_FUNCTION_THRESHOLDED_RELU: return thresholded(k, x, fr_emit_real(k, f.alpha), x);
    case FR_FUNCTION_SHRINK: return shrink(k, x, f);
    default: return fr_emit_unary(k, opcodes[f.kind], x);
    }
}

const fr_gpu_lowering fr_gpu_function_lowering = {.map = map_function, .dtypes = FR_FLOATS};

const fr_gpu_lowering fr_gpu_elementwise_lowerings[] = {
    {&fr_op_abs, map_unary, .variant = FR_DO_ABS},
    {&fr_op_add, map_fold, .variant = FR_DO_ADD},
    {&fr_op_and, map_fold, .variant = FR_DO_AND},
    {&fr_op_bit_shift, .map = map_shift},
    {&fr_op_bitwise_and, map_fold, .variant = FR_DO_AND},
    {&fr_op_bitwise_not, map_unary, .variant = FR_DO_NOT},
    {&fr_op_bitwise_or, map_fold, .variant = FR_DO_OR},
    {&fr_op_bitwise_xor, map_fold, .variant = FR_DO_XOR},
    {&fr_op_cast, .map = map_cast},
    {&fr_op_cast_like, .rewrite = rewrite_cast_like},
    {&fr_op_ceil, map_unary, .variant = FR_DO_CEIL},
    {&fr_op_clip, .map = map_clip},
    {&fr_op_div, .map = map_div},
    {&fr_op_equal, map_fold, .variant = FR_DO_EQUAL},
    {&fr_op_floor, map_unary, .variant = FR_DO_FLOOR},
    {&fr_op_greater, map_swapped, .variant = FR_DO_LESS},
    {&fr_op_greater_or_equal, map_swapped, .variant = FR_DO_LESS_OR_EQUAL},
    {&fr_op_is_inf, .map = map_is_inf},
    {&fr_op_is_nan, .map = map_is_nan},
    {&fr_op_less, map_fold, .variant = FR_DO_LESS},
    {&fr_op_less_or_equal, map_fold, .variant = FR_DO_LESS_OR_EQUAL},
    {&fr_op_max, map_fold, .variant = FR_DO_MAX},
    {&fr_op_mean, map_mean, .variant = FR_DO_ADD},
    {&fr_op_min, map_fold, .variant = FR_DO_MIN},
    {&fr_op_mod, .map = map_mod},
    {&fr_op_mul, map_fold, .variant = FR_DO_MUL},
    {&fr_op_neg, map_unary, .variant = FR_DO_NEG},
    {&fr_op_not, map_unary, .variant = FR_DO_NOT},
    {&fr_op_or, map_fold, .variant = FR_DO_OR},
    {&fr_op_pow, map_pow, .dtypes = FR_FLOATS},
    {&fr_op_prelu, .map = map_prelu},
    {&fr_op_reciprocal, .map = map_reciprocal},
    {&fr_op_relu, .map = map_relu},
    {&fr_op_round, map_unary, .variant = FR_DO_ROUND},
    {&fr_op_shrink, map_function, .dtypes = FR_FLOATS},
    {&fr_op_sign, .map = map_sign},
    {&fr_op_sqrt, map_unary, .variant = FR_DO_SQRT},
    {&fr_op_sub, map_fold, .variant = FR_DO_SUB},
    {&fr_op_sum, map_fold, .variant = FR_DO_ADD},
    {&fr_op_where, .map = map_where},
    {&fr_op_xor, map_fold, .variant = FR_DO_XOR},
    {0},
};
