/* The part of a model that outlives its graph: metadata, inputs and outputs. */
#ifndef FR_GRAPH_DESCRIPTION_H
#define FR_GRAPH_DESCRIPTION_H

#include "base/arena.h"
#include "ferrule.h"

#define FR_PORT_ROLE_COUNT (FR_PORT_OVERRIDABLE + 1)

/* All that it points to is in its own arena. */
typedef struct fr_description {
    fr_model_info info; /* first, so that the public pointer converts back */
    FR_VECTOR(fr_port) ports[FR_PORT_ROLE_COUNT];
    fr_arena arena;
} fr_description;

/* NULL when out of memory. */
fr_description *fr_description_create(const fr_allocator *allocator);
void fr_description_destroy(fr_description *description);

#endif
