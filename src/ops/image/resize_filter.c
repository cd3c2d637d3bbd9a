/* Linear and cubic Resize, which are separable: each axis has a table of taps.
 *
 * A pass sees its tensor as [planes, rows, columns, width] and filters the rows, the columns or
 * both. An image thus takes one pass, whether its channels come first or last, and what lies
 * between the two filters stays in the cache. */
#include "kernels/resample.h"
#include "ops/image/resize.h"
#include "ops/image/sampler.h"
#include "tensor/convert.h"
#include "tensor/real.h"

/* Positions with fewer elements than this are gathered element by element. */
#define LEAST_BLEND_WIDTH 8

typedef struct filter_pass {
    const fr_filter_kernels *kernels;
    size_t element_bytes;
    fr_taps rows, columns; /* with no taps if that axis is left alone */
    size_t in_rows, out_rows;
    size_t in_row_length, out_row_length; /* in elements */
    size_t width;
    const char *x;
    char *y;
    char *scratch;
    size_t scratch_stride;
} filter_pass;

/* The filter of one axis. Taps that fall outside the input land on its edge, so the window of an
 * output is `tap_count` adjacent positions inside the input. */
typedef struct filter {
    const fr_resize_attrs *resize;
    const fr_resize_axis *axis;
    double stretch; /* at most 1; distances are multiplied by it */
    int64_t reach;  /* taps on each side */
    size_t tap_count;
} filter;

static filter make_filter(const fr_resize_attrs *resize, const fr_resize_axis *axis) {
    const double stretch = resize->antialiases ? fmin(axis->numerator / axis->denominator, 1) : 1;
    const int64_t reach = (int64_t)ceil((resize->mode == FR_RESIZE_CUBIC ? 2 : 1) / stretch);
    return (filter){resize, axis, stretch, reach, (size_t)FR_MIN(2 * reach, (int64_t)axis->in)};
}

/* Returns the first position of the window. */
static int64_t weigh_window(const filter *f, size_t output, double *weights) {
    const int64_t last = (int64_t)f->axis->in - 1;
    const double wanted = fr_resize_coordinate(f->resize, f->axis, output);
    const double centre = wanted > -1 ? FR_MIN(wanted, (double)last + 1) : -1;
    const int64_t first = (int64_t)floor(centre) - f->reach + 1;
    const int64_t start = FR_MAX(FR_MIN(first, last + 1 - (int64_t)f->tap_count), 0);
    double sum = 0;
    for (size_t t = 0; t < f->tap_count; t++)
        weights[t] = 0;
    for (int64_t position = first; position < first + 2 * f->reach; position++) {
        const int64_t inside = FR_MAX(FR_MIN(position, last), 0);
        if (inside != position && f->resize->excludes_outside)
            continue;
        const double distance = fabs((double)position - centre) * f->stretch;
        const double weight = f->resize->mode == FR_RESIZE_CUBIC
                                  ? fr_cubic_weight(distance, f->resize->cubic_a)
                                  : FR_MAX(1 - distance, 0);
        weights[inside - start] += weight;
        sum += weight;
    }
    for (size_t t = 0; t < f->tap_count && sum != 1 && sum != 0; t++)
        weights[t] /= sum;
    return start;
}

fr_status fr_resize_taps(fr_call *call, const fr_resize_axis *axis, size_t lanes,
                         size_t element_bytes, fr_taps *taps) {
    const filter f = make_filter(call->attrs, axis);
    const size_t count = axis->out * lanes, entries = fr_size_mul(count, f.tap_count);
    int32_t *positions = FR_SCRATCH(call, int32_t, entries);
    void *weights = FR_SCRATCH(call, char, fr_size_mul(entries, element_bytes));
    double *window = FR_SCRATCH(call, double, f.tap_count);
    if (!positions || !weights || !window)
        return fr_out_of_memory(call->err);
    for (size_t output = 0; output < axis->out; output++) {
        const size_t start = (size_t)weigh_window(&f, output, window);
        for (size_t t = 0; t < f.tap_count; t++)
            for (size_t lane = 0; lane < lanes; lane++) {
                const size_t entry = t * count + output * lanes + lane;
                positions[entry] = (int32_t)((start + t) * lanes + lane);
                fr_real_set(weights, element_bytes == sizeof(double), entry, window[t]);
            }
    }
    *taps = (fr_taps){count, f.tap_count, positions, weights};
    return FR_OK;
}

static void filter_columns(const filter_pass *pass, char *y, const char *x) {
    if (pass->width == 1) {
        pass->kernels->gather(y, x, &pass->columns);
        return;
    }
    for (size_t column = 0; column < pass->columns.count; column++)
        pass->kernels->blend(y + column * pass->width * pass->element_bytes, x, &pass->columns,
                             column, pass->width);
}

/* Blends rows first, which is the cheaper order when that leaves fewer of them. */
static void rows_then_columns(const void *context, size_t begin, size_t end, size_t thread) {
    const filter_pass *pass = context;
    const size_t in_bytes = pass->in_row_length * pass->element_bytes;
    for (size_t row = begin; row < end; row++) {
        char *y = pass->y + row * pass->out_row_length * pass->element_bytes;
        if (!pass->rows.tap_count) {
            filter_columns(pass, y, pass->x + row * in_bytes);
            continue;
        }
        char *blended = pass->columns.tap_count ? pass->scratch + thread * pass->scratch_stride : y;
        pass->kernels->blend(blended, pass->x + row / pass->out_rows * pass->in_rows * in_bytes,
                             &pass->rows, row % pass->out_rows, pass->in_row_length);
        if (pass->columns.tap_count)
            filter_columns(pass, y, blended);
    }
}

/* Rows are not antialiased when they grow in number, so their window is a cubic's at most. */
#define RING_ROWS 4

/* Keeps the last few input rows, with their columns filtered, in a ring. */
static void columns_then_rows(const void *context, size_t begin, size_t end, size_t thread) {
    const filter_pass *pass = context;
    const size_t out_bytes = pass->out_row_length * pass->element_bytes;
    char *ring = pass->scratch + thread * pass->scratch_stride;
    size_t held[RING_ROWS] = {SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX};
    int32_t slots[RING_ROWS];
    union {
        float f32[RING_ROWS];
        double f64[RING_ROWS];
    } weights;
    const fr_taps taps = {1, pass->rows.tap_count, slots, &weights};
    size_t plane = begin / pass->out_rows, row = begin % pass->out_rows;
    for (size_t item = begin; item < end; item++) {
        for (size_t t = 0, entry = row; t < taps.tap_count; t++, entry += pass->out_rows) {
            const size_t source = plane * pass->in_rows + (size_t)pass->rows.positions[entry];
            const size_t slot = source % RING_ROWS;
            if (held[slot] != source)
                filter_columns(pass, ring + slot * out_bytes,
                               pass->x + source * pass->in_row_length * pass->element_bytes);
            held[slot] = source;
            slots[t] = (int32_t)slot;
            if (pass->element_bytes == sizeof(double))
                weights.f64[t] = ((const double *)pass->rows.weights)[entry];
            else
                weights.f32[t] = ((const float *)pass->rows.weights)[entry];
        }
        pass->kernels->blend(pass->y + item * out_bytes, ring, &taps, 0, pass->out_row_length);
        if (++row == pass->out_rows) {
            row = 0;
            plane++;
        }
    }
}

/* The tensor between two passes. */
typedef struct stage {
    fr_value tensor;
    const void *data;
    unsigned pending; /* a bit for each axis that has yet to be filtered */
} stage;

/* Either axis may be -1. If there are both, they are adjacent. */
typedef struct axis_pair {
    int rows, columns;
} axis_pair;

/* Axes that shrink go first, and then the innermost, while the tensor is small. */
static axis_pair choose_axes(const stage *s, const fr_resize_axis *axes) {
    int chosen = -1;
    for (int axis = 0; axis < s->tensor.rank; axis++)
        if (s->pending >> axis & 1 &&
            (chosen < 0 || axes[chosen].out >= axes[chosen].in || axes[axis].out < axes[axis].in))
            chosen = axis;
    if (s->pending >> (chosen + 1) & 1)
        return (axis_pair){chosen, chosen + 1};
    if (chosen > 0 && s->pending >> (chosen - 1) & 1)
        return (axis_pair){chosen - 1, chosen};
    const size_t width = fr_value_span(&s->tensor, chosen + 1, s->tensor.rank);
    return width < LEAST_BLEND_WIDTH ? (axis_pair){-1, chosen} : (axis_pair){chosen, -1};
}

static fr_status plan_pass(fr_call *call, const fr_resize_axis *axes, axis_pair pair, stage *s,
                           filter_pass *pass) {
    pass->width = fr_value_span(&s->tensor, FR_MAX(pair.rows, pair.columns) + 1, s->tensor.rank);
    pass->in_row_length = pass->out_row_length = pass->width;
    if (pair.columns >= 0) {
        const fr_resize_axis *axis = &axes[pair.columns];
        pass->in_row_length *= axis->in;
        pass->out_row_length = fr_size_mul(pass->width, axis->out);
        const size_t lanes =
            pass->width < LEAST_BLEND_WIDTH && pass->in_row_length <= INT32_MAX ? pass->width : 1;
        pass->width /= lanes;
        FR_TRY(fr_resize_taps(call, axis, lanes, pass->element_bytes, &pass->columns));
        s->tensor.dims[pair.columns] = (int64_t)axis->out;
        s->pending &= ~(1U << pair.columns);
    }
    if (pair.rows >= 0) {
        pass->in_rows = axes[pair.rows].in;
        pass->out_rows = axes[pair.rows].out;
        FR_TRY(fr_resize_taps(call, &axes[pair.rows], 1, pass->element_bytes, &pass->rows));
        s->tensor.dims[pair.rows] = (int64_t)pass->out_rows;
        s->pending &= ~(1U << pair.rows);
    }
    const fr_value shape = s->tensor;
    return fr_value_describe(&s->tensor, shape.dtype, shape.dims, shape.rank, call->err);
}

/* The last pass writes to `result`. */
static fr_status run_pass(fr_call *call, const fr_resize_axis *axes, stage *s, void *result) {
    const fr_resample_kernels *kernels = call->kernels->resample;
    filter_pass pass = {.kernels = s->tensor.dtype == FR_FLOAT64 ? &kernels->f64 : &kernels->f32,
                        .element_bytes = fr_dtype_size(s->tensor.dtype),
                        .x = s->data};
    FR_TRY(plan_pass(call, axes, choose_axes(s, axes), s, &pass));
    const bool has_both = pass.rows.tap_count && pass.columns.tap_count;
    const bool uses_ring =
        has_both && pass.out_rows > pass.in_rows && pass.rows.tap_count <= RING_ROWS;
    const size_t kept =
        uses_ring ? fr_size_mul(RING_ROWS, pass.out_row_length) : has_both * pass.in_row_length;
    pass.scratch =
        fr_call_thread_scratch(call, fr_size_mul(kept, pass.element_bytes), &pass.scratch_stride);
    pass.y = s->pending ? FR_SCRATCH(call, char, fr_value_bytes(&s->tensor)) : result;
    if (!pass.scratch || !pass.y)
        return fr_out_of_memory(call->err);
    const size_t cost =
        pass.in_row_length * pass.rows.tap_count / 4 + pass.out_row_length * pass.columns.tap_count;
    fr_parallel(call->pool, s->tensor.count / pass.out_row_length, cost + 20,
                uses_ring ? columns_then_rows : rows_then_columns, &pass);
    s->data = pass.y;
    return FR_OK;
}

/* Makes whole numbers within the range of an integer type, ready for conversion. */
static void round_and_saturate(void *data, fr_dtype wide, const fr_value *like) {
    const bool is_signed = fr_dtype_in(like->dtype, FR_SIGNED);
    const double limit = ldexp(1, fr_dtype_bits(like->dtype) - is_signed);
    const double low = is_signed ? -limit : 0, high = floor(nextafter(limit, 0));
    for (size_t i = 0; i < like->count; i++) {
        const double whole = rint(fr_real_get(data, wide == FR_FLOAT64, i));
        fr_real_set(data, wide == FR_FLOAT64, i, whole > low ? FR_MIN(whole, high) : low);
    }
}

fr_status fr_resize_filter(fr_call *call, const fr_resize_axis *axes) {
    fr_value *y = call->outputs[0];
    const bool is_integer = fr_dtype_in(y->dtype, FR_INTEGERS);
    const fr_dtype wide =
        is_integer && fr_dtype_size(y->dtype) > 2 ? FR_FLOAT64 : fr_dtype_widened(y->dtype);
    stage s = {.tensor = *call->inputs[0], .data = fr_call_read(call, 0, wide)};
    void *result = wide == y->dtype
                       ? y->data
                       : FR_SCRATCH(call, char, fr_size_mul(y->count, fr_dtype_size(wide)));
    if (!s.data || !result)
        return fr_out_of_memory(call->err);
    s.tensor.dtype = wide;
    for (int axis = 0; axis < y->rank; axis++)
        s.pending |= (unsigned)axes[axis].changes << axis;
    while (s.pending)
        FR_TRY(run_pass(call, axes, &s, result));

    /* Converted here, not when the operator returns, because extrapolation follows. */
    if (is_integer)
        round_and_saturate(result, wide, y);
    if (wide != y->dtype)
        fr_convert(y->data, y->dtype, result, wide, y->count);
    return FR_OK;
}
