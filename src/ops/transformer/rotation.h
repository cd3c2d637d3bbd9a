/* Rotary position embedding. */
#ifndef FR_OPS_TRANSFORMER_ROTATION_H
#define FR_OPS_TRANSFORMER_ROTATION_H

#include "ops/transformer/heads.h"

/* Turns the first `pairs` pairs of columns in each row; other columns stay as they are. */
typedef struct fr_rotation {
    size_t pairs;
    bool is_interleaved;
    const float *cosines, *sines; /* [batch, row, pair] */
    size_t batch_stride;
} fr_rotation;

/* Sets the angles of the tokens of `x`, given a position for each, from the table of cosines at
 * input `tables` and the table of sines after it. */
fr_status fr_rotation_look_up(fr_call *call, int tables, const int64_t *positions,
                              const fr_heads *x, fr_rotation *rotation);

/* Both are float32 with contiguous columns, and they do not overlap. */
void fr_rotate(fr_call *call, const fr_rotation *rotation, const fr_heads *y, const fr_heads *x);

#endif
