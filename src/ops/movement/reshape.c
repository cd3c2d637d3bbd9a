/* The views: Identity, Reshape, Flatten, Squeeze and Unsqueeze. */
#include "ops/movement/list.h"
#include "ops/registry.h"

#define VIEW_TRAITS (FR_OP_VIEW | FR_OP_MOVES_FIRST | FR_OP_PARTIAL_INPUTS)

static fr_status identity_infer(fr_inference *inference) {
    inference->outputs[0] = *inference->inputs[0];
    return FR_OK;
}

const fr_op fr_op_identity = {
    .name = "Identity",
    .since_opset = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .traits = VIEW_TRAITS | FR_OP_CONTAINERS,
    .infer = identity_infer,
};

typedef struct reshape_attrs {
    fr_ints shape; /* before opset 5 */
    bool allows_zero;
} reshape_attrs;

static fr_status reshape_parse(fr_parser *parser, void *attrs) {
    reshape_attrs *reshape = attrs;
    if (parser->opset < 5) {
        fr_attr_require(parser, "shape");
        reshape->shape = fr_attr_ints(parser, "shape");
    } else if (!fr_node_input(parser->node, 1)) {
        return fr_fail(parser->err, FR_INVALID_GRAPH, "the required input 1 is missing");
    }
    reshape->allows_zero = parser->opset >= 14 && fr_attr_bool(parser, "allowzero", false);
    return FR_OK;
}

/* The first axis outside `excluded` that has this size, or -1. */
static int find_size(const fr_info *x, fr_dim size, unsigned excluded) {
    for (int axis = 0; axis < x->rank; axis++)
        if (!(excluded >> axis & 1) && fr_dim_same(x->dims[axis], size))
            return axis;
    return -1;
}

/* Sets the size that -1 stands for. Sizes that both shapes have cancel first: that keeps sums of
 * symbols out of the division, and gives an empty batch the shape of any other. */
static bool solve_free_axis(fr_symbols *symbols, const fr_info *x, fr_info *y, int free_axis) {
    fr_dim dividend = fr_dim_of(1), divisor = fr_dim_of(1);
    unsigned cancelled = 0;
    for (int axis = 0; axis < y->rank; axis++) {
        const int match = axis == free_axis ? -1 : find_size(x, y->dims[axis], cancelled);
        if (match >= 0)
            cancelled |= 1U << match;
        else if (axis != free_axis)
            divisor = fr_dim_mul(symbols, divisor, y->dims[axis]);
    }
    for (int axis = 0; axis < x->rank; axis++)
        if (!(cancelled >> axis & 1))
            dividend = fr_dim_mul(symbols, dividend, x->dims[axis]);
    y->dims[free_axis] = fr_dim_div(symbols, dividend, divisor);
    if (!fr_dim_is_number(dividend) || !fr_dim_is_number(divisor))
        return true;
    return divisor.bits != 0 && dividend.bits % divisor.bits == 0;
}

static fr_status cannot_reshape(fr_inference *inference, const fr_list *shape, const char *why) {
    return fr_bad_shape(inference, "cannot reshape %s to %s: %s",
                        fr_info_shape_text(inference->inputs[0]).text, fr_list_text(shape).text,
                        why);
}

static fr_status read_sizes(fr_inference *inference, const fr_list *shape, int *free_axis) {
    const reshape_attrs *reshape = inference->attrs;
    const fr_info *x = inference->inputs[0];
    fr_info *y = &inference->outputs[0];
    for (int axis = 0; axis < y->rank; axis++) {
        const fr_dim size = fr_list_at(shape, axis);
        if (fr_dim_is(size, -1)) {
            if (*free_axis >= 0)
                return cannot_reshape(inference, shape, "only one size may be -1");
            *free_axis = axis;
        } else if (fr_dim_or(size, 0) < 0) {
            return cannot_reshape(inference, shape, "a size is below -1");
        } else if (fr_dim_is(size, 0) && !reshape->allows_zero) {
            if (x->rank != FR_UNKNOWN_RANK && axis >= x->rank)
                return cannot_reshape(inference, shape, "a 0 stands for an axis that is not there");
            y->dims[axis] = axis < x->rank ? x->dims[axis] : FR_DIM_UNKNOWN;
        } else if (fr_dim_is_size(inference->symbols, size) || find_size(x, size, 0) >= 0) {
            y->dims[axis] = size;
        }
    }
    return FR_OK;
}

static fr_status reshape_infer(fr_inference *inference) {
    const reshape_attrs *reshape = inference->attrs;
    const fr_info *x = inference->inputs[0];
    fr_info *y = &inference->outputs[0];
    fr_symbols *symbols = inference->symbols;
    fr_list shape;
    FR_TRY(fr_infer_list(inference, 1, reshape->shape, &shape));
    FR_TRY(fr_expect_output_rank(inference, shape.count));
    fr_info_set_tensor(y, x->dtype, (int)shape.count);
    int free_axis = -1;
    FR_TRY(read_sizes(inference, &shape, &free_axis));
    if (x->rank == FR_UNKNOWN_RANK || y->rank == FR_UNKNOWN_RANK)
        return FR_OK;
    const bool fits = free_axis >= 0 ? solve_free_axis(symbols, x, y, free_axis)
                                     : !fr_dim_differ(fr_info_span(symbols, x, 0, x->rank),
                                                      fr_info_span(symbols, y, 0, y->rank));
    return fits ? FR_OK : cannot_reshape(inference, &shape, "the numbers of elements differ");
}

const fr_op fr_op_reshape = {
    .name = "Reshape",
    .since_opset = 1,
    .inputs = {1, 2},
    .outputs = {1, 1},
    .traits = VIEW_TRAITS,
    .shape_inputs = FR_INPUT(1),
    .attrs_size = sizeof(reshape_attrs),
    .parse = reshape_parse,
    .infer = reshape_infer,
};

static fr_status flatten_parse(fr_parser *parser, void *attrs) {
    *(int64_t *)attrs = fr_attr_int(parser, "axis", 1);
    return FR_OK;
}

static fr_status flatten_infer(fr_inference *inference) {
    const int64_t given = *(const int64_t *)inference->attrs;
    const fr_info *x = inference->inputs[0];
    fr_info *y = &inference->outputs[0];
    fr_info_set_tensor(y, x->dtype, 2);
    if (x->rank == FR_UNKNOWN_RANK)
        return FR_OK;
    int axis = x->rank;
    if (given != x->rank)
        FR_TRY(fr_resolve_axis(given, x->rank, &axis, inference->err));
    y->dims[0] = fr_info_span(inference->symbols, x, 0, axis);
    y->dims[1] = fr_info_span(inference->symbols, x, axis, x->rank);
    return FR_OK;
}

const fr_op fr_op_flatten = {
    .name = "Flatten",
    .since_opset = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .traits = VIEW_TRAITS,
    .attrs_size = sizeof(int64_t),
    .parse = flatten_parse,
    .infer = flatten_infer,
};

static fr_status axes_parse(fr_parser *parser, void *attrs) {
    fr_ints *axes = attrs;
    if (parser->opset < 13)
        *axes = fr_attr_ints(parser, "axes");
    if (parser->op == &fr_op_unsqueeze && !axes->items && !fr_node_input(parser->node, 1))
        return fr_fail(parser->err, FR_INVALID_GRAPH, "the required axes are missing");
    return FR_OK;
}

/* Unlike other lists of axes, this one may repeat itself. */
static fr_status squeezed_axes(fr_inference *inference, const fr_list *axes, unsigned *mask) {
    const fr_info *x = inference->inputs[0];
    for (int64_t i = 0; i < axes->count; i++) {
        int axis;
        FR_TRY(fr_resolve_axis(fr_list_at(axes, i).bits, x->rank, &axis, inference->err));
        if (fr_dim_differ(x->dims[axis], fr_dim_of(1)))
            return fr_bad_shape(inference, "axis %d of shape %s must have size 1", axis,
                                fr_info_shape_text(x).text);
        *mask |= 1U << axis;
    }
    for (int axis = 0; axes->count == 0 && axis < x->rank; axis++)
        *mask |= (unsigned)fr_dim_is(x->dims[axis], 1) << axis;
    return FR_OK;
}

static fr_status squeeze_infer(fr_inference *inference) {
    const fr_info *x = inference->inputs[0];
    fr_info *y = &inference->outputs[0];
    fr_list axes;
    FR_TRY(fr_infer_list(inference, 1, *(const fr_ints *)inference->attrs, &axes));
    fr_info_set_tensor(y, x->dtype, FR_UNKNOWN_RANK);
    if (x->rank == FR_UNKNOWN_RANK || !fr_list_is_known(&axes) ||
        (axes.count == 0 && fr_info_count(x) < 0))
        return FR_OK;
    unsigned mask = 0;
    FR_TRY(squeezed_axes(inference, &axes, &mask));
    y->rank = 0;
    for (int axis = 0; axis < x->rank; axis++)
        if (!(mask >> axis & 1))
            y->dims[y->rank++] = x->dims[axis];
    return FR_OK;
}

static fr_status unsqueeze_infer(fr_inference *inference) {
    const fr_info *x = inference->inputs[0];
    fr_info *y = &inference->outputs[0];
    fr_list list;
    FR_TRY(fr_infer_list(inference, 1, *(const fr_ints *)inference->attrs, &list));
    fr_info_set_tensor(y, x->dtype, FR_UNKNOWN_RANK);
    if (x->rank == FR_UNKNOWN_RANK || list.count < 0)
        return FR_OK;
    FR_TRY(fr_expect_output_rank(inference, FR_MIN(list.count, INT_MAX) + x->rank));
    fr_info_set_tensor(y, x->dtype, x->rank + (int)list.count);
    if (!fr_list_is_known(&list))
        return FR_OK;
    fr_axis_list axes;
    FR_TRY(fr_list_axes(&list, y->rank, 0, &axes, inference->err));
    for (int axis = 0, next = 0; axis < y->rank; axis++)
        y->dims[axis] = axes.mask >> axis & 1 ? fr_dim_of(1) : x->dims[next++];
    return FR_OK;
}

#define AXES_OP(op_name, rule)                                                                     \
    {                                                                                              \
        .name = (op_name),                                                                         \
        .since_opset = 1,                                                                          \
        .inputs = {1, 2},                                                                          \
        .outputs = {1, 1},                                                                         \
        .traits = VIEW_TRAITS,                                                                     \
        .shape_inputs = FR_INPUT(1),                                                               \
        .attrs_size = sizeof(fr_ints),                                                             \
        .parse = axes_parse,                                                                       \
        .infer = (rule),                                                                           \
    }

const fr_op fr_op_squeeze = AXES_OP("Squeeze", squeeze_infer);
const fr_op fr_op_unsqueeze = AXES_OP("Unsqueeze", unsqueeze_infer);
