#include "runtime/schedule.h"
#include "runtime/provider.h"

typedef struct slot_facts {
    bool follows_from_shapes; /* and from constants, so that binding can compute it */
    bool gives_shapes;        /* some shape rule reads it */
    bool escapes;             /* is read outside its segment */
    bool is_result;           /* of its block */
    size_t read_count;        /* of its elements, within its block */
    const void *listed_in;    /* the list that it was last added to */
    size_t entry;             /* its place there, if that is a segment's entries */
} slot_facts;

typedef struct scheduler {
    fr_program *program;
    const bool *is_numeric;
    slot_facts *facts;
    fr_error *err;
} scheduler;

#define EACH_SLOT(slot, s, operands)                                                               \
    for (size_t slot##_index = 0, slot; slot##_index < (size_t)(operands).count; slot##_index++)   \
        if ((slot = fr_operand((s)->program, operands, (int)slot##_index)) != FR_NO_SLOT)

static fr_slot *slot_at(const scheduler *s, size_t slot) {
    return &s->program->slots.items[slot];
}

static bool reads_elements(const fr_step *step) {
    return !fr_op_has(step->op, FR_OP_READS_SHAPE_ONLY);
}

/* ---- Steps that run while binding: the shape arithmetic that some shape rule needs ---- */

static bool can_run_at_bind(const scheduler *s, const fr_step *step) {
    if (fr_step_is_dynamic(step) || fr_op_has(step->op, FR_OP_RANDOM))
        return false;
    bool can = true;
    EACH_SLOT (slot, s, step->inputs)
        can &= !reads_elements(step) || s->facts[slot].follows_from_shapes ||
               slot_at(s, slot)->storage == FR_STORAGE_CONSTANT;
    EACH_SLOT (slot, s, step->outputs)
        can &= s->is_numeric[slot];
    return can;
}

static bool binding_reads(const fr_step *step, size_t input) {
    return fr_op_reads_for_shape(step->op, (int)input) ||
           (step->runs_at_bind && reads_elements(step));
}

static void find_bind_steps(scheduler *s, fr_block *block) {
    for (size_t i = 0; i < block->steps.count; i++) {
        const fr_step *step = &block->steps.items[i];
        const bool can = can_run_at_bind(s, step);
        EACH_SLOT (slot, s, step->outputs)
            s->facts[slot].follows_from_shapes = can;
    }
    for (size_t i = block->steps.count; i-- > 0;) {
        fr_step *step = &block->steps.items[i];
        EACH_SLOT (slot, s, step->outputs)
            step->runs_at_bind |= s->facts[slot].follows_from_shapes && s->facts[slot].gives_shapes;
        EACH_SLOT (slot, s, step->inputs)
            s->facts[slot].gives_shapes |= binding_reads(step, slot_index);
    }
}

/* ---- Segments ---- */

static bool is_defined_in(const fr_slot *slot, const fr_block *block, const fr_segment *segment) {
    return slot->block == block && slot->storage != FR_STORAGE_ARGUMENT &&
           slot->step >= segment->first_step;
}

static bool can_join(const scheduler *s, const fr_block *block, const fr_segment *segment,
                     const fr_step *step) {
    bool can = !segment->is_dynamic && !fr_step_is_dynamic(step);
    EACH_SLOT (slot, s, step->inputs)
        if (binding_reads(step, slot_index) && is_defined_in(slot_at(s, slot), block, segment))
            can &= block->steps.items[slot_at(s, slot)->step].runs_at_bind;
    return can;
}

static fr_status cut_segments(scheduler *s, fr_block *block) {
    fr_segment *segment = NULL;
    for (size_t i = 0; i < block->steps.count; i++) {
        const fr_step *step = &block->steps.items[i];
        if (!segment || !can_join(s, block, segment, step)) {
            const fr_segment next = {.id = s->program->segment_count++,
                                     .first_step = i,
                                     .is_dynamic = fr_step_is_dynamic(step)};
            if (!FR_PUSH(&s->program->arena, &block->segments, next))
                return fr_out_of_memory(s->err);
            segment = &block->segments.items[block->segments.count - 1];
        }
        segment->end_step = i + 1;
    }
    return FR_OK;
}

static fr_status find_entries(scheduler *s, const fr_block *block, fr_segment *segment) {
    for (size_t i = segment->first_step; i < segment->end_step; i++) {
        const fr_step *step = &block->steps.items[i];
        EACH_SLOT (slot, s, step->inputs) {
            slot_facts *facts = &s->facts[slot];
            if (!slot_at(s, slot)->block || is_defined_in(slot_at(s, slot), block, segment))
                continue;
            if (facts->listed_in != segment) {
                facts->listed_in = segment;
                facts->entry = segment->entries.count;
                if (!FR_PUSH(&s->program->arena, &segment->entries, (fr_entry){.slot = slot}))
                    return fr_out_of_memory(s->err);
            }
            segment->entries.items[facts->entry].gives_shapes |= binding_reads(step, slot_index);
        }
    }
    return FR_OK;
}

static fr_status link_readers(scheduler *s, fr_block *block, const fr_segment *segment) {
    for (size_t i = segment->first_step; i < segment->end_step; i++) {
        EACH_SLOT (slot, s, block->steps.items[i].inputs) {
            if (!is_defined_in(slot_at(s, slot), block, segment))
                continue;
            block->steps.items[i].awaited_count++;
            if (!FR_PUSH(&s->program->arena, &block->steps.items[slot_at(s, slot)->step].readers,
                         i))
                return fr_out_of_memory(s->err);
        }
    }
    return FR_OK;
}

/* ---- Captures: a body's reads of outer slots count as reads by the step that owns it ---- */

static fr_status capture(scheduler *s, fr_step *owner, const fr_block *body, size_t slot) {
    const fr_block *home = slot_at(s, slot)->block;
    if (!home || home == body || s->facts[slot].listed_in == owner)
        return FR_OK;
    s->facts[slot].listed_in = owner;
    return FR_PUSH(&s->program->arena, &owner->captures, slot) ? FR_OK : fr_out_of_memory(s->err);
}

static fr_status find_captures(scheduler *s, fr_step *owner, const fr_block *body) {
    for (size_t i = 0; i < body->steps.count; i++) {
        const fr_step *step = &body->steps.items[i];
        EACH_SLOT (slot, s, step->inputs)
            FR_TRY(capture(s, owner, body, slot));
        for (size_t j = 0; j < step->captures.count; j++)
            FR_TRY(capture(s, owner, body, step->captures.items[j]));
    }
    EACH_SLOT (slot, s, body->outputs)
        FR_TRY(capture(s, owner, body, slot));
    return FR_OK;
}

/* ---- Lifetimes and storage ---- */

static void note_read(scheduler *s, const fr_block *block, const fr_segment *segment, size_t step,
                      size_t slot) {
    fr_slot *read = slot_at(s, slot);
    if (read->block != block)
        return;
    read->last_step = step;
    s->facts[slot].read_count++;
    s->facts[read->root].escapes |= !is_defined_in(read, block, segment);
}

static void define_outputs(scheduler *s, const fr_block *block, const fr_segment *segment,
                           const fr_step *step) {
    EACH_SLOT (slot, s, step->outputs) {
        fr_slot *output = slot_at(s, slot);
        if (step->runs_at_bind) {
            output->storage = FR_STORAGE_BOUND;
        } else if (fr_op_has(step->op, FR_OP_VIEW)) {
            const fr_slot *source = slot_at(s, fr_operand(s->program, step->inputs, 0));
            output->storage = FR_STORAGE_VIEW;
            output->root = is_defined_in(source, block, segment) ? source->root : slot;
        } else {
            const fr_execution *execution = &s->program->execution;
            const bool is_planned = !segment->is_dynamic && execution->plans_memory &&
                                    !execution->branch_pool &&
                                    (!output->is_on_device || step->provider->device->has_offsets);
            output->storage = is_planned ? FR_STORAGE_PLANNED : FR_STORAGE_BUFFER;
        }
    }
}

static void trace_lifetimes(scheduler *s, const fr_block *block, const fr_segment *segment) {
    for (size_t i = segment->first_step; i < segment->end_step; i++) {
        const fr_step *step = &block->steps.items[i];
        EACH_SLOT (slot, s, step->inputs)
            if (reads_elements(step))
                note_read(s, block, segment, i, slot);
        for (size_t j = 0; j < step->captures.count; j++)
            note_read(s, block, segment, i, step->captures.items[j]);
        define_outputs(s, block, segment, step);
    }
}

static void settle_storage(scheduler *s, size_t slot) {
    fr_slot *output = slot_at(s, slot), *root = slot_at(s, output->root);
    if (output->storage == FR_STORAGE_PLANNED && s->facts[slot].escapes)
        output->storage = FR_STORAGE_BUFFER;
    if (root->storage == FR_STORAGE_PLANNED)
        root->last_step = FR_MAX(root->last_step, output->last_step);
}

static fr_status settle_lifetimes(scheduler *s, fr_block *block) {
    EACH_SLOT (slot, s, block->outputs) {
        if (slot_at(s, slot)->block == block) {
            s->facts[slot].is_result = true;
            s->facts[slot_at(s, slot)->root].escapes = true;
        }
    }
    for (size_t i = 0; i < block->steps.count; i++)
        EACH_SLOT (slot, s, block->steps.items[i].outputs)
            settle_storage(s, slot);
    for (size_t i = 0; i < block->steps.count; i++) {
        EACH_SLOT (slot, s, block->steps.items[i].outputs) {
            const fr_slot *output = slot_at(s, slot);
            if (output->storage != FR_STORAGE_BOUND && !s->facts[slot].is_result &&
                !FR_PUSH(&s->program->arena, &block->steps.items[output->last_step].dying, slot))
                return fr_out_of_memory(s->err);
        }
    }
    return FR_OK;
}

static fr_status schedule_block(scheduler *s, fr_block *block, size_t depth) {
    s->program->depth = FR_MAX(s->program->depth, depth);
    find_bind_steps(s, block);
    for (size_t i = 0; i < block->steps.count; i++) {
        fr_step *step = &block->steps.items[i];
        for (size_t j = 0; j < step->bodies.count; j++) {
            FR_TRY(schedule_block(s, step->bodies.items[j], depth + 1));
            FR_TRY(find_captures(s, step, step->bodies.items[j]));
        }
    }
    FR_TRY(cut_segments(s, block));
    for (size_t i = 0; i < block->segments.count; i++) {
        FR_TRY(find_entries(s, block, &block->segments.items[i]));
        trace_lifetimes(s, block, &block->segments.items[i]);
        if (s->program->execution.branch_pool)
            FR_TRY(link_readers(s, block, &block->segments.items[i]));
    }
    return settle_lifetimes(s, block);
}

static void find_states(scheduler *s, const fr_step *step) {
    int output = step->op->first_state_output;
    for (int i = 0; i < FR_MIN(step->inputs.count, 32); i++) {
        if (!(step->op->state_inputs & FR_INPUT(i)))
            continue;
        const size_t past = fr_operand(s->program, step->inputs, i);
        const size_t present = fr_operand(s->program, step->outputs, output++);
        if (past == FR_NO_SLOT || present == FR_NO_SLOT)
            continue;
        fr_slot *slot = slot_at(s, present);
        slot->past = past;
        slot->is_state = slot_at(s, past)->storage == FR_STORAGE_ARGUMENT &&
                         s->facts[past].read_count == 1 && !s->facts[past].is_result &&
                         s->facts[present].is_result && slot->storage == FR_STORAGE_BUFFER;
    }
}

fr_status fr_program_schedule(fr_program *program, const bool *is_numeric, fr_error *err) {
    fr_arena arena = fr_arena_make(program->arena.allocator);
    scheduler s = {program, is_numeric, FR_NEW(&arena, slot_facts, program->slots.count), err};
    const fr_status status =
        s.facts ? schedule_block(&s, &program->main, 1) : fr_out_of_memory(err);
    for (size_t i = 0; status == FR_OK && i < program->main.steps.count; i++)
        find_states(&s, &program->main.steps.items[i]);
    fr_arena_deinit(&arena);
    return status;
}
