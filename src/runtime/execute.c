/* The executor: runs segments in order, and subgraphs on a stack of frames. */
#include "base/clock.h"
#include "runtime/bind.h"
#include "runtime/step.h"

static fr_status reserve_arena(fr_context *context, size_t size_bytes, fr_error *err) {
    context->needed_arena_bytes = FR_MAX(context->needed_arena_bytes, size_bytes);
    if (!context->arena || size_bytes > context->arena_bytes) {
        /* Some slack, since a decoder's needs grow a little with every token. */
        const size_t grown_bytes = FR_MAX(size_bytes, context->arena_bytes / 4 * 5);
        const fr_allocator *allocator = context->tables.allocator;
        FR_UNPOISON(context->arena, context->arena_bytes);
        fr_release(allocator, context->arena, context->arena_bytes);
        context->arena = fr_allocate(allocator, grown_bytes);
        context->arena_bytes = context->arena ? grown_bytes : 0;
        FR_POISON(context->arena, context->arena_bytes);
    }
    if (!context->arena)
        return fr_fail(err, FR_FAIL, "out of memory: the run needs %zu bytes", size_bytes);
    return FR_OK;
}

static fr_status reserve_device_arena(fr_context *context, size_t size_bytes, fr_error *err) {
    fr_queue *queue = context->workspace.queue;
    fr_value_release(&context->device_arena);
    context->device_arena = (fr_value){.kind = FR_TENSOR, .dtype = FR_UINT8, .count = size_bytes};
    return queue->methods->allocate(queue, &context->device_arena, err);
}

/* Under ASan only live values are addressable in the arena, so a planner's mistake is reported. */
#ifdef FR_ADDRESS_SANITIZER
static bool lies_in_arena(const fr_program *program, size_t slot) {
    return slot != FR_NO_SLOT && program->slots.items[slot].storage == FR_STORAGE_PLANNED &&
           !program->slots.items[slot].is_on_device;
}

static void poison_dead_values(const fr_context *context, const fr_step *step) {
    const fr_program *program = context->program;
    for (size_t i = 0; i < step->dying.count; i++) {
        const size_t slot = step->dying.items[i];
        if (lies_in_arena(program, slot))
            FR_POISON(context->arena + context->ranges[slot].offset,
                      context->ranges[slot].size_bytes);
    }
    /* The first output may have taken over the place of one of them. */
    const bool may_inherit = fr_op_has(step->op, FR_OP_ELEMENTWISE | FR_OP_IN_PLACE);
    const size_t heir = may_inherit ? fr_operand(program, step->outputs, 0) : FR_NO_SLOT;
    if (lies_in_arena(program, heir) && context->values[heir].data)
        FR_UNPOISON(context->values[heir].data, fr_value_bytes(&context->values[heir]));
}
#else
#define poison_dead_values(context, step) ((void)0)
#endif

static void release_dying(fr_context *context, const fr_step *step) {
    for (size_t i = 0; i < step->dying.count; i++)
        fr_value_release(&context->values[step->dying.items[i]]);
}

static fr_status blamed(const fr_step *step, fr_status status, fr_error *err) {
    if (status != FR_OK)
        fr_step_blame(step, err);
    return status;
}

static fr_status reserve_arenas(fr_context *context, const fr_segment *segment, fr_error *err) {
    const fr_binding *binding = &context->bindings[segment->id];
    FR_TRY(reserve_arena(context, binding->arena_bytes, err));
    if (binding->device_arena_bytes)
        FR_TRY(reserve_device_arena(context, binding->device_arena_bytes, err));
    return FR_OK;
}

static fr_status run_segment(fr_context *context, fr_frame *frame, const fr_segment *segment,
                             fr_error *err) {
    if (!frame->done_steps) {
        FR_TRY(fr_segment_bind(context, frame->block, segment, err));
        if (context->program->execution.branch_pool)
            return fr_segment_run_parallel(context, frame->block, segment, err);
        FR_TRY(reserve_arenas(context, segment, err));
    }
    size_t i = segment->first_step + frame->done_steps;
    for (; i < segment->end_step && !context->timed_step; i++) {
        const fr_step *step = &frame->block->steps.items[i];
        if (!step->runs_at_bind) {
            FR_TRY(fr_check_termination(context, true, err));
            FR_TRY(blamed(step, fr_step_place_outputs(context, step, err), err));
            FR_TRY(blamed(step, fr_step_execute(context, step, &context->workspace, err), err));
        }
        release_dying(context, step);
        poison_dead_values(context, step);
    }
    frame->done_steps = i < segment->end_step ? i - segment->first_step : 0;
    return FR_OK;
}

static void clear_outputs(fr_context *context, const fr_step *step) {
    for (int i = 0; i < step->outputs.count; i++) {
        fr_value *output = context->operands[step->outputs.first + (size_t)i];
        if (output)
            fr_value_assign(output, &(fr_value){0});
    }
}

static fr_status run_dynamic_step(fr_context *context, const fr_step *step, fr_error *err) {
    clear_outputs(context, step);
    FR_TRY(fr_step_infer(context, step, err));
    FR_TRY(fr_step_execute(context, step, &context->workspace, err));
    release_dying(context, step);
    return FR_OK;
}

/* Lets go of the results that a body made itself; with `for_good`, of its arguments too. */
static void release_body(fr_context *context, const fr_block *body, bool for_good) {
    const fr_program *program = context->program;
    for (int i = 0; i < body->outputs.count; i++) {
        const size_t slot = fr_operand(program, body->outputs, i);
        const fr_slot *result = &program->slots.items[slot];
        if (result->block == body && result->storage != FR_STORAGE_BOUND &&
            result->storage != FR_STORAGE_ARGUMENT)
            fr_value_release(&context->values[slot]);
    }
    for (int i = 0; for_good && i < body->inputs.count; i++)
        fr_value_release(&context->values[fr_operand(program, body->inputs, i)]);
}

/* Gives a control-flow step its next turn, which either starts a body or finishes the step. */
static fr_status take_turn(fr_context *context, fr_frame *frame, const fr_step *step,
                           fr_error *err) {
    const fr_block *finished = frame->last_body;
    if (!finished) {
        clear_outputs(context, step);
        frame->start_ns = fr_steps_are_watched(context) ? fr_clock_ns() : 0;
    }
    fr_call call = fr_step_call(context, step, &context->workspace, err);
    fr_turn turn = {
        .call = &call,
        .index = frame->turn++,
        .results =
            finished ? (const fr_value *const *)&context->operands[finished->outputs.first] : NULL,
        .arguments = &context->operands[step->bodies.items[0]->inputs.first],
        .next = -1};
    FR_TRY(step->op->advance(&turn));
    fr_arena_reset(call.scratch);
    if (finished)
        release_body(context, finished, false);

    if (turn.next >= 0) {
        frame->last_body = step->bodies.items[turn.next];
        context->frames[context->frame_count++] = (fr_frame){.block = frame->last_body};
        return FR_OK;
    }
    if (fr_steps_are_watched(context))
        fr_step_report(context, step, &call, frame->start_ns, fr_clock_ns());
    release_body(context, step->bodies.items[0], true);
    release_dying(context, step);
    *frame = (fr_frame){.block = frame->block, .segment = frame->segment + 1};
    return FR_OK;
}

static const fr_step *current_step(const fr_frame *frame) {
    return &frame->block->steps.items[frame->block->segments.items[frame->segment].first_step];
}

static fr_status advance(fr_context *context, fr_error *err) {
    FR_TRY(fr_check_termination(context, true, err));
    fr_frame *frame = &context->frames[context->frame_count - 1];
    if (frame->segment == frame->block->segments.count) {
        context->frame_count--;
        return FR_OK;
    }
    const fr_segment *segment = &frame->block->segments.items[frame->segment];
    const fr_step *step = current_step(frame);
    if (step->op->advance)
        return blamed(step, take_turn(context, frame, step, err), err);
    FR_TRY(segment->is_dynamic ? blamed(step, run_dynamic_step(context, step, err), err)
                               : run_segment(context, frame, segment, err));
    frame->segment += !frame->done_steps;
    return FR_OK;
}

/* Downloads that follow one another share one wait. */
static bool must_pause(const fr_context *context) {
    if (context->timed_step)
        return true;
    if (!context->workspace.queue || !context->workspace.queue->has_downloads)
        return false;
    const fr_frame *frame = &context->frames[context->frame_count - 1];
    return frame->segment == frame->block->segments.count ||
           !fr_step_is_dynamic(current_step(frame)) ||
           !fr_op_has(current_step(frame)->op, FR_OP_TRANSFERS);
}

fr_status fr_context_run(fr_context *context, const fr_run_control *control, fr_error *err) {
    context->control = control;
    context->next_poll_ns = 0;
    if (context->program->execution.timeout_ms)
        fr_deadline_start(&context->deadline, "run_timeout_ms",
                          context->program->execution.timeout_ms);
    context->timed_step = NULL;
    context->frames[0] = (fr_frame){.block = &context->program->main};
    context->frame_count = 1;
    return fr_context_resume(context, err);
}

fr_status fr_context_resume(fr_context *context, fr_error *err) {
    if (context->timed_step)
        fr_step_conclude_timed(context);
    while (context->frame_count && !must_pause(context)) {
        const fr_status status = advance(context, err);
        if (status == FR_OK)
            continue;
        while (--context->frame_count)
            fr_step_blame(current_step(&context->frames[context->frame_count - 1]), err);
        return status;
    }
    return FR_OK;
}
