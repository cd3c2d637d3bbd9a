/* Slice. */
#include "ops/copy.h"
#include "ops/movement/geometry.h"
#include "ops/movement/list.h"
#include "ops/registry.h"

/* In the order of inputs 1 to 4. */
enum { STARTS, ENDS, AXES, STEPS, LIST_COUNT };

/* Beyond any size, yet safe to negate and to add a size to. */
#define FAR ((int64_t)1 << 62)

typedef struct slice_attrs {
    fr_ints lists[LIST_COUNT]; /* before opset 10 */
} slice_attrs;

/* What is taken from one axis. */
typedef struct cut {
    fr_dim start, count;
    int64_t step;
} cut;

static fr_status slice_parse(fr_parser *parser, void *attrs) {
    slice_attrs *slice = attrs;
    if (parser->opset >= 10) {
        if (fr_node_input(parser->node, 1 + STARTS) && fr_node_input(parser->node, 1 + ENDS))
            return FR_OK;
        return fr_fail(parser->err, FR_INVALID_GRAPH, "the inputs starts and ends are required");
    }
    fr_attr_require(parser, "starts");
    fr_attr_require(parser, "ends");
    slice->lists[STARTS] = fr_attr_ints(parser, "starts");
    slice->lists[ENDS] = fr_attr_ints(parser, "ends");
    slice->lists[AXES] = fr_attr_ints(parser, "axes");
    return FR_OK;
}

/* Counts a negative index from the end, and clamps it to [least, most]. */
static fr_dim position(fr_symbols *symbols, fr_dim index, fr_dim size, int64_t least, fr_dim most) {
    if (fr_dim_or(index, 0) >= FAR || fr_dim_same(index, size))
        return most;
    if (fr_dim_or(index, 0) <= -FAR)
        index = fr_dim_of(least);
    else if (fr_dim_is_size(symbols, fr_dim_sub(symbols, fr_dim_of(-1), index)))
        index = fr_dim_max(symbols, fr_dim_add(symbols, index, size), fr_dim_of(least));
    else if (!fr_dim_is_size(symbols, index))
        return FR_DIM_UNKNOWN;
    return fr_dim_is(index, least) && fr_dim_same(most, size) ? index
                                                              : fr_dim_min(symbols, index, most);
}

/* For item `i` of the lists, whose step is not zero. */
static cut cut_axis(fr_symbols *symbols, const fr_list *lists, int i, fr_dim size) {
    const fr_dim step = lists[STEPS].count ? fr_list_at(&lists[STEPS], i) : fr_dim_of(1);
    if (!fr_dim_is_number(step))
        return (cut){FR_DIM_UNKNOWN, FR_DIM_UNKNOWN, 1};
    const bool is_backward = step.bits < 0;
    fr_dim end = fr_list_at(&lists[ENDS], i);
    /* Exporters write these for "as far as it goes" in either direction, and onnxruntime agrees. */
    if (is_backward && (fr_dim_is(end, INT32_MAX) || fr_dim_is(end, INT64_MAX)))
        end = fr_dim_of(INT64_MIN);
    const fr_dim most = is_backward ? fr_dim_sub(symbols, size, fr_dim_of(1)) : size;
    const fr_dim start = position(symbols, fr_list_at(&lists[STARTS], i), size, 0, most);
    end = position(symbols, end, size, is_backward ? -1 : 0, most);

    fr_dim count = is_backward ? fr_dim_sub(symbols, start, end) : fr_dim_sub(symbols, end, start);
    if (!fr_dim_same(count, size))
        count = fr_dim_max(symbols, count, fr_dim_of(0));
    const int64_t stride = is_backward ? -FR_MAX(step.bits, -FAR) : FR_MIN(step.bits, FAR);
    if (stride > 1)
        count = fr_dim_div(symbols, fr_dim_add(symbols, count, fr_dim_of(stride - 1)),
                           fr_dim_of(stride));
    return (cut){start, count, step.bits};
}

/* An empty list of axes or steps counts as none. */
static fr_status check_lists(fr_inference *inference, const fr_list *lists) {
    static const char *const names[] = {"starts", "ends", "axes", "steps"};
    for (int i = ENDS; i < LIST_COUNT; i++) {
        const bool is_known = lists[STARTS].count >= 0 && lists[i].count >= (i == ENDS ? 0 : 1);
        if (is_known && lists[i].count != lists[STARTS].count)
            return fr_bad_shape(inference, "starts has %" PRId64 " items, but %s has %" PRId64,
                                lists[STARTS].count, names[i], lists[i].count);
    }
    for (int64_t i = 0; i < FR_MIN(lists[STEPS].count, FR_MAX_RANK); i++)
        if (fr_dim_is(fr_list_at(&lists[STEPS], i), 0))
            return fr_bad_shape(inference, "steps %s include 0", fr_list_text(&lists[STEPS]).text);
    return FR_OK;
}

static fr_status sliced_axes(fr_list *lists, int rank, fr_axis_list *axes, fr_error *err) {
    lists[AXES].is_given = lists[AXES].count != 0;
    return fr_list_axes(&lists[AXES], rank, lists[STARTS].count, axes, err);
}

static fr_status slice_infer(fr_inference *inference) {
    const slice_attrs *slice = inference->attrs;
    const fr_info *x = inference->inputs[0];
    fr_info *y = &inference->outputs[0];
    fr_list lists[LIST_COUNT];
    for (int i = 0; i < LIST_COUNT; i++)
        FR_TRY(fr_infer_list(inference, 1 + i, slice->lists[i], &lists[i]));
    FR_TRY(check_lists(inference, lists));
    fr_info_set_tensor(y, x->dtype, x->rank);
    if (x->rank == FR_UNKNOWN_RANK || lists[STARTS].count < 0 || !fr_list_is_known(&lists[AXES]))
        return FR_OK;
    fr_axis_list axes;
    FR_TRY(sliced_axes(lists, x->rank, &axes, inference->err));
    fr_info_set_like(y, x->dtype, x);
    for (int i = 0; i < axes.count; i++)
        y->dims[axes.items[i]] =
            cut_axis(inference->symbols, lists, i, x->dims[axes.items[i]]).count;
    return FR_OK;
}

fr_status fr_slice_geometry(const fr_call *call, size_t *offset, ptrdiff_t *strides) {
    const slice_attrs *slice = call->attrs;
    const fr_value *x = call->inputs[0];
    fr_list lists[LIST_COUNT];
    for (int i = 0; i < LIST_COUNT; i++)
        lists[i] = fr_call_list(call, 1 + i, slice->lists[i]);
    fr_axis_list axes;
    FR_TRY(sliced_axes(lists, x->rank, &axes, call->err));
    ptrdiff_t span = 1;
    for (int axis = x->rank; axis-- > 0; span *= (ptrdiff_t)x->dims[axis])
        strides[axis] = span;
    *offset = 0;
    for (int i = 0; i < axes.count; i++) {
        const int axis = axes.items[i];
        const cut taken = cut_axis(NULL, lists, i, fr_dim_of(x->dims[axis]));
        *offset += (size_t)(taken.start.bits * strides[axis]);
        if (taken.count.bits > 1)
            strides[axis] *= (ptrdiff_t)taken.step;
    }
    return FR_OK;
}

static fr_status slice_run(fr_call *call) {
    const fr_value *x = call->inputs[0], *y = call->outputs[0];
    size_t offset;
    ptrdiff_t strides[FR_MAX_RANK];
    FR_TRY(fr_slice_geometry(call, &offset, strides));
    fr_extent to;
    fr_extent_init(&to, y);
    const size_t element_bytes = fr_dtype_size(x->dtype);
    fr_copy_strided(call->kernels, call->pool, y->data, to.strides,
                    (const char *)x->data + offset * element_bytes, strides, to.dims, y->rank,
                    element_bytes);
    return FR_OK;
}

const fr_op fr_op_slice = {
    .name = "Slice",
    .since_opset = 1,
    .inputs = {1, 5},
    .outputs = {1, 1},
    .traits = FR_OP_MOVES_FIRST | FR_OP_PARTIAL_INPUTS,
    .shape_inputs = FR_INPUT(1) | FR_INPUT(2) | FR_INPUT(3) | FR_INPUT(4),
    .attrs_size = sizeof(slice_attrs),
    .parse = slice_parse,
    .infer = slice_infer,
    .run = slice_run,
};
