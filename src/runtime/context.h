/* A run context: all that changes while a program runs. It serves one run at a time, and keeps its
 * bindings and memory for the next. */
#ifndef FR_RUNTIME_CONTEXT_H
#define FR_RUNTIME_CONTEXT_H

#include "base/log.h"
#include "runtime/planner.h"
#include "runtime/profiler.h"
#include "runtime/provider.h"

/* What the caller has to say about one run. */
typedef struct fr_run_control {
    fr_logger logger;
    /* The rest is optional. */
    fr_profiler *profiler;
    const atomic_bool *terminate;
    bool (*should_stop)(void *poll_data);
    void *poll_data;
    fr_step_callback step_callback;
    void *step_data;
} fr_run_control;

/* What a segment was last bound on, and what came of it. */
typedef struct fr_binding {
    bool is_valid;
    fr_value *entries; /* their descriptions, with a copy of the elements that give shapes */
    size_t entry_count;
    size_t arena_bytes, device_arena_bytes;
} fr_binding;

/* A block that is running. Frames are explicit, so that a run can be left and resumed. */
typedef struct fr_frame {
    const fr_block *block;
    size_t segment;
    size_t done_steps;         /* of that segment, if the run paused within it */
    int64_t turn;              /* of the control-flow step that it is at */
    const fr_block *last_body; /* which that step ran in its last turn */
    int64_t start_ns;          /* of that step, when profiling */
} fr_frame;

typedef struct fr_context {
    const fr_program *program;
    const fr_run_control *control; /* during a run */
    int64_t next_poll_ns;
    fr_deadline deadline; /* of the run, if the program has a timeout */
    fr_pool timed_pool;   /* the view that workspaces then use */
    fr_workspace workspace;
    fr_arena tables;      /* holds the arrays below */
    fr_value *values;     /* by slot; a released one keeps its description */
    fr_range *ranges;     /* by slot, for planned ones */
    bool *is_in_place;    /* by slot, for the states that this run may update where they lie */
    fr_value **operands;  /* the program's operands, as pointers into `values` */
    fr_binding *bindings; /* by segment */
    fr_frame *frames;
    size_t frame_count;
    const fr_step *timed_step; /* on the device; the run pauses until it is done */
    int64_t timed_start_ns;
    fr_info *infos; /* room for one step's operands while its shape rule runs */
    const fr_info **info_pointers;

    /* No planned value is alive between segments, so they all share this and it can grow there. */
    char *arena;
    size_t arena_bytes, needed_arena_bytes; /* the second in this run */
    fr_value device_arena;                  /* taken from the queue for one segment at a time */

    /* For parallel execution. */
    fr_workspace *branch_workspaces; /* by thread */
    size_t branch_count;
    size_t *holds;                        /* by slot */
    size_t *ready_steps, *awaited_counts; /* with room for every step */
} fr_context;

/* NULL when out of memory. */
fr_context *fr_context_create(const fr_program *program);
void fr_context_destroy(fr_context *context);

/* Lends the main block's input `index` a value for the next run; NULL stands for its default, or
 * else an empty optional. Every input must be set before every run. */
fr_value *fr_context_set_input(fr_context *context, size_t index, const fr_value *value);

/* Once the inputs are set, says that an output is wanted in `target`. If it is a state whose past
 * lies there, and no other input does, this run updates it in place. */
void fr_context_set_target(fr_context *context, size_t index, const fr_value *target);

/* After a run, whether the output is in its target already. */
bool fr_context_has_filled(const fr_context *context, size_t index, const fr_value *target);

/* Makes an input that lies on a device readable where the program reads it. The run may then
 * start with a pause. */
fr_status fr_context_settle_input(fr_context *context, size_t index, fr_error *err);

/* These two return early, leaving the run paused, where the host needs a value from the device, or
 * the time of a step. The caller drains the queue, which a browser does from its event loop, and
 * resumes. */
fr_status fr_context_run(fr_context *context, const fr_run_control *control, fr_error *err);
fr_status fr_context_resume(fr_context *context, fr_error *err);

static inline bool fr_context_is_paused(const fr_context *context) {
    return context->frame_count > 0;
}

/* After a run, makes `target` a value of its own out of an output. It stays on `device` if it lies
 * there and can; else it is on the host. Its elements are complete once the queue is drained. */
fr_status fr_context_take_output(fr_context *context, size_t index, const fr_device *device,
                                 fr_value *target, fr_error *err);

/* Ends a run, whether it succeeded or not: lets go of feeds, outputs and all that was in flight,
 * and of its memory if that is far more than this run needed. */
void fr_context_finish(fr_context *context, bool succeeded);

#endif
