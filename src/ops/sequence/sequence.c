/* Making, reading and editing sequences. Their items share the tensors' memory. */
#include "ops/sequence/sequence.h"

#include "ops/movement/list.h"
#include "ops/registry.h"

fr_status fr_sequence_expect_tensors(fr_call *call, const fr_value *sequence) {
    if (sequence->count == 0 || fr_value_items(sequence)->kind == FR_TENSOR)
        return FR_OK;
    return fr_bad_data(call, "the items of the sequence must be tensors, but their kind is: %s",
                       fr_kind_name(fr_value_items(sequence)->kind));
}

fr_status fr_sequence_append(fr_call *call, fr_value *sequence, const fr_value *tensor) {
    if (tensor->kind != FR_TENSOR)
        return fr_bad_data(call, "an item of a sequence must be a tensor, but its kind is: %s",
                           fr_kind_name(tensor->kind));
    if (sequence->dtype == FR_UNDEFINED)
        sequence->dtype = tensor->dtype;
    if (tensor->dtype != sequence->dtype)
        return fr_bad_data(call, "a sequence of %s cannot take a tensor of %s",
                           fr_dtype_name(sequence->dtype), fr_dtype_name(tensor->dtype));
    return fr_container_append(sequence, tensor, call->heap, call->err);
}

static fr_status start_output(fr_call *call, fr_dtype dtype, size_t capacity) {
    return fr_container_init(call->outputs[0], FR_SEQUENCE, dtype, capacity, call->heap, call->err);
}

static fr_status append_items(fr_call *call, size_t begin, size_t end) {
    for (size_t i = begin; i < end; i++)
        FR_TRY(fr_sequence_append(call, call->outputs[0], &fr_value_items(call->inputs[0])[i]));
    return FR_OK;
}

static fr_status expect_position(fr_inference *inference, int input) {
    FR_TRY(fr_expect_kind(inference, 0, FR_SEQUENCE));
    FR_TRY(fr_expect_kind(inference, input, FR_TENSOR));
    FR_TRY(fr_expect_dtype(inference, input, FR_INDICES));
    return fr_expect_one_element(inference, input);
}

/* One of `place_count` places in input 0; the last, if the input is omitted. */
static fr_status read_position(fr_call *call, int input, size_t place_count, size_t *position) {
    const size_t count = call->inputs[0]->count;
    const int64_t given =
        call->inputs[input] ? fr_value_int(call->inputs[input], 0) : (int64_t)place_count - 1;
    const int64_t place = given < 0 ? given + (int64_t)count : given;
    if (place < 0 || place >= (int64_t)place_count)
        return fr_bad_data(call, "position %" PRId64 " is out of range for a sequence of %zu",
                           given, count);
    *position = (size_t)place;
    return fr_sequence_expect_tensors(call, call->inputs[0]);
}

static fr_status empty_parse(fr_parser *parser, void *attrs) {
    *(fr_dtype *)attrs = fr_attr_dtype(parser, "dtype", FR_FLOAT32);
    return FR_OK;
}

static fr_status empty_infer(fr_inference *inference) {
    inference->outputs[0] = fr_sequence_info(*(const fr_dtype *)inference->attrs);
    return FR_OK;
}

static fr_status empty_run(fr_call *call) {
    return start_output(call, *(const fr_dtype *)call->attrs, 0);
}

const fr_op fr_op_sequence_empty = {
    .name = "SequenceEmpty",
    .since_opset = 11,
    .inputs = {0, 0},
    .outputs = {1, 1},
    .traits = FR_SEQUENCE_TRAITS,
    .attrs_size = sizeof(fr_dtype),
    .parse = empty_parse,
    .infer = empty_infer,
    .run = empty_run,
};

static fr_status construct_infer(fr_inference *inference) {
    for (int i = 1; i < inference->input_count; i++)
        FR_TRY(fr_expect_same_dtype(inference, i, 0));
    inference->outputs[0] = fr_sequence_info(inference->inputs[0]->dtype);
    return FR_OK;
}

static fr_status construct_run(fr_call *call) {
    FR_TRY(start_output(call, call->inputs[0]->dtype, (size_t)call->input_count));
    for (int i = 0; i < call->input_count; i++)
        FR_TRY(fr_sequence_append(call, call->outputs[0], call->inputs[i]));
    return FR_OK;
}

const fr_op fr_op_sequence_construct = {
    .name = "SequenceConstruct",
    .since_opset = 11,
    .inputs = {1, FR_VARIADIC},
    .outputs = {1, 1},
    .traits = FR_OP_DYNAMIC | FR_OP_PARTIAL_INPUTS,
    .infer = construct_infer,
    .run = construct_run,
};

static fr_status length_infer(fr_inference *inference) {
    fr_info_set_tensor(&inference->outputs[0], FR_INT64, 0);
    return fr_expect_kind(inference, 0, FR_SEQUENCE);
}

static fr_status length_run(fr_call *call) {
    *(int64_t *)call->outputs[0]->data = (int64_t)call->inputs[0]->count;
    return FR_OK;
}

const fr_op fr_op_sequence_length = {
    .name = "SequenceLength",
    .since_opset = 11,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .traits = FR_OP_CONTAINERS,
    .infer = length_infer,
    .run = length_run,
};

static fr_status at_infer(fr_inference *inference) {
    fr_info_set_tensor(&inference->outputs[0], inference->inputs[0]->dtype, FR_UNKNOWN_RANK);
    return expect_position(inference, 1);
}

static fr_status at_run(fr_call *call) {
    size_t position;
    FR_TRY(read_position(call, 1, call->inputs[0]->count, &position));
    fr_value_assign(call->outputs[0], &fr_value_items(call->inputs[0])[position]);
    return FR_OK;
}

const fr_op fr_op_sequence_at = {
    .name = "SequenceAt",
    .since_opset = 11,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .traits = FR_SEQUENCE_TRAITS,
    .infer = at_infer,
    .run = at_run,
};

static fr_status insert_infer(fr_inference *inference) {
    FR_TRY(fr_expect_kind(inference, 1, FR_TENSOR));
    FR_TRY(fr_expect_same_dtype(inference, 1, 0));
    inference->outputs[0] = fr_sequence_info(inference->inputs[0]->dtype);
    return expect_position(inference, 2);
}

static fr_status insert_run(fr_call *call) {
    const fr_value *sequence = call->inputs[0];
    size_t position;
    FR_TRY(read_position(call, 2, sequence->count + 1, &position));
    if (position == sequence->count) {
        fr_value_assign(call->outputs[0], sequence);
    } else {
        FR_TRY(start_output(call, sequence->dtype, sequence->count + 1));
        FR_TRY(append_items(call, 0, position));
    }
    FR_TRY(fr_sequence_append(call, call->outputs[0], call->inputs[1]));
    return append_items(call, position, sequence->count);
}

const fr_op fr_op_sequence_insert = {
    .name = "SequenceInsert",
    .since_opset = 11,
    .inputs = {2, 3},
    .outputs = {1, 1},
    .traits = FR_SEQUENCE_TRAITS,
    .infer = insert_infer,
    .run = insert_run,
};

static fr_status erase_infer(fr_inference *inference) {
    inference->outputs[0] = fr_sequence_info(inference->inputs[0]->dtype);
    return expect_position(inference, 1);
}

static fr_status erase_run(fr_call *call) {
    const fr_value *sequence = call->inputs[0];
    size_t position;
    FR_TRY(read_position(call, 1, sequence->count, &position));
    if (position + 1 == sequence->count) {
        fr_value_assign(call->outputs[0], sequence);
        call->outputs[0]->count--;
        return FR_OK;
    }
    FR_TRY(start_output(call, sequence->dtype, sequence->count));
    FR_TRY(append_items(call, 0, position));
    return append_items(call, position + 1, sequence->count);
}

const fr_op fr_op_sequence_erase = {
    .name = "SequenceErase",
    .since_opset = 11,
    .inputs = {1, 2},
    .outputs = {1, 1},
    .traits = FR_SEQUENCE_TRAITS,
    .infer = erase_infer,
    .run = erase_run,
};
