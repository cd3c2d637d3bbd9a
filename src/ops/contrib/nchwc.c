#include "ops/contrib/nchwc.h"

#include "ops/contrib/standard.h"
#include "ops/registry.h"

static fr_status reorder_parse(fr_parser *parser, void *attrs) {
    fr_reorder_attrs *reorder = attrs;
    reorder->is_channels_last = fr_attr_bool(parser, "channels_last", false);
    if (parser->op == &fr_op_reorder_output) {
        fr_attr_require(parser, "channels");
        reorder->channels = fr_attr_int_in(parser, "channels", 1, 1, INT32_MAX);
    }
    return FR_OK;
}

static fr_edge *transpose(fr_builder *builder, fr_edge *x, const int64_t perm[4]) {
    return FR_BUILD(builder, "Transpose", {x}, .attributes = {fr_ints_attribute("perm", perm, 4)});
}

/* Negative if unknown. */
static int64_t channel_count(const fr_edge *image) {
    return image && image->info.rank > 1 ? fr_dim_or(image->info.dims[1], -1) : -1;
}

static fr_edge *pad_channels(fr_builder *b, fr_edge *x, int64_t block) {
    fr_edge *channels = FR_BUILD(
        b, "Shape", {x}, .attributes = {fr_int_attribute("start", 1), fr_int_attribute("end", 2)});
    fr_edge *negated = FR_BUILD(b, "Neg", .inputs = {channels});
    fr_edge *missing = FR_BUILD(b, "Mod", .inputs = {negated, FR_BUILD_INTS(b, block)});
    fr_edge *pads = FR_BUILD(b, "Concat", {FR_BUILD_INTS(b, 0), missing},
                             .attributes = {fr_int_attribute("axis", 0)});
    return FR_BUILD(b, "Pad", .inputs = {x, pads, NULL, FR_BUILD_INTS(b, 1)});
}

static fr_status reorder_input_expand(fr_builder *builder, const fr_node *node) {
    const fr_reorder_attrs *reorder = node->attrs;
    fr_edge *x = fr_node_input(node, 0);
    if (reorder->is_channels_last)
        x = transpose(builder, x, (const int64_t[]){0, 3, 1, 2});
    if (channel_count(x) % reorder->block != 0)
        x = pad_channels(builder, x, reorder->block);
    return fr_build_output(builder, 0, x);
}

static fr_status reorder_output_expand(fr_builder *b, const fr_node *node) {
    const fr_reorder_attrs *reorder = node->attrs;
    fr_edge *x = fr_node_input(node, 0);
    if (channel_count(x) >= 0 && channel_count(x) < reorder->channels)
        return fr_fail(b->err, FR_INVALID_GRAPH,
                       "attribute 'channels' is %" PRId64 ", but the input has the shape %s",
                       reorder->channels, fr_info_shape_text(&x->info).text);
    if (channel_count(x) != reorder->channels)
        x = FR_BUILD(b, "Slice",
                     .inputs = {x, FR_BUILD_INTS(b, 0), FR_BUILD_INTS(b, reorder->channels),
                                FR_BUILD_INTS(b, 1)});
    if (reorder->is_channels_last)
        x = transpose(b, x, (const int64_t[]){0, 2, 3, 1});
    return fr_build_output(b, 0, x);
}

typedef struct upsample_attrs {
    float scales[4];
    const char *mode, *transform;
} upsample_attrs;

static fr_status upsample_parse(fr_parser *parser, void *attrs) {
    upsample_attrs *upsample = attrs;
    upsample->mode = fr_attr_string(parser, "mode", "nearest");
    upsample->transform = fr_attr_string(parser, "coordinate_transformation_mode", "asymmetric");
    const fr_ints scales = fr_attr_ints(parser, "scales");
    if (scales.count != 4 || scales.items[0] != 1 || scales.items[1] != 1)
        return fr_fail(parser->err, FR_INVALID_GRAPH,
                       "attribute 'scales' must hold 4 numbers, of which the first two are 1");
    for (size_t axis = 0; axis < 4; axis++)
        upsample->scales[axis] = (float)scales.items[axis];
    return FR_OK;
}

static fr_status upsample_expand(fr_builder *builder, const fr_node *node) {
    const upsample_attrs *upsample = node->attrs;
    fr_edge *scales = fr_build_constant(builder, FR_FLOAT32, &(int64_t){4}, 1, upsample->scales);
    const fr_recipe resize = {
        .op_type = "Resize",
        .inputs = {fr_node_input(node, 0), NULL, scales},
        .attributes = {fr_string_attribute("mode", upsample->mode),
                       fr_string_attribute("coordinate_transformation_mode", upsample->transform),
                       fr_string_attribute("nearest_mode", "floor")}};
    return fr_build_output(builder, 0, fr_build(builder, &resize));
}

#define BLOCKED_OP(op_name, attrs_type, parser, expansion)                                         \
    {.name = (op_name),                                                                            \
     .domain = FR_DOMAIN_NCHWC,                                                                    \
     .since_opset = 1,                                                                             \
     .inputs = {1, 1},                                                                             \
     .outputs = {1, 1},                                                                            \
     .attrs_size = sizeof(attrs_type),                                                             \
     .parse = (parser),                                                                            \
     .expand = (expansion)}
#define POOL_OP(op_name) FR_STANDARD_OP(FR_DOMAIN_NCHWC, op_name, op_name, 1, 1)

const fr_op fr_op_reorder_input =
    BLOCKED_OP("ReorderInput", fr_reorder_attrs, reorder_parse, reorder_input_expand);
const fr_op fr_op_reorder_output =
    BLOCKED_OP("ReorderOutput", fr_reorder_attrs, reorder_parse, reorder_output_expand);
const fr_op fr_op_nchwc_upsample =
    BLOCKED_OP("Upsample", upsample_attrs, upsample_parse, upsample_expand);
const fr_op fr_op_nchwc_max_pool = POOL_OP("MaxPool");
const fr_op fr_op_nchwc_average_pool = POOL_OP("AveragePool");
const fr_op fr_op_nchwc_global_max_pool = POOL_OP("GlobalMaxPool");
const fr_op fr_op_nchwc_global_average_pool = POOL_OP("GlobalAveragePool");
