/* Collects a draft, checks that every walk in it ends, and packs it. */
#include "ops/ml/forest_build.h"

/* Of nodes and votes, so that a position among the packed words takes 32 bits. */
#define MOST_ITEMS ((size_t)1 << 28)

/* Looking for the walks that go on costs about two steps. */
#define LEAST_SAVED_STEPS 3

/* In place of the one target of all votes below a node. */
#define NO_TARGET UINT32_MAX
#define MIXED_TARGETS (UINT32_MAX - 1)

typedef enum progress { UNSEEN, ON_PATH, DONE } progress;

/* What lies at and below a node. */
typedef struct subtree {
    uint32_t depth;
    uint32_t leaf_count; /* a shared leaf counts for each way to it, up to MOST_ITEMS */
    uint32_t target;
    uint32_t children; /* their position among the words, once they have one */
    progress progress;
} subtree;

static fr_status check_size(fr_forest_draft *draft, size_t count, const char *what) {
    if (count <= MOST_ITEMS)
        return FR_OK;
    return fr_fail(draft->parser->err, FR_INVALID_GRAPH, "has more than %zu %s", MOST_ITEMS, what);
}

fr_status fr_forest_reserve(fr_forest_draft *draft, size_t node_count, size_t branch_count,
                            size_t member_count) {
    const size_t capacity = fr_size_add(node_count, fr_size_mul(member_count, 2));
    FR_TRY(check_size(draft, capacity, "nodes"));
    draft->nodes = FR_NEW(draft->parser->arena, fr_draft_node, capacity);
    draft->branches = FR_NEW(draft->parser->arena, fr_draft_branch, branch_count);
    draft->node_count = node_count;
    return draft->nodes && draft->branches ? FR_OK : fr_out_of_memory(draft->parser->err);
}

fr_status fr_forest_set_branch(fr_forest_draft *draft, uint32_t node, const fr_branch *branch) {
    FR_TRY(fr_attr_expect_below(draft->parser, "nodes_featureids", branch->feature, INT32_MAX));
    fr_scoring *scoring = &draft->forest->scoring;
    scoring->least_features = FR_MAX(scoring->least_features, (size_t)branch->feature + 1);
    fr_branch kept = *branch;
    kept.value_count = 0; /* of the values that anything can compare with */
    for (size_t i = 0; i < branch->value_count; i++)
        if (!isnan(branch->values[i]))
            kept.values[kept.value_count++] = branch->values[i];
    draft->branches[draft->branch_count++] = (fr_draft_branch){kept, node};
    return FR_OK;
}

fr_status fr_forest_add_vote(fr_forest_draft *draft, fr_draft_vote vote) {
    /* Most weights of a random forest's leaves are zero. */
    if (vote.weight == 0 && fr_forest_adds(draft->forest))
        return FR_OK;
    return FR_PUSH(draft->parser->arena, &draft->votes, vote)
               ? check_size(draft, draft->votes.count, "weights")
               : fr_out_of_memory(draft->parser->err);
}

fr_status fr_forest_add_tree(fr_forest_draft *draft, uint32_t root) {
    return FR_PUSH(draft->parser->arena, &draft->roots, root)
               ? check_size(draft, draft->roots.count, "trees")
               : fr_out_of_memory(draft->parser->err);
}

static bool is_leaf(const fr_draft_node *node) {
    return node->column == 0;
}

/* ---- Checking and measuring ---- */

static fr_status report_cycle(const fr_forest_draft *draft, uint32_t node) {
    if (!draft->node_ids)
        return fr_fail(draft->parser->err, FR_INVALID_GRAPH,
                       "the branches form a cycle through node %" PRIu32, node);
    return fr_fail(draft->parser->err, FR_INVALID_GRAPH,
                   "the branches form a cycle through node %" PRId64 " of tree %" PRId64,
                   draft->node_ids[node], draft->tree_ids[node]);
}

static uint32_t join_targets(uint32_t a, uint32_t b) {
    if (a == NO_TARGET || b == NO_TARGET)
        return FR_MIN(a, b);
    return a == b ? a : MIXED_TARGETS;
}

static subtree join_subtrees(const subtree *a, const subtree *b) {
    return (subtree){.depth = FR_MAX(a->depth, b->depth) + 1,
                     .leaf_count = (uint32_t)FR_MIN(a->leaf_count + b->leaf_count, MOST_ITEMS),
                     .target = join_targets(a->target, b->target),
                     .progress = DONE};
}

/* A leaf that needs more than one float counts as having mixed targets. */
static void measure_leaves(const fr_forest_draft *draft, subtree *subtrees) {
    for (size_t i = 0; i < draft->node_count; i++)
        if (is_leaf(&draft->nodes[i]))
            subtrees[i] = (subtree){.leaf_count = 1, .target = NO_TARGET, .progress = DONE};
    for (size_t i = 0; i < draft->votes.count; i++) {
        const fr_draft_vote *vote = &draft->votes.items[i];
        uint32_t *target = &subtrees[vote->leaf].target;
        const bool fits = *target == NO_TARGET && (float)vote->weight == vote->weight;
        *target = fits ? vote->target : MIXED_TARGETS;
    }
}

/* Depth first, along an explicit path, since a tree may be as deep as it has nodes. The nodes that
 * compiling added are reached only through a given one, so a cycle closes at a given one. */
static fr_status measure_branches(const fr_forest_draft *draft, subtree *subtrees, uint32_t *path) {
    for (uint32_t start = 0; start < draft->node_count; start++) {
        path[0] = start;
        for (size_t length = subtrees[start].progress == UNSEEN; length;) {
            const uint32_t node = path[length - 1], *next = draft->nodes[node].next;
            const uint32_t child = next[subtrees[next[0]].progress == DONE];
            subtrees[node].progress = ON_PATH;
            if (subtrees[child].progress == ON_PATH)
                return report_cycle(draft, child);
            if (subtrees[child].progress == UNSEEN) {
                path[length++] = child;
            } else {
                subtrees[node] = join_subtrees(&subtrees[next[0]], &subtrees[next[1]]);
                length--;
            }
        }
    }
    return FR_OK;
}

/* Few rows go much deeper than a balanced tree with as many leaves would take them. */
static uint32_t choose_lead_depth(const subtree *tree) {
    uint32_t usual_depth = 2;
    while (((size_t)1 << (usual_depth - 2)) < tree->leaf_count)
        usual_depth++;
    return tree->depth < usual_depth + LEAST_SAVED_STEPS ? tree->depth : usual_depth;
}

/* ---- Packing ---- */

/* Each of these two puts what a leaf gives into its threshold. */
static void place_weights(fr_forest_draft *draft) {
    for (size_t i = 0; i < draft->votes.count; i++) {
        const float weight = (float)draft->votes.items[i].weight;
        memcpy(&draft->nodes[draft->votes.items[i].leaf].threshold, &weight, sizeof weight);
    }
}

/* Groups the votes by leaf, keeping their order. Position 0 serves the leaves that have none. */
static fr_status place_votes(fr_forest_draft *draft) {
    const fr_draft_vote *given = draft->votes.items;
    fr_vote *votes = FR_NEW(draft->lasting, fr_vote, draft->votes.count + 1);
    if (!votes)
        return fr_out_of_memory(draft->parser->err);
    for (size_t i = 0; i < draft->votes.count; i++)
        draft->nodes[given[i].leaf].threshold++;
    for (uint32_t i = 0, end = 1; i < draft->node_count; i++) {
        fr_draft_node *node = &draft->nodes[i];
        if (is_leaf(node) && node->threshold) {
            votes[end].count = node->threshold;
            node->threshold = end += node->threshold;
        }
    }
    for (size_t i = draft->votes.count; i--;) {
        fr_vote *vote = &votes[--draft->nodes[given[i].leaf].threshold];
        vote->weight = given[i].weight;
        vote->target = given[i].target;
    }
    draft->forest->votes = votes;
    return FR_OK;
}

static fr_status place_leaves(fr_forest_draft *draft, const subtree *subtrees) {
    bool needs_votes = !fr_forest_adds(draft->forest);
    for (size_t i = 0; i < draft->roots.count; i++)
        needs_votes |= subtrees[draft->roots.items[i]].target == MIXED_TARGETS;
    if (needs_votes)
        return place_votes(draft);
    place_weights(draft);
    return FR_OK;
}

typedef struct packer {
    const fr_forest_draft *draft;
    subtree *subtrees;
    uint32_t *words;
    uint32_t word_count, pair_words;
    uint32_t *waiting; /* the branches that have room for their children, in that order */
    size_t waiting_count;
} packer;

static uint32_t take_pair(packer *p) {
    p->word_count += p->pair_words;
    return p->word_count - p->pair_words;
}

/* A node with several parents is written once for each, and the copies share their children. */
static void write_node(packer *p, uint32_t position, uint32_t index) {
    const fr_draft_node *node = &p->draft->nodes[index];
    uint32_t *children = &p->subtrees[index].children, *fields = p->words + position;
    if (!is_leaf(node) && !*children) {
        *children = take_pair(p);
        p->waiting[p->waiting_count++] = index;
    }
    fields[FR_NODE_THRESHOLD] = node->threshold;
    fields[FR_NODE_COLUMN] = node->column * FR_TILE_ROWS;
    fields[FR_NODE_CHILDREN] = is_leaf(node) ? position : *children;
    if (p->draft->forest->has_sets)
        fields[FR_NODE_MASK] = node->mask;
}

/* Level by level, so that the nodes that every row visits lie together. */
static fr_tree write_tree(packer *p, uint32_t root) {
    const subtree *whole = &p->subtrees[root];
    const uint32_t lead_depth = choose_lead_depth(whole);
    const fr_tree tree = {.root = take_pair(p),
                          .target = whole->target == NO_TARGET ? 0 : whole->target,
                          .lead_depth = lead_depth,
                          .is_deeper = whole->depth > lead_depth};
    p->waiting_count = 0;
    write_node(p, tree.root, root);
    for (size_t i = 0; i < p->waiting_count; i++) {
        const uint32_t parent = p->waiting[i];
        for (uint32_t side = 0; side < 2; side++)
            write_node(p, p->subtrees[parent].children + side, p->draft->nodes[parent].next[side]);
    }
    return tree;
}

static fr_status write_trees(packer *p) {
    const fr_forest_draft *draft = p->draft;
    fr_forest *forest = draft->forest;
    size_t pair_count = draft->roots.count;
    for (size_t i = 0; i < draft->node_count; i++)
        pair_count += !is_leaf(&draft->nodes[i]);
    p->pair_words = (forest->has_sets ? FR_NODE_MASK : FR_NODE_CHILDREN) + 2;
    p->words = FR_NEW(draft->lasting, uint32_t, fr_size_mul(pair_count, p->pair_words));
    fr_tree *trees = FR_NEW(draft->lasting, fr_tree, draft->roots.count);
    if (!p->words || !trees)
        return fr_out_of_memory(draft->parser->err);
    for (size_t i = 0; i < draft->roots.count; i++) {
        trees[i] = write_tree(p, draft->roots.items[i]);
        forest->row_steps = fr_size_add(forest->row_steps, trees[i].lead_depth + 1);
    }
    forest->nodes = p->words;
    forest->word_count = p->word_count;
    forest->trees = trees;
    forest->tree_count = draft->roots.count;
    return FR_OK;
}

static fr_status complete(fr_forest_draft *draft) {
    FR_TRY(fr_forest_compile_branches(draft));
    subtree *subtrees = FR_NEW(draft->parser->arena, subtree, draft->node_count);
    uint32_t *node_list = FR_NEW(draft->parser->arena, uint32_t, draft->node_count);
    if (!subtrees || !node_list)
        return fr_out_of_memory(draft->parser->err);
    measure_leaves(draft, subtrees);
    FR_TRY(measure_branches(draft, subtrees, node_list));
    FR_TRY(place_leaves(draft, subtrees));
    return write_trees(&(packer){.draft = draft, .subtrees = subtrees, .waiting = node_list});
}

fr_status fr_forest_build(fr_parser *parser, fr_forest *forest,
                          fr_status (*read)(fr_forest_draft *draft)) {
    /* The attributes are several times the size of the forest, and of no use afterwards. */
    fr_arena brief = fr_arena_make(parser->arena->allocator);
    fr_forest_draft draft = {.forest = forest, .parser = parser, .lasting = parser->arena};
    parser->arena = &brief;
    forest->scoring.least_features = 1;
    forest->scoring.most_features = SIZE_MAX;
    fr_status status = read(&draft);
    if (status == FR_OK)
        status = complete(&draft);
    parser->arena = draft.lasting;
    fr_arena_deinit(&brief);
    return status;
}
