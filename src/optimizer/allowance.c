#include "optimizer/allowance.h"

#include "ops/node.h"

/* One node may widen narrow weights, or make a mask or a table. */
#define NODE_GROWTH 8
#define NODE_BYTES ((size_t)4 << 20)

/* All nodes together. Weights may be widened eightfold, and then pass through several more. */
#define MODEL_BYTES ((uint64_t)128 << 20)
#define BYTES_PER_MODEL_BYTE 64

/* In cycles, as operators estimate them for the thread pool: under a second. */
#define MODEL_COST ((uint64_t)1 << 29)
#define COST_PER_MODEL_BYTE 256

/* What is this small is not counted, so that shape arithmetic folds whatever came before it. */
#define FREE_BYTES 256
#define FREE_COST 65536

/* What an element costs where their number was not known beforehand: decoding a pixel, say. */
#define UNFORESEEN_ELEMENT_COST 64

bool fr_afford_constant(fr_model *model, size_t size_bytes) {
    const uint64_t allowance = MODEL_BYTES + (uint64_t)model->size_bytes * BYTES_PER_MODEL_BYTE;
    if (size_bytes <= FREE_BYTES)
        return true;
    if (size_bytes > allowance - model->folded_bytes)
        return false;
    model->folded_bytes += size_bytes;
    return true;
}

/* The size of a string is not known from its shape, and a pattern may take any time to match. */
static bool holds_numbers(const fr_info *info) {
    return info->kind == FR_TENSOR && info->dtype != FR_STRING && info->dtype != FR_UNDEFINED;
}

bool fr_is_worth_folding(const fr_node *node) {
    if (node->op->advance || fr_op_has(node->op, FR_OP_RANDOM))
        return false;
    size_t input_bytes = 0, output_bytes = 0;
    for (int i = 0; i < node->input_count; i++) {
        const fr_edge *input = fr_node_input(node, i);
        if (input && (!input->constant || !holds_numbers(&input->info)))
            return false;
        input_bytes = fr_size_add(input_bytes, input ? fr_value_bytes(input->constant) : 0);
    }
    const size_t most_bytes = fr_size_add(fr_size_mul(input_bytes, NODE_GROWTH), NODE_BYTES);
    for (int i = 0; i < node->output_count; i++) {
        const fr_info *info = node->outputs[i] ? &node->outputs[i]->info : NULL;
        size_t count;
        if (!info)
            continue;
        if (!holds_numbers(info))
            return false;
        if (fr_size_from(fr_info_count(info), &count))
            output_bytes =
                fr_size_add(output_bytes, fr_size_mul(count, fr_dtype_size(info->dtype)));
        else if (fr_op_has(node->op, FR_OP_DYNAMIC))
            output_bytes = fr_size_add(output_bytes, fr_size_mul(input_bytes, NODE_GROWTH));
        else
            return false;
    }
    return output_bytes <= most_bytes && (fr_op_has(node->op, FR_OP_VIEW) ||
                                          fr_afford_constant(node->graph->model, output_bytes));
}

/* Of the work that an operator may do outside the pool's jobs. One whose shapes depend on data may
 * compare each element with every other; one that only moves elements reads those that it writes.
 */
static uint64_t unmetered_cost(const fr_node *node, const fr_value *const *inputs) {
    if (fr_op_has(node->op, FR_OP_VIEW | FR_OP_READS_SHAPE_ONLY))
        return 0;
    uint64_t count = 0;
    for (int i = fr_op_has(node->op, FR_OP_MOVES_FIRST); i < node->input_count; i++)
        count += inputs[i] ? inputs[i]->count : 0;
    if (!fr_op_has(node->op, FR_OP_DYNAMIC))
        return count;
    return count > UINT32_MAX ? UINT64_MAX : count * count;
}

fr_status fr_evaluate_within_allowance(const fr_node *node, const fr_value *const *inputs,
                                       fr_value *outputs, fr_workspace *workspace,
                                       bool *is_too_costly, fr_error *err) {
    fr_model *model = node->graph->model;
    const uint64_t unspent =
        MODEL_COST + (uint64_t)model->size_bytes * COST_PER_MODEL_BYTE - model->folded_cost;
    uint64_t cost_left = unspent + FREE_COST;
    *is_too_costly = unmetered_cost(node, inputs) > cost_left;
    if (*is_too_costly)
        return FR_FAIL;
    cost_left -= unmetered_cost(node, inputs);

    /* If it is the model's own deadline that passes, the next node reports it. */
    fr_deadline meter = {.option = "the allowance for folding",
                         .end_ns = model->deadline ? model->deadline->end_ns : INT64_MAX,
                         .cost_left = &cost_left};
    fr_pool view, *const pool = workspace->pool;
    workspace->pool = fr_pool_until(pool, &meter, &view);
    const fr_status status = fr_node_evaluate(node, inputs, outputs, workspace, err);
    workspace->pool = pool;
    for (int i = 0; fr_op_has(node->op, FR_OP_DYNAMIC) && i < node->output_count; i++)
        cost_left -= FR_MIN(cost_left, (uint64_t)outputs[i].count * UNFORESEEN_ELEMENT_COST);
    model->folded_cost += unspent - FR_MIN(cost_left, unspent);
    *is_too_costly = atomic_load(&meter.has_passed);
    return status;
}
