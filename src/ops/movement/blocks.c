/* DepthToSpace and SpaceToDepth: one transpose between a deep image [N, C*B*B, H, W] and a wide one
 * [N, C, H*B, W*B], in either direction. */
#include "ops/copy.h"
#include "ops/movement/geometry.h"
#include "ops/registry.h"

typedef struct blocks_attrs {
    int64_t size;
    bool is_channel_major; /* the deep axis is [C, B, B], not [B, B, C] */
} blocks_attrs;

static fr_status blocks_parse(fr_parser *parser, void *attrs) {
    blocks_attrs *blocks = attrs;
    fr_attr_require(parser, "blocksize");
    blocks->size = fr_attr_int_in(parser, "blocksize", 1, 1, INT32_MAX);
    if (parser->op == &fr_op_depth_to_space && parser->opset >= 11)
        blocks->is_channel_major = fr_attr_choice(parser, "mode", "DCR|CRD", 0);
    return FR_OK;
}

static fr_status blocks_infer(fr_inference *inference) {
    const int64_t size = ((const blocks_attrs *)inference->attrs)->size;
    const fr_info *x = inference->inputs[0];
    fr_info *y = &inference->outputs[0];
    FR_TRY(fr_expect_rank(inference, 0, 4, 4));
    fr_info_set_like(y, x->dtype, x);
    for (int axis = 1; axis < 4; axis++) {
        const int64_t factor = axis == 1 ? size * size : size;
        const bool shrinks = (axis == 1) == (inference->op == &fr_op_depth_to_space);
        if (shrinks && fr_dim_or(x->dims[axis], 0) % factor != 0)
            return fr_bad_shape(inference, "axis %d of shape %s must be a multiple of %" PRId64,
                                axis, fr_info_shape_text(x).text, factor);
        y->dims[axis] = shrinks ? fr_dim_div(inference->symbols, x->dims[axis], fr_dim_of(factor))
                                : fr_dim_mul(inference->symbols, x->dims[axis], fr_dim_of(factor));
    }
    return FR_OK;
}

fr_blocks_geometry fr_blocks_geometry_of(const fr_call *call) {
    const blocks_attrs *blocks = call->attrs;
    const fr_value *x = call->inputs[0], *y = call->outputs[0];
    const bool widens = call->op == &fr_op_depth_to_space;
    fr_extent deep, wide;
    fr_extent_init(&deep, widens ? x : y);
    fr_extent_init(&wide, widens ? y : x);
    const ptrdiff_t size = (ptrdiff_t)blocks->size, plane = deep.strides[1];
    const ptrdiff_t channel = blocks->is_channel_major ? plane * size * size : plane;
    const ptrdiff_t column = blocks->is_channel_major ? plane : plane * (ptrdiff_t)wide.dims[1];

    fr_blocks_geometry geometry = {.dims = {deep.dims[0], wide.dims[1], deep.dims[2], (size_t)size,
                                            deep.dims[3], (size_t)size}};
    const ptrdiff_t deep_strides[] = {deep.strides[0], channel, deep.strides[2],
                                      column * size,   1,       column};
    const ptrdiff_t wide_strides[] = {
        wide.strides[0], wide.strides[1], wide.strides[2] * size, wide.strides[2], size, 1};
    for (int axis = 0; axis < FR_BLOCKS_RANK; axis++) {
        geometry.input_strides[axis] = (widens ? deep_strides : wide_strides)[axis];
        geometry.output_strides[axis] = (widens ? wide_strides : deep_strides)[axis];
    }
    return geometry;
}

static fr_status blocks_run(fr_call *call) {
    const fr_value *x = call->inputs[0];
    const fr_blocks_geometry geometry = fr_blocks_geometry_of(call);
    fr_copy_strided(call->kernels, call->pool, call->outputs[0]->data, geometry.output_strides,
                    x->data, geometry.input_strides, geometry.dims, FR_BLOCKS_RANK,
                    fr_dtype_size(x->dtype));
    return FR_OK;
}

#define BLOCKS_OP(op_name)                                                                         \
    {                                                                                              \
        .name = (op_name),                                                                         \
        .since_opset = 1,                                                                          \
        .inputs = {1, 1},                                                                          \
        .outputs = {1, 1},                                                                         \
        .traits = FR_OP_MOVES_FIRST,                                                               \
        .attrs_size = sizeof(blocks_attrs),                                                        \
        .parse = blocks_parse,                                                                     \
        .infer = blocks_infer,                                                                     \
        .run = blocks_run,                                                                         \
    }

const fr_op fr_op_depth_to_space = BLOCKS_OP("DepthToSpace");
const fr_op fr_op_space_to_depth = BLOCKS_OP("SpaceToDepth");
