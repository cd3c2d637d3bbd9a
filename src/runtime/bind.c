#include "runtime/bind.h"

#include <string.h>

#include "ops/node.h"
#include "runtime/step.h"

/* ---- What a binding depends on ---- */

static bool has_shape_elements(const fr_entry *entry, const fr_value *value) {
    return entry->gives_shapes && value->kind == FR_TENSOR && value->count;
}

static bool still_holds(const fr_context *context, const fr_segment *segment,
                        const fr_binding *binding) {
    for (size_t i = 0; binding->is_valid && i < segment->entries.count; i++) {
        const fr_entry *entry = &segment->entries.items[i];
        const fr_value *now = &context->values[entry->slot], *then = &binding->entries[i];
        if (!fr_value_same_form(now, then) ||
            (has_shape_elements(entry, now) &&
             memcmp(now->data, then->data, fr_value_bytes(now)) != 0))
            return false;
    }
    return binding->is_valid;
}

static fr_status remember_entries(fr_context *context, const fr_segment *segment,
                                  fr_binding *binding, fr_error *err) {
    for (size_t i = 0; i < segment->entries.count; i++) {
        const fr_entry *entry = &segment->entries.items[i];
        const fr_value *now = &context->values[entry->slot];
        fr_value *kept = &binding->entries[i];
        fr_value_release(kept);
        *kept = *now;
        kept->buffer = NULL;
        if (has_shape_elements(entry, now))
            FR_TRY(fr_value_clone(kept, now, &context->workspace.heap, err));
    }
    return FR_OK;
}

/* ---- Shapes ---- */

fr_status fr_step_infer(fr_context *context, const fr_step *step, fr_error *err) {
    const fr_call call = fr_step_call(context, step, &context->workspace, err);
    fr_inference inference = {.op = step->op,
                              .attrs = step->attrs,
                              .input_count = call.input_count,
                              .output_count = call.output_count,
                              .inputs = context->info_pointers,
                              .outputs = context->infos + call.input_count,
                              .err = err};
    for (int i = 0; i < call.input_count; i++) {
        context->info_pointers[i] = call.inputs[i] ? &context->infos[i] : NULL;
        if (!call.inputs[i])
            continue;
        fr_info_from_value(&context->infos[i], call.inputs[i]);
        if (fr_op_reads_for_shape(step->op, i))
            context->infos[i].value = call.inputs[i];
    }
    FR_TRY(fr_inference_run(&inference));
    if (fr_step_is_dynamic(step))
        return FR_OK;

    for (int i = 0; i < call.output_count; i++) {
        const fr_info *info = &inference.outputs[i];
        if (!call.outputs[i])
            continue;
        fr_value_release(call.outputs[i]);
        if (info->kind == FR_TENSOR || !fr_op_has(step->op, FR_OP_VIEW))
            FR_TRY(fr_info_to_value(info, call.outputs[i], err));
        else
            *call.outputs[i] = (fr_value){.kind = info->kind, .dtype = info->dtype};
    }
    return FR_OK;
}

static fr_status bind_step(fr_context *context, const fr_step *step, fr_error *err) {
    FR_TRY(fr_step_infer(context, step, err));
    if (!step->runs_at_bind)
        return FR_OK;
    fr_call call = fr_step_call(context, step, &context->workspace, err);
    for (int i = 0; i < call.output_count && !fr_op_has(step->op, FR_OP_VIEW); i++)
        if (call.outputs[i])
            FR_TRY(fr_value_allocate(call.outputs[i], call.heap, err));
    return fr_call_execute(&call);
}

/* ---- Memory ---- */

/* The planned slot whose memory output 0 can take over, because it dies here; or FR_NO_SLOT. */
static size_t find_donor(const fr_context *context, const fr_step *step, size_t step_index) {
    const fr_program *program = context->program;
    const fr_value *output = context->operands[step->outputs.first];
    const int candidate_count = fr_op_has(step->op, FR_OP_ELEMENTWISE)
                                    ? step->inputs.count
                                    : fr_op_has(step->op, FR_OP_IN_PLACE);
    for (int i = 0; i < FR_MIN(candidate_count, 2); i++) {
        const size_t slot = fr_operand(program, step->inputs, i);
        if (slot == FR_NO_SLOT)
            continue;
        const size_t root = program->slots.items[slot].root;
        const fr_slot *facts = &program->slots.items[root];
        const fr_value *input = &context->values[slot];
        bool fits = facts->storage == FR_STORAGE_PLANNED && facts->last_step == step_index &&
                    input->count == output->count &&
                    fr_value_bytes(input) == fr_value_bytes(output);
        /* An operator may write before it has read its later inputs, so those must not alias. */
        for (int j = candidate_count > 1 ? 2 : 1; fits && j < step->inputs.count; j++) {
            const size_t other = fr_operand(program, step->inputs, j);
            fits = other == FR_NO_SLOT || program->slots.items[other].root != root;
        }
        if (fits)
            return root;
    }
    return FR_NO_SLOT;
}

typedef struct planners {
    fr_planner host, device;
} planners;

static fr_range take_range(planners *p, const fr_slot *slot, size_t size_bytes) {
    if (!slot->is_on_device)
        return fr_planner_take(&p->host, size_bytes);
    return fr_planner_take(&p->device, fr_round_up(FR_MAX(size_bytes, 1), FR_DEVICE_ALIGNMENT));
}

static void place_outputs(fr_context *context, const fr_step *step, size_t step_index,
                          planners *p) {
    const fr_program *program = context->program;
    const bool reuses = program->execution.reuses_memory;
    size_t donor = FR_NO_SLOT;
    for (int i = 0; i < step->outputs.count; i++) {
        const size_t slot = fr_operand(program, step->outputs, i);
        if (slot == FR_NO_SLOT || program->slots.items[slot].storage != FR_STORAGE_PLANNED)
            continue;
        if (i == 0 && reuses)
            donor = find_donor(context, step, step_index);
        context->ranges[slot] = i == 0 && donor != FR_NO_SLOT
                                    ? context->ranges[donor]
                                    : take_range(p, &program->slots.items[slot],
                                                 fr_value_bytes(&context->values[slot]));
    }
    for (size_t i = 0; reuses && i < step->dying.count; i++) {
        const size_t slot = step->dying.items[i];
        const fr_slot *dead = &program->slots.items[slot];
        if (slot != donor && dead->storage == FR_STORAGE_PLANNED)
            fr_planner_give_back(dead->is_on_device ? &p->device : &p->host, context->ranges[slot]);
    }
}

fr_status fr_segment_bind(fr_context *context, const fr_block *block, const fr_segment *segment,
                          fr_error *err) {
    fr_binding *binding = &context->bindings[segment->id];
    if (still_holds(context, segment, binding))
        return FR_OK;
    binding->is_valid = false;
    FR_TRY(remember_entries(context, segment, binding, err));
    planners p;
    fr_planner_init(&p.host);
    fr_planner_init(&p.device);
    for (size_t i = segment->first_step; i < segment->end_step; i++) {
        const fr_step *step = &block->steps.items[i];
        const fr_status status = bind_step(context, step, err);
        if (status != FR_OK) {
            fr_step_blame(step, err);
            return status;
        }
        place_outputs(context, step, i, &p);
    }
    binding->arena_bytes = p.host.total_bytes;
    binding->device_arena_bytes = p.device.total_bytes;
    binding->is_valid = true;
    fr_log(&context->control->logger, FR_LOG_VERBOSE,
           "bound segment %zu: %zu steps, %zu bytes planned", segment->id,
           segment->end_step - segment->first_step,
           binding->arena_bytes + binding->device_arena_bytes);
    return FR_OK;
}
