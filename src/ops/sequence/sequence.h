/* What the operators that make and read sequences share. */
#ifndef FR_OPS_SEQUENCE_SEQUENCE_H
#define FR_OPS_SEQUENCE_SEQUENCE_H

#include "ops/op.h"

#define FR_SEQUENCE_TRAITS (FR_OP_CONTAINERS | FR_OP_DYNAMIC)

static inline fr_info fr_sequence_info(fr_dtype dtype) {
    return (fr_info){.kind = FR_SEQUENCE, .dtype = dtype, .rank = FR_UNKNOWN_RANK};
}

/* Fails for a sequence of maps, say. */
fr_status fr_sequence_expect_tensors(fr_call *call, const fr_value *sequence);

/* Adds a tensor, which must be of the type of those before it. */
fr_status fr_sequence_append(fr_call *call, fr_value *sequence, const fr_value *tensor);

#endif
