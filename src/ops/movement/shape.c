/* Shape and Size. */
#include "ops/registry.h"

typedef struct shape_attrs {
    int64_t start, end;
} shape_attrs;

static fr_status shape_parse(fr_parser *parser, void *attrs) {
    shape_attrs *shape = attrs;
    shape->start = parser->opset >= 15 ? fr_attr_int(parser, "start", 0) : 0;
    shape->end = parser->opset >= 15 ? fr_attr_int(parser, "end", INT64_MAX) : INT64_MAX;
    return FR_OK;
}

static int clamp_axis(int64_t axis, int rank) {
    return (int)(axis < 0 ? FR_MAX(axis + rank, 0) : FR_MIN(axis, rank));
}

static fr_status shape_infer(fr_inference *inference) {
    const shape_attrs *shape = inference->attrs;
    const int rank = inference->inputs[0]->rank;
    fr_info_set_tensor(&inference->outputs[0], FR_INT64, 1);
    if (rank != FR_UNKNOWN_RANK) {
        const int count = clamp_axis(shape->end, rank) - clamp_axis(shape->start, rank);
        inference->outputs[0].dims[0] = fr_dim_of(FR_MAX(count, 0));
    }
    return FR_OK;
}

static fr_status shape_run(fr_call *call) {
    const shape_attrs *shape = call->attrs;
    const fr_value *x = call->inputs[0];
    const int64_t *dims = x->dims + clamp_axis(shape->start, x->rank);
    int64_t *y = call->outputs[0]->data;
    for (size_t i = 0; i < call->outputs[0]->count; i++)
        y[i] = dims[i];
    return FR_OK;
}

const fr_op fr_op_shape = {
    .name = "Shape",
    .since_opset = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .traits = FR_OP_READS_SHAPE_ONLY | FR_OP_PARTIAL_INPUTS,
    .attrs_size = sizeof(shape_attrs),
    .parse = shape_parse,
    .infer = shape_infer,
    .run = shape_run,
};

static fr_status size_infer(fr_inference *inference) {
    fr_info_set_tensor(&inference->outputs[0], FR_INT64, 0);
    return FR_OK;
}

static fr_status size_run(fr_call *call) {
    *(int64_t *)call->outputs[0]->data = (int64_t)call->inputs[0]->count;
    return FR_OK;
}

const fr_op fr_op_size = {
    .name = "Size",
    .since_opset = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .traits = FR_OP_READS_SHAPE_ONLY | FR_OP_PARTIAL_INPUTS,
    .infer = size_infer,
    .run = size_run,
};
