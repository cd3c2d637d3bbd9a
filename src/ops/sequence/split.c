/* SplitToSequence and ConcatFromSequence. */
#include "ops/copy.h"
#include "ops/movement/list.h"
#include "ops/registry.h"
#include "ops/sequence/sequence.h"

typedef struct parts_attrs {
    int64_t axis;
    bool parts_lack_axis;
} parts_attrs;

static fr_status split_parse(fr_parser *parser, void *attrs) {
    parts_attrs *split = attrs;
    split->axis = fr_attr_int(parser, "axis", 0);
    split->parts_lack_axis =
        !fr_attr_bool(parser, "keepdims", true) && !fr_node_input(parser->node, 1);
    return FR_OK;
}

static fr_status split_infer(fr_inference *inference) {
    const parts_attrs *split = inference->attrs;
    const fr_info *x = inference->inputs[0];
    int axis;
    if (x->rank != FR_UNKNOWN_RANK)
        FR_TRY(fr_resolve_axis(split->axis, x->rank, &axis, inference->err));
    FR_TRY(fr_expect_dtype(inference, 1, FR_INDICES));
    inference->outputs[0] = fr_sequence_info(x->dtype);
    return fr_expect_rank(inference, 1, 0, 1);
}

static fr_status count_parts(fr_call *call, int axis, size_t *count) {
    const fr_value *sizes = call->inputs[1];
    int64_t rest = call->inputs[0]->dims[axis];
    bool fits = true;
    if (sizes && sizes->rank == 1) {
        for (*count = 0; fits && *count < sizes->count; ++*count) {
            const int64_t size = fr_value_int(sizes, *count);
            fits = size >= 0 && size <= rest;
            rest -= fits ? size : 0;
        }
        fits &= rest == 0;
    } else {
        const int64_t size = sizes ? fr_value_int(sizes, 0) : 1;
        fits = size > 0;
        *count = fits ? (size_t)(rest / size + (rest % size != 0)) : 0;
    }
    if (fits)
        return FR_OK;
    const fr_list list = fr_call_list(call, 1, FR_NO_INTS);
    return fr_bad_data(call, "cannot split axis %d of shape %s into parts of sizes %s", axis,
                       fr_value_shape_text(call->inputs[0]).text, fr_list_text(&list).text);
}

static fr_status split_run(fr_call *call) {
    const parts_attrs *split = call->attrs;
    const fr_value *x = call->inputs[0], *sizes = call->inputs[1];
    const int axis = fr_axis(split->axis, x->rank);
    size_t count;
    FR_TRY(count_parts(call, axis, &count));
    FR_TRY(
        fr_container_init(call->outputs[0], FR_SEQUENCE, x->dtype, count, call->heap, call->err));
    int64_t start = 0;
    for (size_t i = 0; i < count; i++) {
        const int64_t wanted = sizes ? fr_value_int(sizes, sizes->rank ? i : 0) : 1;
        const int64_t size = FR_MIN(wanted, x->dims[axis] - start);
        fr_value part = {0};
        fr_describe_part(&part, x, axis, split->parts_lack_axis ? FR_NO_AXIS : size);
        FR_TRY(fr_value_allocate(&part, call->heap, call->err));
        fr_copy_take_part(call->kernels, call->pool, &part, x, axis, start);
        const fr_status status = fr_sequence_append(call, call->outputs[0], &part);
        fr_value_release(&part);
        FR_TRY(status);
        start += size;
    }
    return FR_OK;
}

const fr_op fr_op_split_to_sequence = {
    .name = "SplitToSequence",
    .since_opset = 11,
    .inputs = {1, 2},
    .outputs = {1, 1},
    .traits = FR_OP_DYNAMIC | FR_OP_PARTIAL_INPUTS,
    .attrs_size = sizeof(parts_attrs),
    .parse = split_parse,
    .infer = split_infer,
    .run = split_run,
};

static fr_status concat_parse(fr_parser *parser, void *attrs) {
    parts_attrs *concat = attrs;
    fr_attr_require(parser, "axis");
    concat->axis = fr_attr_int(parser, "axis", 0);
    concat->parts_lack_axis = fr_attr_bool(parser, "new_axis", false);
    return FR_OK;
}

static fr_status concat_infer(fr_inference *inference) {
    fr_info_set_tensor(&inference->outputs[0], inference->inputs[0]->dtype, FR_UNKNOWN_RANK);
    return fr_expect_kind(inference, 0, FR_SEQUENCE);
}

/* The size of the axis in the output. */
static fr_status joined_size(fr_call *call, int axis, int64_t *size) {
    const bool stacks = ((const parts_attrs *)call->attrs)->parts_lack_axis;
    const fr_value *parts = fr_value_items(call->inputs[0]);
    *size = 0;
    for (size_t i = 0; i < call->inputs[0]->count; i++) {
        bool fits = parts[i].rank == parts->rank && parts[i].dtype == parts->dtype;
        for (int j = 0; fits && j < parts->rank; j++)
            fits = parts[i].dims[j] == parts->dims[j] || (j == axis && !stacks);
        if (!fits || __builtin_add_overflow(*size, stacks ? 1 : parts[i].dims[axis], size))
            return fr_bad_data(call, "item %zu has shape %s, which cannot join %s along axis %d", i,
                               fr_value_shape_text(&parts[i]).text, fr_value_shape_text(parts).text,
                               axis);
    }
    return FR_OK;
}

static fr_status concat_run(fr_call *call) {
    const parts_attrs *concat = call->attrs;
    const fr_value *sequence = call->inputs[0], *parts = fr_value_items(sequence);
    fr_value *y = call->outputs[0];
    if (sequence->count == 0)
        return fr_bad_data(call, "the sequence is empty");
    FR_TRY(fr_sequence_expect_tensors(call, sequence));
    const int rank = parts->rank + concat->parts_lack_axis;
    int axis;
    int64_t size;
    FR_TRY(fr_resolve_axis(concat->axis, rank, &axis, call->err));
    FR_TRY(joined_size(call, axis, &size));
    FR_TRY(fr_describe_whole(y, parts, rank, axis, size, call->err));
    FR_TRY(fr_value_allocate(y, call->heap, call->err));
    int64_t start = 0;
    for (size_t i = 0; i < sequence->count; i++) {
        fr_copy_put_part(call->kernels, call->pool, &parts[i], y, axis, start);
        start += concat->parts_lack_axis ? 1 : parts[i].dims[axis];
    }
    return FR_OK;
}

const fr_op fr_op_concat_from_sequence = {
    .name = "ConcatFromSequence",
    .since_opset = 11,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .traits = FR_SEQUENCE_TRAITS,
    .attrs_size = sizeof(parts_attrs),
    .parse = concat_parse,
    .infer = concat_infer,
    .run = concat_run,
};
