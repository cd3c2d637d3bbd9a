/* Operators of one input whose results are exact: signs, roundings, roots and tests. */
#include "ops/elementwise/map.h"
#include "ops/registry.h"

static fr_status unary_infer(fr_inference *inference) {
    const fr_formula formula = inference->op->formula;
    const bool is_test = formula == FR_FORMULA_IS_NAN || formula == FR_FORMULA_IS_INF;
    FR_TRY(fr_expect_dtype(inference, 0, *(const fr_dtypes *)inference->op->variant));
    return fr_infer_broadcast(inference, is_test ? FR_BOOL : inference->inputs[0]->dtype);
}

static fr_status unary_run(fr_call *call) {
    fr_map map = fr_map_formula(call, call->op->formula, call->outputs[0], call->inputs[0], NULL);
    map.parameters = call->attrs;
    fr_map_run(call, &map);
    return FR_OK;
}

static fr_status is_inf_parse(fr_parser *parser, void *attrs) {
    float *detected = attrs;
    detected[0] = fr_attr_bool(parser, "detect_negative", true) ? -INFINITY : NAN;
    detected[1] = fr_attr_bool(parser, "detect_positive", true) ? INFINITY : NAN;
    return FR_OK;
}

#define UNARY_OP(op_name, opset, kind, dtypes)                                                     \
    FR_ELEMENTWISE_OP(op_name, opset, 1, 1), .formula = (kind),                                    \
        .variant = &(const fr_dtypes){dtypes}, .infer = unary_infer, .run = unary_run

const fr_op fr_op_neg = {UNARY_OP("Neg", 1, FR_FORMULA_NEG, FR_FLOATS | FR_SIGNED)};
const fr_op fr_op_abs = {UNARY_OP("Abs", 1, FR_FORMULA_ABS, FR_NUMBERS)};
const fr_op fr_op_sign = {UNARY_OP("Sign", 9, FR_FORMULA_SIGN, FR_NUMBERS)};
const fr_op fr_op_not = {UNARY_OP("Not", 1, FR_FORMULA_NOT, FR_ONLY(FR_BOOL))};
const fr_op fr_op_bitwise_not = {UNARY_OP("BitwiseNot", 18, FR_FORMULA_COMPLEMENT, FR_INTEGERS)};
const fr_op fr_op_sqrt = {UNARY_OP("Sqrt", 1, FR_FORMULA_SQRT, FR_FLOATS)};
const fr_op fr_op_reciprocal = {UNARY_OP("Reciprocal", 1, FR_FORMULA_RECIPROCAL, FR_FLOATS)};
const fr_op fr_op_floor = {UNARY_OP("Floor", 1, FR_FORMULA_FLOOR, FR_FLOATS)};
const fr_op fr_op_ceil = {UNARY_OP("Ceil", 1, FR_FORMULA_CEIL, FR_FLOATS)};
const fr_op fr_op_round = {UNARY_OP("Round", 11, FR_FORMULA_ROUND, FR_FLOATS)};
const fr_op fr_op_is_nan = {UNARY_OP("IsNaN", 9, FR_FORMULA_IS_NAN, FR_FLOATS | FR_FLOAT8S)};
const fr_op fr_op_is_inf = {UNARY_OP("IsInf", 10, FR_FORMULA_IS_INF, FR_FLOATS | FR_FLOAT8S),
                            .attrs_size = sizeof(float[2]), .parse = is_inf_parse};
