/* The engine of the tree ensembles.
 *
 * Rows become integer keys (forest_keys.h), and every kind of test becomes one kind of node:
 *
 *     next = children + (keys[column] > threshold)
 *
 * A leaf leads to itself. So a step takes no branch, and several walks advance together, hiding
 * each other's latency. Trees may share nodes.
 *
 * Scores add up as doubles in the order of the trees, whatever the batch size and thread count. */
#ifndef FR_OPS_ML_FOREST_H
#define FR_OPS_ML_FOREST_H

#include "ops/ml/forest_keys.h"
#include "ops/ml/scores.h"

/* The numbers are TreeEnsemble's. */
typedef enum fr_aggregate {
    FR_AGGREGATE_AVERAGE,
    FR_AGGREGATE_SUM,
    FR_AGGREGATE_MIN,
    FR_AGGREGATE_MAX
} fr_aggregate;

/* A node is a position in an array of words, and has its fields at these distances. Siblings are
 * interleaved, so that the second is one past the first:
 *
 *     | threshold | threshold | column | column | children | children |
 *
 * A leaf looks at column 0, whose key is above nothing, so its threshold is free to hold what it
 * adds to the scores. */
enum {
    FR_NODE_THRESHOLD = 0,
    FR_NODE_COLUMN = 2, /* times FR_TILE_ROWS */
    FR_NODE_CHILDREN = 4,
    FR_NODE_MASK = 6 /* the bits of the key that count; only in a forest that has sets */
};

/* What a leaf gives to one target. */
typedef struct fr_vote {
    double weight;
    uint32_t target;
    uint32_t count; /* in a leaf's first vote: how many it has */
} fr_vote;

typedef struct fr_tree {
    uint32_t root;
    uint32_t target;     /* if the forest has no votes */
    uint32_t lead_depth; /* the steps that are taken before looking whether a walk has ended */
    bool is_deeper;      /* than that */
} fr_tree;

typedef struct fr_forest {
    fr_scoring scoring;
    fr_aggregate aggregate;
    size_t target_count; /* they fill the last columns of the scores */
    const double *bases; /* added to each target; may be NULL */

    const fr_key_column *columns;
    const uint32_t *nodes;
    const fr_tree *trees;
    size_t column_count, word_count, tree_count;
    bool has_sets;

    /* A leaf holds the position of its first vote. NULL if each tree adds floats to one target:
     * then a leaf holds its float. */
    const fr_vote *votes;

    size_t row_steps; /* an estimate, over all trees */
} fr_forest;

static inline bool fr_forest_adds(const fr_forest *forest) {
    return forest->aggregate <= FR_AGGREGATE_SUM;
}

/* The `run` of every operator whose attributes are a forest. */
fr_status fr_forest_run(fr_call *call);

#endif
