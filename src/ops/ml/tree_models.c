/* TreeEnsembleClassifier and TreeEnsembleRegressor, whose nodes come in any order and are known by
 * a tree id and a node id. */
#include "ops/ml/forest_build.h"
#include "ops/ml/lookup.h"
#include "ops/registry.h"

#define LEAF FR_BRANCH_MEMBER /* which these operators lack */

typedef struct given_node {
    fr_branch_mode mode;
    uint32_t if_true, if_false; /* positions in the list */
    uint32_t parent_count;
    bool is_merged; /* into its parent's test of membership */
} given_node;

typedef struct node_lists {
    size_t count, branch_count, equality_count;
    fr_ints trees, ids, features, missing_is_true;
    fr_doubles thresholds;
    fr_number_table positions; /* by both ids */
    given_node *nodes;
} node_lists;

/* The attributes that list the weights of the leaves. */
typedef struct weight_names {
    const char *trees, *nodes, *targets, *floats, *tensor;
} weight_names;

static const weight_names class_names = {"class_treeids", "class_nodeids", "class_ids",
                                         "class_weights", "class_weights_as_tensor"};
static const weight_names target_names = {"target_treeids", "target_nodeids", "target_ids",
                                          "target_weights", "target_weights_as_tensor"};

static fr_status read_ints(fr_parser *parser, const char *name, size_t count, fr_ints *ints) {
    *ints = fr_attr_ints(parser, name);
    return fr_attr_expect_count(parser, name, ints->count, count);
}

static bool join_ids(int64_t tree, int64_t id, uint64_t *key) {
    *key = (uint64_t)(uint32_t)tree << 32 | (uint32_t)id;
    return tree == (int32_t)tree && id == (int32_t)id;
}

static fr_status find_node(fr_parser *parser, const node_lists *lists, const char *name,
                           int64_t tree, int64_t id, uint32_t *position) {
    uint64_t key;
    *position =
        join_ids(tree, id, &key) ? fr_number_table_get(&lists->positions, key) : FR_NOT_FOUND;
    if (*position != FR_NOT_FOUND)
        return FR_OK;
    return fr_fail(parser->err, FR_INVALID_GRAPH,
                   "attribute '%s' names node %" PRId64 " of tree %" PRId64
                   ", which does not exist",
                   name, id, tree);
}

static fr_status index_nodes(fr_parser *parser, node_lists *lists) {
    FR_TRY(fr_number_table_init(&lists->positions, parser->arena, lists->count, parser->err));
    for (size_t i = 0; i < lists->count; i++) {
        const int64_t tree = lists->trees.items[i], id = lists->ids.items[i];
        uint64_t key;
        uint32_t *slot =
            join_ids(tree, id, &key) ? fr_number_table_slot(&lists->positions, key) : NULL;
        if (!slot || *slot != FR_NOT_FOUND)
            return fr_fail(parser->err, FR_INVALID_GRAPH, "node %" PRId64 " of tree %" PRId64 " %s",
                           id, tree, slot ? "is listed twice" : "has an id beyond 32 bits");
        *slot = (uint32_t)i;
    }
    return FR_OK;
}

static fr_status parse_mode(fr_parser *parser, const char *text, fr_branch_mode *mode) {
    static const char *const names[] = {[FR_BRANCH_LEQ] = "BRANCH_LEQ",
                                        [FR_BRANCH_LT] = "BRANCH_LT",
                                        [FR_BRANCH_GTE] = "BRANCH_GTE",
                                        [FR_BRANCH_GT] = "BRANCH_GT",
                                        [FR_BRANCH_EQ] = "BRANCH_EQ",
                                        [FR_BRANCH_NEQ] = "BRANCH_NEQ",
                                        [LEAF] = "LEAF"};
    for (size_t i = 0; i < FR_COUNT_OF(names); i++) {
        *mode = (fr_branch_mode)i;
        if (text[0] == names[i][0] && strcmp(text, names[i]) == 0)
            return FR_OK;
    }
    return fr_fail(parser->err, FR_INVALID_GRAPH,
                   "attribute 'nodes_modes' holds '%s', which is not a known mode", text);
}

static fr_status link_nodes(fr_parser *parser, node_lists *lists) {
    const fr_strings modes = fr_attr_strings(parser, "nodes_modes");
    fr_ints true_ids, false_ids;
    FR_TRY(fr_attr_expect_count(parser, "nodes_modes", modes.count, lists->count));
    FR_TRY(read_ints(parser, "nodes_truenodeids", lists->count, &true_ids));
    FR_TRY(read_ints(parser, "nodes_falsenodeids", lists->count, &false_ids));
    lists->nodes = FR_NEW(parser->arena, given_node, lists->count);
    if (!lists->nodes)
        return fr_out_of_memory(parser->err);
    for (size_t i = 0; i < lists->count; i++) {
        given_node *node = &lists->nodes[i];
        FR_TRY(parse_mode(parser, modes.items[i].data, &node->mode));
        if (node->mode == LEAF)
            continue;
        const int64_t tree = lists->trees.items[i];
        FR_TRY(
            find_node(parser, lists, "nodes_truenodeids", tree, true_ids.items[i], &node->if_true));
        FR_TRY(find_node(parser, lists, "nodes_falsenodeids", tree, false_ids.items[i],
                         &node->if_false));
        lists->nodes[node->if_true].parent_count++;
        lists->nodes[node->if_false].parent_count++;
        lists->branch_count++;
        lists->equality_count += node->mode >= FR_BRANCH_EQ;
    }
    return FR_OK;
}

static fr_status read_nodes(fr_parser *parser, node_lists *lists) {
    fr_attr_ignore(parser, "nodes_hitrates");
    fr_attr_ignore(parser, "nodes_hitrates_as_tensor");
    lists->trees = fr_attr_ints(parser, "nodes_treeids");
    lists->missing_is_true = fr_attr_ints(parser, "nodes_missing_value_tracks_true");
    const size_t count = lists->count = lists->trees.count;
    FR_TRY(read_ints(parser, "nodes_nodeids", count, &lists->ids));
    FR_TRY(read_ints(parser, "nodes_featureids", count, &lists->features));
    FR_TRY(fr_attr_doubles(parser, "nodes_values", "nodes_values_as_tensor", &lists->thresholds));
    FR_TRY(fr_attr_expect_count(parser, "nodes_values", lists->thresholds.count, count));
    FR_TRY(index_nodes(parser, lists));
    return link_nodes(parser, lists);
}

/* Exporters spell a categorical split as a chain of equalities with one true branch. Only links
 * that lead forwards are merged, so that no cycle can vanish. */
static void mark_chains(node_lists *lists) {
    for (size_t i = 0; i < lists->count; i++) {
        const given_node *node = &lists->nodes[i];
        given_node *next = &lists->nodes[node->if_false];
        if (node->mode == FR_BRANCH_EQ && next->mode == FR_BRANCH_EQ && next->parent_count == 1 &&
            next->if_true == node->if_true && node->if_false > i &&
            lists->features.items[node->if_false] == lists->features.items[i])
            next->is_merged = true;
    }
}

/* The branch's values go to `*room`, which moves past them. */
static fr_status add_branch(fr_forest_draft *draft, const node_lists *lists, uint32_t first,
                            double **room) {
    fr_branch branch = {.mode = lists->nodes[first].mode,
                        .feature = lists->features.items[first],
                        .values = *room,
                        .if_true = lists->nodes[first].if_true,
                        .if_false = first};
    do {
        const uint32_t link = branch.if_false;
        branch.values[branch.value_count++] = lists->thresholds.items[link];
        branch.missing_is_true |=
            link < lists->missing_is_true.count && lists->missing_is_true.items[link];
        branch.if_false = lists->nodes[link].if_false;
    } while (lists->nodes[branch.if_false].is_merged);
    *room += branch.value_count;
    return fr_forest_set_branch(draft, first, &branch);
}

/* A tree's root is the first of its nodes that has no parent. One without a root has a cycle,
 * which the forest reports. */
static fr_status add_roots(fr_forest_draft *draft, const node_lists *lists) {
    fr_parser *parser = draft->parser;
    size_t orphan_count = 0;
    for (size_t i = 0; i < lists->count; i++)
        orphan_count += !lists->nodes[i].parent_count;
    fr_number_table roots;
    FR_TRY(fr_number_table_init(&roots, parser->arena, orphan_count, parser->err));
    for (uint32_t i = 0; i < lists->count; i++) {
        if (lists->nodes[i].parent_count)
            continue;
        uint32_t *root = fr_number_table_slot(&roots, (uint64_t)lists->trees.items[i]);
        if (*root == FR_NOT_FOUND)
            FR_TRY(fr_forest_add_tree(draft, *root = i));
    }
    return FR_OK;
}

/* With two classes and weights for only one, that one's score decides, as in ONNX Runtime: it is a
 * probability if no weight is negative, and else a margin. Weights for class 0 alone stand for the
 * second class, and the first gets the counterpart. */
static void detect_single_score(fr_forest *forest, fr_ints classes, fr_doubles weights) {
    if (forest->scoring.labels.count != 2 || !classes.count)
        return;
    bool is_probability = true;
    for (size_t i = 0; i < classes.count; i++) {
        if (classes.items[i] != classes.items[0])
            return;
        is_probability &= weights.items[i] >= 0;
    }
    fr_scoring_mirror(&forest->scoring, is_probability);
    forest->scoring.is_mirrored = classes.items[0] == 0;
    forest->target_count = forest->scoring.is_mirrored ? 1 : 2;
}

static fr_status add_weights(fr_forest_draft *draft, const node_lists *lists) {
    fr_parser *parser = draft->parser;
    const weight_names *names = parser->op->variant;
    const fr_ints targets = fr_attr_ints(parser, names->targets);
    fr_ints trees, ids;
    fr_doubles weights;
    FR_TRY(read_ints(parser, names->trees, targets.count, &trees));
    FR_TRY(read_ints(parser, names->nodes, targets.count, &ids));
    FR_TRY(fr_attr_doubles(parser, names->floats, names->tensor, &weights));
    FR_TRY(fr_attr_expect_count(parser, names->floats, weights.count, targets.count));
    detect_single_score(draft->forest, targets, weights);
    for (size_t i = 0; i < targets.count; i++) {
        fr_draft_vote vote = {.weight = weights.items[i], .target = (uint32_t)targets.items[i]};
        FR_TRY(fr_attr_expect_below(parser, names->targets, targets.items[i],
                                    draft->forest->target_count));
        FR_TRY(find_node(parser, lists, names->nodes, trees.items[i], ids.items[i], &vote.leaf));
        if (lists->nodes[vote.leaf].mode == LEAF) /* old exporters gave branches weights too */
            FR_TRY(fr_forest_add_vote(draft, vote));
    }
    return FR_OK;
}

static fr_status read_trees(fr_forest_draft *draft) {
    node_lists lists = {0};
    FR_TRY(read_nodes(draft->parser, &lists));
    draft->tree_ids = lists.trees.items;
    draft->node_ids = lists.ids.items;
    FR_TRY(fr_forest_reserve(draft, lists.count, lists.branch_count, lists.equality_count));
    double *values = FR_NEW(draft->parser->arena, double, lists.branch_count);
    if (!values)
        return fr_out_of_memory(draft->parser->err);
    mark_chains(&lists);
    for (uint32_t i = 0; i < lists.count; i++)
        if (lists.nodes[i].mode != LEAF && !lists.nodes[i].is_merged)
            FR_TRY(add_branch(draft, &lists, i, &values));
    FR_TRY(add_roots(draft, &lists));
    return add_weights(draft, &lists);
}

/* Two classes may have one base value, which is the first's. */
static fr_status read_bases(fr_parser *parser, fr_forest *forest) {
    fr_doubles bases;
    FR_TRY(fr_attr_doubles(parser, "base_values", "base_values_as_tensor", &bases));
    if (!bases.count)
        return FR_OK;
    if (bases.count == 1 && forest->scoring.labels.count == 2) {
        const double both[] = {bases.items[0], 0};
        forest->bases = fr_arena_copy(parser->arena, both, sizeof both);
        return forest->bases ? FR_OK : fr_out_of_memory(parser->err);
    }
    forest->bases = bases.items;
    return fr_attr_expect_count(parser, "base_values", bases.count, forest->scoring.columns);
}

static fr_status tree_model_parse(fr_parser *parser, void *attrs) {
    fr_forest *forest = attrs;
    const bool is_classifier = parser->op == &fr_op_tree_ensemble_classifier;
    FR_TRY(fr_scoring_parse(parser, is_classifier ? "classlabels_int64s" : NULL, &forest->scoring));
    forest->aggregate = FR_AGGREGATE_SUM;
    if (!is_classifier) {
        forest->aggregate = (fr_aggregate)fr_attr_choice(parser, "aggregate_function",
                                                         "AVERAGE|SUM|MIN|MAX", FR_AGGREGATE_SUM);
        forest->scoring.columns = (size_t)fr_attr_int_in(parser, "n_targets", 1, 1, INT32_MAX);
    }
    forest->target_count = forest->scoring.columns;
    FR_TRY(read_bases(parser, forest));
    return fr_forest_build(parser, forest, read_trees);
}

#define TREE_MODEL_OP(op_name, output_count, names)                                                \
    {                                                                                              \
        .name = (op_name),                                                                         \
        .domain = FR_DOMAIN_ML,                                                                    \
        .since_opset = 1,                                                                          \
        .inputs = {1, 1},                                                                          \
        .outputs = {output_count, output_count},                                                   \
        .attrs_size = sizeof(fr_forest),                                                           \
        .variant = (names),                                                                        \
        .parse = tree_model_parse,                                                                 \
        .infer = fr_scoring_infer,                                                                 \
        .run = fr_forest_run,                                                                      \
    }

const fr_op fr_op_tree_ensemble_classifier =
    TREE_MODEL_OP("TreeEnsembleClassifier", 2, &class_names);
const fr_op fr_op_tree_ensemble_regressor =
    TREE_MODEL_OP("TreeEnsembleRegressor", 1, &target_names);
