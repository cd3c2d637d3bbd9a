/* Operators that the caller defines. Each becomes an fr_op of its session that is dynamic, so that
 * it makes its own outputs, and random, so that no pass evaluates or merges it. */
#ifndef FR_OPS_CUSTOM_OPERATOR_H
#define FR_OPS_CUSTOM_OPERATOR_H

#include "base/log.h"
#include "ops/op.h"

/* Those of one session. Starts zeroed. */
typedef struct fr_custom_ops {
    fr_arena arena; /* not the program's, which a failure frees before the states are destroyed */
    struct fr_custom_op *items;
    size_t count;
    const fr_logger *logger;
    struct fr_custom_instance *instances; /* the prepared nodes, last first */
} fr_custom_ops;

/* Copies the definitions. To be deinitialised even after a failure. */
fr_status fr_custom_ops_init(fr_custom_ops *ops, const fr_custom_operator *definitions,
                             size_t count, const fr_allocator *allocator, const fr_logger *logger,
                             fr_error *err);

/* Destroys the nodes' states. */
void fr_custom_ops_deinit(fr_custom_ops *ops);

/* What serves the node in this opset: a custom operator, else one of the registry, else NULL. */
const fr_op *fr_op_for_node(const fr_custom_ops *ops, const fr_node *node, int opset);

bool fr_op_is_custom(const fr_op *op);

/* The engine's side of a call that a custom operator has been given. */
fr_call *fr_custom_call_inside(fr_custom_call *call);

#endif
