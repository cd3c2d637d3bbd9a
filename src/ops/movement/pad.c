/* Pad and CenterCropPad. Negative pads crop first. What is left of the input is copied into place,
 * and then grows to the output's size one axis at a time, innermost first. */
#include "ops/copy.h"
#include "ops/movement/geometry.h"
#include "ops/movement/list.h"
#include "ops/registry.h"
#include "tensor/convert.h"

typedef struct pad_attrs {
    fr_pad_mode mode;
    fr_ints pads; /* with `value`, before opset 11 */
    float value;
} pad_attrs;

/* The part of the output that is already filled. */
typedef struct region {
    const fr_call *call;
    char *origin;
    fr_extent extent; /* its sizes, and the output's strides */
    size_t element_bytes;
    const void *constant;
} region;

static char *region_slab(const region *filled, int axis, ptrdiff_t position) {
    return filled->origin +
           position * filled->extent.strides[axis] * (ptrdiff_t)filled->element_bytes;
}

/* Fills `count` slabs from `position` on: with the constant if `source` is NULL, else with the
 * slabs that start at `source` and are `step` apart. */
static void fill_slabs(const region *filled, int axis, ptrdiff_t position, size_t count,
                       const char *source, ptrdiff_t step) {
    fr_extent from = source ? filled->extent : (fr_extent){0};
    fr_extent to = filled->extent;
    from.strides[axis] *= step;
    to.dims[axis] = count;
    fr_copy_strided(filled->call->kernels, filled->call->pool, region_slab(filled, axis, position),
                    to.strides, source ? source : filled->constant, from.strides, to.dims,
                    filled->call->outputs[0]->rank, filled->element_bytes);
}

/* Adds up to `wanted` slabs at one end of an axis on which the input had `kept`; returns how many.
 * Reflection and wrapping copy as many whole periods as there are, so a wide pad doubles. */
static size_t extend(region *filled, fr_pad_mode mode, int axis, size_t kept, size_t wanted,
                     bool at_start) {
    const size_t size = filled->extent.dims[axis];
    const ptrdiff_t end = (ptrdiff_t)size;
    ptrdiff_t count = (ptrdiff_t)wanted, from = at_start ? 0 : end - 1, step = 0;
    if (mode == FR_PAD_REFLECT && kept > 1) {
        count = (ptrdiff_t)FR_MIN(wanted, (size - 1) / (kept - 1) * (kept - 1));
        from = at_start ? count : end - 2;
        step = -1;
    } else if (mode == FR_PAD_WRAP) {
        const ptrdiff_t reach = (ptrdiff_t)(size / kept * kept);
        count = FR_MIN(count, reach);
        from = at_start ? reach - count : end - reach;
        step = 1;
    }
    const ptrdiff_t position = at_start ? -count : end;
    fill_slabs(filled, axis, position, (size_t)count,
               mode == FR_PAD_CONSTANT ? NULL : region_slab(filled, axis, from), step);
    if (at_start)
        filled->origin = region_slab(filled, axis, position);
    filled->extent.dims[axis] += (size_t)count;
    return (size_t)count;
}

/* The first axis of which the pads leave nothing, or -1. */
static int find_lost_axis(const fr_call *call, const int64_t *before) {
    const fr_value *x = call->inputs[0], *y = call->outputs[0];
    for (int axis = 0; axis < x->rank; axis++)
        if (x->dims[axis] == 0 || before[axis] <= -x->dims[axis] || before[axis] >= y->dims[axis])
            return axis;
    return -1;
}

static fr_status pad_tensor(fr_call *call, const int64_t *before, fr_pad_mode mode,
                            const void *constant) {
    const fr_value *x = call->inputs[0], *y = call->outputs[0];
    const int rank = x->rank;
    region filled = {.call = call,
                     .origin = y->data,
                     .element_bytes = fr_dtype_size(x->dtype),
                     .constant = constant};
    fr_extent from;
    fr_extent_init(&from, x);
    fr_extent_init(&filled.extent, y);
    const char *source = x->data;
    if (find_lost_axis(call, before) >= 0) {
        fr_copy_fill(call->kernels, call->pool, y, constant);
        return FR_OK;
    }
    for (int axis = 0; axis < rank; axis++) {
        const int64_t cropped = FR_MAX(-before[axis], 0), added = FR_MAX(before[axis], 0);
        filled.extent.dims[axis] = (size_t)FR_MIN(x->dims[axis] - cropped, y->dims[axis] - added);
        filled.origin = region_slab(&filled, axis, (ptrdiff_t)added);
        source += (size_t)(cropped * from.strides[axis]) * filled.element_bytes;
    }
    fr_copy_strided(call->kernels, call->pool, filled.origin, filled.extent.strides, source,
                    from.strides, filled.extent.dims, rank, filled.element_bytes);

    for (int axis = rank; axis-- > 0;) {
        const size_t kept = filled.extent.dims[axis], added = (size_t)FR_MAX(before[axis], 0);
        for (size_t rest = added; rest;)
            rest -= extend(&filled, mode, axis, kept, rest, true);
        for (size_t rest = (size_t)y->dims[axis] - kept - added; rest;)
            rest -= extend(&filled, mode, axis, kept, rest, false);
    }
    return FR_OK;
}

static fr_status pad_parse(fr_parser *parser, void *attrs) {
    pad_attrs *pad = attrs;
    pad->mode =
        (fr_pad_mode)fr_attr_choice(parser, "mode", "constant|reflect|edge|wrap", FR_PAD_CONSTANT);
    if (parser->opset >= 11) {
        if (fr_node_input(parser->node, 1))
            return FR_OK;
        return fr_fail(parser->err, FR_INVALID_GRAPH, "the required input 1 is missing");
    }
    const char *name = parser->opset == 1 ? "paddings" : "pads";
    fr_attr_require(parser, name);
    pad->pads = fr_attr_ints(parser, name);
    pad->value = fr_attr_float(parser, "value", 0);
    return FR_OK;
}

static fr_status pad_infer(fr_inference *inference) {
    const pad_attrs *pad = inference->attrs;
    const fr_info *x = inference->inputs[0];
    fr_info *y = &inference->outputs[0];
    fr_list pads, given_axes;
    FR_TRY(fr_infer_list(inference, 1, pad->pads, &pads));
    FR_TRY(fr_expect_same_dtype(inference, 2, 0));
    FR_TRY(fr_expect_one_element(inference, 2));
    FR_TRY(fr_infer_list(inference, 3, FR_NO_INTS, &given_axes));
    if (pad->value != 0)
        FR_TRY(fr_expect_dtype(inference, 0, FR_NUMBERS));
    fr_info_set_tensor(y, x->dtype, x->rank);
    if (!fr_list_is_known(&given_axes))
        return FR_OK;
    fr_axis_list axes;
    FR_TRY(fr_list_axes(&given_axes, x->rank, x->rank, &axes, inference->err));
    if (pads.count >= 0 && pads.count != 2 * axes.count)
        return fr_bad_shape(inference, "pads %s must have two items for each of %d axes",
                            fr_list_text(&pads).text, axes.count);
    fr_info_set_like(y, x->dtype, x);
    for (int i = 0; i < axes.count; i++) {
        fr_dim *size = &y->dims[axes.items[i]];
        const fr_dim growth =
            fr_dim_add(inference->symbols, fr_list_at(&pads, i), fr_list_at(&pads, axes.count + i));
        *size = fr_dim_add(inference->symbols, *size, growth);
        if (fr_dim_or(*size, 0) < 0)
            return fr_bad_shape(inference, "pads %s remove more than axis %d of shape %s has",
                                fr_list_text(&pads).text, axes.items[i],
                                fr_info_shape_text(x).text);
    }
    return FR_OK;
}

fr_status fr_pad_geometry_of(const fr_call *call, fr_pad_geometry *geometry) {
    const pad_attrs *pad = call->attrs;
    const fr_value *x = call->inputs[0];
    const fr_list pads = fr_call_list(call, 1, pad->pads);
    const fr_list given_axes = fr_call_list(call, 3, FR_NO_INTS);
    fr_axis_list axes;
    FR_TRY(fr_list_axes(&given_axes, x->rank, x->rank, &axes, call->err));
    *geometry = (fr_pad_geometry){.mode = pad->mode, .value = pad->value};
    for (int i = 0; i < axes.count; i++)
        geometry->before[axes.items[i]] = fr_list_at(&pads, i).bits;
    const int lost_axis = find_lost_axis(call, geometry->before);
    if (lost_axis >= 0 && pad->mode != FR_PAD_CONSTANT)
        return fr_bad_data(call, "nothing is left of axis %d of shape %s to pad with", lost_axis,
                           fr_value_shape_text(x).text);
    return FR_OK;
}

static fr_status pad_run(fr_call *call) {
    fr_pad_geometry pad;
    FR_TRY(fr_pad_geometry_of(call, &pad));
    uint64_t converted[FR_COUNT_OF(fr_zero_element)] = {0};
    if (pad.value != 0)
        fr_convert(converted, call->inputs[0]->dtype, &pad.value, FR_FLOAT32, 1);
    return pad_tensor(call, pad.before, pad.mode,
                      call->inputs[2] ? call->inputs[2]->data : converted);
}

const fr_op fr_op_pad = {
    .name = "Pad",
    .since_opset = 1,
    .inputs = {1, 4},
    .outputs = {1, 1},
    .shape_inputs = FR_INPUT(1) | FR_INPUT(3),
    .attrs_size = sizeof(pad_attrs),
    .parse = pad_parse,
    .infer = pad_infer,
    .run = pad_run,
};

static fr_status center_parse(fr_parser *parser, void *attrs) {
    *(fr_ints *)attrs = fr_attr_ints(parser, "axes");
    return FR_OK;
}

static fr_status center_infer(fr_inference *inference) {
    const fr_info *x = inference->inputs[0];
    const fr_list given_axes = fr_attribute_list(*(const fr_ints *)inference->attrs);
    fr_axis_list axes;
    fr_list shape;
    FR_TRY(fr_list_axes(&given_axes, x->rank, x->rank, &axes, inference->err));
    FR_TRY(fr_infer_list(inference, 1, FR_NO_INTS, &shape));
    if (shape.count >= 0 && shape.count != axes.count)
        return fr_bad_shape(inference, "shape %s must have an item for each of %d axes",
                            fr_list_text(&shape).text, axes.count);
    fr_info_set_like(&inference->outputs[0], x->dtype, x);
    for (int i = 0; i < axes.count; i++)
        inference->outputs[0].dims[axes.items[i]] = fr_list_at(&shape, i);
    return FR_OK;
}

static fr_status center_run(fr_call *call) {
    const fr_value *x = call->inputs[0], *y = call->outputs[0];
    int64_t before[FR_MAX_RANK] = {0};
    for (int axis = 0; axis < x->rank; axis++)
        before[axis] = (y->dims[axis] - x->dims[axis]) / 2;
    return pad_tensor(call, before, FR_PAD_CONSTANT, fr_zero_element);
}

const fr_op fr_op_center_crop_pad = {
    .name = "CenterCropPad",
    .since_opset = 18,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .shape_inputs = FR_INPUT(1),
    .attrs_size = sizeof(fr_ints),
    .parse = center_parse,
    .infer = center_infer,
    .run = center_run,
};
