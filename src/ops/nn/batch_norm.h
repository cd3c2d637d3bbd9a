/* What the optimizer needs to know about BatchNormalization. */
#ifndef FR_OPS_NN_BATCH_NORM_H
#define FR_OPS_NN_BATCH_NORM_H

#include "ops/op.h"

typedef struct fr_batch_norm_attrs {
    float epsilon, momentum;
    bool is_training; /* normalises by the batch's own statistics */
    bool is_spatial;  /* has parameters for each channel, not for each element of a sample */
} fr_batch_norm_attrs;

/* True for a resolved BatchNormalization that is, channel by channel,
 * (x - mean) / sqrt(variance + epsilon) * scale + bias, and has no other output. */
bool fr_batch_norm_is_plain(const fr_node *node, float *epsilon);

#endif
