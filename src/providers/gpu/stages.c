/* Lanes on a device that only gathers. Each shared loop becomes a launch of its own, whose items
 * are the lanes and store their totals. The launches after it fold those in the loop's place. */
#include "providers/gpu/lowering.h"

#define MOST_SHARED_LOOPS 2

/* A part starts at a multiple of this, so that a device can fetch several elements at once. */
#define PART_ALIGNMENT 4

typedef struct stages {
    fr_gpu_job *job;
    fr_gpu_kernel whole;
    int64_t item_count;
    fr_value totals[MOST_SHARED_LOOPS]; /* by lane, then by item */
    int done_count;
    fr_term terms[FR_GPU_MOST_INSTRUCTIONS]; /* what those of `whole` have become */
} stages;

static fr_term copy_instruction(const stages *s, fr_instruction it) {
    const bool is_number = it.opcode == FR_DO_LITERAL || it.opcode == FR_DO_UNIFORM;
    const bool has_buffer =
        it.opcode == FR_DO_LOAD || it.opcode == FR_DO_STORE || it.opcode == FR_DO_REPORT;
    it.a = is_number || has_buffer ? it.a : s->terms[it.a];
    it.b = is_number || it.opcode == FR_DO_QUOTIENT ? it.b : s->terms[it.b];
    it.c = s->terms[it.c];
    return fr_emit_instruction(s->job->k, it);
}

/* A stage keeps the uniforms and buffers of the whole, and its first term: the item. */
static fr_term begin_stage(const stages *s) {
    fr_gpu_kernel *k = s->job->k;
    *k = s->whole;
    k->code.lanes = 1;
    k->code.instruction_count = 1;
    return 0;
}

/* Returns the turn's number within the whole loop. */
static fr_term begin_part(const stages *s, fr_term lane, fr_term count) {
    fr_gpu_kernel *k = s->job->k;
    const size_t length = s->whole.uniforms[s->whole.code.instructions[count].a];
    const size_t part = fr_round_up(fr_ceil_div(length, s->whole.code.lanes), PART_ALIGNMENT);
    const fr_term most = fr_emit_size(k, (int64_t)part), first = fr_emit(k, FR_DO_MUL, lane, most);
    const fr_term left = fr_emit(k, FR_DO_SUB, s->terms[count], first);
    const fr_term turn = fr_emit_unary(k, FR_DO_LOOP, fr_emit(k, FR_DO_MIN, left, most));
    return fr_emit(k, FR_DO_ADD, first, turn);
}

/* The variable still has its first value, since its loop was left out. */
static void fold_totals(const stages *s, const fr_instruction *combine, const fr_value *totals) {
    fr_gpu_kernel *k = s->job->k;
    const fr_term variable = s->terms[combine->a];
    const fr_opcode opcode = (fr_opcode)(FR_DO_ADD + (combine->opcode - FR_DO_COMBINE_ADD));
    const fr_gpu_fold fold = fr_emit_fold(k, opcode, variable, s->whole.code.lanes);
    const fr_term index = fr_emit_step(k, s->terms[0], fold.turn, s->item_count);
    fr_emit_assign(k, variable, fr_emit_fold_end(k, fold, fr_emit_load(k, totals, index)));
}

static bool combines(const fr_instruction *it) {
    return it->opcode >= FR_DO_COMBINE_ADD && it->opcode <= FR_DO_COMBINE_MAX;
}

static fr_status store_totals(stages *s, fr_term item, fr_term total) {
    static const fr_dtype dtypes[] = {FR_FLOAT32, FR_INT32, FR_INT64, FR_BOOL};
    FR_ASSUME(s->done_count < MOST_SHARED_LOOPS);
    fr_gpu_kernel *k = s->job->k;
    fr_queue *queue = &s->job->queue->base;
    fr_value *totals = &s->totals[s->done_count++];
    *totals = (fr_value){FR_TENSOR, dtypes[fr_type_of(k, total)],
                         .count = (size_t)s->item_count * s->whole.code.lanes};
    FR_TRY(queue->methods->allocate(queue, totals, s->job->call.err));
    fr_emit_store(k, totals, item, total);
    k->reports = false;
    return fr_gpu_job_launch(s->job, totals->count);
}

/* A shared loop is followed by the instruction that combines its lanes. */
static fr_status record_stage(stages *s, bool is_last) {
    fr_gpu_kernel *k = s->job->k;
    const fr_instruction *const first = s->whole.code.instructions;
    const fr_term item = begin_stage(s);
    fr_term lane = item;
    s->terms[0] = is_last ? item : fr_emit_split(k, &lane, s->item_count);
    int loop_count = 0;
    for (const fr_instruction *it = first + 1; it < first + s->whole.code.instruction_count; it++) {
        if (it->opcode == FR_DO_SHARED_LOOP && loop_count < s->done_count) {
            while (!combines(it))
                it++;
            fold_totals(s, it, &s->totals[loop_count++]);
        } else if (it->opcode == FR_DO_SHARED_LOOP) {
            s->terms[it - first] = begin_part(s, lane, it->a);
        } else if (combines(it)) {
            return store_totals(s, item, s->terms[it->a]);
        } else if (it->opcode == FR_DO_FIRST_LANE) {
            copy_instruction(s, it[1]); /* a store, which FR_DO_END follows */
            it += 2;
        } else {
            s->terms[it - first] = copy_instruction(s, *it);
        }
    }
    return fr_gpu_job_launch(s->job, (size_t)s->item_count);
}

fr_status fr_gpu_launch_stages(fr_gpu_job *job, size_t item_count) {
    stages s = {job, *job->k, (int64_t)item_count, .done_count = 0};
    int loop_count = 0;
    for (int term = 0; term < s.whole.code.instruction_count; term++)
        loop_count += combines(&s.whole.code.instructions[term]);
    fr_status status = FR_OK;
    for (int stage = 0; stage <= loop_count && status == FR_OK; stage++)
        status = record_stage(&s, stage == loop_count);
    for (int i = 0; i < s.done_count; i++)
        fr_value_release(&s.totals[i]);
    return status;
}
