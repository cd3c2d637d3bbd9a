/* The engine of the tree ensembles.
 *
 * Every kind of test is compiled into one kind of node, "is the feature at most this, above it, or
 * missing?", and a leaf is a node that leads to itself. So a step takes no branch, and several
 * walks advance together, hiding each other's latency. Trees may share nodes.
 *
 * Scores add up as doubles in the order of the trees, whatever the batch size and thread count. */
#ifndef FR_OPS_ML_FOREST_H
#define FR_OPS_ML_FOREST_H

#include "ops/ml/attributes.h"
#include "ops/ml/scores.h"

/* The numbers of these two are TreeEnsemble's. */
typedef enum fr_aggregate {
    FR_AGGREGATE_AVERAGE,
    FR_AGGREGATE_SUM,
    FR_AGGREGATE_MIN,
    FR_AGGREGATE_MAX
} fr_aggregate;

typedef enum fr_branch_mode {
    FR_BRANCH_LEQ,
    FR_BRANCH_LT,
    FR_BRANCH_GTE,
    FR_BRANCH_GT,
    FR_BRANCH_EQ,
    FR_BRANCH_NEQ,
    FR_BRANCH_MEMBER,
    FR_BRANCH_MODE_COUNT
} fr_branch_mode;

typedef enum fr_side { FR_AT_MOST, FR_ABOVE, FR_MISSING, FR_SIDE_COUNT } fr_side;

typedef struct fr_tree_node {
    union {
        double threshold;
        double weight; /* of a leaf, if the forest has no votes */
        struct {
            uint32_t first_vote, vote_count;
        };
    };
    uint32_t feature;
    uint32_t next[FR_SIDE_COUNT];
} fr_tree_node;

/* What a leaf gives to one target. */
typedef struct fr_vote {
    double weight;
    uint32_t target;
    uint32_t leaf;
} fr_vote;

typedef struct fr_tree {
    uint32_t root, depth;
} fr_tree;

typedef struct fr_forest {
    fr_scoring scoring;
    fr_aggregate aggregate;
    size_t target_count; /* they fill the last columns of the scores */
    const double *bases; /* added to each target; may be NULL */
    const fr_tree_node *nodes;
    const fr_vote *votes; /* NULL if the leaves add up to a single target */
    const fr_tree *trees;
    size_t tree_count;
    size_t row_cost;
} fr_forest;

static inline bool fr_forest_adds(const fr_forest *forest) {
    return forest->aggregate <= FR_AGGREGATE_SUM;
}

/* The `run` of every operator whose attributes are a forest. */
fr_status fr_forest_run(fr_call *call);

/* ---- Building ---- */

typedef struct fr_forest_draft {
    fr_forest *forest;
    fr_parser *parser; /* its arena lasts only as long as the draft */
    fr_arena *lasting;
    fr_tree_node *nodes;
    size_t node_count, node_capacity;
    FR_VECTOR(fr_vote) votes;
    FR_VECTOR(fr_tree) trees;
} fr_forest_draft;

typedef struct fr_branch {
    fr_branch_mode mode;
    int64_t feature;
    double *values; /* the threshold, or the members, which get sorted */
    size_t value_count;
    uint32_t if_true, if_false;
    bool missing_is_true;
} fr_branch;

/* Calls `read`, which describes the trees with the functions below, then checks and completes them,
 * in time linear in their size. */
fr_status fr_forest_build(fr_parser *parser, fr_forest *forest,
                          fr_status (*read)(fr_forest_draft *draft));

/* Makes nodes [0, node_count), all leaves so far. `equality_count` is at least the number of values
 * in all tests of equality and membership. */
fr_status fr_forest_reserve(fr_forest_draft *draft, size_t node_count, size_t equality_count);

fr_status fr_forest_set_branch(fr_forest_draft *draft, uint32_t node, const fr_branch *branch);
fr_status fr_forest_add_vote(fr_forest_draft *draft, fr_vote vote);
fr_status fr_forest_add_tree(fr_forest_draft *draft, uint32_t root);

#endif
