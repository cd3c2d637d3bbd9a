/* Hands out offsets in an arena that does not exist yet, and learns how large it must be. */
#ifndef FR_RUNTIME_PLANNER_H
#define FR_RUNTIME_PLANNER_H

#include "base/common.h"

typedef struct fr_range {
    size_t offset, size_bytes;
} fr_range;

/* With more holes than this, the smallest are forgotten: planning stays linear and needs no memory,
 * and only a graph with very many live values wastes any. */
#define FR_MOST_HOLES 64

typedef struct fr_planner {
    size_t total_bytes; /* SIZE_MAX after an overflow */
    size_t hole_count;
    fr_range holes[FR_MOST_HOLES];
} fr_planner;

static inline void fr_planner_init(fr_planner *planner) {
    planner->total_bytes = 0;
    planner->hole_count = 0;
}

/* The range is aligned, and may be a little larger than asked. */
fr_range fr_planner_take(fr_planner *planner, size_t size_bytes);
void fr_planner_give_back(fr_planner *planner, fr_range range);

#endif
