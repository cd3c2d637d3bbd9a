/* Scan.
 *
 *     inputs     [lengths]   states...   sequences...
 *     arguments              states...   their items...
 *     results                states...   scanned...
 *     outputs                states...   stacks...
 *
 * Between steps the outputs hold the states, and the stacks at their full length. In opset 8 every
 * input and output starts with a batch axis, whose entries are scanned one after another. */
#include "ops/control/body.h"
#include "ops/copy.h"
#include "ops/registry.h"

/* How each of the sequences, or each of the stacks, is walked. An absent list is all zeros. */
typedef struct walks {
    fr_ints axes, directions;
} walks;

typedef struct scan_attrs {
    fr_body_attrs body;
    int batch_rank; /* 1 in opset 8, which is also the number of inputs before the states */
    int state_count, sequence_count;
    walks sequences, stacks;
} scan_attrs;

/* The step of a turn. Past the end, `batch` is the number of batch entries. */
typedef struct cursor {
    int64_t batch, step, length;
} cursor;

typedef struct scan_size {
    int64_t batch_count, length;
} scan_size;

static int64_t item_or_zero(fr_ints list, int index) {
    return list.count ? list.items[index] : 0;
}

static fr_status parse_list(fr_parser *parser, const char *name, int count, fr_ints *list) {
    *list = fr_attr_ints(parser, name);
    if (list->count == 0 || list->count == (size_t)count)
        return FR_OK;
    return fr_fail(parser->err, FR_INVALID_GRAPH, "%s must have %d items, but has %zu", name, count,
                   list->count);
}

static fr_status parse_directions(fr_parser *parser, const char *name, int count, fr_ints *list) {
    FR_TRY(parse_list(parser, name, count, list));
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] != 0 && list->items[i] != 1)
            return fr_fail(parser->err, FR_INVALID_GRAPH, "%s must be 0 or 1, but one is %" PRId64,
                           name, list->items[i]);
    return FR_OK;
}

static fr_status scan_parse(fr_parser *parser, void *attrs) {
    scan_attrs *scan = attrs;
    const fr_node *node = parser->node;
    scan->batch_rank = parser->opset < 9;
    const int argument_count = node->input_count - scan->batch_rank;
    for (int i = scan->batch_rank; i < node->input_count; i++)
        if (!fr_node_input(node, i))
            return fr_fail(parser->err, FR_INVALID_GRAPH, "the required input %d is missing", i);
    fr_attr_require(parser, "num_scan_inputs");
    scan->sequence_count = (int)fr_attr_int_in(parser, "num_scan_inputs", 1, 1, argument_count);
    FR_TRY(fr_body_parse(parser, &scan->body, argument_count, node->output_count));
    scan->state_count = argument_count - scan->sequence_count;
    const int stack_count = node->output_count - scan->state_count;
    if (stack_count < 0)
        return fr_fail(parser->err, FR_INVALID_GRAPH, "has %d states, but only %d outputs",
                       scan->state_count, node->output_count);
    FR_TRY(parse_directions(parser, scan->batch_rank ? "directions" : "scan_input_directions",
                            scan->sequence_count, &scan->sequences.directions));
    if (scan->batch_rank)
        return FR_OK;
    FR_TRY(parse_list(parser, "scan_input_axes", scan->sequence_count, &scan->sequences.axes));
    FR_TRY(parse_list(parser, "scan_output_axes", stack_count, &scan->stacks.axes));
    return parse_directions(parser, "scan_output_directions", stack_count,
                            &scan->stacks.directions);
}

/* ---- Shapes ---- */

/* Returns the size of the axis that it removes. Forgets the shape if there is no such axis. */
static fr_dim remove_axis(fr_info *info, int64_t given) {
    if (info->rank == FR_UNKNOWN_RANK || given < -info->rank || given >= info->rank) {
        info->rank = FR_UNKNOWN_RANK;
        return FR_DIM_UNKNOWN;
    }
    const int axis = fr_axis(given, info->rank--);
    const fr_dim size = info->dims[axis];
    for (int i = axis; i < info->rank; i++)
        info->dims[i] = info->dims[i + 1];
    return size;
}

/* Returns the length of the sequence that the argument comes from. */
static fr_dim describe_argument(const fr_node *node, int index, fr_info *argument) {
    const scan_attrs *scan = node->attrs;
    const fr_info *input = &fr_node_input(node, scan->batch_rank + index)->info;
    fr_info_set_like(argument, input->dtype, input);
    if (scan->batch_rank)
        remove_axis(argument, 0);
    if (index < scan->state_count)
        return FR_DIM_UNKNOWN;
    return remove_axis(argument, item_or_zero(scan->sequences.axes, index - scan->state_count));
}

static void scan_describe_arguments(const fr_node *node) {
    const fr_graph *body = fr_body_of(node);
    for (size_t i = 0; i < body->inputs.count; i++)
        describe_argument(node, (int)i, &body->inputs.items[i]->info);
}

static fr_status scan_infer(fr_inference *inference) {
    const scan_attrs *scan = inference->attrs;
    const fr_graph *body = fr_body_of(inference->node);
    fr_info item;
    const fr_dim length = describe_argument(inference->node, scan->state_count, &item);
    for (int i = 0; i < inference->output_count; i++) {
        fr_info *output = &inference->outputs[i];
        if (i < scan->state_count) {
            const fr_info *state = inference->inputs[scan->batch_rank + i];
            fr_info_set_like(output, state->dtype, state);
            continue;
        }
        FR_TRY(fr_infer_stack(inference, &fr_graph_output(body, i)->info,
                              item_or_zero(scan->stacks.axes, i - scan->state_count), length,
                              scan->batch_rank ? &item : output));
        if (scan->batch_rank)
            FR_TRY(fr_infer_stack(inference, &item, 0, FR_DIM_UNKNOWN, output));
    }
    return FR_OK;
}

/* ---- Checks before the first step ---- */

static fr_status check_input(fr_call *call, int index, scan_size size) {
    const scan_attrs *scan = call->attrs;
    const fr_value *input = call->inputs[scan->batch_rank + index];
    const int sequence = index - scan->state_count;
    if (scan->batch_rank && input->dims[0] != size.batch_count)
        return fr_bad_data(call, "input %d has shape %s, but the batch size is %" PRId64,
                           scan->batch_rank + index, fr_value_shape_text(input).text,
                           size.batch_count);
    if (sequence < 0)
        return FR_OK;
    const int axis =
        fr_axis(scan->batch_rank + item_or_zero(scan->sequences.axes, sequence), input->rank);
    if (input->dims[axis] == size.length)
        return FR_OK;
    return fr_bad_data(call, "axis %d of input %d has size %" PRId64 ", but the length is %" PRId64,
                       axis, scan->batch_rank + index, input->dims[axis], size.length);
}

static scan_size measure(const fr_call *call) {
    const scan_attrs *scan = call->attrs;
    const fr_value *first = call->inputs[scan->batch_rank + scan->state_count];
    if (scan->batch_rank)
        return (scan_size){first->dims[0], first->dims[1]};
    return (scan_size){1, first->dims[fr_axis(item_or_zero(scan->sequences.axes, 0), first->rank)]};
}

static const fr_value *given_lengths(const fr_call *call) {
    return ((const scan_attrs *)call->attrs)->batch_rank ? call->inputs[0] : NULL;
}

static fr_status check_lengths(fr_call *call, const fr_value *lengths, scan_size size) {
    if (lengths->kind != FR_TENSOR || lengths->dtype != FR_INT64 ||
        (int64_t)lengths->count != size.batch_count)
        return fr_bad_data(call, "sequence_lens must be int64[%" PRId64 "], but is %s%s",
                           size.batch_count, fr_dtype_name(lengths->dtype),
                           fr_value_shape_text(lengths).text);
    for (size_t i = 0; i < lengths->count; i++)
        if (fr_value_int(lengths, i) < 0 || fr_value_int(lengths, i) > size.length)
            return fr_bad_data(call, "sequence length %" PRId64 " is outside [0, %" PRId64 "]",
                               fr_value_int(lengths, i), size.length);
    return FR_OK;
}

static fr_status check_inputs(fr_call *call) {
    const scan_attrs *scan = call->attrs;
    for (int i = scan->batch_rank; i < call->input_count; i++) {
        const fr_value *input = call->inputs[i];
        const int sequence = i - scan->batch_rank - scan->state_count;
        int axis;
        if (input->kind != FR_TENSOR)
            return fr_bad_data(call, "input %d must be a tensor, but its kind is: %s", i,
                               fr_kind_name(input->kind));
        if (scan->batch_rank)
            FR_TRY(fr_resolve_axis(sequence >= 0, input->rank, &axis, call->err));
        else if (sequence >= 0)
            FR_TRY(fr_resolve_axis(item_or_zero(scan->sequences.axes, sequence), input->rank, &axis,
                                   call->err));
    }
    const scan_size size = measure(call);
    for (int i = 0; i < scan->state_count + scan->sequence_count; i++)
        FR_TRY(check_input(call, i, size));
    return given_lengths(call) ? check_lengths(call, given_lengths(call), size) : FR_OK;
}

/* ---- Steps ---- */

static cursor locate(const fr_call *call, scan_size size, int64_t turn) {
    const fr_value *lengths = given_lengths(call);
    if (!lengths)
        return size.length ? (cursor){turn / size.length, turn % size.length, size.length}
                           : (cursor){.batch = size.batch_count};
    cursor at = {.step = turn};
    for (; at.batch < size.batch_count; at.batch++, at.step -= at.length) {
        at.length = fr_value_int(lengths, (size_t)at.batch);
        if (at.step < at.length)
            break;
    }
    return at;
}

/* Borrows the cursor's batch entry of a tensor. */
static fr_value entry_of(const scan_attrs *scan, const fr_value *tensor, cursor at) {
    fr_value entry = *tensor;
    if (scan->batch_rank) {
        fr_describe_part(&entry, tensor, 0, FR_NO_AXIS);
        if (entry.count)
            entry.data = (char *)tensor->data + (size_t)at.batch * fr_value_bytes(&entry);
    }
    return entry;
}

static int64_t position_of(const walks *w, int index, cursor at) {
    return item_or_zero(w->directions, index) ? at.length - 1 - at.step : at.step;
}

static fr_status start_states(fr_call *call) {
    const scan_attrs *scan = call->attrs;
    for (int i = 0; i < scan->state_count; i++) {
        const fr_value *initial = call->inputs[scan->batch_rank + i];
        if (!scan->batch_rank) {
            fr_value_assign(call->outputs[i], initial);
            continue;
        }
        FR_TRY(fr_call_allocate(call, i, initial->dtype, initial->dims, initial->rank));
        fr_copy_elements(call->kernels, call->pool, call->outputs[i]->data, initial);
    }
    return FR_OK;
}

static fr_status start_stack(fr_call *call, int output, const fr_value *item, scan_size size) {
    const scan_attrs *scan = call->attrs;
    fr_value *stack = call->outputs[output], entry;
    const int64_t axis = item_or_zero(scan->stacks.axes, output - scan->state_count);
    FR_TRY(fr_describe_stack(call, scan->batch_rank ? &entry : stack, item, axis, size.length));
    if (scan->batch_rank)
        FR_TRY(fr_describe_stack(call, stack, &entry, 0, size.batch_count));
    FR_TRY(fr_value_allocate(stack, call->heap, call->err));
    if (given_lengths(call))
        fr_copy_fill(call->kernels, call->pool, stack, NULL);
    return FR_OK;
}

static fr_status take_results(fr_turn *turn, cursor at) {
    fr_call *call = turn->call;
    const scan_attrs *scan = call->attrs;
    for (int i = 0; i < scan->state_count; i++) {
        const fr_value state = entry_of(scan, call->outputs[i], at);
        FR_TRY(fr_body_expect_like(call, i, turn->results[i], &state));
        if (scan->batch_rank)
            fr_copy_elements(call->kernels, call->pool, state.data, turn->results[i]);
        else
            fr_value_assign(call->outputs[i], turn->results[i]);
    }
    for (int i = scan->state_count; i < call->output_count; i++) {
        const int index = i - scan->state_count;
        const fr_value stack = entry_of(scan, call->outputs[i], at);
        const int axis = fr_axis(item_or_zero(scan->stacks.axes, index), stack.rank);
        fr_value item;
        fr_describe_part(&item, &stack, axis, FR_NO_AXIS);
        FR_TRY(fr_body_expect_like(call, i, turn->results[i], &item));
        fr_copy_put_part(call->kernels, call->pool, turn->results[i], &stack, axis,
                         position_of(&scan->stacks, index, at));
    }
    return FR_OK;
}

static fr_status take_item(fr_call *call, fr_value *item, const fr_value *whole, int axis,
                           int64_t position) {
    fr_describe_part(item, whole, axis, FR_NO_AXIS);
    FR_TRY(fr_value_allocate(item, call->heap, call->err));
    fr_copy_take_part(call->kernels, call->pool, item, whole, axis, position);
    return FR_OK;
}

static fr_status set_arguments(fr_turn *turn, cursor at) {
    fr_call *call = turn->call;
    const scan_attrs *scan = call->attrs;
    for (int i = 0; i < scan->state_count; i++) {
        if (scan->batch_rank)
            FR_TRY(take_item(call, turn->arguments[i], call->outputs[i], 0, at.batch));
        else
            fr_value_assign(turn->arguments[i], call->outputs[i]);
    }
    for (int i = 0; i < scan->sequence_count; i++) {
        const int argument = scan->state_count + i;
        const fr_value sequence = entry_of(scan, call->inputs[scan->batch_rank + argument], at);
        FR_TRY(take_item(call, turn->arguments[argument], &sequence,
                         fr_axis(item_or_zero(scan->sequences.axes, i), sequence.rank),
                         position_of(&scan->sequences, i, at)));
    }
    turn->next = scan->body.index;
    return FR_OK;
}

static fr_status scan_advance(fr_turn *turn) {
    fr_call *call = turn->call;
    const scan_attrs *scan = call->attrs;
    if (!turn->results) {
        FR_TRY(check_inputs(call));
        FR_TRY(start_states(call));
    }
    const scan_size size = measure(call);
    const cursor next = locate(call, size, turn->index);
    const bool is_done = next.batch == size.batch_count;
    const bool starts_stacks = turn->results ? turn->index == 1 : is_done;
    for (int i = scan->state_count; starts_stacks && i < call->output_count; i++)
        FR_TRY(
            start_stack(call, i, turn->results ? turn->results[i] : &scan->body.samples[i], size));
    if (turn->results)
        FR_TRY(take_results(turn, locate(call, size, turn->index - 1)));
    return is_done ? FR_OK : set_arguments(turn, next);
}

const fr_op fr_op_scan = {
    .name = "Scan",
    .since_opset = 8,
    .inputs = {0, FR_VARIADIC},
    .outputs = {1, FR_VARIADIC},
    .traits = FR_OP_PARTIAL_INPUTS | FR_OP_OMITTED_INPUTS,
    .attrs_size = sizeof(scan_attrs),
    .parse = scan_parse,
    .infer = scan_infer,
    .prepare = fr_body_prepare,
    .advance = scan_advance,
    .describe_arguments = scan_describe_arguments,
};
