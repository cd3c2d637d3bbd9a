/* Operators that ONNX withdrew at opset 10. Models from Core ML and Caffe2 still have them, and
 * onnxruntime still runs them. */
#include "ops/builder.h"
#include "ops/registry.h"

static fr_edge *with_scalar(fr_builder *builder, const char *op_type, fr_edge *x, float scalar) {
    return FR_BUILD(builder, op_type, .inputs = {x, fr_build_scalar_like(builder, scalar, x)});
}

typedef struct coefficients {
    float alpha, beta;
} coefficients;

static fr_status affine_parse(fr_parser *parser, void *attrs) {
    *(coefficients *)attrs =
        (coefficients){fr_attr_float(parser, "alpha", 1), fr_attr_float(parser, "beta", 0)};
    return FR_OK;
}

static fr_status scale_parse(fr_parser *parser, void *attrs) {
    ((coefficients *)attrs)->alpha = fr_attr_float(parser, "scale", 1);
    return FR_OK;
}

static fr_status affine_expand(fr_builder *builder, const fr_node *node) {
    const coefficients *c = node->attrs;
    fr_edge *y = with_scalar(builder, "Mul", fr_node_input(node, 0), c->alpha);
    return fr_build_output(builder, 0, c->beta == 0 ? y : with_scalar(builder, "Add", y, c->beta));
}

static fr_status scaled_function_parse(fr_parser *parser, void *attrs) {
    fr_attr_require(parser, "alpha");
    fr_attr_require(parser, "beta");
    return affine_parse(parser, attrs);
}

/* alpha f(beta x), where `variant` names f. */
static fr_status scaled_function_expand(fr_builder *builder, const fr_node *node) {
    const coefficients *c = node->attrs;
    fr_edge *x = with_scalar(builder, "Mul", fr_node_input(node, 0), c->beta);
    fr_edge *y = FR_BUILD(builder, node->op->variant, .inputs = {x});
    return fr_build_output(builder, 0, with_scalar(builder, "Mul", y, c->alpha));
}

typedef struct image_scaler_attrs {
    float scale;
    fr_floats bias; /* for each channel */
} image_scaler_attrs;

static fr_status image_scaler_parse(fr_parser *parser, void *attrs) {
    *(image_scaler_attrs *)attrs =
        (image_scaler_attrs){fr_attr_float(parser, "scale", 1), fr_attr_floats(parser, "bias")};
    return FR_OK;
}

static fr_status image_scaler_expand(fr_builder *builder, const fr_node *node) {
    const image_scaler_attrs *scaler = node->attrs;
    fr_edge *y = with_scalar(builder, "Mul", fr_node_input(node, 0), scaler->scale);
    if (scaler->bias.count) {
        const int64_t dims[] = {(int64_t)scaler->bias.count, 1, 1};
        fr_edge *bias = fr_build_constant(builder, FR_FLOAT32, dims, 3, scaler->bias.items);
        bias = FR_BUILD(builder, "CastLike", .inputs = {bias, y});
        y = FR_BUILD(builder, "Add", .inputs = {y, bias});
    }
    return fr_build_output(builder, 0, y);
}

typedef struct crop_attrs {
    int64_t starts[2], ends[2];
} crop_attrs;

static bool are_sizes(fr_ints list, size_t count) {
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i] < 0 || list.items[i] > INT32_MAX)
            return false;
    return list.count == count;
}

/* The border is left, top, right, bottom. A "scale" gives the height and width instead. */
static fr_status crop_parse(fr_parser *parser, void *attrs) {
    crop_attrs *crop = attrs;
    const fr_ints border = fr_attr_ints(parser, "border"), size = fr_attr_ints(parser, "scale");
    if (!are_sizes(border, 4) || (size.count && !are_sizes(size, 2)))
        return fr_fail(parser->err, FR_INVALID_GRAPH,
                       "attribute 'border' must hold 4 sizes, and 'scale' 2 or none");
    for (int axis = 0; axis < 2; axis++) {
        const int64_t before = border.items[1 - axis], after = border.items[3 - axis];
        crop->starts[axis] = before;
        crop->ends[axis] = size.count ? before + size.items[axis] : after ? -after : INT64_MAX;
    }
    return FR_OK;
}

static fr_status crop_expand(fr_builder *b, const fr_node *node) {
    const crop_attrs *crop = node->attrs;
    return fr_build_output(
        b, 0,
        FR_BUILD(b, "Slice",
                 .inputs = {fr_node_input(node, 0), fr_build_ints(b, crop->starts, 2),
                            fr_build_ints(b, crop->ends, 2), FR_BUILD_INTS(b, 2, 3)}));
}

#define EXPERIMENTAL_OP(op_name, attrs_type, parser, expansion)                                    \
    .name = (op_name), .since_opset = 1, .inputs = {1, 1}, .outputs = {1, 1},                      \
    .attrs_size = sizeof(attrs_type), .parse = (parser), .expand = (expansion)
#define SCALED_FUNCTION_OP(op_name, function)                                                      \
    {EXPERIMENTAL_OP(op_name, coefficients, scaled_function_parse, scaled_function_expand),        \
     .variant = (function)}

const fr_op fr_op_affine = {EXPERIMENTAL_OP("Affine", coefficients, affine_parse, affine_expand)};
const fr_op fr_op_scale = {EXPERIMENTAL_OP("Scale", coefficients, scale_parse, affine_expand)};
const fr_op fr_op_scaled_tanh = SCALED_FUNCTION_OP("ScaledTanh", "Tanh");
const fr_op fr_op_parametric_softplus = SCALED_FUNCTION_OP("ParametricSoftplus", "Softplus");
const fr_op fr_op_image_scaler = {
    EXPERIMENTAL_OP("ImageScaler", image_scaler_attrs, image_scaler_parse, image_scaler_expand)};
const fr_op fr_op_crop = {EXPERIMENTAL_OP("Crop", crop_attrs, crop_parse, crop_expand)};
