/* Det and com.microsoft's Inverse, by Gaussian elimination with partial pivoting in float64. */
#include <math.h>
#include <string.h>

#include "ops/registry.h"

typedef struct det_job {
    const double *x;
    double *y;
    size_t size;
    char *scratch; /* for each thread, a matrix of `size` rows */
    size_t scratch_stride;
} det_job;

static fr_status det_infer(fr_inference *inference) {
    const fr_info *x = inference->inputs[0];
    FR_TRY(fr_expect_rank(inference, 0, 2, FR_MAX_RANK));
    if (fr_dim_differ(x->dims[x->rank - 2], x->dims[x->rank - 1]))
        return fr_bad_shape(inference, "the matrices must be square, but the shape is %s",
                            fr_info_shape_text(x).text);
    FR_TRY(fr_infer_like_float_input(inference));
    if (inference->op == &fr_op_det)
        inference->outputs[0].rank -= 2;
    return FR_OK;
}

/* The row, from `column` down, with the largest element in that column; NaN counts as largest. */
static size_t pivot_row(const double *a, size_t size, size_t width, size_t column) {
    size_t best = column;
    for (size_t row = column + 1; row < size; row++) {
        const double candidate = fabs(a[row * width + column]);
        if (candidate > fabs(a[best * width + column]) || isnan(candidate))
            best = row;
    }
    return best;
}

/* Written in pairs, which compilers turn into vector instructions without being pressed. */
static void subtract_multiple(double *restrict row, const double *restrict pivots, double factor,
                              size_t count) {
    size_t i = 0;
    for (; i + 2 <= count; i += 2) {
        row[i] -= factor * pivots[i];
        row[i + 1] -= factor * pivots[i + 1];
    }
    if (i < count)
        row[i] -= factor * pivots[i];
}

/* Makes the first `size` columns an upper triangle, with stale values below it, and returns their
 * determinant. */
static double eliminate(double *a, size_t size, size_t width) {
    double product = 1;
    for (size_t column = 0; column < size; column++) {
        double *top = a + column * width, *chosen = a + pivot_row(a, size, width, column) * width;
        for (size_t i = column; chosen != top && i < width; i++) {
            const double displaced = top[i];
            top[i] = chosen[i];
            chosen[i] = displaced;
        }
        product *= chosen == top ? top[column] : -top[column];
        if (top[column] == 0)
            continue;
        for (double *row = top + width; row < a + size * width; row += width)
            subtract_multiple(row + column + 1, top + column + 1, row[column] / top[column],
                              width - column - 1);
    }
    return product;
}

static void determinants(const void *context, size_t begin, size_t end, size_t thread) {
    const det_job *job = context;
    const size_t count = job->size * job->size;
    double *a = (double *)(job->scratch + thread * job->scratch_stride);
    for (size_t i = begin; i < end; i++)
        job->y[i] =
            eliminate(memcpy(a, job->x + i * count, count * sizeof(double)), job->size, job->size);
}

/* Solves x y = I. A singular matrix gives infinities and NaN. */
static void invert(const double *x, double *y, size_t size, double *a) {
    const size_t width = 2 * size;
    memset(a, 0, size * width * sizeof *a);
    for (size_t row = 0; row < size; row++) {
        memcpy(a + row * width, x + row * size, size * sizeof *a);
        a[row * width + size + row] = 1;
    }
    eliminate(a, size, width);
    for (size_t row = size; row-- > 0;) {
        double *left = a + row * width, *right = left + size;
        for (size_t later = row + 1; later < size; later++)
            subtract_multiple(right, y + later * size, left[later], size);
        for (size_t column = 0; column < size; column++)
            y[row * size + column] = right[column] / left[row];
    }
}

static void inverses(const void *context, size_t begin, size_t end, size_t thread) {
    const det_job *job = context;
    const size_t count = job->size * job->size;
    double *a = (double *)(job->scratch + thread * job->scratch_stride);
    for (size_t i = begin; i < end; i++)
        invert(job->x + i * count, job->y + i * count, job->size, a);
}

static fr_status det_run(fr_call *call) {
    const fr_value *x = call->inputs[0];
    det_job job = {.x = fr_call_read(call, 0, FR_FLOAT64),
                   .y = fr_call_write(call, 0, FR_FLOAT64),
                   .size = (size_t)x->dims[x->rank - 1]};
    const bool inverts = call->op == &fr_op_inverse;
    const size_t count = job.size * job.size * (inverts ? 2 : 1);
    job.scratch =
        fr_call_thread_scratch(call, fr_size_mul(count, sizeof(double)), &job.scratch_stride);
    if (!job.x || !job.y || !job.scratch)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, fr_value_span(x, 0, x->rank - 2),
                fr_size_mul(count + 8, job.size / 4 + 4), inverts ? inverses : determinants, &job);
    return FR_OK;
}

const fr_op fr_op_det = {
    .name = "Det",
    .since_opset = 11,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .infer = det_infer,
    .run = det_run,
};

const fr_op fr_op_inverse = {
    .name = "Inverse",
    .domain = FR_DOMAIN_MICROSOFT,
    .since_opset = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .infer = det_infer,
    .run = det_run,
};
