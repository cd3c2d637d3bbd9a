#ifndef FR_OPS_CONTROL_IF_H
#define FR_OPS_CONTROL_IF_H

#include "graph/graph.h"

/* The branch that an If node is known to take, or NULL. */
fr_graph *fr_if_decided_branch(const fr_node *node);

#endif
