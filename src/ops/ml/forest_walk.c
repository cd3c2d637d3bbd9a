/* A walk has two parts. In the lead, groups of walks take a fixed number of steps, which ends all
 * walks in a balanced tree. Those that remain are listed, and go on in short rounds, after each of
 * which the list shrinks. Neither part has a branch that depends on a single row.
 *
 * A step is four scalar loads, which suits WebAssembly and processors with slow gathers too. */
#include "ops/ml/forest_walk.h"

#define EACH_LANE(lane) _Pragma("GCC unroll 8") for (size_t lane = 0; lane < FR_WALK_LANES; lane++)

#define ROUND_STEPS 3

typedef struct walk {
    uint32_t node;
    uint32_t row;    /* the position of its first key, or its number if there are no keys */
    uint32_t result; /* the position in `leaves` */
} walk;

FR_INLINE size_t follow(const uint32_t *nodes, size_t node, uint32_t key, bool has_sets) {
    const uint32_t *fields = nodes + node;
    if (has_sets)
        key &= fields[FR_NODE_MASK];
    return (size_t)fields[FR_NODE_CHILDREN] + (key > fields[FR_NODE_THRESHOLD]);
}

FR_INLINE size_t step(const uint32_t *nodes, size_t node, const uint32_t *keys, bool has_sets) {
    return follow(nodes, node, keys[nodes[node + FR_NODE_COLUMN]], has_sets);
}

/* ---- The lead ---- */

FR_INLINE void lead_rows(const fr_walker *walker, const fr_tree *tree, size_t count,
                         uint32_t *leaves, bool has_sets) {
    const uint32_t *nodes = walker->forest->nodes, *tile = walker->keys;
    const size_t tile_keys = walker->forest->column_count * FR_TILE_ROWS;
    for (const uint32_t *end = leaves + count; leaves < end; leaves += FR_WALK_LANES) {
        size_t at[FR_WALK_LANES];
        EACH_LANE(lane) at[lane] = step(nodes, tree->root, tile + lane, has_sets);
        for (uint32_t depth = tree->lead_depth; depth > 1; depth--)
            EACH_LANE(lane) at[lane] = step(nodes, at[lane], tile + lane, has_sets);
        EACH_LANE(lane) leaves[lane] = (uint32_t)at[lane];
        tile += tile_keys;
    }
}

/* Spare lanes repeat the last tree. */
FR_INLINE void lead_trees(const fr_walker *walker, const fr_tree *trees, size_t count,
                          uint32_t *leaves, bool has_sets) {
    const uint32_t *nodes = walker->forest->nodes, *keys = walker->keys;
    for (size_t first = 0; first < count; first += FR_WALK_LANES) {
        size_t at[FR_WALK_LANES];
        uint32_t depth = 0;
        EACH_LANE(lane) {
            const fr_tree *tree = &trees[FR_MIN(first + lane, count - 1)];
            at[lane] = tree->root;
            depth = FR_MAX(depth, tree->lead_depth);
        }
        for (; depth; depth--)
            EACH_LANE(lane) at[lane] = step(nodes, at[lane], keys, has_sets);
        EACH_LANE(lane) leaves[first + lane] = (uint32_t)at[lane];
    }
}

/* ---- The rounds ---- */

FR_INLINE void advance_by_keys(const fr_walker *walker, walk *walks, size_t count, bool has_sets) {
    const uint32_t *nodes = walker->forest->nodes, *keys = walker->keys;
    EACH_LANE(lane) walks[count + lane] = walks[0];
    for (const walk *end = walks + count; walks < end; walks += FR_WALK_LANES) {
        size_t at[FR_WALK_LANES];
        EACH_LANE(lane) at[lane] = walks[lane].node;
        for (int i = 0; i < ROUND_STEPS; i++)
            EACH_LANE(lane) at[lane] = step(nodes, at[lane], keys + walks[lane].row, has_sets);
        EACH_LANE(lane) walks[lane].node = (uint32_t)at[lane];
    }
}

static void advance_by_samples(const fr_walker *walker, walk *walks, size_t count) {
    const fr_forest forest = *walker->forest;
    const fr_samples samples = walker->samples;
    for (walk *each = walks; each < walks + count; each++) {
        const size_t column = forest.nodes[each->node + FR_NODE_COLUMN] / FR_TILE_ROWS;
        const uint32_t key = fr_key_of_sample(&forest.columns[column], &samples, each->row);
        each->node = (uint32_t)follow(forest.nodes, each->node, key, forest.has_sets);
    }
}

/* Lists the walk after `count` others unless it has ended, and returns the new count. */
FR_INLINE size_t keep_unfinished(const uint32_t *nodes, walk *walks, size_t count, walk next) {
    walks[count] = next;
    return count + (nodes[next.node + FR_NODE_COLUMN] != 0);
}

/* Takes walks from the nodes in `leaves` to their ends: those of `count` rows, or of one row. */
static void finish(const fr_walker *walker, size_t count, bool is_one_row, uint32_t *leaves) {
    const uint32_t *nodes = walker->forest->nodes;
    const uint32_t row_keys = walker->keys ? (uint32_t)walker->forest->column_count : 1;
    walk walks[FR_MOST_WALKS + FR_WALK_LANES];
    size_t going = 0;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t lane = i % FR_TILE_ROWS, row = is_one_row ? 0 : (i - lane) * row_keys + lane;
        going = keep_unfinished(nodes, walks, going, (walk){leaves[i], row, i});
    }
    while ((count = going) != 0) {
        if (!walker->keys)
            advance_by_samples(walker, walks, count);
        else if (walker->forest->has_sets)
            advance_by_keys(walker, walks, count, true);
        else
            advance_by_keys(walker, walks, count, false);
        going = 0;
        for (size_t i = 0; i < count; i++) {
            leaves[walks[i].result] = walks[i].node;
            going = keep_unfinished(nodes, walks, going, walks[i]);
        }
    }
}

void fr_walk_rows(const fr_walker *walker, const fr_tree *tree, size_t count, uint32_t *leaves) {
    if (!walker->keys)
        for (size_t i = 0; i < count; i++)
            leaves[i] = tree->root;
    else if (walker->forest->has_sets)
        lead_rows(walker, tree, count, leaves, true);
    else
        lead_rows(walker, tree, count, leaves, false);
    if (!walker->keys || tree->is_deeper)
        finish(walker, count, false, leaves);
}

void fr_walk_trees(const fr_walker *walker, const fr_tree *trees, size_t count, uint32_t *leaves) {
    if (!walker->keys)
        for (size_t i = 0; i < count; i++)
            leaves[i] = trees[i].root;
    else if (walker->forest->has_sets)
        lead_trees(walker, trees, count, leaves, true);
    else
        lead_trees(walker, trees, count, leaves, false);
    finish(walker, count, true, leaves);
}
