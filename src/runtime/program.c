/* Lowers graphs to steps and slots, and moves the weights into the store. */
#include "runtime/program.h"

#include <string.h>

#include "runtime/schedule.h"

typedef struct lowering {
    fr_program *program;
    fr_model *model;
    fr_arena scratch;
    size_t *slot_after; /* by edge: one more than its slot, or 0 */
    bool *is_numeric;   /* by slot */
    fr_error *err;
} lowering;

static fr_status add_slot(lowering *l, const fr_edge *edge, fr_slot slot) {
    fr_program *program = l->program;
    slot.root = program->slots.count;
    l->is_numeric[slot.root] = edge->info.kind == FR_TENSOR && edge->info.dtype != FR_UNDEFINED &&
                               edge->info.dtype != FR_STRING;
    l->slot_after[edge->id] = slot.root + 1;
    return FR_PUSH(&program->arena, &program->slots, slot) ? FR_OK : fr_out_of_memory(l->err);
}

/* A copy of the description alone. */
static fr_value *describe_like(lowering *l, const fr_value *source) {
    fr_value *value = fr_arena_copy(&l->program->arena, source, sizeof *source);
    if (value) {
        value->buffer = NULL;
        value->data = NULL;
    }
    return value;
}

/* Makes `kept` independent of the model and its file. */
static fr_status keep_elements(lowering *l, fr_value *kept, const fr_value *source) {
    if (kept->data)
        return FR_OK;
    if (source->buffer && source->dtype != FR_STRING) {
        fr_value_assign(kept, source);
        return FR_OK;
    }
    /* A large table is copied a piece at a time, so that its file pages can go meanwhile. */
    const size_t piece_count = ((size_t)4 << 20) / fr_dtype_size(source->dtype);
    if (source->count <= piece_count || source->dtype == FR_STRING)
        return fr_value_clone(kept, source, &l->model->heap, l->err);
    FR_TRY(fr_value_allocate(kept, &l->model->heap, l->err));
    fr_value piece = *source;
    for (size_t done = 0; done < source->count; done += piece.count) {
        const size_t offset = done * fr_dtype_size(source->dtype);
        piece.count = FR_MIN(piece_count, source->count - done);
        piece.data = (char *)source->data + offset;
        memcpy((char *)kept->data + offset, piece.data, fr_value_bytes(&piece));
        fr_model_evict(l->model, &piece);
    }
    return FR_OK;
}

static fr_status add_operand(lowering *l, fr_operands *operands, const fr_edge *edge) {
    fr_program *program = l->program;
    if (operands->count++ == 0)
        operands->first = program->operands.count;
    const size_t slot = edge ? l->slot_after[edge->id] - 1 : FR_NO_SLOT;
    return FR_PUSH(&program->arena, &program->operands, slot) ? FR_OK : fr_out_of_memory(l->err);
}

static fr_status use_constant(lowering *l, const fr_edge *edge, bool needs_elements) {
    if (!l->slot_after[edge->id]) {
        fr_value *value = describe_like(l, edge->constant);
        if (!value)
            return fr_out_of_memory(l->err);
        FR_TRY(add_slot(l, edge, (fr_slot){.storage = FR_STORAGE_CONSTANT, .value = value}));
    }
    fr_value *kept = l->program->slots.items[l->slot_after[edge->id] - 1].value;
    return needs_elements ? keep_elements(l, kept, edge->constant) : FR_OK;
}

/* Disconnects the node, so that a constant is freed once its last user is lowered. */
static fr_status lower_inputs(lowering *l, fr_node *node, uint32_t packed, fr_operands *inputs) {
    for (int i = 0; i < node->input_count; i++) {
        fr_edge *edge = fr_node_input(node, i);
        if (edge && edge->constant)
            FR_TRY(use_constant(l, edge, i >= 32 || !(packed & FR_INPUT(i))));
        FR_TRY(add_operand(l, inputs, edge));
        fr_node_set_input(node, i, NULL);
        fr_edge_discard_if_unused(l->model, edge);
    }
    return FR_OK;
}

static fr_status prepare(lowering *l, const fr_node *node, uint32_t *packed) {
    fr_preparer preparer = {.node = node,
                            .kernels = fr_kernels_get(),
                            .pool = l->program->execution.pool,
                            .arena = &l->program->arena,
                            .scratch = &l->scratch,
                            .weights = &l->program->weights,
                            .err = l->err};
    const fr_status status = node->op->prepare ? node->op->prepare(&preparer, node->attrs) : FR_OK;
    if (status != FR_OK)
        fr_node_blame(node, l->err);
    fr_arena_reset(&l->scratch);
    *packed = preparer.packed_inputs;
    return status;
}

static fr_status lower_graph(lowering *l, fr_graph *graph, fr_block *block);

static fr_status lower_node(lowering *l, fr_node *node, fr_block *block) {
    fr_program *program = l->program;
    fr_step step = {.op = node->op,
                    .attrs = node->attrs,
                    .provider = node->provider,
                    .id = program->step_count++,
                    .name = fr_arena_string(&program->arena, node->name)};
    uint32_t packed;
    FR_TRY(fr_deadline_check(l->model->deadline, l->err));
    FR_TRY(prepare(l, node, &packed));
    FR_TRY(lower_inputs(l, node, packed, &step.inputs));
    FR_EACH_SUBGRAPH (subgraph, node) {
        fr_block *body = FR_NEW(&program->arena, fr_block, 1);
        if (!body || !FR_PUSH(&program->arena, &step.bodies, body))
            return fr_out_of_memory(l->err);
        FR_TRY(lower_graph(l, subgraph, body));
    }
    const size_t index = block->steps.count;
    const fr_slot output = {FR_STORAGE_BUFFER, fr_op_has(node->op, FR_OP_ON_DEVICE), .block = block,
                            .step = index, .last_step = index};
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i])
            FR_TRY(add_slot(l, node->outputs[i], output));
        FR_TRY(add_operand(l, &step.outputs, node->outputs[i]));
    }
    program->most_operands = FR_MAX(program->most_operands, step.inputs.count + step.outputs.count);
    return step.name && FR_PUSH(&program->arena, &block->steps, step) ? FR_OK
                                                                      : fr_out_of_memory(l->err);
}

static bool is_never_read_by_host(const fr_edge *edge) {
    FR_EACH_USE (use, edge)
        if (!use->node->op || !fr_op_has(use->node->op, FR_OP_TRANSFERS | FR_OP_READS_SHAPE_ONLY))
            return false;
    return true;
}

static fr_status lower_argument(lowering *l, const fr_edge *edge, fr_block *block) {
    fr_value *fallback = edge->default_value ? describe_like(l, edge->default_value) : NULL;
    if (edge->default_value && !fallback)
        return fr_out_of_memory(l->err);
    FR_TRY(add_slot(l, edge,
                    (fr_slot){FR_STORAGE_ARGUMENT, is_never_read_by_host(edge), .value = fallback,
                              .block = block}));
    if (fallback) {
        FR_TRY(keep_elements(l, fallback, edge->default_value));
        fr_model_evict(l->model, edge->default_value);
    }
    return add_operand(l, &block->inputs, edge);
}

static fr_status lower_graph(lowering *l, fr_graph *graph, fr_block *block) {
    for (size_t i = 0; i < graph->inputs.count; i++)
        FR_TRY(lower_argument(l, graph->inputs.items[i], block));
    FR_EACH_NODE (node, graph)
        FR_TRY(lower_node(l, node, block));
    return lower_inputs(l, &graph->sink, 0, &block->outputs);
}

static fr_status build(lowering *l) {
    if (!l->slot_after || !l->is_numeric)
        return fr_out_of_memory(l->err);
    FR_TRY(lower_graph(l, l->model->graph, &l->program->main));
    return fr_program_schedule(l->program, l->is_numeric, l->err);
}

fr_status fr_program_create(fr_model *model, const fr_execution *execution, fr_program **program,
                            fr_error *err) {
    const fr_allocator *allocator = model->arena.allocator;
    *program = fr_allocate(allocator, sizeof **program);
    if (!*program)
        return fr_out_of_memory(err);
    **program = (fr_program){.execution = *execution,
                             .arena = model->lasting,
                             .weights = {.arena = fr_arena_make(allocator)}};
    model->lasting = fr_arena_make(allocator);

    lowering l = {.program = *program,
                  .model = model,

                  .scratch = fr_arena_make(allocator),
                  .slot_after = FR_NEW(&model->arena, size_t, model->edges.count),
                  .is_numeric = FR_NEW(&model->arena, bool, model->edges.count),
                  .err = err};
    const fr_status status = build(&l);
    fr_arena_deinit(&l.scratch);
    (*program)->weights.index = (fr_table){0};
    if (status != FR_OK) {
        fr_program_destroy(*program);
        *program = NULL;
    }
    return status;
}

void fr_program_destroy(fr_program *program) {
    if (!program)
        return;
    for (size_t i = 0; i < program->slots.count; i++)
        if (program->slots.items[i].value)
            fr_value_release(program->slots.items[i].value);
    fr_arena_deinit(&program->weights.arena);
    fr_arena_deinit(&program->arena);
    fr_release(program->arena.allocator, program, sizeof *program);
}
