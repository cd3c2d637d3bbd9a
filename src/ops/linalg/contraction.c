/* Factors are multiplied in pairs. A pair's labels fall into four sets, which make it a batch of
 * matrix products: [batch, left, inner] by [batch, inner, right] gives [batch, left, right]. */
#include "ops/linalg/contraction.h"

#include <string.h>

#include "ops/copy.h"
#include "ops/elementwise/map.h"
#include "ops/linalg/product.h"
#include "ops/reduce/fold.h"

/* ---- Labels and layouts ---- */

static size_t size_of(const fr_contraction *c, fr_labels labels) {
    size_t size = 1;
    for (; labels; labels &= labels - 1)
        size = fr_size_mul(size, c->sizes[__builtin_ctzll(labels)]);
    return size;
}

static fr_labels set_of(const fr_label_list *list) {
    fr_labels labels = 0;
    for (int i = 0; i < list->count; i++)
        labels |= FR_LABEL(list->items[i]);
    return labels;
}

/* Appends some of a factor's labels in the order that they have in its memory. */
static void append(fr_label_list *list, fr_labels labels, const fr_factor *x) {
    for (const int first = list->count; labels; labels &= labels - 1) {
        const int label = __builtin_ctzll(labels);
        int at = list->count++;
        for (; at > first && x->strides[list->items[at - 1]] < x->strides[label]; at--)
            list->items[at] = list->items[at - 1];
        list->items[at] = (uint8_t)label;
    }
}

static void lay_out(const fr_contraction *c, fr_factor *x, const fr_label_list *order,
                    const void *data) {
    x->data = data;
    x->labels = set_of(order);
    size_t stride = 1;
    for (int i = order->count; i-- > 0;) {
        x->strides[order->items[i]] = (ptrdiff_t)stride;
        stride *= c->sizes[order->items[i]];
    }
}

/* Memory for a result in this order: the output itself, if that is what it is. */
static void *room_for(const fr_contraction *c, const fr_label_list *order, bool is_last) {
    if (is_last && memcmp(order->items, c->output_order.items, (size_t)order->count) == 0)
        return c->output;
    return FR_SCRATCH(c->call, char,
                      fr_size_mul(size_of(c, set_of(order)), fr_dtype_size(c->dtype)));
}

/* Makes a factor dense in this order, at `target` unless that is NULL. */
static fr_status arrange(const fr_contraction *c, fr_factor *x, const fr_label_list *order,
                         void *target) {
    if (order->count > FR_MAX_COPY_RANK)
        return fr_fail(c->call->err, FR_NOT_IMPLEMENTED,
                       "a partial product has rank %d, above the limit of %d", order->count,
                       FR_MAX_COPY_RANK);
    size_t dims[FR_MAX_COPY_RANK], stride = 1;
    ptrdiff_t from[FR_MAX_COPY_RANK], to[FR_MAX_COPY_RANK];
    bool is_in_place = !target || target == x->data;
    for (int i = order->count; i-- > 0; stride *= dims[i]) {
        dims[i] = c->sizes[order->items[i]];
        from[i] = x->strides[order->items[i]];
        to[i] = (ptrdiff_t)stride;
        is_in_place &= from[i] == to[i];
    }
    if (is_in_place)
        return FR_OK;
    target = target ? target : room_for(c, order, false);
    if (!target)
        return fr_out_of_memory(c->call->err);
    fr_copy_strided(c->call->kernels, c->call->pool, target, to, x->data, from, dims, order->count,
                    fr_dtype_size(c->dtype));
    lay_out(c, x, order, target);
    return FR_OK;
}

static fr_status sum_all_but(const fr_contraction *c, fr_factor *x, fr_labels kept, bool is_last) {
    if (!(x->labels & ~kept))
        return FR_OK;
    fr_label_list order = {0}, result_order = {0};
    append(&order, x->labels, x);
    append(&result_order, x->labels & kept, x);
    FR_TRY(arrange(c, x, &order, NULL));
    fr_value view = {.dtype = c->dtype, .rank = order.count, .data = (void *)x->data};
    unsigned axis_mask = 0;
    for (int i = 0; i < order.count; i++) {
        view.dims[i] = (int64_t)c->sizes[order.items[i]];
        axis_mask |= kept & FR_LABEL(order.items[i]) ? 0 : 1U << i;
    }
    void *sums = room_for(c, &result_order, is_last);
    if (!sums)
        return fr_out_of_memory(c->call->err);
    lay_out(c, x, &result_order, sums);
    return fr_fold_axes(c->call, FR_FOLD_SUM, sums, &view, axis_mask);
}

/* ---- Batches of matrix products ---- */

typedef struct product_job {
    const fr_reduce_kernels *kernels;
    fr_dtype dtype;
    const void *a, *b;
    void *y;
    size_t batch, left, inner, right;
    bool b_is_transposed; /* [batch, right, inner] */
} product_job;

static double dot_f64(const double *a, const double *b, size_t length) {
    double sums[4] = {0};
    size_t i = 0;
    for (; i + 4 <= length; i += 4)
        for (size_t j = 0; j < 4; j++)
            sums[j] += a[i + j] * b[i + j];
    for (; i < length; i++)
        sums[0] += a[i] * b[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static uint64_t dot_u64(const uint64_t *a, const uint64_t *b, size_t length) {
    uint64_t sum = 0;
    for (size_t i = 0; i < length; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Each result is the product of a row of A and a row of the transposed B. */
static void dot_products(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const product_job *job = context;
    const size_t length = job->inner;
    for (size_t row = begin / job->right, column = begin % job->right; begin < end; row++) {
        const size_t count = FR_MIN(job->right - column, end - begin);
        const size_t a = row * length, b = (row / job->left * job->right + column) * length;
        if (job->dtype == FR_FLOAT32)
            job->kernels->dots((float *)job->y + begin, (const float *)job->b + b,
                               (const float *)job->a + a, length, count);
        for (size_t i = 0; job->dtype != FR_FLOAT32 && i < count; i++) {
            if (job->dtype == FR_FLOAT64)
                ((double *)job->y)[begin + i] = dot_f64(
                    (const double *)job->a + a, (const double *)job->b + b + i * length, length);
            else
                ((uint64_t *)job->y)[begin + i] =
                    dot_u64((const uint64_t *)job->a + a, (const uint64_t *)job->b + b + i * length,
                            length);
        }
        begin += count;
        column = 0;
    }
}

static fr_value batch_view(const product_job *job, const void *data, size_t rows, size_t columns) {
    return (fr_value){.kind = FR_TENSOR,
                      .dtype = job->dtype,
                      .rank = 3,
                      .count = job->batch * rows * columns,
                      .data = (void *)data,
                      .dims = {(int64_t)job->batch, (int64_t)rows, (int64_t)columns}};
}

static fr_status multiply(fr_call *call, const product_job *job) {
    if (job->inner == 1) {
        const fr_value a = batch_view(job, job->a, job->left, 1);
        const fr_value b = batch_view(job, job->b, 1, job->right);
        const fr_value y = batch_view(job, job->y, job->left, job->right);
        fr_apply_formula(call, FR_FORMULA_MUL, &y, &a, &b);
        return FR_OK;
    }
    /* A single row would use each packed element only once. */
    if (job->dtype != FR_FLOAT32 || (job->left == 1 && job->b_is_transposed)) {
        fr_parallel(call->pool, job->batch * job->left * job->right,
                    job->inner / (job->dtype == FR_FLOAT32 ? 4 : 1) + 10, dot_products, job);
        return FR_OK;
    }
    const fr_weights weights = {.data = job->b,
                                .depth = job->inner,
                                .columns = job->right,
                                .depth_stride = job->b_is_transposed ? 1 : job->right,
                                .column_stride = job->b_is_transposed ? job->inner : 1,
                                .groups = job->batch,
                                .group_stride = job->inner * job->right};
    fr_product product = {.rows = job->left,
                          .a = job->a,
                          .a_stride = job->inner,
                          .c = job->y,
                          .c_stride = job->right,
                          .a_group_stride = job->left * job->inner,
                          .c_group_stride = job->left * job->right};
    FR_TRY(fr_pack_for_call(call, &weights, &product.b));
    fr_multiply(call->kernels, call->pool, &product);
    return FR_OK;
}

/* ---- Pairs ---- */

static bool ends_in(const fr_factor *x, fr_labels labels) {
    fr_label_list order = {0};
    append(&order, x->labels, x);
    return labels & FR_LABEL(order.items[order.count - 1]);
}

/* Sums over the shared labels that are not kept. `result` may be either factor. */
static fr_status contract_pair(const fr_contraction *c, fr_factor *result, fr_factor *a,
                               fr_factor *b, fr_labels kept, bool is_last) {
    const fr_labels shared = a->labels & b->labels, batch = shared & kept, inner = shared & ~kept;
    const fr_labels left = a->labels & ~shared, right = b->labels & ~shared;
    product_job job = {.kernels = c->call->kernels->reduce,
                       .dtype = c->dtype,
                       .batch = size_of(c, batch),
                       .left = size_of(c, left),
                       .inner = size_of(c, inner),
                       .right = size_of(c, right),
                       .b_is_transposed =
                           inner && (c->dtype != FR_FLOAT32 || !right || ends_in(b, inner))};
    fr_label_list b_order = {0};
    append(&b_order, batch, a);
    fr_label_list a_order = b_order;
    append(&a_order, left, a);
    fr_label_list order = a_order;
    append(&order, right, b);
    append(&a_order, inner, a);
    append(&b_order, job.b_is_transposed ? right : 0, b);
    append(&b_order, inner, a);
    append(&b_order, job.b_is_transposed ? 0 : right, b);

    FR_TRY(arrange(c, a, &a_order, NULL));
    FR_TRY(arrange(c, b, &b_order, NULL));
    job.a = a->data;
    job.b = b->data;
    job.y = room_for(c, &order, is_last);
    if (!job.y)
        return fr_out_of_memory(c->call->err);
    lay_out(c, result, &order, job.y);
    return multiply(c->call, &job);
}

/* The labels that the output, or a factor other than these two, has. */
static fr_labels needed_elsewhere(const fr_contraction *c, const fr_factor *factors, int count,
                                  int one, int other) {
    fr_labels labels = set_of(&c->output_order);
    for (int i = 0; i < count; i++)
        if (i != one && i != other)
            labels |= factors[i].labels;
    return labels;
}

/* The factor whose product with the first is smallest, which keeps outer products for last. */
static int best_partner(const fr_contraction *c, const fr_factor *factors, int count) {
    fr_labels once = set_of(&c->output_order), twice = once;
    for (int i = 1; i < count; i++) {
        twice |= once & factors[i].labels;
        once |= factors[i].labels;
    }
    int best = 1;
    size_t best_size = SIZE_MAX;
    for (int i = 1; i < count; i++) {
        const fr_labels labels = factors[i].labels;
        const size_t size = size_of(c, (factors[0].labels & ~labels) | (labels & twice));
        if (size < best_size) {
            best = i;
            best_size = size;
        }
    }
    return best;
}

fr_status fr_contract(const fr_contraction *c, fr_factor *factors, int count) {
    for (int i = 0; i < count; i++)
        FR_TRY(sum_all_but(c, &factors[i], needed_elsewhere(c, factors, count, i, i), count == 1));
    for (; count > 1; count--) {
        const int partner = best_partner(c, factors, count);
        const fr_labels kept = needed_elsewhere(c, factors, count, 0, partner);
        /* A matrix times a vector runs as the vector times the matrix, with one row. */
        const bool swaps = !(factors[partner].labels & ~factors[0].labels);
        FR_TRY(contract_pair(c, factors, &factors[swaps ? partner : 0],
                             &factors[swaps ? 0 : partner], kept, count == 2));
        factors[partner] = factors[count - 1];
    }
    return arrange(c, factors, &c->output_order, c->output);
}
