/* Pow, whose base and exponent may differ in type. */
#include <math.h>

#include "ops/elementwise/map.h"
#include "ops/registry.h"

static fr_status pow_infer(fr_inference *inference) {
    FR_TRY(fr_expect_dtype(inference, 0, FR_FLOATS | FR_INDICES));
    FR_TRY(fr_expect_dtype(inference, 1, FR_NUMBERS));
    return fr_infer_broadcast(inference, inference->inputs[0]->dtype);
}

static uint64_t wrapping_power(uint64_t base, uint64_t exponent) {
    uint64_t power = 1;
    for (; exponent; exponent >>= 1, base *= base)
        power *= exponent & 1 ? base : 1;
    return power;
}

/* A negative exponent gives a fraction, which truncates to 0, unless the base is 1 or -1. */
static uint64_t signed_power(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    return wrapping_power((uint64_t)base, (uint64_t)exponent);
}

FR_BINARY_LOOP(pow_f64, double, double, pow(a, b))
FR_BINARY_LOOP(pow_i64, int64_t, int64_t, signed_power(a, b))
FR_BINARY_LOOP(pow_u64, uint64_t, uint64_t, wrapping_power(a, b))

static fr_formula formula_of(const fr_value *exponent) {
    double value = 0;
    if (exponent->count == 1)
        fr_convert(&value, FR_FLOAT64, exponent->data, exponent->dtype, 1);
    if (value == 2)
        return FR_FORMULA_SQUARE;
    if (value == 3)
        return FR_FORMULA_CUBE;
    if (value == 0.5)
        return FR_FORMULA_POW_HALF;
    return value == -1 ? FR_FORMULA_RECIPROCAL : FR_FORMULA_NONE;
}

static fr_lane common_lane(fr_dtype base, fr_dtype exponent) {
    if (fr_dtype_in(base, FR_INTEGERS) && fr_dtype_in(exponent, FR_INTEGERS))
        return exponent == FR_UINT64 ? FR_LANE_U64 : FR_LANE_I64;
    const bool fits_f32 = fr_lane_of(base) == FR_LANE_F32 && fr_lane_of(exponent) == FR_LANE_F32;
    return fits_f32 ? FR_LANE_F32 : FR_LANE_F64;
}

static fr_status pow_run(fr_call *call) {
    const fr_loop pow_f32 = call->kernels->elementwise->loops[FR_FORMULA_POW][FR_LANE_F32];
    const fr_loop loops[FR_LANE_COUNT] = {pow_f32, pow_f64, NULL, pow_i64, pow_u64};
    const fr_value *base = call->inputs[0], *exponent = call->inputs[1];
    fr_map map = fr_map_formula(call, formula_of(exponent), call->outputs[0], base, NULL);
    if (!map.loop) {
        const fr_lane lane = common_lane(base->dtype, exponent->dtype);
        map.loop = loops[lane];
        map.inputs[1] = exponent;
        map.reads = map.writes = fr_lane_dtype(lane);
        map.cost = 25;
    }
    fr_map_run(call, &map);
    return FR_OK;
}

const fr_op fr_op_pow = {FR_ELEMENTWISE_OP("Pow", 7, 2, 2), .infer = pow_infer, .run = pow_run};
