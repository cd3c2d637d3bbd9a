/* Attention in float32, with a running softmax.
 *
 * A task takes a block of the queries that share one key-value head, and walks the keys a block at
 * a time. It packs that block of K and V, which then stays in L2 while strips of queries pass over
 * it: a strip's scores are made, turned into weights and multiplied by V without leaving L1. Each
 * query keeps its largest score so far, the sum of its weights and the weighted total of values,
 * and the last two shrink whenever the first grows.
 *
 * Strips and key blocks start at fixed places, so how the queries are cut into tasks has no effect
 * on the result. Sizes were measured on Zen 3 (32 KiB L1, 512 KiB L2). */
#include "ops/transformer/attend.h"

#include <math.h>
#include <string.h>

#include "kernels/attention.h"
#include "ops/linalg/product.h"
#include "tensor/convert.h"

/* A block of K and V together has about this many elements, and whole panels of keys. */
#define KEY_BLOCK_ELEMENTS ((size_t)48 << 10)
#define KEY_BLOCK_UNIT ((size_t)64)
#define MOST_BLOCK_KEYS ((size_t)512)

/* Queries that share the cost of packing: at most, and at least when threads want more tasks. */
#define MOST_BLOCK_ROWS 768
#define LEAST_BLOCK_ROWS 48
#define TASKS_PER_THREAD 3

/* Up to this many queries to a head, as in decoding, K and V are read in place. */
#define MOST_THIN_ROWS 6

/* A mask at or below the first hides a key, beside one whose mask is above the second. */
#define HIDING_BIAS (-1e30F)
#define SHOWING_BIAS (-1e15F)

typedef struct query_state {
    size_t head, index;
    fr_key_range visible;
    float top, sum;
} query_state;

/* One thread's memory. */
typedef struct buffers {
    query_state *states;
    float *queries, *totals; /* a row for each state */
    float *scores;           /* a strip's */
    float *keys, *values;    /* a block's panels */
    float *wide;             /* a block of narrow keys or values as float32 */
} buffers;

typedef struct schedule {
    const fr_attention *a;
    const fr_kernels *kernels;
    size_t group;     /* query heads to a key-value head */
    size_t head_rows; /* queries to a key-value head: each position, in each head of the group */
    size_t block_rows, row_blocks, block_keys;
    bool is_thin;
    buffers *buffers; /* by thread */
    /* If not NULL, how many keys the mask leaves each query, by these strides. */
    const size_t *key_counts;
    fr_head_strides count_strides;
} schedule;

typedef struct block {
    const schedule *s;
    buffers memory;
    size_t batch, kv_head, rows;
    fr_key_range keys; /* the current block of them */
} block;

typedef struct strip {
    size_t first_row, rows;
    fr_key_range keys; /* those that have scores; they start at a panel */
} strip;

static fr_key_range overlap(fr_key_range a, fr_key_range b) {
    const size_t begin = FR_MIN(FR_MAX(a.begin, b.begin), b.end);
    return (fr_key_range){begin, FR_MAX(begin, FR_MIN(a.end, b.end))};
}

static size_t length_of(fr_key_range range) {
    return range.end - range.begin;
}

/* The keys to be scored for some rows, whose ranges only ever begin later. */
static fr_key_range keys_for_rows(const block *b, size_t first_row, size_t rows) {
    const query_state *states = b->memory.states + first_row;
    if (b->s->a->scores)
        return (fr_key_range){0, b->s->a->k.rows};
    const size_t begin = states[0].visible.begin;
    size_t end = 0;
    for (size_t row = 0; row < rows; row++)
        end = FR_MAX(end, states[row].visible.end);
    return (fr_key_range){begin - begin % b->s->kernels->gemm->tile_columns, end};
}

/* ---- The two products ---- */

/* Some rows of K or V as float32. */
static fr_weights read_rows(const block *b, const fr_heads *x, fr_key_range keys) {
    fr_weights rows = {.data = fr_heads_row(x, b->batch, b->kv_head, keys.begin),
                       .depth = length_of(keys),
                       .columns = x->columns,
                       .depth_stride = x->strides.row,
                       .column_stride = x->strides.column};
    if (x->dtype == FR_FLOAT32)
        return rows;
    const size_t run = x->strides.row == x->columns ? rows.depth : 1;
    for (size_t i = 0; i < rows.depth; i += run)
        fr_convert(b->memory.wide + i * x->columns, FR_FLOAT32,
                   fr_heads_row(x, b->batch, b->kv_head, keys.begin + i), x->dtype,
                   run * x->columns);
    rows.data = b->memory.wide;
    rows.depth_stride = x->columns;
    return rows;
}

static void pack_keys_and_values(const block *b) {
    const fr_weights k = read_rows(b, &b->s->a->k, b->keys);
    const fr_weights transposed = {.data = k.data,
                                   .depth = k.columns,
                                   .columns = k.depth,
                                   .depth_stride = k.column_stride,
                                   .column_stride = k.depth_stride};
    fr_pack(b->s->kernels, NULL, &transposed, b->memory.keys);
    const fr_weights v = read_rows(b, &b->s->a->v, b->keys);
    fr_pack(b->s->kernels, NULL, &v, b->memory.values);
}

/* Here B is panels, `b_stride` apart. */
static void multiply_packed(const fr_gemm_kernels *gemm, const fr_thin_product *p,
                            bool accumulates) {
    const fr_gemm_span span = {.depth = p->depth};
    fr_gemm_strip work; /* not zeroed first, which would cost a small product dearly */
    work.rows = p->rows;
    work.columns = p->columns;
    work.spans = &span;
    work.span_count = 1;
    work.b = p->b;
    work.panel_stride = p->b_stride;
    work.c = p->c;
    work.ends_paired = false;
    work.accumulates = accumulates;
    work.bias = work.residual = NULL;
    work.bounds = (fr_bounds){-INFINITY, INFINITY};
    work.prefetch = (fr_gemm_prefetch){.start = (uintptr_t)p->b};
    for (size_t row = 0; row < p->rows; row++) {
        work.a[row] = p->a + row * p->a_stride;
        work.c_offsets[row] = row * p->c_stride;
    }
    gemm->strip[p->rows - 1](&work);
}

static void score_keys(const block *b, const strip *t) {
    const schedule *s = b->s;
    const size_t depth = s->a->q.columns;
    fr_thin_product p = {.rows = t->rows,
                         .columns = length_of(t->keys),
                         .depth = depth,
                         .a = b->memory.queries + t->first_row * depth,
                         .a_stride = depth,
                         .c = b->memory.scores,
                         .c_stride = s->block_keys};
    if (s->is_thin) {
        const fr_weights k = read_rows(b, &s->a->k, t->keys);
        p.b = k.data;
        p.b_stride = k.depth_stride;
        s->kernels->attention->dots(&p);
    } else {
        p.b = b->memory.keys + (t->keys.begin - b->keys.begin) * depth;
        p.b_stride = depth * s->kernels->gemm->tile_columns;
        multiply_packed(s->kernels->gemm, &p, false);
    }
}

static void gather_values(const block *b, const strip *t) {
    const schedule *s = b->s;
    const size_t columns = s->a->v.columns, width = s->kernels->gemm->tile_columns;
    fr_thin_product p = {.rows = t->rows,
                         .columns = columns,
                         .depth = length_of(t->keys),
                         .a = b->memory.scores,
                         .a_stride = s->block_keys,
                         .c = b->memory.totals + t->first_row * columns,
                         .c_stride = columns};
    if (s->is_thin) {
        const fr_weights v = read_rows(b, &s->a->v, t->keys);
        p.b = v.data;
        p.b_stride = v.depth_stride;
        s->kernels->attention->accumulate(&p);
    } else {
        p.b = b->memory.values + (t->keys.begin - b->keys.begin) * width;
        p.b_stride = length_of(b->keys) * width;
        multiply_packed(s->kernels->gemm, &p, true);
    }
}

/* ---- From scores to weights ---- */

static float *reported_scores(const block *b, const query_state *query) {
    return (float *)b->s->a->scores +
           fr_scores_offset(b->s->a, b->batch, query->head, query->index);
}

/* Probabilities are reported as masked scores, and normalised once their sum is known. */
static inline void report(const block *b, const query_state *query, fr_key_range keys,
                          const float *scores, fr_score_stage stage) {
    if (b->s->a->scores && FR_MIN(b->s->a->score_stage, FR_SCORES_MASKED) == stage)
        memcpy(reported_scores(b, query) + keys.begin, scores, length_of(keys) * sizeof *scores);
}

static void apply_masks(const block *b, const query_state *query, fr_key_range keys,
                        float *scores) {
    const fr_attention *a = b->s->a;
    const fr_attention_kernels *kernels = b->s->kernels->attention;
    for (const fr_score_mask *mask = a->masks; mask < a->masks + a->mask_count; mask++) {
        const size_t step = mask->strides.column;
        const size_t offset =
            fr_head_offset(mask->strides, b->batch, query->head, query->index) + keys.begin * step;
        if (mask->kind == FR_MASK_ADDS)
            kernels->add(scores, (const float *)mask->data + offset, step, length_of(keys));
        else
            kernels->fill(scores, (const uint8_t *)mask->data + offset, step, length_of(keys),
                          mask->kind == FR_MASK_FILLS_TRUE, mask->fill);
    }
}

static void adjust_scores(const block *b, const query_state *query, fr_key_range keys,
                          float *scores) {
    report(b, query, keys, scores, FR_SCORES_SCALED);
    if (b->s->a->soft_cap > 0)
        b->s->kernels->attention->soft_cap(scores, length_of(keys), b->s->a->soft_cap);
    report(b, query, keys, scores, FR_SCORES_CAPPED);
    const fr_key_range seen = overlap(query->visible, keys);
    if (length_of(seen))
        apply_masks(b, query, seen, scores + (seen.begin - keys.begin));
    for (size_t key = keys.begin; key < seen.begin; key++)
        scores[key - keys.begin] = -INFINITY;
    for (size_t key = seen.end; key < keys.end; key++)
        scores[key - keys.begin] = -INFINITY;
    report(b, query, keys, scores, FR_SCORES_MASKED);
}

static void raise_top(const block *b, size_t row, float top) {
    query_state *query = &b->memory.states[row];
    if (top <= query->top)
        return;
    if (query->top > -INFINITY) {
        const size_t columns = b->s->a->v.columns;
        const float shrink = expf(query->top - top);
        float *totals = b->memory.totals + row * columns;
        b->s->kernels->attention->scale(totals, totals, columns, shrink);
        query->sum *= shrink;
    }
    query->top = top;
}

static void weigh_scores(const block *b, const strip *t) {
    const size_t stride = b->s->block_keys;
    query_state *states = b->memory.states + t->first_row;
    float tops[FR_GEMM_MOST_TILE_ROWS], sums[FR_GEMM_MOST_TILE_ROWS];
    for (size_t row = 0; row < t->rows; row++) {
        adjust_scores(b, &states[row], t->keys, b->memory.scores + row * stride);
        tops[row] = states[row].top;
    }
    b->s->kernels->attention->weigh(b->memory.scores, stride, t->rows, length_of(t->keys), tops,
                                    sums);
    for (size_t row = 0; row < t->rows; row++) {
        raise_top(b, t->first_row + row, tops[row]);
        states[row].sum += sums[row];
    }
}

/* ---- A task ---- */

static void start_query(const block *b, size_t row, size_t head, size_t index) {
    const fr_attention *a = b->s->a;
    const float sink = a->sinks ? a->sinks[head] : -INFINITY;
    b->memory.states[row] = (query_state){.head = head,
                                          .index = index,
                                          .visible = fr_visible_keys(a, b->batch, index),
                                          .top = sink,
                                          .sum = sink == -INFINITY ? 0.0F : 1.0F};
    if (b->s->key_counts)
        b->memory.states[row].visible.end =
            b->s->key_counts[fr_head_offset(b->s->count_strides, b->batch, head, index)];
    const size_t depth = a->q.columns, step = a->q.strides.column;
    const float *q = (const float *)a->q.data + fr_head_offset(a->q.strides, b->batch, head, index);
    float *scaled = b->memory.queries + row * depth;
    if (step == 1)
        b->s->kernels->attention->scale(scaled, q, depth, (float)a->scale);
    else
        for (size_t i = 0; i < depth; i++)
            scaled[i] = q[i * step] * (float)a->scale;
}

static void start_block(const block *b, size_t first_row) {
    const size_t group = b->s->group;
    size_t member = first_row % group, index = first_row / group;
    for (size_t row = 0; row < b->rows; row++) {
        start_query(b, row, b->kv_head * group + member, index);
        if (++member == group) {
            member = 0;
            index++;
        }
    }
    memset(b->memory.totals, 0, b->rows * b->s->a->v.columns * sizeof(float));
}

static void normalise(const block *b, const query_state *query, float *y, const float *x,
                      size_t count) {
    if (fr_attends_to_nothing(b->s->a, query->sum))
        memset(y, 0, count * sizeof *y);
    else
        b->s->kernels->attention->scale(y, x, count, 1.0F / query->sum);
}

static void finish_query(const block *b, size_t row) {
    const fr_attention *a = b->s->a;
    const query_state *query = &b->memory.states[row];
    const size_t columns = a->v.columns, step = a->output.strides.column;
    float *totals = b->memory.totals + row * columns;
    float *y = (float *)a->output.data +
               fr_head_offset(a->output.strides, b->batch, query->head, query->index);
    normalise(b, query, step == 1 ? y : totals, totals, columns);
    for (size_t i = 0; step != 1 && i < columns; i++)
        y[i * step] = totals[i];
    if (a->scores && a->score_stage == FR_SCORES_NORMALISED) {
        float *scores = reported_scores(b, query);
        float top = query->top, sum;
        b->s->kernels->attention->weigh(scores, 0, 1, a->k.rows, &top, &sum);
        normalise(b, query, scores, scores, a->k.rows);
    }
}

static void attend_to_key_block(const block *b) {
    const size_t height = b->s->kernels->gemm->tile_rows;
    if (!b->s->is_thin)
        pack_keys_and_values(b);
    for (size_t row = 0; row < b->rows; row += height) {
        strip t = {.first_row = row, .rows = FR_MIN(height, b->rows - row)};
        t.keys = overlap(keys_for_rows(b, row, t.rows), b->keys);
        if (!length_of(t.keys))
            continue;
        score_keys(b, &t);
        weigh_scores(b, &t);
        gather_values(b, &t);
    }
}

static void attend_blocks(const void *context, size_t begin, size_t end, size_t thread) {
    const schedule *s = context;
    for (size_t task = begin; task < end; task++) {
        const size_t head = task / s->row_blocks, first_row = task % s->row_blocks * s->block_rows;
        block b = {.s = s,
                   .memory = s->buffers[thread],
                   .batch = head / s->a->k.heads,
                   .kv_head = head % s->a->k.heads,
                   .rows = FR_MIN(s->block_rows, s->head_rows - first_row)};
        start_block(&b, first_row);
        const fr_key_range all = keys_for_rows(&b, 0, b.rows);
        for (size_t key = all.begin - all.begin % s->block_keys; key < all.end;
             key += s->block_keys) {
            b.keys = overlap(all, (fr_key_range){key, key + s->block_keys});
            attend_to_key_block(&b);
        }
        for (size_t row = 0; row < b.rows; row++)
            finish_query(&b, row);
    }
}

/* ---- Scheduling ---- */

static void choose_blocks(schedule *s, size_t thread_count) {
    const fr_attention *a = s->a;
    const size_t fitting = KEY_BLOCK_ELEMENTS / FR_MAX(a->k.columns + a->v.columns, 1);
    const size_t most_keys = FR_MIN(fitting, FR_MIN(a->k.rows, MOST_BLOCK_KEYS));
    s->block_keys = fr_round_up(FR_MAX(most_keys, 1), KEY_BLOCK_UNIT);

    const size_t height = s->kernels->gemm->tile_rows;
    const size_t wanted = thread_count == 1 ? 1 : thread_count * TASKS_PER_THREAD;
    const size_t for_threads =
        FR_MIN(fr_ceil_div(wanted, a->q.batches * a->k.heads), s->head_rows / LEAST_BLOCK_ROWS);
    const size_t blocks = FR_MAX(fr_ceil_div(s->head_rows, MOST_BLOCK_ROWS), for_threads);
    s->block_rows = fr_round_up(fr_ceil_div(s->head_rows, blocks), height);
    s->row_blocks = fr_ceil_div(s->head_rows, s->block_rows);
}

static float bias_at(const fr_score_mask *mask, size_t index) {
    if (mask->kind == FR_MASK_ADDS)
        return ((const float *)mask->data)[index];
    const bool is_set = ((const uint8_t *)mask->data)[index];
    return is_set == (mask->kind == FR_MASK_FILLS_TRUE) ? mask->fill : 0;
}

/* Causality and padding usually come as a mask, which all heads share. The keys that it hides at
 * the end of a row need no scores. */
static bool count_shown_keys(fr_call *call, schedule *s) {
    const fr_attention *a = s->a;
    const fr_score_mask *mask = &a->masks[0];
    if (a->mask_count != 1 || mask->strides.head || !mask->strides.column || a->scores ||
        a->is_causal || a->window || a->extents || a->k.rows <= KEY_BLOCK_UNIT / 2)
        return true;
    const size_t batches = mask->strides.batch ? a->q.batches : 1;
    const size_t rows = mask->strides.row ? a->q.rows : 1;
    size_t *counts = FR_SCRATCH(call, size_t, batches *rows);
    for (size_t i = 0; counts && i < batches * rows; i++) {
        const size_t start = fr_head_offset(mask->strides, i / rows, 0, i % rows);
        size_t count = a->k.rows;
        while (count && bias_at(mask, start + count - 1) <= HIDING_BIAS)
            count--;
        counts[i] = count && bias_at(mask, start + count - 1) > SHOWING_BIAS ? count : a->k.rows;
    }
    s->key_counts = counts;
    s->count_strides = (fr_head_strides){.batch = batches > 1 ? rows : 0, .row = rows > 1};
    return counts != NULL;
}

static float *matrix(fr_call *call, size_t rows, size_t columns) {
    return FR_SCRATCH(call, float, fr_size_mul(rows, columns));
}

static bool allocate_buffers(fr_call *call, const schedule *s, buffers *memory) {
    const fr_heads *k = &s->a->k, *v = &s->a->v;
    const fr_gemm_kernels *gemm = s->kernels->gemm;
    const size_t packed_keys = s->is_thin ? 0 : s->block_keys;
    const size_t wide_keys = k->dtype == FR_FLOAT32 && v->dtype == FR_FLOAT32 ? 0 : s->block_keys;
    *memory =
        (buffers){.states = FR_SCRATCH(call, query_state, s->block_rows),
                  .queries = matrix(call, s->block_rows, k->columns),
                  .totals = matrix(call, s->block_rows, v->columns),
                  .scores = matrix(call, gemm->tile_rows, s->block_keys),
                  .keys = matrix(call, packed_keys, k->columns),
                  .values = matrix(call, packed_keys, fr_round_up(v->columns, gemm->tile_columns)),
                  .wide = matrix(call, wide_keys, FR_MAX(k->columns, v->columns))};
    return memory->states && memory->queries && memory->totals && memory->scores && memory->keys &&
           memory->values && memory->wide;
}

fr_status fr_attend(fr_call *call, const fr_attention *attention) {
    const fr_heads *q = &attention->q, *k = &attention->k, *v = &attention->v;
    if (!q->batches || !q->heads || !q->rows || (!v->columns && !(attention->scores && k->rows)))
        return FR_OK;
    if (q->dtype == FR_FLOAT64)
        return fr_attend_f64(call, attention);

    const size_t thread_count = fr_pool_thread_count(call->pool);
    schedule s = {.a = attention,
                  .kernels = call->kernels,
                  .group = q->heads / k->heads,
                  .buffers = FR_SCRATCH(call, buffers, thread_count)};
    s.head_rows = s.group * q->rows;
    s.is_thin = s.head_rows <= MOST_THIN_ROWS && k->strides.column == 1 && v->strides.column == 1;
    choose_blocks(&s, thread_count);
    if (!count_shown_keys(call, &s))
        return fr_out_of_memory(call->err);
    for (size_t thread = 0; thread < thread_count; thread++)
        if (!s.buffers || !allocate_buffers(call, &s, &s.buffers[thread]))
            return fr_out_of_memory(call->err);

    /* A cycle does 16 multiply-adds; fetching a key and its value takes as long as a few rows. */
    const size_t key_cost = (s.block_rows + 4) * ((k->columns + v->columns) / 16 + 1);
    fr_parallel(call->pool, q->batches * k->heads * s.row_blocks,
                fr_size_mul(k->rows + 16, key_cost), attend_blocks, &s);
    return FR_OK;
}

/* ---- Operands of a node ---- */

fr_status fr_attention_add_mask(fr_call *call, int input, fr_attention *attention) {
    const fr_value *mask = call->inputs[input];
    if (!mask)
        return FR_OK;
    const bool hides = mask->dtype == FR_BOOL;
    const void *data = fr_call_read(call, input, hides ? FR_BOOL : attention->q.dtype);
    attention->masks[attention->mask_count++] =
        (fr_score_mask){.kind = hides ? FR_MASK_FILLS_FALSE : FR_MASK_ADDS,
                        .data = data,
                        .strides = fr_broadcast_head_strides(mask),
                        .fill = -INFINITY};
    return data ? FR_OK : fr_out_of_memory(call->err);
}

fr_status fr_attend_into_outputs(fr_call *call, fr_attention *attention, int scores_output) {
    const fr_heads *q = &attention->q;
    if (call->outputs[0]) {
        FR_TRY(fr_heads_write(call, 0, q->heads, q->dtype, &attention->output));
    } else {
        attention->v.columns = 0;
        attention->output = (fr_heads){.data = q->data, .dtype = q->dtype}; /* has no elements */
    }
    const fr_value *scores =
        scores_output < call->output_count ? call->outputs[scores_output] : NULL;
    if (scores && scores->count) {
        attention->scores = fr_call_write(call, scores_output, q->dtype);
        if (!attention->scores)
            return fr_out_of_memory(call->err);
    }
    return fr_attend(call, attention);
}
