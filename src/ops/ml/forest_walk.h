/* Finds the leaves at which rows end. */
#ifndef FR_OPS_ML_FOREST_WALK_H
#define FR_OPS_ML_FOREST_WALK_H

#include "ops/ml/forest.h"

/* Walks that advance together: enough to cover a step's latency, and to fit the registers. */
#define FR_WALK_LANES FR_TILE_ROWS

#define FR_MOST_WALKS 512

typedef struct fr_walker {
    const fr_forest *forest;
    fr_samples samples;
    const uint32_t *keys; /* of the samples; if NULL, each step works out the one that it needs */
} fr_walker;

/* In both of these, `count` is at most FR_MOST_WALKS, and `leaves` has room for whole groups of
 * FR_WALK_LANES. */

/* Sends the first `count` rows down one tree. */
void fr_walk_rows(const fr_walker *walker, const fr_tree *tree, size_t count, uint32_t *leaves);

/* Sends the first row down `count` trees. */
void fr_walk_trees(const fr_walker *walker, const fr_tree *trees, size_t count, uint32_t *leaves);

#endif
