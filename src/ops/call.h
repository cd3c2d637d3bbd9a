/* What an operator sees while it runs. Inputs are aligned for their type only and are never
 * written; outputs are uninitialised. Functions that return memory give NULL when there is none. */
#ifndef FR_OPS_CALL_H
#define FR_OPS_CALL_H

#include "base/arena.h"
#include "base/pool.h"
#include "kernels/kernels.h"
#include "tensor/value.h"

/* The means of running operators, for one thread at a time. */
typedef struct fr_workspace {
    const fr_kernels *kernels;
    fr_pool *pool;
    struct fr_queue *queue; /* NULL unless the session has a device */
    fr_heap heap;
    fr_arena scratch; /* emptied after each operator */
    fr_arena text;    /* for what lasts a whole run */
} fr_workspace;

void fr_workspace_init(fr_workspace *workspace, const fr_allocator *allocator, fr_pool *pool,
                       bool recycles);

/* Frees its memory, and leaves it usable. */
void fr_workspace_deinit(fr_workspace *workspace);

typedef struct fr_call {
    const struct fr_op *op;
    const void *attrs;
    int input_count, output_count;
    const fr_value *const *inputs; /* NULL where omitted */
    fr_value *const *outputs;      /* NULL where omitted or unused */
    const fr_kernels *kernels;
    fr_pool *pool;
    struct fr_queue *queue;
    fr_heap *heap;
    fr_arena *scratch; /* for the calling thread only; emptied when the operator returns */
    fr_arena *text;    /* for the bytes of new strings */
    fr_error *err;
    struct fr_staged_output *staged;
} fr_call;

/* A call with no operator or operands yet. */
static inline fr_call fr_call_make(fr_workspace *workspace, fr_error *err) {
    return (fr_call){.kernels = workspace->kernels,
                     .pool = workspace->pool,
                     .queue = workspace->queue,
                     .heap = &workspace->heap,
                     .scratch = &workspace->scratch,
                     .text = &workspace->text,
                     .err = err};
}

/* Runs the operator, whose outputs have their memory unless it is dynamic or a view. */
fr_status fr_call_execute(fr_call *call);

#define fr_bad_data(call, ...) fr_fail((call)->err, FR_INVALID_ARGUMENT, __VA_ARGS__)

/* Uninitialised, and aligned to FR_ALIGNMENT. */
#define FR_SCRATCH(call, type, count)                                                              \
    ((type *)fr_arena_bytes((call)->scratch, fr_size_mul(count, sizeof(type))))

/* Scratch for each thread of the pool: thread t's part starts at t * *stride_bytes. */
void *fr_call_thread_scratch(fr_call *call, size_t size_bytes, size_t *stride_bytes);

/* An input's elements as `dtype`: its own if it has that type, else a converted copy. */
const void *fr_call_read(fr_call *call, int input, fr_dtype dtype);

/* Where to write an output's elements as `dtype`; if that is not its type, they are converted when
 * the operator returns. With fr_call_read, this is how narrow types compute through wide ones. */
void *fr_call_write(fr_call *call, int output, fr_dtype dtype);

/* Makes a tensor output of a dynamic operator. */
fr_status fr_call_allocate(fr_call *call, int output, fr_dtype dtype, const int64_t *dims,
                           int rank);

#endif
