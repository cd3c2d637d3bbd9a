/* TopK. Elements become integer keys, lower for better. One sweep keeps the best k so far in order,
 * and skips whatever does not beat the last of them. Every step is stable, so ties go to the lower
 * index, and no input is slower than n log k. NaN counts as greater than every number. */
#include <math.h>
#include <string.h>

#include "ops/reduce/fold.h"
#include "ops/registry.h"

typedef struct top_k_attrs {
    int64_t axis;
    int64_t k; /* before opset 10 */
    bool wants_least;
} top_k_attrs;

typedef struct entry {
    uint64_t key;
    size_t index;
} entry;

/* The tensor seen as [outer, length, inner]. */
typedef struct top_k_job {
    const fr_reduce_kernels *kernels;
    const fr_value *input;
    fr_dtype dtype; /* of `x` */
    const void *x;
    size_t length, inner, k;
    bool wants_least;
    char *values;
    int64_t *indices;
    char *scratch; /* 4k entries for each thread */
    size_t scratch_stride;
} top_k_job;

/* Up to this many entries, moving them along one by one beats merging. */
#define MOST_INSERTED ((size_t)24)

#define SIGN_BIT ((uint64_t)1 << 63)

static fr_status top_k_parse(fr_parser *parser, void *attrs) {
    top_k_attrs *top = attrs;
    top->axis = fr_attr_int(parser, "axis", -1);
    if (parser->opset < 10) {
        fr_attr_require(parser, "k");
        top->k = fr_attr_int_in(parser, "k", 0, 0, INT64_MAX);
    }
    if (parser->opset >= 11) {
        top->wants_least = !fr_attr_bool(parser, "largest", true);
        fr_attr_ignore(parser, "sorted"); /* any order will do then, so sorted does */
    }
    return FR_OK;
}

static fr_status top_k_infer(fr_inference *inference) {
    const top_k_attrs *top = inference->attrs;
    const fr_info *x = inference->inputs[0];
    FR_TRY(fr_expect_dtype(inference, 0, FR_NUMBERS));
    int axis;
    FR_TRY(fr_resolve_axis(top->axis, x->rank, &axis, inference->err));
    fr_dim k = fr_dim_of(top->k);
    if (inference->input_count > 1) {
        const fr_info *given = inference->inputs[1];
        const int64_t count = fr_info_count(given);
        FR_TRY(fr_expect_dtype(inference, 1, FR_ONLY(FR_INT64)));
        if (count >= 0 && count != 1)
            return fr_bad_shape(inference, "K must have one element, but its shape is %s",
                                fr_info_shape_text(given).text);
        k = count == 1 ? fr_info_element(given, 0) : FR_DIM_UNKNOWN;
    }
    if (fr_dim_or(k, 0) < 0 || fr_dim_or(k, 0) > fr_dim_or(x->dims[axis], INT64_MAX))
        return fr_bad_shape(inference, "k is %" PRId64 ", which is out of range for axis %d of %s",
                            k.bits, axis, fr_info_shape_text(x).text);
    for (int i = 0; i < 2; i++) {
        fr_info_set_like(&inference->outputs[i], i == 0 ? x->dtype : FR_INT64, x);
        inference->outputs[i].dims[axis] = k;
    }
    return FR_OK;
}

FR_INLINE uint64_t key_at(const top_k_job *job, size_t element) {
    uint64_t ascending;
    if (job->dtype == FR_FLOAT32 || job->dtype == FR_FLOAT64) {
        /* Adding zero turns -0 into 0. */
        const double x = 0.0 + (job->dtype == FR_FLOAT32 ? ((const float *)job->x)[element]
                                                         : ((const double *)job->x)[element]);
        memcpy(&ascending, &x, sizeof x);
        ascending = isnan(x) ? UINT64_MAX : ascending ^ (-(ascending >> 63) | SIGN_BIT);
    } else {
        ascending = ((const uint64_t *)job->x)[element] ^ (job->dtype == FR_INT64 ? SIGN_BIT : 0);
    }
    return job->wants_least ? ascending : ~ascending;
}

/* The number that has a floating type's key. */
static float value_of(const top_k_job *job, uint64_t key) {
    const uint64_t ascending = job->wants_least ? key : ~key;
    const uint64_t bits = ascending & SIGN_BIT ? ascending ^ SIGN_BIT : ~ascending;
    double x;
    memcpy(&x, &bits, sizeof x);
    return (float)x;
}

/* Adds to a sorted list of `count` entries. */
FR_INLINE void insert(entry *list, size_t count, entry added) {
    for (; count > 0 && added.key < list[count - 1].key; count--)
        list[count] = list[count - 1];
    list[count] = added;
}

/* Takes the first `count` entries of two sorted lists, with no branch on their keys. */
static void merge(entry *target, size_t count, const entry *a, const entry *a_end, const entry *b,
                  const entry *b_end) {
    for (; count && a < a_end && b < b_end; count--) {
        const bool takes_b = b->key < a->key;
        *target++ = *(takes_b ? b : a);
        a += !takes_b;
        b += takes_b;
    }
    memcpy(target, a < a_end ? a : b, count * sizeof(entry));
}

/* Returns whichever of the two arrays the sorted entries end up in. */
static entry *sort(entry *list, entry *spare, size_t count) {
    const size_t first_run = 4;
    for (size_t i = 0; i < count; i++)
        insert(list + i / first_run * first_run, i % first_run, list[i]);
    for (size_t run = first_run; run < count; run *= 2) {
        for (size_t begin = 0; begin < count; begin += 2 * run) {
            const size_t middle = FR_MIN(begin + run, count), end = FR_MIN(middle + run, count);
            merge(spare + begin, end - begin, list + begin, list + middle, list + middle,
                  list + end);
        }
        entry *sorted = spare;
        spare = list;
        list = sorted;
    }
    return list;
}

static bool has_float32_rows(const top_k_job *job) {
    return job->dtype == FR_FLOAT32 && job->inner == 1;
}

/* The first element from `index` on that beats `worst`; its index is the length if there is none.
 */
FR_INLINE entry next_better(const top_k_job *job, size_t start, size_t index, entry worst) {
    for (; index < job->length; index++) {
        if (has_float32_rows(job) && job->length - index >= 16) {
            const float *row = (const float *)job->x + start;
            index += job->kernels->find(row + index, job->length - index - 1,
                                        value_of(job, worst.key), job->wants_least);
        }
        const uint64_t key = key_at(job, start + index * job->inner);
        if (key < worst.key)
            return (entry){key, index};
    }
    return (entry){.index = job->length};
}

static const entry *select_few(const top_k_job *job, size_t start, entry *best) {
    const size_t k = job->k;
    for (size_t i = 0; i < k; i++)
        insert(best, i, (entry){key_at(job, start + i * job->inner), i});
    for (entry found = next_better(job, start, k, best[k - 1]); found.index < job->length;
         found = next_better(job, start, found.index + 1, best[k - 1]))
        insert(best, k - 1, found);
    return best;
}

static void take_first(const top_k_job *job, size_t start, entry *list, size_t count) {
    for (size_t i = 0; i < count; i++)
        list[i] = (entry){key_at(job, start + i * job->inner), i};
}

/* A key that at least k elements beat, and usually not many more: just past the kth among the
 * winners of 2k interleaved groups. It is 0 if there is none, or if the line is too short to pay.
 */
static uint64_t find_cutoff(const top_k_job *job, size_t start, entry *room) {
    const size_t groups = 2 * job->k;
    if (!has_float32_rows(job) || job->length / groups < 4)
        return 0;
    float *winners = (float *)(room + groups);
    job->kernels->columns(job->wants_least ? FR_FOLD_MIN : FR_FOLD_MAX, winners,
                          (const float *)job->x + start, job->length / groups, groups, groups);
    top_k_job among = *job;
    among.x = winners;
    take_first(&among, 0, room, groups);
    return sort(room, room + groups, groups)[job->k - 1].key + 1;
}

/* Gathers up to k candidates at a time, and merges them in. */
static const entry *select_many(const top_k_job *job, size_t start, entry *room) {
    const size_t k = job->k;
    const uint64_t cutoff = find_cutoff(job, start, room);
    entry *best = room, *candidates = room + 2 * k;
    if (cutoff) {
        for (size_t i = 0; i < k; i++)
            best[i] = (entry){.key = cutoff};
    } else {
        take_first(job, start, room, k);
        best = sort(room, room + k, k);
    }
    for (size_t index = cutoff ? 0 : k; index < job->length;) {
        size_t count = 0;
        while (count < k && index < job->length) {
            candidates[count] = next_better(job, start, index, best[k - 1]);
            index = candidates[count].index + 1;
            count += index <= job->length;
        }
        const entry *sorted = sort(candidates, candidates + k, count);
        entry *merged = best == room ? room + k : room;
        merge(merged, k, best, best + k, sorted, sorted + count);
        best = merged;
    }
    return best;
}

static void select_lines(const void *context, size_t begin, size_t end, size_t thread) {
    const top_k_job copy = *(const top_k_job *)context, *job = &copy; /* no store can alias it */
    entry *room = (entry *)(job->scratch + thread * job->scratch_stride);
    const size_t size = fr_dtype_size(job->input->dtype), inner = job->inner;
    for (size_t line = begin; line < end; line++) {
        const size_t outer = line / inner, column = line % inner;
        const size_t start = outer * job->length * inner + column;
        const entry *best =
            job->k <= MOST_INSERTED ? select_few(job, start, room) : select_many(job, start, room);
        for (size_t i = 0; i < job->k; i++) {
            const size_t target = (outer * job->k + i) * inner + column;
            const char *value =
                (const char *)job->input->data + (start + best[i].index * inner) * size;
            if (job->indices)
                job->indices[target] = (int64_t)best[i].index;
            if (job->values && size == sizeof(float))
                memcpy(job->values + target * size, value, sizeof(float));
            else if (job->values)
                memcpy(job->values + target * size, value, size);
        }
    }
}

static fr_status top_k_run(fr_call *call) {
    const top_k_attrs *top = call->attrs;
    const fr_value *x = call->inputs[0], *values = call->outputs[0], *indices = call->outputs[1];
    const int axis = fr_axis(top->axis, x->rank);
    top_k_job job = {.kernels = call->kernels->reduce,
                     .input = x,
                     .dtype = fr_fold_dtype(x->dtype),
                     .length = (size_t)x->dims[axis],
                     .inner = fr_value_span(x, axis + 1, x->rank),
                     .k = (size_t)(values ? values : indices)->dims[axis],
                     .wants_least = top->wants_least,
                     .values = values ? values->data : NULL,
                     .indices = indices ? indices->data : NULL};
    job.x = fr_call_read(call, 0, job.dtype);
    job.scratch =
        fr_call_thread_scratch(call, fr_size_mul(job.k, 4 * sizeof(entry)), &job.scratch_stride);
    if (!job.x || !job.scratch)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, x->count / job.length, job.length + 100 * job.k, select_lines, &job);
    return FR_OK;
}

#define TOP_K_OP(opset, input_count)                                                               \
    {                                                                                              \
        .name = "TopK",                                                                            \
        .since_opset = (opset),                                                                    \
        .inputs = {input_count, input_count},                                                      \
        .outputs = {2, 2},                                                                         \
        .shape_inputs = (input_count) > 1 ? FR_INPUT(1) : 0,                                       \
        .attrs_size = sizeof(top_k_attrs),                                                         \
        .parse = top_k_parse,                                                                      \
        .infer = top_k_infer,                                                                      \
        .run = top_k_run,                                                                          \
    }

const fr_op fr_op_top_k_1 = TOP_K_OP(1, 1);
const fr_op fr_op_top_k = TOP_K_OP(10, 2);
