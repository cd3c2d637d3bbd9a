/* Resize and Upsample: attributes, shapes and the geometry of each axis. */
#include "ops/image/resize.h"

#include <string.h>

#include "ops/registry.h"
#include "tensor/convert.h"

/* Up to here, float32 tells all whole numbers and their halves apart. */
#define FLOAT_EXACT_LIMIT 0x1p22

static fr_status parse_fixed_scales(fr_parser *parser, fr_resize_attrs *resize) {
    if (parser->opset >= 7) {
        fr_attr_require(parser, "scales");
        resize->scales = fr_attr_floats(parser, "scales");
        return FR_OK;
    }
    fr_attr_require(parser, "height_scale");
    fr_attr_require(parser, "width_scale");
    const float scales[] = {1, 1, fr_attr_float(parser, "height_scale", 1),
                            fr_attr_float(parser, "width_scale", 1)};
    resize->scales = (fr_floats){fr_arena_copy(parser->arena, scales, sizeof scales), 4};
    return resize->scales.items ? FR_OK : fr_out_of_memory(parser->err);
}

/* Upsample, and Resize at opset 10. */
static fr_status upsample_parse(fr_parser *parser, void *attrs) {
    fr_resize_attrs *resize = attrs;
    const bool is_linear = fr_attr_choice(parser, "mode", "nearest|linear|bilinear", 0) > 0;
    resize->mode = is_linear ? FR_RESIZE_LINEAR : FR_RESIZE_NEAREST;
    resize->transform = FR_RESIZE_ASYMMETRIC;
    resize->rounding = FR_RESIZE_CEIL_IF_SHRINKING;
    resize->scales_input = parser->opset >= 9;
    return resize->scales_input ? FR_OK : parse_fixed_scales(parser, resize);
}

static fr_status resize_parse(fr_parser *parser, void *attrs) {
    *(fr_resize_attrs *)attrs = (fr_resize_attrs){
        .mode = (fr_resize_mode)fr_attr_choice(parser, "mode", "nearest|linear|cubic", 0),
        .transform = (fr_resize_transform)fr_attr_choice(
            parser, "coordinate_transformation_mode",
            "half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|asymmetric|"
            "tf_half_pixel_for_nn|tf_crop_and_resize",
            0),
        .rounding = (fr_resize_rounding)fr_attr_choice(
            parser, "nearest_mode", "round_prefer_floor|round_prefer_ceil|floor|ceil", 0),
        .policy = (fr_resize_policy)fr_attr_choice(parser, "keep_aspect_ratio_policy",
                                                   "stretch|not_larger|not_smaller", 0),
        .antialiases = fr_attr_bool(parser, "antialias", false),
        .excludes_outside = fr_attr_bool(parser, "exclude_outside", false),
        .has_fractional_length = parser->opset >= 19,
        .cubic_a = fr_attr_float(parser, "cubic_coeff_a", -0.75F),
        .extrapolation = fr_attr_float(parser, "extrapolation_value", 0),
        .axes = fr_attr_ints(parser, "axes"),
        .roi_input = 1,
        .scales_input = 2,
        .sizes_input = 3};
    return FR_OK;
}

/* The axes that roi, scales and sizes speak of. */
typedef struct axis_list {
    int count;
    int items[FR_MAX_RANK];
} axis_list;

static fr_status list_axes(const fr_resize_attrs *resize, int rank, axis_list *list,
                           fr_error *err) {
    unsigned seen = 0;
    list->count = 0;
    for (size_t i = 0; i < (resize->axes.count ? resize->axes.count : (size_t)rank); i++) {
        int axis = (int)i;
        if (resize->axes.count)
            FR_TRY(fr_resolve_axis(resize->axes.items[i], rank, &axis, err));
        if (seen >> axis & 1)
            return fr_fail(err, FR_INVALID_ARGUMENT, "axis %d is listed twice", axis);
        seen |= 1U << axis;
        list->items[list->count++] = axis;
    }
    return FR_OK;
}

/* A product that is whole in float32 counts as whole: 10 times 0.7f is 7. */
static double scaled_length(int64_t in, float scale) {
    const double exact = (double)in * scale, rounded = (float)exact;
    return exact < FLOAT_EXACT_LIMIT && rounded == floor(rounded) ? rounded : exact;
}

static fr_dim scaled_dim(fr_symbols *symbols, fr_dim in, float scale) {
    int exponent;
    if (fr_dim_is_number(in))
        return fr_dim_of((int64_t)fmin(scaled_length(in.bits, scale), 0x1p62));
    if (scale == floorf(scale) && scale < FLOAT_EXACT_LIMIT)
        return fr_dim_mul(symbols, in, fr_dim_of((int64_t)scale));
    if (frexpf(scale, &exponent) == 0.5F && exponent <= 0 && exponent > -32)
        return fr_dim_div(symbols, in, fr_dim_of((int64_t)1 << (1 - exponent)));
    return FR_DIM_UNKNOWN;
}

static fr_status infer_from_scales(fr_inference *inference, const axis_list *axes,
                                   const float *scales) {
    for (int i = 0; i < axes->count; i++) {
        if (!(scales[i] > 0) || isinf(scales[i]))
            return fr_fail(inference->err, FR_INVALID_ARGUMENT,
                           "scales must be positive and finite, but scale %d is %g", i, scales[i]);
        inference->outputs[0].dims[axes->items[i]] =
            scaled_dim(inference->symbols, inference->inputs[0]->dims[axes->items[i]], scales[i]);
    }
    return FR_OK;
}

/* The entry of `sizes` whose scale all axes take when the aspect ratio is kept. */
static int leading_size(fr_resize_policy policy, const axis_list *axes, const int64_t *dims,
                        const int64_t *sizes) {
    int best = 0;
    for (int i = 1; i < axes->count; i++) {
        const double mine = (double)sizes[i] * (double)dims[axes->items[best]];
        const double theirs = (double)sizes[best] * (double)dims[axes->items[i]];
        if (!dims[axes->items[best]] ||
            (dims[axes->items[i]] && (policy == FR_RESIZE_NOT_LARGER) == (mine < theirs)))
            best = i;
    }
    return best;
}

static void keep_aspect_ratio(fr_inference *inference, const axis_list *axes) {
    const fr_resize_attrs *resize = inference->attrs;
    fr_dim *out = inference->outputs[0].dims;
    int64_t dims[FR_MAX_RANK], sizes[FR_MAX_RANK];
    bool is_known = true;
    for (int i = 0; i < axes->count; i++) {
        const int axis = axes->items[i];
        dims[axis] = fr_dim_or(inference->inputs[0]->dims[axis], -1);
        sizes[i] = fr_dim_or(out[axis], -1);
        is_known &= dims[axis] >= 0 && sizes[i] >= 0;
        out[axis] = FR_DIM_UNKNOWN;
    }
    if (!is_known || !axes->count)
        return;
    const int lead = leading_size(resize->policy, axes, dims, sizes);
    const double divisor = (double)FR_MAX(dims[axes->items[lead]], 1);
    for (int i = 0; i < axes->count; i++) {
        const double length = (double)dims[axes->items[i]] * (double)sizes[lead] / divisor;
        out[axes->items[i]] = fr_dim_of((int64_t)fmin(length + 0.5, 0x1p62));
    }
}

static fr_status infer_from_sizes(fr_inference *inference, const axis_list *axes,
                                  const fr_info *sizes) {
    const fr_resize_attrs *resize = inference->attrs;
    for (int i = 0; i < axes->count; i++) {
        const int axis = axes->items[i];
        const fr_dim size = fr_info_element(sizes, (size_t)i);
        const bool needs_source = resize->policy == FR_RESIZE_STRETCH && fr_dim_or(size, 0) > 0;
        if (fr_dim_or(size, 0) < 0 ||
            (needs_source && fr_dim_is(inference->inputs[0]->dims[axis], 0)))
            return fr_fail(inference->err, FR_INVALID_ARGUMENT,
                           "axis %d of shape %s cannot be resized to %" PRId64, axis,
                           fr_info_shape_text(inference->inputs[0]).text, size.bits);
        inference->outputs[0].dims[axis] = size;
    }
    if (resize->policy != FR_RESIZE_STRETCH)
        keep_aspect_ratio(inference, axes);
    return FR_OK;
}

/* 0 for an input that is omitted, and -1 if the count is not known. */
static int64_t operand_count(const fr_inference *inference, int input) {
    return input && inference->inputs[input] ? fr_info_count(inference->inputs[input]) : 0;
}

static fr_status expect_count(fr_inference *inference, const char *name, int64_t count,
                              int expected) {
    if (count <= 0 || count == expected)
        return FR_OK;
    return fr_fail(inference->err, FR_INVALID_ARGUMENT,
                   "%s must have %d elements, but has %" PRId64, name, expected, count);
}

static fr_status check_types(fr_inference *inference) {
    const fr_resize_attrs *resize = inference->attrs;
    if (resize->mode != FR_RESIZE_NEAREST)
        FR_TRY(fr_expect_dtype(inference, 0, FR_NUMBERS));
    if (resize->scales_input)
        FR_TRY(fr_expect_dtype(inference, resize->scales_input, FR_ONLY(FR_FLOAT32)));
    if (resize->sizes_input)
        FR_TRY(fr_expect_dtype(inference, resize->sizes_input, FR_ONLY(FR_INT64)));
    if (resize->transform == FR_RESIZE_CROP)
        FR_TRY(fr_expect_dtype(inference, resize->roi_input, FR_FLOATS));
    return FR_OK;
}

static fr_status resize_infer(fr_inference *inference) {
    const fr_resize_attrs *resize = inference->attrs;
    const fr_info *x = inference->inputs[0];
    const int64_t size_count = operand_count(inference, resize->sizes_input);
    const int64_t scale_count =
        (int64_t)resize->scales.count + operand_count(inference, resize->scales_input);
    axis_list axes;
    FR_TRY(check_types(inference));
    FR_TRY(list_axes(resize, x->rank, &axes, inference->err));
    if ((size_count > 0 && scale_count > 0) || (!size_count && !scale_count))
        return fr_fail(inference->err, FR_INVALID_ARGUMENT,
                       "either scales or sizes must be given, but %s",
                       size_count ? "both are" : "neither is");
    FR_TRY(expect_count(inference, "scales", scale_count, axes.count));
    FR_TRY(expect_count(inference, "sizes", size_count, axes.count));
    if (resize->transform == FR_RESIZE_CROP)
        FR_TRY(expect_count(inference, "roi", operand_count(inference, resize->roi_input),
                            2 * axes.count));

    fr_info_set_like(&inference->outputs[0], x->dtype, x);
    if (size_count > 0)
        return infer_from_sizes(inference, &axes, inference->inputs[resize->sizes_input]);
    if (resize->scales.count)
        return infer_from_scales(inference, &axes, resize->scales.items);
    if (scale_count > 0 && inference->inputs[resize->scales_input]->value)
        return infer_from_scales(inference, &axes,
                                 inference->inputs[resize->scales_input]->value->data);
    for (int i = 0; i < axes.count; i++)
        inference->outputs[0].dims[axes.items[i]] = FR_DIM_UNKNOWN;
    return FR_OK;
}

/* A float32 scale such as 0.6f stands for the number that it was rounded from. So where a pixel is
 * picked, a quotient by it is rounded to float32 too, and 3 / 0.6f is 5. */
static double unscale(const fr_resize_attrs *resize, const fr_resize_axis *axis, double position) {
    const double quotient = position * axis->denominator / axis->numerator;
    const bool rounds = resize->mode == FR_RESIZE_NEAREST && axis->denominator == 1 &&
                        fabs(quotient) < FLOAT_EXACT_LIMIT;
    return rounds ? (double)(float)quotient : quotient;
}

double fr_resize_coordinate(const fr_resize_attrs *resize, const fr_resize_axis *axis,
                            size_t position) {
    const double x = (double)position, last = (double)axis->in - 1;
    switch (resize->transform) {
    case FR_RESIZE_HALF_PIXEL_SYMMETRIC:
        return last / 2 + unscale(resize, axis, x + 0.5 - (double)axis->out / 2);
    case FR_RESIZE_PYTORCH_HALF_PIXEL:
        return axis->out > 1 ? unscale(resize, axis, x + 0.5) - 0.5 : 0;
    case FR_RESIZE_ALIGN_CORNERS: return axis->length > 1 ? x * last / (axis->length - 1) : 0;
    case FR_RESIZE_ASYMMETRIC: return unscale(resize, axis, x);
    case FR_RESIZE_TF_HALF_PIXEL: return unscale(resize, axis, x + 0.5);
    case FR_RESIZE_CROP:
        return axis->length > 1
                   ? axis->start * last + x * (axis->end - axis->start) * last / (axis->length - 1)
                   : (axis->start + axis->end) * last / 2;
    default: return unscale(resize, axis, x + 0.5) - 0.5;
    }
}

static const fr_value *operand(const fr_call *call, int input) {
    return input && call->inputs[input] && call->inputs[input]->count ? call->inputs[input] : NULL;
}

static void set_scales(const fr_call *call, const axis_list *listed, fr_resize_axis *axes) {
    const fr_resize_attrs *resize = call->attrs;
    const fr_value *sizes = operand(call, resize->sizes_input);
    const fr_value *scales = operand(call, resize->scales_input);
    const int64_t *dims = call->inputs[0]->dims;
    for (int i = 0; i < listed->count; i++) {
        fr_resize_axis *axis = &axes[listed->items[i]];
        double length;
        if (sizes) {
            const int lead = resize->policy == FR_RESIZE_STRETCH
                                 ? i
                                 : leading_size(resize->policy, listed, dims, sizes->data);
            axis->numerator = (double)fr_value_int(sizes, (size_t)lead);
            axis->denominator = (double)dims[listed->items[lead]];
            length = (double)axis->in * axis->numerator / axis->denominator;
        } else {
            const float scale = (scales ? (const float *)scales->data : resize->scales.items)[i];
            axis->numerator = scale;
            length = scaled_length((int64_t)axis->in, scale);
        }
        if (resize->has_fractional_length)
            axis->length = length;
    }
}

fr_status fr_resize_measure(fr_call *call, fr_resize_axis *axes) {
    const fr_resize_attrs *resize = call->attrs;
    const fr_value *x = call->inputs[0], *y = call->outputs[0];
    axis_list listed;
    FR_TRY(list_axes(resize, x->rank, &listed, call->err));
    for (int i = 0; i < x->rank; i++)
        axes[i] = (fr_resize_axis){.in = (size_t)x->dims[i],
                                   .out = (size_t)y->dims[i],
                                   .numerator = 1,
                                   .denominator = 1,
                                   .length = (double)y->dims[i],
                                   .end = 1};
    set_scales(call, &listed, axes);

    double roi[2 * FR_MAX_RANK];
    const fr_value *region =
        resize->transform == FR_RESIZE_CROP ? operand(call, resize->roi_input) : NULL;
    if (region)
        fr_convert(roi, FR_FLOAT64, region->data, region->dtype, region->count);
    for (int i = 0; i < listed.count; i++) {
        fr_resize_axis *axis = &axes[listed.items[i]];
        if (region) {
            axis->start = roi[i];
            axis->end = roi[listed.count + i];
        }
        axis->changes = axis->numerator != axis->denominator || axis->start != 0 || axis->end != 1;
        if (axis->changes && axis->in > INT32_MAX)
            return fr_bad_data(call, "axis %d has length %zu; the limit is %d", listed.items[i],
                               axis->in, INT32_MAX);
    }
    return FR_OK;
}

/* Overwrites the positions of one axis that lie outside the input. */
static void extrapolate(const fr_call *call, const fr_resize_axis *axes, int index) {
    const fr_resize_attrs *resize = call->attrs;
    const fr_resize_axis *axis = &axes[index];
    const fr_value *y = call->outputs[0];
    const size_t size = fr_dtype_size(y->dtype), inner = fr_value_span(y, index + 1, y->rank);
    /* An edge of the region that float32 leaves a hair outside the input is inside. */
    const double slack = (double)axis->in * 0x1p-24, last = (double)axis->in - 1;
    union {
        fr_string string;
        uint64_t words[2];
    } filler = {0};
    if (y->dtype == FR_STRING)
        filler.string = (fr_string){"", 0};
    else if (fr_dtype_in(y->dtype, FR_NUMBERS | FR_ONLY(FR_BOOL)))
        fr_convert(&filler, y->dtype, &resize->extrapolation, FR_FLOAT32, 1);
    for (size_t position = 0; position < axis->out; position++) {
        const double coordinate = fr_resize_coordinate(resize, axis, position);
        if (coordinate >= -slack && coordinate <= last + slack)
            continue;
        for (size_t start = position * inner; start < y->count; start += axis->out * inner)
            for (size_t i = start; i < start + inner; i++)
                memcpy((char *)y->data + i * size, &filler, size);
    }
}

static fr_status resize_run(fr_call *call) {
    const fr_resize_attrs *resize = call->attrs;
    const fr_value *x = call->inputs[0];
    fr_resize_axis axes[FR_MAX_RANK];
    FR_TRY(fr_resize_measure(call, axes));
    bool changes = false;
    for (int i = 0; i < x->rank; i++)
        changes |= axes[i].changes;
    if (!changes) {
        memcpy(call->outputs[0]->data, x->data, fr_value_bytes(x));
        return FR_OK;
    }
    FR_TRY(resize->mode == FR_RESIZE_NEAREST ? fr_resize_nearest(call, axes)
                                             : fr_resize_filter(call, axes));
    for (int i = 0; i < x->rank && resize->transform == FR_RESIZE_CROP; i++)
        if (axes[i].changes)
            extrapolate(call, axes, i);
    return FR_OK;
}

#define RESIZE_OP(op_name, opset, least_inputs, most_inputs, read_inputs, parse_function)          \
    {                                                                                              \
        .name = (op_name),                                                                         \
        .since_opset = (opset),                                                                    \
        .inputs = {least_inputs, most_inputs},                                                     \
        .outputs = {1, 1},                                                                         \
        .shape_inputs = (read_inputs),                                                             \
        .attrs_size = sizeof(fr_resize_attrs),                                                     \
        .parse = (parse_function),                                                                 \
        .infer = resize_infer,                                                                     \
        .run = resize_run,                                                                         \
    }

const fr_op fr_op_upsample_1 = RESIZE_OP("Upsample", 1, 1, 1, 0, upsample_parse);
const fr_op fr_op_upsample = RESIZE_OP("Upsample", 9, 2, 2, FR_INPUT(1), upsample_parse);
const fr_op fr_op_resize_10 = RESIZE_OP("Resize", 10, 2, 2, FR_INPUT(1), upsample_parse);
const fr_op fr_op_resize = RESIZE_OP("Resize", 11, 1, 4, FR_INPUT(2) | FR_INPUT(3), resize_parse);
