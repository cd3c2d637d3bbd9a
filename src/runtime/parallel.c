/* Parallel execution of a segment. Threads take ready steps from one stack; all the bookkeeping,
 * and so the allocating and releasing of values, happens under one lock. */
#include "base/thread.h"
#include "runtime/step.h"

typedef struct dataflow {
    fr_context *context;
    const fr_block *block;
    fr_monitor monitor;
    size_t *ready, ready_count;
    size_t *awaited; /* by step of the block: the inputs that are still to come */
    size_t unfinished_count;
    fr_status status;
    fr_error *err;
} dataflow;

/* A slot that dies in the segment has one hold for that, and one for each step yet to touch it. */
static void hold(fr_context *context, fr_operands operands) {
    for (int i = 0; i < operands.count; i++) {
        const size_t slot = fr_operand(context->program, operands, i);
        if (slot != FR_NO_SLOT && context->holds[slot])
            context->holds[slot]++;
    }
}

static void let_go(fr_context *context, fr_operands operands) {
    for (int i = 0; i < operands.count; i++) {
        const size_t slot = fr_operand(context->program, operands, i);
        if (slot != FR_NO_SLOT && context->holds[slot] && --context->holds[slot] == 1)
            fr_value_release(&context->values[slot]);
    }
}

static void set_holds(fr_context *context, const fr_block *block, const fr_segment *segment,
                      size_t count) {
    for (size_t i = segment->first_step; i < segment->end_step; i++)
        for (size_t j = 0; j < block->steps.items[i].dying.count; j++)
            context->holds[block->steps.items[i].dying.items[j]] = count;
}

static void finish_step(dataflow *flow, const fr_step *step) {
    let_go(flow->context, step->inputs);
    let_go(flow->context, step->outputs);
    for (size_t i = step->readers.count; i-- > 0;)
        if (--flow->awaited[step->readers.items[i]] == 0)
            flow->ready[flow->ready_count++] = step->readers.items[i];
    flow->unfinished_count--;
}

/* Is called, and returns, with the lock held. */
static fr_status run_step(dataflow *flow, const fr_step *step, size_t thread, fr_error *err) {
    if (step->runs_at_bind)
        return FR_OK;
    fr_context *context = flow->context;
    FR_TRY(fr_step_place_outputs(context, step, err));
    fr_monitor_leave(&flow->monitor);
    fr_status status = fr_check_termination(context, thread == 0, err);
    if (status == FR_OK && (status = fr_step_execute(
                                context, step, &context->branch_workspaces[thread], err)) != FR_OK)
        fr_step_blame(step, err);
    fr_monitor_enter(&flow->monitor);
    return status;
}

static void take_steps(const void *shared, size_t begin, size_t end, size_t thread) {
    (void)begin, (void)end;
    dataflow *flow = *(dataflow *const *)shared;
    fr_monitor_enter(&flow->monitor);
    while (flow->unfinished_count && flow->status == FR_OK) {
        if (!flow->ready_count) {
            fr_monitor_wait(&flow->monitor);
            continue;
        }
        const fr_step *step = &flow->block->steps.items[flow->ready[--flow->ready_count]];
        if (flow->ready_count)
            fr_monitor_wake_all(&flow->monitor);
        fr_error err;
        const fr_status status = run_step(flow, step, thread, &err);
        finish_step(flow, step);
        if (status != FR_OK && flow->status == FR_OK) {
            flow->status = status;
            *flow->err = err;
        }
    }
    fr_monitor_wake_all(&flow->monitor);
    fr_monitor_leave(&flow->monitor);
}

fr_status fr_segment_run_parallel(fr_context *context, const fr_block *block,
                                  const fr_segment *segment, fr_error *err) {
    dataflow flow = {.context = context,
                     .block = block,
                     .ready = context->ready_steps,
                     .awaited = context->awaited_counts,
                     .unfinished_count = segment->end_step - segment->first_step,
                     .err = err};
    set_holds(context, block, segment, 1);
    for (size_t i = segment->end_step; i-- > segment->first_step;) {
        const fr_step *step = &block->steps.items[i];
        hold(context, step->inputs);
        hold(context, step->outputs);
        flow.awaited[i] = step->awaited_count;
        if (!step->awaited_count)
            flow.ready[flow.ready_count++] = i;
    }
    fr_pool *pool = context->program->execution.branch_pool;
    fr_monitor_init(&flow.monitor);
    fr_parallel(pool, FR_MIN(fr_pool_thread_count(pool), flow.unfinished_count), SIZE_MAX,
                take_steps, (const void *)&(dataflow *){&flow});
    fr_monitor_deinit(&flow.monitor);
    set_holds(context, block, segment, 0);
    return flow.status;
}
