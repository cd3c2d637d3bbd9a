/* Each run of adjacent folded axes is seen as the middle of [outer, length, inner]. A pass folds
 * pieces of that length, and passes repeat until one piece is left: so a sum is a shallow tree,
 * whose leaves threads can share. */
#include "ops/reduce/fold.h"

#include <math.h>
#include <string.h>

#include "ops/copy.h"
#include "ops/elementwise/map.h"

/* The kernel's first row and 16 groups of eight: a total takes few additions in a row. */
#define COLUMN_PIECE ((size_t)129)

/* The totals of this many columns stay in the first-level cache. */
#define COLUMN_BLOCK ((size_t)512)

/* Narrower rows of types other than float32 are joined in groups of about this size. */
#define GROUP_BYTES ((size_t)512)

/* From [outer, length, inner] to [outer, piece_count, inner]. */
typedef struct fold_pass {
    const fr_reduce_kernels *kernels;
    const fr_elementwise_kernels *elementwise;
    fr_fold fold;
    fr_dtype dtype;
    fr_lane lane;
    size_t element_size;
    const void *x;
    void *y;
    size_t outer, length, inner;
    size_t piece_length, piece_count;
} fold_pass;

/* ---- Types other than float32, through the element-wise loops ---- */

static void apply(const fold_pass *pass, fr_formula formula, void *y, const void *a, const void *b,
                  size_t count) {
    pass->elementwise->loops[formula][pass->lane](&(fr_strip){y, {a, b}, count, .scalar = -1});
}

static const void *terms(const fold_pass *pass, void *room, const void *x, size_t count) {
    if (pass->fold == fr_fold_of_pieces(pass->fold))
        return x;
    apply(pass, pass->fold == FR_FOLD_SUM_ABS ? FR_FORMULA_ABS : FR_FORMULA_MUL, room, x, x, count);
    return room;
}

static fr_formula joining_formula(fr_fold fold) {
    switch (fold) {
    case FR_FOLD_PRODUCT: return FR_FORMULA_MUL;
    case FR_FOLD_MIN: return FR_FORMULA_MIN;
    case FR_FOLD_MAX:
    case FR_FOLD_LOG_SUM_EXP: return FR_FORMULA_MAX;
    default: return FR_FORMULA_ADD;
    }
}

/* Starts with the largest elements in `y`. */
static void log_sum_exp_f64(double *y, const double *x, size_t length, size_t stride,
                            size_t count) {
    for (size_t column = 0; column < count; column++) {
        if (!isfinite(y[column]))
            continue;
        double sum = 0;
        for (size_t row = 0; row < length; row++)
            sum += exp(x[row * stride + column] - y[column]);
        y[column] += log(sum);
    }
}

/* Joins the rows a group at a time, then folds the group in half until one row is left. */
static void fold_any_columns(const fold_pass *pass, void *y, const char *x, size_t length,
                             size_t count) {
    _Alignas(FR_ALIGNMENT) char totals[COLUMN_BLOCK * sizeof(double)], room[sizeof totals];
    const fr_formula join = joining_formula(pass->fold);
    const size_t row_bytes = pass->inner * pass->element_size;
    size_t group = FR_MIN(FR_MAX(GROUP_BYTES / row_bytes, 1), length);
    memcpy(totals, terms(pass, room, x, group * count),
           group * fr_size_mul(count, pass->element_size));
    for (size_t row = group; row < length; row += group) {
        const size_t width = FR_MIN(group, length - row) * count;
        apply(pass, join, totals, totals, terms(pass, room, x + row * row_bytes, width), width);
    }
    while (group > 1) {
        const size_t half = group / 2;
        group -= half;
        apply(pass, join, totals, totals, totals + group * row_bytes, half * count);
    }
    memcpy(y, totals, count * pass->element_size);
    if (pass->fold == FR_FOLD_LOG_SUM_EXP)
        log_sum_exp_f64(y, (const double *)x, length, pass->inner, count);
}

/* ---- Passes ---- */

static void fold_piece(const fold_pass *pass, size_t target, size_t source, size_t length,
                       size_t columns) {
    void *y = (char *)pass->y + target * pass->element_size;
    const void *x = (const char *)pass->x + source * pass->element_size;
    if (pass->dtype != FR_FLOAT32)
        fold_any_columns(pass, y, x, length, columns);
    else if (pass->inner == 1)
        pass->kernels->rows(pass->fold, y, x, length, 1);
    else
        pass->kernels->columns(pass->fold, y, x, length, pass->inner, columns);
}

static void whole_rows_f32(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const fold_pass *pass = context;
    pass->kernels->rows(pass->fold, (float *)pass->y + begin,
                        (const float *)pass->x + begin * pass->length, pass->length, end - begin);
}

static void pieces(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const fold_pass *pass = context;
    const size_t block_count = fr_ceil_div(pass->inner, COLUMN_BLOCK);
    for (size_t item = begin; item < end; item++) {
        const size_t piece = item / block_count, column = item % block_count * COLUMN_BLOCK;
        const size_t first = piece % pass->piece_count * pass->piece_length;
        const size_t length = FR_MIN(pass->piece_length, pass->length - first);
        const size_t source = (piece / pass->piece_count * pass->length + first) * pass->inner;
        fold_piece(pass, piece * pass->inner + column, source + column, length,
                   FR_MIN(COLUMN_BLOCK, pass->inner - column));
    }
}

static void run_pass(fr_pool *pool, const fold_pass *pass) {
    const size_t elements =
        FR_MIN(pass->length, pass->piece_length) * FR_MIN(pass->inner, COLUMN_BLOCK);
    const size_t cost =
        8 + elements * pass->element_size / (pass->fold == FR_FOLD_LOG_SUM_EXP ? 2 : 16);
    if (pass->dtype == FR_FLOAT32 && pass->inner == 1 && pass->piece_count == 1)
        fr_parallel(pool, pass->outer, cost, whole_rows_f32, pass);
    else
        fr_parallel(pool, pass->outer * pass->piece_count * fr_ceil_div(pass->inner, COLUMN_BLOCK),
                    cost, pieces, pass);
}

fr_status fr_widen_lines(fr_call *call, const void **x, fr_dtype dtype, size_t *outer,
                         size_t length, size_t *inner) {
    /* The float32 kernels cope better with short lines than the element-wise loops do. */
    const size_t most_elements = dtype == FR_FLOAT32 ? 7 : 32, least_lines = 16;
    if (length * *inner > most_elements || *outer < least_lines)
        return FR_OK;
    const size_t size = fr_dtype_size(dtype), width = *outer * *inner;
    void *copy = fr_arena_bytes(call->scratch, fr_size_mul(length * width, size));
    if (!copy)
        return fr_out_of_memory(call->err);
    const ptrdiff_t step = (ptrdiff_t)*inner;
    fr_copy_strided(call->kernels, call->pool, copy, (ptrdiff_t[]){(ptrdiff_t)width, step, 1}, *x,
                    (ptrdiff_t[]){step, (ptrdiff_t)length * step, 1},
                    (size_t[]){length, *outer, *inner}, 3, size);
    *x = copy;
    *outer = 1;
    *inner = width;
    return FR_OK;
}

/* Folds the whole length into `y`, or into scratch if that is NULL; `pass->x` ends at the result.
 */
static fr_status fold_middle(fr_call *call, fold_pass *pass, void *y) {
    const size_t inner = pass->inner;
    FR_TRY(fr_widen_lines(call, &pass->x, pass->dtype, &pass->outer, pass->length, &pass->inner));
    pass->piece_length = pass->inner == 1 ? pass->kernels->row_piece : COLUMN_PIECE;
    do {
        pass->piece_count = fr_ceil_div(pass->length, pass->piece_length);
        const size_t count = pass->outer * pass->piece_count * pass->inner;
        pass->y = y && pass->piece_count == 1
                      ? y
                      : fr_arena_bytes(call->scratch, count * pass->element_size);
        if (!pass->y)
            return fr_out_of_memory(call->err);
        run_pass(call->pool, pass);
        pass->x = pass->y;
        pass->length = pass->piece_count;
        pass->fold = fr_fold_of_pieces(pass->fold);
    } while (pass->length > 1);
    pass->inner = inner;
    return FR_OK;
}

fr_status fr_fold_axes(fr_call *call, fr_fold fold, void *y, const fr_value *x,
                       unsigned axis_mask) {
    fold_pass pass = {.kernels = call->kernels->reduce,
                      .elementwise = call->kernels->elementwise,
                      .fold = fold,
                      .dtype = x->dtype,
                      .lane = x->dtype == FR_UINT8  ? FR_LANE_U8
                              : x->dtype == FR_INT8 ? FR_LANE_I8
                                                    : fr_lane_of(x->dtype),
                      .element_size = fr_dtype_size(x->dtype),
                      .x = x->data,
                      .inner = 1};
    unsigned kept = 0; /* axes of size 1 are in neither mask */
    for (int axis = 0; axis < x->rank; axis++) {
        if (x->dims[axis] == 1)
            axis_mask &= ~(1U << axis);
        else if (!(axis_mask >> axis & 1))
            kept |= 1U << axis;
    }
    /* Innermost run first. With nothing to fold, one pass of length 1 takes each element's term. */
    int axis = x->rank;
    do {
        for (; axis > 0 && !(axis_mask >> (axis - 1) & 1); axis--)
            pass.inner *= (size_t)x->dims[axis - 1];
        for (pass.length = 1; axis > 0 && !(kept >> (axis - 1) & 1); axis--)
            pass.length *= (size_t)x->dims[axis - 1];
        pass.outer = fr_value_span(x, 0, axis);
        axis_mask &= (1U << axis) - 1;
        FR_TRY(fold_middle(call, &pass, axis_mask ? NULL : y));
    } while (axis_mask);
    return FR_OK;
}
