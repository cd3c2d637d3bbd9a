/* Loop.
 *
 *     inputs     trip count   condition   carried...
 *     arguments  iteration    condition   carried...
 *     results                 condition   carried...   scanned...
 *     outputs                             carried...   stacks...
 *
 * Between iterations the outputs hold the carried values, and the stacks so far. As in onnxruntime,
 * the body's condition ends the loop even if the node has none: exporters write `break` that way.
 */
#include "ops/control/body.h"
#include "ops/copy.h"
#include "ops/registry.h"

enum { COUNT, CONDITION, FIRST_CARRIED };

typedef struct loop_attrs {
    fr_body_attrs body;
    int carried_count;
    int ranks[FIRST_CARRIED]; /* of the first arguments, which some bodies declare as vectors */
} loop_attrs;

static const fr_dtype control_dtypes[FIRST_CARRIED] = {FR_INT64, FR_BOOL};

static fr_status loop_parse(fr_parser *parser, void *attrs) {
    loop_attrs *loop = attrs;
    const fr_node *node = parser->node;
    loop->carried_count = FR_MAX(node->input_count - FIRST_CARRIED, 0);
    for (int i = FIRST_CARRIED; i < node->input_count; i++)
        if (!fr_node_input(node, i))
            return fr_fail(parser->err, FR_INVALID_GRAPH, "the required input %d is missing", i);
    if (node->output_count < loop->carried_count)
        return fr_fail(parser->err, FR_INVALID_GRAPH, "carries %d values, but has %d outputs",
                       loop->carried_count, node->output_count);
    FR_TRY(fr_body_parse(parser, &loop->body, FIRST_CARRIED + loop->carried_count,
                         1 + node->output_count));
    for (int i = 0; i < FIRST_CARRIED; i++)
        loop->ranks[i] = fr_body_of(node)->declared_inputs.items[i].rank == 1;
    return FR_OK;
}

/* A carried value keeps its type, but may change its shape, and an optional one may empty. */
static void loop_describe_arguments(const fr_node *node) {
    const loop_attrs *loop = node->attrs;
    const fr_graph *body = fr_body_of(node);
    for (int i = 0; i < FIRST_CARRIED + loop->carried_count; i++) {
        fr_info *argument = &body->inputs.items[i]->info;
        *argument = fr_info_unknown();
        if (i < FIRST_CARRIED) {
            fr_info_set_tensor(argument, control_dtypes[i], loop->ranks[i]);
            argument->dims[0] = fr_dim_of(1);
        } else if (!body->declared_inputs.items[i].is_optional) {
            argument->kind = fr_node_input(node, i)->info.kind;
            argument->dtype = fr_node_input(node, i)->info.dtype;
        }
    }
}

static fr_status loop_infer(fr_inference *inference) {
    const loop_attrs *loop = inference->attrs;
    const fr_graph *body = fr_body_of(inference->node);
    for (int i = 0; i < FR_MIN(inference->input_count, FIRST_CARRIED); i++)
        FR_TRY(fr_expect_dtype(inference, i, FR_ONLY(control_dtypes[i])));
    for (int i = 0; i < inference->output_count; i++) {
        const fr_info *result = &fr_graph_output(body, 1 + i)->info;
        fr_info *output = &inference->outputs[i];
        if (i >= loop->carried_count) {
            FR_TRY(fr_infer_stack(inference, result, 0, FR_DIM_UNKNOWN, output));
            continue;
        }
        const fr_info *argument = &body->inputs.items[FIRST_CARRIED + i]->info;
        *output = fr_info_either(inference->inputs[FIRST_CARRIED + i], result);
        output->kind = argument->kind != FR_NONE ? argument->kind : output->kind;
        output->dtype = argument->dtype != FR_UNDEFINED ? argument->dtype : output->dtype;
    }
    return FR_OK;
}

/* Leaves `number` as it is if there is no value. */
static fr_status read_control(fr_call *call, const fr_value *value, int which, int64_t *number) {
    if (!value)
        return FR_OK;
    if (value->kind != FR_TENSOR || value->dtype != control_dtypes[which] || value->count != 1)
        return fr_bad_data(call, "the %s must be one %s, but is %s%s",
                           which == COUNT ? "trip count" : "condition",
                           fr_dtype_name(control_dtypes[which]), fr_dtype_name(value->dtype),
                           fr_value_shape_text(value).text);
    *number = fr_value_int(value, 0);
    return FR_OK;
}

static fr_status carry(fr_call *call, int index, const fr_value *result) {
    const fr_value *initial = call->inputs[FIRST_CARRIED + index];
    const bool is_comparable = initial->kind != FR_NONE && result->kind != FR_NONE;
    const bool keeps_dtype = initial->dtype == result->dtype || initial->dtype == FR_UNDEFINED;
    if (is_comparable && (initial->kind != result->kind || !keeps_dtype))
        return fr_bad_data(call, "carried value %d must stay a %s of %s, but became a %s of %s",
                           index, fr_kind_name(initial->kind), fr_dtype_name(initial->dtype),
                           fr_kind_name(result->kind), fr_dtype_name(result->dtype));
    fr_value_assign(call->outputs[index], result);
    return FR_OK;
}

/* Makes room for a stack that has just been described as longer, doubling so as to stay linear. */
static fr_status grow(fr_call *call, fr_value *stack, size_t filled_bytes) {
    const size_t size_bytes = fr_value_bytes(stack);
    if (stack->buffer && size_bytes <= stack->buffer->capacity_bytes) {
        FR_UNPOISON((char *)stack->data + filled_bytes, size_bytes - filled_bytes);
        return FR_OK;
    }
    fr_buffer *buffer = fr_buffer_create(call->heap, FR_MAX(size_bytes, 2 * filled_bytes));
    if (!buffer)
        return fr_out_of_memory(call->err);
    fr_copy_rows(call->kernels, call->pool, buffer->bytes, 0, stack->data, 0, 1, filled_bytes);
    fr_value_release(stack);
    stack->buffer = buffer;
    stack->data = buffer->bytes;
    return FR_OK;
}

static fr_status push(fr_call *call, int output, const fr_value *result, int64_t position) {
    fr_value *stack = call->outputs[output];
    const size_t filled_bytes = fr_value_bytes(stack);
    if (position > 0) {
        fr_value earlier;
        fr_describe_part(&earlier, stack, 0, FR_NO_AXIS);
        FR_TRY(fr_body_expect_like(call, 1 + output, result, &earlier));
    }
    FR_TRY(fr_describe_stack(call, stack, result, 0, position + 1));
    FR_TRY(grow(call, stack, filled_bytes));
    fr_copy_put_part(call->kernels, call->pool, result, stack, 0, position);
    return FR_OK;
}

static fr_status take_results(fr_turn *turn) {
    fr_call *call = turn->call;
    const loop_attrs *loop = call->attrs;
    for (int i = 0; i < call->output_count; i++)
        FR_TRY(i < loop->carried_count ? carry(call, i, turn->results[1 + i])
                                       : push(call, i, turn->results[1 + i], turn->index - 1));
    return FR_OK;
}

static fr_status set_arguments(fr_turn *turn) {
    fr_call *call = turn->call;
    const loop_attrs *loop = call->attrs;
    for (int i = 0; i < FIRST_CARRIED; i++) {
        FR_TRY(fr_value_describe(turn->arguments[i], control_dtypes[i], &(int64_t){1},
                                 loop->ranks[i], call->err));
        FR_TRY(fr_value_allocate(turn->arguments[i], call->heap, call->err));
    }
    *(int64_t *)turn->arguments[COUNT]->data = turn->index;
    *(uint8_t *)turn->arguments[CONDITION]->data = 1;
    for (int i = 0; i < loop->carried_count; i++)
        fr_value_assign(turn->arguments[FIRST_CARRIED + i], call->outputs[i]);
    turn->next = loop->body.index;
    return FR_OK;
}

static const fr_value *control_input(const fr_call *call, int which) {
    return which < call->input_count ? call->inputs[which] : NULL;
}

static fr_status loop_advance(fr_turn *turn) {
    fr_call *call = turn->call;
    const loop_attrs *loop = call->attrs;
    int64_t trip_count = INT64_MAX, goes_on = 1;
    FR_TRY(read_control(call, control_input(call, COUNT), COUNT, &trip_count));
    FR_TRY(read_control(call, turn->results ? turn->results[0] : control_input(call, CONDITION),
                        CONDITION, &goes_on));
    if (turn->results)
        FR_TRY(take_results(turn));
    for (int i = 0; !turn->results && i < loop->carried_count; i++)
        fr_value_assign(call->outputs[i], call->inputs[FIRST_CARRIED + i]);
    if (goes_on && turn->index < trip_count)
        return set_arguments(turn);

    for (int i = loop->carried_count; !turn->results && i < call->output_count; i++) {
        FR_TRY(fr_describe_stack(call, call->outputs[i], &loop->body.samples[1 + i], 0, 0));
        FR_TRY(fr_value_allocate(call->outputs[i], call->heap, call->err));
    }
    return FR_OK;
}

const fr_op fr_op_loop = {
    .name = "Loop",
    .since_opset = 1,
    .inputs = {0, FR_VARIADIC},
    .outputs = {1, FR_VARIADIC},
    .traits = FR_OP_CONTAINERS | FR_OP_OMITTED_INPUTS,
    .attrs_size = sizeof(loop_attrs),
    .parse = loop_parse,
    .infer = loop_infer,
    .prepare = fr_body_prepare,
    .advance = loop_advance,
    .describe_arguments = loop_describe_arguments,
};
