/* Walks the trees. A batch sends several rows down one tree at a time; a few rows go down several
 * trees at a time. */
#include "ops/ml/forest.h"

/* Walks that advance together: enough to cover a step's latency of about 20 cycles. */
#define LANES 8

/* A tree serves a block of rows while it is in the cache; their sums have to stay there too. */
#define MOST_BLOCK_ROWS 256
#define MOST_BLOCK_SUMS 4096

typedef struct forest_job {
    const fr_forest *forest;
    const void *x;
    fr_dtype x_dtype;
    size_t rows, row_length;
    void *scores;
    fr_dtype scores_dtype;

    char *sums; /* for each thread, doubles for block_rows x targets */
    size_t sums_stride_bytes, block_rows;

    size_t row;       /* when the threads share one row: which, */
    uint32_t *leaves; /* and where it ends in each tree */
} forest_job;

/* Takes each lane from the node `at` to its leaf, for the row that starts at its offset. */
FR_INLINE void descend_as(const forest_job *job, fr_dtype dtype, const size_t offsets[LANES],
                          uint32_t depth, uint32_t at[LANES]) {
    const fr_tree_node *nodes = job->forest->nodes;
    const void *x = job->x;
    for (uint32_t moved = 1; moved && depth; depth--) {
        moved = 0;
#pragma GCC unroll 8
        for (size_t lane = 0; lane < LANES; lane++) {
            const fr_tree_node *node = &nodes[at[lane]];
            const double value = fr_real_get(x, dtype, offsets[lane] + node->feature);
            const uint32_t next =
                node->next[(size_t)!(value <= node->threshold) + (isnan(value) != 0)];
            moved |= next ^ at[lane];
            at[lane] = next;
        }
    }
}

FR_INLINE void descend(const forest_job *job, const size_t offsets[LANES], uint32_t depth,
                       uint32_t at[LANES]) {
    if (job->x_dtype == FR_FLOAT32)
        descend_as(job, FR_FLOAT32, offsets, depth, at);
    else
        descend_as(job, FR_FLOAT64, offsets, depth, at);
}

/* A least or greatest weight is NaN until there is one. */
static void clear_sums(const fr_forest *forest, double *sums, size_t rows) {
    const double start = fr_forest_adds(forest) ? 0 : NAN;
    for (size_t i = 0; i < rows * forest->target_count; i++)
        sums[i] = start;
}

/* Adds leaf i to the row of sums that starts at i * sums_stride. */
FR_INLINE void add_leaves(const fr_forest *forest, const uint32_t *leaves, size_t count,
                          double *sums, size_t sums_stride) {
    if (!forest->votes) {
        for (size_t i = 0; i < count; i++)
            sums[i * sums_stride] += forest->nodes[leaves[i]].weight;
        return;
    }
    const bool adds = fr_forest_adds(forest), keeps_least = forest->aggregate == FR_AGGREGATE_MIN;
    for (size_t i = 0; i < count; i++) {
        const fr_tree_node *leaf = &forest->nodes[leaves[i]];
        const fr_vote *vote = forest->votes + leaf->first_vote, *end = vote + leaf->vote_count;
        for (; vote < end; vote++) {
            double *sum = &sums[i * sums_stride + vote->target];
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

static void score_block(const forest_job *job, size_t first_row, size_t rows, double *sums) {
    const fr_forest *forest = job->forest;
    size_t offsets[MOST_BLOCK_ROWS]; /* spare lanes repeat the last row */
    for (size_t row = 0; row < fr_round_up(rows, LANES); row++)
        offsets[row] = (first_row + FR_MIN(row, rows - 1)) * job->row_length;
    clear_sums(forest, sums, rows);
    for (size_t i = 0; i < forest->tree_count; i++) {
        const fr_tree tree = forest->trees[i];
        uint32_t leaves[MOST_BLOCK_ROWS];
        for (size_t row = 0; row < rows; row += LANES) {
            uint32_t at[LANES];
#pragma GCC unroll 8
            for (size_t lane = 0; lane < LANES; lane++)
                at[lane] = tree.root;
            descend(job, offsets + row, tree.depth, at);
#pragma GCC unroll 8
            for (size_t lane = 0; lane < LANES; lane++)
                leaves[row + lane] = at[lane];
        }
        add_leaves(forest, leaves, rows, sums, forest->target_count);
    }
    write_scores(job, sums, first_row, rows);
}

/* An item is LANES rows. */
static void score_rows(const void *context, size_t begin, size_t end, size_t thread) {
    const forest_job *job = context;
    const size_t end_row = FR_MIN(end * LANES, job->rows);
    for (size_t row = begin * LANES; row < end_row; row += job->block_rows)
        score_block(job, row, FR_MIN(job->block_rows, end_row - row),
                    (double *)(job->sums + thread * job->sums_stride_bytes));
}

/* An item is LANES trees; spare lanes repeat the last. */
static void find_leaves(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const forest_job *job = context;
    const fr_forest *forest = job->forest;
    for (size_t first = begin * LANES; first < end * LANES; first += LANES) {
        size_t offsets[LANES];
        uint32_t at[LANES], depth = 0;
#pragma GCC unroll 8
        for (size_t lane = 0; lane < LANES; lane++) {
            const fr_tree tree = forest->trees[FR_MIN(first + lane, forest->tree_count - 1)];
            offsets[lane] = job->row * job->row_length;
            at[lane] = tree.root;
            depth = FR_MAX(depth, tree.depth);
        }
        descend(job, offsets, depth, at);
#pragma GCC unroll 8
        for (size_t lane = 0; lane < LANES; lane++)
            job->leaves[first + lane] = at[lane];
    }
}

static fr_status score_each_row(fr_call *call, forest_job *job) {
    const fr_forest *forest = job->forest;
    const size_t group_count = fr_ceil_div(forest->tree_count, LANES);
    double *sums = FR_SCRATCH(call, double, forest->target_count);
    job->leaves = FR_SCRATCH(call, uint32_t, group_count *LANES);
    if (!sums || !job->leaves)
        return fr_out_of_memory(call->err);
    for (job->row = 0; job->row < job->rows; job->row++) {
        fr_parallel(call->pool, group_count, forest->row_cost / FR_MAX(group_count, 1), find_leaves,
                    job);
        clear_sums(forest, sums, 1);
        add_leaves(forest, job->leaves, forest->tree_count, sums, 0);
        write_scores(job, sums, job->row, 1);
    }
    return FR_OK;
}

static fr_status score_batch(fr_call *call, forest_job *job) {
    const fr_forest *forest = job->forest;
    const size_t fitting_rows = FR_MAX(MOST_BLOCK_SUMS / forest->target_count, 1);
    job->block_rows = FR_MIN(fr_round_up(fitting_rows, LANES), MOST_BLOCK_ROWS);
    job->sums = fr_call_thread_scratch(
        call, fr_size_mul(job->block_rows * sizeof(double), forest->target_count),
        &job->sums_stride_bytes);
    if (!job->sums)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, fr_ceil_div(job->rows, LANES), fr_size_mul(forest->row_cost, LANES),
                score_rows, job);
    return FR_OK;
}

fr_status fr_forest_run(fr_call *call) {
    const fr_forest *forest = call->attrs;
    const fr_value *x = call->inputs[0];
    const bool is_classifier = forest->scoring.labels.count > 0;
    forest_job job = {.forest = forest,
                      .x_dtype = fr_real_dtype(x->dtype),
                      .rows = fr_row_count(x),
                      .row_length = fr_row_length(x),
                      .scores_dtype =
                          is_classifier ? FR_FLOAT32 : fr_real_dtype(call->outputs[0]->dtype)};
    job.x = fr_call_read(call, 0, job.x_dtype);
    job.scores = is_classifier ? fr_scoring_room(call) : fr_call_write(call, 0, job.scores_dtype);
    if (!job.x || !job.scores)
        return fr_out_of_memory(call->err);
    FR_TRY(job.rows < LANES ? score_each_row(call, &job) : score_batch(call, &job));
    fr_scoring_finish(call, job.scores, job.scores_dtype, is_classifier ? call->outputs[0] : NULL);
    return FR_OK;
}
