/* The weight store, and how an operator puts packed forms of its constant inputs there. */
#ifndef FR_OPS_PREPARER_H
#define FR_OPS_PREPARER_H

#include "base/pool.h"
#include "graph/graph.h"
#include "kernels/kernels.h"

/* Holds each form of each weight once, for all nodes and subgraphs. Immutable once the program is
 * built; `index` lives in the model's arena and is of use only until then. */
typedef struct fr_weight_store {
    fr_arena arena;
    fr_table index; /* by edge and layout */
} fr_weight_store;

typedef struct fr_preparer {
    const fr_node *node;
    const fr_kernels *kernels;
    fr_pool *pool;
    fr_arena *arena;   /* lasts as long as the session; for what is not shared */
    fr_arena *scratch; /* emptied when the operator returns */
    fr_weight_store *weights;
    uint32_t packed_inputs; /* FR_INPUT bits */
    fr_error *err;
} fr_preparer;

/* Names a packed form: two requests with equal layouts must want the same bytes. */
typedef struct fr_layout {
    char name[16];
    int64_t parameters[8];
} fr_layout;

/* The input if it is a constant, else NULL. Its elements may be unaligned: read them with memcpy or
 * a packing kernel, or ask for fr_prepare_aligned, which may copy them. */
const fr_value *fr_prepare_constant(const fr_preparer *preparer, int input);
fr_status fr_prepare_aligned(fr_preparer *preparer, int input, const fr_value **constant);

/* Finds room for a packed form of a constant input; the caller fills it if `is_new`. The session
 * then keeps no plain copy on this node's account: in `run`, the input has a shape but no data. */
fr_status fr_prepare_packed(fr_preparer *preparer, int input, const fr_layout *layout,
                            size_t size_bytes, void **packed, bool *is_new);

#endif
