/* Two or three convolutions of channels-last float32 images as one operator: a pointwise one that
 * expands the channels, a depthwise one, and a pointwise one that projects them again. */
#ifndef FR_OPS_CONV_BLOCK_H
#define FR_OPS_CONV_BLOCK_H

#include "ops/conv/conv.h"

typedef enum fr_block_stage {
    FR_STAGE_EXPAND,
    FR_STAGE_DEPTHWISE,
    FR_STAGE_PROJECT,
    FR_STAGE_COUNT
} fr_block_stage;

/* The inputs are the image, the constant weights and the bias of each stage, and the projection's
 * residual. A stage without weights is absent. */
#define FR_BLOCK_WEIGHTS(stage) (1 + 2 * (int)(stage))
#define FR_BLOCK_BIAS(stage) (FR_BLOCK_WEIGHTS(stage) + 1)
#define FR_BLOCK_RESIDUAL FR_BLOCK_WEIGHTS(FR_STAGE_COUNT)

typedef struct fr_conv_block_attrs {
    fr_conv_attrs stages[FR_STAGE_COUNT];
} fr_conv_block_attrs;

extern const fr_op fr_op_conv_block;

#endif
