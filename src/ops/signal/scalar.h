/* The integer scalars that give the shapes of signal operators. */
#ifndef FR_OPS_SIGNAL_SCALAR_H
#define FR_OPS_SIGNAL_SCALAR_H

#include "ops/op.h"

/* Reads a shape input of one element, which is at least `least`. Leaves `value` alone if the input
 * is omitted. */
fr_status fr_infer_scalar(fr_inference *inference, int input, const char *name, int64_t least,
                          fr_dim *value);

#endif
