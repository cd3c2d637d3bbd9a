/* How an operator describes its trees, to get a forest. */
#ifndef FR_OPS_ML_FOREST_BUILD_H
#define FR_OPS_ML_FOREST_BUILD_H

#include "ops/ml/attributes.h"
#include "ops/ml/forest.h"

/* The numbers are TreeEnsemble's. */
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

typedef struct fr_branch {
    double *values; /* the threshold, or the members, which get sorted; they outlast the draft */
    size_t value_count;
    int64_t feature;
    uint32_t if_true, if_false;
    fr_branch_mode mode;
    bool missing_is_true;
} fr_branch;

typedef struct fr_draft_branch {
    fr_branch branch;
    uint32_t node;
} fr_draft_branch;

typedef struct fr_draft_vote {
    double weight;
    uint32_t target, leaf;
} fr_draft_vote;

/* Leads to next[(keys[column] & mask) > threshold]. A leaf is all zeros. */
typedef struct fr_draft_node {
    uint32_t column, mask, threshold;
    uint32_t next[2];
} fr_draft_node;

typedef struct fr_forest_draft {
    fr_forest *forest;
    fr_parser *parser; /* its arena lasts only as long as the draft */
    fr_arena *lasting;
    const int64_t *tree_ids, *node_ids; /* for messages; NULL if nodes go by their positions */

    fr_draft_node *nodes;
    size_t node_count;
    fr_draft_branch *branches;
    size_t branch_count;
    FR_VECTOR(fr_draft_vote) votes;
    FR_VECTOR(uint32_t) roots;
} fr_forest_draft;

/* Calls `read`, which describes the trees with the functions below, then checks and packs them. */
fr_status fr_forest_build(fr_parser *parser, fr_forest *forest,
                          fr_status (*read)(fr_forest_draft *draft));

/* Makes nodes [0, node_count), all leaves so far, of which `branch_count` may become branches.
 * `member_count` is at least the number of values in all tests of equality and membership. */
fr_status fr_forest_reserve(fr_forest_draft *draft, size_t node_count, size_t branch_count,
                            size_t member_count);

fr_status fr_forest_set_branch(fr_forest_draft *draft, uint32_t node, const fr_branch *branch);
fr_status fr_forest_add_vote(fr_forest_draft *draft, fr_draft_vote vote);
fr_status fr_forest_add_tree(fr_forest_draft *draft, uint32_t root);

/* A stage of fr_forest_build: turns the branches into nodes, and gives the forest its columns. */
fr_status fr_forest_compile_branches(fr_forest_draft *draft);

#endif
