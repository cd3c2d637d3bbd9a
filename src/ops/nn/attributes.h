/* The parsed attributes of the normalisations, for providers that compute them elsewhere. */
#ifndef FR_OPS_NN_ATTRIBUTES_H
#define FR_OPS_NN_ATTRIBUTES_H

#include "ops/op.h"

typedef struct fr_softmax_attrs {
    int64_t axis;
    bool flattens; /* before opset 13, all axes from `axis` on count as one */
} fr_softmax_attrs;

typedef struct fr_layer_norm_attrs {
    int64_t axis;
    float epsilon;
    fr_dtype stash_dtype;
} fr_layer_norm_attrs;

typedef struct fr_group_norm_attrs {
    int64_t groups; /* 0 for one to each channel */
    float epsilon;
    bool scales_groups; /* before opset 21, scale and bias go by group, not by channel */
    bool is_channels_last, has_silu;
} fr_group_norm_attrs;

#endif
