/* Symbolic contents: what is known of the elements of the small integer tensors that hold shapes.
 */
#include "ops/node.h"
#include "optimizer/passes.h"

#define CONTENT_DTYPES (FR_INDICES | FR_ONLY(FR_BOOL))
#define MOST_MOVED_INPUTS FR_MAX_CONTENT

static bool is_small(const fr_info *info) {
    const int64_t count = fr_info_count(info);
    return count >= 0 && count <= (int64_t)FR_MAX_CONTENT &&
           fr_dtype_in(info->dtype, CONTENT_DTYPES);
}

static const fr_info *input_info(const fr_node *node, int index) {
    return &fr_node_input(node, index)->info;
}

static bool of_shape(const fr_node *node, fr_dim *content, size_t count) {
    const fr_info *input = input_info(node, 0);
    const fr_attribute *start = fr_node_attribute(node, "start");
    const int64_t given = start ? start->i : 0;
    const size_t first = (size_t)FR_MAX(given < 0 ? given + input->rank : given, 0);
    for (size_t i = 0; input->rank != FR_UNKNOWN_RANK && i < count; i++)
        content[i] = input->dims[first + i];
    return input->rank != FR_UNKNOWN_RANK;
}

static fr_dim equality(const fr_symbols *symbols, fr_dim a, fr_dim b) {
    if (fr_dim_same(a, b))
        return fr_dim_of(1);
    const bool differ = fr_dim_differ(a, b) ||
                        (fr_dim_or(a, 0) < 0 && fr_dim_is_size(symbols, b)) ||
                        (fr_dim_or(b, 0) < 0 && fr_dim_is_size(symbols, a));
    return differ ? fr_dim_of(0) : FR_DIM_UNKNOWN;
}

static fr_dim combine(const fr_node *node, const fr_dim *x) {
    fr_symbols *symbols = &node->graph->model->symbols;
    if (fr_node_is(node, "Cast"))
        return node->outputs[0]->info.dtype != FR_BOOL ? x[0] : FR_DIM_UNKNOWN;
    if (fr_node_is(node, "Where"))
        return fr_dim_is_number(x[0]) ? x[x[0].bits ? 1 : 2] : FR_DIM_UNKNOWN;
    if (node->input_count != 2)
        return FR_DIM_UNKNOWN;
    if (fr_node_is(node, "Add"))
        return fr_dim_add(symbols, x[0], x[1]);
    if (fr_node_is(node, "Sub"))
        return fr_dim_sub(symbols, x[0], x[1]);
    if (fr_node_is(node, "Mul"))
        return fr_dim_mul(symbols, x[0], x[1]);
    if (fr_node_is(node, "Min"))
        return fr_dim_min(symbols, x[0], x[1]);
    if (fr_node_is(node, "Max"))
        return fr_dim_max(symbols, x[0], x[1]);
    if (fr_node_is(node, "Equal"))
        return equality(symbols, x[0], x[1]);
    /* Div truncates, which is the same as rounding down only for sizes. */
    if (fr_node_is(node, "Div") && fr_dim_is_size(symbols, x[0]) && fr_dim_is_size(symbols, x[1]))
        return fr_dim_div(symbols, x[0], x[1]);
    return FR_DIM_UNKNOWN;
}

static bool of_arithmetic(const fr_node *node, fr_dim *content, size_t count) {
    fr_dim operands[3] = {FR_DIM_UNKNOWN, FR_DIM_UNKNOWN, FR_DIM_UNKNOWN};
    if (node->input_count > (int)FR_COUNT_OF(operands) || node->outputs[0]->info.rank > 1)
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (!fr_node_input(node, i) || !is_small(input_info(node, i)))
            return false;
    for (size_t element = 0; element < count; element++) {
        for (int i = 0; i < node->input_count; i++) {
            const fr_info *input = input_info(node, i);
            operands[i] = fr_info_element(input, fr_info_count(input) == 1 ? 0 : element);
        }
        content[element] = combine(node, operands);
        const int64_t number = fr_dim_or(content[element], 0);
        if (node->outputs[0]->info.dtype == FR_INT32 && number != (int32_t)number)
            content[element] = FR_DIM_UNKNOWN;
    }
    return true;
}

/* Runs the operator itself, on int64 tensors whose elements are the dimensions' bits. */
static fr_status of_movement(const fr_node *node, fr_workspace *workspace, fr_dim *content,
                             bool *is_known, fr_error *err) {
    fr_value carriers[MOST_MOVED_INPUTS], output = {0};
    const fr_value *inputs[MOST_MOVED_INPUTS];
    int64_t bits[MOST_MOVED_INPUTS][FR_MAX_CONTENT];
    if (node->input_count > (int)MOST_MOVED_INPUTS)
        return FR_OK;
    for (int i = 0; i < node->input_count; i++) {
        const fr_info *info = fr_node_input(node, i) ? input_info(node, i) : NULL;
        const bool is_moved = i == 0 || fr_op_has(node->op, FR_OP_MOVES_ALL);
        if (info && !(is_moved ? is_small(info) : info->value != NULL))
            return FR_OK;
        inputs[i] = info ? info->value : NULL;
        if (!info || !is_moved)
            continue;
        carriers[i] = (fr_value){.data = bits[i]};
        FR_TRY(fr_info_to_value(info, &carriers[i], err));
        carriers[i].dtype = FR_INT64;
        for (size_t element = 0; element < carriers[i].count; element++)
            bits[i][element] = fr_info_element(info, element).bits;
        inputs[i] = &carriers[i];
    }
    const fr_status status = fr_node_evaluate(node, inputs, &output, workspace, err);
    *is_known = status == FR_OK;
    for (size_t element = 0; *is_known && element < output.count; element++)
        content[element].bits = fr_value_int(&output, element);
    fr_value_release(&output);
    return status == FR_FAIL ? status : FR_OK;
}

fr_status fr_propagate_contents(fr_node *node, fr_workspace *workspace, fr_error *err) {
    fr_edge *output = node->output_count == 1 ? node->outputs[0] : NULL;
    if (!output || !is_small(&output->info))
        return FR_OK;
    fr_model *model = node->graph->model;
    const size_t count = (size_t)fr_info_count(&output->info);
    fr_dim content[FR_MAX_CONTENT];
    bool is_known = false;
    if (fr_node_is(node, "Shape")) {
        is_known = of_shape(node, content, count);
    } else if (fr_node_is(node, "Size")) {
        const fr_info *input = input_info(node, 0);
        is_known = input->rank != FR_UNKNOWN_RANK;
        content[0] = fr_info_span(&model->symbols, input, 0, input->rank);
    } else if (fr_op_has(node->op, FR_OP_VIEW | FR_OP_MOVES_FIRST | FR_OP_MOVES_ALL)) {
        FR_TRY(of_movement(node, workspace, content, &is_known, err));
    } else if (fr_op_has(node->op, FR_OP_ELEMENTWISE)) {
        is_known = of_arithmetic(node, content, count);
    }
    if (!is_known)
        return FR_OK;
    output->info.content = fr_arena_copy(&model->arena, content, count * sizeof *content);
    return output->info.content ? FR_OK : fr_out_of_memory(err);
}
