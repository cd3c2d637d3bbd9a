/* TfIdfVectorizer: counts the n-grams of a pool in each row of tokens.
 *
 * A token is known by its first position in the pool. The n-grams form a trie, in which the state
 * after one token is that position, and each longer prefix is a position of its last token. */
#include "ops/ml/attributes.h"
#include "ops/ml/lookup.h"
#include "ops/ml/rows.h"
#include "ops/registry.h"

typedef enum tfidf_mode { MODE_TF, MODE_IDF, MODE_TFIDF } tfidf_mode;

/* What ends at a state of the trie. */
typedef struct gram {
    uint32_t column; /* FR_NOT_FOUND for a mere prefix */
    float weight;
} gram;

typedef struct tfidf_attrs {
    tfidf_mode mode;
    size_t least_length, most_length, most_stride;
    size_t column_count;
    fr_lookup tokens;
    fr_number_table steps; /* from a state and a token to a state */
    gram *grams;           /* by state */
} tfidf_attrs;

typedef struct tfidf_job {
    const tfidf_attrs *tfidf;
    const void *x;
    uint32_t *tokens;
    float *y;
    size_t length;
    size_t stride_count;
    const fr_pool *pool;
} tfidf_job;

typedef struct gram_lists {
    fr_value pool;
    fr_ints columns;
    fr_floats weights;
    size_t next; /* the number of n-grams so far */
} gram_lists;

static uint64_t step_key(uint32_t state, uint32_t token) {
    return (uint64_t)state << 32 | token;
}

/* The states of longer prefixes come after those of single tokens. */
static uint32_t add_path(tfidf_attrs *tfidf, const fr_value *pool, size_t start, size_t length) {
    uint32_t state = fr_lookup_find(&tfidf->tokens, pool->data, start);
    for (size_t i = start + 1; i < start + length; i++) {
        const uint32_t token = fr_lookup_find(&tfidf->tokens, pool->data, i);
        uint32_t *next = fr_number_table_slot(&tfidf->steps, step_key(state, token));
        if (*next == FR_NOT_FOUND)
            *next = (uint32_t)(pool->count + i);
        state = *next;
    }
    return state;
}

static fr_status add_grams(fr_parser *parser, tfidf_attrs *tfidf, gram_lists *lists, size_t start,
                           size_t end, size_t length) {
    for (; start < end; start += length, lists->next++) {
        if (lists->next == lists->columns.count)
            return fr_fail(parser->err, FR_INVALID_GRAPH,
                           "the pool has more n-grams than the %zu of attribute 'ngram_indexes'",
                           lists->columns.count);
        if (length < tfidf->least_length || length > tfidf->most_length)
            continue;
        gram *found = &tfidf->grams[add_path(tfidf, &lists->pool, start, length)];
        if (found->column != FR_NOT_FOUND)
            return fr_fail(parser->err, FR_INVALID_GRAPH,
                           "the %zu-gram at position %zu of the pool repeats an earlier one",
                           length, start);
        const bool is_weighted = tfidf->mode != MODE_TF && lists->weights.count;
        *found = (gram){(uint32_t)lists->columns.items[lists->next],
                        is_weighted ? lists->weights.items[lists->next] : 1};
    }
    return FR_OK;
}

static fr_status build_trie(fr_parser *parser, tfidf_attrs *tfidf, gram_lists *lists) {
    const size_t size = lists->pool.count;
    const fr_ints starts = fr_attr_ints(parser, "ngram_counts");
    for (size_t i = 0; i < starts.count; i++)
        FR_TRY(fr_attr_expect_below(parser, "ngram_counts", starts.items[i], size + 1));
    FR_TRY(fr_lookup_init(&tfidf->tokens, parser, &lists->pool, FR_FIRST_WINS));
    const size_t step_count = starts.count > 1 ? size - (size_t)starts.items[1] : 0;
    FR_TRY(fr_number_table_init(&tfidf->steps, parser->arena, step_count, parser->err));
    tfidf->grams = FR_NEW(parser->arena, gram, 2 * size);
    if (!tfidf->grams)
        return fr_out_of_memory(parser->err);
    for (size_t state = 0; state < 2 * size; state++)
        tfidf->grams[state].column = FR_NOT_FOUND;

    for (size_t length = 1; length <= starts.count; length++) {
        const size_t start = (size_t)starts.items[length - 1];
        const size_t end = length < starts.count ? (size_t)starts.items[length] : size;
        if (end < start || (end - start) % length)
            return fr_fail(parser->err, FR_INVALID_GRAPH,
                           "attribute 'ngram_counts' gives [%zu, %zu) of the pool to %zu-grams, "
                           "which do not fit there",
                           start, end, length);
        FR_TRY(add_grams(parser, tfidf, lists, start, end, length));
    }
    return FR_OK;
}

static fr_status tfidf_parse(fr_parser *parser, void *attrs) {
    static const char *const required[] = {"mode",           "min_gram_length", "max_gram_length",
                                           "max_skip_count", "ngram_counts",    "ngram_indexes"};
    for (size_t i = 0; i < FR_COUNT_OF(required); i++)
        fr_attr_require(parser, required[i]);
    tfidf_attrs *tfidf = attrs;
    tfidf->mode = (tfidf_mode)fr_attr_choice(parser, "mode", "TF|IDF|TFIDF", MODE_TF);
    const int64_t least = fr_attr_int_in(parser, "min_gram_length", 1, 1, INT32_MAX);
    const int64_t skips = fr_attr_int_in(parser, "max_skip_count", 0, 0, INT64_MAX);
    tfidf->least_length = (size_t)least;
    tfidf->most_length = (size_t)fr_attr_int_in(parser, "max_gram_length", least, least, INT32_MAX);
    tfidf->most_stride = tfidf->most_length > 1 ? (size_t)FR_MIN(skips, INT32_MAX) + 1 : 1;

    gram_lists lists = {.columns = fr_attr_ints(parser, "ngram_indexes"),
                        .weights = fr_attr_floats(parser, "weights")};
    FR_TRY(fr_attr_required_list(
        parser, (fr_list_names){.ints = "pool_int64s", .strings = "pool_strings"}, &lists.pool));
    if (lists.weights.count)
        FR_TRY(fr_attr_expect_count(parser, "weights", lists.weights.count, lists.columns.count));
    for (size_t i = 0; i < lists.columns.count; i++) {
        FR_TRY(fr_attr_expect_below(parser, "ngram_indexes", lists.columns.items[i], INT32_MAX));
        tfidf->column_count = FR_MAX(tfidf->column_count, (size_t)lists.columns.items[i] + 1);
    }
    return build_trie(parser, tfidf, &lists);
}

static fr_status tfidf_infer(fr_inference *inference) {
    const tfidf_attrs *tfidf = inference->attrs;
    const fr_info *x = inference->inputs[0];
    FR_TRY(fr_expect_dtype(inference, 0, fr_lookup_dtypes(&tfidf->tokens)));
    FR_TRY(fr_expect_rank(inference, 0, 0, 2));
    fr_info *y = &inference->outputs[0];
    fr_info_set_rows(y, FR_FLOAT32, x, tfidf->column_count);
    if (x->rank < 2)
        y->dims[0] = y->dims[--y->rank];
    return FR_OK;
}

/* Counts the n-grams that begin with tokens[0], of which `available` are left in the row. A single
 * token is the same whatever the stride, and counts once. */
static void count_from(const tfidf_attrs *tfidf, const uint32_t *tokens, size_t available,
                       size_t stride, float *y) {
    uint32_t state = tokens[0];
    for (size_t at = 0; state != FR_NOT_FOUND;) {
        const gram found = tfidf->grams[state];
        if (found.column != FR_NOT_FOUND && (at || stride == 1))
            y[found.column] = found.weight + (tfidf->mode == MODE_IDF ? 0 : y[found.column]);
        at += stride;
        if (at >= available || tokens[at] == FR_NOT_FOUND || tfidf->most_length == 1)
            return;
        state = fr_number_table_get(&tfidf->steps, step_key(state, tokens[at]));
    }
}

static void count_rows(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const tfidf_job *job = context;
    const tfidf_attrs *tfidf = job->tfidf;
    for (size_t row = begin; row < end; row++) {
        uint32_t *tokens = job->tokens + row * job->length;
        float *y = job->y + row * tfidf->column_count;
        memset(y, 0, tfidf->column_count * sizeof *y);
        for (size_t i = 0; i < job->length; i++)
            tokens[i] = fr_lookup_find(&tfidf->tokens, job->x, row * job->length + i);
        for (size_t stride = 1; stride <= job->stride_count && !fr_pool_is_late(job->pool);
             stride++)
            for (size_t i = 0; i < job->length; i++)
                count_from(tfidf, tokens + i, job->length - i, stride, y);
    }
}

static fr_status tfidf_run(fr_call *call) {
    const tfidf_attrs *tfidf = call->attrs;
    const fr_value *x = call->inputs[0];
    const tfidf_job job = {tfidf,
                           x->count ? fr_call_read(call, 0, tfidf->tokens.dtype) : x->data,
                           FR_SCRATCH(call, uint32_t, x->count),
                           call->outputs[0]->data,
                           fr_row_length(x),
                           FR_MIN(tfidf->most_stride, fr_row_length(x)),
                           call->pool};
    if ((x->count && !job.x) || !job.tokens)
        return fr_out_of_memory(call->err);
    const size_t lookups = fr_size_mul(job.stride_count, FR_MIN(tfidf->most_length, job.length));
    const size_t row_cost = fr_size_mul(fr_size_add(lookups, 1), job.length * FR_LOOKUP_COST);
    fr_parallel(call->pool, fr_row_count(x), fr_size_add(row_cost, tfidf->column_count / 4),
                count_rows, &job);
    return FR_OK;
}

const fr_op fr_op_tfidf_vectorizer = {
    .name = "TfIdfVectorizer",
    .since_opset = 9,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .attrs_size = sizeof(tfidf_attrs),
    .parse = tfidf_parse,
    .infer = tfidf_infer,
    .run = tfidf_run,
};
