/* Gathers nodes into steps. From its last node, a step grows backwards over every element-wise node
 * that only it reads, and over one other node that has its shape: its head. */
#include <string.h>

#include "providers/gpu/lowering.h"

/* Beside its inputs, a kernel needs buffers for its result and its report; a head, for two more. */
#define OWN_BUFFERS 2
#define HEAD_BUFFERS 2

typedef struct group {
    fr_node *head;
    fr_node *tail[FR_GPU_MOST_MEMBERS - 1]; /* the last first; each after all that read it */
    int tail_count;
    int operand_count, spare_buffers;
} group;

static bool is_waiting(const fr_node *node) {
    return fr_gpu_owns(node) && !fr_gpu_step_of(node);
}

static bool is_in_tail(const group *g, const fr_node *node) {
    for (int i = 0; i < g->tail_count; i++)
        if (g->tail[i] == node)
            return true;
    return false;
}

static bool feeds_only_tail(const group *g, const fr_node *node) {
    for (int i = 1; i < node->output_count; i++)
        if (node->outputs[i])
            return false;
    FR_EACH_USE (use, node->outputs[0])
        if (!is_in_tail(g, use->node))
            return false;
    return true;
}

static int count_buffers(const fr_node *node) {
    int count = 0;
    for (int i = 0; i < node->input_count; i++) {
        const fr_edge *input = fr_node_input(node, i);
        count += input && !(input->constant && input->constant->count == 1);
    }
    return count;
}

static bool can_be_head(const group *g, const fr_node *node, const fr_gpu_lowering *lowering) {
    return !g->head && (lowering->element || lowering->record) && !lowering->has_no_tail &&
           fr_info_same_shape(&node->outputs[0]->info, &g->tail[0]->outputs[0]->info);
}

static bool try_to_add(group *g, fr_node *node) {
    if (!is_waiting(node) || node->graph != g->tail[0]->graph || node == g->head ||
        is_in_tail(g, node) || !node->outputs[0] || !feeds_only_tail(g, node))
        return false;
    const fr_gpu_lowering *lowering = fr_gpu_lowering_for(node);
    const int buffer_count = count_buffers(node) - 1 + (lowering->map ? 0 : HEAD_BUFFERS);
    const bool has_place =
        lowering->map ? g->tail_count < (int)FR_COUNT_OF(g->tail) : can_be_head(g, node, lowering);
    if (!has_place || buffer_count > g->spare_buffers ||
        g->operand_count + node->input_count > FR_GPU_MOST_OPERANDS)
        return false;
    g->spare_buffers -= buffer_count;
    g->operand_count += node->input_count;
    *(lowering->map ? &g->tail[g->tail_count++] : &g->head) = node;
    return true;
}

/* A node can join only once all of its readers have, and is met again through the last of them. */
static void grow(group *g) {
    for (int i = 0; i < g->tail_count; i++)
        for (int j = 0; j < g->tail[i]->input_count; j++)
            if (fr_node_input(g->tail[i], j))
                try_to_add(g, fr_node_input(g->tail[i], j)->producer);
}

typedef struct assembly {
    fr_gpu_step *step;
    fr_node *nodes[FR_GPU_MOST_MEMBERS];
    fr_edge *operands[FR_GPU_MOST_OPERANDS];
    int operand_count;
} assembly;

static int8_t refer_to(assembly *a, fr_edge *edge, bool keeps_place) {
    for (int i = 0; edge && i < a->step->member_count; i++)
        if (a->nodes[i] == edge->producer)
            return (int8_t)~i;
    if (edge || keeps_place)
        a->operands[a->operand_count++] = edge;
    return (int8_t)(edge ? a->operand_count - 1 : FR_GPU_OMITTED);
}

static bool add_member(assembly *a, fr_node *node) {
    fr_gpu_member *member = &a->step->members[a->step->member_count];
    const fr_edge *output = node->outputs[0];
    *member = (fr_gpu_member){.op = node->op,
                              .attrs = node->attrs,
                              .lowering = fr_gpu_lowering_for(node),
                              .name = fr_arena_string(&node->graph->model->lasting, node->name),
                              .dtype = output ? output->info.dtype : FR_UNDEFINED,
                              .input_count = node->input_count,
                              .output_count = node->output_count,
                              .use_count = output ? output->use_count : 0};
    for (int i = 0; i < node->input_count; i++)
        member->inputs[i] = refer_to(a, fr_node_input(node, i), !member->lowering->map);
    a->nodes[a->step->member_count++] = node;
    return member->name != NULL;
}

/* The group's last node becomes the step, and the others go. */
static fr_status make_step(const group *g, fr_node *last, fr_error *err) {
    const size_t size_bytes =
        sizeof(fr_gpu_step) + (size_t)(g->tail_count + 1) * sizeof(fr_gpu_member);
    fr_gpu_step *step = fr_arena_array(&last->graph->model->lasting, 1, size_bytes);
    assembly a = {.step = step};
    if (!step || (g->head && !add_member(&a, g->head)))
        return fr_out_of_memory(err);
    for (int i = g->tail_count; i-- > 0;)
        if (!add_member(&a, g->tail[i]))
            return fr_out_of_memory(err);
    const fr_gpu_member *first = step->members;
    step->has_head = g->head != NULL;
    step->has_weight_order = g->head && first->lowering->order_weights &&
                             fr_node_input(g->head, 1)->constant &&
                             first->lowering->order_weights(fr_gpu_backend_of(last->provider),
                                                            g->head, step->weight_order);
    fr_gpu_step_define(step);

    if (!fr_node_set_input_count(last, a.operand_count))
        return fr_out_of_memory(err);
    for (int i = 0; i < a.operand_count; i++)
        fr_node_set_input(last, i, a.operands[i]);
    for (int i = 0; i < step->member_count - 1; i++)
        fr_node_remove(a.nodes[i]);
    last->name = first->name;
    last->op = &step->op;
    last->op_type = step->op.name;
    last->domain = FR_DOMAIN_PRIVATE;
    last->attrs = step;
    return FR_OK;
}

fr_status fr_gpu_make_chain_step(fr_node *const *chain, int count, fr_error *err) {
    group g = {.head = chain[0]};
    for (int i = count - 1; i > 0; i--)
        g.tail[g.tail_count++] = chain[i];
    return make_step(&g, chain[count - 1], err);
}

fr_status fr_gpu_make_steps(fr_graph *graph, bool fuses, fr_error *err) {
    for (fr_node *node = graph->last; node; node = node->previous) {
        if (!is_waiting(node))
            continue;
        const int most_buffers = fr_gpu_backend_of(node->provider)->most_buffers;
        group g = {.operand_count = node->input_count,
                   .spare_buffers = most_buffers - OWN_BUFFERS - count_buffers(node)};
        *(fr_gpu_lowering_for(node)->map ? &g.tail[g.tail_count++] : &g.head) = node;
        if (fuses)
            grow(&g);
        FR_TRY(make_step(&g, node, err));
    }
    return FR_OK;
}
