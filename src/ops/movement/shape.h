#ifndef FR_OPS_MOVEMENT_SHAPE_H
#define FR_OPS_MOVEMENT_SHAPE_H

#include "graph/graph.h"

/* The first axis that a Shape node reports of an input of this rank. */
int fr_shape_first_axis(const fr_node *node, int rank);

#endif
