/* Adds up the leaves. A batch sends blocks of rows down one tree at a time; a few rows go down
 * several trees at a time. */
#include "ops/ml/forest_walk.h"

/* Each tree reads a block's keys and sums, and each block reads the trees. So blocks stay within L1
 * for a small forest, and grow with it, within L2: either gains up to a quarter (Zen 5). */
#define LEAST_BLOCK_BYTES ((size_t)24 << 10)
#define MOST_BLOCK_BYTES ((size_t)256 << 10)
#define NODE_WORDS_PER_BLOCK_BYTE 4

/* Beyond this, it is cheaper to work out only the keys that a walk asks for. That takes 4 ns a
 * step, and a key made in advance 0.3 ns (Zen 5). */
#define MOST_KEYS_PER_STEP 12

#define STEP_COST 3 /* in cycles */

typedef struct forest_job {
    const fr_forest *forest;
    fr_samples samples;
    size_t rows;
    size_t row_keys; /* 0 if keys are not worked out in advance */
    void *scores;
    fr_dtype scores_dtype;

    char *rooms; /* for each thread, the sums and then the keys of a block */
    size_t room_bytes, block_rows;
} forest_job;

typedef struct row_job {
    fr_walker walker;
    uint32_t *leaves; /* for each tree */
} row_job;

/* A least or greatest weight is NaN until there is one. */
static void clear_sums(const fr_forest *forest, double *sums, size_t rows) {
    const double start = fr_forest_adds(forest) ? 0 : NAN;
    for (size_t i = 0; i < rows * forest->target_count; i++)
        sums[i] = start;
}

FR_INLINE double weight_of(const fr_forest *forest, uint32_t leaf) {
    float weight;
    memcpy(&weight, &forest->nodes[leaf + FR_NODE_THRESHOLD], sizeof weight);
    return weight;
}

/* Counts the votes of leaf i in the row of sums that starts at i * sums_stride. Overwrites
 * `leaves`. The votes are prefetched, as the loop over them is too unpredictable to run ahead. */
static void add_votes(const fr_forest *forest, uint32_t *leaves, size_t count, double *sums,
                      size_t sums_stride) {
    for (size_t i = 0; i < count; i++) {
        leaves[i] = forest->nodes[leaves[i] + FR_NODE_THRESHOLD];
        __builtin_prefetch(&forest->votes[leaves[i]]);
    }
    const bool adds = fr_forest_adds(forest), keeps_least = forest->aggregate == FR_AGGREGATE_MIN;
    for (size_t i = 0; i < count; i++, sums += sums_stride) {
        const fr_vote *vote = &forest->votes[leaves[i]], *end = vote + vote->count;
        for (; vote < end; vote++) {
            double *sum = &sums[vote->target];
            if (adds)
                *sum += vote->weight;
            else if (!(keeps_least ? *sum <= vote->weight : *sum >= vote->weight))
                *sum = vote->weight;
        }
    }
}

static void write_scores(const forest_job *job, const double *sums, size_t first_row, size_t rows) {
    const fr_forest *forest = job->forest;
    const bool averages = forest->aggregate == FR_AGGREGATE_AVERAGE && forest->tree_count;
    for (size_t row = first_row; row < first_row + rows; row++) {
        const size_t start = (row + 1) * forest->scoring.columns - forest->target_count;
        for (size_t target = 0; target < forest->target_count; target++) {
            double score = *sums++;
            if (averages)
                score /= (double)forest->tree_count;
            else if (isnan(score) && !fr_forest_adds(forest))
                score = 0;
            fr_real_set(job->scores, job->scores_dtype, start + target,
                        forest->bases ? score + forest->bases[target] : score);
        }
    }
}

static fr_samples samples_from(const forest_job *job, size_t row) {
    fr_samples samples = job->samples;
    samples.x = (const char *)samples.x + row * samples.row_length * fr_dtype_size(samples.dtype);
    return samples;
}

/* ---- Blocks of rows ---- */

static void score_block(const forest_job *job, size_t first_row, size_t rows, double *sums) {
    const fr_forest *forest = job->forest;
    const size_t targets = forest->target_count;
    uint32_t *keys = job->row_keys ? (uint32_t *)(sums + job->block_rows * targets) : NULL;
    const fr_walker walker = {forest, samples_from(job, first_row), keys};
    if (keys)
        fr_keys_encode_tiles(keys, forest->columns, forest->column_count, &walker.samples, rows);
    clear_sums(forest, sums, rows);
    for (const fr_tree *tree = forest->trees; tree < forest->trees + forest->tree_count; tree++) {
        uint32_t leaves[FR_MOST_WALKS];
        fr_walk_rows(&walker, tree, rows, leaves);
        if (forest->votes)
            add_votes(forest, leaves, rows, sums, targets);
        else
            for (size_t row = 0; row < rows; row++)
                sums[row * targets + tree->target] += weight_of(forest, leaves[row]);
    }
    write_scores(job, sums, first_row, rows);
}

static void score_blocks(const void *context, size_t begin, size_t end, size_t thread) {
    const forest_job *job = context;
    for (size_t row = begin * job->block_rows; begin < end; begin++, row += job->block_rows)
        score_block(job, row, FR_MIN(job->block_rows, job->rows - row),
                    (double *)(job->rooms + thread * job->room_bytes));
}

/* The largest blocks that fit, evened out so that each thread gets as many. */
static size_t choose_block_rows(const forest_job *job, size_t row_bytes, size_t threads) {
    const size_t wanted_bytes = job->forest->word_count / NODE_WORDS_PER_BLOCK_BYTE;
    const size_t block_bytes = FR_MIN(FR_MAX(wanted_bytes, LEAST_BLOCK_BYTES), MOST_BLOCK_BYTES);
    const size_t tiles = fr_ceil_div(job->rows, FR_TILE_ROWS);
    const size_t fitting = FR_MIN(block_bytes / row_bytes, FR_MOST_WALKS) / FR_TILE_ROWS;
    const size_t blocks = fr_round_up(fr_ceil_div(tiles, FR_MAX(fitting, 1)), threads);
    return fr_ceil_div(tiles, blocks) * FR_TILE_ROWS;
}

static fr_status score_batch(fr_call *call, forest_job *job) {
    const fr_forest *forest = job->forest;
    const size_t row_bytes = fr_size_add(fr_size_mul(forest->target_count, sizeof(double)),
                                         job->row_keys * sizeof(uint32_t));
    job->block_rows = choose_block_rows(job, row_bytes, fr_pool_thread_count(call->pool));
    job->rooms =
        fr_call_thread_scratch(call, fr_size_mul(job->block_rows, row_bytes), &job->room_bytes);
    if (!job->rooms)
        return fr_out_of_memory(call->err);
    const size_t row_cost = fr_size_add(fr_size_mul(forest->row_steps, STEP_COST), row_bytes);
    fr_parallel(call->pool, fr_ceil_div(job->rows, job->block_rows),
                fr_size_mul(row_cost, job->block_rows), score_blocks, job);
    return FR_OK;
}

/* ---- One row at a time ---- */

/* An item is FR_WALK_LANES trees. */
static void find_leaves(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const row_job *job = context;
    const fr_forest *forest = job->walker.forest;
    end = FR_MIN(end * FR_WALK_LANES, forest->tree_count);
    for (size_t first = begin * FR_WALK_LANES; first < end; first += FR_MOST_WALKS)
        fr_walk_trees(&job->walker, forest->trees + first, FR_MIN(end - first, FR_MOST_WALKS),
                      job->leaves + first);
}

static fr_status score_each_row(fr_call *call, const forest_job *job) {
    const fr_forest *forest = job->forest;
    const size_t groups = fr_ceil_div(forest->tree_count, FR_WALK_LANES);
    const size_t group_cost = fr_size_mul(forest->row_steps / FR_MAX(groups, 1), STEP_COST);
    double *sums = FR_SCRATCH(call, double, forest->target_count);
    uint32_t *leaves = FR_SCRATCH(call, uint32_t, fr_round_up(forest->tree_count, FR_WALK_LANES));
    uint32_t *keys = FR_SCRATCH(call, uint32_t, fr_size_mul(job->row_keys, FR_TILE_ROWS));
    if (!sums || !leaves || !keys)
        return fr_out_of_memory(call->err);
    for (size_t row = 0; row < job->rows; row++) {
        const fr_walker walker = {forest, samples_from(job, row), job->row_keys ? keys : NULL};
        if (walker.keys)
            fr_keys_encode_row(keys, forest->columns, forest->column_count, &walker.samples);
        fr_parallel(call->pool, groups, group_cost, find_leaves, &(row_job){walker, leaves});
        FR_TRY(fr_pool_check(call->pool, call->err));
        clear_sums(forest, sums, 1);
        if (forest->votes)
            add_votes(forest, leaves, forest->tree_count, sums, 0);
        else
            for (size_t i = 0; i < forest->tree_count; i++)
                sums[forest->trees[i].target] += weight_of(forest, leaves[i]);
        write_scores(job, sums, row, 1);
    }
    return FR_OK;
}

fr_status fr_forest_run(fr_call *call) {
    const fr_forest *forest = call->attrs;
    const fr_value *x = call->inputs[0];
    const bool is_classifier = forest->scoring.labels.count > 0;
    const bool encodes = forest->column_count <= fr_size_mul(forest->row_steps, MOST_KEYS_PER_STEP);
    forest_job job = {.forest = forest,
                      .samples = {.dtype = fr_real_dtype(x->dtype), .row_length = fr_row_length(x)},
                      .rows = fr_row_count(x),
                      .row_keys = encodes ? forest->column_count : 0,
                      .scores_dtype =
                          is_classifier ? FR_FLOAT32 : fr_real_dtype(call->outputs[0]->dtype)};
    job.samples.x = fr_call_read(call, 0, job.samples.dtype);
    job.scores = is_classifier ? fr_scoring_room(call) : fr_call_write(call, 0, job.scores_dtype);
    if (!job.samples.x || !job.scores)
        return fr_out_of_memory(call->err);
    FR_TRY(job.rows < FR_TILE_ROWS ? score_each_row(call, &job) : score_batch(call, &job));
    fr_scoring_finish(call, job.scores, job.scores_dtype, is_classifier ? call->outputs[0] : NULL);
    return FR_OK;
}
