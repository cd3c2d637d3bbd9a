#include "providers/cpu/attention_op.h"

/* An operand's shape as the products see it, with four axes. */
static fr_status operand_shape(fr_inference *inference, int input, fr_info *shape) {
    const fr_axis_order *order = &((const fr_fused_attention *)inference->attrs)->operands[input];
    FR_TRY(fr_expect_rank(inference, input, order->rank, order->rank));
    fr_info_set_tensor(shape, FR_FLOAT32, 4);
    for (int i = 0; i < 4; i++) {
        const int axis = order->axes[i] - (4 - order->rank);
        shape->dims[i] = axis < 0 ? fr_dim_of(1) : inference->inputs[input]->dims[axis];
    }
    return FR_OK;
}

/* Makes `a` the shape of MatMul(a, b). */
static fr_status multiply_shapes(fr_inference *inference, fr_info *a, const fr_info *b) {
    if (fr_dim_differ(a->dims[3], b->dims[2]))
        return fr_bad_shape(inference, "shapes %s and %s cannot be multiplied",
                            fr_info_shape_text(a).text, fr_info_shape_text(b).text);
    a->dims[3] = b->dims[3];
    const fr_dim dims[] = {b->dims[0], b->dims[1], fr_dim_of(1), fr_dim_of(1)};
    return fr_broadcast_into(inference, a, dims, 4);
}

static fr_status fused_infer(fr_inference *inference) {
    const fr_fused_attention *fused = inference->attrs;
    fr_info shape, key, value;
    FR_TRY(operand_shape(inference, FR_FUSED_QUERY, &shape));
    FR_TRY(operand_shape(inference, FR_FUSED_KEY, &key));
    FR_TRY(operand_shape(inference, FR_FUSED_VALUE, &value));
    if (fused->head_repeats)
        key.dims[1] = value.dims[1] =
            fr_dim_mul(inference->symbols, key.dims[1], fr_dim_of(fused->head_repeats));
    FR_TRY(multiply_shapes(inference, &shape, &key));
    const int rank = fused->output.rank;
    for (int i = FR_FUSED_FIRST_MASK; i < FR_FUSED_FIRST_MASK + (int)fused->mask_count; i++) {
        const fr_info *mask = inference->inputs[i];
        FR_TRY(fr_expect_rank(inference, i, 0, rank));
        FR_TRY(fr_broadcast_into(inference, &shape, mask->dims, mask->rank));
    }
    FR_TRY(multiply_shapes(inference, &shape, &value));
    fr_info_set_tensor(&inference->outputs[0], inference->inputs[FR_FUSED_QUERY]->dtype, rank);
    for (int i = 4 - rank; i < 4; i++)
        inference->outputs[0].dims[fused->output.axes[i] - (4 - rank)] = shape.dims[i];
    return FR_OK;
}

static fr_heads view(const fr_value *tensor, const fr_axis_order *order) {
    size_t dims[4], strides[4];
    for (int i = 0; i < 4; i++) {
        const int axis = order->axes[i] - (4 - order->rank);
        dims[i] = axis < 0 ? 1 : (size_t)tensor->dims[axis];
        strides[i] = dims[i] == 1 ? 0 : fr_value_span(tensor, axis + 1, tensor->rank);
    }
    return (fr_heads){.data = tensor->data,
                      .dtype = tensor->dtype,
                      .batches = dims[0],
                      .heads = dims[1],
                      .rows = dims[2],
                      .columns = dims[3],
                      .strides = {strides[0], strides[1], strides[2], strides[3]}};
}

/* An axis of size one has stride zero, so broadcasting an operand only changes its sizes. */
fr_attention fr_fused_attention_of(const fr_call *call) {
    const fr_fused_attention *fused = call->attrs;
    fr_attention a = {.q = view(call->inputs[FR_FUSED_QUERY], &fused->operands[FR_FUSED_QUERY]),
                      .k = view(call->inputs[FR_FUSED_KEY], &fused->operands[FR_FUSED_KEY]),
                      .v = view(call->inputs[FR_FUSED_VALUE], &fused->operands[FR_FUSED_VALUE]),
                      .output = view(call->outputs[0], &fused->output),
                      .scale = fused->scale,
                      .mask_count = fused->mask_count,
                      .undefined_rows = fused->undefined_rows};
    a.q.batches = a.k.batches = a.v.batches = a.output.batches;
    a.q.heads = a.output.heads;
    a.k.heads = a.v.heads = FR_MAX(a.k.heads, a.v.heads);
    a.q.rows = a.output.rows;
    a.k.rows = a.v.rows;
    a.k.columns = a.q.columns;
    const fr_head_strides k = a.k.strides;
    a.k.strides = (fr_head_strides){k.batch, k.head, k.column, k.row};
    for (size_t i = 0; i < fused->mask_count; i++) {
        const fr_value *mask = call->inputs[FR_FUSED_FIRST_MASK + i];
        a.masks[i] = fused->masks[i];
        a.masks[i].data = mask->data;
        a.masks[i].strides = fr_broadcast_head_strides(mask);
    }
    return a;
}

static fr_status fused_run(fr_call *call) {
    const fr_attention attention = fr_fused_attention_of(call);
    return fr_attend(call, &attention);
}

static double fused_count_operations(const fr_call *call) {
    const fr_fused_attention *fused = call->attrs;
    const fr_heads q = view(call->inputs[FR_FUSED_QUERY], &fused->operands[FR_FUSED_QUERY]);
    const fr_heads v = view(call->inputs[FR_FUSED_VALUE], &fused->operands[FR_FUSED_VALUE]);
    const fr_heads y = view(call->outputs[0], &fused->output);
    return fr_attention_operations(y.batches * y.heads * y.rows * q.columns,
                                   call->outputs[0]->count, v.rows);
}

const fr_op fr_cpu_fused_attention = {
    .name = "Attention",
    .domain = "ferrule",
    .since_opset = 1,
    .inputs = {FR_FUSED_FIRST_MASK, FR_FUSED_FIRST_MASK + FR_MOST_SCORE_MASKS},
    .outputs = {1, 1},
    .attrs_size = sizeof(fr_fused_attention),
    .infer = fused_infer,
    .run = fused_run,
    .count_operations = fused_count_operations,
};
