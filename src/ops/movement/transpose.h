#ifndef FR_OPS_MOVEMENT_TRANSPOSE_H
#define FR_OPS_MOVEMENT_TRANSPOSE_H

#include "ops/op.h"

typedef struct fr_transpose_attrs {
    fr_ints perm; /* if absent, the axes are reversed */
} fr_transpose_attrs;

/* Output axis i is input axis perm[i]. For a Transpose node whose inference succeeded. */
void fr_transpose_permutation(const fr_node *node, int rank, int *perm);

#endif
