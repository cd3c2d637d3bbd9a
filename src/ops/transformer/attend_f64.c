/* Attention in float64, a query at a time. */
#include <math.h>
#include <string.h>

#include "ops/transformer/attend.h"
#include "tensor/convert.h"

typedef struct attention_job {
    const fr_attention *a;
    char *scratch; /* for each thread: a query's scores, then a row of K or V */
    size_t scratch_stride_bytes;
} attention_job;

typedef struct query {
    const fr_attention *a;
    size_t batch, head, kv_head, index;
    fr_key_range visible;
    double *scores, *row;
} query;

static const double *read_row(const query *q, const fr_heads *x, size_t key) {
    const void *row = fr_heads_row(x, q->batch, q->kv_head, key);
    if (x->dtype == FR_FLOAT64)
        return row;
    fr_convert(q->row, FR_FLOAT64, row, x->dtype, x->columns);
    return q->row;
}

static void report(const query *q, fr_score_stage stage) {
    const fr_attention *a = q->a;
    if (a->scores && a->score_stage == stage)
        memcpy((double *)a->scores + fr_scores_offset(a, q->batch, q->head, q->index), q->scores,
               a->k.rows * sizeof *q->scores);
}

static void score_keys(const query *q, fr_key_range keys) {
    const fr_attention *a = q->a;
    const double *x = fr_heads_row(&a->q, q->batch, q->head, q->index);
    for (size_t key = keys.begin; key < keys.end; key++) {
        const double *k = read_row(q, &a->k, key);
        double dot = 0;
        for (size_t i = 0; i < a->k.columns; i++)
            dot += x[i * a->q.strides.column] * a->scale * k[i * a->k.strides.column];
        q->scores[key] = dot;
    }
    report(q, FR_SCORES_SCALED);
    for (size_t key = keys.begin; a->soft_cap > 0 && key < keys.end; key++)
        q->scores[key] = a->soft_cap * tanh(q->scores[key] / a->soft_cap);
    report(q, FR_SCORES_CAPPED);
}

static double masked_score(const query *q, size_t key) {
    const fr_attention *a = q->a;
    if (key < q->visible.begin || key >= q->visible.end)
        return -INFINITY;
    double score = q->scores[key];
    for (const fr_score_mask *mask = a->masks; mask < a->masks + a->mask_count; mask++) {
        const size_t at =
            fr_head_offset(mask->strides, q->batch, q->head, q->index) + key * mask->strides.column;
        if (mask->kind == FR_MASK_ADDS)
            score += ((const double *)mask->data)[at];
        else if ((((const uint8_t *)mask->data)[at] != 0) == (mask->kind == FR_MASK_FILLS_TRUE))
            score = mask->fill;
    }
    return score;
}

/* Turns the scores into weights. False if the query attends to nothing. */
static bool weigh_scores(const query *q, fr_key_range keys) {
    const double sink = q->a->sinks ? q->a->sinks[q->head] : -INFINITY;
    double top = sink;
    for (size_t key = keys.begin; key < keys.end; key++) {
        q->scores[key] = masked_score(q, key);
        top = fmax(top, q->scores[key]);
    }
    report(q, FR_SCORES_MASKED);
    const double shift = top > -INFINITY ? top : 0;
    double sum = exp(sink - shift);
    for (size_t key = keys.begin; key < keys.end; key++) {
        q->scores[key] = exp(q->scores[key] - shift);
        sum += q->scores[key];
    }
    const bool attends = !fr_attends_to_nothing(q->a, sum);
    for (size_t key = keys.begin; key < keys.end; key++)
        q->scores[key] = attends ? q->scores[key] / sum : 0;
    report(q, FR_SCORES_NORMALISED);
    return attends;
}

static void attend_query(const query *q) {
    const fr_attention *a = q->a;
    const bool scores_all = a->scores || q->visible.begin == q->visible.end;
    const fr_key_range keys = scores_all ? (fr_key_range){0, a->k.rows} : q->visible;
    score_keys(q, keys);
    const bool attends = weigh_scores(q, keys);
    double *y = fr_heads_row(&a->output, q->batch, q->head, q->index);
    const size_t step = a->output.strides.column;
    for (size_t i = 0; i < a->v.columns; i++)
        y[i * step] = 0;
    for (size_t key = keys.begin; attends && key < keys.end; key++) {
        const double *v = read_row(q, &a->v, key);
        for (size_t i = 0; i < a->v.columns; i++)
            y[i * step] += q->scores[key] * v[i * a->v.strides.column];
    }
}

static void attend_queries(const void *context, size_t begin, size_t end, size_t thread) {
    const attention_job *job = context;
    const fr_attention *a = job->a;
    query q = {.a = a, .scores = (double *)(job->scratch + thread * job->scratch_stride_bytes)};
    q.row = q.scores + a->k.rows;
    for (size_t item = begin; item < end; item++) {
        q.index = item % a->q.rows;
        q.head = item / a->q.rows % a->q.heads;
        q.batch = item / a->q.rows / a->q.heads;
        q.kv_head = q.head / (a->q.heads / a->k.heads);
        q.visible = fr_visible_keys(a, q.batch, q.index);
        attend_query(&q);
    }
}

fr_status fr_attend_f64(fr_call *call, const fr_attention *attention) {
    const fr_heads *q = &attention->q, *k = &attention->k, *v = &attention->v;
    const size_t count = fr_size_add(k->rows, FR_MAX(k->columns, v->columns));
    attention_job job = {.a = attention};
    job.scratch =
        fr_call_thread_scratch(call, fr_size_mul(count, sizeof(double)), &job.scratch_stride_bytes);
    if (!job.scratch)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, q->batches * q->heads * q->rows,
                fr_size_mul(k->rows + 1, 2 * (k->columns + v->columns) + 40), attend_queries, &job);
    return FR_OK;
}
