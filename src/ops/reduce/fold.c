/* Each run of adjacent folded axes is seen as the middle of [outer, length, inner]. A pass folds
 * pieces of that length, and passes repeat until one piece is left: so a sum is a shallow tree,
 * whose leaves threads can share. */
#include "ops/reduce/fold.h"

#include <math.h>
#include <string.h>

/* Pieces are short enough that a float32 total takes a few dozen additions in a row. */
#define ROW_PIECE ((size_t)4096)
#define COLUMN_PIECE ((size_t)129) /* the kernel's first row, and 16 groups of eight */

/* The totals of this many columns stay in the first-level cache. */
#define COLUMN_BLOCK ((size_t)512)

/* From [outer, length, inner] to [outer, piece_count, inner]. */
typedef struct fold_pass {
    const fr_reduce_kernels *kernels;
    fr_fold fold;
    fr_dtype dtype;
    const void *x;
    void *y;
    size_t outer, length, inner;
    size_t piece_length, piece_count;
} fold_pass;

/* ---- 64-bit types ---- */

typedef union cell {
    double real;
    int64_t integer;
    uint64_t bits;
} cell;

FR_INLINE cell term(fr_dtype dtype, fr_fold fold, const cell *source) {
    cell x;
    memcpy(&x, source, sizeof x);
    if (fold == FR_FOLD_SUM_SQUARE)
        return dtype == FR_FLOAT64 ? (cell){x.real * x.real} : (cell){.bits = x.bits * x.bits};
    if (fold == FR_FOLD_SUM_ABS && dtype == FR_FLOAT64)
        return (cell){fabs(x.real)};
    if (fold == FR_FOLD_SUM_ABS && dtype == FR_INT64 && x.integer < 0)
        return (cell){.bits = -x.bits};
    return x;
}

FR_INLINE bool is_less(fr_dtype dtype, cell a, cell b) {
    return dtype == FR_FLOAT64 ? a.real < b.real
           : dtype == FR_INT64 ? a.integer < b.integer
                               : a.bits < b.bits;
}

FR_INLINE cell join(fr_dtype dtype, fr_fold fold, cell a, cell b) {
    const bool is_real = dtype == FR_FLOAT64;
    switch (fold) {
    case FR_FOLD_PRODUCT:
        return is_real ? (cell){a.real * b.real} : (cell){.bits = a.bits * b.bits};
    case FR_FOLD_MAX: return is_less(dtype, a, b) || (is_real && isnan(b.real)) ? b : a;
    case FR_FOLD_MIN: return is_less(dtype, b, a) || (is_real && isnan(b.real)) ? b : a;
    default: return is_real ? (cell){a.real + b.real} : (cell){.bits = a.bits + b.bits};
    }
}

/* `count` lines, each `line_stride` after the last, of `length` elements `step` apart. */
typedef struct cell_lines {
    cell *y;
    const cell *x;
    size_t count, line_stride, length, step;
} cell_lines;

FR_INLINE void fold_cells_as(fr_dtype dtype, fr_fold fold, cell_lines lines) {
    for (size_t line = 0; line < lines.count; line++) {
        const cell *x = lines.x + line * lines.line_stride;
        cell total = term(dtype, fold, x);
        size_t i = 1;
        for (; i + 2 <= lines.length; i += 2)
            total = join(dtype, fold, total,
                         join(dtype, fold, term(dtype, fold, x + i * lines.step),
                              term(dtype, fold, x + (i + 1) * lines.step)));
        if (i < lines.length)
            total = join(dtype, fold, total, term(dtype, fold, x + i * lines.step));
        memcpy(lines.y + line, &total, sizeof total);
    }
}

FR_INLINE void fold_cells_of(fr_dtype dtype, fr_fold fold, cell_lines lines) {
    switch (fold) {
    case FR_FOLD_SUM: fold_cells_as(dtype, FR_FOLD_SUM, lines); break;
    case FR_FOLD_SUM_ABS: fold_cells_as(dtype, FR_FOLD_SUM_ABS, lines); break;
    case FR_FOLD_SUM_SQUARE: fold_cells_as(dtype, FR_FOLD_SUM_SQUARE, lines); break;
    case FR_FOLD_PRODUCT: fold_cells_as(dtype, FR_FOLD_PRODUCT, lines); break;
    case FR_FOLD_MIN: fold_cells_as(dtype, FR_FOLD_MIN, lines); break;
    case FR_FOLD_MAX:
    case FR_FOLD_LOG_SUM_EXP: fold_cells_as(dtype, FR_FOLD_MAX, lines); break;
    }
}

/* Starts with the largest elements in `y`. */
static void log_sum_exp_cells(cell_lines lines) {
    for (size_t line = 0; line < lines.count; line++) {
        const double *x = &lines.x[line * lines.line_stride].real, top = lines.y[line].real;
        if (!isfinite(top))
            continue;
        double sum = 0;
        for (size_t i = 0; i < lines.length; i++)
            sum += exp(x[i * lines.step] - top);
        lines.y[line].real = top + log(sum);
    }
}

static void fold_cells(fr_dtype dtype, fr_fold fold, cell_lines lines) {
    if (dtype == FR_FLOAT64)
        fold_cells_of(FR_FLOAT64, fold, lines);
    else if (dtype == FR_INT64)
        fold_cells_of(FR_INT64, fold, lines);
    else
        fold_cells_of(FR_UINT64, fold, lines);
    if (fold == FR_FOLD_LOG_SUM_EXP)
        log_sum_exp_cells(lines);
}

/* ---- Passes ---- */

static void fold_rows(const fold_pass *pass, size_t target, size_t source, size_t length,
                      size_t count) {
    if (pass->dtype == FR_FLOAT32)
        pass->kernels->rows(pass->fold, (float *)pass->y + target, (const float *)pass->x + source,
                            length, count);
    else
        fold_cells(pass->dtype, pass->fold,
                   (cell_lines){(cell *)pass->y + target, (const cell *)pass->x + source, count,
                                length, length, 1});
}

static void fold_columns(const fold_pass *pass, size_t target, size_t source, size_t length,
                         size_t count) {
    if (pass->dtype == FR_FLOAT32)
        pass->kernels->columns(pass->fold, (float *)pass->y + target,
                               (const float *)pass->x + source, length, pass->inner, count);
    else
        fold_cells(pass->dtype, pass->fold,
                   (cell_lines){(cell *)pass->y + target, (const cell *)pass->x + source, count, 1,
                                length, pass->inner});
}

static void whole_rows(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const fold_pass *pass = context;
    fold_rows(pass, begin, begin * pass->length, pass->length, end - begin);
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
        if (pass->inner == 1)
            fold_rows(pass, piece, source, length, 1);
        else
            fold_columns(pass, piece * pass->inner + column, source + column, length,
                         FR_MIN(COLUMN_BLOCK, pass->inner - column));
    }
}

static void run_pass(fr_pool *pool, const fold_pass *pass) {
    const size_t elements =
        FR_MIN(pass->length, pass->piece_length) * FR_MIN(pass->inner, COLUMN_BLOCK);
    const size_t cost = 8 + elements * (pass->dtype == FR_FLOAT32 ? 1 : 8) *
                                (pass->fold == FR_FOLD_LOG_SUM_EXP ? 8 : 1) / 4;
    if (pass->inner == 1 && pass->piece_count == 1)
        fr_parallel(pool, pass->outer, cost, whole_rows, pass);
    else
        fr_parallel(pool, pass->outer * pass->piece_count * fr_ceil_div(pass->inner, COLUMN_BLOCK),
                    cost, pieces, pass);
}

/* Folds the whole length into `y`, or into scratch if that is NULL; `pass->x` ends at the result.
 */
static fr_status fold_middle(fr_call *call, fold_pass *pass, void *y) {
    pass->piece_length = pass->inner == 1 ? ROW_PIECE : COLUMN_PIECE;
    do {
        pass->piece_count = fr_ceil_div(pass->length, pass->piece_length);
        const size_t count = pass->outer * pass->piece_count * pass->inner;
        pass->y = y && pass->piece_count == 1
                      ? y
                      : FR_SCRATCH(call, char, count *fr_dtype_size(pass->dtype));
        if (!pass->y)
            return fr_out_of_memory(call->err);
        run_pass(call->pool, pass);
        pass->x = pass->y;
        pass->length = pass->piece_count;
        pass->fold = fr_fold_of_pieces(pass->fold);
    } while (pass->length > 1);
    return FR_OK;
}

fr_status fr_fold_axes(fr_call *call, fr_fold fold, void *y, const fr_value *x,
                       unsigned axis_mask) {
    fold_pass pass = {.kernels = call->kernels->reduce,
                      .fold = fold,
                      .dtype = x->dtype,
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
