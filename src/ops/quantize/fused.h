/* The CPU provider's products of bytes, which have an epilogue. Neither is in the registry. */
#ifndef FR_OPS_QUANTIZE_FUSED_H
#define FR_OPS_QUANTIZE_FUSED_H

#include "ops/conv/conv.h"
#include "ops/quantize/product.h"

/* The inputs of both. The bias is float32 or, like a sum, int32; the residual has the output's type
 * and shape. */
enum {
    FR_INTEGER_X,
    FR_INTEGER_X_SCALE,
    FR_INTEGER_X_ZERO_POINT,
    FR_INTEGER_W,
    FR_INTEGER_W_SCALE,
    FR_INTEGER_W_ZERO_POINT,
    FR_INTEGER_BIAS,
    FR_INTEGER_RESIDUAL,
    FR_INTEGER_INPUT_COUNT
};

/* Without an `output` scaling: activation(product + bias + residual), in float32.
 * With one, activation(product + bias) is quantised, and any residual is then added as QLinearAdd
 * would, with an activation of its own. Both can only be clamps. */
typedef struct fr_integer_epilogue {
    fr_activation activation;
    fr_byte_scaling output;
    fr_byte_scaling residual, sum;
    fr_activation sum_activation;
} fr_integer_epilogue;

typedef struct fr_integer_matmul_attrs {
    fr_integer_epilogue epilogue;
    bool transposes_a, transposes_b;
    float alpha;
    fr_packed_integers packed;
} fr_integer_matmul_attrs;

typedef struct fr_byte_depthwise {
    uint16_t *taps;   /* as in fr_byte_taps; NULL if not made yet */
    uint32_t *totals; /* of each channel's weights */
    size_t stride;
} fr_byte_depthwise;

/* ConvInteger and QLinearConv have these too. */
typedef struct fr_integer_conv_attrs {
    fr_conv_attrs conv; /* first, since the CPU provider sets the layout there */
    fr_integer_epilogue epilogue;
    fr_packed_integers packed;
    fr_byte_depthwise depthwise;
} fr_integer_conv_attrs;

extern const fr_op fr_op_integer_matmul, fr_op_integer_conv;

/* Sets the type of output 0, whose shape is known, and checks the bias and the residual. */
fr_status fr_integer_epilogue_infer(fr_inference *inference, fr_dim columns,
                                    const fr_integer_epilogue *epilogue);

/* Completes a product whose scales have been read for a float32 result. Its arrays have `count`
 * elements. */
fr_status fr_integer_epilogue_apply(fr_call *call, const fr_integer_epilogue *epilogue,
                                    size_t count, fr_integer_product *product);

#endif
