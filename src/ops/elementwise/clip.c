/* Clip, and Relu, which is Clip from zero. */
#include <string.h>

#include "ops/elementwise/map.h"
#include "ops/registry.h"

/* Either bound may be NULL. */
static fr_activation clamp_between(const fr_value *low, const fr_value *high) {
    fr_activation clamp = {FR_ACTIVATION_CLAMP, -INFINITY, INFINITY};
    if (low)
        fr_convert(&clamp.alpha, FR_FLOAT32, low->data, low->dtype, 1);
    if (high)
        fr_convert(&clamp.beta, FR_FLOAT32, high->data, high->dtype, 1);
    return clamp;
}

static void clip(const fr_call *call, const fr_value *low, const fr_value *high) {
    const fr_value *x = call->inputs[0], *y = call->outputs[0];
    if (fr_lane_of(x->dtype) == FR_LANE_F32) {
        const fr_activation clamp = clamp_between(low, high);
        fr_apply_activation(call, &clamp, y, x);
        return;
    }
    uint64_t high_copy; /* the output may lie on the bound */
    if (high)
        memcpy(&high_copy, high->data, fr_value_bytes(high));
    const fr_value kept_high = fr_scalar_view(x->dtype, &high_copy);
    if (low || !high)
        fr_apply_formula(call, FR_FORMULA_MAX, y, x, low ? low : x);
    if (high)
        fr_apply_formula(call, FR_FORMULA_MIN, y, low ? y : x, &kept_high);
}

static fr_status clip_infer(fr_inference *inference) {
    FR_TRY(fr_expect_one_dtype(inference, 0, FR_NUMBERS));
    for (int i = 1; i <= 2; i++) {
        const fr_info *bound = inference->inputs[i];
        if (bound && fr_info_count(bound) >= 0 && fr_info_count(bound) != 1)
            return fr_bad_shape(inference, "%s must be a scalar, but its shape is %s",
                                i == 1 ? "min" : "max", fr_info_shape_text(bound).text);
    }
    fr_info_set_like(&inference->outputs[0], inference->inputs[0]->dtype, inference->inputs[0]);
    return FR_OK;
}

static fr_status clip_run(fr_call *call) {
    clip(call, call->inputs[1], call->inputs[2]);
    return FR_OK;
}

static bool clip_as_activation(const fr_node *node, fr_activation *activation) {
    const fr_value *bounds[2] = {NULL, NULL};
    for (int i = 0; i < 2; i++) {
        const fr_edge *edge = fr_node_input(node, i + 1);
        bounds[i] = edge ? edge->info.value : NULL;
        if (edge && !(bounds[i] && bounds[i]->count == 1 && bounds[i]->dtype == FR_FLOAT32))
            return false;
    }
    *activation = clamp_between(bounds[0], bounds[1]);
    return true;
}

const fr_op fr_op_clip = {FR_ELEMENTWISE_OP("Clip", 11, 1, 3), .infer = clip_infer, .run = clip_run,
                          .as_activation = clip_as_activation};

static fr_status relu_infer(fr_inference *inference) {
    FR_TRY(fr_expect_dtype(inference, 0, FR_FLOATS | FR_SIGNED));
    return fr_infer_broadcast(inference, inference->inputs[0]->dtype);
}

static fr_status relu_run(fr_call *call) {
    const fr_value zero = fr_scalar_view(call->inputs[0]->dtype, &(uint64_t){0});
    clip(call, &zero, NULL);
    return FR_OK;
}

static bool relu_as_activation(const fr_node *node, fr_activation *activation) {
    (void)node;
    *activation = (fr_activation){FR_ACTIVATION_CLAMP, 0, INFINITY};
    return true;
}

const fr_op fr_op_relu = {FR_ELEMENTWISE_OP("Relu", 1, 1, 1), .infer = relu_infer, .run = relu_run,
                          .as_activation = relu_as_activation};
