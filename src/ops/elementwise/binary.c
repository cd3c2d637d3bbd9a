/* Arithmetic, comparison and logic on two broadcast inputs of one type. */
#include <math.h>
#include <string.h>

#include "ops/elementwise/map.h"
#include "ops/registry.h"

typedef struct binary_variant {
    fr_formula formula;
    fr_dtypes dtypes;
    bool compares, swaps;
} binary_variant;

static fr_status binary_infer(fr_inference *inference) {
    const binary_variant *variant = inference->op->variant;
    FR_TRY(fr_expect_one_dtype(inference, 0, variant->dtypes));
    return fr_infer_broadcast(inference, variant->compares ? FR_BOOL : inference->inputs[0]->dtype);
}

static fr_status binary_run(fr_call *call) {
    const binary_variant *variant = call->op->variant;
    fr_apply_formula(call, variant->formula, call->outputs[0], call->inputs[variant->swaps],
                     call->inputs[!variant->swaps]);
    return FR_OK;
}

#define BINARY_OP(op_name, opset, run_function, ...)                                               \
    FR_ELEMENTWISE_OP(op_name, opset, 2, 2), .variant = &(const binary_variant){__VA_ARGS__},      \
        .infer = binary_infer, .run = (run_function)
#define PLAIN_OP(op_name, opset, kind, allowed)                                                    \
    {BINARY_OP(op_name, opset, binary_run, kind, .dtypes = (allowed)), .formula = (kind)}
#define ORDER_OP(op_name, opset, formula, is_swapped)                                              \
    {BINARY_OP(op_name, opset, binary_run, formula, FR_NUMBERS, true, is_swapped)}

const fr_op fr_op_add = PLAIN_OP("Add", 7, FR_FORMULA_ADD, FR_NUMBERS);
const fr_op fr_op_sub = PLAIN_OP("Sub", 7, FR_FORMULA_SUB, FR_NUMBERS);
const fr_op fr_op_mul = PLAIN_OP("Mul", 7, FR_FORMULA_MUL, FR_NUMBERS);
const fr_op fr_op_and = PLAIN_OP("And", 7, FR_FORMULA_AND, FR_ONLY(FR_BOOL));
const fr_op fr_op_or = PLAIN_OP("Or", 7, FR_FORMULA_OR, FR_ONLY(FR_BOOL));
const fr_op fr_op_xor = PLAIN_OP("Xor", 7, FR_FORMULA_XOR, FR_ONLY(FR_BOOL));
const fr_op fr_op_bitwise_and = PLAIN_OP("BitwiseAnd", 18, FR_FORMULA_AND, FR_INTEGERS);
const fr_op fr_op_bitwise_or = PLAIN_OP("BitwiseOr", 18, FR_FORMULA_OR, FR_INTEGERS);
const fr_op fr_op_bitwise_xor = PLAIN_OP("BitwiseXor", 18, FR_FORMULA_XOR, FR_INTEGERS);
const fr_op fr_op_less = ORDER_OP("Less", 7, FR_FORMULA_LESS, false);
const fr_op fr_op_greater = ORDER_OP("Greater", 7, FR_FORMULA_LESS, true);
const fr_op fr_op_less_or_equal = ORDER_OP("LessOrEqual", 12, FR_FORMULA_LESS_OR_EQUAL, false);
const fr_op fr_op_greater_or_equal = ORDER_OP("GreaterOrEqual", 12, FR_FORMULA_LESS_OR_EQUAL, true);

/* The slope should broadcast to the input alone, but ORT lets either widen the other. */
const fr_op fr_op_prelu = PLAIN_OP("PRelu", 7, FR_FORMULA_PRELU, FR_NUMBERS);

/* ---- Equal ---- */

FR_BINARY_LOOP(equal_strings, uint8_t, fr_string,
               a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0))

static fr_status equal_run(fr_call *call) {
    if (call->inputs[0]->dtype != FR_STRING)
        return binary_run(call);
    fr_map_run(call, &(fr_map){.loop = equal_strings,
                               .inputs = {call->inputs[0], call->inputs[1]},
                               .output = call->outputs[0],
                               .cost = 10});
    return FR_OK;
}

const fr_op fr_op_equal = {BINARY_OP("Equal", 7, equal_run, FR_FORMULA_EQUAL,
                                     FR_NUMBERS | FR_ONLY(FR_BOOL) | FR_ONLY(FR_STRING),
                                     .compares = true)};

/* ---- BitShift ---- */

static fr_status shift_parse(fr_parser *parser, void *attrs) {
    fr_attr_require(parser, "direction");
    const bool is_right = fr_attr_choice(parser, "direction", "LEFT|RIGHT", 0) == 1;
    *(fr_formula *)attrs = is_right ? FR_FORMULA_SHIFT_RIGHT : FR_FORMULA_SHIFT_LEFT;
    return FR_OK;
}

static fr_status shift_run(fr_call *call) {
    fr_apply_formula(call, *(const fr_formula *)call->attrs, call->outputs[0], call->inputs[0],
                     call->inputs[1]);
    return FR_OK;
}

const fr_op fr_op_bit_shift = {BINARY_OP("BitShift", 11, shift_run, .dtypes = FR_UNSIGNED),
                               .attrs_size = sizeof(fr_formula), .parse = shift_parse};

/* ---- Div and Mod. A divisor of -1 is set apart because the lowest integer over it traps. ---- */

static int64_t truncated_remainder(int64_t a, int64_t b) {
    return b == -1 ? 0 : a % b;
}

static int64_t floored_remainder(int64_t a, int64_t b) {
    const int64_t remainder = truncated_remainder(a, b);
    return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

FR_BINARY_LOOP(divide_i64, int64_t, int64_t, b == -1 ? -(uint64_t)a : (uint64_t)(a / b))
FR_BINARY_LOOP(divide_u64, uint64_t, uint64_t, a / b)
FR_BINARY_LOOP(fmod_f32, float, float, fmodf(a, b))
FR_BINARY_LOOP(fmod_f64, double, double, fmod(a, b))
FR_BINARY_LOOP(fmod_i32, int32_t, int32_t, truncated_remainder(a, b))
FR_BINARY_LOOP(fmod_i64, int64_t, int64_t, truncated_remainder(a, b))
FR_BINARY_LOOP(mod_i32, int32_t, int32_t, floored_remainder(a, b))
FR_BINARY_LOOP(mod_i64, int64_t, int64_t, floored_remainder(a, b))
FR_BINARY_LOOP(mod_u64, uint64_t, uint64_t, a % b)

static fr_status check_divisors(fr_call *call) {
    const fr_value *divisors = call->inputs[1];
    const size_t size = fr_dtype_size(divisors->dtype);
    uint8_t is_nonzero[1024];
    for (size_t done = 0; done < divisors->count; done += sizeof is_nonzero) {
        const size_t count = FR_MIN(sizeof is_nonzero, divisors->count - done);
        fr_convert(is_nonzero, FR_BOOL, (const char *)divisors->data + done * size, divisors->dtype,
                   count);
        const uint8_t *zero = memchr(is_nonzero, 0, count);
        if (zero)
            return fr_bad_data(call, "integer division by zero: element %zu of input 1 is 0",
                               done + (size_t)(zero - is_nonzero));
    }
    return FR_OK;
}

/* Runs the loop for the lane, or if there is none, the operator's formula. */
static fr_status divide(fr_call *call, const fr_loop loops[FR_LANE_COUNT]) {
    const fr_value *a = call->inputs[0];
    if (fr_dtype_in(a->dtype, FR_INTEGERS))
        FR_TRY(check_divisors(call));
    if (!loops[fr_lane_of(a->dtype)])
        return binary_run(call);
    fr_map map = fr_map_formula(call, FR_FORMULA_NONE, call->outputs[0], a, call->inputs[1]);
    map.loop = loops[fr_lane_of(a->dtype)];
    map.cost = 10;
    fr_map_run(call, &map);
    return FR_OK;
}

static fr_status div_run(fr_call *call) {
    static const fr_loop loops[FR_LANE_COUNT] = {[FR_LANE_I64] = divide_i64, divide_u64};
    return divide(call, loops);
}

const fr_op fr_op_div = {BINARY_OP("Div", 7, div_run, FR_FORMULA_DIV, .dtypes = FR_NUMBERS),
                         .formula = FR_FORMULA_DIV};

static fr_status mod_parse(fr_parser *parser, void *attrs) {
    *(bool *)attrs = fr_attr_int_in(parser, "fmod", 0, 0, 1) == 1;
    return FR_OK;
}

static fr_status mod_infer(fr_inference *inference) {
    const fr_dtype dtype = inference->inputs[0]->dtype;
    if (fr_dtype_in(dtype, FR_FLOATS) && !*(const bool *)inference->attrs)
        return fr_fail(inference->err, FR_INVALID_GRAPH,
                       "attribute 'fmod' must be 1 for type %s, but is 0", fr_dtype_name(dtype));
    return binary_infer(inference);
}

static fr_status mod_run(fr_call *call) {
    static const fr_loop loops[2][FR_LANE_COUNT] = {
        {NULL, NULL, mod_i32, mod_i64, mod_u64}, {fmod_f32, fmod_f64, fmod_i32, fmod_i64, mod_u64}};
    return divide(call, loops[*(const bool *)call->attrs]);
}

const fr_op fr_op_mod = {FR_ELEMENTWISE_OP("Mod", 10, 2, 2),
                         .variant = &(const binary_variant){.dtypes = FR_NUMBERS},
                         .attrs_size = sizeof(bool),
                         .parse = mod_parse,
                         .infer = mod_infer,
                         .run = mod_run};

/* ---- Max, Min, Sum and Mean, of any number of inputs ---- */

/* The output may lie on any input, so it holds partial results only if none is still to be read. */
static bool can_accumulate_in_output(const fr_call *call, fr_dtype wide) {
    for (int i = 2; i < call->input_count; i++)
        if (call->inputs[i]->data == call->outputs[0]->data)
            return false;
    return call->outputs[0]->dtype == wide;
}

static fr_status variadic_run(fr_call *call) {
    const binary_variant *variant = call->op->variant;
    const fr_value *y = call->outputs[0], *so_far = call->inputs[0];
    const int count = call->input_count;
    const bool averages = call->op == &fr_op_mean;
    if (count == 1) {
        memmove(y->data, so_far->data, fr_value_bytes(y));
        return FR_OK;
    }
    fr_value partial = *y;
    partial.dtype = fr_lane_dtype(fr_lane_of(y->dtype));
    if ((count > 2 || averages) && !can_accumulate_in_output(call, partial.dtype)) {
        partial.data = FR_SCRATCH(call, char, fr_size_mul(y->count, fr_dtype_size(partial.dtype)));
        if (!partial.data)
            return fr_out_of_memory(call->err);
    }
    for (int i = 1; i < count; i++, so_far = &partial)
        fr_apply_formula(call, variant->formula, i == count - 1 && !averages ? y : &partial, so_far,
                         call->inputs[i]);
    if (averages) {
        const fr_value divisor = fr_scalar_view(FR_INT32, &(int32_t){count});
        fr_apply_formula(call, FR_FORMULA_DIV, y, &partial, &divisor);
    }
    return FR_OK;
}

#define VARIADIC_OP(op_name, kind, allowed)                                                        \
    FR_ELEMENTWISE_OP(op_name, 1, 1, FR_VARIADIC),                                                 \
        .variant = &(const binary_variant){kind, .dtypes = (allowed)}, .infer = binary_infer,      \
        .run = variadic_run
#define FOLDING_OP(op_name, kind, allowed) {VARIADIC_OP(op_name, kind, allowed), .formula = (kind)}

const fr_op fr_op_max = FOLDING_OP("Max", FR_FORMULA_MAX, FR_NUMBERS);
const fr_op fr_op_min = FOLDING_OP("Min", FR_FORMULA_MIN, FR_NUMBERS);
const fr_op fr_op_sum = FOLDING_OP("Sum", FR_FORMULA_ADD, FR_FLOATS);
const fr_op fr_op_mean = {VARIADIC_OP("Mean", FR_FORMULA_ADD, FR_FLOATS)};
