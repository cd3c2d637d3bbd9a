#include "ops/custom/view.h"

typedef struct copier {
    fr_custom_view *view;
    fr_arena *arena;
    fr_table labels; /* int64_t by fr_dim */
} copier;

/* ---- Operands ---- */

static bool add_label(copier *c, fr_free_size size) {
    void **slot = fr_table_slot(&c->labels, c->arena, &size.dim, sizeof size.dim);
    if (!slot || *slot)
        return slot != NULL;
    const int64_t label = -2 - (int64_t)c->view->free_sizes.count;
    *slot = fr_arena_copy(c->arena, &label, sizeof label);
    return *slot && FR_PUSH(c->arena, &c->view->free_sizes, size);
}

static bool label_free_sizes(copier *c, const fr_info *info, int input) {
    for (int axis = 0; axis < info->rank; axis++) {
        const fr_dim dim = info->dims[axis];
        if (!fr_dim_is_number(dim) && !fr_dim_is_unknown(dim) &&
            !add_label(c, (fr_free_size){dim, input, axis}))
            return false;
    }
    return true;
}

static bool copy_operand(copier *c, const fr_edge *edge, const fr_info *info,
                         fr_custom_operand *operand) {
    int64_t *dims = FR_NEW(c->arena, int64_t, (size_t)FR_MAX(info->rank, 0));
    for (int axis = 0; dims && axis < info->rank; axis++) {
        const int64_t *label = fr_table_get(&c->labels, &info->dims[axis], sizeof(fr_dim));
        dims[axis] = label ? *label : fr_dim_or(info->dims[axis], -1);
    }
    *operand = (fr_custom_operand){.name = fr_arena_string(c->arena, edge->name),
                                   .dtype = info->dtype,
                                   .declared_dtype = edge->declared_dtype,
                                   .rank = info->rank,
                                   .dims = dims};
    return dims && operand->name;
}

/* Resolving a node gave its omitted outputs edges. */
static bool is_omitted(const fr_edge *output) {
    return !output->name[0] && !output->use_count;
}

static bool copy_operands(copier *c, const fr_node *node) {
    const size_t count = (size_t)node->input_count + (size_t)node->output_count;
    fr_custom_operand *operands = FR_NEW(c->arena, fr_custom_operand, count);
    const fr_custom_operand **present = FR_NEW(c->arena, const fr_custom_operand *, count);
    if (!operands || !present)
        return false;
    c->view->inputs = operands;
    c->view->node.inputs = present;
    c->view->node.outputs = present + node->input_count;
    for (int i = 0; i < node->input_count; i++, operands++, present++) {
        const fr_edge *edge = fr_node_input(node, i);
        if (!edge)
            continue;
        if (!label_free_sizes(c, &edge->info, i) || !copy_operand(c, edge, &edge->info, operands))
            return false;
        *present = operands;
    }
    const fr_info unknown = fr_info_unknown();
    for (int i = 0; i < node->output_count; i++, operands++, present++) {
        const fr_edge *edge = node->outputs[i];
        if (is_omitted(edge))
            continue;
        if (!copy_operand(c, edge, c->view->inference ? &unknown : &edge->info, operands))
            return false;
        *present = operands;
    }
    return true;
}

/* ---- Attributes ---- */

static fr_value *copy_tensor(fr_arena *arena, fr_value source) {
    source.buffer = NULL;
    source.data = fr_arena_copy(arena, source.data, fr_value_bytes(&source));
    if (!source.data)
        return NULL;
    fr_string *strings = source.data;
    for (size_t i = 0; source.dtype == FR_STRING && i < source.count; i++) {
        strings[i].data = fr_arena_text(arena, strings[i].data, strings[i].size);
        if (!strings[i].data)
            return NULL;
    }
    return fr_arena_copy(arena, &source, sizeof source);
}

static bool copy_attributes(copier *c, const fr_node *node) {
    fr_custom_attribute *copies = FR_NEW(c->arena, fr_custom_attribute, node->attributes.count);
    c->view->node.attributes = copies;
    for (size_t i = 0; copies && i < node->attributes.count; i++) {
        const fr_attribute *attribute = &node->attributes.items[i];
        copies[i] = (fr_custom_attribute){fr_arena_string(c->arena, attribute->name),
                                          copy_tensor(c->arena, fr_attribute_as_tensor(attribute)),
                                          attribute->type == FR_ATTRIBUTE_TENSOR};
        if (!copies[i].name || !copies[i].value)
            return false;
    }
    return copies != NULL;
}

fr_status fr_custom_view_init(fr_custom_view *view, const fr_node *node, fr_inference *inference,
                              const fr_logger *logger, fr_arena *arena, fr_error *err) {
    *view = (fr_custom_view){.node = {.name = fr_arena_string(arena, node->name),
                                      .domain = node->op->domain,
                                      .operator_name = node->op->name,
                                      .opset = node->opset,
                                      .input_count = (size_t)node->input_count,
                                      .output_count = (size_t)node->output_count,
                                      .attribute_count = node->attributes.count,
                                      .least_severity = logger->least_severity},
                             .logger = logger,
                             .inference = inference};
    copier c = {.view = view, .arena = arena};
    return view->node.name && copy_operands(&c, node) && copy_attributes(&c, node)
               ? FR_OK
               : fr_out_of_memory(err);
}
