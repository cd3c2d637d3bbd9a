/* TreeEnsemble, whose branches and leaves are two lists that refer to each other by position. In
 * the forest, the leaves follow the branches. */
#include "ops/ml/forest_build.h"
#include "ops/registry.h"

/* The true or the false children of all branches. */
typedef struct children {
    const char *ids_name;
    fr_ints ids, are_leaves;
} children;

typedef struct branch_lists {
    size_t count, leaf_count;
    fr_ints features, missing_is_true;
    fr_doubles modes, thresholds;
    fr_doubles members; /* sets, each ended by NaN */
    children if_true, if_false;
} branch_lists;

static fr_status read_children(fr_parser *parser, const char *ids_name, const char *leaves_name,
                               size_t count, children *side) {
    *side = (children){ids_name, fr_attr_ints(parser, ids_name), fr_attr_ints(parser, leaves_name)};
    FR_TRY(fr_attr_expect_count(parser, ids_name, side->ids.count, count));
    return fr_attr_expect_count(parser, leaves_name, side->are_leaves.count, count);
}

static fr_status read_branch_lists(fr_parser *parser, branch_lists *lists) {
    fr_attr_ignore(parser, "nodes_hitrates");
    fr_attr_require(parser, "nodes_featureids");
    lists->features = fr_attr_ints(parser, "nodes_featureids");
    lists->missing_is_true = fr_attr_ints(parser, "nodes_missing_value_tracks_true");
    const size_t count = lists->count = lists->features.count;
    FR_TRY(fr_attr_doubles(parser, NULL, "nodes_modes", &lists->modes));
    FR_TRY(fr_attr_doubles(parser, NULL, "nodes_splits", &lists->thresholds));
    FR_TRY(fr_attr_doubles(parser, NULL, "membership_values", &lists->members));
    FR_TRY(fr_attr_expect_count(parser, "nodes_modes", lists->modes.count, count));
    FR_TRY(fr_attr_expect_count(parser, "nodes_splits", lists->thresholds.count, count));
    if (lists->missing_is_true.count)
        FR_TRY(fr_attr_expect_count(parser, "nodes_missing_value_tracks_true",
                                    lists->missing_is_true.count, count));
    FR_TRY(read_children(parser, "nodes_truenodeids", "nodes_trueleafs", count, &lists->if_true));
    return read_children(parser, "nodes_falsenodeids", "nodes_falseleafs", count, &lists->if_false);
}

static fr_status find_child(fr_parser *parser, const branch_lists *lists, const children *side,
                            size_t branch, uint32_t *child) {
    const int64_t id = side->ids.items[branch];
    const bool is_leaf = side->are_leaves.items[branch] != 0;
    *child = (uint32_t)((uint64_t)id + (is_leaf ? lists->count : 0));
    if ((uint64_t)id < (is_leaf ? lists->leaf_count : lists->count))
        return FR_OK;
    return fr_fail(parser->err, FR_INVALID_GRAPH,
                   "attribute '%s' leads from node %zu to %s %" PRId64 ", which does not exist",
                   side->ids_name, branch, is_leaf ? "leaf" : "node", id);
}

/* Moves the next set from `members` to the branch. */
static fr_status take_set(fr_parser *parser, fr_doubles *members, fr_branch *branch) {
    if (!members->count)
        return fr_fail(parser->err, FR_INVALID_GRAPH,
                       "attribute 'membership_values' has fewer sets than there are tests of "
                       "membership");
    size_t size = 0;
    while (size < members->count && !isnan(members->items[size]))
        size++;
    branch->values = members->items;
    branch->value_count = size;
    const size_t taken = FR_MIN(size + 1, members->count);
    *members = (fr_doubles){members->items + taken, members->count - taken};
    return FR_OK;
}

static fr_status add_branch(fr_forest_draft *draft, branch_lists *lists, uint32_t index) {
    fr_parser *parser = draft->parser;
    const double mode = lists->modes.items[index];
    if (!(mode >= 0 && mode < FR_BRANCH_MODE_COUNT))
        return fr_fail(parser->err, FR_INVALID_GRAPH,
                       "attribute 'nodes_modes' holds %g, which is outside [0, %d)", mode,
                       FR_BRANCH_MODE_COUNT);
    fr_branch branch = {.mode = (fr_branch_mode)mode,
                        .feature = lists->features.items[index],
                        .values = &lists->thresholds.items[index],
                        .value_count = 1,
                        .missing_is_true =
                            lists->missing_is_true.count && lists->missing_is_true.items[index]};
    FR_TRY(find_child(parser, lists, &lists->if_true, index, &branch.if_true));
    FR_TRY(find_child(parser, lists, &lists->if_false, index, &branch.if_false));
    if (branch.mode == FR_BRANCH_MEMBER)
        FR_TRY(take_set(parser, &lists->members, &branch));
    return fr_forest_set_branch(draft, index, &branch);
}

/* Without "n_targets", there are as many as the leaves name. */
static fr_status add_leaves(fr_forest_draft *draft, fr_ints targets, size_t first_node) {
    fr_parser *parser = draft->parser;
    fr_doubles weights;
    FR_TRY(fr_attr_doubles(parser, NULL, "leaf_weights", &weights));
    const size_t declared = (size_t)fr_attr_int_in(parser, "n_targets", 0, 1, INT32_MAX);
    FR_TRY(fr_attr_expect_count(parser, "leaf_weights", weights.count, targets.count));
    size_t target_count = FR_MAX(declared, 1);
    for (size_t i = 0; i < targets.count; i++) {
        FR_TRY(fr_attr_expect_below(parser, "leaf_targetids", targets.items[i],
                                    declared ? declared : INT32_MAX));
        const fr_draft_vote vote = {weights.items[i], (uint32_t)targets.items[i],
                                    (uint32_t)(first_node + i)};
        FR_TRY(fr_forest_add_vote(draft, vote));
        target_count = FR_MAX(target_count, (size_t)vote.target + 1);
    }
    draft->forest->scoring.columns = draft->forest->target_count = target_count;
    return FR_OK;
}

static fr_status read_trees(fr_forest_draft *draft) {
    fr_parser *parser = draft->parser;
    fr_attr_require(parser, "tree_roots");
    const fr_ints roots = fr_attr_ints(parser, "tree_roots");
    const fr_ints targets = fr_attr_ints(parser, "leaf_targetids");
    branch_lists lists = {.leaf_count = targets.count};
    FR_TRY(read_branch_lists(parser, &lists));

    size_t equality_count = lists.members.count;
    for (size_t i = 0; i < lists.count; i++)
        equality_count += lists.modes.items[i] >= FR_BRANCH_EQ;
    FR_TRY(fr_forest_reserve(draft, lists.count + lists.leaf_count, lists.count, equality_count));
    for (uint32_t i = 0; i < lists.count; i++)
        FR_TRY(add_branch(draft, &lists, i));
    for (size_t i = 0; i < roots.count; i++) {
        FR_TRY(fr_attr_expect_below(parser, "tree_roots", roots.items[i], lists.count));
        FR_TRY(fr_forest_add_tree(draft, (uint32_t)roots.items[i]));
    }
    return add_leaves(draft, targets, lists.count);
}

static fr_status tree_ensemble_parse(fr_parser *parser, void *attrs) {
    fr_forest *forest = attrs;
    forest->aggregate = (fr_aggregate)fr_attr_int_in(parser, "aggregate_function", FR_AGGREGATE_SUM,
                                                     0, FR_AGGREGATE_MAX);
    forest->scoring.transform = (fr_transform)fr_attr_int_in(
        parser, "post_transform", FR_TRANSFORM_NONE, 0, FR_TRANSFORM_PROBIT);
    return fr_forest_build(parser, forest, read_trees);
}

static fr_status tree_ensemble_infer(fr_inference *inference) {
    FR_TRY(fr_expect_dtype(inference, 0, FR_FLOATS & ~FR_ONLY(FR_BFLOAT16)));
    FR_TRY(fr_scoring_infer(inference));
    inference->outputs[0].dtype = inference->inputs[0]->dtype;
    return FR_OK;
}

const fr_op fr_op_tree_ensemble = {
    .name = "TreeEnsemble",
    .domain = FR_DOMAIN_ML,
    .since_opset = 5,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .attrs_size = sizeof(fr_forest),
    .parse = tree_ensemble_parse,
    .infer = tree_ensemble_infer,
    .run = fr_forest_run,
};
