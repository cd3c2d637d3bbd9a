#include "ops/quantize/fused.h"

#include <math.h>

fr_status fr_integer_epilogue_infer(fr_inference *inference, fr_dim columns,
                                    const fr_integer_epilogue *epilogue) {
    const fr_info *residual = inference->inputs[FR_INTEGER_RESIDUAL];
    const fr_info *bias = inference->inputs[FR_INTEGER_BIAS];
    if (bias && bias->rank <= 1) /* one of a higher rank came from an Add, and is known to fit */
        FR_TRY(fr_expect_one_or(inference, FR_INTEGER_BIAS, columns));
    fr_info *y = &inference->outputs[0];
    y->dtype = epilogue->output.dtype ? epilogue->output.dtype : FR_FLOAT32;
    if (residual && !inference->symbols && !fr_info_same_shape(residual, y))
        return fr_bad_shape(inference, "the residual %s does not fit the output %s",
                            fr_info_shape_text(residual).text, fr_info_shape_text(y).text);
    return FR_OK;
}

/* Rounding keeps the order of numbers, so a clamp may follow it. */
static fr_bounds centred_bounds(const fr_activation *clamp, fr_byte_scaling s) {
    const fr_bounds real = fr_activation_bounds(clamp), all = fr_byte_bounds(s.dtype == FR_INT8);
    const float low = all.low - s.zero_point, high = all.high - s.zero_point;
    return (fr_bounds){fminf(fmaxf(rintf(real.low / s.scale), low), high),
                       fminf(fmaxf(rintf(real.high / s.scale), low), high)};
}

static void quantize_result(const fr_call *call, const fr_integer_epilogue *e, fr_finish *finish) {
    const fr_value *residual = call->inputs[FR_INTEGER_RESIDUAL];
    finish->bounds = centred_bounds(&e->activation, e->output);
    finish->zero_point = (int32_t)(residual ? e->sum : e->output).zero_point;
    if (residual)
        finish->byte_residual =
            (fr_byte_residual){.data = residual->data,
                               .own_factor = e->output.scale / e->sum.scale,
                               .factor = e->residual.scale / e->sum.scale,
                               .zero_point = e->residual.zero_point,
                               .bounds = centred_bounds(&e->sum_activation, e->sum)};
}

fr_status fr_integer_epilogue_apply(fr_call *call, const fr_integer_epilogue *epilogue,
                                    size_t count, fr_integer_product *product) {
    const fr_value *bias = call->inputs[FR_INTEGER_BIAS];
    const fr_value *residual = call->inputs[FR_INTEGER_RESIDUAL];
    fr_finish *finish = &product->finish;
    void *biases = bias ? fr_read_repeated(call, FR_INTEGER_BIAS, bias->dtype, count) : NULL;
    if (bias && !biases)
        return fr_out_of_memory(call->err);
    float *float_bias = bias && bias->dtype == FR_FLOAT32 ? biases : NULL;
    finish->float_bias = float_bias;
    finish->bias = float_bias ? NULL : biases;
    if (!epilogue->output.dtype) {
        product->activation = epilogue->activation;
        finish->bounds = fr_activation_bounds(&epilogue->activation);
        finish->residual = residual ? residual->data : NULL;
        return FR_OK;
    }
    const fr_scaling by_output = {&epilogue->output.scale, NULL, false};
    call->kernels->quantize->divide((float *)finish->scales, count, by_output);
    if (float_bias)
        call->kernels->quantize->divide(float_bias, count, by_output);
    quantize_result(call, epilogue, finish);
    return FR_OK;
}
