/* SequenceMap: runs its body on the items at each position of its sequences. An input that is a
 * tensor goes to every run. */
#include "ops/control/body.h"
#include "ops/registry.h"
#include "ops/sequence/sequence.h"

static fr_status map_parse(fr_parser *parser, void *attrs) {
    return fr_body_parse(parser, attrs, parser->node->input_count, parser->node->output_count);
}

static void map_describe_arguments(const fr_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        const fr_info *input = &fr_node_input(node, i)->info;
        fr_info_set_like(&fr_body_of(node)->inputs.items[i]->info, input->dtype, input);
    }
}

static fr_status map_infer(fr_inference *inference) {
    const fr_graph *body = fr_body_of(inference->node);
    for (int i = 0; i < inference->output_count; i++)
        inference->outputs[i] = fr_sequence_info(fr_graph_output(body, i)->info.dtype);
    return fr_expect_kind(inference, 0, FR_SEQUENCE);
}

static fr_status map_start(fr_call *call) {
    const fr_body_attrs *body = call->attrs;
    const size_t length = call->inputs[0]->count;
    for (int i = 0; i < call->input_count; i++) {
        const fr_value *input = call->inputs[i];
        if (i > 0 && input->kind == FR_TENSOR)
            continue;
        if (input->kind != FR_SEQUENCE)
            return fr_bad_data(call, "input %d must be a sequence%s, but its kind is: %s", i,
                               i ? " or a tensor" : "", fr_kind_name(input->kind));
        if (input->count != length)
            return fr_bad_data(call, "input %d has %zu items, but input 0 has %zu", i, input->count,
                               length);
        FR_TRY(fr_sequence_expect_tensors(call, input));
    }
    for (int i = 0; i < call->output_count; i++)
        FR_TRY(fr_container_init(call->outputs[i], FR_SEQUENCE,
                                 length ? FR_UNDEFINED : body->samples[i].dtype, length, call->heap,
                                 call->err));
    return FR_OK;
}

static fr_status map_advance(fr_turn *turn) {
    fr_call *call = turn->call;
    if (!turn->results)
        FR_TRY(map_start(call));
    for (int i = 0; turn->results && i < call->output_count; i++)
        FR_TRY(fr_sequence_append(call, call->outputs[i], turn->results[i]));
    if ((size_t)turn->index == call->inputs[0]->count)
        return FR_OK;
    for (int i = 0; i < call->input_count; i++) {
        const fr_value *input = call->inputs[i];
        fr_value_assign(turn->arguments[i],
                        input->kind == FR_TENSOR ? input : &fr_value_items(input)[turn->index]);
    }
    turn->next = ((const fr_body_attrs *)call->attrs)->index;
    return FR_OK;
}

const fr_op fr_op_sequence_map = {
    .name = "SequenceMap",
    .since_opset = 17,
    .inputs = {1, FR_VARIADIC},
    .outputs = {1, FR_VARIADIC},
    .traits = FR_OP_CONTAINERS,
    .attrs_size = sizeof(fr_body_attrs),
    .parse = map_parse,
    .infer = map_infer,
    .prepare = fr_body_prepare,
    .advance = map_advance,
    .describe_arguments = map_describe_arguments,
};
