#include "runtime/context.h"

static bool make_bindings(fr_context *context, const fr_block *block) {
    for (size_t i = 0; i < block->segments.count; i++) {
        const fr_segment *segment = &block->segments.items[i];
        fr_binding *binding = &context->bindings[segment->id];
        binding->entries = FR_NEW(&context->tables, fr_value, segment->entries.count);
        if (!binding->entries)
            return false;
        binding->entry_count = segment->entries.count;
        const fr_step *step = &block->steps.items[segment->first_step];
        for (size_t j = 0; j < step->bodies.count; j++)
            if (!make_bindings(context, step->bodies.items[j]))
                return false;
    }
    return true;
}

/* Constants and feeds outlive the run, and counting references would make threads contend. */
static void borrow(fr_value *target, const fr_value *source) {
    *target = *source;
    target->buffer = NULL;
}

static bool make_tables(fr_context *context) {
    const fr_program *program = context->program;
    fr_arena *tables = &context->tables;
    context->values = FR_NEW(tables, fr_value, program->slots.count);
    context->ranges = FR_NEW(tables, fr_range, program->slots.count);
    context->is_in_place = FR_NEW(tables, bool, program->slots.count);
    context->operands = FR_NEW(tables, fr_value *, program->operands.count);
    context->bindings = FR_NEW(tables, fr_binding, program->segment_count);
    context->frames = FR_NEW(tables, fr_frame, program->depth);
    context->infos = FR_NEW(tables, fr_info, (size_t)program->most_operands);
    context->info_pointers = FR_NEW(tables, const fr_info *, (size_t)program->most_operands);
    if (!context->values || !context->ranges || !context->is_in_place || !context->operands ||
        !context->bindings || !context->frames || !context->infos || !context->info_pointers)
        return false;
    for (size_t i = 0; i < program->slots.count; i++)
        if (program->slots.items[i].storage == FR_STORAGE_CONSTANT)
            borrow(&context->values[i], program->slots.items[i].value);
    for (size_t i = 0; i < program->operands.count; i++)
        if (program->operands.items[i] != FR_NO_SLOT)
            context->operands[i] = &context->values[program->operands.items[i]];
    return make_bindings(context, &program->main);
}

static void init_workspace(const fr_execution *execution, fr_workspace *workspace, fr_pool *pool,
                           bool recycles) {
    fr_workspace_init(workspace, execution->allocator, pool, recycles);
    workspace->scratch = fr_arena_make(execution->arena_allocator);
}

static bool make_branch_tables(fr_context *context) {
    const fr_program *program = context->program;
    const size_t thread_count = fr_pool_thread_count(program->execution.branch_pool);
    context->branch_workspaces = FR_NEW(&context->tables, fr_workspace, thread_count);
    context->holds = FR_NEW(&context->tables, size_t, program->slots.count);
    context->ready_steps = FR_NEW(&context->tables, size_t, program->step_count);
    context->awaited_counts = FR_NEW(&context->tables, size_t, program->step_count);
    if (!context->branch_workspaces || !context->holds || !context->ready_steps ||
        !context->awaited_counts)
        return false;
    for (; context->branch_count < thread_count; context->branch_count++)
        init_workspace(&program->execution, &context->branch_workspaces[context->branch_count],
                       context->workspace.pool, false);
    return true;
}

/* All that a context keeps only to spare the next run from allocating it. */
static void release_spare_memory(fr_context *context) {
    fr_workspace_deinit(&context->workspace);
    for (size_t i = 0; i < context->branch_count; i++)
        fr_workspace_deinit(&context->branch_workspaces[i]);
    FR_UNPOISON(context->arena, context->arena_bytes);
    fr_release(context->tables.allocator, context->arena, context->arena_bytes);
    context->arena = NULL;
    context->arena_bytes = 0;
}

fr_context *fr_context_create(const fr_program *program) {
    fr_context *context = fr_allocate(program->execution.allocator, sizeof *context);
    if (!context)
        return NULL;
    *context = (fr_context){.program = program,
                            .tables = fr_arena_make(program->execution.arena_allocator)};
    fr_deadline *deadline = program->execution.timeout_ms ? &context->deadline : NULL;
    init_workspace(&program->execution, &context->workspace,
                   fr_pool_until(program->execution.pool, deadline, &context->timed_pool),
                   program->execution.keeps_memory);
    const fr_provider *provider = program->execution.device_provider;
    context->workspace.queue = provider ? provider->create_queue(provider) : NULL;
    if ((!provider || context->workspace.queue) && make_tables(context) &&
        (!program->execution.branch_pool || make_branch_tables(context)))
        return context;
    fr_context_destroy(context);
    return NULL;
}

void fr_context_destroy(fr_context *context) {
    if (!context)
        return;
    const fr_program *program = context->program;
    for (size_t i = 0; context->values && i < program->slots.count; i++)
        fr_value_release(&context->values[i]);
    for (size_t i = 0; context->bindings && i < program->segment_count; i++)
        for (size_t j = 0; j < context->bindings[i].entry_count; j++)
            fr_value_release(&context->bindings[i].entries[j]);
    if (context->workspace.queue)
        context->workspace.queue->methods->destroy(context->workspace.queue);
    release_spare_memory(context);
    fr_arena_deinit(&context->tables);
    fr_release(program->execution.allocator, context, sizeof *context);
}

fr_value *fr_context_set_input(fr_context *context, size_t index, const fr_value *value) {
    const fr_program *program = context->program;
    const size_t slot = fr_operand(program, program->main.inputs, (int)index);
    if (!value)
        value = program->slots.items[slot].value;
    borrow(&context->values[slot], value ? value : &(fr_value){0});
    return &context->values[slot];
}

static bool overlaps(const fr_value *a, const fr_value *b) {
    const uintptr_t first = (uintptr_t)a->data, second = (uintptr_t)b->data;
    return a->kind != FR_TENSOR ||
           (first < second + fr_value_bytes(b) && second < first + fr_value_bytes(a));
}

void fr_context_set_target(fr_context *context, size_t index, const fr_value *target) {
    const fr_program *program = context->program;
    const size_t slot = fr_operand(program, program->main.outputs, (int)index);
    const fr_slot *output = &program->slots.items[slot];
    const fr_value *past = output->is_state ? &context->values[output->past] : NULL;
    bool can = past && past->data == target->data && !target->device && target->count &&
               fr_value_same_form(past, target);
    for (int i = 0; can && i < program->main.inputs.count; i++) {
        const fr_value *input = context->operands[program->main.inputs.first + (size_t)i];
        can = input == past || input->kind == FR_NONE || !overlaps(input, target);
    }
    context->is_in_place[slot] = can;
}

bool fr_context_has_filled(const fr_context *context, size_t index, const fr_value *target) {
    const fr_value *output = context->operands[context->program->main.outputs.first + index];
    return output->data == target->data && output->device == target->device &&
           fr_value_same_form(output, target);
}

fr_status fr_context_settle_input(fr_context *context, size_t index, fr_error *err) {
    const fr_program *program = context->program;
    const fr_provider *provider = program->execution.device_provider;
    const size_t slot = fr_operand(program, program->main.inputs, (int)index);
    fr_value *input = &context->values[slot];
    const bool is_own = provider && input->device == provider->device;
    if (is_own && program->slots.items[slot].is_on_device)
        return FR_OK;
    const fr_value source = *input;
    input->device = NULL;
    input->data = fr_arena_bytes(&context->workspace.text, fr_value_bytes(input));
    if (!input->data)
        return fr_out_of_memory(err);
    fr_queue *queue = context->workspace.queue;
    return is_own ? queue->methods->download(queue, input->data, &source, err)
                  : fr_value_transfer(input, &source, err);
}

static fr_status take_device_output(fr_context *context, const fr_value *output, bool may_stay,
                                    fr_value *target, fr_error *err) {
    fr_queue *queue = context->workspace.queue;
    if (may_stay && output->buffer && !fr_buffer_is_shared(output->buffer)) {
        queue->methods->detach(queue, output->buffer);
        fr_value_assign(target, output);
        return FR_OK;
    }
    fr_heap heap = fr_heap_make(context->workspace.heap.allocator, false);
    FR_TRY(fr_value_describe(target, output->dtype, output->dims, output->rank, err));
    FR_TRY(fr_value_allocate(target, &heap, err));
    return queue->methods->download(queue, target->data, output, err);
}

fr_status fr_context_take_output(fr_context *context, size_t index, const fr_device *device,
                                 fr_value *target, fr_error *err) {
    const fr_program *program = context->program;
    const size_t slot = fr_operand(program, program->main.outputs, (int)index);
    fr_value *output = &context->values[slot];
    if (output->device)
        return take_device_output(context, output, output->device == device, target, err);
    const bool can_hand_over = output->kind == FR_TENSOR && output->dtype != FR_STRING &&
                               program->slots.items[slot].storage != FR_STORAGE_BOUND &&
                               output->buffer && !fr_buffer_is_shared(output->buffer);
    if (!can_hand_over) {
        fr_heap heap = fr_heap_make(context->workspace.heap.allocator, false);
        return fr_value_clone(target, output, &heap, err);
    }
    output->buffer->home = NULL;
    fr_value_assign(target, output);
    return FR_OK;
}

typedef struct usage {
    size_t held_bytes, needed_bytes;
} usage;

static void empty_workspace(fr_workspace *workspace, usage *total) {
    fr_arena_reset(&workspace->scratch);
    fr_arena_reset(&workspace->text);
    total->held_bytes +=
        workspace->scratch.total_bytes + workspace->text.total_bytes + workspace->heap.spare_bytes;
    total->needed_bytes += workspace->scratch.peak_bytes + workspace->text.peak_bytes +
                           workspace->heap.requested_bytes;
    workspace->scratch.peak_bytes = workspace->text.peak_bytes = workspace->heap.requested_bytes =
        0;
}

/* Getting memory back costs little beside a run that needs it, so a context need not be sure. */
static void trim(fr_context *context) {
    enum { MOST_EXCESS = 4, NEGLIGIBLE_BYTES = 8 << 20 };
    usage total = {context->arena_bytes, context->needed_arena_bytes};
    context->needed_arena_bytes = 0;
    empty_workspace(&context->workspace, &total);
    for (size_t i = 0; i < context->branch_count; i++)
        empty_workspace(&context->branch_workspaces[i], &total);
    const bool is_excessive =
        total.held_bytes > NEGLIGIBLE_BYTES && total.held_bytes / MOST_EXCESS > total.needed_bytes;
    if (is_excessive || !context->program->execution.keeps_memory)
        release_spare_memory(context);
    if (is_excessive)
        fr_system_trim();
}

void fr_context_finish(fr_context *context, bool succeeded) {
    const fr_program *program = context->program;
    const size_t count = succeeded ? (size_t)program->main.outputs.count : program->slots.count;
    for (size_t i = 0; i < count; i++) {
        const size_t slot = succeeded ? fr_operand(program, program->main.outputs, (int)i) : i;
        const fr_storage storage = program->slots.items[slot].storage;
        context->is_in_place[slot] = false;
        if (storage != FR_STORAGE_CONSTANT && storage != FR_STORAGE_BOUND)
            fr_value_release(&context->values[slot]);
    }
    fr_queue *queue = context->workspace.queue;
    if (queue) {
        fr_value_release(&context->device_arena);
        queue->methods->finish(queue, program->execution.keeps_memory);
    }
    trim(context);
    /* The run may have failed for want of memory, which other sessions then lack too. */
    if (!succeeded)
        release_spare_memory(context);
}
