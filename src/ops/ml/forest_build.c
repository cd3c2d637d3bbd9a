/* Compiles tests into nodes, and checks that every walk ends. */
#include <stdlib.h>

#include "ops/ml/forest.h"

/* Of nodes, votes and features, so that their indices take 32 bits. */
#define MOST_ITEMS ((size_t)INT32_MAX)

/* Cycles for one step of a walk, and for adding up a leaf (Zen 3). */
#define STEP_COST 4

static fr_status check_size(fr_forest_draft *draft, size_t count, const char *what) {
    if (count <= MOST_ITEMS)
        return FR_OK;
    return fr_fail(draft->parser->err, FR_INVALID_GRAPH, "has more than %zu %s", MOST_ITEMS, what);
}

fr_status fr_forest_reserve(fr_forest_draft *draft, size_t node_count, size_t equality_count) {
    draft->node_capacity = fr_size_add(node_count, fr_size_mul(equality_count, 2));
    FR_TRY(check_size(draft, draft->node_capacity, "nodes"));
    draft->nodes = FR_NEW(draft->lasting, fr_tree_node, draft->node_capacity);
    if (!draft->nodes)
        return fr_out_of_memory(draft->parser->err);
    draft->node_count = node_count;
    for (uint32_t i = 0; i < node_count; i++)
        draft->nodes[i] = (fr_tree_node){.next = {i, i, i}};
    return FR_OK;
}

/* x < limit exactly when x <= just_below(limit). Nothing is at most NaN. */
static double just_below(double limit) {
    return limit == -INFINITY ? NAN : nextafter(limit, -INFINITY);
}

static fr_tree_node make_test(const fr_branch *branch, double threshold, uint32_t at_most,
                              uint32_t above) {
    const uint32_t missing = branch->missing_is_true ? branch->if_true : branch->if_false;
    return (fr_tree_node){.threshold = threshold,
                          .feature = (uint32_t)branch->feature,
                          .next = {at_most, above, missing}};
}

static uint32_t add_node(fr_forest_draft *draft, fr_tree_node node) {
    draft->nodes[draft->node_count] = node;
    return (uint32_t)draft->node_count++;
}

/* The top of a binary search among some sorted values; the rest of it goes into new nodes. */
static fr_tree_node make_search(fr_forest_draft *draft, const fr_branch *branch,
                                const double *values, size_t count) {
    const bool is_negated = branch->mode == FR_BRANCH_NEQ;
    const uint32_t found = is_negated ? branch->if_false : branch->if_true;
    const uint32_t absent = is_negated ? branch->if_true : branch->if_false;
    if (!count)
        return make_test(branch, 0, absent, absent);
    const size_t middle = count / 2, upper_count = count - middle - 1;
    const uint32_t lower =
        middle ? add_node(draft, make_search(draft, branch, values, middle)) : absent;
    const uint32_t upper =
        upper_count ? add_node(draft, make_search(draft, branch, values + middle + 1, upper_count))
                    : absent;
    const uint32_t not_lower = add_node(draft, make_test(branch, values[middle], found, upper));
    return make_test(branch, just_below(values[middle]), lower, not_lower);
}

static int compare_doubles(const void *a, const void *b) {
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static fr_tree_node compile_branch(fr_forest_draft *draft, const fr_branch *branch) {
    size_t count = 0; /* of the values that anything can compare with */
    for (size_t i = 0; i < branch->value_count; i++)
        if (!isnan(branch->values[i]))
            branch->values[count++] = branch->values[i];
    if (!count || branch->mode >= FR_BRANCH_EQ) {
        if (count > 1)
            qsort(branch->values, count, sizeof(double), compare_doubles);
        return make_search(draft, branch, branch->values, count);
    }
    const bool equal_is_above = branch->mode == FR_BRANCH_LT || branch->mode == FR_BRANCH_GTE;
    const double threshold = equal_is_above ? just_below(branch->values[0]) : branch->values[0];
    if (branch->mode == FR_BRANCH_LEQ || branch->mode == FR_BRANCH_LT)
        return make_test(branch, threshold, branch->if_true, branch->if_false);
    return make_test(branch, threshold, branch->if_false, branch->if_true);
}

static fr_status report_cycle(fr_forest_draft *draft) {
    return fr_fail(draft->parser->err, FR_INVALID_GRAPH, "the branches of a tree form a cycle");
}

fr_status fr_forest_set_branch(fr_forest_draft *draft, uint32_t node, const fr_branch *branch) {
    FR_TRY(fr_attr_expect_below(draft->parser, "nodes_featureids", branch->feature, MOST_ITEMS));
    if (branch->if_true == node || branch->if_false == node)
        return report_cycle(draft);
    fr_scoring *scoring = &draft->forest->scoring;
    scoring->least_features = FR_MAX(scoring->least_features, (size_t)branch->feature + 1);
    const fr_tree_node compiled = compile_branch(draft, branch);
    draft->nodes[node] = compiled;
    return FR_OK;
}

fr_status fr_forest_add_vote(fr_forest_draft *draft, fr_vote vote) {
    /* Most weights of a random forest's leaves are zero. */
    if (vote.weight == 0 && fr_forest_adds(draft->forest))
        return FR_OK;
    return FR_PUSH(draft->parser->arena, &draft->votes, vote)
               ? check_size(draft, draft->votes.count, "weights")
               : fr_out_of_memory(draft->parser->err);
}

fr_status fr_forest_add_tree(fr_forest_draft *draft, uint32_t root) {
    return FR_PUSH(draft->parser->arena, &draft->trees, (fr_tree){.root = root})
               ? FR_OK
               : fr_out_of_memory(draft->parser->err);
}

static bool is_leaf(const fr_forest_draft *draft, uint32_t node) {
    return draft->nodes[node].next[0] == node;
}

/* Lists each node after all that lead to it; those on or behind a cycle are left out. Uses up
 * `parent_counts`, which starts zeroed. */
static size_t sort_nodes(const fr_forest_draft *draft, uint32_t *parent_counts, uint32_t *order) {
    for (uint32_t node = 0; node < draft->node_count; node++)
        for (int side = 0; side < FR_SIDE_COUNT && !is_leaf(draft, node); side++)
            parent_counts[draft->nodes[node].next[side]]++;
    size_t count = 0;
    for (uint32_t node = 0; node < draft->node_count; node++)
        if (!parent_counts[node])
            order[count++] = node;
    for (size_t i = 0; i < count; i++)
        for (int side = 0; side < FR_SIDE_COUNT && !is_leaf(draft, order[i]); side++) {
            const uint32_t child = draft->nodes[order[i]].next[side];
            if (--parent_counts[child] == 0)
                order[count++] = child;
        }
    return count;
}

static fr_status measure_trees(fr_forest_draft *draft) {
    fr_forest *forest = draft->forest;
    uint32_t *depths = FR_NEW(draft->parser->arena, uint32_t, draft->node_count);
    uint32_t *order = FR_NEW(draft->parser->arena, uint32_t, draft->node_count);
    fr_tree *trees = FR_NEW(draft->lasting, fr_tree, draft->trees.count);
    if (!depths || !order || !trees)
        return fr_out_of_memory(draft->parser->err);
    if (sort_nodes(draft, depths, order) < draft->node_count)
        return report_cycle(draft);
    for (size_t i = draft->node_count; i--;) {
        const uint32_t node = order[i];
        for (int side = 0; side < FR_SIDE_COUNT && !is_leaf(draft, node); side++)
            depths[node] = FR_MAX(depths[node], depths[draft->nodes[node].next[side]] + 1);
    }
    forest->row_cost = forest->target_count;
    for (size_t i = 0; i < draft->trees.count; i++) {
        const uint32_t root = draft->trees.items[i].root;
        trees[i] = (fr_tree){root, depths[root]};
        forest->row_cost = fr_size_add(forest->row_cost, fr_size_mul(depths[root] + 1, STEP_COST));
    }
    forest->trees = trees;
    forest->tree_count = draft->trees.count;
    return FR_OK;
}

/* Groups the votes by leaf, keeping their order. */
static fr_status place_votes(fr_forest_draft *draft) {
    const fr_vote *given = draft->votes.items;
    if (draft->forest->target_count == 1 && fr_forest_adds(draft->forest)) {
        for (size_t i = 0; i < draft->votes.count; i++)
            draft->nodes[given[i].leaf].weight += given[i].weight;
        return FR_OK;
    }
    fr_vote *votes = FR_NEW(draft->lasting, fr_vote, draft->votes.count);
    if (!votes)
        return fr_out_of_memory(draft->parser->err);
    for (size_t i = 0; i < draft->votes.count; i++)
        draft->nodes[given[i].leaf].vote_count++;
    for (uint32_t node = 0, end = 0; node < draft->node_count; node++)
        if (is_leaf(draft, node))
            draft->nodes[node].first_vote = end += draft->nodes[node].vote_count;
    for (size_t i = draft->votes.count; i--;)
        votes[--draft->nodes[given[i].leaf].first_vote] = given[i];
    draft->forest->votes = votes;
    return FR_OK;
}

fr_status fr_forest_build(fr_parser *parser, fr_forest *forest,
                          fr_status (*read)(fr_forest_draft *draft)) {
    /* The attributes are several times the size of the forest, and of no use afterwards. */
    fr_arena brief = fr_arena_make(parser->arena->allocator);
    fr_forest_draft draft = {.forest = forest, .parser = parser, .lasting = parser->arena};
    parser->arena = &brief;
    forest->scoring.least_features = 1; /* leaves read the first */
    forest->scoring.most_features = SIZE_MAX;
    fr_status status = read(&draft);
    if (status == FR_OK)
        status = measure_trees(&draft);
    if (status == FR_OK)
        status = place_votes(&draft);
    forest->nodes = draft.nodes;
    parser->arena = draft.lasting;
    fr_arena_deinit(&brief);
    return status;
}
